"""Differences between two outputs that are no fault: ties, and rounding that a model amplifies."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from foldlight_passes.data.results import DIFFERENT, IDENTICAL, NOT_CHECKED, ROUNDING, Difference
from foldlight_passes.data.steps import Accuracy
from foldlight_passes.model.graph import Graph
from foldlight_passes.model.tensor import Array
from foldlight_passes.ort.exports import Tap
from foldlight_passes.ort.failures import RunFailed
from foldlight_passes.runs import arrays
from foldlight_passes.runs.baseline import Case
from foldlight_passes.runs.compare import Tolerance, as_array, by_how_much, difference
from foldlight_passes.runs.dependence import outputs_behind
from foldlight_passes.runs.own_results import Audit, WrongStep, mismatches, pairs_by_name
from foldlight_passes.runs.sessions import Subject
from foldlight_passes.runs.ties import chooser_of, is_tie
from foldlight_passes.support.errors import Cancelled, FoldlightError
from foldlight_passes.support.wording import quote

AMPLIFIED = "amplified rounding"
HIDDEN = "it may hide a wrong step"
TIE = "a tie"


@dataclass(eq=False)
class Finding:
    """One output in one case. An excuse changes its `difference`."""

    case: Case
    after: object  # what the second model gave
    difference: Difference

    @property
    def output(self) -> str:
        return self.difference.output

    def excuse(self, verdict: str, note: str) -> None:
        self.difference = self.difference._replace(verdict=verdict, note=note)


def differing(findings: Sequence[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.difference.verdict == DIFFERENT]


def _cases(findings: Sequence[Finding]) -> list[Case]:
    return list({id(finding.case): finding.case for finding in findings}.values())


def excuse_ties(first: Subject, findings: Sequence[Finding]) -> str:
    """Indices that pick equal numbers are within rounding. Gives a sentence if there were any."""
    sentence = ""
    if not differing(findings):
        return sentence
    with first.stepper.visiting(first.position):
        outputs = {value.name: value for value in first.stepper.model.graph.outputs}
        for finding in differing(findings):
            chooser = chooser_of(outputs[finding.output])
            if chooser is None:
                continue
            try:
                [[data]] = first.tapped([finding.case.feeds], [Tap.of(chooser.operand())])
            except RunFailed:
                continue
            if is_tie(chooser, data, finding.case.outputs[finding.output], finding.after):
                finding.difference = Difference(finding.output, ROUNDING, note=TIE)
                sentence = f"{chooser} met a tie, and the two models break it differently."
    return sentence


def excuse_rewrites(first: Subject, second: Subject, findings: Sequence[Finding]) -> str:
    """For two positions of one history. Gives the reason why they are excused, or are not."""
    is_complete = True
    for case in _cases(differing(findings)):
        audit = Audit(first, case.feeds)
        if wrong := audit.wrong_step(first.position, second.position):
            return _accusation(first, wrong)
        is_complete = is_complete and audit.is_complete
    if not is_complete:
        return excuse_if_unstable(first, findings)
    for finding in differing(findings):
        before = finding.case.outputs[finding.output]
        finding.difference = difference(finding.output, before, finding.after, Tolerance.LENIENT)
    if not differing(findings):
        return ""
    _excuse_as_amplified(differing(findings))
    return "The model amplifies rounding: the rewritten nodes' own results are within rounding."


def doubt_flat_outputs(first: Subject, second: Subject, findings: Sequence[Finding]) -> str:
    """An output that is one number throughout, as behind a saturated node, hides a wrong step."""
    flat = _flat_outputs(first, findings) if second.position > first.position else []
    if not flat:
        return ""
    wrong = _wrong_step(first, _cases(findings), first.position, second.position)
    if wrong is None:
        return ""
    for finding in findings:
        if finding.output in flat:
            finding.excuse(DIFFERENT, "it is computed from values that differ")
    return f"{quote(flat[0])} is constant for these inputs. {_accusation(first, wrong)}"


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
    cases = _cases(findings)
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
        finding.excuse(NOT_CHECKED, HIDDEN)
    return reason if hidden else ""


def _wrong_step(first: Subject, cases: Sequence[Case], start: int, end: int) -> WrongStep | None:
    """A step between those positions whose own result differs in one of the cases."""
    for case in cases:
        if wrong := Audit(first, case.feeds).wrong_step(start, end):
            return wrong
    return None


def _wrong_inside(
    first: Subject, positions: Sequence[int], cases: Sequence[Case]
) -> tuple[int, str] | None:
    """The first step in that range whose own result differs, and a sentence on it."""
    wrong = _wrong_step(first, cases, positions[0] - 1, positions[-1])
    if wrong is None:
        return None
    apart = wrong.mismatch.difference
    return wrong.position, (
        f"{name_step(first, wrong.position)}, is probably wrong: its own result "
        f"{quote(apart.output)} differs{by_how_much(apart)}, though the outputs hide that."
    )


def _never_run(
    first: Subject, positions: Sequence[int], cases: Sequence[Case]
) -> tuple[int, str] | None:
    """The first of these steps that lies in a body which no case has run, and a sentence on it."""
    asked: set[Graph] = set()
    for position in positions:
        for old, _ in first.stepper.history.records[position - 1].replaced[:1]:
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
                return position, f"{step}, changed a part of {owner} that these inputs never ran."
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
        known = {v.name for v in facts.model.graph.outputs if v.tensor or facts[v].elements}
    return [name for name in names if name not in known]


def _is_flat(array: Array) -> bool:
    return array.size > 1 and bool((array == array[0]).all())


def _accusation(first: Subject, wrong: WrongStep) -> str:
    apart = wrong.mismatch.difference
    return (
        f"{name_step(first, wrong.position)}, is wrong: on the same inputs, its own result "
        f"{quote(apart.output)} differs{by_how_much(apart)}."
    )


def excuse_strangers(first: Subject, second: Subject, findings: Sequence[Finding]) -> str:
    """For two files, or two devices: the model must be unstable, and no node differ by itself."""
    unstable, how = _unstable(first, differing(findings), also_optimized=True)
    pairs = pairs_by_name(first, second) if unstable else []
    for case in _cases(unstable):
        try:
            found = mismatches(first, second, pairs, case.feeds, Tolerance.USUAL)
        except Cancelled:
            raise
        except FoldlightError:
            break
        if found:
            apart = found[0].difference
            return f"On the same inputs, {quote(apart.output)} differs{by_how_much(apart)}."
    _excuse_as_amplified(unstable)
    return how


def excuse_if_unstable(
    first: Subject, findings: Sequence[Finding], also_optimized: bool = True
) -> str:
    unstable, how = _unstable(first, differing(findings), also_optimized)
    _excuse_as_amplified(unstable)
    return how


def _excuse_as_amplified(findings: Sequence[Finding]) -> None:
    for finding in findings:
        finding.excuse(NOT_CHECKED, AMPLIFIED)


def _unstable(
    first: Subject, findings: Sequence[Finding], also_optimized: bool
) -> tuple[list[Finding], str]:
    """Those outputs that move as far in the unchanged model when only its rounding changes."""
    cases = _cases(findings)
    nudged = [{name: arrays.nudged(value) for name, value in c.feeds.items()} for c in cases]
    probes = {"its inputs change in their last bit": (first, nudged)}
    if also_optimized:
        switched = first._replace(optimize=not first.optimize)
        feeds = [case.feeds for case in cases]
        probes["onnxruntime's own optimizations are switched on or off"] = (switched, feeds)
    unstable: list[Finding] = []
    sentence = ""
    for how, (subject, feeds) in probes.items():
        if len(unstable) == len(findings):
            break
        try:
            moved = dict(zip(map(id, cases), subject.run(feeds), strict=True))
        except RunFailed:
            continue
        for finding in findings:
            name = finding.output
            own = difference(name, finding.case.outputs[name], moved[id(finding.case)][name])
            if finding not in unstable and _is_as_far(own, finding.difference):
                unstable.append(finding)
                sentence = (
                    f"The model amplifies rounding: unchanged, it differs as much when {how}."
                )
    return unstable, sentence


def _is_as_far(own: Difference, found: Difference) -> bool:
    if own.verdict != DIFFERENT:
        return False
    if own.note or found.note:  # a change of shape, or in the NaNs, has no size
        return bool(own.note)
    return own.absolute >= found.absolute / 10


def name_step(subject: Subject, position: int) -> str:
    step = subject.stepper.history.records[position - 1].step
    return f"Step {position}, {step.name}"
