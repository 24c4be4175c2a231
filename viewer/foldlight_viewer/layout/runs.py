"""Runs of nodes from one module. Most outlive a step, so closed boxes are made from them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import chain, groupby
from operator import attrgetter

from foldlight_passes.data.view import Category, NodeView


class Run:
    """Nodes that follow each other in one graph, and have the same module path."""

    def __init__(self, nodes: tuple[NodeView, ...]) -> None:
        self.nodes = nodes
        self.scope = nodes[0].scope
        self.ids = [node.id for node in nodes]
        self.owners = [node for node in nodes if node.bodies]
        self.makes = [value for node in nodes for value in node.outputs]

    @cached_property
    def needs(self) -> list[int]:
        """The inputs that come from outside the run, without what its bodies read."""
        made = set(self.makes)
        wired = [port.value for node in self.nodes for port in node.inputs if not port.constant]
        return [value for value in dict.fromkeys(wired) if value not in made]

    @cached_property
    def operators(self) -> list[tuple[str, Category]]:
        return [(node.op, node.category) for node in self.nodes]


class Runs:
    """Splits one graph into runs, scene after scene. A Layout keeps one for each graph."""

    def __init__(self) -> None:
        self._by_first_node: dict[int, Run] = {}

    def of(self, nodes: Sequence[NodeView]) -> list[Run]:
        """List the runs of these nodes. One that has not changed is the same object as before."""
        runs = []
        for _, group in groupby(nodes, key=attrgetter("scope")):
            members = tuple(group)
            run = self._by_first_node.get(members[0].id)
            if run is None or run.nodes != members:
                run = Run(members)
            runs.append(run)
        self._by_first_node = {run.ids[0]: run for run in runs}
        return runs


def nodes_of(runs: Iterable[Run]) -> list[NodeView]:
    return list(chain.from_iterable(run.nodes for run in runs))


def made_by(runs: Iterable[Run]) -> tuple[int, ...]:
    return tuple(chain.from_iterable(run.makes for run in runs))
