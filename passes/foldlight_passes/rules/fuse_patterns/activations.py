"""Fusions of activations that an exporter has written as several small operators."""

from __future__ import annotations

import math

from foldlight_passes.data.causes import Cause
from foldlight_passes.model import schemas
from foldlight_passes.model.graph import Value
from foldlight_passes.model.schemas import MICROSOFT
from foldlight_passes.model.tensor import FLOATS
from foldlight_passes.rewrite.build import op, runtime_op
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.patterns.fusion import fuses
from foldlight_passes.rewrite.patterns.language import (
    Any,
    Const,
    P,
    Scalar,
    one_of,
    optional,
    product,
    scaled,
)
from foldlight_passes.rewrite.patterns.match import Match
from foldlight_passes.rewrite.rule import Refusal
from foldlight_passes.rules.fuse_patterns.clipping import (
    Limits,
    clipped_twice,
    limits_of,
)
from foldlight_passes.rules.helpers.opsets import NUMPY_BROADCASTING_SINCE

x = Any("x")
y = Any("y")

_HARD_SWISH_SINCE = 14  # the opset


def _opset_has(operator: str, match: Match) -> bool:
    return schemas.schema("", operator, match.root.opset) is not None


_clip = one_of("Relu", "Clip")


@fuses(_clip(_clip(x).named("inner")), exact=True)
def merge_clips(match: Match, facts: Facts) -> Value | Refusal:
    """A Relu or Clip that follows another Relu or Clip becomes one Clip."""
    inner = limits_of(match.node("inner"), facts)
    if isinstance(inner, Refusal):
        return inner
    outer = limits_of(match.root, facts)
    if isinstance(outer, Refusal):
        return outer
    return clipped_twice(match["x"], inner, outer, match.root.opset, facts)


# Clip(x + 3, 0, 6). Its limits are attributes in old opsets, so `_not_relu6` checks them.
_shifted_relu6 = P.Clip(x + 3).named("clip")


def _not_relu6(match: Match, facts: Facts) -> Refusal | None:
    clip = match.node("clip")
    limits = limits_of(clip, facts)
    if isinstance(limits, Refusal):
        return limits
    if limits != Limits(0, 6):
        return Refusal(Cause.MISMATCH, f"{clip} clips to {list(limits)}, not to [0, 6]")
    return None


@fuses(product(x, _shifted_relu6, 1 / 6) | x * P.HardSigmoid(x, alpha=1 / 6, beta=0.5))
def hard_swish(match: Match, facts: Facts) -> Value | Refusal:
    """x * Clip(x + 3, 0, 6) / 6 is HardSwish(x). Before opset 14 it becomes x * HardSigmoid(x)."""
    if match.get("clip"):
        if refusal := _not_relu6(match, facts):
            return refusal
        if match.root.opset < _HARD_SWISH_SINCE:
            return op.Mul(match["x"], op.HardSigmoid(match["x"], alpha=1 / 6, beta=0.5))
    return op.HardSwish(match["x"])


@fuses(scaled(_shifted_relu6, 1 / 6))
def hard_sigmoid(match: Match, facts: Facts) -> Value | Refusal:
    """Clip(x + 3, 0, 6) / 6 is HardSigmoid(x)."""
    if refusal := _not_relu6(match, facts):
        return refusal
    return op.HardSigmoid(match["x"], alpha=1 / 6, beta=0.5)


@fuses(product(x, P.Erf(scaled(x, math.sqrt(0.5))) + 1, 0.5), runtime_finds=True)
def gelu(match: Match, facts: Facts) -> Value:
    """x * (1 + Erf(x / sqrt(2))) / 2 is Gelu(x). Before opset 20 only onnxruntime has a Gelu."""
    if _opset_has("Gelu", match):
        return op.Gelu(match["x"])
    return runtime_op.Gelu(match["x"])


# sqrt(2 / pi) * (x + 0.044715 * x^3), in the ways that exporters write it.
_SLOPE = math.sqrt(2 / math.pi)
_CUBIC_TERM = 0.044715
_cubic = (
    x + (P.Pow(x, 3) | x * x * x) * _CUBIC_TERM
    | x * (x * x * _CUBIC_TERM + 1)
    | x * (x * _CUBIC_TERM * x + 1)
)
_tanh_argument = _cubic * _SLOPE | x * _SLOPE * (x * _CUBIC_TERM * x + 1)


@fuses(product(x, P.Tanh(_tanh_argument) + 1, 0.5), runtime_finds=True)
def tanh_gelu(match: Match, facts: Facts) -> Value:
    """x * (1 + Tanh(sqrt(2 / pi) * (x + 0.044715 x^3))) / 2 is Gelu in its tanh approximation.

    Before opset 20 it becomes onnxruntime's FastGelu.
    """
    if _opset_has("Gelu", match):
        return op.Gelu(match["x"], approximate="tanh")
    return runtime_op.FastGelu(match["x"])


_gelu = one_of("Gelu", f"{MICROSOFT}::Gelu", f"{MICROSOFT}::FastGelu")


@fuses(_gelu(x.shaped(..., "features") + Const("bias").shaped("features")))
def bias_gelu(match: Match, facts: Facts) -> Value | Refusal:
    """Gelu(x + bias), with a bias along the last axis, is onnxruntime's BiasGelu or FastGelu."""
    activation = match.root
    if activation.input(1):
        return Refusal(Cause.CONDITION, f"{activation} has a bias already")
    if activation.op == "FastGelu" or activation.attr("approximate") == "tanh":
        return runtime_op.FastGelu(match["x"], match["bias"])
    return runtime_op.BiasGelu(match["x"], match["bias"])


@fuses(x * P.Sigmoid(optional(x * Scalar("alpha"))), runtime_finds=True)
def swish(match: Match, facts: Facts) -> Value:
    """x * Sigmoid(alpha * x) is Swish(x). Before opset 24 it becomes onnxruntime's QuickGelu."""
    alpha = facts.scalar(match.get("alpha"))
    fused = op.Swish if _opset_has("Swish", match) else runtime_op.QuickGelu
    return fused(match["x"], alpha=1.0 if alpha is None else float(alpha))


@fuses(x * (P.Reciprocal(y) | P.Div(1, y)))
def reciprocal_to_division(match: Match, facts: Facts) -> Value | Refusal:
    """x * (1 / y) is x / y, for floating-point numbers."""
    if facts[match["y"]].dtype not in FLOATS:
        reason = f"{match['y']} is not known to be a float, and integer division truncates"
        return Refusal(Cause.CONDITION, reason)
    if match.root.opset < NUMPY_BROADCASTING_SINCE:
        reason = f"Div broadcasts in another way before opset {NUMPY_BROADCASTING_SINCE}"
        return Refusal(Cause.CONDITION, reason, opset=NUMPY_BROADCASTING_SINCE)
    return op.Div(match["x"], match["y"])
