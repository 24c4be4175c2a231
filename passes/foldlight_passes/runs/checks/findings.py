"""What a check has found for each output in each case, before it gives one verdict."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from foldlight_passes.data.results import DIFFERENT, Difference, Verdict
from foldlight_passes.runs.case_search import Case
from foldlight_passes.runs.checks.own_results import WrongStep
from foldlight_passes.runs.compare import by_how_much
from foldlight_passes.runs.sessions import Subject
from foldlight_passes.support.wording import quote


@dataclass(eq=False)
class Finding:
    """One output in one case. An excuse or a doubt changes its `difference`."""

    case: Case
    after: object  # what the second model gave
    difference: Difference

    @property
    def output(self) -> str:
        return self.difference.output

    def excuse(self, verdict: Verdict, note: str) -> None:
        self.difference = self.difference._replace(verdict=verdict, note=note)


def differing(findings: Sequence[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.difference.verdict == DIFFERENT]


def cases_of(findings: Sequence[Finding]) -> list[Case]:
    """List their cases, each once. A case holds arrays, so it is known by its identity."""
    return list({id(finding.case): finding.case for finding in findings}.values())


def name_step(subject: Subject, position: int) -> str:
    step = subject.stepper.history.records[position - 1].step
    return f"Step {position}, {step.name}"


def accusation(first: Subject, wrong: WrongStep) -> str:
    apart = wrong.mismatch.difference
    return (
        f"{name_step(first, wrong.position)}, is wrong: on the same inputs, its own result "
        f"{quote(apart.output)} differs{by_how_much(apart)}."
    )
