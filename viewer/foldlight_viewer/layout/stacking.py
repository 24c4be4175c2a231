"""Stacks bands into a sheet, and draws the wires between them.

A seam is the gap between two bands, in which each wire bends from where it left the upper band
to where it enters the lower. A value that skips a band passes it in a lane at its side.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple
from weakref import WeakKeyDictionary

from foldlight_viewer.layout.bundles import Strand, Trunk
from foldlight_viewer.layout.geometry import Curve, Point, Rect, bend
from foldlight_viewer.layout.margins import Margins, Positions, Section
from foldlight_viewer.layout.placement import WIRE_GAP
from foldlight_viewer.layout.scene import HEADER, Band, Box, Card, Part, Sheet, Wire

Run = tuple[int, float, float]  # a value, and the x of its wire at the top and at the bottom

# The further its wires move sideways, the higher a seam is.
_SEAM_SLOPE = 1 / 4
_HIGHEST_SEAM = 140
_SEAM_MARGIN = 2
_UNWIRED_GAP = 4 * WIRE_GAP  # between two bands that no wire joins

_FRAME_HEADER = HEADER + 2
_FRAME_FOOTER = 14  # it has room for the kind and the outline below the last box
_FRAME_GAP = 8  # between the frames of two modules


class _Seam(NamedTuple):
    """The heights in a seam. Its wires run straight through the footers and headers of frames."""

    footers: float
    turn: float
    headers: float

    @property
    def height(self) -> float:
        return self.footers + self.turn + self.headers


def stack(bands: Sequence[Band], frames: Sequence[Sequence[Card]]) -> Sheet:
    """Put bands one below the other, with their seams, their lanes and the trunk of bundles.

    `frames` has the cards of the open modules around each band, outermost first.
    """
    margins = Margins(bands, frames)
    trunk = Trunk(bands, margins.rights)
    starting = Counter(section.first for section in margins.sections)
    ending = Counter(section.last for section in margins.sections)

    parts: list[Part] = []
    tops = []
    y = 0.0
    right = max([0, *margins.rights])
    arriving: Positions = {}  # the wires that come down from above
    for index, (band, lanes) in enumerate(zip(bands, margins.lanes, strict=True)):
        if len(band.boxes) == 1 and len(band.tops) > 1:
            band = _untangled(band, arriving)
        runs = _runs(arriving, band, lanes)
        strands = trunk.above(index)
        turn = _turn_height(runs, strands) if parts else 0
        if ending[index - 1] and starting[index]:
            turn = max(turn, _FRAME_GAP)
        seam = _Seam(ending[index - 1] * _FRAME_FOOTER, turn, starting[index] * _FRAME_HEADER)
        if runs:
            parts.append(Part(0, y, _strip(runs, seam)))
        if strands:
            parts.append(Part(0, y, _bundle_strip(strands, seam, is_seam=True)))
        y += seam.height

        tops.append(y)
        parts += _with_bodies(Part(0, y, band))
        beside = _Seam(footers=0, turn=band.bounds.height, headers=0)
        if lanes:
            straight_down = tuple((value, x, x) for value, x in lanes.items())
            parts.append(Part(0, y, _strip(straight_down, beside)))
        if passing := trunk.beside(index):
            parts.append(Part(0, y, _bundle_strip(passing, beside, is_seam=False)))
            right = max(right, trunk.x)
        y += band.bounds.height
        arriving = band.bottoms | lanes

    y += ending[len(bands) - 1] * _FRAME_FOOTER
    backgrounds = []
    for section in margins.sections:  # each is inside those before it
        top = tops[section.first] - starting[section.first] * _FRAME_HEADER
        bottom = tops[section.last] + bands[section.last].bounds.height
        bottom += ending[section.last] * _FRAME_FOOTER
        starting[section.first] -= 1
        ending[section.last] -= 1
        backgrounds.append(Part(0, top, _background(section, height=bottom - top)))
    return Sheet(Rect(margins.left, 0, right - margins.left, y), (*backgrounds, *parts))


def _background(section: Section, height: float) -> Band:
    rect = Rect(section.left, 0, section.right - section.left, height)
    frame = Box(section.card, rect)
    return Band(rect, boxes=(), wires=(), keys=frozenset([section.card.id]), module_frame=frame)


# The last result of `_untangled` for each band, with the order that it was made for. Giving the
# same object again lets the painter keep its shapes.
_last_untangled: WeakKeyDictionary[Band, tuple[list[int], Band]] = WeakKeyDictionary()


def _untangled(band: Band, arriving: Positions) -> Band:
    """Let a band of one box take its values in the order in which they come down.

    All its wires end at that box, so they can swap their values, and then none cross in the seam.
    """
    wanted_order = sorted(band.tops, key=lambda value: arriving.get(value, 0))
    if band in _last_untangled:
        order, untangled = _last_untangled[band]
        if order == wanted_order:
            return untangled
    present_order = sorted(band.tops, key=lambda value: band.tops[value])
    swap = dict(zip(present_order, wanted_order, strict=True))
    wires = tuple(wire._replace(value=swap.get(wire.value, wire.value)) for wire in band.wires)
    tops = {swap[value]: x for value, x in band.tops.items()}
    untangled = replace(band, wires=wires, tops=tops)
    _last_untangled[band] = wanted_order, untangled
    return untangled


def _with_bodies(part: Part) -> Iterator[Part]:
    """Yield a part, and then the parts of the bodies that are open in it."""
    yield part
    for card, rect in part.band.frames:
        for pane in card.panes:
            origin_x, origin_y = pane.origin
            x = part.x + rect.x + origin_x
            y = part.y + rect.y + origin_y
            for inner in pane.sheet.parts:
                yield Part(x + inner.x, y + inner.y, inner.band)


def _runs(arriving: Positions, band: Band, lanes: Positions) -> tuple[Run, ...]:
    """Lead each arriving wire into a band, or into a lane beside it, or into both."""
    onward = (*band.tops.items(), *lanes.items())
    return tuple((value, arriving[value], x) for value, x in onward if value in arriving)


def _turn_height(runs: Sequence[Run], strands: Sequence[Strand]) -> float:
    """Find the height in which the wires above a seam can bend to those below."""
    shifts = [abs(top - bottom) for _, top, bottom in (*runs, *strands)]
    if not shifts:
        return _UNWIRED_GAP
    return round(min(max(shifts) * _SEAM_SLOPE, _HIGHEST_SEAM)) + _SEAM_MARGIN


@lru_cache(maxsize=1024)
def _strip(runs: tuple[Run, ...], seam: _Seam) -> Band:
    wires = tuple(Wire(value, _curve_down(top, bottom, seam)) for value, top, bottom in runs)
    xs = [x for _, top, bottom in runs for x in (top, bottom)]
    return Band(_strip_bounds(xs, seam.height), boxes=(), wires=wires)


def _bundle_strip(strands: Sequence[Strand], seam: _Seam, is_seam: bool) -> Band:
    wires = tuple(
        Wire(value=0, curve=_curve_down(top, bottom, seam), bundle=values)
        for values, top, bottom in strands
    )
    xs = [x for strand in strands for x in (strand.top, strand.bottom)]
    return Band(_strip_bounds(xs, seam.height), boxes=(), wires=wires, is_seam=is_seam)


def _curve_down(top_x: float, bottom_x: float, seam: _Seam) -> Curve:
    points: list[Point] = [(top_x, 0)]
    if seam.footers:
        points += bend(points[-1], (top_x, seam.footers))
    points += bend(points[-1], (bottom_x, seam.footers + seam.turn))
    if seam.headers:
        points += bend(points[-1], (bottom_x, seam.height))
    return tuple(points)


def _strip_bounds(xs: Sequence[float], height: float) -> Rect:
    return Rect(min(xs), 0, max(xs) - min(xs), height)
