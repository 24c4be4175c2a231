"""A rule that has found its nodes says why it does not rewrite them, as docs/passes.md promises."""

from tests.passes.rules.cases import each, refuses

_ANY_SHAPE = {"x": "float[]", "outputs": "float[] y"}
_SWAP = "Transpose<perm=[1,0]>"
_REPEAT = "u = Unsqueeze(x, [1])  e = Expand(u, [1, 2, 1])  y = Reshape(e, [-1, 3])"

CASES = [
    refuses("drop-idle-transpose", f"y = {_SWAP}(x)", "shape of `x` is not known", **_ANY_SHAPE),
    refuses(
        "drop-whole-slice", "y = Gather(x, [0, 1])", "2 of the n items", x="float[n]", outputs="y"
    ),
    refuses(
        "drop-needless-broadcast",
        "e = Expand(1.0, [2])  y = Add(x, e)",
        "unknown-shape",
        **_ANY_SHAPE,
    ),
    refuses("fix-expand-target", "s = Shape(x)  y = Expand(x, s)", "unknown-shape", **_ANY_SHAPE),
    refuses("repeat-by-gather", _REPEAT, "a Gather needs fixed numbers", x="float[n,3]"),
    refuses("repeat-by-gather", _REPEAT, "1,200 indices", x="float[600,3]"),
    refuses(
        "cancel-reshapes-through-operators",
        "f = Flatten(x)  r = Relu(f)  s = Shape(x)  y = Reshape(r, s)",
        "unknown-shape",
        **_ANY_SHAPE,
    ),
    refuses(
        "cancel-through-operators",
        "t = Transpose(x)  s = Sigmoid(t)  y = Transpose(s)",
        "only exact rewrites",
        options={"exact": "on"},
    ),
    refuses(
        "transpose-as-reshape", f"t = {_SWAP}(x)  y = Flatten(t)", "unknown-shape", **_ANY_SHAPE
    ),
    refuses(
        "slices-to-split",
        "y = Slice(x, [0], [1])  y1 = Slice(x, [1], [9223372036854775807])",
        "a Split needs fixed sizes",
        x="float[n]",
    ),
    refuses(
        "join-adjacent-slices",
        "y1 = Slice(x, [0], [1], [2])  y2 = Slice(x, [1], [2], [2])  y = Concat<axis=2>(y1, y2)",
        "no-gain",
    ),
    refuses(
        "add-into-gemm",
        "g = Gemm(x, x, x)  y = Add(g, x)",
        "has a bias already",
        x="float[2,2]",
    ),
]


@each(CASES)
def test_rule(open_model, case):
    case.check(open_model)
