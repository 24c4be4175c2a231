"""The real window outside pytest, for benchmarks and pictures."""

import contextlib
import tempfile
from pathlib import Path

from PySide6.QtCore import QEventLoop, QTimer
from PySide6.QtWidgets import QApplication

from foldlight_app.engine.link import EngineLink
from foldlight_app.window.launch import Start, make_window, prepare
from foldlight_app.workers.placer import DotPlacer


def action_named(window, name):
    """The menu entry of the command whose method has this name."""
    (action,) = [a for method, a in window.commands.actions.items() if method.__name__ == name]
    return action


def pause(seconds):
    loop = QEventLoop()
    QTimer.singleShot(int(seconds * 1000), loop.quit)
    loop.exec()


def settle(window):
    pause(0.02)
    while not window.quiet:
        pause(0.02)


@contextlib.contextmanager
def opened(model=None, size=(1600, 1000)):
    prepare(QApplication.instance() or QApplication([]))
    with tempfile.TemporaryDirectory() as home:
        window = make_window(EngineLink(), DotPlacer(), Start(model), Path(home))
        window.resize(*size)
        try:
            settle(window)
            yield window
        finally:
            window.close_now()
