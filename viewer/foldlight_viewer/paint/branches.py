"""Paints what sets an If apart: its taken and dead branches, and the wires that end at it."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from enum import Enum

from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen, QPolygonF

from foldlight_passes.data.view import Category, NodeView, Role, View
from foldlight_viewer.layout.geometry import Rect
from foldlight_viewer.layout.scene import PANE_HEADER, Band, Kind, Wire
from foldlight_viewer.paint.shapes import WireShape
from foldlight_viewer.paint.surface import Surface
from foldlight_viewer.paint.theme import LOOKS, Theme

_VEIL_OPACITY = 0.5
_HATCH_OPACITY = 0.3
_HATCH_SPACING = 12  # in pixels of the screen, at least
_DIAMOND = 5.5  # from its middle to a corner
_CONDITION_WIDTH = 2
_DASHES = [4.0, 3.0]


class Use(Enum):
    """Why a wire ends at a node with bodies, in the words of the legend."""

    CONDITION = "condition"
    CAPTURED = "captured value"  # a body reads it from outside


def wire_uses(band: Band, view: View) -> dict[Wire, Use]:
    """Find the wires of a band that bring a condition, or a value that a body captures."""
    owners = {}
    for card, _ in band.boxes:
        if card.colour == Category.CONTROL and card.kind == Kind.NODE and card.id in view.nodes:
            owners[card.id] = view.nodes[card.id]
    if not owners:
        return {}
    uses = {}
    for wire in band.wires:
        if wire.target in owners and (use := _use(wire, owners[wire.target])):
            uses[wire] = use
    return uses


def _use(wire: Wire, node: NodeView) -> Use | None:
    values = wire.bundle or {wire.value}
    ports = [port for port in node.inputs if port.value in values]
    if not ports:
        return Use.CAPTURED
    return Use.CONDITION if any(port.slot == "cond" for port in ports) else None


def paint_control_wire(surface: Surface, shape: WireShape, use: Use, colour: str | None) -> None:
    """Paint a condition bold with a diamond, and a captured value dashed. `colour` lights it."""
    painter = surface.painter
    pen = _pen_for(use, surface.theme, colour)
    painter.strokePath(shape.path, pen)
    if use is Use.CONDITION:
        x, y = shape.wire.curve[-1]
        _paint_diamond(painter, surface.theme, pen.color(), QPointF(x, y - _DIAMOND))
    elif shape.head is not None:
        painter.setPen(surface.pen(pen.color()))
        painter.setBrush(pen.color())
        painter.drawConvexPolygon(shape.head)


def _pen_for(use: Use, theme: Theme, colour: str | None) -> QPen:
    if use is Use.CONDITION:
        return QPen(theme[colour or "text"], _CONDITION_WIDTH)
    pen = QPen(theme[colour or "wire"], 2 if colour else 1)
    pen.setDashPattern(_DASHES)
    return pen


def _paint_diamond(painter: QPainter, theme: Theme, colour: QColor, centre: QPointF) -> None:
    across = QPointF(_DIAMOND, 0)
    down = QPointF(0, _DIAMOND)
    painter.setPen(QPen(colour, 1.5))
    painter.setBrush(theme["control"])
    painter.drawConvexPolygon(
        QPolygonF([centre - down, centre + across, centre + down, centre - across])
    )


def paint_use_sample(use: Use, painter: QPainter, theme: Theme, area: QRectF) -> None:
    """Paint a short wire, for the legend."""
    y = area.center().y()
    pen = _pen_for(use, theme, colour=None)
    painter.setPen(pen)
    painter.drawLine(QPointF(area.left(), y), QPointF(area.right() - 1, y))
    if use is Use.CONDITION:
        _paint_diamond(painter, theme, pen.color(), QPointF(area.right() - _DIAMOND, y))


def paint_dead_branches(surface: Surface, panes: Iterable[Rect], area: Rect) -> None:
    """Veil and hatch these panes. It comes after their contents, however deeply those nest."""
    for pane in panes:
        below_title = QRectF(*pane).adjusted(1, PANE_HEADER, -1, -1)
        visible = below_title.intersected(QRectF(*area))
        if not visible.isEmpty():
            spacing = _HATCH_SPACING / min(surface.zoom, 1)
            surface.painter.fillRect(visible, surface.theme.tint("pane", _VEIL_OPACITY))
            colour = surface.theme.tint(LOOKS[Role.DEAD_BRANCH].colour, _HATCH_OPACITY)
            surface.painter.setPen(surface.pen(colour))
            surface.painter.drawLines(list(_hatching(visible, spacing)))


def _hatching(rect: QRectF, spacing: float) -> Iterator[QLineF]:
    """Along each line, x + y is a multiple of the spacing. So they stay put as the user scrolls."""
    first = math.ceil((rect.left() + rect.top()) / spacing)
    last = math.floor((rect.right() + rect.bottom()) / spacing)
    for index in range(first, last + 1):
        total = index * spacing
        left = max(rect.left(), total - rect.bottom())
        right = min(rect.right(), total - rect.top())
        yield QLineF(left, total - left, right, total - right)


def paint_branch_sample(role: Role, painter: QPainter, theme: Theme, area: QRectF) -> None:
    """Paint a small pane that is taken or dead, for the legend."""
    look = LOOKS[role]
    painter.setPen(QPen(theme[look.colour], 1.5, look.line))
    painter.setBrush(theme.pane(role))
    painter.drawRect(area)
    if role == Role.DEAD_BRANCH:
        painter.setPen(QPen(theme[look.colour], 1, Qt.PenStyle.SolidLine))
        painter.drawLines(list(_hatching(area, spacing=6)))
