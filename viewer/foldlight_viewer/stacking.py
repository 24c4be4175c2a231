"""Stacks bands into a sheet. Seams join neighbours, and a value that skips a band gets a lane."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

from foldlight_viewer.geometry import WIRE_GAP, bend
from foldlight_viewer.scene import Band, Part, Rect, Sheet, Wire

Run = tuple[int, float, float]  # a value, and its x at the top and at the bottom


@lru_cache(maxsize=1024)
def _strip(runs: tuple[Run, ...], height: float) -> Band:
    xs = [x for _, *ends in runs for x in ends]
    wires = tuple(Wire(value, ((a, 0), *bend((a, 0), (b, height)))) for value, a, b in runs)
    return Band(Rect(min(xs), 0, max(xs) - min(xs), height), (), wires)


@lru_cache(maxsize=64)
def _entering(band: Band, order: tuple[int, ...]) -> Band:
    """A band of one box can take its values in whatever order they come down."""
    swap = dict(zip(sorted(band.tops, key=band.tops.__getitem__), order, strict=True))
    wires = tuple(wire._replace(value=swap.get(wire.value, wire.value)) for wire in band.wires)
    return replace(band, wires=wires, tops={swap[value]: x for value, x in band.tops.items()})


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


def stack(bands: Sequence[Band]) -> Sheet:
    parts: list[Part] = []
    y, left, right = 0.0, 0.0, 0.0
    arriving: dict[int, float] = {}
    for band, lanes in zip(bands, _lanes(bands), strict=True):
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
        if runs:
            height = round(min(max(abs(a - b) for _, a, b in runs) / 4, 140)) + 2
            parts.append(Part(0, y, _strip(runs, height)))
            y += height
        elif parts:
            y += 4 * WIRE_GAP
        parts += _with_bodies(Part(0, y, band))
        if lanes:
            parts.append(
                Part(0, y, _strip(tuple((v, x, x) for v, x in lanes.items()), band.bounds.height))
            )
        left = min(left, band.bounds.x, *lanes.values())
        right = max(right, band.bounds.x + band.bounds.width, *lanes.values())
        y += band.bounds.height
        arriving = band.bottoms | lanes
    return Sheet(Rect(left, 0, right - left, y), tuple(parts))
