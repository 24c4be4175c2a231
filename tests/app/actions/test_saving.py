"""What the window writes never replaces what it reads, and a refusal is plain to see."""

import subprocess
import sys

import numpy as np
import onnx
import pytest
from PySide6.QtWidgets import QDialog, QPlainTextEdit

from foldlight_passes.support import log
from tests.models import model


@pytest.fixture
def source(tmp_path):
    """A model whose weights have a name that a picture could have."""
    proto = model("a = Identity(x)  y = Neg(a)", x="float[999]")
    proto.graph.node[1].CopyFrom(onnx.helper.make_node("Add", ["a", "w"], ["y"]))
    proto.graph.initializer.append(onnx.numpy_helper.from_array(np.ones(999, np.float32), "w"))
    onnx.save(proto, tmp_path / "m.onnx", save_as_external_data=True, location="weights.png")
    (tmp_path / "link.png").symlink_to("m.onnx")
    return tmp_path / "m.onnx"


def contents(source):
    return source.read_bytes(), source.with_name("weights.png").read_bytes()


def test_no_export_overwrites_the_model_or_its_weights(user, source):
    before = contents(source)
    user.open(source)
    user.do("step")
    user.click("Add")
    for command in ("export_picture", "export_walkthrough", "save_history", "save_selection"):
        for name, role in (("link.png", "is the open model"), ("weights.png", "holds the weights")):
            user.save(command, name)
            assert (role in user.banner, contents(source) == before) == (True, True), command


def test_text_may_replace_its_own_file_but_not_a_lesson(user):
    text = "g (float[2] x) => (float[2] y) { y = Neg(x) }\n"
    files = {"mine.onnxtxt": text, "mine.lesson": f"# Title\n```onnx\n{text}```\n"}
    for name, content in files.items():
        (user.folder / name).write_text(content)
        user.open(user.folder / name)
        user.type("Neg", "Abs")
        assert ("Abs" in user.save("save_text", name).read_text()) == name.endswith(".onnxtxt")


@pytest.mark.parametrize("name", ["link.png", "weights.png"])
def test_a_screenshot_overwrites_neither(source, name):
    before = contents(source)
    command = [sys.executable, "-m", "foldlight_app", source, "--screenshot", source.parent / name]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (done.returncode, "open model" in done.stderr, contents(source)) == (2, True, before)


@pytest.mark.parametrize("fault", ["read-only", "needed for undo"])
def test_a_refused_save_is_shown_and_nothing_goes_on(user, source, fault):
    target = user.folder / "out.onnx"
    if fault == "read-only":
        target.touch(0o444)
    else:  # only the engine knows that the model would be saved with a data file
        target.with_name("out.onnx.data").symlink_to("weights.png")
    user.open(source)
    user.do("step")
    user.always_reply("Save Model…")
    user.answer(file_to_save=target)
    user.open("examples/4-fusion.onnxtxt")
    assert user.banner.startswith("Not saved.")
    assert (user.drawn, user.window.isWindowModified()) == (["Add"], True)


def test_errors_and_deaths_are_in_the_log_that_help_shows(user, monkeypatch):
    monkeypatch.setenv("FOLDLIGHT_HOME", str(user.folder / "logs"))
    for name in ("handlers", "level", "propagate"):
        monkeypatch.setattr(log.logger, name, getattr(log.logger, name))
    log.start([])
    user.open("examples/1-folding.onnxtxt")
    user.session.engine.command("Failing", lambda api: api.stepper.jump(position="not a number"))
    user.wait()
    assert "log file" in user.notices.pop().text
    user.kill_engine()
    user.do("show_log")
    shown = user.window.findChild(QDialog).findChild(QPlainTextEdit).toPlainText()
    assert ("TypeError" in shown, "The engine stopped (signal SIGKILL)" in shown) == (True, True)
