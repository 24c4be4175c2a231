"""Follows the axes of a node's data to its results, and with them an order of those axes.

An *order* is the permutation by which a value would be transposed. If ReduceMean drops axis 1 of
data in the order [0, 3, 1, 2], its result comes in the order [0, 2, 1].
"""

from __future__ import annotations

from collections.abc import Sequence

from foldlight_passes.model import schemas
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rules.helpers.transposing import Permutation
from foldlight_passes.shapes.arguments import axis_in, int_list
from foldlight_passes.shapes.fact import Shape

# For each axis of a result, the axis of the data that it comes from, or None for a new one.
Sources = tuple[int | None, ...]

_BROADCASTING = schemas.BROADCASTING | {"PRelu", "Expand"}
_ONLY_DATA = schemas.BROADCASTING | schemas.names("PRelu Concat GatherElements ScatterElements")


def data_of(node: Node) -> list[Value]:
    """List the inputs that are transposed together. They come before the node's parameters."""
    is_blockwise = node.op.endswith("uantizeLinear") and node.attr("block_size")
    if node.kind in _ONLY_DATA or is_blockwise:
        return node.operands
    return node.operands[:1]


def data_rank(node: Node, facts: Facts) -> int | None:
    """Give the rank of the node's data, after broadcasting."""
    return facts[node.output if node.kind in _BROADCASTING else node.input(0)].rank


def sources_of(node: Node, rank: int, facts: Facts) -> Sources | None:
    """Say where the axes of the results come from, if that is known. The data has this rank."""
    if node.kind in ("Shape", "Size"):
        return ()  # their results are never transposed
    if node.kind in schemas.REDUCTIONS or node.kind in ("ArgMax", "ArgMin"):
        reduced = reduced_axes(node, rank, facts)
        if reduced is None:
            return None
        return tuple(axis for axis in range(rank) if node.attr("keepdims") or axis not in reduced)
    if node.kind == "Gather":
        index_rank = facts[node.input(1)].rank
        if index_rank is None:
            return None
        axis = axis_in(node.attr("axis"), rank)
        return (*range(axis), *[axis] * index_rank, *range(axis + 1, rank))
    if node.kind in schemas.RESHAPING:
        return _reshaped_axes(node, rank, facts)
    return tuple(range(rank))


def reduced_axes(node: Node, rank: int, facts: Facts) -> list[int] | None:
    """List the axes that a reduction, ArgMax or ArgMin works along, if they are known."""
    if node.kind not in schemas.REDUCTIONS:
        return [axis_in(node.attr("axis"), rank)]
    axes = int_list(node, facts.inputs(node), "axes", 1)
    if axes is None:
        return None
    if not axes and not node.attr("noop_with_empty_axes"):
        return list(range(rank))
    return sorted(axis_in(axis, rank) for axis in axes)


def _reshaped_axes(node: Node, rank: int, facts: Facts) -> Sources | None:
    if node.op == "Squeeze" and (axes := int_list(node, facts.inputs(node), "axes", 1)):
        dropped = [axis_in(axis, rank) for axis in axes]
        return tuple(axis for axis in range(rank) if axis not in dropped)
    before = facts[node.operand()].shape
    after = facts[node.output].shape
    if before is None or after is None:
        return None
    return _paired_axes(before, after)


def _paired_axes(before: Shape, after: Shape) -> Sources | None:
    """Pair the axes of two shapes. The answer is None unless only axes of length 1 are left."""
    sources: list[int | None] = []
    waiting = list(range(len(before)))
    for length in after:
        while waiting and length != 1 and before[waiting[0]] == 1:
            waiting.pop(0)
        if waiting and before[waiting[0]] == length:
            sources.append(waiting.pop(0))
        elif length == 1:
            sources.append(None)
        else:
            return None
    if any(before[axis] != 1 for axis in waiting):
        return None
    return tuple(sources)


def result_order(sources: Sources, order: Permutation) -> Permutation:
    """Give the order of the results, if the data has this order. New axes stay in their places."""
    old_axes = [axis for source in order for axis in _axes_from(source, sources)]
    return tuple(axis if source is None else old_axes.pop(0) for axis, source in enumerate(sources))


def _axes_from(source: int, sources: Sources) -> list[int]:
    return [axis for axis in range(len(sources)) if sources[axis] == source]


def data_order(sources: Sources, rank: int, wanted: Permutation) -> Permutation | None:
    """Give the order of the data that puts the results in this order, if there is just one."""
    kept = [source for axis in wanted if (source := sources[axis]) is not None]
    order = tuple(dict.fromkeys(kept))
    if len(order) == rank and agree(sources, order, wanted):
        return order
    return None


def agree(sources: Sources, order: Permutation, wanted: Sequence[int]) -> bool:
    """Tell whether data in this order can give results in the wanted one. New axes go anywhere."""
    if len(wanted) != len(sources):
        return False
    old_axes = [axis for axis in result_order(sources, order) if sources[axis] is not None]
    return old_axes == [axis for axis in wanted if sources[axis] is not None]
