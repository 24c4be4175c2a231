"""Rules for arithmetic and logic whose result is one of the operands."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from foldlight_passes.data.causes import Cause
from foldlight_passes.model import schemas
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.model.tensor import FLOATS
from foldlight_passes.rewrite.build import constant, op, rebuilt
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.rounding import inexact, rounds_differently
from foldlight_passes.rewrite.rule import NO_MATCH, Outcome, Refusal, producer, replace, rule
from foldlight_passes.rewrite.sentences import source_of
from foldlight_passes.rules.fuse_patterns.normalizations import is_scale_or_bias
from foldlight_passes.rules.helpers.unknowns import unknown_shape
from foldlight_passes.rules.remove_noops.bypass import bypass
from foldlight_passes.rules.remove_noops.fills import fill_of
from foldlight_passes.shapes.fact import broadcast_shapes

_SUM_BROADCASTS_SINCE = 8  # the opset; Max and Min began to broadcast then too


def _keeps_shape(value: Value, node: Node, facts: Facts) -> bool:
    """Tell whether the result of a broadcasting node has the shape of this operand."""
    others = [other for other in node.operands if other is not value]
    if all(facts[other].shape == () for other in others):
        return True
    shape = facts[value].shape
    return shape is not None and shape == facts[node.output].shape


class _Neutral(NamedTuple):
    """The operand that leaves the other operand of an operator unchanged."""

    number: int
    positions: tuple[int, ...]  # the inputs at which it does so


_EITHER_SIDE = (1, 0)
_RIGHT_SIDE = (1,)
_NEUTRAL = {
    "Add": _Neutral(0, _EITHER_SIDE),
    "Sub": _Neutral(0, _RIGHT_SIDE),
    "Mul": _Neutral(1, _EITHER_SIDE),
    "Div": _Neutral(1, _RIGHT_SIDE),
    "Pow": _Neutral(1, _RIGHT_SIDE),
    "And": _Neutral(True, _EITHER_SIDE),
    "Or": _Neutral(False, _EITHER_SIDE),
}


@rule(_NEUTRAL)
def drop_neutral_operand(node: Node, facts: Facts) -> Outcome:
    """x + 0, x - 0, x * 1, x / 1, Pow(x, 1), And(x, true) and Or(x, false) are all x.

    The constant must not broadcast x to a larger shape.
    """
    neutral = _NEUTRAL[node.op]
    for position in neutral.positions:
        operand = node.operand(position)
        other = node.operand(1 - position)
        fill = fill_of(operand)
        if fill is None or fill != neutral.number:
            continue
        if not _keeps_shape(other, node, facts):
            reason = f"{operand} may broadcast {other} to a larger shape"
            return Refusal(Cause.CONDITION, reason, [operand])
        if facts.cautious and is_scale_or_bias(node, facts):
            reason = f"without this {node.op}, onnxruntime would not fuse the normalization"
            return Refusal(Cause.SLOWER, reason)
        rewrite = bypass(node, other, f"its other operand is all {fill.item()}")
        if _may_flip_zero(node, operand, facts):
            return inexact(rewrite, facts, "it turns -0 into 0")
        return rewrite
    return NO_MATCH


def _may_flip_zero(node: Node, zeros: Value, facts: Facts) -> bool:
    """-0 + 0 is 0. Only x + (-0) and x - 0 keep the sign of a zero in x."""
    if node.op not in ("Add", "Sub") or facts[zeros].dtype not in FLOATS:
        return False
    data = facts.array(zeros)
    if data is None:
        return True
    is_negative = np.signbit(data)
    if node.op == "Add":
        return not is_negative.all()
    return bool(is_negative.any())


@rule("And")
def drop_true_condition(node: Node, facts: Facts) -> Outcome:
    """And(Range(0, n) >= 0, mask) only broadcasts the mask, since no position is negative.

    PyTorch exports the masks of transformers like this. WebGPU can compute such an And wrongly
    when a second And stands next to it.
    """
    left, right = node.operands
    for condition, other in ((left, right), (right, left)):
        comparison = producer(condition, "GreaterOrEqual")
        if comparison is None or len(condition.uses) > 1 or other is condition:
            continue
        if _is_always_true(comparison, facts):
            positions = comparison.operand(0)
            summary = f"Replaced {node} by Shape and Expand: {comparison} is always true."
            return replace(node, op.Expand(other, op.Shape(positions)), summary, [comparison])
    return NO_MATCH


def _is_always_true(comparison: Node, facts: Facts) -> bool:
    """Tell whether a GreaterOrEqual compares a rising Range with a number at or below its start."""
    if facts[comparison.input(1)].rank != 0:
        return False
    positions = comparison.operand(0)
    while reshaping := producer(positions, *schemas.RESHAPING):
        positions = reshaping.operand()
    counter = producer(positions, "Range")
    if counter is None:
        return False
    start = facts.scalar(counter.input(0))
    step = facts.scalar(counter.input(2))
    limit = facts.scalar(comparison.input(1))
    if start is None or step is None or limit is None:
        return False
    return step > 0 and start >= limit


@rule("Where")
def drop_settled_where(node: Node, facts: Facts) -> Outcome:
    """Where(true, a, b) is a, and Where(false, a, b) is b.

    The other inputs must not broadcast the chosen one to a larger shape.
    """
    truth = fill_of(node.operand())
    if truth is None:
        return NO_MATCH
    chosen = node.operand(1 if truth else 2)
    if not _keeps_shape(chosen, node, facts):
        return Refusal(Cause.CONDITION, f"it may broadcast {chosen} to a larger shape")
    return bypass(node, chosen, f"it always picks {source_of(chosen)}")


@rule("Not", "Neg", "Relu", "Abs", "Ceil", "Floor", "Round", "Sign")
def drop_repeated(node: Node, facts: Facts) -> Outcome:
    """Not(Not(x)) and Neg(Neg(x)) are x, and Relu(Relu(x)) is Relu(x).

    Abs, Sign, Ceil, Floor and Round also change nothing when they are applied a second time.
    """
    inner = producer(node.operand(), node.op)
    if inner is None:
        return NO_MATCH
    if node.op in ("Not", "Neg"):
        return bypass(node, inner.operand(), f"it undoes the {inner} before it", inner)
    return bypass(node, inner.output, f"the {inner} before it has done the same")


@rule(schemas.BROADCASTING - {"Mean"})
def drop_needless_broadcast(node: Node, facts: Facts) -> Outcome:
    """Add(x, Expand(y)) is Add(x, y), if Add would broadcast y to the same shape by itself.

    This holds for the other operators that broadcast too, and for ConstantOfShape as for Expand.
    """
    first_refusal = None
    for index, value in enumerate(node.operands):
        spreading = producer(value, "Expand", "ConstantOfShape")
        if spreading is None:
            continue
        small = spreading.operand() if spreading.op == "Expand" else constant(fill_of(value))
        operands = list(node.operands)
        operands[index] = small
        if refusal := _needs_spreading(node, operands, spreading, facts):
            first_refusal = first_refusal or refusal
            continue
        summary = f"{node} broadcasts by itself, so it no longer reads {spreading}."
        rewrite = replace(node, rebuilt(node, *operands), summary, [spreading])
        if node.op == "Pow" and index == 1:
            # A kernel has special ways for a single exponent, such as x * x * x.
            return rounds_differently(rewrite, facts)
        return rewrite
    return first_refusal


def _needs_spreading(
    node: Node, operands: list[Value], spreading: Node, facts: Facts
) -> Refusal | None:
    """Refuse unless the node would give the same shape with these smaller operands."""
    if node.opset < _SUM_BROADCASTS_SINCE:
        reason = f"not every operator broadcasts before opset {_SUM_BROADCASTS_SINCE}"
        return Refusal(Cause.OPSET, reason, opset=_SUM_BROADCASTS_SINCE)
    if refusal := unknown_shape(facts, node.output):
        return refusal
    if broadcast_shapes(facts[operand].shape for operand in operands) != facts[node.output].shape:
        reason = f"without {spreading}, its result may have a smaller shape"
        return Refusal(Cause.CONDITION, reason, [spreading])
    return None
