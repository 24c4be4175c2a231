"""Which fusions a node is nearly part of, and what stands in their way.

A rule is asked only about one node of its pattern, such as the last Mul of a Gelu. So the rules
are asked about the nodes around this one, and an answer counts if its match includes this node.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from foldlight_passes.data.causes import Cause
from foldlight_passes.data.reports import Row
from foldlight_passes.model.graph import Node
from foldlight_passes.rewrite.driver import Driver
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.record import Record
from foldlight_passes.rewrite.rule import Pass, Refusal, Rule
from foldlight_passes.rules import FOLD, FUSE_ATTENTION, FUSE_PATTERNS
from foldlight_passes.rules.fuse_attention.products import PRODUCTS

_NODES_AFTER = 48
_NODES_BEFORE = 16
_MOST_ROWS = 3
_MOST_KINDS = 4  # a rule for more operators than this says little about any one
_LEAST_MATCHED = 3  # of a match that broke off


class _Miss(NamedTuple):
    rule: Rule
    refusal: Refusal


class Obstacles(NamedTuple):
    """What keeps the passes from rewriting a node that does not fold."""

    patterns: tuple[Row, ...] = ()
    refusals: tuple[Row, ...] = ()  # of the rules that are no fusions
    reasons: Mapping[Row, Refusal] = {}  # behind each row

    @property
    def nearest(self) -> str:
        """A whole match that failed a condition says more than one that broke off."""

        def distance(row: Row) -> tuple[bool, int]:
            refusal = self.reasons[row]
            return refusal.code is Cause.MISMATCH, -len(refusal.matched)

        return min(self.reasons, key=distance).text if self.reasons else ""


def obstacles(node: Node, driver: Driver, passes: Sequence[Pass]) -> Obstacles:
    """Say what is left in the way once the passes have run, since they remove many obstacles."""
    with driver.trial() as records:
        present: Node | None = node
        for record in driver.settle(passes):
            records.append(record)
            present = present and successor(present, record)
        if present is None:
            return Obstacles()
        found = _largest(_misses(present, driver))
        refused = _own_refusals(present, driver, passes)
        added = {each.id for record in records for each in record.added}
        patterns = {_row(miss, added, "Not fused"): miss.refusal for miss in found}
        refusals = {_row(miss, added, "Not rewritten"): miss.refusal for miss in refused}
        return Obstacles(tuple(patterns), tuple(refusals), patterns | refusals)


def _own_refusals(node: Node, driver: Driver, passes: Sequence[Pass]) -> list[_Miss]:
    """Ask the rules that are written for this operator. Those with a real objection come first."""
    facts = driver.facts()
    found = []
    for pass_ in passes:
        if pass_ in (FOLD, FUSE_ATTENTION, FUSE_PATTERNS) or node.graph.function:
            continue
        for rule in pass_.rules_for(node.kind):
            is_about_it = len(rule.kinds) <= _MOST_KINDS and node.kind in rule.kinds
            outcome = driver.consult(pass_, rule, node, facts) if is_about_it else None
            if isinstance(outcome, Refusal):
                found.append(_Miss(rule, outcome))
    found.sort(key=lambda miss: (_is_broken(miss), -len(miss.refusal.matched)))
    return found[:_MOST_ROWS]


def successor(node: Node, record: Record) -> Node | None:
    """A rule may build a node again, with other inputs. To the user it is the same node."""
    if node not in record.removed:
        return node
    copies = (
        part for new in record.added for part in (new, *new.nested()) if part.template is node
    )
    rebuilt = (new for new in record.added if new.kind == node.kind and node in record.matched)
    return next(copies, None) or next(rebuilt, None)


def _misses(node: Node, driver: Driver) -> Iterator[_Miss]:
    facts = driver.facts()
    after = nearest(node, readers, _NODES_AFTER)
    # Attention is asked about its Softmax, which comes before the product with the values.
    starts = [node, *(each for each in after if each.kind in PRODUCTS)]
    before = [each for start in starts for each in nearest(start, sources, _NODES_BEFORE)]
    around = list(dict.fromkeys(after + before))
    for pass_, sites in ((FUSE_ATTENTION, around), (FUSE_PATTERNS, after)):
        for site in sites:
            for rule in pass_.rules:
                refusal = _refusal(pass_, rule, site, driver, facts)
                if refusal and node in (site, *refusal.matched):
                    yield _Miss(rule, refusal)


def _refusal(pass_: Pass, rule: Rule, site: Node, driver: Driver, facts: Facts) -> Refusal | None:
    outcome = driver.consult(pass_, rule, site, facts) if site.kind in rule.kinds else None
    if isinstance(outcome, Refusal) and outcome.code is not Cause.MISMATCH:
        return outcome
    near = rule.near_miss(site, facts) if rule.near_miss else None
    if near is None and isinstance(outcome, Refusal) and len(outcome.matched) >= _LEAST_MATCHED:
        return outcome
    return near


def _largest(misses: Iterable[_Miss]) -> list[_Miss]:
    """Keep one for each rule. A match with a wrong part says nothing beside a whole one."""
    ordered = sorted(misses, key=lambda miss: (_is_broken(miss), -len(miss.refusal.matched)))
    kept: list[_Miss] = []
    for miss in ordered:
        nodes = set(miss.refusal.matched)
        if any(other.rule is miss.rule or nodes < set(other.refusal.matched) for other in kept):
            continue
        if _is_broken(miss) and any(
            len(nodes & set(other.refusal.matched)) >= _LEAST_MATCHED for other in kept
        ):
            continue
        kept.append(miss)
    return sorted(kept, key=lambda miss: -len(miss.refusal.matched))[:_MOST_ROWS]


def _is_broken(miss: _Miss) -> bool:
    return miss.refusal.code is Cause.MISMATCH


def _row(miss: _Miss, added: set[int], outcome: str) -> Row:
    """Link to the obstacle only if it is in the picture, and not made by the trial."""
    blockers = [item.id for item in miss.refusal.blockers if item and item.id not in added]
    text = f"{outcome} by `{miss.rule.name}`: {miss.refusal.message}."
    return Row(miss.rule.name, text, blockers[0] if blockers else 0)


def readers(node: Node) -> list[Node]:
    return [user for value in node.results for user in value.users()]


def sources(node: Node) -> list[Node]:
    return [value.producer for value in node.operands if value.producer]


def nearest(node: Node, neighbours: Callable[[Node], list[Node]], most: int) -> list[Node]:
    """List the node and the nearest ones of its graph, in one direction."""
    found = [node]
    for each in found:  # the list grows, which makes this a breadth-first search
        if len(found) >= most:
            break
        for other in neighbours(each):
            if other in node.graph.nodes and other not in found:
                found.append(other)
    return found[:most]
