"""Stacks bands into a sheet. Seams join neighbours, and a value that skips a band gets a lane."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from weakref import WeakKeyDictionary

from foldlight_viewer.layout.bundles import Strand, Trunk
from foldlight_viewer.layout.geometry import WIRE_GAP, bend
from foldlight_viewer.layout.scene import Band, Part, Rect, Sheet, Wire

Run = tuple[int, float, float]  # a value, and its x at the top and at the bottom
_reordered: WeakKeyDictionary[Band, tuple[tuple[int, ...], Band]] = WeakKeyDictionary()


@lru_cache(maxsize=1024)
def _strip(runs: tuple[Run, ...], height: float) -> Band:
    xs = [x for _, *ends in runs for x in ends]
    wires = tuple(Wire(value, ((a, 0), *bend((a, 0), (b, height)))) for value, a, b in runs)
    return Band(Rect(min(xs), 0, max(xs) - min(xs), height), (), wires)


def _bundle_strip(strands: Sequence[Strand], height: float, is_seam: bool) -> Band:
    xs = [x for strand in strands for x in (strand.top, strand.bottom)]
    wires = tuple(
        Wire(0, ((top, 0), *bend((top, 0), (bottom, height))), bundle=values)
        for values, top, bottom in strands
    )
    return Band(Rect(min(xs), 0, max(xs) - min(xs), height), (), wires, is_seam=is_seam)


def _entering(band: Band, order: tuple[int, ...]) -> Band:
    """A band of one box can take its values in whatever order they come down."""
    if band not in _reordered or _reordered[band][0] != order:
        swap = dict(zip(sorted(band.tops, key=band.tops.__getitem__), order, strict=True))
        wires = tuple(wire._replace(value=swap.get(wire.value, wire.value)) for wire in band.wires)
        tops = {swap[value]: x for value, x in band.tops.items()}
        _reordered[band] = order, replace(band, wires=wires, tops=tops)
    return _reordered[band][1]


def _lanes(bands: Sequence[Band]) -> list[dict[int, float]]:
    """For each band, the x of the values that pass beside it. Short lanes lie innermost."""
    last = {value: index for index, band in enumerate(bands) for value in band.tops}
    spans = [
        (last[value] - index, index, value, x)
        for index, band in enumerate(bands)
        for value, x in band.bottoms.items()
        if last.get(value, 0) > index + 1
    ]
    reach = {
        -1: [WIRE_GAP - band.bounds.x for band in bands],
        1: [WIRE_GAP + band.bounds.x + band.bounds.width for band in bands],
    }
    lanes: list[dict[int, float]] = [{} for _ in bands]
    for length, first, value, x in sorted(spans):
        side, passed = -1 if x < 0 else 1, range(first + 1, first + length)
        offset = max(reach[side][passed.start : passed.stop]) + WIRE_GAP
        for index in passed:
            reach[side][index], lanes[index][value] = offset, side * offset
    return lanes


def _with_bodies(part: Part) -> Iterator[Part]:
    yield part
    for card, rect in part.band.frames:
        for pane in card.panes:
            x, y = part.x + rect.x + pane.origin[0], part.y + rect.y + pane.origin[1]
            yield from (Part(x + inner.x, y + inner.y, inner.band) for inner in pane.sheet.parts)


def _seam(runs: tuple[Run, ...], strands: Sequence[Strand]) -> list[Band]:
    """The strips, all of one height, that join a band to the one above."""
    shifts = [abs(top - bottom) for _, top, bottom in (*runs, *strands)]
    height = round(min(max(shifts, default=0) / 4, 140)) + 2
    strips = [_strip(runs, height)] if runs else []
    if strands:
        strips.append(_bundle_strip(strands, height, is_seam=True))
    return strips


def stack(bands: Sequence[Band]) -> Sheet:
    parts: list[Part] = []
    y = left = right = 0.0
    arriving: dict[int, float] = {}
    all_lanes = _lanes(bands)
    rights = [
        max([band.bounds.x + band.bounds.width, *lanes.values()])
        for band, lanes in zip(bands, all_lanes, strict=True)
    ]
    trunk = Trunk(bands, rights)
    for index, (band, lanes) in enumerate(zip(bands, all_lanes, strict=True)):
        if len(band.boxes) == 1 and len(band.tops) > 1:
            band = _entering(
                band, tuple(sorted(band.tops, key=lambda value: arriving.get(value, 0)))
            )
        runs = tuple(
            (v, arriving[v], x)
            for ends in (band.tops, lanes)
            for v, x in ends.items()
            if v in arriving
        )
        if strips := _seam(runs, trunk.above(index)):
            parts += [Part(0, y, strip) for strip in strips]
            y += strips[0].bounds.height
        elif parts:
            y += 4 * WIRE_GAP
        parts += _with_bodies(Part(0, y, band))
        height = band.bounds.height
        if lanes:
            parts.append(Part(0, y, _strip(tuple((v, x, x) for v, x in lanes.items()), height)))
        if passing := trunk.beside(index):
            parts.append(Part(0, y, _bundle_strip(passing, height, is_seam=False)))
        left = min(left, band.bounds.x, *lanes.values())
        right = max(right, rights[index], *(strand.top for strand in passing))
        y += height
        arriving = band.bottoms | lanes
    return Sheet(Rect(left, 0, right - left, y), tuple(parts))
