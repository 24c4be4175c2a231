"""A highlight, sorted out by band. Only the bands that are painted are ever worked out."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Set
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from foldlight_passes.data.view import Highlight, NodeView, Role, View
from foldlight_viewer.layout.geometry import Rect
from foldlight_viewer.layout.scene import Band, Box, Card, Kind
from foldlight_viewer.paint.theme import LOOKS

Spot = tuple[Rect, str]  # a place that is marked from afar, and the name of its colour

# A value with one of these roles only colours the wires between the nodes that have it.
_ROLES_OF_WIRES = (Role.CHAIN, Role.REWIRED)

# The nodes with these roles are painted as one zone, which has the role that they map to.
ZONE_OF = {Role.FOLDABLE: Role.FOLDABLE, Role.FRONTIER: Role.FOLDABLE, Role.INLINED: Role.INLINED}


class Members(NamedTuple):
    """What belongs to one zone, in the whole model."""

    nodes: Set[int]
    inner_values: Set[int]  # those that pass between its nodes
    stored: Set[int]  # the frontier


class MarkedBox(NamedTuple):
    """A box that has a role, or that hides marks."""

    box: Box
    own: Role | None
    inside: Mapping[Role, int]  # how many marks of each role it hides

    @property
    def role(self) -> Role:
        """Its own role, or else the most frequent one in it."""
        return self.own or max(self.inside, key=self.inside.__getitem__)

    @property
    def held(self) -> int:
        """How many marks it hides."""
        return sum(self.inside.values())


class MarkedLine(NamedTuple):
    """A line of a box that shows a value with a role."""

    box: Box
    line: int
    role: Role


class Place(NamedTuple):
    """Where one mark lies. A constant has a place at each of its readers."""

    key: int  # the node, value or body that is marked
    goal: int  # the node or input to go to in order to see it
    rect: Rect
    is_hidden: bool  # the box there only counts it


@dataclass
class BandMarks:
    """The part of a highlight that lies in one band."""

    boxes: list[MarkedBox] = field(default_factory=list)
    lines: list[MarkedLine] = field(default_factory=list)
    places: list[Place] = field(default_factory=list)
    dead_panes: list[Rect] = field(default_factory=list)
    upcoming: list[Rect] = field(default_factory=list)  # the boxes of the next rewrite
    upcoming_root: Rect | None = None
    # The boxes of each region, by its index in the highlight.
    regions: dict[int, list[Rect]] = field(default_factory=dict)

    def spots(self) -> list[Spot]:
        """List the boxes with a mark on them or in them, each with the colour of its role."""
        return [(marked.box.rect, LOOKS[marked.role].colour) for marked in self._marked()]

    def _marked(self) -> list[MarkedBox | MarkedLine]:
        return [*self.boxes, *self.lines]


class Marks:
    """A highlight that is ready to be painted on one view. A canvas or a Picture keeps one.

    `marks[band]` is the part of it that lies in a band.
    """

    def __init__(self, highlight: Highlight, view: View) -> None:
        self.highlight = highlight
        self.view = view
        self.roles = highlight.roles
        self._region_of = {
            node: index for index, region in enumerate(highlight.regions) for node in region.nodes
        }
        self._bands: dict[Band, BandMarks] = {}

    @cached_property
    def counted(self) -> dict[int, Role]:
        """What counts as one mark, with its role. The legend and closed boxes count these."""
        counted: dict[int, Role] = {}
        for key, role in self.roles.items():
            if key in self.view.nodes:
                if key not in self._region_of and not self._is_told_by_its_pane(key):
                    # The frontier is counted by its values, which are what is stored.
                    counted[key] = Role.FOLDABLE if role == Role.FRONTIER else role
            elif key in self.view.graphs or (
                key in self.view.values and role not in _ROLES_OF_WIRES
            ):
                counted[key] = role
        for region in self.highlight.regions:
            if region.nodes:
                counted[region.nodes[0]] = Role.GROUP
        return counted

    def _is_told_by_its_pane(self, node: int) -> bool:
        """A taken or dead branch is marked as a whole, and not node by node."""
        role = self.roles[node]
        if role == Role.DEAD:
            return any(self.roles.get(key) == Role.DEAD_BRANCH for key in self.view.enclosing(node))
        return role == Role.TAKEN

    def own_role(self, card: Card) -> Role | None:
        """Give the role that a box is marked with, apart from all that is in it."""
        if card.kind in (Kind.NODE, Kind.INPUT) and not card.values:
            return self.counted.get(card.id)
        return None

    @cached_property
    def zones(self) -> dict[Role, Members]:
        """The members of each zone that has any."""
        view = self.view
        found: dict[Role, set[int]] = {}
        for key, role in self.roles.items():
            if role in ZONE_OF and key in view.nodes:
                found.setdefault(ZONE_OF[role], set()).add(key)
        zones = {}
        for role, keys in found.items():
            # The nodes in the bodies of a member already lie in the zone.
            nodes = [view.nodes[key] for key in keys]
            nodes = [node for node in nodes if view.graphs[node.graph].owner not in keys]
            made = {value for node in nodes for value in node.outputs}
            read = {port.value for key in keys for port in view.nodes[key].inputs}
            stored = {value for value in made if self.roles.get(value) == Role.FRONTIER}
            zones[role] = Members({node.id for node in nodes}, made & read, stored)
        return zones

    def __getitem__(self, band: Band) -> BandMarks:
        if band not in self._bands:
            self._bands[band] = self._sort_out(band)
        return self._bands[band]

    def _sort_out(self, band: Band) -> BandMarks:
        found = BandMarks()
        if not self.roles:
            return found
        self._find_upcoming(band, found)
        for box in band.boxes:
            card = box.card
            if self._is_unmarked(card):
                continue
            places = list(self._places_at(box))
            found.places += places
            inside = Counter(self.counted[place.key] for place in places if place.is_hidden)
            own = self.own_role(card)
            if card.kind == Kind.NODE and card.id in self._region_of:
                found.regions.setdefault(self._region_of[card.id], []).append(box.rect)
            elif own or inside:
                found.boxes.append(MarkedBox(box, own, inside))
            for index, line in enumerate(card.lines):
                if line.value in self.counted:
                    found.lines.append(MarkedLine(box, index, self.counted[line.value]))
            for pane in card.panes:
                if self.roles.get(pane.graph) == Role.DEAD_BRANCH:
                    found.dead_panes.append(pane.rect.moved(box.rect.x, box.rect.y))
        return found

    @cached_property
    def _bearers(self) -> set[int]:
        """The nodes that have a role, or whose results, constants or bodies have one."""
        view = self.view
        found = {key for key in self.roles if key in view.nodes}
        found.update(self._region_of)
        found.update(view.graphs[key].owner for key in self.roles if key in view.graphs)
        values = {key for key in self.counted if key in view.values}
        if values:
            for node in view.nodes.values():
                if not values.isdisjoint(node.outputs):
                    found.add(node.id)
                for port in node.inputs:
                    if port.value in values:
                        found.add(node.id)
        return found

    def _is_unmarked(self, card: Card) -> bool:
        """A quick test, since most boxes of a large model have no mark after a step."""
        if card.kind not in (Kind.NODE, Kind.MODULE):
            return False
        return card.id not in self._bearers and self._bearers.isdisjoint(card.hidden)

    def _find_upcoming(self, band: Band, found: BandMarks) -> None:
        upcoming = self.highlight.upcoming
        if upcoming is None:
            return
        drawn = [key for key in upcoming.nodes if key in band.keys and key in band.index]
        found.upcoming = list({band.index[key].rect for key in drawn})
        if drawn and drawn[0] == upcoming.nodes[0]:
            found.upcoming_root = band.index[drawn[0]].rect

    def _places_at(self, box: Box) -> Iterator[Place]:
        """Yield the marks that a box shows, and those that it hides."""
        card, rect = box
        nodes = self.view.nodes
        if card.kind == Kind.INPUT:
            for key in card.makes:
                if key in self.counted:
                    yield Place(key, key, rect, is_hidden=bool(card.values))
        elif card.kind == Kind.OUTPUT:
            for line in card.lines:  # an output that is a constant
                if line.value in self.counted:
                    yield Place(line.value, line.value, rect, is_hidden=False)
        elif card.kind == Kind.NODE and card.id in nodes:
            shown = {card.id, *card.makes}
            shown.update(line.value for line in card.lines)
            shown.update(pane.graph for pane in card.panes)
            for key in self._marks_of(nodes[card.id]):
                yield Place(key, card.id, rect, is_hidden=key not in shown)
        if card.kind in (Kind.NODE, Kind.MODULE):
            for node in card.hidden:
                if node in self._bearers:
                    for key in self._marks_of(nodes[node]):
                        yield Place(key, node, rect, is_hidden=True)

    def _marks_of(self, node: NodeView) -> list[int]:
        """List what is marked of a node: itself, its outputs, its bodies and its constants."""
        constants = [port.value for port in node.inputs if port.constant]
        keys = (node.id, *node.outputs, *node.bodies, *constants)
        return [key for key in keys if key in self.counted]
