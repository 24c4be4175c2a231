"""Quantizes the matrix products with constant weights to 8 bits, dynamically.

    y = MatMul(x, W)    becomes    q, scale, zero = DynamicQuantizeLinear(x)
                                   y = Cast(MatMulInteger(q, W8, zero, 128)) * (scale * scales)

Each column of W has a scale of its own. onnxruntime runs these nodes as one kernel.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

import numpy as np

from foldlight_passes.hand_edits.surgery import Surgery
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.model.tensor import FLOAT, Array
from foldlight_passes.rewrite.build import constant, make, op
from foldlight_passes.rewrite.edits import Edit, Replace, Store
from foldlight_passes.shapes.analysis import Analysis
from foldlight_passes.support.errors import FoldlightError

_NEEDS_OPSET = 11
_PRODUCTS = ("MatMul", "Gemm", "FusedMatMul", "FusedGemm")
_LARGEST = 127
# The weights are unsigned. With signed ones, processors without VNNI overflow in their sums.
_ZERO = 128


class Quantized(NamedTuple):
    """A matrix in 8 bits: it is about `(data - 128) * scales`."""

    data: Array
    scales: Array


def candidates(facts: Analysis) -> list[Node]:
    """List the float32 matrix products that have a weight, even if it is not yet a constant."""
    from_inputs: set[Value] = set()
    found = []
    for node in facts.model.graph.walk():
        is_fed = [
            value in from_inputs or (value.is_input and not value.default) for value in node.needs()
        ]
        if any(is_fed):
            from_inputs.update(node.results)
        if node.op in _PRODUCTS and facts[node.output].dtype == FLOAT and not all(is_fed[:2]):
            found.append(node)
    return found


def holdouts(facts: Analysis, candidates: Sequence[Node]) -> dict[Node, str]:
    opset = facts.model.graph.opsets.get("", 0)
    if opset < _NEEDS_OPSET:
        raise FoldlightError(
            f"int8 needs opset {_NEEDS_OPSET}, and the model has {opset}. Raise the opset first."
        )
    return {node: reason for node in candidates if (reason := _why_not(node))}


def _why_not(node: Node) -> str:
    weight = node.operand(1)
    if node.domain:
        return "it is an operator of onnxruntime; quantize with the target onnx"
    if weight.default:
        return "callers may override its weight; freeze the initializers first"
    if node.operand().stored_tensor and not weight.tensor:
        return "its weight is on the left"
    if weight.tensor is None:
        return "its weight is still computed; fold the constants first"
    if len(weight.tensor.shape) != 2 or not weight.tensor.size:
        return "its weight is no matrix"
    if node.attr("transA"):
        return "it transposes its data"
    if not np.isfinite(weight.tensor.array()).all():
        return "its weight is not finite"
    return ""


def matrix_of(node: Node) -> Array:
    """Give the matrix by which the node multiplies its data."""
    weight = node.operand(1).tensor
    assert weight is not None
    matrix = weight.array().T if node.attr("transB") else weight.array()
    alpha = node.attr("alpha", 1.0)
    return matrix if alpha == 1 else matrix * np.float32(alpha)


def quantize(matrix: Array) -> Quantized:
    peaks = np.abs(matrix).max(axis=0)
    scales = np.maximum(peaks / _LARGEST, np.finfo(np.float32).tiny).astype(np.float32)
    return Quantized((np.rint(matrix / scales) + _ZERO).astype(np.uint8), scales)


def quantized_product(data: Array, matrix: Array) -> Array:
    """Compute what the quantized nodes do."""
    low = data.min(initial=0)
    step = (data.max(initial=0) - low) / 255 or 1
    zero = np.rint(-low / step)
    levels = np.clip(np.rint(data / step) + zero, 0, 255) - zero
    weights = quantize(matrix)
    product: Array = levels @ (weights.data.astype(np.float32) - _ZERO) * (step * weights.scales)
    return product


def convert(work: Surgery, nodes: Collection[Node], poll: Callable[[], None]) -> None:
    quantizers: dict[object, Node] = {}  # the projections of attention share their input
    weights: dict[object, tuple[Value, Value]] = {}
    for node in nodes:
        poll()
        data = node.operand()
        weight = node.operand(1)
        edits: list[Edit] = []
        form = (weight, node.attr("transB", 0), node.attr("alpha", 1.0))
        if form not in weights:
            quantized = quantize(matrix_of(node))
            weights[form] = (
                _named(quantized.data, weight, "int8"),
                _named(quantized.scales, weight, "scales"),
            )
            edits += [Store(value, weight.graph) for value in weights[form]]
        if (data, node.graph) not in quantizers:
            quantizers[data, node.graph] = make("DynamicQuantizeLinear", data, outputs=3)
        levels, scale, zero = quantizers[data, node.graph].results
        matrix, scales = weights[form]
        sums = op.MatMulInteger(levels, matrix, zero, np.uint8(_ZERO))
        result = op.Mul(op.Cast(sums, to=FLOAT), op.Mul(scale, scales))
        work.apply([*edits, Replace(node.output, _with_bias(node, result))], node)


def _named(data: Array, weight: Value, ending: str) -> Value:
    value = constant(data)
    value.name = f"{weight.name}_{ending}"
    return value


def _with_bias(node: Node, product: Value) -> Value:
    bias = node.input(2)
    if bias is None:
        return product
    beta = node.attr("beta")
    return op.Add(product, bias if beta == 1 else op.Mul(bias, np.float32(beta)))
