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

from foldlight_viewer.layout.bands import Group, coverage
from foldlight_viewer.layout.scene import Band

MOST_WIRES = 100  # between two bands, before they are bundled
# A few values that many bands read, such as a mask, keep wires of their own.
_MOST_SHARED_VALUES = 8
_LEAST_SHARED_READS = 3
_TRUNK_GAP = 30  # between the trunk and what it passes

Span = tuple[int, int]  # the band that makes a value, and the last band that reads it


def _spans(made: Iterable[Iterable[int]], read: Iterable[Iterable[int]]) -> dict[int, Span]:
    """Find the span of each value that crosses a seam, given what each band makes and reads."""
    last_reader = {value: index for index, values in enumerate(read) for value in values}
    spans = {}
    for first, values in enumerate(made):
        for value in values:
            last = last_reader.get(value, first)
            if last > first:
                spans[value] = first, last
    return spans


def bundled_values(groups: Sequence[Group]) -> frozenset[int]:
    """Choose the values that travel in bundles: those of a family, and those in a crowd."""
    return _crowded_values(groups).union(*(group.families for group in groups))


def _crowded_values(groups: Sequence[Group]) -> frozenset[int]:
    """Find the values that cross a crowded seam, and skip a band or belong to a very wide node."""
    reads = Counter(value for group in groups for value in group.needs)
    if len(reads) <= MOST_WIRES:
        return frozenset()
    spans = _spans(
        made=(reads.keys() & group.makes for group in groups),
        read=(group.needs for group in groups),
    )
    is_crowded = [count > MOST_WIRES for count in coverage(spans.values(), len(groups))]
    if not any(is_crowded):
        return frozenset()
    crowded_seams_above = list(accumulate(is_crowded, initial=0))
    of_wide_nodes = _values_of_wide_nodes(groups)
    bundled = set()
    for value, (first, last) in spans.items():
        crosses_crowded_seam = crowded_seams_above[last] > crowded_seams_above[first]
        skips_a_band = last > first + 1
        if crosses_crowded_seam and (skips_a_band or value in of_wide_nodes):
            bundled.add(value)
    for value, count in reads.most_common(_MOST_SHARED_VALUES):
        if count >= _LEAST_SHARED_READS:
            bundled.discard(value)
    return frozenset(bundled)


def _values_of_wide_nodes(groups: Sequence[Group]) -> set[int]:
    values: set[int] = set()
    for group in groups:
        for card in group.cards:
            for side in (card.needs, card.makes):
                if len(side) > MOST_WIRES:
                    values.update(side)
    return values


class _Passing(Set[int]):
    """The values of a trunk that are made above the band `upper` and read below the band `lower`.

    They are worked out when asked for, since storing them for every band would be quadratic.
    """

    def __init__(self, spans: Mapping[int, Span], upper: int, lower: int, count: int) -> None:
        self._spans = spans
        self._upper = upper
        self._lower = lower
        self._count = count

    def __contains__(self, value: object) -> bool:
        if not isinstance(value, int) or value not in self._spans:
            return False
        first, last = self._spans[value]
        return first < self._upper and last > self._lower

    def __iter__(self) -> Iterator[int]:
        return (value for value in self._spans if value in self)

    def __len__(self) -> int:
        return self._count

    def __hash__(self) -> int:
        return self._count  # wires are kept in sets, and hashing the values would be slow


class Strand(NamedTuple):
    """A bundle on its way through one strip, with its x at the top and at the bottom."""

    values: Set[int]
    top: float
    bottom: float


class Trunk:
    """The way of a sheet's bundled values from band to band. It runs straight down, at `x`.

    `stack` makes one for each sheet, and asks it for the strands above and beside each band.
    """

    def __init__(self, bands: Sequence[Band], rights: Sequence[float]) -> None:
        """`rights` says how far to the right each band reaches, with its lanes."""
        self._bands = bands
        self._spans = _spans(
            made=(band.outlet.values for band in bands),
            read=(band.inlet.values for band in bands),
        )
        skipped = ((first + 1, last) for first, last in self._spans.values())
        self._passing_counts = coverage(skipped, len(bands))
        passed = [right for index, right in enumerate(rights) if self._passing_counts[index]]
        self.x = max(passed, default=0) + _TRUNK_GAP

    def beside(self, index: int) -> list[Strand]:
        """List the strand that passes a band, if there is one."""
        count = self._passing_counts[index]
        if not count:
            return []
        passing = _Passing(self._spans, upper=index, lower=index, count=count)
        return [Strand(passing, self.x, self.x)]

    def above(self, index: int) -> list[Strand]:
        """List the strands in the seam above a band: from outlet or trunk, to inlet or trunk."""
        if index == 0 or not self._spans:
            return []
        outlet = self._bands[index - 1].outlet
        inlet = self._bands[index].inlet
        joining = frozenset(value for value in outlet.values if self._is_read_below(value, index))
        staying_count = self._passing_counts[index] - len(joining)
        staying = _Passing(self._spans, upper=index - 1, lower=index, count=staying_count)
        strands = [
            Strand(outlet.values & inlet.values, top=outlet.x, bottom=inlet.x),
            Strand(joining, top=outlet.x, bottom=self.x),
            Strand(inlet.values - outlet.values, top=self.x, bottom=inlet.x),
            Strand(staying, top=self.x, bottom=self.x),
        ]
        return [strand for strand in strands if strand.values]

    def _is_read_below(self, value: int, index: int) -> bool:
        if value not in self._spans:  # only the first bands are stacked, and none of them reads it
            return False
        _, last = self._spans[value]
        return last > index
