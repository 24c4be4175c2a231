"""The released version wrote these histories. Today's rules would choose none of their rewrites."""

from pathlib import Path

from foldlight_passes import document
from tests.models import ops

FIXTURES = Path(__file__).parents[2] / "fixtures"


def replayed(open_model, name):
    path = FIXTURES / f"history-1-{name}.foldlight"
    workspace = open_model(document.read(path).text)
    return workspace, workspace.replay(path)


def test_rewrites_that_are_now_avoided_as_a_precaution_still_replay(open_model):
    workspace, problems = replayed(open_model, "precautions")
    assert problems == []
    assert ops(workspace) == ["FusedConv", "Split", "Sum", "Div", "Ceil", "Neg", "Concat"]
    workspace.jump(1)
    workspace.optimize()
    assert {"FusedConv", "Split", "Div"}.isdisjoint(ops(workspace))


def test_a_rewrite_that_was_wrong_is_left_out_and_named(open_model):
    workspace, (problem,) = replayed(open_model, "wrong")
    assert "(reciprocal-to-division) no longer applies" in problem
    assert "Reciprocal" in ops(workspace)
