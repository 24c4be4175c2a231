"""Opening and closing bodies and modules in the graph."""

from __future__ import annotations

from dataclasses import replace

from foldlight_app.actions.registry import Menu, command
from foldlight_app.panels.graph_page import GraphPage
from foldlight_app.state.session import Session
from foldlight_passes.data.modules import module_tree


def _a_node_with_a_body(session: Session) -> bool:
    return any(node.bodies or node.function for node in session.selected_nodes)


def _a_node_in_a_module(session: Session) -> bool:
    return any(node.scope for node in session.selected_nodes)


class Collapsing:
    """The commands that draw many nodes as one box, or undo that. The model does not change."""

    def __init__(self, session: Session, graph: GraphPage) -> None:
        self._session = session
        self._graph = graph

    @command(Menu.VIEW, "Open or Close the Body", needs=_a_node_with_a_body, starts_section=True)
    def toggle_box(self) -> None:
        """Show or hide the inside of an If, a Loop or a function. A double click does the same"""
        box = self._graph.canvas.scene.locate(self._session.selected_nodes[0].id)
        if box:
            self._graph.toggle(box.card)

    @command(Menu.VIEW, "Close All Bodies")
    def close_bodies(self) -> None:
        closed = frozenset(node.id for node in self._session.view.nodes.values() if node.bodies)
        self._session.set_display(
            replace(self._session.display, closed=closed, unfolded=frozenset())
        )

    @command(Menu.VIEW, "Collapse Its &Module", "Ctrl+M", needs=_a_node_in_a_module)
    def collapse_module(self) -> None:
        """Draw the node's module as one box. Repeat this for the module around that one"""
        display = self._session.display
        scope = next(node.scope for node in self._session.selected_nodes if node.scope)
        # Go inwards from the outermost module, and stop before the first that is collapsed.
        length = 1
        while length < len(scope) and not {scope[:length], scope[: length + 1]} & display.collapsed:
            length += 1
        self._session.set_display(replace(display, collapsed=display.collapsed | {scope[:length]}))

    @command(Menu.VIEW, "Collapse Repeated &Layers", "Ctrl+L")
    def collapse_layers(self) -> None:
        root = module_tree(self._session.view)
        layers = [layer for stack in root.stacks() for layer in stack] or root.children.values()
        collapsed = frozenset(module.path for module in layers)
        self._session.set_display(replace(self._session.display, collapsed=collapsed))

    @command(Menu.VIEW, "&Expand Everything", "Ctrl+Shift+L")
    def expand_all(self) -> None:
        owners = frozenset(node.id for node in self._session.view.nodes.values() if node.bodies)
        display = replace(
            self._session.display, collapsed=frozenset(), closed=frozenset(), unfolded=owners
        )
        self._session.set_display(display)
