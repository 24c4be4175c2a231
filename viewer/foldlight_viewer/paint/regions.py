"""Paints the outlines of regions, such as the groups to be fused."""

from __future__ import annotations

from collections.abc import Iterable, Sequence, Set

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QPen

from foldlight_viewer.layout.geometry import Rect
from foldlight_viewer.layout.scene import Band
from foldlight_viewer.paint.outlines import Outline
from foldlight_viewer.paint.shapes import WireShape, shapes_of
from foldlight_viewer.paint.surface import Surface
from foldlight_viewer.paint.theme import REGION_COLOUR, Theme

REGION_OPACITY = 0.12

_RADIUS = 8
_STRIPE_WIDTH = 7
_STRIPE_OPACITY = 0.35


def paint_regions(surface: Surface, band: Band, outlines: Iterable[Outline], area: Rect) -> None:
    """Paint the regions that meet an area. They come first, so that they lie behind all else.

    Where a region is in several pieces, stripes along its wires join them.
    """
    if not surface.marks.highlight.regions:
        return
    painter = surface.painter
    pieces = [piece for outline in outlines for piece in outline if piece.meets(area)]
    painter.setPen(surface.pen(REGION_COLOUR, 1.5))
    painter.setBrush(surface.theme.tint(REGION_COLOUR, REGION_OPACITY))
    for piece in pieces:
        painter.drawRoundedRect(QRectF(*piece), _RADIUS, _RADIUS)
    inner = wires_with(surface.marks.highlight.inner_values, band, area)
    paint_stripes(
        surface, [shape for shape in inner if not _is_within(shape, pieces)], REGION_COLOUR
    )


def wires_with(values: Set[int], band: Band, area: Rect) -> list[WireShape]:
    """List the wires in an area that carry any of these values."""
    shapes = shapes_of(band).wires_in(area)
    return [s for s in shapes if s.wire.value in values or not values.isdisjoint(s.wire.bundle)]


def paint_stripes(surface: Surface, shapes: Iterable[WireShape], colour: str) -> None:
    """Lay a broad stripe under each of these wires."""
    pen = stripe_pen(surface.theme, colour)
    for shape in shapes:
        surface.painter.strokePath(shape.path, pen)


def stripe_pen(theme: Theme, colour: str) -> QPen:
    pen = QPen(theme.tint(colour, _STRIPE_OPACITY), _STRIPE_WIDTH)
    pen.setCapStyle(Qt.PenCapStyle.FlatCap)
    return pen


def _is_within(shape: WireShape, pieces: Sequence[Rect]) -> bool:
    start = Rect.at(*shape.wire.curve[0])
    end = Rect.at(*shape.wire.curve[-1])
    return any(piece.meets(start) and piece.meets(end) for piece in pieces)
