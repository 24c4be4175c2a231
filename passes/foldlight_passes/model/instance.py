"""Copies of a graph's nodes, wired to other inputs. They belong to no model until applied."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from onnx import AttributeProto

from foldlight_passes.model.graph import Graph, Node, Value
from foldlight_passes.model.model import Function
from foldlight_passes.model.tensor import literal


class Instance(NamedTuple):
    """A copy of what is in a graph: its nodes, producers first, and the values that it returns."""

    nodes: list[Node]
    outputs: list[Value | None]


class Copier:
    """Copies nodes with their bodies, and remembers the copy of each value. Make one for each copy.

    `bindings` gives the value to read in place of some of the original's values. A value that is
    neither bound nor copied stays as it is, so the copy captures it. To copy the body of a
    function, pass the `call`, and the `attributes` that it gives to the function.
    """

    def __init__(
        self,
        bindings: dict[Value, Value | None] | None = None,
        call: Node | None = None,
        attributes: dict[str, AttributeProto] | None = None,
    ) -> None:
        self.copies = dict(bindings or {})
        self._call = call
        self._attributes = attributes

    def __getitem__(self, value: Value | None) -> Value | None:
        """Return what the copy has in place of this value."""
        return None if value is None else self.copies.get(value, value)

    def content(self, graph: Graph) -> Instance:
        """Copy a graph's constants and nodes, to be put into another graph."""
        for constant in graph.constants:
            self._value(constant)
        nodes = self.nodes(graph.ordered())
        return Instance(nodes, outputs=[self[value] for value in graph.exit.inputs])

    def nodes(self, originals: Iterable[Node]) -> list[Node]:
        """Copy nodes, which must come producers first."""
        copies = [self.node(original) for original in originals]
        return [copy for copy in copies if copy is not None]

    def node(self, original: Node) -> Node | None:
        """Copy one node. A Constant whose data the call gives becomes a value, and returns None."""
        attributes = self._bound_attributes(original)
        if original.kind == "Constant" and len(attributes) == 1:
            [attribute] = attributes.values()
            tensor = literal(attribute)
            if tensor is not None:
                self._value(original.output).tensor = tensor
                return None
        bodies = [self.graph(body) for body in original.bodies]
        bodies += self._bodies_from_call(original)
        inputs = self._inputs(original)
        outputs = [self._value(value) if value else None for value in original.outputs]
        copy = Node(original.op, inputs, outputs, attributes, original.domain)
        copy.name = original.name
        copy.overload = original.overload
        copy.proto = original.proto
        copy.assumed_opset = original.opset
        copy.template = original
        copy.bodies = tuple(bodies)
        for body in bodies:
            body.owner = copy
        return copy

    def graph(self, original: Graph) -> Graph:
        """Copy a whole graph, with inputs of its own."""
        copy = Graph(original.name, original.opsets)
        copy.slot = original.slot
        copy.proto = original.proto
        copy.inputs = tuple(map(self._value, original.inputs))
        nodes, outputs = self.content(original)
        copy.exit.inputs = tuple(outputs)
        # A Constant node whose data the call gave has become a constant in the copy.
        of_nodes = [node.output for node in original.nodes if node.kind == "Constant"]
        candidates = [self[value] for value in (*original.constants, *of_nodes)]
        copy.fill(nodes, constants=[value for value in candidates if value and value.tensor])
        return copy

    def _value(self, original: Value) -> Value:
        copy = Value(original.name, original.tensor)
        copy.default = original.default
        copy.rank = (-1, original.id)  # before all nodes, in the order of the originals
        # The types stored with a function describe one of its calls at best. Those in a body are
        # part of that body, and a Loop does not run without them.
        if self._call is None or original.graph.owner is not None:
            copy.info = original.info
        self.copies[original] = copy
        return copy

    def _inputs(self, original: Node) -> list[Value | None]:
        """Return the inputs of a copy, without those at the end that are left out."""
        inputs = [self[value] for value in original.inputs]
        fewest = original.schema.min_input if original.schema else 0  # a Loop keeps two slots
        while len(inputs) > fewest and inputs[-1] is None:
            inputs.pop()
        return inputs

    def _bodies_from_call(self, original: Node) -> list[Graph]:
        """Copy the bodies that the call passes to this node as attributes."""
        if self._call is None:
            return []
        bodies = []
        for name, attribute in original.attributes.items():
            for given in self._call.bodies:
                if given.slot == attribute.ref_attr_name:
                    body = Copier().graph(given)  # it reads the caller's values, not the function's
                    body.slot = name
                    bodies.append(body)
        return bodies

    def _bound_attributes(self, original: Node) -> dict[str, AttributeProto]:
        """Fill in the attributes that a node leaves to the call. Those not given are dropped."""
        if self._attributes is None or not original.forwards_attributes:
            return original.attributes
        bound = {}
        for name, attribute in original.attributes.items():
            if not attribute.ref_attr_name:
                bound[name] = attribute
            elif attribute.ref_attr_name in self._attributes:
                filled = AttributeProto()
                filled.CopyFrom(self._attributes[attribute.ref_attr_name])
                filled.name = name
                bound[name] = filled
        return bound


def instantiate_call(function: Function, call: Node) -> Instance:
    """Copy a function's body for one call, with the call's arguments and attributes."""
    arguments = {formal: call.input(index) for index, formal in enumerate(function.body.inputs)}
    defaults = {default.name: default for default in function.proto.attribute_proto}
    copier = Copier(arguments, call, attributes=defaults | call.attributes)
    return copier.content(function.body)
