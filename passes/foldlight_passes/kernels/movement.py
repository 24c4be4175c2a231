"""Injective operators as index arithmetic: where each element of a result is copied from."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from foldlight_passes.kernels.formulas import literal
from foldlight_passes.kernels.indices import Index, Position, reshaped, with_index
from foldlight_passes.kernels.plan import Buffer, Obstacle, Step
from foldlight_passes.model import schemas


class Source(NamedTuple):
    """An element of an operand, or a number written out. It is the one if `condition` holds."""

    data: Buffer | str
    position: Position = ()
    condition: str = ""  # the last source of a list needs none


# Reads an element of a tensor of indices, as an index on an axis of this length.
LookUp = Callable[[Buffer, Position, int], Index]


def sources(step: Step, result: Buffer, position: Position, look_up: LookUp) -> list[Source]:
    """List where the element at this position of a result may come from."""
    data = step.operands[0]
    if step.op in schemas.RESHAPING:
        return [Source(data, reshaped(position, result.shape, data.shape))]
    match step.op:
        case "Concat":
            return _concat(step, position)
        case "Pad":
            return _pad(step, position)
        case "Gather":
            origin = _gather(step, position, look_up)
        case "Slice":
            origin = _slice(step, position)
        case "Split":
            origin = _split(step, result, position)
        case "Tile":
            origin = tuple(at % length for at, length in zip(position, data.shape, strict=True))
        case "Transpose":
            order = step.node.attr("perm") or tuple(reversed(range(len(position))))
            origin = tuple(position[order.index(axis)] for axis in range(len(position)))
        case "DepthToSpace":
            origin = _depth_to_space(step, position)
        case "SpaceToDepth":
            origin = _space_to_depth(step, position)
        case _:
            raise Obstacle(f"Foldlight has no loop for {step.op}.")
    return [Source(data, origin)]


def _axis(step: Step) -> int:
    return int(step.node.attr("axis")) % len(step.operands[0].shape)


def _concat(step: Step, position: Position) -> list[Source]:
    axis = _axis(step)
    index = position[axis]
    found = []
    start = 0
    for part in step.operands:
        end = start + part.shape[axis]
        is_reached = start < end and start <= index.largest and index.offset < end
        if is_reached:
            origin = with_index(position, axis, index.minus(start, part.shape[axis]))
            found.append(Source(part, origin, condition=f"{index} < {end}"))
        start = end
    return found or [Source(literal(0, step.results[0].dtype))]  # in a branch that is never taken


def _gather(step: Step, position: Position, look_up: LookUp) -> Position:
    data, indices = step.operands
    axis = _axis(step)
    end = axis + len(indices.shape)
    index = look_up(indices, position[axis:end], data.shape[axis])
    return (*position[:axis], index, *position[end:])


def _slice(step: Step, position: Position) -> Position:
    shape = step.operands[0].shape
    starts = step.ints("starts", 1) or ()
    axes = step.ints("axes", 3) or range(len(starts))
    strides = step.ints("steps", 4) or [1] * len(starts)
    origin = list(position)
    for start, axis, stride in zip(starts, axes, strides, strict=True):
        length = shape[axis]
        first = min(max(start + length if start < 0 else start, 0), length - 1)
        index = position[axis] * abs(stride)
        if stride > 0:
            origin[axis] = index + first
        else:
            origin[axis] = Index.of(f"{first} - {index.operand}", length, index.depth)
    return tuple(origin)


def _split(step: Step, result: Buffer, position: Position) -> Position:
    if len(step.results) != len(step.node.outputs):
        raise Obstacle("Foldlight has no loop for a Split that leaves out a result.")
    axis = _axis(step)
    earlier = step.results[: step.results.index(result)]
    return with_index(position, axis, position[axis] + sum(part.shape[axis] for part in earlier))


def _pad(step: Step, position: Position) -> list[Source]:
    data = step.operands[0]
    pads = step.ints("pads", 1) or ()
    axes = step.ints("axes", 3) or range(len(position))
    mode = step.node.attr("mode")
    if min(pads, default=0) < 0:
        raise Obstacle("Foldlight has no loop for a Pad that cuts elements off.")
    origin = list(position)
    tests = []
    for axis, before, after in zip(axes, pads[: len(axes)], pads[len(axes) :], strict=True):
        index = position[axis]
        length = data.shape[axis]
        if not before and not after:
            continue
        if mode == "constant":
            origin[axis] = index.minus(before, length)
            tests.append(f"{before} <= {index} < {before + length}")
        else:
            expression = _padding_index(mode, f"{index} - {before}", length, max(before, after))
            origin[axis] = Index.of(expression, length, index.depth)
    inside = Source(data, tuple(origin), " and ".join(tests))
    if not tests:
        return [inside]
    if filling := step.input(2):
        return [inside, Source(filling, (Index(),) * len(filling.shape))]
    return [inside, Source(literal(step.node.attr("value", 0), data.dtype))]


def _padding_index(mode: str, shifted: str, length: int, width: int) -> str:
    last = length - 1
    if mode == "edge":
        return f"min(max({shifted}, 0), {last})"
    if mode == "wrap":
        return f"({shifted}) % {length}"
    if mode == "reflect" and width < length:
        return f"{last} - abs({last} - abs({shifted}))"
    raise Obstacle("Foldlight has no loop for a Pad in this mode, with padding this wide.")


def _depth_to_space(step: Step, position: Position) -> Position:
    size = int(step.node.attr("blocksize"))
    batch, channel, row, column = position
    in_block = row % size * size + column % size
    if step.node.attr("mode") == "CRD":
        depth = channel * (size * size) + in_block
    else:
        depth = in_block * step.results[0].shape[1] + channel
    return batch, depth, row // size, column // size


def _space_to_depth(step: Step, position: Position) -> Position:
    if step.node.attr("mode", "DCR") != "DCR":
        raise Obstacle("Foldlight has no loop for a SpaceToDepth in this mode.")
    size = int(step.node.attr("blocksize"))
    channels = step.operands[0].shape[1]
    batch, depth, row, column = position
    in_block = depth // channels
    return batch, depth % channels, row * size + in_block // size, column * size + in_block % size
