"""What a pattern can state: attributes, named dimensions, optional parts and several outputs."""

import pytest

from foldlight_passes import Refusal
from foldlight_passes.data.steps import Accuracy
from foldlight_passes.rewrite.build import make
from foldlight_passes.rewrite.patterns.conditions import check_conditions
from foldlight_passes.rewrite.patterns.fusion import fuses
from foldlight_passes.rewrite.patterns.language import OMITTED, Any, Attribute, Const, P, optional
from foldlight_passes.rewrite.patterns.matching import Matcher
from foldlight_passes.rewrite.patterns.overlaps import competing_rules
from foldlight_passes.rewrite.rule import Pass
from tests.models import assert_equivalent, model, ops, saved, weights

x = Any("x")
z = Any("z")


@pytest.fixture
def find(open_model):
    """Gives the first match at the node that makes y, or the refusal as text."""

    def find_(pattern, body, **named):
        stepper = open_model(model(body, outputs="y", **{"x": "float[n,3,4]", **named})).stepper
        matcher = Matcher(stepper.facts)
        match = next(matcher.search(pattern, stepper.node("y")), None)
        found = check_conditions(match, stepper.facts) if match else matcher.near_miss()
        return f"{found.code}: {found.message}" if isinstance(found, Refusal) else found

    return find_


def test_an_attribute_may_have_its_default(find):
    pattern = P.Softmax(x, axis=-1)
    assert find(pattern, "y = Softmax(x)")["x"].name == "x"
    assert find(pattern, "y = Softmax<axis=1>(x)") == (
        "mismatch: the attribute `axis` of Softmax `y` is 1, where the pattern needs -1"
    )


def test_lists_and_floats_are_compared_as_a_file_stores_them(find):
    pattern = P.LeakyRelu(P.Transpose(x, perm=[0, 2, 1]), alpha=0.1)
    body = "t = Transpose<perm=[0,2,1]>(x)  y = LeakyRelu<alpha={}>(t)"
    assert len(find(pattern, body.format(0.1)).nodes) == 2
    assert "is 0.1001, where the pattern needs 0.1" in find(pattern, body.format(0.1001))


def test_a_named_attribute_has_one_value(find):
    axis = Attribute("axis", among=(1, 2))
    pattern = P.LogSoftmax(P.Softmax(x, axis=axis), axis=axis)
    body = "s = Softmax<axis={}>(x)  y = LogSoftmax<axis={}>(s)"
    assert find(pattern, body.format(2, 2)).attributes == {"axis": 2}
    assert "is 1, where the pattern needs 2, as in LogSoftmax" in find(pattern, body.format(1, 2))
    assert "needs 1 or 2" in find(pattern, body.format(0, 0))


_BY_ROWS = x.shaped("rows", ..., 4) + z.shaped("rows", None, 1)


def test_named_dimensions_are_captured(find):
    match = find(_BY_ROWS, "y = Add(x, z)", z="float[n,3,1]")
    assert {name: str(length) for name, length in match.dimensions.items()} == {"rows": "n"}


@pytest.mark.parametrize(
    ("z_type", "words"),
    [
        ("float[m,3,1]", "symbolic-dim: axis 0 of `x` has length n and axis 0 of `z` has length m"),
        ("float[n,3,4]", "condition: axis 2 of `z` has length 4, where the pattern needs 1"),
        ("float[3,1]", "where the pattern needs the shape [rows, any, 1]"),
        ("float[]", "unknown-shape: the shape of `z` is not known"),
    ],
)
def test_a_shape_that_does_not_fit_is_named(find, z_type, words):
    assert words in find(_BY_ROWS, "y = Add(x, z)", z=z_type)


def test_an_optional_node_is_taken_if_it_is_there(find):
    pattern = P.Relu(optional(P.Neg(x) + Const("bias")))
    with_bias = find(pattern, "m = Neg(x)  a = Add(1.0, m)  y = Relu(a)")
    assert [node.op for node in with_bias.nodes] == ["Relu", "Add", "Neg"]
    without_bias = find(pattern, "m = Neg(x)  y = Relu(m)")
    assert [node.op for node in without_bias.nodes] == ["Relu", "Neg"]
    assert without_bias.get("bias") is None


def test_an_input_may_be_omitted(find):
    pattern = P.Neg(P.Clip(x, Const("low") | OMITTED, OMITTED))
    assert find(pattern, "c = Clip(x)  y = Neg(c)").get("low") is None
    assert find(pattern, "c = Clip(x, 0.0)  y = Neg(c)")["low"].tensor.array() == 0
    assert "needs no input" in find(pattern, "c = Clip(x, 0.0, 1.0)  y = Neg(c)")


def test_results_come_from_one_node_in_their_order(find):
    halves = P.Split(x).named("split")
    pattern = P.Sub(halves.result(0), halves.result(1, "right"))
    split = "a, b = Split<axis=2, num_outputs=2>(x)  c, d = Split<axis=2, num_outputs=2>(x)"
    assert find(pattern, f"{split}  y = Sub(a, b)")["right"].name == "b"
    assert "reads `c` where the pattern needs `a`" in find(pattern, f"{split}  y = Sub(a, d)")
    assert "needs output 1 of Split" in find(pattern, f"{split}  y = Sub(a, a)")


def test_a_pattern_that_cannot_work_is_refused_when_it_is_written():
    with pytest.raises(ValueError, match="only once"):
        x.shaped(..., 1, ...)
    with pytest.raises(ValueError, match="Name the node"):
        P.Split(x).result(1)
    with pytest.raises(ValueError, match="must end in a node"):
        fuses(optional(P.Relu(x)))


@fuses(P.LayerNormalization((x + z).named("sum"), Any("scale")), outputs=["sum"])
def skip_with_sum(match, facts):
    inputs = (match["x"], match["z"], match["scale"])
    fused = make("com.microsoft::SkipLayerNormalization", *inputs, outputs=4, epsilon=1e-5)
    fused.outputs = (fused.outputs[0], None, None, fused.outputs[3])
    return fused.results


FUSE = Pass("fuse", "", competing_rules([skip_with_sum]))


def _with_runtime_operators(open_model, body):
    proto = model(body, x="float[2,3,4]", z="float[2,3,4]", g=weights(4))
    workspace = open_model(proto)
    workspace.set("target", "onnxruntime")
    workspace.set("target-device", "cuda")
    return proto, workspace


@pytest.mark.usefixtures("pretended_gpu")
def test_a_fusion_replaces_two_values_by_one_node(open_model):
    """The sum is read before the normalization, and the scale is computed after that."""
    body = """s = Add(x, z)  e = Exp(s)  y1 = Neg(e)  k = Abs(g)  y = LayerNormalization(s, k)
        y2 = Mul(s, y)"""
    proto, workspace = _with_runtime_operators(open_model, body)
    before = saved(workspace)
    (change,) = workspace.stepper.record(workspace.stepper.driver.run(FUSE))
    assert change.accuracy is Accuracy.ROUNDING
    assert ops(workspace) == ["Abs", "SkipLayerNormalization", "Exp", "Neg", "Mul"]
    assert workspace.to_proto().graph.node[1].output == ["y", "", "", "s"]
    assert_equivalent(proto, workspace.to_proto())
    workspace.undo()
    assert saved(workspace) == before


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (
            "s = Add(x, z)  a = Abs(s)  k = ReduceMax<keepdims=0>(a, [0, 1])"
            "  y = LayerNormalization(s, k)",
            "ReduceMax `k` needs one of its results, and also computes one of its inputs",
        ),
        ("s = Add(x, z)  y1 = Floor(s)  y = LayerNormalization(s, g)", "whole steps"),
    ],
)
@pytest.mark.usefixtures("pretended_gpu")
def test_a_fusion_with_two_outputs_refuses(open_model, body, words):
    _, workspace = _with_runtime_operators(open_model, body)
    stepper = workspace.stepper
    refusal = stepper.driver.consult(FUSE, FUSE.rules[0], stepper.node("y"), stepper.facts)
    assert words in refusal.message
    assert not stepper.driver.faults
