"""Verifies a model whose dimension has been opened, by running it beside the one before.

A batch must give what its samples give one by one. For any other dimension there is nothing to
compare a new length with, so the model must only run at one, and be the same at the old one.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from foldlight_passes.data.results import DIFFERENT, NOT_CHECKED, Difference, InputSpec
from foldlight_passes.hand_edits.applying import refusal
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.model.tensor import BOOL, FLOATS, Array
from foldlight_passes.ort.exports import Tap
from foldlight_passes.ort.failures import Crashed, RunFailed
from foldlight_passes.ort.packed import Feeds, Outputs
from foldlight_passes.runs.baseline import NO_BASELINE, find_baseline
from foldlight_passes.runs.checks.bisection import TAPS_AT_ONCE
from foldlight_passes.runs.checks.precision import coarsest, lossy_difference, short_numbers
from foldlight_passes.runs.compare import Tolerance, as_array, difference
from foldlight_passes.runs.dependence import random_values
from foldlight_passes.runs.inputs.generating import CannotGenerate, Generator
from foldlight_passes.runs.sessions import Subject
from foldlight_passes.shapes.open_dims import open_dims
from foldlight_passes.shapes.type_protos import declared
from foldlight_passes.support.wording import quote

_NOT_A_BATCH = re.compile("seq|len|time|token|frame|step", re.IGNORECASE)


class _Opened(NamedTuple):
    """A symbol that the step has brought in."""

    symbol: str
    old_length: int
    axes: dict[str, int]  # by the names of the inputs that have it

    @property
    def is_batch(self) -> bool:
        if "batch" in self.symbol.lower():
            return True
        return 0 in self.axes.values() and not _NOT_A_BATCH.search(self.symbol)


def prove_opening(edited: Subject) -> str:
    """Give a sentence on what was verified. If a node is wrong, it raises and names it."""
    before = edited.at(edited.position - 1)
    try:
        case = find_baseline(before, InputSpec()).cases[0]
    except NO_BASELINE:
        return "This was not verified, since the model does not run here."
    opened = _opened(before)
    sizes = case.lengths | {each.symbol: each.old_length for each in opened}
    verifier = _Verifier(before, edited, sizes)
    try:
        verifier.require_same_as_before(case.feeds, case.outputs, opened)
        return " ".join(
            verifier.batch(each) if each.is_batch else verifier.other_length(each)
            for each in opened
        )
    except (CannotGenerate, Crashed) as error:
        return f"This was not verified. {error}"
    except RunFailed as error:
        raise refusal(f"the model cannot follow the open dimension. {error.complaint}") from error


def _opened(before: Subject) -> list[_Opened]:
    stepper = before.stepper
    now = open_dims(stepper.model.graph.required_inputs)
    found = []
    with stepper.visiting(before.position):
        for symbol, places in now.items():
            lengths = [(declared(value).shape or ())[axis] for value, axis in places]
            if fixed := [length for length in lengths if isinstance(length, int)]:
                found.append(_Opened(symbol, fixed[0], {each.name: axis for each, axis in places}))
    return found


class _Verifier:
    """The runs for one opening."""

    def __init__(self, before: Subject, edited: Subject, sizes: dict[str, int]) -> None:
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
        longer = 2 * opened.old_length
        shorter = opened.old_length // 2
        try:
            self._feeds(opened, longer)
            ran = longer
        except RunFailed:
            if not shorter:
                raise
            self._feeds(opened, shorter)
            ran = shorter
        return (
            f"It is the same as before at {opened.symbol}={opened.old_length}, and runs at {ran}."
        )

    def _feeds(self, opened: _Opened, length: int) -> Feeds:
        """Find inputs of this length. Masks have holes if they can, so that the samples differ."""
        sizes = self._sizes | {opened.symbol: length}
        case = find_baseline(self._edited, InputSpec(sizes=sizes)).cases[0]
        generator = Generator(self._facts, case.lengths, case.style._replace(holes=True), [1])
        inputs = self._facts.model.graph.required_inputs
        holed = case.feeds | {
            each.name: generator.generate(each) for each in inputs if each.name in opened.axes
        }
        try:
            self._edited.run([holed])
        except RunFailed:
            return case.feeds
        return holed

    def batch(self, opened: _Opened) -> str:
        count = 5 if opened.old_length == 3 else 3
        feeds = self._feeds(opened, count)
        # The model before needs a whole batch, so it gets each sample several times.
        singly = [_sample(feeds, opened, index, opened.old_length) for index in range(count)]
        expected = self._before.run(singly)
        found, _ = self._edited.run([feeds, _sample(feeds, opened, 0, 1)])
        is_seen = False
        for name in self._outputs:
            runs = [outputs[name] for outputs in expected]
            apart = self._apart(name, runs, found[name], opened.old_length)
            if apart.verdict == DIFFERENT:
                culprit = self._culprit(singly, feeds, opened.old_length)
                raise refusal(
                    f"{culprit} cannot follow: for a batch of {count}, it does not give what it "
                    "gives for the samples one by one"
                )
            is_seen |= apart.verdict != NOT_CHECKED
        if not is_seen:
            return "It runs with other batches, but its outputs could not be compared."
        return f"A batch of {count} gives what its samples give one by one."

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
