"""A finished drawing. It never changes, so one thread can make it while another paints.

A scene is a column of bands, each with its own coordinates. A band holds boxes and wires, and a
box shows a card. A card with open bodies is called a frame: it has one pane for each body, and
each pane holds a sheet, which is again a column of bands. An open module is simpler: its contents
are bands of the same column, and its frame only lies behind them.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Set
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

from foldlight_passes.data.modules import OTHER_NODES, ModuleChoice
from foldlight_passes.data.view import View
from foldlight_viewer.layout.geometry import Curve, Point, Rect, distance_to_curve

# The measures of a box, in pixels.
HEADER = 24  # the height of its title
LINES_TOP = HEADER + 2  # where the first line below the title starts
LINE = 15  # the height of each line
PADDING = 8
COST_STRIP = 22  # at the bottom of a closed module
PANE_HEADER = 22
PANE_PADDING = 14

_SAME_HEIGHT = 100  # in looking for the start, boxes in a stripe this high count as one row


class Kind(Enum):
    """What a card stands for."""

    NODE = auto()
    INPUT = auto()
    OUTPUT = auto()
    OUTER = auto()  # a value from outside what is drawn
    MODULE = auto()  # a closed module, or the repeats of a layer
    FRAME = auto()  # an open module, which lies behind the bands of its contents
    STUB = auto()  # a value from far away, beside one of its readers


class Line(NamedTuple):
    """One line of text below the title of a card."""

    text: str
    value: int = 0  # the input that it describes, which a click on it selects


class Pane(NamedTuple):
    """One body of an open If, Loop or Scan, inside that node's card."""

    graph: int
    title: str
    rect: Rect  # within the card
    sheet: Sheet

    @property
    def origin(self) -> Point:
        """Where, within the card, the sheet's point (0, 0) lies."""
        x = self.rect.centre_x - self.sheet.bounds.centre_x
        y = self.rect.y + PANE_HEADER + PANE_PADDING / 2
        return x, y


@dataclass(eq=False, slots=True)
class Card:
    """What one box shows, wherever it is put. A Layout reuses it for as long as it is right."""

    key: Hashable  # unique in its graph, and the same after a step
    id: int  # what a click on it selects
    kind: Kind
    title: str
    colour: str  # the name of a colour of the theme
    lines: tuple[Line, ...]
    needs: tuple[int, ...]  # the values whose wires end at it
    makes: tuple[int, ...]  # the values whose wires may start at it
    size: tuple[int, int]
    hidden: tuple[int, ...] = ()  # the nodes that it stands for while it is closed
    panes: tuple[Pane, ...] = ()
    values: tuple[int, ...] = ()  # those that a stub or a family of terminals stands for
    stubs: tuple[Card, ...] = ()  # they bring the inputs that are not among `needs`
    module: ModuleChoice | None = None  # what a module's box or frame stands for

    @property
    def is_terminal(self) -> bool:
        """Whether it stands for a value, and not for nodes."""
        return self.kind not in (Kind.NODE, Kind.MODULE, Kind.FRAME)

    @property
    def is_for_other_nodes(self) -> bool:
        """Whether it stands for the nodes of an overview that lie in none of its modules."""
        return self.module is not None and self.module.paths[0] == (OTHER_NODES,)


class Box(NamedTuple):
    """A card at its place."""

    card: Card
    rect: Rect

    def moved(self, dx: float, dy: float) -> Box:
        """Return the same card at another place."""
        return Box(self.card, self.rect.moved(dx, dy))

    @property
    def cost_rect(self) -> Rect:
        """The strip that a closed module keeps free for its costs, which come after the layout."""
        x, _, width, _ = self.rect
        return Rect(x + PADDING, self.rect.bottom - COST_STRIP - 3, width - 2 * PADDING, COST_STRIP)

    def id_at(self, y: float) -> int:
        """Tell what a click at this height selects: the value of a line, or else the card."""
        lines = self.card.lines
        row = int((y - self.rect.y - LINES_TOP) // LINE)
        if 0 <= row < len(lines) and lines[row].value:
            return lines[row].value
        return self.card.id


class Wire(NamedTuple):
    """The part of a value's edge that lies in one band. A bundle carries many values."""

    value: int  # 0 for a bundle
    curve: Curve
    target: int = 0  # the card that it ends at; 0 if it goes on in the next band
    bundle: Set[int] = frozenset()

    def reaches_into(self, top: float, bottom: float) -> bool:
        """Tell whether any of it lies between two heights. Wires always run downward."""
        _, start_y = self.curve[0]
        _, end_y = self.curve[-1]
        return start_y <= bottom and end_y >= top


class Tap(NamedTuple):
    """Where the bundled values enter a band, or leave it."""

    x: float = 0
    values: frozenset[int] = frozenset()


@dataclass(eq=False)
class Band:
    """A horizontal slice of a drawing. Scenes share the bands that a step did not touch.

    A band with no boxes is a strip: it only carries wires between other bands, or past one.
    """

    bounds: Rect
    boxes: tuple[Box, ...]
    wires: tuple[Wire, ...]
    tops: dict[int, float] = field(default_factory=dict)  # the x at which each value enters
    bottoms: dict[int, float] = field(default_factory=dict)  # and at which each leaves
    keys: frozenset[int] = frozenset()  # all ids that it shows or hides
    inlet: Tap = field(default_factory=Tap)
    outlet: Tap = field(default_factory=Tap)
    is_seam: bool = False  # it only joins the bundles above and below
    module_frame: Box | None = None  # if it is only the background of the parts that follow

    @cached_property
    def frames(self) -> list[Box]:
        """The boxes with open bodies."""
        return [box for box in self.boxes if box.card.panes]

    @cached_property
    def index(self) -> dict[int, Box]:
        """The box that shows or hides each node, input and constant."""
        index = {line.value: box for box in self.boxes for line in box.card.lines if line.value}
        for box in self.boxes:
            card = box.card
            if card.kind not in (Kind.OUTER, Kind.OUTPUT, Kind.STUB):
                for key in (card.id, *card.hidden, *card.makes):
                    index[key] = box
        if self.module_frame:
            index[self.module_frame.card.id] = self.module_frame
        return index


class Part(NamedTuple):
    """A band at its place in a sheet or a scene."""

    x: float
    y: float
    band: Band

    @property
    def rect(self) -> Rect:
        return self.band.bounds.moved(self.x, self.y)


@dataclass(eq=False)
class Sheet:
    """The drawing of one graph. The parts of an open body follow the band that holds its frame."""

    bounds: Rect
    parts: tuple[Part, ...]


class Hit(NamedTuple):
    """What lies at a point of a scene: either a box or a wire."""

    id: int  # what a click there selects; 0 for a bundle
    box: Box | None = None
    wire: Wire | None = None

    @property
    def keys(self) -> list[int]:
        """All that a click there selects. A family or a stub may stand for many values."""
        if self.box and self.box.card.values:
            return list(self.box.card.values)
        return [self.id] if self.id else []


@dataclass(eq=False)
class Scene:
    """The drawing of a view. A Layout makes it, and a canvas or a Picture shows it."""

    view: View = field(default_factory=View)
    root: int = 0  # the graph that is drawn: the main graph or a function
    bounds: Rect = field(default_factory=lambda: Rect.at(0, 0))
    parts: tuple[Part, ...] = ()
    complete: bool = True  # if not, it has only the first bands so far

    def parts_in(self, area: Rect) -> list[Part]:
        """List the parts that meet an area."""
        top = area.y
        bottom = area.bottom
        # Comparing heights is cheap, and rules out nearly all parts of a long graph.
        near = [p for p in self.parts if p.y <= bottom and p.y + p.band.bounds.height >= top]
        return [part for part in near if part.rect.meets(area)]

    def boxes_in(self, area: Rect) -> list[Box]:
        """List the boxes that meet an area, in the scene's coordinates.

        A frame comes before the boxes inside it.
        """
        found = []
        for x, y, band in self.parts_in(area):
            local_area = area.moved(-x, -y)
            found += [box.moved(x, y) for box in band.boxes if box.rect.meets(local_area)]
        return found

    def module_frames_in(self, area: Rect) -> list[Box]:
        """List the frames of the open modules that meet an area, the outer ones first."""
        parts = self.parts_in(area)
        return [band.module_frame.moved(x, y) for x, y, band in parts if band.module_frame]

    def open_modules(self) -> list[ModuleChoice]:
        """List the modules that are drawn as frames."""
        frames = self.module_frames_in(self.bounds)
        return [card.module for card, _ in frames if card.module]

    def locate(self, key: int) -> Box | None:
        """Find the box that shows or hides a node or value, in the scene's coordinates."""
        for x, y, band in self.parts:
            if key in band.keys and key in band.index:
                return band.index[key].moved(x, y)
        return None

    def locate_all(self, keys: Iterable[int]) -> list[Box]:
        """Find the boxes of those of these nodes and values that are drawn."""
        boxes = [self.locate(key) for key in keys]
        return [box for box in boxes if box is not None]

    def stripe(self, top: float, height: float) -> Rect:
        """Return an area that is as wide as the whole scene."""
        return Rect(self.bounds.x, top, self.bounds.width, height)

    def start(self) -> Rect:
        """Find where reading begins: the middle one of the highest inputs, or the highest box."""
        first = next((part for part in self.parts if part.band.boxes), None)
        if first is None:
            return self.bounds

        def preference(box: Box) -> tuple[bool, float, float]:
            row = box.rect.y // _SAME_HEIGHT
            return box.card.kind != Kind.INPUT, row, abs(box.rect.centre_x)

        x, y, band = first
        return min(band.boxes, key=preference).rect.moved(x, y)

    def hit(self, x: float, y: float, reach: float) -> Hit | None:
        """Find the box at a point, or else the nearest wire that is within `reach` of it."""
        boxes = self.boxes_in(Rect.at(x, y))
        if boxes:
            innermost = boxes[-1]
            is_inside_frame = innermost.card.panes and y > innermost.rect.y + HEADER
            if not is_inside_frame:
                return Hit(innermost.id_at(y), box=innermost)
        wire = self._nearest_wire(x, y, reach)
        if wire:
            return Hit(wire.value, wire=wire)
        for frame in self.module_frames_in(Rect.at(x, y)):
            if y <= frame.rect.y + HEADER:
                return Hit(frame.card.id, box=frame)
        return None

    def _nearest_wire(self, x: float, y: float, reach: float) -> Wire | None:
        nearest = None
        least_distance = math.inf
        for part in self.parts_in(Rect.at(x, y).grown(reach)):
            local_x = x - part.x
            local_y = y - part.y
            for wire in part.band.wires:
                if wire.reaches_into(local_y - reach, local_y + reach):
                    distance = distance_to_curve((local_x, local_y), wire.curve)
                    if distance < least_distance:
                        nearest = wire
                        least_distance = distance
        return nearest if least_distance <= reach else None
