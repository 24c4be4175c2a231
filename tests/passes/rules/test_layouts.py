"""Transposes move through the operators that can rename their axes."""

import itertools
import random

import numpy as np
import pytest
from hypothesis import given
from ml_dtypes import int4

from foldlight_passes.rules.helpers.min_cut import Group, source_side
from tests.models import assert_close, assert_equivalent, assert_valid, model, ops, run, weights
from tests.passes.random_graphs import attempt
from tests.passes.rules.cases import each, refuses, rewrites
from tests.passes.rules.random_layouts import random_layout
from tests.seeds import seeds

TO_LAST, TO_FIRST = "Transpose<perm=[0,2,3,1]>", "Transpose<perm=[0,3,1,2]>"
IMAGE = {"x": "float[2,3,4,5]"}
LARGE = {"x": "float[1,16,32,32]"}


def between(middle):
    return f"t = {TO_LAST}(x)  {middle}  y = {TO_FIRST}(u)"


def moves(middle, after, **given):
    return rewrites("change-layout", between(middle), after, **IMAGE | given)


def stays(middle, words, **given):
    return refuses("change-layout", between(middle), words, **IMAGE | given)


def stored(before, after, **given):
    return rewrites("rearrange-quantized-weight", before, after, **QUANTIZED | given)


BYTES = np.arange(24, dtype=np.int8).reshape(2, 3, 4)
QUANTIZED = {"w": BYTES, "s": weights(3)}
CASES = [
    moves("u = Pad(t, [0,1,2,0, 0,3,4,0])", "y = Pad(x, [0,0,1,2, 0,0,3,4])"),
    moves('u = Pad(t, [1,2], "", [-1])', 'y = Pad(x, [1,2], "", [1])'),
    moves("u = Pad<pads=[0,1,2,0,0,0,0,0]>(t)", "y = Pad<pads=[0,0,1,2,0,0,0,0]>(x)", opset=10),
    moves(
        "m = ReduceMean(t, [1,2])  g = Sigmoid(m)  u = Mul(t, g)",
        "m = ReduceMean(x, [2,3])  g = Sigmoid(m)  y = Mul(x, g)",
    ),
    moves("u = ReduceMax<axes=[3]>(t)", "y = ReduceMax<axes=[1]>(x)", opset=13),
    moves("u = ArgMax<axis=-1>(t)", "y = ArgMax<axis=1>(x)"),
    moves("u = Slice(t, [0,1], [2,3])", "y = Slice(x, [0,1], [2,3], [0,2])"),
    moves("u = Tile(t, [1,2,3,4])", "y = Tile(x, [1,4,2,3])"),
    moves("u = CumSum(t, -1)", "y = CumSum(x, 1)"),
    moves("u, i = TopK(t, [2])", "y, i = TopK<axis=1>(x, [2])"),
    moves("u = Gather<axis=3>(t, [2,0])", "y = Gather<axis=1>(x, [2,0])"),
    moves("u = PRelu(t, [1.0,2.0,3.0])", "y = PRelu(x, p)", p=np.float32([[[1]], [[2]], [[3]]])),
    moves('u = Resize(t, "", [1.0,2.0,3.0,1.0])', 'y = Resize(x, "", [1.0,1.0,2.0,3.0])'),
    moves('u = Resize<axes=[1,2]>(t, "", "", [8,9])', 'y = Resize<axes=[2,3]>(x, "", "", [8,9])'),
    moves(
        "a, b = Split<axis=3>(t, [1,2])  u = Concat<axis=-1>(b, a)",
        "a, b = Split<axis=1>(x, [1,2])  y = Concat<axis=1>(b, a)",
    ),
    moves(
        "q = QuantizeLinear<axis=3>(t, s)  u = DequantizeLinear<axis=3>(q, s)",
        "q = QuantizeLinear<axis=1>(x, s)  y = DequantizeLinear<axis=1>(q, s)",
        s=weights(3),
    ),
    moves("u = Add(t, z)", "v = Unsqueeze(z, [0,2,3])  y = Add(x, v)", z="float[3]"),
    moves(
        "m = ReduceMax<keepdims=0>(t, [1])  u = Unsqueeze(m, [2])",
        "m = ReduceMax<keepdims=0>(x, [2])  y = Unsqueeze(m, [3])",
    ),
    moves(
        "y1 = Shape<start=1>(t)  u = Tile(t, [2,1,1,1])",
        "s = Shape(x)  y1 = Gather<axis=0>(s, [2,3,1])  y = Tile(x, [2,1,1,1])",
    ),
    # The one Transpose that is left stands where it serves both readers.
    moves(
        "u = Tile(t, [1,2,1,1])  a = Relu(u)  y1 = Neg(a)  y2 = Abs(a)",
        f"y = Tile(x, [1,1,2,1])  u = {TO_LAST}(y)  a = Relu(u)  y1 = Neg(a)  y2 = Abs(a)",
    ),
    rewrites(
        "change-layout",
        f"t = {TO_LAST}(x)  y = ReduceSum<keepdims=0>(t, [1,2])",
        "y = ReduceSum<keepdims=0>(x, [2,3])",
        x="float[n,3,h,w]",
    ),
    rewrites(
        "change-layout",
        f"a, b = Split<axis=3>(x, [3,2])  y = {TO_LAST}(a)  y1 = {TO_LAST}(b)",
        f"t = {TO_LAST}(x)  y, y1 = Split<axis=2>(t, [3,2])",
        **IMAGE,
    ),
    stays("u = Softmax<axis=3>(t)", "only on the last axes", opset=11),
    stays("u, i = TopK<sorted=0>(t, [2])", "does not sort"),
    stays('u = Resize(t, "", [1.0,1.0,1.0,2.0])', "one of the first two axes"),
    stays("u = CumSum(t, a)", "are not known", a="int64", outputs="float[2,3,4,5] y"),
    stays("u = CumSum(t, 2)", "more slowly", **LARGE),
    stays("m = ReduceMean(t, [3])  u = Sub(t, m)", "part of a normalization"),
    stays("p = Mul(t, t)  m = ReduceMean(p, [3])  r = Sqrt(m)  u = Div(t, r)", "normalization"),
    stays("m = ReduceSum(t, [3])  u = Floor(m)", "whole steps"),
    stays("u = ReduceSum(t, [3])", "only exact", options={"exact": True}),
    stays("u = Add(t, z)  y1 = Neg(u)", "no-gain", z="float[2,4,5,3]"),
    stays(
        'u = CumSum(t, 1)  y1 = Pad(u, [1,1], "", [0])  y2 = Add(y1, z)',
        "names its axes",
        z="float[4,4,5,3]",
    ),
    stays("u = MatMul(t, w)", "no second Transpose", w=weights(3, 3)),
    refuses(
        "change-layout",
        f"y = {TO_LAST}(x)  u = {TO_LAST}(z)  y1 = Mul(y, u)",
        "more data would be moved",
        outputs="float[4,32,32,16] y1",
        x="float[4,16,32,1]",
        z="float[4,16,1,32]",
    ),
    refuses(
        "change-layout",
        """y = Transpose<perm=[0,2,1,3]>(x)  k = Tile(y, [1,2,1,1])
        t = Transpose<perm=[0,1,3,2]>(k)
        s = Mul(t, 0.5)  y1 = MatMul(w, s)""",
        "no second Transpose",
        x="float[2,3,4,5]",
        w=weights(5, 5),
        outputs="float[2,8,5,3] y1",
    ),
    stored(
        "d = DequantizeLinear(w, s)  y = Transpose<perm=[1,2,0]>(d)",
        "y = DequantizeLinear<axis=0>(v, s)",
        v=BYTES.transpose(1, 2, 0),
    ),
    stored(
        "d = DequantizeLinear(w, s)  y = Reshape(d, [1, 2, 3, 2, 2])",
        "y = DequantizeLinear<axis=2>(K, s)",
    ),
    stored(
        "d = DequantizeLinear<axis=1, block_size=2>(w, s)  y = Transpose(d)",
        "y = DequantizeLinear<axis=0, block_size=2>(K, K)",
        w=np.arange(-6, 6).reshape(3, 4).astype(int4),
        s=weights(3, 2),
        opset=21,
    ),
    refuses(
        "rearrange-quantized-weight",
        "d = DequantizeLinear(w, s)  y = Reshape(d, [6, 4])",
        "no longer run along one axis",
        **QUANTIZED,
    ),
    refuses(
        "rearrange-quantized-weight",
        "y1 = DequantizeLinear(w, 0.5)  y = Transpose(y1)",
        "stored twice",
        w=np.ones((80, 80), np.int8),
    ),
    refuses(
        "rearrange-quantized-weight",
        "d = DequantizeLinear(w, s)  y = Transpose(d)  y1 = QuantizeLinear(y, 0.5)",
        "while it loads",
        **QUANTIZED,
    ),
]


@each(CASES)
def test_rule(case, open_model):
    case.check(open_model)


def conv(x, y):
    return f"{y}1 = {TO_FIRST}({x})  {y}2 = Conv({y}1, w)  {y} = {TO_LAST}({y}2)"


def test_a_network_with_its_channels_last_keeps_one_transpose(open_model):
    body = f"""{conv("x", "a")}  r = PRelu(a, slope)  p = Pad(r, [0,1,1,0, 0,1,1,0])
        {conv("p", "b")}  m = ReduceMean(b, [1,2])
        {conv("m", "c")}  g = Sigmoid(c)  e = Mul(b, g)  sum = Add(e, p)
        s = Shape(sum)  sizes = Mul(s, [1,2,2,1])  big = Resize(sum, "", "", sizes)
        {conv("big", "d")}  both = Concat<axis=3>(d, big)
        y = ReduceMean<keepdims=0>(both, [1,2])"""
    proto = model(body, x="float[n,h,v,3]", w=weights(3, 3, 1, 1), slope=weights(3))
    workspace = open_model(proto)
    workspace.optimize()
    assert ops(workspace).count("Transpose") == 1
    assert_equivalent(proto, workspace.to_proto())


def test_no_transpose_comes_between_an_operator_and_its_quantizers(open_model):
    body = f"""t = {TO_LAST}(x)  u = {TO_LAST}(z)  a = DequantizeLinear(t, 0.5)
        b = DequantizeLinear(u, 0.5)  c = Add(a, b)  y = QuantizeLinear(c, 0.5)"""
    workspace = open_model(model(body, x="uint8[2,3,4,5]", z="uint8[2,3,4,5]"))
    workspace.optimize()
    assert ops(workspace)[2:] == ["Add", "QuantizeLinear", "Transpose"]


@given(seeds)
def test_random_layouts_keep_their_results(open_model, rng):
    proto, runs = random_layout(rng)
    workspace = open_model(proto)
    before = ops(workspace).count("Transpose")
    workspace.run_pass("merge-transposes")
    assert not workspace.stepper.driver.faults
    assert ops(workspace).count("Transpose") <= before
    result = workspace.to_proto()
    assert_valid(result)
    for inputs in runs:
        if expected := attempt(proto, inputs):
            assert_close(expected, run(result, inputs))


@pytest.mark.parametrize("seed", range(5))
def test_the_cut_is_the_cheapest(seed):
    rng = random.Random(seed)
    groups = [
        Group(rng.sample("STabcdef", rng.randint(2, 3)), rng.randint(1, 9)) for _ in range(12)
    ]

    def cost(side):
        return sum(g.cost for g in groups if len({item in side for item in g.members}) == 2)

    sides = ({"S", *some} for n in range(7) for some in itertools.combinations("abcdef", n))
    assert cost(source_side(groups, "S", "T")) == min(map(cost, sides))
