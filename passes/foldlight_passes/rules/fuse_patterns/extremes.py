"""A fusion that recognizes a Clip which is spelled with Max and Min."""

from __future__ import annotations

import math

from foldlight_passes.data.causes import Cause
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.model.tensor import FLOAT16, FLOATS
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.patterns.fusion import fuses
from foldlight_passes.rewrite.patterns.language import Any, Either, Op, Pattern, Scalar, one_of
from foldlight_passes.rewrite.patterns.match import Match
from foldlight_passes.rewrite.rule import Refusal
from foldlight_passes.rules.fuse_patterns.clipping import Limits, clipped_twice, limits_of

_extreme = one_of("Max", "Min")
_clip = one_of("Relu", "Clip")


def _limited(value: Pattern, limit: str) -> list[Op]:
    """Describe a Max or Min of the value and one number, in either order."""
    return [_extreme(value, Scalar(limit)), _extreme(Scalar(limit), value)]


def _any_of(nodes: list[Op]) -> Pattern:
    return Either(tuple(nodes))


_by_extreme = _any_of([node.named("inner") for node in _limited(Any("x"), "inner limit")])
_by_clip = _clip(Any("x")).named("inner")


@fuses(_any_of(_limited(_by_extreme | _by_clip, "outer limit")) | _clip(_by_extreme), exact=True)
def extremes_to_clip(match: Match, facts: Facts) -> Value | Refusal:
    """Min(Max(x, low), high) is Clip(x, low, high), and so is Max(Min(x, high), low).

    One of the two may be a Relu or a Clip already, as in Min(Relu(x), 6).
    """
    data = match["x"]
    if facts[data].dtype == FLOAT16:
        return Refusal(Cause.NO_GAIN, "onnxruntime clips float16 more slowly than it compares it")
    inner = _limits(match.node("inner"), match.get("inner limit"), data, facts)
    if isinstance(inner, Refusal):
        return inner
    outer = _limits(match.root, match.get("outer limit"), data, facts)
    if isinstance(outer, Refusal):
        return outer
    return clipped_twice(data, inner, outer, match.root.opset, facts)


def _limits(node: Node, limit: Value | None, data: Value, facts: Facts) -> Limits | Refusal:
    if limit is None:
        return limits_of(node, facts)
    number = facts.scalar(limit)
    if (
        len(node.inputs) != 2
        or facts[limit].dtype not in FLOATS
        or number is None
        or math.isnan(number)
    ):
        reason = f"{node} does not just compare floats with one number"
        return Refusal(Cause.CONDITION, reason, [node])
    if (facts[limit].rank or 0) > (facts[data].rank or 0):
        return Refusal(Cause.CONDITION, f"{limit} may add axes to {data} by broadcasting", [limit])
    return Limits(number, math.inf) if node.op == "Max" else Limits(-math.inf, number)
