"""From a view to a scene. All that a step did not touch is taken from the scene before.

Graphviz takes minutes on a few thousand nodes, so it never sees a whole graph. Each node becomes
a card, the cards are cut into bands, each band is placed by itself, and the bands are stacked.
A body goes through the same stages first, because its size decides the size of its node's card.
"""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence

from foldlight_passes.data.view import GraphView, NodeView, View
from foldlight_viewer.layout.bands import Cuts
from foldlight_viewer.layout.bundles import bundled_values
from foldlight_viewer.layout.cards import CardMaker, DrawnBody, Measure
from foldlight_viewer.layout.contents import Contents, Stretch
from foldlight_viewer.layout.display import Display
from foldlight_viewer.layout.memo import Memo
from foldlight_viewer.layout.placement import Geometry, Placer, Structure
from foldlight_viewer.layout.placement_cache import PlacementCache
from foldlight_viewer.layout.scene import Band, Card, Scene, Sheet
from foldlight_viewer.layout.stacking import stack
from foldlight_viewer.layout.visible import Visible
from foldlight_viewer.layout.wiring import Border, make_band

# The first bands are shown early once the user has waited this long, and they fill a screen.
_EARLY_SECONDS = 0.1
_EARLY_HEIGHT = 1500


def _never_stop() -> None:
    """The `poll` of a layout that nobody cancels."""


class Layout:
    """Makes the scenes of one model, step after step. Only one thread may use it at a time.

    Whoever shows the model keeps it, so that boxes stay where they were and a step is quick.
    """

    def __init__(self, measure: Measure, placer: Placer) -> None:
        self._maker = CardMaker(measure)
        self._placements = PlacementCache(placer)
        self._memo = Memo()
        self._contents: dict[int, Contents] = {}  # by graph
        self._cuts: dict[Hashable, Cuts] = {}  # by stretch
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
        frames = []
        for band, frames_around in self._bands(root, self._stretches(view.graphs[root])):
            bands.append(band)
            frames.append(frames_around)
            if early and _is_worth_showing(bands, seconds=time.monotonic() - started):
                sheet = stack(bands, frames)
                early(Scene(view, root, sheet.bounds, sheet.parts, complete=False))
                early = None
        sheet = stack(bands, frames)
        return Scene(view, root, sheet.bounds, sheet.parts)

    # From nodes to cards

    def _stretches(self, graph: GraphView) -> tuple[Stretch, ...]:
        if graph.id not in self._contents:
            self._contents[graph.id] = Contents(self._maker, self._memo)
        return self._contents[graph.id].stretches(graph, self._visible, self._cards_of)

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
        visible = self._visible
        captured = visible.captured(node)
        if visible.is_closed(node):
            return self._memo.call(
                self._maker.closed_frame, plain, captured, visible.hidden_by(node)
            )
        bodies = []
        for body in node.bodies:
            graph = visible.view.graphs[body]
            sheet = self._memo.call(self._sheet, body, self._stretches(graph))
            bodies.append(DrawnBody(body, graph.title, sheet))
        return self._memo.call(self._maker.open_frame, plain, captured, tuple(bodies))

    # From cards to bands

    def _sheet(self, graph: int, stretches: tuple[Stretch, ...]) -> Sheet:
        framed = list(self._bands(graph, stretches))
        return stack([band for band, _ in framed], [frames for _, frames in framed])

    def _bands(
        self, graph: int, stretches: Sequence[Stretch]
    ) -> Iterator[tuple[Band, tuple[Card, ...]]]:
        """Yield each band of a graph, with the frames around it."""
        groups = []
        frames = []
        seen: Counter[Hashable] = Counter()
        for stretch in stretches:
            module = stretch.frames[-1].key if stretch.frames else ()
            seen[module] += 1
            cuts = self._cuts.setdefault((graph, module, seen[module]), Cuts())
            for group in cuts.update(stretch.cards):
                groups.append(group)
                frames.append(stretch.frames)
        crossing = {value for group in groups for value in group.needs}
        bundled = bundled_values(groups)
        for group, frames_around in zip(groups, frames, strict=True):
            top = Border.of(group.needs, bundled)
            bottom = Border.of(sorted(crossing & group.makes), bundled)
            yield self._memo.call(self._band, group.cards, top, bottom), frames_around

    def _band(self, cards: tuple[Card, ...], top: Border, bottom: Border) -> Band:
        return make_band(cards, top, bottom, self._place)

    def _place(self, structure: Structure) -> Geometry:
        self._poll()
        return self._placements.place(structure)


def _is_worth_showing(bands: Sequence[Band], seconds: float) -> bool:
    if seconds <= _EARLY_SECONDS:
        return False
    return sum(band.bounds.height for band in bands) > _EARLY_HEIGHT
