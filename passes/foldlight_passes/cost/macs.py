"""The multiply-accumulates of matrix products, convolutions, attention and recurrent layers.

A count is that of the plain algorithm. Biases are additions and do not count, and a mask or a
causal attention saves nothing. Operators go by name, so onnxruntime's variants share a formula.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from typing import NamedTuple

from foldlight_passes.model.graph import Node
from foldlight_passes.model.schemas import MICROSOFT, names
from foldlight_passes.shapes.errors import MALFORMED
from foldlight_passes.shapes.fact import Inputs

_MULTIPLYING_NAME = re.compile("MatMul|Gemm|Conv|Attention|LSTM|MoE|^Linear|^SVM")


class Shapes(NamedTuple):
    """The facts of a node's inputs and outputs, at the chosen sizes."""

    inputs: Inputs
    outputs: Inputs

    def input(self, index: int) -> tuple[int, ...]:
        return self.inputs.at(index).require_static_shape()

    def output(self) -> tuple[int, ...]:
        return self.outputs[0].require_static_shape()


Formula = Callable[[Node, Shapes], int]
_FORMULAS: dict[str, Formula] = {}


def _counts(ops: str) -> Callable[[Formula], Formula]:
    def register(formula: Formula) -> Formula:
        _FORMULAS.update(dict.fromkeys(names(ops), formula))
        return formula

    return register


def _is_of_known_domain(node: Node) -> bool:
    return not node.domain or node.domain.startswith(("ai.onnx", MICROSOFT, "com.ms."))


def has_formula(node: Node) -> bool:
    return node.op in _FORMULAS and _is_of_known_domain(node)


def count_macs(node: Node, shapes: Shapes) -> int | None:
    """Count a node's multiply-accumulates. Give None if its shapes or its operator are unknown."""
    if has_formula(node):
        try:
            return _FORMULAS[node.op](node, shapes)
        except MALFORMED:
            return None
    if not _is_of_known_domain(node) or _MULTIPLYING_NAME.search(node.op):
        return None
    return 0


@_counts(
    "MatMul MatMulInteger MatMulInteger16 QLinearMatMul FusedMatMul FusedMatMulActivation "
    "TransposeMatMul MatMulIntegerToFloat DynamicQuantizeMatMul MatMulNBits MatMulBnb4 "
    "Gemm FusedGemm QGemm GemmFastGelu GemmFloat8 GroupedMatMul"
)
def matrix_product(node: Node, shapes: Shapes) -> int:
    """Each element of the result is a sum over the inner axis."""
    left = shapes.input(0)
    inner = left[-1]
    if node.attr("transA") and len(left) > 1:
        inner = left[0] if node.attr("transBatchA") else left[-2]
    return math.prod(shapes.output()) * inner


@_counts("Einsum")
def einsum(node: Node, shapes: Shapes) -> int:
    """The operands are contracted from left to right. A product that sums nothing is a Mul."""
    equation = str(node.attr("equation")).replace(" ", "")
    left, arrow, result = equation.partition("->")
    terms = left.split(",")
    if len(terms) == 1:
        return 0
    operands = [_axis_lengths(term, shapes.input(slot)) for slot, term in enumerate(terms)]
    if not arrow:
        result = "".join(letter for letter in left if left.count(letter) == 1)
    macs = 0
    held = operands[0]
    for position, operand in enumerate(operands[1:], start=1):
        axes = held | {axis: max(length, held.get(axis, 0)) for axis, length in operand.items()}
        needed = set(result).union(*operands[position + 1 :])
        held = {axis: axes[axis] for axis in axes if axis in needed or not axis.isalpha()}
        if len(held) < len(axes):
            macs += math.prod(axes.values())
    return macs


def _axis_lengths(term: str, shape: tuple[int, ...]) -> dict[str, int]:
    """Give the length of each letter. The axes of `...` are numbered from the last."""
    before, _, after = term.partition("...")
    batch_rank = len(shape) - len(before) - len(after)
    axes = [*before, *map(str, reversed(range(batch_rank))), *after]
    return dict(zip(axes, shape, strict=True))


@_counts(
    "Conv ConvInteger QLinearConv DeformConv FusedConv NhwcConv NhwcFusedConv CausalConvWithState"
)
def convolution(node: Node, shapes: Shapes) -> int:
    """Each element of the result is one filter's sum. A filter sees only its group's channels."""
    weights = shapes.input(3 if node.op == "QLinearConv" else 1)
    return math.prod(shapes.output()) * math.prod(weights[1:])


@_counts("ConvTranspose ConvTransposeWithDynamicPads")
def transposed_convolution(node: Node, shapes: Shapes) -> int:
    """Each element of the input is spread over a window, in each channel of its group."""
    return math.prod(shapes.input(0)) * math.prod(shapes.input(1)[1:])


@_counts("RNN GRU LSTM DynamicQuantizeLSTM")
def recurrent_layer(node: Node, shapes: Shapes) -> int:
    """Each step of each sequence uses every element of W and R once."""
    steps = math.prod(shapes.input(0)[:2])
    return steps * (math.prod(shapes.input(1)) + math.prod(shapes.input(2)))


@_counts("Attention FlexAttention QAttention")
def attention(node: Node, shapes: Shapes) -> int:
    """Each query meets each key, and its scores then weigh each value."""
    if node.domain == MICROSOFT:
        return _projecting_attention(node, shapes)
    keys = shapes.input(1)[-2] + _past_length(node, shapes, slot=4)
    return keys * (math.prod(shapes.input(0)) + math.prod(shapes.output()))


def _projecting_attention(node: Node, shapes: Shapes) -> int:
    """onnxruntime's Attention also makes the queries, keys and values, in one matrix product."""
    batch, length, _ = shapes.input(0)
    weights = shapes.input(1)
    query_width, _, value_width = node.attr("qkv_hidden_sizes") or [weights[1] // 3] * 3
    keys = length + _past_length(node, shapes, slot=8 if node.op == "QAttention" else 4)
    return batch * length * (math.prod(weights) + keys * int(query_width + value_width))


@_counts("MultiHeadAttention")
def multi_head_attention(node: Node, shapes: Shapes) -> int:
    query = shapes.input(0)
    keys = query[1]
    if node.input(1):
        key = shapes.input(1)
        keys = key[2] if len(key) == 4 else key[1]
    keys += _past_length(node, shapes, slot=6)
    queries = math.prod(query) if node.input(1) else math.prod(query) // 3  # packed with K and V
    return keys * (queries + math.prod(shapes.output()))


@_counts("GroupQueryAttention")
def grouped_attention(node: Node, shapes: Shapes) -> int:
    """Sharing keys between heads saves memory, but no multiplication."""
    keys = shapes.input(0)[1] + _past_length(node, shapes, slot=3)
    return 2 * keys * math.prod(shapes.output())


@_counts("MoE")
def mixture_of_experts(node: Node, shapes: Shapes) -> int:
    """Each token goes through the two or three matrices of k experts."""
    tokens = math.prod(shapes.input(0)[:-1])
    expert = sum(math.prod(shapes.input(slot)[1:]) for slot in (2, 4, 6) if node.input(slot))
    return tokens * int(node.attr("k", 1)) * expert


def _past_length(node: Node, shapes: Shapes, slot: int) -> int:
    return shapes.input(slot)[-2] if node.input(slot) else 0
