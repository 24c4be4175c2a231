import numpy as np

from tests.models import weights
from tests.passes.rules.cases import each, refuses, rewrites

RUNTIME = {"options": {"target": "onnxruntime"}}
IMAGE = {
    "x": "float[1,2,4,4]",
    "w": weights(2, 2, 1, 1),
    **{name: weights(2, seed=seed) for seed, name in enumerate("gbmv")},
}
MATRIX = {"x": "float[n,4]", "w": weights(4, 2), "b": weights(2)}
VECTORS = {"g": weights(4), "b": weights(4, seed=1)}
_NORMAL = "y = BatchNormalization(c, g, b, m, v)"
_RMS = "p = Pow(d, 2.0)  v = ReduceMean(p, [-1])  e = Add(v, 0.25)  r = Sqrt(e)  n = Div(d, r)"
_LAYER = f"m = ReduceMean(x, [-1])  d = Sub(x, m)  {_RMS}  s = Mul(n, g)  y = Add(s, b)"
_GELU = "d = Div(x, 1.4142135)  e = Erf(d)  a = Add(e, 1.0)  m = Mul(x, a)  y = Mul(m, 0.5)"
_TANH = (
    "p = Pow(x, 3.0)  q = Mul(p, 0.044715)  s = Add(x, q)  u = Mul(s, 0.7978846)  t = Tanh(u)  a "
    "= Add(t, 1.0)  h = Mul(x, 0.5)  y = Mul(h, a)"
)
_RELU6 = "a = Add(x, 3.0)  c = Clip(a, 0.0, 6.0)"
_INTEGER = "p = MatMulInteger(x, q)  f = Cast<to=1>(p)  s = Mul(z, k)  y = Mul(f, s)"
_BYTES = {"x": "uint8[2,4]", "q": np.ones((4, 2), np.uint8), "k": np.float32(0.5), **RUNTIME}

CASES = [
    rewrites("scale-into-conv", f"c = Conv(x, w)  {_NORMAL}", "y = Conv(x, K, K)", **IMAGE),
    rewrites(
        "scale-into-conv",
        f"c = ConvTranspose<group=2>(x, w)  {_NORMAL}",
        "y = ConvTranspose<group=2>(x, K, K)",
        **IMAGE | {"w": weights(2, 1, 2, 2)},
    ),
    rewrites(
        "scale-into-conv",
        "c = Conv(x, w, b)  y = Mul(c, k)",
        "y = Conv(x, K, K)",
        k=weights(2, 1, 1),
        **IMAGE,
    ),
    rewrites(
        "scale-into-conv",
        f"y1 = Conv(x, w)  c = Conv(y1, w)  {_NORMAL}",
        "y1 = Conv(x, w)  y = Conv(y1, K, K)",
        **IMAGE,
    ),
    refuses(
        "scale-into-conv", f"c = Conv(x, w)  y1 = Neg(c)  {_NORMAL}", "also needed by Neg", **IMAGE
    ),
    refuses(
        "scale-into-conv", "c = Conv(x, w)  y = Mul(c, k)", "each channel", k=weights(4), **IMAGE
    ),
    refuses("scale-into-conv", "c = Conv(x, w)  y = Div(c, 0.0)", "finite", **IMAGE),
    refuses(
        "scale-into-conv", f"c = Conv(x, w, z)  {_NORMAL}", "not a constant", z="float[2]", **IMAGE
    ),
    refuses(
        "scale-into-conv",
        "c = Conv(x, w)  y, u1, u2 = BatchNormalization<training_mode=1>(c, g, b, m, v)",
        "training",
        **IMAGE,
    ),
    refuses(
        "scale-into-conv",
        "c = Conv(x, w)  y = Mul(c, k)",
        "round differently",
        x="float16[1,1,2,2]",
        w=np.ones((1, 1, 1, 1), "f2"),
        k=np.float16(3),
    ),
    refuses(
        "scale-into-conv",
        f"c = Conv(x, w)  {_NORMAL}  y1 = QuantizeLinear(y, 0.1)",
        "quantization",
        **IMAGE,
    ),
    refuses(
        "scale-into-conv",
        f"y1 = Conv(x, w)  c = Conv(y1, w)  {_NORMAL}",
        "is shared",
        options={"max-growth": "0"},
        **IMAGE | {"x": "float[1,2,9,9]", "w": weights(2, 2, 3, 3)},
    ),
    rewrites(
        "scale-into-gemm",
        "c = Gemm<beta=2.0>(x, w, b)  y = Mul(c, b)",
        "y = Gemm(x, K, K)",
        **MATRIX,
    ),
    rewrites(
        "scale-into-matmul",
        "c = MatMul(x, w)  y = Div(c, b)",
        "y = MatMul(x, K)",
        w=weights(4, 2),
        b=weights(2),
    ),
    refuses(
        "scale-into-matmul",
        "c = MatMul(x, w)  a = Add(c, k)  y = Mul(a, 2.0)",
        "each column",
        w=weights(4, 2),
        k=weights(3, 1),
    ),
    rewrites(
        "scale-into-normalization",
        "n = BatchNormalization(x, g, b, m, v)  y = Add(n, k)",
        "y = BatchNormalization(x, g, K, m, v)",
        k=weights(2, 1, 1),
        **IMAGE,
    ),
    refuses(
        "scale-into-normalization",
        "n = LayerNormalization<axis=1>(x, g)  y = Mul(n, 2.0)",
        "channel axis",
        g=weights(3, 4),
    ),
    rewrites("merge-factors", "a = Mul(x, 3.0)  y = Div(a, 2.0)", "y = Mul(x, 1.5)"),
    refuses("merge-factors", "a = Mul(x, 1e30)  y = Mul(a, 1e30)", "moderate size"),
    refuses("merge-factors", "a = Div(x, 2)  y = Mul(a, 2)", "float32", x="int64[3]"),
    rewrites(
        "merge-matmul-factors",
        "a = Mul(x, 2.0)  b = Mul(z, 3.0)  y = MatMul(a, b)",
        "a = Mul(x, 6.0)  y = MatMul(a, z)",
        z="float[2,4,3]",
    ),
    rewrites(
        "factor-into-next-conv",
        "a = Mul(x, 2.0)  y = Conv<pads=[1,1,1,1]>(a, w, b)",
        "y = Conv<pads=[1,1,1,1]>(x, K, b)",
        **IMAGE,
    ),
    rewrites(
        "factor-into-weights",
        "c = MatMul(x, w)  t = Transpose(c)  y = Mul(t, 2.0)",
        "c = MatMul(x, K)  y = Transpose(c)",
        w=weights(4, 2),
    ),
    rewrites(
        "pad-into-conv",
        "p = Pad(x, [0, 0, 1, 0, 0, 0, 0, 2])  y = Conv<pads=[1,1,1,1]>(p, w)",
        "y = Conv<pads=[2,1,1,3]>(x, w)",
        **IMAGE,
    ),
    refuses(
        "pad-into-conv",
        "p = Pad(x, [0, 0, 1, 1, 0, 0, 1, 1], 1.0)  y = Conv(p, w)",
        "other than zeros",
        **IMAGE,
    ),
    refuses(
        "pad-into-conv",
        "p = Pad(x, [0, 0, -1, 0, 0, 0, 0, 0])  y = Conv(p, w)",
        "fixed amounts",
        **IMAGE,
    ),
    refuses(
        "pad-into-conv",
        'p = Pad(x, [0, 0, 1, 0, 0, 0, 0, 0])  y = Conv<auto_pad="SAME_UPPER">(p, w)',
        "computes its pads",
        **IMAGE,
    ),
    rewrites("add-into-gemm", "c = MatMul(x, w)  y = Add(b, c)", "y = Gemm(x, w, b)", **MATRIX),
    refuses(
        "add-into-gemm",
        "c = MatMul(x, w)  y = Add(c, b)",
        "only floating-point matrices",
        w=weights(4, 2),
        b=weights(2),
    ),
    refuses(
        "add-into-gemm", "c = MatMul(x, w)  y = Add(c, k)", "enlarge", k=weights(5, 1, 2), **MATRIX
    ),
    rewrites(
        "transpose-into-product",
        "t = Transpose(z)  y = MatMul(x, t)",
        "y = Gemm<transB=1>(x, z)",
        x="float[2,4]",
        z="float[3,4]",
    ),
    rewrites(
        "transpose-into-product",
        "t = Transpose<perm=[0,2,1]>(x)  y = MatMul(t, x)",
        "y = com.microsoft.FusedMatMul<transA=1>(x, x)",
        **RUNTIME,
    ),
    refuses(
        "transpose-into-product",
        "t = Transpose<perm=[0,2,1]>(x)  y = MatMul(t, x)",
        "the target onnxruntime",
    ),
    refuses(
        "transpose-into-product",
        "t = Transpose<perm=[1,0,2]>(x)  y = MatMul(t, w)",
        "last two axes",
        w=weights(4, 2),
    ),
    refuses(
        "transpose-into-product",
        "t = Transpose<perm=[0,2,1]>(x)  y = MatMul(t, z)",
        "vector",
        z="float[3]",
        **RUNTIME,
    ),
    rewrites(
        "factor-into-product",
        "p = MatMul(x, z)  y = Div(p, 4.0)",
        "y = com.microsoft.FusedMatMul<alpha=0.25>(x, z)",
        z="float[2,4,3]",
        **RUNTIME,
    ),
    rewrites(
        "activation-into-layer",
        "c = Conv(x, w)  y = Relu(c)",
        'y = com.microsoft.FusedConv<activation="Relu">(x, w)',
        **IMAGE,
        **RUNTIME,
    ),
    refuses(
        "activation-into-layer",
        "c = Conv(x, w)  y = LeakyRelu<alpha=0.5>(c)",
        "would not load on CUDA",
        **IMAGE,
        **RUNTIME,
    ),
    rewrites(
        "activation-into-layer",
        "c = Gemm(x, w)  y = Relu(c)",
        'y = com.microsoft.FusedGemm<activation="Relu">(x, w)',
        **MATRIX,
        **RUNTIME,
    ),
    refuses(
        "activation-into-layer",
        "c = Gemm(x, w)  y = Clip(c, 0.0, 1.0)",
        "no Clip",
        **MATRIX,
        **RUNTIME,
    ),
    refuses(
        "activation-into-layer",
        "c = Gemm(x, x)  y = Relu(c)",
        "float32 only",
        x="double[2,2]",
        **RUNTIME,
    ),
    rewrites(
        "dequantize-product",
        _INTEGER,
        "y = com.microsoft.MatMulIntegerToFloat(x, q, z, k)",
        z="float",
        **_BYTES,
    ),
    rewrites(
        "dequantize-product",
        _INTEGER.replace("y = Mul(f, s)", "m = Mul(f, s)  y = Add(m, b)"),
        'y = com.microsoft.MatMulIntegerToFloat(x, q, z, k, "", "", b)',
        z="float",
        b=np.float32([1, 2]),
        **_BYTES,
    ),
    rewrites(
        "dequantize-product",
        _INTEGER.replace("y = Mul(f, s)", "m = Mul(f, s)  y = Add(m, b)"),
        "m = com.microsoft.MatMulIntegerToFloat(x, q, z, k)  y = Add(m, b)",
        z="float",
        b=np.float32([[1], [2]]),
        **_BYTES,
    ),
    refuses("dequantize-product", _INTEGER, "its scales", z="float[2,1]", **_BYTES),
    rewrites("merge-clips", "r = Relu(x)  y = Clip(r, -1.0, 2.0)", "y = Clip(x, 0.0, 2.0)"),
    rewrites("merge-clips", "r = Relu(x)  y = Clip(r, -3.0, -2.0)", "y = Clip(x, -2.0, -2.0)"),
    refuses("merge-clips", "r = Relu(x)  y = Clip(r, z)", "not constants", z="float"),
    rewrites("hard-swish", f"{_RELU6}  m = Mul(x, c)  y = Div(m, 6.0)", "y = HardSwish(x)"),
    refuses("hard-swish", "h = HardSigmoid(x)  y = Mul(x, h)", "`alpha` of HardSigmoid `h` is 0.2"),
    rewrites(
        "hard-sigmoid", f"{_RELU6}  y = Div(c, 6.0)", "y = HardSigmoid<alpha=0.166667, beta=0.5>(x)"
    ),
    refuses(
        "hard-sigmoid", "a = Add(x, 3.0)  c = Clip(a, 0.0, 5.0)  y = Div(c, 6.0)", "not to [0, 6]"
    ),
    rewrites("gelu", _GELU, "y = Gelu(x)", opset=20),
    rewrites("gelu", _GELU, "y = com.microsoft.Gelu(x)", **RUNTIME),
    refuses("gelu", _GELU, "needs opset 20"),
    refuses("gelu", _GELU.replace("1.4142135", "1.5"), "mismatch", opset=20),
    rewrites("tanh-gelu", _TANH, 'y = Gelu<approximate="tanh">(x)', opset=20),
    rewrites("tanh-gelu", _TANH, "y = com.microsoft.FastGelu(x)", **RUNTIME),
    rewrites(
        "bias-gelu",
        "a = Add(x, b)  y = Gelu(a)",
        "y = com.microsoft.BiasGelu(x, b)",
        opset=20,
        **VECTORS,
        **RUNTIME,
    ),
    refuses(
        "bias-gelu",
        "a = Add(x, k)  y = Gelu(a)",
        "[features]",
        opset=20,
        k=weights(3, 1),
        **RUNTIME,
    ),
    rewrites(
        "swish",
        "m = Mul(x, 1.5)  s = Sigmoid(m)  y = Mul(x, s)",
        "y = com.microsoft.QuickGelu<alpha=1.5>(x)",
        **RUNTIME,
    ),
    rewrites(
        "reciprocal-to-division", "r = Reciprocal(z)  y = Mul(r, x)", "y = Div(x, z)", z="float[4]"
    ),
    refuses(
        "reciprocal-to-division",
        "r = Div(1, z)  y = Mul(r, x)",
        "truncates",
        x="int64[1]",
        z=np.int64([2]),
    ),
    rewrites(
        "layer-normalization",
        _LAYER,
        "y = LayerNormalization<axis=-1, epsilon=0.25>(x, g, b)",
        **VECTORS,
    ),
    refuses("layer-normalization", _LAYER.replace("[-1]", "[1]"), "last axes", **VECTORS),
    refuses(
        "layer-normalization",
        _LAYER.replace("ReduceMean", "ReduceMean<keepdims=0>"),
        "`keepdims` of ReduceMean `m` is 0",
        x="float[4,4]",
        **VECTORS,
    ),
    refuses("layer-normalization", _LAYER, "normalized shape", g=weights(3, 1), b=weights(4)),
    rewrites(
        "rms-normalization",
        f"{_RMS}  y = Mul(n, g)",
        "y = RMSNormalization<axis=-1, epsilon=0.25>(d, g)",
        d="float[2,4]",
        opset=23,
        **VECTORS,
    ),
    rewrites(
        "rms-normalization",
        f"{_RMS}  y = Mul(n, g)",
        "y = SimplifiedLayerNormalization<axis=-1, epsilon=0.25>(d, g)",
        d="float[2,4]",
        **VECTORS,
        **RUNTIME,
    ),
    refuses("rms-normalization", f"{_RMS}  y = Mul(n, 2.0)", "not fixed", d="float[2,n]", opset=23),
    rewrites(
        "skip-normalization",
        "a = Add(x, z)  y = LayerNormalization<epsilon=0.25>(a, g, b)",
        "y = com.microsoft.SkipLayerNormalization<epsilon=0.25>(x, z, g, b)",
        z="float[2,3,4]",
        **VECTORS,
        options={"target": "onnxruntime", "target-device": "cuda"},
    ),
    refuses(
        "skip-normalization",
        "a = Add(x, x)  y = LayerNormalization(a, g)",
        "slower: onnxruntime's SkipLayerNormalization is slower on the CPU",
        **VECTORS,
        **RUNTIME,
    ),
    refuses(
        "skip-normalization",
        "a = Add(x, x)  y = LayerNormalization(a, g)",
        "tensorrt compiles only standard operators",
        **VECTORS,
        options={"target": "onnxruntime", "target-device": "tensorrt"},
    ),
    rewrites(
        "residual-as-sum",
        "c = Add(b, x)  a = Add(z, c)  y = LayerNormalization(a, g)",
        "a = Sum(x, K, z)  y = LayerNormalization(a, g)",
        z="float[2,3,4]",
        **VECTORS,
        **RUNTIME,
    ),
    refuses(
        "residual-as-sum", "a = Add(x, x)  y = LayerNormalization(a, g)", "pays only", **VECTORS
    ),
    refuses(
        "factor-into-next-conv",
        """d = Div(x, 1.4142135)  e = Erf(d)  a = Add(e, 1.0)  m = Mul(x, a)  h = Mul(m, 0.5)
        y = Conv(h, W)""",
        "it would take apart a match of gelu",
        W=weights(2, 3, 1),
    ),
    refuses(
        "skip-normalization",
        "a = Add(x, z)  y = LayerNormalization(a, g)",
        "one shape",
        z="float[3,4]",
        **VECTORS,
        **RUNTIME,
    ),
    refuses(
        "skip-normalization",
        "a = Add(x, x)  y = LayerNormalization<axis=1>(a, k)",
        "last axis",
        k=weights(3, 4),
        **RUNTIME,
    ),
]


@each(CASES)
def test_rule(case, open_model, pretended_gpu):
    case.check(open_model)
