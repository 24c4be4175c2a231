"""Inference for onnxruntime's own operators on quantized data and packed weights."""

from __future__ import annotations

from foldlight_passes.model.graph import Node
from foldlight_passes.model.tensor import FLOAT, UINT8
from foldlight_passes.shapes.arguments import axis_in
from foldlight_passes.shapes.dims import Dim
from foldlight_passes.shapes.drafts import Draft, Result
from foldlight_passes.shapes.fact import Inputs, broadcast_shapes
from foldlight_passes.shapes.operators.registry import infers, runtime_ops

_BITS_IN_BYTE = 8


@infers(runtime_ops("MatMulNBits MatMulBnb4"))
def packed_product(node: Node, inputs: Inputs) -> Result:
    """The weights are a string of bits. The attribute N says how many columns they stand for."""
    data = inputs[0]
    if not data.shape or not node.attr("transB", 1):
        return Draft(data.dtype)
    return Draft(data.dtype, [*data.shape[:-1], node.attr("N")])


@infers(runtime_ops("GatherBlockQuantized"))
def packed_gather(node: Node, inputs: Inputs) -> Result:
    """It is a Gather that dequantizes. A table of bytes may hold several numbers in each."""
    table, indices, scales = inputs[:3]
    if table.shape is None or indices.shape is None or not table.dtype:
        return Draft(scales.dtype)
    axis = axis_in(node.attr("gather_axis", 0), len(table.shape))
    shape = [*table.shape[:axis], *indices.shape, *table.shape[axis + 1 :]]
    if table.dtype == UINT8:
        shape[-1] *= _BITS_IN_BYTE // node.attr("bits", 4)
    return Draft(scales.dtype, shape)


@infers(runtime_ops("QuantizeLinear"))
def quantize(node: Node, inputs: Inputs) -> Result:
    return Draft(inputs[2].dtype if node.input(2) else UINT8, inputs[0].shape)


@infers(runtime_ops("DequantizeLinear"))
def dequantize(node: Node, inputs: Inputs) -> Result:
    return Draft(inputs[1].dtype, inputs[0].shape)


@infers(runtime_ops("QLinearAdd QLinearMul"))
def quantized_arithmetic(node: Node, inputs: Inputs) -> Result:
    """Each operand is followed by its scale and its zero point."""
    return Draft(inputs[0].dtype, broadcast_shapes([inputs[0].shape, inputs[3].shape]))


@infers(runtime_ops("QLinearGlobalAveragePool"))
def quantized_global_pool(node: Node, inputs: Inputs) -> Result:
    data = inputs[0]
    if data.shape is None:
        return Draft(data.dtype)
    channel_axis = len(data.shape) - 1 if node.attr("channels_last") else 1
    pooled: list[Dim] = [1] * len(data.shape)
    pooled[0] = data.shape[0]
    pooled[channel_axis] = data.shape[channel_axis]
    return Draft(data.dtype, pooled)


@infers(runtime_ops("QGemm"))
def quantized_gemm(node: Node, inputs: Inputs) -> Result:
    """Without a zero point for its result, that is not quantized."""
    a = inputs[0].shape
    b = inputs[3].shape
    rows = a[1 if node.attr("transA") else 0] if a else None
    columns = b[0 if node.attr("transB") else 1] if b else None
    return Draft(inputs[8].dtype if node.input(8) else FLOAT, [rows, columns])


@infers(runtime_ops("DynamicQuantizeLSTM"))
def quantized_lstm(node: Node, inputs: Inputs) -> list[Result]:
    """The outputs are the hidden state after each step, and the last hidden and cell states."""
    steps, batch, _ = inputs[0].shape or (None, None, None)
    directions = 2 if node.attr("direction") == "bidirectional" else 1
    state = [directions, batch, node.attr("hidden_size")]
    return [Draft(FLOAT, [steps, *state]), Draft(FLOAT, state), Draft(FLOAT, state)]
