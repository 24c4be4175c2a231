"""Chooses the spot of one label, beside its wire or on the edge of an outline.

Spots are tried from the best down, and the first that covers nothing is taken. If each covers a
line or needs a worse form of the text, the cheapest is. No text is ever cut to fit.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from foldlight_viewer.layout.geometry import Rect
from foldlight_viewer.paint.lettering import LINE_HEIGHT, Label, Lettering, lettering
from foldlight_viewer.paint.room import Room

WIRE_TO_LABEL = 5
TAG_PADDING = 5  # left and right of a tag's text
_TAG_LEADING = 3  # above and below it, together
_CLEARANCE = 3  # between a label and a line that is not its own
_APART = 4  # between a label and the next, on each side
_ROW_STEP = LINE_HEIGHT + 1
_MOST_ROWS = 8  # further down, nobody would tell which box a label belongs to
_ALONG_A_SIDE = 15
_LOWEST_TAG = 150  # beside a piece, from its top
_MOST_TAG_LINES = 5

# The costs of what is not ideal.
_ON_ITS_WIRE = 2
_ANOTHER_LINE = 3  # of text
_BRIEFER = 7
_CROSSING = 8


class _Choice(NamedTuple):
    cost: float
    label: Label | None


_NO_CHOICE = _Choice(math.inf, None)


def beside_wires(
    room: Room, texts: Sequence[str], wires: Sequence[Hashable], top: float
) -> Label | None:
    """Put one of the texts beside some lines of the room, as near below `top` as it can be.

    The texts say the same, and the fullest comes first.
    """
    best = _NO_CHOICE
    for briefness, text in enumerate(texts):
        for line_count in (1, 2):
            cost = briefness * _BRIEFER + (line_count - 1) * _ANOTHER_LINE
            if cost < best.cost:
                spots = _wire_spots(room, lettering(text, line_count), wires, top)
                best = _cheapest(room, lettering(text, line_count), spots, cost, best)
    return _taken(room, best)


def on_outline(
    room: Room, texts: Sequence[str], anchors: Sequence[Rect], avoided: Sequence[Rect]
) -> Label | None:
    """Put a tag against one of some rectangles, the best of which comes first.

    It keeps off the `avoided` ones. A later text is used only if an earlier finds no room at all.
    """
    for text in texts:
        best = _NO_CHOICE
        forms = dict.fromkeys(lettering(text, count) for count in range(1, _MOST_TAG_LINES + 1))
        for lines, width, height in forms:
            cost = (len(lines) - 1) * _ANOTHER_LINE
            if cost < best.cost:
                tag = Lettering(lines, width + 2 * TAG_PADDING, height + _TAG_LEADING)
                best = _cheapest(room, tag, _tag_spots(room, tag, anchors, avoided), cost, best)
        if best.label:
            return _taken(room, best)
    return None


class _Spot(NamedTuple):
    """Where the top left corner of a label may go."""

    x: float
    y: float
    is_on_its_wire: bool = False
    clearance: float = _CLEARANCE


def _cheapest(
    room: Room, text: Lettering, spots: Iterator[_Spot], least_cost: float, best: _Choice
) -> _Choice:
    for x, y, is_on_its_wire, clearance in spots:
        rect = Rect(x, y, text.width, text.height)
        if not room.is_free(rect):
            continue
        crossings = room.row(y, text.height).crossings(x - clearance, x + text.width + clearance)
        cost = least_cost + crossings * _CROSSING
        if is_on_its_wire:
            cost += _ON_ITS_WIRE - _CROSSING
        if cost < best.cost:
            best = _Choice(cost, Label(text.lines, rect, covers_a_line=crossings > 0))
            if cost == least_cost:
                break
    return best


def _taken(room: Room, choice: _Choice) -> Label | None:
    if choice.label:
        x, y, width, height = choice.label.rect
        room.add_solid(Rect(x - _APART, y, width + 2 * _APART, height))
    return choice.label


def _wire_spots(
    room: Room, text: Lettering, wires: Sequence[Hashable], top: float
) -> Iterator[_Spot]:
    """Yield spots row by row, for as long as any of the wires runs."""
    for index in range(_MOST_ROWS):
        y = top + index * _ROW_STEP
        found = room.row(y, text.height).spans
        spans = sorted(found[wire] for wire in wires if wire in found)
        if not spans:
            return
        for _, right in reversed(spans):
            yield _Spot(right + WIRE_TO_LABEL, y)
        for left, _ in spans:
            yield _Spot(left - WIRE_TO_LABEL - text.width, y)
        for left, right in spans:
            for share in (1 / 2, 1 / 5, 4 / 5):
                yield _Spot((left + right) / 2 - share * text.width, y, is_on_its_wire=True)


def _tag_spots(
    room: Room, tag: Lettering, anchors: Sequence[Rect], avoided: Sequence[Rect]
) -> Iterator[_Spot]:
    for anchor in anchors:
        reach = anchor.grown(max(tag.width, tag.height))
        near = [other for other in avoided if other.meets(reach)]
        for x, y in _around(room, tag, anchor):
            inner = Rect(x, y, tag.width, tag.height).grown(-0.5)
            if not any(inner.meets(other) for other in near):
                yield _Spot(x, y, clearance=-0.5)  # it is meant to touch its outline


def _around(room: Room, tag: Lettering, anchor: Rect) -> Iterator[tuple[float, float]]:
    """Yield corners for a tag: on top of a rectangle, down its sides, and then below it."""
    yield from _along_an_edge(room, tag, anchor, y=anchor.y - tag.height)
    y = anchor.y + TAG_PADDING
    while y + _ALONG_A_SIDE <= min(anchor.bottom, anchor.y + _LOWEST_TAG):
        yield anchor.x - tag.width, y
        yield anchor.right, y
        y += _ALONG_A_SIDE
    yield from _along_an_edge(room, tag, anchor, y=anchor.bottom)


def _along_an_edge(
    room: Room, tag: Lettering, anchor: Rect, y: float
) -> Iterator[tuple[float, float]]:
    """Yield the ends of an edge, the places next to the wires that cross it, and its middle."""
    xs = [anchor.x + TAG_PADDING, anchor.right - TAG_PADDING - tag.width]
    for left, right in room.row(y, tag.height).spans.values():
        xs += [left - WIRE_TO_LABEL - tag.width, right + WIRE_TO_LABEL]
    xs.append(anchor.centre_x - tag.width / 2)
    for x in xs:
        shared = min(x + tag.width, anchor.right) - max(x, anchor.x)
        if shared >= _ALONG_A_SIDE:
            yield x, y
