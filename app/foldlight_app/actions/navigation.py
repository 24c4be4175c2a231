"""Moving around in the graph: the Go menu, and zooming."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from PySide6.QtWidgets import QApplication

from foldlight_app.actions.conditions import a_node, a_node_of_a_sound_model, a_selection
from foldlight_app.actions.registry import Keys, Menu, command
from foldlight_app.panels.graph_page import GraphPage
from foldlight_app.state.panel_ids import PanelId
from foldlight_app.state.session import Session
from foldlight_app.widgets.style import Icon
from foldlight_viewer.layout.geometry import Point

ZOOM_STEP = 1.25
_NEIGHBOURHOOD = 3  # edges


class _Place(NamedTuple):
    """What Back and Forward return to."""

    root: int
    only: frozenset[int] | None
    centre: Point
    zoom: float
    selection: tuple[int, ...]


class _Spot(NamedTuple):
    """Where a highlighted node is. Spots sort from top to bottom, then from left to right."""

    y: float
    x: float
    id: int


def _a_highlight(session: Session) -> bool:
    return bool(session.highlight.roles)


def _an_excerpt(session: Session) -> bool:
    return session.display.root != 0 or session.display.only is not None


class Navigation:
    """The commands that choose which part of the graph is in view."""

    def __init__(self, session: Session, graph: GraphPage) -> None:
        self._session = session
        self._graph = graph
        self._canvas = graph.canvas
        self._back: list[_Place] = []
        self._forward: list[_Place] = []
        self._destination: _Place | None = None  # to scroll to, once it is drawn
        graph.leaving.connect(self._remember_place)
        graph.drawn.connect(self._arrive)
        session.opened.connect(self._back.clear)
        session.opened.connect(self._forward.clear)

    @command(Menu.EDIT, "&Copy Name", "Ctrl+Shift+C", needs=a_selection, starts_section=True)
    def copy_name(self) -> None:
        names = [self._session.view.name_of(key) for key in self._session.selection]
        QApplication.clipboard().setText("\n".join(names))

    @command(Menu.EDIT, "Select &All", Keys.SelectAll)
    def select_all(self) -> None:
        """Select every node of the graph that is shown"""
        view = self._session.view
        display = self._session.display
        root = display.root or view.main
        keys = [node.id for node in view.nodes.values() if node.graph == root]
        self._session.select(key for key in keys if display.only is None or key in display.only)

    # Finding

    @command(Menu.GO, "&Find…", Keys.Find, icon=Icon.FIND)
    def find(self) -> None:
        """Search by name, operator, attribute, shape or regex. It also finds removed nodes"""
        self._graph.search.begin()

    @command(Menu.GO, "Find Next", Keys.FindNext)
    def find_next(self) -> None:
        self._graph.search.go_to_next()

    @command(Menu.GO, "Find Previous", Keys.FindPrevious)
    def find_previous(self) -> None:
        self._graph.search.go_to_previous()

    @command(Menu.GO, "Next &Highlight", "Ctrl+.", needs=_a_highlight)
    def next_highlight(self) -> None:
        """Go to the next highlighted node, from top to bottom"""
        spots = self._highlighted_spots()
        if not spots:
            return
        selected = [spot for spot in spots if spot.id in self._session.selection]
        here = selected[0] if selected else _Spot(y=self._canvas.area.y, x=0, id=0)
        following = next((spot for spot in spots if spot > here), spots[0])
        self._session.go_to(following.id)

    def _highlighted_spots(self) -> list[_Spot]:
        spots = set()
        for x, y, band in self._canvas.scene.parts:
            for place in self._canvas.marks[band].places:
                spots.add(_Spot(y=y + place.rect.y, x=x + place.rect.x, id=place.goal))
        return sorted(spots)

    # Back and forward

    def _here(self) -> _Place:
        return _Place(
            root=self._session.display.root,
            only=self._session.display.only,
            centre=self._canvas.centre,
            zoom=self._canvas.zoom,
            selection=self._session.selection,
        )

    def _remember_place(self) -> None:
        self._back.append(self._here())
        self._forward.clear()

    def _travel(self, places: list[_Place], way_back: list[_Place]) -> None:
        if not places:
            return
        way_back.append(self._here())
        place = places.pop()
        self._destination = place
        self._session.select(place.selection)
        self._session.set_display(replace(self._session.display, root=place.root, only=place.only))

    def _arrive(self) -> None:
        if self._destination and self._canvas.scene.complete:
            x, y = self._destination.centre
            self._canvas.look_at(x, y, self._destination.zoom)
            self._destination = None

    @command(Menu.GO, "&Back", "Alt+Left", Keys.Back, starts_section=True)
    def go_back(self) -> None:
        self._travel(self._back, way_back=self._forward)

    @command(Menu.GO, "F&orward", "Alt+Right", Keys.Forward)
    def go_forward(self) -> None:
        self._travel(self._forward, way_back=self._back)

    @command(Menu.GO, "To the Inputs")
    def go_home(self) -> None:
        self._remember_place()
        self._canvas.go_home()

    # Asking about the selection

    @command(
        Menu.GO,
        "&Why Is It Not Folded?",
        "Ctrl+Shift+W",
        needs=a_node_of_a_sound_model,
        starts_section=True,
    )
    def ask_why(self) -> None:
        self._session.show_panel(PanelId.WHY)

    @command(Menu.GO, "Show Its &Data", "Ctrl+D", needs=a_selection)
    def show_data(self) -> None:
        """Show the numbers in a weight, or those that a value holds in a run"""
        self._session.show_panel(PanelId.TENSOR)

    # Focusing

    @command(Menu.GO, "Focus on the &Neighbourhood", "Ctrl+1", needs=a_node, starts_section=True)
    def focus_around(self) -> None:
        """Draw only the nodes that are at most three edges away"""
        index = self._canvas.index
        above = index.reach(self._session.selection, index.above, _NEIGHBOURHOOD)
        below = index.reach(self._session.selection, index.below, _NEIGHBOURHOOD)
        self._graph.focus_on(above | below)

    @command(Menu.GO, "Focus on the &Ancestors", "Ctrl+2", needs=a_node)
    def focus_above(self) -> None:
        index = self._canvas.index
        self._graph.focus_on(index.reach(self._session.selection, index.above))

    @command(Menu.GO, "Focus on the D&escendants", "Ctrl+3", needs=a_node)
    def focus_below(self) -> None:
        index = self._canvas.index
        self._graph.focus_on(index.reach(self._session.selection, index.below))

    @command(Menu.GO, "Show the Whole Model", "Ctrl+4", needs=_an_excerpt)
    def show_all(self) -> None:
        self._graph.show_all()

    # Zooming

    @command(Menu.VIEW, "Zoom &In", Keys.ZoomIn, "Ctrl+=")
    def zoom_in(self) -> None:
        self._canvas.zoom_by(ZOOM_STEP)

    @command(Menu.VIEW, "Zoom &Out", Keys.ZoomOut)
    def zoom_out(self) -> None:
        self._canvas.zoom_by(1 / ZOOM_STEP)

    @command(Menu.VIEW, "Actual Size", "Ctrl+0")
    def actual_size(self) -> None:
        self._canvas.zoom_by(1 / self._canvas.zoom)

    @command(Menu.VIEW, "&Fit", "Ctrl+9", icon=Icon.FIT)
    def fit(self) -> None:
        """Zoom so that the whole graph is in view"""
        self._canvas.fit()
