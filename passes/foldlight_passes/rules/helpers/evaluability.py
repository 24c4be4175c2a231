"""Why a node must not be evaluated ahead of time, even when its inputs are constant."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from foldlight_passes.data.causes import Cause
from foldlight_passes.model import schemas
from foldlight_passes.model.graph import Node
from foldlight_passes.model.tensor import FLOAT16, Tensor
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.rounding import changes_rounding
from foldlight_passes.rewrite.rule import Refusal

# onnxruntime's own operators that are known to be pure functions of their inputs.
_PURE = frozenset(
    f"{schemas.MICROSOFT}::{op}"
    for op in schemas.names(
        "BiasGelu FastGelu FusedConv FusedGemm FusedMatMul Gelu QuickGelu SkipLayerNormalization "
        "SkipSimplifiedLayerNormalization QuantizeLinear DequantizeLinear"
    )
) | {"LayerNormalization", "SimplifiedLayerNormalization"}
_COMPUTING = schemas.UNARY | schemas.BROADCASTING | schemas.REDUCTIONS | {"MatMul", "Gemm"}
_COMPUTING -= schemas.EXACT_CHOICES


def _dilated(node: Node, facts: Facts) -> bool:
    return any(dilation != 1 for dilation in node.attr("dilations", ()))


# Where onnxruntime and the standard's expected values differ: either would be wrong for someone.
_DISPUTED: dict[str, tuple[str, Callable[[Node, Facts], object]]] = {
    "AveragePool": ("a dilated AveragePool", _dilated),
    "DFT": ("the small terms of a Fourier transform", lambda node, facts: True),
    "STFT": ("the small terms of a Fourier transform", lambda node, facts: True),
    "Softmax": ("a Softmax in float16", lambda node, facts: facts[node.output].dtype == FLOAT16),
    "Attention": ("causal Attention", lambda node, facts: node.attr("is_causal")),
}


def lost_precision(node: Node, results: Sequence[object]) -> bool:
    """onnxruntime rounds a log-probability near zero to zero, where the standard keeps it."""
    tensors = (result for result in results if isinstance(result, Tensor))
    return node.kind in ("LogSoftmax", "SoftmaxCrossEntropyLoss") and any(
        not tensor.array().all() for tensor in tensors
    )


def overflows_half(inputs: Iterable[object], results: Iterable[object]) -> bool:
    """Whether finite float16 numbers gave an infinite one."""

    def halves(items: Iterable[object]) -> list[Tensor]:
        return [item for item in items if isinstance(item, Tensor) and item.dtype == FLOAT16]

    given = halves(inputs)
    if not given or not any(np.isinf(tensor.array()).any() for tensor in halves(results)):
        return False
    return all(np.isfinite(tensor.array()).all() for tensor in given)


def _rounds_halves(node: Node, facts: Facts) -> Refusal | None:
    """onnxruntime keeps float32 between float16 nodes, where a fold rounds after each."""
    if node.kind not in _COMPUTING or facts[node.output].dtype != FLOAT16:
        return None
    if facts.cautious and changes_rounding(node, facts):
        reason = "onnxruntime may compute it in float32, and here the last bit matters"
        return Refusal(Cause.EVALUATORS_DISAGREE, reason)
    return None


def unpredictable(node: Node, facts: Facts) -> Refusal | None:
    """Whether two runs of it on the same inputs may differ. Bodies and functions count."""
    parts = [node]
    if node.bodies or facts.model.callee(node):
        bodies = [n for f in facts.model.functions_behind(node) for n in f.body.walk()]
        parts += [*node.nested(), *bodies]
    for part in parts:
        if refusal := _unpredictable(part, facts):
            if part is node:
                return refusal
            return Refusal(refusal.code, f"it holds {part}, and {refusal.message}", [part])
    return None


def _unpredictable(node: Node, facts: Facts) -> Refusal | None:
    if node.kind in schemas.RANDOM:
        return Refusal(Cause.NONDETERMINISTIC, f"{node.op} gives other numbers in each run")
    if node.kind == "Dropout" and not dropout_is_off(node, facts):
        return Refusal(Cause.NONDETERMINISTIC, "Dropout is random in training mode")
    if node.schema is None and node.kind not in _PURE and not facts.model.callee(node):
        where = f"the domain {node.domain}" if node.domain else f"opset {node.opset}"
        return Refusal(Cause.UNKNOWN_OP, f"{node.op} of {where} is not an operator that we know")
    return None


def dropout_is_off(node: Node, facts: Facts) -> bool:
    if node.opset < 7:
        return bool(node.attr("is_test"))
    return node.input(2) is None or facts[node.input(2)].ints == (0,)


def barrier(node: Node, facts: Facts) -> Refusal | None:
    """What stops a node whose inputs are all constant."""
    inside = [n for f in facts.model.functions_behind(node) for n in f.body.walk()]
    for part in (node, *node.nested(), *inside):
        if facts.analysis.inlined_size(part) > facts.model.node_limit:
            return Refusal(
                Cause.TOO_LARGE,
                f"{part} calls itself, or comes to more than {facts.model.node_limit:,} nodes",
            )
        if (
            part.op in ("DequantizeLinear", "DequantizePacked")
            and not facts.model.options.fold_quantized
        ):
            return Refusal(
                Cause.QUANTIZATION,
                f"folding {part.op} would store the weights as floats, and the model would no "
                "longer be quantized",
            )
        what, applies = _DISPUTED.get(part.kind, ("", None))
        if applies and (part.forwards_attributes or applies(part, facts)):
            return Refusal(
                Cause.EVALUATORS_DISAGREE,
                f"onnxruntime and the ONNX standard give different values for {what}",
            )
    if any(part.forwards_attributes for part in (node, *node.nested())):
        return Refusal(
            Cause.FUNCTION_PARAMETER, "each call of its function gives it other attributes"
        )
    if node.kind == "Constant":
        return Refusal(Cause.NON_TENSOR, "it holds a sparse tensor, which stays as it is")
    return _rounds_halves(node, facts)
