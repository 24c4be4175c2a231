"""A finished drawing. It never changes, so one thread can make it while another paints."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Set
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from itertools import pairwise
from operator import itemgetter
from typing import NamedTuple

from foldlight_passes.data.view import View
from foldlight_viewer.layout.geometry import Curve, Point

HEADER, LINE, PADDING, PANE_HEADER, PANE_PADDING = 24, 15, 8, 22, 14


class Kind(Enum):
    NODE = auto()
    INPUT = auto()
    OUTPUT = auto()
    OUTER = auto()  # a value from outside what is drawn
    MODULE = auto()


class Line(NamedTuple):
    text: str
    value: int = 0  # the constant that it shows


class Rect(NamedTuple):
    x: float
    y: float
    width: float
    height: float

    @property
    def centre(self) -> Point:
        return self.x + self.width / 2, self.y + self.height / 2

    def moved(self, dx: float, dy: float) -> Rect:
        return Rect(self.x + dx, self.y + dy, self.width, self.height)

    def grown(self, margin: float) -> Rect:
        return Rect(
            self.x - margin, self.y - margin, self.width + 2 * margin, self.height + 2 * margin
        )

    def meets(self, other: Rect) -> bool:
        x, y, width, height = other
        return (
            y <= self.y + self.height
            and self.y <= y + height
            and x <= self.x + self.width
            and self.x <= x + width
        )

    def united(self, other: Rect) -> Rect:
        x, y = min(self.x, other.x), min(self.y, other.y)
        right = max(self.x + self.width, other.x + other.width)
        return Rect(x, y, right - x, max(self.y + self.height, other.y + other.height) - y)


class Pane(NamedTuple):
    """One body of an open If, Loop or Scan."""

    graph: int
    title: str
    rect: Rect  # within the card
    sheet: Sheet

    @property
    def origin(self) -> Point:
        bounds = self.sheet.bounds
        return self.rect.centre[0] - bounds.centre[0], self.rect.y + PANE_HEADER + PANE_PADDING / 2


@dataclass(eq=False, slots=True)
class Card:
    """What one box shows."""

    key: Hashable  # unique in its graph, and the same after a step
    id: int  # what a click on it selects
    kind: Kind
    title: str
    category: str
    lines: tuple[Line, ...]
    needs: tuple[int, ...]
    makes: tuple[int, ...]
    rank: tuple[float, ...]
    size: tuple[int, int]
    hidden: tuple[int, ...] = ()  # the nodes that it stands for while closed
    panes: tuple[Pane, ...] = ()
    scope: tuple[str, ...] = ()


class Box(NamedTuple):
    card: Card
    rect: Rect


class Wire(NamedTuple):
    """The line of one value, or of a bundle of them."""

    value: int  # 0 for a bundle
    curve: Curve
    target: int = 0  # what it ends at; 0 if it goes on in the next part
    bundle: Set[int] = frozenset()


class Tap(NamedTuple):
    """Where the bundled values enter a band, or leave it."""

    x: float = 0
    values: frozenset[int] = frozenset()


@dataclass(eq=False)
class Band:
    bounds: Rect
    boxes: tuple[Box, ...]
    wires: tuple[Wire, ...]
    tops: dict[int, float] = field(default_factory=dict)  # where values enter
    bottoms: dict[int, float] = field(default_factory=dict)
    keys: frozenset[int] = frozenset()  # all ids that it shows or hides
    inlet: Tap = field(default_factory=Tap)
    outlet: Tap = field(default_factory=Tap)
    is_seam: bool = False  # it only joins the parts above and below

    @cached_property
    def frames(self) -> list[Box]:
        return [box for box in self.boxes if box.card.panes]

    @cached_property
    def index(self) -> dict[int, Box]:
        """The box that shows or hides each node, input and constant."""
        index = {line.value: box for box in self.boxes for line in box.card.lines if line.value}
        for box in self.boxes:
            if box.card.kind not in (Kind.OUTER, Kind.OUTPUT):
                index.update(dict.fromkeys((box.card.id, *box.card.hidden, *box.card.makes), box))
        return index


class Part(NamedTuple):
    x: float
    y: float
    band: Band

    @property
    def rect(self) -> Rect:
        return self.band.bounds.moved(self.x, self.y)


@dataclass(eq=False)
class Sheet:
    """One graph. The parts of a body follow the band that holds its frame."""

    bounds: Rect
    parts: tuple[Part, ...]


class Hit(NamedTuple):
    id: int
    box: Box | None = None
    wire: Wire | None = None


def flatten(curve: Curve, steps: int = 8) -> Iterator[Point]:
    yield curve[0]
    for start in range(0, len(curve) - 3, 3):
        (x0, y0), (x1, y1), (x2, y2), (x3, y3) = curve[start : start + 4]
        for t in (step / steps for step in range(1, steps + 1)):
            a, b, c, d = (1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t * t * (1 - t), t**3
            yield a * x0 + b * x1 + c * x2 + d * x3, a * y0 + b * y1 + c * y2 + d * y3


def _distance(curve: Curve, x: float, y: float) -> float:
    points = [complex(px - x, py - y) for px, py in flatten(curve)]
    nearest = abs(points[0])
    for a, b in pairwise(points):
        t = min(max((-a / (b - a)).real, 0), 1) if a != b else 0
        nearest = min(nearest, abs(a + t * (b - a)))
    return nearest


@dataclass(eq=False)
class Scene:
    view: View = field(default_factory=View)
    root: int = 0
    bounds: Rect = Rect(0, 0, 0, 0)  # noqa: RUF009 (a tuple)
    parts: tuple[Part, ...] = ()
    complete: bool = True  # else it has only the first bands so far

    def parts_in(self, area: Rect) -> list[Part]:
        top, bottom = area.y, area.y + area.height
        near = (p for p in self.parts if p.y <= bottom and p.y + p.band.bounds.height >= top)
        return [part for part in near if part.rect.meets(area)]

    def boxes_in(self, area: Rect) -> list[Box]:
        """In the scene's coordinates, frames before what is in them."""
        found = []
        for x, y, band in self.parts_in(area):
            local = area.moved(-x, -y)
            found += [Box(card, rect.moved(x, y)) for card, rect in band.boxes if rect.meets(local)]
        return found

    def locate(self, key: int) -> Box | None:
        for x, y, band in self.parts:
            if key in band.keys and (box := band.index.get(key)):
                return Box(box.card, box.rect.moved(x, y))
        return None

    def start(self) -> Rect:
        """Where reading begins: of the highest inputs the middle one, or else the highest box."""
        if not self.parts or not self.parts[0].band.boxes:
            return self.bounds
        x, y, band = self.parts[0]
        return min(
            band.boxes,
            key=lambda b: (b.card.kind != Kind.INPUT, b.rect.y // 100, abs(b.rect.centre[0])),
        ).rect.moved(x, y)

    def hit(self, x: float, y: float, reach: float) -> Hit | None:
        box = next(reversed(self.boxes_in(Rect(x, y, 0, 0))), None)
        if box and not (box.card.panes and y > box.rect.y + HEADER):
            row, lines = int((y - box.rect.y - HEADER - 2) // LINE), box.card.lines
            constant = lines[row].value if 0 <= row < len(lines) else 0
            return Hit(constant or box.card.id, box)
        wires = [
            (_distance(wire.curve, x - part.x, y - part.y), wire)
            for part in self.parts_in(Rect(x, y, 0, 0).grown(reach))
            for wire in part.band.wires
            if wire.curve[0][1] - reach <= y - part.y <= wire.curve[-1][1] + reach
        ]
        distance, wire = min(wires, key=itemgetter(0), default=(reach + 1, None))
        return Hit(wire.value, wire=wire) if wire and distance <= reach else None
