"""The search for inputs that a model runs on, and that would show a fault if it had one."""

from __future__ import annotations

import hashlib
import math
import pickle
from collections.abc import Iterator, Sequence
from itertools import islice, product
from typing import NamedTuple

import numpy as np

from foldlight_passes.errors import FoldlightError
from foldlight_passes.explain.inputs import is_setting, likely_values, readers
from foldlight_passes.model.graph import Value
from foldlight_passes.model.tensor import BOOL
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.settings import open_dims
from foldlight_passes.runtime import arrays
from foldlight_passes.runtime.compare import count_nans
from foldlight_passes.runtime.failures import Crashed, RunFailed
from foldlight_passes.runtime.generating import (
    CannotGenerate,
    Generator,
    Numbers,
    Style,
    TooLarge,
    is_mask,
    shape_of,
)
from foldlight_passes.runtime.inputs import (
    Given,
    Lengths,
    fixed_lengths,
    read_given,
    required_inputs,
    usual_lengths,
)
from foldlight_passes.runtime.lengths import (
    Solver,
    all_apart,
    guesses,
    other_length,
    with_named_sums,
)
from foldlight_passes.runtime.packed import Feeds, Outputs
from foldlight_passes.runtime.results import InputSpec, RunOptions, RunResult
from foldlight_passes.runtime.sessions import Session, Subject
from foldlight_passes.text import listing, plural, shorten

MOST_ATTEMPTS = 64  # for each setting of the flags
_MOST_FLAG_SETTINGS = 4
_MOST_GUESSED_ELEMENTS = 1 << 23

Flags = dict[str, float]  # inputs that steer the model, with a value for each


class Case(NamedTuple):
    """One set of inputs that ran, and its outputs."""

    flags: str  # such as "sr=16000"; empty if the model has none
    lengths: Lengths
    style: Style
    feeds: Feeds
    outputs: Outputs
    has_holes: bool

    def __str__(self) -> str:
        parts = [self.flags] if self.flags else []
        parts += [f"{shorten(name, 30)}={length}" for name, length in self.lengths.items()]
        if self.has_holes:
            parts.insert(0, "holes in the masks")
        return listing(parts, 8)


class Trial(NamedTuple):
    """The cases on which a model ran. The first is the one that is timed and shown."""

    cases: list[Case]
    result: RunResult
    limits: list[str]  # a sentence for each kind of input that a check wanted, and did not get

    @property
    def feeds(self) -> list[Feeds]:
        return [case.feeds for case in self.cases]


def find_trial(
    subject: Subject,
    inputs: InputSpec,
    options: RunOptions = RunOptions(),
    suits: int | None = None,
    thorough: bool = False,
) -> Trial:
    """Run the subject on inputs that also suit the pins and binds at the later position `suits`.

    A `thorough` trial is for a check: it has a second case, with other lengths and values. What
    the user gave wrongly raises FoldlightError; what the model refuses, one of `NO_TRIAL`.
    """
    workspace = subject.workspace
    workspace.require_sound()
    with workspace.visiting(subject.position if suits is None else suits):
        given = read_given(inputs, workspace.facts)
    # The subject itself says how its inputs are used: a wrong rewrite may have dropped a use.
    with workspace.visiting(subject.position):
        facts = workspace.facts
        fixed = fixed_lengths(given, facts)
        _require_inlinable(facts)
        solver = Solver(facts, workspace.poll)
        with subject.loaded(profile=options.profile) as session:
            searches = [
                _Search(session, solver, given, fixed, flags)
                for flags in _flag_settings(given, facts, thorough)
            ]
            cases, limits = _run_searches(searches, thorough)
            first = cases[0]
            result = session.report(first.feeds, first.outputs, first.lengths, options.repeats)
    return Trial(cases, result, limits)


NO_TRIAL = (CannotGenerate, RunFailed)


def _run_searches(searches: Sequence[_Search], thorough: bool) -> tuple[list[Case], list[str]]:
    cases: list[Case] = []
    limits: list[str] = []
    for search in searches:
        first = search.first_case()
        if first is None:
            continue  # the verdict names the branch that these flags would have run
        found = [first, *search.further_cases(first)] if thorough else [first]
        cases += found
        if thorough:
            limits += search.limits(found)
    if not cases:
        raise searches[0].failure()
    return cases, list(dict.fromkeys(limits))


def _require_inlinable(facts: Facts) -> None:
    model = facts.model
    if not model.functions:
        return
    if sum(map(facts.analysis.inlined_size, model.graph.walk())) > model.node_limit:
        raise RunFailed(
            f"Not run: its functions call themselves, or come to more than {model.node_limit:,} "
            "nodes."
        )


def _flag_settings(given: Given, facts: Facts, thorough: bool) -> list[Flags]:
    """The ways that the inputs which steer the model can go. There is at least one."""
    choices = {}
    for value in required_inputs(facts):
        if value.name not in given.tensors and _steers(value, facts):
            numbers = likely_values(value, facts)
            if thorough and facts[value].dtype != BOOL:
                numbers.append(_none_of(numbers))
            choices[value.name] = numbers
    settings = islice(product(*choices.values()), _MOST_FLAG_SETTINGS)
    return [dict(zip(choices, setting, strict=True)) for setting in settings]


def _none_of(numbers: Sequence[float]) -> float:
    """A number that fails every test for these, and so reaches the last else branch."""
    half = min(numbers) // 2
    return half if half not in numbers else max(numbers) + 1


def _steers(value: Value, facts: Facts) -> bool:
    if not is_setting(value, facts):
        return False
    return facts[value].dtype == BOOL or any(user.kind == "Equal" for user, _ in readers(value))


def _single_token(flags: Flags, facts: Facts) -> Lengths:
    """A decoder that is told to read its key-value cache takes one new token."""
    if not any(number and "cache" in name for name, number in flags.items()):
        return {}
    return {
        name: 1
        for name, places in open_dims(required_inputs(facts)).items()
        if any(value.name.endswith("input_ids") and axis == 1 for value, axis in places)
    }


class _Search:
    """The attempts for one setting of the flags. No set of inputs is tried twice."""

    def __init__(
        self, session: Session, solver: Solver, given: Given, fixed: Lengths, flags: Flags
    ) -> None:
        self._session = session
        self._workspace = session.subject.workspace
        self._facts = self._workspace.facts
        self._solver = solver
        self._given = given
        self._flags = flags
        self._fixed = _single_token(flags, self._facts) | fixed
        self._missing = [v for v in required_inputs(self._facts) if v.name not in given.tensors]
        self._has_masks = any(
            is_mask(v, self._facts) and v.name not in flags for v in self._missing
        )
        self._tried: set[bytes] = set()
        self._failures: list[RunFailed] = []

    def failure(self) -> RunFailed:
        """Why nothing ran: the first complaint is about the most usual inputs."""
        message = str(self._failures[0])
        if len(self._failures) > 1:
            others = plural(len(self._failures) - 1, "other set")
            message += f" {others} of inputs failed too, so it may need lengths or values from you."
        return RunFailed(message)

    def first_case(self) -> Case | None:
        """The usual lengths if they run, or else the first of ever wilder guesses that does."""
        usual = with_named_sums(usual_lengths(self._facts) | self._fixed, self._fixed)
        try:
            case = self._attempt(usual, Style())
        except TooLarge as error:
            if self._given.sizes:  # the user's own lengths are to blame
                raise FoldlightError(str(error)) from error
            raise
        if case:
            return case
        for lengths, style in self._alternatives(usual):
            if len(self._tried) >= MOST_ATTEMPTS:
                break
            if case := self._guess(lengths, style):
                return case
        return None

    def _alternatives(self, usual: Lengths) -> Iterator[tuple[Lengths, Style]]:
        solved = self._solver.solve(usual, self._fixed, avoid={})
        for numbers in (Numbers.USUAL, Numbers.POSITIVE, Numbers.ZEROS):
            yield solved, Style(numbers)
        for guess in islice(guesses(solved, self._fixed), MOST_ATTEMPTS):
            yield self._solver.solve(guess, self._fixed, avoid={}), Style()

    def further_cases(self, first: Case) -> list[Case]:
        """One as unlike the first as will run, and one of positive numbers if NaNs hide a part."""
        self._tried = {self._digest(first.feeds)}
        cases = [case] if (case := self._second_case(first)) else []
        last = (cases or [first])[-1]
        if any(count_nans(value) for case in (first, last) for value in case.outputs.values()):
            positive = self._guess(last.lengths, Style(Numbers.POSITIVE, last.style.holes), draw=2)
            cases += [positive] if positive else []
        return cases

    def _second_case(self, first: Case) -> Case | None:
        numbers = first.style.numbers
        styles = [Style(Numbers.VARIED, holes=True), Style(numbers, holes=True), Style(numbers)]
        apart = self._solver.solve(
            all_apart(first.lengths, self._fixed), self._fixed, first.lengths
        )
        for style in styles:
            for lengths in (apart, first.lengths):
                if case := self._guess(lengths, style, draw=1):
                    return self._moved_apart(case, first.lengths)
        return None

    def _moved_apart(self, case: Case, old: Lengths) -> Case:
        """Change the lengths that are still the old ones: equal ones together, then one by one."""
        free = [name for name in old if name not in self._fixed]
        together: dict[int, list[str]] = {}
        for name in free:
            together.setdefault(old[name], []).append(name)
        groups = [*together.values(), *([name] for name in free)]
        for names in groups[:MOST_ATTEMPTS]:
            length = old[names[0]]
            if any(case.lengths[name] != length for name in names):
                continue
            for other in (other_length(length), 2 * length, max(length // 2, 1)):
                if len(self._tried) >= MOST_ATTEMPTS:
                    return case
                wanted = case.lengths | dict.fromkeys(names, other)
                lengths = self._solver.solve(wanted, [*self._fixed, *names], avoid=old)
                if better := self._guess(lengths, case.style, draw=1):
                    case = better
                    break
        return case

    def limits(self, cases: Sequence[Case]) -> list[str]:
        """Sentences on what these cases could not vary."""
        first = cases[0].lengths
        stuck = [
            f"{shorten(name, 30)}={length}"
            for name, length in first.items()
            if name not in self._fixed and all(case.lengths[name] == length for case in cases)
        ]
        sentences = [f"No other length was found to run than {listing(stuck)}."] if stuck else []
        if self._has_masks and not any(case.has_holes for case in cases):
            sentences.append("It did not run with holes in its masks.")
        return sentences

    def _guess(self, lengths: Lengths, style: Style, draw: int = 0) -> Case | None:
        """An attempt with lengths that nobody asked for, unless they make an input huge."""
        usual = usual_lengths(self._facts) | self._fixed
        if self._elements(lengths) > max(_MOST_GUESSED_ELEMENTS, 8 * self._elements(usual)):
            return None
        try:
            return self._attempt(lengths, style, draw)
        except TooLarge:
            return None

    def _elements(self, lengths: Lengths) -> int:
        return sum(math.prod(shape_of(value, self._facts, lengths)) for value in self._missing)

    def _attempt(self, lengths: Lengths, style: Style, draw: int = 0) -> Case | None:
        generator = Generator(self._facts, lengths, style, [self._given.seed, draw])
        values = self._given.tensors | {v.name: generator.generate(v) for v in self._missing}
        for name, number in self._flags.items():
            values[name] = np.full_like(values[name], number)
        feeds = {name: arrays.packed(value) for name, value in values.items()}
        digest = self._digest(feeds)
        if digest in self._tried:
            return None
        self._tried.add(digest)
        if self._failures:
            self._workspace.on_progress(f"Looking for inputs that run: attempt {len(self._tried)}")
        try:
            outputs = self._session.run(feeds)
        except Crashed:
            raise
        except RunFailed as error:
            self._failures.append(error)
            return None
        flags = ", ".join(f"{name}={str(number).lower()}" for name, number in self._flags.items())
        return Case(flags, lengths, style, feeds, outputs, style.holes and self._has_masks)

    def _digest(self, feeds: Feeds) -> bytes:
        generated = [feeds[value.name] for value in self._missing]
        return hashlib.sha256(pickle.dumps(generated)).digest()
