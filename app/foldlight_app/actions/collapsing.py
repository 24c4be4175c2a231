"""Opening and closing bodies and modules in the graph."""

from __future__ import annotations

from dataclasses import replace

from foldlight_app.actions.registry import Menu, command
from foldlight_app.panels.graph_page import GraphPage
from foldlight_app.state.display import closing, with_overview
from foldlight_app.state.session import Session
from foldlight_app.state.settings import Settings
from foldlight_app.widgets.style import Icon
from foldlight_passes.data.modules import ModulePath


def _something_to_open(session: Session) -> bool:
    if session.module:
        return True
    return any(node.bodies or node.function for node in session.selected_nodes)


def _a_node_in_a_module(session: Session) -> bool:
    return session.module is not None or any(node.scope for node in session.selected_nodes)


def _repeated_layers(session: Session) -> bool:
    return session.display.overview and session.module is not None and len(session.module.paths) > 1


class Collapsing:
    """The commands that draw many nodes as one box, or undo that. The model does not change."""

    def __init__(self, session: Session, graph: GraphPage, settings: Settings) -> None:
        self._session = session
        self._graph = graph
        self._settings = settings
        session.prefers_overview = settings.overview

    def _shows_overview(self) -> bool:
        return self._session.display.overview

    @command(
        Menu.VIEW,
        "&Overview",
        "Ctrl+L",
        icon=Icon.OVERVIEW,
        checked=_shows_overview,
        starts_section=True,
    )
    def overview(self) -> None:
        """Switch between the modules and all nodes. The next model opens the same way"""
        session = self._session
        is_wanted = not session.display.overview
        self._settings.overview = is_wanted
        session.prefers_overview = is_wanted
        if is_wanted and not any(node.scope for node in session.view.nodes.values()):
            session.set_caption(
                "There is no overview: the exporter recorded no modules, and no layer repeats."
            )
        else:
            self._graph.show_overview(is_wanted)

    @command(Menu.VIEW, "Open or Close the Box", needs=_something_to_open)
    def toggle_box(self) -> None:
        """Show or hide the inside of a module, an If, a Loop or a function, like a double click"""
        session = self._session
        key = session.module.id if session.module else session.selected_nodes[0].id
        if box := self._graph.canvas.scene.locate(key):
            self._graph.toggle(box.card)

    @command(Menu.VIEW, "Show Each Layer", needs=_repeated_layers)
    def list_layers(self) -> None:
        """Give each of the repeated layers a box of its own"""
        session = self._session
        if session.module:
            listed = session.display.listed.union(session.module.paths)
            session.set_display(replace(session.display, listed=listed))

    @command(Menu.VIEW, "Close Its &Module", "Ctrl+M", needs=_a_node_in_a_module)
    def collapse_module(self) -> None:
        """Draw the module around the selection as one box. Repeat this for the next one out"""
        session = self._session
        if session.module:
            path = session.module.paths[0]
        else:
            path = next(node.scope for node in session.selected_nodes if node.scope)
        if module := self._innermost_open(path):
            session.set_display(closing(session.display, module))

    def _innermost_open(self, path: ModulePath) -> ModulePath:
        """In the overview, only a module that has a frame can be closed."""
        display = self._session.display
        if display.overview:
            framed = [frame.paths[0] for frame in self._graph.canvas.scene.open_modules()]
            return max(
                (other for other in framed if path[: len(other)] == other), key=len, default=()
            )
        length = 0
        while length < len(path) and path[: length + 1] not in display.collapsed:
            length += 1
        return path[:length]

    @command(Menu.VIEW, "Close Everything", "Ctrl+Shift+M")
    def close_everything(self) -> None:
        """Close all bodies, and all modules that have been opened in the overview"""
        session = self._session
        owners = frozenset(node.id for node in session.view.nodes.values() if node.bodies)
        nothing: frozenset[ModulePath] = frozenset()
        session.set_display(replace(session.display, closed=owners, opened=nothing, listed=nothing))

    @command(Menu.VIEW, "Open &Everything", "Ctrl+Shift+L")
    def expand_all(self) -> None:
        """Show every node, also those in bodies. This holds only for the present model"""
        session = self._session
        owners = frozenset(node.id for node in session.view.nodes.values() if node.bodies)
        display = with_overview(session.display, False)
        session.set_display(replace(display, closed=frozenset(), unfolded=owners))
