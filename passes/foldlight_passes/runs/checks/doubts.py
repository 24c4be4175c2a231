"""Outputs that agree, but prove nothing: they would look the same if a step were wrong.

A function here changes the findings that it doubts, and gives a sentence on why.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from foldlight_passes.data.results import DIFFERENT, IDENTICAL, NOT_CHECKED, ROUNDING
from foldlight_passes.data.steps import Accuracy
from foldlight_passes.model.graph import Graph
from foldlight_passes.model.tensor import Array
from foldlight_passes.ort.exports import Tap
from foldlight_passes.runs.case_search import Case
from foldlight_passes.runs.checks.findings import (
    Finding,
    accusation,
    cases_of,
    name_step,
)
from foldlight_passes.runs.checks.own_results import Audit, WrongStep
from foldlight_passes.runs.compare import Note, as_array, by_how_much
from foldlight_passes.runs.dependence import outputs_behind
from foldlight_passes.runs.sessions import Subject
from foldlight_passes.support.errors import Cancelled, FoldlightError
from foldlight_passes.support.wording import quote


class _Doubt(NamedTuple):
    """A step that the outputs do not vouch for."""

    position: int  # of the history, just after it
    sentence: str


def doubt_flat_outputs(first: Subject, second: Subject, findings: Sequence[Finding]) -> str:
    """An output that is one number throughout, as behind a saturated node, hides a wrong step."""
    flat = _flat_outputs(first, findings) if second.position > first.position else []
    if not flat:
        return ""
    wrong = _wrong_step(first, cases_of(findings), first.position, second.position)
    if wrong is None:
        return ""
    for finding in findings:
        if finding.output in flat:
            finding.excuse(DIFFERENT, "it is computed from values that differ")
    return f"{quote(flat[0])} is constant for these inputs. {accusation(first, wrong)}"


def doubt_users_steps(first: Subject, second: Subject, findings: Sequence[Finding]) -> str:
    """Outputs that agree do not vouch for an untested rule: an ArgMax may hide what it did.

    So its own results must have been seen, and agree. If not, nothing behind it counts as checked.
    """
    stepper = first.stepper
    positions = [
        position
        for position in range(first.position + 1, second.position + 1)
        if stepper.history.records[position - 1].step.accuracy is Accuracy.NONE
    ]
    if not positions:
        return ""
    cases = cases_of(findings)
    doubt = _wrong_inside(first, positions, cases) or _never_run(first, positions, cases)
    if doubt is None:
        return ""
    position, reason = doubt
    replaced = stepper.history.records[position - 1].replaced
    with stepper.visiting(position - 1):
        doubted = outputs_behind((old for old, _ in replaced), stepper.facts)
    hidden = [
        finding
        for finding in findings
        if finding.output in doubted and finding.difference.verdict in (IDENTICAL, ROUNDING)
    ]
    for finding in hidden:
        finding.excuse(NOT_CHECKED, Note.HIDDEN)
    return reason if hidden else ""


def _wrong_step(first: Subject, cases: Sequence[Case], start: int, end: int) -> WrongStep | None:
    """A step between those positions whose own result differs in one of the cases."""
    for case in cases:
        if wrong := Audit(first, case.feeds).wrong_step(start, end):
            return wrong
    return None


def _wrong_inside(first: Subject, positions: Sequence[int], cases: Sequence[Case]) -> _Doubt | None:
    """Find a step in that range whose own result differs."""
    wrong = _wrong_step(first, cases, positions[0] - 1, positions[-1])
    if wrong is None:
        return None
    apart = wrong.mismatch.difference
    sentence = (
        f"{name_step(first, wrong.position)}, is probably wrong: its own result "
        f"{quote(apart.output)} differs{by_how_much(apart)}, though the outputs hide that."
    )
    return _Doubt(wrong.position, sentence)


def _never_run(first: Subject, positions: Sequence[int], cases: Sequence[Case]) -> _Doubt | None:
    """Find the first of these steps that lies in a body which no case has run."""
    asked: set[Graph] = set()
    for position in positions:
        replaced = first.stepper.history.records[position - 1].replaced
        if not replaced:
            continue
        old = replaced[0].old
        owner = old.graph.owner
        if owner is None or old.graph in asked:
            continue
        asked.add(old.graph)
        try:
            runs = first.at(position - 1).tapped([case.feeds for case in cases], [Tap.of(old)])
        except Cancelled:
            raise
        except FoldlightError:  # it cannot be brought out
            continue
        if not any(as_array(held).size for (held,) in runs):
            step = name_step(first, position)
            return _Doubt(
                position, f"{step}, changed a part of {owner} that these inputs never ran."
            )
    return None


def _flat_outputs(first: Subject, findings: Sequence[Finding]) -> list[str]:
    """Those that agree, and hold one value in all cases although they depend on the data."""
    held: dict[str, list[Array]] = {}
    for finding in findings:
        if finding.difference.verdict in (IDENTICAL, ROUNDING):
            held.setdefault(finding.output, []).append(as_array(finding.after).ravel())
    names = [name for name, parts in held.items() if _is_flat(np.concatenate(parts))]
    if not names:
        return []
    with first.stepper.visiting(first.position):
        facts = first.stepper.facts
        outputs = facts.model.graph.outputs
        known = {value.name for value in outputs if value.tensor or facts[value].elements}
    return [name for name in names if name not in known]


def _is_flat(array: Array) -> bool:
    return array.size > 1 and bool((array == array[0]).all())
