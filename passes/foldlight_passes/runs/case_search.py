"""The search for inputs that a model runs on, and that would show a fault if it had one."""

from __future__ import annotations

import hashlib
import math
import pickle
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from foldlight_passes.model.tensor import Array
from foldlight_passes.ort.failures import Crashed, RunFailed
from foldlight_passes.ort.packed import Feeds, Outputs
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.runs import arrays
from foldlight_passes.runs.compare import as_array, count_nans
from foldlight_passes.runs.inputs.flags import (
    Flags,
)
from foldlight_passes.runs.inputs.generating import (
    Generator,
    Numbers,
    Style,
    TooLarge,
    is_integer_data,
    is_mask,
    shape_of,
)
from foldlight_passes.runs.inputs.given import (
    Given,
    Lengths,
    usual_lengths,
)
from foldlight_passes.runs.inputs.lengths import (
    Solver,
    all_apart,
    guesses,
    other_length,
    with_named_sums,
)
from foldlight_passes.runs.inputs.stress import STRESSES, Signs, hazards, other_defaults
from foldlight_passes.runs.inputs.uses import is_structural, uses_of
from foldlight_passes.runs.sessions import Session
from foldlight_passes.shapes.open_dims import open_dims
from foldlight_passes.support.errors import FoldlightError
from foldlight_passes.support.wording import listing, plural, shorten

MOST_ATTEMPTS = 64  # for each combination of the flags
_MOST_GUESSED_ELEMENTS = 1 << 23
# Up to these sizes, a run costs next to nothing.
_SMALL_MODEL_BYTES = 1 << 20
_SMALL_INPUT_ELEMENTS = 1 << 14


class Case(NamedTuple):
    """One set of inputs that ran, and its outputs."""

    flags: str  # such as "sr=16000"; empty if the model has none
    lengths: Lengths
    style: Style
    feeds: Feeds
    outputs: Outputs
    has_holes: bool
    has_other_defaults: bool = False

    def __str__(self) -> str:
        parts = [self.flags] if self.flags else []
        parts += [f"{shorten(name, 30)}={length}" for name, length in self.lengths.items()]
        if self.has_holes:
            parts.insert(0, "holes in the masks")
        if self.has_other_defaults:
            parts.insert(0, "initializers overridden")
        return listing(parts, 8)


def _count_overflows(case: Case) -> int:
    """The infinities and NaNs in its outputs."""
    held = map(as_array, case.outputs.values())
    return sum(int((~np.isfinite(array)).sum()) for array in held if "float" in array.dtype.name)


def single_token(flags: Flags, facts: Facts) -> Lengths:
    """A decoder that is told to read its key-value cache takes one new token."""
    if not any(number and "cache" in name for name, number in flags.items()):
        return {}
    return {
        name: 1
        for name, places in open_dims(facts.model.graph.required_inputs).items()
        if any(value.name.endswith("input_ids") and axis == 1 for value, axis in places)
    }


class CaseSearch:
    """Tries sets of inputs for one combination of the flags. `find_baseline` owns it.

    `first_case` looks for any inputs that run. `further_cases` then varies their lengths and
    values, for a check. No set of inputs is tried twice.
    """

    def __init__(
        self,
        session: Session,
        reload: Callable[[], object],
        solver: Solver,
        given: Given,
        fixed: Lengths,
        flags: Flags,
    ) -> None:
        facts = session.subject.stepper.facts
        self._session = session
        self._reload = reload
        self._stepper = session.subject.stepper
        self._facts = facts
        self._solver = solver
        self._given = given
        self._flags = flags
        self._fixed = single_token(flags, facts) | fixed
        self._missing = [
            value for value in facts.model.graph.required_inputs if value.name not in given.tensors
        ]
        self._has_masks = any(
            is_mask(value, facts) and value.name not in flags for value in self._missing
        )
        self._has_structural = any(is_structural(uses_of(value, facts)) for value in self._missing)
        self._has_run = False
        self._tried: set[bytes] = set()
        self._failures: list[RunFailed] = []

    def failure(self) -> RunFailed:
        """Why nothing ran: the first complaint is about the most usual inputs."""
        message = str(self._failures[0])
        if len(self._failures) > 1:
            others = plural(len(self._failures) - 1, "other set")
            message += f" {others} of inputs failed too, so it may need lengths or values from you."
        return RunFailed(message, self._failures[0].complaint)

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
        yield solved, Style()
        yield solved, Style(fitted=True)
        for numbers in (Numbers.POSITIVE, Numbers.ZEROS, Numbers.APART):
            yield solved, Style(numbers)
        for guess in islice(guesses(solved, self._fixed), MOST_ATTEMPTS):
            yield self._solver.solve(guess, self._fixed, avoid={}), Style()

    def further_cases(self, first: Case, ordinary: bool) -> list[Case]:
        """One as unlike the first as will run, and then those for what two cases leave unseen.

        With `ordinary`, no case has numbers of an unusual size.
        """
        self._tried = {self._digest(first.feeds)}
        cases = [first]
        if second := self._second_case(first, ordinary):
            cases.append(second)
        last = cases[-1]
        if any(count_nans(value) for case in cases for value in case.outputs.values()):
            style = last.style._replace(numbers=Numbers.POSITIVE)
            cases += self._optional(last.lengths, style, draw=2)
        if self._has_structural and not last.style.fitted:  # random bounds often leave nothing
            cases += self._optional(last.lengths, last.style._replace(fitted=True), draw=2)
        if not ordinary and not self._facts.shared(hazards).may_not_end:
            unusual = [*self._stressed(cases[-1]), *self._overridden(first)]
            most = max(map(_count_overflows, cases))
            cases += [case for case in unusual if _count_overflows(case) <= most]
        return cases[1:]

    def _stressed(self, like: Case) -> list[Case]:
        """Run all stress cases if they are cheap, or else one if it widens some integers."""
        is_small = (
            self._facts.model.original_bytes <= _SMALL_MODEL_BYTES
            and self._elements(like.lengths) <= _SMALL_INPUT_ELEMENTS
        )
        data = (value for value in self._missing if value.name not in self._flags)
        if not is_small and not any(is_integer_data(value, self._facts) for value in data):
            return []
        stresses = STRESSES if is_small else STRESSES[:1]
        cases = []
        for stress in stresses:
            style = Style(holes=like.style.holes, fitted=like.style.fitted, stress=stress)
            cases += self._optional(like.lengths, style, draw=3 + list(Signs).index(stress.signs))
        return cases

    def _overridden(self, like: Case) -> list[Case]:
        """With other values for the initializers: for all, or else for those that are floats."""
        every = other_defaults(self._given.overridable, self._facts, self._given.seed)
        floats = {name: data for name, data in every.items() if "float" in data.dtype.name}
        for defaults in filter(None, (every, floats)):
            if cases := self._optional(like.lengths, like.style, draw=0, defaults=defaults):
                return cases
        return []

    def _optional(
        self, lengths: Lengths, style: Style, draw: int, defaults: dict[str, Array] | None = None
    ) -> list[Case]:
        """A case, or none if the model fails on it."""
        case = self._attempt(lengths, style, draw, defaults)
        return [case] if case else []

    def _second_case(self, first: Case, ordinary: bool) -> Case | None:
        holed = first.style._replace(holes=True)
        styles = [holed, first.style]
        if not ordinary:
            styles.insert(0, holed._replace(numbers=Numbers.VARIED))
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

    def _attempt(
        self,
        lengths: Lengths,
        style: Style,
        draw: int = 0,
        defaults: dict[str, Array] | None = None,
    ) -> Case | None:
        """Generate inputs and run them. Each `draw` has other random numbers from the same seed."""
        generator = Generator(self._facts, lengths, style, [self._given.seed, draw])
        generated = {value.name: generator.generate(value) for value in self._missing}
        values = self._given.tensors | generated
        values |= defaults or {}
        for name, number in self._flags.items():
            values[name] = np.full_like(values[name], number)
        feeds = {name: arrays.packed(value) for name, value in values.items()}
        digest = self._digest(feeds)
        if digest in self._tried:
            return None
        self._tried.add(digest)
        if self._failures:
            self._stepper.monitor.report(f"Looking for inputs that run: attempt {len(self._tried)}")
        try:
            outputs = self._session.run(feeds)
        except Crashed:
            if not self._has_run:
                raise
            self._reload()
            return None
        except RunFailed as error:
            self._failures.append(error)
            return None
        self._has_run = True
        flags = ", ".join(f"{name}={str(number).lower()}" for name, number in self._flags.items())
        return Case(
            flags=flags,
            lengths=lengths,
            style=style,
            feeds=feeds,
            outputs=outputs,
            has_holes=style.holes and self._has_masks,
            has_other_defaults=bool(defaults),
        )

    def _digest(self, feeds: Feeds) -> bytes:
        generated = [data for name, data in feeds.items() if name not in self._given.tensors]
        return hashlib.sha256(pickle.dumps(generated)).digest()
