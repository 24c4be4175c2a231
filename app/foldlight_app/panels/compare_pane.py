"""One of the two graphs of a comparison."""

from __future__ import annotations

import math
from collections.abc import Sequence

from PySide6.QtWidgets import QWidget

from foldlight_app.panels.pairing import Side
from foldlight_app.state.session import Session
from foldlight_app.widgets.layouts import column, label, row
from foldlight_passes.data.view import Highlight, Role
from foldlight_viewer.layout.scene import Box, Kind, Scene
from foldlight_viewer.widgets.canvas import Canvas
from foldlight_viewer.widgets.legend_bar import LegendBar
from foldlight_viewer.widgets.minimap import Minimap

_REACH = 900  # how far above and below the centre to look for a node that has a twin


class Pane(QWidget):
    """One of the two graphs, with its title and minimap. The compare page owns it."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.side = Side()
        self.canvas = Canvas()
        self.title = label()
        self.title.setContentsMargins(8, 3, 8, 3)
        self.legend = LegendBar(self.canvas)
        self.legend.wanted.connect(self.canvas.go_to)
        graph = row(self.canvas, Minimap(self.canvas), spacing=0)
        self.setLayout(column(self.title, graph, self.legend))
        session.restyled.connect(lambda: self.canvas.set_theme(session.theme.name))

    def show_side(self, side: Side, scene: Scene) -> None:
        self.side = side
        self.canvas.set_scene(scene)
        self.canvas.set_highlight(side.highlight)

    def clear(self) -> None:
        self.canvas.scene = Scene()  # so that the canvas keeps nothing of the old scene
        self.show_side(Side(), self.canvas.scene)

    def mark_found(self, keys: Sequence[int]) -> None:
        """Mark the matches of a search. With none, mark the differences again."""
        found = Highlight("Search", dict.fromkeys(keys, Role.FOUND))
        self.canvas.set_highlight(found if keys else self.side.highlight)

    def root_of(self, key: int) -> int:
        """Find the graph that must be drawn to show a node. With no node, it is the present one."""
        return self.canvas.index.root_of(key) if key else self.canvas.scene.root

    def twin_in(self, other: Pane, key: int) -> int:
        """Find the same node or value on the other side. It is 0 if there is none."""
        view = self.side.view
        other_view = other.side.view
        if key in view.nodes:
            return self.side.twins.get(key, 0)
        producer = self.canvas.index.producers.get(key, 0)
        if twin := self.side.twins.get(producer):
            pairs = zip(view.nodes[producer].outputs, other_view.nodes[twin].outputs, strict=False)
            return dict(pairs).get(key, 0)
        name = view.name_of(key)
        return next((key for key, value in other_view.values.items() if value.name == name), 0)

    def line_up(self, key: int, leader: Pane, leader_key: int) -> None:
        """Put a node at the spot where the leader has its twin."""
        box = self.canvas.scene.locate(key)
        twin = leader.canvas.scene.locate(leader_key)
        if box is None or twin is None:
            self.follow(leader)
            return
        x, y = leader.canvas.centre
        x += box.rect.centre_x - twin.rect.centre_x
        y += box.rect.y - twin.rect.y
        self.canvas.look_at(x, y, leader.canvas.zoom)

    def follow(self, leader: Pane) -> None:
        """Put the twin of the leader's middle node at the same spot.

        If no node nearby has a twin, go to the same fraction of the graph's height.
        """
        box = leader.middle_box()
        if box and self.canvas.scene.locate(leader.side.twins[box.card.id]):
            self.line_up(leader.side.twins[box.card.id], leader, box.card.id)
            return
        x, y = leader.canvas.centre
        y *= self.canvas.scene.bounds.height / max(leader.canvas.scene.bounds.height, 1)
        self.canvas.look_at(x, y, leader.canvas.zoom)

    def middle_box(self) -> Box | None:
        """Of the nodes that have a twin, find the one nearest to the centre of the view."""
        x, y = self.canvas.centre
        nearby = self.canvas.area._replace(y=y - _REACH, height=2 * _REACH)
        boxes = [
            box
            for box in self.canvas.scene.boxes_in(nearby)
            if box.card.kind == Kind.NODE and box.card.id in self.side.twins
        ]

        def distance(box: Box) -> float:
            return math.hypot(box.rect.centre[0] - x, box.rect.y - y)

        return min(boxes, key=distance, default=None)
