"""Makes one band from its cards: which edges it has, and where a placement puts them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from statistics import fmean
from typing import NamedTuple

from foldlight_viewer.layout.geometry import Geometry, Structure
from foldlight_viewer.layout.scene import Band, Box, Card, Rect, Tap, Wire

_MOST_PARALLEL = 24  # edges from one box to another, before they are drawn as one bundle


class Border(NamedTuple):
    """The values that cross the top or the bottom of a band."""

    single: tuple[int, ...]  # each has a port of its own
    bundled: frozenset[int]  # they share one port, after the others

    @classmethod
    def of(cls, values: Sequence[int], bundled: frozenset[int]) -> Border:
        single = tuple(value for value in values if value not in bundled)
        return cls(single, bundled.intersection(values))

    @property
    def port_count(self) -> int:
        return len(self.single) + bool(self.bundled)

    def ports(self, first: int) -> dict[int, int]:
        """The port of each value, where ports are numbered from `first`."""
        own = {value: port for port, value in enumerate(self.single, first)}
        return own | dict.fromkeys(self.bundled, first + len(self.single))

    def tap(self, xs: Sequence[float]) -> Tap:
        """Given the x of each of its ports."""
        return Tap(xs[len(self.single)], self.bundled) if self.bundled else Tap()


class _Edge(NamedTuple):
    """From one box or port to another, numbered as in a Structure."""

    source: int
    target: int
    values: list[int]


def _edges(cards: Sequence[Card], source: dict[int, int], exits: dict[int, int]) -> list[_Edge]:
    """One for each use of a value. Those that share a port, or are very many, become one."""
    uses = [(value, index) for index, card in enumerate(cards) for value in card.needs]
    parallel: dict[tuple[int, int], list[int]] = {}
    for value, target in (*uses, *exits.items()):
        if source[value] != target:
            parallel.setdefault((source[value], target), []).append(value)
    edges = []
    for ends, values in parallel.items():
        if max(ends) >= len(cards) or len(values) > _MOST_PARALLEL:
            edges.append(_Edge(*ends, values))
        else:
            edges += [_Edge(*ends, [value]) for value in values]
    return edges


def make_band(
    cards: Sequence[Card], top: Border, bottom: Border, place: Callable[[Structure], Geometry]
) -> Band:
    count = len(cards)
    first_exit = count + top.port_count
    source = {value: index for index, card in enumerate(cards) for value in card.makes}
    bottom = bottom._replace(single=tuple(sorted(bottom.single, key=source.__getitem__)))
    edges = _edges(cards, source | top.ports(count), bottom.ports(first_exit))
    height, centres, curves = place(
        Structure(
            sizes=tuple(card.size for card in cards),
            edges=tuple((edge.source, edge.target) for edge in edges),
            tops=top.port_count,
            bottoms=bottom.port_count,
        )
    )
    # The ports are centred, so the main line of the graph runs down the middle of the sheet.
    middle = round(fmean(x for x, _ in centres[count:] or centres))
    xs = [x - middle for x, _ in centres]
    boxes = tuple(
        Box(card, Rect(x - card.size[0] / 2, y - card.size[1] / 2, *card.size))
        for card, x, (_, y) in zip(cards, xs, centres, strict=False)
    )
    wires = []
    for edge, curve in zip(edges, curves, strict=True):
        points = tuple([(x - middle, y) for x, y in curve])
        target = cards[edge.target].id if edge.target < count else 0
        if len(edge.values) == 1:
            wires.append(Wire(edge.values[0], points, target))
        else:
            wires.append(Wire(0, points, target, bundle=frozenset(edge.values)))
    reach = [x for wire in wires for x, _ in wire.curve]
    reach += [x for _, rect in boxes for x in (rect.x, rect.x + rect.width)]
    keys = (
        key for c in cards for key in (c.id, *c.hidden, *c.makes, *(line.value for line in c.lines))
    )
    return Band(
        bounds=Rect(min(reach), 0, max(reach) - min(reach), height),
        boxes=boxes,
        wires=tuple(wires),
        tops=dict(zip(top.single, xs[count:], strict=False)),
        bottoms=dict(zip(bottom.single, xs[first_exit:], strict=False)),
        keys=frozenset(keys),
        inlet=top.tap(xs[count:]),
        outlet=bottom.tap(xs[first_exit:]),
    )
