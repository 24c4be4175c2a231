"""Dims the graph while it is not that of the text."""

from __future__ import annotations

from PySide6.QtCore import QMargins, Qt
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from foldlight_app.state.notices import Tone
from foldlight_app.state.session import Session
from foldlight_app.widgets.layouts import column

_NOTE = "Out of date: the text does not parse"
_AROUND_NOTE = QMargins(10, 5, 10, 5)
_DISTANCE = 16  # of the note from the edges


class Veil(QWidget):
    """Lies over the canvas, which owns it. The mouse still reaches the graph."""

    def __init__(self, session: Session, canvas: QWidget) -> None:
        super().__init__()
        self._session = session
        self.setAccessibleName(_NOTE)
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        canvas.setLayout(column(self))
        self.hide()
        session.staleness_changed.connect(self._follow)

    def _follow(self) -> None:
        self.setVisible(self._session.is_stale)

    def paintEvent(self, event: QPaintEvent) -> None:
        theme = self._session.theme
        flags = Qt.AlignmentFlag.AlignHCenter | Qt.AlignmentFlag.AlignTop | Qt.TextFlag.TextWordWrap
        room = self.rect().adjusted(_DISTANCE, _DISTANCE, -_DISTANCE, 0)
        note = self.fontMetrics().boundingRect(room, flags, _NOTE)
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), theme.tint("canvas", 0.68))
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(theme[Tone.WARNING])
            painter.setBrush(theme["base"])
            painter.drawRoundedRect(note.marginsAdded(_AROUND_NOTE), 4, 4)
            painter.drawText(room, flags, _NOTE)
