"""Activations that an exporter has spelled out."""

from __future__ import annotations

import math

import ml_dtypes
import numpy as np

from foldlight_passes.data.causes import Cause
from foldlight_passes.model import schemas
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.model.schemas import MICROSOFT
from foldlight_passes.model.tensor import FLOAT16, FLOATS, numpy_dtype
from foldlight_passes.rewrite.build import constant, op, runtime_op
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.patterns.fusion import fuses
from foldlight_passes.rewrite.patterns.language import (
    Any,
    Const,
    Match,
    P,
    Scalar,
    one_of,
    product,
    scaled,
)
from foldlight_passes.rewrite.rule import Refusal

x = Any("x")


def _largest(dtype: int) -> float:
    return float(ml_dtypes.finfo(numpy_dtype(dtype)).max)  # type: ignore[no-untyped-call]


def clip_range(node: Node, facts: Facts) -> tuple[float, float] | Refusal:
    """The least and the greatest result of a Relu or Clip on floats.

    A limit that is left out is the type's largest number, so even such a Clip changes infinity.
    """
    dtype = facts[node.output].dtype
    if dtype not in FLOATS:
        return Refusal(Cause.CONDITION, f"{node} does not work on floats")
    if node.op == "Relu":
        return 0.0, math.inf
    largest = _largest(dtype)
    if node.opset < 11:
        low, high = node.attr("min", -largest), node.attr("max", largest)
    else:
        low = facts.scalar(node.input(1)) if node.input(1) else -largest
        high = facts.scalar(node.input(2)) if node.input(2) else largest
    if low is None or high is None or not low <= high:
        return Refusal(
            Cause.NOT_CONSTANT, f"the limits of {node} are not constants in order", node.inputs[1:]
        )
    return float(low), float(high)


_LIMITS = one_of("Relu", "Clip")


@fuses(_LIMITS(_LIMITS(x).named("inner")), exact=True)
def merge_clips(match: Match, facts: Facts) -> Value | Refusal:
    """Relu and Clip in a row are one Clip."""
    inner, outer = clip_range(match.node("inner"), facts), clip_range(match.root, facts)
    if isinstance(inner, Refusal):
        return inner
    if isinstance(outer, Refusal):
        return outer
    low, high = (min(max(limit, outer[0]), outer[1]) for limit in inner)
    dtype = facts[match["x"]].dtype
    if dtype == FLOAT16 and _largest(FLOAT16) in (-low, high):
        reason = "onnxruntime often clips float16 as float32, where an omitted limit is larger"
        return Refusal(Cause.EVALUATORS_DISAGREE, reason)
    if match.root.opset < 11:
        return op.Clip(match["x"], min=low, max=high)
    return op.Clip(match["x"], constant(low, dtype), constant(high, dtype))


_relu6 = P.Clip(x + 3).named("clip")


def _is_relu6(match: Match, facts: Facts) -> Refusal | None:
    limits = clip_range(match.node("clip"), facts)
    if isinstance(limits, Refusal) or limits == (0, 6):
        return limits if isinstance(limits, Refusal) else None
    return Refusal(Cause.MISMATCH, f"{match.node('clip')} clips to {list(limits)}, not to [0, 6]")


@fuses(product(x, _relu6, 1 / 6) | x * P.HardSigmoid(x).named("gate"))
def hard_swish(match: Match, facts: Facts) -> Value | Refusal | None:
    """x * Clip(x + 3, 0, 6) / 6 is HardSwish(x); before opset 14, x * HardSigmoid(x)."""
    if match.get("gate"):
        gate = match.node("gate")
        if not np.allclose([gate.attr("alpha"), gate.attr("beta")], [1 / 6, 0.5], 2e-6, 0):
            return Refusal(Cause.MISMATCH, f"the slope and offset of {gate} are not 1/6 and 1/2")
    elif refusal := _is_relu6(match, facts):
        return refusal
    elif match.root.opset < 14:
        return op.Mul(match["x"], op.HardSigmoid(match["x"], alpha=1 / 6, beta=0.5))
    return op.HardSwish(match["x"])


@fuses(scaled(_relu6, 1 / 6))
def hard_sigmoid(match: Match, facts: Facts) -> Value | Refusal:
    """Clip(x + 3, 0, 6) / 6 is HardSigmoid(x)."""
    return _is_relu6(match, facts) or op.HardSigmoid(match["x"], alpha=1 / 6, beta=0.5)


def _has(operator: str, match: Match) -> bool:
    return schemas.schema("", operator, match.root.opset) is not None


@fuses(product(x, P.Erf(scaled(x, math.sqrt(0.5))) + 1, 0.5))
def gelu(match: Match, facts: Facts) -> Value:
    """x * (1 + Erf(x / sqrt 2)) / 2 is Gelu(x)."""
    return (op if _has("Gelu", match) else runtime_op).Gelu(match["x"])


_cubic = (
    x + (P.Pow(x, 3) | x * x * x) * 0.044715
    | x * (x * x * 0.044715 + 1)
    | x * (x * 0.044715 * x + 1)
)
_tanh_of = _cubic * math.sqrt(2 / math.pi) | x * math.sqrt(2 / math.pi) * (x * 0.044715 * x + 1)


@fuses(product(x, P.Tanh(_tanh_of) + 1, 0.5))
def tanh_gelu(match: Match, facts: Facts) -> Value:
    """x * (1 + Tanh(sqrt(2 / pi) * (x + 0.044715 x^3))) / 2 is the tanh Gelu, or FastGelu."""
    if _has("Gelu", match):
        return op.Gelu(match["x"], approximate="tanh")
    return runtime_op.FastGelu(match["x"])


@fuses(one_of("Gelu", f"{MICROSOFT}::Gelu", f"{MICROSOFT}::FastGelu")(x + Const("bias")))
def bias_gelu(match: Match, facts: Facts) -> Value | Refusal | None:
    """A bias along the last axis goes into onnxruntime's BiasGelu or FastGelu."""
    root, shape = match.root, facts[match["x"]].shape
    if root.input(1):
        return None
    if not shape or facts[match["bias"]].shape != shape[-1:]:
        return Refusal(Cause.CONDITION, f"{match['bias']} is not a vector along the last axis")
    fast = root.op == "FastGelu" or root.attr("approximate") == "tanh"
    return (runtime_op.FastGelu if fast else runtime_op.BiasGelu)(match["x"], match["bias"])


@fuses(x * P.Sigmoid(x * Scalar("alpha") | x))
def swish(match: Match, facts: Facts) -> Value:
    """x * Sigmoid(alpha * x) is Swish(x), or onnxruntime's QuickGelu."""
    alpha = facts.scalar(match.get("alpha"))
    fused = op.Swish if _has("Swish", match) else runtime_op.QuickGelu
    return fused(match["x"], alpha=1.0 if alpha is None else float(alpha))


@fuses(x * (P.Reciprocal(Any("y")) | P.Div(1, Any("y"))))
def reciprocal_to_division(match: Match, facts: Facts) -> Value | Refusal:
    """x * (1 / y) is x / y, for floats."""
    if facts[match["y"]].dtype not in FLOATS or match.root.opset < 7:
        return Refusal(Cause.CONDITION, "integer division truncates")
    return op.Div(match["x"], match["y"])
