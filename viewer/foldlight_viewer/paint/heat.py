"""Colours the boxes by their share of a cost."""

from __future__ import annotations

from collections.abc import Sequence

from PySide6.QtCore import QPointF, QRectF

from foldlight_viewer.layout.scene import Box
from foldlight_viewer.paint.surface import Surface
from foldlight_viewer.paint.theme import LABEL_PIXELS, font
from foldlight_viewer.paint.zoom import DETAILS

_LEAST_WRITTEN_SHARE = 0.001


def paint_heat(surface: Surface, boxes: Sequence[Box]) -> None:
    """Tint each box red by its share of the running time, and write that share above it."""
    heat = surface.marks.highlight.heat
    if not heat:
        return
    painter = surface.painter
    for card, rect in boxes:
        nodes = card.hidden or [card.id]
        share = sum(heat.get(node, 0) for node in nodes)
        if not share or card.panes:
            continue
        # The root keeps small shares visible beside the hottest.
        strength = min(share / surface.marks.hottest, 1) ** 0.5
        painter.fillRect(QRectF(*rect.grown(3)), surface.theme.tint("red", 0.6 * strength))
        if surface.zoom >= DETAILS and share >= _LEAST_WRITTEN_SHARE:
            painter.setPen(surface.theme["red"])
            painter.setFont(font(LABEL_PIXELS, bold=True))
            painter.drawText(QPointF(rect.x, rect.y - 6), f"{share:.1%}")
