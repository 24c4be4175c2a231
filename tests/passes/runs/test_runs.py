import json
import os
import threading

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from foldlight_passes import FoldlightError, InputSpec, RunOptions, Workspace
from foldlight_passes.present.tensors import describe
from foldlight_passes.runs.compare import difference
from foldlight_passes.support.errors import Cancelled
from tests.models import model, run, saved, weights

_CHOICE = (
    "y = If(c)<then_branch = t () => (float[n] r) { r = Neg(x) }, else_branch = e () => "
    "(float[n] q) { q = Abs(x) }>"
)
ENDLESS = """y = Loop(4000000000000, true, x)
    <body = b (int64 i, bool go, float[2] s) => (bool on, float[2] next) {
    on = Identity(go)  next = Sin(s) }>"""


def outputs(workspace, tmp_path, **spec):
    workspace.run(InputSpec(**spec))
    workspace.runner.save_outputs(tmp_path / "outputs.npz")
    return dict(np.load(tmp_path / "outputs.npz"))


def test_generated_inputs_are_valid_and_seeded(open_model, tmp_path):
    body = "e = Gather(w, ids)  y = Identity(ids)  y1 = Identity(attention_mask)  y2 = Add(e, x)"
    workspace = open_model(
        model(
            body,
            ids="int64[b,n]",
            attention_mask="int64[b,n]",
            x="float[3]",
            w=weights(5, 3),
            outputs="int64[b,n] y, int64[b,n] y1, float[b,n,3] y2",
        )
    )
    first = outputs(workspace, tmp_path, sizes={"b": 2, "n": 200})
    assert (first["y"].shape, first["y"].min() >= 0, first["y"].max()) == ((2, 200), True, 4)
    assert first["y1"].all()
    assert (outputs(workspace, tmp_path, sizes={"b": 2, "n": 200})["y2"] == first["y2"]).all()
    assert (
        outputs(workspace, tmp_path, sizes={"b": 2, "n": 200}, seed=1)["y2"] != first["y2"]
    ).any()


def test_both_values_of_a_flag_are_compared(open_model):
    comparison = open_model(model(_CHOICE, x="float[n]", c="bool")).check()
    assert len(comparison.differences) == 2


@pytest.mark.parametrize("kind", ["npz", "npy", "json", "folder", "typed"])
def test_inputs_from_files(open_model, tmp_path, kind):
    data, path = np.float32([1, -2]), tmp_path / f"inputs.{kind.upper()}"
    if kind == "folder":
        path.mkdir()
        onnx.save_tensor(numpy_helper.from_array(data), path / "input_0.pb")
    elif kind == "json":
        path.write_text(json.dumps({"x": data.tolist()}), "utf-16")
    else:
        with path.open("wb") as file:
            np.savez(file, x=data) if kind == "npz" else np.save(file, data)
    spec = {"typed": {"x": "[1, -2]"}} if kind == "typed" else {"file": path}
    assert outputs(open_model(model("y = Neg(x)", x="float[n]")), tmp_path, **spec)[
        "y"
    ].tolist() == [-1, 2]


@pytest.mark.parametrize(
    ("arrays", "words"),
    [
        ({"xx": np.float32([1, 2])}, "no input 'xx'"),
        ({"x": np.float32([1, 2, 3])}, r"\[3\]"),
        ({"x": np.array(["a", "b"])}, "float32"),
        ({"x": np.array([{}, {}])}, "pickle"),
    ],
)
def test_wrong_inputs_are_explained_before_anything_runs(tmp_path, arrays, words):
    np.savez(path := tmp_path / "inputs.npz", **arrays)
    with Workspace(model("y = Neg(x)", x="float[2]")) as workspace:
        with pytest.raises(FoldlightError, match=words):
            workspace.run(InputSpec(file=path))
        assert workspace.stepper.ort.process is None


def test_generated_inputs_have_a_limit(open_model):
    with pytest.raises(FoldlightError, match="limit"):
        open_model(model("y = Neg(x)", x="float[a,b]")).run(
            InputSpec(sizes={"a": 10**6, "b": 10**6})
        )


@pytest.mark.parametrize(
    ("a", "b", "verdict"),
    [
        ([1.0, np.nan], [1.0, np.nan], "identical"),
        ([1.0], [1.000001], "within rounding"),
        ([1.0], [1.01], "different"),
        ([1e-9], [2e-9], "different"),
        ([1.0], [np.nan], "different"),
        ([np.inf], [-np.inf], "different"),
        ([10**9], [10**9 + 1], "different"),
        ([1.0], [[1.0]], "different"),
    ],
)
def test_verdicts(a, b, verdict):
    assert difference("y", np.array(a), np.array(b)).verdict == verdict


def test_a_random_model_is_never_a_pass(open_model):
    comparison = open_model(model("y = RandomNormalLike<seed=1.0>(x)", x="float[2]")).check()
    assert (comparison.verdict, "RandomNormalLike" in comparison.reason) == ("not checked", True)


def test_a_model_that_amplifies_rounding_is_not_blamed_on_a_rewrite(open_model):
    workspace = open_model(
        model("a = Mul(x, 1234567.9)  b = Mul(a, 7.7)  y = Sin(b)", x="float[500]")
    )
    assert workspace.optimize()
    comparison = workspace.check()
    assert (comparison.verdict, "amplifies rounding" in comparison.reason) == ("not checked", True)


@pytest.mark.parametrize("how", ["kill", "cancel"])
def test_a_run_can_die_or_be_cancelled_and_nothing_is_lost(how):
    with Workspace(
        model(
            f"k = Neg(1.0)  y1 = Add(x, k)  {ENDLESS}",
            x="float[2]",
            outputs="float[2] y, float[2] y1",
        )
    ) as workspace:
        workspace.step()
        before, child = saved(workspace), workspace.stepper.ort.start().pid
        timer = threading.Timer(
            0.5,
            workspace.stepper.monitor.stop.set if how == "cancel" else lambda: os.kill(child, 9),
        )
        timer.start()
        with pytest.raises(
            Cancelled if how == "cancel" else FoldlightError, match=r"Cancelled|onnxruntime crashed"
        ):
            workspace.run()
        workspace.stepper.monitor.stop.clear()
        assert saved(workspace) == before
        assert workspace.runner.devices()[0].id == "cpu"


def test_timing_and_profile_name_our_nodes(open_model):
    workspace = open_model(model(f"y1 = Sin(x)  {_CHOICE}", x="float[n]", c="bool"))
    result = workspace.run(options=RunOptions(repeats=5, profile=True))
    assert len(result.timing.runs) == 5
    assert {"Sin", "If"} <= {time.op for time in result.profile}
    assert all(workspace.stepper.node(time.id).op == time.op for time in result.profile)


def test_a_value_inside_a_branch_can_be_seen(open_model):
    workspace = open_model(model(_CHOICE, x="float[n]", c="bool"))
    for name, cells in (("r", ("-1", "2")), ("q", ("1", "2"))):
        report = workspace.presenter.tensor(
            workspace.stepper.node(name).output.id, InputSpec(typed={"x": "[1, -2]"}), RunOptions()
        )
        assert report.cells == (cells,)


@pytest.mark.parametrize(
    "dtype",
    [
        np.float16,
        np.uint64,
        np.bool_,
        np.complex64,
        ml_dtypes.bfloat16,
        ml_dtypes.float8_e5m2,
        ml_dtypes.int4,
    ],
)
def test_every_dtype_has_statistics_and_slices(dtype):
    report = describe("w", np.array([[[0, 0]], [[0, 1]]]).astype(dtype), "", [1])
    assert (dict(report.statistics)["mean"], sum(report.histogram[1]), report.heat) == (
        "0.25",
        4,
        ((0, 1),),
    )


def test_a_part_runs_on_the_inputs_saved_with_it(open_model, tmp_path):
    workspace = open_model(
        model("a = Exp(x)  b = Neg(a)  c = Abs(b)  d = Sqrt(c)  y = Sin(d)", x="float[n]")
    )
    workspace.runner.save_part(
        [workspace.stepper.node("c").id],
        path := tmp_path / "part.onnx",
        InputSpec(typed={"x": "[0]"}),
    )
    onnx.checker.check_model(path)
    assert [node.op_type for node in onnx.load(path).graph.node] == ["Neg", "Abs", "Sqrt"]
    assert run(path, dict(np.load(path.with_suffix(".npz"))))[0].tolist() == [1]


def test_a_failed_run_names_the_node_and_the_shapes_it_was_given(open_model):
    workspace = open_model(
        model("y = Reshape(x, [5, 7])", x="float[2,?,3]", outputs="float[5,7] y")
    )
    with pytest.raises(
        FoldlightError, match=r"original: Reshape `y` failed: .* given x\[2, 1, 3\]"
    ):
        workspace.run()


def test_a_verdict_names_the_branch_that_it_did_not_run(open_model):
    workspace = open_model(model(_CHOICE, x="float[n]", c="bool"))
    assert workspace.check().reason == ""
    assert (
        "never ran the else branch of If `y`"
        in workspace.check(InputSpec(typed={"c": "true"})).reason
    )
