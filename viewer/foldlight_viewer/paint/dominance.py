"""Paints the post-dominator of the selected node, and the paths that lead to it."""

from __future__ import annotations

from collections.abc import Sequence

from PySide6.QtCore import QLineF, QRectF
from PySide6.QtGui import QPainter, QPen

from foldlight_passes.data.view import View
from foldlight_viewer.layout.geometry import Rect
from foldlight_viewer.layout.scene import Band, Box
from foldlight_viewer.paint.regions import paint_stripes, stripe_pen, wires_with
from foldlight_viewer.paint.surface import NO_BRUSH, Surface
from foldlight_viewer.paint.theme import Theme

DOMINANCE_COLOUR = "green"

_RADIUS = 5  # of a box
_RING_WIDTH = 1.6
_RING_MARGINS = (0.8, 4)


def paint_paths(surface: Surface, view: View, band: Band, area: Rect) -> None:
    """Lay a broad stripe under each wire of the paths. Every wire of their values is on one."""
    dominance = surface.marks.highlight.dominance
    if dominance is None or not dominance.dominator:
        return
    nodes = [view.nodes[key] for key in (dominance.node, *dominance.between) if key in view.nodes]
    values = {value for node in nodes for value in node.outputs}
    paint_stripes(surface, wires_with(values, band, area), DOMINANCE_COLOUR)


def paint_dominator(surface: Surface, boxes: Sequence[Box]) -> None:
    """Draw a double ring around the box that shows or hides the post-dominator."""
    dominance = surface.marks.highlight.dominance
    if dominance is None:
        return
    for card, rect in boxes:
        if dominance.dominator in (card.id, *card.hidden):
            _paint_rings(surface.painter, surface.theme, rect)


def paint_dominator_sample(painter: QPainter, theme: Theme, area: QRectF) -> None:
    """Paint the rings of a post-dominator for the legend."""
    _paint_rings(painter, theme, Rect(area.x(), area.y(), area.width(), area.height()).grown(-4))


def paint_path_sample(painter: QPainter, theme: Theme, area: QRectF) -> None:
    """Paint a wire of the paths for the legend."""
    line = QLineF(area.left(), area.center().y(), area.right(), area.center().y())
    for pen in (stripe_pen(theme, DOMINANCE_COLOUR), QPen(theme["wire"])):
        painter.setPen(pen)
        painter.drawLine(line)


def _paint_rings(painter: QPainter, theme: Theme, rect: Rect) -> None:
    painter.setBrush(NO_BRUSH)
    painter.setPen(QPen(theme[DOMINANCE_COLOUR], _RING_WIDTH))
    for margin in _RING_MARGINS:
        radius = min(_RADIUS, rect.height / 4) + margin
        painter.drawRoundedRect(QRectF(*rect.grown(margin)), radius, radius)
