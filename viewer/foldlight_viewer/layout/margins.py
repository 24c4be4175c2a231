"""Lays out what lies beside the bands: the lanes of long wires, and the frames of open modules."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from foldlight_viewer.layout.placement import WIRE_GAP
from foldlight_viewer.layout.scene import Band, Card

Positions = dict[int, float]  # the x of each value's wire

_LEFT = -1
_RIGHT = 1
_FRAME_MARGIN = 14
_LABEL_ROOM = 110  # labels stand to the right of their wires, and should stay inside the frame


class Section(NamedTuple):
    """The bands of an open module, and how far its frame reaches."""

    card: Card
    first: int
    last: int
    left: float = 0
    right: float = 0


class _Skip(NamedTuple):
    """A value that needs a lane. Sorting puts the shortest lanes first."""

    length: int  # the number of bands that it passes
    first: int  # the first of them
    value: int
    side: int


class Margins:
    """The lanes and frames of one sheet.

    Each is straight, and lies just outside all that it passes. The short ones are laid first, so
    they lie innermost. A lane that passes a whole frame therefore lies outside it.
    """

    def __init__(self, bands: Sequence[Band], frames: Sequence[Sequence[Card]]) -> None:
        """`frames` has the frames around each band, outermost first."""
        self.lanes: list[Positions] = [{} for _ in bands]  # beside each band
        self.sections: list[Section] = []  # the outer ones first
        self._bands = bands
        # How far from the middle each band is taken up, on each side.
        self._taken = {
            _LEFT: [-band.bounds.x for band in bands],
            _RIGHT: [band.bounds.right for band in bands],
        }
        skips = sorted(_skips(bands), reverse=True)
        for section in sorted(_sections(frames), key=lambda section: section.last - section.first):
            while skips and skips[-1].length <= section.last - section.first:
                self._lay_lane(skips.pop())
            self._lay_frame(section)
        for skip in reversed(skips):
            self._lay_lane(skip)
        self.sections.reverse()

    @property
    def left(self) -> float:
        """The x of the leftmost thing in the sheet."""
        return -max([0, *self._taken[_LEFT]])

    @property
    def rights(self) -> Sequence[float]:
        """How far to the right each band reaches, with its lanes and frames."""
        return self._taken[_RIGHT]

    def _lay_lane(self, skip: _Skip) -> None:
        length, first, value, side = skip
        taken = self._taken[side]
        offset = max(taken[first : first + length]) + WIRE_GAP
        for index in range(first, first + length):
            taken[index] = offset
            self.lanes[index][value] = side * offset

    def _lay_frame(self, section: Section) -> None:
        inside = slice(section.first, section.last + 1)
        left = -max(self._taken[_LEFT][inside]) - _FRAME_MARGIN
        right = max(self._taken[_RIGHT][inside]) + _FRAME_MARGIN
        right = max(right, *(_rightmost_wire(band) + _LABEL_ROOM for band in self._bands[inside]))
        # The title stands left of all the wires that come in at the top.
        entering = [*self._bands[section.first].tops.values(), *self.lanes[section.first].values()]
        title_width, _ = section.card.size
        left = min(left, min(entering, default=right) - title_width)
        for index in range(section.first, section.last + 1):
            self._taken[_LEFT][index] = -left
            self._taken[_RIGHT][index] = right
        self.sections.append(section._replace(left=left, right=right))


def _rightmost_wire(band: Band) -> float:
    return max((wire.curve[0][0] for wire in band.wires), default=0)


def _skips(bands: Sequence[Band]) -> list[_Skip]:
    last_reader = {value: index for index, band in enumerate(bands) for value in band.tops}
    skips = []
    for index, band in enumerate(bands):
        for value, x in band.bottoms.items():
            length = last_reader.get(value, 0) - index - 1
            if length > 0:
                side = _LEFT if x < 0 else _RIGHT
                skips.append(_Skip(length, index + 1, value, side))
    return skips


def _sections(frames: Sequence[Sequence[Card]]) -> list[Section]:
    """Find the bands of each frame. The deepest frames come first."""
    sections = []
    for depth in reversed(range(max(map(len, frames), default=0))):
        at_depth = [around[depth] if depth < len(around) else None for around in frames]
        for card, run in groupby(range(len(frames)), key=at_depth.__getitem__):
            if card is not None:
                indexes = list(run)
                sections.append(Section(card, first=indexes[0], last=indexes[-1]))
    return sections
