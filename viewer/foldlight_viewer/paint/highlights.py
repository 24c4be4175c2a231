"""Paints a highlight over the boxes: their roles, with badges."""

from __future__ import annotations

from PySide6.QtCore import QRectF
from PySide6.QtGui import QPainter

from foldlight_passes.data.view import Role
from foldlight_viewer.layout.geometry import Point, Rect
from foldlight_viewer.layout.scene import Band
from foldlight_viewer.paint.boxes import line_rect
from foldlight_viewer.paint.surface import CENTRED, NO_BRUSH, NO_PEN, Surface
from foldlight_viewer.paint.theme import LABEL_PIXELS, LOOKS, Theme, font
from foldlight_viewer.paint.zoom import DETAILS

_BADGE_SIZE = 15
_BADGE_CHARACTER_WIDTH = 6.5


def paint_badge(painter: QPainter, theme: Theme, role: Role, centre: Point, count: int = 0) -> None:
    """Paint the sign of a role on a disc, which is widened if a count follows the sign."""
    look = LOOKS[role]
    text = f"{look.sign} {count:,}" if count else look.sign
    width = _BADGE_SIZE + _BADGE_CHARACTER_WIDTH * (len(text) - 1)
    radius = _BADGE_SIZE / 2
    x, y = centre
    rect = QRectF(x - width / 2, y - radius, width, _BADGE_SIZE)
    painter.setPen(NO_PEN)
    painter.setBrush(theme[look.colour])
    painter.drawRoundedRect(rect, radius, radius)
    painter.setPen(theme["base"])
    painter.setFont(font(LABEL_PIXELS, bold=True))
    painter.drawText(rect, CENTRED, text)


def paint_roles(surface: Surface, band: Band, area: Rect) -> None:
    """Outline each box that has a role, and tint each line whose constant has one."""
    painter = surface.painter
    theme = surface.theme
    marks = surface.marks[band]
    for (card, rect), role, held in marks.boxes:
        if rect.meets(area):
            look = LOOKS[role]
            painter.setPen(surface.pen(look.colour, 2, look.line))
            painter.setBrush(NO_BRUSH if card.panes else theme.tint(look.colour, 0.1))
            painter.drawRoundedRect(QRectF(*rect.grown(1.5)), 6, 6)
            if surface.zoom >= DETAILS or held:
                paint_badge(painter, theme, role, centre=(rect.right, rect.y), count=held)
    for box, index, role in marks.lines:
        if box.rect.meets(area):
            line = line_rect(box.rect, index)
            painter.fillRect(line, theme.tint(LOOKS[role].colour, 0.25))
            paint_badge(painter, theme, role, centre=(line.x() - 4, line.center().y()))
