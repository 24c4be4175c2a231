import numpy as np
import pytest

from foldlight_passes import FoldlightError, InputSpec
from foldlight_passes.rewrite import user_rules
from tests.models import model, ops, run, saved

HEADER = (
    "from foldlight_passes import *\n@rule('Neg')\ndef mine(node, facts):\n    x = "
    "node.inputs[0]\n    "
)


@pytest.fixture
def with_rule(open_model, tmp_path):
    def load(body):
        (path := tmp_path / "my_rules.py").write_text(HEADER + body)
        workspace = open_model(
            model(
                "k = Exp(1.0)  a = Add(x, k)  n = Neg(a)  i = Identity(n)  y = Sin(i)", x="float[8]"
            )
        )
        assert workspace.load_rules(path) == "my-rules"
        return workspace

    return load


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("return 1 / 0", "ZeroDivisionError: division by zero, at line 5"),
        ("raise SystemExit", "SystemExit"),
        ("return x", "returned a Value"),
        ("while True: pass", "no answer"),
        ("node.inputs = ()", "it sets .inputs, but a rule may only return"),
        ("return replace(node, op.Abs(node.outputs[0]))", "before it is computed"),
        ("return replace(node, op.Nonsense(x))", "is not an operator of opset 18"),
        ("return replace(node, op.Add(x))", "needs at least 2"),
        ("return replace(node, op.Mul(x, constant(-1)))", "float32 and int64"),
        ("return replace(node, op.Shape(x))", "from float32[8] into int64[1]"),
    ],
)
def test_a_bad_rule_is_rolled_back_and_named(with_rule, monkeypatch, body, words):
    monkeypatch.setattr(user_rules, "SECONDS", 0.3)
    workspace = with_rule(body)
    original = saved(workspace)
    assert workspace.run_pass("my-rules") == []
    (fault,) = workspace.presenter.status().faults
    assert "The rule mine failed" in fault
    assert words in fault
    assert saved(workspace) == original


def test_a_rule_that_never_stops_rewriting_is_taken_back(with_rule):
    workspace = with_rule("return replace(node, op.Neg(x))")
    original = saved(workspace)
    with pytest.raises(FoldlightError, match="mine never stops"):
        workspace.optimize()
    assert (saved(workspace), workspace.changes()) == (original, [])


def test_bisection_finds_a_wrong_rule_and_the_history_replays_without_it(with_rule, tmp_path):
    workspace = with_rule("return replace(node, op.Abs(x))")
    for name in ("fold-constants", "my-rules", "remove-noops"):
        workspace.run_pass(name)
    assert workspace.check().verdict == "different"
    culprit = workspace.first_bad_step()
    assert (culprit.position, culprit.tensor, workspace.stepper.node(culprit.node).op) == (
        2,
        "n",
        "Abs",
    )
    assert workspace.saver.replay_without(culprit.position) == []
    assert (ops(workspace), workspace.check().verdict) == (["Add", "Neg", "Sin"], "identical")
    assert len(workspace.presenter.status().branches) == 1


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("def (", "SyntaxError"),
        ("x = 1", "has no rule"),
        (HEADER.replace("mine", "fold"), "its own 'fold'"),
    ],
)
def test_a_bad_file_says_why(open_model, tmp_path, text, words):
    (path := tmp_path / "rules.py").write_text(text)
    with pytest.raises(FoldlightError, match=words):
        open_model(model("y = Neg(x)", x="float[2]")).load_rules(path)


@pytest.mark.parametrize(
    ("body", "is_refused"),
    [
        ("data = facts.array(x.producer.inputs[1].producer.inputs[0]); data *= 2", False),
        ("x.producer.inputs = x.producer.inputs[::-1]", True),
        ("x.producer.op = 'Sub'", True),
        ("x.producer.attributes['axis'] = None", True),
        ("x.name = 'other'", True),
        ("x.uses.clear()", True),
        ("del node.graph.nodes[x.producer]", True),
        ("x.producer.set_input(0, x)", True),
        ("x.producer.proto.op_type = 'Sub'", False),
        ("x.producer.inputs[0].info.type.tensor_type.elem_type = 7", False),
        ("facts.model.graph.outputs[0].users()[0].inputs = ()", True),
    ],
)
def test_a_rule_cannot_change_the_model_in_a_preview(with_rule, body, is_refused):
    workspace = with_rule(body)
    original = saved(workspace)
    assert workspace.preview("my-rules").count == 0
    assert bool(workspace.presenter.status().faults) == is_refused
    assert saved(workspace) == original
    workspace.optimize()
    assert workspace.check(InputSpec(typed={"x": "0"})).verdict == "identical"


def test_a_rule_may_work_on_the_array_that_it_gets(open_model, tmp_path):
    (path := tmp_path / "doubling.py").write_text("""
from foldlight_passes import *
@rule("Add")
def twice(node, facts):
    first, second = node.inputs
    product = producer(first, "Mul")
    if first is second and product and not only_for(first, node):
        factor = facts.array(product.inputs[1])
        factor *= 2
        assert facts[op.Neg(first)] is not None and isinstance(first, type(constant(1)))
        return replace(node, op.Mul(product.inputs[0], factor), also=[product])
""")
    workspace = open_model(
        "g (float[1] x) => (float[1] y) <float[1] k = {3}> { m = Mul(x, k)  y = Add(m, m) }"
    )
    name = workspace.load_rules(path)
    workspace.preview(name)
    workspace.run_pass(name)
    assert ops(workspace) == ["Mul"]
    assert run(workspace.to_proto(), {"x": np.float32([1])})[0].tolist() == [6]
