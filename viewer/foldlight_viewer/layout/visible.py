"""Which nodes of a view are drawn, given what the user has hidden, closed or collapsed."""

from __future__ import annotations

from collections.abc import Sequence
from operator import attrgetter

from foldlight_passes.data.view import Category, GraphView, NodeView, View
from foldlight_viewer.layout.display import Display
from foldlight_viewer.layout.runs import Run

_MOST_NODES_IN_OPEN_BODIES = 400  # in all the bodies of a node that starts open


class Visible:
    """A view as a display shows it. A Layout makes one for each scene."""

    def __init__(self, view: View, display: Display) -> None:
        self.view = view
        self.display = display
        self.hidden_sizes: set[int] = set()  # the values of shape arithmetic that is left out
        if display.hide_sizes:
            self.hidden_sizes = {key for key, value in view.values.items() if value.holds_sizes}
        self._captured: dict[int, tuple[int, ...]] = {}  # by node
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

    def read_by(self, runs: Sequence[Run]) -> list[int]:
        """List the values whose wires end at these runs, or inside their bodies."""
        values = []
        for run in runs:
            values += run.needs
            for owner in run.owners:
                values += self.captured(owner)
        if self.hidden_sizes:
            return [value for value in values if value not in self.hidden_sizes]
        return values

    def captured(self, node: NodeView) -> tuple[int, ...]:
        """List the values from outside that the bodies of a node read."""
        if node.id not in self._captured:
            graphs = [self.view.graphs[body] for body in node.bodies]
            values = [value for graph in graphs for value in self._captured_by(graph)]
            self._captured[node.id] = tuple(dict.fromkeys(values))
        return self._captured[node.id]

    def _captured_by(self, body: GraphView) -> list[int]:
        nodes = self.nodes(body.id)
        needed = set(self.read_by([Run(tuple(nodes))])) if nodes else set()
        if not self.is_excerpt(body.id, nodes):
            needed |= {port.value for port in body.outputs if not port.constant} - self.hidden_sizes
        needed.difference_update([port.value for port in body.inputs])
        needed.difference_update([value for node in nodes for value in node.outputs])
        return sorted(needed)

    def is_closed(self, node: NodeView) -> bool:
        """Tell whether the bodies of a node are hidden."""
        if node.id in self.display.closed:
            return True
        if node.id in self.display.unfolded:
            return False
        if node.category == Category.GROUP:
            return True
        return len(self.hidden_by(node)) > _MOST_NODES_IN_OPEN_BODIES

    def hidden_by(self, node: NodeView) -> tuple[int, ...]:
        """List all nodes in the bodies of a node, at any depth."""
        hidden = []
        for body in node.bodies:
            for inner in self._nodes_by_graph.get(body, ()):
                hidden.append(inner.id)
                if inner.bodies:
                    hidden += self.hidden_by(inner)
        return tuple(hidden)
