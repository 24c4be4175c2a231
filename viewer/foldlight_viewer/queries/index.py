"""Finds the way through a view: who makes a value, who reads it, and what matches a search."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cached_property

from foldlight_passes.data.search import matching
from foldlight_passes.data.view import View
from foldlight_viewer.queries.search import Match, SearchTable


class Index:
    """Look-up tables for one view, each built when it is first needed.

    A canvas keeps one for the view that it shows. A `key` is the id of a node or of a value.
    """

    def __init__(self, view: View) -> None:
        self.view = view

    @cached_property
    def producers(self) -> dict[int, int]:
        """The node that makes each value."""
        return {value: node.id for node in self.view.nodes.values() for value in node.outputs}

    @cached_property
    def readers(self) -> dict[int, list[int]]:
        """The nodes that read each value."""
        readers: dict[int, list[int]] = {}
        for node in self.view.nodes.values():
            for port in node.inputs:
                readers.setdefault(port.value, []).append(node.id)
        return readers

    @cached_property
    def _graph_outputs(self) -> dict[int, set[int]]:
        graphs = self.view.graphs.values()
        return {graph.id: {port.value for port in graph.outputs} for graph in graphs}

    @cached_property
    def _search_table(self) -> SearchTable:
        return SearchTable(self.view)

    def above(self, key: int) -> list[int]:
        """List the nodes and graph inputs that a node or value comes directly from.

        A node with bodies also comes from whatever makes the outputs of its bodies.
        """
        node = self.view.nodes.get(key)
        if node is None:
            return [self.producers[key]] if key in self.producers else []
        ports = list(node.inputs)
        for body in node.bodies:
            ports += self.view.graphs[body].outputs
        values = [port.value for port in ports if not port.constant]
        return _without_repeats(self.producers.get(value, value) for value in values)

    def below(self, key: int) -> list[int]:
        """List the nodes that read a value, or the outputs of a node.

        The node that holds a body counts as a reader of that body's outputs.
        """
        node = self.view.nodes.get(key)
        if node is None:
            return _without_repeats(self.readers.get(key, ()))
        readers = [reader for value in node.outputs for reader in self.readers.get(value, ())]
        owner = self.view.graphs[node.graph].owner
        if owner and not self._graph_outputs[node.graph].isdisjoint(node.outputs):
            readers.append(owner)
        return _without_repeats(readers)

    def reach(
        self, keys: Iterable[int], neighbours: Callable[[int], list[int]], depth: int | None = None
    ) -> set[int]:
        """Collect all that is at most `depth` moves from `keys`, or any number if it is None.

        `neighbours` makes one move, and is usually `above` or `below`. The nodes whose bodies
        hold any of the result are added, since it could not be drawn without them.
        """
        newest = set(keys)
        found = set(newest)
        moves = 0
        while newest and (depth is None or moves < depth):
            newest = {other for key in newest for other in neighbours(key)} - found
            found |= newest
            moves += 1
        graphs = {graph for key in found for graph in self.view.enclosing(key)}
        owners = {self.view.graphs[graph].owner for graph in graphs}
        owners.discard(0)
        return found | owners

    def root_of(self, key: int) -> int:
        """Find the main graph or the function that a node or value lies in."""
        if key in self.view.nodes:
            return self.view.enclosing(key)[-1]
        if key in self.producers:
            return self.root_of(self.producers[key])
        if key in self.readers:
            return self.root_of(self.readers[key][0])
        # What is left is an input that nothing reads, or an id that is not in the view.
        for graph in self.view.graphs.values():
            if any(port.value == key for port in graph.inputs):
                return self.root_of(graph.owner) if graph.owner else graph.id
        return self.view.main

    def search(self, query: str, match: Match = matching) -> list[int]:
        """List the inputs and nodes that match a query, from the top of the graph down.

        The user's regular expressions go to `match`, so that the caller can limit their time.
        """
        if not query.strip():
            return []
        return self._search_table.find(query, match)


def _without_repeats(keys: Iterable[int]) -> list[int]:
    return list(dict.fromkeys(keys))
