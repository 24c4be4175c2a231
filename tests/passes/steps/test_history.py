import json
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest

from foldlight_passes import FoldlightError
from foldlight_passes.data.steps import SetOption
from foldlight_passes.formats import history_file
from foldlight_passes.support.errors import Cancelled
from tests.models import assert_close, feeds, model, ops, run, saved, weights

FIXTURES = Path(__file__).parents[2] / "fixtures"
BODY = "a = Neg(1.0)  b = Exp(2.0)  c = Add(x, a)  d = Identity(c)  y = Mul(d, b)"


@pytest.fixture
def path(tmp_path):
    (tmp_path / "work").mkdir()
    onnx.save(model(BODY, x="float[n]"), path := tmp_path / "work" / "model.onnx")
    return path


def test_undo_takes_back_a_command_and_jump_one_rewrite(open_model, path):
    workspace = open_model(path)
    assert [change.nodes for change in workspace.optimize()] == [4, 3, 2]
    workspace.undo()
    assert workspace.position == 0
    workspace.jump(1)
    assert ops(workspace) == ["Exp", "Add", "Identity", "Mul"]
    with pytest.raises(FoldlightError, match="0 to 3"):
        workspace.jump(4)


def test_undo_copies_no_weights(open_model):
    workspace = open_model(model("t = Neg(w)  y = Add(x, t)", x="float[1]", w=weights(5000)))
    tensor = workspace.stepper.node("t").operand().tensor
    workspace.optimize()
    workspace.undo()
    assert workspace.stepper.node("t").operand().tensor is tensor


def test_cancelling_keeps_a_whole_model_and_what_was_done(open_model, path):
    workspace = open_model(path)
    workspace.stepper.monitor.on_progress = lambda text: workspace.stepper.monitor.stop.set()
    with pytest.raises(Cancelled):
        workspace.optimize()
    assert workspace.position == 1
    onnx.checker.check_model(workspace.to_proto())


def test_options_apply_together_or_not_at_all(open_model, path):
    workspace = open_model(path)
    original = saved(workspace)
    with pytest.raises(FoldlightError, match="no input 'q'"):
        workspace.stepper.set_options([SetOption("pin", "n=2"), SetOption("bind", "q=1")])
    assert (saved(workspace), workspace.changes()) == (original, [])


def test_order_and_switches_steer_the_steps(open_model, path):
    workspace = open_model(path)
    workspace.set("order", "remove-noops")
    assert workspace.step().rule == "drop-identity"
    workspace.set("disable", "fold")
    assert workspace.step() is None


def test_a_history_with_a_branch_and_a_note_survives_moving_its_folder(open_model, path, tmp_path):
    workspace = open_model(path)
    workspace.optimize()
    first = saved(workspace)
    workspace.jump(1)
    workspace.set("pin", "n=4")
    workspace.saver.annotate(2, "<b>é</b>")
    workspace.save_history(path.with_name("steps.foldlight"))
    moved = Path(shutil.move(path.parent, tmp_path / "elsewhere")) / "steps.foldlight"
    again = open_model(history_file.read(moved).model)
    assert again.replay(moved) == []
    assert (again.presenter.status(), saved(again)) == (
        workspace.presenter.status(),
        saved(workspace),
    )
    again.stepper.switch_branch(0)
    assert saved(again) == first


def test_a_changed_model_keeps_the_steps_that_still_apply(open_model, path):
    workspace = open_model(path)
    workspace.optimize()
    workspace.save_history(history := path.with_name("steps.foldlight"))
    onnx.save(model(BODY.replace("Neg(1.0)", "Neg(x)"), x="float[n]"), path)
    again = open_model(path)
    changed, step = again.replay(history)
    assert "has changed" in changed
    assert step.startswith("Step 1 (fold) no longer applies: `x` is not a constant")
    assert ops(again) == ["Neg", "Add", "Mul"]


def test_the_fixture_of_version_1_opens_whole(open_model):
    history = FIXTURES / "history-1.foldlight"
    workspace = open_model(history_file.read(history).model)
    assert workspace.replay(history) == []
    status = workspace.presenter.status()
    assert [step.title for step in status.entries] == [
        "Original",
        "fold-constants",
        "pin n=4",
        "remove-noops",
    ]
    assert (status.position, status.entries[2].note, len(status.branches)) == (2, "a note", 1)


def test_a_newer_version_is_refused_by_name(tmp_path):
    (path := tmp_path / "new.foldlight").write_text(
        json.dumps({"format": history_file.FORMAT, "version": 99})
    )
    with pytest.raises(FoldlightError, match="version 99"):
        history_file.read(path)


def test_two_stages_equal_the_original_for_any_weights(open_model, tmp_path):
    body = (
        "t = Transpose(a)  u = Transpose(b)  s = Add(t, u)  p = MatMul(x, s)  q = Mul(p, g)  h = "
        "Neg(g)  y = Add(q, h)"
    )
    equal = {"a": np.ones((4, 4), "f4"), "b": np.ones((4, 4), "f4"), "g": np.ones(4, "f4")}
    other = {"a": weights(4, 4), "b": weights(4, 4, seed=1), "g": weights(4)}
    main, folder = tmp_path / "main.onnx", tmp_path / "folder.onnx"
    open_model(model(body, x="float[n,4]", **equal)).saver.save_in_two_stages(main, folder)
    assert "Transpose" not in [node.op_type for node in onnx.load(main).graph.node]
    names = [output.name for output in onnx.load(folder).graph.output]
    for parameters in (equal, other):
        original = model(body, x="float[n,4]", **parameters)
        frontier = dict(zip(names, run(folder, parameters), strict=True))
        assert_close(run(original, feeds(original)), run(main, feeds(original) | frontier))


def test_saving_the_model_does_not_count_as_saving_a_branch(open_model, path):
    workspace = open_model(path)
    workspace.step()
    workspace.save(path.with_stem("out"))
    assert workspace.presenter.status().saved
    workspace.undo()
    workspace.run_pass("remove-noops")
    workspace.save(path.with_stem("out"))
    assert not workspace.presenter.status().saved
