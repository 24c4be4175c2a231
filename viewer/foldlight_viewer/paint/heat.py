"""The costs of a scene's boxes, and how strongly each is coloured. Costs never affect a layout."""

from __future__ import annotations

from collections.abc import Hashable
from functools import cached_property

from foldlight_passes.data.costs import Cost, Costs, Metric
from foldlight_viewer.layout.scene import Card, Kind, Scene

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
        self._sums: dict[Hashable, Cost] = {}

    def on(self, scene: Scene) -> Heat:
        """Carry it over to the next scene. After a step, a box keeps its sum until the recount."""
        heat = Heat(self.costs, self.colouring, scene)
        heat._sums = self._sums
        return heat

    def of(self, card: Card) -> Cost:
        """Give the cost of all that a box stands for. What is open leaves that to its contents."""
        if self.costs is None or card.panes or card.kind not in (Kind.NODE, Kind.MODULE):
            return _FREE
        key = (card.id, card.key)
        if key not in self._sums:
            self._sums[key] = self.costs.of(card.hidden if card.module else [card.id])
        return self._sums[key]

    def share(self, cost: Cost, metric: Metric) -> float:
        return cost.share(metric, self.costs.total) if self.costs else 0.0

    @cached_property
    def hottest(self) -> float:
        """The largest amount of the colouring in any one box."""
        metric = self.colouring
        if self.costs is None or metric is None:
            return 0
        costly = self.costs.nodes_with(metric)
        cards = [box.card for part in self._scene.parts for box in part.band.boxes]
        amounts = [
            self.of(card).amount(metric) for card in cards if card.hidden or card.id in costly
        ]
        return max(amounts, default=0)

    def strength(self, amount: float) -> float:
        """Map an amount to 0..1. The root keeps small ones visible beside the hottest."""
        return float(min(amount / self.hottest, 1) ** 0.5) if self.hottest else 0.0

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
