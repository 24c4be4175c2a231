"""Takes the picture for `--screenshot`."""

from __future__ import annotations

from pathlib import Path

from PySide6.QtCore import QBuffer, QTimer
from PySide6.QtWidgets import QApplication

from foldlight_app.state.notices import Notice, Tone
from foldlight_app.window.main_window import MainWindow
from foldlight_passes.support.errors import FoldlightError
from foldlight_passes.support.files import atomic_write


def save_screenshot(window: MainWindow, path: Path, has_model: bool) -> None:
    """Wait until the graph is drawn, and save the window as a PNG.

    Nobody reads the banner here, so a model that does not open raises an error.
    """
    failures: list[str] = []

    def note_failure(notice: Notice) -> None:
        if notice.tone is Tone.BAD:
            failures.append(notice.text)

    def stop_if_ready() -> None:
        is_drawn = window.graph.canvas.scene.bounds.height > 0
        if failures or not has_model or is_drawn or window.quiet:
            QApplication.exit()

    window.session.noticed.connect(note_failure)
    timer = QTimer(interval=10)
    timer.timeout.connect(stop_if_ready)
    timer.start()
    QApplication.exec()
    timer.stop()
    if failures:
        raise FoldlightError(failures[0])
    window.session.protected.check(path)  # only now are the files of the weights known
    window.graph.minimap.redraw()
    buffer = QBuffer()
    window.grab().save(buffer, "PNG", quality=80)
    with atomic_write(path, durable=False) as file:
        file.write(buffer.data().data())
