"""Finds the nodes whose results are the same in every run."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from foldlight_passes.data.causes import Cause
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.rule import Refusal
from foldlight_passes.rewrite.safeguards import needed_by_name
from foldlight_passes.rules.helpers.evaluability import (
    barrier,
    fold_rounds_differently,
    unpredictable,
)


def is_known(node: Node, facts: Facts) -> bool:
    """Tell whether shape inference has found every element of the node's results.

    Such a node folds without being run, even if its inputs are not constant: Shape(x), for example.
    """
    if node.bodies or not node.results:
        return False
    return all(facts[value].ints is not None for value in node.results)


def own_refusal(node: Node, facts: Facts) -> Refusal | None:
    """Refuse a node that must stay in the model, whatever its inputs are."""
    model = facts.model
    if node.id in model.options.protected:
        return Refusal(Cause.PROTECTED, model.options.protection(node.id, "it"), [node])
    if model.referrers:
        constants = [value for value in node.operands if value.tensor]
        names = [value.name for value in (*node.results, *constants)]
        if refusal := needed_by_name(names, model):
            return refusal
    return unpredictable(node, facts)


class FoldableSubgraph:
    """The nodes that could be folded if size did not matter. A `Plan` owns it.

    It visits the nodes with producers first, so one pass over them finds all.
    """

    def __init__(
        self,
        facts: Facts,
        nodes: Sequence[Node],
        known: set[Node],
        failures: Mapping[Node, Refusal],
    ) -> None:
        self._facts = facts
        self.nodes = nodes  # all those of the model
        self.known = known  # see `is_known`
        self.foldable: set[Node] = set()
        self.inexact: set[Node] = set()  # foldable, but perhaps to other bits than a run gives
        # For nodes that have the data they need. `Frontier` adds those that it cannot store.
        self.refusals = dict(failures)
        for node in nodes:
            if node not in failures:
                self._classify(node)

    def has_data(self, value: Value) -> bool:
        return value.tensor is not None or value.producer in self.foldable

    def _classify(self, node: Node) -> None:
        must_run = node not in self.known
        if must_run and not all(map(self.has_data, node.needs())):
            return
        refusal = own_refusal(node, self._facts)
        if must_run and refusal is None:
            refusal = barrier(node, self._facts)
        if refusal:
            self.refusals[node] = refusal
            return
        self.foldable.add(node)
        if must_run and self._is_inexact(node):
            self.inexact.add(node)

    def _is_inexact(self, node: Node) -> bool:
        if fold_rounds_differently(node, self._facts):
            return True
        return any(value.producer in self.inexact for value in node.needs())

    def cone(self, node: Node) -> list[Node]:
        """List the node, and the foldable nodes behind it that are not refused."""
        found = {node: None}  # a set that keeps its order
        waiting = [node]
        while waiting:
            for value in waiting.pop().needs():
                source = value.producer
                if source in self.foldable and source not in found and source not in self.refusals:
                    found[source] = None
                    waiting.append(source)
        return list(found)

    def follows_from_shapes(self, node: Node) -> bool:
        """Tell whether folding the node rests on a known shape, and not only on constants."""
        return any(self._reads_a_shape(part) for part in self.cone(node) if part in self.known)

    def _reads_a_shape(self, node: Node) -> bool:
        if node.kind in ("Shape", "Size"):
            return any(value.tensor is None for value in node.operands)
        return not all(map(self.has_data, node.operands))
