"""A highlight, sorted out by band. Only the bands that are painted are ever worked out."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

from foldlight_passes.data.view import Highlight, Role, View
from foldlight_viewer.layout.geometry import Rect
from foldlight_viewer.layout.scene import Band, Box, Kind
from foldlight_viewer.paint.theme import LOOKS

Spot = tuple[Rect, str]  # a place that is marked from afar, and the name of its colour


class MarkedBox(NamedTuple):
    """A box that has a role, or that hides nodes which have one."""

    box: Box
    role: Role
    held: int  # how many of the nodes that it hides have a role


class MarkedLine(NamedTuple):
    """A line of a box that shows a value with a role."""

    box: Box
    line: int
    role: Role


class BandMarks(NamedTuple):
    """The part of a highlight that lies in one band."""

    boxes: list[MarkedBox]
    lines: list[MarkedLine]
    regions: dict[int, list[Rect]]  # the boxes of each region, by its index in the highlight

    def all_boxes(self, band: Band) -> list[Box]:
        """List the boxes with a mark on them or in them, and the first box of each region."""
        region_starts = {rects[0] for rects in self.regions.values()}
        boxes = [marked.box for marked in self._marked()]
        return boxes + [box for box in band.boxes if box.rect in region_starts]

    def spots(self) -> list[Spot]:
        """List the boxes with a mark on them or in them, each with the colour of its role."""
        return [(marked.box.rect, LOOKS[marked.role].colour) for marked in self._marked()]

    def _marked(self) -> list[MarkedBox | MarkedLine]:
        return [*self.boxes, *self.lines]


class Marks:
    """A highlight that is ready to be painted. A canvas or a Picture keeps one.

    `marks[band]` is the part of it that lies in a band.
    """

    def __init__(self, highlight: Highlight) -> None:
        self.highlight = highlight
        self.roles = highlight.roles
        self.hottest = max(highlight.heat.values(), default=0) or 1.0  # never 0: it is a divisor
        self._region_of = {
            node: index for index, region in enumerate(highlight.regions) for node in region.nodes
        }
        self._bands: dict[Band, BandMarks] = {}

    def role_counts(self, view: View) -> dict[Role, int]:
        """Count the nodes of each role. For a role with no nodes, count its values or bodies."""
        of_all = Counter(self.roles.values())
        of_nodes = Counter([role for key, role in self.roles.items() if key in view.nodes])
        return {role: of_nodes[role] or of_all[role] for role in Role if of_all[role]}

    def __getitem__(self, band: Band) -> BandMarks:
        if band not in self._bands:
            self._bands[band] = self._sort_out(band)
        return self._bands[band]

    def _sort_out(self, band: Band) -> BandMarks:
        roles = self.roles
        found = BandMarks(boxes=[], lines=[], regions={})
        if roles.keys().isdisjoint(band.keys):
            return found
        for box in band.boxes:
            card = box.card
            held = [roles[key] for key in card.hidden if key in roles]
            if card.kind == Kind.NODE and card.id in self._region_of:
                found.regions.setdefault(self._region_of[card.id], []).append(box.rect)
            elif card.id in roles:
                found.boxes.append(MarkedBox(box, roles[card.id], len(held)))
            elif held:
                found.boxes.append(MarkedBox(box, held[0], len(held)))
            for index, line in enumerate(card.lines):
                if line.value in roles:
                    found.lines.append(MarkedLine(box, index, roles[line.value]))
        return found
