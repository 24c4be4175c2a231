"""Values, nodes and graphs: a thin layer over the protos of the file, which stay untouched.

Three choices keep edits small and undo exact:

- A graph is a *set* of nodes. Each has a `rank`, and sorting by rank is a topological order of
  the whole model, with the nodes of a body just before the node that owns it.
- A Constant node is a value with data, like an initializer, and becomes a node again on saving.
- A graph's outputs are the inputs of its `exit` node, so being an output is a use like any other.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from operator import attrgetter
from typing import Any, NamedTuple

from onnx import AttributeProto, GraphProto, NodeProto, ValueInfoProto
from onnx.defs import OpSchema

from foldlight_passes.model import schemas
from foldlight_passes.model.tensor import Tensor
from foldlight_passes.support.wording import quote

Rank = tuple[int, ...]
FunctionKey = tuple[str, str, str]  # domain, name, overload
ENTRY, EXIT = "::entry", "::exit"
# These pass values to their bodies by position, so the names in a body mean nothing to them.
CONTROL_FLOW = frozenset({"If", "Loop", "Scan", "SequenceMap"})

by_rank = attrgetter("rank")
_creation_order = count()


class Origin(NamedTuple):
    """The rewrite that made a node or a constant, and what it was made from."""

    rule: str
    sources: tuple[Node, ...]


class Value:
    __slots__ = (
        "default", "graph", "id", "info", "name", "origin", "producer", "proto", "rank", "tensor",
        "uses",
    )  # fmt: skip

    def __init__(self, name: str = "", tensor: Tensor | None = None) -> None:
        self.id = 0  # until it joins a model
        self.name = name
        self.tensor = tensor  # set exactly when the value is a constant
        self.default: Tensor | None = None  # the initializer of an input that callers can override
        self.producer: Node | None = None
        self.graph: Graph = NOWHERE
        self.uses: dict[Node, None] = {}
        self.info: ValueInfoProto | None = None  # the type stored in the file
        self.proto: NodeProto | None = None  # the Constant node that held it in the file
        self.rank: Rank = ()
        self.origin: Origin | None = None

    @property
    def is_output(self) -> bool:
        return any(user.kind == EXIT for user in self.uses)

    @property
    def is_input(self) -> bool:
        return self.producer is None and self.graph.has_input(self)

    @property
    def alive(self) -> bool:
        if self.producer is not None:
            return self.producer.alive
        return self.graph.exit.alive and (self in self.graph.constants or self.is_input)

    def users(self) -> list[Node]:
        """In a fixed order; that of `uses` depends on what was undone."""
        return sorted(self.uses, key=by_rank)

    def visible_from(self, graph: Graph) -> bool:
        return graph is self.graph or self.graph in graph.scopes()

    def __str__(self) -> str:
        return quote(self.name)


class Node:
    """One use of an operator. It belongs to a graph, and owns its outputs and its bodies."""

    __slots__ = (
        "_input_list", "_input_tuple", "_slots", "alive", "attributes", "bodies", "domain", "graph",
        "id", "kind", "name", "op", "opset", "origin", "outputs", "overload", "proto", "rank",
        "template",
    )  # fmt: skip
    _input_tuple: tuple[Value | None, ...] | None  # None once `set_input` has made it stale

    def __init__(
        self,
        op: str,
        inputs: Iterable[Value | None] = (),
        outputs: Iterable[Value | None] = (),
        attributes: dict[str, AttributeProto] | None = None,
        domain: str = "",
    ) -> None:
        self.id = 0
        self.op, self.domain, self.overload = op, domain, ""
        self.kind = f"{domain}::{op}" if domain else op  # what rules are indexed by
        self.name = ""
        self.inputs = tuple(inputs)
        self.outputs = tuple(outputs)
        self.attributes = attributes or {}
        self.bodies: tuple[Graph, ...] = ()
        self.graph: Graph = NOWHERE
        self.opset = 0
        self.rank: Rank = (next(_creation_order),)
        self.alive = False
        self.proto: NodeProto | None = None
        self.origin: Origin | None = None
        self.template: Node | None = None  # the node that this one is a copy of
        for value in self.outputs:
            if value is not None:
                value.producer = self

    @property
    def inputs(self) -> tuple[Value | None, ...]:
        if self._input_tuple is None:
            self._input_tuple = tuple(self._input_list)
        return self._input_tuple

    @inputs.setter
    def inputs(self, values: tuple[Value | None, ...]) -> None:
        self._input_tuple = values
        self._input_list: list[Value | None] = []
        self._slots: dict[Value | None, set[int]] | None = None

    def slots_of(self, value: Value) -> tuple[int, ...]:
        """The positions at which it reads this value."""
        return tuple(sorted(self._indexed().get(value, ())))

    def reads(self, value: Value) -> bool:
        return value in self._indexed()

    def set_input(self, slot: int, value: Value) -> None:
        """It takes the same time however many inputs there are: a Concat may have thousands."""
        slots = self._indexed()
        old = self._input_list[slot]
        slots[old].remove(slot)
        if not slots[old]:
            del slots[old]
        slots.setdefault(value, set()).add(slot)
        self._input_list[slot] = value
        self._input_tuple = None

    def _indexed(self) -> dict[Value | None, set[int]]:
        if self._slots is None:
            self._input_list = list(self.inputs)
            self._slots = {}
            for slot, value in enumerate(self._input_list):
                self._slots.setdefault(value, set()).add(slot)
        return self._slots

    def input(self, index: int) -> Value | None:
        inputs = self.inputs
        return inputs[index] if index < len(inputs) else None

    def operand(self, index: int = 0) -> Value:
        """An input that the schema requires."""
        value = self.input(index)
        if value is None:
            raise ValueError(f"{self} lacks input {index}")
        return value

    @property
    def operands(self) -> list[Value]:
        return [value for value in self.inputs if value is not None]

    @property
    def results(self) -> list[Value]:
        return [value for value in self.outputs if value is not None]

    @property
    def output(self) -> Value:
        return self.outputs[0] or self.results[0]

    def attr(self, name: str, fallback: Any = None) -> Any:
        """The attribute, or else its default in this node's own opset, or else `fallback`."""
        attribute = self.attributes.get(name)
        if attribute is not None:
            return schemas.decode(attribute)
        return schemas.defaults(self.domain, self.op, self.opset).get(name, fallback)

    @property
    def schema(self) -> OpSchema | None:
        return schemas.schema(self.domain, self.op, self.opset)

    @property
    def function_key(self) -> FunctionKey:
        return self.domain, self.op, self.overload

    @property
    def forwards_attributes(self) -> bool:
        """Whether an attribute is left for the caller of the enclosing function to give."""
        return any(attribute.ref_attr_name for attribute in self.attributes.values())

    def body(self, slot: str) -> Graph:
        return {body.slot: body for body in self.bodies}[slot]

    def nested(self) -> Iterator[Node]:
        """The nodes in its bodies, at any depth."""
        for body in self.bodies:
            yield from body.walk()

    def captures(self) -> list[Value]:
        """The outer values that its bodies read."""
        return list(dict.fromkeys(v for body in self.bodies for v in body.captures()))

    def needs(self) -> list[Value]:
        return self.operands + self.captures() if self.bodies else self.operands

    def ancestor_in(self, graph: Graph) -> Node:
        """Itself, or the node of `graph` in whose bodies it lies."""
        node = self
        while node.graph is not graph and node.graph.owner is not None:
            node = node.graph.owner
        return node

    @property
    def label(self) -> str:
        return self.name or next((value.name for value in self.results), "")

    def __str__(self) -> str:
        if self.kind == EXIT:
            return "the graph's outputs"
        telling = self.results[0].name if self.name == self.op and self.results else self.label
        return f"{self.op} {quote(telling)}"


class Graph:
    """The main graph, the body of an If, Loop or Scan, or the body of a function."""

    def __init__(self, name: str, opsets: dict[str, int]) -> None:
        self.id = 0
        self.name = name
        self.opsets = opsets
        self.inputs = ()
        self.nodes: dict[Node, None] = {}
        self.constants: dict[Value, None] = {}
        self.owner: Node | None = None
        self.slot = ""  # the owner's attribute that holds it
        self.function: FunctionKey | None = None  # the function that it lies in, at any depth
        self.proto = GraphProto()  # with the fields that we do not model
        self.entry, self.exit = Node(ENTRY), Node(EXIT)
        self.entry.graph = self.exit.graph = self

    @property
    def inputs(self) -> tuple[Value, ...]:
        return self._inputs

    @inputs.setter
    def inputs(self, values: tuple[Value, ...]) -> None:
        self._inputs = values
        self._input_set = frozenset(values)

    def has_input(self, value: Value) -> bool:
        return value in self._input_set

    @property
    def outputs(self) -> list[Value]:
        return self.exit.operands

    @property
    def keeps_names(self) -> bool:
        """Whether it lies in an operator that may find values by name, as BeamSearch does."""
        return any(graph.owner and graph.owner.kind not in CONTROL_FLOW for graph in self.scopes())

    def ordered(self) -> list[Node]:
        return sorted(self.nodes, key=by_rank)

    def graphs(self) -> Iterator[Graph]:
        yield self
        for node in sorted((node for node in self.nodes if node.bodies), key=by_rank):
            for body in node.bodies:
                yield from body.graphs()

    def walk(self) -> list[Node]:
        """Its nodes and those nested in them, producers first."""
        return sorted((node for graph in self.graphs() for node in graph.nodes), key=by_rank)

    def scopes(self) -> Iterator[Graph]:
        """Itself, then the graphs around it."""
        graph: Graph | None = self
        while graph is not None:
            yield graph
            graph = graph.owner.graph if graph.owner else None

    def values(self) -> Iterator[Value]:
        yield from self.inputs
        yield from sorted(self.constants, key=attrgetter("id"))
        for node in self.ordered():
            yield from node.results

    def captures(self) -> list[Value]:
        inside = set(self.graphs())
        nodes = sorted((n for graph in inside for n in (*graph.nodes, graph.exit)), key=by_rank)
        return list(dict.fromkeys(v for n in nodes for v in n.operands if v.graph not in inside))

    def fill(self, nodes: Sequence[Node], constants: Sequence[Value]) -> None:
        """Give a graph that is not yet in a model its content."""
        self.nodes, self.constants = dict.fromkeys(nodes), dict.fromkeys(constants)
        for value in (*self.inputs, *constants, *(v for node in nodes for v in node.results)):
            value.graph = self
        for node in nodes:
            node.graph = self


NOWHERE: Graph = object.__new__(Graph)  # the graph of what has not joined one
Graph.__init__(NOWHERE, "", {})
