"""A highlight, sorted out by band: only the bands on screen are ever worked out."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

from foldlight_passes.data.view import Highlight, Role, View
from foldlight_viewer.layout.scene import Band, Box, Kind, Rect


class Marked(NamedTuple):
    box: Box
    role: Role
    held: int  # the highlights that a closed box holds; 0 if it is marked itself


class BandMarks(NamedTuple):
    boxes: list[Marked]
    constants: list[tuple[Box, int, Role]]  # with the index of the line
    regions: dict[int, list[Rect]]  # by index into the highlight's

    def all_boxes(self, band: Band) -> list[Box]:
        firsts = {rects[0] for rects in self.regions.values()}
        return [entry[0] for entry in (*self.boxes, *self.constants)] + [
            b for b in band.boxes if b.rect in firsts
        ]

    @property
    def spots(self) -> list[tuple[Rect, Role]]:
        return [(box.rect, role) for box, role, _ in self.boxes] + [
            (box.rect, role) for box, _, role in self.constants
        ]


class Marks:
    def __init__(self, highlight: Highlight) -> None:
        self.highlight = highlight
        self.region_of = {
            key: i for i, region in enumerate(highlight.regions) for key in region.nodes
        }
        self.hottest = max(highlight.heat.values(), default=0) or 1.0
        self._bands: dict[Band, BandMarks] = {}

    def legend(self, view: View) -> list[tuple[Role, int]]:
        """Each role with its nodes; or with its values or branches, if it has only those."""
        roles = self.highlight.roles
        counts, nodes = (
            Counter(roles.values()),
            Counter([roles[key] for key in roles if key in view.nodes]),
        )
        return [(role, nodes[role] or counts[role]) for role in Role if counts[role]]

    def __getitem__(self, band: Band) -> BandMarks:
        if band not in self._bands:
            self._bands[band] = self._sort_out(band)
        return self._bands[band]

    def _sort_out(self, band: Band) -> BandMarks:
        roles, found = self.highlight.roles, BandMarks([], [], {})
        for box in () if roles.keys().isdisjoint(band.keys) else band.boxes:
            card = box.card
            held = [roles[key] for key in card.hidden if key in roles]
            own = roles.get(card.id) if card.kind != Kind.MODULE else None
            if card.id in self.region_of and card.kind == Kind.NODE:
                found.regions.setdefault(self.region_of[card.id], []).append(box.rect)
            elif role := own or next(iter(held), None):
                found.boxes.append(Marked(box, role, len(held)))
            for index, line in enumerate(card.lines):
                if line.value in roles:
                    found.constants.append((box, index, roles[line.value]))
        return found
