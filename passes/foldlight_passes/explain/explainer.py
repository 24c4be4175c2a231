"""Answers the questions of Why, for the model as it is now."""

from __future__ import annotations

from dataclasses import replace

from foldlight_passes.data.reports import Blocker, Departure, Explanation, Row
from foldlight_passes.data.view import Highlight
from foldlight_passes.explain import origins, other_passes, pairs
from foldlight_passes.explain.fold_forecast import FoldForecast
from foldlight_passes.explain.patterns import unfused_patterns
from foldlight_passes.explain.remedies import remedies
from foldlight_passes.steps.stepper import Stepper


class Explainer:
    """Says why nodes stay, and where those that are gone went. A Workspace owns it.

    It finds out by trials, so it leaves the model and the history as they were.
    """

    def __init__(self, stepper: Stepper) -> None:
        self._stepper = stepper

    @property
    def forecast(self) -> FoldForecast:
        stepper = self._stepper
        stepper.require_sound()
        return stepper.cache.get("forecast", lambda: FoldForecast(stepper.driver))

    def explain(self, node: str | int, with_remedies: bool = True) -> Explanation:
        """Say whether the node folds, and if not give the root causes. Remedies take longer."""
        stepper = self._stepper
        found = stepper.node(node)
        forecast = self.forecast
        explanation = forecast.explain(found)
        if not with_remedies or not explanation.causes:
            return explanation
        offers = stepper.cache.get(
            ("remedies", found), lambda: remedies(found, forecast, stepper.driver)
        )
        fates = stepper.cache.get(
            "fates", lambda: other_passes.fates(stepper.driver, stepper.passes.default)
        )
        patterns = stepper.cache.get(
            ("patterns", found),
            lambda: unfused_patterns(found, stepper.driver, stepper.passes.default),
        )
        return replace(
            explanation,
            remedies=tuple(offers),
            later=fates.get(found, ""),
            patterns=tuple(patterns),
        )

    def explain_pair(self, first: str | int, second: str | int) -> list[Row]:
        """Say why two nodes are neither fused nor merged."""
        stepper = self._stepper
        return pairs.explain_pair(
            stepper.node(first), stepper.node(second), stepper.driver, stepper.facts
        )

    def blockers(self) -> list[Blocker]:
        """List the root causes, first the one that holds back the most nodes."""
        return self.forecast.blockers()

    def foldability(self) -> Highlight:
        """Mark every node by what folding would do to it."""
        return self.forecast.foldability()

    def departures(self, search: str) -> list[Departure]:
        """List the removed nodes that a search would have found."""
        return origins.departures(self._stepper.history, search)
