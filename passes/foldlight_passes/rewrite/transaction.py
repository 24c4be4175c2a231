"""Carries out the edits of a rewrite, checks that the graph stays whole, and rolls back if not."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from foldlight_passes.model.graph import EXIT, NOWHERE, Graph, Node, Origin, Rank, Value, by_rank
from foldlight_passes.model.model import Function, Model, Problem, ProblemKind
from foldlight_passes.rewrite import in_place, interface, naming
from foldlight_passes.rewrite.build import op
from foldlight_passes.rewrite.edits import (
    AddInput,
    AddOutput,
    BrokenGraph,
    Define,
    DropInput,
    DropOutput,
    Edit,
    Inherit,
    Reconnect,
    Remove,
    Rename,
    Replace,
    SetAttribute,
    SetOpset,
    SetType,
    Store,
    can_stand_in,
)
from foldlight_passes.rewrite.journal import Journal
from foldlight_passes.rewrite.ordering import Read, restore_order
from foldlight_passes.rewrite.problems import problems_after
from foldlight_passes.rewrite.removal import Removal


@contextmanager
def transaction(model: Model, origin: Origin) -> Iterator[Transaction]:
    """Change a model, all or nothing: an exception takes back whatever was done.

    Ids are part of the state that is taken back, so the same steps always give the same ids.
    """
    work = Transaction(model, origin)
    id_before = model.last_id
    try:
        yield work
    except BaseException:
        work.journal.undo()
        model.last_id = id_before
        raise
    # Ids were handed out behind the journal's back. Enter them now, as one change.
    id_after = model.last_id
    model.last_id = id_before
    work.journal.assign(model, "last_id", id_after)


class Transaction:
    """One change of a model while it is being made. `transaction` opens it."""

    def __init__(self, model: Model, origin: Origin) -> None:
        self.model = model
        self.journal = Journal(model)
        self.added: list[Node] = []
        self.removed: list[Node] = []  # of the nodes that were there before
        self.edited: list[Node] = []  # they have other attributes or inputs now
        self.constants: list[Value] = []  # those that were added
        self.replaced: list[Replace] = []
        self.rewired: list[Node] = []  # they read a value that was replaced
        self.lost_names: list[str] = []  # of the values that were removed or renamed
        self._origin = origin
        self._first_new_id = model.last_id + 1
        self._namer = naming.Namer(self.journal)
        self._maybe_unused: list[Node | Value | Function] = []
        self._early_reads: list[Read] = []

    def apply(self, edits: Sequence[Edit]) -> None:
        """Carry out the edits together. Raises BrokenGraph if the result would not be a graph.

        It works in stages, so the edits may come in any order, and only the end result must be
        whole. Within a stage they are made in the order given.
        """
        for edit in edits:
            self._prepare(edit)
        for edit in edits:
            if isinstance(edit, Replace | Inherit):
                self._adopt_in_place_of(edit.old, edit.new)
            if isinstance(edit, Inherit):
                self._namer.heirs[edit.new] = edit.old
        for edit in edits:
            self._connect(edit)
        self._remove_unused()
        restore_order(self.journal, self._early_reads)
        self._namer.name_new_parts(self.added, self.constants, base=_base_name(edits))
        for edit in edits:
            self._finish(edit)
        if self.edited or self.model.problems:
            self.update_problems(self.edited)

    def update_problems(self, changed: Sequence[Node]) -> None:
        """Drop the model's problems that are mended, and add those of the changed nodes."""
        problems = problems_after(self.model, changed)
        if _has_cycle(self.model.problems) and not _has_cycle(problems):
            restore_order(self.journal, _all_reads(self.model))  # a cycle had no order
        if problems != self.model.problems:
            self.journal.assign(self.model, "problems", problems)

    # The stages

    def _prepare(self, edit: Edit) -> None:
        """Make the changes that new nodes may depend on."""
        if isinstance(edit, Remove):
            self._maybe_unused.append(edit.target)
        elif isinstance(edit, Define):
            self.model.number_graph(edit.function.body, ())
            self._set_origins(edit.function.body.nodes)
            self.journal.add(edit.function)
        elif isinstance(edit, Store):
            self._adopt(edit.value, edit.graph, after=edit.graph.entry.rank)
        elif isinstance(edit, AddInput):
            interface.add_input(self.journal, edit.value, edit.type)
        elif isinstance(edit, DropInput):
            interface.drop_input(self.journal, edit.value)
            self.lost_names.append(edit.value.name)
        elif isinstance(edit, SetOpset):
            in_place.set_opset(self.journal, edit.domain, edit.version)
            self.update_problems(list(self.model.nodes()))

    def _connect(self, edit: Edit) -> None:
        """Change what the nodes read and compute."""
        if isinstance(edit, Replace):
            self._replace(edit.old, edit.new)
        elif isinstance(edit, SetAttribute):
            self._begin_editing(edit.node)
            in_place.set_attribute(self.journal, edit.node, edit.name, edit.attribute)
        elif isinstance(edit, Reconnect):
            self._begin_editing(edit.node)
            self._let_go_of(edit.node.input(edit.position))
            if edit.value:
                self._make_readable(edit.value, edit.node)
            in_place.set_input(self.journal, edit.node, edit.position, edit.value)
        elif isinstance(edit, AddOutput):
            self._make_readable(edit.value, self.model.graph.exit)
            interface.add_output(self.journal, edit.value, edit.type)
        elif isinstance(edit, DropOutput):
            interface.drop_output(self.journal, edit.value)
            self._let_go_of(edit.value)

    def _remove_unused(self) -> None:
        removal = Removal(self.journal, [*self._maybe_unused, *self.added])
        self._maybe_unused = []
        self.removed += [node for node in removal.nodes if node.id < self._first_new_id]
        self.lost_names += removal.names
        self.added = [node for node in self.added if node.alive]
        self.constants = [value for value in self.constants if value.alive]

    def _finish(self, edit: Edit) -> None:
        """Make the changes and the checks that need the final graph."""
        if isinstance(edit, Remove):
            if not isinstance(edit.target, Function) and edit.target.alive:
                raise BrokenGraph(f"{edit.target} is still in use")
        elif isinstance(edit, Rename):
            _require_alive(edit.target)
            if isinstance(edit.target, Value) and edit.target.name != edit.name:
                self.lost_names.append(edit.target.name)
                in_place.note_new_meaning(self.journal, edit.target.graph)  # sizes go by its name
            naming.rename(self.journal, edit.target, edit.name)
        elif isinstance(edit, SetType):
            interface.set_type(self.journal, edit.value, edit.type)
        elif isinstance(edit, AddInput):
            naming.reserve_name(self.journal, edit.value, edit.value.name)
        elif isinstance(edit, DropInput) and edit.value.uses:
            raise BrokenGraph(f"{edit.value} is still needed by {edit.value.users()[0]}")
        elif isinstance(edit, DropOutput) and not self.model.graph.outputs:
            raise BrokenGraph("a model needs at least one output")

    # New nodes and constants

    def _adopt_in_place_of(self, old: Value, new: Value) -> None:
        if old.graph is NOWHERE:
            raise BrokenGraph(f"nothing produces {old}, so its readers must be reconnected")
        if old.producer or old.tensor:
            _require_alive(old)
        place = old.producer or old.graph.entry
        self._adopt(new, old.graph, place.rank)

    def _adopt(self, new: Value, graph: Graph, after: Rank) -> None:
        """Put the nodes and constants behind `new` into a graph, if they are not in the model."""
        nodes: set[Node] = set()
        waiting = [new]
        while waiting:
            value = waiting.pop()
            if value.id or value.producer in nodes:
                continue
            if value.producer is not None:
                nodes.add(value.producer)
                waiting += value.producer.needs()
            elif value.tensor is not None:
                self._add_constant(value, graph, after)
            else:
                raise BrokenGraph("a new value has neither a node nor data")
        for node in sorted(nodes, key=by_rank):  # the order in which the rule made them
            self._add_node(node, graph, after)

    def _add_constant(self, value: Value, graph: Graph, after: Rank) -> None:
        value.id = self.model.new_id()
        value.graph = graph
        value.rank = (*after, value.id)
        value.origin = self._origin
        self.journal.add(value)
        self.constants.append(value)

    def _add_node(self, node: Node, graph: Graph, after: Rank) -> None:
        node.graph = graph
        self.model.number(node, after)
        for value in node.needs():
            self._check_read(value, node)
        self._set_origins([node])
        self.journal.add(node)
        self.added.append(node)

    def _set_origins(self, nodes: Iterable[Node]) -> None:
        """Note where new nodes come from. A copy comes from its original and the matched root."""
        rule = self._origin.rule
        root = self._origin.sources[-1:]
        for node in nodes:
            node.origin = Origin(rule, (node.template, *root)) if node.template else self._origin
            for body in node.bodies:
                self._set_origins(body.nodes)
                for value in body.constants:
                    value.origin = Origin(rule, root)

    # Edges

    def _check_read(self, value: Value, reader: Node) -> None:
        """Check a new edge. If the value comes too late, the reader is moved at the end."""
        if value.producer or value.tensor:  # a sparse initializer has neither, and is never gone
            _require_alive(value)
        if not value.visible_from(reader.graph):
            raise BrokenGraph(f"{value} is not in the scope of {reader}")
        read = Read(value, reader)
        if read.is_too_early:
            self._early_reads.append(read)

    def _make_readable(self, value: Value, reader: Node) -> None:
        self._adopt(value, reader.graph, after=reader.graph.entry.rank)
        _require_alive(value)
        self._check_read(value, reader)

    def _let_go_of(self, value: Value | None) -> None:
        if value is not None:
            self._maybe_unused.append(value.producer or value)

    def _begin_editing(self, node: Node) -> None:
        if not node.alive or node not in node.graph.nodes:
            raise BrokenGraph(f"{node} is not a node of the model")
        self.edited.append(node)
        in_place.note_new_meaning(self.journal, node.graph)

    def _replace(self, old: Value, new: Value) -> None:
        if new is old:
            raise BrokenGraph(f"{old} is replaced by itself")
        returned = self._pass_name_on(old, new)
        for user in old.users():
            value = returned if user.kind == EXIT else new
            self._check_read(value, user)
            self.journal.rewire(user, old, value)
            self.rewired.append(user)
        self.replaced.append(Replace(old, new))
        self._let_go_of(old)

    def _pass_name_on(self, old: Value, new: Value) -> Value:
        """Let `new` take the name of `old` if it can. Give what a graph returns in place of `old`.

        That is `new`, unless it must keep its own name. An Identity then gives it a second one.
        """
        heirs = self._namer.heirs
        is_nameless = new.id >= self._first_new_id and new not in heirs and not new.is_input
        if is_nameless:
            self._make_heir(new, old)
            return new
        if not old.is_output:
            return new
        if not can_stand_in(new, old):
            identity = op.Identity(new)
            self._adopt_in_place_of(old, identity)
            self._make_heir(identity, old)
            return identity
        if new in heirs:  # the name of an output matters more than the one that it has taken
            self._make_heir(new, old)
        elif old.graph is self.model.graph or old.graph.keeps_names:
            self.lost_names.append(new.name)
            self._namer.displaced.append(old)
            self.journal.assign(new, "name", old.name)
            self.journal.assign(new, "info", old.info)
        elif new.info is None:  # a body returns its values by position, but must give their types
            self.journal.assign(new, "info", old.info)
        return new

    def _make_heir(self, new: Value, old: Value) -> None:
        self._namer.heirs[new] = old
        new.info = old.info


def _require_alive(item: Node | Value) -> None:
    if not item.alive:
        raise BrokenGraph(f"{item} is no longer in the model")


def _base_name(edits: Sequence[Edit]) -> str:
    """Choose what the names of new values begin with: the name of the first replaced value."""
    for edit in edits:
        if isinstance(edit, Replace | Inherit):
            return edit.old.name
    return "value"


def _has_cycle(problems: Sequence[Problem]) -> bool:
    return any(problem.kind is ProblemKind.CYCLE for problem in problems)


def _all_reads(model: Model) -> Iterator[Read]:
    for node in list(model.nodes()):
        for value in node.needs():
            yield Read(value, node)
