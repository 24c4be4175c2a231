"""The only code that changes a model. Each change is kept, so it can be undone and redone.

Every change also tells the model's watchers which nodes it has touched, in both directions. That
is how shape inference and the picture follow a step, an undo or a redo.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from foldlight_passes.model.graph import Node, Value
from foldlight_passes.model.model import Function, Model
from foldlight_passes.model.names import Names


class _Change(Protocol):
    """The smallest change of a model that can be taken back."""

    def make(self, model: Model, forward: bool) -> None:
        """Make the change, or take it back if `forward` is false."""


class Journal:
    """The changes of one step, in order. A `Transaction` fills it, and a `Record` keeps it."""

    __slots__ = ("_changes", "model")

    def __init__(self, model: Model) -> None:
        self.model = model
        self._changes: list[_Change] = []

    def _do(self, change: _Change) -> None:
        change.make(self.model, forward=True)
        self._changes.append(change)

    def add(self, item: Node | Value | Function) -> None:
        """Put a node, a constant or a function into the model. It must have its ids already."""
        self._do(_Placement(item, adds=True))

    def remove(self, item: Node | Value | Function) -> None:
        self._do(_Placement(item, adds=False))

    def rewire(self, node: Node, old: Value, new: Value) -> None:
        """Wherever the node reads `old`, let it read `new`. Its other inputs cost no time."""
        self._do(_Rewiring(node, node.slots_of(old), old, new))

    def set_inputs(self, node: Node, inputs: Sequence[Value | None]) -> None:
        """Give the node a new list of inputs, which may have another length."""
        self._do(_NewInputs(node, node.inputs, tuple(inputs)))

    def assign(self, owner: object, field: str, value: Any) -> None:
        """Set a field of the model or of one of its parts."""
        self._do(_Assignment(owner, field, getattr(owner, field), value))

    def set_version(self, opsets: dict[str, int], domain: str, version: int) -> None:
        """Change a graph's opsets in place, since all its bodies share that dictionary."""
        self._do(_NewVersion(opsets, domain, opsets.get(domain), version))

    def fresh_name(self, names: Names, base: str) -> str:
        """Claim `base` as a name, or `base` with a number if that is taken."""
        name = names.fresh(base)
        self._do(_Claim(names, name))
        return name

    def touch(self, nodes: Iterable[Node]) -> None:
        """Have these nodes looked at again, because something that they depend on has changed."""
        self._do(_Touch(list(nodes)))

    def absorb(self, later: Journal) -> None:
        """Take over the changes that another journal has made since."""
        self._changes += later._changes

    def undo(self) -> None:
        for change in reversed(self._changes):
            change.make(self.model, forward=False)

    def redo(self) -> None:
        for change in self._changes:
            change.make(self.model, forward=True)


@dataclass(slots=True)
class _Placement:
    """Adds or removes a node, a constant or a function."""

    item: Node | Value | Function
    adds: bool

    def make(self, model: Model, forward: bool) -> None:
        present = self.adds if forward else not self.adds
        if isinstance(self.item, Node):
            _place_node(model, self.item, present)
        elif isinstance(self.item, Value):
            _place_constant(model, self.item, present)
        else:
            _place_function(model, self.item, present)


def _place_node(model: Model, node: Node, present: bool) -> None:
    if present:
        node.graph.nodes[node] = None
    else:
        del node.graph.nodes[node]
    model.wire(node, present)


def _place_constant(model: Model, value: Value, present: bool) -> None:
    assert value.tensor is not None
    if present:
        value.graph.constants[value] = None
        model.constant_bytes += value.tensor.nbytes
    else:
        del value.graph.constants[value]
        model.constant_bytes -= value.tensor.nbytes


def _place_function(model: Model, function: Function, present: bool) -> None:
    if present:
        model.functions[function.key] = function
    else:
        del model.functions[function.key]
    model.wire_graph(function.body, present)


@dataclass(slots=True)
class _Rewiring:
    """Lets some inputs of a node read another value."""

    node: Node
    slots: tuple[int, ...]
    old: Value
    new: Value

    def make(self, model: Model, forward: bool) -> None:
        leaving = self.old if forward else self.new
        arriving = self.new if forward else self.old
        for slot in self.slots:
            self.node.set_input(slot, arriving)
        if not self.node.reads(leaving):
            del leaving.uses[self.node]
        arriving.uses[self.node] = None
        _touch_reader(model, self.node)


@dataclass(slots=True)
class _NewInputs:
    """Replaces all the inputs of a node."""

    node: Node
    before: tuple[Value | None, ...]
    after: tuple[Value | None, ...]

    def make(self, model: Model, forward: bool) -> None:
        for value in self.node.operands:
            value.uses.pop(self.node, None)
        self.node.inputs = self.after if forward else self.before
        for value in self.node.operands:
            value.uses[self.node] = None
        _touch_reader(model, self.node)


def _touch_reader(model: Model, node: Node) -> None:
    """The inputs of a Loop are also those of its body."""
    model.touch(node)
    for body in node.bodies:
        model.touch(body.entry)


@dataclass(slots=True)
class _Assignment:
    """Sets one field."""

    owner: object
    field: str
    before: Any
    after: Any

    def make(self, model: Model, forward: bool) -> None:
        owner = self.owner
        setattr(owner, self.field, self.after if forward else self.before)
        if isinstance(owner, Node):
            _touch_reader(model, owner)
        elif isinstance(owner, Value):
            model.touch(owner.producer or owner.graph.entry)
            for user in owner.uses:
                model.touch(user)


@dataclass(slots=True)
class _NewVersion:
    """Sets the version of one domain."""

    opsets: dict[str, int]
    domain: str
    before: int | None  # None if the domain was not imported
    after: int

    def make(self, model: Model, forward: bool) -> None:
        version = self.after if forward else self.before
        if version is None:
            del self.opsets[self.domain]
        else:
            self.opsets[self.domain] = version


@dataclass(slots=True)
class _Claim:
    """Takes a name that was free."""

    names: Names
    name: str

    def make(self, model: Model, forward: bool) -> None:
        if forward:
            self.names.claim(self.name)
        else:
            self.names.release(self.name)


@dataclass(slots=True)
class _Touch:
    """Changes nothing, and only tells the watchers."""

    nodes: list[Node]

    def make(self, model: Model, forward: bool) -> None:
        for node in self.nodes:
            model.touch(node)
