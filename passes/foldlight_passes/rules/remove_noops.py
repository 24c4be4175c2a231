"""Removes nodes that hand their input on unchanged."""

from __future__ import annotations

import numpy as np
from onnx import TensorProto

from foldlight_passes.data.causes import Cause
from foldlight_passes.model import schemas
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.model.tensor import FLOAT, FLOATS, STRING, Array, Tensor, dtype_name
from foldlight_passes.rewrite.build import constant, op, rebuilt
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.rounding import changes_rounding
from foldlight_passes.rewrite.rule import NO_MATCH, Outcome, Refusal, producer, replace, rule
from foldlight_passes.rules.helpers.evaluability import dropout_is_off
from foldlight_passes.shapes import slicing
from foldlight_passes.shapes.arguments import axis_in, padding, permutation
from foldlight_passes.shapes.dims import LONGEST
from foldlight_passes.shapes.fact import broadcast_shapes


def bypass(node: Node, value: Value, why: str, *also: Node) -> Outcome:
    return replace(node, value, f"Removed {node}: {why}.", also)


@rule("Identity", "Concat", "Sum", "Mean", "Max", "Min", "Split")
def drop_identity(node: Node, facts: Facts) -> Outcome:
    """Identity(x) is x, as is a Concat, Sum, Mean, Max or Min of x alone, or a Split into one."""
    if len(node.outputs if node.op == "Split" else node.inputs) != 1:
        return NO_MATCH
    return bypass(node, node.operand(), "it only passes its input on")


@rule("Dropout")
def drop_dropout(node: Node, facts: Facts) -> Outcome:
    """Outside training Dropout(x) is x, provided that nothing reads its mask."""
    if not dropout_is_off(node, facts):
        return Refusal(Cause.NONDETERMINISTIC, "it may be in training mode", [node.input(2)])
    if any(mask and mask.uses for mask in node.outputs[1:]):
        return Refusal(Cause.USED_ELSEWHERE, "its mask is used", node.outputs[1:])
    return bypass(node, node.operand(), "outside training it drops nothing")


@rule("Cast", "CastLike")
def drop_cast(node: Node, facts: Facts) -> Outcome:
    """A cast to the type that its input already has changes nothing."""
    source, target = facts[node.operand()].dtype, facts[node.output].dtype
    if not source or not target:
        return Refusal(Cause.UNKNOWN_SHAPE, "the types are not known", node.inputs)
    if source != target:
        return Refusal(Cause.CONDITION, f"it turns {dtype_name(source)} into {dtype_name(target)}")
    return bypass(node, node.operand(), f"its input is {dtype_name(source)} already")


def _holds_every(wide: int, narrow: int) -> bool:
    """Whether each value of the type `narrow` is one of the type `wide`."""
    t = TensorProto
    floats = {t.FLOAT16: 11, t.BFLOAT16: 8, t.FLOAT: 24, t.DOUBLE: 53}  # bits of precision
    whole = {t.BOOL: (1, 0), t.INT8: (7, 1), t.INT16: (15, 1), t.INT32: (31, 1), t.INT64: (63, 1)}
    whole |= {t.UINT8: (8, 0), t.UINT16: (16, 0), t.UINT32: (32, 0), t.UINT64: (64, 0)}
    if narrow in floats:
        return wide == t.DOUBLE or (wide == t.FLOAT and narrow != t.DOUBLE)
    if narrow in whole and wide in whole:
        return all(a >= b for a, b in zip(whole[wide], whole[narrow], strict=True))  # type: ignore[index]
    return narrow in whole and wide in floats and floats[wide] >= whole[narrow][0]  # type: ignore[index]


@rule("Cast")
def merge_casts(node: Node, facts: Facts) -> Outcome:
    """Cast(Cast(x, a), b) is Cast(x, b) when every value of x is a value of the type a."""
    inner = producer(node.operand(), "Cast")
    if inner is None:
        return NO_MATCH
    source, middle, target = (facts[v].dtype for v in (inner.operand(), inner.output, node.output))
    if not _holds_every(middle, source):
        reason = f"the cast from {dtype_name(source)} to {dtype_name(middle)} may lose information"
        return Refusal(Cause.CONDITION, reason, [inner])
    if source == target:
        return bypass(node, inner.operand(), f"it undoes {inner}, which loses nothing", inner)
    if not (_holds_every(target, source) or {source, middle, target} <= FLOATS):
        return Refusal(Cause.CONDITION, "values out of range could come out differently", [inner])
    summary = f"{node} now casts {inner.operand()} directly: {inner} lost nothing."
    return replace(node, rebuilt(node, inner.operand()), summary, [inner])


@rule(schemas.RESHAPING, "Expand", "Tile")
def drop_same_shape(node: Node, facts: Facts) -> Outcome:
    """A Reshape, Flatten, Squeeze, Expand or Tile that keeps the shape keeps the data."""
    before, after = facts[node.operand()].shape, facts[node.output].shape
    if before is None or after is None:
        return Refusal(Cause.UNKNOWN_SHAPE, "its shapes are not known", node.inputs)
    if before != after:
        return Refusal(
            Cause.CONDITION, f"it turns {facts[node.operand()]} into {facts[node.output]}"
        )
    return bypass(node, node.operand(), f"its input is {facts[node.output]} already")


@rule("Slice", "Gather")
def drop_whole_slice(node: Node, facts: Facts) -> Outcome:
    """A Slice or Gather that takes every element, in order, changes nothing."""
    inputs = facts.inputs(node)
    shape = inputs[0].shape
    if node.op == "Gather":
        picks = inputs[1].ints if inputs[1].rank == 1 else None
        if not shape or not picks or facts[node.output].shape != shape:
            return NO_MATCH
        whole = picks == tuple(range(len(picks)))
    elif shape is not None and (cuts := slicing.cuts(node, inputs)) is not None:
        whole = all(slicing.span(cut, shape[a]) == (0, shape[a], 1) for a, cut in cuts.items())
    else:
        starts, stops, steps = (inputs.at(index).ints for index in (1, 2, 4))
        unit = node.input(4) is None or (steps and set(steps) == {1})
        whole = bool(starts and stops and unit and not any(starts) and min(stops) >= LONGEST)
    if not whole:
        return Refusal(Cause.CONDITION, "it is not known to take every element")
    return bypass(node, node.operand(), "it takes every element")


@rule("Pad")
def drop_empty_pad(node: Node, facts: Facts) -> Outcome:
    """A Pad by zero on every side changes nothing."""
    pads = padding(node, facts.inputs(node))
    if pads is None or any(side != (0, 0) for side in pads):
        return Refusal(Cause.CONDITION, "its pads are not known to be zero", [node.input(1)])
    return bypass(node, node.operand(), "it pads by nothing")


@rule("Transpose")
def drop_idle_transpose(node: Node, facts: Facts) -> Outcome:
    """A Transpose that leaves each axis in place, or swaps axes of length 1, changes nothing."""
    shape = facts[node.operand()].shape
    perm = permutation(node, facts[node.operand()].rank)
    if perm is None or any(
        to != at and not (shape and shape[to] == 1) for at, to in enumerate(perm)
    ):
        return NO_MATCH
    return bypass(node, node.operand(), "it moves nothing")


@rule("Concat")
def drop_empty_parts(node: Node, facts: Facts) -> Outcome:
    """An input of length zero adds nothing to a Concat."""

    def is_empty(value: Value) -> bool:
        shape = facts[value].shape
        return (
            bool(shape) and shape is not None and shape[axis_in(node.attr("axis"), len(shape))] == 0
        )

    kept = [value for value in node.operands if not is_empty(value)]
    if not kept or len(kept) == len(node.inputs):
        return NO_MATCH
    return replace(node, rebuilt(node, *kept), f"Dropped the empty inputs of {node}.")


def fill_of(value: Value) -> Array | None:
    """The one number that every element holds, as a scalar, if that is evident."""
    while spread := producer(value, "Expand", "Tile", *schemas.RESHAPING):
        value = spread.operand()
    if node := producer(value, "ConstantOfShape"):
        proto = node.attr("value")
        return Tensor.of(0, FLOAT).array() if proto is None else Tensor(proto).array().reshape(())
    if value.tensor is None or not value.tensor.size or value.tensor.dtype == STRING:
        return None
    flat = value.tensor.array().reshape(-1)
    return np.asarray(flat[0]) if flat[0] == flat[-1] and (flat == flat[0]).all() else None


def _keeps_shape(value: Value, node: Node, facts: Facts) -> bool:
    others = [facts[other].shape for other in node.operands if other is not value]
    shape = facts[value].shape
    return all(other == () for other in others) or (
        shape is not None and shape == facts[node.output].shape
    )


# The neutral element, and the positions in which it is neutral.
_NEUTRAL = {"Add": (0, (1, 0)), "Sub": (0, (1,)), "Mul": (1, (1, 0)), "Div": (1, (1,))}
_NEUTRAL |= {"Pow": (1, (1,)), "And": (1, (1, 0)), "Or": (0, (1, 0))}


def _may_flip_zero(node: Node, zeros: Value, facts: Facts) -> bool:
    """-0 + 0 is 0. Only x + -0 and x - 0 keep the sign of a zero."""
    if node.op not in ("Add", "Sub") or facts[zeros].dtype not in FLOATS:
        return False
    data = facts.array(zeros)
    return data is None or bool((np.signbit(data) != (node.op == "Add")).any())


@rule(_NEUTRAL)
def drop_neutral_operand(node: Node, facts: Facts) -> Outcome:
    """x + 0, x - 0, x * 1, x / 1, x ** 1, x and true, x or false are x, if x is not broadcast."""
    neutral, positions = _NEUTRAL[node.op]
    for position in positions:
        fill, other = fill_of(node.operand(position)), node.operand(1 - position)
        if fill is not None and fill == neutral:
            if not _keeps_shape(other, node, facts):
                reason = f"{node.operand(position)} may broadcast {other} to a larger shape"
                return Refusal(Cause.CONDITION, reason, [node.operand(position)])
            if facts.model.options.exact and _may_flip_zero(node, node.operand(position), facts):
                return Refusal(Cause.ROUNDING, "it turns -0 into 0, and only exact rewrites are on")
            return bypass(node, other, f"its other operand is all {fill.item()}")
    return NO_MATCH


def _counts_up_from(value: Value, facts: Facts) -> float | None:
    """The first number, if the value is a rising Range in any shape."""
    while reshaping := producer(value, *schemas.RESHAPING):
        value = reshaping.operand()
    counter = producer(value, "Range")
    if counter is None or (facts.scalar(counter.input(2)) or 0) <= 0:
        return None
    return facts.scalar(counter.input(0))


@rule("And")
def drop_true_condition(node: Node, facts: Facts) -> Outcome:
    """And(Range(0, n) >= 0, m) only broadcasts m, since no position is negative.

    Transformers are exported with such a mask. Beside a second And, WebGPU can compute it wrongly.
    """
    for condition, other in (node.operands, node.operands[::-1]):
        test = producer(condition, "GreaterOrEqual")
        if test is None or len(condition.uses) > 1 or facts[test.input(1)].rank != 0:
            continue
        positions = test.operand(0)
        first, limit = _counts_up_from(positions, facts), facts.scalar(test.input(1))
        if first is not None and limit is not None and first >= limit and other is not condition:
            summary = f"{test} is always true, so {node} only broadcasts {other}."
            return replace(node, op.Expand(other, op.Shape(positions)), summary, [test])
    return NO_MATCH


@rule("Where")
def drop_settled_where(node: Node, facts: Facts) -> Outcome:
    """Where(true, a, b) is a and Where(false, a, b) is b, where that side is not broadcast."""
    truth = fill_of(node.operand())
    if truth is None:
        return NO_MATCH
    chosen = node.operand(1 if truth else 2)
    if not _keeps_shape(chosen, node, facts):
        return Refusal(Cause.CONDITION, f"it may broadcast {chosen} to a larger shape")
    return bypass(node, chosen, f"it always picks {chosen}")


@rule("Not", "Neg", "Relu", "Abs", "Ceil", "Floor", "Round", "Sign")
def drop_repeated(node: Node, facts: Facts) -> Outcome:
    """Not and Neg undo themselves. Relu, Abs, Sign and rounding do nothing the second time."""
    inner = producer(node.operand(), node.op)
    if inner is None:
        return NO_MATCH
    if node.op in ("Not", "Neg"):
        return bypass(node, inner.operand(), f"it undoes {inner}", inner)
    return bypass(node, inner.output, f"{inner} has done the same")


@rule(schemas.BROADCASTING - {"Mean"})
def drop_needless_broadcast(node: Node, facts: Facts) -> Outcome:
    """An operand need not be expanded to a shape that the operator broadcasts it to anyway."""
    shape = facts[node.output].shape
    for index, value in enumerate(node.operands):
        spread = producer(value, "Expand", "ConstantOfShape")
        if spread is None or shape is None or node.opset < 8:
            continue
        small = spread.operand() if spread.op == "Expand" else constant(fill_of(value))
        operands = [*node.operands[:index], small, *node.operands[index + 1 :]]
        if broadcast_shapes(facts[operand].shape for operand in operands) == shape:
            # A kernel has special ways for a single exponent, such as x * x * x.
            if node.op == "Pow" and index == 1 and (refusal := changes_rounding(node, facts)):
                return refusal
            summary = f"{node} broadcasts by itself, so it no longer reads {spread}."
            return replace(node, rebuilt(node, *operands), summary, [spread])
    return NO_MATCH
