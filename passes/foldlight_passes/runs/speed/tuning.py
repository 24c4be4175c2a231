"""Tuning: try the alternatives one at a time, and keep those that measure faster.

The search is greedy. It starts from all default passes, and changes one thing in the best plan so
far: a family of fusions off, a further pass on, or one of onnxruntime's transformers off. The
winner has won by measurements that also chose it, so its gain is taken from a fresh one.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from foldlight_passes.data.results import DIFFERENT, Comparison
from foldlight_passes.data.speed import FASTER, Finding, Ratio, Tuning
from foldlight_passes.ort.failures import RunFailed
from foldlight_passes.ort.packed import Feeds
from foldlight_passes.rewrite.record import Record
from foldlight_passes.rewrite.rule import Pass
from foldlight_passes.runs.compare import difference, worst
from foldlight_passes.runs.speed.budget import FOR_CONFIRMING, FOR_EACH_TRIAL, Budget
from foldlight_passes.runs.speed.plans import EXTRAS, FAMILIES, Extra, Family, Plan, first_plan
from foldlight_passes.runs.speed.timing import Entrant, Timer
from foldlight_passes.steps.options import apply_option
from foldlight_passes.support.errors import Cancelled, FoldlightError

_ENOUGH_ROUNDS = 300  # a small model needs no more than these, however long the budget is
_SHORTEST_TRIAL = 0.3  # seconds
_OUT_OF_TIME = "not tried: out of time"


class _Candidate(NamedTuple):
    """A plan, carried out and written to a file."""

    plan: Plan
    entrant: Entrant
    rules: frozenset[str]  # that made rewrites
    operators: frozenset[str]

    @property
    def disabled_optimizers(self) -> tuple[str, ...]:
        return self.entrant.deployment.disabled_optimizers

    def with_optimizer_off(self, name: str) -> _Candidate:
        names = (*self.disabled_optimizers, name)
        deployment = self.entrant.deployment._replace(disabled_optimizers=names)
        return self._replace(entrant=self.entrant._replace(deployment=deployment))


class _Rejected(Exception):
    """Takes the winner's steps out of the history again."""

    def __init__(self, tuning: Tuning) -> None:
        self.tuning = tuning


class Tuner:
    """One tuning of one model. `check` compares the present model with the original."""

    def __init__(
        self,
        timer: Timer,
        original: int,
        feeds: Feeds,
        passes: Sequence[Pass],
        check: Callable[[], Comparison],
        budget: Budget,
    ) -> None:
        self._timer = timer
        self._stepper = timer.stepper
        self._feeds = feeds
        self._passes = passes
        self._check = check
        self._budget = budget
        self._kept: list[Finding] = []
        self._dropped: list[Finding] = []
        self._original = timer.copy_at(original, "the original")
        self._expected = timer.outputs(self._original, feeds)
        start = time.monotonic()
        timer.outputs(self._original, feeds)
        self._run_seconds = time.monotonic() - start
        self._start = self._stepper.position
        self._best = self._carry_out(first_plan(self._stepper, timer.device.id), "Optimizing")
        timer.outputs(self._best.entrant, feeds)
        budget.note_candidate(time.monotonic() - start)

    def tune(self) -> Tuning:
        """Search, and then enter the winner in the history as one command, if it is confirmed."""
        for family in FAMILIES:
            if family.rules & self._best.rules:
                self._try_without(family)
        for extra in EXTRAS:
            if extra.needs in self._best.operators:
                self._try_with(extra)
        for name in self._timer.active_optimizers(self._best.entrant):
            self._try_optimizer_off(name)

        results: list[Tuning] = []

        def apply_and_confirm() -> Iterator[Record]:
            yield from self._steps(self._best.plan, self._stepper.settle_validly)
            results.append(self._confirm())

        try:
            self._stepper.record(apply_and_confirm(), undone_by=(Exception,))
        except _Rejected as rejected:
            return rejected.tuning
        return results[0]

    # Candidates

    def _steps(
        self, plan: Plan, settle: Callable[[list[Pass]], Iterator[Record]]
    ) -> Iterator[Record]:
        for step in plan.options:
            yield apply_option(self._stepper.model, step)
        yield from settle([*self._passes, *plan.extras])

    def _carry_out(self, plan: Plan, title: str) -> _Candidate:
        stepper = self._stepper
        stepper.monitor.report(title)
        with stepper.driver.trial() as records:
            for record in self._steps(plan, stepper.driver.settle):
                records.append(record)
            return _Candidate(
                plan=plan,
                entrant=self._timer.copy_of_model("the optimized model"),
                rules=frozenset(record.step.name for record in records),
                operators=frozenset(node.op for node in stepper.model.graph.walk()),
            )

    def _try_without(self, family: Family) -> None:
        finding = Finding(family.name, family.description, remark=_OUT_OF_TIME)
        if not self._budget.allows_trial():
            self._kept.append(finding)
            return
        title = f"Trying without {family.name}"
        self._judge(
            self._carry_out(self._best.plan.without(family), title), finding, title, is_on=False
        )

    def _try_with(self, extra: Extra) -> None:
        finding = Finding(extra.pass_.name, extra.description, remark=_OUT_OF_TIME)
        if not self._budget.allows_trial():
            self._dropped.append(finding)
            return
        title = f"Trying {extra.pass_.name}"
        candidate = self._carry_out(self._best.plan.including(extra), title)
        if candidate.rules.isdisjoint(rule.name for rule in extra.pass_.rules):
            self._timer.discard(candidate.entrant)
            return
        self._judge(candidate, finding, title, is_on=True)

    def _try_optimizer_off(self, name: str) -> None:
        finding = Finding(name, f"onnxruntime's {name}", remark=_OUT_OF_TIME)
        if not self._budget.allows_trial():
            self._kept.append(finding)
            return
        title = f"Trying without onnxruntime's {name}"
        self._judge(self._best.with_optimizer_off(name), finding, title, is_on=False)

    def _judge(self, candidate: _Candidate, finding: Finding, title: str, *, is_on: bool) -> None:
        """Let a candidate, in which the subject of `finding` is on or off, challenge the best."""
        wins = False
        try:
            ratio = self._race(candidate, title)
            wins = ratio.verdict == FASTER
            finding = finding._replace(ratio=ratio if is_on else ratio.inverted(), remark="")
        except Cancelled:
            raise
        except FoldlightError as error:
            finding = finding._replace(remark=f"{'with' if is_on else 'without'} it: {error}")
        if wins == is_on:
            self._kept.append(finding)
        else:
            self._dropped.append(finding)
        loser = candidate
        if wins:
            loser = self._best
            self._best = candidate
        self._timer.keep_loaded([])
        if loser.entrant.deployment.path != self._best.entrant.deployment.path:
            self._timer.discard(loser.entrant)

    def _race(self, candidate: _Candidate, title: str) -> Ratio:
        """A winner must win twice: among many trials, one would win by chance."""
        entrants = [self._best.entrant, candidate.entrant]
        seconds = self._seconds(FOR_EACH_TRIAL)
        ratio = self._timer.compare(entrants, self._feeds, seconds, title).models[1].ratio
        if not self._gives_expected_outputs(candidate):
            raise RunFailed("the outputs differ")
        if ratio.verdict == FASTER:
            ratio = self._timer.compare(entrants, self._feeds, seconds, title).models[1].ratio
        return ratio

    def _seconds(self, share: float) -> float:
        enough = max(2 * _ENOUGH_ROUNDS * self._run_seconds, _SHORTEST_TRIAL)
        return min(self._budget.seconds * share, enough * share / FOR_EACH_TRIAL)

    def _gives_expected_outputs(self, candidate: _Candidate) -> bool:
        found = self._timer.outputs(candidate.entrant, self._feeds)
        differences = [
            difference(name, value, found[name]) for name, value in self._expected.items()
        ]
        return worst(differences) != DIFFERENT

    # The winner

    def _confirm(self) -> Tuning:
        """Measure the winner, now the present model. Raises `_Rejected` unless it is better."""
        timer = self._timer
        check = self._check()
        written = timer.copy_of_model("the tuned model")
        deployment = written.deployment._replace(disabled_optimizers=self._best.disabled_optimizers)
        entrants = [self._original, written._replace(deployment=deployment)]
        benchmark = timer.compare(
            entrants, self._feeds, self._seconds(FOR_CONFIRMING), "Confirming"
        )
        ratio = benchmark.models[1].ratio
        tuning = Tuning(
            setup=benchmark.setup,
            helped=True,
            ratio=ratio,
            sentence=f"The tuned model is {ratio.headline} than the original.",
            kept=tuple(self._kept),
            dropped=tuple(self._dropped),
            disabled_optimizers=self._best.disabled_optimizers,
            check=check,
            caveat=benchmark.caveat,
            providers=tuple(timer.call(lambda ort: ort.provider_chain(device=timer.device))),
        )
        if check.verdict == DIFFERENT:
            raise _Rejected(self._unchanged(tuning, "The fastest model gave other outputs"))
        if ratio.verdict != FASTER:
            reason = f"Nothing helped: the best attempt took {ratio} of the original's time"
            raise _Rejected(self._unchanged(tuning, reason))
        return tuning

    def _unchanged(self, best: Tuning, reason: str) -> Tuning:
        """Describe the model as it was before tuning, which need not be the original."""
        ratio = Ratio()
        if self._start:
            entrants = [self._original, self._timer.copy_at(self._start, "the model")]
            seconds = self._seconds(FOR_EACH_TRIAL)
            ratio = self._timer.compare(entrants, self._feeds, seconds, "Timing").models[1].ratio
        fusions = {family.name for family in FAMILIES} | {extra.pass_.name for extra in EXTRAS}
        findings = (*best.kept, *best.dropped)
        return replace(
            best,
            helped=False,
            ratio=ratio,
            sentence=f"{reason}, so the model is left as it was.",
            kept=tuple(finding for finding in findings if finding.name not in fusions),
            dropped=tuple(finding for finding in findings if finding.name in fusions),
            disabled_optimizers=(),
        )
