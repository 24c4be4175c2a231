"""A whole model: its graphs, functions, names and counts."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

from onnx import FunctionProto, ModelProto

from foldlight_passes.data.options import Options
from foldlight_passes.model.graph import FunctionKey, Graph, Node, Rank, Value, by_rank
from foldlight_passes.model.names import Names
from foldlight_passes.model.references import trained_names
from foldlight_passes.model.tensor import Tensor
from foldlight_passes.support.errors import FoldlightError
from foldlight_passes.support.wording import quote, suggest


@dataclass(frozen=True, eq=False)
class Function:
    """A function that the model defines, and that its nodes can call. The model owns it."""

    key: FunctionKey
    body: Graph
    proto: FunctionProto  # with the fields that we do not model
    position: int  # functions are saved in this order

    @property
    def name(self) -> str:
        _domain, name, _overload = self.key
        return name

    @property
    def id(self) -> int:
        return self.body.id

    @property
    def alive(self) -> bool:
        return self.body.exit.alive

    def __str__(self) -> str:
        return f"the function {quote(self.name)}"


class ProblemKind(Enum):
    """What a problem is about. After an edit, that decides how it is checked again."""

    DATA = auto()  # how the file stores a tensor, which no edit changes
    NODE = auto()  # a node does not fit its operator
    CYCLE = auto()
    MISSING_VALUE = auto()
    SHARED_NAME = auto()
    OPSET = auto()


class Problem(NamedTuple):
    """A fault of the model, which is still drawn. `problems.py` words the common ones."""

    message: str
    node: Node | None = None
    fatal: bool = True  # no pass may run on such a model
    kind: ProblemKind = ProblemKind.DATA
    value: Value | None = None  # the missing value, or one of two that share a name
    name: str = ""  # the name that they share


class Model:
    """An ONNX model in memory: its graphs and functions, and the counts that are kept for them.

    A Workspace owns it. Once it is loaded, every change to it goes through `rewrite.journal`, so
    that it can be undone.

    New nodes join it in two stages. `number` gives them ids and ranks, which they keep for ever.
    `wire` makes them count as part of the model; undo and redo only repeat that stage.
    """

    node_limit = 1_000_000  # no rewrite may take a model past this

    def __init__(self, proto: ModelProto, graph: Graph, path: Path | None) -> None:
        self.proto = proto  # with the fields that we do not model
        self.graph = graph
        self.path = path
        self.functions: dict[FunctionKey, Function] = {}
        self.problems: list[Problem] = []
        self.options = Options()
        self.bound: dict[str, Tensor] = {}  # inputs that the user has made constant
        self.rewritten = False  # until it is, it is saved just as it was loaded
        # Replaced by each edit that may change what a body or function computes. Caches key on it.
        self.meaning = object()

        # What the file says about some of its values.
        self.trained = trained_names(proto)  # training overwrites these initializers
        self.unlisted_inputs: set[Value] = set()  # of those, the ones not listed as inputs
        self.referrers: dict[str, str] = {}  # names that must stay, and words for what needs each
        self.inlined_data_files: set[Path] = set()  # their data was read into protos on loading

        self.value_names = Names()
        self.node_names = Names()
        self.last_id = 0  # nodes, values and graphs share one space of ids

        # These are kept up to date, so that no step has to walk the whole model.
        self.node_count = 0  # in the main graph and its bodies; Constant nodes are values
        self.constant_bytes = 0
        self.original_bytes = 0  # what `constant_bytes` was on loading
        self.growth = 0  # bytes that folding has added so far
        self.calls: Counter[FunctionKey] = Counter()  # the live nodes that may call each function
        self.watchers: list[set[Node]] = []  # each collects the nodes that edits touch

    def roots(self) -> list[Graph]:
        """List the graphs that lie in no other: the main graph, and then the functions."""
        functions = sorted(self.functions.values(), key=lambda function: function.position)
        return [self.graph, *(function.body for function in functions)]

    def graphs(self) -> Iterator[Graph]:
        """Yield every graph, with the bodies at any depth."""
        for root in self.roots():
            yield from root.graphs()

    def nodes(self) -> Iterator[Node]:
        """Yield every node, producers first. Those of the functions come last."""
        for root in self.roots():
            yield from root.walk()

    def is_interface(self, value: Value) -> bool:
        """Whether callers know it by its name: it is an input or an output of the model."""
        return value.graph is self.graph and (value.is_input or self.graph.exit in value.uses)

    # Functions

    def callee(self, node: Node) -> Function | None:
        """Return the function that a node calls. A standard operator of the same name wins."""
        if not self.functions:
            return None
        function = self.functions.get(node.function_key)
        return function if function and node.schema is None else None

    def functions_behind(self, node: Node) -> list[Function]:
        """List the functions that running this node may call, at any depth."""
        if not self.functions:
            return []
        found: dict[Function, None] = {}
        waiting = [node, *node.nested()]
        while waiting:
            function = self.callee(waiting.pop())
            if function and function not in found:
                found[function] = None
                waiting += function.body.walk()
        return list(found)

    def inlined_sizes(self) -> dict[FunctionKey, int]:
        """Count the nodes that each function would have if all calls in it were inlined.

        A function is counted once all that it calls are. So one that leads to a recursion never
        is, and is missing from the result.
        """
        # For each node of a function: the function that it calls, or None for an operator.
        waiting = {
            key: [self.callee(node) for node in function.body.walk()]
            for key, function in self.functions.items()
        }
        sizes: dict[FunctionKey, int] = {}

        def is_counted(callee: Function | None) -> bool:
            return callee is None or callee.key in sizes

        while True:
            ready = [key for key, callees in waiting.items() if all(map(is_counted, callees))]
            if not ready:
                return sizes
            for key in ready:
                callees = waiting.pop(key)
                sizes[key] = sum(sizes[callee.key] if callee else 1 for callee in callees)

    # Nodes by name

    def find_node(self, name: str) -> Node:
        """Find a node by its name, or else by that of an output, or else by its id, as in `#12`.

        Raises FoldlightError if there is none.
        """
        nodes = list(self.nodes())
        found = _node_called(name, nodes)
        if found is None:
            known = [known_name for node in nodes for known_name in _names_of(node)]
            raise FoldlightError(f"The model has no node '{name}'.{suggest(name, known)}")
        return found

    def name_for(self, node: Node) -> str:
        """Return a name by which `find_node` finds this very node, and no other."""
        for name in _names_of(node):
            if self.find_node(name) is node:
                return name
        return f"#{node.id}"

    # Joining and leaving the model

    def new_id(self) -> int:
        """Return an id that nothing in the model has."""
        self.last_id += 1
        return self.last_id

    def touch(self, node: Node) -> None:
        """Tell the watchers that something about this node has changed."""
        for watcher in self.watchers:
            watcher.add(node)

    def number(self, node: Node, at: Rank) -> None:
        """Give a new node, and all that is in it, ids and ranks that follow `at`."""
        for body in node.bodies:
            body.function = node.graph.function
            body.opsets = node.graph.opsets
            self.number_graph(body, at)
        node.id = self.new_id()
        node.rank = (*at, node.id)
        for value in node.results:
            value.id = self.new_id()
            value.graph = node.graph

    def number_graph(self, graph: Graph, at: Rank) -> None:
        """Give a new graph, and all that is in it, ids and ranks that follow `at`."""
        graph.id = self.new_id()
        graph.entry.id = graph.id
        graph.entry.rank = (*at, graph.id)
        for value in graph.inputs:
            value.id = self.new_id()
        items: list[Value | Node] = [*graph.constants, *graph.nodes]
        for item in sorted(items, key=by_rank):
            if isinstance(item, Value):
                item.id = self.new_id()
                item.rank = (*at, item.id)
            else:
                self.number(item, at)
        graph.exit.id = self.new_id()
        graph.exit.rank = (*at, graph.exit.id)

    def wire(self, node: Node, alive: bool) -> None:
        """Add a node, and all that is in it, to the uses of values and to the model's counts.

        If `alive` is false, take them out again.
        """
        node.alive = alive
        for value in node.inputs:
            if value is None:
                continue
            if alive:
                value.uses[node] = None
            else:
                value.uses.pop(node, None)
        for body in node.bodies:
            self.wire_graph(body, alive)
        if node is not node.graph.exit:
            change = 1 if alive else -1
            if node.graph.function is None:
                self.node_count += change
            if node.domain or node.function_key in self.functions:
                self.calls[node.function_key] += change
        self.touch(node)

    def wire_graph(self, graph: Graph, alive: bool) -> None:
        """Do what `wire` does for all nodes of a graph, and count its constants."""
        graph.entry.alive = alive
        self.touch(graph.entry)
        tensors = [value.stored_tensor for value in (*graph.constants, *graph.inputs)]
        size = sum(tensor.nbytes for tensor in tensors if tensor)
        self.constant_bytes += size if alive else -size
        for node in (*graph.nodes, graph.exit):
            self.wire(node, alive)


def _names_of(node: Node) -> list[str]:
    names = [node.name, *(value.name for value in node.results)]
    return [name for name in names if name]


def _node_called(name: str, nodes: list[Node]) -> Node | None:
    if not name:
        return None
    for node in nodes:
        if node.name == name:
            return node
    for node in nodes:
        if any(value.name == name for value in node.results):
            return node
    for node in nodes:
        if name == f"#{node.id}":
            return node
    return None
