"""Finds the nodes that must stay in float32, as far as the graph shows that without a run.

A reason continues "It stays: ...". Nodes that stay for one cause have the very same words.
"""

from __future__ import annotations

from collections.abc import Sequence
from enum import Enum
from functools import cache

import numpy as np

from foldlight_passes.hand_edits.precision.float16 import (
    LARGEST,
    half_inputs,
    half_results,
    rounded,
)
from foldlight_passes.model import schemas
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.model.tensor import BOOL, FLOAT, FLOATS, Tensor
from foldlight_passes.rewrite.rounding import ARITHMETIC, STEPPED_INPUTS
from foldlight_passes.shapes.analysis import Analysis

_MOST_LOST = 0.01  # of a constant's largest element, when it is rounded
_MOVING = schemas.RESHAPING | schemas.names(
    "Cast CastLike Concat Expand Gather GatherElements GatherND Identity Pad ScatterElements "
    "ScatterND Slice Split Tile Transpose Trilu Where"
)
# What such a number may still be in, after these.
_KEEP_LARGE = _MOVING | schemas.names("Add Sub Sum Mul Neg Abs Min Max ReduceMax ReduceMin")
_KEEP_TINY = _MOVING | schemas.names("Add Max Clip Sqrt")
_PERIODIC = ("Sin", "Cos", "Tan")


class _Range(Enum):
    """How a constant lies outside the range of float16."""

    MASK = "it works on a mask's large constant"
    LARGE = "it works on a weight that is too large for float16"
    TINY = "it works on a constant that is too small for float16, such as an epsilon"


def holdouts(facts: Analysis, candidates: Sequence[Node]) -> dict[Node, str]:
    reasons = _of_open_sizes(facts) | _before_steps(facts) | _out_of_range(facts)
    for node in candidates:
        if facts.model.callee(node):
            reasons[node] = "it calls a function or is a fused group"
        elif not all(facts[value].dtype or facts[value].container for value in node.operands):
            reasons[node] = "the type of one of its inputs is not known"
        elif "Quantize" in node.op or not half_results(node, facts):
            reasons[node] = f"{node.op} gives no float16 in this opset"
    return {node: reasons[node] for node in candidates if node in reasons}


def _out_of_range(facts: Analysis) -> dict[Node, str]:
    """Follow such a constant until a node, such as a Softmax, brings it back into range."""
    range_of = cache(_range_of)
    carried: dict[Value, _Range] = {}
    reasons = {}
    for node in facts.model.graph.walk():
        values = [node.operand(slot) for slot in half_inputs(node, facts)]
        values += [value for body in node.bodies for value in body.outputs]
        tensors = [value.stored_tensor for value in values]
        if node.kind == "ConstantOfShape" and "value" in node.attributes:
            tensors.append(Tensor(node.attr("value")))
        found = [carried.get(value) for value in values]
        found += [range_of(tensor) for tensor in tensors if tensor]
        for kind in filter(None, found):
            reasons[node] = kind.value
            keeps = node.kind in (_KEEP_TINY if kind is _Range.TINY else _KEEP_LARGE)
            if keeps or node.bodies or node.kind == "ConstantOfShape":
                carried.update(dict.fromkeys(node.results, kind))
    return reasons


def _range_of(tensor: Tensor) -> _Range | None:
    if tensor.dtype != FLOAT or not tensor.size:
        return None
    array = tensor.array()
    low = float(array.min(initial=0, where=np.isfinite(array)))
    high = float(array.max(initial=0, where=np.isfinite(array)))
    peak = max(-low, high)
    if peak > LARGEST:
        is_mask = high <= LARGEST and np.isin(array, (0, 1, low)).all()
        return _Range.MASK if is_mask else _Range.LARGE
    lost = abs(float(rounded(np.array(peak))) - peak)
    return _Range.TINY if lost > _MOST_LOST * peak else None


def _of_open_sizes(facts: Analysis) -> dict[Node, str]:
    """An open length may be any number, whatever it is in a run that measures."""
    sizes: set[Value] = set()
    reasons = {}
    for node in facts.model.graph.walk():
        if node.kind in ("Shape", "Size"):
            is_size = True
        elif sizes.isdisjoint(node.operands[:1] if node.kind == "CastLike" else node.operands):
            continue
        else:
            if any(value in sizes and facts[value].dtype == FLOAT for value in node.operands):
                reasons[node] = "it works on an open length, which may be too large for float16"
            is_plain = all(value in sizes or value.tensor for value in node.operands)
            is_size = node.kind == "CastLike" or (node.kind in ARITHMETIC and is_plain)
        if is_size and node.kind != "Expand":
            sizes.update(value for value in node.results if facts[value].ints is None)
    return reasons


def _before_steps(facts: Analysis) -> dict[Node, str]:
    """Float16 counts only to 2,048. Find the arithmetic that makes sizes, indices and angles."""
    reasons: dict[Node, str] = {}
    for node in facts.model.graph.walk():
        if node.kind in _PERIODIC:
            reason = "it computes an angle, and a large one needs all its digits"
            waiting = [node.operand()]
        else:
            reason = "it computes a size or an index, which must be exact"
            waiting = _stepped_inputs(node, facts)
        if waiting and node.kind not in ("Resize", "Upsample"):
            reasons[node] = reason
        while waiting:
            value = waiting.pop()
            source = value.producer
            is_float = facts[value].dtype == FLOAT
            if is_float and source and source not in reasons and _is_arithmetic(source, facts):
                reasons[source] = reason
                waiting += source.operands
    return reasons


def _stepped_inputs(node: Node, facts: Analysis) -> list[Value]:
    slots = STEPPED_INPUTS.get(node.kind, ())
    if node.kind in ("Cast", "CastLike") and facts[node.output].dtype not in (BOOL, *FLOATS):
        slots = (0,)
    return [value for slot in slots if (value := node.input(slot))]


def _is_arithmetic(node: Node, facts: Analysis) -> bool:
    if node.kind == "MatMul":  # exports multiply positions by frequencies in this way
        return (facts[node.operand()].shape or ())[-1:] == (1,)
    return node.kind in ARITHMETIC
