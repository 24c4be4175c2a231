"""An index of the values from which each symbolic size can be read."""

from __future__ import annotations

from collections.abc import Hashable

from foldlight_passes.model.graph import Graph, Node, Rank, Value
from foldlight_passes.model.tensor import INT64
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.shapes.fact import Fact


def holds_symbols(fact: Fact) -> bool:
    """Tell whether the elements of a value are known, and some of them only as symbols."""
    return bool(fact.elements) and fact.ints is None


def _made_at(value: Value) -> Rank:
    """Give the place of a value in the order of the nodes. An input comes before all of them."""
    return value.producer.rank if value.producer else ()


class Index:
    """Values by a key, in one list for each graph. `SizeSources` owns three of these."""

    def __init__(self) -> None:
        self._values: dict[tuple[Graph, Hashable], list[Value]] = {}

    def add(self, key: Hashable, value: Value) -> None:
        """Add a value. Values must be added in the order in which the model computes them."""
        self._values.setdefault((value.graph, key), []).append(value)

    def earliest(self, key: Hashable, reader: Node, most: int) -> list[Value]:
        """List the first few values under this key that the node could read."""
        found: list[Value] = []
        for graph in reader.graph.scopes():
            values = self._values.get((graph, key), [])
            count = 0
            while count < min(most, len(values)) and _made_at(values[count]) < reader.rank:
                if values[count].alive:
                    count += 1
                else:  # a rewrite has removed it since the index was made
                    del values[count]
            found += values[:count]
        return sorted(found, key=_made_at)[:most]


class SizeSources:
    """Where each symbolic size can be read. `Facts.shared` keeps one for each sweep."""

    def __init__(self, facts: Facts) -> None:
        self.by_fact = Index()  # values that hold symbols, by all that is known of them
        self.by_element = Index()  # vectors of sizes, by each of their elements
        self.by_length = Index()  # tensors, by each symbolic length in their shape
        graph = facts.model.graph
        for value in graph.inputs:
            self._add(value, facts[value])
        for node in graph.walk():
            for value in node.results:
                self._add(value, facts[value])

    def _add(self, value: Value, fact: Fact) -> None:
        if holds_symbols(fact):
            self.by_fact.add(fact, value)
            if fact.dtype == INT64 and fact.rank == 1:
                for element in set(fact.elements or ()):
                    self.by_element.add(element, value)
        for length in set(fact.shape or ()):
            if not isinstance(length, int):
                self.by_length.add(length, value)
