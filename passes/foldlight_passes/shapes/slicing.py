"""Reads Slice and Split nodes, for the analysis and the rules alike."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from foldlight_passes.model.graph import Node
from foldlight_passes.shapes import dims
from foldlight_passes.shapes.arguments import axis_in, int_list
from foldlight_passes.shapes.dims import LONGEST, Dim, bounds
from foldlight_passes.shapes.errors import InvalidInputs
from foldlight_passes.shapes.fact import Inputs


class Cut(NamedTuple):
    """What a Slice asks of one axis, as it is written. None stands for what is not known."""

    start: Dim | None
    stop: Dim | None
    step: Dim | None


class Span(NamedTuple):
    """The `length` positions start, start + step, ... of one axis."""

    start: Dim
    length: Dim
    step: int = 1


def cuts(node: Node, inputs: Inputs) -> dict[int, Cut] | None:
    """Return the cut of each axis that a Slice names, or None if those axes are not known."""
    rank = inputs[0].rank
    starts: Sequence[Dim | None] | None
    stops: Sequence[Dim | None] | None
    if node.opset < 10:
        starts = node.attr("starts")
        stops = node.attr("ends")
    else:
        starts = inputs[1].elements
        stops = inputs[2].elements
    axes = int_list(node, inputs, "axes", 3)
    if rank is None or axes is None:
        return None
    if not axes:
        if starts is None:
            return None
        axes = tuple(range(len(starts)))
    unknown = [None] * len(axes)
    starts = starts or unknown
    stops = stops or unknown
    steps: Sequence[Dim | None] = [1] * len(axes)
    if node.input(4):
        steps = inputs[4].elements or unknown
    if not len(axes) == len(starts) == len(stops) == len(steps):
        raise InvalidInputs("its starts, ends, axes and steps must be lists of the same length")
    return {
        axis_in(axis, rank): Cut(start, stop, step)
        for axis, start, stop, step in zip(axes, starts, stops, steps, strict=True)
    }


def span(cut: Cut, length: Dim) -> Span | None:
    """Return the positions that a cut takes from an axis of this length, if they are known."""
    start, stop, step = cut
    if start is None or stop is None or not isinstance(step, int) or step == 0:
        return None
    if step > 0:
        return _forward_span(start, stop, step, length)
    return _backward_span(start, stop, step, length)


def _forward_span(start: Dim, stop: Dim, step: int, length: Dim) -> Span | None:
    first = _position(start, length, low=0, high=length)
    end = _position(stop, length, low=0, high=length)
    if first is None or end is None:
        return None
    if start == 0 and end == length:  # no length is negative, though `n - 2` may look as if
        return Span(0, dims.ceil_divide(length, step), step)
    count = dims.ceil_divide(end - first, step)
    if not dims.at_most(first, end):
        count = dims.maximum(count, 0)
    return Span(first, count, step)


def _backward_span(start: Dim, stop: Dim, step: int, length: Dim) -> Span | None:
    if isinstance(stop, int) and stop >= LONGEST:
        return None  # onnxruntime reads a huge end as "back to the start"; the standard does not
    first = _position(start, length, low=0, high=length - 1)
    end = _position(stop, length, low=-1, high=length - 1)
    if first is None or end is None:
        return None
    count = dims.ceil_divide(first - end, -step)
    return Span(first, dims.maximum(count, 0), step)


def _position(index: Dim, length: Dim, low: Dim, high: Dim) -> Dim | None:
    """Count a negative index from the end, then clamp it to [low, high], as Slice does."""
    least, most = bounds(index)
    if least >= LONGEST or index == length:
        return high
    if most <= -LONGEST:
        return dims.minimum(low, high)
    if least >= 0:
        return dims.minimum(index, high)
    if most > 0:
        return None  # it counts from the front in some runs, and from the end in others
    position = dims.maximum(index + length, low)
    if high != length:
        position = dims.minimum(position, high)
    if most == 0:  # as in x[-n:], which is all of x if n is 0
        return dims.select(dims.equal(-index, 0), dims.minimum(0, high), position)
    return position


def split_sizes(node: Node, inputs: Inputs) -> tuple[Dim, ...] | None:
    """Return the length of each part of a Split, or None if they are not known."""
    if node.input(1) is not None:
        return inputs[1].elements
    if sizes := node.attr("split"):
        return tuple(sizes)
    shape = inputs[0].shape
    if shape is None:
        return None
    length = shape[axis_in(node.attr("axis", 0), len(shape))]
    parts = len(node.outputs)
    if node.opset < 18:
        return (dims.floor_divide(length, parts),) * parts
    # From opset 18 on the parts need not come out even. The last one is then shorter.
    each = dims.ceil_divide(length, parts)
    last = length - each * (parts - 1)
    return (each,) * (parts - 1) + (last,)
