"""Fusions in which a convolution or a matrix product takes over the work of a neighbour."""

from __future__ import annotations

from foldlight_passes.data.causes import Cause
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.model.schemas import MICROSOFT
from foldlight_passes.model.tensor import FLOAT, FLOATS
from foldlight_passes.rewrite.build import op, rebuilt, runtime_op
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.patterns.fusion import fuses
from foldlight_passes.rewrite.patterns.language import Any, Const, P, one_of, optional
from foldlight_passes.rewrite.patterns.match import Match
from foldlight_passes.rewrite.rule import Refusal
from foldlight_passes.rules.fuse_patterns.clipping import limits_of
from foldlight_passes.rules.fuse_patterns.factors import factor, times
from foldlight_passes.rules.fuse_patterns.padding import fill_of_pad, joined_pads
from foldlight_passes.rules.helpers.opsets import NUMPY_BROADCASTING_SINCE
from foldlight_passes.rules.helpers.transposing import perm_of

x = Any("x")
a = Any("a")
b = Any("b")

_FUSED_MATMUL = f"{MICROSOFT}::FusedMatMul"
_GEMM_NEEDS_NO_BIAS_SINCE = 11  # the opset


@fuses(P.Conv(P.Pad(x).named("pad")), exact=True)
def pad_into_conv(match: Match, facts: Facts) -> Value | Refusal:
    """A Pad that adds zeros to the spatial axes becomes the `pads` attribute of the next Conv."""
    conv = match.root
    pad = match.node("pad")
    if fill_of_pad(pad, facts) != 0:
        return Refusal(Cause.CONDITION, f"{pad} pads with something other than zeros", [pad])
    pads = joined_pads(pad, conv, facts)
    if isinstance(pads, Refusal):
        return pads
    if match["pad"] in conv.inputs[1:]:
        return Refusal(Cause.CONDITION, f"{conv} also reads {match['pad']} as its weights or bias")
    return rebuilt(conv, match["x"], *conv.inputs[1:], pads=pads, auto_pad=None)


def _unfit_for_gemm(product: Node, facts: Facts) -> Refusal | None:
    for value in product.operands[:2]:
        fact = facts[value]
        if fact.rank != 2 or fact.dtype not in FLOATS:
            found = str(fact) or "of an unknown type"
            reason = f"Gemm takes only floating-point matrices, and {value} is {found}"
            return Refusal(Cause.CONDITION, reason, [value])
    if product.opset < NUMPY_BROADCASTING_SINCE:
        reason = f"Gemm broadcasts in another way before opset {NUMPY_BROADCASTING_SINCE}"
        return Refusal(Cause.CONDITION, reason, [product.operand()], opset=NUMPY_BROADCASTING_SINCE)
    return None


@fuses(one_of("MatMul", "Gemm")(a, b).named("product") + Any("bias"))
def add_into_gemm(match: Match, facts: Facts) -> Value | Refusal:
    """a @ b + c is Gemm(a, b, c), if a and b are matrices and c does not enlarge the result."""
    product = match.node("product")
    bias = match["bias"]
    if product.input(2):
        return Refusal(Cause.CONDITION, f"{product} has a bias already", [product])
    if bias is product.output:
        return Refusal(Cause.CONDITION, f"it adds the result of {product} to itself", [product])
    if refusal := _unfit_for_gemm(product, facts):
        return refusal
    if facts[match.root.output].shape != facts[product.output].shape:
        return Refusal(Cause.CONDITION, f"{bias} may enlarge the product by broadcasting", [bias])
    return op.Gemm(match["a"], match["b"], bias, like=product, beta=None)


def _swaps_last_two_axes(transpose: Node, facts: Facts) -> bool:
    perm = perm_of(transpose, facts)
    if perm is None or len(perm) < 2:
        return False
    *batch_axes, rows, columns = range(len(perm))
    return perm == (*batch_axes, columns, rows)


_product = one_of("MatMul", "Gemm", _FUSED_MATMUL)


@fuses(_product(P.Transpose(a).named("A"), b) | _product(a, P.Transpose(b).named("B")))
def transpose_into_product(match: Match, facts: Facts) -> Value | Refusal:
    """A Transpose of the last two axes becomes the transA or transB of the matrix product after it.

    That product becomes a Gemm, or onnxruntime's FusedMatMul if it has batch axes.
    """
    product = match.root
    side = "A" if match.get("A") else "B"
    transpose = match.node(side)
    if not _swaps_last_two_axes(transpose, facts) or product.attr(f"transBatch{side}"):
        return Refusal(Cause.CONDITION, f"{transpose} does not just swap the last two axes")

    flag = f"trans{side}"
    toggled = {flag: 1 - product.attr(flag, 0)}
    inputs = (match["a"], match["b"], product.input(2))
    if _can_be_gemm(product, facts):
        return op.Gemm(*inputs, like=product, **toggled)
    if any(facts[value].rank in (None, 0, 1) for value in product.operands):
        reason = "one of its operands may be a vector, which has no two axes to swap"
        return Refusal(Cause.UNKNOWN_SHAPE, reason, product.inputs)
    return runtime_op.FusedMatMul(*inputs, like=product, **toggled)


def _can_be_gemm(product: Node, facts: Facts) -> bool:
    if product.op != "MatMul":
        return product.op == "Gemm"
    return product.opset >= _GEMM_NEEDS_NO_BIAS_SINCE and not _unfit_for_gemm(product, facts)


_matmul = one_of("MatMul", _FUSED_MATMUL)


@fuses(
    times(_matmul(a, b).named("product"), "factor")
    | _matmul(times(a, "factor"), b).named("product")
    | _matmul(a, times(b, "factor")).named("product")
)
def factor_into_product(match: Match, facts: Facts) -> Value | Refusal:
    """A single factor before or after a MatMul becomes the alpha of onnxruntime's FusedMatMul."""
    product = match.node("product")
    scale = factor(match, facts, "factor")
    if isinstance(scale, Refusal):
        return scale
    alpha = scale * product.attr("alpha", 1.0)
    return runtime_op.FusedMatMul(match["a"], match["b"], like=product, alpha=alpha)


_activation = one_of("Relu", "Sigmoid", "Tanh", "LeakyRelu", "HardSigmoid", "Clip")


@fuses(_activation(one_of("Conv", "Gemm")(x).named("layer")))
def activation_into_layer(match: Match, facts: Facts) -> Value | Refusal:
    """An activation after a Conv or Gemm goes into onnxruntime's FusedConv or FusedGemm.

    After a Conv only Relu does: with any other activation, FusedConv does not load on CUDA.
    """
    layer = match.node("layer")
    if facts[layer.output].dtype != FLOAT:
        return Refusal(Cause.NO_KERNEL, f"Fused{layer.op} is for float32 only")
    if layer.op == "Gemm":
        return _fused_gemm(layer, match.root)
    return _fused_conv(layer, match.root, facts)


def _parameters_of(activation: Node) -> dict[str, float]:
    parameters = {name: activation.attr(name) for name in ("alpha", "beta")}
    return {name: value for name, value in parameters.items() if value is not None}


def _fused_gemm(gemm: Node, activation: Node) -> Value | Refusal:
    if activation.op == "Clip":
        return Refusal(Cause.NO_KERNEL, "FusedGemm has no Clip among its activations")
    parameters = _parameters_of(activation)
    attributes = {f"activation_{name}": value for name, value in parameters.items()}
    return runtime_op.FusedGemm(*gemm.inputs, like=gemm, activation=activation.op, **attributes)


def _fused_conv(conv: Node, activation: Node, facts: Facts) -> Value | Refusal:
    # A saved history may hold any activation here, and it must still replay.
    if activation.op != "Relu" and facts.cautious:
        return Refusal(Cause.NO_KERNEL, f"FusedConv with {activation.op} would not load on CUDA")
    parameters = list(_parameters_of(activation).values())
    if activation.op == "Clip":
        limits = limits_of(activation, facts)
        if isinstance(limits, Refusal):
            return limits
        parameters = [limits.low, limits.high]
    return runtime_op.FusedConv(
        *conv.inputs, like=conv, activation=activation.op, activation_params=parameters or None
    )


_integer_product = P.Cast(P.MatMulInteger(a, b).named("product"))


@fuses(optional(_integer_product * (Any("a scale") * Const("b scale")) + Const("bias")), exact=True)
def dequantize_product(match: Match, facts: Facts) -> Value | Refusal:
    """Cast(MatMulInteger(a, b)) * (a_scale * b_scale) is onnxruntime's MatMulIntegerToFloat.

    A bias goes into it too, since onnxruntime adds one only to the pattern that is spelled out.
    """
    product = match.node("product")
    a_scale = match["a scale"]
    b_scale = match["b scale"]
    parameters = [a_scale, b_scale, *product.operands[2:]]  # the last ones are the zero points
    of_a = parameters[0::2]
    of_b = parameters[1::2]
    b_shape = facts[match["b"]].shape or ()
    is_supported = (
        facts[a_scale].dtype == FLOAT
        and len(b_shape) == 2
        and all(facts[value].shape == () for value in of_a)
        and all(facts[value].shape in ((), b_shape[1:]) for value in of_b)
    )
    if not is_supported:
        reason = (
            "its scales must be float32: one number for the first matrix, and one number or one "
            "per column for the second"
        )
        return Refusal(Cause.CONDITION, reason)
    bias = match.get("bias")
    if bias and facts[bias].shape != b_shape[1:]:
        return Refusal(Cause.CONDITION, f"{bias} is not one number for each column", [bias])
    zero_points = (product.input(2), product.input(3))
    return runtime_op.MatMulIntegerToFloat(
        match["a"], match["b"], a_scale, b_scale, *zero_points, bias
    )
