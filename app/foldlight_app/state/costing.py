"""The costs of the open model, as the window knows them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from PySide6.QtCore import QObject, Signal

from foldlight_app.engine.client import Engine
from foldlight_app.engine.topics import Topic
from foldlight_passes.data.costs import Costs, Metric
from foldlight_passes.data.results import InputSpec, RunResult
from foldlight_passes.support.errors import FoldlightError


class Costing(QObject):
    """Keeps the costs up to date, by a query that gives way to all others. The session owns it.

    After a step the old costs stay until the new ones come, so that the boxes do not flicker.
    """

    changed = Signal()

    def __init__(self, engine: Engine) -> None:
        super().__init__()
        self.costs: Costs | None = None
        self.error = ""  # why there are none
        self.is_current = False  # they are those of the present model and sizes
        self.colouring: Metric | None = None
        self._engine = engine
        self._inputs = InputSpec()
        self._profile: RunResult | None = None
        self._errors: Mapping[int, float] = {}
        self._is_asked = False

    def forget(self) -> None:
        """Drop the costs of a model that is no longer open."""
        self.costs = None
        self.error = ""
        self.outdate()
        self.changed.emit()

    def outdate(self) -> None:
        """Note that the model or the sizes have changed. Measurements then no longer hold."""
        self.is_current = False
        self._is_asked = False
        self._profile = None
        self._engine.forget(Topic.COSTS)
        self._errors = {}
        if self.colouring in (Metric.TIME, Metric.ERROR):
            self.colour_by(None)

    def count(self, inputs: InputSpec) -> None:
        """Ask for the costs with these inputs, unless that has been done."""
        inputs = _without_seed(inputs)
        if inputs != self._inputs:
            self._inputs = inputs
            self.outdate()
        if not self._is_asked:
            self._ask()

    def add_profile(self, result: RunResult, inputs: InputSpec) -> None:
        """Add a run's times, and colour by them."""
        self._inputs = _without_seed(inputs)
        self._profile = result
        self.colouring = Metric.TIME
        self._ask()

    def add_errors(self, errors: Mapping[int, float]) -> None:
        """Add the errors of a lower precision, and colour by them. With none, that ends."""
        self._errors = errors
        if self.costs:
            self.costs = replace(self.costs, errors=errors)
        if errors or self.colouring is Metric.ERROR:
            self.colour_by(Metric.ERROR if errors else None)

    def colour_by(self, metric: Metric | None) -> None:
        self.colouring = metric
        self.changed.emit()

    def _ask(self) -> None:
        self._is_asked = True
        self._engine.query(
            Topic.COSTS,
            lambda api: api.presenter.costs(inputs=self._inputs, run=self._profile),
            then=self._take,
            failed=self._refused,
            idle=True,
        )

    def _take(self, costs: Costs) -> None:
        self.costs = replace(costs, errors=self._errors)
        self.error = ""
        self.is_current = True
        self.changed.emit()

    def _refused(self, error: FoldlightError) -> None:
        self.costs = None
        self.error = str(error)
        self.is_current = True
        self.changed.emit()


def _without_seed(inputs: InputSpec) -> InputSpec:
    """A seed changes no size, so another one calls for no recount."""
    return replace(inputs, seed=0)
