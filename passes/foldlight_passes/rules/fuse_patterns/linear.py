"""Fusions around convolutions and matrix products."""

from __future__ import annotations

import math

from foldlight_passes.data.causes import Cause
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.model.schemas import MICROSOFT
from foldlight_passes.model.tensor import FLOAT, FLOATS
from foldlight_passes.rewrite.build import op, rebuilt, runtime_op
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.patterns.fusion import fuses
from foldlight_passes.rewrite.patterns.language import Any, Const, Match, P, one_of
from foldlight_passes.rewrite.rule import Refusal
from foldlight_passes.rules.fuse_patterns.activations import clip_range
from foldlight_passes.rules.fuse_patterns.weights import UNFIT_FACTOR, factor, times
from foldlight_passes.rules.merge_transposes import perm_of
from foldlight_passes.shapes.arguments import padding
from foldlight_passes.shapes.fact import all_ints

x, a, b = Any("x"), Any("a"), Any("b")


@fuses(P.Conv(P.Pad(x).named("pad")), exact=True)
def pad_into_conv(match: Match, facts: Facts) -> Value | Refusal:
    """Zeros that are added to the spatial axes become the Conv's own pads. Cropping cannot."""
    conv, pad = match.root, match.node("pad")
    sides = padding(pad, facts.inputs(pad))
    fill = facts.scalar(pad.input(2)) if pad.input(2) else pad.attr("value", 0)
    if pad.attr("mode") != "constant" or fill != 0:
        return Refusal(Cause.CONDITION, f"{pad} pads with something other than zeros", [pad])
    flat = tuple(side[end] for end in (0, 1) for side in (sides or [])[2:])
    if (
        sides is None
        or not all_ints(flat)
        or sides[:2] != [(0, 0)] * 2
        or min(flat, default=-1) < 0
    ):
        return Refusal(
            Cause.CONDITION, f"{pad} does not just add fixed amounts to the spatial axes", [pad]
        )
    if conv.attr("auto_pad") not in ("NOTSET", "VALID") or match["pad"] in conv.inputs[1:]:
        return Refusal(Cause.CONDITION, f"{conv} works its pads out from the size of its input")
    own = (conv.attr("auto_pad") == "NOTSET" and conv.attr("pads")) or [0] * len(flat)
    pads = [mine + added for mine, added in zip(own, flat, strict=True)]
    return rebuilt(conv, match["x"], *conv.inputs[1:], pads=pads, auto_pad=None)


def _matrices(node: Node, facts: Facts) -> Refusal | None:
    for value in node.operands[:2]:
        if facts[value].rank != 2 or facts[value].dtype not in FLOATS or node.opset < 7:
            reason = (
                f"Gemm takes only floating-point matrices, and {value} is "
                f"{facts[value] or 'unknown'}"
            )
            return Refusal(Cause.CONDITION, reason, [value])
    return None


@fuses(one_of("MatMul", "Gemm")(a, b).named("product") + Any("bias"))
def add_into_gemm(match: Match, facts: Facts) -> Value | Refusal | None:
    """a @ b + c is Gemm(a, b, c), for matrices, where c does not enlarge the result."""
    product = match.node("product")
    if product.input(2) or match["bias"] is match["product"]:
        return None
    if refusal := _matrices(product, facts):
        return refusal
    if facts[match.root.output].shape != facts[product.output].shape:
        return Refusal(Cause.CONDITION, f"{match['bias']} may enlarge the product", [match["bias"]])
    return op.Gemm(match["a"], match["b"], match["bias"], like=product, beta=None)


def _swaps_last_two(value: Value, facts: Facts) -> bool:
    perm = perm_of(value.producer, facts) if value.producer else None
    return (
        perm is not None
        and len(perm) > 1
        and perm == (*range(len(perm) - 2), len(perm) - 1, len(perm) - 2)
    )


_PRODUCTS = one_of("MatMul", "Gemm", f"{MICROSOFT}::FusedMatMul")


@fuses(_PRODUCTS(P.Transpose(a).named("A"), b) | _PRODUCTS(a, P.Transpose(b).named("B")))
def transpose_into_product(match: Match, facts: Facts) -> Value | Refusal:
    """A Transpose of the last two axes becomes a flag of Gemm, or of onnxruntime's FusedMatMul."""
    root, side = match.root, "A" if match.get("A") else "B"
    if not _swaps_last_two(match[side], facts) or root.attr(f"transBatch{side}"):
        return Refusal(Cause.CONDITION, f"{match.node(side)} does not just swap the last two axes")
    flag = {f"trans{side}": 1 - root.attr(f"trans{side}", 0)}
    inputs = (match["a"], match["b"], root.input(2))
    if root.op == "Gemm" or (
        root.op == "MatMul" and root.opset >= 11 and not _matrices(root, facts)
    ):
        return op.Gemm(*inputs, like=root, **flag)
    if min(facts[value].rank or 0 for value in root.operands) < 2:
        return Refusal(Cause.UNKNOWN_SHAPE, "an operand may be a vector", root.inputs)
    return runtime_op.FusedMatMul(*inputs, like=root, **flag)


_BATCHED = one_of("MatMul", f"{MICROSOFT}::FusedMatMul")


@fuses(
    times(_BATCHED(a, b).named("product"), "s")
    | _BATCHED(times(a, "s"), b)
    | _BATCHED(a, times(b, "s"))
)
def factor_into_product(match: Match, facts: Facts) -> Value | Refusal:
    """A single factor before or after a MatMul becomes the alpha of onnxruntime's FusedMatMul."""
    product = match.node("product") if match.get("product") else match.root
    alpha = factor(match, "s", facts) * product.attr("alpha", 1.0)
    if math.isnan(alpha):
        return UNFIT_FACTOR
    return runtime_op.FusedMatMul(match["a"], match["b"], like=product, alpha=alpha)


_ACTIVATIONS = one_of("Relu", "Sigmoid", "Tanh", "LeakyRelu", "HardSigmoid", "Clip")


@fuses(_ACTIVATIONS(one_of("Conv", "Gemm")(x).named("layer")))
def activation_into_layer(match: Match, facts: Facts) -> Value | Refusal:
    """An activation after a Conv or Gemm goes into onnxruntime's FusedConv or FusedGemm.

    After a Conv only Relu does: with any other activation, FusedConv does not load on CUDA.
    """
    layer, root = match.node("layer"), match.root
    if facts[layer.output].dtype != FLOAT:
        return Refusal(Cause.NO_KERNEL, f"Fused{layer.op} is for float32 only")
    settings = {name: root.attr(name) for name in ("alpha", "beta") if root.attr(name) is not None}
    if layer.op == "Gemm":
        if root.op == "Clip":
            return Refusal(Cause.NO_KERNEL, "FusedGemm has no Clip")
        named = {f"activation_{name}": value for name, value in settings.items()}
        return runtime_op.FusedGemm(*layer.inputs, like=layer, activation=root.op, **named)
    if root.op != "Relu" and facts.cautious:
        return Refusal(Cause.NO_KERNEL, f"FusedConv with {root.op} would not load on CUDA")
    parameters = clip_range(root, facts) if root.op == "Clip" else tuple(settings.values())
    if isinstance(parameters, Refusal):
        return parameters
    return runtime_op.FusedConv(
        *layer.inputs, like=layer, activation=root.op, activation_params=list(parameters) or None
    )


_integer_product = P.Cast(P.MatMulInteger(a, b).named("product"))


@fuses(_integer_product * (Any("a scale") * Const("b scale")), exact=True)
def dequantize_product(match: Match, facts: Facts) -> Value | Refusal:
    """Cast(MatMulInteger(a, b)) * (a's scale * b's) is onnxruntime's MatMulIntegerToFloat."""
    product, scales = match.node("product"), (match["a scale"], match["b scale"])
    parameters = [facts[value] for value in (*scales, *product.operands[2:])]
    columns = (facts[match["b"]].shape or ())[-1:]
    per_tensor = all(fact.shape == () for fact in parameters[::2])
    per_column = all(fact.shape in ((), columns) for fact in parameters[1::2])
    if (
        parameters[0].dtype != FLOAT
        or facts[match["b"]].rank != 2
        or not per_tensor
        or not per_column
    ):
        return Refusal(
            Cause.CONDITION, "its scales are not float32, one for a and one for each column of b"
        )
    return runtime_op.MatMulIntegerToFloat(match["a"], match["b"], *scales, *product.inputs[2:])
