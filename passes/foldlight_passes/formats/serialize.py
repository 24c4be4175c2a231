"""From a Model to protos. The result depends only on the model's state, never on its past."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from operator import attrgetter

import onnx
from onnx import (
    AttributeProto,
    GraphProto,
    NodeProto,
    TensorProto,
    TensorShapeProto,
    ValueInfoProto,
    helper,
)

from foldlight_passes.formats.load import read_opsets
from foldlight_passes.model import schemas
from foldlight_passes.model.graph import Graph, Node, Origin, Rank, Value
from foldlight_passes.model.model import Function, Model
from foldlight_passes.model.tensor import Tensor

IR_WITH_FREE_INITIALIZERS, IR_WITH_FUNCTIONS, IR_WITH_NODE_METADATA = 4, 8, 10
_ORIGIN_KEYS = ("foldlight.", "namespace", "pkg.torch.", "pkg.onnxscript.")

# Fills in an initializer; the flag says whether it belongs to the main graph.
Store = Callable[[TensorProto, Tensor, bool], None]
# Gives the right shape for a value whose stored shape is known to be wrong, and else None.
Correction = Callable[[Value], TensorShapeProto | None]


def store_inline(target: TensorProto, tensor: Tensor, _in_main_graph: bool) -> None:
    target.CopyFrom(tensor.whole())


class Serializer:
    """Writes one model, or parts of it, with its stored shapes corrected by `correction`."""

    def __init__(
        self,
        model: Model,
        store: Store = store_inline,
        correction: Correction | None = None,
        strip_origins: bool = False,
        node_name: Callable[[Node], str] = attrgetter("name"),
    ) -> None:
        self._model = model
        self._store = store
        self._strip = strip_origins
        self._correction = correction or (lambda value: None)
        self._node_name = node_name
        self._renamed: dict[Value, str] = {}
        self._kept_names: set[str] = set()
        self._domains: set[str] = set()
        self._ir_version = model.proto.ir_version

    def model(self) -> onnx.ModelProto:
        model, proto = self._model, onnx.ModelProto()
        proto.CopyFrom(model.proto)
        if model.rewritten:
            self._ir_version = proto.ir_version = self._needed_ir_version()
            kept = (graph for graph in model.graphs() if graph.keeps_names)
            self._kept_names = {value.name for graph in kept for value in graph.values()}
        self.graph(model.graph, proto.graph, set())
        functions = sorted(model.functions.values(), key=lambda function: function.position)
        proto.functions.extend(map(self.function, functions))
        if model.rewritten:
            imported = set(read_opsets(proto.opset_import))
            for domain in sorted(self._domains - imported):
                proto.opset_import.add(domain=domain, version=model.graph.opsets.get(domain, 1))
        return proto

    def _needed_ir_version(self) -> int:
        model = self._model
        if model.functions:
            return max(self._ir_version, IR_WITH_FUNCTIONS)
        return max(self._ir_version, IR_WITH_FREE_INITIALIZERS)

    def name(self, value: Value | None) -> str:
        return "" if value is None else self._renamed.get(value) or value.name

    def function(self, function: Function) -> onnx.FunctionProto:
        proto, body = onnx.FunctionProto(), function.body
        proto.CopyFrom(function.proto)
        content = GraphProto()
        self.graph(body, content, set())
        proto.input.extend(info.name for info in content.input)
        proto.output.extend(info.name for info in content.output)
        proto.node.extend(content.node)
        infos = (*content.input, *content.value_info, *content.output)
        proto.value_info.extend(info for info in infos if info.HasField("type"))
        return proto

    def graph(self, graph: Graph, proto: GraphProto, outer_names: set[str]) -> None:
        proto.CopyFrom(graph.proto)
        values = list(graph.values())
        names = self._avoid_shadows(graph, values, outer_names)
        outputs = set(graph.outputs)
        is_function = graph.function is not None and graph.owner is None
        as_nodes = {
            value
            for value in graph.constants
            if value.proto or is_function or (value in outputs and _suits_constant_node(value))
        }
        stored = [v for v in values if (v.tensor or v.default) and v not in as_nodes]
        for value in sorted(stored, key=lambda value: value.rank):
            initializer = proto.initializer.add()
            tensor = value.tensor or value.default
            assert tensor is not None
            self._store(initializer, tensor, graph is self._model.graph)
            initializer.name = self.name(value)
            if value.origin:
                self._write_origin(initializer, value.origin)
        inputs = [value for value in graph.inputs if value not in self._model.unlisted_inputs]
        if self._ir_version < IR_WITH_FREE_INITIALIZERS and graph.owner is None:
            inputs += [value for value in stored if value.tensor and value.info]
        proto.input.extend(map(self._info, inputs))
        proto.output.extend(map(self._info, graph.outputs))
        listed = outputs.union(inputs, graph.inputs)
        proto.value_info.extend(
            self._info(value)
            for value in values
            if value.info and value not in listed and self._correction(value) is None
        )
        items: list[Value | Node] = [*as_nodes, *graph.nodes]
        for item in sorted(items, key=_place):
            if isinstance(item, Value):
                self._constant(item, proto.node.add())
            else:
                self.node(item, proto.node.add(), names)

    def _avoid_shadows(
        self, graph: Graph, values: Sequence[Value], outer_names: set[str]
    ) -> set[str]:
        """A rewrite can bring an outer name into the sight of a body that uses it for its own.

        The inner value then gets another name; or the outer one, if the body must keep its names.
        """
        model = self._model
        if model.rewritten and not graph.keeps_names:
            for value in values:
                is_taken = value.name in outer_names or value.name in self._kept_names
                if is_taken and not model.is_interface(value):
                    self._renamed[value] = model.value_names.fresh(f"{value.name}_v{value.id}")
        return outer_names | {value.name for value in values}

    def _info(self, value: Value) -> ValueInfoProto:
        info = ValueInfoProto()
        if value.info is not None:
            info.CopyFrom(value.info)
            self._correct_shape(info, value)
            if self._strip:
                _drop_origin_keys(info)
        info.name = self.name(value)
        return info

    def _correct_shape(self, info: ValueInfoProto, value: Value) -> None:
        if self._model.rewritten:
            _open_negative_lengths(info.type)
        if info.type.HasField("tensor_type") and (corrected := self._correction(value)) is not None:
            info.type.tensor_type.shape.CopyFrom(corrected)

    def _constant(self, value: Value, proto: NodeProto) -> None:
        assert value.tensor is not None
        if value.proto is not None:
            proto.CopyFrom(value.proto)
            self._finish(proto, None)
        else:
            proto.op_type = "Constant"
            proto.attribute.append(helper.make_attribute("value", value.tensor.whole()))
            self._finish(proto, value.origin)
        proto.output[:] = [self.name(value)]

    def node(self, node: Node, proto: NodeProto, outer_names: set[str]) -> None:
        self._domains.add(node.domain)
        if node.proto is not None:
            proto.CopyFrom(node.proto)
        else:
            proto.op_type = node.op
            if node.domain:
                proto.domain = node.domain
            if node.overload:
                proto.overload = node.overload
        if (name := self._node_name(node)) != proto.name:
            proto.name = name
        proto.input[:] = [self.name(value) for value in node.inputs]
        proto.output[:] = [self.name(value) for value in node.outputs]
        if node.proto is None or node.bodies or node.template:
            del proto.attribute[:]
            proto.attribute.extend(node.attributes.values())
        for body in node.bodies:
            slot = next(attribute for attribute in proto.attribute if attribute.name == body.slot)
            target = slot.g if slot.type == AttributeProto.GRAPH else slot.graphs.add()
            self.graph(body, target, outer_names)
        self._finish(proto, node.origin)

    def _finish(self, proto: NodeProto, origin: Origin | None) -> None:
        if self._strip:
            proto.ClearField("doc_string")
            _drop_origin_keys(proto)
        elif origin:
            self._write_origin(proto, origin)

    def _write_origin(self, proto: NodeProto | TensorProto, origin: Origin) -> None:
        if self._strip or self._ir_version < IR_WITH_NODE_METADATA:
            return
        sources = file_nodes(origin.sources)
        entries = {}
        if isinstance(proto, NodeProto) and sources and sources[0].proto is not None:
            inherited = sources[0].proto.metadata_props
            entries = {entry.key: entry.value for entry in inherited if entry.key == "namespace"}
        entries |= {entry.key: entry.value for entry in proto.metadata_props}
        entries["foldlight.rule"] = origin.rule
        entries["foldlight.from"] = ", ".join(source.label for source in sources)
        del proto.metadata_props[:]
        for key, text in entries.items():
            proto.metadata_props.add(key=key, value=text)


def file_nodes(nodes: Iterable[Node], most: int = 8) -> list[Node]:
    """The first few nodes of the file that these were made from."""
    found: list[Node] = []
    stack, seen = list(nodes)[::-1], set()
    while stack and len(found) < most:
        node = stack.pop()
        if node not in seen:
            seen.add(node)
            if node.origin:
                stack.extend(node.origin.sources[most::-1])
            else:
                found.append(node)
    return found


def _drop_origin_keys(proto: NodeProto | ValueInfoProto) -> None:
    kept = [(e.key, e.value) for e in proto.metadata_props if not e.key.startswith(_ORIGIN_KEYS)]
    del proto.metadata_props[:]
    for key, text in kept:
        proto.metadata_props.add(key=key, value=text)


def _suits_constant_node(value: Value) -> bool:
    """Whether a rewrite made it, and the Constant of this opset can hold its type."""
    if value.origin is None or value.tensor is None:
        return False
    return schemas.constant_holds(value.graph.opsets.get("", 0), value.tensor.dtype)


def _open_negative_lengths(proto: onnx.TypeProto) -> None:
    """Some exporters write -1 for an open length, which onnx's inference takes for a number."""
    while (kind := proto.WhichOneof("value")) in ("sequence_type", "optional_type"):
        proto = getattr(proto, kind).elem_type
    for dim in proto.tensor_type.shape.dim:
        if dim.dim_value < 0:
            dim.ClearField("dim_value")


def _place(item: Node | Value) -> tuple[Rank, int, int]:
    if isinstance(item, Node):
        return item.rank, 1, item.id
    return min([item.rank, *(user.rank for user in item.uses)]), 0, item.id
