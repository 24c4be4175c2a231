"""The costs of a scene's boxes, and how strongly each is coloured. Costs never affect a layout."""

from __future__ import annotations

import math
from collections.abc import Hashable
from functools import cached_property

from foldlight_passes.data.costs import Cost, Costs, Metric
from foldlight_viewer.layout.geometry import Rect
from foldlight_viewer.layout.scene import Band, Card, Kind, Scene

_FAINT = 0.1
_FREE = Cost()
_NO_SCENE = Scene()


class Heat:
    """Costs that are ready to be painted on one scene. A canvas or a Picture keeps one.

    With a `colouring`, every box is tinted by that cost. Closed modules show theirs in any case.
    """

    def __init__(
        self, costs: Costs | None = None, colouring: Metric | None = None, scene: Scene = _NO_SCENE
    ) -> None:
        self.costs = costs
        self.colouring = colouring if costs and colouring in costs.metrics else None
        self._scene = scene
        self._sums: dict[Card, Cost] = {}
        self._by_name: dict[Hashable, Cost] = {}  # the last sum of each module
        self._spots: dict[Band, list[tuple[Rect, float]]] = {}

    def on(self, scene: Scene) -> Heat:
        """Carry it over to the next scene, which has mostly the same cards."""
        heat = Heat(self.costs, self.colouring, scene)
        heat._sums = self._sums
        heat._by_name = self._by_name
        return heat

    def of(self, card: Card) -> Cost:
        """Give the cost of all that a box stands for. What is open leaves that to its contents."""
        if self.costs is None or card.panes or card.kind not in (Kind.NODE, Kind.MODULE):
            return _FREE
        if card not in self._sums:
            self._sums[card] = self._add_up(card, self.costs)
        return self._sums[card]

    def _add_up(self, card: Card, costs: Costs) -> Cost:
        if card.module is None:
            return costs.of([card.id])
        # After a step, a module with new nodes keeps its old sum until they have been counted.
        name = (card.module.paths, card.title)
        if name not in self._by_name or costs.work.keys() >= set(card.hidden):
            self._by_name[name] = costs.of(card.hidden)
        return self._by_name[name]

    def share(self, cost: Cost, metric: Metric) -> float:
        return cost.share(metric, self.costs.total) if self.costs else 0.0

    @cached_property
    def hottest(self) -> float:
        """The largest amount of the colouring in any one box."""
        metric = self.colouring
        if metric is None:
            return 0
        cards = [box.card for part in self._scene.parts for box in part.band.boxes]
        amounts = [self.of(card).amount(metric) for card in cards if self._may_cost(card)]
        return max(amounts, default=0)

    def strength(self, card: Card) -> float:
        """Tell how strongly a box is coloured, from 0 to 1."""
        if self.colouring is None or not self.hottest:
            return 0
        # The root keeps small amounts visible beside the hottest.
        return math.sqrt(min(self.of(card).amount(self.colouring) / self.hottest, 1))

    def spots(self, band: Band) -> list[tuple[Rect, float]]:
        """List the boxes of a band that can be seen to be coloured from afar, and how strongly."""
        if self.colouring is None:
            return []
        if band not in self._spots:
            boxes = [box for box in band.boxes if self._may_cost(box.card)]
            spots = [(box.rect, self.strength(box.card)) for box in boxes]
            self._spots[band] = [(rect, strength) for rect, strength in spots if strength > _FAINT]
        return self._spots[band]

    def _may_cost(self, card: Card) -> bool:
        """Rule most boxes out quickly."""
        return bool(card.hidden) or card.id in self._costly

    @cached_property
    def _costly(self) -> set[int]:
        return self.costs.nodes_with(self.colouring) if self.costs and self.colouring else set()

    @cached_property
    def has_closed_modules(self) -> bool:
        boxes = (box for part in self._scene.parts for box in part.band.boxes)
        return any(box.card.kind == Kind.MODULE for box in boxes)

    @property
    def bar_metric(self) -> Metric:
        """What a closed module's bar shows: the colouring, or else the work if it is known."""
        if self.colouring:
            return self.colouring
        total = self.costs.total if self.costs else _FREE
        if total.parameters and (not total.macs or Metric.MACS in total.unknown):
            return Metric.PARAMETERS
        return Metric.MACS


NO_HEAT = Heat()
