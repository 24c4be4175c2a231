"""Files of rules, written for docs/api.md of the first release (738a809)."""

from pathlib import Path

import pytest
from onnx import numpy_helper

from foldlight_passes import NO_MATCH, Cause, Refusal
from tests.released.names import CAUSES
from tests.released.samples import operators

EXAMPLE = '''
from foldlight_passes import NO_MATCH, Cause, Refusal, only_for, op, producer, replace, rule


@rule("Add")
def add_negation(node, facts):
    """a + Neg(b) is a - b."""
    a, negated = node.inputs
    negation = producer(negated, "Neg")
    if negation is None:
        return NO_MATCH
    if refusal := only_for(negated, node):
        return refusal
    if facts[a].shape is None:
        return Refusal(Cause.UNKNOWN_SHAPE, f"the shape of {a} is not known", [a])
    return replace(node, op.Sub(a, negation.inputs[0]), also=[negation])
'''
HEADER = "import numpy as np\nfrom foldlight_passes import *\n"


def load(workspace, source):
    Path("my_rules.py").write_text(source)
    name = workspace.load_rules("my_rules.py")
    assert name == "my-rules"
    assert name in workspace.passes
    return name


@pytest.mark.parametrize("code", CAUSES)
def test_a_cause_keeps_its_name_and_code(code):
    cause = getattr(Cause, code.upper().replace("-", "_"))
    assert (cause, f"{cause}") == (code, code)


def test_a_refusal_needs_no_blockers_and_no_match_is_none():
    assert Refusal(Cause.CONDITION, "why not")  # `if refusal := ...` relies on its truth
    assert NO_MATCH is None  # so a rule may simply end


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("n = Neg(b)  y = Add(a, n)", ["Sub"]),
        ("n = Abs(b)  y = Add(a, n)", ["Abs", "Add"]),
        ("n = Neg(b)  s = Add(a, n)  y = Mul(s, n)", ["Neg", "Add", "Mul"]),
        ("n = Neg(b)  r = Reshape(a, shape)  y = Add(r, n)", ["Neg", "Reshape", "Add"]),
    ],
    ids=["rewritten", "no match", "used elsewhere", "unknown shape"],
)
def test_the_example_of_the_manual(open_model, body, expected):
    inputs = "float[2] a, float[2] b, int64[k] shape"
    workspace = open_model(f"g ({inputs}) => (float[2] y) {{ {body} }}")
    changes = workspace.run_pass(load(workspace, EXAMPLE))
    assert operators(workspace.to_proto()) == expected
    assert [change.rule for change in changes] == ["add-negation"] * expected.count("Sub")


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("node.op", "LeakyRelu"),
        ("len(node.inputs), len(node.outputs)", "(1, 1)"),
        ("round(node.attr('alpha'), 4)", "0.01"),
        ("producer(node.inputs[0], 'Relu', 'Clip').op", "Clip"),
        ("producer(node.inputs[0], 'Relu')", "None"),
        ("clip.inputs[1]", "None"),
        ("add.op, producer(add.inputs[0], 'Add')", "('Add', None)"),
        ("isinstance(facts[node.outputs[0]].shape, tuple)", "True"),
        ("str(facts[add.inputs[0]].shape[0]), facts[add.inputs[0]].shape[1]", "('n', 2)"),
        ("facts[node.outputs[0]].dtype == 1", "True"),
        ("facts.array(add.inputs[1]).tolist(), facts.array(add.inputs[0])", "([1.0, 2.0], None)"),
        ("float(facts.scalar(clip.inputs[2])), facts.scalar(add.inputs[0])", "(6.0, None)"),
        ("only_for(node.inputs[0], node)", "None"),
        ("isinstance(only_for(node.inputs[0], add), Refusal)", "True"),
    ],
)
def test_what_a_rule_sees(open_model, expression, expected):
    workspace = open_model("""
        g (float[n,2] x) => (float[n,2] y) <float[2] k = {1, 2}, float six = {6}> {
            a = Add(x, k)  c = Clip(a, , six)  y = LeakyRelu(c)
        }""")
    source = f"""{HEADER}
@rule("LeakyRelu")
def look(node, facts):
    clip = producer(node.inputs[0], "Clip")
    add = producer(clip.inputs[0], "Add")
    seen = {expression}
    return replace(node, op.Relu(node.inputs[0]), summary=str(seen), also=[])
"""
    assert workspace.step(load(workspace, source)).summary == expected


def test_what_a_rule_builds(open_model):
    workspace = open_model("g (float[2] x) => (float[2] y) { e = Exp(x)  y = Neg(e) }")
    source = f"""{HEADER}
@rule("Abs", "Neg")
def build(node, facts):
    exp = producer(node.inputs[0], "Exp")
    scaled = op.Mul(exp.inputs[0], np.float32([2, 3]))
    shifted = op.Add(scaled, constant(np.float32([4, 5])))
    return replace(node, op.Elu(shifted, alpha=0.5))
"""
    assert workspace.step(load(workspace, source)).rule == "build"
    proto = workspace.to_proto()
    assert operators(proto) == ["Mul", "Add", "Elu"]
    assert [(a.name, a.f) for a in proto.graph.node[-1].attribute] == [("alpha", 0.5)]
    constants = [numpy_helper.to_array(tensor).tolist() for tensor in proto.graph.initializer]
    assert sorted(constants) == [[2, 3], [4, 5]]
