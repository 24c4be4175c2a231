"""A step's sentence says what became of the graph."""

import pytest

from tests.models import model

SCALE = "s = Constant<value = float {2.0}>()"
WEIGHTS = "w = Constant<value = float[2,2] {1,2,3,4}>()"


@pytest.mark.parametrize(
    ("pass_name", "text", "summary"),
    [
        (
            "fuse-patterns",
            f"{WEIGHTS} {SCALE} m = MatMul(x, w)  t = Transpose(m)  y = Mul(t, s)",
            "Fused Mul `y` into the constants of MatMul `m`.",
        ),
        (
            "fuse-patterns",
            "m = MatMul(x, x)  y = Add(m, x)",
            "Fused MatMul and Add `y` into Gemm.",
        ),
        (
            "simplify-shapes",
            "a = Flatten<axis=2>(x)  y = Flatten<axis=0>(a)",
            "Merged Flatten and Flatten `y` into one Reshape.",
        ),
        (
            "remove-noops",
            "y = Cast<to=1>(x)",
            "Replaced Cast `y` by an Identity, which names the graph's output: "
            "its input is float32 already.",
        ),
    ],
)
def test_the_sentence(open_model, pass_name, text, summary):
    workspace = open_model(model(text, x="float[2,2]"))
    assert workspace.run_pass(pass_name)[-1].summary == summary


def test_a_fold_counts_only_the_nodes_that_go(open_model):
    text = f"{SCALE} a = Neg(s)  b = Abs(a)  c = Exp(b)  d = Sin(a)  e = Add(x, c)  y = Mul(e, d)"
    workspace = open_model(model(text, x="float[2]"))
    first, second = workspace.run_pass("fold-constants")
    assert first.summary.startswith("Folded Exp `c` and 1 node that only it needed:")
    assert second.summary.startswith("Folded Sin `d` and 1 node that only it needed:")
    assert (first.nodes, second.nodes) == (4, 2)
