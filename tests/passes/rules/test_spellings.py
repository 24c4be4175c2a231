"""Long ways in which exporters write what one operator can say."""

import itertools

import numpy as np
import pytest

from foldlight_passes.rules.simplify_slices.chains import _in_a_row
from tests.models import model, ops, run, weights
from tests.passes.rules.cases import each, refuses, rewrites

MAX = 2**63 - 1
IMAGE = {"x": "float[2,3,5,6]"}
OPEN_IMAGE = {"x": "float[n,3,h,v]"}
RING = "p = Pad(x, [0,0,1,1, 0,0,1,1])"
POOLED = "kernel_shape=[3,3], pads=[1,1,1,1]"
NORM = {name: weights(3, seed=seed) for seed, name in enumerate("gbmv")} | IMAGE
CHANNELS = {"a": weights(3, 1, 1)}
CONV = {"w": weights(6, 1, 2, 2)} | CHANNELS | IMAGE
LAYER = {"x": "float[5,n,3]", "w": weights(1, 16, 3), "r": weights(1, 16, 4)}
STATE = "n = Shape<start=1, end=2>(x)  s = Concat<axis=0>([2], n, [4])"
SCALED = """s = Shape<end=2>(x)  t = Shape<start=2>(x)  f = Cast<to=1>(t)  m = Mul(f, {})
    l = Floor(m)  k = Cast<to=7>(l)  z = Concat<axis=0>(s, k)
    y = Resize<mode="linear">(x, "", "", z)"""
ROWS = {"x": "float[3,4]", "u": "float[3,4]"}
COUNTED = "s = Shape(x)  n = Gather(s, 0)  r = Range(0, n, 1)  i = Unsqueeze(r, [1])"

CASES = [
    rewrites(
        "drop-default-inputs",
        f"""{STATE}  z = ConstantOfShape(s)  h = Slice(z, [1], [2])
        y = LSTM<hidden_size=4>(x, w, r, "", "", h, h)""",
        "y = LSTM<hidden_size=4>(x, w, r)",
        **LAYER,
    ),
    rewrites(
        "drop-default-inputs",
        """s = Shape(x)  steps = Gather(s, [0])  n = Gather(s, [1])  e = Expand(steps, n)
        l = Cast<to=6>(e)  "", y = GRU<hidden_size=4>(x, w, r, b, l)""",
        '"", y = GRU<hidden_size=4>(x, w, r)',
        x="float[t,n,3]",
        w=weights(1, 12, 3),
        r=weights(1, 12, 4),
        b=0 * weights(1, 24),
    ),
    refuses(
        "drop-default-inputs",
        'y = LSTM<hidden_size=4>(x, w, r, "", l, h)',
        "",
        **LAYER | {"x": "float[5,2,3]", "l": np.int32([5, 4]), "h": weights(1, 2, 4)},
    ),
    rewrites(
        "drop-whole-scatter",
        "s = ScatterND(x, i, u)  y = Neg(s)",
        "y = Neg(u)",
        **ROWS,
        i=np.int64([[0], [1], [-1]]),
    ),
    rewrites(
        "drop-whole-scatter",
        "y = ScatterND(x, i, u)",
        "y = Reshape(u, [3, 4])",
        **ROWS | {"u": "float[12]", "i": np.argwhere(np.ones((3, 4)))},
    ),
    rewrites(
        "drop-whole-scatter",
        f'{COUNTED}  y = ScatterND<reduction="add">(x, i, u)',
        "y = Add(x, u)",
        x="float[rows,4]",
        u="float[rows,4]",
    ),
    rewrites(
        "drop-whole-scatter",
        f"{COUNTED}  e = Expand(i, [1, 4])  a = ScatterElements(x, e, u)  y = Neg(a)",
        "y = Neg(u)",
        x="float[rows,4]",
        u="float[rows,4]",
    ),
    refuses(
        "drop-whole-scatter",
        "y = ScatterND(x, i, u)",
        "in order",
        **ROWS,
        i=np.int64([[0], [2], [1]]),
    ),
    refuses(
        "drop-whole-scatter",
        "y = ScatterND(x, i, u)",
        "every element",
        **ROWS | {"x": "float[n,4]", "i": np.int64([[0], [1], [2]])},
    ),
    refuses(
        "drop-whole-scatter",
        "y = ScatterElements(x, i, u)",
        "in order",
        **ROWS,
        i=np.zeros((3, 4), np.int64),
    ),
    rewrites(
        "merge-slices",
        "a = Slice(x, [1], [-1], [2])  y = Slice(a, [-1], [-9], [-1], [-2])",
        "y = Slice(x, [1, -1], [-1, -9], [2, 3], [1, -2])",
        **OPEN_IMAGE,
    ),
    rewrites(
        "merge-slices",
        "a = Slice(x, [1], [-1])  y = Slice(a, [1], [-1])",
        "y = Slice(x, [2], [-2], [0])",
        x="float[n]",
    ),
    refuses(
        "merge-slices",
        "a = Slice(x, [1], [5])  y = Slice(a, [0], [-1])",
        "its length",
        x="float[n]",
    ),
    refuses("merge-slices", "y1 = Slice(x, [1], [5])  y = Slice(y1, [0], [1])", "also needed"),
    rewrites(
        "reshape-into-reduction",
        "r = ReduceMean<keepdims=0>(x, [1, 2])  s = Abs(r)  y = Unsqueeze(s, [1, 2])",
        "r = ReduceMean<keepdims=1>(x, [1, 2])  y = Abs(r)",
    ),
    rewrites(
        "reshape-into-reduction",
        "r = ArgMax<axis=2>(x)  y = Reshape(r, [2, 3])",
        "y = ArgMax<axis=2, keepdims=0>(x)",
    ),
    refuses(
        "reshape-into-reduction", "r = ReduceMax<keepdims=0>(x, [1])  y = Unsqueeze(r, [2])", ""
    ),
    refuses(
        "reshape-into-reduction", "y1 = ReduceMax(x, [1])  y = Squeeze(y1, [1])", "also needed"
    ),
    rewrites(
        "fix-resize-scales",
        SCALED.format("[2.0, 3.0]"),
        'y = Resize<mode="linear">(x, "", [1.0, 1.0, 2.0, 3.0])',
        **OPEN_IMAGE,
    ),
    rewrites(
        "fix-resize-scales",
        's = Shape<end=2>(x)  z = Concat<axis=0>(s, [10, 3])  y = Resize(x, "", "", z)',
        'y = Resize(x, "", [1.0, 1.0, 2.0, 0.5])',
        x="float[n,3,5,6]",
    ),
    rewrites(
        "fix-resize-scales",
        """s = Shape(x)  m = Mul(s, [1, 1, 2, 2])  a = Cast<to=1>(m)  b = Cast<to=1>(s)
        f = Div(a, b)  y = Resize(x, f)""",
        "y = Resize(x, [1.0, 1.0, 2.0, 2.0])",
        opset=10,
        **OPEN_IMAGE,
    ),
    refuses(
        "fix-resize-scales",
        "s = Shape(x)  a = Cast<to=1>(s)  f = Div(a, 2.0)  y = Resize(x, f)",
        "whole numbers",
        opset=10,
        x="float[3,5]",
    ),
    refuses("fix-resize-scales", SCALED.format("1.5"), "not known", **OPEN_IMAGE),
    refuses(
        "fix-resize-scales",
        's = Shape(x)  z = Div(s, [1, 1, 2, 2])  y = Resize(x, "", "", z)',
        "without rounding",
        **OPEN_IMAGE,
    ),
    rewrites(
        "pad-into-average-pool",
        f"{RING}  y = AveragePool<kernel_shape=[3,3]>(p)",
        f"y = AveragePool<{POOLED}, count_include_pad=1>(x)",
        **OPEN_IMAGE,
    ),
    rewrites(
        "pad-into-average-pool",
        f"{RING}  y = LpPool<kernel_shape=[3,3]>(p)",
        f"y = LpPool<{POOLED}>(x)",
        **IMAGE,
    ),
    refuses(
        "pad-into-average-pool",
        f"{RING}  y = AveragePool<{POOLED}>(p)",
        "not its own pads",
        **IMAGE,
    ),
    refuses(
        "pad-into-average-pool",
        f"{RING}  y = AveragePool<kernel_shape=[1,1]>(p)",
        "nothing but pads",
        **IMAGE,
    ),
    refuses(
        "pad-into-average-pool",
        f"{RING}  y = AveragePool<kernel_shape=[3,3], ceil_mode=1>(p)",
        "rounds its size up",
        **IMAGE,
    ),
    rewrites(
        "pad-into-max-pool",
        "r = Relu(x)  p = Pad(r, [0,0,1,1, 0,0,1,1])  y = MaxPool<kernel_shape=[3,3]>(p)",
        f"r = Relu(x)  y = MaxPool<{POOLED}>(r)",
        **IMAGE,
    ),
    refuses(
        "pad-into-max-pool",
        f"{RING}  y = MaxPool<kernel_shape=[3,3]>(p)",
        "greater than the data",
        **IMAGE,
    ),
    rewrites("extremes-to-clip", "a = Max(x, -0.5)  y = Min(0.5, a)", "y = Clip(x, -0.5, 0.5)"),
    rewrites("extremes-to-clip", "a = Min(x, [1.0])  y = Relu(a)", "y = Clip(x, 0.0, 1.0)"),
    rewrites(
        "extremes-to-clip",
        "a = Relu(x)  y = Min(a, 2.0)",
        "y = Clip<min=0.0, max=2.0>(x)",
        opset=10,
    ),
    refuses(
        "extremes-to-clip", "a = Relu(x)  y = Min(a, h)", "slowly", x="float16[4]", h=np.float16(6)
    ),
    refuses("extremes-to-clip", "a = Max(x, 0.5, x)  y = Min(a, 2.0)", "with one number"),
    refuses("extremes-to-clip", "a = Max(x, [0.5])  y = Min(a, 2.0)", "may add axes", x="float"),
    rewrites(
        "scale-into-next-normalization",
        "p = Mul(a, x)  q = Sub(p, a)  y = BatchNormalization(q, g, b, m, v)",
        "y = BatchNormalization(x, K, K, K, v)",
        **NORM | CHANNELS,
    ),
    refuses(
        "scale-into-next-normalization",
        "p = Add(x, 9000.0)  y = BatchNormalization(p, g, b, m, v)",
        "lose digits",
        **NORM,
    ),
    refuses(
        "scale-into-next-normalization",
        "p = Mul(x, a)  y = BatchNormalization(p, g, b, m, v)",
        "channels of",
        **NORM | CHANNELS | {"x": "float[2,1,5,6]"},
    ),
    rewrites(
        "scale-into-next-conv",
        "p = Sub(x, a)  q = Div(p, a)  y = Conv<group=3>(q, w)",
        "y = Conv<group=3>(x, K, K)",
        **CONV,
    ),
    refuses(
        "scale-into-next-conv",
        "p = Add(x, a)  y = Conv<group=3, pads=[1,1,1,1]>(p, w)",
        "not shifted",
        **CONV,
    ),
    refuses(
        "scale-into-next-conv",
        "e = Erf(x)  g = Mul(x, e)  p = Mul(g, a)  y = Conv<group=3>(p, w)",
        "runtimes fuse",
        **CONV,
    ),
    rewrites(
        "scale-into-next-conv",
        "p = BatchNormalization(x, g, b, m, v)  y = Conv<group=3>(p, w)",
        "y = Conv<group=3>(x, K, K)",
        **NORM | CONV,
    ),
    rewrites(
        "scale-into-next-gemm",
        "p = BatchNormalization(x, g, b, m, v)  y = Gemm<alpha=2.0, beta=3.0>(p, w, c)",
        "y = Gemm<alpha=2.0>(x, K, K)",
        **NORM | {"x": "float[n,3]", "w": weights(3, 5), "c": weights(5)},
    ),
    rewrites(
        "scale-into-next-gemm",
        "p = Mul(x, a)  y = Gemm<transB=1>(p, w)",
        "y = Gemm<transB=1>(x, K)",
        x="float[n,3]",
        a=weights(3),
        w=weights(5, 3),
    ),
    refuses(
        "scale-into-next-gemm",
        "p = Mul(x, a)  y = Gemm(p, w)",
        "for each channel",
        x="float[3,3]",
        a=weights(3, 1),
        w=weights(3, 5),
    ),
    rewrites(
        "transpose-into-weights",
        "t = Transpose<perm=[0,2,3,1]>(x)  f = Reshape(t, [-1, 24])  y = MatMul(f, w)",
        "f = Flatten<axis=1>(x)  y = MatMul(f, K)",
        x="float[n,2,3,4]",
        w=weights(24, 5),
    ),
    rewrites(
        "transpose-into-weights",
        "t = Transpose<perm=[0,2,1]>(x)  f = Flatten(t)  y = Gemm<transB=1>(f, w, 1.0)",
        "f = Flatten<axis=1>(x)  y = Gemm<transB=1>(f, K, 1.0)",
        w=weights(5, 12),
    ),
    refuses(
        "transpose-into-weights",
        "t = Transpose<perm=[0,2,1]>(x)  f = Reshape(t, [4, 6])  y = MatMul(f, w)",
        "one row of each item",
        w=weights(6, 5),
    ),
]


@each(CASES)
def test_rule(case, open_model):
    case.check(open_model)


def test_joined_bounds_take_the_same_at_every_length():
    ends = [-MAX, -3, -1, 0, 1, 2, 5, MAX]
    cuts = list(itertools.product(ends, ends, [1, 2]))
    for first, second in itertools.product(cuts, cuts):
        if joined := _in_a_row(first, second):
            for items in map(range, range(9)):
                assert items[slice(*first)][slice(*second)] == items[slice(*joined)]


def test_a_slice_of_everything_goes_where_the_length_is_a_difference(open_model):
    body = f"c = Conv(x, w)  s = Slice(c, [0], [{MAX}], [2])  y = Neg(s)"
    workspace = open_model(model(body, x="float[1,1,n]", w=weights(1, 1, 3)))
    workspace.optimize()
    assert ops(workspace) == ["Conv", "Neg"]


@pytest.mark.parametrize(("dtype", "kind"), [("float", np.float32), ("double", np.float64)])
def test_a_clip_treats_nan_and_infinity_as_max_and_min_did(open_model, dtype, kind):
    proto = model("a = Max(x, low)  y = Max(a, low)", x=f"{dtype}[40]", low=kind(1))
    workspace = open_model(proto)
    workspace.optimize()
    assert ops(workspace) == ["Clip"]
    given = {"x": kind([np.nan, np.inf, -np.inf, 3] * 10)}
    np.testing.assert_array_equal(run(workspace.to_proto(), given), run(proto, given))
