"""Paints the wires of a band."""

from __future__ import annotations

from PySide6.QtCore import Qt

from foldlight_passes.data.view import Role
from foldlight_viewer.layout.geometry import Rect
from foldlight_viewer.layout.scene import Band, Wire
from foldlight_viewer.paint.branches import paint_control_wire, wire_uses
from foldlight_viewer.paint.marks import Marks
from foldlight_viewer.paint.selection import Selection
from foldlight_viewer.paint.shapes import WireShape, shapes_of
from foldlight_viewer.paint.surface import NO_BRUSH, NO_PEN, Surface
from foldlight_viewer.paint.theme import LOOKS
from foldlight_viewer.paint.zoom import EVERYTHING

_BUNDLE_WIDTH = 3
_MOST_BOLD_WIRES = 150  # bold wires are slow to draw, so more than these stay thin


def paint_wires(surface: Surface, band: Band, area: Rect, selection: Selection) -> None:
    """Paint the wires that meet an area. The coloured ones come last, so that they lie on top."""
    painter = surface.painter
    roles = surface.marks.roles
    shapes = shapes_of(band).wires_in(area)
    coloured: list[tuple[WireShape, str]] = []
    uses = wire_uses(band, surface.marks.view)
    controlling: list[tuple[WireShape, str | None]] = []
    painter.setBrush(NO_BRUSH)
    painter.setPen(surface.pen("wire"))
    for shape in shapes:
        wire = shape.wire
        colour = None
        if wire.value in selection.lit_values(wire):
            colour = "accent"
        elif wire.value in roles and _shows_role(wire, surface.marks):
            colour = LOOKS[roles[wire.value]].colour
        if uses and wire in uses:
            controlling.append((shape, colour))
        elif wire.bundle:
            _paint_bundle(surface, shape, selection)
        elif colour:
            coloured.append((shape, colour))
        else:
            painter.drawPath(shape.path)

    if surface.zoom >= EVERYTHING:
        painter.setPen(NO_PEN)
        painter.setBrush(surface.theme["wire"])
        for shape in shapes:
            if shape.head is not None and not (uses and shape.wire in uses):
                painter.drawConvexPolygon(shape.head)

    width = 2 if len(coloured) < _MOST_BOLD_WIRES else 0
    for shape, colour in coloured:
        painter.strokePath(shape.path, surface.pen(colour, width))
        if shape.head is not None:
            painter.setPen(surface.pen(colour))
            painter.setBrush(surface.theme[colour])
            painter.drawConvexPolygon(shape.head)
    for shape, colour in controlling:
        paint_control_wire(surface, shape, uses[shape.wire], colour)


def _shows_role(wire: Wire, marks: Marks) -> bool:
    """Tell whether a wire has the colour of its value. Some roles concern only some readers."""
    role = marks.roles[wire.value]
    target_role = marks.roles.get(wire.target)
    if role == Role.REWIRED:
        return target_role == Role.REWIRED
    if role == Role.FRONTIER:  # within the zone, nothing is stored
        return target_role not in (Role.FOLDABLE, Role.FRONTIER)
    if role in (Role.CHAIN, Role.CAUSE):  # a chain of causes is one path
        return not wire.target or target_role is not None
    return True


def _paint_bundle(surface: Surface, shape: WireShape, selection: Selection) -> None:
    is_lit = not shape.wire.bundle.isdisjoint(selection.lit_values(shape.wire))
    pen = surface.pen("accent" if is_lit else "wire", _BUNDLE_WIDTH)
    pen.setCapStyle(Qt.PenCapStyle.FlatCap)
    surface.painter.strokePath(shape.path, pen)
