"""`foldlight lesson` and `foldlight kernels`."""

from pathlib import Path

import pytest

from foldlight_passes.kernels import lab

MODEL = "g (float[2] x) => (float[2] y) { a = Neg(x) y = Exp(a) }"
HOMEWORK = (
    f"# Homework\n```onnx\n{MODEL}\n```\ndo: run student\nExpect: nodes 2\nexpect: same-outputs\n"
)
RULE = """
from foldlight_passes import *

@rule("Neg")
def negate(node, facts):
    print("asked")
    return replace(node, {})
"""


def test_homework_is_graded_with_what_was_expected_and_found(cli):
    Path("work.lesson").write_text(HOMEWORK)
    arguments = ("lesson", "work.lesson", "--rules", "student.py")
    Path("student.py").write_text(
        "import numpy" + RULE.format("op.Mul(node.inputs[0], numpy.float32(-1))")
    )
    assert cli(*arguments) == "work.lesson: 2 of 2 claims held.\n"

    Path("student.py").write_text(RULE.format("node.inputs[0]"))
    report = cli(*arguments, code=1)
    assert "Line 6, `expect: nodes 2`: expected 2 nodes, but found 1." in report
    assert "Line 7, `expect: same-outputs`: expected the original's outputs" in report

    (graded,) = cli("lesson", "work.lesson", "--json", code=1)["lessons"]
    assert [failure["text"] for failure in graded["failures"]] == ["do: run student"]
    assert "missing.lesson" in cli("lesson", "missing.lesson", code=2)


def test_kernels_lists_the_groups_and_shows_one_even_without_numba(cli, monkeypatch):
    Path("m.onnxtxt").write_text(MODEL)
    (group,) = cli("kernels", "m.onnxtxt", "--json")["groups"]
    assert (group["operators"], group["bytes"]) == ("Neg, Exp", {"separate": 32, "fused": 16})
    assert group["verdict"] in ("identical", "within rounding")

    monkeypatch.setattr(lab, "find_spec", lambda name: None)
    shown = cli("kernels", "m.onnxtxt", "--group", "y")
    assert "y[i] = exp(a)" in shown
    assert "foldlight[kernels]" in shown
    assert "needs Numba" in cli("kernels", "m.onnxtxt", code=2)


@pytest.mark.parametrize(
    ("name", "slip", "code", "words"),
    [
        ("student", ('"Neg"', '"neg"'), 1, "looks for neg, and the model has Exp and Neg"),
        ("student", ("return ", ""), 1, "was asked, and returned no rewrite"),
        ("student", ('("Neg")', ""), 2, "with brackets"),
        ("mine", ("", ""), 1, "Your files gave mine"),
    ],
)
def test_a_students_slip_gets_a_hint(cli, name, slip, code, words):
    Path("work.lesson").write_text(HOMEWORK.replace("expect: same-outputs", ""))
    Path(f"{name}.py").write_text(RULE.format("node.inputs[0]").replace(*slip))
    assert words in cli("lesson", "work.lesson", "--rules", f"{name}.py", code=code)
