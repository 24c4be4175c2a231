"""Frozen snapshots of a model, for drawing. Plain data: it imports nothing of the engine.

Nodes, values and graphs share one space of ids.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple, TypeVar

T = TypeVar("T")


class Role(StrEnum):
    """Why something is highlighted, in the words of the legend."""

    MATCH = "will be rewritten"
    FOLDABLE = "foldable"
    FRONTIER = "foldable frontier, to be stored"
    TAKEN = "taken branch"
    DEAD = "will be removed"
    GROUP = "fused group"
    NEW = "new"
    FOLDED = "folded constant"
    INLINED = "inlined"
    REWIRED = "reads a new input"
    CAUSE = "root cause"
    CHAIN = "chain from the cause"
    DATA = "depends on input data"
    SIZES = "held by a dimension"
    HELD = "held back"
    FOUND = "search match"
    ADDED = "added"
    REMOVED = "removed"
    CHANGED = "changed"
    ON_CPU = "fell back to the CPU"
    DIVERGES = "first to differ"


class Port(NamedTuple):
    value: int
    slot: str  # the name that the operator gives this input
    constant: str = ""  # a short form of its data, if it is a constant


class NodeView(NamedTuple):
    id: int
    graph: int
    rank: tuple[int, ...]  # sorts producers first
    op: str
    name: str
    category: str
    inputs: tuple[Port, ...]
    outputs: tuple[int, ...]
    attributes: tuple[str, ...] = ()  # as "name = value"
    bodies: tuple[int, ...] = ()
    function: int = 0  # the body of the function that it calls
    scope: tuple[str, ...] = ()  # the exporter's module path


class ValueView(NamedTuple):
    name: str
    type: str = ""
    holds_sizes: bool = False  # part of the shape arithmetic


class GraphView(NamedTuple):
    id: int
    title: str
    owner: int  # 0 for the main graph and for functions
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]


@dataclass(frozen=True)
class ViewUpdate:
    """What changed since the view before; None is gone. Number 0 stands alone."""

    number: int
    main: int
    nodes: Mapping[int, NodeView | None]
    values: Mapping[int, ValueView | None]
    graphs: Mapping[int, GraphView | None]


def _merged(old: Mapping[int, T], changes: Mapping[int, T | None]) -> Mapping[int, T]:
    if not changes:
        return old
    new = dict(old)
    for key, item in changes.items():
        if item is None:
            new.pop(key, None)
        else:
            new[key] = item
    return new


@dataclass(frozen=True)
class View:
    number: int = -1
    main: int = 0
    nodes: Mapping[int, NodeView] = field(default_factory=dict)
    values: Mapping[int, ValueView] = field(default_factory=dict)
    graphs: Mapping[int, GraphView] = field(default_factory=dict)

    def updated(self, update: ViewUpdate) -> View:
        base = self if update.number else View()
        return View(
            update.number,
            update.main,
            _merged(base.nodes, update.nodes),
            _merged(base.values, update.values),
            _merged(base.graphs, update.graphs),
        )

    def enclosing(self, node: int) -> list[int]:
        """The graphs around a node, innermost first."""
        graphs = []
        while node in self.nodes:
            graphs.append(self.nodes[node].graph)
            node = self.graphs[graphs[-1]].owner
        return graphs


class Region(NamedTuple):
    label: str
    nodes: tuple[int, ...]


@dataclass(frozen=True)
class Highlight:
    title: str = ""
    roles: Mapping[int, Role] = field(default_factory=dict)  # of nodes, values and graphs
    regions: tuple[Region, ...] = ()
    focus: tuple[int, ...] = ()  # the nodes that the view should go to
    heat: Mapping[int, float] = field(default_factory=dict)  # each node's share of the time
