"""Why two nodes were not merged, fused or grouped, in the words of the rules themselves."""

from __future__ import annotations

from foldlight_passes.data.reports import Row
from foldlight_passes.model.graph import Node, by_rank
from foldlight_passes.rewrite.driver import Driver
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.rule import Refusal, Rewrite
from foldlight_passes.rules import FUSE_PATTERNS
from foldlight_passes.rules.fuse_groups.grouping import Grouping
from foldlight_passes.rules.fuse_groups.kinds import kind_of
from foldlight_passes.rules.merge_duplicates import why_apart

_REACH = 24  # nodes after the pair that a pattern over both may end at


def explain_pair(a: Node, b: Node, driver: Driver, facts: Facts) -> list[Row]:
    first, second = sorted((a, b), key=by_rank)
    rows = []
    if first.kind == second.kind:
        refusal = why_apart(first, second, facts)
        text = (
            f"Not merged: {refusal.message}."
            if refusal
            else "They compute the same, and will merge."
        )
        rows.append(Row("merge-duplicates", text, _blocker(refusal)))
    if first.graph is not second.graph:
        return [
            *rows,
            Row(
                "fuse-patterns, fuse-groups",
                (
                    "Not fused: they lie in different graphs, and nothing fuses across the edge "
                    "of a body."
                ),
            ),
        ]
    return [*rows, _pattern(first, second, driver, facts), _group(first, second, facts)]


def _blocker(refusal: Refusal | None) -> int:
    return next((item.id for item in (refusal.blockers if refusal else ()) if item), 0)


def _pattern(first: Node, second: Node, driver: Driver, facts: Facts) -> Row:
    ends = [second]
    for end in ends:
        later = (
            u for v in end.results for u in v.users() if u not in ends and u in end.graph.nodes
        )
        ends += list(later)[: max(_REACH - len(ends), 0)]
    misses: list[tuple[str, Refusal]] = []
    for end in ends:
        for rule in FUSE_PATTERNS.rules_for(end.kind):
            outcome = driver.consult(FUSE_PATTERNS, rule, end, facts)
            if outcome is None or not {first, second} <= set(outcome.matched):
                continue
            if isinstance(outcome, Rewrite):
                return Row("fuse-patterns", f"They will fuse, by {rule.name}: {outcome.summary}")
            misses.append((rule.name, outcome))
    if not misses:
        return Row(
            "fuse-patterns",
            f"Not fused: no pattern has a {first.op} that leads to a {second.op} in this way.",
        )
    # A pattern that matched whole and failed a condition is nearer than one that broke off.
    name, refusal = max(misses, key=lambda miss: (miss[1].code != "mismatch", len(miss[1].matched)))
    return Row(
        "fuse-patterns",
        f"Not fused: the nearest pattern is {name}, but {refusal.message}.",
        _blocker(refusal),
    )


def _group(first: Node, second: Node, facts: Facts) -> Row:
    grouping = facts.shared(Grouping, first.graph)
    last, kinds = (
        grouping.last[first],
        f"{first.op} is {kind_of(first)} and {second.op} is {kind_of(second)}",
    )
    if last is grouping.last[second]:
        return Row("fuse-groups", f"They will be in one group: {kinds}.")
    last = min(last, grouping.last[second], key=by_rank)
    refusal = grouping.refusals.get(last)
    why = f"The group that ends at {last} stops there: {refusal.message}." if refusal else ""
    return Row("fuse-groups", f"Not grouped: {kinds}. {why}".strip(), _blocker(refusal))
