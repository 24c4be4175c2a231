"""Steps and typed text survive a reload, a full disk, and the death of the engine or the window."""

import shutil
from pathlib import Path

import onnx
import psutil
import pytest

from foldlight_passes.formats import history_file
from tests.models import model

FIXTURES = Path(__file__).parents[2] / "fixtures"
TWO_FOLDS = "j = Neg(1.0)  k = Abs(2.0)  t = Add(x, j)  y = Mul(t, k)"
ONE_FOLD = "j = Neg(1.0)  t = Add(x, j)  y = Sin(t)"


def saved_steps(path):
    return sum(len(entry.steps) for entry in history_file.read(path).entries)


def saved_ops(path):
    return [node.op_type for node in onnx.load(path).graph.node if node.op_type != "Constant"]


def fold_twice(user):
    user.open(model(TWO_FOLDS, x="float[2]"))
    user.do("step", "step")
    assert user.drawn == ["Add", "Mul"]


def change_model(user):
    onnx.save(model(ONE_FOLD, x="float[2]"), user.folder / "model.onnx")


def fill_disk(user):
    """From now on the engine can make files, but can write nothing into them."""
    if not hasattr(psutil, "RLIMIT_FSIZE"):
        pytest.skip("needs a limit on the size of files")
    psutil.Process(user.session.engine.link.process.pid).rlimit(psutil.RLIMIT_FSIZE, (0, 0))


def restart(user, start_user):
    user.crash()
    user = start_user()
    user.window.restoring.offer()
    user.wait()
    return user


def test_reload_asks_before_it_drops_a_step(user):
    fold_twice(user)
    change_model(user)
    user.reply("", "Save Model First…", "Save Model First…")
    user.do("reload")
    assert "1 of the 2 steps no longer applies" in user.questions[0]
    assert (user.drawn, saved_steps(user.window.recovery.path)) == (["Add", "Mul"], 2)
    user.answer(file_to_save=user.folder / "missing" / "kept.onnx")
    user.do("reload")
    assert (user.drawn, "Not saved" in user.banner) == (["Add", "Mul"], True)
    kept = user.save("reload", "kept.onnx")
    assert (user.drawn, saved_ops(kept)) == (["Add", "Sin"], ["Add", "Mul"])
    assert "Reloaded without 1 step" in user.banner


def test_reload_counts_the_steps_of_branches(user):
    fold_twice(user)
    user.do("undo")
    user.click("Add")
    user.do("protect")
    change_model(user)
    user.reply("")
    user.do("reload")
    assert "1 of the 3 steps" in user.questions[0]


def test_opening_a_history_asks_before_it_drops_a_step(user):
    fold_twice(user)
    history = user.save("save_history", "steps.foldlight")
    change_model(user)
    user.reply("Discard", "", "Discard", "Open Without It")  # no file holds the open steps now
    user.open(history)
    assert user.drawn == ["Add", "Mul"]
    user.open(history)
    assert (user.drawn, saved_steps(history)) == (["Add", "Sin"], 2)


def test_restore_asks_before_it_drops_a_step(start_user):
    fold_twice(user := start_user())
    user = restart(user, start_user)
    change_model(user)
    user.reply("", "Save History First…")
    user.press("Restore")
    assert (user.session.source, "not restored yet" in user.banner) == (None, True)
    user.answer(file_to_save=user.folder / "kept.foldlight")
    user.press("Restore")
    assert (user.drawn, saved_steps(user.folder / "kept.foldlight")) == (["Add", "Sin"], 2)
    assert user.window.recovery.abandoned() is None


def test_a_full_disk_never_brings_back_the_model_before(start_user):
    user = start_user()
    user.open("examples/4-fusion.onnxtxt")
    user.do("step")
    fill_disk(user)
    user.open(model("a = Identity(x)  b = Identity(a)  y = Neg(b)", x="float[2]"))
    user.do("step", "step", "undo", "reload")
    assert user.drawn == ["Identity", "Neg"]
    assert sum("recovery file" in notice.text for notice in user.notices) == 1
    assert user.window.sticky_banner.isVisible()
    assert user.window.recovery.path.read_bytes() == b""
    user.kill_engine()
    user.do("redo")
    assert user.drawn == ["Neg"]


def test_a_stale_file_is_not_offered_after_a_crash(start_user):
    fold_twice(user := start_user())
    fill_disk(user)
    user.open("examples/4-fusion.onnxtxt")
    user = restart(user, start_user)
    assert user.notices == []


def test_steps_that_a_new_engine_cannot_replay_are_set_aside(start_user):
    fold_twice(user := start_user())
    change_model(user)
    user.kill_engine()
    assert user.drawn == ["Add", "Sin"]
    assert any("1 of the 2 steps" in notice.text for notice in user.notices)
    own = user.window.recovery.path
    (aside,) = set(own.parent.glob("*.foldlight")) - {own}
    assert saved_steps(aside) == 2
    assert user.window.recovery.abandoned() is None  # it is locked, so no other window takes it
    user.reply("", "Save Full History…", "")
    assert not user.window.close()
    user.answer(file_to_save=user.folder / "full.foldlight")
    assert not user.window.close()
    assert saved_steps(user.folder / "full.foldlight") == 2
    assert not aside.exists()


def test_the_history_outlives_an_engine_that_cannot_open_the_model_again(user):
    fold_twice(user)
    moved = (user.folder / "model.onnx").rename(user.folder / "moved.onnx")
    user.kill_engine()
    assert "could not be opened again" in user.banner
    assert saved_steps(user.save("save_history", "kept.foldlight")) == 2
    moved.rename(user.folder / "model.onnx")
    user.do("reload", "undo")
    assert user.drawn == ["Abs", "Add", "Mul"]


def test_a_new_engine_needs_no_new_temporary_folder(user, monkeypatch):
    fold_twice(user)
    monkeypatch.setattr("tempfile.tempdir", str(user.folder / "missing"))
    user.kill_engine()
    user.do("undo")
    assert user.drawn == ["Abs", "Add", "Mul"]


def test_a_faulty_model_comes_back_too(user):
    user.open(model("a = Neg(y)  y = Abs(a)", outputs="float[2] y"))
    user.kill_engine()
    assert "history are kept" in user.banner


# Typed text


@pytest.mark.parametrize(
    "source", ["examples/1-folding.onnxtxt", "lessons/04-common-subexpressions.lesson"]
)
def test_text_that_does_not_parse_survives_the_engine(user, source):
    user.open(source)
    user.do("edit_text")
    user.type("=>", "=> (((")
    text, drawn, title = user.text, user.drawn, user.window.windowTitle()
    user.kill_engine()
    assert (user.text, user.drawn, user.window.windowTitle()) == (text, drawn, title)
    assert (user.window.scratchpad.isVisible(), user.window.isWindowModified()) == (True, True)
    assert user.window.lesson.isVisible() == source.endswith(".lesson")


@pytest.mark.parametrize(("typed", "steps"), [("Conv(x, w) # mine", 1), ("Conv(x, # mine", 0)])
def test_text_survives_the_window_and_is_still_unsaved(start_user, typed, steps):
    user = start_user()
    user.do("new_scratchpad")
    user.type("Conv(x, w)", typed)
    user.do(*["step"] * steps)
    text = user.text
    user = restart(user, start_user)
    user.press("Restore")
    assert (user.text, user.session.status.position) == (text, steps)
    assert ("last text that parsed" in user.window.scratchpad.message.text()) == (not steps)
    user.reply("")
    assert not user.window.close()
    assert "text you have typed" in user.questions[0]
    user = restart(user, start_user)
    user.press("Restore")
    assert user.text == text


def test_text_can_be_restored_without_the_file_that_it_came_from(start_user):
    user = start_user()
    user.open(path := Path(shutil.copy(FIXTURES / "history-1.onnxtxt", user.folder)))
    user.type("Neg(one)", "Neg(((")
    text = user.text
    path.unlink()
    user = restart(user, start_user)
    user.press("Restore")
    user.press("Restore Only the Text")
    assert user.text == text


def test_saving_the_text_does_not_answer_for_the_steps(user):
    user.do("new_scratchpad")
    user.type("Conv(x, w)", "Conv(x, w) # mine")
    user.do("step")
    user.answer(file_to_save=user.folder / "mine.onnxtxt")
    user.reply("Save Text…", "")
    user.open("examples/1-folding.onnxtxt")
    assert (user.questions[1], user.drawn) == ("The steps you have made will be lost.", ["Conv"])


@pytest.mark.parametrize("typed", ["Abs(a)", "Abs(a"])
def test_turning_a_page_asks_about_edited_text(user, typed):
    user.open("lessons/04-common-subexpressions.lesson")
    user.do("edit_text")
    lesson, original = user.window.lesson, user.text
    user.type("Neg(a)", typed)
    edited = user.text
    user.answer(file_to_save=user.folder / "mine.onnxtxt")
    user.reply("", "Discard", "Save Text…")
    for page, text in ((0, edited), (1, original)):
        lesson.next.click()
        user.wait()
        assert (lesson.shown.number, user.text) == (page, text)
    user.type("Neg(a)", typed)
    lesson.next.click()
    user.wait()
    assert (lesson.shown.number, (user.folder / "mine.onnxtxt").read_text()) == (2, edited)


def test_reload_asks_about_edited_text(user):
    user.open("examples/1-folding.onnxtxt")
    user.type("=>", "=> (((")
    user.reply("")
    user.do("reload")
    assert "(((" in user.text


@pytest.mark.parametrize("kind", ["model", "text"])
def test_recovery_files_of_the_first_release_open(user, kind):
    shutil.copy(FIXTURES / "history-1.onnxtxt", user.folder)
    left = shutil.copy(FIXTURES / f"recovery-1-{kind}.foldlight", user.folder / "home" / "recovery")
    steps = saved_steps(Path(left))
    user.window.restoring.offer()
    user.wait()
    user.reply()
    user.press("Restore")
    assert (user.banner, user.session.status.position) == ("Restored the work.", steps)
    assert user.window.scratchpad.modified == ("# my own line" in user.text) == (kind == "text")
