"""The results of those operators of onnxruntime's own that `shapes/` leaves unknown.

Costs need them to get past such a node. No rewrite rests on them.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from foldlight_passes.model.graph import Node
from foldlight_passes.model.schemas import names
from foldlight_passes.model.tensor import FLOAT, INT32
from foldlight_passes.shapes.dims import Dim
from foldlight_passes.shapes.drafts import Draft, Result
from foldlight_passes.shapes.fact import Fact, Inputs, broadcast_shapes
from foldlight_passes.shapes.operators import INFERENCES

Estimate = Callable[[Node, Inputs], list[Result]]
ESTIMATES: dict[str, Estimate] = {}  # by the operator's name


def _estimates(ops: str) -> Callable[[Estimate], Estimate]:
    def register(estimate: Estimate) -> Estimate:
        ESTIMATES.update(dict.fromkeys(names(ops), estimate))
        return estimate

    return register


_shape = Fact.require_static_shape


@_estimates(
    "RotaryEmbedding BiasAdd BiasSoftmax GroupNorm SkipGroupNorm QuantizeLinear QLinearSigmoid "
    "QLinearLeakyRelu QLinearSoftmax MoE QMoE"
)
def same_shape(node: Node, inputs: Inputs) -> list[Result]:
    typed = inputs.at(2) if node.op == "QuantizeLinear" else inputs[0]
    return [Draft(typed.dtype, inputs[0].shape)]


@_estimates("SkipLayerNormalization SkipSimplifiedLayerNormalization")
def skip_normalization(node: Node, inputs: Inputs) -> list[Result]:
    same = Draft(inputs[0].dtype, inputs[0].shape)
    statistic = Draft(FLOAT, [*_shape(inputs[0])[:-1], 1])
    return [same, statistic, statistic, same]


@_estimates("DequantizeLinear")
def dequantized(node: Node, inputs: Inputs) -> list[Result]:
    return [Draft(inputs[1].dtype, inputs[0].shape)]


@_estimates("QLinearAdd QLinearMul")
def quantized_arithmetic(node: Node, inputs: Inputs) -> list[Result]:
    return [Draft(inputs[0].dtype, broadcast_shapes([inputs[0].shape, inputs[3].shape]))]


@_estimates("QLinearGlobalAveragePool")
def quantized_global_pool(node: Node, inputs: Inputs) -> list[Result]:
    shape = _shape(inputs[0])
    kept = (0, len(shape) - 1) if node.attr("channels_last") else (0, 1)
    pooled = [length if axis in kept else 1 for axis, length in enumerate(shape)]
    return [Draft(inputs[0].dtype, pooled)]


@_estimates("QLinearConcat")
def quantized_concat(node: Node, inputs: Inputs) -> list[Result]:
    parts = inputs[2::3]  # each is followed by its scale and its zero point
    shape = list(_shape(parts[0]))
    axis = node.attr("axis")
    shape[axis] = sum(_shape(part)[axis] for part in parts)
    return [Draft(parts[0].dtype, shape)]


@_estimates("TransposeMatMul FusedMatMulActivation GemmFastGelu GemmFloat8 MatMulInteger16 QGemm")
def product(node: Node, inputs: Inputs) -> list[Result]:
    if node.op == "QGemm":
        result = _inferred("Gemm", node, inputs[0], inputs[3])
        return [Draft(inputs.at(8).dtype or FLOAT, result.shape)]
    return [_inferred("MatMul", node, inputs[0], inputs[1])]


def _inferred(kind: str, node: Node, data: Fact, weights: Fact) -> Result:
    """Infer a node as the standard operator that it is a variant of."""
    plain = Node(kind, attributes=node.attributes)
    results = INFERENCES[kind](plain, Inputs([data, weights]))
    assert results is not None
    return results[0] if isinstance(results, list) else results


@_estimates("MatMulNBits MatMulBnb4")
def packed_product(node: Node, inputs: Inputs) -> list[Result]:
    return [Draft(inputs[0].dtype, [*_shape(inputs[0])[:-1], node.attr("N")])]


@_estimates("NhwcConv NhwcFusedConv QLinearConv")
def convolution(node: Node, inputs: Inputs) -> list[Result]:
    """The channels may come last: in the data, and for the two Nhwc operators in the weights."""
    data = inputs[0]
    if node.op != "QLinearConv":
        weights = _channels_first(inputs[1])
    elif node.attr("channels_last"):
        weights = inputs[3]
    else:
        return [_inferred("Conv", node, data, inputs[3])]
    batch, channels, *spatial = _inferred("Conv", node, _channels_first(data), weights).shape or ()
    return [Draft(data.dtype, [batch, *spatial, channels])]


def _channels_first(fact: Fact) -> Fact:
    batch, *spatial, channels = _shape(fact)
    return Fact(fact.dtype, (batch, channels, *spatial))


@_estimates("EmbedLayerNormalization")
def embedding(node: Node, inputs: Inputs) -> list[Result]:
    batch, length = _shape(inputs[0])
    table = inputs[2]
    embedded = Draft(table.dtype, [batch, length, _shape(table)[1]])
    return [embedded, Draft(INT32, [batch]), embedded]


@_estimates("DynamicQuantizeLSTM")
def quantized_lstm(node: Node, inputs: Inputs) -> list[Result]:
    steps, batch, _ = _shape(inputs[0])
    state = [_shape(inputs[1])[0], batch, node.attr("hidden_size")]
    return [Draft(FLOAT, [steps, *state]), Draft(FLOAT, state), Draft(FLOAT, state)]


@_estimates("Attention QAttention")
def projecting_attention(node: Node, inputs: Inputs) -> list[Result]:
    batch, length, _ = _shape(inputs[0])
    *_, width = node.attr("qkv_hidden_sizes") or [_shape(inputs[1])[1] // 3]
    dtype = inputs[3 if node.op == "QAttention" else 0].dtype
    past = inputs.at(8 if node.op == "QAttention" else 4)
    present = _with_past([2, batch, *_heads(node.attr("num_heads"), length, width)], past)
    return [Draft(dtype, [batch, length, width]), Draft(dtype, present)]


@_estimates("MultiHeadAttention")
def multi_head_attention(node: Node, inputs: Inputs) -> list[Result]:
    """The keys and values may be packed with the queries or with each other, or split by head."""
    dtype = inputs[0].dtype
    heads = node.attr("num_heads")
    query = _shape(inputs[0])
    batch, length = query[:2]
    if not node.input(2):
        width = query[2] if len(query) == 3 else heads * query[-1]
        return [Draft(dtype, [batch, length, width])]
    caches = []
    for new, past in ((inputs[1], inputs.at(6)), (inputs[2], inputs.at(7))):
        shape = _shape(new)
        if len(shape) == 3:
            shape = (batch, *_heads(heads, shape[1], shape[2]))
        caches.append(_with_past(shape, past))
    result = Draft(dtype, [batch, length, heads * caches[1][-1]])
    return [result, *(Draft(dtype, cache) for cache in caches)]


@_estimates("GroupQueryAttention")
def grouped_attention(node: Node, inputs: Inputs) -> list[Result]:
    dtype = inputs[0].dtype
    batch, length, width = _shape(inputs[0])
    heads = node.attr("num_heads")
    shared_heads = node.attr("kv_num_heads")
    head_size = width // (heads if node.input(1) else heads + 2 * shared_heads)
    cache = Draft(dtype, _with_past([batch, shared_heads, length, head_size], inputs.at(3)))
    return [Draft(dtype, [batch, length, heads * head_size]), cache, cache]


def _heads(heads: int, length: int, width: int) -> tuple[int, int, int]:
    return heads, length, width // heads


def _with_past(shape: Sequence[Dim], past: Fact) -> list[Dim]:
    """Lengthen a cache, whose last two axes are the tokens and the size of a head."""
    *outer, length, head_size = shape
    if past.shape:
        length += past.shape[-2]
    return [*outer, length, head_size]
