"""For a pass with nothing to do: the refusal that came nearest to a rewrite."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from foldlight_passes.data.causes import Cause
from foldlight_passes.data.reports import Preview
from foldlight_passes.data.view import Highlight, Role
from foldlight_passes.model.graph import Node
from foldlight_passes.rewrite.driver import Driver
from foldlight_passes.rewrite.rule import Pass, Refusal, Rule

_MOST_SITES = 2000
# Most nodes of any model are refused for one of these, so they say nothing about this model.
_ORDINARY = (Cause.MISMATCH, Cause.NOT_CONSTANT, Cause.NO_GAIN, Cause.TARGET, Cause.RUNTIME_INPUT)


class _Miss(NamedTuple):
    node: Node
    rule: Rule
    refusal: Refusal


def near_miss(driver: Driver, pass_: Pass, title: str) -> Preview:
    """Preview the refusal that matched the most nodes. Of equals, that of the earliest rule."""
    nearest = max(
        _misses(driver, pass_),
        key=lambda miss: (len(miss.refusal.matched), -pass_.rules.index(miss.rule)),
        default=None,
    )
    if nearest is None:
        return Preview(count=0, first="", highlight=Highlight(title))
    node, rule, refusal = nearest
    roles = {held.id: Role.HELD for held in (node, *refusal.matched)}
    roles.update({blocker.id: Role.CAUSE for blocker in refusal.blockers if blocker})
    return Preview(
        count=0,
        first="",
        highlight=Highlight(title, roles, focus=(node.id,)),
        refusal=f"`{rule.name}` refuses {node}: {refusal.message}.",
    )


def _misses(driver: Driver, pass_: Pass) -> Iterator[_Miss]:
    facts = driver.facts()
    for site in driver.sites(pass_)[:_MOST_SITES]:
        if not isinstance(site, Node):
            continue
        for rule in pass_.rules_for(site.kind):
            outcome = driver.consult(pass_, rule, site, facts)
            if not isinstance(outcome, Refusal):
                continue
            if outcome.code not in _ORDINARY or site.kind == "If":  # any If that stays is of note
                yield _Miss(site, rule, outcome)
