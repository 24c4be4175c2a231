"""Any node of a pattern that is not fused says which part stands in the way."""

import pytest

from tests.models import model
from tests.passes.rules.test_attention import FLAT, PLAIN

GELU = "d = Div(x, 1.4142135)  e = Erf(d)  a = Add(e, 1.0)  m = Mul(x, a)  y = Mul(m, 0.5)"


def answers(workspace):
    nodes = workspace.stepper.model.graph.walk()
    return {node.op: [row.text for row in workspace.explain(node.id).patterns] for node in nodes}


@pytest.mark.parametrize(
    ("body", "opset", "words"),
    [
        (GELU, 18, "Gelu needs opset 20"),
        (GELU.replace("0.5", "0.6"), 20, "reads 0.6 where the pattern needs 0.5"),
        (GELU.replace("1.4142135", "1.5"), 20, "reads 1.5 where the pattern needs 1.41421"),
        (
            GELU.replace("Erf", "Softsign"),
            20,
            "reads Softsign `e` where the pattern needs the result of Erf",
        ),
        (GELU.replace("a = Add(e,", "r = Abs(e)  a = Add(r,"), 20, "reads Abs `r` where"),
    ],
)
def test_every_node_of_a_gelu_names_the_obstacle(open_model, body, opset, words):
    for op, rows in answers(open_model(model(body, opset=opset, x="float[4]"))).items():
        assert len(rows) == 1 and "`gelu`" in rows[0] and words in rows[0], (op, rows)


def test_every_node_of_attention_names_the_obstacle(open_model):
    workspace = open_model(model(PLAIN.replace("Div(a, 2.0)", "Tanh(a)"), opset=23, **FLAT))
    tanh = workspace.stepper.node("c")
    for node in workspace.stepper.model.graph.walk():
        first = workspace.explain(node.id).patterns[0]
        assert (first.label, first.target) == ("attention", tanh.id)
        assert "Tanh `c` changes the scores" in first.text


def test_an_obstacle_that_other_passes_remove_is_none(open_model):
    body = PLAIN.replace("c = Div(a, 2.0)", "root = Sqrt(4.0)  c = Div(a, root)")
    explanation = open_model(model(body, opset=23, **FLAT)).explain("p")
    assert explanation.patterns == ()
    assert "fuse-attention can rewrite it" in explanation.later


def test_a_few_nodes_that_are_alike_by_chance_are_no_pattern(open_model):
    workspace = open_model(model("a = Add(x, 1.0)  m = Mul(x, a)  y = Tanh(m)", x="float[4]"))
    assert answers(workspace) == {"Add": [], "Mul": [], "Tanh": []}
