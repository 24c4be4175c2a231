"""Loops and Scans become copies of their bodies."""

import numpy as np
import pytest
from hypothesis import given

from tests.models import assert_equivalent, model, ops, saved, weights
from tests.passes.rules.cases import each, refuses, rewrites
from tests.seeds import seeds


def loop(statements, count="2", condition="true", scanned="", results="y", start="x"):
    """The body turns v into w. It may also give `on`, and values that are scanned."""
    if "on =" not in statements:
        statements += "  on = Identity(go)"
    return f"""{results} = Loop({count}, {condition}, {start})<body =
        b (int64 i, bool go, float[] v) => (bool on, float[] w{scanned}) {{ {statements} }}>"""


def scan(attributes="", source="x", state="z"):
    return f"""y, y1 = Scan({state}, {source})<num_scan_inputs=1{attributes},
        body = b (float[] v, float[] item) => (float[] w, float[] s) {{
            w = Sub(item, v)  s = Neg(w) }}>"""


_IF_FIRST = """first = Equal(i, 0)  w = If(first)<then_branch = t () => (float[] a) { a = Neg(v) },
                                               else_branch = e () => (float[] c) { c = Abs(v) }>"""
UNTYPED = {"outputs": "float[2,3,4] y"}
CASES = [
    rewrites("unroll-loop", loop("w = Tanh(v)"), "a = Tanh(x)  y = Tanh(a)"),
    rewrites("unroll-loop", loop("w = Neg(v)", condition='""'), "a = Neg(x)  y = Neg(a)"),
    rewrites("unroll-loop", loop("w = Neg(v)", count="0"), "y = Identity(x)"),
    rewrites("unroll-loop", loop("w = Neg(v)", condition="false"), "y = Identity(x)"),
    rewrites(
        "unroll-loop",
        loop("w = Neg(v)  on = Less(i, 1)", count='""'),
        "a = Neg(x)  y = Neg(a)",
    ),
    rewrites(
        "unroll-loop",
        loop("w = Neg(v)  s = Abs(v)", scanned=", float[] s", results="y, y1"),
        """a = Neg(x)  y = Neg(a)  b = Abs(x)  c = Abs(a)
        d = Unsqueeze(b, [0])  e = Unsqueeze(c, [0])  y1 = Concat<axis=0>(d, e)""",
    ),
    refuses(
        "unroll-loop", loop("w = Neg(v)", count="n"), "trip count `n` is not", n="int64", **UNTYPED
    ),
    refuses("unroll-loop", loop("w = Neg(v)", condition="c"), "condition `c` is not", c="bool"),
    refuses("unroll-loop", loop("w = Neg(v)  on = Not(c)"), "lets it go on", c="bool"),
    refuses("unroll-loop", loop("w = Neg(v)", count="65"), "more than 64 times"),
    refuses("unroll-loop", loop("w = Neg(v)  on = Not(go)", condition='""'), "standard ignores"),
    refuses("unroll-loop", loop("w = RandomNormalLike<seed=1.0>(v)"), "the same numbers"),
    refuses(
        "unroll-loop",
        loop("w = Neg(v)  s = Abs(v)", count="0", scanned=", float[] s", results="y, y1"),
        "never runs",
    ),
    rewrites(
        "unroll-scan",
        scan(", scan_input_directions=[1], scan_output_axes=[-1]"),
        """a = Gather<axis=0>(x, 1)  b = Sub(a, z)  c = Gather<axis=0>(x, 0)  y = Sub(c, b)
        d = Neg(b)  e = Neg(y)  f = Unsqueeze(d, [-1])  g = Unsqueeze(e, [-1])
        y1 = Concat<axis=-1>(f, g)""",
        z="float[3,4]",
    ),
    refuses("unroll-scan", scan(), "is not fixed", x="float[n,4]", z="float[4]"),
    refuses("unroll-scan", scan(), "more than 64 times", x="float[65,4]", z="float[4]"),
]


@each(CASES)
def test_rule(case, open_model):
    case.check(open_model)


def nested(count):
    inner = f"""w = Loop({count}, go, v)<body = inner (int64 j, bool go2, float[] p)
        => (bool on2, float[] q) {{ on2 = Identity(go2)  q = Add(p, k) }}>"""
    return loop(inner, count="3")


@pytest.mark.parametrize(
    ("body", "left"),
    [
        (loop(_IF_FIRST), ["Neg", "Abs"]),
        (nested("2"), ["Add"] * 6),
        (nested("i"), ["Add"] * 3),
        ("n = Size(k)  m = Div(n, 2)" + loop("w = Exp(v)", count="m"), ["Exp"] * 2),
        (loop("w = Concat<axis=0>(v, x)  n = Size(w)  on = Less(n, 70)", count="99"), ["Concat"]),
    ],
)
def test_the_other_passes_work_before_and_after_it(open_model, body, left):
    proto = model(body, x="float[2,3,4]", k=weights(4))
    workspace = open_model(proto)
    workspace.optimize()
    assert "Loop" in ops(workspace)
    workspace.optimize("unroll-loops,all")
    assert ops(workspace) == left
    assert_equivalent(proto, workspace.to_proto())


def test_an_unknown_number_is_not_taken_for_that_of_the_iteration_before(open_model):
    body = """y, last = Loop(3, true, x, 9)<body = b (int64 i, bool go, float[] v, int64 old)
        => (bool on, float[] w, int64 new) { w = Neg(v)  new = ArgMax<keepdims=0>(w)
            same = Equal(new, old)  first = Equal(i, 0)  on = Or(first, same) }>"""
    workspace = open_model(model(body, x="float[4]"))
    assert workspace.run_pass("unroll-loops") == []


def test_all_iterations_share_the_weights_of_the_body(open_model):
    proto = model(loop("w = MatMul(v, k)", count="9"), x="float[2,64]", k=weights(64, 64) / 64)
    (body,) = (attribute.g for attribute in proto.graph.node[0].attribute)
    body.initializer.append(proto.graph.initializer.pop(0))
    workspace = open_model(proto)
    workspace.run_pass("unroll-loops")
    assert ops(workspace) == ["MatMul"] * 9
    assert len(saved(workspace)) < 1.5 * proto.ByteSize()


@given(seeds)
def test_random_scans_keep_their_results(open_model, rng):
    axis = rng.randrange(-3, 3)
    attributes = f""", scan_input_axes=[{axis}], scan_output_axes=[{rng.randrange(-3, 3)}],
        scan_input_directions=[{rng.randrange(2)}], scan_output_directions=[{rng.randrange(2)}]"""
    state = np.delete([2, 3, 4], axis).tolist()
    proto = model(scan(attributes), rng.choice([11, 18]), x="float[2,3,4]", z=f"float{state}")
    workspace = open_model(proto)
    workspace.run_pass("unroll-loops")
    assert "Scan" not in ops(workspace)
    assert_equivalent(proto, workspace.to_proto(), runs=[(3, True)])
