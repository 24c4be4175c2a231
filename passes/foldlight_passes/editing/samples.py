"""Verifies a model whose dimension has been opened, by running it beside the one before.

A batch must give what its samples give one by one. For any other dimension there is nothing to
compare a new length with, so the model must only run at one, and be the same at the old one.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from foldlight_passes.data.results import DIFFERENT, NOT_CHECKED, Difference, InputSpec
from foldlight_passes.hand_edits.applying import refusal
from foldlight_passes.hand_edits.open_dim import left_fixed
from foldlight_passes.hand_edits.open_dim.lengths import Place
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.model.tensor import BOOL, FLOATS, Array
from foldlight_passes.ort.exports import Tap
from foldlight_passes.ort.failures import Crashed, RunFailed
from foldlight_passes.ort.packed import Feeds, Outputs
from foldlight_passes.runs.baseline import NO_BASELINE, find_baseline
from foldlight_passes.runs.case_search import Case
from foldlight_passes.runs.checks.bisection import TAPS_AT_ONCE
from foldlight_passes.runs.checks.precision import coarsest, lossy_difference, short_numbers
from foldlight_passes.runs.compare import Tolerance, as_array, difference
from foldlight_passes.runs.dependence import random_values
from foldlight_passes.runs.inputs.generating import CannotGenerate, Generator
from foldlight_passes.runs.sessions import Subject
from foldlight_passes.shapes.open_dims import open_dims
from foldlight_passes.shapes.type_protos import declared
from foldlight_passes.support.wording import quote


class _Opened(NamedTuple):
    """A symbol that the step has brought in."""

    place: Place  # the first that has it
    axes: dict[str, int]  # by the names of all inputs that have it

    @property
    def symbol(self) -> str:
        return self.place.symbol

    @property
    def old_length(self) -> int:
        return self.place.length


def prove_opening(edited: Subject) -> str:
    """Give a sentence on what was verified. If a node is wrong, it raises and names it."""
    before = edited.at(edited.position - 1)
    try:
        cases = find_baseline(before, InputSpec()).cases
    except NO_BASELINE:
        return "This was not verified, since the model does not run here."
    opened = _opened(before)
    sizes = cases[0].lengths | {each.symbol: each.old_length for each in opened}
    verifier = _Verifier(before, edited, sizes, len(cases))
    try:
        for case in cases:
            verifier.require_same_as_before(case.feeds, case.outputs, opened)
        return " ".join(
            verifier.batch(each) if each.place.is_batch else verifier.other_length(each)
            for each in opened
        )
    except (CannotGenerate, Crashed) as error:
        return f"This was not verified. {error}"
    except RunFailed as error:
        others = left_fixed(edited.stepper.model, opened[0].place)
        advice = f"{others} Open that too" if others else "Running the passes first may help"
        raise refusal(f"the model cannot follow. {error.complaint}. {advice}") from error


def _opened(before: Subject) -> list[_Opened]:
    stepper = before.stepper
    now = open_dims(stepper.model.graph.required_inputs)
    found = []
    with stepper.visiting(before.position):
        for symbol, places in now.items():
            for value, axis in places:
                length = (declared(value).shape or ())[axis]
                if isinstance(length, int):
                    axes = {each.name: number for each, number in places}
                    found.append(_Opened(Place(value, axis, symbol, length), axes))
                    break
    return found


class _Verifier:
    """The runs for one opening."""

    def __init__(
        self, before: Subject, edited: Subject, sizes: dict[str, int], case_count: int
    ) -> None:
        self._case_count = case_count
        self._before = before
        self._edited = edited
        self._sizes = sizes
        self._facts = edited.stepper.facts
        self._random = random_values(self._facts)
        # Dynamic quantization measures the whole batch, and float16 may round in another order.
        self._precision = coarsest(short_numbers(edited))
        outputs = self._facts.model.graph.outputs
        self._outputs = [value.name for value in outputs if value not in self._random]

    def _difference(self, name: str, expected: Any, found: Any) -> Difference:
        if self._precision:
            return lossy_difference(name, expected, found, self._precision)
        return difference(name, expected, found, Tolerance.LENIENT)

    def require_same_as_before(
        self, feeds: Feeds, expected: Outputs, opened: Sequence[_Opened]
    ) -> None:
        if any(
            feeds[name].shape[axis] != each.old_length
            for each in opened
            for name, axis in each.axes.items()
        ):
            return  # the symbol was there before, and ran at another length
        [found] = self._edited.run([feeds])
        for name in self._outputs:
            if self._difference(name, expected[name], found[name]).verdict == DIFFERENT:
                raise refusal(f"{self._culprit([feeds], feeds, 1)} would give other results")

    def other_length(self, opened: _Opened) -> str:
        """A table of positions may allow no longer input, so a shorter one is tried too."""
        same = f"It is the same as before at {opened.symbol}={opened.old_length}"
        longer = 2 * opened.old_length
        shorter = opened.old_length // 2
        try:
            self._feeds(opened, longer)
        except RunFailed as error:
            if not shorter or left_fixed(self._facts.model, opened.place):
                raise
            self._feeds(opened, shorter)
            return f"{same}, and runs at {shorter}. At {longer} it does not: {error.complaint}."
        return f"{same}, and runs at {longer}."

    def _feeds(self, opened: _Opened, length: int) -> list[Feeds]:
        """Find inputs of this length, for each setting of the flags."""
        sizes = self._sizes | {opened.symbol: length}
        cases = find_baseline(self._edited, InputSpec(sizes=sizes)).cases
        if len(cases) < self._case_count:
            raise RunFailed("", "With another length, one of its branches no longer runs")
        return [self._with_holes(case, opened) for case in cases]

    def _with_holes(self, case: Case, opened: _Opened) -> Feeds:
        """With masks that are all ones, the samples could not be told apart."""
        generator = Generator(self._facts, case.lengths, case.style._replace(holes=True), [1])
        inputs = [each for each in self._facts.model.graph.inputs if each.name in opened.axes]
        holed = case.feeds | {each.name: generator.generate(each) for each in inputs}
        try:
            self._edited.run([holed])
        except RunFailed:
            return case.feeds
        return holed

    def batch(self, opened: _Opened) -> str:
        count = 5 if opened.old_length == 3 else 3
        seen = [self._compare_batch(opened, feeds, count) for feeds in self._feeds(opened, count)]
        if not any(seen):
            return (
                "It runs with other batches. Its outputs are random or NaN, so they prove nothing."
            )
        return f"A batch of {count} gives what its samples give one by one."

    def _compare_batch(self, opened: _Opened, feeds: Feeds, count: int) -> bool:
        """Raises if the batch differs from its samples. Gives whether any output could tell."""
        # The model before needs a whole batch, so it gets each sample several times.
        singly = [_sample(feeds, opened, index, opened.old_length) for index in range(count)]
        expected = self._before.run(singly)
        found, _ = self._edited.run([feeds, _sample(feeds, opened, 0, 1)])
        verdicts = set()
        for name in self._outputs:
            runs = [outputs[name] for outputs in expected]
            verdicts.add(self._apart(name, runs, found[name], opened.old_length).verdict)
        if DIFFERENT in verdicts:
            raise refusal(
                f"{self._culprit(singly, feeds, opened.old_length)} cannot follow: for a batch of "
                f"{count}, it does not give what it gives for the samples one by one"
            )
        return bool(verdicts - {NOT_CHECKED})

    def _apart(self, name: str, runs: Sequence[Any], found: Any, repeats: int) -> Difference:
        """Compare the result of a batch with those of its samples, however they lie in an axis."""
        if not isinstance(found, np.ndarray):
            return Difference(name, NOT_CHECKED)
        results = [self._difference(name, each, found) for each in _joined(runs, found, repeats)]
        agreeing = (each for each in results if each.verdict != DIFFERENT)
        return next(agreeing, Difference(name, DIFFERENT))

    def _culprit(self, singly: Sequence[Feeds], feeds: Feeds, repeats: int) -> Node | str:
        """Find the first node whose results for the batch are not those for the samples."""
        added = set(self._edited.stepper.history.records[self._edited.position - 1].added)
        nodes = [node for node in self._facts.model.graph.ordered() if node not in added]
        values = [value for node in nodes for value in node.results if self._holds_data(value)]
        for start in range(0, len(values), TAPS_AT_ONCE):
            part = values[start : start + TAPS_AT_ONCE]
            taps = [Tap.of(value) for value in part]
            expected = self._before.tapped(singly, taps)
            [found] = self._edited.tapped([feeds], taps)
            for index, value in enumerate(part):
                runs = [run[index] for run in expected]
                if self._apart(value.name, runs, found[index], repeats).verdict == DIFFERENT:
                    return value.producer or quote(value.name)
        return "the model"

    def _holds_data(self, value: Value) -> bool:
        """Sizes and indices differ with the batch, and rightly so."""
        fact = self._facts[value]
        is_float = fact.dtype in FLOATS
        return value not in self._random and (is_float or fact.dtype == BOOL or value.is_output)


def _sample(feeds: Feeds, opened: _Opened, index: int, times: int) -> Feeds:
    picked = {
        name: np.take(feeds[name], [index] * times, axis) for name, axis in opened.axes.items()
    }
    return feeds | picked


def _joined(runs: Sequence[Any], found: Array, repeats: int) -> list[Array]:
    """List the ways to join the samples' results to the shape of the batch's.

    A result with no batch axis must be the same for all samples.
    """
    arrays = [as_array(run) for run in runs]
    shape = arrays[0].shape
    if any(array.shape != shape for array in arrays) or len(shape) != found.ndim:
        return []
    axes = [axis for axis in range(found.ndim) if shape[axis] != found.shape[axis]]
    if not axes:
        farthest = max(arrays, key=lambda array: np.count_nonzero(array != found))
        return [farthest]
    axis = axes[0]
    rows, rest = divmod(shape[axis], repeats)
    if len(axes) > 1 or rest or rows * len(arrays) != found.shape[axis]:
        return []
    ways = []
    for outside in (size for size in range(1, rows + 1) if rows % size == 0):
        split = (*shape[:axis], outside, repeats, rows // outside, *shape[axis + 1 :])
        firsts = [array.reshape(split).take([0], axis + 1) for array in arrays]
        ways.append(np.concatenate(firsts, axis + 1).reshape(found.shape))
    return ways
