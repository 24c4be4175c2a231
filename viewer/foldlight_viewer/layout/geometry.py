"""Points, rectangles and curves. As on a screen, y grows downward."""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

Point = tuple[float, float]
Curve = tuple[Point, ...]  # a start, then three points for each cubic Bézier segment


class Rect(NamedTuple):
    """A rectangle, by its top left corner and its size."""

    x: float
    y: float
    width: float
    height: float

    @classmethod
    def at(cls, x: float, y: float) -> Rect:
        """Make a rectangle that is a single point."""
        return cls(x, y, 0, 0)

    @property
    def right(self) -> float:
        return self.x + self.width

    @property
    def bottom(self) -> float:
        return self.y + self.height

    @property
    def centre_x(self) -> float:
        return self.x + self.width / 2

    @property
    def centre(self) -> Point:
        return self.x + self.width / 2, self.y + self.height / 2

    def moved(self, dx: float, dy: float) -> Rect:
        """Return a copy that lies `dx` further right and `dy` further down."""
        return Rect(self.x + dx, self.y + dy, self.width, self.height)

    def grown(self, margin: float) -> Rect:
        """Return a copy with a margin on all four sides. A negative margin shrinks it."""
        x, y, width, height = self
        return Rect(x - margin, y - margin, width + 2 * margin, height + 2 * margin)

    def meets(self, other: Rect) -> bool:
        """Tell whether the two overlap or touch."""
        x, y, width, height = other
        return (
            y <= self.y + self.height
            and self.y <= y + height
            and x <= self.x + self.width
            and self.x <= x + width
        )

    def united(self, other: Rect) -> Rect:
        """Return the smallest rectangle that holds both."""
        left = min(self.x, other.x)
        top = min(self.y, other.y)
        right = max(self.right, other.right)
        bottom = max(self.bottom, other.bottom)
        return Rect(left, top, right - left, bottom - top)


def clamp(number: float, lowest: float, highest: float) -> float:
    """Limit a number to a range. If the limits cross, `highest` wins."""
    return min(max(number, lowest), highest)


def bend(start: Point, end: Point) -> Curve:
    """Make a segment that leaves and arrives straight down. The result does not repeat `start`."""
    start_x, start_y = start
    end_x, end_y = end
    middle_y = (start_y + end_y) / 2
    return (start_x, middle_y), (end_x, middle_y), end


def segments(curve: Curve) -> list[Curve]:
    """Split a curve into segments of four points: a start, two control points and an end."""
    return [curve[start : start + 4] for start in range(0, len(curve) - 3, 3)]


def flatten(curve: Curve, steps: int = 8) -> Iterator[Point]:
    """Yield the start of a curve, and then `steps` points along each of its segments."""
    yield curve[0]
    for (x0, y0), (x1, y1), (x2, y2), (x3, y3) in segments(curve):
        for step in range(1, steps + 1):
            t = step / steps
            w0 = (1 - t) ** 3
            w1 = 3 * t * (1 - t) ** 2
            w2 = 3 * t * t * (1 - t)
            w3 = t**3
            yield w0 * x0 + w1 * x1 + w2 * x2 + w3 * x3, w0 * y0 + w1 * y1 + w2 * y2 + w3 * y3


def distance_to_curve(point: Point, curve: Curve) -> float:
    """Measure how far a point is from a curve, taken as a chain of short straight lines."""
    lines = pairwise(flatten(curve))
    return min(_distance_to_line(point, start, end) for start, end in lines)


def _distance_to_line(point: Point, start: Point, end: Point) -> float:
    if start == end:
        return math.dist(point, start)
    x, y = point
    start_x, start_y = start
    end_x, end_y = end
    dx = end_x - start_x
    dy = end_y - start_y
    # The nearest point of the line is this share of the way from its start to its end.
    share = clamp(((x - start_x) * dx + (y - start_y) * dy) / (dx * dx + dy * dy), 0, 1)
    return math.dist(point, (start_x + share * dx, start_y + share * dy))
