"""Indices that differ only because TopK, ArgMax or ArgMin met equal or almost equal numbers."""

from __future__ import annotations

from typing import Any

import numpy as np

from foldlight_passes.data.results import DIFFERENT
from foldlight_passes.explain.control_inputs import CARRIERS
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.runs.compare import Tolerance, as_array, difference


def chooser_of(value: Value) -> Node | None:
    """The node whose chosen indices these are, be they cast or reshaped since."""
    while value.producer and value.producer.kind in CARRIERS:
        value = value.producer.operand()
    node = value.producer
    if node and node.kind in ("ArgMax", "ArgMin"):
        return node
    if node and node.kind == "TopK" and value is node.outputs[-1]:
        return node
    return None


def is_tie(chooser: Node, data: Any, before: Any, after: Any) -> bool:
    """Whether both sets of indices pick the same numbers from `data`, but for rounding."""
    numbers = as_array(data)
    old = as_array(before)
    new = as_array(after)
    if (old.dtype, old.shape) != (new.dtype, new.shape) or not numbers.size:
        return False
    axis = chooser.attr("axis")
    shape = list(numbers.shape)
    shape[axis] = -1
    picks = []
    for indices in (old, new):
        chosen = indices.astype(np.int64).reshape(shape)
        in_range = chosen.min() >= 0 and chosen.max() < numbers.shape[axis]
        repeats = (np.diff(np.sort(chosen, axis), axis=axis) == 0).any()
        if repeats or not in_range:
            return False
        picked = np.take_along_axis(numbers, chosen, axis)
        picks.append(picked if chooser.attr("sorted", 1) else np.sort(picked, axis))
    return difference("", picks[0], picks[1], Tolerance.STRICT).verdict != DIFFERENT
