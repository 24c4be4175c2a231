"""Fusions that move a scale and a shift for each channel into the weights of the layer before."""

from __future__ import annotations

from foldlight_passes.data.causes import Cause
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.rewrite.build import op, rebuilt
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.patterns.fusion import fuses
from foldlight_passes.rewrite.patterns.language import Any, Const, P, one_of
from foldlight_passes.rewrite.patterns.match import Match
from foldlight_passes.rewrite.rule import Refusal
from foldlight_passes.rules.fuse_patterns.affine import (
    Channels,
    Layout,
    Parameters,
    absorb,
    affine_of,
    operand,
    read_affine,
)

x = Any("x")
weights = Const("weights")


def _shape_of_weights(match: Match, facts: Facts) -> tuple[int, ...]:
    return facts[match["weights"]].static_shape or ()


@fuses(affine_of(one_of("Conv", "ConvTranspose")(x, weights).named("layer")))
def scale_into_conv(match: Match, facts: Facts) -> Value | Refusal:
    """A BatchNormalization after a Conv or ConvTranspose goes into that layer's weights and bias.

    With s = gamma / sqrt(variance + epsilon), the weights of each output channel become W * s and
    its bias becomes (B - mean) * s + beta. A Mul, Div, Add or Sub with one number for each channel
    is absorbed in the same way.
    """
    conv = match.node("layer")
    shape = _shape_of_weights(match, facts)
    rank = len(shape)
    kernel_axes = (1,) * (rank - 2)
    if conv.op == "Conv":  # its weights are [output channels, input channels of one group, ...]
        channel_count = shape[0]
        layout = Layout(scale=(-1, 1, *kernel_axes))
    else:  # its weights are [input channels, output channels of one group, ...]
        groups = conv.attr("group")
        channel_count = shape[1] * groups
        by_group = (groups, shape[0] // groups, *shape[1:])
        layout = Layout(scale=(groups, 1, -1, *kernel_axes), weights=by_group)

    affine = read_affine(match, Channels(channel_count, axis=1 - rank, rank=rank), facts)
    if isinstance(affine, Refusal):
        return affine
    new = absorb(affine, Parameters(match["weights"], conv.input(2)), layout)
    if isinstance(new, Refusal):
        return new
    return rebuilt(conv, match["x"], new.weights, new.bias)


@fuses(affine_of(P.Gemm(x, weights).named("layer")))
def scale_into_gemm(match: Match, facts: Facts) -> Value | Refusal:
    """A BatchNormalization after a Gemm goes into the Gemm's weights and bias.

    So does a Mul, Div, Add or Sub with one number for each column.
    """
    gemm = match.node("layer")
    shape = _shape_of_weights(match, facts)
    if gemm.attr("transB"):  # each row of its weights gives one column of the result
        columns = shape[0]
        layout = Layout(scale=(-1, 1))
    else:
        columns = shape[1]
        layout = Layout()

    affine = read_affine(match, Channels(columns, axis=-1, rank=facts[gemm.output].rank), facts)
    if isinstance(affine, Refusal):
        return affine
    old = Parameters(match["weights"], gemm.input(2))
    new = absorb(affine, old, layout, bias_factor=gemm.attr("beta"))
    if isinstance(new, Refusal):
        return new
    return rebuilt(gemm, match["x"], new.weights, new.bias, beta=None)


_product = P.MatMul(x, weights).named("layer")


@fuses(affine_of(_product + Const("bias")) | _product * operand | _product / operand)
def scale_into_matmul(match: Match, facts: Facts) -> Value | Refusal:
    """(x @ W + b) * s + t is x @ (W * s) + (b * s + t), where s and t have a number per column."""
    matmul = match.node("layer")
    shape = _shape_of_weights(match, facts)
    if len(shape) != 2:
        return Refusal(Cause.CONDITION, f"{match['weights']} is not a matrix", [match["weights"]])
    columns = shape[1]
    bias = match.get("bias")
    if bias and facts[bias].static_shape not in ((), (1,), (columns,)):
        return Refusal(Cause.CONDITION, f"{bias} is not one number for each column", [bias])

    affine = read_affine(match, Channels(columns, axis=-1, rank=facts[matmul.output].rank), facts)
    if isinstance(affine, Refusal):
        return affine
    new = absorb(affine, Parameters(match["weights"], bias))
    if isinstance(new, Refusal):
        return new
    result = op.MatMul(match["x"], new.weights)
    return op.Add(result, new.bias) if new.bias else result


_normalization = one_of("BatchNormalization", "InstanceNormalization", "LayerNormalization")


@fuses(affine_of(_normalization(x, weights).named("layer")))
def scale_into_normalization(match: Match, facts: Facts) -> Value | Refusal:
    """A Mul or Add for each channel, after a normalization, goes into its own scale and bias."""
    norm = match.node("layer")
    shape = _shape_of_weights(match, facts)
    rank = facts[match["x"]].rank
    axis = _channel_axis(norm, rank)
    has_one_type = facts[norm.output].dtype == facts[match["weights"]].dtype
    if axis is None or len(shape) != 1 or not has_one_type:
        reason = f"{norm} is not known to have one channel axis, and a scale of the data's type"
        return Refusal(Cause.UNKNOWN_SHAPE, reason, [match["x"]])
    if len(norm.outputs) > 1:
        return Refusal(Cause.CONDITION, f"{norm} also has outputs for its statistics", [norm])

    affine = read_affine(match, Channels(shape[0], axis, rank), facts)
    if isinstance(affine, Refusal):
        return affine
    new = absorb(affine, Parameters(match["weights"], norm.input(2)))
    if isinstance(new, Refusal):
        return new
    statistics = norm.inputs[3:]
    return rebuilt(norm, match["x"], new.weights, new.bias, *statistics)


def _channel_axis(norm: Node, rank: int | None) -> int | None:
    """Find the axis along which a normalization's scale runs. It counts from the back."""
    if norm.op == "LayerNormalization":
        last_axis = rank - 1 if rank else -1
        return -1 if norm.attr("axis", -1) in (-1, last_axis) else None
    if rank is None or rank < 2:
        return None
    return 1 - rank
