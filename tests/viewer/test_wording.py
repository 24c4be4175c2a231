import pytest

from foldlight_passes.data.view import TypeView
from foldlight_viewer.wording import clip, edge_text


@pytest.mark.parametrize(
    ("value_type", "text"),
    [
        (TypeView("float32", ("n", "min(5, m)")), "n×min(5,m)"),
        (TypeView("int64", ("2",)), "int64[2]"),
        (TypeView("float32", ()), "scalar"),
        (TypeView("float32"), "float32"),
        (TypeView("float32", ("2", "?"), is_stored=True), "2×? (stored)"),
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
