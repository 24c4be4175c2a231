"""Fusions that move a scale or a shift for each channel into the layer after it."""

from __future__ import annotations

import numpy as np

from foldlight_passes.data.causes import Cause
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.model.tensor import Array, numpy_dtype
from foldlight_passes.rewrite.build import constant, rebuilt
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

# A shift may cancel most of the data, as in x - 1000. Inside a layer it would do so after rounding.
_LARGEST_SHIFT = 256

x = Any("x")
_arithmetic = (
    one_of("Div", "Sub")(x, operand).named("before")
    | (x * operand).named("before")
    | (x + operand).named("before")
)


@fuses(P.BatchNormalization(_arithmetic, *map(Const, ("gamma", "beta", "mean", "variance"))))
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


@fuses(P.Conv(_arithmetic, Const("weights"), Const("bias") | OMITTED))
def scale_into_next_conv(match: Match, facts: Facts) -> Value | Refusal:
    """A Mul or Div for each channel goes into the weights of the Conv after it.

    An Add or Sub goes into its bias, unless the Conv pads: the pads would not be shifted.
    """
    conv = match.root
    shape = facts[match["weights"]].require_static_shape()
    groups = conv.attr("group")
    affine = _affine_before(match, shape[1] * groups, len(shape), facts)
    if isinstance(affine, Refusal):
        return affine
    if affine.scale is not None and facts.scalar(match["operand"]) is not None:
        return Refusal(
            Cause.NO_GAIN, "one factor for all channels is left to factor-into-next-conv"
        )
    if affine.shift is not None:
        if conv.attr("auto_pad").startswith("SAME") or any(own_pads(conv)):
            return Refusal(Cause.CONDITION, f"{conv} pads with zeros, which are not shifted")
        if refusal := _too_large(affine.shift, match):
            return refusal

    # The axes are the groups, the outputs and the inputs of one group, and the window.
    weights = as_float64(match["weights"]).reshape(groups, shape[0] // groups, shape[1], -1)
    with np.errstate(all="ignore"):
        if affine.scale is not None:
            scaled = weights * affine.scale.reshape(groups, 1, -1, 1)
            return _with_parameters(match, {1: scaled.reshape(shape)})
        assert affine.shift is not None
        added = (weights * affine.shift.reshape(groups, 1, -1, 1)).sum(axis=(2, 3)).reshape(-1)
        bias = as_float64(conv.input(2)) if conv.input(2) else 0
        return _with_parameters(match, {2: bias + added})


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
    return read_affine(match, Channels(channels, 1 - rank, rank), facts, match.node("before"))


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
    reason = f"{match['operand']} is so large that {match.root} would lose digits by it"
    return Refusal(Cause.ROUNDING, reason, [match["operand"]])


def _with_parameters(match: Match, parameters: dict[int, Array]) -> Value | Refusal:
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
    return rebuilt(layer, *inputs.values())
