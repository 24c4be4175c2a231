"""Histories that the first release (738a809) wrote. Never write them again with a later version.

Each line of `histories-1.jsonl` has a `name`, the data of a .foldlight file as `history`, and the
`operators` of the main graph that the release was left with.
"""

import json
from pathlib import Path

import pytest

from tests.released.names import OPTIONS, PASSES_AND_RULES
from tests.released.samples import operators

FIXTURES = Path(__file__).parents[1] / "fixtures"
LINES = (FIXTURES / "histories-1.jsonl").read_text("utf-8").splitlines()
CASES = [json.loads(line) for line in LINES]


def read(path):
    return json.loads(Path(path).read_text("utf-8"))


def rewrites(history):
    return [rewrite for step in history["steps"] for rewrite in step["rewrites"]]


def replayed(open_model, path):
    workspace = open_model(read(path)["model"]["text"])
    return workspace, workspace.replay(path)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_a_released_history_replays_and_is_saved_unchanged(open_model, case):
    history = case["history"]
    Path("old.foldlight").write_text(json.dumps(history))
    workspace, problems = replayed(open_model, "old.foldlight")
    assert problems == []
    recorded = [rewrite.get("rule") or rewrite["set"] for rewrite in rewrites(history)]
    assert [change.rule for change in workspace.changes()] == recorded
    assert workspace.position == history["position"]
    assert [node.op_type for node in workspace.to_proto().graph.node] == case["operators"].split()
    workspace.save_history("new.foldlight")
    assert read("new.foldlight") == history


def test_the_histories_use_every_released_rule_and_option():
    used = [rewrite for case in CASES for rewrite in rewrites(case["history"])]
    rules = {(rewrite["pass"], rewrite["rule"]) for rewrite in used if "rule" in rewrite}
    assert rules == {*PASSES_AND_RULES, ("ungroup", "ungroup")}
    assert {rewrite["set"] for rewrite in used if "set" in rewrite} == set(OPTIONS)


def test_the_histories_have_branches_notes_and_steps_to_redo():
    histories = [case["history"] for case in CASES]
    assert any(len(history["branches"]) > 1 for history in histories)
    assert any(step["note"] for history in histories for step in history["steps"])
    assert any(history["position"] < len(rewrites(history)) for history in histories)


def test_rewrites_that_are_now_avoided_as_a_precaution_still_replay(open_model):
    workspace, problems = replayed(open_model, FIXTURES / "history-1-precautions.foldlight")
    assert problems == []
    expected = ["FusedConv", "Split", "Sum", "Div", "Ceil", "Neg", "Concat"]
    assert operators(workspace.to_proto()) == expected
    workspace.jump(1)
    workspace.optimize()
    assert {"FusedConv", "Split", "Div"}.isdisjoint(operators(workspace.to_proto()))


def test_a_rewrite_that_was_wrong_is_left_out_and_named(open_model):
    workspace, (problem,) = replayed(open_model, FIXTURES / "history-1-wrong.foldlight")
    assert "(reciprocal-to-division) no longer applies" in problem
    assert "Reciprocal" in operators(workspace.to_proto())
