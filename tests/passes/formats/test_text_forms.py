"""A text form holds the model, or says what it lacks."""

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from foldlight_passes import FoldlightError
from tests.models import model

SPARSE = helper.make_sparse_tensor(
    numpy_helper.from_array(np.float32([1]), "s"), numpy_helper.from_array(np.int64([0])), [2]
)
BODY = helper.make_graph([], "body", [], [])


def plain():
    return model("t = Identity(x)  y = local.Foo(t)", x="float[2]", outputs="float[2] y")


def with_attribute(value):
    return lambda proto: proto.graph.node[1].attribute.append(helper.make_attribute("a", value))


def with_initializer(array):
    return lambda proto: proto.graph.initializer.append(numpy_helper.from_array(array, "w"))


ADDITIONS = {
    "sparse_initializer": lambda proto: proto.graph.sparse_initializer.append(SPARSE),
    "training_info": lambda proto: proto.training_info.add(algorithm=BODY),
    "annotation": lambda proto: proto.graph.quantization_annotation.add(tensor_name="x"),
    "configuration": lambda proto: proto.configuration.add(name="two", num_devices=2),
    "sparse attribute": with_attribute(SPARSE),
    "list of tensors": with_attribute([SPARSE.values]),
    "list of graphs": with_attribute([BODY]),
    "bytes": with_attribute(b"\xff\x00"),
    "int4": with_initializer(np.array([1, 2], ml_dtypes.int4)),
    "complex": with_initializer(np.complex64([1j])),
}


@pytest.mark.parametrize("addition", ADDITIONS)
def test_what_onnx_text_cannot_hold_is_refused(open_model, tmp_path, addition):
    proto = plain()
    ADDITIONS[addition](proto)
    workspace = open_model(proto)
    with pytest.raises(FoldlightError, match="cannot hold"):
        workspace.save(tmp_path / "m.onnxtxt")
    assert list(tmp_path.iterdir()) == []
    for name in ("m.json", "m.textproto"):
        workspace.save(tmp_path / name)
        assert onnx.load(tmp_path / name) == workspace.to_proto()


@pytest.mark.parametrize("name", ["m.onnxtxt", "m.json", "m.textproto"])
def test_fields_of_a_newer_onnx_are_refused(open_model, tmp_path, name):
    proto = plain()
    proto.graph.node[1].MergeFromString(b"\xf8\x07\x01")
    with pytest.raises(FoldlightError, match="does not know"):
        open_model(proto).save(tmp_path / name)


def test_lost_descriptions_are_reported_and_stop_nothing(open_model, tmp_path):
    proto = plain()
    proto.graph.node[1].doc_string = "Does foo."
    (remark,) = open_model(proto).save(tmp_path / "m.onnxtxt")
    assert "(doc_string)" in remark
    written = onnx.parser.parse_model((tmp_path / "m.onnxtxt").read_text("utf-8"))
    assert [node.op_type for node in written.graph.node] == ["Identity", "Foo"]


def test_a_constant_with_a_dotted_name_opens_again(open_model, tmp_path):
    proto = plain()
    with_attribute(numpy_helper.from_array(np.float32([3]), "fc.weight"))(proto)
    open_model(proto).save(tmp_path / "m.onnxtxt")
    reopened = open_model(tmp_path / "m.onnxtxt").to_proto()
    assert reopened.graph.node[1].attribute[0].t.float_data == [3]


def test_odd_numbers_empty_types_and_our_own_origins_are_no_loss(open_model, tmp_path):
    odd = np.float32([np.nan, -np.inf, 1e-42, 0.1])
    proto = model("n = Neg(w)  a = Abs(x)  y = Add(a, n)", x="float[4]", w=odd)
    proto.graph.value_info.add(name="a", type=onnx.TypeProto())
    workspace = open_model(proto)
    workspace.optimize()
    assert workspace.save(tmp_path / "m.onnxtxt") == []
