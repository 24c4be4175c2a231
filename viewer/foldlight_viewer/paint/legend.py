"""The legend: entries that flow in rows, in a strip of their own, so that they cover nothing.

legend_entries.py says what is listed.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QFontMetricsF, QPainter

from foldlight_passes.data.view import Role
from foldlight_viewer.paint.surface import ANTIALIASING
from foldlight_viewer.paint.theme import TITLE_PIXELS, Theme, font

ROW_HEIGHT = 22
PADDING = 4  # above the first row, and below the last

_SIDE_PADDING = 10
_ENTRY_GAP = 18
_PIECE_GAP = 6  # between the sample, the term and the text of one entry
_SAMPLE_HEIGHT = 14
_BASELINE = 15.5

Sample = Callable[[QPainter, Theme, QRectF], None]  # paints a small picture into a rectangle


class Entry(NamedTuple):
    """One item of the legend. It reads: sample, term, text. Any of them may be left out."""

    text: str = ""
    term: str = ""  # in bold: a heading, or a symbol that the text explains
    sample: Sample | None = None
    sample_width: float = 26
    is_muted: bool = False
    longest_text: str = ""  # it keeps room for this, if its text changes
    tip: str = ""
    role: Role | None = None  # a click goes to the next mark of this role
    goal: int = 0  # a click goes to this node


class Legend:
    """Entries laid out at some width. A legend bar or a Picture keeps one. If empty, it is flat."""

    def __init__(self, entries: Sequence[Entry], width: float) -> None:
        self.cells: list[tuple[Entry, QRectF]] = []
        self.rows = 0
        room = width - 2 * _SIDE_PADDING
        used = 0.0
        for entry in entries:
            entry_width = min(_width_of(entry), room)
            if not self.rows or used + entry_width > room:
                self.rows += 1
                used = 0
            top = PADDING + (self.rows - 1) * ROW_HEIGHT
            self.cells.append((entry, QRectF(_SIDE_PADDING + used, top, entry_width, ROW_HEIGHT)))
            used += entry_width + _ENTRY_GAP

    @property
    def height(self) -> int:
        return self.rows * ROW_HEIGHT + 2 * PADDING if self.rows else 0

    def entry_at(self, point: QPointF) -> Entry | None:
        """Find the entry at a point, which counts from the legend's top left corner."""
        return next((entry for entry, cell in self.cells if cell.contains(point)), None)

    def paint(self, painter: QPainter, theme: Theme) -> None:
        """Paint it with its top left corner at the painter's origin."""
        painter.setRenderHint(ANTIALIASING)
        for entry, cell in self.cells:
            _paint_entry(painter, theme, entry, cell)


def least_width(entries: Sequence[Entry]) -> float:
    """Give the width at which no entry has to be shortened."""
    return max(map(_width_of, entries), default=0) + 2 * _SIDE_PADDING


def _text_width(text: str, bold: bool = False) -> float:
    return QFontMetricsF(font(TITLE_PIXELS, bold)).horizontalAdvance(text)


def _width_of(entry: Entry) -> float:
    pieces = []
    if entry.sample:
        pieces.append(entry.sample_width)
    if entry.term:
        pieces.append(_text_width(entry.term, bold=True))
    if entry.text:
        pieces.append(_text_width(entry.longest_text or entry.text))
    return sum(pieces) + _PIECE_GAP * (len(pieces) - 1)


def _paint_entry(painter: QPainter, theme: Theme, entry: Entry, cell: QRectF) -> None:
    x = cell.x()
    if entry.sample:
        top = cell.center().y() - _SAMPLE_HEIGHT / 2
        painter.save()
        entry.sample(painter, theme, QRectF(x, top, entry.sample_width, _SAMPLE_HEIGHT))
        painter.restore()
        x += entry.sample_width + _PIECE_GAP
    painter.setPen(theme["muted" if entry.is_muted else "text"])
    for text, bold in ((entry.term, True), (entry.text, False)):
        if text:
            chosen = font(TITLE_PIXELS, bold)
            room = cell.right() - x + 1  # 1 for rounding
            fitted = QFontMetricsF(chosen).elidedText(text, Qt.TextElideMode.ElideRight, room)
            painter.setFont(chosen)
            painter.drawText(QPointF(x, cell.y() + _BASELINE), fitted)
            x += _text_width(fitted, bold) + _PIECE_GAP
