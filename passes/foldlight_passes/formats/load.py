"""From protos to a Model. Faults of the graph become `problems`; they do not stop the load."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TypeVar

import onnx
from google.protobuf.message import Message
from onnx import AttributeProto, NodeProto, TensorProto, ValueInfoProto

from foldlight_passes.formats import model_file
from foldlight_passes.model import references
from foldlight_passes.model.conformance import form_fault, is_misnamed
from foldlight_passes.model.graph import Graph, Node, Value
from foldlight_passes.model.model import Function, Model, Problem
from foldlight_passes.model.tensor import FileSpan, Tensor, literal
from foldlight_passes.support.errors import FoldlightError
from foldlight_passes.support.wording import quote

M = TypeVar("M", bound=Message)
Scope = ChainMap[str, Value]
_GRAPH_TYPES = (AttributeProto.GRAPH, AttributeProto.GRAPHS)
_TENSOR_TYPES = (
    AttributeProto.TENSOR,
    AttributeProto.TENSORS,
    AttributeProto.SPARSE_TENSOR,
    AttributeProto.SPARSE_TENSORS,
)


def load(source: Path | onnx.ModelProto) -> Model:
    if isinstance(source, onnx.ModelProto):
        private = onnx.ModelProto()
        private.CopyFrom(source)
        return _Reader(private, [], None).model
    path = source.absolute()
    try:
        return _Reader(*model_file.read_model(source), path).model
    except (TypeError, UnicodeError) as error:  # protobuf hands out bad UTF-8 as bytes
        raise FoldlightError(f"{source} is damaged: it holds a name that is not text.") from error


def without(proto: M, *dropped: str) -> M:
    """A copy that leaves some fields out, and never touches their data."""
    fields = {f.name: value for f, value in proto.ListFields() if f.name not in dropped}
    return type(proto)(**fields)


def read_opsets(imports: Iterable[onnx.OperatorSetIdProto]) -> dict[str, int]:
    return {"" if entry.domain == "ai.onnx" else entry.domain: entry.version for entry in imports}


class _Reader:
    """Builds one Model. It takes the proto over, and may change it."""

    def __init__(
        self, proto: onnx.ModelProto, payloads: Sequence[memoryview | None], path: Path | None
    ) -> None:
        main = Graph(proto.graph.name, read_opsets(proto.opset_import))
        self.model = model = Model(without(proto, "graph", "functions"), main, path)
        self._data_problems: set[str] = set()
        self._inline_data(model.proto)
        self._read_graph(main, proto.graph, ChainMap(), payloads)
        for position, function in enumerate(proto.functions):
            self._read_function(function, position)
        for root in model.roots():
            for domain, version in root.opsets.items():
                main.opsets.setdefault(domain, version)
            model.number_graph(root, ())
            model.wire_graph(root, alive=True)
            for node in (node for graph in root.graphs() for node in graph.nodes):
                if fault := form_fault(node):
                    self._report(f"{node} {fault}.", node)
                elif is_misnamed(node) and not model.callee(node):
                    self._report(
                        f"{node} is of no operator that opset {node.opset} has.", node, fatal=False
                    )
        model.original_bytes = model.constant_bytes
        model.referrers = references.referrers(model.proto, (g.proto for g in main.graphs()))
        if main.opsets.get("", 0) > onnx.defs.onnx_opset_version():
            self._report(
                f"Opset {main.opsets['']} is newer than {onnx.defs.onnx_opset_version()}, the "
                "newest that the installed onnx knows, so its operators are left as they are.",
                fatal=False,
            )

    def _report(self, message: str, node: Node | None = None, fatal: bool = True) -> None:
        self.model.problems.append(Problem(message, node, fatal))

    def _read_function(self, proto: onnx.FunctionProto, position: int) -> None:
        body = Graph(proto.name, read_opsets(proto.opset_import))
        body.function = key = (proto.domain, proto.name, proto.overload)
        scope: Scope = ChainMap()
        body.inputs = tuple(self._define(name, scope) for name in proto.input)
        self._read_content(body, proto.node, [], proto.output, scope)
        self._attach_types(proto.value_info, scope)
        rest = without(proto, "input", "output", "node", "value_info")
        self._inline_data(rest)
        self.model.functions[key] = Function(key, body, rest, position)

    def _read_graph(
        self,
        graph: Graph,
        proto: onnx.GraphProto,
        outer: Scope,
        payloads: Sequence[memoryview | None] = (),
    ) -> None:
        graph.proto = without(proto, "node", "initializer", "input", "output", "value_info")
        self._inline_data(graph.proto)
        scope = outer.new_child()
        inputs = {info.name: self._define(info.name, scope) for info in proto.input}
        constants = []
        for index, initializer in enumerate(proto.initializer):
            tensor = self._tensor(initializer, payloads[index] if payloads else None)
            if self._repeats_constant(initializer.name, tensor, scope):
                continue
            value = inputs.get(initializer.name) or self._define(initializer.name, scope)
            if graph is self.model.graph and value.name in self.model.trained:
                if value.name not in inputs:
                    self.model.unlisted_inputs.add(value)
                    value.info = onnx.helper.make_tensor_value_info(
                        value.name, tensor.dtype, tensor.shape
                    )
                inputs[value.name] = value
            if value.name in inputs and self.model.proto.ir_version >= 4:
                value.default, value.rank = tensor, (-1, index)
            else:  # before IR 4 every weight is listed as an input, and still is a constant
                value.tensor, value.rank = tensor, (-1, index)
                constants.append(value)
        for sparse in proto.sparse_initializer:  # kept as it is; to the passes, an opaque value
            if sparse.values.name not in inputs:
                opaque = self._define(sparse.values.name, scope)
                opaque.graph, opaque.id = graph, self.model.new_id()
        graph.inputs = tuple(value for value in inputs.values() if value.tensor is None)
        self._read_content(graph, proto.node, constants, [o.name for o in proto.output], scope)
        self._attach_types([*proto.value_info, *proto.output, *proto.input], scope)
        for value, info in zip(graph.outputs, proto.output, strict=False):
            value.info = value.info or info

    def _read_content(
        self,
        graph: Graph,
        protos: Sequence[NodeProto],
        constants: list[Value],
        outputs: Sequence[str],
        scope: Scope,
    ) -> None:
        read: list[tuple[Node, NodeProto]] = []
        for proto in protos:
            if name := proto.name:
                self.model.node_names.claim(name)
            if proto.op_type == "Constant" and self._repeats_constant_node(proto, scope):
                continue
            node = self._node(proto, scope)
            if constant := self._as_constant(node):
                constants.append(constant)
            else:
                read.append((node, proto))
        local, unsorted = scope.maps[0], False
        for node, proto in read:  # a second sweep, since a file need not be sorted
            node.inputs = tuple(
                [local.get(n) or self._find(n, scope, node) if n else None for n in proto.input]
            )
            if any(attribute.type in _GRAPH_TYPES for attribute in node.attributes.values()):
                self._read_bodies(node, graph, scope)
            for value in node.needs():
                source = value.producer
                if source and source.rank >= node.rank and local.get(value.name) is value:
                    unsorted = True
        graph.exit.inputs = tuple(self._find(name, scope, None) for name in outputs)
        graph.fill([node for node, _ in read], constants)
        if unsorted:
            self._sort(graph)

    def _node(self, proto: NodeProto, scope: Scope) -> Node:
        outputs = [self._define(name, scope) if name else None for name in proto.output]
        attributes = {attribute.name: attribute for attribute in proto.attribute}
        domain = "" if proto.domain == "ai.onnx" else proto.domain
        node = Node(proto.op_type + "", (), outputs, attributes, domain)
        node.name, node.overload, node.proto = proto.name + "", proto.overload, proto
        for attribute in attributes.values():
            if attribute.type in _TENSOR_TYPES:
                self._inline_data(attribute)
        return node

    def _inline_data(self, message: Message) -> None:
        """Only initializers are saved with external data, so all other tensors hold their own."""
        for proto in references.external_tensors(message):
            tensor = self._tensor(proto, None)
            if tensor.readable and isinstance(tensor.payload, FileSpan):
                self.model.inlined_data_files.add(tensor.payload.path)
                proto.CopyFrom(tensor.whole())

    def _repeats_constant_node(self, proto: NodeProto, scope: Scope) -> bool:
        if len(proto.output) != 1 or proto.output[0] not in scope.maps[0]:
            return False
        if len(proto.attribute) != 1 or proto.domain not in ("", "ai.onnx"):
            return False
        self._inline_data(proto)
        tensor = literal(proto.attribute[0])
        return tensor is not None and self._repeats_constant(proto.output[0], tensor, scope)

    def _repeats_constant(self, name: str, tensor: Tensor, scope: Scope) -> bool:
        """Some exporters write one constant twice, and onnxruntime runs such a model."""
        earlier = scope.maps[0].get(name)
        first = earlier and (earlier.tensor or earlier.default)
        if not first or not first.readable or not tensor.readable or first.digest != tensor.digest:
            return False
        self._report(
            f"The constant {quote(name)} is written twice, with the same data. One copy is kept.",
            fatal=False,
        )
        return True

    def _as_constant(self, node: Node) -> Value | None:
        if node.kind != "Constant" or len(node.attributes) != 1 or len(node.results) != 1:
            return None
        tensor = literal(*node.attributes.values())
        if tensor is None or tensor.proto.data_location:
            return None
        if not tensor.is_whole:
            raise FoldlightError(f"The data of {node.output} does not fit its shape.")
        value = node.output
        value.producer, value.tensor, value.proto, value.rank = None, tensor, node.proto, node.rank
        return value

    def _read_bodies(self, node: Node, graph: Graph, scope: Scope) -> None:
        for slot, attribute in list(node.attributes.items()):
            if attribute.type not in _GRAPH_TYPES or attribute.ref_attr_name:
                continue
            for proto in attribute.graphs or [attribute.g]:
                body = Graph(proto.name, graph.opsets)
                body.owner, body.slot = node, slot
                self._read_graph(body, proto, scope)
                node.bodies += (body,)
            node.attributes[slot] = without(attribute, "g", "graphs")
        if node.proto is not None:
            node.proto = without(node.proto, "attribute")

    def _define(self, name: str, scope: Scope) -> Value:
        local = scope.maps[0]
        if name in local:
            self._report(f"Two values are named {quote(name)}.", local[name].producer)
        value = local[name] = Value(name + "")
        self.model.value_names.claim(name)
        return value

    def _find(self, name: str, scope: Scope, user: Node | None) -> Value:
        if name not in scope:
            who = f"{user} reads" if user else "The graph returns"
            self._report(f"{who} {quote(name)}, which nothing produces.", user)
            self._define(name, scope).id = self.model.new_id()
        return scope[name]

    def _tensor(self, proto: TensorProto, payload: memoryview | None) -> Tensor:
        if proto.data_location != TensorProto.EXTERNAL:
            tensor = Tensor(proto, payload)
            if not tensor.is_whole:
                raise FoldlightError(f"The data of {quote(proto.name)} does not fit its shape.")
            return tensor
        span: FileSpan = model_file.locate_data(proto, self.model.path)
        if span.problem and span.problem not in self._data_problems:
            self._data_problems.add(span.problem)
            self._report(span.problem)
        return Tensor(without(proto, "external_data", "data_location"), span)

    @staticmethod
    def _attach_types(infos: Iterable[ValueInfoProto], scope: Scope) -> None:
        local = scope.maps[0]
        for info in infos:
            if value := local.get(info.name):
                value.info = info

    def _sort(self, graph: Graph) -> None:
        import networkx as nx  # slow to import, and few files are unsorted

        flow = nx.DiGraph()
        flow.add_nodes_from(graph.nodes)
        for node in graph.nodes:
            flow.add_edges_from((v.producer, node) for v in node.needs() if v.producer in flow)
        parts = nx.condensation(flow)
        members = {
            part: sorted(parts.nodes[part]["members"], key=lambda n: n.rank) for part in parts
        }
        ranks = iter(sorted(node.rank for node in graph.nodes))
        for part in list(nx.lexicographical_topological_sort(parts, lambda p: members[p][0].rank)):
            first = members[part][0]
            if len(members[part]) > 1 or flow.has_edge(first, first):
                self._report(f"{first} is on a cycle: it needs its own result.", first)
            for node in members[part]:
                node.rank = next(ranks)
