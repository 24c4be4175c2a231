"""Paints the frame of an open module, and the stubs that stand in for long wires."""

from __future__ import annotations

from PySide6.QtCore import QPointF, QRectF

from foldlight_viewer.layout.scene import PADDING, Box
from foldlight_viewer.paint.selection import Selection
from foldlight_viewer.paint.surface import CENTRED, Surface
from foldlight_viewer.paint.theme import LINE_PIXELS, TITLE_PIXELS, font
from foldlight_viewer.paint.zoom import DETAILS, TITLES

_RADIUS = 8
_TITLE_BASELINE = 17


def paint_module_frame(surface: Surface, box: Box, selection: Selection) -> None:
    """Paint a frame. Its tint is transparent, so each level of nesting is a little darker."""
    painter = surface.painter
    card, rect = box
    if card.id in selection.keys:
        painter.setPen(surface.pen("accent", 2.5))
    else:
        painter.setPen(surface.pen(surface.theme.tint("wire", 0.7)))
    painter.setBrush(surface.theme.tint("module", 0.2))
    painter.drawRoundedRect(QRectF(*rect), _RADIUS, _RADIUS)
    if surface.zoom >= TITLES:
        painter.setPen(surface.theme["text"])
        painter.setFont(font(TITLE_PIXELS))
        painter.drawText(QPointF(rect.x + PADDING, rect.y + _TITLE_BASELINE), card.title)


def paint_stub(surface: Surface, box: Box) -> None:
    """Paint a stub as a small, quiet pill, so that it is not taken for a node."""
    painter = surface.painter
    card, rect = box
    painter.setPen(surface.pen("border"))
    painter.setBrush(surface.theme["pane"])
    painter.drawRoundedRect(QRectF(*rect), rect.height / 2, rect.height / 2)
    if surface.zoom >= DETAILS:
        painter.setPen(surface.theme["muted"])
        painter.setFont(font(LINE_PIXELS))
        painter.drawText(QRectF(*rect), CENTRED, card.title)
