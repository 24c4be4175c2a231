"""The free room of a band, in which labels look for their spots.

A label must never cover what is solid: a box, or another label. It may cover a line, such as a
wire, but that has a cost. Both are sorted into horizontal cells, so a question takes little time.
"""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Hashable, Iterable
from itertools import pairwise
from typing import NamedTuple

from foldlight_viewer.layout.geometry import Curve, Point, Rect, flatten, segments

_CELL = 64  # the height of a cell
_STRAIGHT = 2  # a segment that strays less than this sideways counts as straight
_PIECES = 6  # of any other segment

Span = tuple[float, float]  # a left and a right end
_Edges = tuple[float, float, float, float]  # left, top, right and bottom
_Piece = tuple[Hashable, Point, Point]  # the name of a line, and a straight part of it, downward


class Row(NamedTuple):
    """The lines between two heights."""

    spans: dict[Hashable, Span]  # how far each line reaches there, by its name
    lefts: list[float]  # these two are sorted
    rights: list[float]

    def crossings(self, left: float, right: float) -> int:
        """Count the lines that pass between two points of the row."""
        return bisect_left(self.lefts, right) - bisect_right(self.rights, left)


class Room:
    """What is in the way within some limits. All lines must be added before a row is asked for."""

    def __init__(self, limits: Rect) -> None:
        self.limits = limits
        self._solids: defaultdict[int, list[_Edges]] = defaultdict(list)
        self._pieces: defaultdict[int, list[_Piece]] = defaultdict(list)
        self._rows: dict[tuple[float, float], Row] = {}

    def add_solid(self, rect: Rect) -> None:
        x, y, width, height = rect
        for cell in _cells(y, y + height):
            self._solids[cell].append((x, y, x + width, y + height))

    def add_line(self, name: Hashable, points: Iterable[Point]) -> None:
        for start, end in pairwise(points):
            if end[1] < start[1]:
                start, end = end, start
            for cell in _cells(start[1], end[1]):
                self._pieces[cell].append((name, start, end))

    def add_border(self, rect: Rect) -> None:
        """Add each side of a rectangle as a line."""
        x, y, width, height = rect
        corners = [(x, y), (x + width, y), (x + width, y + height), (x, y + height), (x, y)]
        for side in pairwise(corners):
            self.add_line(side, side)

    def add_curve(self, name: Hashable, curve: Curve) -> None:
        for segment in segments(curve):
            xs = [x for x, _ in segment]
            if max(xs) - min(xs) < _STRAIGHT:
                self.add_line(name, (segment[0], segment[-1]))
            else:
                self.add_line(name, flatten(segment, _PIECES))

    def is_free(self, rect: Rect) -> bool:
        """Tell whether a rectangle is within the limits and covers nothing solid. It may touch."""
        left, top, width, height = rect
        right = left + width
        bottom = top + height
        limits = self.limits
        if left < limits.x or right > limits.right or top < limits.y or bottom > limits.bottom:
            return False
        for cell in _cells(top, bottom):
            for other_left, other_top, other_right, other_bottom in self._solids[cell]:
                if other_top < bottom and top < other_bottom:  # noqa: SIM102
                    if other_left < right and left < other_right:
                        return False
        return True

    def row(self, top: float, height: float) -> Row:
        """Find the lines at some heights. Labels side by side ask for the same, so it is kept."""
        if (top, height) not in self._rows:
            self._rows[top, height] = self._make_row(top, top + height)
        return self._rows[top, height]

    def _make_row(self, top: float, bottom: float) -> Row:
        spans: dict[Hashable, Span] = {}
        for cell in _cells(top, bottom):
            for name, (x0, y0), (x1, y1) in self._pieces[cell]:
                if y0 >= bottom or y1 <= top:
                    continue
                slope = (x1 - x0) / (y1 - y0) if y1 > y0 else 0
                entry = x0 + slope * (top - y0) if y0 < top else x0
                exit_ = x1 - slope * (y1 - bottom) if y1 > bottom else x1
                xs = (entry, exit_, *spans.get(name, ()))
                spans[name] = min(xs), max(xs)
        lefts = sorted([left for left, _ in spans.values()])
        rights = sorted([right for _, right in spans.values()])
        return Row(spans, lefts, rights)


def _cells(top: float, bottom: float) -> range:
    return range(int(top // _CELL), int(bottom // _CELL) + 1)
