"""Finds where a sequence says the same thing several times in a row."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

_LONGEST_PERIOD = 150


class Repetition(NamedTuple):
    """A part of a sequence in which each item equals the one `period` places before."""

    start: int
    stop: int
    period: int

    @property
    def times(self) -> int:
        """How many whole periods it holds."""
        return (self.stop - self.start) // self.period

    @property
    def covered(self) -> int:
        return self.times * self.period

    @property
    def possible_starts(self) -> range:
        """Where the whole periods may begin. Items that are left over can lie on either side."""
        return range(self.start, self.stop - self.covered + 1)


def repetitions(items: Sequence[Hashable], least_covered: int) -> list[Repetition]:
    """Find repetitions that do not overlap, from left to right.

    The one that covers most is taken first, with the shortest period that does so. The search then
    goes on to its left and right.
    """
    codes: dict[Hashable, int] = {}
    sequence = np.array([codes.setdefault(item, len(codes)) for item in items])
    candidates = []
    for period in range(1, min(len(items) // 2, _LONGEST_PERIOD) + 1):
        is_repeat = sequence[period:] == sequence[:-period]
        borders = np.flatnonzero(np.diff(is_repeat, prepend=False, append=False))
        starts = borders[::2]
        stops = borders[1::2] + period
        is_long = stops - starts >= max(2 * period, least_covered)
        for start, stop in zip(starts[is_long].tolist(), stops[is_long].tolist(), strict=True):
            candidates.append(Repetition(start, stop, period))

    chosen = []
    while candidates := [c for c in candidates if c.times > 1 and c.covered >= least_covered]:
        best = max(candidates, key=lambda candidate: (candidate.covered, -candidate.period))
        chosen.append(best)
        candidates = [part for candidate in candidates for part in _outside(candidate, best)]
    return sorted(chosen)


def _outside(candidate: Repetition, taken: Repetition) -> list[Repetition]:
    before = candidate._replace(stop=min(candidate.stop, taken.start))
    after = candidate._replace(start=max(candidate.start, taken.stop))
    return [part for part in (before, after) if part.start < part.stop]
