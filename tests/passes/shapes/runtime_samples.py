"""Nodes of onnxruntime's own operators, with inputs. onnx has no test cases for them."""

import numpy as np

from tests.models import weights
from tests.passes.shapes.real_runs import sample


def own(op, *arrays, never_empty=(), **attributes):
    return sample(f"com.microsoft::{op}", *arrays, **attributes)._replace(never_empty=never_empty)


def packed(*shape):
    return np.ones(shape, np.uint8)


def ids(*shape):
    return np.zeros(shape, np.int32)


SCALE, ZERO = np.array(0.5, np.float32), np.array(0, np.uint8)
QUANTIZED = (packed(2, 3, 9), SCALE, ZERO)
x, row = weights(2, 3, 9), weights(9)
# A batch of 2, with 3 new tokens, 5 keys and 7 past ones.
queries, keys, past = weights(2, 3, 32), weights(2, 5, 32), weights(2, 4, 7, 8)
split_keys, shared = weights(2, 4, 5, 8), weights(2, 3, 16)
GROUPED = {"outputs": 3, "num_heads": 4, "kv_num_heads": 2, "never_empty": (2,)}


def lengths(total):
    return np.int32([total - 1] * 2), np.array(total, np.int32)


RUNTIME_SAMPLES = [
    own("MultiHeadAttention", queries, keys, weights(2, 5, 24), outputs=3, num_heads=4,
        never_empty=(24, 32)),
    own("MultiHeadAttention", queries, split_keys, split_keys, outputs=3, num_heads=4),
    own("MultiHeadAttention", queries, keys, keys, *[None] * 3, past, past, outputs=3,
        num_heads=4, never_empty=(32,)),
    own("MultiHeadAttention", queries, split_keys, split_keys, *[None] * 3, past, past, outputs=3,
        num_heads=4),
    own("Attention", x, weights(9, 96), weights(96), None, weights(2, 2, 4, 7, 8), outputs=2,
        num_heads=4),
    own("Attention", x, weights(9, 96), weights(96), num_heads=4),
    own("Attention", x, weights(9, 40), weights(40), num_heads=4, qkv_hidden_sizes=[8, 8, 24]),
    own("QAttention", packed(2, 3, 9), packed(9, 96), weights(96), SCALE, SCALE, *[None] * 3,
        weights(2, 2, 4, 7, 8), outputs=2, num_heads=4),
    own("GroupQueryAttention", queries, shared, shared, None, None, *lengths(3), **GROUPED),
    own("GroupQueryAttention", weights(2, 1, 64), None, None, *[weights(2, 2, 7, 8)] * 2,
        *lengths(8), **GROUPED),
    own("GroupQueryAttention", queries, shared, shared, *[weights(2, 2, 7, 8)] * 2, *lengths(3),
        **GROUPED),
    own("GroupQueryAttention", queries, shared, shared, *[weights(2, 2, 0, 8)] * 2, *lengths(3),
        **GROUPED),
    own("RotaryEmbedding", queries, np.int64(ids(2, 3)), *[weights(9, 4)] * 2),
    own("RotaryEmbedding", split_keys, np.int64([0]), *[weights(9, 4)] * 2, never_empty=(8,)),
    own("EmbedLayerNormalization", ids(2, 3), None, weights(5, 9), weights(7, 9), None, row, row,
        outputs=3),
    own("MoE", weights(3, 4), weights(3, 5), weights(5, 8, 4), None, weights(5, 4, 8), k=2,
        activation_type="relu"),
    own("QMoE", weights(3, 16), weights(3, 5), packed(5, 64, 16), weights(5, 64), None,
        packed(5, 16, 32), weights(5, 16),
        k=2, activation_type="swiglu", swiglu_fusion=1, expert_weight_bits=8),
    own("MatMulNBits", queries, packed(5, 2, 8), weights(10), K=32, N=5, bits=4, block_size=16),
    own("MatMulBnb4", queries, packed(80), weights(10), K=32, N=5, block_size=16, quant_type=1),
    own("GatherBlockQuantized", packed(5, 16), ids(2, 3), weights(5, 2), block_size=16),
    own("GatherBlockQuantized", packed(5, 32), ids(2, 3), weights(5, 2), block_size=16, bits=8),
    own("QuantizeLinear", x, SCALE, np.array(0, np.int8)),
    own("DequantizeLinear", *QUANTIZED),
    *(own(op, *QUANTIZED, packed(3, 9), SCALE, ZERO, SCALE, ZERO) for op in ("QLinearAdd",
        "QLinearMul")),
    *(own(op, *QUANTIZED, SCALE, ZERO) for op in ("QLinearSigmoid", "QLinearLeakyRelu")),
    own("QLinearSoftmax", *QUANTIZED, SCALE, ZERO, attributes={"opset": 13}),
    *(own("QLinearGlobalAveragePool", *QUANTIZED, SCALE, ZERO, channels_last=last) for last in (0,
        1)),
    own("QGemm", packed(3, 9), SCALE, ZERO, packed(5, 9), SCALE, ZERO, transB=1),
    own("QGemm", packed(9, 3), SCALE, ZERO, packed(9, 5), SCALE, ZERO, None, SCALE, ZERO, transA=1),
    own("DynamicQuantizeLSTM", x, packed(1, 9, 20), packed(1, 5, 20), *[None] * 5,
        *[weights(1), packed(1)] * 2, outputs=3, hidden_size=5, never_empty=(3,)),
]  # fmt: skip
