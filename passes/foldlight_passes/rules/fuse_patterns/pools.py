"""A fusion in which a pool takes over the Pad before it."""

from __future__ import annotations

import math

from foldlight_passes.data.causes import Cause
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.model.tensor import FLOATS
from foldlight_passes.rewrite.build import rebuilt
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.patterns.fusion import fuses
from foldlight_passes.rewrite.patterns.language import Any, P, one_of
from foldlight_passes.rewrite.patterns.match import Match
from foldlight_passes.rewrite.rule import Refusal, producer
from foldlight_passes.rules.fuse_patterns.clipping import limits_of
from foldlight_passes.rules.fuse_patterns.padding import fill_of_pad, joined_pads, own_pads
from foldlight_passes.shapes import dims

_padded = P.Pad(Any("x")).named("pad")


@fuses(one_of("AveragePool", "LpPool")(_padded))
def pad_into_average_pool(match: Match, facts: Facts) -> Value | Refusal:
    """A Pad of zeros becomes the `pads` of the next AveragePool or LpPool.

    The AveragePool must then count its pads when it divides.
    """
    pool = match.root
    pad = match.node("pad")
    if fill_of_pad(pad, facts) != 0:
        return Refusal(Cause.CONDITION, f"{pad} pads with something other than zeros", [pad])
    is_average = pool.op == "AveragePool"
    if is_average and any(own_pads(pool)) and not pool.attr("count_include_pad"):
        reason = f"{pool} counts the zeros of {pad}, but not its own pads"
        return Refusal(Cause.CONDITION, reason, [pad])
    pads = _pads_for_pool(pad, pool, facts)
    if isinstance(pads, Refusal):
        return pads
    counts_pads = 1 if is_average else None
    return rebuilt(pool, match["x"], pads=pads, auto_pad=None, count_include_pad=counts_pads)


@fuses(P.MaxPool(_padded), exact=True)
def pad_into_max_pool(match: Match, facts: Facts) -> Value | Refusal:
    """A Pad becomes the `pads` of the next MaxPool, if what it adds is never above the data.

    That holds for minus infinity, and for zeros after a Relu.
    """
    pool = match.root
    pad = match.node("pad")
    fill = fill_of_pad(pad, facts)
    if fill is None or not fill <= _least_element(match["x"], facts):
        reason = f"what {pad} adds may be greater than the data, and a MaxPool ignores its own pads"
        return Refusal(Cause.CONDITION, reason, [pad])
    if len(pool.results) > 1:
        return Refusal(Cause.CONDITION, f"the indices of {pool} count the added elements too")
    pads = _pads_for_pool(pad, pool, facts)
    if isinstance(pads, Refusal):
        return pads
    return rebuilt(pool, match["x"], pads=pads, auto_pad=None)


def _least_element(value: Value, facts: Facts) -> float:
    clip = producer(value, "Relu", "Clip")
    if clip and facts[value].dtype in FLOATS:
        limits = limits_of(clip, facts)
        if not isinstance(limits, Refusal):
            return limits.low
    return -math.inf


def _pads_for_pool(pad: Node, pool: Node, facts: Facts) -> list[int] | Refusal:
    """Join the pads. Every window must still hold an element of the data."""
    pads = joined_pads(pad, pool, facts)
    if isinstance(pads, Refusal):
        return pads
    if pool.attr("ceil_mode") or any(step != 1 for step in pool.attr("dilations", ())):
        reason = (
            f"{pool} rounds its size up or has gaps in its window, so its pads work differently"
        )
        return Refusal(Cause.CONDITION, reason)
    kernel = pool.attr("kernel_shape")
    shape = facts[pad.operand()].shape
    for axis, size in enumerate(kernel):
        before = pads[axis]
        after = pads[axis + len(kernel)]
        may_be_empty = shape is None or not dims.at_most(1, shape[2 + axis])
        widest = before + after if may_be_empty else max(before, after)
        if widest >= size:
            return Refusal(
                Cause.CONDITION, f"a window of {pool} could hold nothing but pads", [pad]
            )
    return pads
