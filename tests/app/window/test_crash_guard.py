"""A fault of ours gives a sentence and an entry in the log, and never a bare traceback."""

import json
import os
import subprocess
import sys

import pytest

from foldlight_app.cli import main
from foldlight_passes import FoldlightError, Workspace
from foldlight_passes.support import log
from foldlight_resources import ROOT

# The window installs its handler in a process of its own, where pytest-qt has none.
WINDOW_WITH_A_FAULT = """
import json, sys
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication, QMainWindow, QPlainTextEdit, QPushButton
from foldlight_app.cli import main

def faulty_slot():
    QTimer.singleShot(0, look)
    raise KeyError("planted")

def look():
    (window,) = [w for w in QApplication.topLevelWidgets() if isinstance(w, QMainWindow)]
    try:
        banner = window.banner
        buttons = {b.text(): b for b in banner.findChildren(QPushButton)}
        buttons["Show Report"].click()
        seen = {
            "visible": banner.isVisible(),
            "text": banner.text.text(),
            "buttons": sorted(buttons),
            "report": banner.findChild(QPlainTextEdit).toPlainText(),
        }
        print(json.dumps(seen))
    finally:
        window.close()
        QApplication.exit()

def run_with_a_fault(*_, run=QApplication.exec):
    QTimer.singleShot(0, faulty_slot)
    return run()

QApplication.exec = run_with_a_fault
sys.exit(main())
"""


def test_the_window_reports_an_uncaught_exception_and_stays_up(tmp_path):
    ended = subprocess.run(
        [sys.executable, "-c", WINDOW_WITH_A_FAULT],
        env=os.environ | {"FOLDLIGHT_HOME": str(tmp_path), "QT_QPA_PLATFORM": "offscreen"},
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert (ended.returncode, "Traceback" in ended.stderr) == (0, False), ended.stderr
    seen = json.loads(ended.stdout)
    assert (seen["visible"], seen["buttons"]) == (True, ["Dismiss", "Show Log", "Show Report"])
    assert "unexpected error: KeyError('planted')" in seen["text"]
    for text in (seen["report"], (tmp_path / "foldlight.log").read_text(encoding="utf-8")):
        assert "in faulty_slot\n" in text
        assert "KeyError: 'planted'" in text


@pytest.fixture
def optimize_raising(tmp_path, monkeypatch, capsys):
    """Runs a command whose work raises. Gives the exit code, the lines of stderr and the log."""
    monkeypatch.setenv("FOLDLIGHT_HOME", str(tmp_path))
    monkeypatch.setattr(log.logger, "handlers", [])

    def run(error):
        def faulty_work(*_, **__):
            raise error

        monkeypatch.setattr(Workspace, "optimize", faulty_work)
        output = tmp_path / "out.onnx"
        code = main(["optimize", str(ROOT / "examples/1-folding.onnxtxt"), "-o", str(output)])
        assert not output.exists()
        logged = log.log_path().read_text(encoding="utf-8")
        return code, capsys.readouterr().err.splitlines(), logged

    return run


def test_the_command_line_names_a_fault_and_the_log_that_has_its_traceback(optimize_raising):
    code, (line,), logged = optimize_raising(KeyError("planted"))
    assert code == 2
    assert "Unexpected error (KeyError: 'planted')" in line
    assert str(log.log_path()) in line
    assert "in faulty_work\n" in logged


def test_a_long_message_is_cut_to_one_line_and_is_whole_in_the_log(optimize_raising):
    message = "first\n" + "x" * 5000
    _, (line,), logged = optimize_raising(ValueError(message))
    assert "ValueError: first" in line
    assert "x" * 200 not in line
    assert message in logged


@pytest.mark.parametrize(
    ("error", "code", "lines", "traceback_logged"),
    [
        (FoldlightError("The disk is full."), 2, ["foldlight: The disk is full."], False),
        (MemoryError(), 2, ["foldlight: There is not enough memory."], True),
        (KeyboardInterrupt(), 130, [], False),
    ],
    ids=["refusal", "memory", "interrupt"],
)
def test_what_is_no_fault_asks_for_no_report(
    optimize_raising, error, code, lines, traceback_logged
):
    found_code, found_lines, logged = optimize_raising(error)
    assert (found_code, found_lines) == (code, lines)
    assert ("Traceback" in logged) == traceback_logged
