"""A simple placement that is always quick, for the bands that Graphviz cannot do in time.

Each box goes into the row below the lowest of its sources. An edge that passes a row gets a
waypoint in it, so that it runs through no box. Then each row, from the top down, is sorted by
where its edges come from, and centred.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from itertools import pairwise
from statistics import fmean

from foldlight_viewer.layout.geometry import Curve, bend, clamp
from foldlight_viewer.layout.placement import BOX_GAP, ROW_GAP, WIRE_GAP, Geometry, Structure

_CORNER = 8  # an edge ends at least this far from the corners of a box


@dataclass(slots=True)
class _Item:
    """A box, a port or a waypoint, while it is being placed. Only a box has a size."""

    row: int
    width: int = 0
    height: int = 0
    gap: int = WIRE_GAP  # the room that it needs beside it
    sources: list[_Item] = field(default_factory=list)
    x: float = 0  # of its centre
    top: float = 0
    row_bottom: float = 0


def layered(structure: Structure) -> Geometry:
    """Place the boxes and edges of a band in rows."""
    items = _items_with_rows(structure)
    row_count = max(item.row for item in items[: len(structure.sizes)]) + 2
    for port in structure.bottom_ports:
        items[port].row = row_count - 1
    rows: list[list[_Item]] = [[] for _ in range(row_count)]
    for item in items:
        rows[item.row].append(item)
    routes = [_route(items[source], items[target], rows) for source, target in structure.edges]

    top = 0.0
    for row in rows:
        if row:
            height = _place_row(row, top)
            top = height + ROW_GAP
    centres = tuple((item.x, item.top + item.height / 2) for item in items)
    return Geometry(height, centres, tuple(map(_curve, routes)))


def _items_with_rows(structure: Structure) -> list[_Item]:
    """Make the boxes and ports. Row 0 is kept for the top ports."""
    items = [_Item(1, width, height, gap=BOX_GAP) for width, height in structure.sizes]
    items += [_Item(row=0) for _ in range(structure.tops + structure.bottoms)]
    # Producers have the lower numbers, so in this order the row of each source is final.
    for source, target in sorted(structure.edges, key=lambda edge: edge[1]):
        items[target].row = max(items[target].row, items[source].row + 1)
    return items


def _route(source: _Item, target: _Item, rows: list[list[_Item]]) -> list[_Item]:
    """List the items that an edge goes through, and add its waypoints to their rows."""
    route = [source]
    for row in range(source.row + 1, target.row):
        waypoint = _Item(row, sources=[route[-1]])
        rows[row].append(waypoint)
        route.append(waypoint)
    target.sources.append(route[-1])
    return [*route, target]


def _place_row(row: list[_Item], top: float) -> float:
    """Put the items side by side, and return the y of the row's bottom."""
    bottom = top + max(item.height for item in row)
    left = -sum(item.width + item.gap for item in row) / 2
    for item in sorted(row, key=_mean_x_of_sources):
        room = item.width + item.gap
        item.x = left + room / 2
        item.top = top
        item.row_bottom = bottom
        left += room
    return bottom


def _mean_x_of_sources(item: _Item) -> float:
    if not item.sources:
        return 0
    return fmean([source.x for source in item.sources])


def _curve(route: list[_Item]) -> Curve:
    """Draw an edge straight down through each row, and sideways only between the rows."""
    source = route[0]
    points = [(source.x, source.top + source.height)]
    for upper, lower in pairwise(route):
        leaving = (upper.x, upper.row_bottom)
        if leaving != points[-1]:
            points += bend(points[-1], leaving)
        # The edge lands on a box as near as it can to where it comes down.
        reach = max(lower.width / 2 - _CORNER, 0)
        landing_x = clamp(upper.x, lower.x - reach, lower.x + reach)
        points += bend(leaving, (landing_x, lower.top))
    return tuple(points)
