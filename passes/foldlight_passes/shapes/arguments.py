"""Reads the axes, permutations and pads of a node, for the analysis and the rules alike.

Where an operator takes them from depends on its opset. Slice and Split are in `slicing`.
"""

from __future__ import annotations

from foldlight_passes.model.graph import Node
from foldlight_passes.shapes.dims import Dim
from foldlight_passes.shapes.errors import InvalidInputs
from foldlight_passes.shapes.fact import Inputs


def axis_in(axis: int, rank: int) -> int:
    """Count an axis from the front. Raises InvalidInputs if this rank has no such axis."""
    if not -rank <= axis < rank:
        raise InvalidInputs(f"a tensor of rank {rank} has no axis {axis}")
    return axis % rank


def int_list(node: Node, inputs: Inputs, name: str, index: int) -> tuple[int, ...] | None:
    """Read a list that older opsets give as the attribute `name`, and newer as the input `index`.

    It is empty if the node has neither, and None if the input's elements are not known.
    """
    if node.input(index) is not None:
        return inputs[index].ints
    listed: tuple[int, ...] = node.attr(name, ())
    return listed


def permutation(node: Node, rank: int | None) -> tuple[int, ...] | None:
    """Return the order in which a Transpose puts the axes, or None if it is unknown or invalid."""
    perm: tuple[int, ...] | None = node.attr("perm")
    if perm is None:
        return None if rank is None else tuple(reversed(range(rank)))
    if rank is not None and rank != len(perm):
        return None
    return perm if sorted(perm) == list(range(len(perm))) else None


def padding(node: Node, inputs: Inputs) -> list[tuple[Dim, Dim]] | None:
    """Return what a Pad adds before and after each axis, or None if that is not known."""
    pads = inputs[1].elements if node.opset >= 11 else node.attr("pads")
    axes = int_list(node, inputs, "axes", 3)
    if pads is None or axes is None:
        return None
    if node.input(3) and not axes:
        return None  # runtimes differ on an empty list
    rank = inputs[0].rank
    if rank is None:
        if axes:
            return None
        rank = len(pads) // 2
    padded = [axis_in(axis, rank) for axis in axes] or list(range(rank))
    if len(pads) != 2 * len(padded):
        raise InvalidInputs(
            f"it needs two pads for each axis, {2 * len(padded)} in all, not {len(pads)}"
        )
    sides: list[tuple[Dim, Dim]] = [(0, 0)] * rank
    for index, axis in enumerate(padded):
        sides[axis] = (pads[index], pads[index + len(padded)])
    return sides


def takes_batches(gemm: Node) -> bool:
    """Whether it is a Gemm whose first input may have any rank, like that of a MatMul."""
    return gemm.kind == "Gemm" and gemm.opset >= 29
