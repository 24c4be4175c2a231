import io
import os
import sys
import time

import pytest

from foldlight_app.cli.terminal import showing_progress, table, warn
from foldlight_passes.support.monitor import Monitor


class Terminal(io.StringIO):
    def isatty(self):
        return True

    def screen(self):
        """The lines as they look once carriage returns have overwritten them."""
        lines = []
        for written in self.getvalue().split("\n"):
            line = ""
            for part in written.split("\r"):
                line = part + line[len(part) :]
            lines.append(line.rstrip())
        return lines


def test_progress_shows_on_a_terminal_and_leaves_only_the_warnings(monkeypatch):
    terminal = Terminal()
    monkeypatch.setattr(sys, "stderr", terminal)
    monitor = Monitor()
    with showing_progress(monitor):
        time.sleep(0.11)  # the line is redrawn ten times a second at most
        monitor.report("Folding `a\x1b[2J`")
        assert terminal.screen()[0].endswith(" Folding `a\ufffd[2J`")
        warn("Mind this.")
    assert terminal.screen() == ["foldlight: warning: Mind this.", ""]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no pseudo-terminals")
def test_progress_shows_on_a_terminal_that_reports_no_size(monkeypatch):
    screen, device = os.openpty()
    with os.fdopen(screen, "rb", buffering=0) as shown, os.fdopen(device, "w") as terminal:
        monkeypatch.setattr(sys, "stderr", terminal)
        monitor = Monitor()
        with showing_progress(monitor):
            time.sleep(0.11)
            monitor.report("Folding")
        print("end", file=terminal, flush=True)
        assert b"Folding" in shown.readline()


def test_a_pipe_gets_no_progress(capsys):
    monitor = Monitor()
    with showing_progress(monitor):
        monitor.report("Folding")
    assert capsys.readouterr().err == ""


def test_a_table_sets_text_to_the_left_and_numbers_to_the_right():
    assert table([("Add", "1"), ("Softmax", "1,000")]) == ["Add          1", "Softmax  1,000"]
