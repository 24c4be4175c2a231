"""A band as Qt shapes, made once and painted in batches."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple
from weakref import WeakKeyDictionary

from PySide6.QtCore import QLineF, QPointF, QRectF
from PySide6.QtGui import QPainterPath, QPolygonF

from foldlight_viewer.layout.geometry import Curve
from foldlight_viewer.layout.scene import HEADER, Band, Kind, Rect, Wire, flatten

_SLICES = 6


class Label(NamedTuple):
    value: int
    x: float
    y: float
    room: float


def curve_path(curve: Curve) -> QPainterPath:
    path = QPainterPath(QPointF(*curve[0]))
    for index in range(1, len(curve), 3):
        path.cubicTo(*curve[index], *curve[index + 1], *curve[index + 2])
    return path


def arrow_head(curve: Curve) -> QPolygonF:
    tip = complex(*curve[-1])
    back = next((complex(*p) for p in curve[-2::-1] if abs(complex(*p) - tip) > 2), tip - 1j) - tip
    corners = (tip + back / abs(back) * offset for offset in (0, 7 + 3j, 7 - 3j))
    return QPolygonF([QPointF(corner.real, corner.imag) for corner in corners])


class Shapes:
    def __init__(self, band: Band) -> None:
        self._boxes, self._wires, self._bounds = band.boxes, band.wires, band.bounds
        self._drawn: dict[int, tuple[QPainterPath, QPolygonF | None]] = {}
        self.regions: dict[tuple[Rect, ...], QPainterPath] = {}  # outlines, kept for the painter

    def wires_in(self, area: Rect) -> list[tuple[Wire, QPainterPath, QPolygonF | None]]:
        found, top, bottom = [], area.y, area.y + area.height
        for index, wire in enumerate(self._wires):
            if wire.curve[0][1] <= bottom and wire.curve[-1][1] >= top:
                if index not in self._drawn:
                    self._drawn[index] = (
                        curve_path(wire.curve),
                        arrow_head(wire.curve) if wire.target else None,
                    )
                found.append((wire, *self._drawn[index]))
        return found

    @cached_property
    def lines(self) -> list[QLineF]:
        """The wires, straightened."""
        curves = (wire.curve for wire in self._wires)
        return [QLineF(*c[i], *c[i + 3]) for c in curves for i in range(0, len(c) - 3, 3)]

    @cached_property
    def bundle_labels(self) -> list[tuple[QPointF, str]]:
        """How many values each bundle has, beside its middle."""
        labels = []
        for wire in self._wires:
            if wire.bundle:
                points = list(flatten(wire.curve))
                x, y = points[len(points) // 2]
                text = f"{len(wire.bundle):,} {'value' if len(wire.bundle) == 1 else 'values'}"
                labels.append((QPointF(x + 8, y + 3), text))
        return labels

    @cached_property
    def blocks(self) -> dict[str, list[QRectF]]:
        """The boxes by colour; of an open frame, the header."""
        blocks: dict[str, list[QRectF]] = {}
        for card, (x, y, width, height) in self._boxes:
            colour = card.category if card.kind in (Kind.NODE, Kind.MODULE) else "terminal"
            blocks.setdefault(colour, []).append(
                QRectF(x, y, width, HEADER if card.panes else height)
            )
        return blocks

    @cached_property
    def silhouette(self) -> list[QRectF]:
        """How far the boxes reach, in a few slices."""
        step = self._bounds.height / _SLICES
        reach: dict[int, tuple[float, float]] = {}
        for card, (x, y, width, _) in self._boxes:
            if not card.panes:
                left, right = reach.get(int(y / step), (x, x))
                reach[int(y / step)] = min(left, x), max(right, x + width)
        return [QRectF(a, index * step, b - a, step) for index, (a, b) in reach.items()]

    @cached_property
    def labels(self) -> list[Label]:
        """Under each box, right of its wires, with the room up to whatever comes next."""
        makers = {value: rect for card, rect in self._boxes for value in card.makes}
        starts: dict[int, float] = {}
        for value, curve, *_ in self._wires:
            if value in makers:
                lean = min(max(curve[1][0] - curve[0][0], 0), 14)
                starts[value] = max(starts.get(value, -1e9), curve[0][0] + lean)
        spots = [
            (value, x + 5, makers[value].y + makers[value].height + 12)
            for value, x in starts.items()
        ]
        obstacles = [Rect(x - 8, y - 9, 1, 10) for _, x, y in spots] + [r for _, r in self._boxes]
        rows = {
            y: [o.x for o in obstacles if o.y < y + 2 and o.y + o.height > y - 9]
            for y in {y for *_, y in spots}
        }
        return [
            Label(value, x, y, min([260, *(left - x - 3 for left in rows[y] if left > x - 8)]))
            for value, x, y in spots
        ]


_shapes: WeakKeyDictionary[Band, Shapes] = WeakKeyDictionary()


def shapes_of(band: Band) -> Shapes:
    if band not in _shapes:
        _shapes[band] = Shapes(band)
    return _shapes[band]
