"""Normalizations that an exporter has spelled out."""

from __future__ import annotations

import numpy as np

from foldlight_passes.data.causes import Cause
from foldlight_passes.model import schemas
from foldlight_passes.model.graph import Value
from foldlight_passes.model.tensor import FLOAT
from foldlight_passes.rewrite.build import constant, op, runtime_op
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.patterns.fusion import fuses
from foldlight_passes.rewrite.patterns.language import Any, Const, Match, P, Pattern, Scalar, one_of
from foldlight_passes.rewrite.rule import Refusal
from foldlight_passes.shapes.arguments import int_list

x, scale, bias = Any("x"), Any("scale"), Any("bias")


def _over_root_mean_square(value: Pattern) -> Pattern:
    root = P.Sqrt(P.ReduceMean(P.Pow(value, 2) | value * value) + Scalar("epsilon"))
    return value / root | value * (P.Reciprocal(root) | P.Div(1, root))


def _normalized_axis(match: Match, facts: Facts) -> int | Refusal:
    """The first of the trailing axes that all the means of the match run over, from the back."""
    fact, found = facts[match["x"]], set()
    if fact.dtype != FLOAT:
        return Refusal(Cause.CONDITION, "the fused operator computes in float32, and this does not")
    if fact.rank is None:
        return Refusal(Cause.UNKNOWN_SHAPE, f"the rank of {match['x']} is not known", [match["x"]])
    for mean in (node for node in match.nodes if node.op == "ReduceMean"):
        axes = int_list(mean, facts.inputs(mean), "axes", 1)
        if not mean.attr("keepdims"):
            return Refusal(
                Cause.MISMATCH,
                f"{mean} drops its axis, so the mean lands on other elements",
                [mean],
            )
        back = sorted(axis - fact.rank if axis >= 0 else axis for axis in axes or ())
        found.add(len(back))
        if not back or back != list(range(-len(back), 0)) or len(found) > 1:
            return Refusal(Cause.MISMATCH, f"{mean} does not run over the last axes", [mean])
    return -found.pop()


def _parameters(match: Match, facts: Facts) -> tuple[int, Value, Value | None] | Refusal:
    axis = _normalized_axis(match, facts)
    if isinstance(axis, Refusal):
        return axis
    shape, given = facts[match["x"]].shape, [match.get("scale"), match.get("bias")]
    covered = (shape or ())[axis:]
    if len(covered) != -axis or not all(isinstance(dim, int) for dim in covered):
        return Refusal(
            Cause.UNKNOWN_SHAPE, f"the last lengths of {match['x']} are not fixed", [match["x"]]
        )
    for value in filter(None, given):
        if facts[value].shape != covered:
            return Refusal(
                Cause.CONDITION, f"{value} is not of the normalized shape {list(covered)}", [value]
            )
    return axis, given[0] or constant(np.ones(covered, np.float32)), given[1]


_standardized = _over_root_mean_square(x - P.ReduceMean(x))


@fuses(_standardized * scale + bias | _standardized * scale | _standardized)
def layer_normalization(match: Match, facts: Facts) -> Value | Refusal:
    """(x - mean) / Sqrt(variance + epsilon) * scale + bias is LayerNormalization.

    Both means must run over the last axes.
    """
    parameters = _parameters(match, facts)
    if isinstance(parameters, Refusal):
        return parameters
    epsilon = facts.scalar(match["epsilon"])
    return op.LayerNormalization(match["x"], *parameters[1:], axis=parameters[0], epsilon=epsilon)


@fuses(_over_root_mean_square(x) * scale | _over_root_mean_square(x))
def rms_normalization(match: Match, facts: Facts) -> Value | Refusal:
    """x / Sqrt(mean(x^2) + epsilon) * scale is RMSNormalization or SimplifiedLayerNormalization."""
    parameters = _parameters(match, facts)
    if isinstance(parameters, Refusal):
        return parameters
    standard = schemas.schema("", "RMSNormalization", match.root.opset)
    fused = op.RMSNormalization if standard else op.SimplifiedLayerNormalization
    return fused(
        match["x"], parameters[1], axis=parameters[0], epsilon=facts.scalar(match["epsilon"])
    )


_NORMS = one_of("LayerNormalization", "SimplifiedLayerNormalization", "RMSNormalization")
skip = Any("skip")


@fuses(_NORMS(x + Const("offset") + skip | x + skip, scale))
def skip_normalization(match: Match, facts: Facts) -> Value | Refusal:
    """A residual Add, and a bias before it, go into onnxruntime's SkipLayerNormalization."""
    norm, shape = match.root, facts[match["x"]].shape
    if shape is None or len(shape) not in (2, 3) or facts[match["skip"]].shape != shape:
        return Refusal(
            Cause.CONDITION, "the two summands are not of one shape, with two or three axes"
        )
    if norm.attr("axis", -1) not in (-1, len(shape) - 1) or facts[match["x"]].dtype != FLOAT:
        return Refusal(Cause.CONDITION, f"{norm} is not over the last axis of float32")
    for value in filter(None, (match["scale"], norm.input(2), match.get("offset"))):
        if facts[value].shape != shape[-1:]:
            return Refusal(Cause.CONDITION, f"{value} is not a vector along the last axis", [value])
    inputs, epsilon = (match["x"], match["skip"], match["scale"]), norm.attr("epsilon", 1e-5)
    if norm.op == "LayerNormalization":
        return runtime_op.SkipLayerNormalization(
            *inputs, norm.input(2), match.get("offset"), epsilon=epsilon
        )
    return runtime_op.SkipSimplifiedLayerNormalization(
        *inputs, match.get("offset"), epsilon=epsilon
    )
