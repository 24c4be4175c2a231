from tests.passes.rules.cases import each, refuses, rewrites


def dropped(rule, statement, **given):
    return rewrites(rule, f"{statement}  y = Neg(t)", "y = Neg(x)", **given)


_POSITIONS = "n = Size(x)  r = Range(START, n, 1)  p = Unsqueeze(r, [1])"
_MASKED = f"{_POSITIONS}  t = GreaterOrEqual(p, 0)  y = And(t, m)"

STANDARDIZED = """m = ReduceMean(x, [-1])  d = Sub(x, m)  p = Pow(d, 2.0)  v = ReduceMean(p, [-1])
    e = Add(v, 0.001)  r = Sqrt(e)  n = Div(d, r)"""

CASES = [
    rewrites(
        "drop-true-condition",
        _MASKED.replace("START", "0"),
        _POSITIONS.replace("START", "0") + "  s = Shape(p)  y = Expand(m, s)",
        x="float[n]",
        m="bool[1,4]",
    ),
    refuses("drop-true-condition", _MASKED.replace("START", "-1"), "", x="float[n]", m="bool[1,4]"),
    dropped("drop-identity", "t = Identity(x)"),
    dropped("drop-identity", "t = Concat<axis=0>(x)"),
    dropped("drop-identity", "t = Split<num_outputs=1>(x)"),
    rewrites("drop-identity", "t = Neg(x)  y = Identity(t)", "y = Neg(x)"),
    refuses("drop-identity", "y = Identity(x)", "needs a node of its own"),
    dropped("drop-dropout", "t, mask = Dropout(x, 0.5, false)"),
    refuses("drop-dropout", "y = Dropout(x, 0.5, c)", "training", c="bool"),
    refuses("drop-dropout", "y, y1 = Dropout(x)", "mask is used"),
    dropped("drop-cast", "t = Cast<to=1>(x)"),
    dropped("drop-cast", "t = CastLike(x, 1.0)"),
    refuses("drop-cast", "y = Cast<to=7>(x)", "float32 into int64"),
    refuses("drop-cast", "t = local.Odd(x)  y = Cast<to=1>(t)", "not known", outputs="float y"),
    dropped("merge-casts", "d = Cast<to=11>(x)  t = Cast<to=1>(d)"),
    rewrites(
        "merge-casts", "d = Cast<to=6>(x)  y = Cast<to=1>(d)", "y = Cast<to=1>(x)", x="int8[3]"
    ),
    refuses("merge-casts", "h = Cast<to=10>(x)  y = Cast<to=1>(h)", "may lose"),
    refuses("merge-casts", "f = Cast<to=1>(x)  y = Cast<to=7>(f)", "may lose", x="int64[3]"),
    refuses("merge-casts", "f = Cast<to=11>(x)  y = Cast<to=3>(f)", "out of range", x="int32[3]"),
    dropped("drop-same-shape", "t = Reshape(x, [0, -1, 4])"),
    dropped("drop-same-shape", "s = Shape(x)  t = Expand(x, s)", x="float[n,m]"),
    dropped("drop-same-shape", "t = Tile(x, [1, 1, 1])"),
    refuses("drop-same-shape", "y = Expand(x, [1, 2, 3, 4])", "it turns"),
    refuses("drop-same-shape", "y = Reshape(x, s)", "not known", s="int64[n]", outputs="float y"),
    dropped("drop-whole-slice", "t = Slice(x, [0], [9223372036854775807])", x="float[n]"),
    dropped("drop-whole-slice", "t = Gather(x, [0, 1])"),
    refuses("drop-whole-slice", "y = Slice(x, [0], [100])", "every element", x="float[n]"),
    refuses("drop-whole-slice", "y = Slice(x, [-1], [-100], [0], [-1])", "every element"),
    refuses("drop-whole-slice", "y = Gather(x, [1, 0])", "every element"),
    dropped("drop-empty-pad", "t = Pad(x, [0, 0, 0, 0, 0, 0])"),
    refuses("drop-empty-pad", "y = Pad(x, [0, 0, 1, 0, 0, -1])", "not known to be zero"),
    dropped("drop-idle-transpose", "t = Transpose<perm=[2,1,0]>(x)", x="float[1,3,1]"),
    refuses("drop-idle-transpose", "y = Transpose(x)", "", x="float[3,3]"),
    rewrites(
        "drop-empty-parts",
        "y = Concat<axis=1>(x, e, x)",
        "y = Concat<axis=1>(x, x)",
        e="float[2,0,4]",
    ),
    dropped("drop-neutral-operand", "t = Add(0.0, x)"),
    dropped("drop-neutral-operand", "t = Div(x, [1.0, 1.0, 1.0, 1.0])"),
    refuses("drop-neutral-operand", "y = Sub(0.0, x)", ""),
    refuses(
        "drop-neutral-operand",
        f"{STANDARDIZED}  y = Mul(n, [1.0, 1.0, 1.0, 1.0])",
        "would not fuse the normalization",
    ),
    refuses(
        "drop-neutral-operand",
        f"{STANDARDIZED}  s = Mul(n, [1.0, 2.0, 3.0, 4.0])  y = Add(s, [0.0, 0.0, 0.0, 0.0])",
        "would not fuse the normalization",
    ),
    refuses("drop-neutral-operand", "y = Mul(x, [1.0, 1.0])", "may broadcast", x="float[3,1]"),
    dropped("drop-settled-where", "t = Where(false, 1.0, x)"),
    refuses("drop-settled-where", "y = Where(true, 1.0, x)", "may broadcast"),
    rewrites("drop-repeated", "a = Neg(x)  b = Neg(a)  y = Exp(b)", "y = Exp(x)"),
    rewrites("drop-repeated", "a = Relu(x)  y = Relu(a)", "y = Relu(x)"),
    rewrites(
        "drop-needless-broadcast",
        "t = Expand(z, [2, 3, 4])  y = Add(x, t)",
        "y = Add(x, z)",
        z="float[4]",
    ),
    refuses(
        "drop-needless-broadcast",
        "t = Expand(z, [5, 2, 3, 4])  y = Add(x, t)",
        "smaller shape",
        z="float[4]",
    ),
]


@each(CASES)
def test_rule(case, open_model):
    case.check(open_model)
