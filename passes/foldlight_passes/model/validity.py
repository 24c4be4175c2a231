"""Whether a whole model passes onnx's checker and shape inference. No weight is read for it."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator

import onnx
from onnx import GraphProto, ModelProto, NodeProto, TensorProto

from foldlight_passes.model import schemas
from foldlight_passes.model.serialize import Serializer
from foldlight_passes.model.shapes.analysis import Analysis
from foldlight_passes.model.shapes.standard import plain_error
from foldlight_passes.model.tensor import STRING, Tensor

_SMALL_BYTES = 1 << 12  # inference reads the data of shapes, axes and scales
_SMALL_ELEMENTS = 64
_RUNTIME_DOMAIN = "foldlight.onnxruntime"
_Test = Callable[[ModelProto], object]


def faults(analysis: Analysis) -> dict[str, str]:
    """For each test that the model fails, the complaint. The tests go from plain to searching."""
    model = analysis.model
    correction = analysis.corrected_shape if model.rewritten else None
    proto = Serializer(model, _without_weights, correction).model()
    _set_runtime_operators_apart(proto, model.graph.opsets.get("", 0))
    tests: dict[str, _Test] = {"structure": onnx.checker.check_model}
    if sum(map(analysis.inlined_size, model.graph.walk())) <= model.node_limit:
        tests["shapes"] = _infer_shapes
    found = {}
    for name, test in tests.items():
        try:
            test(proto)
        except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
            found[name] = plain_error(str(error))
    return found


def _without_weights(target: TensorProto, tensor: Tensor, _in_main_graph: bool) -> None:
    if tensor.nbytes <= _SMALL_BYTES or tensor.dtype == STRING:
        target.CopyFrom(tensor.whole())
        return
    target.dims.extend(tensor.shape)
    target.data_type = tensor.dtype
    target.data_location = TensorProto.EXTERNAL
    target.external_data.add(key="location", value="#")  # onnx's mark for data held elsewhere


def _bodies(node: NodeProto) -> Iterator[GraphProto]:
    for attribute in node.attribute:
        if attribute.HasField("g"):
            yield attribute.g
        yield from attribute.graphs


def _set_runtime_operators_apart(proto: ModelProto, opset: int) -> None:
    """onnxruntime keeps its normalizations in the standard domain, where onnx refuses them."""
    waiting = list(proto.graph.node)
    while waiting:
        node = waiting.pop()
        waiting += [inner for body in _bodies(node) for inner in body.node]
        is_normalization = not node.domain and node.op_type.endswith("LayerNormalization")
        if is_normalization and schemas.schema("", node.op_type, opset) is None:
            node.domain = _RUNTIME_DOMAIN
    proto.opset_import.add(domain=_RUNTIME_DOMAIN, version=1)


def _infer_shapes(proto: ModelProto) -> None:
    _share_constants(proto.graph, {})
    onnx.shape_inference.infer_shapes(proto, check_type=True, strict_mode=True)


def _share_constants(graph: GraphProto, outer: dict[str, TensorProto]) -> None:
    """Copy small outer constants into the bodies that read them: onnxruntime sees those too."""
    inputs = {info.name for info in graph.input}
    defined = inputs | {tensor.name for tensor in graph.initializer}
    defined.update(name for node in graph.node for name in node.output)
    visible = {name: tensor for name, tensor in outer.items() if name not in defined}
    own = {tensor.name: tensor for tensor in graph.initializer if tensor.name not in inputs}
    for name in dict.fromkeys(name for node in graph.node for name in node.input):
        if name in visible:
            graph.initializer.append(visible[name])
            graph.initializer[-1].name = name
    for node in graph.node:
        if node.op_type == "Constant" and node.attribute and node.attribute[0].HasField("t"):
            own[node.output[0]] = node.attribute[0].t
    visible.update(
        (name, tensor) for name, tensor in own.items() if math.prod(tensor.dims) <= _SMALL_ELEMENTS
    )
    for node in graph.node:
        for body in _bodies(node):
            _share_constants(body, visible)
