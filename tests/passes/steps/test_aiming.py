"""The next rewrite is known beforehand, and single rewrites can be applied, skipped or run to."""

import onnx
import pytest

from foldlight_passes import FoldlightError
from foldlight_passes.data.view import Role
from foldlight_resources import ROOT
from tests.models import model, ops, saved

EXAMPLES = sorted((ROOT / "examples").glob("*.onnxtxt"))


@pytest.fixture
def workspace(open_model, tmp_path):
    chain = "a = Identity(x)  b = Sin(a)  c = Identity(b)  d = Cos(c)  e = Identity(d)  y = Tan(e)"
    onnx.save(model(chain, x="float[2]"), tmp_path / "m.onnx")
    return open_model(tmp_path / "m.onnx")


def id_of(workspace, name):
    return workspace.stepper.model.find_node(name).id


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_the_rewrite_that_is_announced_is_the_one_that_step_makes(open_model, path):
    workspace = open_model(path)
    while upcoming := workspace.presenter.look_ahead(None).highlight.upcoming:
        workspace.step()
        record = workspace.stepper.history.state
        assert record.step.name == upcoming.rule
        assert all(map(record.touches, upcoming.nodes))
    assert workspace.step() is None


def test_a_rewrite_is_applied_out_of_turn_and_replays(workspace, tmp_path):
    workspace.stepper.apply_at(id_of(workspace, "c"))
    assert ops(workspace) == ["Identity", "Sin", "Cos", "Identity", "Tan"]
    result = saved(workspace)
    workspace.save_history(tmp_path / "h.foldlight")
    workspace.undo()
    assert workspace.replay(tmp_path / "h.foldlight") == []
    assert saved(workspace) == result


def test_a_skipped_rewrite_stays_out_until_it_is_offered_again(workspace):
    skipped = id_of(workspace, "c")
    workspace.stepper.skip_at(skipped)
    assert workspace.presenter.look_ahead("remove-noops").highlight.roles[skipped] is Role.SKIPPED
    workspace.optimize()
    assert ops(workspace) == ["Sin", "Identity", "Cos", "Tan"]
    workspace.set("unskip")
    workspace.optimize()
    assert ops(workspace) == ["Sin", "Cos", "Tan"]


def test_skipping_the_next_rewrite_moves_on_to_the_one_after(workspace):
    workspace.stepper.skip_next()
    workspace.step()
    assert ops(workspace) == ["Identity", "Sin", "Cos", "Identity", "Tan"]


def test_running_to_a_node_stops_before_its_rewrite(workspace):
    goal = id_of(workspace, "e")
    assert len(workspace.stepper.run_to(goal)) == 2
    assert workspace.presenter.look_ahead(None).highlight.upcoming.nodes == (goal,)
    workspace.undo()
    assert workspace.position == 0


def test_running_to_a_node_that_nothing_touches_changes_nothing(open_model):
    workspace = open_model(model("a = Identity(x)  b = Sin(a)  y = Cos(b)", x="float[2]"))
    with pytest.raises(FoldlightError, match="No pass has a rewrite that touches Cos"):
        workspace.stepper.run_to(id_of(workspace, "y"))
    assert ops(workspace) == ["Identity", "Sin", "Cos"]


def test_why_tells_of_a_skipped_fold(open_model):
    workspace = open_model(model("k = Neg(2.0)  y = Add(x, k)", x="float[2]"))
    workspace.stepper.skip_next("fold-constants")
    explanation = workspace.explain("k")
    assert "skipped" in explanation.causes[0].message


@pytest.mark.parametrize("value", ["drop-identity", "no-such-rule=a", "drop-identity=nobody"])
def test_a_bad_skip_is_refused(workspace, value):
    with pytest.raises(FoldlightError):
        workspace.set("skip", value)
    assert workspace.position == 0
