import numpy as np
import pytest

from tests.models import assert_close, model, ops, run, weights
from tests.passes.hand_edits.cases import edited, refused

X = np.float32([[1, -2, 3, 4, 5]])
W = weights(5, 5)


@pytest.fixture
def workspace(open_model):
    body = "a = MatMul(x, W)  b = Mul(a, K)  y = Neg(b)  y1 = Add(x, K)"
    return open_model(model(body, x="float[1,5]", W=W, K=np.float32(2)))


def change(workspace, old, new, *nodes):
    text = workspace.text_of(*nodes)
    assert old in text
    return edited(workspace, "replace", text.replace(old, new), *nodes)


def test_large_weights_go_by_name_and_small_ones_are_written(workspace):
    assert workspace.text_of("a", "b").splitlines() == [
        "# Reads x: float32[1, 5]",
        "# Weight W: float32[5, 5]",
        "# Must define b: float32[1, 5]",
        "a = MatMul (x, W)",
        "K = Constant <value: tensor = float {2}> ()",
        "b = Mul (a, K)",
    ]


def test_a_statement_that_is_unchanged_keeps_its_node(workspace):
    product = workspace.stepper.node("a")
    proto = change(workspace, "b = Mul (a, K)", "t = Relu(a)  b = Div(t, K)", "a", "b")
    assert workspace.stepper.node("a") is product
    assert_close([-np.maximum(X @ W, 0) / 2, X + 2], run(proto, {"x": X}))


def test_a_constant_changes_only_for_the_selection(workspace):
    proto = change(workspace, "{2}", "{3}", "b")
    assert_close([-(X @ W) * 3, X + 2], run(proto, {"x": X}))


def test_the_text_alone_says_what_it_replaces(workspace):
    edited(workspace, "replace", "b = Abs(x)")
    assert ops(workspace) == ["Abs", "Neg", "Add"]


def test_a_node_with_bodies_keeps_their_weights(open_model):
    proto = model(
        """y = If(c) <then_branch = t () => (float[1,5] p) { p = MatMul(x, V) },
                      else_branch = e () => (float[1,5] q) { q = Neg(x) }>""",
        x="float[1,5]",
        c="bool",
        V=W,
    )
    proto.graph.node[0].attribute[0].g.initializer.append(proto.graph.initializer.pop())
    result = change(open_model(proto), "MatMul", "Add", "y")
    assert_close([X + W], run(result, {"x": X, "c": np.array(True)}))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("a = MatMul(x, W)", "must define `b`, for Neg"),
        ("b = Neg(a)", "reads `a`, but no longer defines it"),
        ("b = Neg(xx)", "no value `xx`. Nearest: x"),
        ("b = relu(x)", "Did you mean `Relu`"),
        ("t = Abs(x)  b = Neg(x)", "Nothing reads `t`"),
        ("y1 = Abs(x)  b = Neg(y1)", "a result of Add"),
        ("b = Neg(y)", "before it is computed"),
        ("b = Neg(x)\nc = = 3", "line 2"),
        ("b = Cast<to=9>(x)", "Neg `y` would fail"),
    ],
)
def test_a_wrong_text_says_what_to_write(workspace, text, words):
    refused(workspace, words, "replace", text, "a", "b")
