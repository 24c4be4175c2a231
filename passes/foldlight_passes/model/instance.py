"""Copies of a graph's nodes, wired to other inputs. They belong to no model until applied."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from onnx import AttributeProto

from foldlight_passes.model.graph import Graph, Node, Value
from foldlight_passes.model.model import Function
from foldlight_passes.model.tensor import literal


class Instance(NamedTuple):
    nodes: list[Node]
    outputs: list[Value | None]


class Copier:
    """Copies nodes, with their bodies whole, and remembers the copy of each value."""

    def __init__(
        self,
        bindings: dict[Value, Value | None] | None = None,
        call: Node | None = None,
        attributes: dict[str, AttributeProto] | None = None,
    ) -> None:
        """Values that are neither bound nor copied stay as they are: they are captured."""
        self.copies = dict(bindings or {})
        self._call, self._attributes = call, attributes

    def __getitem__(self, value: Value | None) -> Value | None:
        return None if value is None else self.copies.get(value, value)

    def content(self, graph: Graph) -> Instance:
        for constant in graph.constants:
            self._value(constant)
        return Instance(self.nodes(graph.ordered()), [self[value] for value in graph.exit.inputs])

    def nodes(self, originals: Iterable[Node]) -> list[Node]:
        return [copy for node in originals if (copy := self.node(node))]

    def _value(self, original: Value) -> Value:
        copy = self.copies[original] = Value(original.name, original.tensor)
        copy.default, copy.rank = original.default, (-1, original.id)
        # The types stored with a function describe one of its calls at best. Those in a body are
        # part of that body, and a Loop does not run without them.
        if self._call is None or original.graph.owner is not None:
            copy.info = original.info
        return copy

    def node(self, original: Node) -> Node | None:
        """None for a Constant whose data the call supplies: that is a value, not a node."""
        attributes = self._bind(original.attributes)
        if original.kind == "Constant" and len(attributes) == 1:
            tensor = literal(*attributes.values())
            if tensor is not None:
                self._value(original.output).tensor = tensor
                return None
        bodies = [self.graph(body) for body in original.bodies]
        if self._call:  # a graph that the call passes as an attribute
            for name, attribute in original.attributes.items():
                for body in self._call.bodies:
                    if body.slot == attribute.ref_attr_name:
                        bodies.append(Copier().graph(body))
                        bodies[-1].slot = name
        inputs = [self[value] for value in original.inputs]
        fewest = original.schema.min_input if original.schema else 0  # a Loop keeps two slots
        while len(inputs) > fewest and inputs[-1] is None:
            inputs.pop()
        outputs = [value and self._value(value) for value in original.outputs]
        copy = Node(original.op, inputs, outputs, attributes, original.domain)
        copy.name, copy.overload, copy.proto = original.name, original.overload, original.proto
        copy.opset, copy.template, copy.bodies = original.opset, original, tuple(bodies)
        for body in bodies:
            body.owner = copy
        return copy

    def graph(self, original: Graph) -> Graph:
        copy = Graph(original.name, original.opsets)
        copy.slot, copy.proto = original.slot, original.proto
        copy.inputs = tuple(map(self._value, original.inputs))
        nodes, outputs = self.content(original)
        made = [*original.constants, *(n.output for n in original.nodes if n.kind == "Constant")]
        copy.exit.inputs = tuple(outputs)
        copy.fill(nodes, [value for v in made if (value := self[v]) and value.tensor])
        return copy

    def _bind(self, attributes: dict[str, AttributeProto]) -> dict[str, AttributeProto]:
        if self._attributes is None or not any(a.ref_attr_name for a in attributes.values()):
            return attributes
        bound = {}
        for name, attribute in attributes.items():
            if not attribute.ref_attr_name:
                bound[name] = attribute
            elif given := self._attributes.get(attribute.ref_attr_name):
                bound[name] = AttributeProto()
                bound[name].CopyFrom(given)
                bound[name].name = name
        return bound


def instantiate_call(function: Function, call: Node) -> Instance:
    """The function's body with this call's arguments and attributes, and its own defaults."""
    arguments = {formal: call.input(index) for index, formal in enumerate(function.body.inputs)}
    attributes = {default.name: default for default in function.proto.attribute_proto}
    return Copier(arguments, call, attributes | call.attributes).content(function.body)
