"""Starts Qt and the window."""

from __future__ import annotations

import gc
import signal
import sys
import traceback
from pathlib import Path
from types import TracebackType
from typing import NamedTuple

from PySide6.QtCore import QBuffer, QTimer, qInstallMessageHandler
from PySide6.QtWidgets import QApplication

from foldlight_app.engine.client import Engine
from foldlight_app.engine.link import Link
from foldlight_app.engine.messages import ANY_LOSS, Unexpected
from foldlight_app.state.session import Notice, Session
from foldlight_app.window.main_window import MainWindow
from foldlight_app.workers.placer import DotPlacer
from foldlight_passes.support import log
from foldlight_passes.support.errors import FoldlightError
from foldlight_passes.support.files import atomic_write
from foldlight_passes.support.guard import Protected


class Start(NamedTuple):
    model: Path | None = None
    screenshot: Path | None = None
    device: str = "cpu"
    rules: tuple[Path, ...] = ()


def make_window(link: Link, placer: DotPlacer, start: Start, home: Path) -> MainWindow:
    session = Session(Engine(link), placer)
    session.run_options = session.run_options._replace(device=start.device)

    window = MainWindow(session, home, [path.absolute() for path in start.rules])
    if start.model:
        # Nobody is there to be asked during a screenshot.
        window.files.open(start.model, allowed_loss=ANY_LOSS if start.screenshot else 0)
    window.show()
    return window


def _photograph(window: MainWindow, path: Path, has_model: bool) -> None:
    """Once the graph is drawn. A file that does not open is an error here, not a banner."""
    notices: list[Notice] = []
    window.session.noticed.connect(notices.append)

    def look() -> None:
        failed = any(notice.tone == "bad" for notice in notices)
        if failed or not has_model or window.stage.canvas.scene.bounds.height or window.quiet:
            QApplication.exit()

    timer = QTimer(interval=10)
    timer.timeout.connect(look)
    timer.start()
    QApplication.exec()
    timer.stop()
    try:
        if failure := next((notice for notice in notices if notice.tone == "bad"), None):
            raise FoldlightError(failure.text)
        window.session.protected.check(path)  # only now are the weights known
        window.stage.minimap.redraw()
        buffer = QBuffer()
        window.grab().save(buffer, "PNG", 80)
        with atomic_write(path, durable=False) as file:
            file.write(buffer.data().data())
    finally:
        window.close_now()


def prepare(application: QApplication) -> None:
    sys.setswitchinterval(0.001)  # painting must not wait long for the layout's thread
    # A full collection would stall the window for as long as a scene is large; it has no cycles.
    gc.set_threshold(10_000, 4, 1_000_000)
    application.setStyle("Fusion")
    application.setApplicationDisplayName("Foldlight")


def run(link: Link, placer: DotPlacer, start: Start) -> int:
    if start.screenshot:
        Protected(model=start.model).also(*start.rules).check(start.screenshot)
        qInstallMessageHandler(lambda *_: None)  # the offscreen platform complains of what it lacks
    prepare(application := QApplication(["foldlight"]))
    # A screenshot neither reads nor changes what the user has set up.
    window = make_window(link, placer, start, link.scratch if start.screenshot else log.home())
    if start.screenshot:
        _photograph(window, start.screenshot, start.model is not None)
        return 0

    def report(
        kind: type[BaseException], error: BaseException, trace: TracebackType | None
    ) -> None:
        window.session.complain(
            Unexpected(repr(error), "".join(traceback.format_exception(kind, error, trace)))
        )

    sys.excepthook = report
    for ending in (signal.SIGINT, signal.SIGTERM):  # the engine cleans up; the work can be restored
        signal.signal(ending, signal.SIG_DFL)
    window.files.offer_recovery()
    return application.exec()
