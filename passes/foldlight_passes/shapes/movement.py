"""Inference for operators that move data, or read shapes. Symbolic elements move with it."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from foldlight_passes.model.graph import Node
from foldlight_passes.model.tensor import FLOAT, INT64, Tensor
from foldlight_passes.shapes import dims, slicing
from foldlight_passes.shapes.arithmetic import broadcast_shapes, select
from foldlight_passes.shapes.dims import Dim, bounds
from foldlight_passes.shapes.fact import (
    MAX_ELEMENTS,
    TRACKED,
    Draft,
    Fact,
    Inputs,
    Result,
    Shape,
    all_ints,
    axis_in,
    infers,
    int_list,
)


def _lengths(fact: Fact) -> list[None] | None:
    """The rank, at least, of a shape whose elements are unknown."""
    shape = fact.static_shape
    return [None] * shape[0] if shape and len(shape) == 1 and shape[0] <= MAX_ELEMENTS else None


def _is_small(shape: Shape) -> bool:
    return (
        all_ints(shape)
        and min(shape, default=0) >= 0
        and dims.product(shape) in range(MAX_ELEMENTS + 1)
    )


@infers("Shape")
def shape_of(node: Node, inputs: Inputs) -> Result:
    if inputs[0].shape is None:
        return Draft(INT64, [None])
    part = inputs[0].shape[node.attr("start", 0) : node.attr("end")]
    return Fact(INT64, (len(part),), part)


@infers("Size")
def size_of(node: Node, inputs: Inputs) -> Result:
    shape = inputs[0].shape
    return Draft(INT64, [], None if shape is None else [dims.product(shape)])


@infers("Reshape")
def reshape(node: Node, inputs: Inputs) -> Result | None:
    if node.opset < 5:
        return None
    data, target = inputs[0], inputs[1].elements
    if target is None:
        return Draft(data.dtype, _lengths(inputs[1]))
    shape = [
        _reshaped(target, axis, data.shape, node.attr("allowzero")) for axis in range(len(target))
    ]
    known = [dim for dim in shape if dim is not None]
    if -1 in target and len(known) == len(shape) - 1 and data.shape is not None:
        shape[target.index(-1)] = _remaining(data.shape, known)
    return Draft(data.dtype, shape, data.elements)


def _reshaped(target: Shape, axis: int, source: Shape | None, allow_zero: int) -> Dim | None:
    """One length of a Reshape's result. A zero, even a computed one, copies the input's."""
    wanted = target[axis]
    if bounds(wanted)[0] < 0 and not _is_one_of(wanted, source):
        return None
    if allow_zero or bounds(wanted)[0] > 0:
        return wanted
    if source is None:
        return None
    if axis >= len(source):
        return wanted  # a zero here has nothing to copy, and fails
    copied = source[axis]
    if wanted == 0 or wanted == copied:
        return copied
    if _vanishes_with(copied, wanted) or _zero_fails(target, axis, source):
        return wanted
    return select(dims.atom("equal", frozenset({wanted, 0}), (0, 1)), copied, wanted)


def _is_one_of(dim: Dim, shape: Shape | None) -> bool:
    return not isinstance(dim, int) and dim in (shape or ())


def _vanishes_with(copied: Dim, wanted: Dim) -> bool:
    """Whether `copied` is zero whenever `wanted` is."""
    multiple = dims.exact_quotient(wanted, copied)
    return isinstance(multiple, int) or dims.exact_quotient(copied, wanted) is not None


def _zero_fails(target: Shape, axis: int, source: Shape) -> bool:
    """Whether a zero at `axis` empties the input but not the result, so that the Reshape fails.

    This takes it that unrelated lengths are not zero together: see "Assumptions" in the docs.
    """
    if 0 in source:  # it is empty anyway, and the result may be as well
        return False
    wanted, others = target[axis], target[:axis] + target[axis + 1 :]
    if any(dim == -1 or dims.leaves(dim) & dims.leaves(wanted) for dim in others):
        return False
    others = tuple(source[i] for i, dim in enumerate(target) if dim == 0 and i < len(source))
    if any(dims.leaves(dim) & dims.leaves(wanted) for dim in (source[axis], *others)):
        return False
    return dims.exact_quotient(dims.product(source), wanted) is not None


def _remaining(source: Shape, known: Sequence[Dim]) -> Dim | None:
    """What -1 stands for."""
    left, divisors = list(source), []
    for dim in known:
        if dim in left and dim != 0:
            left.remove(dim)
        else:
            divisors.append(dim)
    total, divisor = dims.product(left), dims.product(divisors)
    if (exact := dims.exact_quotient(total, divisor)) is not None or divisor == 0:
        return exact
    if isinstance(divisor, int):
        return dims.floor_divide(total, divisor)
    return dims.atom("quotient", (total, divisor))


@infers("Unsqueeze")
def unsqueeze(node: Node, inputs: Inputs) -> Result:
    data, axes = inputs[0], int_list(node, inputs, "axes", 1)
    if data.shape is None or axes is None:
        return Draft(data.dtype)
    shape = list(data.shape)
    for axis in sorted(axis_in(axis, len(shape) + len(axes)) for axis in axes):
        shape.insert(axis, 1)
    return Fact(data.dtype, tuple(shape), data.elements)


@infers("Squeeze")
def squeeze(node: Node, inputs: Inputs) -> Result:
    data, axes = inputs[0], int_list(node, inputs, "axes", 1)
    if data.shape is None or axes is None:
        return Draft(data.dtype)
    if not axes and (node.input(1) or not all_ints(data.shape)):
        return Draft(data.dtype)  # a symbol may be 1; runtimes differ on an empty list
    gone = {axis_in(axis, len(data.shape)) for axis in axes}
    gone = gone or {axis for axis, dim in enumerate(data.shape) if dim == 1}
    if any(isinstance(data.shape[axis], int) and data.shape[axis] != 1 for axis in gone):
        raise ValueError("it squeezes an axis that is not of length 1")
    return Fact(
        data.dtype, tuple(d for i, d in enumerate(data.shape) if i not in gone), data.elements
    )


@infers("Flatten")
def flatten(node: Node, inputs: Inputs) -> Result:
    data, axis = inputs[0], node.attr("axis")
    if data.shape is None:
        return Draft(data.dtype, [None, None])
    shape = dims.product(data.shape[:axis]), dims.product(data.shape[axis:])
    return Fact(data.dtype, shape, data.elements)


def permutation(node: Node, rank: int | None) -> tuple[int, ...] | None:
    perm: tuple[int, ...] | None = node.attr("perm")
    if perm is None:
        return None if rank is None else tuple(reversed(range(rank)))
    return perm if sorted(perm) == list(range(len(perm))) and rank in (None, len(perm)) else None


@infers("Transpose")
def transpose(node: Node, inputs: Inputs) -> Result:
    data, perm = inputs[0], permutation(node, inputs[0].rank)
    if perm is None or data.shape is None:
        return Draft(data.dtype, None if perm is None else [None] * len(perm))
    grid = data.grid()
    moved = None if grid is None else grid.transpose(perm)
    return Draft(data.dtype, [data.shape[axis] for axis in perm], moved)


@infers("Concat")
def concat(node: Node, inputs: Inputs) -> Result:
    dtype = max(fact.dtype for fact in inputs)
    shapes = [fact.shape for fact in inputs if fact.shape is not None]
    if not shapes:
        return Draft(dtype)
    axis = axis_in(node.attr("axis"), len(shapes[0]))
    # onnxruntime lets an empty input have any shape, so such a one says nothing about the rest.
    sure = [shape for shape in shapes if 0 not in shape] or shapes
    shape: list[Dim | None] = [
        next((dim for dim in column if isinstance(dim, int)), column[0])
        for column in zip(*sure, strict=True)
    ]
    shape[axis] = sum(s[axis] for s in shapes) if len(shapes) == len(inputs) else None
    if any(fact.elements is None for fact in inputs):
        return Draft(dtype, shape)
    if len(shape) == 1:
        return Draft(dtype, shape, [element for fact in inputs for element in fact.elements or ()])
    return Draft(dtype, shape, np.concatenate([np.asarray(fact.grid()) for fact in inputs], axis))


@infers("Split")
def split(node: Node, inputs: Inputs) -> list[Result]:
    data, sizes = inputs[0], slicing.split_sizes(node, inputs)
    if data.shape is None:
        return [Draft(data.dtype)] * len(node.outputs)
    axis, grid = axis_in(node.attr("axis", 0), len(data.shape)), data.grid()
    before, after = data.shape[:axis], data.shape[axis + 1 :]
    if sizes is None:
        return [Draft(data.dtype, [*before, None, *after])] * len(node.outputs)
    parts = [None] * len(sizes)
    if grid is not None and all_ints(sizes) and sum(sizes) == grid.shape[axis]:
        parts = np.split(grid, np.cumsum(sizes)[:-1], axis)  # type: ignore[assignment]
    return [Draft(data.dtype, [*before, n, *after], p) for n, p in zip(sizes, parts, strict=True)]


@infers("Slice")
def slice_(node: Node, inputs: Inputs) -> Result:
    data, cuts = inputs[0], slicing.cuts(node, inputs)
    if data.shape is None or cuts is None:
        return Draft(data.dtype, None if data.shape is None else [None] * len(data.shape))
    shape: list[Dim | None] = list(data.shape)
    grid = data.grid()
    for axis, cut in cuts.items():
        span = slicing.span(cut, data.shape[axis])
        shape[axis] = span and span.length
        if grid is not None and span and all_ints(span):
            grid = grid.take([span[0] + i * span[2] for i in range(span[1])], axis)
        else:
            grid = None
    return Draft(data.dtype, shape, grid)


@infers("Gather")
def gather(node: Node, inputs: Inputs) -> Result:
    data, indices = inputs
    if data.shape is None or indices.shape is None:
        return Draft(data.dtype)
    axis = axis_in(node.attr("axis"), len(data.shape))
    shape = data.shape[:axis] + indices.shape + data.shape[axis + 1 :]
    grid, picks = data.grid(), indices.ints
    if grid is None or picks is None or not _is_small(shape):
        return Draft(data.dtype, shape)
    return Draft(data.dtype, shape, grid.take(picks, axis) if picks else [])


@infers("Expand")
def expand(node: Node, inputs: Inputs) -> Result | None:
    data, shape = inputs[0], broadcast_shapes([inputs[0].shape, inputs[1].elements])
    if shape is None:
        return None
    grid = data.grid()
    spread = (
        np.broadcast_to(grid, shape)
        if grid is not None and _is_small(shape) and all_ints(shape)
        else None
    )
    return Draft(data.dtype, shape, spread)


@infers("ConstantOfShape")
def constant_of_shape(node: Node, inputs: Inputs) -> Result:
    fill, shape = node.attr("value"), inputs[0].elements
    dtype = FLOAT if fill is None else fill.data_type
    if shape is None:
        return Draft(dtype, _lengths(inputs[0]))
    if dtype in TRACKED and _is_small(shape) and all_ints(shape):
        return Draft(dtype, shape, np.full(shape, int(Tensor(fill).array().item()), object))
    return Draft(dtype, shape)


@infers("Tile")
def tile(node: Node, inputs: Inputs) -> Result | None:
    data, repeats = inputs[0], inputs[1].elements
    if data.shape is None or repeats is None or node.opset < 6:
        return None
    return Draft(data.dtype, [dim * n for dim, n in zip(data.shape, repeats, strict=True)])


def padding(node: Node, inputs: Inputs) -> list[tuple[Dim, Dim]] | None:
    """What a Pad adds before and after each axis."""
    pads = inputs[1].elements if node.opset >= 11 else node.attr("pads")
    axes, rank = int_list(node, inputs, "axes", 3), inputs[0].rank
    if pads is None or axes is None or (axes and rank is None):
        return None
    if node.input(3) and not axes:
        return None  # runtimes differ on an empty list
    rank = len(pads) // 2 if rank is None else rank
    axes = tuple(axis_in(axis, rank) for axis in axes) or tuple(range(rank))
    ends = zip(pads[: len(axes)], pads[len(axes) :], strict=True)
    given = dict(zip(axes, ends, strict=True))
    return [given.get(axis, (0, 0)) for axis in range(rank)]


@infers("Pad")
def pad(node: Node, inputs: Inputs) -> Result:
    data, pads = inputs[0], padding(node, inputs)
    if data.shape is None or pads is None:
        return Draft(data.dtype, None if data.shape is None else [None] * len(data.shape))
    return Draft(data.dtype, [d + a + b for d, (a, b) in zip(data.shape, pads, strict=True)])
