"""Builds the graphs of a model from their protos.

A proto refers to values by name, and a Model by object. The *scope* of a graph maps the one to the
other: first come the graph's own names, then those of the graphs around it. Each graph is read in
two sweeps, because a file need not be sorted. The first defines the outputs of all nodes, and the
second looks their inputs up and reads their bodies.
"""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Iterable, MutableMapping, Sequence

import onnx
from onnx import AttributeProto, FunctionProto, GraphProto, NodeProto, ValueInfoProto

from foldlight_passes.formats.protos import (
    IR_WITH_FREE_INITIALIZERS,
    read_domain,
    read_opsets,
    without,
)
from foldlight_passes.formats.sorting import sort_nodes
from foldlight_passes.formats.tensor_data import TensorReader, require_whole
from foldlight_passes.model import problems
from foldlight_passes.model.graph import Graph, Node, Value
from foldlight_passes.model.model import Function, Model, Problem
from foldlight_passes.model.tensor import Tensor, literal
from foldlight_passes.support.wording import quote

_Scope = ChainMap[str, Value]
_Payloads = Sequence[memoryview | None]

_GRAPH_TYPES = (AttributeProto.GRAPH, AttributeProto.GRAPHS)
_TENSOR_TYPES = (
    AttributeProto.TENSOR,
    AttributeProto.TENSORS,
    AttributeProto.SPARSE_TENSOR,
    AttributeProto.SPARSE_TENSORS,
)


class GraphReader:
    """Fills one empty Model with values and nodes. The loader makes one for each model."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._tensors = TensorReader(model)

    def read_model(self, proto: onnx.ModelProto, payloads: _Payloads) -> None:
        """Read the main graph and the functions. `payloads` are the weights that were cut out."""
        self._tensors.inline_external_data(self._model.proto)
        self._read_graph(self._model.graph, proto.graph, ChainMap(), payloads)
        for position, function in enumerate(proto.functions):
            self._read_function(function, position)

    def _report(self, problem: Problem) -> None:
        self._model.problems.append(problem)

    def _read_function(self, proto: FunctionProto, position: int) -> None:
        key = (proto.domain, proto.name, proto.overload)
        body = Graph(proto.name, read_opsets(proto.opset_import))
        body.function = key
        scope: _Scope = ChainMap()
        body.inputs = tuple(self._define(name, scope) for name in proto.input)
        self._read_nodes(body, proto.node, proto.output, scope, initializers=[])
        _attach_types(proto.value_info, scope)
        rest = without(proto, "input", "output", "node", "value_info")
        self._tensors.inline_external_data(rest)
        self._model.functions[key] = Function(key, body, rest, position)

    def _read_graph(
        self, graph: Graph, proto: GraphProto, outer: _Scope, payloads: _Payloads = ()
    ) -> None:
        graph.proto = without(proto, "node", "initializer", "input", "output", "value_info")
        self._tensors.inline_external_data(graph.proto)
        scope = outer.new_child()
        inputs = {info.name: self._define(info.name, scope) for info in proto.input}
        initializers = self._read_initializers(graph, proto, payloads, inputs, scope)
        for sparse in proto.sparse_initializer:
            # It stays in `graph.proto`. To the passes, it is a value of which nothing is known.
            if sparse.values.name not in inputs:
                opaque = self._define(sparse.values.name, scope)
                opaque.graph = graph
                opaque.id = self._model.new_id()
        graph.inputs = tuple(value for value in inputs.values() if value.tensor is None)
        outputs = [info.name for info in proto.output]
        self._read_nodes(graph, proto.node, outputs, scope, initializers)
        _attach_types([*proto.value_info, *proto.output, *proto.input], scope)
        for value, info in zip(graph.outputs, proto.output, strict=False):
            value.info = value.info or info  # a body may return a value of an outer graph

    def _read_initializers(
        self,
        graph: Graph,
        proto: GraphProto,
        payloads: _Payloads,
        inputs: dict[str, Value],
        scope: _Scope,
    ) -> list[Value]:
        """Return those that are constants. The others become the defaults of `inputs`."""
        model = self._model
        # Before this version, every weight is listed as an input, and still is a constant.
        inputs_have_defaults = model.proto.ir_version >= IR_WITH_FREE_INITIALIZERS
        constants = []
        for index, initializer in enumerate(proto.initializer):
            name = initializer.name
            tensor = self._tensors.read(initializer, payloads[index] if payloads else None)
            if self._repeats_constant(name, tensor, scope):
                continue
            value = inputs.get(name) or self._define(name, scope)
            value.rank = (-1, index)  # before all nodes, in the order of the file
            if graph is model.graph and name in model.trained and name not in inputs:
                # Training overwrites it, so the passes must see an input and not a constant.
                inputs[name] = value
                model.unlisted_inputs.add(value)
                value.info = onnx.helper.make_tensor_value_info(name, tensor.dtype, tensor.shape)
            if name in inputs and inputs_have_defaults:
                value.default = tensor
            else:
                value.tensor = tensor
                constants.append(value)
        return constants

    def _read_nodes(
        self,
        graph: Graph,
        protos: Sequence[NodeProto],
        outputs: Sequence[str],
        scope: _Scope,
        initializers: list[Value],
    ) -> None:
        constants = list(initializers)
        nodes: dict[Node, NodeProto] = {}
        for proto in protos:
            if name := proto.name:
                self._model.node_names.claim(name)
            if proto.op_type == "Constant" and self._repeats_constant_node(proto, scope):
                continue
            node = self._make_node(proto, scope)
            if constant := _as_constant(node):
                constants.append(constant)
            else:
                nodes[node] = proto
        is_sorted = True
        for node, proto in nodes.items():
            self._connect(node, proto, graph, scope)
            if _reads_later_node(node, scope):
                is_sorted = False
        graph.exit.inputs = tuple(self._find(name, scope, user=None) for name in outputs)
        graph.fill(list(nodes), constants)
        if not is_sorted:
            for node in sort_nodes(graph):
                self._report(problems.cycle(node))

    def _make_node(self, proto: NodeProto, scope: _Scope) -> Node:
        """Make a node with its outputs, but with no inputs or bodies yet."""
        outputs = [self._define(name, scope) if name else None for name in proto.output]
        attributes = {attribute.name: attribute for attribute in proto.attribute}
        node = Node(_text(proto.op_type), (), outputs, attributes, read_domain(proto.domain))
        node.name = _text(proto.name)
        node.overload = proto.overload
        node.proto = proto
        for attribute in attributes.values():
            if attribute.type in _TENSOR_TYPES:
                self._tensors.inline_external_data(attribute)
        return node

    def _connect(self, node: Node, proto: NodeProto, graph: Graph, scope: _Scope) -> None:
        """Give a node its inputs and its bodies."""
        inputs = [self._find(name, scope, node) if name else None for name in proto.input]
        node.inputs = tuple(inputs)
        slots = [slot for slot, given in node.attributes.items() if given.type in _GRAPH_TYPES]
        for slot in slots:
            self._read_bodies(node, slot, graph, scope)
        if slots:
            node.proto = without(proto, "attribute")  # the bodies are not kept twice

    def _read_bodies(self, node: Node, slot: str, graph: Graph, scope: _Scope) -> None:
        attribute = node.attributes[slot]
        if attribute.ref_attr_name:  # the caller of the function gives the body
            return
        protos = attribute.graphs or [attribute.g]
        for proto in protos:
            body = Graph(proto.name, graph.opsets)
            body.owner = node
            body.slot = slot
            self._read_graph(body, proto, scope)
            node.bodies += (body,)
        node.attributes[slot] = without(attribute, "g", "graphs")

    def _repeats_constant_node(self, proto: NodeProto, scope: _Scope) -> bool:
        if len(proto.output) != 1 or proto.output[0] not in _own_names(scope):
            return False
        if len(proto.attribute) != 1 or read_domain(proto.domain):
            return False
        self._tensors.inline_external_data(proto)
        tensor = literal(proto.attribute[0])
        return tensor is not None and self._repeats_constant(proto.output[0], tensor, scope)

    def _repeats_constant(self, name: str, tensor: Tensor, scope: _Scope) -> bool:
        """Whether the graph has this constant already, with the same data. That is reported.

        Some exporters write one constant twice, and onnxruntime runs such a model.
        """
        earlier = _own_names(scope).get(name)
        if earlier is None:
            return False
        first = earlier.stored_tensor
        if not first or not first.readable or not tensor.readable or first.digest != tensor.digest:
            return False
        message = (
            f"The constant {quote(name)} is written twice, with the same data. One copy is kept."
        )
        self._report(Problem(message, fatal=False))
        return True

    def _define(self, name: str, scope: _Scope) -> Value:
        own = _own_names(scope)
        if name in own:
            self._report(problems.shared_name(own[name]))
        value = Value(_text(name))
        own[name] = value
        self._model.value_names.claim(name)
        return value

    def _find(self, name: str, scope: _Scope, user: Node | None) -> Value:
        """Look a name up. One that is not defined is reported, and gets a value to be drawn."""
        value = _own_names(scope).get(name) or scope.get(name)  # the first is much faster
        if value is None:
            value = self._define(name, scope)
            value.id = self._model.new_id()
            self._report(problems.missing_value(value, user))
        return value


def _own_names(scope: _Scope) -> MutableMapping[str, Value]:
    return scope.maps[0]


def _text(name: str | bytes) -> str:
    if isinstance(name, bytes):
        raise TypeError("a name is not valid UTF-8")
    return name


def _as_constant(node: Node) -> Value | None:
    """Turn a Constant node into a value with data. Return None for any other node."""
    if node.kind != "Constant" or len(node.attributes) != 1 or len(node.results) != 1:
        return None
    [attribute] = node.attributes.values()
    tensor = literal(attribute)
    if tensor is None or tensor.proto.data_location:  # sparse, forwarded, or its file is missing
        return None
    value = node.output
    require_whole(tensor, value.name)
    value.producer = None
    value.tensor = tensor
    value.proto = node.proto
    value.rank = node.rank
    return value


def _reads_later_node(node: Node, scope: _Scope) -> bool:
    """Whether it needs a result of a node of its own graph that does not come before it."""
    own = _own_names(scope)
    for value in node.needs():
        source = value.producer
        if source and source.rank >= node.rank and own.get(value.name) is value:
            return True
    return False


def _attach_types(infos: Iterable[ValueInfoProto], scope: _Scope) -> None:
    own = _own_names(scope)
    for info in infos:
        if value := own.get(info.name):
            value.info = info
