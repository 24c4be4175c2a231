"""The key to a highlight."""

from __future__ import annotations

from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QFontMetricsF, QPainter, QPen

from foldlight_passes.data.view import Role, View
from foldlight_viewer.paint.marks import Marks
from foldlight_viewer.paint.painting import draw_badge
from foldlight_viewer.paint.theme import LOOKS, TITLE_PIXELS, Theme, font
from foldlight_viewer.wording import clip

_ROW = 22


class Legend:
    def __init__(self, marks: Marks, view: View) -> None:
        highlight = marks.highlight
        counts = dict(marks.legend(view))
        if highlight.regions:
            counts[Role.GROUP] = len(highlight.regions)
        self._title = clip(highlight.title, 60)
        self._rows = [(role, f"{role.value} ({count:,})") for role, count in counts.items()]
        self.width = self.height = 0.0
        if self._rows or highlight.heat:
            plain, bold = QFontMetricsF(font(TITLE_PIXELS)), QFontMetricsF(font(TITLE_PIXELS, True))
            widths = [plain.horizontalAdvance(text) + 42 for _, text in self._rows]
            self.width = max([bold.horizontalAdvance(self._title), *widths]) + 20
            self.height = _ROW * (len(self._rows) + 1) + 8

    def paint(self, painter: QPainter, theme: Theme, x: float, y: float) -> None:
        if not self.height:
            return
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(theme["border"])
        painter.setBrush(theme.tint("base", 0.95))
        painter.drawRoundedRect(QRectF(x + 0.5, y + 0.5, self.width, self.height), 6, 6)
        painter.setPen(theme["text"])
        painter.setFont(font(TITLE_PIXELS, bold=True))
        painter.drawText(QPointF(x + 10, y + 19), self._title)
        for row, (role, text) in enumerate(self._rows, 1):
            look, middle = LOOKS[role], y + 15 + row * _ROW
            painter.setPen(QPen(theme[look.colour], 2, look.line))
            painter.drawLine(QPointF(x + 10, middle), QPointF(x + 34, middle))
            draw_badge(painter, theme, role, x + 37, middle)
            painter.setPen(theme["text"])
            painter.setFont(font(TITLE_PIXELS))
            painter.drawText(QPointF(x + 52, middle + 4), text)
