"""Rules on the small integer tensors that hold sizes, whose elements are known as symbols."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from itertools import groupby

import numpy as np

from foldlight_passes.model.graph import Graph, Node, Rank, Value
from foldlight_passes.model.tensor import INT64
from foldlight_passes.rewrite.build import ints, op
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.rule import NO_MATCH, Outcome, replace, rule
from foldlight_passes.rules.helpers.counting import gain
from foldlight_passes.shapes.fact import Fact, Shape, all_ints


class _Shelf:
    """Values filed under a key, by graph, so that a search passes none that it cannot use."""

    def __init__(self) -> None:
        self._values: dict[tuple[Graph, Hashable], list[Value]] = {}

    def add(self, key: Hashable, value: Value) -> None:
        self._values.setdefault((value.graph, key), []).append(value)

    def earliest(self, key: Hashable, node: Node, most: int) -> list[Value]:
        """Those that the node could read."""
        found: list[Value] = []
        for graph in node.graph.scopes():
            values, kept = self._values.get((graph, key), []), 0
            while kept < min(most, len(values)) and _made_at(values[kept]) < node.rank:
                if values[kept].alive:
                    kept += 1
                else:
                    del values[kept]
            found += values[:kept]
        return sorted(found, key=_made_at)[:most]


def _made_at(value: Value) -> Rank:
    return value.producer.rank if value.producer else ()


class _Sources:
    """Where each symbolic size is at hand."""

    def __init__(self, facts: Facts) -> None:
        self.equal = _Shelf()
        self.holding = _Shelf()  # vectors with it as an element
        self.shaped = _Shelf()  # tensors with it as a length
        graph = facts.model.graph
        for value in (*graph.inputs, *(v for node in graph.walk() for v in node.results)):
            fact = facts[value]
            if fact.elements and fact.ints is None:
                self.equal.add(fact, value)
                for dim in set(fact.elements) if fact.dtype == INT64 and fact.rank == 1 else ():
                    self.holding.add(dim, value)
            for dim in set(fact.shape or ()):
                if not isinstance(dim, int):
                    self.shaped.add(dim, value)


def _shown(fact: Fact) -> str:
    text = ", ".join(map(str, fact.elements or ()))
    return text if fact.rank == 0 else f"[{text}]"


@rule()
def share_sizes(node: Node, facts: Facts) -> Outcome:
    """Two computations that give the same symbolic sizes are one, however they get there."""
    if len(node.outputs) != 1 or not node.output.uses:
        return NO_MATCH
    fact = facts[node.output]
    if not fact.elements or fact.ints is not None:
        return NO_MATCH
    for earlier in facts.shared(_Sources).equal.earliest(fact, node, 1):
        summary = f"{node} computes {_shown(fact)}, which {earlier} holds already."
        return replace(node, earlier, summary)
    return NO_MATCH


@rule("Shape", "Gather", "Slice", "Concat", "Unsqueeze", "Squeeze", "Reshape", "Cast", "Where")
def read_sizes_directly(node: Node, facts: Facts) -> Outcome:
    """Sizes that are picked from shapes and put together again are read in fewer steps."""
    fact = facts[node.output]
    if fact.dtype != INT64 or fact.rank not in (0, 1) or not fact.elements or fact.ints is not None:
        return NO_MATCH
    ways = list(_ways(fact.elements, fact.rank == 0, node, facts))
    runs = [tuple(run) for _, run in groupby(fact.elements, lambda dim: isinstance(dim, int))]
    if len(runs) > 1:
        parts = [
            ints(run) if all_ints(run) else _best(node, list(_ways(run, False, node, facts)))
            for run in runs
        ]
        ways += [op.Concat(*parts, axis=0)] if all(parts) else []
    best = _best(node, ways)
    if best is None or gain([node], [best]) <= 0:
        return NO_MATCH
    return replace(node, best, f"{node} computes {_shown(fact)}, which takes fewer nodes to read.")


def _best(node: Node, ways: list[Value]) -> Value | None:
    return max(ways, key=lambda way: gain([node], [way]), default=None)


def _ways(wanted: Shape, scalar: bool, node: Node, facts: Facts) -> Iterator[Value]:
    """Values, old or new, that hold these elements."""
    sources = facts.shared(_Sources)
    first = next(dim for dim in wanted if not isinstance(dim, int))

    def picked(vector: Value, elements: Shape) -> Iterator[Value]:
        if elements == wanted and not scalar:
            yield vector
        elif set(wanted) <= set(elements):
            places = np.array([elements.index(dim) for dim in wanted], np.int64)
            yield op.Gather(vector, places[0] if scalar else places, axis=0)

    for vector in sources.holding.earliest(first, node, 6):
        yield from picked(vector, facts[vector].elements or ())
    for tensor in sources.shaped.earliest(first, node, 3):
        shape = facts[tensor].shape or ()
        yield from picked(op.Shape(tensor), shape)
        for start in range(len(shape)) if node.opset >= 15 and not scalar else ():
            if shape[start : start + len(wanted)] == wanted:
                yield op.Shape(tensor, start=start, end=start + len(wanted))
