"""Outputs in a .npz file lose nothing."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto

from foldlight_passes import FoldlightError, InputSpec
from tests.models import model


def saved(workspace, tmp_path, **typed):
    workspace.run(InputSpec(typed=typed))
    notes = workspace.runner.save_outputs(tmp_path / "outputs.npz")
    return dict(np.load(tmp_path / "outputs.npz")), notes


@pytest.mark.parametrize(
    ("kind", "dtype", "number"),
    [
        ("int64", np.int64, 2**53 + 1),
        ("uint64", np.uint64, 2**64 - 1),
        ("int8", np.int8, -5),
        ("double", np.float64, 0.1),
        ("float16", np.float16, 0.5),
        ("bool", np.bool_, True),
        ("string", "<U2", "äb"),
    ],
)
def test_numpy_types_are_kept(open_model, tmp_path, kind, dtype, number):
    workspace = open_model(model("y = Identity(x)", x=f"{kind}[1]", outputs=f"{kind}[1] y"))
    arrays, notes = saved(workspace, tmp_path, x=[number])
    assert (arrays["y"].dtype, arrays["y"].tolist(), notes) == (np.dtype(dtype), [number], [])


@pytest.mark.parametrize(
    ("kind", "dtype"),
    [("bfloat16", np.float32), ("float8e5m2", np.float32), ("int4", np.int8), ("uint4", np.uint8)],
)
def test_other_types_are_widened_with_a_word(open_model, tmp_path, kind, dtype):
    body = f"y = Cast<to={getattr(TensorProto, kind.upper())}>(x)"
    workspace = open_model(model(body, opset=21, x="float[2]", outputs=f"{kind}[2] y"))
    arrays, [note] = saved(workspace, tmp_path, x=[1, 6])
    assert (arrays["y"].dtype, arrays["y"].tolist()) == (dtype, [1, 6])
    assert f"saved as {np.dtype(dtype)}, with the same values" in note


def test_a_sequence_keeps_its_parts(open_model, tmp_path):
    source = model(
        "y = SequenceConstruct(x, z)", x="int32[1,2]", z="int32[1]", outputs="seq(int32[]) y"
    )
    arrays, [note] = saved(open_model(source), tmp_path, x=[[1, 2]], z=[3])
    assert {name: array.tolist() for name, array in arrays.items()} == {"y/0": [[1, 2]], "y/1": [3]}
    assert "under y/" in note


def test_the_inputs_of_a_part_keep_their_types(open_model, tmp_path):
    workspace = open_model(model("a = Neg(i)  b = Neg(a)  y = Abs(b)", i="int64[1]"))
    spec = InputSpec(typed={"i": [2**53 + 1]})
    workspace.runner.save_part([workspace.stepper.node("y").id], tmp_path / "part.onnx", spec)
    assert np.load(tmp_path / "part.npz")["a"].tolist() == [-(2**53) - 1]


@pytest.mark.parametrize("name", ["model.onnx", "inputs.npz"])
def test_outputs_replace_nothing_that_was_read(open_model, tmp_path, name):
    onnx.save(model("y = Neg(x)", x="float[1]"), tmp_path / "model.onnx")
    np.savez(tmp_path / "inputs.npz", x=np.float32([1]))
    workspace = open_model(tmp_path / "model.onnx")
    workspace.run(InputSpec(file=tmp_path / "inputs.npz"))
    before = (tmp_path / name).read_bytes()
    with pytest.raises(FoldlightError, match="Choose another name"):
        workspace.runner.save_outputs(tmp_path / name)
    assert (tmp_path / name).read_bytes() == before
