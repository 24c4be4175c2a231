"""What a file refers to outside its nodes is still there after a save."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from foldlight_passes import FoldlightError
from tests.models import model, ops, run, weights


def move_out(tensor, folder):
    (folder / "data.bin").write_bytes(tensor.raw_data)
    onnx.external_data_helper.set_external_data(tensor, "data.bin", 0, len(tensor.raw_data))
    tensor.ClearField("raw_data")


def sparse(folder):
    values = numpy_helper.from_array(np.float32([5]), "s")
    move_out(values, folder)
    return helper.make_sparse_tensor(values, numpy_helper.from_array(np.int64([1])), [2])


def sparse_initializer(folder):
    proto = model("i = Identity(x)  y = Add(i, s)", x="float[2]", outputs="float[2] y")
    proto.graph.sparse_initializer.append(sparse(folder))
    return proto


def sparse_constant(folder):
    proto = model("i = Identity(x)  y = Add(i, s)", x="float[2]", outputs="float[2] y")
    proto.graph.node.insert(0, helper.make_node("Constant", [], ["s"], sparse_value=sparse(folder)))
    return proto


def function_default(folder):
    function = "def F(a) => (b) { k = Constant<value: tensor = @by>()  b = Add(a, k) }"
    proto = model("y = local.F(x)", 18, function, x="float[2]", outputs="float[2] y")
    tensor = numpy_helper.from_array(np.float32([0, 5]))
    move_out(tensor, folder)
    proto.functions[0].attribute_proto.append(helper.make_attribute("by", tensor))
    return proto


@pytest.mark.parametrize("passes", [[], None])
@pytest.mark.parametrize("make", [sparse_initializer, sparse_constant, function_default])
def test_external_data_goes_with_the_model(open_model, tmp_path, make, passes):
    (source := tmp_path / "model.onnx").write_bytes(make(tmp_path).SerializeToString())
    workspace = open_model(source)
    workspace.optimize(passes)
    with pytest.raises(FoldlightError, match=r"data\.bin"):
        workspace.save(tmp_path / "data.bin")
    (tmp_path / "elsewhere").mkdir()
    workspace.save(target := tmp_path / "elsewhere" / "model.onnx")
    (tmp_path / "data.bin").unlink()
    assert run(target, {"x": np.float32([1, 1])})[0].tolist() == [1, 6]


def test_a_weight_that_training_updates_is_no_constant(open_model):
    body = "n = Neg(w)  a = Mul(x, ones)  b = Add(a, n)  i = Identity(b)  y = Sin(i)"
    proto = model(body, x="float[2]", w=weights(2), ones=np.ones(2, np.float32))
    training = proto.training_info.add()
    training.algorithm.node.append(helper.make_node("Sub", ["w", "i"], ["next_w"]))
    for name in ("w", "ones"):
        training.update_binding.add(key=name, value="next_w")
    workspace = open_model(proto)
    workspace.set("freeze-initializers")
    workspace.optimize()
    result = workspace.to_proto()
    assert ops(workspace) == ["Neg", "Mul", "Add", "Identity", "Sin"]
    assert [tensor.name for tensor in result.graph.initializer] == ["w", "ones"]
    assert ([info.name for info in result.graph.input], result.training_info) == (
        ["x"],
        proto.training_info,
    )
    assert "training graph overwrites" in workspace.explain("n").sentence


def test_what_a_quantization_annotation_names_stays(open_model):
    body = "t = Neg(w)  a = Mul(x, scale)  b = Mul(a, twin)  i = Identity(b)  y = Add(i, t)"
    half = np.float32(0.5)
    proto = model(body, x="float[2]", w=weights(2), twin=half, scale=half, unused_zero=np.int8(0))
    note = proto.graph.quantization_annotation.add(tensor_name="w")
    note.quant_parameter_tensor_names.add(key="SCALE_TENSOR", value="scale")
    note.quant_parameter_tensor_names.add(key="ZERO_POINT_TENSOR", value="unused_zero")
    workspace = open_model(proto)
    workspace.optimize()
    graph = workspace.to_proto().graph
    assert {"w", "scale", "unused_zero"} <= {tensor.name for tensor in graph.initializer}
    assert (list(graph.quantization_annotation), "Identity" in ops(workspace)) == ([note], False)
    assert "a quantization annotation refers to `w`" in workspace.explain("t").sentence
