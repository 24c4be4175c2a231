"""Inference for operators that move, pick or repeat elements.

Where the elements are tracked, numpy does the same to an array of them (`Fact.grid`).
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from foldlight_passes.model.graph import Node
from foldlight_passes.model.tensor import Array
from foldlight_passes.shapes import slicing
from foldlight_passes.shapes.arguments import axis_in, padding, permutation
from foldlight_passes.shapes.dims import Dim
from foldlight_passes.shapes.drafts import Draft, Result, unknown_lengths
from foldlight_passes.shapes.errors import InvalidInputs
from foldlight_passes.shapes.fact import Inputs, Shape, all_ints, broadcast_shapes, is_small
from foldlight_passes.shapes.operators.registry import infers


@infers("Transpose")
def transpose(node: Node, inputs: Inputs) -> Result:
    data = inputs[0]
    perm = permutation(node, data.rank)
    if perm is None:
        return Draft(data.dtype)
    if data.shape is None:
        return Draft(data.dtype, unknown_lengths(len(perm)))
    shape = [data.shape[axis] for axis in perm]
    grid = data.grid()
    return Draft(data.dtype, shape, None if grid is None else grid.transpose(perm))


@infers("Concat")
def concat(node: Node, inputs: Inputs) -> Result:
    dtype = inputs.shared_dtype()
    shapes = [fact.shape for fact in inputs if fact.shape is not None]
    if not shapes:
        return Draft(dtype)
    axis = axis_in(node.attr("axis"), len(shapes[0]))
    shape = _shared_lengths(shapes)
    if len(shapes) == len(inputs):
        shape[axis] = sum(part[axis] for part in shapes)
    else:
        shape[axis] = None
    if any(fact.elements is None for fact in inputs):
        return Draft(dtype, shape)
    if len(shape) == 1:  # the common case, and faster without numpy
        return Draft(dtype, shape, [element for fact in inputs for element in fact.elements or ()])
    grids = [np.asarray(fact.grid()) for fact in inputs]
    return Draft(dtype, shape, np.concatenate(grids, axis))


def _shared_lengths(shapes: list[Shape]) -> list[Dim | None]:
    """Return one length for each axis of the parts of a Concat: a number, if any part has one."""
    # onnxruntime lets an empty input have any shape, so such a one says nothing about the rest.
    first, *others = [shape for shape in shapes if 0 not in shape] or shapes
    lengths: list[Dim | None] = list(first)
    for shape in others:
        if len(shape) != len(first):
            raise InvalidInputs(f"they must have one rank, but have {len(first)} and {len(shape)}")
        for axis, length in enumerate(shape):
            if isinstance(length, int) and not isinstance(lengths[axis], int):
                lengths[axis] = length
    return lengths


@infers("Split")
def split(node: Node, inputs: Inputs) -> list[Result]:
    data = inputs[0]
    sizes = slicing.split_sizes(node, inputs)
    if data.shape is None:
        return [Draft(data.dtype)] * len(node.outputs)
    axis = axis_in(node.attr("axis", 0), len(data.shape))
    before = data.shape[:axis]
    after = data.shape[axis + 1 :]
    if sizes is None:
        return [Draft(data.dtype, [*before, None, *after])] * len(node.outputs)
    grid = data.grid()
    parts: Sequence[Array | None] = [None] * len(sizes)
    if grid is not None and all_ints(sizes) and sum(sizes) == grid.shape[axis]:
        boundaries = np.cumsum(sizes)[:-1]
        parts = np.split(grid, boundaries, axis)
    return [
        Draft(data.dtype, [*before, size, *after], part)
        for size, part in zip(sizes, parts, strict=True)
    ]


@infers("Slice")
def slice_(node: Node, inputs: Inputs) -> Result:
    data = inputs[0]
    cuts = slicing.cuts(node, inputs)
    if data.shape is None or cuts is None:
        return Draft(data.dtype, unknown_lengths(data.rank))
    shape: list[Dim | None] = list(data.shape)
    grid = data.grid()
    for axis, cut in cuts.items():
        span = slicing.span(cut, data.shape[axis])
        shape[axis] = None if span is None else span.length
        grid = _take_span(grid, span, axis)
    return Draft(data.dtype, shape, grid)


def _take_span(grid: Array | None, span: slicing.Span | None, axis: int) -> Array | None:
    if grid is None or span is None:
        return None
    start, length, step = span
    if not isinstance(start, int) or not isinstance(length, int):
        return None
    return grid.take([start + index * step for index in range(length)], axis)


@infers("Gather")
def gather(node: Node, inputs: Inputs) -> Result:
    data, indices = inputs
    if data.shape is None or indices.shape is None:
        return Draft(data.dtype)
    axis = axis_in(node.attr("axis"), len(data.shape))
    shape = data.shape[:axis] + indices.shape + data.shape[axis + 1 :]
    grid = data.grid()
    picks = indices.ints
    if grid is None or picks is None or not is_small(shape):
        return Draft(data.dtype, shape)
    if not picks:
        return Draft(data.dtype, shape, [])
    try:
        return Draft(data.dtype, shape, grid.take(picks, axis))
    except IndexError:
        raise InvalidInputs(
            f"it picks {list(picks)} from an axis of length {data.shape[axis]}"
        ) from None


@infers("Expand")
def expand(node: Node, inputs: Inputs) -> Result | None:
    data = inputs[0]
    shape = broadcast_shapes([data.shape, inputs[1].elements])
    if shape is None:
        return None
    grid = data.grid()
    if grid is not None and is_small(shape):
        return Draft(data.dtype, shape, np.broadcast_to(grid, shape))
    return Draft(data.dtype, shape)


@infers("Tile")
def tile(node: Node, inputs: Inputs) -> Result | None:
    data = inputs[0]
    repeats = inputs[1].elements
    if data.shape is None or repeats is None or node.opset < 6:
        return None
    if len(repeats) != len(data.shape):
        raise InvalidInputs(f"it needs one repeat count for each axis of {data}")
    shape = [length * count for length, count in zip(data.shape, repeats, strict=True)]
    return Draft(data.dtype, shape)


@infers("Pad")
def pad(node: Node, inputs: Inputs) -> Result:
    data = inputs[0]
    pads = padding(node, inputs)
    if data.shape is None or pads is None:
        return Draft(data.dtype, unknown_lengths(data.rank))
    shape = []
    for length, (before, after) in zip(data.shape, pads, strict=True):
        shape.append(length + before + after)
    return Draft(data.dtype, shape)
