import numpy as np
import pytest
from hypothesis import given

from foldlight_passes import FoldlightError, InputSpec, PrecisionOptions
from foldlight_passes.data.precision import OVERFLOW
from foldlight_passes.ort.evaluate import Evaluator
from foldlight_passes.runs.checks.precision import relative_error
from tests.models import difference_of, feeds, model, ops, run, weights
from tests.passes.hand_edits.cases import edited, refused, replayed
from tests.passes.random_graphs import good_runs, random_model
from tests.seeds import seeds

W = weights(32, 32) - 1
# The squares overflow, and nothing before or after them does.
OVERFLOWING = """a = MatMul(x, W)  big = Mul(a, 500.0)  square = Mul(big, big)  root = Sqrt(square)
                 small = Mul(root, 0.002)  y = MatMul(small, W)"""


def network(body="a = MatMul(x, W)  b = Relu(a)  y = MatMul(b, W)", **named):
    return model(body, x="float[N,32]", W=W, **named)


def kept(plan):
    return {node.name: holdout.reason for holdout in plan.holdouts for node in holdout.nodes}


def error_of(source, result):
    inputs = feeds(source)
    return relative_error(run(source, inputs)[0], run(result, inputs)[0])


@pytest.mark.parametrize(("name", "most", "share"), [("fp16", 1e-3, 0.5), ("int8", 0.03, 0.3)])
def test_the_model_shrinks_and_keeps_its_interface(open_model, name, most, share):
    source = network()
    workspace = open_model(source)
    result = edited(workspace, name)
    assert (result.graph.input, result.graph.output) == (source.graph.input, source.graph.output)
    assert 0 < error_of(source, result) < most
    assert workspace.changes()[-1].bytes <= share * W.nbytes
    assert workspace.changes()[-1].accuracy.value == "loses accuracy"
    assert workspace.check().verdict == "within rounding"
    assert (
        difference_of(open_model(source), open_model(result)).outputs.verdict == "within rounding"
    )


@pytest.mark.parametrize(
    ("body", "staying", "words"),
    [
        (
            "m = Less(x, 0.0)  w = Where(m, -3e38, 0.0)  a = Add(x, w)  s = Softmax(a)  y = Neg(s)",
            "w a s",
            "mask",
        ),
        ("a = Mul(x, 1e5)  t = Tanh(a)  y = Neg(t)", "a t", "too large"),
        (
            "v = Abs(x)  a = Add(v, 1e-12)  r = Sqrt(a)  d = Div(x, r)  y = Neg(d)",
            "a r d",
            "epsilon",
        ),
        ("p = MatMul(x, W)  a = Mul(p, 3.0)  f = Floor(a)  y = Neg(f)", "a f", "exact"),
        ("n = Size(x)  c = Cast<to=1>(n)  d = Div(x, c)  y = Neg(d)", "d", "open length"),
        (OVERFLOWING, "square root", "65,504"),
    ],
)
def test_what_float16_cannot_hold_stays_and_says_why(open_model, body, staying, words):
    workspace = open_model(network(body))
    reasons = kept(workspace.plan_precision())
    assert list(reasons) == staying.split()
    assert all(words in reason for reason in reasons.values())
    edited(workspace, "fp16")


def test_a_node_with_no_kernel_on_the_device_stays(open_model, monkeypatch):
    def has_kernel(self, model, node, facts, device=None):
        return node.op != "Relu" or facts[0].dtype == 1

    monkeypatch.setattr(Evaluator, "has_kernel", has_kernel)
    assert kept(open_model(network()).plan_precision()) == {"b": "CPU has no Relu for float16"}


def test_nodes_and_modules_can_be_kept(open_model):
    source = network()
    for node, name in zip(
        source.graph.node, ["/fc.1/MatMul", "/fc.10/Relu", "/head/MatMul"], strict=True
    ):
        node.name = name
    workspace = open_model(source)
    assert list(kept(workspace.plan_precision(PrecisionOptions(keep=["fc.1", "y"])))) == [
        "/fc.1/MatMul",
        "/head/MatMul",
    ]
    refused(workspace, "no node or module 'fc.2'", "fp16", "fc.2")
    refused(workspace, "No node of this model can be converted", "fp16", "a", "b", "y")


def test_the_node_that_overflows_has_the_worst_error(open_model):
    errors = (
        open_model(network(OVERFLOWING)).plan_precision(PrecisionOptions(by_node=True)).node_errors
    )
    assert [node.name for node, error in errors.items() if error == OVERFLOW] == ["square", "root"]
    assert max(error for error in errors.values() if error != OVERFLOW) < 1e-3


def test_a_budget_keeps_the_few_nodes_that_lose_digits(open_model):
    body = "a = MatMul(x, W)  up = Add(a, 900.0)  down = Sub(up, 900.0)  y = MatMul(down, W)"
    workspace = open_model(network(body))
    assert workspace.plan_precision(PrecisionOptions(by_node=True)).error > 0.02
    plan = workspace.plan_precision(PrecisionOptions(budget=0.002))
    assert (list(kept(plan)), plan.error < 0.002, workspace.position) == (["up", "down"], True, 0)


def test_a_replay_keeps_what_was_measured(open_model):
    source = network("a = Mul(x, x)  b = Sqrt(a)  y = MatMul(b, W)")
    first = open_model(source)
    first.lower_precision(inputs=InputSpec(typed={"x": np.full((1, 32), 999)}))
    second = open_model(source)
    assert replayed(first, second) == []
    assert ops(second) == ops(first) == ["Mul", "Sqrt", "Cast", "MatMul", "Cast"]


def test_int8_takes_every_form_of_gemm_and_names_what_it_leaves(open_model):
    body = """a = Gemm<transB=1, alpha=0.5, beta=2.0>(x, W, B)  t = Transpose(W)  b = MatMul(a, t)
              y = MatMul(b, W)"""
    source = network(body, B=weights(32))
    workspace = open_model(source)
    assert kept(workspace.plan_precision(PrecisionOptions("int8"))) == {
        "b": "its weight is still computed; fold the constants first"
    }
    assert error_of(source, edited(workspace, "int8")) < 0.03
    refused(
        open_model(model("y = MatMul(x, W)", 9, x="float[1,32]", W=W)), "needs opset 11", "int8"
    )


def test_outliers_do_not_hide_an_error():
    expected = np.float32([1, 1, 1, -1e9])
    assert relative_error(expected, np.float32([1, 1, 2, -1e9])) == pytest.approx(3**-0.5)
    assert relative_error(expected, np.float32([1, 1, np.nan, -1e9])) == OVERFLOW


@given(rng=seeds)
def test_random_graphs_still_run_in_float16(open_model, rng):
    source = random_model(rng)
    workspace = open_model(source)
    try:
        workspace.edit("fp16")
    except FoldlightError as error:
        assert "No node of this model" in str(error)
        return
    inputs, outputs = good_runs(source)[0]
    found = run(workspace.to_proto(), inputs)
    assert [(a.dtype, a.shape) for a in found] == [(a.dtype, a.shape) for a in outputs]
