"""Decides which values one sweep of constant folding stores, and computes them.

1. `subgraph` finds the nodes that could be folded.
2. `frontier` chooses which of their results to store, within the growth limit.
3. `evaluation` computes those results with onnxruntime.

A node that fails to evaluate is not foldable after all, and that moves the frontier. So the three
are repeated until nothing new fails.
"""

from __future__ import annotations

from foldlight_passes.data.causes import Cause
from foldlight_passes.model.graph import Node
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.rule import Refusal
from foldlight_passes.rules.fold_constants.evaluation import Evaluation
from foldlight_passes.rules.fold_constants.frontier import Frontier
from foldlight_passes.rules.fold_constants.subgraph import FoldableSubgraph, is_known, own_refusal
from foldlight_passes.support.wording import listing


class Plan:
    """What folds and what does not, with the reasons. `Facts.shared` keeps one for each sweep."""

    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        nodes = list(facts.model.nodes())
        known = {node for node in nodes if is_known(node, facts)}
        evaluation = Evaluation(facts, known)
        while True:
            failures_before = len(evaluation.failures)
            subgraph = FoldableSubgraph(facts, nodes, known, evaluation.failures)
            frontier = Frontier(facts, subgraph, evaluation)
            if len(evaluation.failures) == failures_before:
                break
        self.subgraph = subgraph
        self.foldable = subgraph.foldable
        self.refusals = subgraph.refusals
        self.stored = frontier.stored
        self.growths = frontier.growths

    def obstacle(self, node: Node) -> Refusal | None:
        """Say what stops the node itself from being folded, whatever its inputs are."""
        return self.refusals.get(node) or own_refusal(node, self._facts)

    def refusal(self, node: Node) -> Refusal:
        """Say why the node is not folded: its own obstacle, or else the inputs that it lacks."""
        if refusal := self.obstacle(node):
            return refusal
        missing = [value for value in node.needs() if not self.subgraph.has_data(value)]
        verb = "is not a constant" if len(missing) == 1 else "are not constants"
        return Refusal(Cause.NOT_CONSTANT, f"{listing(map(str, missing))} {verb}", missing)
