"""The changes that a rewrite can ask for. What they leave unused is removed with them."""

from __future__ import annotations

from typing import NamedTuple

from foldlight_passes.model.graph import Node, Value
from foldlight_passes.model.model import Function


class Replace(NamedTuple):
    """Every use of `old` reads `new`. New nodes behind `new` go where `old` was made."""

    old: Value
    new: Value


class Inherit(NamedTuple):
    """`new` takes the name and the place of `old`, which goes. The two need not be equal."""

    old: Value
    new: Value


class Remove(NamedTuple):
    """Something that nothing uses."""

    target: Node | Value | Function


class Define(NamedTuple):
    function: Function


Edit = Replace | Inherit | Remove | Define


def can_stand_in(new: Value, old: Value) -> bool:
    """Whether `new`, already in the model, can replace `old` without an Identity between.

    A graph must compute each of its outputs itself, and a value has only one name.
    """
    if old.graph.exit not in old.uses:
        return True
    return new.graph is old.graph and new.producer is not None and not new.is_output
