"""Counts the marks of a highlight where a scene has them, so that the legend tells the truth."""

from __future__ import annotations

from dataclasses import dataclass, field

from foldlight_passes.data.view import Role
from foldlight_viewer.layout.geometry import Rect
from foldlight_viewer.layout.scene import Scene
from foldlight_viewer.paint.marks import Marks


@dataclass
class Tally:
    """The marks of one role. Each is shown, or in a closed box, or not drawn at all."""

    keys: set[int] = field(default_factory=set)
    shown: set[int] = field(default_factory=set)
    drawn: set[int] = field(default_factory=set)  # shown, or in a closed box
    places: int = 0  # more than `drawn`, if several nodes read one marked constant
    goals: set[int] = field(default_factory=set)  # the nodes and inputs at which they lie


class Census:
    """Where the marks of a highlight lie in one scene. It looks at every band, once."""

    def __init__(self, marks: Marks, scene: Scene) -> None:
        self._marks = marks
        self._scene = scene
        tallies = {role: Tally() for role in Role}
        for key, role in marks.counted.items():
            tallies[role].keys.add(key)
        for part in scene.parts:
            for place in marks[part.band].places:
                tally = tallies[marks.counted[place.key]]
                tally.places += 1
                tally.drawn.add(place.key)
                tally.goals.add(place.goal)
                if not place.is_hidden:
                    tally.shown.add(place.key)
        self.tallies = {role: tally for role, tally in tallies.items() if tally.keys}
        self.total = len(marks.counted)
        self.closed_in = sum(len(tally.drawn - tally.shown) for tally in tallies.values())
        self.not_drawn = sum(len(tally.keys - tally.drawn) for tally in tallies.values())

    def count_in(self, area: Rect) -> int:
        """Count the marks that are shown in an area of the scene."""
        keys = set()
        for x, y, band in self._scene.parts_in(area):
            local_area = area.moved(-x, -y)
            for place in self._marks[band].places:
                if not place.is_hidden and place.rect.meets(local_area):
                    keys.add(place.key)
        return len(keys)

    def tour(self, role: Role | None = None) -> list[int]:
        """List what to go to in order to see each mark of a role, or of all, producers first."""
        view = self._scene.view
        goals = set()
        for tally_role, tally in self.tallies.items():
            if role in (None, tally_role):
                goals |= tally.goals
                for key in tally.keys - tally.drawn:
                    goals.add(view.graphs[key].owner if key in view.graphs else key)

        def order(goal: int) -> tuple[tuple[int, ...], int]:
            rank = view.nodes[goal].rank if goal in view.nodes else ()
            return rank, goal

        return sorted(goals, key=order)
