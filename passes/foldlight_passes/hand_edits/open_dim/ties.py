"""Says which axes of a node's inputs must be equally long."""

from __future__ import annotations

from typing import NamedTuple

from foldlight_passes.model import schemas
from foldlight_passes.model.graph import Node
from foldlight_passes.shapes.fact import Inputs, Shape

_BROADCASTING = schemas.BROADCASTING | schemas.names("PRelu Expand")
_MATRIX_PRODUCTS = schemas.names("MatMul MatMulInteger com.microsoft::FusedMatMul")
_RECURRENT = schemas.names("LSTM GRU RNN")


class Axis(NamedTuple):
    """One axis of one of a node's inputs."""

    slot: int
    number: int


class Tie(NamedTuple):
    """Axes that must have one length."""

    axes: list[Axis]
    broadcasts: bool = False  # or else the length 1


def lengths_of(node: Node, inputs: Inputs, slot: int) -> Shape | None:
    """Give the shape of an input. For the target of an Expand, that is the shape which it holds."""
    fact = inputs.at(slot)
    return fact.elements if is_target(node, slot) else fact.shape


def is_target(node: Node, slot: int) -> bool:
    return (node.kind, slot) in (("Expand", 1), ("ConstantOfShape", 0))


def ties_of(node: Node, inputs: Inputs) -> list[Tie]:
    ranks = {}
    for slot in range(len(inputs)):
        shape = lengths_of(node, inputs, slot)
        if shape is not None:
            ranks[slot] = len(shape)
    if not ranks:
        return []
    rank = max(ranks.values())
    if node.kind in _BROADCASTING:
        return _from_the_right(ranks, first=1)
    if node.kind in _MATRIX_PRODUCTS:
        return _from_the_right({slot: ranks[slot] for slot in ranks if slot < 2}, first=3)
    if node.kind == "Concat" and rank:
        others = [index for index in range(rank) if index != node.attr("axis") % rank]
        slots = [slot for slot in ranks if ranks[slot] == rank]
        return [Tie([Axis(slot, index) for slot in slots]) for index in others]
    if node.kind in ("ScatterElements", "GatherElements", "Scatter") and rank:
        picked = node.attr("axis") % rank
        free = [picked] if node.op == "GatherElements" else []
        others = [index for index in range(rank) if index not in free]
        return [Tie([Axis(slot, index) for slot in ranks]) for index in others]
    if node.kind == "ScatterND" and ranks.get(1) and 2 in ranks:
        shared = range(min(ranks[1] - 1, ranks[2]))
        return [Tie([Axis(1, index), Axis(2, index)]) for index in shared]
    if node.kind in _RECURRENT:
        batch = 0 if node.attr("layout") else 1
        axes = [Axis(0, batch), Axis(4, 0), Axis(5, batch), Axis(6, batch)]
        return [Tie([axis for axis in axes if axis.slot in ranks])]
    if node.kind == "Gemm" and ranks.get(2) == 2 and 0 in ranks:
        return [Tie([Axis(0, node.attr("transA")), Axis(2, 0)], broadcasts=True)]
    if node.op in ("Attention", "MultiHeadAttention"):
        slots = [slot for slot in ranks if slot < 3 and ranks[slot] > 2]
        ties = [Tie([Axis(slot, 0) for slot in slots])]
        masks = [Axis(slot, 0) for slot in ranks if slot > 2 and ranks[slot] == 4]
        return [*ties, Tie([Axis(0, 0), *masks], broadcasts=True)] if 0 in ranks else ties
    return []


def _from_the_right(ranks: dict[int, int], first: int) -> list[Tie]:
    """Align the axes as numpy does, from the `first` last one on."""
    ties = []
    for distance in range(first, max(ranks.values(), default=0) + 1):
        axes = [Axis(slot, rank - distance) for slot, rank in ranks.items() if rank >= distance]
        ties.append(Tie(axes, broadcasts=True))
    return ties
