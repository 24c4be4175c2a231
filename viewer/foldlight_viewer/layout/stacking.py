"""Stacks bands into a sheet, and draws the wires between them.

A seam is the gap between two bands, in which each wire bends from where it left the upper band
to where it enters the lower. A value that skips a band passes it in a lane at its side.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple
from weakref import WeakKeyDictionary

from foldlight_viewer.layout.bundles import Strand, Trunk
from foldlight_viewer.layout.geometry import Curve, Rect, bend
from foldlight_viewer.layout.placement import WIRE_GAP
from foldlight_viewer.layout.scene import Band, Part, Sheet, Wire

Positions = dict[int, float]  # the x of each value's wire
Run = tuple[int, float, float]  # a value, and the x of its wire at the top and at the bottom

# The further its wires move sideways, the higher a seam is.
_SEAM_SLOPE = 1 / 4
_HIGHEST_SEAM = 140
_SEAM_MARGIN = 2
_UNWIRED_GAP = 4 * WIRE_GAP  # between two bands that no wire joins

_LEFT = -1
_RIGHT = 1


def stack(bands: Sequence[Band]) -> Sheet:
    """Put bands one below the other, with their seams, their lanes and the trunk of bundles."""
    all_lanes = _lanes(bands)
    rights = [
        max([band.bounds.right, *lanes.values()])
        for band, lanes in zip(bands, all_lanes, strict=True)
    ]
    trunk = Trunk(bands, rights)

    parts: list[Part] = []
    y = 0.0
    left = 0.0
    right = 0.0
    arriving: Positions = {}  # the wires that come down from above
    for index, (band, lanes) in enumerate(zip(bands, all_lanes, strict=True)):
        if len(band.boxes) == 1 and len(band.tops) > 1:
            band = _untangled(band, arriving)
        seam = _seam(_runs(arriving, band, lanes), trunk.above(index))
        if seam:
            parts += [Part(0, y, strip) for strip in seam]
            y += seam[0].bounds.height
        elif parts:
            y += _UNWIRED_GAP

        parts += _with_bodies(Part(0, y, band))
        height = band.bounds.height
        if lanes:
            straight_down = tuple((value, x, x) for value, x in lanes.items())
            parts.append(Part(0, y, _strip(straight_down, height)))
        passing = trunk.beside(index)
        if passing:
            parts.append(Part(0, y, _bundle_strip(passing, height, is_seam=False)))
            right = max(right, trunk.x)

        left = min(left, band.bounds.x, *lanes.values())
        right = max(right, rights[index])
        y += height
        arriving = band.bottoms | lanes
    return Sheet(Rect(left, 0, right - left, y), tuple(parts))


class _Skip(NamedTuple):
    """A value that needs a lane. Sorting puts the shortest lanes first."""

    length: int  # the number of bands that it passes
    first: int  # the first of them
    value: int
    side: int


def _lanes(bands: Sequence[Band]) -> list[Positions]:
    """Find, for each band, the x of the values that pass beside it.

    A lane is straight, and lies just outside all that it passes. Short lanes are laid first, so
    they lie innermost.
    """
    last_reader = {value: index for index, band in enumerate(bands) for value in band.tops}
    skips = []
    for index, band in enumerate(bands):
        for value, x in band.bottoms.items():
            length = last_reader.get(value, 0) - index - 1
            if length > 0:
                side = _LEFT if x < 0 else _RIGHT
                skips.append(_Skip(length, index + 1, value, side))

    # How far from the middle each band is taken up, on each side.
    taken = {
        _LEFT: [WIRE_GAP - band.bounds.x for band in bands],
        _RIGHT: [WIRE_GAP + band.bounds.x + band.bounds.width for band in bands],
    }
    lanes: list[Positions] = [{} for _ in bands]
    for length, first, value, side in sorted(skips):
        offset = max(taken[side][first : first + length]) + WIRE_GAP
        for index in range(first, first + length):
            taken[side][index] = offset
            lanes[index][value] = side * offset
    return lanes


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


def _seam(runs: tuple[Run, ...], strands: Sequence[Strand]) -> list[Band]:
    """Make the strips, all of one height, that join the wires above a seam to those below."""
    shifts = [abs(top - bottom) for _, top, bottom in (*runs, *strands)]
    height = round(min(max(shifts, default=0) * _SEAM_SLOPE, _HIGHEST_SEAM)) + _SEAM_MARGIN
    strips = []
    if runs:
        strips.append(_strip(runs, height))
    if strands:
        strips.append(_bundle_strip(strands, height, is_seam=True))
    return strips


@lru_cache(maxsize=1024)
def _strip(runs: tuple[Run, ...], height: float) -> Band:
    wires = tuple(Wire(value, _curve_down(top, bottom, height)) for value, top, bottom in runs)
    xs = [x for _, top, bottom in runs for x in (top, bottom)]
    return Band(_strip_bounds(xs, height), boxes=(), wires=wires)


def _bundle_strip(strands: Sequence[Strand], height: float, is_seam: bool) -> Band:
    wires = tuple(
        Wire(value=0, curve=_curve_down(top, bottom, height), bundle=values)
        for values, top, bottom in strands
    )
    xs = [x for strand in strands for x in (strand.top, strand.bottom)]
    return Band(_strip_bounds(xs, height), boxes=(), wires=wires, is_seam=is_seam)


def _curve_down(top_x: float, bottom_x: float, height: float) -> Curve:
    start = (top_x, 0)
    return (start, *bend(start, (bottom_x, height)))


def _strip_bounds(xs: Sequence[float], height: float) -> Rect:
    return Rect(min(xs), 0, max(xs) - min(xs), height)
