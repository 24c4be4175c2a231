"""Whether the rewritten nodes themselves are right, whatever comes before or after them.

A Ceil, a Sin or a quantizer turns a last bit into a large difference, which then hides every
fault behind it. So both models are run with taps on the rewritten values, and in the second the
users of each such value read the first's result instead. No difference is passed on, and one that
shows was made on the spot. Where several rewrites lie between two taps, the history is halved
until a single one is left.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from onnx import helper

from foldlight_passes.data.results import DIFFERENT, ROUNDING, Difference
from foldlight_passes.model.graph import Value
from foldlight_passes.ort.exports import Override, Tap
from foldlight_passes.ort.packed import Feeds, Packed
from foldlight_passes.rewrite.record import heirs_after
from foldlight_passes.runs.checks.ties import chooser_of, is_tie
from foldlight_passes.runs.compare import Tolerance, difference
from foldlight_passes.runs.dependence import random_values
from foldlight_passes.runs.sessions import Subject
from foldlight_passes.support.errors import Cancelled, FoldlightError

_MOST_COMPARISONS = 40


class Pair(NamedTuple):
    """A value of the first model, and the one that stands for it in the second."""

    old: Tap
    new: Tap
    is_overridden: bool  # the users of `new` read what `old` held


class Mismatch(NamedTuple):
    """A pair that differs by more than rounding. The difference bears the old value's name."""

    pair: Pair
    difference: Difference
    is_sure: bool = True  # it is not, if an earlier iteration of its Loop rounded differently


class WrongStep(NamedTuple):
    """A rewrite whose own result is not that of the nodes that it replaced."""

    position: int  # of the history, just after it
    mismatch: Mismatch


def mismatches(
    first: Subject, second: Subject, pairs: Sequence[Pair], feeds: Feeds, tolerance: Tolerance
) -> list[Mismatch]:
    """List the pairs that differ on these inputs.

    Raises FoldlightError if the values cannot be brought out, or the models do not run with taps.
    """
    with first.stepper.visiting(first.position):
        names = {pair: pair.old.value.name for pair in pairs}
        choosers = {pair: node for pair in pairs if (node := chooser_of(pair.old.value))}
        data = {pair: Tap(node.operand(), pair.old.scope) for pair, node in choosers.items()}
        with first.loaded([*(pair.old for pair in pairs), *data.values()]) as session:
            before = session.run(feeds)
    overrides = {}
    for pair in pairs:
        held = before[pair.old.name]
        if pair.is_overridden and (dtype := _tensor_type(held)):
            overrides[Override(pair.new.value, dtype)] = held
    with second.loaded([pair.new for pair in pairs], list(overrides)) as session:
        after = session.run(feeds | {override.name: held for override, held in overrides.items()})
    found = []
    for pair in pairs:
        old = before[pair.old.name]
        new = after[pair.new.name]
        apart = difference(names[pair], old, new, tolerance)
        if apart.verdict != DIFFERENT:
            continue
        if pair.old.is_stacked:
            found.append(Mismatch(pair, apart, _starts_wrong(old, new)))
        elif pair not in choosers or not is_tie(choosers[pair], before[data[pair].name], old, new):
            found.append(Mismatch(pair, apart))
    return found


def _tensor_type(held: Any) -> int:
    if isinstance(held, np.ndarray):
        return int(helper.np_dtype_to_tensor_dtype(held.dtype))
    return held.dtype if isinstance(held, Packed) else 0


def _starts_wrong(old: Any, new: Any) -> bool:
    """Whether the first iteration that differs at all, and so had equal inputs, is wrong."""
    if not isinstance(old, np.ndarray) or not isinstance(new, np.ndarray):
        return False
    for before, after in zip(old, new, strict=False):
        verdict = difference("", before, after, Tolerance.STRICT).verdict
        if verdict in (ROUNDING, DIFFERENT):
            return verdict == DIFFERENT
    return False


def pairs_by_name(first: Subject, second: Subject) -> list[Pair]:
    """For two models with no history between them: the results that have one name in both."""
    olds = _results_by_name(first)
    news = _results_by_name(second)
    return [
        Pair(Tap.of(old), Tap.of(news[name]), is_overridden=True)
        for name, old in olds.items()
        if name in news
    ]


def _results_by_name(subject: Subject) -> dict[str, Value]:
    with subject.stepper.visiting(subject.position):
        facts = subject.stepper.facts
        random = random_values(facts)
        return {
            value.name: value
            for node in facts.model.graph.ordered()
            for value in node.results
            if value not in random and not facts[value].container
        }


class Audit:
    """Looks for a wrong step in one history, on one set of inputs. A check makes one per case."""

    def __init__(self, subject: Subject, feeds: Feeds) -> None:
        self._subject = subject
        self._stepper = subject.stepper
        self._records = subject.stepper.history.records
        self._feeds = feeds
        self._cleared: set[int] = set()
        self._comparisons = 0
        self.is_complete = True  # every rewrite that was in doubt has been seen by itself

    def wrong_step(self, start: int, end: int) -> WrongStep | None:
        """A wrong rewrite between two positions. It need not be the first."""
        if end - start <= 1:
            return self.judge_step(end) if end > start else None
        if self._comparisons >= _MOST_COMPARISONS:
            self.is_complete = False
            return None
        found = self._compare(start, end, self._pairs(start, end))
        if found == []:
            return None
        if found and (wrong := self._judge_replacer(found[0].pair.old.value, start, end)):
            return wrong
        middle = (start + end) // 2
        return self.wrong_step(start, middle) or self.wrong_step(middle, end)

    def _judge_replacer(self, value: Value, start: int, end: int) -> WrongStep | None:
        """The step that replaced a value which differs is most often the wrong one."""
        for position in range(start + 1, end + 1):
            if any(edit.old is value for edit in self._records[position - 1].replaced):
                return self.judge_step(position)
        return None

    def judge_step(self, position: int) -> WrongStep | None:
        """Nothing else differs just before and after one rewrite, so its inputs are equal."""
        replaced = self._records[position - 1].replaced
        if position in self._cleared or not replaced:
            return None
        self._cleared.add(position)
        with self._stepper.visiting(position - 1):
            random = random_values(self._stepper.facts)
        with self._stepper.visiting(position):
            pairs = [
                Pair(Tap.of(old), Tap(new, old.graph), is_overridden=False)
                for old, new in replaced
                if new.alive and old not in random
            ]
        found = self._compare(position - 1, position, pairs)
        sure = [mismatch for mismatch in found or [] if mismatch.is_sure]
        if found != [] and not sure:
            self.is_complete = False
        return WrongStep(position, sure[0]) if sure else None

    def _compare(self, start: int, end: int, pairs: list[Pair]) -> list[Mismatch] | None:
        """List the pairs that differ between two positions, or give None if they cannot be run."""
        if not pairs:
            return []
        self._comparisons += 1
        first = self._subject.at(start)
        try:
            return mismatches(first, first.at(end), pairs, self._feeds, Tolerance.STRICT)
        except Cancelled:
            raise
        except FoldlightError:
            return None

    def _pairs(self, start: int, end: int) -> list[Pair]:
        """The values of the main graph that a rewrite between two positions can have changed."""
        heirs = heirs_after(self._records[start:end])
        model = self._stepper.model
        with self._stepper.visiting(start):
            facts = self._stepper.facts
            random = random_values(facts)
            existing = dict.fromkeys(model.graph.values())
            outputs = set(model.graph.outputs)
            watched = []
            for value in existing:
                node = value.producer
                holds_nodes = node is not None and bool(node.bodies or model.callee(node))
                is_changed = (value in heirs or holds_nodes) and not facts[value].container
                if (is_changed or value in outputs) and value not in random:
                    watched.append(value)
        pairs = []
        with self._stepper.visiting(end):
            for old in watched:
                new = heirs.get(old, old)
                if new.alive:
                    is_own = new.producer is not None and (new is old or new not in existing)
                    pairs.append(Pair(Tap.of(old), Tap.of(new), is_overridden=is_own))
        return pairs
