"""Reads the limits of a Relu or Clip, for the fusions that absorb one."""

from __future__ import annotations

import math
from typing import NamedTuple

import ml_dtypes

from foldlight_passes.data.causes import Cause
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.model.tensor import FLOAT16, FLOATS, numpy_dtype
from foldlight_passes.rewrite.build import constant, op
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.rule import Refusal

LIMITS_ARE_INPUTS_SINCE = 11  # the opset; before it, they are attributes


class Limits(NamedTuple):
    """The least and the greatest result of a Relu or Clip."""

    low: float
    high: float

    def clip(self, number: float) -> float:
        return min(max(number, self.low), self.high)


def largest_number(dtype: int) -> float:
    """Give the largest finite number of a floating-point type."""
    return float(ml_dtypes.finfo(numpy_dtype(dtype)).max)  # type: ignore[no-untyped-call]


def limits_of(node: Node, facts: Facts) -> Limits | Refusal:
    """Read the limits of a Relu or Clip on floats.

    A limit that is left out is the type's largest number, so even such a Clip changes infinity.
    """
    dtype = facts[node.output].dtype
    if dtype not in FLOATS:
        return Refusal(Cause.CONDITION, f"the input of {node} is not of a floating-point type")
    if node.op == "Relu":
        return Limits(0.0, math.inf)
    largest = largest_number(dtype)
    if node.opset < LIMITS_ARE_INPUTS_SINCE:
        low = node.attr("min", -largest)
        high = node.attr("max", largest)
    else:
        low = facts.scalar(node.input(1)) if node.input(1) else -largest
        high = facts.scalar(node.input(2)) if node.input(2) else largest
    if low is None or high is None or not low <= high:  # NaN fails the comparison too
        reason = f"the limits of {node} are not constants with the lower one first"
        return Refusal(Cause.NOT_CONSTANT, reason, node.inputs[1:])
    return Limits(float(low), float(high))


def clipped_twice(
    data: Value, inner: Limits, outer: Limits, opset: int, facts: Facts
) -> Value | Refusal:
    """Build the one Clip that limits the data first in one way and then in the other."""
    low = outer.clip(inner.low)
    high = outer.clip(inner.high)
    dtype = facts[data].dtype
    if dtype not in FLOATS:
        return Refusal(Cause.UNKNOWN_SHAPE, f"the type of {data} is not known", [data])
    if dtype == FLOAT16 and largest_number(FLOAT16) in (-low, high):
        reason = "onnxruntime often clips float16 as float32, where an omitted limit is larger"
        return Refusal(Cause.EVALUATORS_DISAGREE, reason)
    if opset < LIMITS_ARE_INPUTS_SINCE:
        return op.Clip(data, min=low, max=high)
    return op.Clip(data, constant(low, dtype), constant(high, dtype))
