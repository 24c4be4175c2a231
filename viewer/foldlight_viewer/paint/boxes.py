"""Paints one box: its outline, its header and its text, or the panes of a frame."""

from __future__ import annotations

import math
from functools import lru_cache

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QPainterPath

from foldlight_viewer.layout.geometry import Rect
from foldlight_viewer.layout.scene import HEADER, LINE, LINES_TOP, PADDING, Box, Card, Kind, Pane
from foldlight_viewer.paint.costs import paint_tint
from foldlight_viewer.paint.surface import CENTRED, Surface
from foldlight_viewer.paint.theme import LINE_PIXELS, LOOKS, TITLE_PIXELS, font
from foldlight_viewer.paint.zoom import DETAILS, EVERYTHING, TITLES

_RADIUS = 5
_TERMINAL_RADIUS = 12
_STACK_OFFSET = 3  # a closed box looks like a stack of two
_LEAST_TITLE_ROOM = 60

# From the top of each to the baseline of its text.
_TITLE_BASELINE = 16.5
_PANE_BASELINE = 16
_LINE_BASELINE = 11.5


def paint_box(surface: Surface, box: Box, left_edge: float = -math.inf) -> None:
    """Paint a box. The titles of a frame stay right of `left_edge`, so that they are on screen."""
    painter = surface.painter
    card, rect = box
    area = QRectF(*rect)
    role = surface.marks.own_role(card)
    opacity = painter.opacity()
    if card.panes:
        paint_frame(surface, box, left_edge)
    else:
        if role and LOOKS[role].faded:
            painter.setOpacity(0.5 * opacity)
        _paint_outline(surface, card, area)
    if (card.lines or card.panes) and not card.is_terminal:
        _paint_header(surface, card, rect)
    paint_tint(surface, box)

    painter.setPen(surface.theme["muted" if card.kind == Kind.OUTER else "text"])
    painter.setFont(font(TITLE_PIXELS))
    if card.panes:
        painter.drawText(QPointF(_title_x(area, left_edge), rect.y + _TITLE_BASELINE), card.title)
    else:
        painter.drawText(QRectF(rect.x, rect.y, rect.width, HEADER), CENTRED, card.title)
    if card.lines and surface.zoom >= DETAILS:
        x = _title_x(area, left_edge) if card.panes else rect.x + PADDING
        _paint_lines(surface, card, x, rect.y)
    painter.setOpacity(opacity)


def paint_frame(surface: Surface, box: Box, left_edge: float) -> None:
    """Paint the background and the panes of a frame. The boxes in them belong to other bands."""
    card, rect = box
    surface.painter.setPen(surface.pen("wire"))
    surface.painter.setBrush(surface.theme.tint(card.colour, 0.22))
    surface.painter.drawRoundedRect(QRectF(*rect), _RADIUS, _RADIUS)
    for pane in card.panes:
        _paint_pane(surface, pane, QRectF(*pane.rect.moved(rect.x, rect.y)), left_edge)


def line_rect(box_rect: Rect, index: int) -> QRectF:
    """Return the rectangle around one of the lines of a box."""
    top = box_rect.y + LINES_TOP + index * LINE
    return QRectF(box_rect.x + 2, top, box_rect.width - 4, LINE)


def _paint_pane(surface: Surface, pane: Pane, area: QRectF, left_edge: float) -> None:
    painter = surface.painter
    role = surface.marks.roles.get(pane.graph)
    if role:
        look = LOOKS[role]
        pen = surface.pen(look.colour, 2, look.line)
        title = f"{pane.title} {look.sign} {look.word}"
        title_colour = look.colour
    else:
        pen = surface.pen("border")
        title = pane.title
        title_colour = "muted"
    painter.setPen(pen)
    painter.setBrush(surface.theme.pane(role))
    painter.drawRect(area)
    if surface.zoom >= TITLES:
        painter.setPen(surface.theme[title_colour])
        painter.setFont(font(TITLE_PIXELS, bold=True))
        painter.drawText(QPointF(_title_x(area, left_edge), area.y() + _PANE_BASELINE), title)


def _title_x(area: QRectF, left_edge: float) -> float:
    """A title slides along with the left edge of the screen, but does not leave its area."""
    slid = min(left_edge, area.right() - _LEAST_TITLE_ROOM)
    return max(slid, area.x()) + PADDING


def _paint_outline(surface: Surface, card: Card, area: QRectF) -> None:
    painter = surface.painter
    is_terminal = card.is_terminal
    colour = "wire" if is_terminal or card.hidden else "border"
    style = Qt.PenStyle.DashLine if card.kind == Kind.OUTER else Qt.PenStyle.SolidLine
    painter.setPen(surface.pen(colour, 1, style))
    painter.setBrush(surface.theme[_fill(card)])
    if card.hidden:
        painter.drawRoundedRect(area.translated(_STACK_OFFSET, _STACK_OFFSET), _RADIUS, _RADIUS)
    if is_terminal:
        painter.drawRoundedRect(area, _TERMINAL_RADIUS, _TERMINAL_RADIUS)
    elif surface.zoom >= EVERYTHING:
        painter.drawRoundedRect(area, _RADIUS, _RADIUS)
    else:
        painter.drawRect(area)


def _fill(card: Card) -> str:
    if card.kind == Kind.OUTER:
        return "pane"
    if card.lines and not card.is_terminal:
        return "base"  # only its header has its colour
    return card.colour


def _paint_header(surface: Surface, card: Card, rect: Rect) -> None:
    colour = surface.theme[card.colour]
    if surface.zoom >= EVERYTHING:
        surface.painter.fillPath(_header_shape(rect.width).translated(rect.x, rect.y), colour)
    else:
        surface.painter.fillRect(QRectF(rect.x, rect.y, rect.width, HEADER), colour)


@lru_cache(maxsize=512)
def _header_shape(width: float) -> QPainterPath:
    """Make a rectangle of which only the upper corners are round."""
    rounded = QPainterPath()
    rounded.addRoundedRect(QRectF(0, 0, width, HEADER), _RADIUS, _RADIUS)
    lower_half = QPainterPath()
    lower_half.addRect(QRectF(0, HEADER / 2, width, HEADER / 2))
    return rounded.united(lower_half)


def _paint_lines(surface: Surface, card: Card, x: float, top: float) -> None:
    painter = surface.painter
    painter.setFont(font(LINE_PIXELS))
    first_baseline = top + LINES_TOP + _LINE_BASELINE
    for index, line in enumerate(card.lines):
        painter.setPen(surface.theme["text" if line.value else "muted"])
        painter.drawText(QPointF(x, first_baseline + index * LINE), line.text)
