import pytest

from foldlight_passes import FoldlightError
from foldlight_passes.rewrite import user_rules
from tests.models import model, ops, saved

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
        ("return replace(node, op.Add(x))", "takes at least 2"),
        ("return replace(node, op.Mul(x, constant(-1)))", "float32 and int64"),
        ("return replace(node, op.Shape(x))", "from float32[8] into int64[1]"),
    ],
)
def test_a_bad_rule_is_rolled_back_and_named(with_rule, monkeypatch, body, words):
    monkeypatch.setattr(user_rules, "SECONDS", 0.3)
    workspace = with_rule(body)
    original = saved(workspace)
    assert workspace.run_pass("my-rules") == []
    (fault,) = workspace.status().faults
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
    assert (culprit.position, culprit.tensor, workspace.node(culprit.node).op) == (2, "n", "Abs")
    assert workspace.replay_without(culprit.position) == []
    assert (ops(workspace), workspace.check().verdict) == (["Add", "Neg", "Sin"], "identical")
    assert len(workspace.status().branches) == 1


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
