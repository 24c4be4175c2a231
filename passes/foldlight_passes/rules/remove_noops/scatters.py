"""A rule for scatters that overwrite all of their data, as PyTorch's `x[:] = u` does."""

from __future__ import annotations

import math

import numpy as np

from foldlight_passes.data.causes import Cause
from foldlight_passes.model import schemas
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.model.tensor import DOUBLE, FLOAT, INT32, INT64
from foldlight_passes.rewrite.build import op
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.rule import NO_MATCH, Outcome, Refusal, producer, replace, rule
from foldlight_passes.rules.helpers.reshaping import reshaped
from foldlight_passes.rules.helpers.unknowns import unknown_shape
from foldlight_passes.rules.remove_noops.bypass import bypass
from foldlight_passes.shapes.arguments import axis_in
from foldlight_passes.shapes.dims import Dim
from foldlight_passes.shapes.fact import Shape, all_ints

_COMBINING = {"add": op.Add, "mul": op.Mul}


@rule("ScatterND", "ScatterElements", "Scatter")
def drop_whole_scatter(node: Node, facts: Facts) -> Outcome:
    """A scatter that writes every element once, in order, gives just its updates.

    If it adds or multiplies instead of overwriting, it is an Add or a Mul.
    """
    data, indices, updates = node.operands
    if indices.tensor is None and _counter_behind(indices) is None:
        return NO_MATCH
    shape = facts[data].shape
    if shape is None or facts[indices].shape is None or facts[updates].shape is None:
        return unknown_shape(facts, data, indices, updates)
    if node.op == "ScatterND":
        writes_all = _lists_every_position(indices, shape, facts)
    else:
        writes_all = _counts_along(axis_in(node.attr("axis"), len(shape)), indices, shape, facts)
    new = reshaped(updates, facts[updates].shape, shape, node.opset) if writes_all else None
    if new is None:
        return Refusal(
            Cause.CONDITION, "it is not known to write every element in order", [indices]
        )

    reduction = node.attr("reduction", "none")
    if reduction == "none":
        return bypass(node, new, "it overwrites every element")
    if reduction not in _COMBINING or facts[data].dtype not in (FLOAT, DOUBLE, INT32, INT64):
        return Refusal(Cause.CONDITION, f"its reduction {reduction} is no plain Add or Mul here")
    return replace(node, _COMBINING[reduction](data, new))


def _lists_every_position(indices: Value, shape: Shape, facts: Facts) -> bool:
    """Each row of a ScatterND's indices is a position on the first axes of the data."""
    if indices.tensor is None:
        is_a_column = facts[indices].shape == (shape[0], 1)
        return is_a_column and _is_range_of(indices, shape[0], facts)
    lengths = shape[: indices.tensor.shape[-1]]
    if not lengths or not all_ints(lengths) or not indices.tensor.size:
        return False
    rows = indices.tensor.array().reshape(-1, len(lengths))
    if len(rows) != math.prod(lengths):
        return False
    positions = np.indices(lengths).reshape(len(lengths), -1).T
    return np.array_equal(np.where(rows < 0, rows + lengths, rows), positions)


def _counts_along(axis: int, indices: Value, shape: Shape, facts: Facts) -> bool:
    """Each index of a ScatterElements must be its own position on the axis."""
    if facts[indices].shape != shape:
        return False
    length = shape[axis]
    if indices.tensor is None:
        expand = producer(indices, "Expand")
        line = expand.operand() if expand else indices
        lengths = facts[line].shape or ()
        padded = (1,) * (len(shape) - len(lengths)) + lengths
        return padded[axis] == length and _is_range_of(line, length, facts)
    rows = np.moveaxis(indices.tensor.array(), axis, -1)
    count = rows.shape[-1]
    return bool((np.where(rows < 0, rows + count, rows) == np.arange(count)).all())


def _counter_behind(value: Value) -> Node | None:
    while spreading := producer(value, "Expand", *schemas.RESHAPING):
        value = spreading.operand()
    return producer(value, "Range")


def _is_range_of(value: Value, length: Dim, facts: Facts) -> bool:
    """Tell whether the elements are 0, 1, 2 and so on, and there are `length` of them."""
    while reshaping := producer(value, *schemas.RESHAPING):
        value = reshaping.operand()
    counter = producer(value, "Range")
    if counter is None:
        return False
    return [fact.elements for fact in facts.inputs(counter)] == [(0,), (length,), (1,)]
