from tests.models import assert_equivalent, model, weights
from tests.passes.rules.cases import each, refuses, rewrites


def branches(then, otherwise, results="a"):
    outputs = ", ".join(f"float[2,3,4] {name}" for name in results)
    return (
        f"If(c)<then_branch = t () => ({outputs}) {{ {then} }}, else_branch = e () => "
        f"({outputs}) {{ {otherwise} }}>"
    )


_EITHER = branches("a = Neg(x)", "a = Exp(x)")

_WEIGHT = f"Constant<value_floats={[float(n) for n in range(65)]}>()"

CASES = [
    rewrites(
        "merge-nodes",
        "a = Exp(x)  b = Exp(x)  c = Neg(a)  d = Neg(b)  y = Add(c, d)",
        "a = Exp(x)  c = Neg(a)  y = Add(c, c)",
    ),
    rewrites(
        "merge-nodes",
        "a, b = Split<num_outputs=2>(x)  c, d = Split<num_outputs=2, axis=0>(x)  y = Sub(a, d)",
        "a, b = Split<num_outputs=2>(x)  y = Sub(a, b)",
    ),
    rewrites("merge-nodes", "y = Exp(x)  y1 = Exp(x)", "y = Exp(x)  y1 = Identity(y)"),
    rewrites(
        "merge-nodes",
        f"y = Neg(x)  y1 = {branches('n = Neg(x)  a = Exp(n)', 'a = Abs(x)')}",
        f"y = Neg(x)  y1 = {branches('a = Exp(y)', 'a = Abs(x)')}",
        c="bool",
    ),
    refuses("merge-nodes", "y1 = RandomNormalLike(x)  y = RandomNormalLike(x)", "nondeterministic"),
    refuses("merge-nodes", "y1 = Sub(x, z)  y = Sub(z, x)", "", z="float[4]"),
    refuses("merge-nodes", "y1 = Softmax<axis=0>(x)  y = Softmax(x)", ""),
    refuses(
        "merge-nodes",
        f"y1 = {branches('a = Abs(x)', 'a = Abs(x)')}  y = {_EITHER}",
        "bodies",
        c="bool",
    ),
    refuses("merge-nodes", f"y1 = {_EITHER}  y = Neg(x)", "cannot see into", c="bool"),
    rewrites(
        "merge-constants",
        "a = Add(x, 2.0)  b = Add(x, 2.0)  y = Mul(a, b)",
        "a = Add(x, 2.0)  y = Mul(a, a)",
    ),
    refuses("merge-nodes", "y1 = Div(x, 0.0)  y = Div(x, -0.0)", ""),
    rewrites(
        "share-between-bodies",
        f"y = {branches(f'w = {_WEIGHT}  a = Add(x, w)', f'w = {_WEIGHT}  a = Mul(x, w)')}",
        f"w = {_WEIGHT}  y = {branches('a = Add(x, w)', 'a = Mul(x, w)')}",
        x="float[65]",
        c="bool",
    ),
    rewrites("remove-dead-node", "a = Exp(x)  b = Neg(a)  y = Abs(x)", "y = Abs(x)"),
    rewrites(
        "remove-dead-node",
        f"n = Neg(x)  y = {branches('d = Abs(x)  a = Exp(n)', 'a = Abs(x)')}",
        f"n = Neg(x)  y = {branches('a = Exp(n)', 'a = Abs(x)')}",
        c="bool",
    ),
    rewrites("remove-dead-constant", "y = Abs(x)", "y = Abs(x)", unused=weights(3)),
    rewrites(
        "drop-unused-if-outputs",
        f"u, y = {branches('b = Abs(x)  a = Neg(x)', 'b = Abs(x)  a = Exp(x)', 'ba')}",
        f"y = {_EITHER}",
        c="bool",
    ),
]


@each(CASES)
def test_rule(case, open_model):
    case.check(open_model)


def test_a_shared_weight_does_not_hide_another_value_of_its_name(open_model):
    other = f"v = {_WEIGHT}  w = Neg(x)  a = Mul(v, w)"
    proto = model(
        f"y = {branches(f'w = {_WEIGHT}  a = Add(x, w)', other)}", x="float[65]", c="bool"
    )
    workspace = open_model(proto)
    assert [change.rule for change in workspace.optimize()] == ["share-between-bodies"]
    assert_equivalent(proto, workspace.to_proto())


def test_small_constants_stay_in_their_branches(open_model):
    small = "w = Constant<value_floats=[2.0, 3.0]>()"
    body = f"y = {branches(f'{small}  a = Add(x, w)', f'{small}  a = Mul(x, w)')}"
    assert open_model(model(body, x="float[2]", c="bool")).optimize() == []
