"""Chooses which foldable values to store, so that the model stays within its growth limit.

At first the frontier is every foldable node that a node outside the subgraph needs. The folds that
add the fewest bytes go first. If one does not fit, the frontier retreats to that node's inputs:

    Expand(Sqrt(c), huge)        is too large to store, so only Sqrt(c) is folded
"""

from __future__ import annotations

import heapq
from collections import Counter
from typing import NamedTuple

from foldlight_passes.data.causes import Cause
from foldlight_passes.model.graph import EXIT, Node, Value
from foldlight_passes.model.tensor import Tensor
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.rule import Refusal
from foldlight_passes.rules.fold_constants.evaluation import Evaluation, Unfoldable
from foldlight_passes.rules.fold_constants.sharing import groups_that_share_data
from foldlight_passes.rules.fold_constants.subgraph import FoldableSubgraph
from foldlight_passes.support.wording import format_bytes

_NEARLY_ALL = 0.95  # with this share of the limit left, a message names only the limit


class _Offer(NamedTuple):
    """Nodes that wait to be folded together. The first two fields order the queue."""

    growth: int
    first_id: int
    nodes: list[Node]


class _Effect(NamedTuple):
    """What folding some nodes would do to the model."""

    growth: int  # the bytes that it stores, minus those that it frees
    lost_uses: Counter[Value]  # for each value, how many of its readers are removed
    removed: set[Node]


class Frontier:
    """The folds that one attempt of a `Plan` has chosen. Making it does all the work."""

    def __init__(self, facts: Facts, subgraph: FoldableSubgraph, evaluation: Evaluation) -> None:
        self._facts = facts
        self._subgraph = subgraph
        self._evaluation = evaluation
        self.stored: dict[Value, Tensor] = {}
        self.growths: dict[Node, int] = {}  # the bytes that each fold which does not fit would add

        model = facts.model
        self._limit = model.options.growth_limit(model.original_bytes)
        self._room = self._limit - model.growth
        # The effects of the folds that are chosen so far.
        self._lost_uses: Counter[Value] = Counter()
        self._removed: set[Node] = set()

        self._candidates = [node for node in subgraph.nodes if self._is_on_first_frontier(node)]
        self._offered: set[Node] = set()
        self._queue: list[_Offer] = []  # a heap
        while self._candidates or self._queue:
            if self._candidates:
                self._offer_candidates()
            else:
                self._decide(heapq.heappop(self._queue).nodes)

    def _is_on_first_frontier(self, node: Node) -> bool:
        foldable = self._subgraph.foldable
        if node not in foldable:
            return False
        for value in node.results:
            if any(user.kind == EXIT or user not in foldable for user in value.uses):
                return True
        return False

    def _offer_candidates(self) -> None:
        candidates = sorted(set(self._candidates), key=lambda node: node.id)
        self._candidates = []
        for group in groups_that_share_data(candidates, self._subgraph.known, self._facts):
            self._offer(group)

    def _offer(self, group: list[Node]) -> None:
        self._offered.update(group)
        storable = []
        for node in group:
            try:
                refusal = self._not_a_tensor(node)
            except Unfoldable:
                continue  # the plan starts again without this node
            if refusal:
                self._retreat_from(node, refusal)
            else:
                storable.append(node)
        if storable:
            offer = _Offer(self._effect_of(storable).growth, storable[0].id, storable)
            heapq.heappush(self._queue, offer)

    def _not_a_tensor(self, node: Node) -> Refusal | None:
        """Refuse a result that cannot be stored. One of unknown size is computed to find out."""
        for value in node.results:
            fact = self._facts[value]
            if not value.uses or fact.nbytes is not None:
                continue
            if fact.container or not isinstance(self._evaluation.compute(value), Tensor):
                kind = str(fact) if fact.container else "sequence"
                reason = f"its result is of the type {kind}, and only tensors can be stored"
                return Refusal(Cause.NON_TENSOR, reason)
        return None

    def _decide(self, group: list[Node]) -> None:
        """Fold a group if it fits. If not, try each of its nodes alone, and then their inputs."""
        effect = self._effect_of(group)  # earlier folds may have changed it since the offer
        if effect.growth <= max(self._room, 0):
            self._room -= effect.growth
            self._lost_uses.update(effect.lost_uses)
            self._removed |= effect.removed
            for node in group:
                self.stored.update(self._evaluation.results_to_store(node))
        elif len(group) > 1:
            for node in group:
                self._offer([node])
        else:
            node = group[0]
            self.growths[node] = effect.growth
            self._retreat_from(node, self._too_large(node, effect.growth))

    def _retreat_from(self, node: Node, refusal: Refusal) -> None:
        self._subgraph.refusals[node] = refusal
        for value in node.needs():
            source = value.producer
            if source in self._subgraph.foldable and source not in self._offered:
                self._candidates.append(source)

    def _effect_of(self, group: list[Node]) -> _Effect:
        """Walk upstream from the group, through all that only the folded nodes need."""
        growth = 0
        for node in group:
            growth += sum(self._evaluation.size(value) for value in node.results if value.uses)
        lost_uses: Counter[Value] = Counter()
        removed = set(group)

        def is_unused(value: Value) -> bool:
            return len(value.uses) <= lost_uses[value] + self._lost_uses[value]

        waiting = list(group)
        while waiting:
            node = waiting.pop()
            for reader in (node, *node.nested()):
                lost_uses.update(set(reader.operands))
            for value in dict.fromkeys(node.needs()):
                if value.tensor and is_unused(value):
                    growth -= value.tensor.nbytes
                source = value.producer
                if source is None or source in removed or source in self._removed:
                    continue
                if all(map(is_unused, source.results)):
                    removed.add(source)
                    waiting.append(source)
        return _Effect(growth, lost_uses, removed)

    def _too_large(self, node: Node, growth: int) -> Refusal:
        reason = f"storing its result would add {format_bytes(growth)}"
        if weight := self._weight_stored_twice(node, growth):
            reason += f", since {weight} is needed elsewhere and would be stored twice"
        limit = format_bytes(self._limit)
        if self._room < _NEARLY_ALL * self._limit:
            reason += f"; {format_bytes(max(self._room, 0))} of the {limit} allowed is left"
        else:
            reason += f"; the limit is {limit}"
        return Refusal(Cause.TOO_LARGE, reason)

    def _weight_stored_twice(self, node: Node, growth: int) -> Value | None:
        """Find a shared constant behind the node that accounts for most of the growth."""
        for part in self._subgraph.cone(node):
            for value in part.operands:
                is_shared = value.tensor is not None and len(value.uses) > 1
                if is_shared and self._evaluation.size(value) >= growth / 2:
                    return value
        return None
