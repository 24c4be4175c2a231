"""Compares a pattern with the nodes and edges of a graph.

The search starts at one value and walks upstream. Each method yields every way in which its part
of the pattern matches, so a later failure simply moves on to the next way. Attributes and shapes
are only noted here, and checked once all nodes have matched: see `conditions`.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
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
from foldlight_passes.rewrite.patterns.match import AttributeCondition, Fault, Match, ShapeCondition
from foldlight_passes.rewrite.rule import Refusal

_COMMUTATIVE = ("Add", "Mul")
_MOST_OPERATORS_NAMED = 3
# How far a stored number may be from the one that a pattern states, relative to its size.
FLOAT32_TOLERANCE = 2e-6
_FLOAT16_TOLERANCE = 1e-3
_FLOAT32_BYTES = 4


class _Failure(NamedTuple):
    """Where one way of matching ended."""

    match: Match
    fault: Fault


class Matcher:
    """One search for a pattern at one node. It remembers the failure that got furthest.

    With `forgives_one_fault` it goes on past the first difference, so that an explanation can
    name all the nodes of a pattern that is nearly there.
    """

    def __init__(self, facts: Facts, forgives_one_fault: bool = False) -> None:
        self._facts = facts
        self._forgives_one_fault = forgives_one_fault
        self._furthest: _Failure | None = None

    def search(self, pattern: Pattern, root: Node) -> Iterator[Match]:
        """Yield each way in which the first output of `root` matches the pattern."""
        return self._value(pattern, root.outputs[0], Match(), None)

    def near_miss(self) -> Refusal | None:
        """Give the failure that got furthest, if more than the root had matched by then."""
        if self._furthest is None:
            return None
        match, fault = self._furthest
        return Refusal(Cause.MISMATCH, fault.describe(), [fault.value], match.nodes)

    def _fail(self, match: Match, fault: Fault) -> Match | None:
        """Note a difference. Gives the match to go on with, if that is forgiven."""
        nodes_to_beat = len(self._furthest.match.nodes) if self._furthest else 1
        if len(match.nodes) > nodes_to_beat:
            self._furthest = _Failure(match, fault)
        if self._forgives_one_fault and match.fault is None:
            return match.with_fault(fault)
        return None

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
                self._fail(
                    match, Fault(None, lambda: f"{user} lacks an input that the pattern needs")
                )
        elif isinstance(pattern, Op):
            yield from self._node(pattern, 0, value, match, user)
        elif isinstance(pattern, Any):
            fault = self._fault_of_operand(pattern, value, user)
            if fault is None:
                yield from self._bind(pattern.name, value, match, user)
            elif forgiven := self._fail(match, fault):
                yield forgiven
        elif isinstance(pattern, Shaped):
            noted = match.with_condition(ShapeCondition(pattern, value))
            yield from self._value(pattern.inner, value, noted, user)
        elif isinstance(pattern, Result):
            for found in self._node(pattern.node, pattern.index, value, match, user):
                yield from self._bind(pattern.name, value, found, user)
        else:
            self._fail(match, _mismatch(user, value, found=value, needed="no input"))

    def _bind(self, name: str, value: Value, match: Match, user: Node | None) -> Iterator[Match]:
        bound = match.values.get(name)
        if not name or bound is value:
            yield match
        elif bound is None:
            yield match.with_value(name, value)
        elif forgiven := self._fail(match, _mismatch(user, value, found=value, needed=bound)):
            yield forgiven

    # Values that may come from anywhere

    def _fault_of_operand(self, pattern: Any, value: Value, user: Node | None) -> Fault | None:
        if isinstance(pattern, Const) and value.tensor is None:
            return Fault(value, lambda: f"{user} reads {value}, which is not a constant")
        if not isinstance(pattern, Scalar):
            return None
        wanted = pattern.number
        number = self._facts.scalar(value)
        if number is None:
            needed = "a single number" if wanted is None else f"{wanted:.6g}"
            return _mismatch(user, value, found=value, needed=needed)
        if wanted is not None and not math.isclose(number, wanted, rel_tol=_tolerance(value)):
            return _mismatch(user, value, found=f"{number:.6g}", needed=f"{wanted:.6g}")
        if self._may_add_axes(value, user):
            return Fault(value, lambda: f"{value} may add axes to the result of {user}")
        return None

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
            fault = Fault(value, lambda: _wrong_producer(pattern, value, user), is_node=True)
            forgiven = self._fail(match, fault)
            if forgiven and node and (user is None or node.graph is user.graph):
                yield from self._past_wrong_node(pattern, node, forgiven.with_node(node))
            return
        if index >= len(node.outputs) or node.outputs[index] is not value:
            self._fail(
                match, _mismatch(user, value, found=value, needed=f"output {index} of {node}")
            )
            return
        if match.nodes and node.graph is not match.root.graph:
            self._fail(
                match, Fault(value, lambda: f"{node} lies outside the body that holds {user}")
            )
            return
        if node not in match.nodes:
            match = match.with_node(node)
        if pattern.attributes:
            match = match.with_condition(AttributeCondition(pattern, node))
        for named in self._bind(pattern.name, node.output, match, user):
            yield from self._inputs(pattern.inputs, node.inputs, named, node)
            if node.kind in _COMMUTATIVE:
                yield from self._inputs(pattern.inputs, node.inputs[::-1], named, node)

    def _past_wrong_node(self, pattern: Op, node: Node, match: Match) -> Iterator[Match]:
        """The node may stand in the place of the right one, or be an extra one after it."""
        if len(node.operands) == len(pattern.inputs):
            yield from self._inputs(pattern.inputs, node.inputs, match, node)
        if node is not match.root and node.operands:
            yield from self._node(pattern, 0, node.operand(), match, node)

    def _inputs(
        self, patterns: Sequence[Pattern], values: Sequence[Value | None], match: Match, user: Node
    ) -> Iterator[Match]:
        if not patterns:
            yield match
            return
        first = values[0] if values else None
        for partial in self._value(patterns[0], first, match, user):
            yield from self._inputs(patterns[1:], values[1:], partial, user)


def _mismatch(user: Node | None, value: Value, found: object, needed: object) -> Fault:
    return Fault(value, lambda: f"{user} reads {found} where the pattern needs {needed}")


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
    if user is None:
        return f"it ends in {found} where the pattern needs {operator_names(pattern)}"
    return f"{user} reads {found} where the pattern needs the result of {operator_names(pattern)}"
