"""The size of the window on its screen."""

from __future__ import annotations

from PySide6.QtCore import QByteArray, QSize, Qt
from PySide6.QtWidgets import QWidget

_DEFAULT_SIZE = QSize(1600, 1000)
_LEAST_PICTURE_SIZE = QSize(1280, 720)
# The title bar and the borders. Their true size is known only once the window is shown.
_FRAME = QSize(16, 48)


def fit_to_screen(window: QWidget, saved: QByteArray) -> None:
    """Give the window its saved or default size, or maximize it if the screen is too small."""
    if not window.restoreGeometry(saved):
        window.resize(_DEFAULT_SIZE)
    screen = window.screen().availableGeometry()
    room = screen.size() - _FRAME
    if window.width() > screen.width() or window.height() > room.height():
        window.resize(window.size().boundedTo(room))
        window.setWindowState(Qt.WindowState.WindowMaximized)


def size_for_picture(window: QWidget) -> None:
    """A screenshot has no frame, and a screen that is not real must not make it small."""
    screen = window.screen().availableSize()
    window.setWindowState(Qt.WindowState.WindowNoState)
    window.resize(_DEFAULT_SIZE.boundedTo(screen.expandedTo(_LEAST_PICTURE_SIZE)))
