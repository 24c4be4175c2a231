"""Brings the next rewrite into view, without taking away the sight of what the last one did."""

from __future__ import annotations

from typing import NamedTuple

from PySide6.QtCore import QObject, QTimer

from foldlight_app.panels.graph_page import GraphPage
from foldlight_app.state.session import Session
from foldlight_viewer.layout.geometry import Point, Rect
from foldlight_viewer.paint.zoom import TITLES

_LINGER_MILLISECONDS = 1500
_MARGIN = 40  # around the two rewrites, if they are to share the screen


class _Attention(NamedTuple):
    """What the user is looking at. Any change of it means that they have taken over."""

    centre: Point
    zoom: float
    selection: tuple[int, ...]


class Lookahead(QObject):
    """Moves the graph page to the next rewrite, each time that it is asked to. The page owns it.

    If the result of the last step and the next rewrite fit on one screen, it shows both. If not,
    the view lingers on the result first, and stays there if the user moves it or selects anything.
    """

    def __init__(self, session: Session, graph: GraphPage) -> None:
        super().__init__(graph)
        self._session = session
        self._graph = graph
        self._canvas = graph.canvas
        self._is_wanted = False
        self._result: tuple[int, ...] = ()  # a node of the last step, if that is to be seen
        self._attention = self._attention_now()
        self.lingering = QTimer(self, singleShot=True, interval=_LINGER_MILLISECONDS)
        self.lingering.timeout.connect(self._move_on)
        session.changed.connect(self._give_up)
        session.highlighted.connect(self._follow)
        graph.drawn.connect(self._follow)

    def show_next(self) -> None:
        """Go to the next rewrite as soon as it is known."""
        self._want(result=())

    def show_next_after_step(self) -> None:
        self._want(result=self._session.marks.focus[:1])

    def _want(self, result: tuple[int, ...]) -> None:
        self.lingering.stop()
        self._is_wanted = True
        self._result = result
        self._follow()

    def _give_up(self) -> None:
        self.lingering.stop()
        self._is_wanted = False

    def _next_nodes(self) -> tuple[int, ...]:
        upcoming = self._session.highlight.upcoming
        if upcoming is None or not upcoming.nodes:
            return ()
        root = self._session.view.nodes.get(upcoming.nodes[0])
        bodies = root.bodies if root else ()
        return tuple(dict.fromkeys((*upcoming.nodes, *bodies, *upcoming.behind)))

    def _follow(self) -> None:
        nodes = self._next_nodes()
        if not (self._is_wanted and nodes) or self._graph.drawing.busy:
            return
        self._is_wanted = False
        if self._canvas.zoom < TITLES:
            return  # a user who has zoomed far out wants to see the whole graph
        root, *others = nodes
        if self._fits_beside_result(root):
            self._session.bring_into_view([root, *self._result, *others])
        else:
            self._attention = self._attention_now()
            self.lingering.start()

    def _fits_beside_result(self, root: int) -> bool:
        scene = self._canvas.scene
        results = scene.locate_all(self._result)
        if not results:
            return True
        box = scene.locate(root)
        # Nobody can tell where a node will be once the box that hides it has opened.
        if box is None or box.card.id != root:
            return False
        both = _top_of(box.rect).united(_top_of(results[0].rect)).grown(_MARGIN)
        area = self._canvas.area
        return both.width <= area.width and both.height <= area.height

    def _move_on(self) -> None:
        if self._attention == self._attention_now() and self._graph.isVisible():
            self._session.bring_into_view(self._next_nodes())

    def _attention_now(self) -> _Attention:
        return _Attention(self._canvas.centre, self._canvas.zoom, self._session.selection)


def _top_of(rect: Rect) -> Rect:
    """The frame of an If may be higher than the screen, and its top is what matters."""
    return rect._replace(height=min(rect.height, 4 * _MARGIN))
