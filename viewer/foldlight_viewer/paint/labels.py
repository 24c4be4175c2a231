"""Finds spots for the labels beside the wires of a band, and paints them."""

from __future__ import annotations

from functools import cached_property, lru_cache
from typing import NamedTuple
from weakref import WeakKeyDictionary

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QFontMetricsF

from foldlight_passes.data.view import View
from foldlight_viewer.layout.geometry import Rect, clamp, flatten
from foldlight_viewer.layout.scene import Band
from foldlight_viewer.paint.surface import Surface
from foldlight_viewer.paint.theme import LABEL_PIXELS, font
from foldlight_viewer.wording import clip, edge_text

WIDEST_LABEL = 260
LABEL_HEIGHT = 11
LABEL_ASCENT = 9  # from the top of a label to its baseline

_WIRE_TO_LABEL = 5
_BOX_TO_BASELINE = 12
_MOST_LEAN = 14  # how far a label makes way for a wire that leaves to the right
_CLEARANCE = 3  # between a label and what follows it

_LEAST_LABEL_ROOM = 8  # in pixels
_LONGEST_LABEL = 90  # in characters
_SHORTEST_ELIDED_LABEL = 6


class LabelSpot(NamedTuple):
    """Where the baseline of a label starts, and how wide the label may be."""

    x: float
    y: float
    room: float


class _Spots:
    """The spots for the labels of one band."""

    def __init__(self, band: Band) -> None:
        # A reference to the band itself would keep it in `_spots` for ever.
        self._boxes = band.boxes
        self._wires = band.wires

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


_spots: WeakKeyDictionary[Band, _Spots] = WeakKeyDictionary()


def _left_edges_beside(baseline: float, obstacles: list[Rect]) -> list[float]:
    top = baseline - LABEL_ASCENT
    bottom = baseline + (LABEL_HEIGHT - LABEL_ASCENT)
    return [x for x, y, _, height in obstacles if y < bottom and y + height > top]


def paint_labels(surface: Surface, band: Band, area: Rect, view: View) -> None:
    """Write the type of each value below its box, and beside each bundle how many it carries."""
    painter = surface.painter
    if band not in _spots:
        _spots[band] = _Spots(band)
    spots = _spots[band]
    backing = surface.theme.tint("canvas", 0.7)  # it hides the wires that cross a label
    painter.setFont(font(LABEL_PIXELS))
    painter.setPen(surface.theme["muted"])

    def write(text: str, x: float, y: float, room: float) -> None:
        fitted, width = _fitted(text, int(room))
        painter.fillRect(QRectF(x, y - LABEL_ASCENT, width, LABEL_HEIGHT), backing)
        painter.drawText(QPointF(x, y), fitted)

    if not band.is_seam:
        for text, spot in spots.bundle_labels:
            write(text, *spot)
    for value, spot in spots.type_labels.items():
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
