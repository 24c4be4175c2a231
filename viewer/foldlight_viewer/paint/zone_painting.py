"""Paints the zones that zones.py has shaped, and the cuts where the frontier leaves them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QPainter, QPen, QPolygonF

from foldlight_passes.data.view import Role
from foldlight_viewer.layout.geometry import Rect
from foldlight_viewer.layout.scene import Band
from foldlight_viewer.paint.shapes import shapes_of
from foldlight_viewer.paint.surface import NO_PEN, Surface
from foldlight_viewer.paint.theme import LOOKS, Theme
from foldlight_viewer.paint.zones import Zone, bulge, zones_in

_STRENGTH = 0.14  # of the role's colour in the fill
_BORDER = 1.5
_TUBE_WIDTH = 14
_CUT_WIDTH = 4
_LABEL_REACH = 20  # a label this near below a box of the zone lies in the zone


def paint_zones(surface: Surface, band: Band, area: Rect, labels: Sequence[Rect]) -> None:
    """Paint the zones behind a band. They bulge to hold those of the labels that are theirs.

    All pieces are painted twice: a little larger in the colour of the border, and then in that of
    the fill. So only the border around all of them is left.
    """
    painter = surface.painter
    visible = QRectF(*area)
    for zone in zones_in(band, surface.marks):
        colour = LOOKS[zone.role].colour
        pieces = [piece for piece in zone.pieces if piece.boundingRect().intersects(visible)]
        tubes = [shape.path for shape in shapes_of(band).wires_in(area) if shape.wire in zone.tubes]
        pieces += _bulges(zone, [label for label in labels if label.meets(area)])
        layers = ((surface.theme[colour], _BORDER), (surface.theme.wash(colour, _STRENGTH), 0))
        for paint, border in layers:
            tube_pen = QPen(paint, _TUBE_WIDTH + 2 * border)
            tube_pen.setCapStyle(Qt.PenCapStyle.FlatCap)  # so that it joins that of the next band
            for tube in tubes:
                painter.strokePath(tube, tube_pen)
            painter.setPen(QPen(paint, 2 * border) if border else NO_PEN)
            painter.setBrush(paint)
            for piece in pieces:
                painter.drawConvexPolygon(piece)


def _bulges(zone: Zone, labels: Sequence[Rect]) -> Iterator[QPolygonF]:
    """Yield a piece for each label that lies just below a box of the zone."""
    for label in labels:
        above = Rect(label.x, label.y - _LABEL_REACH, label.width, _LABEL_REACH).grown(1)
        for box in zone.boxes:
            if box.bottom <= label.y and box.meets(above):
                yield bulge(box, label)


def paint_cuts(surface: Surface, band: Band) -> None:
    """Paint the frontier: a stroke across each wire that leaves the foldable zone."""
    for zone in zones_in(band, surface.marks):
        surface.painter.setPen(_cut_pen(surface.theme))
        surface.painter.drawLines([QLineF(*cut.start, *cut.end) for cut in zone.cuts])


def _cut_pen(theme: Theme) -> QPen:
    pen = QPen(theme[LOOKS[Role.FRONTIER].colour], _CUT_WIDTH)
    pen.setCapStyle(Qt.PenCapStyle.RoundCap)
    return pen


def paint_zone_sample(role: Role, painter: QPainter, theme: Theme, area: QRectF) -> None:
    """Paint a small zone, for the legend."""
    colour = LOOKS[role].colour
    painter.setPen(QPen(theme[colour], _BORDER))
    painter.setBrush(theme.wash(colour, _STRENGTH))
    painter.drawRoundedRect(area, area.height() / 2, area.height() / 2)


def paint_cut_sample(painter: QPainter, theme: Theme, area: QRectF) -> None:
    """Paint a short wire with a cut, for the legend."""
    x = area.center().x()
    y = area.center().y()
    painter.setPen(QPen(theme[LOOKS[Role.FRONTIER].colour], 2))
    painter.drawLine(QPointF(area.left(), y), QPointF(area.right(), y))
    painter.setPen(_cut_pen(theme))
    painter.drawLine(QPointF(x, area.top()), QPointF(x, area.bottom()))
