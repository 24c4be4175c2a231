import numpy as np
import pytest
from onnx import helper

from foldlight_passes.data.view import Role
from tests.models import model, ops, weights
from tests.passes.rules.cases import each, refuses, rewrites

_LARGE = "t = Expand(1.5, [1024, 1024])  y = Max(x, t)"
_COUNT = """Loop(n, , 0.0)<body = b (int64 i, bool go, float s) => (bool on, float next) {
    on = Identity(go)  next = Add(s, 1.0) }>"""
_DEQUANTIZE = {"q": np.int8([4]), "outputs": "float[1] y"}

CASES = [
    rewrites("fold", "a = Add(1.0, 2.0)  b = Mul(a, a)  y = Add(x, b)", "y = Add(x, 9.0)"),
    rewrites(
        "fold",
        "s = Shape(x)  g = Gather(s, 1)  f = Cast<to=1>(g)  y = Mul(x, f)",
        "y = Mul(x, 3.0)",
        x="float[n,3]",
    ),
    rewrites("fold", f"t = {_COUNT}  y = Add(x, t)", "y = Add(x, 4.0)", n=np.int64(4)),
    rewrites(
        "fold",
        "t = local.Square(3.0)  y = Add(x, t)",
        "y = Add(x, 9.0)",
        functions="def Square (a) => (b) { b = Mul(a, a) }",
    ),
    rewrites("fold", "t = Div(-7, 2)  y = Add(x, t)", "y = Add(x, -3)", x="int64[2]"),
    rewrites("fold", _LARGE, "y = Max(x, K)", x="float[1]", options={"max-growth": "none"}),
    rewrites(
        "fold",
        "t = DequantizeLinear(q, 0.5)  y = Add(x, t)",
        "y = Add(x, [2.0])",
        x="float[1]",
        options={"fold-quantized": ""},
        **_DEQUANTIZE,
    ),
    refuses("fold", "y = Shape(x)", "not a constant", x="float[n,3]"),
    refuses("fold", "y = Expand(1.5, [1024, 1024])", "too-large"),
    refuses(
        "fold",
        "y = ConstantOfShape([100000, 100000, 100000])",
        "too-large",
        outputs="float y",
        options={"max-growth": "none"},
    ),
    refuses("fold", "y = DequantizeLinear(q, 0.5)", "quantization", **_DEQUANTIZE),
    refuses("fold", "y = RandomUniform<shape=[2], seed=1.0>()", "nondeterministic"),
    refuses(
        "fold",
        "y = local.Noisy(1.0)",
        "nondeterministic",
        functions="def Noisy (a) => (b) { b = RandomNormalLike(a) }",
    ),
    refuses("fold", "y = local.Odd(1.0)", "unknown-op", outputs="float y"),
    refuses("fold", "y = Gather([1.0], 5)", "evaluation-failed", outputs="float y"),
    refuses(
        "fold",
        "y = AveragePool<kernel_shape=[2], dilations=[2]>(w)",
        "evaluators-disagree",
        w=weights(1, 1, 5),
        opset=19,
    ),
    refuses("fold", "y = SequenceConstruct(1.0)", "non-tensor", outputs="seq(float) y"),
    refuses("fold", "y = Neg(1.0)", "protected", options={"protect": "y"}),
    refuses("fold", "y = Neg(1.0)", "switched-off", options={"disable": "fold"}),
    rewrites("cast-like-to-cast", "y = CastLike(x, z)", "y = Cast<to=11>(x)", z="double[2]"),
    refuses(
        "cast-like-to-cast", "t = local.Odd(x)  y = CastLike(x, t)", "not known", outputs="float y"
    ),
]


@each(CASES)
def test_rule(case, open_model):
    case.check(open_model)


def test_a_fold_that_kills_onnxruntime_costs_only_itself(open_model):
    body = "y = Div(lowest, minus)  t = Neg(2.0)  y1 = Add(x, t)"
    data = {"lowest": np.full((9, 9), -(2**63)), "minus": np.full((9, 9), -1)}
    workspace = open_model(model(body, x="float[2]", outputs="int64[9,9] y, float[2] y1", **data))
    workspace.run_pass("fold-constants")
    assert "Neg" not in ops(workspace)
    assert not workspace.stepper.driver.faults


def test_an_endless_loop_runs_out_of_time(open_model, monkeypatch):
    monkeypatch.setattr("foldlight_passes.ort.evaluate.FOLD_SECONDS", 1)
    workspace = open_model(model(f"y = {_COUNT}", n=np.int64(2**62), outputs="float y"))
    assert "did not finish" in workspace.explain("y", False).sentence


def test_small_folds_go_first_within_the_limit(open_model):
    body = "a = Expand(1.5, [200])  b = Expand(2.5, [100])  y = Max(x, a)  y1 = Max(x, b)"
    workspace = open_model(model(body, x="float[1]"))
    workspace.set("max-growth", "1kB")
    workspace.run_pass("fold-constants")
    assert [node.output.name for node in workspace.stepper.model.graph.walk()] == ["a", "y", "y1"]


def test_the_preview_marks_subgraph_and_frontier(open_model):
    workspace = open_model(model("a = Exp(1.0)  b = Neg(a)  y = Add(x, b)", x="float[2]"))
    roles = workspace.preview("fold-constants").highlight.roles
    assert [roles.get(workspace.stepper.node(name).id) for name in "aby"] == [
        Role.FOLDABLE,
        Role.FRONTIER,
        None,
    ]


def test_an_overridable_initializer_is_no_constant_until_frozen(open_model):
    proto = model("t = Neg(w)  y = Add(x, t)", x="float[2]", w=weights(2))
    proto.graph.input.append(helper.make_tensor_value_info("w", 1, [2]))
    workspace = open_model(proto)
    assert workspace.optimize() == []
    workspace.set("freeze-initializers")
    workspace.optimize()
    assert ops(workspace) == ["Add"]
    assert [value.name for value in workspace.to_proto().graph.input] == ["x"]


def test_stored_shapes_count_only_when_trusted(open_model):
    proto = model("t = NonZero(x)  y = Shape(t)", x="float[4]")
    proto.graph.value_info.append(helper.make_tensor_value_info("t", 7, [1, 4]))
    workspace = open_model(proto)
    assert workspace.run_pass("fold-constants") == []
    workspace.set("trust-stored-shapes")
    workspace.run_pass("fold-constants")
    assert ops(workspace) == []


@pytest.mark.parametrize(
    ("source", "reason"), [("x", "follows from known shapes"), ("w", "depends only on constants")]
)
def test_a_fold_says_where_its_value_came_from(open_model, source, reason):
    workspace = open_model(
        model(f"s = Size({source})  f = Cast<to=1>(s)  y = Mul(x, f)", x="float[3]", w=weights(2))
    )
    assert reason in workspace.step().summary
