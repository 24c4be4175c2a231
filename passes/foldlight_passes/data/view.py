"""Frozen snapshots of a model, for drawing. They are plain data, and need no onnx.

The engine makes them (present/snapshots.py), and the window and the viewer read them. Nodes,
values and graphs share one space of ids, in which 0 means "none".
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple, TypeVar

T = TypeVar("T")

_ID_BITS = 32  # no id of a model needs more


def member_id(call: int, item: int) -> int:
    """Give the id that a part of a fused group's function has inside one call of it."""
    return call << _ID_BITS | item


def call_of(key: int) -> int:
    """Give the fused group that an id from `member_id` lies in, or 0 for any other id."""
    return max(key >> _ID_BITS, 0)


class Role(StrEnum):
    """Why something is highlighted, in the words of the legend."""

    MATCH = "will be rewritten"
    FOLDABLE = "foldable"
    FRONTIER = "frontier, to be stored"
    TAKEN = "taken branch"
    DEAD_BRANCH = "dead branch"
    DEAD = "will be removed"
    SKIPPED = "skipped"
    GROUP = "fused group"
    NEW = "new"
    FOLDED = "folded constant"
    INLINED = "newly inlined"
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
    STAYS = "stays in float32"


class Category(StrEnum):
    """The family that a node belongs to. Each theme has a colour of the same name."""

    MATH = "math"
    LAYER = "layer"
    ACTIVATION = "activation"
    REDUCTION = "reduction"
    SHAPE = "shape"
    MOVEMENT = "movement"
    CONTROL = "control"
    NORMALIZATION = "normalization"
    QUANTIZATION = "quantization"
    FUNCTION = "function"  # a call of one of the model's functions
    GROUP = "group"  # a call of a function that a fusion made
    OTHER = "other"


class ConstantView(NamedTuple):
    """A constant in a few characters: its elements if they are few, or else its shape."""

    text: str
    shows_elements: bool = False

    @property
    def label(self) -> str:
        """The text to write after a name, as in `alpha = 0.5` and `weight [64×3]`."""
        return f"= {self.text}" if self.shows_elements else self.text


class TypeView(NamedTuple):
    """The type of a value, as far as it is known. Its parts are already written as text."""

    element: str = ""  # of a tensor, such as "float32"
    dimensions: tuple[str, ...] | None = None  # of a tensor whose rank is known
    container: str = ""  # the whole type of a sequence, map or optional
    is_declared: bool = False  # only the file says so, and no rewrite relies on it
    elements: tuple[str, ...] = ()  # of a short vector or a scalar, if any are known; else "?"

    @property
    def text(self) -> str:
        """The whole type, such as `float32[n, 3]`. It is empty if nothing is known."""
        text = self.container or self.element
        if self.dimensions is not None:
            text += f"[{', '.join(self.dimensions)}]"
        return self.marked(text)

    @property
    def elements_text(self) -> str:
        """The known elements, such as `= [n, 3]`. It is empty if there are none."""
        if not self.elements:
            return ""
        elements = ", ".join(self.elements)
        return f"= [{elements}]" if self.dimensions else f"= {elements}"

    def marked(self, text: str) -> str:
        """Add a warning to a text about this type, if the type comes only from the file."""
        return f"{text} (declared)" if self.is_declared else text


class Port(NamedTuple):
    """One input of a node, or one input or output of a graph."""

    value: int
    slot: str  # the name that the operator gives this input; empty for a graph
    constant: ConstantView | None = None  # given if the value is a constant


class NodeView(NamedTuple):
    """One node of a View."""

    id: int
    graph: int
    rank: tuple[int, ...]  # sorting by it puts producers before their readers
    op: str
    name: str
    category: Category
    inputs: tuple[Port, ...]
    outputs: tuple[int, ...]
    attributes: tuple[str, ...] = ()  # each is written as "name = value"
    bodies: tuple[int, ...] = ()
    function: int = 0  # the graph of the function that it calls
    scope: tuple[str, ...] = ()  # the exporter's module path
    defaults: tuple[str, ...] = ()  # those of its attributes that only repeat a default


class ValueView(NamedTuple):
    """One value of a View."""

    name: str
    type: TypeView = TypeView()
    holds_sizes: bool = False  # it is part of the shape arithmetic


class GraphView(NamedTuple):
    """One graph of a View: the main graph, a function, or a body."""

    id: int
    title: str
    owner: int  # the node that holds this body; 0 for the main graph and for functions
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]


@dataclass(frozen=True)
class ViewUpdate:
    """What has changed since the view before. An id that maps to None is gone.

    The update with the number 0 holds the whole model, and replaces any earlier view.
    """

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
    """The whole model at one step. It never changes, so any thread may read it."""

    number: int = -1
    main: int = 0  # the id of the main graph
    nodes: Mapping[int, NodeView] = field(default_factory=dict)
    values: Mapping[int, ValueView] = field(default_factory=dict)
    graphs: Mapping[int, GraphView] = field(default_factory=dict)

    def updated(self, update: ViewUpdate) -> View:
        """Return the view after an update. What did not change is still the same object."""
        base = View() if update.number == 0 else self
        return View(
            number=update.number,
            main=update.main,
            nodes=_merged(base.nodes, update.nodes),
            values=_merged(base.values, update.values),
            graphs=_merged(base.graphs, update.graphs),
        )

    def name_of(self, key: int) -> str:
        """Name a node or a value. A node with no name goes by that of its first output."""
        node = self.nodes.get(key)
        if node is None:
            return self.values[key].name
        if node.name or not node.outputs:
            return node.name
        return self.values[node.outputs[0]].name

    def enclosing(self, node: int) -> list[int]:
        """List the graphs around a node, innermost first."""
        graphs = []
        while node in self.nodes:
            graph = self.nodes[node].graph
            graphs.append(graph)
            node = self.graphs[graph].owner
        return graphs


class Region(NamedTuple):
    """Nodes of a Highlight that are drawn inside one outline, such as a group to be fused."""

    label: str
    nodes: tuple[int, ...]
    values: tuple[int, ...] = ()  # those that pass between its nodes


class Dominance(NamedTuple):
    """A node's immediate post-dominator, and the paths that lead to it."""

    node: int
    dominator: int  # 0 if it has none
    between: frozenset[int] = frozenset()  # the nodes on the paths, without their two ends


class Upcoming(NamedTuple):
    """The rewrite that the next step will apply."""

    rule: str
    nodes: tuple[int, ...]  # those that it matches, with the root first; none for a function
    behind: tuple[int, ...] = ()  # those that go with it, such as the nodes behind a frontier


@dataclass(frozen=True)
class Highlight:
    """What is marked on the graph. A canvas shows one highlight at a time, with its legend."""

    title: str = ""
    roles: Mapping[int, Role] = field(default_factory=dict)  # of nodes, values and graphs
    regions: tuple[Region, ...] = ()
    focus: tuple[int, ...] = ()  # the nodes that the canvas should scroll to
    kinds: Mapping[int, str] = field(default_factory=dict)  # of nodes, such as "anchor"
    dominance: Dominance | None = None  # of the selected node
    upcoming: Upcoming | None = None

    @cached_property
    def inner_values(self) -> frozenset[int]:
        """The values that pass between the nodes of one region."""
        return frozenset(value for region in self.regions for value in region.values)
