"""Which box a gesture or a key leads to. It needs no Qt."""

from __future__ import annotations

import math
from collections.abc import Iterable

from foldlight_viewer.layout.geometry import Point, Rect
from foldlight_viewer.layout.scene import HEADER, Box, Hit, Kind, Scene
from foldlight_viewer.queries.index import Index

# A value can have thousands of readers, and finding the box of each takes time.
_MOST_READERS = 50
_MOST_NEIGHBOURS = 200


def nearest(boxes: Iterable[Box], point: Point) -> Box | None:
    """Return the box whose centre is nearest to a point, if there is any."""
    return min(boxes, key=lambda box: math.dist(box.rect.centre, point), default=None)


def nodes_in(scene: Scene, area: Rect) -> list[int]:
    """List the nodes whose headers meet an area. So dragging inside a frame does not select it."""
    nodes = []
    for card, rect in scene.boxes_in(area):
        header = rect._replace(height=HEADER)
        if card.kind == Kind.NODE and header.meets(area):
            nodes.append(card.id)
    return nodes


def far_end(scene: Scene, index: Index, hit: Hit, point: Point) -> Box | None:
    """Find the end of a wire that is furthest from a point, or the source of an outer value."""
    readers = []
    if hit.wire is not None:
        readers = [hit.wire.target] if hit.wire.target else index.below(hit.id)
    ends = scene.locate_all([hit.id, *readers[:_MOST_READERS]])
    return max(ends, key=lambda box: math.dist(box.rect.centre, point), default=None)


def along_edges(scene: Scene, index: Index, start: Box, downward: bool) -> Box | None:
    """Find the nearest box that reads this one, or else the nearest that it reads."""
    card = start.card
    neighbours_of = index.below if downward else index.above
    neighbours = {other for key in (card.id, *card.hidden) for other in neighbours_of(key)}
    outside = list(neighbours - set(card.hidden))
    return nearest(scene.locate_all(outside[:_MOST_NEIGHBOURS]), start.rect.centre)


def beside(scene: Scene, start: Box, direction: int) -> Box | None:
    """Find the nearest box at about the same height: to the left for -1, to the right for 1."""
    row = scene.stripe(start.rect.y - HEADER, 3 * HEADER)
    candidates = []
    for box in scene.boxes_in(row):
        lies_that_way = (box.rect.centre_x - start.rect.centre_x) * direction > 1
        if lies_that_way and not box.rect.meets(start.rect):  # a frame around it is not beside it
            candidates.append(box)
    return nearest(candidates, start.rect.centre)
