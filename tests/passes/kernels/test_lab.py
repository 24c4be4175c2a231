"""Measuring groups: the real process, other sizes, bodies, findings and failures."""

import numpy as np
import pytest

from foldlight_passes import FoldlightError, InputSpec
from foldlight_passes.data.kernels import Seconds, Traffic
from foldlight_passes.kernels import code, formulas, lab, packing, scaling
from foldlight_passes.kernels.findings import findings
from tests.models import model, weights

INPUTS = InputSpec()
CHAIN = "s = Add(x, 1.5) m = Mul(s, 2.0) r = Relu(m) y = Add(r, -1.0)"


def written(kernels):
    (call,) = kernels.groups()
    return kernels._write(call, kernels._walk(INPUTS).fact)


def test_numba_compiles_and_runs_the_code_in_its_own_process(open_model):
    statements = (
        "p = MatMul(x, w) a = Add(p, 0.5) g = Gelu(a) "
        "r = Reshape(g, [4, 2, 3]) t = Transpose(r) "
        "c = Concat<axis=0>(t, t) y1 = Gather(c, [5, 0]) "
        "i = Cast<to=7>(x) d = Div(i, -2) m = Mod<fmod=1>(i, 2) s = Add(d, m) "
        "y2 = ReduceSum(s, [0])"
    )
    workspace = open_model(model(statements, 21, x="float[4,6]", w=weights(6, 6)))
    workspace.run_pass("fuse-groups")
    try:
        runs = workspace.kernels.measure_all(INPUTS)
    finally:
        workspace.kernels.close()
    assert [run.is_wrong or run.loops.obstacle for run in runs] == [""] * 3
    assert [run.saved for run in runs] == sorted((run.saved for run in runs), reverse=True)
    assert sorted(run.seconds.library > 0 for run in runs) == [False, False, True]


def test_wrong_code_is_reported_and_saves_nothing(lab_for, monkeypatch):
    monkeypatch.setitem(formulas._FOR_ALL_TYPES, "Relu", "{0}")
    run = lab_for(model(CHAIN, x="float[40]")).measure("y", INPUTS)
    assert (run.is_wrong, run.saved, run.gains) == (True, 0, ())
    assert run.findings[0].startswith("The code differs from onnxruntime by ")


@pytest.mark.parametrize(
    "statements",
    ["a = Add(x, w) y = Relu(a)", "a = Mul(x, w) y = ReduceSum<keepdims=0>(a, [1])"],
)
def test_at_other_sizes_each_copy_is_a_part_of_the_real_tensor(lab_for, monkeypatch, statements):
    monkeypatch.setattr(scaling, "_FEWEST_ELEMENTS", 10)
    monkeypatch.setattr(scaling, "_LARGEST_TENSOR", 700)
    kernels = lab_for(model(statements, x="float[3,4,5]", w=weights(4, 1)))
    gains = kernels.measure("y", INPUTS).gains
    assert [gain.tensor_bytes for gain in gains] == [40, 160, 640]
    host = kernels._worker.host
    part = host._tensors["input0"][:1, :2]
    w = weights(4, 1)[:2]
    expected = np.maximum(part + w, 0) if "Relu" in statements else (part * w).sum(1)
    plan = scaling.scalable(written(kernels).plan)
    for function in (code.separate(plan), code.fused(plan)):
        found = host._bound(packing.program(function), copies=2)()
        np.testing.assert_allclose(found, [expected, expected], rtol=1e-5)


def test_groups_in_bodies_get_the_tensors_of_their_branch_and_first_iteration(lab_for):
    statements = """
        y1 = If(flag) <
            then_branch = a () => (float[3] p) { n = Neg(x) p = Exp(n) },
            else_branch = b () => (float[3] q) { m = Abs(x) q = Sqrt(m) }>
        y2 = Loop(3, , x) <body = c (int64 i, bool go, float[3] v) => (bool on, float[3] u) {
            on = Identity(go) s = Sin(v) u = Add(s, x) }>
    """
    kernels = lab_for(model(statements, x="float[3]", flag="bool"))
    assert [run.loops.obstacle or run.is_wrong for run in kernels.measure_all(INPUTS)] == [
        False
    ] * 3
    *_, last = kernels.measure_all(InputSpec(typed={"flag": "true"}))
    assert (last.loops.operators, last.seconds) == ("Abs, Sqrt", None)
    assert "reaches" in last.loops.obstacle


@pytest.mark.parametrize(
    ("statements", "seconds", "words"),
    [
        (CHAIN, (4, 1, 4), "Fusion pays: the fused loop is 4.0× faster"),
        (CHAIN, (2e-6, 1e-6, 1), "too little to measure"),
        (CHAIN, (1, 1, 1), "memory is not what limits"),
        ("a = Neg(x) y = Erf(a)", (1, 1, 1), "Erf one element at a time"),
        (
            "a = Neg(x) y = ReduceSum(a)",
            (2, 1, 0.5),
            "2.0× faster than the fused code. In the code",
        ),
        ("r = Reshape(x, [4, 16]) y = Transpose(r)", (2, 1, 2), "Reshape can do without one"),
        ("p = MatMul(x, x) y = Relu(p)", (1, 1, 10, 9), "same. MatMul takes 90%"),
        ("s = Sqrt(v) y = Add(x, s)", (1, 2, 2), "nearly as many bytes"),
        ("s = Sqrt(v) y = Add(x, s)", (1, 2, 2), "computes Sqrt anew"),
    ],
)
def test_the_findings_say_whether_fusion_pays_and_why(lab_for, statements, seconds, words):
    kernels = lab_for(model(statements, x="float[8,8]", v="float[8]"))
    assert words in " ".join(findings(*written(kernels), Seconds(*seconds)))


@pytest.mark.parametrize(
    ("statements", "elements"),
    [
        ("a = Exp(x) y = Gather(a, 3)", 10 + 10),
        ("a = Neg(x) y = Slice(a, [2], [4])", 20 + 20),
        ("a = Transpose(x) y = Gather(a, 3)", 10 + 10),
        ("a = Transpose(x) y = Add(a, x)", 100 + 100),
        ("a = Neg(x) y = Concat<axis=0>(a, x)", 100 + 200),
    ],
)
def test_the_fused_loop_moves_only_the_elements_that_it_needs(lab_for, statements, elements):
    loops = lab_for(model(statements, x="float[10,10]")).loops("y", INPUTS)
    assert loops.fused.bytes_moved == 4 * elements


def test_a_group_that_repeats_work_keeps_its_shapes_at_other_sizes(lab_for):
    kernels = lab_for(model("b = Tanh(z) y = Add(x, b)", x="float[200,1]", z="float[1,200]"))
    assert scaling.scalable(written(kernels).plan).results[0].shape == (200, 200)


def test_without_numba_the_code_still_shows(lab_for, monkeypatch):
    monkeypatch.setattr(lab, "find_spec", lambda name: None)
    kernels = lab_for(model(CHAIN, x="float[n]"))
    loops = kernels.loops("y", InputSpec(sizes={"n": 1000}))
    assert (loops.has_numba, loops.separate.bytes_moved, loops.fused.bytes_moved) == (
        False,
        32000,
        8000,
    )
    with pytest.raises(FoldlightError, match=r"pip install 'foldlight\[kernels\]'"):
        kernels.measure("y", INPUTS)


@pytest.mark.parametrize(
    ("statements", "before", "after"),
    [
        ("a = Neg(x) y = Add(a, x)", Traffic(2, 80 + 120), Traffic(1, 80)),
        ("r = Reshape(x, [2, 5]) y = Softmax(r)", Traffic(1, 80), Traffic(1, 80)),
        ("n = Neg(x) y = Gather(n, [1])", Traffic(2, 80 + 16), Traffic(1, 16)),
        ("g = Gather(x, [1]) y = Neg(g)", Traffic(2, 16 + 8), Traffic(1, 16)),
    ],
)
def test_a_group_is_one_kernel_that_moves_only_what_crosses_its_edge(
    open_model, statements, before, after
):
    workspace = open_model(model(statements, x="float[10]"))
    assert workspace.presenter.costs(INPUTS).traffic == before
    workspace.run_pass("fuse-groups")
    assert workspace.presenter.costs(INPUTS).traffic == after
    assert workspace.presenter.traffic(INPUTS, position=0) == before
