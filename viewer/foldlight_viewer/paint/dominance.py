"""Paints the post-dominator of the selected node, and the paths that lead to it."""

from __future__ import annotations

from collections.abc import Sequence

from PySide6.QtCore import QRectF

from foldlight_passes.data.view import View
from foldlight_viewer.layout.geometry import Rect
from foldlight_viewer.layout.scene import Band, Box
from foldlight_viewer.paint.regions import paint_stripes, wires_with
from foldlight_viewer.paint.surface import NO_BRUSH, Surface

DOMINANCE_COLOUR = "blue"

_RING_RADIUS = 7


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
    painter = surface.painter
    painter.setBrush(NO_BRUSH)
    painter.setPen(surface.pen(DOMINANCE_COLOUR, 1.6))
    for card, rect in boxes:
        if dominance.dominator in (card.id, *card.hidden):
            for margin in (1, 4):
                radius = _RING_RADIUS + margin - 2
                painter.drawRoundedRect(QRectF(*rect.grown(margin)), radius, radius)
