"""From a view to a scene. All that a step did not touch is taken from the scene before.

Graphviz takes minutes on a few thousand nodes, so it never sees a whole graph. Each node becomes
a card, the cards are cut into bands, each band is placed by itself, and the bands are stacked.
A body goes through the same stages first, because its size decides the size of its node's card.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple, TypeVar

from foldlight_passes.data.view import GraphView, NodeView, Port, View
from foldlight_viewer.layout.bands import Cuts
from foldlight_viewer.layout.bundles import bundled_values
from foldlight_viewer.layout.cards import CardMaker, Display, DrawnBody, Measure
from foldlight_viewer.layout.placement import Geometry, Placer, Structure
from foldlight_viewer.layout.placement_cache import PlacementCache
from foldlight_viewer.layout.scene import Band, Card, Kind, Scene, Sheet
from foldlight_viewer.layout.stacking import stack
from foldlight_viewer.layout.visible import Visible
from foldlight_viewer.layout.wiring import Border, make_band

T = TypeVar("T")

# The first bands are shown early once the user has waited this long, and they fill a screen.
_EARLY_SECONDS = 0.1
_EARLY_HEIGHT = 1500


def _never_stop() -> None:
    """The `poll` of a layout that nobody cancels."""


class _Contents(NamedTuple):
    """The cards of one graph, producers first, and the values that they read from outside it."""

    cards: tuple[Card, ...]
    captured: tuple[int, ...]


class _Memo:
    """The results that the last scene of a Layout used. All older ones are forgotten.

    Cards and bands are compared by identity. So getting the very same object again is what tells
    the later stages, and the painter, that their own results still hold.
    """

    def __init__(self) -> None:
        self._previous: dict[Hashable, Any] = {}
        self._current: dict[Hashable, Any] = {}

    def begin_scene(self) -> None:
        self._previous = self._current
        self._current = {}

    def call(self, make: Callable[..., T], *arguments: Hashable) -> T:
        """Return `make(*arguments)`, or the object that this call gave for the scene before."""
        key = (make.__name__, *arguments)  # a bound method would make a reference cycle
        result: T | None = self._current.get(key) or self._previous.get(key)
        if result is None:
            result = make(*arguments)
        self._current[key] = result
        return result


class Layout:
    """Makes the scenes of one model, step after step. Only one thread may use it at a time.

    Whoever shows the model keeps it, so that boxes stay where they were and a step is quick.
    """

    def __init__(self, measure: Measure, placer: Placer) -> None:
        self._maker = CardMaker(measure)
        self._placements = PlacementCache(placer)
        self._memo = _Memo()
        self._cuts: dict[int, Cuts] = {}  # by graph
        # Nodes are too many to hash for the memo at every step, so they are compared by identity.
        self._node_cards: dict[int, tuple[NodeView, Card]] = {}
        # These two belong to the scene that is being made.
        self._visible = Visible(View(), Display())
        self._poll: Callable[[], object] = _never_stop

    def scene(
        self,
        view: View,
        display: Display,
        early: Callable[[Scene], None] | None = None,
        poll: Callable[[], object] = _never_stop,
    ) -> Scene:
        """Lay out a view.

        If that takes a while, `early` is called once with a scene of the first bands. `poll` is
        called before each placement, and may raise an exception to stop the work.
        """
        # While sizes are hidden, a node's card also depends on what is known of its inputs.
        if display != self._visible.display or display.hide_sizes:
            self._node_cards = {}
        self._visible = Visible(view, display)
        self._poll = poll
        self._memo.begin_scene()

        root = display.root if display.root in view.graphs else view.main
        started = time.monotonic()
        bands: list[Band] = []
        for band in self._bands(root, self._contents(view.graphs[root]).cards):
            bands.append(band)
            if early and _is_worth_showing(bands, seconds=time.monotonic() - started):
                sheet = stack(bands)
                early(Scene(view, root, sheet.bounds, sheet.parts, complete=False))
                early = None
        sheet = stack(bands)
        return Scene(view, root, sheet.bounds, sheet.parts)

    # From nodes to cards

    def _contents(self, graph: GraphView) -> _Contents:
        nodes = self._visible.nodes(graph.id)
        cards = self._cards_of(nodes)
        if self._visible.display.collapsed:
            cards = self._with_modules_collapsed(nodes, cards)
        return self._with_terminals(graph, cards, self._visible.is_excerpt(graph.id, nodes))

    def _cards_of(self, nodes: Sequence[NodeView]) -> list[Card]:
        cards = []
        for node in nodes:
            made_for, card = self._node_cards.get(node.id, (None, None))
            if card is None or made_for is not node:
                card = self._plain_card(node)
                self._node_cards[node.id] = node, card
            if node.bodies:
                card = self._frame(node, card)
            cards.append(card)
        return cards

    def _plain_card(self, node: NodeView) -> Card:
        visible = self._visible
        if not visible.hidden_sizes:
            return self._maker.node(node, visible.display)
        return self._memo.call(self._maker.node, node, visible.display, visible.unseen_inputs(node))

    def _frame(self, node: NodeView, plain: Card) -> Card:
        """Make the card of a node with bodies."""
        graphs = [self._visible.view.graphs[body] for body in node.bodies]
        contents = [self._contents(graph) for graph in graphs]
        captured = tuple(value for content in contents for value in content.captured)
        if self._visible.is_closed(node):
            hidden = tuple(inner.id for inner in self._visible.inside(node))
            return self._memo.call(self._maker.closed_frame, plain, captured, hidden)
        bodies = []
        for graph, content in zip(graphs, contents, strict=True):
            sheet = self._memo.call(self._sheet, graph.id, content.cards)
            bodies.append(DrawnBody(graph.id, graph.title, sheet))
        return self._memo.call(self._maker.open_frame, plain, captured, tuple(bodies))

    def _with_modules_collapsed(
        self, nodes: Sequence[NodeView], cards: Sequence[Card]
    ) -> list[Card]:
        """Only nodes that follow each other share a box, so collapsing never makes a cycle."""
        module_of = dict(zip(cards, self._visible.collapsed_modules(nodes), strict=True))
        result = []
        for module, members in groupby(cards, key=lambda card: module_of[card]):
            if module:
                result.append(self._memo.call(self._maker.module, module, tuple(members)))
            else:
                result += members
        return result

    def _with_terminals(self, graph: GraphView, cards: list[Card], is_excerpt: bool) -> _Contents:
        """Add the graph's inputs and outputs, and a card for each value that comes from outside.

        An excerpt gets only the inputs and outputs that its own cards are wired to.
        """
        made = {value for card in cards for value in card.makes}
        needed = {value for card in cards for value in card.needs}
        inputs = [port for port in graph.inputs if not port.constant]
        if is_excerpt:
            inputs = [port for port in inputs if port.value in needed]
            outputs = [port for port in graph.outputs if port.value in made]
        else:
            left_out = {port.value for port in graph.outputs} & self._visible.hidden_sizes
            left_out -= made
            outputs = [port for port in graph.outputs if port.value not in left_out]
        needed.update(port.value for port in outputs if not port.constant)
        captured = sorted(needed - made - {port.value for port in inputs})

        before = [self._terminal(graph, port.value, Kind.INPUT, port) for port in inputs]
        for value in captured:
            before.append(self._terminal(graph, value, Kind.OUTER, Port(value, slot="")))
        # One value can be several outputs, and an input too, so outputs are known by position.
        after = [
            self._terminal(graph, (Kind.OUTPUT, position), Kind.OUTPUT, port)
            for position, port in enumerate(outputs)
        ]
        return _Contents((*before, *cards, *after), tuple(captured))

    def _terminal(self, graph: GraphView, key: Hashable, kind: Kind, port: Port) -> Card:
        value = self._visible.view.values.get(port.value)
        name = value.name if value else "?"
        in_body = graph.owner != 0
        return self._memo.call(self._maker.terminal, key, kind, port, name, in_body)

    # From cards to bands

    def _sheet(self, graph: int, cards: tuple[Card, ...]) -> Sheet:
        return stack(list(self._bands(graph, cards)))

    def _bands(self, graph: int, cards: tuple[Card, ...]) -> Iterator[Band]:
        groups = self._cuts.setdefault(graph, Cuts()).update(cards)
        crossing = {value for group in groups for value in group.needs}
        bundled = bundled_values(groups)
        for group in groups:
            top = Border.of(group.needs, bundled)
            bottom = Border.of(sorted(crossing & group.makes), bundled)
            yield self._memo.call(self._band, group.cards, top, bottom)

    def _band(self, cards: tuple[Card, ...], top: Border, bottom: Border) -> Band:
        return make_band(cards, top, bottom, self._place)

    def _place(self, structure: Structure) -> Geometry:
        self._poll()
        return self._placements.place(structure)


def _is_worth_showing(bands: Sequence[Band], seconds: float) -> bool:
    if seconds <= _EARLY_SECONDS:
        return False
    return sum(band.bounds.height for band in bands) > _EARLY_HEIGHT
