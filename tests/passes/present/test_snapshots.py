import json

import numpy as np
import pytest
from onnx import TensorProto, helper

from foldlight_passes.data.view import ConstantView, TypeView, View
from foldlight_passes.model.tensor import Tensor
from foldlight_passes.present import signatures
from foldlight_passes.present.labels import constant_view
from tests.docs.ort_operators import installed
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
    assert types_of(open_model(proto))["t"].text == "int8[0, n, ?, ?] (declared)"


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
    assert (grid, grid.label) == (ConstantView("[2×2] = 1, 2, 3, 4"), "[2×2] = 1, 2, 3, 4")
    assert constant_view(Tensor.of(np.ones((2, 4), np.float32))).label == "[2×4]"


def test_a_shape_vector_has_its_known_elements(open_model):
    body = "s = Shape(x)  z = NonZero(x)  t = Shape(z)  u = Shape<start=1>(z)  y = Size(x)"
    types = types_of(open_model(model(body, x="float[batch,8]")))
    assert types["s"].elements_text == "= [batch, 8]"
    assert types["t"].elements_text == "= [2, ?]"
    assert types["u"].elements_text == ""
    assert types["y"].elements_text == "= 8*batch"


def test_a_long_list_loses_whole_elements(open_model):
    workspace = open_model(
        """
        <ir_version: 10, opset_import: ["" : 21]>
        g (int64[5] x) => (int64[5] y) <int64[5] c = {100000, 200000, 300000, 400000, 500000}>
        { y = Add(x, c) }
        """
    )
    (node,) = view_of(workspace).nodes.values()
    assert node.inputs[1].constant.text == "[100000, 200000, 300000, …]"


@pytest.mark.parametrize(
    ("statement", "telling"),
    [
        ("Softmax<axis=-1>(x)", []),
        ("Softmax<axis=1>(x)", ["axis = 1"]),
        ("LeakyRelu<alpha=0.01>(x)", []),
        ("Conv<group=1, kernel_shape=[1,1], pads=[0,0,0,0], dilations=[1,1]>(x, w)", []),
        (
            "Conv<strides=[1,2], kernel_shape=[1,1]>(x, x)",
            ["strides = [1, 2]", "kernel_shape = [1, 1]"],
        ),
        ("MaxPool<kernel_shape=[1,1], strides=[1,1]>(x)", ["kernel_shape = [1, 1]"]),
        ("com.microsoft.FusedMatMul<transA=0, transB=1>(x, w)", ["transB = 1"]),
    ],
)
def test_attributes_at_their_defaults_are_known(open_model, statement, telling):
    workspace = open_model(
        f"""
        <ir_version: 10, opset_import: ["" : 21, "com.microsoft" : 1]>
        g (float[1,1,1,1] x) => (float[1,1,1,1] y) <float[1,1,1,1] w = {{2}}> {{ y = {statement} }}
        """
    )
    (node,) = view_of(workspace).nodes.values()
    assert [line for line in node.attributes if line not in node.defaults] == telling


def test_the_inputs_of_onnxruntimes_operators_are_named(open_model):
    workspace = open_model(
        """
        <ir_version: 10, opset_import: ["" : 21, "com.microsoft" : 1]>
        g (float[1,1,2] x) => (float[1,1,2] y) <float[2] g = {1, 2}>
        { y = com.microsoft.SkipLayerNormalization(x, x, g) }
        """
    )
    (node,) = view_of(workspace).nodes.values()
    assert [port.slot for port in node.inputs] == ["input", "skip", "gamma"]
    sections = {section.title: section for section in workspace.presenter.details(node.id).sections}
    assert [row.label for row in sections["Inputs"].rows] == ["input", "skip", "gamma"]


def test_the_table_of_onnxruntimes_operators_agrees_with_it():
    """A newer onnxruntime may add operators and inputs, but must not move an input."""
    table = json.loads(signatures.TABLE.read_text(encoding="utf-8"))
    found = installed()
    for kind in ("Attention", "GroupQueryAttention", "MatMulNBits", "SkipLayerNormalization"):
        inputs = table[f"com.microsoft::{kind}"]["inputs"]
        assert found[f"com.microsoft::{kind}"]["inputs"][: len(inputs)] == inputs


def test_the_inspector_tells_declared_from_inferred_types(open_model):
    workspace = open_model(
        """
        <ir_version: 10, opset_import: ["" : 21]>
        g (float[n,2] x) => (float[rows,2] y) { t = Relu(x)  y = Neg(t) }
        """
    )
    types = {}
    for key, value in view_of(workspace).values.items():
        rows = workspace.presenter.details(key).sections[0].rows
        types[value.name] = {row.label: row.text for row in rows if row.label != "Name"}
    assert types == {
        "x": {"Declared type": "float32[n, 2]"},
        "t": {"Inferred type": "float32[n, 2]"},
        "y": {"Inferred type": "float32[n, 2]", "Declared type": "float32[rows, 2]"},
    }
