"""The verdict on two models: each output by itself, in each case of a baseline."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property, partial

from foldlight_passes.data.devices import CPU, CUDA_PROVIDER
from foldlight_passes.data.results import (
    DIFFERENT,
    IDENTICAL,
    NOT_CHECKED,
    Comparison,
    Difference,
    RunOptions,
)
from foldlight_passes.model.tensor import FLOAT16
from foldlight_passes.ort.exports import Tap
from foldlight_passes.ort.failures import Crashed, RunFailed
from foldlight_passes.ort.packed import Outputs
from foldlight_passes.runs.baseline import Baseline
from foldlight_passes.runs.case_search import Case
from foldlight_passes.runs.checks import doubts, excuses
from foldlight_passes.runs.checks.coverage import untried_branches
from foldlight_passes.runs.checks.findings import Finding, differing
from foldlight_passes.runs.checks.precision import loss_sentence, lossy_difference, lost_precision
from foldlight_passes.runs.compare import Note, difference, worst
from foldlight_passes.runs.dependence import random_values
from foldlight_passes.runs.sessions import Subject
from foldlight_passes.support.errors import Cancelled, FoldlightError
from foldlight_passes.support.wording import capitalized, listing, plural, quote

_REPEATS = 32  # equal runs, before an output counts as steady
_FLOAT16_ERROR = 2e-2  # of the largest value, after many layers


class Check:
    """Judges second models by the baseline of a first. It lasts for one check or one bisection.

    It compares each output in each case, which gives the findings. Those that differ may then be
    excused, and those that agree may be doubted. The worst finding that is left is the verdict.
    """

    def __init__(self, first: Subject, baseline: Baseline) -> None:
        self.first = first
        self.baseline = baseline
        self.last_outputs: Outputs | None = None  # of the last second model that ran
        self._steady: dict[tuple[int, str], bool] = {}

    def against(self, second: Subject, options: RunOptions = RunOptions()) -> Comparison:
        """The whole verdict, with its reasons and the times."""
        baseline = self.baseline
        try:
            if second == self.first:
                outputs = [case.outputs for case in baseline.cases]
                result = baseline.result
            else:
                with second.loaded(profile=options.profile) as session:
                    outputs = [session.run(feeds) for feeds in baseline.feeds]
                    timed = baseline.cases[0]
                    result = session.report(timed.feeds, outputs[0], timed.lengths, options.repeats)
        except RunFailed as error:
            return self._of_failure(second, error)
        final_name = second.names.final_name if second.names else str
        self.last_outputs = {final_name(name): data for name, data in outputs[0].items()}
        findings = self._findings(second, outputs)
        if precision := lost_precision(self.first, second):
            largest = max((finding.difference.relative for finding in findings), default=0.0)
            reasons = [loss_sentence(self.first, second, precision, largest)]
        else:
            reasons = self._excuse(second, findings)
        rows = _rows(findings, final_name)
        verdict = worst(rows)
        if verdict == DIFFERENT:
            reasons = [self._where_it_differs(findings), *reasons]
        else:
            reasons = [*self._why_unchecked(second, rows), *reasons]
            if second.names and second.names.uncompared:
                names = listing(map(quote, second.names.uncompared))
                reasons.append(
                    f"{capitalized(str(self.first))} has nothing to compare {names} with."
                )
            if any(row.verdict != NOT_CHECKED for row in rows):
                reasons += [self._untried(second), *baseline.limits]
        return Comparison(
            verdict,
            reason=" ".join(filter(None, reasons)),
            differences=tuple(row._replace(note=str(row.note)) for row in rows),
            before=baseline.result,
            after=result,
            cases=tuple(map(str, baseline.cases)),
            is_lossy=precision is not None,
        )

    def moves(self, second: Subject) -> bool:
        """Whether any output differs, with no excuse looked for. It costs one load."""
        try:
            return bool(differing(self._findings(second, second.run(self.baseline.feeds))))
        except RunFailed:
            return True

    def _is_rewritten(self, second: Subject) -> bool:
        """Whether it is a later position of the same history, and is run in the same way."""
        return second.at(self.first.position) == self.first

    def _of_failure(self, second: Subject, error: RunFailed) -> Comparison:
        if isinstance(error, Crashed) or not self._is_rewritten(second):
            return Comparison(NOT_CHECKED, str(error), before=self.baseline.result)
        reason = str(error)
        if self._plain_check and not self._plain_check.moves(second.plain):
            reason += f" {_only_there(second)}"
        return Comparison(DIFFERENT, reason, before=self.baseline.result)

    def _random_outputs(self, second: Subject) -> dict[str, str]:
        """Name the random node behind each random output. One that a step added is no excuse."""
        if second.stepper is self.first.stepper:
            return self._own_random_outputs
        return _random_outputs(second) | self._own_random_outputs

    @cached_property
    def _own_random_outputs(self) -> dict[str, str]:
        return _random_outputs(self.first)

    def _findings(self, second: Subject, outputs: Sequence[Outputs]) -> list[Finding]:
        random = self._random_outputs(second)
        precision = lost_precision(self.first, second)
        measure = partial(lossy_difference, precision=precision) if precision else difference
        findings = []
        for case, after in zip(self.baseline.cases, outputs, strict=True):
            for name, before in case.outputs.items():
                self.first.stepper.monitor.poll()
                if second.names and name not in after:
                    continue  # it was dropped by hand
                finding = Finding(case, after[name], measure(name, before, after[name]))
                differs = finding.difference.verdict == DIFFERENT
                if name in random and not (differs and self._is_steady(case, name)):
                    finding.excuse(NOT_CHECKED, Note.RANDOM)
                findings.append(finding)
        return findings

    def _is_steady(self, case: Case, name: str) -> bool:
        """Whether an output behind a random node repeats, as when that is in another branch."""
        key = (id(case), name)
        if key not in self._steady:
            with self.first.loaded() as session:
                runs = (session.run(case.feeds)[name] for _ in range(_REPEATS))
                verdicts = (difference(name, case.outputs[name], run).verdict for run in runs)
                self._steady[key] = all(verdict == IDENTICAL for verdict in verdicts)
        return self._steady[key]

    def _excuse(self, second: Subject, findings: list[Finding]) -> list[str]:
        """Excuse the findings that are no fault, and give sentences on what was found."""
        first = self.first
        reasons = [excuses.excuse_ties(first, findings)]
        if not differing(findings):
            if self._is_rewritten(second) and first == first.plain:
                reasons.append(
                    doubts.doubt_flat_outputs(first, second, findings)
                    or doubts.doubt_users_steps(first, second, findings)
                )
            return reasons
        if not self._is_rewritten(second):
            reasons.append(excuses.excuse_unrelated(first, second, findings))
            if differing(findings) and second.device != first.device:
                reasons.append(self._precision(second, findings))
        elif self._plain_check:
            reasons += self._ask_the_cpu(self._plain_check, second, findings)
        else:
            reasons.append(excuses.excuse_rewrites(first, second, findings))
        return reasons

    @cached_property
    def _plain_check(self) -> Check | None:
        """The same check on the CPU with no optimizations, unless this is it, or it fails."""
        first = self.first.plain
        if first == self.first:
            return None
        try:
            outputs = first.run(self.baseline.feeds)
        except RunFailed:
            return None
        pairs = zip(self.baseline.cases, outputs, strict=True)
        cases = [case._replace(outputs=found) for case, found in pairs]
        return Check(first, self.baseline._replace(cases=cases))

    def _ask_the_cpu(self, plain: Check, second: Subject, findings: list[Finding]) -> list[str]:
        """Tell the fault of a rewrite from that of a device or of onnxruntime's optimizer."""
        other = second.plain
        try:
            theirs = plain._findings(other, other.run(self.baseline.feeds))
        except RunFailed as error:
            return [str(error)]
        reasons = plain._excuse(other, theirs)
        if differing(theirs):
            return reasons
        for finding, on_cpu in zip(findings, theirs, strict=True):
            is_amplified = on_cpu.difference.note == Note.AMPLIFIED
            if is_amplified and finding.difference.verdict == DIFFERENT:
                finding.excuse(NOT_CHECKED, Note.AMPLIFIED)
        reasons.append(excuses.excuse_if_unstable(self.first, findings, also_optimized=False))
        return [_only_there(second)] if differing(findings) else reasons

    def _precision(self, second: Subject, findings: Sequence[Finding]) -> str:
        """Whether a GPU's shorter numbers explain a difference from the CPU."""
        if second.device.provider == CUDA_PROVIDER:
            exact = second._replace(device=second.device._replace(tf32=False))
            if not self.moves(exact):
                return (
                    "TF32 explains it: with TF32 matrix products switched off, the outputs agree."
                )
        facts = second.stepper.facts
        results = (value for node in facts.model.nodes() for value in node.results)
        is_small = all(
            not finding.difference.has_other_form and finding.difference.relative < _FLOAT16_ERROR
            for finding in differing(findings)
        )
        if is_small and any(facts[value].dtype == FLOAT16 for value in results):
            return (
                "It is of the size that fp16 explains: the CPU computes fp16 nodes in float32, "
                "and a GPU does not."
            )
        return ""

    def _where_it_differs(self, findings: Sequence[Finding]) -> str:
        """The inputs that show it, if the first ones, which a plain run gets, do not."""
        case = differing(findings)[0].case
        if case is self.baseline.cases[0]:
            return ""
        details = f" ({case})" if str(case) else ""
        return f"It shows on a further set of inputs{details}."

    def _why_unchecked(self, second: Subject, rows: Sequence[Difference]) -> list[str]:
        random = self._random_outputs(second)
        by_note: dict[str, list[str]] = {}
        for row in rows:
            if row.verdict == NOT_CHECKED:
                by_note.setdefault(row.note, []).append(row.output)
        sentences = []
        for note, names in by_note.items():
            outputs = listing(map(quote, names))
            if note == Note.RANDOM:
                sources = listing(dict.fromkeys(random.values()), 2)
                sentences.append(f"No two runs need agree on {outputs}, because of {sources}.")
            elif note not in (Note.AMPLIFIED, Note.HIDDEN):
                verb = "is" if len(names) == 1 else "are"
                sentences.append(
                    f"{outputs} {verb} {note} for these inputs, so no fault would show."
                )
        passed = sum(row.verdict != NOT_CHECKED for row in rows)
        if by_note and passed:
            sentences.append(f"{plural(passed, 'other output agrees', 'other outputs agree')}.")
        return sentences

    def _untried(self, second: Subject) -> str:
        subject = second.plain
        feeds = self.baseline.feeds
        try:
            with subject.stepper.visiting(subject.position):
                return untried_branches(
                    subject.stepper.model.graph,
                    lambda values: subject.tapped(feeds, [Tap.of(value) for value in values]),
                )
        except Cancelled:
            raise
        except FoldlightError:
            return "It is not known whether these inputs ran every branch."


def _only_there(subject: Subject) -> str:
    if subject.device == CPU:
        return (
            "This happens only with onnxruntime's own optimizations. Without them the two models "
            "agree, so the fault is likely onnxruntime's."
        )
    return (
        f"This happens only on {subject.device.name}. On the CPU the two models agree, so the "
        "fault is likely in onnxruntime's kernels for that device."
    )


def _random_outputs(subject: Subject) -> dict[str, str]:
    with subject.stepper.visiting(subject.position):
        random = random_values(subject.stepper.facts)
        outputs = subject.stepper.model.graph.outputs
        return {value.name: str(random[value]) for value in outputs if value in random}


def _rows(findings: Sequence[Finding], final_name: Callable[[str], str]) -> list[Difference]:
    """Give a row for each output and combination of the flags: the worst of its cases."""
    groups: dict[tuple[str, str], list[Difference]] = {}
    for finding in findings:
        groups.setdefault((finding.output, finding.case.flags), []).append(finding.difference)
    filled = {finding.output for finding in findings if finding.difference.note != Note.EMPTY}
    rows = []
    for (output, flags), group in groups.items():
        row = _worst_of(group)
        if row.note == Note.EMPTY and output in filled:  # a branch that has no use for this output
            row = row._replace(verdict=IDENTICAL)
        name = final_name(output)
        rows.append(row._replace(output=f"{name} ({flags})" if flags else name))
    return rows


def _worst_of(group: Sequence[Difference]) -> Difference:
    """A case in which the output was NaN or empty does not undo one in which it was seen."""
    seen = [row for row in group if row.verdict != NOT_CHECKED or row.note == Note.AMPLIFIED]
    telling = seen or group
    verdict = worst(telling)
    deciding = [row for row in telling if row.verdict == verdict]
    return max(deciding, key=lambda row: (row.absolute, bool(row.note)))
