"""No rewrite that rounds differently feeds a step function, and `exact` allows none at all."""

import numpy as np
import pytest

from foldlight_passes import FoldlightError
from foldlight_passes.data.steps import Accuracy
from tests.models import model, ops, run, weights

_RATIO = "s = Shape(x)  h = Cast<to=1>(s)  r = Reciprocal(h)  q = Mul(h, r)"
_COUNT = "e = Equal(x, x)  f = Cast<to=1>(e)  h = ReduceSum(f)"
_IN_LOOP = """y = Loop(1, true, q)<
    body = b (int64 i, bool go, float[1] v) => (bool on, float[1] w) {
        on = Identity(go)  w = Floor(v) }>"""
_ROUND_THE_LOOP = """s = Shape(x)  h = Cast<to=1>(s)  z, y = Loop(2, true, h, h)<
    body = b (int64 i, bool go, float[1] v, float[1] u) => (bool on, float[1] q, float[1] f) {
        on = Identity(go)  f = Floor(v)  r = Reciprocal(h)  q = Mul(h, r) }>"""


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (f"{_RATIO}  y = Floor(q)", [0]),
        (f"{_RATIO}  n = Neg(q)  y = Ceil(n)", [0]),
        (f"{_RATIO}  n = Mul(q, 1.5)  y = Round(n)", [1]),
        (f"{_RATIO}  y = Cast<to=7>(q)", [0]),
        (f"{_RATIO}  y = CastLike(q, s)", [0]),
        (f"{_RATIO}  y = Less(q, 1.0)", [True]),
        (f"{_RATIO}  p = Pad(q, [0, 0])  y = Less(p, 1.0)", [True]),
        (f"{_RATIO}  c = Concat<axis=0>(q, [1.0])  y = ArgMax(c)", [1]),
        (f"{_COUNT}  r = Reciprocal(h)  q = Mul(h, r)  y = Less(q, 1.0)", [True]),
        (f"{_RATIO}  d = Sub(q, 1.0)  y = Cast<to=9>(d)", [True]),
        (f'{_RATIO}  y = Resize([7.0, 7.0], "", q)', [7]),
        (f"{_RATIO}  y = local.Down(q)", [0]),
        (f"{_RATIO}  {_IN_LOOP}", [0]),
        (_ROUND_THE_LOOP, [0]),
    ],
)
def test_a_size_that_lands_just_below_a_step_stays_there(open_model, body, expected):
    """In float32, 41 * (1 / 41) is below 1, and 41 / 41 is not."""
    function = "def Down(a) => (b) { b = Floor(a) }" if "local." in body else ""
    workspace = open_model(model(body, 18, function, x="float[n]"))
    workspace.optimize(["fuse-patterns"])
    assert run(workspace.to_proto(), {"x": weights(41)})[0].tolist() == expected
    refusals = {row.label: row.text for row in workspace.presenter.rule_answers("q")}
    assert "whole steps" in refusals["reciprocal-to-division"]


@pytest.mark.parametrize(
    ("after", "is_fused"),
    [
        ("y = Floor(q)", False),
        ("y = Cast<to=6>(q)", False),
        ("y = Greater(q, 0.0)", True),
        ("y = Cast<to=10>(q)", True),
        ("s = Shape(q)  f = Cast<to=1>(s)  y = Floor(f)", True),
    ],
)
def test_real_data_may_be_compared_but_not_cut_to_whole_numbers(open_model, after, is_fused):
    workspace = open_model(
        model(f"r = Reciprocal(z)  q = Mul(x, r)  {after}", x="float[n]", z="float[n]")
    )
    workspace.optimize(["fuse-patterns"])
    assert ("Div" in ops(workspace)) == is_fused


def test_exact_allows_only_what_keeps_every_bit(open_model):
    body = """c = Conv(x, w)  b = BatchNormalization(c, p, p, p, p)  i = Identity(b)  r = Relu(i)
        y = Clip(r, 0.0, 90.0)  t = Transpose(m)  y1 = MatMul(v, t)"""
    arrays = {"w": weights(3, 2, 3, 3), "p": weights(3), "m": weights(4, 300)}
    proto = model(body, x="float[1,2,6,6]", v="float[1,300]", **arrays)
    workspace = open_model(proto)
    workspace.set("exact")
    workspace.optimize()
    assert ops(workspace) == ["Conv", "BatchNormalization", "Clip", "Transpose", "MatMul"]
    assert workspace.check().verdict == "identical"
    workspace.set("exact", "off")
    workspace.optimize()
    assert ops(workspace) == ["Conv", "Clip", "MatMul"]


@pytest.mark.parametrize(
    ("step", "stays"), [("Add(x, 0.0)", True), ("Add(x, -0.0)", False), ("Sub(x, 0.0)", False)]
)
def test_exact_keeps_the_sign_of_a_zero(open_model, step, stays):
    workspace = open_model(model(f"a = {step}  y = Reciprocal(a)", x="float[1]"))
    workspace.set("exact")
    workspace.optimize()
    assert workspace.node_count == 1 + stays
    expected = np.inf if stays else -np.inf
    assert run(workspace.to_proto(), {"x": np.float32([-0.0])})[0].tolist() == [expected]


@pytest.mark.parametrize(
    ("name", "dtype"), [("float16", np.float16), ("float", np.float32), ("double", np.float64)]
)
def test_an_omitted_limit_is_the_largest_number_of_the_type(open_model, name, dtype):
    body = "a = Clip(x, low)  y = Clip(a, high)"
    workspace = open_model(model(body, x=f"{name}[1]", low=dtype(-1), high=dtype(0)))
    workspace.optimize()
    assert ops(workspace) == ["Clip"] * (2 if name == "float16" else 1)
    assert run(workspace.to_proto(), {"x": dtype([np.inf])})[0].tolist() == [np.finfo(dtype).max]


@pytest.mark.parametrize("option", ["exact", "trust-stored-shapes", "fold-quantized"])
def test_a_switch_means_what_it_says(open_model, option):
    workspace = open_model(model("y = Neg(x)", x="float[1]"))
    for word, state in (("", True), ("false", False), ("Yes", True), ("0", False), ("on", True)):
        workspace.set(option, word)
        assert getattr(workspace.stepper.model.options, option.replace("-", "_")) is state
    with pytest.raises(FoldlightError, match="Write true or false"):
        workspace.set(option, "maybe")


@pytest.mark.parametrize(
    "body",
    [
        "s = Shape(x)  h = Cast<to=10>(s)  m = Mul(h, tenth)  f = Floor(m)  y = Cast<to=1>(f)",
        "a = Mul(large, large)  b = Sqrt(a)  c = Cast<to=1>(b)  y = Add(x, c)",
        "s = Shape(x)  e = Expand(3.0, s)  p = Pow(x, e)  m = Mul(p, 1e7)  y = Floor(m)",
        "r = MatMul(x, w)  a = Add(r, 12582912.0)  y = Sub(a, 12582912.0)",
    ],
    ids=["float16 sizes", "float16 overflow", "a single exponent", "rounding by adding"],
)
def test_rounding_that_a_runtime_does_in_its_own_way_is_kept(open_model, body):
    arrays = {"tenth": np.float16(0.1), "large": np.float16(300), "w": weights(10, 10)}
    workspace = open_model(proto := model(body, x="float[10]", **arrays))
    workspace.optimize()
    given = {"x": weights(10)}
    assert run(workspace.to_proto(), given)[0].tolist() == run(proto, given)[0].tolist()


@pytest.mark.parametrize(
    ("body", "accuracy"),
    [
        ("c = Sqrt(w)  y = Add(x, c)", Accuracy.EXACT),
        ("c = Sqrt(w)  y = MatMul(x, c)", Accuracy.ROUNDING),
        ("h = Sqrt(half)  c = Cast<to=1>(h)  y = Add(x, c)", Accuracy.ROUNDING),
        ("a = Add(x, 0.0)  y = Neg(a)", Accuracy.ROUNDING),
        ("a = Sub(x, 0.0)  y = Neg(a)", Accuracy.EXACT),
        ("t = Transpose(x)  s = Sigmoid(t)  y = Transpose(s)", Accuracy.ROUNDING),
        ("t = Transpose(x)  s = Relu(t)  y = Transpose(s)", Accuracy.EXACT),
        ("e = Expand(z, [3, 3])  y = Pow(x, e)", Accuracy.ROUNDING),
    ],
)
def test_a_step_is_exact_just_if_exact_allows_it(open_model, body, accuracy):
    proto = model(body, x="float[3,3]", z="float[1]", w=weights(3, 3), half=np.float16(2))
    (change,) = open_model(proto).optimize()
    assert change.accuracy is accuracy
    strict = open_model(proto)
    strict.set("exact")
    assert len(strict.optimize()) == (accuracy is Accuracy.EXACT)
