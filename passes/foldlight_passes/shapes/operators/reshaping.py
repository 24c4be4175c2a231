"""Inference for operators that change the shape and leave the elements in their order."""

from __future__ import annotations

from collections.abc import Sequence

from foldlight_passes.model.graph import Node
from foldlight_passes.shapes import dims
from foldlight_passes.shapes.arguments import axis_in, int_list
from foldlight_passes.shapes.dims import ZERO_OR_ONE, AtomKind, Dim
from foldlight_passes.shapes.drafts import Draft, Result, shape_given_by
from foldlight_passes.shapes.errors import InvalidInputs
from foldlight_passes.shapes.fact import Fact, Inputs, Shape, all_ints
from foldlight_passes.shapes.operators.registry import infers


@infers("Reshape")
def reshape(node: Node, inputs: Inputs) -> Result | None:
    """In the target, 0 copies the input's length on that axis, and -1 stands for what is left."""
    if node.opset < 5:  # the target was an attribute
        return None
    data = inputs[0]
    target = inputs[1].elements
    if target is None:
        return Draft(data.dtype, shape_given_by(inputs[1]))
    allow_zero = bool(node.attr("allowzero"))
    shape = [_reshaped_length(target, axis, data.shape, allow_zero) for axis in range(len(target))]
    known = [length for length in shape if length is not None]
    if -1 in target and len(known) == len(shape) - 1 and data.shape is not None:
        shape[target.index(-1)] = _remaining_length(data.shape, known)
    return Draft(data.dtype, shape, data.elements)


def _reshaped_length(
    target: Shape, axis: int, source: Shape | None, allow_zero: bool
) -> Dim | None:
    """Return one length of a Reshape's result, or None if it is unknown or may be -1.

    A symbolic length of the target may be 0 in some runs, and then it copies too. The result is
    that length only if copying makes no difference.
    """
    wanted = target[axis]
    lowest, _ = dims.bounds(wanted)
    if lowest < 0 and not _is_symbolic_length_of(source, wanted):
        return None
    if allow_zero or lowest > 0:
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
    is_zero = dims.atom(AtomKind.EQUAL, frozenset({wanted, 0}), ZERO_OR_ONE)
    return dims.select(is_zero, copied, wanted)


def _is_symbolic_length_of(shape: Shape | None, dim: Dim) -> bool:
    """Whether the shape has this length, which then is not negative, whatever its bounds say."""
    return shape is not None and not isinstance(dim, int) and dim in shape


def _vanishes_with(copied: Dim, wanted: Dim) -> bool:
    """Whether `copied` is zero whenever `wanted` is."""
    if isinstance(dims.exact_quotient(wanted, copied), int):
        return True
    inferred = dims.as_atom(copied)
    if inferred and inferred.kind is AtomKind.QUOTIENT:  # the -1 of an earlier Reshape
        copied, _ = inferred.key
    return dims.exact_quotient(copied, wanted) is not None


def _zero_fails(target: Shape, axis: int, source: Shape) -> bool:
    """Whether a zero at `axis` empties the input but not the result, so that the Reshape fails.

    This assumes that unrelated lengths are not zero together.
    """
    if 0 in source:  # it is empty anyway, and the result may be as well
        return False
    wanted = target[axis]
    others = target[:axis] + target[axis + 1 :]
    if -1 in others:
        return False
    copied = [length for length, asked in zip(source, target, strict=False) if asked == 0]
    result_lengths = [source[axis], *others, *copied]
    if any(dims.leaves(length) & dims.leaves(wanted) for length in result_lengths):
        return False
    return dims.exact_quotient(dims.product(source), wanted) is not None


def _remaining_length(source: Shape, known: Sequence[Dim]) -> Dim | None:
    """Return what -1 stands for: the size of the input, divided by the known lengths."""
    # Equal lengths cancel first. Multiplying them out would hide that they divide.
    dividends = list(source)
    divisors = []
    for length in known:
        if length in dividends and length != 0:
            dividends.remove(length)
        else:
            divisors.append(length)
    total = dims.product(dividends)
    divisor = dims.product(divisors)
    if divisor == 0:
        return None
    exact = dims.exact_quotient(total, divisor)
    if exact is not None:
        return exact
    if isinstance(divisor, int):
        return dims.floor_divide(total, divisor)
    return dims.atom(AtomKind.QUOTIENT, (total, divisor))


@infers("Unsqueeze")
def unsqueeze(node: Node, inputs: Inputs) -> Result:
    data = inputs[0]
    axes = int_list(node, inputs, "axes", 1)
    if data.shape is None or axes is None:
        return Draft(data.dtype)
    shape = list(data.shape)
    new_rank = len(shape) + len(axes)
    for axis in sorted(axis_in(axis, new_rank) for axis in axes):
        shape.insert(axis, 1)
    return Fact(data.dtype, tuple(shape), data.elements)


@infers("Squeeze")
def squeeze(node: Node, inputs: Inputs) -> Result:
    data = inputs[0]
    axes = int_list(node, inputs, "axes", 1)
    if data.shape is None or axes is None:
        return Draft(data.dtype)
    if axes:
        removed = {axis_in(axis, len(data.shape)) for axis in axes}
    elif node.input(1) or not all_ints(data.shape):
        return Draft(data.dtype)  # runtimes differ on an empty list, and a symbol may be 1
    else:
        removed = {axis for axis, length in enumerate(data.shape) if length == 1}
    shape = []
    for axis, length in enumerate(data.shape):
        if axis not in removed:
            shape.append(length)
        elif isinstance(length, int) and length != 1:
            raise InvalidInputs(f"it cannot squeeze axis {axis}, whose length is {length}, not 1")
    return Fact(data.dtype, tuple(shape), data.elements)


@infers("Flatten")
def flatten(node: Node, inputs: Inputs) -> Result:
    data = inputs[0]
    if data.shape is None:
        return Draft(data.dtype, [None, None])
    axis = node.attr("axis")
    rows = dims.product(data.shape[:axis])
    columns = dims.product(data.shape[axis:])
    return Fact(data.dtype, (rows, columns), data.elements)
