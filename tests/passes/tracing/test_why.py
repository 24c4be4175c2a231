"""Each habit is held against the installed onnxruntime, which fuses one spelling and no other."""

import numpy as np
import pytest

from foldlight_passes import TraceOptions
from tests.models import model, weights
from tests.passes.tracing.graphs import GELU, NORM, bert, left_by_onnxruntime, spelled

SKIP = "t = Sin(x)  a = Add(t, x)  y = LayerNormalization(a, g, h)"
WITH_MUL = spelled(GELU, "Div(x, 1.4142135)", "Mul(x, 0.70710678)")
NEWER_MASK = ("<axes=[1]>(mask)", "(mask, [1])", "<axes=[2]>(u)", "(u, [2])")
GUARDED = ("p = Softmax<axis=3>(s2)", "p = Softmax<axis=3>(s2)  i = IsNaN(p)  f = Where(i, 0.0, p)")
COMPUTED_HEADS = "z = Shape(x)  y1 = Slice(z, [0], [2])  hs = Concat<axis=0>(y1, [-1], [4])"


def said(answer, is_observed):
    return " ".join(each.message for each in answer.causes if each.is_observed == is_observed)


@pytest.mark.parametrize(
    ("proto", "node"),
    [(spelled(GELU), "e"), (spelled(NORM), "r"), (spelled(SKIP), "a"), (bert(), "p")],
)
def test_the_usual_spellings_are_fused(open_model, proto, node):
    assert open_model(proto).explain_runtime(node).fate == "fused"


@pytest.mark.parametrize(
    ("reason", "node", "proto"),
    [
        ("here it is multiplied", "e", WITH_MUL),
        ("a division by 2", "e", spelled(GELU, "Mul(m, 0.5)", "Div(m, 2.0)")),
        ("here 1 + Erf is", "e", spelled(GELU, "Mul(x, a)", "Mul(a, 0.5)", "(m, 0.5)", "(m, x)")),
        ("when the square is a Pow", "r", spelled(NORM, "Pow(d, 2.0)", "Mul(d, d)")),
        ("a Reciprocal", "r", spelled(NORM, "n = Div(d, r)", "i = Reciprocal(r)  n = Mul(d, i)")),
        ("a scale follows", "r", spelled(NORM, "s = Mul(n, g)  y = Add(s, h)", "y = Neg(n)")),
        ("with three axes", "a", spelled(SKIP, x="float[b,8]")),
        ("have one shape", "y", spelled(SKIP, x="float[?,?,8]")),
        ("is needed elsewhere too", "a", spelled(f"{SKIP}  y1 = Neg(a)")),
        ("the opset is 17", "p", bert(*NEWER_MASK, opset=17)),
        ("not scaled by a Div", "p", bert("Div(s0, 2.0)", "Mul(s0, 0.5)")),
        ("a Where follows", "p", bert(*GUARDED, "MatMul(p, v)", "MatMul(f, v)")),
        (
            "computed at run time",
            "p",
            bert("vr = Reshape(va, [0,0,2,4])", f"{COMPUTED_HEADS}  vr = Reshape(va, hs)"),
        ),
        ("knows every dimension", "y", spelled("z = Shape(x)  y = Gather(z, 2)")),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_another_spelling_is_kept_for_that_reason(open_model, reason, node, proto):
    answer = open_model(proto).tracer.explain(node, TraceOptions(), with_remedies=False)
    assert (answer.fate, reason in said(answer, is_observed=False)) == ("kept", True)


def test_what_onnxruntime_says_is_kept_apart(open_model):
    answer = open_model(spelled(SKIP, x="float[?,?,8]")).explain_runtime("a")
    assert "inputs as [?, ?, 8] and [?, ?, 8]" in said(answer, is_observed=True)
    assert "SkipLayerNormFusion ran, and changed nothing" in said(answer, is_observed=True)
    answer = open_model(bert(*NEWER_MASK, opset=17)).explain_runtime("p")
    assert 'Its log says "Failed to find path for mask"' in said(answer, is_observed=True)
    answer = open_model(spelled(SKIP)).explain_runtime("a", TraceOptions(level="basic"))
    assert "At the level extended, onnxruntime's SkipLayerNormFusion fuses it" in said(
        answer, is_observed=True
    )


def overridable():
    proto = model("k = Neg(w)  y = Add(x, k)", x="float[2]", w=weights(2))
    proto.graph.input.add().CopyFrom(proto.graph.input[0])
    proto.graph.input[1].name = "w"
    return proto


@pytest.mark.parametrize(
    ("proto", "node", "flags", "effect"),
    [
        (WITH_MUL, "e", "--target onnxruntime --passes fuse-patterns", "part of one Gelu"),
        (overridable(), "k", "--freeze-initializers --passes fold-constants", "by a constant"),
        (
            spelled("z = Shape(x)  y = Gather(z, 2)"),
            "y",
            "--passes fold-constants",
            "by a constant",
        ),
        (
            spelled(SKIP, x="float[?,?,8]"),
            "y",
            "--pin x:0=1 --pin x:1=128 --passes all",
            "SkipLayerNormFusion then makes it part of SkipLayerNormalization",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_remedy_rids_onnxruntime_of_the_node(open_model, tmp_path, proto, node, flags, effect):
    workspace = open_model(proto)
    answer = workspace.explain_runtime(node)
    remedy = answer.remedies[0]
    assert (" ".join(remedy.flags), effect in remedy.message) == (flags, True)
    workspace.stepper.set_options(remedy.steps)
    workspace.optimize(remedy.passes)
    assert answer.op not in left_by_onnxruntime(workspace.to_proto(), tmp_path)


def test_its_warning_of_an_overridable_initializer_is_observed(open_model):
    causes = open_model(overridable()).explain_runtime("k").causes
    assert [(each.code, each.is_observed) for each in causes] == [
        ("overridable-initializer", False),
        ("overridable-initializer", True),
    ]


def test_a_node_that_must_stay_gets_no_remedy(open_model):
    workspace = open_model(spelled(f"{GELU}  y1 = Neg(e)"))
    answer = workspace.explain_runtime("y")
    assert ("`e`" in answer.sentence, answer.remedies) == (True, ())
    assert "works on real data" in workspace.explain_runtime("y1").sentence


def test_the_nodes_of_a_function_have_the_fate_of_their_copies(open_model):
    function = "def f (a) => (b) { t = Identity(a)  b = Cos(t) }"
    workspace = open_model(spelled("y = local.f(x)", functions=function))
    fates = {fate.op: fate.fate for fate in workspace.tracer.fates(TraceOptions())}
    assert fates == {"f": "removed", "Identity": "removed", "Cos": "kept"}


def test_the_nodes_of_an_inlined_branch_have_the_fate_of_their_copies(open_model):
    body = """c = Not(false)  y = If(c) <
        then_branch = t () => (float[b,s,8] p) { u = Tan(x)  p = Sin(u) },
        else_branch = e () => (float[b,s,8] q) { q = Cos(x) }>"""
    fates = {fate.op: fate.fate for fate in open_model(spelled(body)).tracer.fates(TraceOptions())}
    assert fates == {
        "Not": "folded",
        "If": "removed",
        "Tan": "kept",
        "Sin": "kept",
        "Cos": "removed",
    }


def test_leftovers_are_ranked_by_the_rule_that_removes_them(open_model):
    body = f"{GELU}  n = Neg(x)  y1 = Neg(n)"
    rows = open_model(spelled(body, "Div(x, 1.4142135)", "Mul(x, 0.70710678)")).tracer.leftovers(
        TraceOptions()
    )
    assert [len(row.nodes) for row in rows] == [5, 2]
    assert (rows[0].rule, rows[0].remedy.flags[:2]) == ("gelu", ["--target", "onnxruntime"])


def fates_of(workspace):
    return {fate.node: fate for fate in workspace.tracer.fates(TraceOptions())}


def test_an_if_within_an_inlined_if_is_not_taken_for_it(open_model):
    inner = """p = If(flag) <then_branch = u () => (float[4] a) { a = Neg(x) },
        else_branch = v () => (float[4] b) { b = Exp(x) }>"""
    body = f"""y = If(true) <then_branch = t () => (float[4] p) {{ {inner} }},
        else_branch = e () => (float[4] q) {{ q = Abs(x) }}>"""
    fates = fates_of(open_model(model(body, x="float[4]", flag="bool")))
    assert {name for name, fate in fates.items() if fate.fate == "kept"} == {"p", "a", "b"}


def test_a_call_within_a_function_is_inlined_too(open_model):
    functions = """def f (a) => (b) { b = Cos(a) }
        def g (c) => (d) { u = local.f(c)  d = Sin(u) }
        def unused (e) => (h) { h = Tan(e) }"""
    workspace = open_model(spelled("y = local.g(x)", functions=functions))
    fates = fates_of(workspace)
    assert ("in its place" in fates["u"].sentence, "nothing calls" in fates["h"].sentence) == (
        True,
        True,
    )
    assert "works on real data" in workspace.explain_runtime("b").sentence


def test_a_weight_that_is_still_dequantized_is_kept(open_model):
    body = "d = DequantizeLinear(q, 0.5)  t = Transpose(d)  y = Add(x, t)"
    proto = model(body, x="float[3,2]", q=np.arange(6, dtype=np.int8).reshape(2, 3))
    assert fates_of(open_model(proto))["d"].fate == "kept"


def test_an_operator_that_is_spelled_out_is_not_called_fused(open_model):
    fate = fates_of(open_model(spelled("y = Mish(x)")))["y"]
    assert (fate.fate, "replaces it by (Softplus, Tanh, Mul)" in fate.sentence) == ("removed", True)


def test_no_rewrite_is_claimed_that_onnxruntime_makes_too(open_model):
    workspace = open_model(spelled("a = Exp(x)  b = Exp(x)  y = Add(a, b)"))
    assert [workspace.explain_runtime(node).causes for node in "ab"] == [(), ()]
    assert workspace.tracer.leftovers(TraceOptions()) == []


def test_an_rms_normalization_cites_its_own_transformer(open_model):
    proto = spelled(
        NORM, "m = ReduceMean(x, [-1])  d = Sub(x, m)", "d = Sin(x)", "Pow(d, 2.0)", "Mul(d, d)"
    )
    assert "SimplifiedLayerNormFusion ran" in said(open_model(proto).explain_runtime("r"), True)
