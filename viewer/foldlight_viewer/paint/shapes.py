"""A band as Qt shapes. Each is made when it is first painted, and lasts as long as the band."""

from __future__ import annotations

import math
from functools import cached_property
from typing import NamedTuple
from weakref import WeakKeyDictionary

from PySide6.QtCore import QLineF, QPointF, QRectF
from PySide6.QtGui import QPainterPath, QPolygonF

from foldlight_viewer.layout.geometry import Curve, Rect, segments
from foldlight_viewer.layout.scene import HEADER, Band, Wire

_HEAD_LENGTH = 7
_HEAD_HALF_WIDTH = 3
_SILHOUETTE_SLICES = 6


class WireShape(NamedTuple):
    """A wire that is ready to be drawn."""

    wire: Wire
    path: QPainterPath
    head: QPolygonF | None  # only where it ends at a box


class Shapes:
    """The shapes of one band. Get them with `shapes_of`, which keeps them."""

    def __init__(self, band: Band) -> None:
        # A reference to the band itself would keep it in `_shapes` for ever.
        self._boxes = band.boxes
        self._wires = band.wires
        self._bounds = band.bounds
        self._wire_shapes: dict[int, WireShape] = {}  # by the index of the wire

    def wires_in(self, area: Rect) -> list[WireShape]:
        """List the wires that reach the heights of an area."""
        top = area.y
        bottom = area.bottom
        found = []
        for index, wire in enumerate(self._wires):
            if wire.reaches_into(top, bottom):
                if index not in self._wire_shapes:
                    self._wire_shapes[index] = _wire_shape(wire)
                found.append(self._wire_shapes[index])
        return found

    @cached_property
    def straight_wires(self) -> list[QLineF]:
        """A straight line for each segment of each wire."""
        lines = []
        for wire in self._wires:
            lines += [QLineF(*start, *end) for start, _, _, end in segments(wire.curve)]
        return lines

    @cached_property
    def blocks(self) -> dict[str, list[QRectF]]:
        """The boxes, by the name of their colour. Of a frame it is only the header."""
        blocks: dict[str, list[QRectF]] = {}
        for card, (x, y, width, height) in self._boxes:
            block = QRectF(x, y, width, HEADER if card.panes else height)
            blocks.setdefault(card.colour, []).append(block)
        return blocks

    @cached_property
    def silhouette(self) -> list[QRectF]:
        """A few horizontal slices, each as wide as the boxes that start in it."""
        slice_height = self._bounds.height / _SILHOUETTE_SLICES
        extents: dict[int, tuple[float, float]] = {}
        for card, (x, y, width, _) in self._boxes:
            if not card.panes:
                index = int(y / slice_height)
                left, right = extents.get(index, (x, x))
                extents[index] = min(left, x), max(right, x + width)
        return [
            QRectF(left, index * slice_height, right - left, slice_height)
            for index, (left, right) in extents.items()
        ]


_shapes: WeakKeyDictionary[Band, Shapes] = WeakKeyDictionary()


def shapes_of(band: Band) -> Shapes:
    """Return the shapes of a band. Scenes that share the band share them too."""
    if band not in _shapes:
        _shapes[band] = Shapes(band)
    return _shapes[band]


def _wire_shape(wire: Wire) -> WireShape:
    path = QPainterPath(QPointF(*wire.curve[0]))
    for _, first_control, second_control, end in segments(wire.curve):
        path.cubicTo(*first_control, *second_control, *end)
    return WireShape(wire, path, head=_arrow_head(wire.curve) if wire.target else None)


def _arrow_head(curve: Curve) -> QPolygonF:
    """Make a triangle with its tip at the end of a curve, pointing the way that it arrives."""
    tip = QPointF(*curve[-1])
    backward = QPointF(0, -1)
    for point in reversed(curve):
        distance = math.dist(point, curve[-1])
        if distance > 2:  # a nearer point gives no reliable direction
            backward = (QPointF(*point) - tip) / distance
            break
    base = tip + backward * _HEAD_LENGTH
    sideways = QPointF(-backward.y(), backward.x()) * _HEAD_HALF_WIDTH
    return QPolygonF([tip, base + sideways, base - sideways])
