from onnx import TensorProto, helper

from foldlight_passes.data.view import ConstantView, TypeView, View
from tests.models import model


def view_of(workspace):
    return View().updated(workspace.presenter.view_update())


def types_of(workspace):
    return {value.name: value.type for value in view_of(workspace).values.values()}


def test_a_type_comes_in_parts(open_model):
    types = types_of(open_model(model("s = SequenceConstruct(x)  y = Relu(x)", x="float[n,3]")))
    assert types["y"] == TypeView("float32", ("n", "3"))
    assert types["y"].text == "float32[n, 3]"
    assert types["s"].text.startswith("sequence<float32")
    assert types["s"].dimensions is None


def test_a_shape_that_only_the_file_gives_is_marked(open_model):
    stored = helper.make_tensor_value_info("t", TensorProto.INT8, [0, "n", None, -1])
    proto = model("t = Relu(x)  y = Relu(x)", x="float[2]")
    proto.graph.node[0].domain = "unknown"
    proto.opset_import.append(helper.make_opsetid("unknown", 1))
    proto.graph.value_info.append(stored)
    assert types_of(open_model(proto))["t"].text == "int8[0, n, ?, ?] (stored)"


def test_a_constant_shows_its_elements_or_its_shape(open_model):
    workspace = open_model(
        """
        <ir_version: 10, opset_import: ["" : 21]>
        g (float[2,2] x) => (float[2,2] y) <float[2] few = {1, 2}, float[2,2] grid = {1, 2, 3, 4}>
        { y = Sum(x, few, grid) }
        """
    )
    (node,) = view_of(workspace).nodes.values()
    variable, few, grid = (port.constant for port in node.inputs)
    assert variable is None
    assert (few, few.label) == (ConstantView("[1, 2]", shows_elements=True), "= [1, 2]")
    assert (grid, grid.label) == (ConstantView("[2×2]"), "[2×2]")
