"""Paints the labels that labelling.py has placed."""

from __future__ import annotations

from collections.abc import Iterable

from PySide6.QtCore import QPointF, QRectF

from foldlight_viewer.layout.geometry import Rect
from foldlight_viewer.paint.dominance import DOMINANCE_COLOUR
from foldlight_viewer.paint.labelling import KIND_PIXELS, Labels
from foldlight_viewer.paint.lettering import ASCENT, LINE_HEIGHT, Label
from foldlight_viewer.paint.regions import REGION_OPACITY
from foldlight_viewer.paint.spots import TAG_PADDING
from foldlight_viewer.paint.surface import CENTRED, NO_PEN, Surface
from foldlight_viewer.paint.theme import LABEL_PIXELS, REGION_COLOUR, font
from foldlight_viewer.paint.zoom import DETAILS, EVERYTHING

_TAG_RADIUS = 3


def shows_labels(surface: Surface) -> bool:
    """Tell whether any label can be read at this zoom. If not, none needs to be placed."""
    highlight = surface.marks.highlight
    return surface.zoom >= (DETAILS if highlight.regions or highlight.kinds else EVERYTHING)


def paint_labels(surface: Surface, labels: Labels, area: Rect) -> None:
    """Paint those labels of a band that meet an area."""
    if surface.zoom >= EVERYTHING:
        _paint_wire_labels(surface, _in(area, labels.of_wires))
    _paint_kinds(surface, _in(area, labels.kinds))
    _paint_tags(surface, _in(area, labels.tags), REGION_COLOUR)
    _paint_tags(surface, _in(area, labels.of_dominator), DOMINANCE_COLOUR)


def _in(area: Rect, labels: Iterable[Label]) -> list[Label]:
    return [label for label in labels if label.rect.meets(area)]


def _paint_wire_labels(surface: Surface, labels: Iterable[Label]) -> None:
    painter = surface.painter
    painter.setFont(font(LABEL_PIXELS))
    painter.setPen(surface.theme["muted"])
    for lines, rect, covers_a_line, is_in_region in labels:
        if covers_a_line:
            painter.fillRect(QRectF(*rect), surface.theme.tint("canvas", 0.92))
            if is_in_region:
                painter.fillRect(QRectF(*rect), surface.theme.tint(REGION_COLOUR, REGION_OPACITY))
        for index, line in enumerate(lines):
            painter.drawText(QPointF(rect.x, rect.y + ASCENT + index * LINE_HEIGHT), line)


def _paint_kinds(surface: Surface, labels: Iterable[Label]) -> None:
    painter = surface.painter
    for (kind,), rect, *_ in labels:
        painter.setPen(surface.pen("border"))
        painter.setBrush(surface.theme["base"])
        painter.drawRoundedRect(QRectF(*rect), rect.height / 2, rect.height / 2)
        painter.setPen(surface.theme["text"])
        painter.setFont(font(KIND_PIXELS))
        painter.drawText(QRectF(*rect), CENTRED, kind)


def _paint_tags(surface: Surface, labels: Iterable[Label], colour: str) -> None:
    painter = surface.painter
    for lines, rect, *_ in labels:
        painter.setPen(NO_PEN)
        painter.setBrush(surface.theme[colour])
        painter.drawRoundedRect(QRectF(*rect), _TAG_RADIUS, _TAG_RADIUS)
        painter.setPen(surface.theme["base"])
        painter.setFont(font(LABEL_PIXELS))
        top = rect.y + (rect.height - len(lines) * LINE_HEIGHT) / 2
        for index, line in enumerate(lines):
            painter.drawText(
                QPointF(rect.x + TAG_PADDING, top + ASCENT + index * LINE_HEIGHT), line
            )
