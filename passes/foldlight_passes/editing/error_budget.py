"""Finds few nodes to keep in float32, so that the outputs stay within an error budget.

The nodes are ranked by the error that they add. Bisection finds how many of the worst must stay.
Then ever smaller runs of those are converted after all, wherever the budget still holds.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache

from foldlight_passes.data.steps import Accuracy, ChangeModel
from foldlight_passes.hand_edits.precision import Lowering
from foldlight_passes.hand_edits.surgery import surgery
from foldlight_passes.model.graph import Node
from foldlight_passes.ort.packed import Outputs
from foldlight_passes.rewrite.record import Record
from foldlight_passes.runs.baseline import Baseline
from foldlight_passes.runs.checks.precision import relative_error
from foldlight_passes.runs.compare import as_array
from foldlight_passes.runs.dependence import random_values
from foldlight_passes.runs.sessions import Subject
from foldlight_passes.support.errors import FoldlightError

_MOST_PRUNING_TRIALS = 24
_SIMULATION = ChangeModel("simulation", Accuracy.LOSSY)

ErrorWith = Callable[[frozenset[Node]], float]  # of the outputs, with these nodes kept


def simulated_error(
    subject: Subject, baseline: Baseline, lowering: Lowering, nodes: Sequence[Node]
) -> ErrorWith:
    """Give the way to measure the outputs' error when all `nodes` but some are converted."""
    stepper = subject.stepper
    random = random_values(stepper.facts)
    names = [value.name for value in stepper.model.graph.outputs if value not in random]
    if not names:
        raise FoldlightError("Every output is random, so its error cannot be measured.")

    def converted(kept: frozenset[Node]) -> Iterator[Record]:
        with surgery(stepper.driver.analysis, _SIMULATION.name) as work:
            lowering.simulate(
                work, [node for node in nodes if node not in kept], stepper.monitor.poll
            )
        yield work.record(_SIMULATION, "")

    def worst(expected: Outputs, found: Outputs) -> float:
        return max(
            relative_error(as_array(expected[name]), as_array(found[name])) for name in names
        )

    @cache
    def error_with(kept: frozenset[Node]) -> float:
        with stepper.trying(converted(kept)):
            stepper.monitor.report(f"Trying with {len(kept):,} more nodes in float32")
            runs = subject.at(stepper.position).run(baseline.feeds)
        return max(map(worst, (case.outputs for case in baseline.cases), runs))

    return error_with


def nodes_to_keep(
    nodes: Sequence[Node], errors: Mapping[Node, float], error_with: ErrorWith, budget: float
) -> frozenset[Node]:
    def suffices(kept: Sequence[Node]) -> bool:
        return error_with(frozenset(kept)) <= budget

    if suffices([]):
        return frozenset()
    ranked = sorted(nodes, key=lambda node: -_blame(node, errors))
    count = bisect_left(range(len(ranked)), True, lo=1, key=lambda count: suffices(ranked[:count]))
    kept = ranked[:count]
    trials = 0
    size = max(len(kept) // 2, 1)
    while size and trials < _MOST_PRUNING_TRIALS:
        end = len(kept)  # the least guilty are tried first
        while end > 0 and trials < _MOST_PRUNING_TRIALS:
            fewer = kept[: max(end - size, 0)] + kept[end:]
            trials += 1
            if suffices(fewer):
                kept = fewer
            end -= size
        size //= 2
    return frozenset(kept)


def _blame(node: Node, errors: Mapping[Node, float]) -> float:
    """A node that suffers from rounded inputs is helped only if their producers stay too."""
    readers = [errors.get(user, 0.0) for value in node.results for user in value.uses]
    return max(errors.get(node, 0.0), max(readers, default=0.0) / 2)
