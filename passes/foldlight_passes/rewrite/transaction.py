"""Carries out a rewrite's edits, checks that the graph stays whole, and rolls back if not."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from foldlight_passes.model.graph import CONTROL_FLOW, EXIT, Graph, Node, Origin, Value, by_rank
from foldlight_passes.model.model import Function, Model
from foldlight_passes.rewrite.build import op
from foldlight_passes.rewrite.edits import Define, Edit, Inherit, Remove, Replace, can_stand_in
from foldlight_passes.rewrite.journal import Journal


class BrokenGraph(Exception):
    """The edits would leave a graph that is not valid."""


class Transaction:
    """One change of a model while it is made, and what it has added, removed and replaced."""

    def __init__(self, model: Model, origin: Origin) -> None:
        self.model, self.journal, self._origin = model, Journal(model), origin
        self.added: list[Node] = []
        self.removed: list[Node] = []
        self.constants: list[Value] = []
        self.replaced: list[Replace] = []
        self.lost_names: list[str] = []  # of the values that were removed or renamed
        self._heirs: dict[Value, Value] = {}  # new values, and the old ones whose names they take
        self._first_id = model.last_id + 1

    def apply(self, edits: Sequence[Edit]) -> None:
        replacements = [edit for edit in edits if isinstance(edit, Replace)]
        for edit in edits:
            if isinstance(edit, Define):
                self._define(edit.function)
        successions = [edit for edit in edits if isinstance(edit, Replace | Inherit)]
        for old, new in successions:
            self._adopt(new, old)
        for edit in successions:
            if isinstance(edit, Inherit):
                self._heirs[edit.new] = edit.old
        for old, new in replacements:
            self._redirect(old, new)
        doomed = [edit.target for edit in edits if isinstance(edit, Remove)]
        self._sweep([*doomed, *(old.producer or old for old, _ in replacements), *self.added])
        for target in doomed:
            if not isinstance(target, Function) and target.alive:
                raise BrokenGraph(f"{target} is still in use")
        self.added = [node for node in self.added if node.alive]
        self.constants = [value for value in self.constants if value.alive]
        self._name_all(base=next((old.name for old, _ in successions), "value"))

    def _define(self, function: Function) -> None:
        self.model.number_graph(function.body, ())
        self._stamp(function.body.nodes)
        self.journal.add(function)

    def _stamp(self, nodes: Iterable[Node]) -> None:
        rule, sources = self._origin
        for node in nodes:
            copied = node.template
            node.origin = Origin(rule, (copied, *sources[-1:])) if copied else self._origin
            for body in node.bodies:
                self._stamp(body.nodes)
                for value in body.constants:
                    value.origin = Origin(rule, sources[-1:])

    def _adopt(self, new: Value, old: Value) -> None:
        """Bring in the nodes and constants behind `new` that are not in the model yet."""
        nodes: dict[Node, None] = {}
        waiting = [new]
        while waiting:
            value = waiting.pop()
            if value.id or value.producer in nodes:
                continue
            if value.producer is not None:
                nodes[value.producer] = None
                waiting += value.producer.needs()
            elif value.tensor is not None:
                value.id, value.graph, value.origin = self.model.new_id(), old.graph, self._origin
                value.rank = (*(old.producer or old.graph.entry).rank, value.id)
                self.journal.add(value)
                self.constants.append(value)
            else:
                raise BrokenGraph("a new value has neither a node nor data")
        for node in sorted(nodes, key=by_rank):  # the order in which the rule made them
            node.graph = old.graph
            self.model.number(node, (old.producer or old.graph.entry).rank)
            for value in node.needs():
                self._check(value, node)
            self._stamp([node])
            self.journal.add(node)
            self.added.append(node)

    def _check(self, value: Value, user: Node) -> None:
        source = value.producer
        if (source and not source.alive) or (value.tensor and value not in value.graph.constants):
            raise BrokenGraph(f"{value} is no longer in the model")
        if not value.visible_from(user.graph):
            raise BrokenGraph(f"{value} is not in the scope of {user}")
        if source and source.rank >= user.rank:
            raise BrokenGraph(
                f"{user.op} would need the result of {source.op} before it is computed, as when a "
                "replacement reads the value that it replaces"
            )

    def _redirect(self, old: Value, new: Value) -> None:
        if new is old:
            raise BrokenGraph(f"{old} is replaced by itself")
        stand_in = new
        if new.id >= self._first_id and new not in self._heirs:
            self._heirs[new], new.info = old, old.info
        elif old.is_output and can_stand_in(new, old):
            if new in self._heirs:
                self._heirs[new], new.info = old, old.info
            elif old.graph is self.model.graph or old.graph.keeps_names:
                self.lost_names.append(new.name)
                self.journal.assign(new, "name", old.name)
                self.journal.assign(new, "info", old.info)
            elif new.info is None:
                self.journal.assign(new, "info", old.info)
        elif old.is_output:
            stand_in = op.Identity(new)
            self._adopt(stand_in, old)
            self._heirs[stand_in], stand_in.info = old, old.info
        for user in old.users():
            value = stand_in if user.kind == EXIT else new
            self._check(value, user)
            self.journal.rewire(user, old, value)
        self.replaced.append(Replace(old, new))

    def _sweep(self, waiting: list[Node | Value | Function]) -> None:
        """Remove what is unused among these, and whatever only they needed."""
        model = self.model
        while waiting:
            item = waiting.pop()
            if isinstance(item, Value):
                if not item.uses and item in item.graph.constants:
                    self.lost_names.append(item.name)
                    self.journal.remove(item)
                continue
            if isinstance(item, Function):
                if model.functions.get(item.key) is not item or model.calls[item.key]:
                    continue
                gone = item.body.walk()
            else:
                if not item.alive or any(value.uses for value in item.results):
                    continue
                gone = [*item.nested(), item]
            if any(node.id in model.options.protected for node in gone):
                continue
            if isinstance(item, Node):
                waiting += [value.producer or value for value in item.needs()]
                self.lost_names += [value.name for value in item.results]
                self.removed += [node for node in gone if node.id < self._first_id]
            self.journal.remove(item)
            waiting += [function for node in gone if (function := model.callee(node))]

    def _name_all(self, base: str) -> None:
        inherited: dict[Node, str] = {}
        for new, old in self._heirs.items():
            new.name = old.name
            if old.producer and old.producer.alive:
                self.journal.assign(old, "name", self._fresh(f"{old.name}_unused"))
            elif old.producer and new.producer and not new.producer.template:
                name = old.producer.name
                if name not in inherited.values():
                    inherited.setdefault(new.producer, name)
        for value in self.constants:
            self._name_value(value, f"{base}_constant")
        for node in self.added:
            self._name_node(node, base, inherited.get(node, ""))

    def _name_node(self, node: Node, base: str, inherited: str = "") -> None:
        names = self.model.node_names
        if not (self._moved(node) and names.counts[node.name] <= 1):
            node.name = inherited or self.journal.fresh_name(names, node.name or node.op)
        for value in node.results:
            self._name_value(value, f"{base}_{node.op}", self._moved(node))
        if node.kind in CONTROL_FLOW:  # any other operator may find values by their names
            for body in node.bodies:
                self._name_body(body, self._moved(node))

    def _name_body(self, body: Graph, moved: bool) -> None:
        for value in (*body.inputs, *body.constants):
            self._name_value(value, "value", moved)
        for node in body.ordered():
            self._name_node(node, "value")

    @staticmethod
    def _moved(node: Node) -> bool:
        """Whether it is a copy that takes the place of its original, and so can keep its names."""
        original = node.template
        return bool(
            original and not original.alive and original.graph.function == node.graph.function
        )

    def _name_value(self, value: Value, base: str, moved: bool = False) -> None:
        if value not in self._heirs and not (
            moved and self.model.value_names.counts[value.name] == 1
        ):
            value.name = self._fresh(value.name or base)

    def _fresh(self, base: str) -> str:
        return self.journal.fresh_name(self.model.value_names, base)


@contextmanager
def transaction(model: Model, origin: Origin) -> Iterator[Transaction]:
    """All or nothing. Ids are part of the state, so the same steps always give the same ids."""
    work, last_id = Transaction(model, origin), model.last_id
    try:
        yield work
    except BaseException:
        work.journal.undo()
        model.last_id = last_id
        raise
    model.last_id, last_id = last_id, model.last_id
    work.journal.assign(model, "last_id", last_id)
