"""The changes that a rewrite can ask for. What they leave unused is removed with them.

An edit is only a description; `Transaction.apply` carries out all the edits of a rewrite together.
Where an edit takes a value, that may be a new one from `build`, with new nodes behind it.
"""

from __future__ import annotations

from typing import NamedTuple

from onnx import AttributeProto, TypeProto

from foldlight_passes.model.graph import Graph, Node, Value
from foldlight_passes.model.model import Function


class BrokenGraph(Exception):
    """The edits would leave a graph that is not valid, so none of them is made."""


class Replace(NamedTuple):
    """Every reader of `old` reads `new` instead. A new value takes the name of `old`.

    One rewrite may replace several values, also by several outputs of one new node.
    """

    old: Value
    new: Value


class Inherit(NamedTuple):
    """`new` takes the name and the place of `old`, but not its readers. The two may differ."""

    old: Value
    new: Value


class Remove(NamedTuple):
    """Removes a node, a constant or a function that nothing uses."""

    target: Node | Value | Function


class Define(NamedTuple):
    """Adds a local function to the model."""

    function: Function


class Store(NamedTuple):
    """Puts a new constant into this graph, and not into that of the value which it replaces."""

    value: Value
    graph: Graph


class SetAttribute(NamedTuple):
    """Sets one attribute of a node, or removes it if `attribute` is None. The node keeps its id.

    `build.set_attribute` makes this edit from a plain Python value.
    """

    node: Node
    name: str
    attribute: AttributeProto | None


class Reconnect(NamedTuple):
    """One input of a node reads another value, or is left out if `value` is None."""

    node: Node
    position: int
    value: Value | None


class Rename(NamedTuple):
    """Gives a node or a value a name that no other one has."""

    target: Node | Value
    name: str


class AddInput(NamedTuple):
    """Makes a new `Value(name)` the model's last input. Other edits of the rewrite may read it."""

    value: Value
    type: TypeProto


class DropInput(NamedTuple):
    """Removes an input of the model. Once all the edits are made, nothing may read it."""

    value: Value


class AddOutput(NamedTuple):
    """Makes a value of the main graph the model's last output."""

    value: Value
    type: TypeProto


class DropOutput(NamedTuple):
    """The model no longer returns this value. It must keep at least one output."""

    value: Value


class SetType(NamedTuple):
    """Changes the declared type or shape of one of the model's inputs or outputs."""

    value: Value
    type: TypeProto


class SetOpset(NamedTuple):
    """Changes the version of a domain, in the main graph and in the functions that import it.

    It converts nothing. Where an operator differs between the versions, further edits must do so.
    """

    version: int
    domain: str = ""


Edit = (
    Replace | Inherit | Remove | Define | Store
    | SetAttribute | Reconnect | Rename
    | AddInput | DropInput | AddOutput | DropOutput | SetType | SetOpset
)  # fmt: skip


def can_stand_in(new: Value, old: Value) -> bool:
    """Tell whether `new`, which is in the model, can replace `old` with no Identity between.

    A graph must compute each of its outputs itself, and a value has only one name.
    """
    if old.graph.exit not in old.uses:
        return True
    return new.graph is old.graph and new.producer is not None and not new.is_output
