"""Which nodes of a view are drawn, given what the user has hidden, closed or collapsed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from operator import attrgetter

from foldlight_passes.data.view import Category, NodeView, View
from foldlight_viewer.layout.cards import Display

ModulePath = tuple[str, ...]


class Visible:
    """A view as a display shows it. A Layout makes one for each scene."""

    def __init__(self, view: View, display: Display) -> None:
        self.view = view
        self.display = display
        self.hidden_sizes: set[int] = set()  # the values of shape arithmetic that is left out
        if display.hide_sizes:
            self.hidden_sizes = {key for key, value in view.values.items() if value.holds_sizes}
        self._nodes_by_graph: dict[int, list[NodeView]] = {}
        for node in view.nodes.values():
            self._nodes_by_graph.setdefault(node.graph, []).append(node)

    def nodes(self, graph: int) -> list[NodeView]:
        """List the nodes of a graph that are drawn, producers first."""
        nodes = sorted(self._nodes_by_graph.get(graph, ()), key=attrgetter("rank"))
        focus = self.display.only
        # A body with no node in focus is drawn whole, since its owner is what the user chose.
        if focus is not None and any(node.id in focus for node in nodes):
            nodes = [node for node in nodes if node.id in focus]
        if self.hidden_sizes:
            nodes = [n for n in nodes if n.bodies or not self.hidden_sizes.issuperset(n.outputs)]
        return nodes

    def is_excerpt(self, graph: int, nodes: Sequence[NodeView]) -> bool:
        """Tell whether the user has a focus, and these nodes are only a part of their graph."""
        if self.display.only is None:
            return False
        return len(nodes) < len(self._nodes_by_graph.get(graph, ()))

    def unseen_inputs(self, node: NodeView) -> frozenset[int]:
        """Find the inputs of a node whose producers are hidden as shape arithmetic."""
        variables = [port.value for port in node.inputs if not port.constant]
        return frozenset(self.hidden_sizes.intersection(variables))

    def is_closed(self, node: NodeView) -> bool:
        """Tell whether the bodies of a node are hidden."""
        if node.id in self.display.closed or self._collapsed_module(node):
            return True
        return node.category == Category.GROUP and node.id not in self.display.unfolded

    def inside(self, node: NodeView) -> Iterator[NodeView]:
        """Yield all nodes in the bodies of a node, at any depth."""
        for body in node.bodies:
            for inner in self._nodes_by_graph.get(body, ()):
                yield inner
                yield from self.inside(inner)

    def collapsed_modules(self, nodes: Sequence[NodeView]) -> list[ModulePath]:
        """Give, for each of a graph's nodes in order, the module whose box hides it, or ().

        Nodes with no module path of their own are taken along if they lie between two nodes of
        one collapsed module.
        """
        modules = [self._collapsed_module(node) for node in nodes]
        previous = None  # the index of the last node that had a module path
        for index, node in enumerate(nodes):
            if not node.scope:
                continue
            if previous is not None and modules[previous] == modules[index]:
                for between in range(previous + 1, index):
                    modules[between] = modules[index]
            previous = index
        return modules

    def _collapsed_module(self, node: NodeView) -> ModulePath:
        """Find the outermost collapsed module that a node lies in."""
        for length in range(1, len(node.scope) + 1):
            path = node.scope[:length]
            if path in self.display.collapsed:
                return path
        return ()
