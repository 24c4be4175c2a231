"""Starts Qt and the window."""

from __future__ import annotations

import gc
import signal
import sys
import traceback
from pathlib import Path
from types import TracebackType
from typing import NamedTuple

from PySide6.QtCore import QStandardPaths, qInstallMessageHandler
from PySide6.QtWidgets import QApplication

from foldlight_app.engine.client import Engine
from foldlight_app.engine.link import EngineLink
from foldlight_app.engine.messages import ANY_LOSS, Unexpected
from foldlight_app.state.session import Session
from foldlight_app.window.fitting import size_for_picture
from foldlight_app.window.main_window import MainWindow
from foldlight_app.window.screenshot import save_screenshot
from foldlight_app.workers.placer import DotPlacer
from foldlight_passes.support import log
from foldlight_passes.support.guard import Protected


class Start(NamedTuple):
    """What the command line asks of the window."""

    model: Path | None = None
    screenshot: Path | None = None
    device: str = "cpu"
    rules: tuple[Path, ...] = ()


def run(link: EngineLink, placer: DotPlacer, start: Start) -> int:
    """Show the window until the user closes it, or take its screenshot. Gives the exit code."""
    if start.screenshot:
        _run_for_screenshot(link, placer, start, start.screenshot)
        return 0
    application = QApplication(["foldlight"])
    prepare(application)
    window = make_window(link, placer, start, log.home())
    _report_uncaught_errors(window.session)
    # These end the process at once. The engine then cleans up, and the work can be restored.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    window.restoring.offer()
    return application.exec()


def _run_for_screenshot(link: EngineLink, placer: DotPlacer, start: Start, path: Path) -> None:
    Protected(model=start.model).also(*start.rules).check(path)
    qInstallMessageHandler(lambda *_: None)  # the offscreen platform warns of what it lacks
    application = QApplication(["foldlight"])
    prepare(application)
    # With a temporary home, it neither reads nor changes the user's settings.
    window = make_window(link, placer, start, home=link.scratch)
    try:
        save_screenshot(window, path, has_model=start.model is not None)
    finally:
        window.close_now()


def prepare(application: QApplication) -> None:
    """Set up Python and Qt for the window."""
    sys.setswitchinterval(0.001)  # painting must not wait long for the layout's thread
    # A full garbage collection of a large scene would stall the window, and scenes have no cycles.
    gc.set_threshold(10_000, 4, 1_000_000)
    application.setStyle("Fusion")
    application.setApplicationDisplayName("Foldlight")
    # Wayland finds the icon by this name, and complains if `foldlight desktop` has not been run.
    menu = QStandardPaths.StandardLocation.ApplicationsLocation
    if QStandardPaths.locate(menu, "foldlight.desktop"):
        application.setDesktopFileName("foldlight")


def make_window(link: EngineLink, placer: DotPlacer, start: Start, home: Path) -> MainWindow:
    """Build and show the window, and start opening its model."""
    session = Session(Engine(link), placer)
    session.set_run_options(session.run_options._replace(device=start.device))
    window = MainWindow(session, home, [path.absolute() for path in start.rules])
    if start.screenshot or QApplication.platformName() == "offscreen":
        size_for_picture(window)
    if start.model:
        # During a screenshot nobody is there to answer a question.
        window.opening.open(start.model, allowed_loss=ANY_LOSS if start.screenshot else 0)
    window.show()
    return window


def _report_uncaught_errors(session: Session) -> None:
    """Have a fault of ours shown in the banner, so that the window stays up."""

    def report(
        kind: type[BaseException], error: BaseException, trace: TracebackType | None
    ) -> None:
        lines = traceback.format_exception(kind, error, trace)
        session.report_error(Unexpected(repr(error), "".join(lines)))

    sys.excepthook = report
