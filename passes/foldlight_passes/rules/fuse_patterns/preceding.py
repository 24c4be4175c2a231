"""Fusions that move a scale, a shift or a Transpose into the weights of the layer after it."""

from __future__ import annotations

import math

import numpy as np

from foldlight_passes.data.causes import Cause
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.model.tensor import Array, numpy_dtype
from foldlight_passes.rewrite.build import constant, op, rebuilt
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.patterns.fusion import fuses
from foldlight_passes.rewrite.patterns.language import OMITTED, Any, Const, P, one_of
from foldlight_passes.rewrite.patterns.match import Match
from foldlight_passes.rewrite.rule import Refusal, producer
from foldlight_passes.rules.fuse_patterns.affine import (
    Affine,
    Channels,
    as_float64,
    not_per_channel,
    operand,
    read_affine,
)
from foldlight_passes.rules.fuse_patterns.padding import own_pads
from foldlight_passes.rules.helpers.transposing import perm_of
from foldlight_passes.shapes.fact import all_ints

# A shift may cancel most of the data, as in x - 1000. Inside a layer it would do so after rounding.
_LARGEST_SHIFT = 256

x = Any("x")
_arithmetic = (
    one_of("Div", "Sub")(x, operand).named("before")
    | (x * operand).named("before")
    | (x + operand).named("before")
)
_statistics = [Const(name) for name in ("gamma", "beta", "mean", "variance")]
_affine = _arithmetic | P.BatchNormalization(x, *_statistics).named("before")


@fuses(P.BatchNormalization(_arithmetic, *_statistics))
def scale_into_next_normalization(match: Match, facts: Facts) -> Value | Refusal:
    """A Mul, Div, Add or Sub for each channel goes into the BatchNormalization after it.

    A shift changes its mean. A factor multiplies its gamma, once the mean has been moved into beta.
    """
    norm = match.root
    if refusal := not_per_channel(norm):
        return refusal
    gamma, beta, mean, variance = map(as_float64, norm.inputs[1:])
    affine = _affine_before(match, len(gamma), facts[match["x"]].rank, facts)
    if isinstance(affine, Refusal):
        return affine
    with np.errstate(all="ignore"):
        deviation = np.sqrt(variance + norm.attr("epsilon"))
        if affine.shift is not None:
            if refusal := _too_large(affine.shift / deviation, match):
                return refusal
            return _with_parameters(match, {3: mean - affine.shift})
        new_beta = beta - gamma * mean / deviation
        return _with_parameters(match, {1: gamma * affine.scale, 2: new_beta, 3: 0 * mean})


@fuses(P.Conv(_affine, Const("weights"), Const("bias") | OMITTED))
def scale_into_next_conv(match: Match, facts: Facts) -> Value | Refusal:
    """A Mul or Div for each channel goes into the weights of the Conv after it.

    So does an Add, Sub or BatchNormalization, unless the Conv pads: the pads would not be shifted.
    """
    conv = match.root
    shape = facts[match["weights"]].require_static_shape()
    groups = conv.attr("group")
    affine = _affine_before(match, shape[1] * groups, len(shape), facts)
    if isinstance(affine, Refusal):
        return affine
    pads = conv.attr("auto_pad").startswith("SAME") or any(own_pads(conv))
    if affine.shift is not None and pads:
        return Refusal(Cause.CONDITION, f"{conv} pads with zeros, which are not shifted")
    weights = as_float64(match["weights"]).reshape(groups, shape[0] // groups, shape[1], -1)
    scaled, added = _applied(affine, weights)
    parameters = {}
    if scaled is not None:
        parameters[1] = scaled.reshape(shape)
    if added is not None:
        parameters[2] = added + (as_float64(conv.input(2)) if conv.input(2) else 0)
    return _with_parameters(match, parameters)


@fuses(P.Gemm(_affine, Const("weights"), Const("bias") | OMITTED, transA=0))
def scale_into_next_gemm(match: Match, facts: Facts) -> Value | Refusal:
    """Arithmetic or a BatchNormalization for each column goes into the Gemm after it."""
    gemm = match.root
    stored = as_float64(match["weights"])
    weights = stored if gemm.attr("transB") else stored.T  # a row for each column of the result
    affine = _affine_before(match, weights.shape[1], 2, facts)
    if isinstance(affine, Refusal):
        return affine
    scaled, added = _applied(affine, weights[np.newaxis, :, :, np.newaxis])
    parameters = {}
    if scaled is not None:
        parameters[1] = scaled[0, :, :, 0] if gemm.attr("transB") else scaled[0, :, :, 0].T
    if added is None:
        return _with_parameters(match, parameters)
    bias = as_float64(gemm.input(2)) * gemm.attr("beta") if gemm.input(2) else 0
    parameters[2] = bias + added * gemm.attr("alpha")
    return _with_parameters(match, parameters, beta=None)


def _applied(affine: Affine, weights: Array) -> tuple[Array | None, Array | None]:
    """Give the scaled weights, and what the shift adds to each output. Either may be None.

    The axes of the weights are the groups, the outputs and the inputs of one group, and the window.
    """
    by_input = (len(weights), 1, -1, 1)
    scaled = added = None
    with np.errstate(all="ignore"):
        if affine.scale is not None:
            scaled = weights * affine.scale.reshape(by_input)
        if affine.shift is not None:
            added = (weights * affine.shift.reshape(by_input)).sum(axis=(2, 3)).reshape(-1)
    return scaled, added


_flattened = one_of("Flatten", "Reshape")(P.Transpose(x).named("transpose")).named("flat")


@fuses(one_of("MatMul", "Gemm")(_flattened, Const("weights")))
def transpose_into_weights(match: Match, facts: Facts) -> Value | Refusal:
    """Flatten(Transpose(x)) @ W is Flatten(x) @ W', where W' has the rows of W in another order.

    Keras exports end like this, since their dense layer was trained with the channels last.
    """
    product = match.root
    transpose = match.node("transpose")
    perm = perm_of(transpose, facts)
    batch, *lengths = facts[transpose.output].shape or (None,)
    item = tuple(lengths)
    if not perm or perm[0] != 0 or not all_ints(item) or product.attr("transA"):
        reason = f"{transpose} does not just reorder items of a fixed shape"
        return Refusal(Cause.CONDITION, reason, [transpose])
    stored = facts.array(match["weights"])
    assert stored is not None
    if facts[match["flat"]].shape != (batch, math.prod(item)) or stored.ndim != 2:
        reason = f"{match.node('flat')} is not known to make one row of each item"
        return Refusal(Cause.CONDITION, reason, [match["flat"]])
    # For each element of an item of x, the place that the Transpose gives it.
    places = np.arange(math.prod(item)).reshape(item).transpose(np.argsort(perm[1:])).reshape(-1)
    weights = stored.take(places, axis=1 if product.attr("transB") else 0)
    return rebuilt(product, op.Flatten(match["x"], axis=1), weights, product.input(2))


def _affine_before(match: Match, channels: int, rank: int | None, facts: Facts) -> Affine | Refusal:
    """Read the arithmetic before a layer whose channels are on axis 1."""
    data = match["x"]
    shape = facts[data].shape
    if shape is None or rank is None or len(shape) != rank or shape[1:2] != (channels,):
        reason = f"{data} is not known to have the {channels} channels of {match.root} already"
        return Refusal(Cause.UNKNOWN_SHAPE, reason, [data])
    if last := _end_of_fusion(data):
        reason = (
            f"it may complete an activation or a normalization with {last}, which runtimes fuse"
        )
        return Refusal(Cause.NO_GAIN, reason, [last])
    affine = read_affine(match, Channels(channels, 1 - rank, rank), facts, match.node("before"))
    if isinstance(affine, Refusal) or match.root.op == "BatchNormalization":
        return affine
    if affine.shift is not None:
        return _too_large(affine.shift, match) or affine
    if facts.scalar(match["operand"]) is not None:
        return Refusal(
            Cause.NO_GAIN, "one factor for all channels is left to the rules for factors"
        )
    return affine


def _end_of_fusion(value: Value) -> Node | None:
    """Find a product or a quotient of two computed values, behind at most one constant factor.

    A spelled-out Gelu ends like that, and so does a LayerNormalization.
    """
    for _ in range(2):
        node = producer(value, "Mul", "Div")
        computed = [given for given in node.operands if given.tensor is None] if node else []
        if len(computed) != 1:
            return node
        [value] = computed
    return None


def _too_large(shift: Array, match: Match) -> Refusal | None:
    if np.abs(shift).max(initial=0) <= _LARGEST_SHIFT:
        return None
    before = match.node("before")
    reason = f"{before} shifts the data so far that {match.root} would lose digits"
    return Refusal(Cause.ROUNDING, reason, [before])


def _with_parameters(
    match: Match, parameters: dict[int, Array], **attributes: None
) -> Value | Refusal:
    """Build the layer again on x, with new constants at these inputs."""
    layer = match.root
    inputs = dict(enumerate(layer.inputs))
    inputs[0] = match["x"]
    for slot, data in parameters.items():
        like = (layer.input(slot) or layer.operand(1)).tensor
        assert like is not None
        stored = data.astype(numpy_dtype(like.dtype))
        if not np.isfinite(stored).all():
            return Refusal(Cause.CONDITION, "the new weights would not all be finite")
        inputs[slot] = constant(stored)
    return rebuilt(layer, *inputs.values(), **attributes)
