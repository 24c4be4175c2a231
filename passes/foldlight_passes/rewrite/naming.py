"""Names the nodes and values that a rewrite adds, and renames existing ones.

A new value that replaces an old one is its *heir*, and takes its name. So the model's outputs keep
their names, and a user can follow a value from step to step. All other new parts get fresh names.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from foldlight_passes.model.graph import CONTROL_FLOW, Graph, Node, Value
from foldlight_passes.model.model import Model
from foldlight_passes.rewrite.edits import BrokenGraph
from foldlight_passes.rewrite.journal import Journal
from foldlight_passes.support.wording import quote


class Namer:
    """Names the new parts of one `Transaction`, which owns it.

    It writes their names directly. Undo removes those parts, so their names need no undoing.
    """

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._model = journal.model
        self.heirs: dict[Value, Value] = {}  # for each heir, the old value whose name it takes
        self.displaced: list[Value] = []  # old values whose names have gone to existing values

    def name_new_parts(self, nodes: Sequence[Node], constants: Sequence[Value], base: str) -> None:
        """Give every new part its name. The fresh names of values begin with `base`."""
        node_names = self._pass_names_on()
        copies = Counter(node.template for node in nodes)
        for value in constants:
            self._name_value(value, f"{base}_constant")
        for node in nodes:
            # Of the several copies that unrolling makes, none can keep the original's names.
            is_only_copy = node.template is None or copies[node.template] == 1
            self._name_node(node, base, is_only_copy, inherited=node_names.get(node, ""))

    def _pass_names_on(self) -> dict[Node, str]:
        """Name the heirs, and give the names that their nodes take over from removed nodes."""
        while self.displaced:
            self._give_up_name(self.displaced.pop())
        node_names: dict[Node, str] = {}
        for new, old in self.heirs.items():
            new.name = old.name
            self._give_up_name(old)
            if old.producer is None or old.producer.alive:
                continue
            if new.producer and not new.producer.template:
                name = old.producer.name
                if name not in node_names.values():
                    node_names.setdefault(new.producer, name)
        return node_names

    def _give_up_name(self, old: Value) -> None:
        if old.is_input:
            raise BrokenGraph(f"{old} is replaced, but stays an input of the same name")
        if old.producer and old.producer.alive:  # it stays for the sake of its other outputs
            self._journal.assign(old, "name", self._fresh(f"{old.name}_unused"))

    def _name_node(self, node: Node, base: str, is_only_copy: bool, inherited: str = "") -> None:
        names = self._model.node_names
        is_moved = _is_moved(node) and is_only_copy
        keeps_name = is_moved and names.counts[node.name] <= 1
        if not keeps_name:
            node.name = inherited or self._journal.fresh_name(names, node.name or node.op)
        for value in node.results:
            self._name_value(value, f"{base}_{node.op}", is_moved)
        if node.kind in CONTROL_FLOW:  # any other operator may find values by their names
            for body in node.bodies:
                self._name_body(body, is_moved, is_only_copy)

    def _name_body(self, body: Graph, is_moved: bool, is_only_copy: bool) -> None:
        for value in (*body.inputs, *body.constants):
            self._name_value(value, "value", is_moved)
        for node in body.ordered():
            self._name_node(node, "value", is_only_copy)

    def _name_value(self, value: Value, base: str, is_moved: bool = False) -> None:
        keeps_name = is_moved and self._model.value_names.counts[value.name] == 1
        if not keeps_name and value not in self.heirs:
            value.name = self._fresh(value.name or base)

    def _fresh(self, base: str) -> str:
        return self._journal.fresh_name(self._model.value_names, base)


def _is_moved(node: Node) -> bool:
    """Tell whether it is a copy that takes the place of its original, and so may keep its names."""
    original = node.template
    if original is None or original.alive:
        return False
    return original.graph.function == node.graph.function


def rename(journal: Journal, target: Node | Value, name: str) -> None:
    """Give a node or value of the model a name that was asked for."""
    model = journal.model
    if isinstance(target, Value):
        if target.graph.keeps_names:
            raise BrokenGraph(f"{target.graph.owner} may find {target} by its name")
        if target.name in model.trained:
            raise BrokenGraph(f"the model's training graph finds {target} by its name")
    reserve_name(journal, target, name)
    journal.assign(target, "name", name)


def reserve_name(journal: Journal, owner: Node | Value, name: str) -> None:
    """Check that nothing but `owner` has this name now, and keep `fresh_name` from giving it."""
    model = journal.model
    if not name:
        raise BrokenGraph("a name cannot be empty")
    names = model.node_names if isinstance(owner, Node) else model.value_names
    if name not in names.counts:
        journal.fresh_name(names, name)
    elif isinstance(owner, Node):
        if any(node.name == name and node is not owner for node in model.nodes()):
            raise BrokenGraph(f"another node is named {quote(name)} already")
    elif _other_value_has(model, name, owner):
        raise BrokenGraph(f"another value is named {quote(name)} already")


def _other_value_has(model: Model, name: str, owner: Value) -> bool:
    for graph in model.graphs():
        if any(sparse.values.name == name for sparse in graph.proto.sparse_initializer):
            return True
        # What is read counts too: in a faulty file, nothing may produce it.
        values = list(graph.values())
        for node in (*graph.nodes, graph.exit):
            values += node.operands
        if any(value.name == name and value is not owner for value in values):
            return True
    return False
