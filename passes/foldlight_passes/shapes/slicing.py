"""Reading Slice and Split nodes, for the analysis and the rules alike."""

from __future__ import annotations

from typing import NamedTuple

from foldlight_passes.model.graph import Node
from foldlight_passes.shapes import dims
from foldlight_passes.shapes.dims import LONGEST, Dim, bounds
from foldlight_passes.shapes.fact import Inputs, axis_in, int_list


class Cut(NamedTuple):
    """What a Slice asks of one axis, as written."""

    start: Dim | None
    stop: Dim | None
    step: Dim | None


class Span(NamedTuple):
    """The positions start, start + step, ... of one axis."""

    start: Dim
    length: Dim
    step: int = 1


def cuts(node: Node, inputs: Inputs) -> dict[int, Cut] | None:
    """By axis; None if it is not known which axes the Slice cuts."""
    rank = inputs[0].rank
    if node.opset < 10:
        starts, stops, steps = node.attr("starts"), node.attr("ends"), None
    else:
        starts, stops, steps = inputs[1].elements, inputs[2].elements, inputs.at(4).elements
    axes = int_list(node, inputs, "axes", 3)
    if rank is None or axes is None or (not axes and starts is None):
        return None
    axes = axes or tuple(range(len(starts)))
    unknown = [None] * len(axes)
    strides = (steps or unknown) if node.input(4) else [1] * len(axes)
    rows = zip(axes, starts or unknown, stops or unknown, strides, strict=True)
    return {axis_in(axis, rank): Cut(*cut) for axis, *cut in rows}


def span(cut: Cut, length: Dim) -> Span | None:
    """The positions that a cut takes from an axis of this length."""
    start, stop, step = cut
    if start is None or stop is None or not isinstance(step, int) or step == 0:
        return None
    if step > 0:
        first, end = _position(start, length, 0, length), _position(stop, length, 0, length)
    elif bounds(stop)[1] >= LONGEST and isinstance(stop, int):
        return None  # onnxruntime reads a huge end as "back to the start"; the standard does not
    else:
        first, end = (
            _position(start, length, 0, length - 1),
            _position(stop, length, -1, length - 1),
        )
    if first is None or end is None:
        return None
    count = dims.ceil_divide(end - first if step > 0 else first - end, abs(step))
    ordered = step > 0 and dims.at_most(first, end)
    return Span(first, count if ordered else dims.maximum(count, 0), step)


def _position(index: Dim, length: Dim, low: Dim, high: Dim) -> Dim | None:
    least, most = bounds(index)
    if least >= LONGEST or index == length:
        return high
    if most <= -LONGEST:
        return dims.minimum(low, high)
    if least < 0 <= most:
        return None
    if most < 0:
        index = dims.maximum(index + length, low)
        return index if high == length else dims.minimum(index, high)
    return dims.minimum(index, high)


def split_sizes(node: Node, inputs: Inputs) -> tuple[Dim, ...] | None:
    if node.input(1) is not None:
        return inputs[1].elements
    if sizes := node.attr("split"):
        return tuple(sizes)
    shape, parts = inputs[0].shape, len(node.outputs)
    if shape is None:
        return None
    length = shape[axis_in(node.attr("axis", 0), len(shape))]
    if node.opset < 18:
        return (dims.floor_divide(length, parts),) * parts
    each = dims.ceil_divide(length, parts)
    return (*[each] * (parts - 1), length - each * (parts - 1))
