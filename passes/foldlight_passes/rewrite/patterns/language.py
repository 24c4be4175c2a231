"""Patterns as data: `(x - mean) / P.Sqrt(variance + epsilon)`.

A pattern describes one value, by the nodes that compute it. Add and Mul match their inputs in
either order.

    Any("x"), Const("w"), Scalar("s")     any value, any constant, a constant with one element
    P.Relu(x), x * 0.5                    the result of a node
    one_of("Relu", "Clip")(x)             the result of a node with one of these operators
    (x * y).named("product")              gives a name to the result of a node
    a | b                                 either of two patterns; the first is tried first
    optional(x + bias)                    this node, or only its first input
    P.Conv(x, w, Const("b") | OMITTED)    an input that the node may leave out
    P.Softmax(x, axis=-1)                 an attribute that must have this value
    P.Softmax(x, axis=Attribute("axis"))  an attribute that is captured
    x.shaped("batch", ..., 64)            a value with this shape
    P.Split(x).named("split").result(1)   another output than the first

A name stands for one thing wherever it occurs in a pattern. Values, attributes and dimensions
each have their own names.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from types import EllipsisType
from typing import Self

AttributeValue = int | float | str | tuple[int | float | str, ...] | None
# A name, a fixed length, None for any one axis, or `...` for any number of axes.
Dimension = str | int | EllipsisType | None


class Pattern:
    """A description of a value. Patterns never change, so fusions can share their parts."""

    def __add__(self, other: Pattern | float) -> Op:
        return P.Add(self, other)

    def __sub__(self, other: Pattern | float) -> Op:
        return P.Sub(self, other)

    def __mul__(self, other: Pattern | float) -> Op:
        return P.Mul(self, other)

    def __truediv__(self, other: Pattern | float) -> Op:
        return P.Div(self, other)

    def __or__(self, other: Pattern) -> Either:
        return Either((*self.alternatives, *other.alternatives))

    def shaped(self, *dimensions: Dimension) -> Shaped:
        """Require a shape. Axes with the same name must be known to have the same length."""
        if dimensions.count(...) > 1:
            raise ValueError("A shape can have `...` only once.")
        return Shaped(self, dimensions)

    @property
    def alternatives(self) -> tuple[Pattern, ...]:
        return (self,)

    @cached_property
    def producers(self) -> tuple[Op, ...] | None:
        """The nodes that can make a matching value, or None if it need not come from a node."""
        return None

    @cached_property
    def kinds(self) -> frozenset[str] | None:
        """The operators of `producers`."""
        if self.producers is None:
            return None
        return frozenset(kind for node in self.producers for kind in node.ops)


@dataclass(frozen=True, eq=False)
class Any(Pattern):
    """Any value."""

    name: str


@dataclass(frozen=True, eq=False)
class Const(Any):
    """Any constant."""


@dataclass(frozen=True, eq=False)
class Scalar(Const):
    """A constant with one element. It must be `number`, if given, up to its type's rounding."""

    number: float | None = None


class Omitted(Pattern):
    """An optional input that the node leaves out."""


OMITTED = Omitted()


@dataclass(frozen=True, eq=False)
class Either(Pattern):
    """A value that matches one of several patterns. They are tried in order."""

    choices: tuple[Pattern, ...]

    @property
    def alternatives(self) -> tuple[Pattern, ...]:
        return self.choices

    @cached_property
    def producers(self) -> tuple[Op, ...] | None:
        found: list[Op] = []
        for choice in self.choices:
            if choice.producers is None:
                return None
            found += choice.producers
        return tuple(found)


@dataclass(frozen=True, eq=False)
class Shaped(Pattern):
    """A value that matches `inner` and has these dimensions."""

    inner: Pattern
    dimensions: tuple[Dimension, ...]

    @cached_property
    def producers(self) -> tuple[Op, ...] | None:
        return self.inner.producers


@dataclass(frozen=True)
class Attribute:
    """What a pattern says about one attribute of a node.

    An attribute that the node leaves out has the default of the node's opset. Where the standard
    gives none, as for onnxruntime's own operators, it has `default`.
    """

    name: str = ""  # under which the match keeps its value
    among: tuple[AttributeValue, ...] = ()  # the values that are allowed; any if empty
    default: AttributeValue = None


@dataclass(frozen=True, eq=False)
class Op(Pattern):
    """The first output of a node. Inputs and attributes that are not listed may be anything."""

    ops: tuple[str, ...]
    inputs: tuple[Pattern, ...]
    attributes: dict[str, Attribute]
    name: str = ""

    def named(self, name: str) -> Self:
        """Give the result a name. `Match.node` finds the node by the same name."""
        return replace(self, name=name)

    def result(self, index: int, name: str = "") -> Result:
        """Describe output `index` of this node, and give it a name if one is needed."""
        if not self.name:
            raise ValueError("Name the node first, so that all its results come from one node.")
        return Result(self, index, name)

    @cached_property
    def producers(self) -> tuple[Op, ...]:
        return (self,)


@dataclass(frozen=True, eq=False)
class Result(Pattern):
    """One output of a node that has several."""

    node: Op
    index: int
    name: str

    @cached_property
    def producers(self) -> tuple[Op, ...]:
        return (self.node,)


def _as_pattern(operand: Pattern | float) -> Pattern:
    return operand if isinstance(operand, Pattern) else Scalar("", operand)


def _as_attribute(wanted: Attribute | AttributeValue | list[int]) -> Attribute:
    if isinstance(wanted, Attribute):
        return wanted
    if isinstance(wanted, list):
        return Attribute(among=(tuple(wanted),))
    return Attribute(among=(wanted,))


def one_of(*ops: str) -> Callable[..., Op]:
    """Give a function that describes a node of any of these operators, as `P.Relu` does for one."""

    def describe(*inputs: Pattern | float, **attributes: Attribute | AttributeValue) -> Op:
        stated = {name: _as_attribute(wanted) for name, wanted in attributes.items()}
        return Op(ops, tuple(map(_as_pattern, inputs)), stated)

    return describe


class _Operators:
    """The type of `P`: `P.Sqrt(x)` describes the result of a Sqrt whose input matches `x`."""

    def __getattr__(self, op: str) -> Callable[..., Op]:
        return one_of(op)


P = _Operators()


def optional(node: Op) -> Either:
    """Describe a node that may be missing. Its first input then takes its place.

    The form with the node is tried first. But an Add or Mul tries both forms on one input before
    it swaps its inputs, so write `a + b + c | a + c` if `c` could match the optional node too.
    """
    return node | node.inputs[0]


def scaled(value: Pattern, factor: float) -> Pattern:
    """Describe value * factor, written as a Mul or as a Div."""
    return value * factor | value / (1 / factor)


def product(a: Pattern, b: Pattern, factor: float) -> Pattern:
    """Describe a * b * factor, however it is bracketed."""
    return scaled(a * b, factor) | scaled(a, factor) * b | a * scaled(b, factor)
