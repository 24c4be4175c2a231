"""Remedies are true: they come from the model, and the model runs with them."""

import pytest

from foldlight_passes import InputSpec
from tests.models import model, ops, weights

BRANCHES = """If(c) <then_branch = t () => (float[] a) {{ {} }},
    else_branch = e () => (float[] b) {{ {} }}>"""
SQUEEZE = "s = Shape(x)  d = Gather(s, 1)  c = Equal(d, 1)  y = " + BRANCHES.format(
    "a = Squeeze(x, [1])", "b = Neg(x)"
)
LONG_BRANCH = "p = Sin(x)  q = Cos(p)  r = Tan(q)  u = Exp(r)  a = Abs(u)"
RATE = "c = Equal(sr, 16000)  y = " + BRANCHES.format(
    "a = Neg(x)", LONG_BRANCH.replace("a =", "b =")
)


def flags_of(remedies):
    return [" ".join(remedy.flags) for remedy in remedies]


def with_overridable(proto):
    for tensor in proto.graph.initializer:
        info = proto.graph.input.add(name=tensor.name)
        info.type.tensor_type.elem_type = tensor.data_type
        for length in tensor.dims:
            info.type.tensor_type.shape.dim.add(dim_value=length)
    return proto


def conv_and_normalization():
    body = "c = Conv(x, w)  y = BatchNormalization(c, s, s, s, s)"
    return with_overridable(model(body, x="float[1,2,4,4]", w=weights(2, 2, 3, 3), s=weights(2)))


def test_a_pin_is_the_length_that_the_condition_tests(open_model):
    (remedy,) = open_model(model(SQUEEZE, x="float[N,C,4]")).explain("y").remedies
    assert remedy.flags == ["--pin", "C=1"]
    assert "keeps its then branch" in remedy.message


def test_the_lengths_of_the_users_inputs_come_first(open_model):
    workspace = open_model(model(SQUEEZE, x="float[N,C,4]"))
    (remedy,) = workspace.explainer.explain("y", inputs=InputSpec(sizes={"C": 5})).remedies
    assert (remedy.flags, "keeps its else branch" in remedy.message) == (["--pin", "C=5"], True)


def test_a_declared_shape_gives_the_length(open_model):
    body = "s = Shape(x)  y = Concat<axis=0>(x, x)"
    workspace = open_model(
        model(f"{body}  y1 = Neg(s)", x="float[n]", outputs="float[14] y, int64[1] y1")
    )
    assert flags_of(workspace.explain("s").remedies) == ["--pin n=7"]


def test_a_length_that_loads_but_does_not_run_is_not_offered(open_model):
    body = "s = Shape(x)  n = Squeeze(s)  r = Range(0, n, 1)  g = Gather(table, r)  y = Add(g, x)"
    workspace = open_model(model(body, x="float[n]", table=weights(20)))
    assert flags_of(workspace.explain("s").remedies) == ["--pin n=16"]


def test_overridable_weights_name_their_option_for_a_fusion(open_model):
    workspace = open_model(conv_and_normalization())
    assert flags_of(workspace.explain("y").remedies) == ["--freeze-initializers"]
    workspace.optimize()
    hints = workspace.explainer.unlocking_options()
    assert hints == ["--freeze-initializers would remove 1 more node."]


def test_a_fusion_that_needs_the_target_names_it(open_model):
    body = "d = Div(x, 1.4142135)  e = Erf(d)  a = Add(e, 1.0)  m = Mul(x, a)  y = Mul(m, 0.5)"
    remedy, _later_opset = open_model(model(body, x="float[8]")).explain("e").remedies
    assert (remedy.flags, "one Gelu" in remedy.message) == (["--target", "onnxruntime"], True)


@pytest.mark.parametrize(
    ("body", "node", "lead"),
    [
        ("p = Pad(x, [0,0,1,1,0,0,1,1], 3.0)  y = Conv(p, w)", "p", "Not fused by `pad"),
        ("t = Transpose<perm=[0,1,3,2]>(x)  y = Conv(t, w)", "t", "Not rewritten by"),
        ("i = Identity(x)  y = Conv(i, w)", "i", "The pass remove-noops can rewrite it"),
        ("y = Sin(x)", "y", "Not folded: it works on real data"),
    ],
)
def test_the_useful_answer_leads(open_model, body, node, lead):
    workspace = open_model(model(body, x="float[1,2,4,4]", w=weights(2, 2, 3, 3)))
    assert workspace.explain(node).lead.startswith(lead)


def test_a_node_is_rewritten_at_once_or_after_what_it_waits_for(open_model):
    body = "i = Identity(x)  one = Cast<to=1>(1)  m = Mul(i, one)  j = Identity(m)  y = Sin(j)"
    workspace = open_model(model(body, x="float[4]"))
    stepper = workspace.stepper
    assert len(stepper.rewrite_node(stepper.node("j").id)) == 1
    stepper.rewrite_node(stepper.node("m").id)
    assert "Mul" not in ops(workspace)


def test_blockers_are_ranked_by_what_their_remedy_removes(open_model):
    body = f"{RATE}  s = Shape(x)  y1 = Neg(s)  y2 = Abs(s)"
    workspace = open_model(model(body, x="float[n]", sr="int64"))
    ranked = workspace.explainer.ranked_blockers()
    assert [blocker.subject for blocker in ranked] == ["sr", "n", "x"]
    assert (ranked[0].remedy.flags, ranked[2].remedy) == (["--bind", "sr=16000"], None)
    workspace.optimize()
    before = workspace.node_count
    workspace.stepper.set_options(ranked[0].remedy.steps)
    workspace.optimize()
    assert before - workspace.node_count == ranked[0].remedy.folds


def test_every_if_and_loop_that_stays_has_a_cause_and_its_remedy(open_model):
    loop = """Loop({}, true, x) <body = l (int64 i, bool go, float[4] v) => (bool on, float[4] w) {{
        on = Identity(go)  w = Sin(v) }}>"""
    body = f"""{RATE}  y1 = {loop.format(2)}  top = ReduceMax<keepdims=0>(x)
        count = Cast<to=7>(top)  y2 = {loop.format("count")}"""
    outputs = "float[4] y, float[4] y1, float[4] y2"
    rows = open_model(
        model(body, x="float[4]", sr="int64", outputs=outputs)
    ).explainer.control_flow()
    assert [row.op for row in rows] == ["If", "Loop", "Loop"]
    assert flags_of(row.remedy for row in rows[:2]) == [
        "--bind sr=16000",
        "--passes all,unroll-loops",
    ]
    assert (rows[2].remedy, rows[2].cause.startswith("Not unrolled")) == (None, True)


def test_optimize_names_no_bind_with_which_the_model_cannot_run(open_model):
    failing = "i = Cast<to=7>(x)  far = Add(i, 99)  a = Gather(x, far)"
    body = "y = " + BRANCHES.format(failing, "b = Neg(x)")
    workspace = open_model(model(body, x="float[4]", c="bool", outputs="float[4] y"))
    workspace.optimize()
    assert [hint.split()[1] for hint in workspace.explainer.unlocking_options()] == ["c=false"]
