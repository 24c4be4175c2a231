"""Multiply-accumulates and activations, against real runs and against counts by hand."""

import numpy as np
import pytest

from foldlight_passes.data.costs import Metric
from foldlight_passes.data.results import InputSpec, RunOptions
from tests.models import feeds, model, run, weights


def ones(*shape, dtype=np.float32):
    return np.ones(shape, dtype)


def total(open_model, proto, **sizes):
    return open_model(proto).presenter.costs(InputSpec(sizes=sizes)).total


def byte_count(proto):
    return sum(output.nbytes for output in run(proto, feeds(proto)))


ZERO = np.uint8(0)
ONE = np.float32(1)
PRODUCTS = [
    ("MatMul(x, w)", "float[2,3,4]", ones(4, 5)),
    ("MatMul(x, w)", "float[4]", ones(2, 4, 5)),
    ("MatMul(x, w)", "float[2,1,3,4]", ones(6, 4, 5)),
    ("Gemm<transA=1, transB=1>(x, w)", "float[4,3]", ones(5, 4)),
    ('Einsum<equation="bik,kj->bij">(x, w)', "float[2,3,4]", ones(4, 5)),
    ('Einsum<equation="...ik,...jk">(x, w)', "float[2,3,4]", ones(1, 5, 4)),
    ("Conv<strides=[2,1], dilations=[1,2]>(x, w)", "float[2,3,9,9]", ones(4, 3, 3, 2)),
    ("Conv<group=2>(x, w)", "float[1,4,7]", ones(6, 2, 3)),
    ("ConvTranspose<group=2, strides=[2,2]>(x, w)", "float[1,4,3,3]", ones(4, 3, 2, 3)),
    ("ConvTranspose<output_shape=[6]>(x, w)", "float[1,2,4]", ones(2, 3, 3)),
    ("MatMulInteger(x, w)", "uint8[3,4]", ones(4, 5, dtype=np.uint8)),
    ("ConvInteger(x, w)", "uint8[1,2,5,5]", ones(3, 2, 2, 2, dtype=np.uint8)),
    ("QLinearMatMul(x, s, z, w, s, z, s, z)", "uint8[3,4]", ones(4, 5, dtype=np.uint8)),
    ("QLinearConv(x, s, z, w, s, z, s, z)", "uint8[1,2,5,5]", ones(3, 2, 2, 2, dtype=np.uint8)),
    ("com.microsoft.FusedMatMul<transA=1>(x, w)", "float[2,4,3]", ones(4, 5)),
    ("com.microsoft.FusedMatMul<transA=1, transBatchA=1>(x, w)", "float[4,2,3]", ones(2, 4, 5)),
    ('com.microsoft.FusedConv<activation="Relu">(x, w)', "float[1,2,5,5]", ones(3, 2, 2, 2)),
    ("com.microsoft.QGemm<transB=1>(x, s, z, w, s, z)", "uint8[3,4]", ones(5, 4, dtype=np.uint8)),
    (
        "com.microsoft.QLinearConv<channels_last=1>(x, s, z, w, s, z, s, z)",
        "uint8[1,5,6,2]",
        ones(3, 2, 2, 2, dtype=np.uint8),
    ),
]


@pytest.mark.parametrize(("call", "x", "w"), PRODUCTS, ids=[case[0] for case in PRODUCTS])
def test_a_product_of_ones_sums_to_its_multiply_accumulates(open_model, call, x, w):
    proto = model(f"y = {call}", x=x, w=w, s=ONE, z=ZERO)
    [result] = run(proto, {"x": np.ones_like(feeds(proto)["x"])})
    cost = total(open_model, proto)
    assert (cost.macs, cost.activation_bytes) == (result.sum(), result.nbytes)
    assert (cost.parameters, cost.unknown) == (w.size, frozenset())


HEADS = {"q": "float[2,4,3,8]", "k": "float[2,2,5,8]", "v": "float[2,2,5,6]"}
FLAT = {"q": "float[2,3,16]", "k": "float[2,5,16]", "v": "float[2,5,16]"}
PAST = {"pk": "float[2,2,7,8]", "pv": "float[2,2,7,6]"}
LAYERS = {
    "LSTM": (
        'y = LSTM<hidden_size=3, direction="bidirectional">(x, w, r)',
        {"x": "float[5,2,4]", "w": weights(2, 12, 4), "r": weights(2, 12, 3)},
        5 * 2 * 2 * 4 * 3 * (4 + 3),
    ),
    "GRU": (
        "y = GRU<hidden_size=3>(x, w, r)",
        {"x": "float[5,2,4]", "w": weights(1, 9, 4), "r": weights(1, 9, 3)},
        5 * 2 * 3 * 3 * (4 + 3),
    ),
    "Attention": ("y = Attention(q, k, v)", HEADS, 2 * 4 * 3 * 5 * (8 + 6)),
    "Attention with a past": (
        'y, y1, y2 = Attention(q, k, v, "", pk, pv)',
        HEADS | PAST,
        2 * 4 * 3 * 12 * (8 + 6),
    ),
    "Attention of rank 3": (
        "y = Attention<q_num_heads=2, kv_num_heads=2>(q, k, v)",
        FLAT,
        2 * 3 * 5 * 32,
    ),
    "MultiHeadAttention": (
        "y, y1, y2 = com.microsoft.MultiHeadAttention<num_heads=2>(q, k, v)",
        FLAT,
        2 * 3 * 5 * 32,
    ),
    "onnxruntime's Attention": (
        "y = com.microsoft.Attention<num_heads=2>(x, w, b)",
        {"x": "float[2,5,6]", "w": weights(6, 24), "b": weights(24)},
        2 * 5 * 6 * 24 + 2 * 5 * 5 * 16,
    ),
    "GroupQueryAttention": (
        "y, y1, y2 = com.microsoft.GroupQueryAttention<num_heads=4, kv_num_heads=2>"
        "(q, k, k, p, p, last, whole)",
        {"q": "float[1,1,32]", "k": "float[1,1,16]", "p": "float[1,2,7,8]"}
        | {"last": np.int32([7]), "whole": np.int32(8)},
        4 * 8 * (8 + 8),
    ),
    "MatMulNBits": (
        "y = com.microsoft.MatMulNBits<K=32, N=5, bits=4, block_size=16>(x, w, s)",
        {"x": "float[3,32]", "w": ones(5, 2, 8, dtype=np.uint8), "s": ones(10)},
        3 * 32 * 5,
    ),
    "MoE": (
        'y = com.microsoft.MoE<k=2, activation_type="relu">(x, p, up, "", down)',
        {"x": "float[3,4]", "p": "float[3,5]", "up": weights(5, 8, 4), "down": weights(5, 4, 8)},
        3 * 2 * (32 + 32),
    ),
    "three operands": (
        'y = Einsum<equation="ij,jk,kl->il">(x, a, b)',
        {"x": "float[2,3]", "a": weights(3, 4), "b": weights(4, 5)},
        2 * 3 * 4 + 2 * 4 * 5,
    ),
    "an Einsum that sums nothing": ('y = Einsum<equation="i,j->ij">(x, x)', {"x": "float[3]"}, 0),
}


@pytest.mark.parametrize(("body", "values", "macs"), LAYERS.values(), ids=LAYERS)
def test_layers_are_counted(open_model, body, values, macs):
    proto = model(body, opset=23, **values)
    cost = total(open_model, proto)
    assert (cost.macs, cost.activation_bytes) == (macs, byte_count(proto))
    assert not cost.unknown


SHAPES_THAT_FACTS_LOSE = {
    "through floats": """
        y1 = Shape(x)  y2 = Cast<to=1>(y1)  y3 = Mul(y2, 1.5)  y4 = Floor(y3)  y5 = Cast<to=7>(y4)
        y = ConstantOfShape(y5)""",
    "through a sequence": """
        s = SplitToSequence<axis=1>(x, 3)  y1 = SequenceAt(s, 1)
        t = SequenceInsert(s, y1)  y = ConcatFromSequence<axis=1>(t)""",
}


@pytest.mark.parametrize("body", SHAPES_THAT_FACTS_LOSE.values(), ids=SHAPES_THAT_FACTS_LOSE)
def test_activations_are_those_of_a_run(open_model, body):
    proto = model(body, x="float[n,m]")
    cost = total(open_model, proto, n=3, m=4)
    assert (cost.activation_bytes, cost.unknown) == (byte_count(proto), frozenset())


def test_what_depends_on_the_data_is_said_to_be_unknown(open_model):
    body = "a = MatMul(x, w)  i = NonZero(a)  f = Cast<to=1>(i)  y = MatMul(v, f)"
    proto = model(body, x="float[3,4]", w=weights(4, 5), v=weights(6, 2))
    summary = open_model(proto).summary()
    assert summary.total.text(Metric.MACS) == "≥ 60"
    assert [node.cost.text(Metric.MACS) for node in summary.nodes] == ["60", "0", "0", "?"]
    assert "after NonZero `i`" in summary.remarks[0]

    profiled = open_model(proto).summary(options=RunOptions(profile=True))
    assert (profiled.total.macs, profiled.total.unknown) == (60 + 6 * 2 * 15, frozenset())


def test_an_unknown_operator_is_not_free_and_the_file_tells_its_shape(open_model):
    proto = model(
        "y1 = local.Mystery(x, p)  y = MatMul(y1, w)",
        outputs="float[?,4] y1, float[?,5] y",
        x="float[new,4]",
        p="float[past,4]",
        w=weights(4, 5),
    )
    proto.graph.output[0].type.tensor_type.shape.dim[0].dim_param = "2*past + new"
    summary = open_model(proto).summary(InputSpec(sizes={"past": 10, "new": 3}))
    assert (summary.total.macs, summary.total.unknown) == (23 * 20, {Metric.MACS})
    assert summary.remarks == ("The multiply-accumulates of Mystery are not counted.",)
