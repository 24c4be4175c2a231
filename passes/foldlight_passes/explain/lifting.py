"""What lifting each blocker of a model would gain, and why its Ifs and Loops stay."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from foldlight_passes.data.causes import Cause
from foldlight_passes.data.reports import Blocker, ControlFlow, Remedy
from foldlight_passes.explain.blame import Root
from foldlight_passes.explain.fold_forecast import FoldForecast
from foldlight_passes.explain.lineage import lineage, survivors
from foldlight_passes.explain.pin_lengths import Lengths, Prover, candidates
from foldlight_passes.explain.remedies import (
    Steps,
    after_passes,
    branch_kept,
    cures_for,
    describe,
    doubt_about,
    has_errors,
    remedies,
)
from foldlight_passes.model.graph import Node
from foldlight_passes.rewrite.driver import Driver
from foldlight_passes.rewrite.rule import Pass, Refusal
from foldlight_passes.rules import UNROLL_LOOPS
from foldlight_passes.rules.fold_constants.plan import Plan
from foldlight_passes.support.monitor import Monitor
from foldlight_passes.support.wording import plural

_MOST_LIFTED = 12  # different options
_MOST_SEARCHES = 8  # for the Ifs that no single option removes
_CONTROL_FLOW = ("If", "Loop", "Scan")


class Lift(NamedTuple):
    """What the passes would leave with some options set."""

    nodes: int
    growth: int
    survivors: set[Node]
    branches: dict[Node, str]  # for each If that goes, what becomes of it


def lift(steps: Steps, driver: Driver, passes: Sequence[Pass]) -> Lift | None:
    """Gives None if the options are refused, or the model does not fit together with them."""
    ifs = [node for node in driver.model.nodes() if node.kind == "If"]
    errors_before = has_errors(driver)
    with after_passes(steps, driver, passes) as records:
        if records is None or (has_errors(driver) and not errors_before):
            return None
        left = survivors(driver.model)
        branches = {node: branch_kept(node, records) for node in ifs if node not in left}
        return Lift(driver.model.node_count, driver.model.growth, left, branches)


class Lifter:
    """Tries the options against the blockers of one state of a model. The Explainer owns it."""

    def __init__(
        self,
        forecast: FoldForecast,
        driver: Driver,
        passes: Sequence[Pass],
        prover: Prover,
        monitor: Monitor,
    ) -> None:
        self._forecast = forecast
        self._driver = driver
        self._passes = passes
        self._prover = prover
        self._monitor = monitor
        self._lifts: dict[Steps, Lift | None] = {}
        plain = self._lift(())
        assert plain is not None
        self._plain = plain

    def _lift(self, steps: Steps) -> Lift | None:
        if steps not in self._lifts:
            flags = " ".join(flag for step in steps for flag in step.flags)
            self._monitor.report(f"Trying the passes {flags}".strip())
            self._lifts[steps] = lift(steps, self._driver, self._passes)
        return self._lifts[steps]

    def ranked_blockers(self) -> list[Blocker]:
        """First the one whose remedy removes the most nodes, and then those that have none."""
        forecast = self._forecast
        roots: dict[tuple[str, str], Root] = {}
        an_if: dict[tuple[str, str], Node] = {}
        for node in forecast.nodes:
            for root in forecast.roots(node):
                roots.setdefault((root.code, root.subject), root)
                if node.kind == "If":
                    an_if.setdefault((root.code, root.subject), node)
        blockers = forecast.blockers()
        # The condition of an If holds back few nodes, and may remove many.
        blockers.sort(key=lambda blocker: (blocker.code, blocker.subject) not in an_if)
        plan = self._driver.facts().shared(Plan)
        ranked = []
        for blocker in blockers:
            key = (blocker.code, blocker.subject)
            ranked.append(replace(blocker, remedy=self._best(roots[key], an_if.get(key), plan)))
        return sorted(ranked, key=_by_gain)

    def _best(self, root: Root, an_if: Node | None, plan: Plan) -> Remedy | None:
        choices: Iterable[Lengths] = [{}]
        if root.code is Cause.SYMBOLIC_DIM:
            choices = candidates(an_if, self._driver.facts(), self._prover)
        for lengths in choices:
            cures = cures_for(root, self._driver, plan, lengths)
            if found := [remedy for cure in cures if (remedy := self._remedy((cure,)))]:
                return max(found, key=lambda remedy: remedy.folds)
        return None

    def _remedy(self, steps: Steps, node: Node | None = None) -> Remedy | None:
        if steps not in self._lifts and len(self._lifts) > _MOST_LIFTED:
            return None
        lifted = self._lift(steps)
        if lifted is None or lifted.nodes >= self._plain.nodes:
            return None
        doubt = doubt_about(steps, self._driver, self._prover)
        if doubt is None:
            return None
        saved = self._plain.nodes - lifted.nodes
        gain = f"the passes leave {plural(saved, 'node')} fewer"
        if node:
            gain += f", and {lifted.branches[node]}"
        return Remedy(
            describe(steps, gain, lifted.growth - self._plain.growth) + doubt, steps, saved
        )

    def control_flow(self) -> list[ControlFlow]:
        """List the Ifs and loops that the passes leave, each with its cause and a remedy."""
        nodes = [
            node
            for node in self._forecast.nodes
            if node.kind in _CONTROL_FLOW and node in self._plain.survivors
        ]
        ifs = [node for node in nodes if node.kind == "If"]
        found = dict(self._remedies_for(ifs)) if ifs else {}
        rows = []
        for node in nodes:
            if node.kind == "If":
                cause = self._forecast.explain(node, longest_path=1).sentence
                rows.append(ControlFlow(node.id, node.op, node.label, cause, found.get(node)))
            else:
                rows.append(self._of_loop(node))
        return rows

    def _remedies_for(self, ifs: list[Node]) -> Iterator[tuple[Node, Remedy]]:
        """A remedy that is found for one If often removes many."""
        known = [blocker.remedy.steps for blocker in self.ranked_blockers() if blocker.remedy]
        searches = 0
        for node in ifs:
            remedy = self._first_against(node, known)
            if remedy is None and searches < _MOST_SEARCHES:
                searches += 1
                own = remedies(node, self._forecast, self._driver, self._prover)
                known += [each.steps for each in own]
                remedy = self._first_against(node, known) or next(iter(own), None)
            if remedy:
                yield node, remedy

    def _first_against(self, node: Node, choices: Sequence[Steps]) -> Remedy | None:
        lifts = {steps: lifted for steps in choices if (lifted := self._lift(steps))}
        removing = [steps for steps in lifts if node in lifts[steps].branches]
        return next(filter(None, (self._remedy(steps, node) for steps in removing)), None)

    def _of_loop(self, node: Node) -> ControlFlow:
        driver = self._driver
        passes = [*self._passes, UNROLL_LOOPS]
        with driver.trial() as records:
            records.extend(driver.settle(self._passes))
            facts = driver.facts()
            forms = [form for form in driver.model.graph.walk() if node in lineage(form)]
            outcomes = [
                driver.consult(UNROLL_LOOPS, rule, form, facts)
                for form in forms[:1]
                for rule in UNROLL_LOOPS.rules_for(node.kind)
            ]
            records.extend(driver.settle(passes))
            is_unrolled = node not in survivors(driver.model)
            left = driver.model.node_count
        if is_unrolled:
            message = (
                f"Run unroll-loops: the loop goes, and the passes leave {plural(left, 'node')}."
            )
            remedy = Remedy(
                message, (), max(self._plain.nodes - left, 0), passes=("all", UNROLL_LOOPS.name)
            )
            cause = "Not unrolled: unroll-loops runs only when it is asked for."
            return ControlFlow(node.id, node.op, node.label, cause, remedy)
        reasons = [outcome.message for outcome in outcomes if isinstance(outcome, Refusal)]
        reason = reasons[0] if reasons else f"no rule unrolls this {node.op}"
        return ControlFlow(node.id, node.op, node.label, f"Not unrolled: {reason}.", None)


def _by_gain(blocker: Blocker) -> tuple[int, int, str, str]:
    gain = blocker.remedy.folds if blocker.remedy else 0
    return -gain, -len(blocker.nodes), blocker.code, blocker.subject
