"""Tests whether a whole model passes onnx's checks and loads in onnxruntime.

No weight is read: the tests get a copy of the model with only the shapes of the large tensors.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator

import numpy as np
import onnx
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, helper, numpy_helper

from foldlight_passes.formats.serialize import Serializer
from foldlight_passes.model import schemas
from foldlight_passes.model.tensor import STRING, Tensor, numpy_dtype
from foldlight_passes.shapes.analysis import Analysis
from foldlight_passes.shapes.standard import plain_error

_SMALL_BYTES = 1 << 12  # inference reads the data of shapes, axes and scales
_SMALL_ELEMENTS = 64
_RUNTIME_DOMAIN = "foldlight.onnxruntime"


def faults(
    analysis: Analysis, load_fault: Callable[[bytes], str], always_load: bool = False
) -> dict[str, str]:
    """For each test that the model fails, give the complaint. The simplest test comes first.

    `load_fault` asks onnxruntime, which knows more ways to refuse a branch that never runs. A
    model with no bodies is loaded only with `always_load`.
    """
    model = analysis.model
    correction = analysis.corrected_shape if model.rewritten else None
    proto = Serializer(model, _without_weights, correction).model()
    # Shape inference and loading inline every call, which may take for ever.
    can_be_inlined = sum(map(analysis.inlined_size, model.graph.walk())) <= model.node_limit
    has_bodies = any(graph.owner for graph in model.graphs())
    loadable = _with_stand_ins(proto) if can_be_inlined and (has_bodies or always_load) else None
    _set_runtime_operators_apart(proto, model.graph.opsets.get("", 0))
    found = {"structure": _complaint(onnx.checker.check_model, proto)}
    if can_be_inlined:
        found["shapes"] = _complaint(_infer_shapes, proto)
    if loadable:
        found["loading"] = load_fault(loadable)
    return {test: plain_error(complaint) for test, complaint in found.items() if complaint}


def _complaint(test: Callable[[ModelProto], object], proto: ModelProto) -> str:
    """Run a test that raises, and give its message. That is empty if the model passes."""
    try:
        test(proto)
    except Exception as error:  # the C++ side raises several unrelated types
        return str(error) or type(error).__name__
    return ""


def _with_stand_ins(proto: ModelProto) -> bytes:
    """Write a model that can be loaded: each weight that was left out becomes an input.

    A body cannot have further inputs, so there it becomes a zero that is expanded to its shape.
    """
    copy = ModelProto()
    copy.CopyFrom(proto)
    for graph in _graphs(copy.graph):
        absent = [tensor for tensor in graph.initializer if tensor.data_location]
        present = [tensor for tensor in graph.initializer if not tensor.data_location]
        listed = {info.name for info in graph.input}
        for tensor in absent:
            name = tensor.name
            dtype = tensor.data_type
            if graph is not copy.graph:
                zero = numpy_helper.from_array(np.zeros((), numpy_dtype(dtype)), f"{name}::zero")
                shape = numpy_helper.from_array(np.array(tensor.dims, np.int64), f"{name}::shape")
                present += [zero, shape]
                graph.node.insert(0, helper.make_node("Expand", [zero.name, shape.name], [name]))
            elif name not in listed:
                graph.input.append(helper.make_tensor_value_info(name, dtype, tensor.dims))
        del graph.initializer[:]
        graph.initializer.extend(present)
    return copy.SerializeToString()


def _graphs(graph: GraphProto) -> Iterator[GraphProto]:
    """Yield a graph and its bodies, at any depth."""
    yield graph
    for node in graph.node:
        for body in _bodies(node):
            yield from _graphs(body)


def _without_weights(target: TensorProto, tensor: Tensor, _in_main_graph: bool) -> None:
    """Store a small tensor whole, and a large one without its data."""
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
    for graph in _graphs(proto.graph):
        for node in graph.node:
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
    own = _small_constants(graph)
    names_read = dict.fromkeys(name for node in graph.node for name in node.input)
    for name in names_read:
        if name in visible:
            graph.initializer.append(visible[name])
            graph.initializer[-1].name = name
    visible.update(own)
    for node in graph.node:
        for body in _bodies(node):
            _share_constants(body, visible)


def _small_constants(graph: GraphProto) -> dict[str, TensorProto]:
    """Find a graph's own small constants. An initializer that is also an input is not one."""
    inputs = {info.name for info in graph.input}
    found = {tensor.name: tensor for tensor in graph.initializer if tensor.name not in inputs}
    for node in graph.node:
        if node.op_type == "Constant" and node.attribute and node.attribute[0].HasField("t"):
            found[node.output[0]] = node.attribute[0].t
    return {
        name: tensor for name, tensor in found.items() if math.prod(tensor.dims) <= _SMALL_ELEMENTS
    }
