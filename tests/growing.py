"""Models of any length or width, each of a form in which an optimizer can turn quadratic."""

import numpy as np

from tests.models import model, weights

# One link of a chain, from t# to t@.
LINKS = {
    "layers": """
        s# = Shape(t#)  b# = Slice(s#, zero, one)  c# = Concat<axis=0>(b#, heads)
        w# = Transpose(w)  p# = MatMul(t#, w#)  r# = Reshape(p#, c#)
        i# = Identity(r#)  m# = Softmax(i#)  f# = Reshape(m#, s#)  t@ = Add(f#, t#)""",
    "open Ifs": """t@ = If(flag) <
        then_branch = a () => (float[n,4] a#) {
            s# = Shape(t#)  e# = Relu(t0)  g# = Expand(bias, s#)  a# = Sum(t#, g#, e#) },
        else_branch = b () => (float[n,4] b#) { b# = Neg(t#) }>""",
    "decided Ifs": """t@ = If(yes) <
        then_branch = a () => (float[n,4] a#) { a# = Sin(t#) },
        else_branch = b () => (float[n,4] b#) { b# = Neg(t#) }>""",
    "calls": "t@ = local.Twice(t#)",
    "duplicates": "d# = Sin(t0)  t@ = Add(t#, d#)",
    "constants": "u@ = Neg(u#)  t@ = Max(t#, u@)",
    "no-ops": "i# = Identity(t#)  t@ = Cast<to=1>(i#)",
    "transposes": "t@ = Transpose<perm=[1,0]>(t#)",
    "pointwise": "t@ = Sin(t#)",
    "dead ends": "d# = Cos(t#)  t@ = Softmax(t#)",
    "slices": "d# = Slice(t0, zero, one, one)  e# = Pow(d#, t#)  t@ = Softmax(e#)",
}
_CONSTANTS = {
    "w": weights(4, 4),
    "bias": weights(4),
    "u0": weights(4, seed=1),
    "yes": np.array(True),
    "zero": np.int64([0]),
    "one": np.int64([1]),
    "heads": np.int64([2, 2]),
}


# One of many parts that stand side by side, and what joins the values p# in the end.
_JOINED = "y = Concat<axis=0>(PARTS)"
SIDE_BY_SIDE = {
    "identities": ("p# = Identity(x#)", _JOINED),
    "outputs": ("n# = Neg(x#)  p# = Identity(n#)", ""),
    "a chain of Concats": ("c@ = Concat<axis=0>(c#, x#)", "y = Neg(cLAST)"),
    "a tree of Concats": ("p# = Concat<axis=0>(x#, x#)", _JOINED),
    "a sum of symbols": ("s# = Shape(x#)  l@ = Add(l#, s#)", "y = Cast<to=1>(lLAST)"),
    "neighbouring slices": ("p# = Slice(long, [#], [@])", _JOINED),
    "folds before an If": (
        "p# = Neg(bias)",
        """j = Concat<axis=0>(PARTS)
        y = If(flag)<then_branch = a () => (float[k] r) { r = Add(j, j) },
                     else_branch = b () => (float[k] r) { r = Neg(j) }>""",
    ),
}


def wide(form, width):
    part, end = SIDE_BY_SIDE[form]
    parts = (part.replace("#", str(n)).replace("@", str(n + 1)) for n in range(width))
    names = [f"p{n}" for n in range(width)]
    end = end.replace("PARTS", ", ".join(names)).replace("LAST", str(width))
    return model(
        f"{' '.join(parts)} {end}",
        outputs="float[k] y" if end else ", ".join(f"float[k{name}] {name}" for name in names),
        **{f"x{n}": f"float[n{n}]" for n in range(width)},
        c0="float[1]",
        long="float[9999]",
        flag="bool",
        l0=np.int64([0]),
        bias=weights(4),
    )


def chain(form, length):
    """`length` must be even, for the transposes."""
    links = (LINKS[form].replace("#", str(n)).replace("@", str(n + 1)) for n in range(length))
    return model(
        f"{' '.join(links)} y = Neg(t{length})",
        functions="def Twice(a) => (b) { c = Identity(a)  b = Add(c, c) }" * (form == "calls"),
        outputs="float[n,4] y",
        t0="float[n,4]",
        flag="bool",
        **_CONSTANTS,
    )
