"""Fusions that do arithmetic on weights: y = scale * f(x) + shift becomes one f."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from foldlight_passes.data.causes import Cause
from foldlight_passes.model import schemas
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.model.tensor import DOUBLE, FLOAT, Array, dtype_name
from foldlight_passes.rewrite.build import constant, op, rebuilt
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.patterns.fusion import fuses
from foldlight_passes.rewrite.patterns.language import Any, Const, Match, P, Pattern, Scalar, one_of
from foldlight_passes.rewrite.rule import Refusal

x, weights, operand = Any("x"), Const("weights"), Const("operand")
_DROPS_FRACTIONS = 2**23  # (x + this) - this is a known way to round a float32


class Affine(NamedTuple):
    """One factor and one summand for each channel; None where there is nothing to do."""

    scale: Array | None
    shift: Array | None


def affine_of(layer: Pattern) -> Pattern:
    statistics = [Const(name) for name in ("gamma", "beta", "mean", "variance")]
    return (
        P.BatchNormalization(layer, *statistics)
        | one_of("Div", "Sub")(layer, operand)
        | layer * operand
        | layer + operand
    )


def _data(value: Value | None) -> Array:
    assert value is not None and value.tensor is not None
    return value.tensor.array().astype(np.float64)


def _affine(
    match: Match, channels: int, axis: int, rank: int | None, facts: Facts
) -> Affine | Refusal:
    """What the root does to each of the channels on `axis`, which counts from the back."""
    root = match.root
    dtype = max(facts[value].dtype for node in match.nodes for value in node.operands[:2])
    if dtype not in (FLOAT, DOUBLE) or root.opset < 7:
        return Refusal(
            Cause.CONDITION, f"arithmetic on {dtype_name(dtype)} weights would round differently"
        )
    if root.op == "BatchNormalization":
        if root.attr("training_mode") or len(root.results) > 1 or root.attr("spatial", 1) != 1:
            return Refusal(Cause.CONDITION, f"{root} is in training mode or not per channel")
        gamma, beta, mean, variance = map(_data, root.inputs[1:])
        if rank is None or rank + axis != 1 or gamma.shape != (channels,):
            return Refusal(Cause.CONDITION, f"{root} works along another axis")
        with np.errstate(all="ignore"):
            scale = gamma / np.sqrt(variance + root.attr("epsilon"))
            return Affine(scale, beta - mean * scale)
    data = _data(match["operand"])
    along = data.shape[axis] if data.ndim >= -axis else 1
    if data.size != along or along not in (1, channels) or data.ndim > (rank or 1):
        reason = (
            f"{match['operand']}, of shape {list(data.shape)}, is not one number for each channel"
        )
        return Refusal(Cause.CONDITION, reason, [match["operand"]])
    vector = np.broadcast_to(data.reshape(-1), channels)
    if root.op in ("Add", "Sub"):
        if facts.cautious and np.abs(vector).max(initial=0) >= _DROPS_FRACTIONS:
            reason = f"adding a number as large as {match['operand']} rounds to whole numbers"
            return Refusal(Cause.ROUNDING, reason, [match["operand"]])
        return Affine(None, vector if root.op == "Add" else -vector)
    with np.errstate(all="ignore"):
        return Affine(vector if root.op == "Mul" else 1 / vector, None)


def _absorb(
    layer: Node,
    bias: Value | None,
    affine: Affine | Refusal,
    spread: tuple[int, ...] | None = None,
    grouped: tuple[int, ...] | None = None,
    bias_factor: float = 1,
) -> tuple[Value, Value | None] | Refusal:
    """New weights and bias. The scale is reshaped to `spread`, and the weights to `grouped`."""
    if isinstance(affine, Refusal):
        return affine
    old = layer.operand(1)
    if old.tensor is None or (bias and bias.tensor is None):
        return Refusal(Cause.NOT_CONSTANT, f"the bias {bias} is not a constant", [bias])
    original = old.tensor.array()
    new_weights, new_bias = None, _data(bias) * bias_factor if bias else None
    with np.errstate(all="ignore"):
        if affine.scale is not None:
            factors = affine.scale.reshape(spread or -1).astype(original.dtype)
            new_weights = (original.reshape(grouped or original.shape) * factors).reshape(
                original.shape
            )
            new_bias = None if new_bias is None else new_bias * affine.scale
        if affine.shift is not None:
            new_bias = affine.shift if new_bias is None else new_bias + affine.shift
        new_bias = None if new_bias is None else new_bias.astype(original.dtype)
    if not all(part is None or np.isfinite(part).all() for part in (new_weights, new_bias)):
        return Refusal(Cause.CONDITION, "the new weights would not all be finite")
    return old if new_weights is None else constant(
        new_weights
    ), None if new_bias is None else constant(new_bias)


@fuses(affine_of(one_of("Conv", "ConvTranspose")(x, weights).named("layer")))
def scale_into_conv(match: Match, facts: Facts) -> Value | Refusal:
    """A BatchNormalization, or a Mul or Add per channel, after a Conv or ConvTranspose.

    With s = gamma / sqrt(variance + epsilon), the weights of each output channel become W * s and
    its bias (B - mean) * s + beta.
    """
    conv, shape = match.node("layer"), facts[match["weights"]].static_shape or ()
    groups, ones = conv.attr("group"), (1,) * (len(shape) - 2)
    if conv.op == "Conv":
        channels, spread, grouped = shape[0], (-1, 1, *ones), None
    else:  # its weights are [input channels, output channels of one group, ...]
        channels, spread = shape[1] * groups, (groups, 1, -1, *ones)
        grouped = (groups, shape[0] // groups, *shape[1:])
    affine = _affine(match, channels, 1 - len(shape), len(shape), facts)
    new = _absorb(conv, conv.input(2), affine, spread, grouped)
    return new if isinstance(new, Refusal) else rebuilt(conv, match["x"], *new)


@fuses(affine_of(P.Gemm(x, weights).named("layer")))
def scale_into_gemm(match: Match, facts: Facts) -> Value | Refusal:
    """A BatchNormalization, or a Mul or Add per column, after a Gemm goes into its weights."""
    gemm, shape = match.node("layer"), facts[match["weights"]].static_shape or ()
    flipped = gemm.attr("transB")
    affine = _affine(match, shape[0 if flipped else 1], -1, facts[gemm.output].rank, facts)
    new = _absorb(
        gemm, gemm.input(2), affine, (-1, 1) if flipped else None, None, gemm.attr("beta")
    )
    return new if isinstance(new, Refusal) else rebuilt(gemm, match["x"], *new, beta=None)


_product = P.MatMul(x, weights).named("layer")


@fuses(affine_of(_product + Const("bias")) | _product * operand | _product / operand)
def scale_into_matmul(match: Match, facts: Facts) -> Value | Refusal | None:
    """(x @ W + b) * s + t is x @ (W * s) + (b * s + t), for one s and t in each column."""
    matmul, shape = match.node("layer"), facts[match["weights"]].static_shape or ()
    if len(shape) != 2:
        return None
    bias = match.get("bias")
    if bias and facts[bias].static_shape not in ((), (1,), shape[1:]):
        return Refusal(Cause.CONDITION, f"{bias} is not one number for each column", [bias])
    affine = _affine(match, shape[1], -1, facts[matmul.output].rank, facts)
    new = _absorb(matmul, bias, affine)
    if isinstance(new, Refusal):
        return new
    result = op.MatMul(match["x"], new[0])
    return op.Add(result, new[1]) if new[1] else result


_NORMS = one_of("BatchNormalization", "InstanceNormalization", "LayerNormalization")


@fuses(affine_of(_NORMS(x, weights).named("layer")))
def scale_into_normalization(match: Match, facts: Facts) -> Value | Refusal | None:
    """A Mul or Add per channel after a normalization goes into its own scale and bias."""
    norm, shape = match.node("layer"), facts[match["weights"]].static_shape or ()
    rank = facts[match["x"]].rank
    if norm.op == "LayerNormalization":
        axis = -1 if norm.attr("axis", -1) in (-1, (rank or 0) - 1) else None
    else:
        axis = 1 - rank if rank and rank > 1 else None
    if axis is None or len(shape) != 1 or facts[norm.output].dtype != facts[match["weights"]].dtype:
        return Refusal(
            Cause.UNKNOWN_SHAPE, f"the channel axis of {norm} is not known", [match["x"]]
        )
    new = _absorb(norm, norm.input(2), _affine(match, shape[0], axis, rank, facts))
    if len(norm.outputs) > 1:
        return None
    return new if isinstance(new, Refusal) else rebuilt(norm, match["x"], *new, *norm.inputs[3:])


def times(value: Pattern, name: str) -> Pattern:
    return (value * Scalar(name)).named(f"{name} node") | (value / Scalar(name)).named(
        f"{name} node"
    )


def factor(match: Match, name: str, facts: Facts) -> float:
    """The factor of a `times` pattern: 1 if it took no part in the match, NaN if it is unfit."""
    if match.get(name) is None:
        return 1
    number = facts.scalar(match[name])
    if facts[match[name]].dtype != FLOAT or not number or not 1e-15 < abs(number) < 1e15:
        return float("nan")
    return number if match.node(f"{name} node").op == "Mul" else 1 / number


UNFIT_FACTOR = Refusal(
    Cause.CONDITION, "only float32 factors of moderate size can move without harm"
)


@fuses(times(times(x, "a"), "b"))
def merge_factors(match: Match, facts: Facts) -> Value | Refusal:
    """(x * a) * b is x * (a * b), for single float32 numbers."""
    total = factor(match, "a", facts) * factor(match, "b", facts)
    return UNFIT_FACTOR if np.isnan(total) else op.Mul(match["x"], np.float32(total))


@fuses(P.MatMul(times(x, "a"), times(Any("y"), "b")))
def merge_matmul_factors(match: Match, facts: Facts) -> Value | Refusal:
    """(x * a) @ (y * b) is (x * (a * b)) @ y, as in attention that scales queries and keys."""
    total = factor(match, "a", facts) * factor(match, "b", facts)
    if np.isnan(total):
        return UNFIT_FACTOR
    return op.MatMul(op.Mul(match["x"], np.float32(total)), match["y"])


@fuses(P.Conv(times(x, "a"), weights))
def factor_into_next_conv(match: Match, facts: Facts) -> Value | Refusal:
    """Conv(x * a, W) is Conv(x, W * a): padding with zeros is not changed by a factor."""
    scale = factor(match, "a", facts)
    new = (
        UNFIT_FACTOR
        if np.isnan(scale)
        else _absorb(match.root, None, Affine(np.array(scale), None), (1,))
    )
    return (
        new
        if isinstance(new, Refusal)
        else rebuilt(match.root, match["x"], new[0], match.root.input(2))
    )


def _through_moves(inner: Pattern) -> Pattern:
    """`inner`, seen through up to three nodes that only move data."""
    moves = one_of("Transpose", *sorted(schemas.RESHAPING))
    return moves(inner | moves(inner | moves(inner)))


_linear = _product + Const("bias") | _product | P.Gemm(x, weights).named("layer")
_moved = _through_moves(_linear)


@fuses(times(_moved | P.MatMul(_moved, Any("y")), "a"))
def factor_into_weights(match: Match, facts: Facts) -> Value | Refusal:
    """A single factor moves up through reshapes, transposes and a MatMul into constant weights."""
    layer, scale = match.node("layer"), factor(match, "a", facts)
    if np.isnan(scale) or facts[match["a"]].rank:
        return UNFIT_FACTOR
    bias = match.get("bias") or layer.input(2)
    new = _absorb(layer, bias, Affine(np.array(scale), None), (1,))
    if isinstance(new, Refusal):
        return new
    result = rebuilt(layer, match["x"], new[0], new[1] if layer.op == "Gemm" else None)
    for node in match.nodes[-2:0:-1]:
        result = (
            op.Add(result, new[1]) if node.op == "Add" else rebuilt(node, result, *node.inputs[1:])
        )
    return result
