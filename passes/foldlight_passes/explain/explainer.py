"""Answers the questions of Why, for the model as it is now."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from foldlight_passes.data.reports import (
    Blocker,
    ControlFlow,
    Departure,
    Explanation,
    Leftover,
    Remedy,
    Row,
)
from foldlight_passes.data.results import InputSpec
from foldlight_passes.data.view import Highlight
from foldlight_passes.explain import origins, other_passes, pairs, patterns
from foldlight_passes.explain.blame import has_data
from foldlight_passes.explain.fold_forecast import FoldForecast
from foldlight_passes.explain.leftovers import rank_leftovers
from foldlight_passes.explain.lifting import Lifter
from foldlight_passes.explain.other_passes import Later
from foldlight_passes.explain.patterns import Obstacles
from foldlight_passes.explain.pin_lengths import Prover
from foldlight_passes.explain.remedies import remedies
from foldlight_passes.explain.rewrite_remedies import rewrite_remedies
from foldlight_passes.explain.unlocking import unlocking_options
from foldlight_passes.model.graph import Node
from foldlight_passes.steps.stepper import Stepper


class Explainer:
    """Says why nodes stay, and where those that are gone went. A Workspace owns it.

    It finds out by trials, so it leaves the model and the history as they were.
    """

    def __init__(self, stepper: Stepper, prover: Callable[[InputSpec], Prover]) -> None:
        self._stepper = stepper
        self.prover = prover

    @property
    def forecast(self) -> FoldForecast:
        stepper = self._stepper
        stepper.require_sound()
        return stepper.cache.get("forecast", lambda: FoldForecast(stepper.driver))

    def explain(
        self, node: str | int, with_remedies: bool = True, inputs: InputSpec = InputSpec()
    ) -> Explanation:
        """Say whether the node folds, and if not give the root causes. Remedies take longer.

        A pin takes its length from `inputs`, if they have one.
        """
        stepper = self._stepper
        found = stepper.node(node)
        explanation = self.forecast.explain(found)
        if not with_remedies or not explanation.causes:
            return explanation
        later = self.fates.get(found, Later(""))
        obstacles = self.obstacles(found)
        return replace(
            explanation,
            remedies=tuple(self.remedies(found, inputs)),
            later=later.sentence,
            later_pass=later.pass_name,
            patterns=obstacles.patterns,
            refusals=obstacles.refusals,
            nearest_refusal=obstacles.nearest,
        )

    @property
    def fates(self) -> dict[Node, Later]:
        stepper = self._stepper
        return stepper.cache.get(
            "fates", lambda: other_passes.fates(stepper.driver, stepper.passes.default)
        )

    def obstacles(self, node: Node) -> Obstacles:
        stepper = self._stepper
        return stepper.cache.get(
            ("obstacles", node),
            lambda: patterns.obstacles(node, stepper.driver, stepper.passes.default),
        )

    def remedies(self, node: Node, inputs: InputSpec) -> list[Remedy]:
        """List the options with which the node folds, or else is rewritten."""
        stepper = self._stepper
        prover = self.prover(inputs)

        def search() -> list[Remedy]:
            forecast = self.forecast
            if not has_data(forecast.roots(node)) or node.bodies:
                return remedies(node, forecast, stepper.driver, prover)
            if node in self.fates:
                return []
            refusals = self.obstacles(node).reasons.values()
            passes = stepper.passes.default
            return rewrite_remedies(node, refusals, forecast, stepper.driver, passes, prover)

        return stepper.cache.get(("remedies", node, repr(inputs)), search)

    def explain_pair(self, first: str | int, second: str | int) -> list[Row]:
        """Say why two nodes are neither fused nor merged."""
        stepper = self._stepper
        return pairs.explain_pair(
            stepper.node(first), stepper.node(second), stepper.driver, stepper.facts
        )

    def blockers(self) -> list[Blocker]:
        """List the root causes, first the one that holds back the most nodes."""
        return self.forecast.blockers()

    def ranked_blockers(self, inputs: InputSpec = InputSpec()) -> list[Blocker]:
        """List the root causes with their remedies, first the one that would remove the most."""
        return self._lifter(inputs).ranked_blockers()

    def control_flow(self, inputs: InputSpec = InputSpec()) -> list[ControlFlow]:
        """List the Ifs and loops that the passes leave, with their causes and remedies."""
        return self._lifter(inputs).control_flow()

    def _lifter(self, inputs: InputSpec) -> Lifter:
        stepper = self._stepper

        def make() -> Lifter:
            passes = stepper.passes.default
            prover = self.prover(inputs)
            return Lifter(self.forecast, stepper.driver, passes, prover, stepper.monitor)

        return stepper.cache.get(("lifter", repr(inputs)), make)

    def unlocking_options(self, inputs: InputSpec = InputSpec()) -> list[str]:
        """Once the passes have finished, name the options that would remove the most."""
        stepper = self._stepper
        return unlocking_options(stepper.driver, stepper.passes.default, self.prover(inputs))

    def leftovers(self) -> list[Leftover]:
        """List what our passes would remove, first the rule that removes the most."""
        stepper = self._stepper
        stepper.require_sound()
        return rank_leftovers(stepper.driver, stepper.passes.default, lambda node, steps: True)

    def foldability(self) -> Highlight:
        """Mark every node by what folding would do to it."""
        return self.forecast.foldability()

    def departures(self, search: str) -> list[Departure]:
        """List the removed nodes that a search would have found."""
        return origins.departures(self._stepper.history, search)
