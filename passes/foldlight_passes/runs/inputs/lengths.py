"""Lengths for a model's open dimensions that meet its conditions."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from functools import cached_property
from itertools import chain, combinations_with_replacement, count, islice

from foldlight_passes.explain.dimension_names import dimension_names
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.runs.inputs.conditions import Condition, conditions
from foldlight_passes.runs.inputs.given import Lengths
from foldlight_passes.shapes import dims

_LONGEST_TRIED = 4096
_REPAIRS_WEIGHED = 8
_MOST_ROUNDS = 64
_MOST_DISTINCT = 32
_LADDER = (32, 64, 128, 256, 512, 1024, 8, 4, 2, 1)
_IMAGE_STRIDE = 32  # what convolutional networks commonly shrink an image by


class Solver:
    """Repairs a choice of lengths, for the model as it stands. One search for inputs owns it.

    It is a local search: take the first condition that fails, and change the one length that
    mends it and leaves the fewest others failing. A condition that nothing mends is given up.
    """

    def __init__(self, facts: Facts, poll: Callable[[], None]) -> None:
        self._facts = facts
        self._poll = poll
        self._names = dimension_names(facts)

    @cached_property
    def _conditions(self) -> dict[Condition, list[str]]:
        """Those that the inputs' lengths decide, each with the names that it depends on."""
        found = {}
        for condition in conditions(self._facts, self._poll):
            leaves = dims.leaves(condition.left) | dims.leaves(condition.right)
            if leaves and leaves <= self._names.keys():
                found[condition] = sorted(self._names[leaf] for leaf in leaves)
        return found

    def _failing(self, among: Collection[Condition], lengths: Lengths) -> list[Condition]:
        known = {atom: lengths[name] for atom, name in self._names.items()}
        failing = []
        for condition in among:
            left = dims.evaluate(condition.left, known)
            right = dims.evaluate(condition.right, known)
            if left is not None and right is not None and not condition.holds(left, right):
                failing.append(condition)
        return failing

    def solve(self, wanted: Lengths, fixed: Collection[str], avoid: Lengths) -> Lengths:
        """Lengths near those wanted. Where there is a choice, they differ from `avoid`."""
        lengths = with_named_sums(wanted, fixed)
        given_up: set[Condition] = set()
        tried = [lengths]
        for _ in range(_MOST_ROUNDS):
            self._poll()
            failing = self._failing(self._conditions, lengths)
            first = next((condition for condition in failing if condition not in given_up), None)
            if first is None:
                break
            repairs = self._repairs(first, lengths, fixed, avoid)
            repairs = [repair for repair in repairs if repair not in tried]
            costs = [len(self._failing(self._conditions, repair)) for repair in repairs]
            if repairs and min(costs) <= len(failing):
                lengths = repairs[costs.index(min(costs))]
                tried.append(lengths)
            else:
                given_up.add(first)
        return lengths

    def _repairs(
        self, condition: Condition, lengths: Lengths, fixed: Collection[str], avoid: Lengths
    ) -> list[Lengths]:
        """Changes of one length that make the condition hold, the most welcome first."""

        def mends(name: str, length: int) -> bool:
            return not self._failing([condition], lengths | {name: length})

        names = [name for name in self._conditions[condition] if name not in fixed]
        known = {atom: lengths[name] for atom, name in self._names.items()}
        sides = [dims.evaluate(side, known) or 0 for side in (condition.left, condition.right)]
        # One of them may be the sum that a length must equal, as after a very long cache.
        far = [length for length in sides if length > _LONGEST_TRIED]
        changes = []
        for name in names:
            candidates = chain(_around(lengths[name]), far)
            suitable = (length for length in candidates if mends(name, length))
            changes += [(name, length) for length in islice(suitable, _REPAIRS_WEIGHED)]
        if not changes:  # 1 broadcasts with anything, and so would hide the real relation
            changes = [(name, 1) for name in names if mends(name, 1)]

        def dislike(change: tuple[str, int]) -> tuple[bool, bool, int]:
            name, length = change
            return avoid.get(name) == length, length < lengths[name], abs(length - lengths[name])

        return [lengths | {name: length} for name, length in sorted(changes, key=dislike)]


def _around(start: int) -> Iterator[int]:
    """The lengths above 1, nearest first."""
    for distance in range(1, _LONGEST_TRIED):
        yield start + distance
        if start - distance > 1:
            yield start - distance


def with_named_sums(lengths: Lengths, fixed: Collection[str]) -> Lengths:
    """A dimension with a name such as "past + new" gets the length that its name says."""
    result = dict(lengths)
    for name in lengths:
        parts = [part.strip() for part in name.split("+")]
        readable = all(part in lengths or part.isdecimal() for part in parts)
        if len(parts) > 1 and readable and name not in fixed:
            result[name] = sum(lengths[part] if part in lengths else int(part) for part in parts)
    return result


def guesses(usual: Lengths, fixed: Collection[str]) -> Iterator[Lengths]:
    """Lengths to try where the conditions do not tell why a run fails. Likely ones come first."""
    free = [name for name in usual if name not in fixed]
    long = [name for name in free if usual[name] > 1] or free
    for length in _LADDER:
        yield usual | dict.fromkeys(long, length)
    seen = sorted({length for length in usual.values() if length > 1})
    sums = [sum(pair) for pair in combinations_with_replacement(seen, 2)]
    for name in long:
        for length in dict.fromkeys([*seen, *sums, usual[name] + 1, 1]):
            if length != usual[name]:
                yield usual | {name: length}
    for length in (2, 16):
        yield usual | dict.fromkeys(free, length)
    for length in range(3, 33):
        yield usual | dict.fromkeys(long, length)


def other_length(length: int, taken: Collection[int] = ()) -> int:
    """A length of the same kind as this one: a small batch, a sequence, or an image's side."""
    if length <= 1:
        choices = count(3)
    elif length % _IMAGE_STRIDE == 0:
        choices = count(length + _IMAGE_STRIDE, _IMAGE_STRIDE)
    else:
        choices = count(length + 3, 2)
    return next(choice for choice in choices if choice not in taken)


def all_apart(lengths: Lengths, fixed: Collection[str]) -> Lengths:
    """Another length for each free dimension, and no two alike unless there are very many."""
    result = dict(lengths)
    taken = set(lengths.values())
    for name, length in lengths.items():
        if name not in fixed:
            result[name] = other_length(length, taken)
            if len(taken) < _MOST_DISTINCT:
                taken.add(result[name])
    return result
