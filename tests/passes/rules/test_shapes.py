import numpy as np

from tests.passes.rules.cases import each, refuses, rewrites

_LENGTHS = "s = Shape(x)  n = Slice(s, [0], [1])  m = Slice(s, [1], [2])"
_HEADS = "r = Reshape(x, [2, 3, 1, 4])  e = Expand(r, [2, 3, 2, 4])  y = Reshape(e, [2, 6, 4])"

CASES = [
    rewrites(
        "merge-reshapes",
        "t = Reshape(x, [6, 4])  y = Reshape(t, [0, 2, 2])",
        "y = Reshape(x, [6, 2, 2])",
    ),
    rewrites(
        "merge-reshapes", "t = Unsqueeze(x, [0])  u = Squeeze(t, [0])  y = Neg(u)", "y = Neg(x)"
    ),
    refuses(
        "merge-reshapes",
        "t = Flatten<axis=2>(x)  y = Unsqueeze(t, [0])",
        "no single node",
        x="float[a,b,c]",
    ),
    rewrites(
        "cancel-reshapes-through-operators",
        "t = Reshape(x, [6, 4])  r = Relu(t)  y = Reshape(r, [2, 3, 4])",
        "y = Relu(x)",
    ),
    refuses(
        "cancel-reshapes-through-operators",
        "t = Reshape(x, [2, 12])  r = Softmax(t)  y = Reshape(r, [2, 3, 4])",
        "",
    ),
    rewrites("repeat-by-gather", _HEADS, "y = Gather<axis=1>(x, [0, 0, 1, 1, 2, 2])"),
    rewrites(
        "fix-reshape-target",
        f"{_LENGTHS}  t = Concat<axis=0>(n, m, [2, 2])  y = Reshape(x, t)",
        "y = Reshape(x, [0, 0, 2, 2])",
        x="float[n,m,4]",
    ),
    rewrites(
        "fix-reshape-target",
        f"{_LENGTHS}  p = Mul(n, m)  t = Concat<axis=0>(p, [4])  y = Reshape<allowzero=1>(x, t)",
        "y = Reshape(x, [-1, 4])",
        x="float[n,m,4]",
    ),
    refuses(
        "fix-reshape-target",
        f"{_LENGTHS}  t = Concat<axis=0>(m, n)  y = Reshape<allowzero=1>(x, t)",
        "neither fixed nor a copy",
        x="float[n,m]",
    ),
    refuses(
        "fix-reshape-target",
        f"{_LENGTHS}  t = Concat<axis=0>(n, [2], m, [2])  y = Reshape<allowzero=1>(x, t)",
        "may-be-empty",
        x="float[n,m,4]",
    ),
    refuses(
        "fix-reshape-target", "y = Reshape(x, s)", "unknown-shape", s="int64[n]", outputs="float y"
    ),
    rewrites(
        "fix-expand-target",
        "s = Shape<end=1>(x)  t = Concat<axis=0>(s, [5])  y = Expand(x, t)",
        "y = Expand(x, [1, 5])",
        x="float[n,1]",
    ),
    refuses(
        "fix-expand-target",
        "s = Shape(z)  y = Expand(x, s)",
        "not fixed",
        x="float[1]",
        z="float[n]",
    ),
    rewrites(
        "fix-slice-bounds",
        "s = Shape(x)  y = Slice(x, [0], s, [0])",
        "y = Slice(x, [0], [9223372036854775807], [0])",
        x="float[n]",
    ),
    refuses(
        "fix-slice-bounds",
        "s = Shape(z)  y = Slice(x, [0], s, [0])",
        "vary",
        x="float[n]",
        z="float[m]",
    ),
    refuses(
        "fix-slice-bounds", "y = Slice(x, [0], [1], a)", "axes", a="int64[1]", outputs="float y"
    ),
    rewrites(
        "share-sizes",
        "r = Relu(x)  a = Shape(x)  b = Shape(r)  y = Add(a, b)",
        "a = Shape(x)  y = Add(a, a)",
        x="float[n,2]",
    ),
    refuses("share-sizes", "y1 = Shape(x)  y = Shape(z)", "", x="float[?]", z="float[?]"),
    rewrites(
        "read-sizes-directly",
        "s = Shape(x)  g = Gather(s, 1)  y = Unsqueeze(g, [0])",
        "y = Shape<start=1, end=2>(x)",
        x="float[n,m,2]",
    ),
    rewrites(  # a Shape of `c` would keep the Conv and the Relu from being fused
        "read-sizes-directly",
        "c = Conv<pads=[1,1]>(x, w)  y1 = Relu(c)"
        "  s = Shape(y1)  g = Gather(s, 2)  y = Unsqueeze(g, [0])",
        "c = Conv<pads=[1,1]>(x, w)  y1 = Relu(c)  y = Shape<start=2, end=3>(y1)",
        x="float[1,1,n]",
        w=np.ones((1, 1, 2), np.float32),
    ),
    rewrites(
        "dissolve-sequence",
        "s = SequenceConstruct(x, z)  t = SequenceAt(s, -1)  y = Neg(t)",
        "y = Neg(z)",
        z="float[2]",
    ),
    rewrites(
        "dissolve-sequence",
        "s = SplitToSequence<axis=1>(x)  y = SequenceAt(s, 2)",
        "y = Slice(x, [2], [3], [1])",
    ),
    rewrites(
        "dissolve-sequence",
        "s = SequenceConstruct(x)  t = SequenceInsert(s, z, 0)  y = ConcatFromSequence<axis=0>(t)",
        "y = Concat<axis=0>(z, x)",
        z="float[1,3,4]",
    ),
    refuses(
        "dissolve-sequence",
        "s = SplitToSequence(x)  y = SequenceAt(s, 0)",
        "not known",
        x="float[n]",
    ),
    refuses(
        "dissolve-sequence",
        "s = SequenceConstruct(x)  y = SequenceAt(s, 3)",
        "valid constant",
        outputs="float y",
    ),
    refuses(
        "dissolve-sequence",
        "s = SequenceConstruct(x, x, x)  y = ConcatFromSequence<axis=0, new_axis=1>(s)",
        "more nodes",
    ),
]


@each(CASES)
def test_rule(case, open_model):
    case.check(open_model)
