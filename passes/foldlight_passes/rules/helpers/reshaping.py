"""Finding one node with constant arguments that turns one shape into another."""

from __future__ import annotations

from collections.abc import Sequence

from foldlight_passes.data.causes import Cause
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.rewrite import build
from foldlight_passes.rewrite.build import ints, op, rebuilt
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.rule import Refusal
from foldlight_passes.shapes import dims
from foldlight_passes.shapes.dims import Dim
from foldlight_passes.shapes.fact import Shape

# The special entries of a Reshape's target.
COPIED = 0  # the length that the input has on this axis
INFERRED = -1  # whatever length makes the number of elements come out right

TARGET_IS_INPUT_SINCE = 5  # the opset; before it, a Reshape's target is an attribute
_FLATTEN_TAKES_ANY_TYPE_SINCE = 9
_ALLOWZERO_SINCE = 14


def constant_target(source: Shape | None, result: Sequence[Dim]) -> list[int] | Refusal:
    """Write a Reshape target that turns `source` into `result`.

    It can hold numbers, 0 for a length that is copied, and one -1 for any other length.
    """
    entries = [_target_entry(source, axis, length) for axis, length in enumerate(result)]
    unwritten = [length for length, entry in zip(result, entries, strict=True) if entry is None]
    if len(unwritten) + entries.count(INFERRED) > 1 or unwritten == [0]:
        lengths = " and ".join(map(str, unwritten))
        reason = (
            f"a constant target cannot express {lengths}: such a length is neither fixed nor a "
            "copy of the input's length on that axis"
        )
        return Refusal(Cause.SYMBOLIC_DIM, reason)
    if unwritten:
        # The runtime finds the -1 by dividing by the other lengths.
        for length, entry in zip(result, entries, strict=True):
            if entry == COPIED and not _is_above_zero(length):
                reason = f"{unwritten[0]} would become -1, which has no value when {length} is zero"
                return Refusal(Cause.MAY_BE_EMPTY, reason)
    return [INFERRED if entry is None else entry for entry in entries]


def _target_entry(source: Shape | None, axis: int, length: Dim) -> int | None:
    """Write one length of a target, or give None if neither a number nor a 0 can say it."""
    if isinstance(length, int) and length > 0:
        return length
    if source and axis < len(source) and length == source[axis]:
        return COPIED
    if isinstance(length, int) and length < 0:
        return length
    return None


def _is_above_zero(length: Dim) -> bool:
    least, _ = dims.bounds(length)
    return least > 0


def _may_be_zero(length: Dim) -> bool:
    least, most = dims.bounds(length)
    return least <= 0 <= most


def _inserted_ones(short: Shape, long: Shape) -> list[int] | None:
    """List the axes of `long` that are extra ones, or give None if it differs in other ways."""
    axes = []
    remaining = list(short)
    for axis, length in enumerate(long):
        if remaining and length == remaining[0]:
            remaining.pop(0)
        elif length == 1:
            axes.append(axis)
        else:
            return None
    return None if remaining else axes


def reshaped(data: Value, source: Shape | None, result: Shape, opset: int) -> Value | None:
    """Turn `data` from the shape `source` into `result`, with at most one node.

    That node's arguments are constant. The answer is None if there is no such node.
    """
    if source == result:
        return data
    if source is not None:
        if axes := _inserted_ones(source, result):
            return build.with_axes("Unsqueeze", data, axes, opset)
        if axes := _inserted_ones(result, source):
            return build.with_axes("Squeeze", data, axes, opset)
    target = constant_target(source, result)
    if not isinstance(target, Refusal) and opset >= TARGET_IS_INPUT_SINCE:
        return op.Reshape(data, ints(target))
    if source and opset >= _FLATTEN_TAKES_ANY_TYPE_SINCE:
        for axis in range(len(source) + 1):
            if result == (dims.product(source[:axis]), dims.product(source[axis:])):
                return op.Flatten(data, axis=axis)
    return None


def retargeted(node: Node, data: Value, facts: Facts) -> Value | None:
    """Compute the result of a reshaping node from `data`, which has its elements in another shape.

    A node with constant arguments is best. Otherwise a Reshape may keep its own target, but only
    if no 0 in that target would now copy a different length.
    """
    result = facts[node.output].shape
    if result is not None:
        direct = reshaped(data, facts.predict(data).shape, result, node.opset)
        if direct:
            return direct
    if node.op != "Reshape" or node.opset < TARGET_IS_INPUT_SINCE:
        return None
    target = node.operand(1)
    entries = facts[target].elements
    with_same_target = rebuilt(node, data, target)
    may_copy = entries is None or any(map(_may_be_zero, entries))
    if node.attr("allowzero") or not may_copy:
        return with_same_target
    if entries == result and node.opset >= _ALLOWZERO_SINCE:
        return rebuilt(node, data, target, allowzero=1)
    if result is not None and facts.predict(with_same_target).shape == result:
        return with_same_target
    return None
