from foldlight_passes.data.view import Role
from tests.models import assert_equivalent, model, ops
from tests.passes.rules.cases import each, refuses, rewrites

_SCALE = (
    "def Scale <by: float = 3.0> (a) => (b) { k = Constant<value_float: float = @by>()  b = "
    "Mul(a, k) }"
)
_TWICE = (
    f"{_SCALE}\ndef Twice <by> (a) => (b) "
    f"{{ t = local.Scale<by: float = @by>(a)  b = local.Scale(t) }}"
)
_LIMIT = "def Limit (a, low, high) => (b) { b = Clip(a, low, high) }"
_GATED = """def Gated <slope> (c, a) => (b) { b = If(c)<
    then_branch = t () => (float[2,3,4] r) { r = LeakyRelu<alpha: float = @slope>(a) },
    else_branch = e () => (float[2,3,4] r) { r = Neg(a) }> }"""


def choice(condition, then="r = Exp(x)", otherwise="r = Neg(x)"):
    return (
        f"If({condition})<then_branch = t () => (float[2,3,4] r) {{ {then} }}, else_branch = e "
        f"() => (float[2,3,4] r) {{ {otherwise} }}>"
    )


CASES = [
    rewrites("inline-call", "y = local.Scale(x)", "y = Mul(x, 3.0)", functions=_SCALE),
    rewrites(
        "inline-call",
        "y = local.Twice<by=2.0>(x)",
        "t = Mul(x, 2.0)  y = Mul(t, 3.0)",
        functions=_TWICE,
    ),
    rewrites("inline-call", "y = local.Limit(x, , 1.0)", "y = Clip(x, , 1.0)", functions=_LIMIT),
    rewrites(
        "inline-call",
        "y = local.Gated<slope=0.5>(c, x)",
        f"y = {choice('c', 'r = LeakyRelu<alpha=0.5>(x)')}",
        functions=_GATED,
        c="bool",
    ),
    refuses(
        "inline-call",
        "y = local.Again(x)",
        "recursion",
        functions="def Again (a) => (b) { b = local.Again(a) }",
        outputs="float y",
    ),
    refuses(
        "inline-call",
        "y = local.Old(x)",
        "opset 11",
        outputs="float y",
        functions='<domain: "local", opset_import: ["" : 11]> Old (a) => (b) { b = Softmax(a) }',
    ),
    rewrites("drop-unused-function", "y = Neg(x)", "y = Neg(x)", functions=_SCALE),
    rewrites("inline-if", f"y = {choice('true')}", "y = Exp(x)"),
    rewrites(
        "inline-if", f"y = {choice('false', otherwise='r = Clip(x, , 1.0)')}", "y = Clip(x, , 1.0)"
    ),
    rewrites(
        "inline-if",
        f"y = {choice('c', 'r = ' + choice('false').replace(' r', ' q'))}",
        f"y = {choice('c', 'r = Neg(x)')}",
        c="bool",
    ),
    refuses("inline-if", f"y = {choice('c')}", "not a constant", c="bool"),
]


@each(CASES)
def test_rule(case, open_model):
    case.check(open_model)


def test_two_inlined_branches_may_have_used_the_same_names(open_model):
    first, second = (
        choice("true", "t = Exp(x)  r = Neg(t)"),
        choice("true", "t = Abs(a)  r = Sqrt(t)"),
    )
    proto = model(f"a = {first}  y = {second}", x="float[2,3,4]")
    workspace = open_model(proto)
    workspace.run_pass("inline-ifs")
    assert ops(workspace) == ["Exp", "Neg", "Abs", "Sqrt"]
    assert_equivalent(proto, workspace.to_proto())


def test_functions_that_double_at_each_level_are_refused_at_once(open_model):
    levels = [
        f"def F{n} (a) => (b) {{ t = local.F{n + 1}(a)  b = local.F{n + 1}(t) }}" for n in range(40)
    ]
    functions = "\n".join([*levels, "def F40 (a) => (b) { b = Neg(a) }"])
    workspace = open_model(
        model("y = local.F0(x)", x="float[2]", functions=functions, outputs="float[2] y")
    )
    assert workspace.optimize() == []
    assert "limit of 1,000,000 nodes" in workspace.presenter.rule_answers("y")[0].text


def test_the_preview_of_nested_ifs_crosses_out_both_dead_branches(open_model):
    inner = (
        choice("true", "kept = Exp(x)", "dropped = Abs(x)")
        .replace("r) { kept", "kept) { kept")
        .replace("r) { dropped", "dropped) { dropped")
    )
    workspace = open_model(
        model(f"y = {choice('true', f'r = {inner}', 'r = Neg(x)')}", x="float[2,3,4]")
    )
    roles, dropped = (
        workspace.preview("inline-ifs").highlight.roles,
        workspace.stepper.node("dropped"),
    )
    assert [
        roles[key] for key in (workspace.stepper.node("kept").id, dropped.id, dropped.graph.id)
    ] == [
        Role.TAKEN,
        Role.DEAD,
        Role.DEAD_BRANCH,
    ]
