"""Every spelling of attention is fused, and gives the same outputs on any mask."""

import numpy as np
import pytest
from onnx import helper

from tests.models import assert_close, assert_equivalent, assert_valid, model, ops, run
from tests.passes.rules.attention_writer import AttentionWriter
from tests.passes.rules.test_attention import FLAT, PLAIN
from tests.seeds import EXAMPLES

LENGTHS = (
    {"b": 2, "s": 3, "n": 5, "past": 2},
    {"b": 1, "s": 1, "n": 1, "past": 0},
    {"b": 3, "s": 1, "n": 2, "past": 4},
)


@pytest.mark.parametrize("seed", range(EXAMPLES))
def test_random_spellings(seed, open_model):
    is_standard = seed % 2 == 1
    writer = AttentionWriter(np.random.default_rng(seed), opset=23 if is_standard else 18)
    workspace = open_model(writer.proto)
    if not is_standard:
        workspace.set("target", "onnxruntime")
    workspace.optimize()
    assert not workspace.stepper.driver.faults
    assert "Softmax" not in ops(workspace), workspace.explain(_softmax(workspace)).patterns
    assert ops(workspace).count("RotaryEmbedding") == 2 * writer.is_rotary
    fused = workspace.to_proto()
    assert_valid(fused)
    for lengths in LENGTHS * 2:
        inputs = writer.feeds(**lengths)
        assert_close(run(writer.proto, inputs), run(fused, inputs))


def _softmax(workspace):
    return next(node.id for node in workspace.stepper.model.graph.walk() if node.op == "Softmax")


def _fused(proto, open_model):
    workspace = open_model(proto)
    workspace.set("target", "onnxruntime")
    workspace.optimize()
    return workspace


def test_attention_in_a_branch_is_fused(open_model):
    branch = PLAIN.replace("y =", "r =")
    body = f"""y = If(flag) <then_branch = g1 () => (float[b,s,8] r) {{ {branch} }},
        else_branch = g2 () => (float[b,s,8] e) {{ e = Neg(q) }}>"""
    proto = model(body, flag="bool", **FLAT)
    workspace = _fused(proto, open_model)
    assert sorted(ops(workspace)) == ["If", "MultiHeadAttention", "Neg"]
    assert_equivalent(proto, workspace.to_proto())


@pytest.mark.parametrize("lengths", ["[-1, 3, 4]", "[4, 3, 4]"])
def test_merged_batch_and_heads_are_told_apart(lengths, open_model):
    """torch.nn.MultiheadAttention puts the positions first, and merges the batch with the heads."""
    body = f"""
        q1 = Reshape(q, [3, 4, 4])  Q = Transpose<perm=[1,0,2]>(q1)
        kr = Reshape(k, [5, 4, 4])  KT = Transpose<perm=[1,2,0]>(kr)
        v1 = Reshape(v, [5, 4, 4])  V = Transpose<perm=[1,0,2]>(v1)
        a = MatMul(Q, KT)  c = Add(a, m)  p = Softmax(c)  o = MatMul(p, V)
        o1 = Reshape(o, {lengths})  o2 = Transpose<perm=[1,0,2]>(o1)  y = Reshape(o2, [3, 2, 8])"""
    proto = model(body, q="float[3,2,8]", k="float[5,2,8]", v="float[5,2,8]", m="float[4,3,5]")
    workspace = _fused(proto, open_model)
    (fused,) = [node for node in workspace.to_proto().graph.node if "Attention" in node.op_type]
    assert helper.get_node_attr_value(fused, "num_heads") == 2
    assert_equivalent(proto, workspace.to_proto())


def test_a_cache_stays_outside_if_the_mask_is_made_from_it(open_model):
    body = """y1 = Concat<axis=2>(pk, k)  y2 = Concat<axis=2>(pv, v)
        n = ReduceSum(y1, [3])  m = Transpose<perm=[0,1,3,2]>(n)  KT = Transpose<perm=[0,1,3,2]>(y1)
        a = MatMul(q, KT)  c = Add(a, m)  p = Softmax(c)  y = MatMul(p, y2)"""
    new = dict.fromkeys(("q", "k", "v"), "float[b,2,s,4]")
    proto = model(body, **new, pk="float[b,2,past,4]", pv="float[b,2,past,4]")
    workspace = _fused(proto, open_model)
    assert "MultiHeadAttention" in ops(workspace)
    assert_equivalent(proto, workspace.to_proto())


def test_the_last_rows_of_a_position_bias_fit_the_queries(open_model):
    """T5 cuts its bias with x[-n:], which has n rows unless n is 0."""
    body = """n = Shape<start=2, end=3>(q)  back = Neg(n)  whole = Concat<axis=0>(old, new)
        m = Slice(whole, back, [9223372036854775807], [0])
        a = MatMul(q, k)  c = Add(a, m)  p = Softmax(c)  y = MatMul(p, v)"""
    shapes = {"q": "float[b,2,s,4]", "k": "float[b,2,4,t]", "v": "float[b,2,t,4]"}
    proto = model(body, **shapes, old="float[past,t]", new="float[s,t]")
    workspace = _fused(proto, open_model)
    assert "Softmax" not in ops(workspace)
    assert_equivalent(proto, workspace.to_proto())


def test_the_keys_reshapes_keep_the_batch_and_become_one_transpose(open_model):
    body = """n = Shape<start=2, end=3>(x)  b = Shape<end=1>(x)
        flat = Concat<axis=0>([-1], n, [4])  full = Concat<axis=0>(b, [2, 4], n)
        r = Reshape(x, flat)  t = Transpose<perm=[0,2,1]>(r)  y = Reshape(t, full)"""
    proto = model(body, x="float[batch,2,n,4]")
    workspace = open_model(proto)
    assert (
        str(workspace.stepper.facts[workspace.stepper.node("y").output])
        == "float32[batch, 2, 4, n]"
    )
    workspace.optimize()
    assert ops(workspace) == ["Transpose"]
    assert_equivalent(proto, workspace.to_proto())
