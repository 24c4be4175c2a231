"""Bundles: one thick wire for many values, so that a wide graph has a linear number of wires.

A value that skips bands has a wire beside each of them. With thousands of such values that is
quadratic, and nobody can follow them. So they leave each band by one outlet, run down one trunk
at the right, and enter the bands that read them by one inlet.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from itertools import accumulate
from typing import NamedTuple

from foldlight_viewer.layout.bands import Group
from foldlight_viewer.layout.scene import Band

MOST_WIRES = 100  # between two bands, before they are bundled
_SHARED_LANES = 8  # values that many bands read, such as a mask, keep wires of their own
_SHARED_READS = 3
_GAP = 30  # between the trunk and what it passes

Span = tuple[int, int]  # the band that makes a value, and the last that reads it


def _spans(made: Iterable[Iterable[int]], read: Iterable[Iterable[int]]) -> dict[int, Span]:
    """Of the values that run down from one band to another, given what each makes and reads."""
    last = {value: index for index, values in enumerate(read) for value in values}
    return {
        value: (first, last[value])
        for first, values in enumerate(made)
        for value in values
        if last.get(value, first) > first
    }


def _coverage(ranges: Iterable[Span], length: int) -> list[int]:
    """For each index, how many of the half-open ranges hold it."""
    changes = [0] * (length + 1)
    for start, stop in ranges:
        changes[start] += 1
        changes[stop] -= 1
    return list(accumulate(changes))


def bundled_values(groups: Sequence[Group]) -> frozenset[int]:
    """Those that cross a crowded seam, and either skip a band or belong to a very wide node."""
    reads = Counter(value for group in groups for value in group.needs)
    if len(reads) <= MOST_WIRES:
        return frozenset()
    spans = _spans((reads.keys() & g.makes for g in groups), (g.needs for g in groups))
    crowded = [count > MOST_WIRES for count in _coverage(spans.values(), len(groups))]
    if not any(crowded):
        return frozenset()
    crowded_above = list(accumulate(crowded, initial=0))
    sides = (side for group in groups for card in group.cards for side in (card.needs, card.makes))
    of_wide_nodes = {value for side in sides if len(side) > MOST_WIRES for value in side}
    shared = {value for value, count in reads.most_common(_SHARED_LANES) if count >= _SHARED_READS}
    return frozenset(
        value
        for value, (first, last) in spans.items()
        if crowded_above[last] > crowded_above[first]
        and (last > first + 1 or value in of_wide_nodes)
        and value not in shared
    )


class _Passing(Set[int]):
    """The values that are made above one band and read below another. They are not stored."""

    def __init__(self, spans: Mapping[int, Span], upper: int, lower: int, count: int) -> None:
        self._spans = spans
        self._upper = upper
        self._lower = lower
        self._count = count

    def __contains__(self, value: object) -> bool:
        span = self._spans.get(value) if isinstance(value, int) else None
        return span is not None and span[0] < self._upper and span[1] > self._lower

    def __iter__(self) -> Iterator[int]:
        return filter(self.__contains__, self._spans)

    def __len__(self) -> int:
        return self._count


class Strand(NamedTuple):
    """A bundle, and its x at the top and at the bottom of a strip."""

    values: Set[int]
    top: float
    bottom: float


class Trunk:
    """The way of a sheet's bundled values from band to band. It runs straight down, at `x`."""

    def __init__(self, bands: Sequence[Band], rights: Sequence[float]) -> None:
        """`rights` says how far to the right each band reaches, with its lanes."""
        self._bands = bands
        self._spans = _spans((b.outlet.values for b in bands), (b.inlet.values for b in bands))
        skipped = ((first + 1, last) for first, last in self._spans.values())
        self._counts = _coverage(skipped, len(bands))
        passed = (right for right, count in zip(rights, self._counts, strict=False) if count)
        self.x = max(passed, default=0) + _GAP

    def beside(self, index: int) -> list[Strand]:
        """What passes this band."""
        if not self._counts[index]:
            return []
        passing = _Passing(self._spans, index, index, self._counts[index])
        return [Strand(passing, self.x, self.x)]

    def above(self, index: int) -> list[Strand]:
        """The strands in the seam above this band: from outlet or trunk, to inlet or trunk."""
        if index == 0 or not self._spans:
            return []
        outlet = self._bands[index - 1].outlet
        inlet = self._bands[index].inlet
        read = outlet.values & self._spans.keys()  # the first bands alone may lack the readers
        joining = frozenset(value for value in read if self._spans[value][1] > index)
        staying = _Passing(self._spans, index - 1, index, self._counts[index] - len(joining))
        strands = [
            Strand(outlet.values & inlet.values, outlet.x, inlet.x),
            Strand(joining, outlet.x, self.x),
            Strand(inlet.values - outlet.values, self.x, inlet.x),
            Strand(staying, self.x, self.x),
        ]
        return [strand for strand in strands if strand.values]
