"""Fusions that move a single constant factor to where it costs nothing."""

from __future__ import annotations

import numpy as np

from foldlight_passes.data.causes import Cause
from foldlight_passes.model import schemas
from foldlight_passes.model.graph import Value
from foldlight_passes.model.tensor import FLOAT
from foldlight_passes.rewrite.build import op, rebuilt
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.patterns.fusion import fuses
from foldlight_passes.rewrite.patterns.language import (
    Any,
    Const,
    P,
    Pattern,
    Scalar,
    one_of,
    optional,
)
from foldlight_passes.rewrite.patterns.match import Match
from foldlight_passes.rewrite.rule import Refusal
from foldlight_passes.rules.fuse_patterns.affine import Affine, Parameters, absorb

x = Any("x")
y = Any("y")
weights = Const("weights")

# The product of two factors within these limits is still a normal float32.
_SMALLEST_FACTOR = 1e-15
_LARGEST_FACTOR = 1e15
_UNFIT_FACTOR = Refusal(Cause.CONDITION, "only float32 factors of moderate size are safe to move")


def times(value: Pattern, name: str) -> Pattern:
    """Describe the value multiplied or divided by a single number. `factor` reads that number."""
    number = Scalar(name)
    return (value * number).named(f"{name} node") | (value / number).named(f"{name} node")


def factor(match: Match, facts: Facts, *names: str) -> float | Refusal:
    """Work out what the `times` patterns with these names multiply by, all together."""
    total = 1.0
    for name in names:
        number = facts.scalar(match[name])
        if number is None or facts[match[name]].dtype != FLOAT:
            return _UNFIT_FACTOR
        if not _SMALLEST_FACTOR < abs(number) < _LARGEST_FACTOR:
            return _UNFIT_FACTOR
        is_divisor = match.node(f"{name} node").op == "Div"
        total *= 1 / number if is_divisor else number
    return total


@fuses(times(times(x, "a"), "b"))
def merge_factors(match: Match, facts: Facts) -> Value | Refusal:
    """(x * a) * b is x * (a * b), where a and b are single float32 constants."""
    total = factor(match, facts, "a", "b")
    if isinstance(total, Refusal):
        return total
    return op.Mul(match["x"], np.float32(total))


@fuses(P.MatMul(times(x, "a"), times(y, "b")))
def merge_matmul_factors(match: Match, facts: Facts) -> Value | Refusal:
    """(x * a) @ (y * b) is (x * (a * b)) @ y, as in attention that scales queries and keys."""
    total = factor(match, facts, "a", "b")
    if isinstance(total, Refusal):
        return total
    return op.MatMul(op.Mul(match["x"], np.float32(total)), match["y"])


@fuses(P.Conv(times(x, "a"), weights))
def factor_into_next_conv(match: Match, facts: Facts) -> Value | Refusal:
    """Conv(x * a, W) is Conv(x, W * a), since a factor does not change the zeros of the padding."""
    conv = match.root
    scale = factor(match, facts, "a")
    if isinstance(scale, Refusal):
        return scale
    # The bias is added after the product, so the factor never reaches it.
    new = absorb(Affine(np.array(scale)), Parameters(match["weights"], bias=None))
    if isinstance(new, Refusal):
        return new
    return rebuilt(conv, match["x"], new.weights, conv.input(2))


def _moved(value: Pattern) -> Pattern:
    """Describe the value after one, two or three nodes that only move data."""
    move = one_of("Transpose", *sorted(schemas.RESHAPING))
    return move(value | move(value | move(value)))


_matmul = P.MatMul(x, weights).named("layer")
_layer = optional(_matmul + Const("bias")) | P.Gemm(x, weights).named("layer")


@fuses(times(_moved(_layer) | P.MatMul(_moved(_layer), y), "a"))
def factor_into_weights(match: Match, facts: Facts) -> Value | Refusal:
    """A single factor moves up through reshapes, transposes and a MatMul into constant weights.

    In attention, this moves the scale of the scores into the weights that compute the queries.
    """
    layer = match.node("layer")
    scale = factor(match, facts, "a")
    if isinstance(scale, Refusal):
        return scale
    if facts[match["a"]].rank:
        return Refusal(Cause.CONDITION, f"the factor {match['a']} has axes, so it may broadcast")
    bias = match.get("bias") or layer.input(2)
    new = absorb(Affine(np.array(scale)), Parameters(match["weights"], bias))
    if isinstance(new, Refusal):
        return new

    own_bias = new.bias if layer.op == "Gemm" else None
    result = rebuilt(layer, match["x"], new.weights, own_bias)
    between = match.nodes[1:-1]  # the matched nodes are one chain, from the factor up to the layer
    for node in reversed(between):
        if node.op == "Add":
            result = op.Add(result, new.bias)
        else:
            result = rebuilt(node, result, *node.inputs[1:])
    return result
