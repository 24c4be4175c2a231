"""From a view to a scene. All that a step did not touch is taken from the scene before."""

from __future__ import annotations

import time
from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple, TypeVar

from foldlight_passes.data.view import GraphView, NodeView, Port, View
from foldlight_viewer.layout.bands import Cuts
from foldlight_viewer.layout.bundles import bundled_values
from foldlight_viewer.layout.cards import CardMaker, Display, Measure
from foldlight_viewer.layout.geometry import Geometry, Placer, Structure, layered
from foldlight_viewer.layout.scene import Band, Card, Kind, Scene, Sheet
from foldlight_viewer.layout.stacking import stack
from foldlight_viewer.layout.wiring import Border, make_band

T = TypeVar("T")
_MOST_EDGES = 700  # more than this in a band, and dot would only run out of time
_KEPT_EDGES = 12_000  # in placements that are remembered: about 12 MB
_by_rank = attrgetter("rank")


class _Body(NamedTuple):
    cards: tuple[Card, ...]
    captured: tuple[int, ...]


class Layout:
    def __init__(self, measure: Measure, placer: Placer) -> None:
        self._maker, self._placer = CardMaker(measure), placer
        self._placements: dict[Structure, Geometry] = {}
        self._kept_edges = 0
        self._cuts: dict[int, Cuts] = {}
        self._node_cards: dict[int, tuple[NodeView, Card]] = {}
        self._old: dict[Hashable, Any] = {}
        self._new: dict[Hashable, Any] = {}
        self._view, self._display = View(), Display()
        self._nodes: dict[int, list[NodeView]] = {}
        self._sizes: set[int] = set()
        self._poll: Callable[[], object] = bool

    def scene(
        self,
        view: View,
        display: Display,
        early: Callable[[Scene], None] | None = None,
        poll: Callable[[], object] = bool,
    ) -> Scene:
        """`early` gets the first bands, if the rest will take a while. `poll` may raise to stop."""
        self._poll = poll
        if display != self._display or display.hide_sizes:
            self._node_cards = {}
        self._view, self._display, self._nodes = view, display, {}
        for node in view.nodes.values():
            self._nodes.setdefault(node.graph, []).append(node)
        self._sizes = (
            {k for k, v in view.values.items() if v.holds_sizes} if display.hide_sizes else set()
        )
        self._old, self._new = self._new, {}
        root = display.root if display.root in view.graphs else view.main
        bands: list[Band] = []
        started = time.monotonic()
        for band in self._bands(root, self._body(view.graphs[root]).cards):
            bands.append(band)
            if (
                early
                and time.monotonic() - started > 0.1
                and sum(b.bounds.height for b in bands) > 1500
            ):
                sheet = stack(bands)
                early(Scene(view, root, sheet.bounds, sheet.parts, complete=False))
                early = None
        sheet = stack(bands)
        return Scene(view, root, sheet.bounds, sheet.parts)

    def _kept(self, make: Callable[..., T], *arguments: Hashable) -> T:
        """`make(*arguments)`, or the very object that the scene before had for them."""
        key = (make.__name__, *arguments)  # the method itself would make a cycle through self
        found = self._new.get(key) or self._old.get(key)
        result: T = make(*arguments) if found is None else found
        self._new[key] = result
        return result

    # Cards

    def _shown(self, graph: int) -> list[NodeView]:
        nodes, only, sizes = (
            sorted(self._nodes.get(graph, ()), key=_by_rank),
            self._display.only,
            self._sizes,
        )
        if only is not None and any(node.id in only for node in nodes):
            nodes = [node for node in nodes if node.id in only]
        if sizes:
            nodes = [n for n in nodes if n.bodies or not sizes.issuperset(n.outputs)]
        return nodes

    def _body(self, graph: GraphView) -> _Body:
        nodes, known, cards = self._shown(graph.id), self._node_cards, []
        for node in nodes:
            entry = known.get(node.id)
            if entry is None or entry[0] is not node:
                unseen = frozenset(
                    p.value for p in node.inputs if p.value in self._sizes and not p.constant
                )
                card = (
                    self._kept(self._maker.node, node, self._display, unseen)
                    if self._sizes
                    else self._maker.node(node, self._display)
                )
                entry = known[node.id] = node, card
            cards.append(self._frame(*entry) if node.bodies else entry[1])
        if self._display.collapsed:
            cards = list(self._collapsed(nodes, cards))
        made = {value for card in cards for value in card.makes}
        needed = {value for card in cards for value in card.needs}
        whole = self._display.only is None or len(nodes) == len(self._nodes.get(graph.id, ()))
        inputs = [p for p in graph.inputs if not p.constant and (whole or p.value in needed)]
        outputs = [
            p for p in graph.outputs if p.value in made or (whole and p.value not in self._sizes)
        ]
        needed.update(port.value for port in outputs if not port.constant)
        captured = sorted(needed.difference(made, (port.value for port in inputs)))
        before = [self._terminal(graph, port.value, Kind.INPUT, port) for port in inputs]
        before += [self._terminal(graph, value, Kind.OUTER, Port(value, "")) for value in captured]
        after = [self._terminal(graph, -1 - i, Kind.OUTPUT, port) for i, port in enumerate(outputs)]
        return _Body((*before, *cards, *after), tuple(captured))

    def _terminal(self, graph: GraphView, key: int, kind: Kind, port: Port) -> Card:
        value = self._view.values.get(port.value)
        return self._kept(
            self._maker.terminal, key, kind, port, value.name if value else "?", bool(graph.owner)
        )

    def _inside(self, node: NodeView) -> Iterator[NodeView]:
        for inner in (inner for body in node.bodies for inner in self._nodes.get(body, ())):
            yield inner
            yield from self._inside(inner)

    def _frame(self, node: NodeView, plain: Card) -> Card:
        graphs = [self._view.graphs[key] for key in node.bodies]
        bodies = [self._body(graph) for graph in graphs]
        captured = tuple(value for body in bodies for value in body.captured)
        if node.id in self._display.closed or self._module(node):
            hidden = tuple(inner.id for inner in self._inside(node))
            return self._kept(self._maker.frame, node, plain, (), captured, hidden)
        sheets = [
            self._kept(self._sheet, g.id, body.cards)
            for g, body in zip(graphs, bodies, strict=True)
        ]
        panes = tuple((g.id, g.title, sheet) for g, sheet in zip(graphs, sheets, strict=True))
        return self._kept(self._maker.frame, node, plain, panes, captured, ())

    def _module(self, node: NodeView) -> tuple[str, ...]:
        """The outermost collapsed module that the node lies in."""
        prefixes = (node.scope[:length] for length in range(1, len(node.scope) + 1))
        return next(filter(self._display.collapsed.__contains__, prefixes), ())

    def _collapsed(self, nodes: Sequence[NodeView], cards: Sequence[Card]) -> Iterator[Card]:
        """Only nodes that follow each other share a box, so collapsing never makes a cycle."""
        modules = [self._module(node) for node in nodes]
        last = -1
        for index, node in enumerate(nodes):
            if node.scope:  # nodes with no module, between two of one module, are taken along
                if last >= 0 and modules[last] == modules[index]:
                    modules[last:index] = [modules[index]] * (index - last)
                last = index
        for module, run in groupby(zip(modules, cards, strict=True), lambda pair: pair[0]):
            members = tuple(card for _, card in run)
            yield from [self._kept(self._maker.module, module, members)] if module else members

    # Bands

    def _sheet(self, graph: int, cards: tuple[Card, ...]) -> Sheet:
        return stack(list(self._bands(graph, cards)))

    def _bands(self, graph: int, cards: tuple[Card, ...]) -> Iterator[Band]:
        groups = self._cuts.setdefault(graph, Cuts()).update(cards)
        crossing = {value for group in groups for value in group.needs}
        bundled = bundled_values(groups)
        for cards, needs, makes in groups:
            top = Border.of(needs, bundled)
            bottom = Border.of(sorted(crossing & makes), bundled)
            yield self._kept(self._band, cards, top, bottom)

    def _place(self, structure: Structure) -> Geometry:
        self._poll()
        geometry = known = self._placements.pop(structure, None)
        if geometry is None and len(structure.sizes) > 1 and len(structure.edges) <= _MOST_EDGES:
            geometry = self._placer(structure)
        if not known:
            self._kept_edges += len(structure.edges)
        self._placements[structure] = geometry = geometry or layered(structure)
        while self._kept_edges > _KEPT_EDGES:
            self._kept_edges -= len((oldest := next(iter(self._placements))).edges)
            del self._placements[oldest]
        return geometry

    def _band(self, cards: tuple[Card, ...], top: Border, bottom: Border) -> Band:
        return make_band(cards, top, bottom, self._place)
