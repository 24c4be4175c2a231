"""Compares a pattern with the nodes and edges of a graph.

The search starts at one value and walks upstream. Each method yields every way in which its part
of the pattern matches, so a later failure simply moves on to the next way. Attributes and shapes
are only noted here, and checked once all nodes have matched: see `conditions`.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from foldlight_passes.data.causes import Cause
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.patterns.language import (
    Any,
    Const,
    Either,
    Omitted,
    Op,
    Pattern,
    Result,
    Scalar,
    Shaped,
)
from foldlight_passes.rewrite.patterns.match import AttributeCondition, Match, ShapeCondition
from foldlight_passes.rewrite.rule import Refusal

_COMMUTATIVE = ("Add", "Mul")
_MOST_OPERATORS_NAMED = 3
# How far a stored number may be from the one that a pattern states, relative to its size.
FLOAT32_TOLERANCE = 2e-6
_FLOAT16_TOLERANCE = 1e-3
_FLOAT32_BYTES = 4


class _Failure(NamedTuple):
    """Where one way of matching ended. Most are never shown, so the text is made on demand."""

    match: Match
    value: Value | None
    describe: Callable[[], str]


class Matcher:
    """One search for a pattern at one node. It remembers the failure that got furthest."""

    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._furthest: _Failure | None = None

    def search(self, pattern: Pattern, root: Node) -> Iterator[Match]:
        """Yield each way in which the first output of `root` matches the pattern."""
        return self._value(pattern, root.outputs[0], Match(), None)

    def near_miss(self) -> Refusal | None:
        """Give the failure that got furthest, if more than the root had matched by then."""
        failure = self._furthest
        if failure is None:
            return None
        return Refusal(Cause.MISMATCH, failure.describe(), [failure.value], failure.match.nodes)

    def _fail(self, match: Match, value: Value | None, describe: Callable[[], str]) -> None:
        nodes_to_beat = len(self._furthest.match.nodes) if self._furthest else 1
        if len(match.nodes) > nodes_to_beat:
            self._furthest = _Failure(match, value, describe)

    def _value(
        self, pattern: Pattern, value: Value | None, match: Match, user: Node | None
    ) -> Iterator[Match]:
        """Match one value, which is an input of `user`. None is an input that it leaves out."""
        if isinstance(pattern, Either):
            for choice in pattern.choices:
                yield from self._value(choice, value, match, user)
        elif value is None:
            if isinstance(pattern, Omitted):
                yield match
            else:
                self._fail(match, None, lambda: f"{user} lacks an input that the pattern needs")
        elif isinstance(pattern, Op):
            yield from self._node(pattern, 0, value, match, user)
        elif isinstance(pattern, Any):
            if self._accepts(pattern, value, match, user):
                yield from self._bind(pattern.name, value, match, user)
        elif isinstance(pattern, Shaped):
            noted = match.with_condition(ShapeCondition(pattern, value))
            yield from self._value(pattern.inner, value, noted, user)
        elif isinstance(pattern, Result):
            for found in self._node(pattern.node, pattern.index, value, match, user):
                yield from self._bind(pattern.name, value, found, user)
        else:
            self._mismatch(match, user, value, found=value, needed="no input")

    def _mismatch(
        self, match: Match, user: Node | None, value: Value, found: object, needed: object
    ) -> None:
        self._fail(match, value, lambda: f"{user} reads {found} where the pattern needs {needed}")

    def _bind(self, name: str, value: Value, match: Match, user: Node | None) -> Iterator[Match]:
        bound = match.values.get(name)
        if not name or bound is value:
            yield match
        elif bound is None:
            yield match.with_value(name, value)
        else:
            self._mismatch(match, user, value, found=value, needed=bound)

    # Values that may come from anywhere

    def _accepts(self, pattern: Any, value: Value, match: Match, user: Node | None) -> bool:
        if isinstance(pattern, Const) and value.tensor is None:
            self._fail(match, value, lambda: f"{user} reads {value}, which is not a constant")
            return False
        if isinstance(pattern, Scalar):
            return self._accepts_scalar(pattern.number, value, match, user)
        return True

    def _accepts_scalar(
        self, wanted: float | None, value: Value, match: Match, user: Node | None
    ) -> bool:
        number = self._facts.scalar(value)
        if number is None:
            needed = "a single number" if wanted is None else f"{wanted:.6g}"
            self._mismatch(match, user, value, found=value, needed=needed)
            return False
        if wanted is not None and not math.isclose(number, wanted, rel_tol=_tolerance(value)):
            self._mismatch(match, user, value, found=f"{number:.6g}", needed=f"{wanted:.6g}")
            return False
        if self._may_add_axes(value, user):
            self._fail(match, value, lambda: f"{value} may add axes to the result of {user}")
            return False
        return True

    def _may_add_axes(self, scalar: Value, user: Node | None) -> bool:
        """A single number of shape [1, 1, 1] broadcasts a matrix to three axes."""
        rank = self._facts[scalar].rank or 0
        operands = user.operands if user else []
        others = [self._facts[other].rank or 0 for other in operands if other is not scalar]
        return rank > max(others, default=0)

    # Results of nodes

    def _node(
        self, pattern: Op, index: int, value: Value, match: Match, user: Node | None
    ) -> Iterator[Match]:
        """Match a value that must be output `index` of a node."""
        node = value.producer
        if node is None or node.kind not in pattern.ops:
            self._fail(match, value, lambda: _wrong_producer(pattern, value, user))
            return
        if index >= len(node.outputs) or node.outputs[index] is not value:
            self._mismatch(match, user, value, found=value, needed=f"output {index} of {node}")
            return
        if match.nodes and node.graph is not match.root.graph:
            self._fail(match, value, lambda: f"{node} lies outside the body that holds {user}")
            return
        if node not in match.nodes:
            match = match.with_node(node)
        if pattern.attributes:
            match = match.with_condition(AttributeCondition(pattern, node))
        for named in self._bind(pattern.name, node.output, match, user):
            yield from self._inputs(pattern.inputs, node.inputs, named, node)
            if node.kind in _COMMUTATIVE:
                yield from self._inputs(pattern.inputs, node.inputs[::-1], named, node)

    def _inputs(
        self, patterns: Sequence[Pattern], values: Sequence[Value | None], match: Match, user: Node
    ) -> Iterator[Match]:
        if not patterns:
            yield match
            return
        first = values[0] if values else None
        for partial in self._value(patterns[0], first, match, user):
            yield from self._inputs(patterns[1:], values[1:], partial, user)


def _tolerance(scalar: Value) -> float:
    if scalar.tensor and scalar.tensor.nbytes < _FLOAT32_BYTES:
        return _FLOAT16_TOLERANCE
    return FLOAT32_TOLERANCE


def operator_names(pattern: Op) -> str:
    """Name the first few operators that the pattern allows, without their domains."""
    kinds = pattern.ops[:_MOST_OPERATORS_NAMED]
    return " or ".join(kind.rpartition("::")[2] for kind in kinds)


def _wrong_producer(pattern: Op, value: Value, user: Node | None) -> str:
    found = value.producer or value
    return f"{user} reads {found} where the pattern needs the result of {operator_names(pattern)}"
