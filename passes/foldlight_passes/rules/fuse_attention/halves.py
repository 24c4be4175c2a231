"""What a rotary embedding needs to know of the two halves of a tensor's last axis."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from foldlight_passes.model import schemas
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.rule import producer
from foldlight_passes.rules.helpers.transposing import perm_of
from foldlight_passes.shapes.dims import Dim
from foldlight_passes.shapes.slicing import Span, cuts, span, split_sizes

_DEEPEST = 12  # nodes behind a table
_POINTWISE = frozenset({"Cos", "Sin", "Cast", "Neg", "Identity", "Add", "Sub", "Mul", "Div"})


class Half(NamedTuple):
    whole: Value
    number: int  # 0 is the first


def _width(value: Value, facts: Facts) -> Dim | None:
    shape = facts[value].shape
    if shape is None:
        return None
    return shape[-1] if shape else 1


def is_last_axis(axis: int, value: Value, facts: Facts) -> bool:
    rank = facts[value].rank
    return rank is not None and axis in (-1, rank - 1)


def half_in(value: Value, facts: Facts) -> Half | None:
    """Say which half of which tensor a Slice or Split has taken."""
    node = producer(value, "Slice", "Split")
    if node is None:
        return None
    whole = node.operand()
    width = _width(whole, facts)
    if not isinstance(width, int) or width % 2 or not width:
        return None
    half = width // 2
    if node.kind == "Split":
        if not is_last_axis(node.attr("axis"), whole, facts):
            return None
        is_halved = split_sizes(node, facts.inputs(node)) == (half, half)
        return Half(whole, node.outputs.index(value)) if is_halved else None
    taken = list((cuts(node, facts.inputs(node)) or {}).items())
    if len(taken) != 1 or not is_last_axis(taken[0][0], whole, facts):
        return None
    halves = [Span(0, half), Span(half, half)]
    positions = span(taken[0][1], width)
    return Half(whole, halves.index(positions)) if positions in halves else None


def has_equal_halves(table: Value, facts: Facts, depth: int = _DEEPEST) -> bool:
    """Prove that the second half repeats the first, as in Cos(Concat(angles, angles))."""
    width = _width(table, facts)
    if width == 1:  # it is broadcast
        return True
    if not isinstance(width, int) or not depth:
        return False
    data = facts.array(table)
    if data is not None:
        return np.array_equal(data[..., : width // 2], data[..., width // 2 :])
    node = table.producer
    if node is None:
        return False
    if node.kind == "Concat" and is_last_axis(node.attr("axis"), table, facts):
        return len(node.operands) == 2 and node.operand(0) is node.operand(1)
    if node.kind in _POINTWISE:
        return all(has_equal_halves(operand, facts, depth - 1) for operand in node.operands)
    if _width(node.operand(), facts) != width or not _keeps_rows(node, facts):
        return False
    return has_equal_halves(node.operand(), facts, depth - 1)


def _keeps_rows(node: Node, facts: Facts) -> bool:
    """Tell whether each row of the result is a row of the input, given that they are as long."""
    data = node.operand()
    if node.kind == "Gather":
        return not is_last_axis(node.attr("axis"), data, facts)
    if node.kind == "Slice":
        taken = cuts(node, facts.inputs(node))
        return taken is not None and not any(is_last_axis(axis, data, facts) for axis in taken)
    if node.kind == "Transpose":
        perm = perm_of(node, facts)
        return perm is not None and is_last_axis(perm[-1], data, facts)
    return node.kind in schemas.RESHAPING or node.kind == "Expand"
