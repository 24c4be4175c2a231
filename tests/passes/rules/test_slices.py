from tests.passes.rules.cases import each, refuses, rewrites

_JOINED = "c = Concat<axis=2>(x, z)"
_PIECES = "a, b, c = Split<axis=2>(x, [1, 1, 2])"
Z = "float[2,3,2]"

_CHAIN = " ".join(f"c{n + 1} = Concat<axis=0>(c{n}, x)" for n in range(17))
_ROWS = " ".join(f"s{n} = Slice(x, [{n}], [{n + 1}])" for n in range(18))

CASES = [
    rewrites(
        "flatten-many-concats",
        f"c0 = Neg(x)  {_CHAIN}  y = Abs(c17)",
        f"c0 = Neg(x)  c = Concat<axis=0>(c0{', x' * 17})  y = Abs(c)",
    ),
    rewrites(
        "join-many-slices",
        f"{_ROWS}  y = Concat<axis=0>({', '.join(f's{n}' for n in range(18))}, x)",
        "s = Slice(x, [0], [18], [0])  y = Concat<axis=0>(s, x)",
        x="float[20]",
    ),
    rewrites(
        "trace-to-source",
        f"{_JOINED}  a, b = Split<axis=-1>(c, [4, 2])  y = Neg(a)  y1 = Neg(b)",
        "y = Neg(x)  y1 = Neg(z)",
        z=Z,
    ),
    rewrites(
        "trace-to-source",
        f"{_JOINED}  t = Transpose(c)  y = Slice(t, [4], [6], [0])",
        "y = Transpose<perm=[2,1,0]>(z)",
        z=Z,
    ),
    rewrites(
        "trace-to-source",
        "a = Slice(x, [1], [9], [0], [2])  y = Slice(a, [1], [3], [0])",
        "y = Slice(x, [3], [7], [0], [2])",
        x="float[9]",
    ),
    refuses("trace-to-source", f"{_JOINED}  y = Slice(c, [3], [5], [2])", "fewer nodes", z=Z),
    refuses(
        "trace-to-source",
        f"{_JOINED}  y = Slice(c, i, [5], [2])",
        "not known which",
        z=Z,
        i="int64[1]",
    ),
    rewrites("join-split-run", f"{_PIECES}  t = Concat<axis=2>(a, b, c)  y = Neg(t)", "y = Neg(x)"),
    rewrites(
        "join-split-run",
        f"{_PIECES}  i = Identity(b)  y = Concat<axis=2>(z, a, i)  y1 = Neg(c)",
        "a, c = Split<axis=2>(x, [2, 2])  y = Concat<axis=2>(z, a)  y1 = Neg(c)",
        z=Z,
    ),
    refuses("join-split-run", f"{_PIECES}  y = Concat<axis=0>(a, b)", "another axis"),
    refuses("join-split-run", f"{_PIECES}  y1 = Neg(a)  y = Concat<axis=2>(a, b)", "also needed"),
    refuses("join-split-run", f"{_PIECES}  y = Concat<axis=2>(b, a)", ""),
    refuses(
        "join-split-run",
        "a, b, c = Split(x, s)  y = Concat<axis=0>(a, b)",
        "not fixed",
        s="int64[3]",
        outputs="float y",
    ),
    rewrites(
        "join-adjacent-slices",
        "a = Slice(x, [0], [1], [2])  b = Slice(x, [1], [3], [2])  y = Concat<axis=2>(a, b)",
        "y = Slice(x, [0], [3], [2])",
    ),
    refuses(
        "join-adjacent-slices",
        "a = Slice(x, [0], [1], [2])  b = Slice(x, [2], [3], [2])  y = Concat<axis=2>(a, b)",
        "",
    ),
    rewrites(
        "flatten-concats",
        f"{_JOINED}  y = Concat<axis=-1>(z, c)",
        "y = Concat<axis=-1>(z, x, z)",
        z=Z,
    ),
    refuses(
        "flatten-concats", "y1 = Concat<axis=0>(x, x)  y = Concat<axis=0>(y1, x)", "also needed"
    ),
    rewrites(
        "slices-to-split",
        "y = Slice(x, [0], [1], [2])  y1 = Slice(x, [1], [4], [2])",
        "y, y1 = Split<axis=2>(x, [1, 3])",
    ),
    refuses("slices-to-split", "y = Slice(x, [0], [1], [2])  y1 = Slice(x, [1], [3], [2])", ""),
]


@each(CASES)
def test_rule(case, open_model):
    case.check(open_model)
