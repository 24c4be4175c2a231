"""Fusions of normalizations that an exporter has written as many small operators."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from foldlight_passes.data.causes import Cause
from foldlight_passes.model import schemas
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.model.tensor import FLOAT
from foldlight_passes.rewrite.build import constant, op, rebuilt, runtime_op
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.patterns.fusion import fuses
from foldlight_passes.rewrite.patterns.kernels import is_for_cpu
from foldlight_passes.rewrite.patterns.language import (
    OMITTED,
    Any,
    Attribute,
    Const,
    P,
    Pattern,
    Scalar,
    one_of,
    optional,
)
from foldlight_passes.rewrite.patterns.match import Match
from foldlight_passes.rewrite.patterns.matching import Matcher
from foldlight_passes.rewrite.rule import Refusal
from foldlight_passes.shapes.arguments import int_list
from foldlight_passes.shapes.fact import all_ints

x = Any("x")
scale = Any("scale")
bias = Any("bias")
skip = Any("skip")


def _mean(value: Pattern) -> Pattern:
    # Without keepdims the mean loses its axis, and is broadcast onto the wrong elements.
    return P.ReduceMean(value, keepdims=1)


def _over_root_mean_square(value: Pattern) -> Pattern:
    """Describe value / Sqrt(mean(value^2) + epsilon)."""
    square = P.Pow(value, 2) | value * value
    root = P.Sqrt(_mean(square) + Scalar("epsilon"))
    return value / root | value * (P.Reciprocal(root) | P.Div(1, root))


def _normalized_axis(match: Match, facts: Facts) -> int | Refusal:
    """Find the first of the last axes that every mean runs over. It counts from the back."""
    data = match["x"]
    rank = facts[data].rank
    if facts[data].dtype != FLOAT:
        reason = f"the fused operator computes in float32, and {data} has another type"
        return Refusal(Cause.CONDITION, reason)
    if rank is None:
        return Refusal(Cause.UNKNOWN_SHAPE, f"the rank of {data} is not known", [data])
    first_axes = set()
    for mean in match.nodes:
        if mean.op != "ReduceMean":
            continue
        written = int_list(mean, facts.inputs(mean), "axes", 1) or ()
        axes = sorted(axis - rank if axis >= 0 else axis for axis in written)
        first_axes.add(-len(axes))
        are_last_axes = bool(axes) and axes == list(range(-len(axes), 0))
        if not are_last_axes or len(first_axes) > 1:
            return Refusal(Cause.MISMATCH, f"{mean} does not run over the last axes", [mean])
    return first_axes.pop()


class _Parameters(NamedTuple):
    """What a fused normalization needs besides its data."""

    scale: Value
    bias: Value | None
    axis: int
    epsilon: float | None


def _parameters(match: Match, facts: Facts) -> _Parameters | Refusal:
    """Read the parameters from a match. Scale and bias must have the normalized shape."""
    axis = _normalized_axis(match, facts)
    if isinstance(axis, Refusal):
        return axis
    data = match["x"]
    normalized_shape = (facts[data].shape or ())[axis:]
    if len(normalized_shape) != -axis or not all_ints(normalized_shape):
        reason = f"the lengths of the last axes of {data} are not fixed"
        return Refusal(Cause.UNKNOWN_SHAPE, reason, [data])
    for value in (match.get("scale"), match.get("bias")):
        if value and facts[value].shape != normalized_shape:
            reason = f"{value} does not have the normalized shape {list(normalized_shape)}"
            return Refusal(Cause.CONDITION, reason, [value])
    return _Parameters(
        scale=match.get("scale") or constant(np.ones(normalized_shape, np.float32)),
        bias=match.get("bias"),
        axis=axis,
        epsilon=facts.scalar(match["epsilon"]),
    )


_standardized = _over_root_mean_square(x - _mean(x))


_SCALED = _standardized * scale + bias | _over_root_mean_square(x) * scale


def is_scale_or_bias(node: Node, facts: Facts) -> bool:
    """Whether the node is the Mul or the Add with which a spelled-out normalization ends."""
    return any(Matcher(facts).search(_SCALED, node))


@fuses(_standardized * scale + bias | _standardized * scale | _standardized, runtime_finds=True)
def layer_normalization(match: Match, facts: Facts) -> Value | Refusal:
    """(x - mean) / Sqrt(variance + epsilon) * scale + bias is LayerNormalization.

    The mean and the variance must both be taken over the last axes of x.
    """
    found = _parameters(match, facts)
    if isinstance(found, Refusal):
        return found
    return op.LayerNormalization(
        match["x"], found.scale, found.bias, axis=found.axis, epsilon=found.epsilon
    )


@fuses(optional(_over_root_mean_square(x) * scale), runtime_finds=True)
def rms_normalization(match: Match, facts: Facts) -> Value | Refusal:
    """x / Sqrt(mean(x^2) + epsilon) * scale is RMSNormalization.

    Before opset 23 it becomes onnxruntime's SimplifiedLayerNormalization.
    """
    found = _parameters(match, facts)
    if isinstance(found, Refusal):
        return found
    is_standard = schemas.schema("", "RMSNormalization", match.root.opset) is not None
    fused = op.RMSNormalization if is_standard else op.SimplifiedLayerNormalization
    return fused(match["x"], found.scale, axis=found.axis, epsilon=found.epsilon)


_normalization = one_of("LayerNormalization", "SimplifiedLayerNormalization", "RMSNormalization")


@fuses(
    _normalization(
        x + Const("offset") + skip | x + skip,
        scale,
        bias | OMITTED,
        axis=Attribute("axis", default=-1),
        epsilon=Attribute("epsilon", default=1e-5),
    )
)
def skip_normalization(match: Match, facts: Facts) -> Value | Refusal:
    """LayerNormalization(x + skip) is onnxruntime's SkipLayerNormalization.

    A constant that is added to x first goes into it too. An RMS normalization becomes
    SkipSimplifiedLayerNormalization.
    """
    data = match["x"]
    residual = match["skip"]
    shape = facts[data].shape
    if shape is None or len(shape) not in (2, 3) or facts[residual].shape != shape:
        reason = f"{data} and {residual} are not known to have one shape, with two or three axes"
        return Refusal(Cause.CONDITION, reason)
    if match.attributes["axis"] not in (-1, len(shape) - 1) or facts[data].dtype != FLOAT:
        reason = f"{match.root} does not normalize just the last axis of a float32 tensor"
        return Refusal(Cause.CONDITION, reason)
    for value in (match["scale"], match.get("bias"), match.get("offset")):
        if value and facts[value].shape != shape[-1:]:
            return Refusal(Cause.CONDITION, f"{value} is not a vector along the last axis", [value])

    epsilon = match.attributes["epsilon"]
    if match.root.op == "LayerNormalization":
        return runtime_op.SkipLayerNormalization(
            data, residual, match["scale"], match.get("bias"), match.get("offset"), epsilon=epsilon
        )
    return runtime_op.SkipSimplifiedLayerNormalization(
        data, residual, match["scale"], match.get("offset"), epsilon=epsilon
    )


_residual = x + Const("offset") + skip | x + skip


@fuses(one_of("LayerNormalization")(_residual, scale), exact=True)
def residual_as_sum(match: Match, facts: Facts) -> Value | Refusal:
    """For onnxruntime on the CPU, the Adds before a LayerNormalization become one Sum.

    Left as they are, onnxruntime would fuse them into SkipLayerNormalization, which is several
    times slower there.
    """
    if not is_for_cpu(facts):
        return Refusal(Cause.TARGET, "it pays only for the target onnxruntime on the CPU")
    data = match["x"]
    residual = match["skip"]
    if facts[data].rank != 3 or facts[residual].rank != 3 or facts[data].dtype != FLOAT:
        return Refusal(Cause.NO_GAIN, "onnxruntime fuses only float32 tensors with three axes")
    terms = [term for term in (data, match.get("offset"), residual) if term]
    return rebuilt(match.root, op.Sum(*terms), *match.root.inputs[1:])
