import numpy as np
import pytest
from onnx import helper

from foldlight_passes import FoldlightError
from foldlight_passes.data.view import Role
from tests.models import model, ops, saved, weights

_SIZES = (
    "s = Shape(x)  b = Gather(s, 0)  n = Gather(s, 1)  y = Neg(b)  y1 = Mul(b, n)  y2 = Add(n, 1)"
)
_BRANCH = (
    "If({})<then_branch = t () => (float[] r) {{ {} }}, else_branch = e () => (float[] q) {{ q = "
    "Neg(x) }}>"
)


def causes(workspace, node):
    return {(cause.code, cause.subject) for cause in workspace.explain(node).causes}


def test_single_elements_of_a_shape_are_told_apart(open_model):
    workspace = open_model(model(_SIZES, x="float[batch,sequence]"))
    assert causes(workspace, "y") == {("symbolic-dim", "batch")}
    assert causes(workspace, "y1") == {("symbolic-dim", "batch"), ("symbolic-dim", "sequence")}
    answer = workspace.explain("y2")
    assert (
        answer.sentence
        == "Not folded: it needs dimension 1 of `x`, which is the symbol `sequence`."
    )
    assert [link.text for link in answer.causes[0].path] == ["s", "n", "y2"]


def test_a_remedy_states_its_gain_and_price_and_delivers(open_model):
    workspace = open_model(model(_SIZES, x="float[batch,sequence]"))
    original = saved(workspace)
    (remedy,) = workspace.explain("y2").remedies
    assert (
        remedy.message
        == "Pin `sequence` to 128: 2 more nodes fold; the model then accepts only that length."
    )
    assert saved(workspace) == original
    workspace.stepper.set_options(remedy.steps)
    workspace.run_pass("fold-constants")
    assert workspace.node_count == 6 - remedy.folds


def test_real_data_gets_a_short_answer_and_no_remedy(open_model):
    workspace = open_model(model("s = Shape(x)  y = Reshape(x, s)", x="float[n,300]"))
    answer = workspace.explain("y")
    assert answer.sentence == "Not folded: it works on real data, from the input `x`."
    assert answer.remedies == ()
    assert "real data" in answer.inputs[0].text
    assert "[n, 300]" in answer.inputs[1].text


def test_causes_that_hide_each_other_are_remedied_together(open_model):
    packed = np.ones((1024, 512), np.int8)
    workspace = open_model(
        model("w = DequantizeLinear(q, 0.5)  y = Add(x, w)", x="float[1]", q=packed)
    )
    (remedy,) = workspace.explain("w").remedies
    assert remedy.flags == ["--fold-quantized", "--max-growth", "2MiB"]


def test_an_if_offers_both_values_of_its_flag(open_model):
    workspace = open_model(
        model(f"y = {_BRANCH.format('c', 'r = Abs(x)')}", x="float[9]", c="bool")
    )
    answer = workspace.explain("y")
    assert answer.sentence.startswith("Not inlined")
    assert sorted(remedy.flags[1] for remedy in answer.remedies) == ["c=false", "c=true"]


def test_dropping_the_branch_around_a_node_is_no_remedy_for_it(open_model):
    branch = "f = Cast<to=1>(c)  noise = RandomUniform<shape=[9]>()  q = Add(f, noise)  r = Neg(q)"
    workspace = open_model(model(f"y = {_BRANCH.format('c', branch)}", x="float[9]", c="bool"))
    assert workspace.explain("q").remedies == ()
    assert len(workspace.explain("f").remedies) == 2


def test_the_chain_crosses_into_a_branch(open_model):
    body = f"s = Size(x)  y = {_BRANCH.format('c', 'f = Cast<to=1>(s)  r = Mul(x, f)')}"
    (cause,) = open_model(model(body, x="float[n]", c="bool")).explain("f").causes
    assert (cause.subject, [link.text for link in cause.path]) == ("n", ["s", "f"])


def test_a_node_that_waits_for_another_pass_names_it(open_model):
    function = "def Count (a) => (b) { s = Size(a)  f = Cast<to=1>(s)  b = Mul(a, f) }"
    workspace = open_model(model("y = local.Count(x)", x="float[4]", functions=function))
    assert causes(workspace, "f") == {("function-parameter", "a")}
    assert "inline-functions" in workspace.explain("f").later


def test_blockers_are_ranked_and_verdicts_cover_every_node(open_model):
    workspace = open_model(
        model(f"{_SIZES}  y3 = Abs(b)  y4 = Abs(1.0)  y5 = Abs(x)", x="float[batch,sequence]")
    )
    assert [(b.subject, len(b.nodes)) for b in workspace.explainer.blockers()] == [
        ("batch", 5),
        ("sequence", 4),
        ("x", 1),
    ]
    roles = workspace.explainer.forecast.foldability().roles
    assert [roles[workspace.stepper.node(name).id] for name in ("y3", "y4", "y5")] == [
        Role.SIZES,
        Role.FOLDABLE,
        Role.DATA,
    ]


@pytest.mark.parametrize(
    ("body", "pair", "words"),
    [
        ("y = Softmax<axis=0>(x)  y1 = Softmax(x)", ("y", "y1"), "differ in the attribute axis"),
        ("c = Conv(x, w)  y = Mul(c, 2.0)  y1 = Neg(c)", ("c", "y"), "also needed by Neg"),
        ("c = Conv(x, w)  y = Softmax(c)", ("c", "y"), "Softmax is opaque"),
        ("c = Conv(x, w)  y = Relu(c)", ("c", "y"), "will be in one group"),
    ],
)
def test_pairs(open_model, body, pair, words):
    workspace = open_model(model(body, x="float[1,1,2,2]", w=weights(1, 1, 1, 1)))
    assert words in " ".join(row.text for row in workspace.explainer.explain_pair(*pair))


def test_origins_lead_back_to_the_exporter(open_model):
    proto = model("c = Conv(x, w)  y = Mul(c, 2.0)", x="float[1,1,2,2]", w=weights(1, 1, 1, 1))
    trace = 'File "net.py", line 7, in forward\n    return self.conv(x) * 2'
    helper.set_metadata_props(
        proto.graph.node[1],
        {"namespace": ": Net/body: Block/mul: aten.mul", "pkg.torch.onnx.stack_trace": trace},
    )
    workspace = open_model(proto)
    workspace.optimize()
    assert ops(workspace) == ["Conv"]
    rows = {
        row.label: row
        for row in workspace.presenter.details(workspace.stepper.node("y").id).sections[-1].rows
    }
    assert rows["Step 1"].position == 1
    assert (rows["Module"].text, rows["Source"].text) == ("body", "net.py:7 in forward")
    (gone,) = workspace.explainer.departures("op:conv name:c")
    assert (gone.position, "step 1 (scale-into-conv)" in gone.fate) == (0, True)
    kept, stripped = (
        workspace.saver.serialize(strip_origins=strip).graph.node[0] for strip in (False, True)
    )
    assert "foldlight.rule" in [entry.key for entry in kept.metadata_props]
    assert not stripped.metadata_props


def test_an_unknown_node_gets_the_nearest_names(open_model):
    with pytest.raises(FoldlightError, match="Nearest: product"):
        open_model(model("product = Neg(x)  y = Neg(product)", x="float[2]")).explain("prodcut")
