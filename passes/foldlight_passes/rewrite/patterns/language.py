"""Patterns as data: `(x - mean) / P.Sqrt(variance + eps)`. A failed match says where it failed."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

from foldlight_passes.data.causes import Cause
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.rule import Refusal
from foldlight_passes.support.wording import listing

_COMMUTATIVE = ("Add", "Mul")


class Pattern:
    def __add__(self, other: Pattern | float) -> Op:
        return P.Add(self, other)

    def __sub__(self, other: Pattern | float) -> Op:
        return P.Sub(self, other)

    def __mul__(self, other: Pattern | float) -> Op:
        return P.Mul(self, other)

    def __truediv__(self, other: Pattern | float) -> Op:
        return P.Div(self, other)

    def __or__(self, other: Pattern) -> Either:
        return Either((*self.options, *other.options))

    @property
    def options(self) -> tuple[Pattern, ...]:
        return (self,)

    @cached_property
    def kinds(self) -> frozenset[str] | None:
        """The operators that can make a matching value; None if anything can."""
        return None


@dataclass(frozen=True, eq=False)
class Any(Pattern):
    """Any value. A name stands for one value wherever it occurs."""

    name: str


@dataclass(frozen=True, eq=False)
class Const(Any):
    """Any constant."""


@dataclass(frozen=True, eq=False)
class Scalar(Const):
    """A constant with one element; `number`, if given, up to the rounding of its type."""

    number: float | None = None


@dataclass(frozen=True, eq=False)
class Either(Pattern):
    choices: tuple[Pattern, ...]

    @property
    def options(self) -> tuple[Pattern, ...]:
        return self.choices

    @cached_property
    def kinds(self) -> frozenset[str] | None:
        each = [choice.kinds for choice in self.choices]
        return None if None in each else frozenset(k for kinds in each for k in kinds or ())


@dataclass(frozen=True, eq=False)
class Op(Pattern):
    """The first output of a node. Inputs beyond those listed are free."""

    ops: tuple[str, ...]
    inputs: tuple[Pattern, ...]
    name: str = ""

    def named(self, name: str) -> Self:
        return replace(self, name=name)

    @cached_property
    def kinds(self) -> frozenset[str]:
        return frozenset(self.ops)


def one_of(*ops: str) -> Callable[..., Op]:
    def pattern(*inputs: Pattern | float) -> Op:
        return Op(ops, tuple(i if isinstance(i, Pattern) else Scalar("", i) for i in inputs))

    return pattern


class _Operators:
    def __getattr__(self, op: str) -> Callable[..., Op]:
        return one_of(op)


P = _Operators()


def scaled(value: Pattern, factor: float) -> Pattern:
    return value * factor | value / (1 / factor)


def product(a: Pattern, b: Pattern, factor: float) -> Pattern:
    """a * b * factor, however it is bracketed."""
    return scaled(a * b, factor) | scaled(a, factor) * b | a * scaled(b, factor)


@dataclass(frozen=True)
class Match:
    values: dict[str, Value] = field(default_factory=dict)
    nodes: tuple[Node, ...] = ()  # the root first

    def __getitem__(self, name: str) -> Value:
        return self.values[name]

    def get(self, name: str) -> Value | None:
        return self.values.get(name)

    def node(self, name: str) -> Node:
        node = self.values[name].producer
        assert node is not None
        return node

    @property
    def root(self) -> Node:
        return self.nodes[0]


class Matcher:
    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._furthest: tuple[Match, Callable[[], str], Value | None] | None = None

    def near_miss(self) -> Refusal | None:
        """The failure that got furthest, if it got past the root."""
        if self._furthest is None:
            return None
        match, describe, value = self._furthest
        return Refusal(Cause.MISMATCH, describe(), [value], match.nodes)

    def _fail(self, match: Match, value: Value | None, describe: Callable[[], str]) -> None:
        if len(match.nodes) > (len(self._furthest[0].nodes) if self._furthest else 1):
            self._furthest = match, describe, value

    def matches(
        self, pattern: Pattern, value: Value | None, match: Match, user: Node | None
    ) -> Iterator[Match]:
        if value is None:
            self._fail(match, None, lambda: f"{user} lacks an input")
        elif isinstance(pattern, Either):
            for choice in pattern.choices:
                yield from self.matches(choice, value, match, user)
        elif isinstance(pattern, Op):
            yield from self._node(pattern, value, match, user)
        elif isinstance(pattern, Any) and self._accepts(pattern, value, match, user):
            yield from self._bind(pattern.name, value, match, user)

    def _accepts(self, pattern: Any, value: Value, match: Match, user: Node | None) -> bool:
        if isinstance(pattern, Const) and value.tensor is None:
            self._fail(match, value, lambda: f"{user} reads {value}, which is not a constant")
            return False
        if not isinstance(pattern, Scalar):
            return True
        number, rank = self._facts.scalar(value), self._facts[value].rank or 0
        wanted = pattern.number
        if number is None or (
            wanted is not None and not math.isclose(number, wanted, rel_tol=self._rounding(value))
        ):
            needed = "a single number" if wanted is None else f"{wanted:.6g}"
            found = value if number is None else f"{number:.6g}"
            self._fail(
                match, value, lambda: f"{user} reads {found} where the pattern needs {needed}"
            )
            return False
        others = [self._facts[v].rank or 0 for v in user.operands if v is not value] if user else []
        if rank > max(others, default=0):
            self._fail(match, value, lambda: f"{value} may add axes to the result of {user}")
            return False
        return True

    @staticmethod
    def _rounding(value: Value) -> float:
        return 1e-3 if value.tensor and value.tensor.nbytes < 4 else 2e-6

    def _bind(self, name: str, value: Value, match: Match, user: Node | None) -> Iterator[Match]:
        bound = match.values.get(name)
        if not name or bound is value:
            yield match
        elif bound is None:
            yield Match({**match.values, name: value}, match.nodes)
        else:
            self._fail(
                match, value, lambda: f"{user} reads {value} where the pattern needs {bound}"
            )

    def _node(self, pattern: Op, value: Value, match: Match, user: Node | None) -> Iterator[Match]:
        node = value.producer
        if node is None or node.kind not in pattern.kinds or node.outputs[0] is not value:
            wanted = " or ".join(op.rpartition("::")[2] for op in pattern.ops[:3])
            self._fail(
                match,
                value,
                lambda: f"{user} reads {node or value} where the pattern needs a {wanted}",
            )
            return
        if match.nodes and node.graph is not match.root.graph:
            self._fail(match, value, lambda: f"{node} lies outside the body that holds {user}")
            return
        if node not in match.nodes:
            match = Match(match.values, (*match.nodes, node))
        orders = [node.inputs, node.inputs[::-1]] if node.kind in _COMMUTATIVE else [node.inputs]
        for named in self._bind(pattern.name, value, match, user):
            for inputs in orders:
                yield from self._inputs(pattern.inputs, inputs, named, node)

    def _inputs(
        self,
        patterns: tuple[Pattern, ...],
        values: tuple[Value | None, ...],
        match: Match,
        user: Node,
    ) -> Iterator[Match]:
        if not patterns:
            yield match
            return
        for partial in self.matches(patterns[0], values[0] if values else None, match, user):
            yield from self._inputs(patterns[1:], values[1:], partial, user)


def describe(match: Match) -> str:
    return listing((node.op for node in sorted(match.nodes, key=lambda node: node.rank)), 6)
