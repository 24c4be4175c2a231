"""A rule that joins two Slices by their bounds alone, so that it needs no lengths."""

from __future__ import annotations

from foldlight_passes.data.causes import Cause
from foldlight_passes.model.graph import Node
from foldlight_passes.rewrite.build import sliced
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.rule import (
    NO_MATCH,
    Outcome,
    Refusal,
    only_for,
    producer,
    replace,
    rule,
)
from foldlight_passes.shapes import slicing
from foldlight_passes.shapes.dims import LONGEST

_Bounds = tuple[int, int, int]  # start, stop and step
_EVERYTHING = (0, LONGEST, 1)


@rule("Slice")
def merge_slices(node: Node, facts: Facts) -> Outcome:
    """Two Slices with constant bounds are one, even where the lengths are open.

    x[1:][:, 2:] is x[1:, 2:], and x[1:-1][1:-1] is x[2:-2].
    """
    inner = producer(node.operand(), "Slice")
    if inner is None:
        return NO_MATCH
    first = _constant_bounds(inner, facts)
    second = _constant_bounds(node, facts)
    if first is None or second is None:
        reason = "the bounds of both Slices must be constants, and the rank must be known"
        return Refusal(Cause.NOT_CONSTANT, reason, [inner])
    if refusal := only_for(inner.output, node):
        return refusal
    merged = first | second
    for axis in first.keys() & second.keys():
        bounds = _in_a_row(first[axis], second[axis])
        if bounds is None:
            reason = f"what the two take from axis {axis} together depends on its length"
            return Refusal(Cause.SYMBOLIC_DIM, reason, [inner])
        merged[axis] = bounds
    new = sliced(inner.operand(), dict(sorted(merged.items())), node.opset)
    assert new is not None  # in an opset that has no steps, these two had none either
    return replace(node, new, f"Merged {inner} and {node} into one Slice.", [inner])


def _constant_bounds(node: Node, facts: Facts) -> dict[int, _Bounds] | None:
    cuts = slicing.cuts(node, facts.inputs(node))
    if not cuts:
        return None
    bounds = {}
    for axis, (start, stop, step) in cuts.items():
        if not (isinstance(start, int) and isinstance(stop, int) and isinstance(step, int)):
            return None
        bounds[axis] = (start, stop, step)
    return bounds


def _in_a_row(first: _Bounds, second: _Bounds) -> _Bounds | None:
    """Join two cuts of one axis, if one cut does the same at every length."""
    start, stop, step = first
    next_start, next_stop, next_step = second
    if (start, min(stop, LONGEST), step) == _EVERYTHING:
        return second
    if (next_start, min(next_stop, LONGEST), next_step) == _EVERYTHING:
        return first
    if (
        step != 1
        or next_step < 1
        or min(start, next_start) < 0
        or max(start, next_start) >= LONGEST
    ):
        return None
    if next_stop >= LONGEST:
        new_stop = stop
    elif stop >= LONGEST and next_stop < 0:
        new_stop = next_stop
    elif stop < 0 and next_stop < 0:  # both count from the end
        new_stop = max(stop + next_stop, -LONGEST)
    elif stop >= 0 and next_stop >= 0:
        new_stop = min(stop, start + next_stop)
    else:
        return None
    return start + next_start, new_stop, next_step
