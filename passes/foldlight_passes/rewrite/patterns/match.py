"""What a pattern has found."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from foldlight_passes.model.graph import Node, Value
from foldlight_passes.rewrite.patterns.language import Op, Shaped
from foldlight_passes.shapes.dims import Dim


class AttributeCondition(NamedTuple):
    """A matched node whose attributes must be as the pattern states."""

    pattern: Op
    node: Node


class ShapeCondition(NamedTuple):
    """A matched value whose shape must be as the pattern states."""

    pattern: Shaped
    value: Value


Condition = AttributeCondition | ShapeCondition


class Fault(NamedTuple):
    """Where a graph differs from a pattern. Most are never shown, so the text is made on demand."""

    value: Value | None
    describe: Callable[[], str]
    is_node: bool = False  # a whole node is wrong, and not just one of its inputs


@dataclass(slots=True)
class Match:
    """The parts of the graph that a pattern has matched, by the names that it gave them.

    The search extends a copy and never the match itself, so it can go back and try another way.
    """

    values: dict[str, Value] = field(default_factory=dict)
    nodes: tuple[Node, ...] = ()  # in the order in which they were reached, so the root is first
    conditions: tuple[Condition, ...] = ()
    fault: Fault | None = None  # the one difference that a search for a near miss has let pass
    # What the conditions capture, once they are checked.
    attributes: dict[str, Any] = field(default_factory=dict)
    dimensions: dict[str, Dim] = field(default_factory=dict)

    def __getitem__(self, name: str) -> Value:
        return self.values[name]

    def get(self, name: str) -> Value | None:
        """Give the value with this name, or None if that part of the pattern was not used."""
        return self.values.get(name)

    def node(self, name: str) -> Node:
        """Give the node that makes the value with this name."""
        node = self.values[name].producer
        assert node is not None
        return node

    @property
    def root(self) -> Node:
        """The node that makes the value which the whole pattern describes."""
        return self.nodes[0]

    def with_value(self, name: str, value: Value) -> Match:
        return Match({**self.values, name: value}, self.nodes, self.conditions, self.fault)

    def with_node(self, node: Node) -> Match:
        return Match(self.values, (*self.nodes, node), self.conditions, self.fault)

    def with_condition(self, condition: Condition) -> Match:
        return Match(self.values, self.nodes, (*self.conditions, condition), self.fault)

    def with_fault(self, fault: Fault) -> Match:
        return Match(self.values, self.nodes, self.conditions, fault)

    @property
    def likeness(self) -> float:
        """Count the right nodes. A wrong input counts against it less than a wrong node does."""
        if self.fault is None:
            return len(self.nodes) + 0.5
        return len(self.nodes) - self.fault.is_node
