"""The page that shows two graphs side by side: a step's before and after, or two models."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QSplitter, QWidget

from foldlight_app.panels.pairing import DiffLine, Pairing, Side
from foldlight_app.state.notices import Action, Tone
from foldlight_app.state.session import Session
from foldlight_app.widgets.layouts import button, column, fixed_font, label, row
from foldlight_app.widgets.markup import without_quotes
from foldlight_app.widgets.tables import Column, Table
from foldlight_passes.data.view import Role
from foldlight_viewer.layout.arrange import Layout
from foldlight_viewer.layout.display import Display
from foldlight_viewer.layout.scene import Box, Kind, Scene
from foldlight_viewer.paint.theme import measure
from foldlight_viewer.queries.index import Index
from foldlight_viewer.widgets.canvas import Canvas
from foldlight_viewer.widgets.legend_bar import LegendBar
from foldlight_viewer.widgets.minimap import Minimap
from foldlight_viewer.wording import clip

_MOST_LINES = 3000
_REACH = 900  # how far above and below the centre to look for a node that has a twin
_SIGNS = {Role.REMOVED: "-", Role.ADDED: "+", Role.CHANGED: "~", None: ""}
_TONES = {Role.REMOVED: Tone.BAD, Role.ADDED: Tone.GOOD, Role.CHANGED: Tone.WARNING}


class _Drawn(NamedTuple):
    """A pairing with both its graphs laid out."""

    pairing: Pairing
    left: Scene
    right: Scene


class _Pane(QWidget):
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

    def root_of(self, key: int) -> int:
        """Find the graph that must be drawn to show a node. With no node, it is the present one."""
        return Index(self.side.view).root_of(key) if key else self.canvas.scene.root

    def follow(self, leader: _Pane) -> None:
        """Put the twin of the leader's middle node at the same spot.

        If no node nearby has a twin, go to the same fraction of the graph's height.
        """
        x, y = leader.canvas.centre
        box = leader.middle_box()
        twin = self.canvas.scene.locate(leader.side.twins[box.card.id]) if box else None
        if box and twin:
            x += twin.rect.centre[0] - box.rect.centre[0]
            y += twin.rect.y - box.rect.y
        else:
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


class ComparePage(QWidget):
    """Two panes that move together, above a list of differences. The main window owns it."""

    opened = Signal()
    closed = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._is_following = False
        self.drawing = session.background(self)
        self.left = _Pane(session)
        self.right = _Pane(session)
        self.summary = label(wrap=True)
        self.table: Table[DiffLine] = Table(
            "Differences",
            Column("", lambda line: _SIGNS[line.role], colour=self._colour),
            Column("Difference", lambda line: line.text, colour=self._colour),
            wide_column=1,
        )
        self.table.setHeaderHidden(True)
        self.table.setFont(fixed_font())
        self._lay_out()
        for pane, other in ((self.left, self.right), (self.right, self.left)):
            pane.canvas.moved.connect(partial(self._lead, pane, other))
            pane.canvas.picked.connect(partial(self._select_twins, pane, other))
        self.table.on_current(self._visit)
        session.opened.connect(self._clear)

    def _lay_out(self) -> None:
        panes = QSplitter()
        panes.addWidget(self.left)
        panes.addWidget(self.right)
        body = QSplitter(Qt.Orientation.Vertical)
        body.addWidget(panes)
        body.addWidget(self.table)
        body.setSizes([520, 160])
        back = button("‹ Back to the Graph", self.closed.emit)
        head = row(back, self.summary, margin=6, spacing=10)
        head.setStretchFactor(self.summary, 1)
        layout = column(head, body)
        layout.setStretchFactor(body, 1)
        self.setLayout(layout)

    def _colour(self, line: DiffLine) -> QColor:
        return self._session.theme[_TONES[line.role] if line.role else "text"]

    def _clear(self) -> None:
        self.table.set_rows([])
        self.left.clear()
        self.right.clear()

    def present(
        self, *, left_title: str, right_title: str, summary: str, pair: Callable[[], Pairing]
    ) -> None:
        """Open the page. `pair` may take long, so it is called on the drawing thread."""
        self.opened.emit()
        self._clear()
        self.summary.setText(without_quotes(summary))
        self.left.title.setText(clip(left_title, 60))
        self.right.title.setText(clip(right_title, 60))
        self.drawing.start(partial(self._arrange, pair, 0, 0), self._show_first)

    # Drawing

    def _arrange(self, pair: Callable[[], Pairing], left_root: int, right_root: int) -> _Drawn:
        """This runs on the drawing thread."""
        pairing = pair()
        layout = Layout(measure(), self._session.placer)
        left = layout.scene(pairing.left.view, Display(left_root), poll=self.drawing.poll)
        right = layout.scene(pairing.right.view, Display(right_root), poll=self.drawing.poll)
        return _Drawn(pairing, left, right)

    def _show_graphs(self, drawn: _Drawn) -> None:
        self._is_following = True  # neither pane may follow while the other is out of date
        self.left.show_side(drawn.pairing.left, drawn.left)
        self.right.show_side(drawn.pairing.right, drawn.right)
        self._is_following = False
        self._lead(self.right, self.left)

    def _show_first(self, drawn: _Drawn) -> None:
        """Show the graphs and the list, and go to the first difference that is drawn."""
        self._show_graphs(drawn)
        self.table.set_rows(_listed(drawn.pairing.lines))
        for number, line in enumerate(self.table.rows):
            if drawn.left.locate(line.left) or drawn.right.locate(line.right):
                self.table.make_current(number)
                return

    def _draw_other_graphs(self, left_root: int, right_root: int, then: Action) -> None:
        def show(drawn: _Drawn) -> None:
            self._show_graphs(drawn)
            then()

        pairing = Pairing(self.left.side, self.right.side, lines=())
        self.drawing.start(partial(self._arrange, lambda: pairing, left_root, right_root), show)

    # Moving

    def _visit(self, line: DiffLine) -> None:
        if line.left:
            self._visit_in(self.left, line.left, line)
        elif line.right:
            self._visit_in(self.right, line.right, line)

    def _visit_in(self, pane: _Pane, key: int, line: DiffLine) -> None:
        if pane.root_of(key) != pane.canvas.scene.root:  # it lies in a function that is not drawn
            left_root = self.left.root_of(line.left)
            right_root = self.right.root_of(line.right)
            self._draw_other_graphs(left_root, right_root, then=self._visit_current)
            return
        self.left.canvas.set_selection([line.left] if line.left else [])
        self.right.canvas.set_selection([line.right] if line.right else [])
        pane.canvas.reveal([key])
        self._lead(pane, self.right if pane is self.left else self.left)

    def _visit_current(self) -> None:
        if self.table.current:
            self._visit(self.table.current)

    def _select_twins(self, pane: _Pane, other: _Pane, keys: Sequence[int]) -> None:
        twins = pane.side.twins
        other.canvas.set_selection(twins[key] for key in keys if key in twins)

    def _lead(self, leader: _Pane, follower: _Pane) -> None:
        if not self._is_following:  # else each would move the other for ever
            self._is_following = True
            follower.follow(leader)
            self._is_following = False


def _listed(lines: Sequence[DiffLine]) -> Sequence[DiffLine]:
    if not lines:
        return [DiffLine(None, "No node differs.")]
    if len(lines) <= _MOST_LINES:
        return lines
    rest = DiffLine(None, f"and {len(lines) - _MOST_LINES:,} more, marked in the graphs")
    return [*lines[:_MOST_LINES], rest]
