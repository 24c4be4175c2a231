"""The only code that changes a model. Each change is kept, so it can run backwards and again."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from foldlight_passes.model.graph import Node, Value
from foldlight_passes.model.model import Function, Model
from foldlight_passes.model.names import Names


def _place_node(model: Model, present: bool, node: Node) -> None:
    if present:
        node.graph.nodes[node] = None
    else:
        del node.graph.nodes[node]
    model.wire(node, present)


def _place_constant(model: Model, present: bool, value: Value) -> None:
    assert value.tensor is not None
    if present:
        value.graph.constants[value] = None
    else:
        del value.graph.constants[value]
    model.constant_bytes += value.tensor.nbytes if present else -value.tensor.nbytes


def _place_function(model: Model, present: bool, function: Function) -> None:
    if present:
        model.functions[function.key] = function
    else:
        del model.functions[function.key]
    model.wire_graph(function.body, present)


_PLACERS: dict[type, Callable[..., None]] = {
    Node: _place_node,
    Value: _place_constant,
    Function: _place_function,
}


def _place(model: Model, forward: bool, item: Node | Value | Function, present: bool) -> None:
    _PLACERS[type(item)](model, forward == present, item)


def _rewire(
    model: Model, forward: bool, node: Node, slots: tuple[int, ...], old: Value, new: Value
) -> None:
    if not forward:
        old, new = new, old
    for slot in slots:
        node.set_input(slot, new)
    if not node.reads(old):
        del old.uses[node]
    new.uses[node] = None
    model.touch(node)
    for body in node.bodies:
        model.touch(body.entry)


def _assign(model: Model, forward: bool, owner: object, field: str, *states: Any) -> None:
    setattr(owner, field, states[forward])
    if isinstance(owner, Value):
        _touch(model, forward, [owner.producer or owner.graph.entry, *owner.uses])


def _claim(_model: Model, forward: bool, names: Names, name: str) -> None:
    (names.claim if forward else names.release)(name)


def _touch(model: Model, _forward: bool, nodes: Iterable[Node]) -> None:
    for node in nodes:
        model.touch(node)


class Journal:
    __slots__ = ("_changes", "_model")

    def __init__(self, model: Model) -> None:
        self._model = model
        self._changes: list[tuple[Any, ...]] = []

    def _do(self, change: Callable[..., None], *arguments: Any) -> None:
        change(self._model, True, *arguments)
        self._changes.append((change, *arguments))

    def add(self, item: Node | Value | Function) -> None:
        self._do(_place, item, True)

    def remove(self, item: Node | Value | Function) -> None:
        self._do(_place, item, False)

    def rewire(self, node: Node, old: Value, new: Value) -> None:
        """Wherever the node reads `old`, let it read `new`."""
        self._do(_rewire, node, node.slots_of(old), old, new)

    def assign(self, owner: object, field: str, value: Any) -> None:
        self._do(_assign, owner, field, getattr(owner, field), value)

    def fresh_name(self, names: Names, base: str) -> str:
        name = names.fresh(base)
        self._do(_claim, names, name)
        return name

    def touch(self, nodes: Iterable[Node]) -> None:
        """Have these looked at again, because something that they depend on has changed."""
        self._do(_touch, list(nodes))

    def undo(self) -> None:
        for change, *arguments in reversed(self._changes):
            change(self._model, False, *arguments)

    def redo(self) -> None:
        for change, *arguments in self._changes:
            change(self._model, True, *arguments)
