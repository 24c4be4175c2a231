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

# A node of the file has the rank (id,). A new node extends the rank of the node that it follows, so
# there is always room between two ranks, and no other node has to be renumbered.
Rank = tuple[int, ...]
FunctionKey = tuple[str, str, str]  # domain, name, overload

# The kinds of the two nodes that stand for the start and the end of a graph. No file has them.
ENTRY = "::entry"
EXIT = "::exit"
# These pass values to their bodies by position, so the names in a body mean nothing to them.
CONTROL_FLOW = frozenset({"If", "Loop", "Scan", "SequenceMap"})

by_rank = attrgetter("rank")
_creation_order = count()


class Origin(NamedTuple):
    """The rewrite that made a node or a constant, and what it was made from."""

    rule: str
    sources: tuple[Node, ...]


class Value:
    """An edge of the graph: a graph's input, a constant, or the output of a node.

    It belongs to the graph that defines it, and nodes in that graph's bodies may read it too.
    """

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
        self.uses: dict[Node, None] = {}  # the live nodes that read it, as an ordered set
        self.info: ValueInfoProto | None = None  # the type stored in the file
        self.proto: NodeProto | None = None  # the Constant node that held it in the file
        self.rank: Rank = ()  # a constant's place among the others and the nodes, for saving
        self.origin: Origin | None = None

    @property
    def stored_tensor(self) -> Tensor | None:
        """The data that a file holds for it: a constant's own, or the default of an input."""
        return self.tensor or self.default

    @property
    def is_output(self) -> bool:
        """Whether any graph returns it, be that the main graph or a body."""
        return any(user.kind == EXIT for user in self.uses)

    @property
    def is_input(self) -> bool:
        return self.producer is None and self.graph.has_input(self)

    @property
    def alive(self) -> bool:
        """Whether it is in the model now. What a step removes is kept, for undo."""
        if self.producer is not None:
            return self.producer.alive
        return self.graph.exit.alive and (self in self.graph.constants or self.is_input)

    def users(self) -> list[Node]:
        """List the nodes that read it, by rank. The order of `uses` depends on what was undone."""
        return sorted(self.uses, key=by_rank)

    def visible_from(self, graph: Graph) -> bool:
        """Whether the nodes of this graph may read it."""
        return graph is self.graph or self.graph in graph.scopes()

    def __str__(self) -> str:
        return quote(self.name)


class Node:
    """One use of an operator. It belongs to a graph, and owns its outputs and its bodies."""

    __slots__ = (
        "_input_list", "_input_tuple", "_slots", "alive", "assumed_opset", "attributes", "bodies",
        "domain", "graph", "id", "kind", "name", "op", "origin", "outputs", "overload", "proto",
        "rank", "template",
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
        self.id = 0  # until it joins a model
        self.op = op
        self.domain = domain
        self.overload = ""
        self.kind = f"{domain}::{op}" if domain else op  # what rules are indexed by
        self.name = ""
        self.inputs = tuple(inputs)
        self.outputs = tuple(outputs)
        self.attributes = attributes or {}
        self.bodies: tuple[Graph, ...] = ()
        self.graph: Graph = NOWHERE
        self.assumed_opset = 0  # stands for `opset` while it belongs to no graph
        self.rank: Rank = (next(_creation_order),)
        self.alive = False  # whether it is in the model now
        self.proto: NodeProto | None = None  # as it was in the file
        self.origin: Origin | None = None
        self.template: Node | None = None  # the node that this one is a copy of
        for value in self.outputs:
            if value is not None:
                value.producer = self

    # A Concat may have thousands of inputs, and a step may replace each of them. So a node that is
    # edited also keeps its inputs in a list, with an index. The tuple is remade when it is read.

    @property
    def inputs(self) -> tuple[Value | None, ...]:
        """Its inputs by position. An optional one that is left out is None."""
        if self._input_tuple is None:
            self._input_tuple = tuple(self._input_list)
        return self._input_tuple

    @inputs.setter
    def inputs(self, values: tuple[Value | None, ...]) -> None:
        self._input_tuple = values
        self._input_list: list[Value | None] = []
        self._slots: dict[Value | None, set[int]] | None = None

    def slots_of(self, value: Value) -> tuple[int, ...]:
        """List the positions at which it reads this value."""
        return tuple(sorted(self._indexed().get(value, ())))

    def reads(self, value: Value) -> bool:
        """Whether the value is one of its own inputs. Its bodies do not count."""
        return value in self._indexed()

    def set_input(self, slot: int, value: Value) -> None:
        """Replace one input, in constant time. The caller must update the `uses` of both values."""
        slots = self._indexed()
        old = self._input_list[slot]
        slots[old].remove(slot)
        if not slots[old]:
            del slots[old]
        slots.setdefault(value, set()).add(slot)
        self._input_list[slot] = value
        self._input_tuple = None

    def _indexed(self) -> dict[Value | None, set[int]]:
        """Return the positions of each input. They are worked out on the first call."""
        if self._slots is None:
            self._input_list = list(self.inputs)
            self._slots = {}
            for slot, value in enumerate(self._input_list):
                self._slots.setdefault(value, set()).add(slot)
        return self._slots

    def input(self, index: int) -> Value | None:
        """Return an optional input, or None if it is left out."""
        inputs = self.inputs
        return inputs[index] if index < len(inputs) else None

    def operand(self, index: int = 0) -> Value:
        """Return an input that the schema requires."""
        value = self.input(index)
        if value is None:
            raise ValueError(f"{self} lacks input {index}")
        return value

    @property
    def operands(self) -> list[Value]:
        """The inputs that are given."""
        return [value for value in self.inputs if value is not None]

    @property
    def results(self) -> list[Value]:
        """The outputs that are given."""
        return [value for value in self.outputs if value is not None]

    @property
    def output(self) -> Value:
        """The first of its results."""
        return self.outputs[0] or self.results[0]

    def attr(self, name: str, fallback: Any = None) -> Any:
        """Return an attribute, or else its default in this node's opset, or else `fallback`."""
        attribute = self.attributes.get(name)
        if attribute is not None:
            return schemas.decode(attribute)
        return schemas.defaults(self.domain, self.op, self.opset).get(name, fallback)

    @property
    def opset(self) -> int:
        """The version of its domain. Only `Graph.opsets` holds that, so it is never out of date."""
        graph = self.graph
        if graph is NOWHERE:
            return self.assumed_opset
        return graph.opsets.get(self.domain, 1 if self.domain else 0)

    @property
    def schema(self) -> OpSchema | None:
        return schemas.schema(self.domain, self.op, self.opset)

    @property
    def function_key(self) -> FunctionKey:
        """The key of the function that it calls, if the model has such a function."""
        return self.domain, self.op, self.overload

    @property
    def forwards_attributes(self) -> bool:
        """Whether an attribute is left for the caller of the enclosing function to give."""
        return any(attribute.ref_attr_name for attribute in self.attributes.values())

    def body(self, slot: str) -> Graph:
        """Return the body in an attribute, such as "then_branch"."""
        return {body.slot: body for body in self.bodies}[slot]

    def nested(self) -> Iterator[Node]:
        """Yield the nodes in its bodies, at any depth."""
        for body in self.bodies:
            yield from body.walk()

    def captures(self) -> list[Value]:
        """List the outer values that its bodies read, each once."""
        captured = [value for body in self.bodies for value in body.captures()]
        return list(dict.fromkeys(captured))

    def needs(self) -> list[Value]:
        """List all that must be computed before it: its inputs, and what its bodies capture."""
        if self.bodies:
            return self.operands + self.captures()
        return self.operands

    def ancestor_in(self, graph: Graph) -> Node:
        """Return the node of `graph` in whose bodies it lies, or itself if it is in `graph`."""
        node = self
        while node.graph is not graph and node.graph.owner is not None:
            node = node.graph.owner
        return node

    @property
    def label(self) -> str:
        """Its name, or else the name of its first result."""
        if self.name:
            return self.name
        results = self.results
        return results[0].name if results else ""

    def __str__(self) -> str:
        if self.kind == EXIT:
            return "the graph's outputs"
        label = self.label
        if self.name == self.op and self.results:  # such a name would tell nothing
            label = self.results[0].name
        return f"{self.op} {quote(label)}"


class Graph:
    """The main graph, the body of an If, Loop or Scan, or the body of a function.

    It belongs to the model, to the node that is its `owner`, or to the function.
    """

    def __init__(self, name: str, opsets: dict[str, int]) -> None:
        self.id = 0
        self.name = name
        self.opsets = opsets  # by domain; a body shares this dict with the graph around it
        self.inputs = ()
        self.nodes: dict[Node, None] = {}  # in no useful order; see `ordered`
        self.constants: dict[Value, None] = {}
        self.owner: Node | None = None
        self.slot = ""  # the owner's attribute that holds it
        self.function: FunctionKey | None = None  # the function that it lies in, at any depth
        self.proto = GraphProto()  # with the fields that we do not model
        # These two are not in `nodes`. Their ranks lie before and after those of all its nodes.
        self.entry = Node(ENTRY)
        self.entry.graph = self
        self.exit = Node(EXIT)
        self.exit.graph = self

    @property
    def inputs(self) -> tuple[Value, ...]:
        return self._inputs

    @inputs.setter
    def inputs(self, values: tuple[Value, ...]) -> None:
        self._inputs = values
        self._input_set = frozenset(values)

    @property
    def required_inputs(self) -> list[Value]:
        """The inputs that a caller must give, since they have no default."""
        return [value for value in self.inputs if not value.default]

    def has_input(self, value: Value) -> bool:
        """Whether the value is one of its inputs. It takes constant time."""
        return value in self._input_set

    @property
    def outputs(self) -> list[Value]:
        return self.exit.operands

    @property
    def keeps_names(self) -> bool:
        """Whether it lies in an operator that may find values by name, as BeamSearch does."""
        return any(graph.owner and graph.owner.kind not in CONTROL_FLOW for graph in self.scopes())

    def ordered(self) -> list[Node]:
        """List its own nodes, producers first."""
        return sorted(self.nodes, key=by_rank)

    def graphs(self) -> Iterator[Graph]:
        """Yield itself, and then the bodies in it at any depth."""
        yield self
        owners = [node for node in self.nodes if node.bodies]
        for node in sorted(owners, key=by_rank):
            for body in node.bodies:
                yield from body.graphs()

    def walk(self) -> list[Node]:
        """List its nodes and those in their bodies, producers first."""
        return sorted((node for graph in self.graphs() for node in graph.nodes), key=by_rank)

    def scopes(self) -> Iterator[Graph]:
        """Yield itself, and then the graphs around it, from the inside out."""
        graph: Graph | None = self
        while graph is not None:
            yield graph
            graph = graph.owner.graph if graph.owner else None

    def values(self) -> Iterator[Value]:
        """Yield the values that it defines: its inputs, its constants, and its nodes' results."""
        yield from self.inputs
        yield from sorted(self.constants, key=attrgetter("id"))
        for node in self.ordered():
            yield from node.results

    def captures(self) -> list[Value]:
        """List the values of outer graphs that it reads or returns, in the order of first use."""
        inside = set(self.graphs())
        readers = [node for graph in inside for node in (*graph.nodes, graph.exit)]
        captured: dict[Value, None] = {}
        for node in sorted(readers, key=by_rank):
            for value in node.operands:
                if value.graph not in inside:
                    captured[value] = None
        return list(captured)

    def fill(self, nodes: Sequence[Node], constants: Sequence[Value]) -> None:
        """Give a graph that is not yet in a model its content."""
        self.nodes = dict.fromkeys(nodes)
        self.constants = dict.fromkeys(constants)
        for value in (*self.inputs, *constants):
            value.graph = self
        for node in nodes:
            node.graph = self
            for value in node.results:
                value.graph = self


# The graph of the nodes and values that have not joined one. It is made in two steps, because its
# own entry and exit nodes refer to it.
NOWHERE: Graph = object.__new__(Graph)
Graph.__init__(NOWHERE, "", {})
