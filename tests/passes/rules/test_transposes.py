from tests.passes.rules.cases import each, refuses, rewrites

_SWAP = "t = Transpose<perm=[0,2,1]>(x)"

CASES = [
    rewrites(
        "compose-transposes",
        f"{_SWAP}  y = Transpose<perm=[1,2,0]>(t)",
        "y = Transpose<perm=[2,1,0]>(x)",
    ),
    rewrites("compose-transposes", "t = Transpose(x)  u = Transpose(t)  y = Neg(u)", "y = Neg(x)"),
    refuses(
        "compose-transposes",
        "u = local.Odd(x)  t = Transpose(u)  y = Transpose(t)",
        "known rank",
        outputs="float y",
    ),
    rewrites(
        "cancel-through-operators",
        f"{_SWAP}  a = Add(t, [1.0, 2.0, 3.0])  s = Softmax(a)  y = Transpose<perm=[0,2,1]>(s)",
        "a = Add(x, K)  y = Softmax<axis=1>(a)",
    ),
    refuses(
        "cancel-through-operators",
        f"{_SWAP}  a = Add(t, z)  y = Transpose<perm=[0,2,1]>(a)",
        "lower or unknown rank",
        z="float[3]",
    ),
    rewrites(
        "transpose-as-reshape",
        "t = Transpose<perm=[1,0,2]>(x)  y = Reshape(t, [12])",
        "y = Reshape(x, [12])",
        x="float[1,3,4]",
    ),
    refuses("transpose-as-reshape", f"{_SWAP}  y = Reshape(t, [24])", ""),
    rewrites(
        "transpose-without-reshapes",
        "r = Reshape(x, [6, 4, 5])  t = Transpose<perm=[0,2,1]>(r)  y = Reshape(t, [2, 3, 5, 4])",
        "y = Transpose<perm=[0,1,3,2]>(x)",
        x="float[2,3,4,5]",
    ),
    refuses(
        "transpose-without-reshapes",
        "y1 = Reshape(x, [6, 4])  y2 = Transpose(y1)  y = Reshape(y2, [24])",
        "saves no node",
    ),
    rewrites(
        "compose-across-reshape",
        f"{_SWAP}  r = Reshape(t, [2, 2, 2, 3])  y = Transpose<perm=[1,0,2,3]>(r)",
        "r = Reshape(x, [2, 3, 2, 2])  y = Transpose<perm=[2,0,3,1]>(r)",
    ),
    refuses("compose-across-reshape", f"{_SWAP}  r = Reshape(t, [3, 8])  y = Transpose(r)", ""),
]


@each(CASES)
def test_rule(case, open_model):
    case.check(open_model)
