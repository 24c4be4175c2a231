"""Graphs that onnxruntime fuses, nearly fuses, or breaks."""

from collections import Counter

import numpy as np
import onnx
import onnxruntime

from tests.models import model, weights

GELU = "d = Div(x, 1.4142135)  e = Erf(d)  a = Add(e, 1.0)  m = Mul(x, a)  y = Mul(m, 0.5)"
NORM = """m = ReduceMean(x, [-1])  d = Sub(x, m)  p = Pow(d, 2.0)  v = ReduceMean(p, [-1])
    e = Add(v, 0.001)  r = Sqrt(e)  n = Div(d, r)  s = Mul(n, g)  y = Add(s, h)"""
BERT = """n = LayerNormalization(x, g, h)
    qm = MatMul(n, wq)  qa = Add(qm, g)  qr = Reshape(qa, [0,0,2,4])
    q = Transpose<perm=[0,2,1,3]>(qr)
    km = MatMul(n, wk)  ka = Add(km, g)  kr = Reshape(ka, [0,0,2,4])
    k = Transpose<perm=[0,2,3,1]>(kr)
    vm = MatMul(n, wv)  va = Add(vm, h)  vr = Reshape(va, [0,0,2,4])
    v = Transpose<perm=[0,2,1,3]>(vr)
    u = Unsqueeze<axes=[1]>(mask)  w = Unsqueeze<axes=[2]>(u)  c = Cast<to=1>(w)
    o = Sub(1.0, c)  m = Mul(o, -10000.0)
    s0 = MatMul(q, k)  s1 = Div(s0, 2.0)  s2 = Add(s1, m)  p = Softmax<axis=3>(s2)
    r = MatMul(p, v)  t = Transpose<perm=[0,2,1,3]>(r)  e = Reshape(t, [0,0,8])
    om = MatMul(e, wo)  oa = Add(om, h)  y = Add(oa, n)"""
_WEIGHTS = {"g": weights(8), "h": weights(8, seed=1)}
_WEIGHTS |= {f"w{name}": weights(8, 8, seed=ord(name)) for name in "qkvo"}


def spelled(body, *changes, x="float[b,s,8]", **more):
    """`changes` are pairs of a text in the body and what replaces it."""
    for old, new in zip(changes[::2], changes[1::2], strict=True):
        assert old in body
        body = body.replace(old, new)
    return model(body, x=x, **_WEIGHTS, **more)


def bert(*changes, opset=12):
    return spelled(BERT, *changes, opset=opset, mask="int64[b,s]")


def wrong_normalization(before="x = Sin(z)", after="y = Cos(out)"):
    """The means lose their axis, so this is no LayerNormalization. onnxruntime makes one of it."""
    body = NORM.replace("ReduceMean(", "ReduceMean<keepdims=0, axes=[-1]>(").replace(", [-1])", ")")
    body = f"{before}  {body.replace('y =', 'out =')}  {after}"
    return model(body, opset=17, z="float[8,8]", outputs="float[8,8] y", **_WEIGHTS)


def unloadable():
    """FuseReluClip raises for float64."""
    body = "a = Sin(x)  b = Abs(a)  r = Relu(b)  c = Clip(r, low, high)  y = Neg(c)"
    return model(body, x="double[8]", low=np.float64(-1), high=np.float64(0.5))


def _walk(graph):
    for node in graph.node:
        if node.op_type != "Constant":
            yield node
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from _walk(attribute.g)


def left_by_onnxruntime(proto, folder):
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath = str(folder / "theirs.onnx")
    onnxruntime.InferenceSession(proto.SerializeToString(), options)
    return Counter(node.op_type for node in _walk(onnx.load(folder / "theirs.onnx").graph))
