"""Turns fusions into rules, and decides between matches that overlap.

A node can be part of only one fusion, and a small match must not take it from a large one: the
Mul of a spelled-out Gelu is also a factor that could move into some weights. So each sweep first
tries every fusion at every node. The largest match wins, and those that overlap it are refused.
Between matches of one size, the earlier node wins, and then the fusion that is listed first.

A pattern that onnxruntime would fuse by itself stays whole, even if our target has no operator for
it. A node that another fusion saved there would cost several kernels at run time.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from types import ModuleType
from typing import NamedTuple

from foldlight_passes.data.causes import Cause
from foldlight_passes.model.graph import Node
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.patterns.fusion import Fusion
from foldlight_passes.rewrite.rule import Outcome, Refusal, Rule
from foldlight_passes.support.errors import Cancelled


def fusions_in(*modules: ModuleType) -> list[Fusion]:
    """List the fusions that these modules define, in order."""
    items = (item for module in modules for item in vars(module).values())
    return [item for item in items if isinstance(item, Fusion)]


def competing_rules(fusions: Sequence[Fusion]) -> tuple[Rule, ...]:
    """Make a rule of each fusion. A rule applies only where its match wins against the others."""
    competitors = _Competitors(fusions)
    return tuple(
        Rule(
            name=fusion.name,
            kinds=fusion.pattern.kinds or frozenset(),
            function=partial(competitors.answer, fusion),
            doc=fusion.doc,
            near_miss=fusion.near_miss,
        )
        for fusion in fusions
    )


class _Competitors:
    """The fusions of one pass, by the operator at their root. Their rules share this object."""

    def __init__(self, fusions: Sequence[Fusion]) -> None:
        self.by_root: dict[str, list[Fusion]] = {}
        for fusion in fusions:
            for kind in fusion.pattern.kinds or ():
                self.by_root.setdefault(kind, []).append(fusion)

    def answer(self, fusion: Fusion, node: Node, facts: Facts) -> Outcome:
        survey = facts.shared(_Survey, self)
        if (fusion, node) in survey.winners:
            # Earlier rewrites of this sweep may have changed its inputs, so it is built again.
            return fusion.attempt(node, facts)
        return survey.refusals.get((fusion, node))


class _Candidate(NamedTuple):
    """A match that could be fused if nothing overlapped it."""

    fusion: Fusion
    root: Node
    nodes: Sequence[Node]


class _Survey:
    """Which fusion may apply at which node. `Facts.shared` keeps one for each sweep."""

    def __init__(self, facts: Facts, competitors: _Competitors) -> None:
        self._facts = facts
        self.winners: set[tuple[Fusion, Node]] = set()
        self.refusals: dict[tuple[Fusion, Node], Refusal] = {}
        self._candidates: list[_Candidate] = []
        self._left_to_runtime: dict[Node, list[_Candidate]] = defaultdict(list)
        for node in facts.model.graph.walk():
            for fusion in competitors.by_root.get(node.kind, ()):
                if fusion.could_start_at(node):
                    self._try(fusion, node)
        self._choose_winners()

    def _try(self, fusion: Fusion, node: Node) -> None:
        try:
            outcome = fusion.attempt(node, self._facts)
        except Cancelled:
            raise
        except Exception:
            # Let it fail again in its own turn, where the failure is reported under its name.
            self.winners.add((fusion, node))
            return
        if isinstance(outcome, Refusal):
            self.refusals[fusion, node] = outcome
            is_left = outcome.code is Cause.TARGET
        elif outcome is not None:
            self._candidates.append(_Candidate(fusion, node, outcome.matched))
            is_left = fusion.name in self._facts.model.options.disabled
        else:
            return
        if is_left and fusion.runtime_finds and self._facts.cautious:
            whole = _Candidate(fusion, node, outcome.matched)
            for part in whole.nodes:
                self._left_to_runtime[part].append(whole)

    def _choose_winners(self) -> None:
        taken_by: dict[Node, Fusion] = {}
        largest_first = sorted(self._candidates, key=lambda candidate: -len(candidate.nodes))
        for fusion, root, nodes in largest_first:
            rivals = [taken_by[node] for node in nodes if node in taken_by]
            if rivals:
                reason = f"it overlaps a match of {rivals[0].name}, which goes first"
                self.refusals[fusion, root] = Refusal(Cause.NO_GAIN, reason, matched=nodes)
                continue
            if harmed := self._taken_apart_by(fusion, nodes):
                reason = (
                    f"it would take apart a match of {harmed.fusion.name}, which onnxruntime fuses "
                    "by itself"
                )
                self.refusals[fusion, root] = Refusal(Cause.SLOWER, reason, [harmed.root], nodes)
                continue
            self.winners.add((fusion, root))
            if self._is_allowed(fusion, nodes):
                for node in nodes:
                    taken_by[node] = fusion

    def _taken_apart_by(self, fusion: Fusion, nodes: Sequence[Node]) -> _Candidate | None:
        """Only a match across the edge of a pattern does harm, not one within it or around it."""
        taken = set(nodes)
        for node in nodes:
            for whole in self._left_to_runtime.get(node, ()):
                is_nested = taken.issubset(whole.nodes) or taken.issuperset(whole.nodes)
                if whole.fusion is not fusion and not is_nested:
                    return whole
        return None

    def _is_allowed(self, fusion: Fusion, nodes: Sequence[Node]) -> bool:
        """The driver refuses a match that the options forbid, so it must not block any other."""
        options = self._facts.model.options
        if fusion.name in options.disabled:
            return False
        return not any(node.id in options.protected for node in nodes)
