"""The question that a placer is asked about one band, and the answer that it gives.

Both are numbers only. So they are cheap to send to a child process, and bands that differ only
in their texts share one answer.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from foldlight_viewer.layout.geometry import Curve, Point

ROW_GAP = 36  # between a row of boxes and the next; it has room for two rows of labels
MODULE_ROW_GAP = 44  # modules are wide, so their wires need more height to reach across
BOX_GAP = 22  # between the boxes of a row
WIRE_GAP = 10  # between wires that run side by side


class Structure(NamedTuple):
    """The boxes of a band and the edges between them.

    A port is a point on the top or bottom border, where an edge enters or leaves the band. Boxes
    and ports are numbered together: the boxes, producers first; the top ports; the bottom ports.
    """

    sizes: tuple[tuple[int, int], ...]  # the width and height of each box
    edges: tuple[tuple[int, int], ...]  # the number of each edge's source and target
    tops: int  # how many ports there are at the top
    bottoms: int
    main_line: frozenset[int] = frozenset()  # the edges to draw straight, by their numbers

    @property
    def top_ports(self) -> range:
        return range(len(self.sizes), len(self.sizes) + self.tops)

    @property
    def bottom_ports(self) -> range:
        first = self.top_ports.stop
        return range(first, first + self.bottoms)


class Geometry(NamedTuple):
    """Where a placer has put the parts of a Structure, in the same order as they have there."""

    height: float
    centres: tuple[Point, ...]  # of the boxes and ports
    curves: tuple[Curve, ...]  # of the edges


Placer = Callable[[Structure], Geometry | None]  # it returns None if it gives up
