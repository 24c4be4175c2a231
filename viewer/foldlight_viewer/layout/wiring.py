"""Makes one band from its cards: which edges it has, and where a placement puts them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from statistics import fmean
from typing import NamedTuple

from foldlight_viewer.layout.geometry import Curve, Rect
from foldlight_viewer.layout.placement import Geometry, Structure
from foldlight_viewer.layout.scene import Band, Box, Card, Tap, Wire


class Border(NamedTuple):
    """The values that cross the top or the bottom of a band."""

    single: tuple[int, ...]  # each has a port of its own
    bundled: frozenset[int]  # they share one port, after the others

    @classmethod
    def of(cls, values: Sequence[int], bundled: frozenset[int]) -> Border:
        """Sort the values at a border by whether they are among the graph's bundled values."""
        single = tuple(value for value in values if value not in bundled)
        return cls(single, bundled.intersection(values))

    @property
    def port_count(self) -> int:
        return len(self.single) + (1 if self.bundled else 0)

    def ports(self, first: int) -> dict[int, int]:
        """Give each value the number of its port, counting from `first`."""
        ports = {value: port for port, value in enumerate(self.single, first)}
        shared_port = first + len(self.single)
        for value in self.bundled:
            ports[value] = shared_port
        return ports

    def positions(self, port_xs: Sequence[float]) -> dict[int, float]:
        """Give each single value its x, from the x of each of this border's ports."""
        return dict(zip(self.single, port_xs, strict=False))

    def tap(self, port_xs: Sequence[float]) -> Tap:
        """Say where the bundled values cross, from the x of each of this border's ports."""
        if not self.bundled:
            return Tap()
        return Tap(port_xs[-1], self.bundled)


class _Edge(NamedTuple):
    """An edge from one box or port to another. They are numbered as in a Structure."""

    source: int
    target: int
    values: list[int]


def make_band(
    cards: Sequence[Card], top: Border, bottom: Border, place: Callable[[Structure], Geometry]
) -> Band:
    """Make the band that holds these cards, with a port for what crosses each of its borders."""
    cards = [shown for card in cards for shown in (*card.stubs, card)]
    box_count = len(cards)
    first_exit = box_count + top.port_count
    makers = {value: number for number, card in enumerate(cards) for value in card.makes}
    # Ordered by maker and not by id, the ports of repeated layers give equal structures.
    bottom = bottom._replace(single=tuple(sorted(bottom.single, key=makers.__getitem__)))
    edges = _edges(cards, sources=makers | top.ports(box_count), exits=bottom.ports(first_exit))
    structure = Structure(
        sizes=tuple(card.size for card in cards),
        edges=tuple((edge.source, edge.target) for edge in edges),
        tops=top.port_count,
        bottoms=bottom.port_count,
        main_line=_main_line(cards, edges),
    )
    height, centres, curves = _centred(place(structure), box_count)

    boxes = []
    for card, (x, y) in zip(cards, centres[:box_count], strict=True):
        box_width, box_height = card.size
        boxes.append(Box(card, Rect(x - box_width / 2, y - box_height / 2, box_width, box_height)))
    wires = [_wire(edge, curve, cards) for edge, curve in zip(edges, curves, strict=True)]
    top_xs = [x for x, _ in centres[box_count:first_exit]]
    bottom_xs = [x for x, _ in centres[first_exit:]]
    return Band(
        bounds=_bounds(boxes, wires, height),
        boxes=tuple(boxes),
        wires=tuple(wires),
        tops=top.positions(top_xs),
        bottoms=bottom.positions(bottom_xs),
        keys=_keys(cards),
        inlet=top.tap(top_xs),
        outlet=bottom.tap(bottom_xs),
    )


def _edges(cards: Sequence[Card], sources: dict[int, int], exits: dict[int, int]) -> list[_Edge]:
    """Join each box or port to those that it reads by one edge, or by two as in Mul(x, x).

    `sources` has the box or port that each value comes from, and `exits` the port it leaves by.
    """
    uses = [(value, number) for number, card in enumerate(cards) for value in card.needs]
    uses += exits.items()
    parallel: dict[tuple[int, int], list[int]] = {}
    for value, target in uses:
        source = sources[value]
        if source != target:
            parallel.setdefault((source, target), []).append(value)
    edges = []
    for (source, target), values in parallel.items():
        if len(set(values)) > 1:
            edges.append(_Edge(source, target, values))
        else:
            edges += [_Edge(source, target, [value]) for value in values]
    for number, card in enumerate(cards):
        for source, stub in enumerate(card.stubs, number - len(card.stubs)):
            edges.append(_Edge(source, number, list(stub.values)))
    return edges


def _main_line(cards: Sequence[Card], edges: Sequence[_Edge]) -> frozenset[int]:
    """Choose the edges that make a column of modules: those that carry one tensor to the next."""
    modules = {number for number, card in enumerate(cards) if card.module}
    if not modules:
        return frozenset()
    beside = {number for number, card in enumerate(cards) if card.values or card.is_for_other_nodes}
    chosen = set()
    for number, (source, target, values) in enumerate(edges):
        ends = {source, target}
        if len(values) == 1 and ends & modules and not ends & beside:
            chosen.add(number)
    return frozenset(chosen)


def _centred(geometry: Geometry, box_count: int) -> Geometry:
    """Centre the ports on x = 0, so that the main line of the graph runs straight down."""
    ports = geometry.centres[box_count:]
    anchors = ports or geometry.centres
    middle = round(fmean(x for x, _ in anchors))
    centres = [(x - middle, y) for x, y in geometry.centres]
    curves = [tuple([(x - middle, y) for x, y in curve]) for curve in geometry.curves]
    return Geometry(geometry.height, tuple(centres), tuple(curves))


def _wire(edge: _Edge, curve: Curve, cards: Sequence[Card]) -> Wire:
    target = cards[edge.target].id if edge.target < len(cards) else 0
    if len(edge.values) == 1:
        return Wire(edge.values[0], curve, target)
    return Wire(value=0, curve=curve, target=target, bundle=frozenset(edge.values))


def _bounds(boxes: Sequence[Box], wires: Sequence[Wire], height: float) -> Rect:
    xs = [x for wire in wires for x, _ in wire.curve]
    xs += [x for _, rect in boxes for x in (rect.x, rect.right)]
    return Rect(min(xs), 0, max(xs) - min(xs), height)


def _keys(cards: Sequence[Card]) -> frozenset[int]:
    keys = []
    for card in cards:
        keys.append(card.id)
        keys += card.hidden
        keys += card.makes
        keys += [line.value for line in card.lines]
    return frozenset(keys)
