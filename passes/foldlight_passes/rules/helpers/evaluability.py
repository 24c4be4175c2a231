"""Why a node must not be evaluated ahead of time, even when its inputs are constant."""

from __future__ import annotations

from foldlight_passes.data.causes import Cause
from foldlight_passes.model import schemas
from foldlight_passes.model.graph import Node
from foldlight_passes.model.tensor import FLOAT16
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.rounding import changes_rounding
from foldlight_passes.rewrite.rule import Refusal

# onnxruntime's own operators that are known to be pure functions of their inputs.
_PURE_MICROSOFT_OPERATORS = schemas.names(
    "BiasGelu FastGelu FusedConv FusedGemm FusedMatMul Gelu QuickGelu SkipLayerNormalization "
    "SkipSimplifiedLayerNormalization QuantizeLinear DequantizeLinear"
)
_PURE = {f"{schemas.MICROSOFT}::{op}" for op in _PURE_MICROSOFT_OPERATORS}
_PURE |= {"LayerNormalization", "SimplifiedLayerNormalization"}
# Operators that round their results.
_ROUNDING = schemas.UNARY | schemas.BROADCASTING | schemas.REDUCTIONS | {"MatMul", "Gemm"}
_ROUNDING -= schemas.EXACT_CHOICES
_DEQUANTIZERS = ("DequantizeLinear", "DequantizePacked")
_DROPOUT_HAS_IS_TEST_BEFORE = 7  # the opset


def _inner_nodes(node: Node, facts: Facts) -> list[Node]:
    """List the nodes in its bodies and in the functions that it calls, at any depth."""
    inner = list(node.nested())
    for function in facts.model.functions_behind(node):
        inner += function.body.walk()
    return inner


def unpredictable(node: Node, facts: Facts) -> Refusal | None:
    """Refuse if two runs of the node on the same inputs may differ. Bodies and functions count."""
    if refusal := _unpredictable_itself(node, facts):
        return refusal
    if node.bodies or facts.model.callee(node):
        for inner in _inner_nodes(node, facts):
            if refusal := _unpredictable_itself(inner, facts):
                return Refusal(refusal.code, f"it holds {inner}, and {refusal.message}", [inner])
    return None


def _unpredictable_itself(node: Node, facts: Facts) -> Refusal | None:
    if node.kind in schemas.RANDOM:
        return Refusal(Cause.NONDETERMINISTIC, f"{node.op} gives different numbers in each run")
    if node.kind == "Dropout" and not dropout_is_off(node, facts):
        return Refusal(Cause.NONDETERMINISTIC, "Dropout is random in training mode")
    if node.schema is None and node.kind not in _PURE and not facts.model.callee(node):
        where = f"the domain {node.domain}" if node.domain else f"opset {node.opset}"
        return Refusal(Cause.UNKNOWN_OP, f"{node.op} of {where} is not an operator that we know")
    return None


def dropout_is_off(dropout: Node, facts: Facts) -> bool:
    """Tell whether a Dropout is known not to be in training mode."""
    if dropout.opset < _DROPOUT_HAS_IS_TEST_BEFORE:
        return bool(dropout.attr("is_test"))
    training_mode = dropout.input(2)
    return training_mode is None or facts[training_mode].ints == (0,)


def barrier(node: Node, facts: Facts) -> Refusal | None:
    """Say what stops a predictable node from being folded, although its inputs are constant."""
    for part in (node, *_inner_nodes(node, facts)):
        if refusal := _barrier_in(part, facts):
            return refusal
    if any(part.forwards_attributes for part in (node, *node.nested())):
        reason = "each call of its function can give it different attributes"
        return Refusal(Cause.FUNCTION_PARAMETER, reason)
    if node.kind == "Constant":  # any other Constant became a value when the model was loaded
        return Refusal(Cause.NON_TENSOR, "it holds a sparse tensor, which stays as it is")
    is_inexact = facts.cautious and fold_rounds_differently(node, facts)
    if is_inexact and changes_rounding(node.output, facts):
        reason = "onnxruntime may compute it in float32, and here the last bit matters"
        return Refusal(Cause.EVALUATORS_DISAGREE, reason)
    return None


def fold_rounds_differently(node: Node, facts: Facts) -> bool:
    """Tell whether folding the node may give other bits than running it would.

    onnxruntime keeps float32 between float16 nodes, while a fold rounds after each of them.
    """
    return node.kind in _ROUNDING and facts[node.output].dtype == FLOAT16


def _barrier_in(node: Node, facts: Facts) -> Refusal | None:
    model = facts.model
    if facts.analysis.inlined_size(node) > model.node_limit:
        reason = f"{node} calls itself, or comes to more than {model.node_limit:,} nodes"
        return Refusal(Cause.TOO_LARGE, reason)
    if node.op in _DEQUANTIZERS and not model.options.fold_quantized:
        reason = (
            f"folding {node.op} would store the weights as floats, and the model would no longer "
            "be quantized"
        )
        return Refusal(Cause.QUANTIZATION, reason)
    if subject := _disputed(node, facts):
        reason = f"onnxruntime and the ONNX standard give different values for {subject}"
        return Refusal(Cause.EVALUATORS_DISAGREE, reason)
    return None


def _disputed(node: Node, facts: Facts) -> str | None:
    """Name what onnxruntime and the standard disagree on. Either value is wrong for someone.

    A node that takes attributes from the call of its function may be any case of its operator.
    """
    match node.kind:
        case "DFT" | "STFT":
            return "the small terms of a Fourier transform"
        case "AveragePool" if node.forwards_attributes or _is_dilated(node):
            return "a dilated AveragePool"
        case "Softmax" if node.forwards_attributes or facts[node.output].dtype == FLOAT16:
            return "a Softmax in float16"
        case "Attention" if node.forwards_attributes or node.attr("is_causal"):
            return "causal Attention"
    return None


def _is_dilated(node: Node) -> bool:
    return any(dilation != 1 for dilation in node.attr("dilations", ()))
