"""The shape of a zone: all foldable nodes, or all newly inlined ones, drawn as one area.

Each box has a pad around it. Pads that wires join become one convex piece, unless that would take
in another box. Each wire of the zone also runs in a tube, and so the zone goes on from band to
band. The pieces overlap, and are never united: zone_painting.py hides their inner borders.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from functools import lru_cache, reduce
from itertools import combinations, pairwise
from typing import NamedTuple
from weakref import WeakKeyDictionary

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QPolygonF

from foldlight_passes.data.view import Role
from foldlight_viewer.layout.geometry import Curve, Point, Rect, flatten
from foldlight_viewer.layout.scene import Band, Box, Kind, Wire
from foldlight_viewer.paint.marks import Marks, Members

_CUT_REACH = 11  # from a wire to each end of the cut across it

_PAD = 10
_PAD_BELOW_FRONTIER = 22  # the label of the stored value lies above the cut
_LONGEST_LINK = 260  # boxes further apart would make a piece that is mostly empty
_MOST_IN_A_PIECE = 12  # boxes; a piece around more would not show how they hang together
_MOST_SMOOTHED = 6
_CUT_STEP = 2  # how finely a wire is searched for where it leaves the zone
_LEAST_TO_ITS_END = 11  # from a cut to the end of its wire, for the arrow head
_CORNER_ANGLES = [math.radians(degrees) for degrees in (0, 22.5, 45, 67.5, 90)]


class Cut(NamedTuple):
    """A stroke across a wire that leaves the zone."""

    start: Point
    end: Point

    @property
    def rect(self) -> Rect:
        return Rect.at(*self.start).united(Rect.at(*self.end)).grown(2)


class Zone(NamedTuple):
    """The part of a zone that lies in one band."""

    role: Role
    boxes: Sequence[Rect]
    pieces: Sequence[QPolygonF]
    tubes: Set[Wire]
    cuts: Sequence[Cut]


_known: WeakKeyDictionary[Marks, dict[Band, list[Zone]]] = WeakKeyDictionary()


def zones_in(band: Band, marks: Marks) -> list[Zone]:
    """List the parts of the zones that lie in a band."""
    if not marks.zones:
        return []
    known = _known.setdefault(marks, {})
    if band not in known:
        zones = [_zone(band, role, members) for role, members in marks.zones.items()]
        known[band] = [zone for zone in zones if zone.pieces or zone.tubes or zone.cuts]
    return known[band]


def _zone(band: Band, role: Role, members: Members) -> Zone:
    tubes = [wire for wire in band.wires if _is_inner(wire, members)]
    boxes = [box for box in band.boxes if _is_member(box, members, tubes)]
    makers = {value: box for box in boxes for value in box.card.makes}
    readers = {box.card.id: box for box in boxes if box.card.kind == Kind.NODE}

    sources: dict[Box, list[Box]] = {box: [] for box in boxes}  # the near boxes that each reads
    for wire in tubes:
        source = _source_of(wire, boxes)
        is_short = math.dist(wire.curve[0], wire.curve[-1]) <= _LONGEST_LINK
        if source and wire.target in readers and is_short:
            sources[readers[wire.target]].append(source)
    if len(boxes) > _MOST_IN_A_PIECE and _fills(band, members):
        pieces = [_hull(_rounded(band.bounds.grown(_PAD)))]
    else:
        pieces = _Shaper(band, boxes, members).pieces(sources)

    cuts = []
    for wire in set(band.wires).difference(tubes):
        values = members.stored & set(_values_of(wire))
        starts_here = any(value in makers for value in values)
        if starts_here or (wire.target and not values.isdisjoint(members.inner_values)):
            cuts.append(_cut(wire.curve, pieces))
    return Zone(role, [box.rect for box in boxes], pieces, set(tubes), sorted(cuts))


def _fills(band: Band, members: Members) -> bool:
    """Tell whether all nodes of a band belong to a zone that nothing cuts, as after a large If."""
    cards = [card for card, _ in band.boxes if card.kind in (Kind.NODE, Kind.MODULE)]
    nodes = [card.id if card.kind == Kind.NODE else card.hidden[0] for card in cards]
    return not members.stored and all(node in members.nodes for node in nodes)


class _Shaper:
    """Covers the boxes of a zone in one band with few convex pieces."""

    def __init__(self, band: Band, boxes: Sequence[Box], members: Members) -> None:
        self._pads = {box: _pad(box, members) for box in boxes}
        self._others = [box.rect.grown(3) for box in band.boxes if box not in self._pads]

    def pieces(self, sources: Mapping[Box, Sequence[Box]]) -> list[QPolygonF]:
        """Take the first that fits: all connected boxes, a box with its sources, pairs, one box."""
        pieces = []
        for connected in _connected(sources):
            if len(connected) <= _MOST_IN_A_PIECE and (whole := self._piece(connected)):
                pieces.append(whole)
                continue
            if 2 < len(connected) <= _MOST_SMOOTHED:
                # Often one box is in the way of the whole. These fill the notches between the rest.
                all_but_one = map(self._piece, combinations(connected, len(connected) - 1))
                pieces += [piece for piece in all_but_one if piece]
            for box in connected:
                if joint := self._piece([box, *sources[box]]):
                    pieces.append(joint)
                    continue
                pairs = [self._piece([box, source]) for source in sources[box]]
                pieces += [pair for pair in pairs if pair] or [_hull(_rounded(self._pads[box]))]
        return pieces

    def _piece(self, boxes: Sequence[Box]) -> QPolygonF | None:
        """Make one piece around some boxes, unless it would hold what is not theirs."""
        piece = _hull([point for box in boxes for point in _rounded(self._pads[box])])
        if len(boxes) == 1:
            return piece
        bounds = reduce(Rect.united, [self._pads[box] for box in boxes])
        for other in self._others:
            if other.meets(bounds) and piece.intersects(QPolygonF(QRectF(*other))):
                return None
        return piece


def _connected(sources: Mapping[Box, Sequence[Box]]) -> list[list[Box]]:
    """Sort boxes into the sets that wires join."""
    set_of = {box: [box] for box in sources}
    for box, its_sources in sources.items():
        for source in its_sources:
            if set_of[source] is not set_of[box]:
                joined = set_of[source] + set_of[box]
                set_of.update(dict.fromkeys(joined, joined))
    return [boxes for box, boxes in set_of.items() if boxes[0] is box]


@lru_cache(maxsize=1024)
def bulge(box: Rect, label: Rect) -> QPolygonF:
    """Make a piece that holds a box of a zone together with its label."""
    return _hull([*_rounded(box.grown(_PAD)), *_rounded(_with_room(label))])


def _with_room(label: Rect) -> Rect:
    x, y, width, height = label
    return Rect(x - _PAD / 2, y + height + _PAD / 3 - 2 * _PAD, width + _PAD, 2 * _PAD)


def _values_of(wire: Wire) -> Iterable[int]:
    return wire.bundle or (wire.value,)


def _source_of(wire: Wire, boxes: Sequence[Box]) -> Box | None:
    start = Rect.at(*wire.curve[0]).grown(2)
    return next((box for box in boxes if box.rect.meets(start)), None)


def _is_inner(wire: Wire, members: Members) -> bool:
    if wire.target and wire.target not in members.nodes:
        return False
    if wire.bundle and not wire.target:
        return False  # the trunk of bundles carries much else
    return not members.inner_values.isdisjoint(_values_of(wire))


def _is_member(box: Box, members: Members, inner: Sequence[Wire]) -> bool:
    """A stub, or a value from outside a body, belongs to the zone if its wire does."""
    card, rect = box
    if card.kind in (Kind.STUB, Kind.OUTER):
        return any(rect.grown(2).meets(Rect.at(*wire.curve[0])) for wire in inner)
    return card.kind == Kind.NODE and card.id in members.nodes


def _pad(box: Box, members: Members) -> Rect:
    pad = box.rect.grown(_PAD)
    if members.stored.isdisjoint(box.card.makes):
        return pad
    return pad._replace(height=_PAD + box.rect.height + _PAD_BELOW_FRONTIER)


def _rounded(rect: Rect) -> list[Point]:
    """List some points on the round corners of a rectangle."""
    left, top, width, height = rect.grown(-_PAD)
    points = []
    for angle in _CORNER_ANGLES:
        across = _PAD * math.cos(angle)
        down = _PAD * math.sin(angle)
        for x in (left - across, left + width + across):
            points += [(x, top - down), (x, top + height + down)]
    return points


def _hull(points: Iterable[Point]) -> QPolygonF:
    """Make the convex hull of some points, by Andrew's monotone chain."""
    ordered = sorted(points)
    corners = _chain(ordered)[:-1] + _chain(reversed(ordered))[:-1]
    return QPolygonF([QPointF(x, y) for x, y in corners])


def _chain(points: Iterable[Point]) -> list[Point]:
    """Keep those of some sorted points at which the way through them turns to one side."""
    chain: list[Point] = []
    for x, y in points:
        while len(chain) > 1:
            (x0, y0), (x1, y1) = chain[-2:]
            if (x1 - x0) * (y - y0) > (y1 - y0) * (x - x0):
                break
            chain.pop()
        chain.append((x, y))
    return chain


def _cut(curve: Curve, pieces: Sequence[QPolygonF]) -> Cut:
    """Cut a wire where it first is outside the pieces, or else shortly before its end."""
    span = QPolygonF([QPointF(x, y) for x, y in curve]).boundingRect().adjusted(-1, -1, 1, 1)
    near = [piece for piece in pieces if piece.boundingRect().intersects(span)]
    before = curve[0]
    point = curve[-1]
    for point in _along(curve):
        is_inside = any(
            piece.containsPoint(QPointF(*point), Qt.FillRule.OddEvenFill) for piece in near
        )
        if not is_inside or math.dist(point, curve[-1]) <= _LEAST_TO_ITS_END:
            break
        before = point
    x, y = point
    heading = math.atan2(y - before[1], x - before[0])
    across = -_CUT_REACH * math.sin(heading)
    down = _CUT_REACH * math.cos(heading)
    return Cut((x - across, y - down), (x + across, y + down))


def _along(curve: Curve) -> Iterator[Point]:
    """Yield points that lie closely one after the other on a curve, but not its start."""
    for start, end in pairwise(flatten(curve)):
        (x0, y0), (x1, y1) = start, end
        count = math.ceil(math.dist(start, end) / _CUT_STEP)
        for step in range(1, count + 1):
            yield x0 + (x1 - x0) * step / count, y0 + (y1 - y0) * step / count
