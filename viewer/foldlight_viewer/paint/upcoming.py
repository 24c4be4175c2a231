"""Singles out the rewrite that the next step will apply, as a debugger does its next line."""

from __future__ import annotations

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QPainter, QPen, QPolygonF

from foldlight_viewer.layout.geometry import Rect
from foldlight_viewer.layout.scene import HEADER
from foldlight_viewer.paint.marks import BandMarks
from foldlight_viewer.paint.surface import NO_BRUSH, Surface
from foldlight_viewer.paint.theme import Theme

_RING_GAP = 2
_LEAST_SCALE = 0.9  # on the screen, the pointer never gets smaller than this

# An arrow with its tip at (0, 0). It fits between two boxes of a row.
_ARROW = [(0, 0), (-10, -10), (-10, -4.5), (-17, -4.5), (-17, 4.5), (-10, 4.5), (-10, 10)]


def paint_rings(surface: Surface, marks: BandMarks) -> None:
    """Ring the boxes of the next rewrite. It comes before their wires, so as to hide no arrow."""
    painter = surface.painter
    painter.setBrush(NO_BRUSH)
    for rect in marks.upcoming:
        for colour, width in (("text", 6), ("next", 4)):
            painter.setPen(QPen(surface.theme[colour], width))
            painter.drawRoundedRect(QRectF(*rect.grown(_RING_GAP)), 6, 6)


def paint_pointer(surface: Surface, root: Rect, left_edge: float) -> None:
    """Point at the root of the next rewrite, at a size that can be seen from any distance."""
    scale = max(1, _LEAST_SCALE / surface.zoom)
    tip = QPointF(root.x - 2 * _RING_GAP, root.y + HEADER / 2)
    if root.x < left_edge < root.right:  # a wide frame reaches off the screen
        tip = QPointF(left_edge + 2 * HEADER * scale, root.y - HEADER / 2 * scale)
    _paint_arrow(surface.painter, surface.theme, tip, scale)


def _paint_arrow(painter: QPainter, theme: Theme, tip: QPointF, scale: float) -> None:
    pen = QPen(theme["text"], 1.2 * scale)
    pen.setJoinStyle(Qt.PenJoinStyle.RoundJoin)
    painter.setPen(pen)
    painter.setBrush(theme["next"])
    painter.drawPolygon(QPolygonF([tip + QPointF(x, y) * scale for x, y in _ARROW]))


def paint_upcoming_sample(painter: QPainter, theme: Theme, area: QRectF) -> None:
    """Paint a small pointer, for the legend."""
    _paint_arrow(painter, theme, QPointF(area.right(), area.center().y()), scale=0.8)
