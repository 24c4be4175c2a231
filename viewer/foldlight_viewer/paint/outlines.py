"""The outline around the boxes of a region, such as a group to be fused."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import reduce

from foldlight_viewer.layout.geometry import Rect
from foldlight_viewer.layout.scene import Band
from foldlight_viewer.paint.lettering import LINE_HEIGHT, text_width
from foldlight_viewer.paint.spots import WIRE_TO_LABEL
from foldlight_viewer.paint.wire_texts import WireText

# Between a box and the outline. Below the box, there is also its kind.
_ABOVE = 7
_BESIDE = 8
_BELOW = 13
_LONGEST_LINK = 120  # boxes further apart would make a piece that is mostly empty

Outline = tuple[Rect, ...]  # the pieces of a region, the highest first


def with_margin(box: Rect) -> Rect:
    """Give the room that a box takes up with an outline around it."""
    x, y, width, height = box
    return Rect(x - _BESIDE, y - _ABOVE, width + 2 * _BESIDE, height + _ABOVE + _BELOW)


def outlines_in(
    band: Band, regions: Mapping[int, Sequence[Rect]], texts: Iterable[WireText], limits: Rect
) -> dict[int, Outline]:
    """Make an outline for the boxes of each region. None meets another, or another box."""
    readers = _readers(band)
    taken = {with_margin(box.rect) for box in band.boxes}
    outlines: dict[int, Outline] = {}
    for index, members in regions.items():
        taken.difference_update(map(with_margin, members))
        links = [(box, reader) for box in members for reader in readers[box] if reader in members]
        outlines[index] = _around(members, links, taken)
        taken.update(outlines[index])

    wanted = {text.source: _best_spot(band, text, text.source) for text in texts if text.source}
    taken.update([limits._replace(width=0), limits._replace(x=limits.right, width=0)])
    for index, outline in outlines.items():
        labels = [wanted[member] for member in regions[index] if member in wanted]
        pieces = []
        for piece in outline:
            taken.discard(piece)
            pieces.append(_widened(piece, labels, taken))
            taken.add(pieces[-1])
        outlines[index] = tuple(pieces)
    return outlines


def _readers(band: Band) -> defaultdict[Rect, list[Rect]]:
    makers = {value: rect for card, rect in band.boxes for value in card.makes}
    readers = defaultdict(list)
    for card, rect in band.boxes:
        for value in card.needs:
            if value in makers:
                readers[makers[value]].append(rect)
    return readers


def _best_spot(band: Band, text: WireText, source: Rect) -> Rect:
    """Give the room that a label would like best: below its box, and to the right of its wire."""
    x, _ = band.wires[text.wires[0]].curve[0]
    width = text_width(text.texts[0]) + 3 * WIRE_TO_LABEL
    return Rect(x, with_margin(source).bottom, width, LINE_HEIGHT)


def _around(
    members: Sequence[Rect], links: Iterable[tuple[Rect, Rect]], others: Iterable[Rect]
) -> Outline:
    """Make one rectangle around the members, unless it would meet one of the others.

    In that case each member starts as a piece of its own, and two pieces that a link joins become
    one wherever there is room.
    """
    around_all = reduce(Rect.united, map(with_margin, members))
    near = [other for other in others if other.meets(around_all)]
    if not near:
        return (around_all,)
    pieces = [with_margin(member) for member in members]
    for upper, lower in links:
        if lower.y - upper.bottom > _LONGEST_LINK:
            continue
        ends = [piece for piece in pieces if piece.meets(upper) or piece.meets(lower)]
        joined = reduce(Rect.united, ends)
        while any(piece.meets(joined) and piece not in ends for piece in pieces):
            ends = [piece for piece in pieces if piece.meets(joined)]
            joined = reduce(Rect.united, ends)
        if not any(other.meets(joined) for other in near):
            pieces = [joined, *(piece for piece in pieces if piece not in ends)]
    return tuple(sorted(pieces, key=lambda piece: piece.y))


def _widened(piece: Rect, labels: Iterable[Rect], others: Collection[Rect]) -> Rect:
    """Widen a piece to hold the labels between its boxes, if there is room on either side."""
    inner = [label for label in labels if holds(piece, label._replace(width=0))]
    if not inner:
        return piece
    to_the_right = reduce(Rect.united, inner, piece)
    if to_the_right == piece:
        return piece
    to_the_left = reduce(Rect.united, [label.moved(-label.width, 0) for label in inner], piece)
    for wider in (to_the_right, to_the_left):
        if not any(other.meets(wider) for other in others):
            return wider
    return piece


def holds(outer: Rect, inner: Rect) -> bool:
    x, y, width, height = inner
    return outer.x <= x and outer.y <= y and x + width <= outer.right and y + height <= outer.bottom
