"""The further sets of inputs of a check: they show more faults, and blame no right rule."""

import numpy as np
import pytest

from foldlight_passes import InputSpec
from foldlight_passes.ort.failures import Crashed
from foldlight_passes.runs import sessions
from tests.models import difference_of, model, weights

FIRST = "op.Identity(a)"
SEEDS = [InputSpec(seed=seed) for seed in range(3)]
PASSING = {"identical", "within rounding"}


def verdicts(workspace):
    return {workspace.check(inputs).verdict for inputs in SEEDS}


@pytest.mark.parametrize(
    ("body", "inputs", "kind", "result"),
    [
        ("y = Relu(x)", {"x": "float"}, "Relu", FIRST),
        ("y = Relu(x)", {"x": "float[1]"}, "Relu", FIRST),
        ("r = Relu(k)  y = Mul(x, r)", {"x": "float[9]", "k": "float"}, "Relu", FIRST),
        ("y = Clip(x, 0.0, 6.0)", {"x": "float"}, "Clip", "op.Relu(a)"),
        ("y = Clip(x, 0.0, 6.0)", {"x": "float[4]"}, "Clip", "op.Relu(a)"),
        ("f = Cast<to=1>(i)  y = Mul(f, f)", {"i": "int64[32]"}, "Mul", FIRST),
        ("f = Cast<to=1>(i)  y = Relu(f)", {"i": "int32[n,8]"}, "Relu", FIRST),
        ("f = Cast<to=1>(i)  y = Sqrt(f)", {"i": "int64[n,8]"}, "Sqrt", FIRST),
        ("f = Cast<to=1>(i)  y = Sqrt(f)", {"i": "int64[99,999]"}, "Sqrt", FIRST),
        ("t = Transpose(i)  y = Abs(t)", {"i": "int64[32]"}, "Abs", FIRST),
        ("y = Pow(i, 2)", {"i": "int64[32]"}, "Pow", FIRST),
        (
            "y = Gather(x, i)",
            {"x": "float[8]", "i": "int64[16]"},
            "Gather",
            "op.GatherElements(a, op.Abs(b))",
        ),
        (
            "y = Gather(x, ids)",
            {"x": "float[n]", "ids": "int64[16]", "outputs": "float[16] y"},
            "Gather",
            "op.GatherElements(a, op.Min(b, np.int64(1)))",
        ),
        ("y = And(p, q)", {"p": "bool[2]", "q": "bool[2]"}, "And", "op.Or(a, b)"),
        ("y = And(p, q)", {"p": "bool[n,2]", "q": "bool[n,2]"}, "And", "op.Or(a, b)"),
    ],
)
def test_a_wrong_rule_shows_with_any_seed(rewritten, body, inputs, kind, result):
    source = model(body, **inputs)
    assert verdicts(rewritten(source, kind, result)) == {"different"}


@pytest.mark.parametrize(
    ("body", "inputs", "kind", "result"),
    [
        (
            "p = Mul(x, z)  y = LogSoftmax(p)",
            {"x": "float[2]", "z": "float[2]"},
            "LogSoftmax",
            "op.Log(op.Softmax(a))",
        ),
        (
            "f = Cast<to=1>(i)  c = Pow(f, 3.0)  y = Softplus(c)",
            {"i": "int64[8]"},
            "Softplus",
            "op.Log(op.Add(op.Exp(a), f32(1)))",
        ),
        (
            "f = Cast<to=1>(i)  p = Pow(f, 45.0)  y = Mul(p, 0.0)",
            {"i": "int64[8]"},
            "Mul",
            "op.Expand(b, np.array([8]))",
        ),
    ],
)
def test_no_number_is_so_large_that_overflow_tells(rewritten, body, inputs, kind, result):
    assert verdicts(rewritten(model(body, **inputs), kind, result)) <= PASSING


def test_a_set_on_which_the_original_fails_is_dropped(open_model):
    source = model("k = Abs(i)  y = Gather([7, 8], k)", i="int64[4]", outputs="int64[4] y")
    comparison = open_model(source).check()
    assert (comparison.verdict, comparison.reason) == ("identical", "")


def test_a_set_on_which_the_original_crashes_is_dropped(open_model, monkeypatch):
    run = sessions.Session.run

    def crashing(session, feeds):
        if feeds["x"] < -6:
            session.call(lambda child: child.close_model())
            raise Crashed("onnxruntime crashed")
        return run(session, feeds)

    workspace = open_model(model("y = Neg(x)", x="float"))
    whole = workspace.check()
    monkeypatch.setattr(sessions.Session, "run", crashing)
    comparison = workspace.check()
    assert comparison.verdict == "identical"
    assert len(comparison.cases) == len(whole.cases) - 1


def test_a_loop_that_only_its_data_ends_is_not_swept(open_model):
    body = """y = Loop(, true, x)<body = b (int64 i, bool go, float s) => (bool on, float t)
        { t = Mul(s, s)  on = Less(t, 0.0) }>"""
    assert len(open_model(model(body, x="float", outputs="float y")).check().cases) == 2


@pytest.mark.parametrize(("rows", "columns"), [(200, 1), (1, 600)])
def test_large_inputs_and_large_models_are_not_swept(open_model, rows, columns):
    source = model("y = MatMul(x, w)", x=f"float[{rows},600]", w=weights(600, columns))
    assert len(open_model(source).check().cases) == 2


def flagged(count):
    steps = [f"v{i + 1} = Where(f{i}, v{i}, n)" for i in range(count)]
    body = f"v0 = Abs(x)  n = Neg(v0)  {'  '.join(steps)}  y = Identity(v{count})"
    return model(body, x="float[4]", **{f"f{i}": "bool" for i in range(count)})


@pytest.mark.parametrize("count", [3, 6])
def test_every_flag_changes(rewritten, count):
    result = "op.Identity(b) if a.name == 'f0' else op.Where(*node.inputs)"
    assert rewritten(flagged(count), "Where", result).check().verdict == "different"


def test_a_verdict_says_that_combinations_were_left_out(open_model):
    assert open_model(flagged(4)).check().reason == ""
    reason = open_model(flagged(6)).check().reason
    assert reason == "Only 8 of the 64 combinations of its flags were tried."


def overridable(kind, number, operator):
    return f"""<ir_version: 9, opset_import: ["" : 18]>
        g ({kind}[2] x, {kind}[2] w, int64[2] s) => ({kind}[?,?] y)
        <{kind}[2] w = {{{number}, {number}}}, int64[2] s = {{2, 1}}>
        {{ r = {operator}(x, w)  y = Reshape(r, s) }}"""


@pytest.mark.parametrize(
    ("kind", "number", "operator"),
    [("float", 1, "Mul"), ("float", 0, "Add"), ("int64", 1, "Mul"), ("bool", 1, "And")],
)
def test_a_rule_may_not_rely_on_an_initializer_that_callers_can_override(
    rewritten, kind, number, operator
):
    workspace = rewritten(overridable(kind, number, operator), operator, FIRST)
    comparison = workspace.check()
    assert comparison.verdict == "different"
    assert "initializers overridden" in comparison.reason
    assert workspace.first_bad_step().position == 1
    given = InputSpec(typed={"w": np.full(2, number)})
    assert workspace.check(given).verdict == "identical"


def test_frozen_initializers_keep_their_values(rewritten, open_model):
    source = overridable("float", 1, "Mul")
    frozen = rewritten(source, "Mul", FIRST)
    frozen.set("freeze-initializers", "")
    assert frozen.check().verdict == "identical"
    assert difference_of(open_model(source), frozen, InputSpec()).outputs.verdict == "identical"
