"""Why two nodes were not merged, fused or grouped, in the words of the rules themselves."""

from __future__ import annotations

from typing import NamedTuple

from foldlight_passes.data.causes import Cause
from foldlight_passes.data.reports import Row
from foldlight_passes.model.graph import Node, by_rank
from foldlight_passes.rewrite.driver import Driver
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.rule import Refusal, Rewrite
from foldlight_passes.rules import FUSE_PATTERNS
from foldlight_passes.rules.fuse_groups.grouping import Grouping
from foldlight_passes.rules.fuse_groups.kinds import kind_of
from foldlight_passes.rules.merge_duplicates import why_apart

_MOST_PATTERN_ENDS = 24


def explain_pair(one: Node, other: Node, driver: Driver, facts: Facts) -> list[Row]:
    """Give a row for each pass that could join the two nodes."""
    first, second = sorted((one, other), key=by_rank)
    rows = []
    if first.kind == second.kind:
        rows.append(_merge_row(first, second, facts))
    if first.graph is second.graph:
        rows.append(_pattern_row(first, second, driver, facts))
        rows.append(_group_row(first, second, facts))
    else:
        text = (
            "Not fused: they lie in different graphs, and nothing fuses across the edge of a body."
        )
        rows.append(Row("fuse-patterns, fuse-groups", text))
    return rows


def blocker_id(refusal: Refusal) -> int:
    """Give the id of the first node or value that a refusal blames, or 0."""
    return next((blocker.id for blocker in refusal.blockers if blocker), 0)


def _merge_row(first: Node, second: Node, facts: Facts) -> Row:
    refusal = why_apart(first, second, facts)
    if refusal is None:
        return Row("merge-duplicates", "They compute the same, and will merge.")
    return Row("merge-duplicates", f"Not merged: {refusal.message}.", blocker_id(refusal))


class _Miss(NamedTuple):
    """A pattern that covers both nodes, and refuses."""

    rule: str
    refusal: Refusal

    @property
    def nearness(self) -> tuple[bool, int]:
        """A pattern that matched whole and failed a condition is nearer than one that broke off."""
        return self.refusal.code != Cause.MISMATCH, len(self.refusal.matched)


def _pattern_row(first: Node, second: Node, driver: Driver, facts: Facts) -> Row:
    misses = []
    for end in _pattern_ends(second):
        for rule in FUSE_PATTERNS.rules_for(end.kind):
            outcome = driver.consult(FUSE_PATTERNS, rule, end, facts)
            if outcome is None or first not in outcome.matched or second not in outcome.matched:
                continue
            if isinstance(outcome, Rewrite):
                return Row("fuse-patterns", f"They will fuse, by {rule.name}: {outcome.summary}")
            misses.append(_Miss(rule.name, outcome))
    if not misses:
        text = f"Not fused: no pattern has a {first.op} that leads to a {second.op} in this way."
        return Row("fuse-patterns", text)
    nearest = max(misses, key=lambda miss: miss.nearness)
    text = f"Not fused: the nearest pattern is {nearest.rule}, but {nearest.refusal.message}."
    return Row("fuse-patterns", text, blocker_id(nearest.refusal))


def _pattern_ends(node: Node) -> list[Node]:
    """List the node and the nearest ones after it. A pattern is matched from its last node."""
    ends = [node]
    for end in ends:  # the list grows, which makes this a breadth-first search
        for value in end.results:
            ends += [
                user for user in value.users() if user in node.graph.nodes and user not in ends
            ]
        if len(ends) >= _MOST_PATTERN_ENDS:
            break
    return ends[:_MOST_PATTERN_ENDS]


def _group_row(first: Node, second: Node, facts: Facts) -> Row:
    grouping = facts.shared(Grouping, first.graph)
    kinds = f"{first.op} is {kind_of(first)} and {second.op} is {kind_of(second)}"
    if grouping.last[first] is grouping.last[second]:
        return Row("fuse-groups", f"They will be in one group: {kinds}.")
    end = min(grouping.last[first], grouping.last[second], key=by_rank)
    refusal = grouping.refusals.get(end)
    if refusal is None:
        return Row("fuse-groups", f"Not grouped: {kinds}.")
    text = f"Not grouped: {kinds}. The group that ends at {end} stops there: {refusal.message}."
    return Row("fuse-groups", text, blocker_id(refusal))
