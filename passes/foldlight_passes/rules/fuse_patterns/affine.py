"""Arithmetic on weights: how `scale * layer(x) + shift` becomes a layer with other weights.

A layer such as Conv computes W x + b. So scale * (W x + b) + shift is (scale * W) x + (scale * b +
shift), as long as scale and shift hold one number for each output channel.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from foldlight_passes.data.causes import Cause
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.model.tensor import DOUBLE, FLOAT, Array, dtype_name
from foldlight_passes.rewrite.build import constant
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.patterns.language import Const, P, Pattern, one_of
from foldlight_passes.rewrite.patterns.match import Match
from foldlight_passes.rewrite.rule import Refusal
from foldlight_passes.rules.helpers.opsets import NUMPY_BROADCASTING_SINCE

_DROPS_FRACTIONS = 2**23  # (x + this) - this is a known way to round a float32

operand = Const("operand")


def affine_of(layer: Pattern) -> Pattern:
    """Describe a BatchNormalization of the layer's result, or arithmetic with a constant."""
    statistics = [Const(name) for name in ("gamma", "beta", "mean", "variance")]
    return (
        P.BatchNormalization(layer, *statistics)
        | one_of("Div", "Sub")(layer, operand)
        | layer * operand
        | layer + operand
    )


class Channels(NamedTuple):
    """Where the result of a layer has its channels."""

    length: int
    axis: int  # counted from the back, as broadcasting does
    rank: int | None  # of the result


class Affine(NamedTuple):
    """A factor and a summand for each channel. Either is None if it would change nothing."""

    scale: Array | None = None
    shift: Array | None = None


def read_affine(
    match: Match, channels: Channels, facts: Facts, node: Node | None = None
) -> Affine | Refusal:
    """Work out what a node does to each channel: by default the root of an `affine_of` pattern."""
    root = node or match.root
    # All of these have one type, but it may be unknown (0) for some of them.
    dtype = max(facts[value].dtype for part in match.nodes for value in part.operands[:2])
    if dtype not in (FLOAT, DOUBLE):
        reason = f"arithmetic on {dtype_name(dtype)} weights would round differently"
        return Refusal(Cause.CONDITION, reason)
    if root.opset < NUMPY_BROADCASTING_SINCE:
        reason = f"{root.op} works in another way before opset {NUMPY_BROADCASTING_SINCE}"
        return Refusal(Cause.CONDITION, reason, opset=NUMPY_BROADCASTING_SINCE)
    if root.op == "BatchNormalization":
        return _of_batch_normalization(root, channels)
    return _of_arithmetic(root, match["operand"], channels, facts)


def not_per_channel(node: Node) -> Refusal | None:
    """Refuse a BatchNormalization that does more than scale and shift each channel."""
    is_training = node.attr("training_mode") or len(node.results) > 1
    if is_training or node.attr("spatial", 1) != 1:
        reason = f"{node} is in training mode, or does not have one mean for each channel"
        return Refusal(Cause.CONDITION, reason)
    return None


def _of_batch_normalization(node: Node, channels: Channels) -> Affine | Refusal:
    if refusal := not_per_channel(node):
        return refusal
    gamma, beta, mean, variance = map(as_float64, node.inputs[1:])
    # BatchNormalization always takes axis 1 for the channels.
    is_on_axis_1 = channels.rank is not None and channels.rank + channels.axis == 1
    if not is_on_axis_1 or gamma.shape != (channels.length,):
        return Refusal(Cause.CONDITION, f"{node} works along another axis than the channels")
    with np.errstate(all="ignore"):
        scale = gamma / np.sqrt(variance + node.attr("epsilon"))
        return Affine(scale, shift=beta - mean * scale)


def _of_arithmetic(node: Node, other: Value, channels: Channels, facts: Facts) -> Affine | Refusal:
    data = as_float64(other)
    if not _is_per_channel(data, channels):
        reason = f"{other}, of shape {list(data.shape)}, is not one number for each channel"
        return Refusal(Cause.CONDITION, reason, [other])
    vector = np.broadcast_to(data.reshape(-1), channels.length)
    if node.op == "Mul":
        return Affine(scale=vector)
    if node.op == "Div":
        with np.errstate(all="ignore"):
            return Affine(scale=1 / vector)
    if facts.cautious and np.abs(vector).max(initial=0) >= _DROPS_FRACTIONS:
        reason = f"adding a number as large as {other} rounds to whole numbers"
        return Refusal(Cause.ROUNDING, reason, [other])
    return Affine(shift=vector if node.op == "Add" else -vector)


def _is_per_channel(data: Array, channels: Channels) -> bool:
    """Tell whether the data varies only along the channels, and adds no axes to the result."""
    along_channels = data.shape[channels.axis] if data.ndim >= -channels.axis else 1
    return (
        data.size == along_channels
        and along_channels in (1, channels.length)
        and data.ndim <= (channels.rank or 1)
    )


def as_float64(value: Value | None) -> Array:
    assert value is not None and value.tensor is not None
    return value.tensor.array().astype(np.float64)


class Layout(NamedTuple):
    """The shapes in which the scale broadcasts onto the right weights."""

    scale: tuple[int, ...] = (-1,)  # by default the channels are the weights' last axis
    weights: tuple[int, ...] | None = None  # by default their own shape


_CHANNELS_LAST = Layout()


class Parameters(NamedTuple):
    """The weights and the bias of a layer."""

    weights: Value
    bias: Value | None


def absorb(
    affine: Affine, old: Parameters, layout: Layout = _CHANNELS_LAST, bias_factor: float = 1
) -> Parameters | Refusal:
    """Compute the parameters that do the work of `affine` too. The old ones are not changed.

    `bias_factor` is what the layer multiplies its old bias by.
    """
    if old.weights.tensor is None or (old.bias and old.bias.tensor is None):
        return Refusal(Cause.NOT_CONSTANT, f"the bias {old.bias} is not a constant", [old.bias])
    old_weights = old.weights.tensor.array()
    old_bias = as_float64(old.bias) * bias_factor if old.bias else None
    with np.errstate(all="ignore"):
        weights = _new_weights(old_weights, affine, layout)
        bias = _new_bias(old_bias, affine)
        if bias is not None:
            bias = bias.astype(old_weights.dtype)
    for array in (weights, bias):
        if array is not None and not np.isfinite(array).all():
            return Refusal(Cause.CONDITION, "the new weights would not all be finite")
    return Parameters(
        weights=old.weights if weights is None else constant(weights),
        bias=None if bias is None else constant(bias),
    )


def _new_weights(weights: Array, affine: Affine, layout: Layout) -> Array | None:
    """Scale the weights, or give None if they stay as they are."""
    if affine.scale is None:
        return None
    factors = affine.scale.reshape(layout.scale).astype(weights.dtype)
    scaled: Array = weights.reshape(layout.weights or weights.shape) * factors
    return scaled.reshape(weights.shape)


def _new_bias(bias: Array | None, affine: Affine) -> Array | None:
    if bias is None:
        return affine.shift
    if affine.scale is not None:
        bias = bias * affine.scale
    if affine.shift is not None:
        bias = bias + affine.shift
    return bias
