"""From a Model to protos. The result depends only on the model's state, never on its past."""

from __future__ import annotations

from collections.abc import Callable, Sequence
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

from foldlight_passes.formats.origin_metadata import drop_origins, write_origin
from foldlight_passes.formats.protos import (
    IR_WITH_FREE_INITIALIZERS,
    IR_WITH_FUNCTIONS,
    IR_WITH_NODE_METADATA,
    read_opsets,
    write_opsets,
)
from foldlight_passes.model import schemas
from foldlight_passes.model.graph import Graph, Node, Origin, Rank, Value, by_rank
from foldlight_passes.model.model import Function, Model
from foldlight_passes.model.tensor import Tensor

# Fills in an initializer from a tensor. The flag says whether it belongs to the main graph.
Store = Callable[[TensorProto, Tensor, bool], None]
# Gives the right shape for a value whose stored shape is known to be wrong, and else None.
Correction = Callable[[Value], TensorShapeProto | None]


def store_inline(target: TensorProto, tensor: Tensor, _in_main_graph: bool) -> None:
    """Put the data into the initializer itself."""
    target.CopyFrom(tensor.whole())


class Serializer:
    """Writes one model, or parts of it, as protos. Make a new one for each state of the model.

    Each proto starts as a copy of the one that was loaded, so the fields that Foldlight does not
    model survive. A model that was never rewritten comes out as it went in.
    """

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
        self._correction = correction or (lambda value: None)
        self._strip_origins = strip_origins
        self._node_name = node_name
        self._ir_version = model.proto.ir_version
        self._renamed: dict[Value, str] = {}
        self._reserved_names: set[str] = set()  # those in bodies that must keep their names
        self._used_domains: set[str] = set()

    def model(self) -> onnx.ModelProto:
        """Write the whole model."""
        model = self._model
        proto = onnx.ModelProto()
        proto.CopyFrom(model.proto)
        write_opsets(proto.opset_import, model.graph.opsets)
        if model.rewritten:
            needed = IR_WITH_FUNCTIONS if model.functions else IR_WITH_FREE_INITIALIZERS
            self._ir_version = max(self._ir_version, needed)
            proto.ir_version = self._ir_version
            for graph in model.graphs():
                if graph.keeps_names:
                    self._reserved_names.update(value.name for value in graph.values())
        self._graph(model.graph, proto.graph, outer_names=set())
        for function in sorted(model.functions.values(), key=attrgetter("position")):
            proto.functions.append(self.function(function))
        if model.rewritten:
            self._import_new_domains(proto)
        return proto

    def _import_new_domains(self, proto: onnx.ModelProto) -> None:
        imported = set(read_opsets(proto.opset_import))
        for domain in sorted(self._used_domains - imported):
            proto.opset_import.add(domain=domain, version=self._model.graph.opsets.get(domain, 1))

    def name(self, value: Value | None) -> str:
        """Return the name that a value has in what was written. An omitted one has none."""
        if value is None:
            return ""
        return self._renamed.get(value) or value.name

    def function(self, function: Function) -> onnx.FunctionProto:
        """Write one function."""
        body = GraphProto()
        self._graph(function.body, body, outer_names=set())
        proto = onnx.FunctionProto()
        proto.CopyFrom(function.proto)
        write_opsets(proto.opset_import, function.body.opsets)
        proto.input.extend(info.name for info in body.input)
        proto.output.extend(info.name for info in body.output)
        proto.node.extend(body.node)
        infos = (*body.input, *body.value_info, *body.output)
        proto.value_info.extend(info for info in infos if info.HasField("type"))
        return proto

    def node(self, node: Node, proto: NodeProto, outer_names: set[str]) -> None:
        """Write a node into the empty `proto`. `outer_names` are those that its bodies can see."""
        self._used_domains.add(node.domain)
        if node.proto is not None:
            proto.CopyFrom(node.proto)
        else:
            proto.op_type = node.op
            if node.domain:
                proto.domain = node.domain
            if node.overload:
                proto.overload = node.overload
        name = self._node_name(node)
        if name != proto.name:  # an empty name stays unset
            proto.name = name
        proto.input[:] = [self.name(value) for value in node.inputs]
        proto.output[:] = [self.name(value) for value in node.outputs]
        # A copy's attributes may have been filled in by a call, so those of its proto are stale.
        if node.proto is None or node.bodies or node.template:
            del proto.attribute[:]
            proto.attribute.extend(node.attributes.values())
        for body in node.bodies:
            self._graph(body, _place_for(body, proto), outer_names)
        self._node_origin(proto, node.origin)

    def _graph(self, graph: Graph, proto: GraphProto, outer_names: set[str]) -> None:
        proto.CopyFrom(graph.proto)
        values = list(graph.values())
        self._rename_shadows(graph, values, outer_names)
        as_nodes = _constants_as_nodes(graph)
        initializers = [value for value in values if value.stored_tensor and value not in as_nodes]
        for value in sorted(initializers, key=by_rank):
            self._initializer(value, proto.initializer.add(), graph is self._model.graph)
        self._types(graph, proto, values, initializers)
        visible_names = outer_names | {value.name for value in values}
        items: list[Value | Node] = [*as_nodes, *graph.nodes]
        for item in sorted(items, key=_place_in_file):
            if isinstance(item, Value):
                self._constant_node(item, proto.node.add())
            else:
                self.node(item, proto.node.add(), visible_names)

    def _rename_shadows(self, graph: Graph, values: Sequence[Value], outer_names: set[str]) -> None:
        """Rename values so that no name in a body hides one of an outer graph.

        A rewrite can bring an outer name into the sight of a body that uses it for its own. The
        inner value then gets another name; or the outer one does, if the body must keep its names.
        """
        model = self._model
        if not model.rewritten or graph.keeps_names:
            return
        for value in values:
            is_taken = value.name in outer_names or value.name in self._reserved_names
            if is_taken and not model.is_interface(value):
                self._renamed[value] = model.value_names.fresh(f"{value.name}_v{value.id}")

    def _initializer(self, value: Value, proto: TensorProto, in_main_graph: bool) -> None:
        tensor = value.stored_tensor
        assert tensor is not None
        self._store(proto, tensor, in_main_graph)
        proto.name = self.name(value)
        self._write_origin(proto, value.origin)

    def _types(
        self, graph: Graph, proto: GraphProto, values: list[Value], initializers: list[Value]
    ) -> None:
        """Write the graph's inputs and outputs, and the stored types of its other values."""
        inputs = [value for value in graph.inputs if value not in self._model.unlisted_inputs]
        if self._ir_version < IR_WITH_FREE_INITIALIZERS and graph.owner is None:
            inputs += [value for value in initializers if value.tensor and value.info]
        proto.input.extend(map(self._info, inputs))
        proto.output.extend(map(self._info, graph.outputs))
        listed = {*inputs, *graph.inputs, *graph.outputs}
        for value in values:
            # An inner value needs no stored type, so a wrong one is left out.
            if value.info and value not in listed and self._correction(value) is None:
                proto.value_info.append(self._info(value))

    def _info(self, value: Value) -> ValueInfoProto:
        info = ValueInfoProto()
        if value.info is not None:
            info.CopyFrom(value.info)
            self._correct_shape(info, value)
            if self._strip_origins:
                drop_origins(info)
        info.name = self.name(value)
        return info

    def _correct_shape(self, info: ValueInfoProto, value: Value) -> None:
        if self._model.rewritten:
            _open_negative_lengths(info.type)
        if info.type.HasField("tensor_type"):
            corrected = self._correction(value)
            if corrected is not None:
                info.type.tensor_type.shape.CopyFrom(corrected)

    def _constant_node(self, value: Value, proto: NodeProto) -> None:
        assert value.tensor is not None
        if value.proto is not None:
            proto.CopyFrom(value.proto)
            self._node_origin(proto, None)
        else:
            proto.op_type = "Constant"
            proto.attribute.append(helper.make_attribute("value", value.tensor.whole()))
            self._node_origin(proto, value.origin)
        proto.output[:] = [self.name(value)]

    def _node_origin(self, proto: NodeProto, origin: Origin | None) -> None:
        """Write a node's origin, or strip the one that it has."""
        if self._strip_origins:
            proto.ClearField("doc_string")  # exporters put a stack trace there
            drop_origins(proto)
        elif origin:
            self._write_origin(proto, origin)

    def _write_origin(self, proto: NodeProto | TensorProto, origin: Origin | None) -> None:
        if origin and not self._strip_origins and self._ir_version >= IR_WITH_NODE_METADATA:
            write_origin(proto, origin)


def _constants_as_nodes(graph: Graph) -> set[Value]:
    """Return the constants that are written as Constant nodes. The rest become initializers."""
    if graph.function is not None and graph.owner is None:
        return set(graph.constants)  # a function has no initializers
    outputs = set(graph.outputs)
    return {
        value
        for value in graph.constants
        if value.proto or (value in outputs and _suits_constant_node(value))
    }


def _suits_constant_node(value: Value) -> bool:
    """Whether a rewrite made it, and the Constant of this opset can hold its type."""
    if value.origin is None or value.tensor is None:
        return False
    return schemas.constant_holds(value.graph.opsets.get("", 0), value.tensor.dtype)


def _place_for(body: Graph, owner: NodeProto) -> GraphProto:
    """Return the empty graph in its owner's attribute that a body is written into."""
    slot = next(attribute for attribute in owner.attribute if attribute.name == body.slot)
    return slot.g if slot.type == AttributeProto.GRAPH else slot.graphs.add()


def _open_negative_lengths(proto: onnx.TypeProto) -> None:
    """Some exporters write -1 for an open length, which onnx's inference takes for a number."""
    for dim in schemas.item_type(proto).tensor_type.shape.dim:
        if dim.dim_value < 0:
            dim.ClearField("dim_value")


def _place_in_file(item: Node | Value) -> tuple[Rank, int, int]:
    """Give the key that sorts nodes by rank, and each Constant node before its first user."""
    if isinstance(item, Node):
        return item.rank, 1, item.id
    earliest = min([item.rank, *(user.rank for user in item.uses)])
    return earliest, 0, item.id
