"""A band as Qt shapes. Each is made when it is first painted, and lasts as long as the band."""

from __future__ import annotations

import math
from functools import cached_property
from typing import NamedTuple
from weakref import WeakKeyDictionary

from PySide6.QtCore import QLineF, QPointF, QRectF
from PySide6.QtGui import QPainterPath, QPolygonF

from foldlight_viewer.layout.geometry import Curve, Rect, clamp, flatten, segments
from foldlight_viewer.layout.scene import HEADER, Band, Wire

WIDEST_LABEL = 260
LABEL_HEIGHT = 11
LABEL_ASCENT = 9  # from the top of a label to its baseline

_WIRE_TO_LABEL = 5
_BOX_TO_BASELINE = 12
_MOST_LEAN = 14  # how far a label makes way for a wire that leaves to the right
_CLEARANCE = 3  # between a label and what follows it

_HEAD_LENGTH = 7
_HEAD_HALF_WIDTH = 3
_SILHOUETTE_SLICES = 6


class WireShape(NamedTuple):
    """A wire that is ready to be drawn."""

    wire: Wire
    path: QPainterPath
    head: QPolygonF | None  # only where it ends at a box


class LabelSpot(NamedTuple):
    """Where the baseline of a label starts, and how wide the label may be."""

    x: float
    y: float
    room: float


class Shapes:
    """The shapes of one band. Get them with `shapes_of`, which keeps them."""

    def __init__(self, band: Band) -> None:
        # A reference to the band itself would keep it in `_shapes` for ever.
        self._boxes = band.boxes
        self._wires = band.wires
        self._bounds = band.bounds
        self._wire_shapes: dict[int, WireShape] = {}  # by the index of the wire
        self.region_outlines: dict[tuple[Rect, ...], QPainterPath] = {}  # regions.py fills it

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

    @cached_property
    def bundle_labels(self) -> list[tuple[str, LabelSpot]]:
        """For each bundle, a text that counts its values, and a spot beside its middle."""
        labels = []
        for wire in self._wires:
            if wire.bundle:
                points = list(flatten(wire.curve))
                x, y = points[len(points) // 2]
                noun = "value" if len(wire.bundle) == 1 else "values"
                spot = LabelSpot(x + 8, y + 3, room=WIDEST_LABEL)
                labels.append((f"{len(wire.bundle):,} {noun}", spot))
        return labels

    @cached_property
    def type_labels(self) -> dict[int, LabelSpot]:
        """A spot for the type of each value that is made here: below its box, right of its wires.

        Its room reaches to the next box or wire at that height.
        """
        maker_rects = {value: rect for card, rect in self._boxes for value in card.makes}
        rightmost: dict[int, float] = {}  # of the wires that leave with each value
        for wire in self._wires:
            if wire.value in maker_rects:
                (start_x, _), (control_x, _) = wire.curve[:2]
                x = start_x + clamp(control_x - start_x, 0, _MOST_LEAN)
                rightmost[wire.value] = max(x, rightmost.get(wire.value, x))
        starts = {
            value: (x + _WIRE_TO_LABEL, maker_rects[value].bottom + _BOX_TO_BASELINE)
            for value, x in rightmost.items()
        }

        # What stands in a label's way: the boxes, and the wire just left of each other label.
        wire_gap = _WIRE_TO_LABEL + _CLEARANCE
        obstacles = [Rect(x - wire_gap, y - LABEL_ASCENT, 1, 10) for x, y in starts.values()]
        obstacles += [box.rect for box in self._boxes]
        baselines = {y for _, y in starts.values()}
        lefts = {y: _left_edges_beside(y, obstacles) for y in baselines}

        spots = {}
        for value, (x, y) in starts.items():
            rooms = [left - x - _CLEARANCE for left in lefts[y] if left > x - wire_gap]
            spots[value] = LabelSpot(x, y, room=min([WIDEST_LABEL, *rooms]))
        return spots


_shapes: WeakKeyDictionary[Band, Shapes] = WeakKeyDictionary()


def shapes_of(band: Band) -> Shapes:
    """Return the shapes of a band. Scenes that share the band share them too."""
    if band not in _shapes:
        _shapes[band] = Shapes(band)
    return _shapes[band]


def _left_edges_beside(baseline: float, obstacles: list[Rect]) -> list[float]:
    top = baseline - LABEL_ASCENT
    bottom = baseline + (LABEL_HEIGHT - LABEL_ASCENT)
    return [x for x, y, _, height in obstacles if y < bottom and y + height > top]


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
