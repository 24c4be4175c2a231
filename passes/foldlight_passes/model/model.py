"""A whole model: its graphs, functions, names and counts."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from onnx import FunctionProto, ModelProto

from foldlight_passes.data.options import Options
from foldlight_passes.model.graph import FunctionKey, Graph, Node, Rank, Value
from foldlight_passes.model.references import trained_names
from foldlight_passes.model.tensor import Tensor
from foldlight_passes.support.errors import FoldlightError
from foldlight_passes.support.wording import quote, suggest


@dataclass(frozen=True, eq=False)
class Function:
    key: FunctionKey
    body: Graph
    proto: FunctionProto  # with the fields that we do not model
    position: int

    @property
    def name(self) -> str:
        return self.key[1]

    @property
    def id(self) -> int:
        return self.body.id

    @property
    def alive(self) -> bool:
        return self.body.exit.alive

    def __str__(self) -> str:
        return f"the function {quote(self.name)}"


class Problem(NamedTuple):
    """A fault of the file. The model is still drawn."""

    message: str
    node: Node | None = None
    fatal: bool = True  # no pass may run on such a model


class Names:
    """One allocator for all scopes. Only undo frees a name, so a name never means two things."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self._next_suffix: dict[str, int] = {}

    def fresh(self, base: str) -> str:
        name, suffix = base, self._next_suffix.get(base, 0)
        while name in self.counts:
            suffix += 1
            name = f"{base}_{suffix}"
        if suffix:
            self._next_suffix[base] = suffix - 1
        return name

    def claim(self, name: str) -> None:
        self.counts[name] += 1

    def release(self, name: str) -> None:
        del self.counts[name]
        self._next_suffix.clear()


class Model:
    """Only the loader and `rewrite.journal` change one."""

    node_limit = 1_000_000  # no rewrite may take a model past this

    def __init__(self, proto: ModelProto, graph: Graph, path: Path | None) -> None:
        self.proto = proto  # with the fields that we do not model
        self.graph = graph
        self.path = path
        self.functions: dict[FunctionKey, Function] = {}
        self.problems: list[Problem] = []
        self.options = Options()
        self.bound: dict[str, Tensor] = {}  # inputs that the user has made constant
        self.trained = trained_names(proto)  # training overwrites these initializers
        self.unlisted_inputs: set[Value] = set()  # of those, the ones that the file calls no input
        self.referrers: dict[str, str] = {}  # names that must stay, and words for what needs each
        self.inlined_data_files: set[Path] = set()  # their data was read into protos on loading
        self.growth = 0  # bytes that folding has added so far
        self.original_bytes = 0
        self.rewritten = False
        self.value_names, self.node_names = Names(), Names()
        self.last_id = 0
        self.node_count = 0  # in the main graph and its bodies; Constant nodes are values
        self.constant_bytes = 0
        self.calls: Counter[FunctionKey] = Counter()
        self.watchers: list[set[Node]] = []  # each collects the nodes that edits touch

    def roots(self) -> list[Graph]:
        functions = sorted(self.functions.values(), key=lambda function: function.position)
        return [self.graph, *(function.body for function in functions)]

    def graphs(self) -> Iterator[Graph]:
        for root in self.roots():
            yield from root.graphs()

    def nodes(self) -> Iterator[Node]:
        for root in self.roots():
            yield from root.walk()

    def is_interface(self, value: Value) -> bool:
        """Whether callers know it by its name: it is an input or an output of the model."""
        return value.graph is self.graph and (value.is_input or self.graph.exit in value.uses)

    def callee(self, node: Node) -> Function | None:
        function = self.functions.get(node.function_key) if self.functions else None
        return function if function and node.schema is None else None

    def functions_behind(self, node: Node) -> list[Function]:
        """Those that running this node may call, at any depth."""
        found: dict[Function, None] = {}
        waiting = [node, *node.nested()] if self.functions else []
        while waiting:
            function = self.callee(waiting.pop())
            if function and function not in found:
                found[function] = None
                waiting += function.body.walk()
        return list(found)

    def inlined_sizes(self) -> dict[FunctionKey, int]:
        """How many nodes each function comes to in the end. Recursive ones are left out."""
        callees = {
            key: [self.callee(node) for node in function.body.walk()]
            for key, function in self.functions.items()
        }
        sizes: dict[FunctionKey, int] = {}
        while ready := [
            key
            for key, called in callees.items()
            if all(function is None or function.key in sizes for function in called)
        ]:
            for key in ready:
                sizes[key] = sum(sizes[f.key] if f else 1 for f in callees.pop(key))
        return sizes

    def find_node(self, name: str) -> Node:
        """By its name, or that of one of its outputs."""
        nodes = list(self.nodes())
        found = next((node for node in nodes if node.name == name), None) or next(
            (node for node in nodes if any(value.name == name for value in node.results)), None
        )
        found = found or next((node for node in nodes if name == f"#{node.id}"), None)
        if found and name:
            return found
        known = [n for node in nodes for n in (node.name, *(v.name for v in node.results)) if n]
        raise FoldlightError(f"The model has no node '{name}'.{suggest(name, known)}")

    def name_for(self, node: Node) -> str:
        """What `find_node` finds it by: where others have all its names, its id as `#12`."""
        names = filter(None, (node.name, *(value.name for value in node.results)))
        return next((name for name in names if self.find_node(name) is node), f"#{node.id}")

    def new_id(self) -> int:
        self.last_id += 1
        return self.last_id

    def touch(self, node: Node) -> None:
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
        node.opset = node.graph.opsets.get(node.domain, 1 if node.domain else 0)
        for value in node.results:
            value.id, value.graph = self.new_id(), node.graph

    def number_graph(self, graph: Graph, at: Rank) -> None:
        graph.id = graph.entry.id = self.new_id()
        graph.entry.rank = (*at, graph.id)
        for value in graph.inputs:
            value.id = self.new_id()
        items: list[Value | Node] = [*graph.constants, *graph.nodes]
        for item in sorted(items, key=lambda item: item.rank):
            if isinstance(item, Value):
                item.id = self.new_id()
                item.rank = (*at, item.id)
            else:
                self.number(item, at)
        graph.exit.id = self.new_id()
        graph.exit.rank = (*at, graph.exit.id)

    def wire(self, node: Node, alive: bool) -> None:
        """Register or withdraw the uses that a node, and all that is in it, makes."""
        node.alive = alive
        for value in node.inputs:
            if value is not None and alive:
                value.uses[node] = None
            elif value is not None:
                value.uses.pop(node, None)
        for body in node.bodies:
            self.wire_graph(body, alive)
        if node is not node.graph.exit:
            step = 1 if alive else -1
            self.node_count += step if node.graph.function is None else 0
            if node.domain or node.function_key in self.functions:
                self.calls[node.function_key] += step
        self.touch(node)

    def wire_graph(self, graph: Graph, alive: bool) -> None:
        graph.entry.alive = alive
        self.touch(graph.entry)
        stored = [value.tensor or value.default for value in (*graph.constants, *graph.inputs)]
        self.constant_bytes += (1 if alive else -1) * sum(t.nbytes for t in stored if t)
        for node in (*graph.nodes, graph.exit):
            self.wire(node, alive)
