import pytest

from foldlight_passes.data.view import TypeView
from foldlight_viewer.symbols import Symbols
from foldlight_viewer.wording import clip, edge_text, edge_texts


@pytest.mark.parametrize(
    ("value_type", "text"),
    [
        (TypeView("float32", ("n", "min(5, m)")), "n×min(5,m)"),
        (TypeView("int64", ("2",)), "int64[2]"),
        (TypeView("float32", ()), "scalar"),
        (TypeView("float32"), "float32"),
        (TypeView("float32", ("2", "?"), is_declared=True), "2×? (declared)"),
        (TypeView("float32", ("2", "n+1", "max(0, n-1)")), "2×(n+1)×max(0,n-1)"),
        (TypeView("int64", ("3",), elements=("batch", "?", "8")), "[batch, ?, 8]"),
        (TypeView("int64", (), elements=("n+1",)), "= n+1"),
        (TypeView(container="sequence<float32[2, 3]>"), "sequence<float32[2, 3]>"),
        (TypeView(), ""),
    ],
)
def test_edge_labels(value_type, text):
    assert edge_text(value_type) == text


def test_punctuation_in_a_symbol_does_not_change_the_rank():
    assert edge_text(TypeView("float32", ("rows, padded", "f(", "3"))) == "rows,padded×f(×3"


def test_clipped_text_keeps_both_ends_and_is_one_line():
    assert clip("abcdefghijklmnop", 9) == "abc…lmnop"
    assert clip("a\nb") == "a·b"


def test_a_name_is_clipped_between_its_words():
    assert clip("/model/layers.0/attention/Add", 22) == "/model/…/attention/Add"
    assert clip("past_key_values.10.decoder.value", 24) == "past_….10.decoder.value"


def test_a_long_formula_is_left_out_whole():
    symbols = Symbols(frozenset({"phonemes"}))
    value_type = TypeView("float32", ("1", "2*phonemes-min(1, 2*phonemes)", "1234567890"))
    assert edge_texts(value_type, symbols) == (
        "1×(2*phon-min(1,2*phon))×1234567890",
        "1×(…)×1234567890",
    )


@pytest.mark.parametrize(
    ("names", "short_names"),
    [
        ("batch_size sequence_length n", "batch seq n"),
        ("batch batch_size", "batch batch_size"),
        ("sequence past_sequence total_sequence", "seq past total"),
        ("encoder_sequence_length encoder_sequence_length_out", "enc enc_out"),
        ("DynamicDimension.0 DynamicDimension.1 d1", "d0 dyn_dim1 d1"),
        ("max_length numFrames", "max_length frames"),
    ],
)
def test_short_names_differ_from_each_other_and_from_all_other_names(names, short_names):
    symbols = Symbols(frozenset(names.split()))
    assert symbols.shorten(names) == short_names
