"""Arguments mean what they say, and work counts as saved only while a file holds it."""

from pathlib import Path

import numpy as np
import onnx
import pytest

from foldlight_passes import FoldlightError
from tests.models import model, ops

ALL = ["Identity", "Neg", "Add"]


@pytest.fixture
def workspace(open_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    proto = model("t = Identity(x)  k = Neg(2.0)  y = Add(t, k)", x="float[2]")
    onnx.save(proto, tmp_path / "m.onnx")
    return open_model(tmp_path / "m.onnx")


@pytest.mark.parametrize(
    ("passes", "left"),
    [
        ([], ALL),
        ((), ALL),
        ("", ALL),
        ("remove-noops", ["Neg", "Add"]),
        ("remove-noops, fold-constants", ["Add"]),
        ("all", ["Add"]),
        (None, ["Add"]),
    ],
)
def test_optimize_runs_the_passes_that_it_is_given(workspace, passes, left):
    workspace.optimize(passes)
    assert ops(workspace) == left


@pytest.mark.parametrize(
    "names", ["remove-noops,fold-constants", " remove-noops , fold-constants,"]
)
def test_a_list_disables_each_name(workspace, names):
    workspace.set("disable", names)
    workspace.optimize()
    assert ops(workspace) == ALL


def test_values_that_are_not_text(workspace):
    for value in (True, False):
        workspace.set("fold-quantized", value)
        assert workspace.stepper.model.options.fold_quantized is value
    workspace.set("max-growth", np.int64(3))
    workspace.save_history("h.foldlight")
    assert workspace.stepper.model.options.max_growth == 3
    assert workspace.replay("h.foldlight") == []


@pytest.mark.parametrize(
    ("option", "value"),
    [
        ("pin", 3),
        ("target", True),
        ("disable", False),
        ("disable", ","),
        ("disable", "remove-noops,nothing"),
        ("max-growth", True),
        ("max-growth", -1),
        ("fold-quantized", None),
        ("fold-quantized", 3),
        ("protect", ["y"]),
        (3, "x"),
    ],
)
def test_a_value_that_means_nothing_is_refused(workspace, option, value):
    with pytest.raises(FoldlightError):
        workspace.set(option, value)
    assert workspace.position == 0


ACTIONS = {
    "optimize": lambda w: w.optimize(),
    "step": lambda w: w.step(),
    "undo": lambda w: w.undo(),
    "redo": lambda w: w.redo(),
    "note": lambda w: w.saver.annotate(1, "Why?"),
    "save": lambda w: w.save("out.onnx"),
    "save-another": lambda w: w.save("another.onnx"),
    "save-in-place": lambda w: w.save("m.onnx"),
    "history": lambda w: w.save_history("h.foldlight"),
    "save-over-history": lambda w: w.save("h.foldlight"),
    "split-over-save": lambda w: w.saver.save_in_two_stages(Path("out.onnx"), Path("folder.onnx")),
    "replay": lambda w: w.replay("h.foldlight"),
    "lose-original": lambda w: Path("m.onnx").write_text("other"),
    "lose-save": lambda w: Path("out.onnx").unlink(),
    "lose-history": lambda w: Path("h.foldlight").write_text("other"),
    "restored": lambda w: w.saver.saved_work.changed(),
}


@pytest.mark.parametrize(
    ("actions", "saved"),
    [
        ("optimize", False),
        ("optimize save", True),
        ("optimize undo save", True),
        ("optimize undo save redo", False),
        ("optimize undo save redo undo", True),
        ("optimize save undo", True),
        ("optimize save undo redo", True),
        ("optimize save undo save redo", False),
        ("optimize save undo save-another redo", True),
        ("step step save undo", False),
        ("optimize save-in-place undo", False),
        ("optimize save note", False),
        ("optimize note save", False),
        ("optimize note history", True),
        ("optimize history note", False),
        ("step step history undo", True),
        ("optimize history undo save redo", True),
        ("optimize note history save-in-place", False),
        ("optimize note history save-over-history", False),
        ("optimize save split-over-save", False),
        ("history optimize replay", False),
        ("optimize history restored", False),
        ("optimize save restored", False),
        ("lose-original", True),
        ("optimize lose-original history", False),
        ("optimize history lose-original", False),
        ("optimize lose-original save", True),
        ("optimize save lose-original undo", False),
        ("optimize save lose-save", False),
        ("optimize save lose-save save", True),
        ("optimize save save-another lose-save", True),
        ("optimize history lose-history", False),
        ("save-in-place optimize history", True),
    ],
)
def test_work_is_saved_only_while_a_file_holds_it(workspace, actions, saved):
    for action in actions.split():
        ACTIONS[action](workspace)
    assert workspace.saver.saved_work.holders.hold_the_work is saved
    if "lose" not in actions:  # a status does not look at the disk
        assert workspace.presenter.status().saved is saved
