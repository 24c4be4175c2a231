"""Differences between two outputs that are no fault: ties, and rounding that a model amplifies.

A function here changes the findings that it excuses, and gives a sentence on what it found.
"""

from __future__ import annotations

from collections.abc import Sequence

from foldlight_passes.data.results import DIFFERENT, NOT_CHECKED, ROUNDING, Difference
from foldlight_passes.ort.exports import Tap
from foldlight_passes.ort.failures import RunFailed
from foldlight_passes.runs import arrays
from foldlight_passes.runs.checks.findings import (
    Finding,
    accusation,
    cases_of,
    differing,
)
from foldlight_passes.runs.checks.own_results import Audit, mismatches, pairs_by_name
from foldlight_passes.runs.checks.ties import chooser_of, is_tie
from foldlight_passes.runs.compare import Note, Tolerance, by_how_much, difference
from foldlight_passes.runs.sessions import Subject
from foldlight_passes.support.errors import Cancelled, FoldlightError
from foldlight_passes.support.wording import quote


def excuse_ties(first: Subject, findings: Sequence[Finding]) -> str:
    """Count indices that pick equal numbers as within rounding."""
    sentence = ""
    if not differing(findings):
        return sentence
    with first.stepper.visiting(first.position):
        outputs = {value.name: value for value in first.stepper.model.graph.outputs}
        for finding in differing(findings):
            output = outputs.get(finding.output)  # one that was added by hand is not there
            chooser = chooser_of(output) if output else None
            if chooser is None:
                continue
            try:
                [[data]] = first.tapped([finding.case.feeds], [Tap.of(chooser.operand())])
            except RunFailed:
                continue
            if is_tie(chooser, data, finding.case.outputs[finding.output], finding.after):
                finding.difference = Difference(finding.output, ROUNDING, note=Note.TIE)
                sentence = f"{chooser} met a tie, and the two models break it differently."
    return sentence


def excuse_rewrites(first: Subject, second: Subject, findings: Sequence[Finding]) -> str:
    """For two positions of one history: excuse the outputs if no step's own result is wrong."""
    is_complete = True
    for case in cases_of(differing(findings)):
        audit = Audit(first, case.feeds)
        if wrong := audit.wrong_step(first.position, second.position):
            return accusation(first, wrong)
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


def excuse_unrelated(first: Subject, second: Subject, findings: Sequence[Finding]) -> str:
    """For two files, or two devices: the model must be unstable, and no node differ by itself."""
    # onnxruntime's optimizations are no yardstick when it is they that are being judged.
    also_optimized = first.optimize == second.optimize
    unstable, how = _unstable(first, differing(findings), also_optimized)
    pairs = pairs_by_name(first, second) if unstable else []
    for case in cases_of(unstable):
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
    """Excuse the outputs that the first model alone moves as far when its rounding changes."""
    unstable, how = _unstable(first, differing(findings), also_optimized)
    _excuse_as_amplified(unstable)
    return how


def _excuse_as_amplified(findings: Sequence[Finding]) -> None:
    for finding in findings:
        finding.excuse(NOT_CHECKED, Note.AMPLIFIED)


def _unstable(
    first: Subject, findings: Sequence[Finding], also_optimized: bool
) -> tuple[list[Finding], str]:
    """Those outputs that move as far in the unchanged model when only its rounding changes."""
    cases = cases_of(findings)
    nudged = [{name: arrays.nudged(data) for name, data in case.feeds.items()} for case in cases]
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
    if own.has_other_form or found.has_other_form:
        return own.has_other_form
    return own.absolute >= found.absolute / 10
