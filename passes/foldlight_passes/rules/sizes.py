"""Rules on the small integer tensors that hold sizes, whose elements are known as symbols."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby

import numpy as np

from foldlight_passes.model.graph import Node, Value
from foldlight_passes.model.shapes.dims import Dim
from foldlight_passes.model.shapes.fact import Fact, Shape, all_ints
from foldlight_passes.model.tensor import INT64
from foldlight_passes.rewrite.build import ints, op
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.rule import NO_MATCH, Outcome, replace, rule
from foldlight_passes.rules.counting import gain


class _Sources:
    """Where each symbolic size is at hand, earliest first."""

    def __init__(self, facts: Facts) -> None:
        self.equal: dict[Fact, list[Value]] = {}
        self.holding: dict[Dim, list[Value]] = {}  # vectors with it as an element
        self.shaped: dict[Dim, list[Value]] = {}  # tensors with it as a length
        graph = facts.model.graph
        for value in (*graph.inputs, *(v for node in graph.walk() for v in node.results)):
            fact = facts[value]
            if fact.elements and fact.ints is None:
                self.equal.setdefault(fact, []).append(value)
                for dim in set(fact.elements) if fact.dtype == INT64 and fact.rank == 1 else ():
                    self.holding.setdefault(dim, []).append(value)
            for dim in set(fact.shape or ()):
                if not isinstance(dim, int):
                    self.shaped.setdefault(dim, []).append(value)


def _available(candidates: list[Value], node: Node, most: int = 6) -> Iterator[Value]:
    for value in candidates:
        if not most or (value.producer and value.producer.rank >= node.rank):
            return
        if value.alive and value.visible_from(node.graph):
            most -= 1
            yield value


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
    earlier = next(_available(facts.shared(_Sources).equal.get(fact, []), node), None)
    if earlier is None:
        return NO_MATCH
    return replace(node, earlier, f"{node} computes {_shown(fact)}, which {earlier} holds already.")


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

    for vector in _available(sources.holding.get(first, []), node):
        yield from picked(vector, facts[vector].elements or ())
    for tensor in _available(sources.shaped.get(first, []), node, 3):
        shape = facts[tensor].shape or ()
        yield from picked(op.Shape(tensor), shape)
        for start in range(len(shape)) if node.opset >= 15 and not scalar else ():
            if shape[start : start + len(wanted)] == wanted:
                yield op.Shape(tensor, start=start, end=start + len(wanted))
