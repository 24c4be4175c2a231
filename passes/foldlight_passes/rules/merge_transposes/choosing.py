"""Chooses which nodes of a region take the new order, so that the fewest Transposes are left.

A value needs a Transpose if some of the nodes that make and read it have the new order, and some
have the old one. So the best choice is a minimum cut between the two kinds of node.
"""

from __future__ import annotations

import math
from collections.abc import Hashable

from foldlight_passes.model.graph import EXIT, Node, Value
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.rule import producer
from foldlight_passes.rules.helpers.min_cut import Group, source_side
from foldlight_passes.rules.helpers.transposing import Permutation, inverse, is_identity
from foldlight_passes.rules.merge_transposes.axes import data_of
from foldlight_passes.rules.merge_transposes.operators import Move
from foldlight_passes.rules.merge_transposes.spreading import Layout, Region
from foldlight_passes.rules.merge_transposes.stored import may_be_rearranged
from foldlight_passes.shapes import dims
from foldlight_passes.shapes.fact import Shape

# The two sides of the cut. They stand for the nodes that have no choice.
_NEW_ORDER = "new order"
_OLD_ORDER = "old order"

# Each cost outweighs those below it. The number of elements only decides between equal choices.
_FORBIDDEN = 2**100
_TRANSPOSE = 2**81
_RESHAPE = 2**80

# Guesses at lengths that are open. One that nothing is known about may be the result of a Resize.
_TYPICAL_SYMBOL = 64
_TYPICAL_UNKNOWN = 1024


def best_moves(region: Region, moves: dict[Node, Move], facts: Facts) -> list[Move]:
    """Choose among these moves, producers first. A node moves only if that lowers the cost."""
    groups = []
    for layout in region.layouts:
        groups += _groups_around(layout, region, moves, facts)
    chosen = source_side(groups, _NEW_ORDER, _OLD_ORDER)
    return sorted((moves[node] for node in moves if node in chosen), key=lambda m: m.node.rank)


def _groups_around(
    layout: Layout, region: Region, moves: dict[Node, Move], facts: Facts
) -> list[Group]:
    """Group the maker and the readers of a value: as nodes if they have a choice, else as sides.

    A Transpose that would cancel is on the side of the new order, since that is what lies beyond
    it. Any other Transpose takes or gives both orders at the same cost, and is left out.
    """
    value, order = layout
    members: list[Hashable] = []
    maker: Hashable | None = None  # unless it is a Transpose
    source = value.producer
    perm = region.border_perm(source)
    if perm and len(perm) == len(order):
        if inverse(perm) == order:
            members.append(_NEW_ORDER)
    else:
        maker = source if source in moves and moves[source].result_order == order else _OLD_ORDER
        members.append(maker)

    cost = _cost(layout, facts)
    if not cost:
        return []
    groups = []
    for reader in value.users():
        if perm := region.border_perm(reader):
            if perm == order:
                members.append(_NEW_ORDER)
            continue
        may_move = reader in moves and moves[reader].order == order and reads_as_data(reader, value)
        side = reader if may_move else _OLD_ORDER
        members.append(side)
        if maker and _lies_in_quantized_group(value, reader):
            groups.append(Group([maker, side], _FORBIDDEN))
    return [*groups, Group(members, cost)]


def reads_as_data(node: Node, value: Value) -> bool:
    """Tell whether a value that the node reads is none of its parameters."""
    return value not in node.inputs[len(data_of(node)) :]


def _cost(layout: Layout, facts: Facts) -> int:
    """Give the cost of having the value in both orders."""
    value, order = layout
    shape = facts[value].shape
    if shape is None:
        return _FORBIDDEN
    if all(length == 1 for length in shape) or may_be_rearranged(value):
        return 0
    if not moves_data(shape, order):
        return _RESHAPE
    return _TRANSPOSE + typical_size(shape)


def _lies_in_quantized_group(value: Value, reader: Node) -> bool:
    """A runtime makes one node of DequantizeLinear, an operator and QuantizeLinear in a row."""
    if producer(value, "DequantizeLinear"):
        return reader.kind != EXIT
    return value.producer is not None and reader.op == "QuantizeLinear"


def moves_data(shape: Shape, order: Permutation) -> bool:
    """Tell whether a Transpose does more than a reshape: it reorders axes longer than 1."""
    padded = (1,) * (len(order) - len(shape)) + shape
    return not is_identity([axis for axis in order if padded[axis] != 1])


def typical_size(shape: Shape) -> int:
    """Guess how many elements a tensor has, in order to compare it with its neighbours."""
    lengths = []
    for length in shape:
        guess = _TYPICAL_SYMBOL if dims.follows_inputs(length) else _TYPICAL_UNKNOWN
        lengths.append(dims.evaluate(length, dict.fromkeys(dims.leaves(length), guess)) or 0)
    return min(abs(math.prod(lengths)), 2**64)
