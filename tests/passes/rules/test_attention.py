import numpy as np

from tests.models import weights
from tests.passes.rules.cases import each, refuses, rewrites

RUNTIME = {"options": {"target": "onnxruntime"}}
HEADS = {"q": "float[b,2,s,4]", "k": "float[b,2,4,t]", "v": "float[b,2,t,4]"}
FLAT = {"q": "float[b,s,8]", "k": "float[b,t,8]", "v": "float[b,t,8]"}
SPLIT = """
    q1 = Reshape(q, [0, 0, 2, 4])  Q = Transpose<perm=[0,2,1,3]>(q1)
    kr = Reshape(k, [0, 0, 2, 4])  KT = Transpose<perm=[0,2,3,1]>(kr)
    v1 = Reshape(v, [0, 0, 2, 4])  V = Transpose<perm=[0,2,1,3]>(v1)
"""
JOIN = "o = MatMul(p, V)  o1 = Transpose<perm=[0,2,1,3]>(o)  y = Reshape(o1, [0, 0, 8])"
PLAIN = f"{SPLIT} a = MatMul(Q, KT)  c = Div(a, 2.0)  p = Softmax(c)  {JOIN}"
MHA = "com.microsoft.MultiHeadAttention<num_heads=2, scale=0.5>"
GUARDED = "a = MatMul(q, k)  c = Add(a, m)  p = Softmax(c)  n = IsNaN(p)  y = Where(n, 0.0, p)"
ROTATED = """
    lo = Slice(x, [0], [2], [3])  hi = Slice(x, [2], [4], [3])  n = Neg(hi)
    r = Concat<axis=-1>(n, lo)  a = Mul(x, C)  b = Mul(r, S)  y = Add(a, b)
"""
TABLE = np.tile(weights(3, 2), 2)
PROJECTED = "q = MatMul(x, A)  k = MatMul(x, B)  v = MatMul(x, C)"
MATRICES = {name: weights(4, 8, seed=seed) / 4 for seed, name in enumerate("ABC")}


def blocked(middle, words, **given):
    """The Softmax must be called y, so the block's result is y1."""
    return refuses("attention", f"a = MatMul(q, k)  {middle}", words, **HEADS | RUNTIME | given)


CASES = [
    rewrites("attention", PLAIN, f"y = {MHA}(q, k, v)", **FLAT, **RUNTIME),
    rewrites(
        "attention",
        PLAIN,
        "y = Attention<kv_num_heads=2, q_num_heads=2, scale=0.5>(q, k, v)",
        opset=23,
        **FLAT,
    ),
    rewrites(
        "attention",
        """kr = Concat<axis=2>(pk, k)  y1 = Concat<axis=2>(pv, v)
        KT = Transpose<perm=[0,1,3,2]>(kr)  a = MatMul(q, KT)  p = Softmax(a)  y = MatMul(p, y1)""",
        'y, kr, y1 = Attention<scale=1.0>(q, k, v, "", pk, pv)',
        opset=23,
        **dict.fromkeys(("q", "k", "v"), "float[b,2,s,4]"),
        **dict.fromkeys(("pk", "pv"), "float[b,2,past,4]"),
    ),
    rewrites(
        "grouped-attention",
        """kr = Gather<axis=1>(k, [0, 0, 1, 1])  v1 = Gather<axis=1>(v, [0, 0, 1, 1])
        KT = Transpose<perm=[0,1,3,2]>(kr)  a = MatMul(q, KT)  p = Softmax(a)  y = MatMul(p, v1)""",
        "y = Attention<scale=1.0>(q, k, v)",
        opset=23,
        q="float[b,4,s,4]",
        k="float[b,2,t,4]",
        v="float[b,2,t,4]",
    ),
    refuses("attention", "a = MatMul(x, W)  y = Softmax(a)", "", W=weights(4, 4), **RUNTIME),
    blocked("y = Softmax(a)  y1 = MatMul(y, v)", "is also an output"),
    blocked("y = Softmax(a)  y1 = MatMul(y, v)", "needs opset 23", options={}),
    blocked("y = Softmax<axis=2>(a)  y1 = MatMul(y, v)", "does not run over the keys"),
    blocked("c = Tanh(a)  y = Softmax(c)  y1 = MatMul(y, v)", "Tanh `c` changes the scores"),
    blocked("c = Mul(a, -1.0)  y = Softmax(c)  y1 = MatMul(y, v)", "scaled by -1"),
    blocked("y = Softmax(a)  h = Mul(y, 2.0)  y1 = MatMul(h, v)", "Mul `h` changes the result"),
    blocked(
        "c = Where(m, a, -100.0)  y = Softmax(c)  y1 = MatMul(y, v)",
        "sets hidden scores to -100",
        m="bool[s,t]",
    ),
    blocked("y = Softmax(a)  y1 = MatMul(y, v)", "does not broadcast", v="float[1,2,t,4]"),
    blocked(
        "y = Softmax(a)  y1 = MatMul(y, v)",
        "the width of a head must be a fixed number",
        v="float[b,2,t,w]",
    ),
    rewrites(
        "needless-nan-guard",
        f"m = Where(keep, 0.0, -10000.0)  {GUARDED.replace('y =', 'g =')}  y = MatMul(g, v)",
        "m = Where(keep, K, K)  a = MatMul(q, k)  c = Add(a, m)  p = Softmax(c)  y = MatMul(p, v)",
        keep="bool[s,t]",
        **HEADS,
    ),
    refuses(
        "needless-nan-guard",
        f"{GUARDED}  y1 = MatMul(y, v)",
        "may set a whole row of scores to minus infinity",
        m="float[s,t]",
        **HEADS,
    ),
    rewrites(
        "empty-mask",
        "n = Shape(x)  m = ConstantOfShape(n)  c = Add(x, m)  y = Softmax(c)",
        "y = Softmax(x)",
        x="float[n,4]",
    ),
    refuses(
        "empty-mask",
        "n = Shape(z)  m = ConstantOfShape(n)  y = Add(x, m)  y1 = Softmax(y)",
        "may enlarge",
        x="float[1,4]",
        z="float[n,4]",
    ),
    rewrites(
        "rotary-embedding",
        """lo, hi = Split<axis=3, num_outputs=2>(x)  a = Mul(lo, C)  b = Mul(hi, S)
        c = Mul(hi, C)  d = Mul(S, lo)  e = Sub(a, b)  f = Add(d, c)  y = Concat<axis=3>(e, f)""",
        """c = Squeeze(C, [1])  s = Squeeze(S, [1])  y = RotaryEmbedding<num_heads=2>(x, c, s)""",
        opset=23,
        x="float[1,2,n,4]",
        C="float[1,1,n,2]",
        S="float[1,1,n,2]",
    ),
    refuses(
        "rotary-embedding",
        ROTATED,
        "the two halves of `S` are not known to be equal",
        x="float[1,2,3,4]",
        C=TABLE,
        S=weights(3, 4),
        **RUNTIME,
    ),
    refuses(
        "rotary-embedding",
        ROTATED,
        "the same for all heads",
        x="float[1,2,3,4]",
        C=np.stack([TABLE, -TABLE]),
        S=TABLE,
        **RUNTIME,
    ),
    refuses(
        "rotary-embedding",
        ROTATED.replace("(n, lo)", "(lo, n)"),
        "",
        x="float[1,2,3,4]",
        C=TABLE,
        S=TABLE,
    ),
    rewrites(
        "attention-with-projections",
        f"{PROJECTED}  y = {MHA}(q, k, v)",
        "y = com.microsoft.Attention<num_heads=2, qkv_hidden_sizes=[8,8,8], scale=0.5>(x, K, K)",
        **MATRICES,
        **RUNTIME,
    ),
    refuses(
        "attention-with-projections",
        f"{PROJECTED.replace('(x, A)', '(z, A)')}  y = {MHA}(q, k, v)",
        "not projections of one input",
        z="float[2,5,4]",
        **MATRICES,
        **RUNTIME,
    ),
    rewrites(
        "sibling-matmuls",
        "a = MatMul(x, A)  b = MatMul(x, B)  y = Add(a, c)  y1 = Add(d, b)",
        "m = MatMul(x, K)  s = Add(m, K)  y, y1 = Split<axis=2>(s, [8, 8])",
        c=weights(8),
        d=weights(8, seed=1),
        **MATRICES,
    ),
    refuses(
        "sibling-matmuls",
        "y = MatMul(x, A)  y1 = MatMul(x, B)  y2 = Neg(A)",
        "also needed",
        **MATRICES,
    ),
]


@each(CASES)
def test_rule(case, open_model):
    case.check(open_model)
