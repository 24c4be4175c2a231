"""Checks the attributes and shapes that a pattern states, and captures those that it names.

They are checked only after all nodes have matched. A refusal from here therefore tells the user
that the pattern is there, and names the one detail that stands in the way.
"""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any, NamedTuple

from foldlight_passes.data.causes import Cause
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.patterns.language import Attribute, Dimension
from foldlight_passes.rewrite.patterns.match import Match, ShapeCondition
from foldlight_passes.rewrite.patterns.matching import FLOAT32_TOLERANCE
from foldlight_passes.rewrite.rule import Refusal
from foldlight_passes.shapes.dims import Dim
from foldlight_passes.support.wording import quote


def check_conditions(match: Match, facts: Facts) -> Match | Refusal:
    """Give the match with its attributes and dimensions, or the first condition that fails."""
    if not match.conditions:
        return match
    attributes = _Attributes()
    dimensions = _Dimensions(facts)
    for condition in match.conditions:
        if isinstance(condition, ShapeCondition):
            refusal = dimensions.check(condition.value, condition.pattern.dimensions)
        else:
            refusal = attributes.check(condition.node, condition.pattern.attributes)
        if refusal:
            return refusal
    return replace(match, attributes=attributes.captured, dimensions=dimensions.lengths())


class _Attributes:
    """The attributes that one match has captured so far."""

    def __init__(self) -> None:
        self.captured: dict[str, Any] = {}
        self._first_seen_in: dict[str, Node] = {}

    def check(self, node: Node, stated: dict[str, Attribute]) -> Refusal | None:
        for key, wanted in stated.items():
            if refusal := self._check_one(node, key, wanted):
                return refusal
        return None

    def _check_one(self, node: Node, key: str, wanted: Attribute) -> Refusal | None:
        found = node.attr(key, wanted.default)
        if wanted.among and not any(_is_close(found, allowed) for allowed in wanted.among):
            needed = " or ".join(map(_shown, wanted.among))
            reason = f"{_attribute_is(node, key, found)}, where the pattern needs {needed}"
            return Refusal(Cause.MISMATCH, reason, [node])
        if not wanted.name:
            return None
        earlier = self.captured.setdefault(wanted.name, found)
        other = self._first_seen_in.setdefault(wanted.name, node)
        if earlier is found or earlier == found:
            return None
        reason = (
            f"{_attribute_is(node, key, found)}, where the pattern needs {_shown(earlier)}, "
            f"as in {other}"
        )
        return Refusal(Cause.MISMATCH, reason, [node, other])


def _attribute_is(node: Node, key: str, found: Any) -> str:
    return f"the attribute {quote(key)} of {node} is {_shown(found)}"


def _is_close(found: Any, wanted: Any) -> bool:
    """Compare the values of two attributes. A file stores their floats as float32."""
    if isinstance(found, tuple) and isinstance(wanted, tuple):
        return len(found) == len(wanted) and all(map(_is_close, found, wanted))
    if isinstance(found, float) and isinstance(wanted, int | float):
        return math.isclose(found, wanted, rel_tol=FLOAT32_TOLERANCE)
    return bool(found == wanted)


def _shown(value: Any) -> str:
    if value is None:
        return "not set"
    if isinstance(value, float):
        return f"{value:.6g}"
    if isinstance(value, tuple):
        return f"[{', '.join(map(_shown, value))}]"
    return str(value)


class _Axis(NamedTuple):
    """One axis of a matched value."""

    value: Value
    position: int
    length: Dim

    def __str__(self) -> str:
        return f"axis {self.position} of {self.value} has length {self.length}"


class _Dimensions:
    """The named dimensions that one match has captured so far, each with its first axis."""

    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._first: dict[str, _Axis] = {}

    def lengths(self) -> dict[str, Dim]:
        return {name: axis.length for name, axis in self._first.items()}

    def check(self, value: Value, stated: tuple[Dimension, ...]) -> Refusal | None:
        shape = self._facts[value].shape
        if shape is None:
            return Refusal(Cause.UNKNOWN_SHAPE, f"the shape of {value} is not known", [value])
        wanted = _one_for_each_axis(stated, len(shape))
        if len(wanted) != len(shape):
            reason = (
                f"{value} is {self._facts[value]}, where the pattern needs the shape "
                f"{_shown_shape(stated)}"
            )
            return Refusal(Cause.CONDITION, reason, [value])
        for position, length in enumerate(shape):
            if refusal := self._check_axis(_Axis(value, position, length), wanted[position]):
                return refusal
        return None

    def _check_axis(self, axis: _Axis, wanted: Dimension) -> Refusal | None:
        if isinstance(wanted, int) and axis.length != wanted:
            reason = f"{axis}, where the pattern needs {wanted}"
            return Refusal(_cause(axis.length, wanted), reason, [axis.value])
        if isinstance(wanted, str):
            first = self._first.setdefault(wanted, axis)
            if axis.length != first.length:
                reason = f"{first} and {axis}, but both must be the same length ({wanted})"
                return Refusal(_cause(axis.length, first.length), reason, [axis.value, first.value])
        return None


def _one_for_each_axis(stated: tuple[Dimension, ...], rank: int) -> tuple[Dimension, ...]:
    """Replace `...` by as many free axes as the rank leaves over."""
    if ... not in stated:
        return stated
    gap = stated.index(...)
    before = stated[:gap]
    after = stated[gap + 1 :]
    free_axes = max(rank - len(before) - len(after), 0)
    return before + (None,) * free_axes + after


def _cause(length: Dim, other: Dim) -> Cause:
    """Two different numbers are never equal. A symbol may be equal, but that is not known."""
    if isinstance(length, int) and isinstance(other, int):
        return Cause.CONDITION
    return Cause.SYMBOLIC_DIM


def _shown_shape(stated: tuple[Dimension, ...]) -> str:
    words: dict[Dimension, str] = {...: "...", None: "any"}
    return f"[{', '.join(words.get(dimension, str(dimension)) for dimension in stated)}]"
