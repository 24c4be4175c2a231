"""Inference for the attention operators, the standard one and those of onnxruntime."""

from __future__ import annotations

from typing import NamedTuple

from foldlight_passes.model.graph import Node
from foldlight_passes.shapes import dims
from foldlight_passes.shapes.dims import Dim
from foldlight_passes.shapes.drafts import Draft, Result, unknown_lengths
from foldlight_passes.shapes.fact import Inputs, Shape
from foldlight_passes.shapes.operators.registry import infers, runtime_ops


class _Heads(NamedTuple):
    """The shape of the queries, keys or values of an Attention, with an axis for the heads."""

    batch: Dim
    heads: Dim
    length: Dim
    head_size: Dim


@infers("Attention")
def attention(node: Node, inputs: Inputs) -> list[Result]:
    """onnx's own inference gives 0 for some open lengths, and leaves the past out of the scores.

    The outputs are the result, the keys and the values with their past, and the scores.
    """
    query = _split_heads(inputs[0].shape, node.attr("q_num_heads"))
    key = _split_heads(inputs[1].shape, node.attr("kv_num_heads"))
    value = _split_heads(inputs[2].shape, node.attr("kv_num_heads"))
    dtypes = [inputs[0].dtype, inputs[1].dtype, inputs[2].dtype, inputs[0].dtype]
    if query is None or key is None or value is None:
        return [Draft(dtype) for dtype in dtypes]
    total_length = _length_with_past(key.length, node, inputs, slot=4)
    result: list[Dim | None] = [query.batch, query.heads, query.length, value.head_size]
    if inputs[0].rank == 3:
        result = [query.batch, query.length, query.heads * value.head_size]
    shapes: list[list[Dim | None]] = [
        result,
        [key.batch, key.heads, total_length, key.head_size],
        [value.batch, value.heads, total_length, value.head_size],
        [query.batch, query.heads, query.length, total_length],
    ]
    return [Draft(dtype, shape) for dtype, shape in zip(dtypes, shapes, strict=True)]


@infers(runtime_ops("MultiHeadAttention"))
def multi_head_attention(node: Node, inputs: Inputs) -> list[Result]:
    """The outputs are the result, which has three axes, and the keys and values with their past."""
    dtype = inputs[0].dtype
    query = _split_heads(inputs[0].shape, node.attr("num_heads"))
    key = _split_heads(inputs.at(1).shape, node.attr("num_heads"))
    value = _split_heads(inputs.at(2).shape, node.attr("num_heads"))
    if inputs[0].rank != 3 or query is None or key is None or value is None:
        return [Draft(dtype)] * 3  # also for packed inputs, which have no kernel on the CPU
    total_length = _length_with_past(key.length, node, inputs, slot=6)
    if node.input(8):  # the caches are buffers of a fixed size, filled up to this input
        total_length = None
    return [
        Draft(dtype, [query.batch, query.length, value.heads * value.head_size]),
        Draft(dtype, [query.batch, query.heads, total_length, query.head_size]),
        Draft(dtype, [query.batch, query.heads, total_length, value.head_size]),
    ]


@infers(runtime_ops("Attention QAttention"))
def projecting_attention(node: Node, inputs: Inputs) -> list[Result]:
    """It makes its own queries, keys and values. One cache holds both the keys and the values."""
    is_quantized = node.op == "QAttention"
    dtype = inputs[3 if is_quantized else 0].dtype  # input 3 is a scale
    data = inputs[0].shape
    weights = inputs[1].shape
    if data is None or weights is None:
        return [Draft(dtype, unknown_lengths(3)), Draft(dtype, unknown_lengths(5))]
    batch, length, _ = data
    heads = node.attr("num_heads")
    widths = node.attr("qkv_hidden_sizes")
    width = widths[2] if widths else dims.floor_divide(weights[1], 3)
    total_length = _length_with_past(length, node, inputs, slot=8 if is_quantized else 4)
    if node.attr("past_present_share_buffer"):
        total_length = None
    cache = [2, batch, heads, total_length, dims.floor_divide(width, heads)]
    return [Draft(dtype, [batch, length, width]), Draft(dtype, cache)]


@infers(runtime_ops("GroupQueryAttention"))
def grouped_attention(node: Node, inputs: Inputs) -> list[Result]:
    """Without inputs for the keys and the values, these lie beside the queries."""
    dtype = inputs[0].dtype
    cache_type = inputs[3].dtype if node.input(3) else dtype  # a cache may be quantized
    if inputs[0].rank != 3 or inputs[0].shape is None:
        return [Draft(dtype), Draft(cache_type), Draft(cache_type)]
    batch, length, width = inputs[0].shape
    heads = node.attr("num_heads")
    shared_heads = node.attr("kv_num_heads")
    if node.input(1):
        head_size = dims.floor_divide(width, heads)
    else:
        head_size = dims.floor_divide(width, heads + 2 * shared_heads)
        width = heads * head_size
    cache: list[Dim | None] = [batch, shared_heads, _cache_length(node, inputs), head_size]
    if node.attr("kv_cache_bit_width"):  # several numbers may share a byte
        cache[3] = None
    result = Draft(dtype, [batch, length, width])
    return [result, Draft(cache_type, cache), Draft(cache_type, cache)]


def _cache_length(grouped: Node, inputs: Inputs) -> Dim | None:
    """The past may be a buffer with room to spare. It grows only if the total length is greater."""
    total = inputs[6].elements
    if not total or grouped.attr("sliding_window_cache"):
        return None
    if grouped.input(3) is None:
        return total[0]
    past = inputs[3].shape
    return dims.maximum(past[2], total[0]) if past else None


def _length_with_past(length: Dim, node: Node, inputs: Inputs, slot: int) -> Dim | None:
    """Add the tokens of a cache, if the node has one. They lie on its last axis but one."""
    if node.input(slot) is None:
        return length
    past = inputs[slot].shape
    return past[-2] + length if past else None


def _split_heads(shape: Shape | None, heads: int | None) -> _Heads | None:
    if shape is None:
        return None
    if len(shape) == 4:
        return _Heads(*shape)
    if len(shape) == 3 and heads:  # the heads lie side by side on the last axis
        batch, length, width = shape
        return _Heads(batch, heads, length, dims.floor_divide(width, heads))
    return None
