"""What the other parts of a scene put in the way of a band's labels."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from foldlight_viewer.layout.geometry import Rect
from foldlight_viewer.layout.scene import Part, Scene

REACH = 420  # no label stands further out of its band
_TO_A_BORDER = 2


class Surroundings(NamedTuple):
    """The neighbours of a band, in its coordinates."""

    limits: Rect  # no label leaves them, so those of two bands never meet
    lanes: tuple[float, ...]  # the x of each wire that passes the band


def surroundings_of(scene: Scene, part: Part) -> Surroundings:
    """Find the pane or frame that a part lies in, and the wires that pass it."""
    own = part.rect
    left = own.x - REACH
    right = own.right + REACH
    if not part.band.boxes:
        left = own.right  # the trunk of bundles has its label on its outer side
    lanes = []
    for other in scene.parts_in(Rect(own.x - REACH, own.centre[1], own.width + 2 * REACH, 0)):
        if other.band is part.band:
            continue
        for around in _interiors(other):
            if around.meets(Rect.at(*own.centre)) and around.height > own.height:
                left = max(left, around.x + _TO_A_BORDER)
                right = min(right, around.right - _TO_A_BORDER)
        is_strip_beside = not other.band.boxes and (other.x, other.y) == (part.x, part.y)
        if is_strip_beside and part.band.boxes:
            for wire in other.band.wires:
                x, _ = wire.curve[0]
                if wire.bundle:
                    right = min(right, part.x + x - _TO_A_BORDER)
                else:
                    lanes.append(x)
    limits = Rect(left - part.x, 0, right - left, own.height)
    return Surroundings(limits, tuple(lanes))


def _interiors(part: Part) -> Iterator[Rect]:
    """Yield the rectangles of a part that hold other parts: a module's frame, and panes."""
    x, y, band = part
    if band.module_frame:
        yield band.module_frame.rect.moved(x, y)
    for card, frame in band.frames:
        for pane in card.panes:
            yield pane.rect.moved(x + frame.x, y + frame.y)
