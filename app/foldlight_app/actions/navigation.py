"""Finding one's way in the graph."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from PySide6.QtWidgets import QApplication

from foldlight_app.actions.registry import Keys, a_node, a_sound_model, always, command
from foldlight_passes.data.view import Highlight
from foldlight_viewer.layout.geometry import Point

if TYPE_CHECKING:
    from foldlight_app.window.main_window import MainWindow


class _Place(NamedTuple):
    root: int
    only: frozenset[int] | None
    centre: Point
    zoom: float
    selection: tuple[int, ...]


class Navigation:
    def __init__(self, window: MainWindow) -> None:
        self._window, self._session, self._stage = window, window.session, window.stage
        self._canvas = window.stage.canvas
        self._back: list[_Place] = []
        self._forward: list[_Place] = []
        self._arriving: _Place | None = None
        self._stage.leaving.connect(self._leave)
        self._stage.drawn.connect(self._arrive)
        self._session.opened.connect(self._back.clear)
        self._session.opened.connect(self._forward.clear)

    def _here(self) -> _Place:
        display = self._session.display
        return _Place(
            display.root,
            display.only,
            self._canvas.centre,
            self._canvas.zoom,
            self._session.selection,
        )

    def _leave(self) -> None:
        self._back.append(self._here())
        self._forward.clear()

    def _travel(self, source: list[_Place], other: list[_Place]) -> None:
        if source:
            other.append(self._here())
            self._arriving = place = source.pop()
            self._session.select(place.selection)
            self._session.set_display(root=place.root, only=place.only)

    def _arrive(self) -> None:
        if self._arriving and self._canvas.scene.complete:
            self._canvas.look_at(*self._arriving.centre, self._arriving.zoom)
            self._arriving = None

    @command("-Edit", "&Copy Name", "Ctrl+Shift+C", needs=lambda session: session.selection)
    def copy_name(self) -> None:
        view = self._session.view
        names = [
            (view.nodes[k].name or view.values[view.nodes[k].outputs[0]].name)
            if k in view.nodes
            else view.values[k].name
            for k in self._session.selection
        ]
        QApplication.clipboard().setText("\n".join(names))

    @command("Edit", "Dismiss", "Escape", needs=always)
    def dismiss(self) -> None:
        """Cancel the work in hand; or else close the search, or drop selection and highlight"""
        window, session = self._window, self._session
        if window.activity.isVisible() and window.activity.stop.isVisible():
            window.activity.cancel()
        elif window.pages.currentWidget() is window.pair:
            window.show_graph()
        elif self._stage.search.isVisible():
            self._stage.search.dismiss()
        elif window.appearance.presenting:
            window.appearance.present()
        elif session.selection:
            session.select([])
        else:
            window.banner.hide()
            window.docks.passes.choose(None)
            session.show(self, Highlight())

    @command("Go", "&Find…", Keys.Find, icon="find")
    def find(self) -> None:
        """Search by name, operator, attribute, shape or regex; also for nodes that are gone"""
        self._stage.search.begin()

    @command("Go", "Find Next", Keys.FindNext)
    def find_next(self) -> None:
        self._stage.search.advance(1)

    @command("Go", "Find Previous", Keys.FindPrevious)
    def find_previous(self) -> None:
        self._stage.search.advance(-1)

    @command("Go", "Next &Highlight", "Ctrl+.", needs=lambda session: session.highlight.roles)
    def next_highlight(self) -> None:
        """Go to the next highlighted node, from the top"""
        canvas = self._canvas
        spots = [
            (part.y + box.rect.y, part.x + box.rect.x, box.card.id)
            for part in canvas.scene.parts
            for box in canvas.marks[part.band].all_boxes(part.band)
        ]
        here = next(
            (spot for spot in spots if spot[2] in self._session.selection), (canvas.area.y, 0.0, 0)
        )
        if spots:
            self._session.select(
                [min([spot for spot in spots if spot > here] or spots)[2]], reveal=True
            )

    @command("-Go", "&Back", "Alt+Left", Keys.Back)
    def go_back(self) -> None:
        self._travel(self._back, self._forward)

    @command("Go", "F&orward", "Alt+Right", Keys.Forward)
    def go_forward(self) -> None:
        self._travel(self._forward, self._back)

    @command("Go", "To the Inputs")
    def go_home(self) -> None:
        self._leave()
        self._canvas.go_home()

    @command(
        "-Go",
        "&Why Is It Not Folded?",
        "Ctrl+Shift+W",
        needs=lambda s: a_node(s) and a_sound_model(s),
    )
    def ask_why(self) -> None:
        self._session.wanted.emit("Why")

    @command("Go", "Show Its &Data", "Ctrl+D", needs=lambda session: session.selection)
    def show_data(self) -> None:
        """The numbers in a weight, or what a value holds in a run"""
        self._session.wanted.emit("Tensor")

    def _focus(self, keys: set[int]) -> None:
        self._leave()
        self._session.set_display(only=frozenset(keys))
        self._stage.seek(self._session.selection, remember=False)

    @command("-Go", "Focus on the &Neighbourhood", "Ctrl+1", needs=a_node)
    def focus_around(self) -> None:
        """Draw only the nodes within three edges"""
        index, keys = self._canvas.index, self._session.selection
        self._focus(index.reach(keys, index.above, 3) | index.reach(keys, index.below, 3))

    @command("Go", "Focus on the &Ancestors", "Ctrl+2", needs=a_node)
    def focus_above(self) -> None:
        self._focus(self._canvas.index.reach(self._session.selection, self._canvas.index.above))

    @command("Go", "Focus on the D&escendants", "Ctrl+3", needs=a_node)
    def focus_below(self) -> None:
        self._focus(self._canvas.index.reach(self._session.selection, self._canvas.index.below))

    @command(
        "Go",
        "Show the Whole Model",
        "Ctrl+4",
        needs=lambda s: s.display.root or s.display.only is not None,
    )
    def show_all(self) -> None:
        self._stage.show_all()

    @command("View", "Zoom &In", Keys.ZoomIn, "Ctrl+=")
    def zoom_in(self) -> None:
        self._canvas.zoom_by(1.25)

    @command("View", "Zoom &Out", Keys.ZoomOut)
    def zoom_out(self) -> None:
        self._canvas.zoom_by(0.8)

    @command("View", "Actual Size", "Ctrl+0")
    def actual_size(self) -> None:
        self._canvas.zoom_by(1 / self._canvas.zoom)

    @command("View", "&Fit", "Ctrl+9", icon="fit")
    def fit(self) -> None:
        """Show the whole graph"""
        self._canvas.fit()

    @command(
        "-View",
        "Open or Close the Body",
        needs=lambda s: any(n.bodies or n.function for n in s.nodes),
    )
    def toggle_box(self) -> None:
        """Of an If, a Loop or a function; a double click does the same"""
        if box := self._canvas.scene.locate(self._session.nodes[0].id):
            self._stage.toggle(box.card)

    @command("View", "Close All Bodies")
    def close_bodies(self) -> None:
        self._session.set_display(
            closed=frozenset(n.id for n in self._session.view.nodes.values() if n.bodies)
        )

    @command(
        "View",
        "Collapse Its &Module",
        "Ctrl+M",
        needs=lambda s: any(node.scope for node in s.nodes),
    )
    def collapse_module(self) -> None:
        """Each time, the next module out"""
        collapsed, scope = (
            self._session.display.collapsed,
            next(n.scope for n in self._session.nodes if n.scope),
        )
        depth = next(
            (n - 1 for n in range(1, len(scope) + 1) if scope[:n] in collapsed), len(scope)
        )
        self._session.set_display(collapsed=collapsed | {scope[: max(depth, 1)]})

    @command("View", "Collapse Repeated &Layers", "Ctrl+L")
    def collapse_layers(self) -> None:
        self._window.docks.outline.collapse_layers()

    @command("View", "&Expand Everything", "Ctrl+Shift+L")
    def expand_all(self) -> None:
        self._session.set_display(collapsed=frozenset(), closed=frozenset())
