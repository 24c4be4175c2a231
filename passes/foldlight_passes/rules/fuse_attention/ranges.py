"""Works out which numbers a float32 mask can hold, from how it is computed."""

from __future__ import annotations

import math
from functools import reduce
from typing import NamedTuple

import numpy as np
from onnx import numpy_helper

from foldlight_passes.model.graph import Node, Value
from foldlight_passes.model.tensor import BOOL, FLOAT, INT32, INT64, Array
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.rule import producer
from foldlight_passes.rules.fuse_attention.layouts import MOVES

LOWEST = float(np.finfo(np.float32).min)
_DEEPEST = 16  # nodes behind the mask
_LARGEST_INTEGER = 2.0**63
# These give only elements of their first input.
_SELECTING = MOVES | {"Expand", "Tile", "Slice", "Gather", "GatherND", "GatherElements"}


class Range(NamedTuple):
    """Each element lies from `low` to `high`, or may be minus infinity. No element is NaN."""

    low: float = math.inf  # above `high`, if no element is finite
    high: float = -math.inf
    has_minus_infinity: bool = False

    def union(self, other: Range) -> Range:
        return Range(
            min(self.low, other.low),
            max(self.high, other.high),
            self.has_minus_infinity or other.has_minus_infinity,
        )


ZERO = Range(0.0, 0.0)


def range_of(value: Value, facts: Facts, depth: int = _DEEPEST) -> Range | None:
    """Give None if the value may hold anything."""
    if value.id and value.tensor:
        return facts.shared(_range_of_constant, value)
    if value.tensor:
        return _range_of_constant(facts, value)
    node = value.producer
    if node is None or not depth:
        return None
    if node.kind in _SELECTING:
        return range_of(node.operand(), facts, depth - 1)
    if node.kind == "Cast":
        return _range_of_cast(node, facts, depth)
    if node.kind == "ConstantOfShape":
        fill = node.attributes.get("value")
        return ZERO if fill is None else _range_of_array(numpy_helper.to_array(fill.t))
    if node.kind == "Trilu":
        kept = range_of(node.operand(), facts, depth - 1)
        return kept and kept.union(ZERO)
    if node.kind not in ("Where", "Concat", "Add", "Sub", "Mul"):
        return None
    operands = _choices(node, facts) if node.kind == "Where" else node.operands
    parts = []
    for operand in operands:
        part = range_of(operand, facts, depth - 1)
        if part is None:
            return None
        parts.append(part)
    if node.kind in ("Where", "Concat"):
        return reduce(Range.union, parts)
    return _range_of_arithmetic(node.kind, *parts)


def _choices(where: Node, facts: Facts) -> list[Value]:
    """List what a Where can choose. An exporter's default mask is one constant, expanded."""
    condition, if_true, if_false = where.operands
    while source := producer(condition, *_SELECTING):
        condition = source.operand()
    flags = facts.array(condition)
    if flags is not None and flags.all():
        return [if_true]
    if flags is not None and not flags.any():
        return [if_false]
    return [if_true, if_false]


def _range_of_constant(facts: Facts, value: Value) -> Range | None:
    data = facts.array(value)
    return None if data is None else _range_of_array(data)


def _range_of_array(data: Array) -> Range | None:
    if data.dtype != np.float32 or not np.all(data < math.inf):
        return None
    finite = data[np.isfinite(data)]
    return Range(
        low=float(finite.min(initial=math.inf)),
        high=float(finite.max(initial=-math.inf)),
        has_minus_infinity=finite.size < data.size,
    )


def _range_of_cast(cast: Node, facts: Facts, depth: int) -> Range | None:
    source = facts.predict(cast.operand()).dtype
    if source == BOOL:
        return Range(0.0, 1.0)
    if source in (INT32, INT64):
        return Range(-_LARGEST_INTEGER, _LARGEST_INTEGER)
    return range_of(cast.operand(), facts, depth - 1) if source == FLOAT else None


def _range_of_arithmetic(kind: str, a: Range, b: Range) -> Range | None:
    """Compute with the ends of the ranges. What overflows downwards is minus infinity."""
    if a.low > a.high or b.low > b.high:
        return None
    if kind == "Add":
        ends = [a.low + b.low, a.high + b.high]
    elif kind == "Sub":
        if b.has_minus_infinity:
            return None
        ends = [a.low - b.high, a.high - b.low]
    else:
        if (a.has_minus_infinity and b.low <= 0) or (b.has_minus_infinity and a.low <= 0):
            return None
        ends = [x * y for x in (a.low, a.high) for y in (b.low, b.high)]
    with np.errstate(over="ignore"):
        rounded = np.array([min(ends), max(ends)]).astype(np.float32)
    low, high = rounded.tolist()
    if high == math.inf:
        return None
    has_minus_infinity = a.has_minus_infinity or b.has_minus_infinity or low == -math.inf
    return Range(max(low, LOWEST), max(high, LOWEST), has_minus_infinity)
