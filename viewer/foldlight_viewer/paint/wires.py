"""Paints the wires of a band, and the labels beside them."""

from __future__ import annotations

from collections.abc import Mapping
from functools import lru_cache

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QFontMetricsF

from foldlight_passes.data.view import Role, View
from foldlight_viewer.layout.geometry import Rect
from foldlight_viewer.layout.scene import Band, Wire
from foldlight_viewer.paint.selection import Selection
from foldlight_viewer.paint.shapes import LABEL_ASCENT, LABEL_HEIGHT, WireShape, shapes_of
from foldlight_viewer.paint.surface import NO_BRUSH, NO_PEN, Surface
from foldlight_viewer.paint.theme import LABEL_PIXELS, LOOKS, font
from foldlight_viewer.paint.zoom import EVERYTHING
from foldlight_viewer.wording import clip, edge_text

_BUNDLE_WIDTH = 4
_MOST_BOLD_WIRES = 150  # bold wires are slow to draw, so more than these stay thin
_LEAST_LABEL_ROOM = 8  # in pixels
_LONGEST_LABEL = 90  # in characters
_SHORTEST_ELIDED_LABEL = 6


def paint_wires(surface: Surface, band: Band, area: Rect, selection: Selection) -> None:
    """Paint the wires that meet an area. The coloured ones come last, so that they lie on top."""
    painter = surface.painter
    roles = surface.marks.roles
    shapes = shapes_of(band).wires_in(area)
    coloured: list[tuple[WireShape, str]] = []
    painter.setBrush(NO_BRUSH)
    painter.setPen(surface.pen("wire"))
    for shape in shapes:
        wire = shape.wire
        if wire.bundle:
            _paint_bundle(surface, shape, selection)
        elif wire.value in selection.lit_values(wire):
            coloured.append((shape, "accent"))
        elif wire.value in roles and _shows_role(wire, roles):
            coloured.append((shape, LOOKS[roles[wire.value]].colour))
        else:
            painter.drawPath(shape.path)

    if surface.zoom >= EVERYTHING:
        painter.setPen(NO_PEN)
        painter.setBrush(surface.theme["wire"])
        for shape in shapes:
            if shape.head is not None:
                painter.drawConvexPolygon(shape.head)

    width = 2 if len(coloured) < _MOST_BOLD_WIRES else 0
    for shape, colour in coloured:
        painter.strokePath(shape.path, surface.pen(colour, width))
        if shape.head is not None:
            painter.setPen(surface.pen(colour))
            painter.setBrush(surface.theme[colour])
            painter.drawConvexPolygon(shape.head)


def _shows_role(wire: Wire, roles: Mapping[int, Role]) -> bool:
    """A chain of causes is one path, so its values are not coloured on their way to other nodes."""
    if roles[wire.value] not in (Role.CHAIN, Role.CAUSE):
        return True
    return not wire.target or wire.target in roles


def _paint_bundle(surface: Surface, shape: WireShape, selection: Selection) -> None:
    is_lit = not shape.wire.bundle.isdisjoint(selection.lit_values(shape.wire))
    pen = surface.pen("accent" if is_lit else "wire", _BUNDLE_WIDTH)
    pen.setCapStyle(Qt.PenCapStyle.FlatCap)
    surface.painter.strokePath(shape.path, pen)


def paint_labels(surface: Surface, band: Band, area: Rect, view: View) -> None:
    """Write the type of each value below its box, and beside each bundle how many it carries."""
    painter = surface.painter
    shapes = shapes_of(band)
    backing = surface.theme.tint("canvas", 0.7)  # it hides the wires that cross a label
    painter.setFont(font(LABEL_PIXELS))
    painter.setPen(surface.theme["muted"])

    def write(text: str, x: float, y: float, room: float) -> None:
        fitted, width = _fitted(text, int(room))
        painter.fillRect(QRectF(x, y - LABEL_ASCENT, width, LABEL_HEIGHT), backing)
        painter.drawText(QPointF(x, y), fitted)

    if not band.is_seam:
        for text, spot in shapes.bundle_labels:
            write(text, *spot)
    for value, spot in shapes.type_labels.items():
        is_shown = area.y <= spot.y <= area.bottom and spot.room > _LEAST_LABEL_ROOM
        if is_shown and value in view.values:
            write(edge_text(view.values[value].type), *spot)


@lru_cache(maxsize=4096)
def _fitted(text: str, room: int) -> tuple[str, float]:
    """Shorten a text to fit, and measure it. If too little would be left to read, nothing is."""
    metrics = QFontMetricsF(font(LABEL_PIXELS))
    fitted = metrics.elidedText(clip(text, _LONGEST_LABEL), Qt.TextElideMode.ElideMiddle, room)
    if fitted != text and len(fitted) < _SHORTEST_ELIDED_LABEL:
        return "", 0
    return fitted, metrics.horizontalAdvance(fitted)
