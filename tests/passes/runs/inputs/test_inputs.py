"""Inputs that run, and those that the user gives."""

import io
import zipfile

import numpy as np
import pytest
from onnx import numpy_helper

from foldlight_passes import FoldlightError, InputSpec
from foldlight_passes.runs import case_search, sessions
from foldlight_passes.runs.inputs.given import read_given
from foldlight_passes.support.errors import Cancelled
from tests.models import model, weights

POSITIONS = "s = Shape(x)  n = Gather(s, 1)  r = Range(0, n, 1)"
CACHE = {"x": "float[b,new]", "past": "float[b,old]", "mask": "float[b,total]"}


def opened(open_model, body, rank, **named):
    outputs = f"float[{','.join('?' * rank)}] y"
    return open_model(model(body, outputs=outputs, **named))


@pytest.fixture
def attempts(monkeypatch):
    """Collects the inputs of every run."""
    seen = []
    run = sessions.Session.run

    def noting(session, feeds):
        seen.append(feeds)
        return run(session, feeds)

    monkeypatch.setattr(sessions.Session, "run", noting)
    return seen


@pytest.mark.parametrize(
    ("body", "rank", "named", "lengths"),
    [
        (
            "k = Concat<axis=1>(past, x)  y = Mul(k, mask)",
            2,
            CACHE,
            {"b": 1, "new": 16, "old": 16, "total": 32},
        ),
        (f"{POSITIONS}  y = Gather(w, r)", 2, {"x": "float[1,n]", "w": weights(9, 2)}, {"n": 9}),
        (
            f"{POSITIONS}  p = Add(2, r)  y = Gather(w, p)",
            2,
            {"x": "float[1,n]", "w": weights(9, 2)},
            {"n": 7},
        ),
        ('y = Pad<mode="reflect">(x, [70, 70])', 1, {"x": "float[n]"}, {"n": 71}),
        ("y = Conv(x, w)", 3, {"x": "float[1,c,n]", "w": weights(1, 5, 41)}, {"c": 5, "n": 41}),
        ("y = Reshape(x, [-1, 37])", 2, {"x": "float[n]"}, {"n": 37}),
        ("y = MatMul(x, w)", 2, {"x": "float[1,n]", "w": weights(300, 2)}, {"n": 300}),
        ("y = Add(x, w)", 2, {"x": "float[1,n]", "w": weights(1, 77)}, {"n": 77}),
        ("y, i = TopK(x, [50])", 1, {"x": "float[n]"}, {"n": 50}),
        ("y, z = Split(x, [40, 5])", 1, {"x": "float[n]"}, {"n": 45}),
    ],
)
def test_lengths_are_solved_for_not_guessed(open_model, attempts, body, rank, named, lengths):
    workspace = opened(open_model, body, rank, **named)
    assert workspace.run().lengths == lengths
    assert len(attempts) == 2
    assert workspace.check().verdict == "identical"


def test_a_mask_that_is_gathered_covers_the_cache_exactly(open_model):
    body = """k = Concat<axis=1>(past, x)  s = Shape(k)  n = Gather(s, 1)  r = Range(0, n, 1)
        columns = Unsqueeze(r, [1])  rows = Mul(columns, 0)  i = Concat<axis=1>(rows, columns)
        y = GatherND(mask, i)"""
    comparison = opened(open_model, body, 1, **CACHE).check()
    for case in comparison.cases:
        words = case.replace(" and", ",").split(", ")
        lengths = {word.split("=")[0]: int(word.split("=")[1]) for word in words if "=" in word}
        assert lengths["total"] == lengths["new"] + lengths["old"]
    assert len(set(comparison.cases)) == 2


def test_the_usual_lengths_stay_where_they_run(open_model, attempts):
    workspace = open_model(model("y = Neg(x)  y1 = Neg(z)", x="float[b,n]", z="float[b,m]"))
    assert workspace.run().lengths == {"b": 1, "n": 16, "m": 16}
    assert len(attempts) == 1
    assert set(workspace.check().cases) == {"b=1, n=16 and m=16", "b=3, n=19 and m=21"}


def test_lengths_that_the_shapes_do_not_show_are_guessed(open_model):
    """The demands lie in a function: a length of at least 100, and equal batches."""
    functions = """def f (a, b, pads) => (c) {
        p = Pad<mode="reflect">(a, pads)  c = Concat<axis=1>(p, b) }"""
    body = "y = local.f(x, z, [0, 99, 0, 0])"
    workspace = opened(open_model, body, 2, functions=functions, x="float[?,?]", z="float[?,2]")
    assert set(workspace.check().cases) == {"x:0=1, x:1=128 and z:0=1", "x:0=3, x:1=160 and z:0=3"}


@pytest.mark.parametrize(
    "body",
    [
        "y = Div(i, j)",
        "y = Mod(i, j)",
        "k = Abs(j)  y = Div(i, k)",
        "k = Sub(i, j)  y = Div(i, k)",
        "k = Sub(i, j)  y = Mod(i, k)",
        "f = Cast<to=7>(x)  y = Div(i, f)",
        "k = Add(j, 0)  y = Gather([7], k)",
    ],
)
def test_integers_that_run(open_model, body):
    source = model(body, i="int64[64]", j="int64[64]", x="float[64]", outputs="int64[64] y")
    assert open_model(source).check().verdict == "identical"


@pytest.mark.parametrize(
    ("body", "rank", "named"),
    [
        ("y = Slice(x, a, b)", 2, {"x": "float[n,6]", "a": "int64[1]", "b": "int64[1]"}),
        ("y = Range(a, b, c)", 1, {"a": "float", "b": "float", "c": "float", "x": "float[9]"}),
        ("y = Reshape(x, s)", 3, {"x": "float[2,6]", "s": "int64[3]"}),
        ("y, z = Split(x, s)", 1, {"x": "float[7]", "s": "int64[2]"}),
        ("y, z = Split(x, s)", 1, {"x": "float[n]", "s": "int64[2]"}),
        ("y = Unsqueeze(x, a)", 6, {"x": "float[2,3]", "a": "int64[4]"}),
        ("y = Squeeze(x, a)", 2, {"x": "float[2,3,1]", "a": "int64[1]"}),
        ('y = Resize<mode="linear">(x, , s)', 4, {"x": "float[1,1,4,4]", "s": "float[4]"}),
        ('y = Resize<mode="linear">(x, , , s)', 4, {"x": "float[2,3,4,4]", "s": "int64[4]"}),
    ],
)
def test_shapes_bounds_and_axes_suit_the_node_that_takes_them(open_model, body, rank, named):
    comparison = opened(open_model, body, rank, **named).check()
    assert (comparison.verdict, comparison.reason) == ("identical", "")


@pytest.mark.parametrize("name", ["n", "x:0"])
def test_a_pinned_dimension_takes_only_its_own_length(open_model, name):
    workspace = open_model(model("y = Neg(x)", x="float[n]"))
    workspace.set("pin", "n=2")
    assert workspace.check(InputSpec(sizes={name: 2})).verdict == "identical"
    for action in (workspace.run, workspace.check):
        with pytest.raises(FoldlightError, match=f"'{name}' is pinned to 2, so it cannot be 3"):
            action(InputSpec(sizes={name: 3}))


def test_lengths_that_the_user_gave_are_never_changed(open_model, attempts):
    workspace = opened(open_model, "y = Reshape(x, [5, 7])", 2, x="float[n]")
    with pytest.raises(FoldlightError, match=r"given x\[4\]"):
        workspace.run(InputSpec(sizes={"n": 4}))
    assert {feeds["x"].shape for feeds in attempts} == {(4,)}


def test_the_attempts_are_bounded_show_progress_and_can_be_cancelled(open_model, attempts):
    source = model("y = Reshape(x, [5, 7])", x="float[2,a,b,c,d]", outputs="float[5,7] y")
    workspace = open_model(source)
    assert workspace.check().verdict == "not checked"
    assert 10 < len(attempts) <= case_search.MOST_ATTEMPTS

    def cancel_at_the_third(text):
        if text.endswith("attempt 3"):
            workspace.stepper.monitor.stop.set()

    workspace.stepper.monitor.on_progress = cancel_at_the_third
    with pytest.raises(Cancelled):
        workspace.check()


def test_an_axis_names_a_dimension_that_has_a_symbol(open_model):
    workspace = open_model(model("y = Add(x, z)", x="float[n,?]", z="float[n,1]"))
    assert workspace.run(InputSpec(sizes={"x:0": 3, "x:1": 2})).outputs[0].shape == (3, 2)
    with pytest.raises(FoldlightError, match="'n' is given two lengths, 3 and 4"):
        workspace.run(InputSpec(sizes={"x:0": 3, "n": 4}))


def test_a_spec_takes_plain_python_values(open_model, tmp_path):
    np.savez(tmp_path / "x.npz", x=np.float32([1, 2]))
    body = "s = Add(x, z)  y = Mul(s, k)  y1 = Neg(v)"
    workspace = open_model(model(body, x="float[2]", z="float[2]", k="float", v="float[n]"))
    spec = InputSpec(
        seed=np.int64(1),
        sizes={"n": "3"},
        typed={"z": np.array([10, 20]), "k": 2},
        file=str(tmp_path / "x.npz"),
    )
    assert workspace.run(spec).outputs[1].shape == (3,)
    assert workspace.runner.last_outputs["y"].tolist() == [22, 44]


@pytest.mark.parametrize(
    "fields",
    [
        {"seed": -1},
        {"sizes": {"n": 1.5}},
        {"sizes": {"n": -1}},
        {"sizes": {"n": True}},
        {"sizes": {0: 1}},
        {"sizes": [3]},
        {"typed": {"x": None}},
        {"typed": {"x": {"a": 1}}},
        {"file": 3},
        {"file": "a\0b.npz"},
    ],
)
def test_a_spec_refuses_other_values(open_model, fields):
    workspace = open_model(model("y = Neg(x)", x="float[n]"))
    with pytest.raises(FoldlightError):
        workspace.run(InputSpec(**fields))


def _file_of(kind):
    array, data = np.arange(50, dtype=np.float32), io.BytesIO()
    if kind == "pb":
        return numpy_helper.from_array(array, "x").SerializeToString()
    if kind == "npy":
        np.save(data, array)
    else:
        np.savez_compressed(data, x=array)
    return data.getvalue()


@pytest.mark.parametrize("kind", ["npz", "npy", "pb"])
def test_a_file_that_is_damaged_anywhere_gives_a_message(open_model, tmp_path, kind):
    workspace = open_model(model("y = Neg(x)", x="float[50]"))
    path = tmp_path / f"input_0.{kind}"
    whole = _file_of(kind)
    refused = 0
    for place in range(0, len(whole), 3):
        for data in (whole[:place], whole[:place] + b"\xff\x00(" + whole[place + 3 :]):
            path.write_bytes(data)
            try:
                read_given(
                    InputSpec(file=tmp_path if kind == "pb" else path), workspace.stepper.facts
                )
            except FoldlightError:
                refused += 1
    assert refused > len(whole) // 3


def test_an_archive_of_other_things_is_refused(open_model, tmp_path):
    with zipfile.ZipFile(tmp_path / "x.npz", "w") as archive:
        archive.writestr("x.npy", "text")
    with pytest.raises(FoldlightError, match="damaged"):
        open_model(model("y = Identity(x)", x="string", outputs="string y")).run(
            InputSpec(file=tmp_path / "x.npz")
        )


@pytest.mark.parametrize(
    ("kind", "text", "words"),
    [
        ("float", '[[1, 2], [3, "n/a"]]', r"cannot hold 'n/a', at \[1, 1\]"),
        ("int64", "[[1, 2.5], [3, 4]]", r"cannot hold 2.5, at \[0, 1\]"),
        ("string", '[["a", "b"], [null, "d"]]', r"cannot hold None, at \[1, 0\]"),
    ],
)
def test_a_bad_element_of_a_json_file_is_named(open_model, tmp_path, kind, text, words):
    (tmp_path / "x.json").write_text(f'{{"x": {text}}}')
    workspace = open_model(model("y = Identity(x)", x=f"{kind}[2,2]", outputs=f"{kind}[2,2] y"))
    with pytest.raises(FoldlightError, match=words):
        workspace.run(InputSpec(file=tmp_path / "x.json"))
