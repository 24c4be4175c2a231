"""The key to a highlight: its title, and a row for each role that it uses."""

from __future__ import annotations

from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QFontMetricsF, QPainter, QPen

from foldlight_passes.data.view import Role, View
from foldlight_viewer.paint.highlights import paint_badge
from foldlight_viewer.paint.marks import Marks
from foldlight_viewer.paint.surface import ANTIALIASING
from foldlight_viewer.paint.theme import LOOKS, TITLE_PIXELS, Theme, font
from foldlight_viewer.wording import clip

_LONGEST_TITLE = 60  # in characters

_PADDING = 10
_ROW_HEIGHT = 22
_FIRST_MIDDLE = 15  # from the top to the middle of the title's row
_MIDDLE_TO_BASELINE = 4

# A row has a sample of the role's line, then its badge, then its text. These count from the left.
_SAMPLE_END = 34
_BADGE_CENTRE = 37
_TEXT_START = 52


class Legend:
    """The key to one highlight. A canvas or a Picture keeps one. If empty, it has no size."""

    def __init__(self, marks: Marks, view: View) -> None:
        highlight = marks.highlight
        counts = marks.role_counts(view)
        if highlight.regions:
            counts[Role.GROUP] = len(highlight.regions)
        self._title = clip(highlight.title, _LONGEST_TITLE)
        self._rows = {role: f"{role.value} ({count:,})" for role, count in counts.items()}
        self.width = 0.0
        self.height = 0.0
        if self._rows or highlight.heat:
            self.width = self._right_of_texts() + _PADDING
            self.height = _ROW_HEIGHT * (len(self._rows) + 1) + 8

    def _right_of_texts(self) -> float:
        plain = QFontMetricsF(font(TITLE_PIXELS))
        bold = QFontMetricsF(font(TITLE_PIXELS, bold=True))
        rights = [_TEXT_START + plain.horizontalAdvance(text) for text in self._rows.values()]
        return max([_PADDING + bold.horizontalAdvance(self._title), *rights])

    def paint(self, painter: QPainter, theme: Theme, x: float, y: float) -> None:
        """Paint it with its top left corner at a point."""
        if not self.height:
            return
        painter.setRenderHint(ANTIALIASING)
        painter.setPen(theme["border"])
        painter.setBrush(theme.tint("base", 0.95))
        # The half pixel keeps the border sharp.
        painter.drawRoundedRect(QRectF(x + 0.5, y + 0.5, self.width, self.height), 6, 6)

        middle = y + _FIRST_MIDDLE
        painter.setPen(theme["text"])
        painter.setFont(font(TITLE_PIXELS, bold=True))
        painter.drawText(QPointF(x + _PADDING, middle + _MIDDLE_TO_BASELINE), self._title)
        for role, text in self._rows.items():
            middle += _ROW_HEIGHT
            look = LOOKS[role]
            painter.setPen(QPen(theme[look.colour], 2, look.line))
            painter.drawLine(QPointF(x + _PADDING, middle), QPointF(x + _SAMPLE_END, middle))
            paint_badge(painter, theme, role, centre=(x + _BADGE_CENTRE, middle))
            painter.setPen(theme["text"])
            painter.setFont(font(TITLE_PIXELS))
            painter.drawText(QPointF(x + _TEXT_START, middle + _MIDDLE_TO_BASELINE), text)
