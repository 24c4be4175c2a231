"""Placing the boxes of one band. It is numbers only, so bands of one structure share a result."""

from __future__ import annotations

from collections.abc import Callable
from itertools import pairwise
from statistics import fmean
from typing import NamedTuple

Point = tuple[float, float]
Curve = tuple[Point, ...]  # a start, then three points for each cubic segment

ROW_GAP, BOX_GAP, WIRE_GAP = 30, 22, 10


class Structure(NamedTuple):
    """Edges index the boxes, producers first, then the ports on top, then those at the bottom."""

    sizes: tuple[tuple[int, int], ...]
    edges: tuple[tuple[int, int], ...]
    tops: int
    bottoms: int


class Geometry(NamedTuple):
    height: float
    centres: tuple[Point, ...]  # of boxes and ports
    curves: tuple[Curve, ...]


Placer = Callable[[Structure], Geometry | None]  # None if it gave up


def bend(start: Point, end: Point) -> Curve:
    """The points after `start` of a curve that leaves and arrives straight down."""
    middle = (start[1] + end[1]) / 2
    return (start[0], middle), (end[0], middle), end


def layered(structure: Structure) -> Geometry:
    """Rows by longest path, with a slot in each row for the edges that pass it. Always quick."""
    sizes, edges, tops, bottoms = structure
    count = len(sizes)
    row_of = [1] * count + [0] * (tops + bottoms)
    for source, target in sorted(edges, key=lambda edge: edge[1]):
        row_of[target] = max(row_of[target], row_of[source] + 1)
    last = max(row_of[:count]) + 1
    row_of[count + tops :] = [last] * bottoms
    extents = [*sizes, *[(0, 0)] * (tops + bottoms)]
    above: list[list[int]] = [[] for _ in row_of]
    routes = []
    for source, target in edges:
        route = [source]
        for row in range(row_of[source] + 1, row_of[target]):
            above.append([route[-1]])
            route.append(len(row_of))
            row_of.append(row)
            extents.append((0, 0))
        above[target].append(route[-1])
        routes.append([*route, target])
    rows: list[list[int]] = [[] for _ in range(last + 1)]
    for item, row in enumerate(row_of):
        rows[row].append(item)
    xs, spans, y = [0.0] * len(row_of), [], 0.0
    for items in rows:
        items.sort(key=lambda item: fmean(xs[other] for other in above[item]) if above[item] else 0)
        widths = [extents[item][0] + (BOX_GAP if item < count else WIRE_GAP) for item in items]
        x = -sum(widths) / 2
        for item, width in zip(items, widths, strict=True):
            xs[item], x = x + width / 2, x + width
        spans.append((y, y + max((extents[item][1] for item in items), default=0)))
        y = spans[-1][1] + (ROW_GAP if items else 0)
    height = spans[-1][1] - (0 if bottoms else ROW_GAP)

    def curve(route: list[int]) -> Curve:
        points = [(xs[route[0]], spans[row_of[route[0]]][0] + extents[route[0]][1])]
        for upper, lower in pairwise(route):
            floor = xs[upper], spans[row_of[upper]][1]
            points += bend(points[-1], floor) if floor != points[-1] else ()
            reach = max(extents[lower][0] / 2 - 8, 0)  # edges land where they come down
            x = min(max(xs[upper], xs[lower] - reach), xs[lower] + reach)
            points += bend(floor, (x, spans[row_of[lower]][0]))
        return tuple(points)

    real = range(count + tops + bottoms)
    centres = tuple((xs[i], spans[row_of[i]][0] + extents[i][1] / 2) for i in real)
    return Geometry(height, centres, tuple(map(curve, routes)))
