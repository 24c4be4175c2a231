"""Work counts as saved only while a file holds it, and a wrong model is not saved unawares."""

import numpy as np
import onnx
import pytest

from foldlight_app.widgets import dialogs
from tests.app.state.test_recovery import change_model, fold_twice, saved_ops
from tests.models import model

WRONG_RULE = '''
@rule("Relu")
def wrong(node, facts):
    """Relu(x) is not Neg(x)."""
    return replace(node, op.Neg(node.inputs[0]))
'''


def asks_on_quit(user):
    user.questions.clear()
    user.click_answers("Cancel")
    user.do("quit")
    return user.window.isVisible() and len(user.questions) == 1


def test_only_the_model_keeps_the_work_once_the_original_has_changed(user):
    fold_twice(user)
    change_model(user)
    user.click_answers("Cancel")
    user.do("reload")
    assert user.offered == ("Save Model First…", "Reload Without It")
    user.save("save_history", "steps.foldlight")
    assert "may not bring this work back" in user.notices[-1].text
    assert user.window.isWindowModified()
    assert asks_on_quit(user)
    assert user.offered == ("Save Model…", "Discard")
    user.answer(file_to_save=user.folder / "kept.onnx")
    user.press("Save Model…")
    assert saved_ops(user.folder / "kept.onnx") == ["Add", "Mul"]
    assert not user.window.isWindowModified()
    assert not asks_on_quit(user)


@pytest.mark.parametrize(
    ("command", "name", "lost"),
    [
        ("save_model", "out.onnx", "out.onnx"),
        ("save_model", "out.onnx", "out.onnx.data"),
        ("save_history", "h.foldlight", "h.foldlight"),
        ("save_history", "h.foldlight", "m.onnx"),
        ("save_history", "h.foldlight", "weights"),
    ],
)
def test_a_file_that_another_program_took_holds_nothing(user, command, name, lost):
    proto = model("a = Identity(x)  y = Neg(a)", x="float[999]")
    proto.graph.node[1].CopyFrom(onnx.helper.make_node("Add", ["a", "w"], ["y"]))
    proto.graph.initializer.append(onnx.numpy_helper.from_array(np.ones(999, np.float32), "w"))
    onnx.save(proto, user.folder / "m.onnx", save_as_external_data=True, location="weights")
    user.open(user.folder / "m.onnx")
    user.do("step")
    for _ in range(2):  # the second save changes the file, and nothing else
        user.save(command, name)
        assert not user.window.isWindowModified()
    (user.folder / lost).unlink()
    assert asks_on_quit(user)
    (user.folder / lost).write_text("something else")
    assert asks_on_quit(user)


def test_text_is_unsaved_again_once_its_file_is_replaced(user):
    user.do("new_scratchpad")
    user.type("# Add", "# Mine. Add")
    user.save("save_text", "t.onnxtxt")
    assert not user.window.isWindowModified()
    user.save("save_model", "t.onnxtxt")
    assert user.window.isWindowModified()
    assert asks_on_quit(user)
    assert "text you have typed" in user.questions[0]


@pytest.mark.parametrize("command", ["save_text", "save_model"])
def test_a_save_on_the_way_out_that_replaces_the_other_is_noticed(user, command):
    user.do("new_scratchpad")
    user.type("# Add", "# Mine. Add")
    user.do("step")
    user.save(command, "t.onnxtxt")
    user.click_answers("Save Model…" if command == "save_text" else "Save Text…", "Cancel")
    user.do("quit")
    assert (len(user.questions), user.window.isVisible()) == (2, True)


def test_a_different_model_replaces_the_original_only_when_told_to(user, monkeypatch):
    user.open(model("a = Identity(x)  y = Relu(a)", x="float[8]"))
    original = user.folder / "model.onnx"
    before = original.read_bytes()
    (user.folder / "link.onnx").symlink_to(original)
    user.load_rules("mine.py", WRONG_RULE)
    user.choose("mine")
    user.do("step", "check")
    user.click_answers("Cancel", "Cancel", "Choose Another Name…", "Replace the Original")
    user.save("save_model", "model.onnx")
    user.do("optimize")  # later steps do not clear the verdict
    user.save("save_model", "link.onnx")
    paths = [original, user.folder / "other.onnx"]
    monkeypatch.setattr(dialogs, "file_to_save", lambda *_: paths.pop(0))
    user.do("save_model")
    assert (original.read_bytes(), saved_ops(user.folder / "other.onnx")) == (before, ["Neg"])
    assert saved_ops(user.save("save_model", "model.onnx")) == ["Neg"]
    assert ["outputs at step 1 differ" in question for question in user.questions] == [True] * 4
    user.do("undo", "undo")
    assert saved_ops(user.save("save_model", "model.onnx")) == ["Identity", "Relu"]
    assert len(user.questions) == 4
