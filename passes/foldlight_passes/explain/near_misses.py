"""For a pass with nothing to do: the refusal that came nearest to a rewrite."""

from __future__ import annotations

from foldlight_passes.data.causes import Cause
from foldlight_passes.data.reports import Preview
from foldlight_passes.data.view import Highlight, Role
from foldlight_passes.model.graph import Node
from foldlight_passes.rewrite.driver import Driver, site_kind
from foldlight_passes.rewrite.rule import Pass, Refusal

_MOST_SITES = 2000
_FAR = (Cause.MISMATCH, Cause.NOT_CONSTANT, Cause.NO_GAIN, Cause.TARGET, Cause.RUNTIME_INPUT)


def near_miss(driver: Driver, pass_: Pass, title: str) -> Preview:
    facts, best = driver.facts(), Preview(0, "", Highlight(title))
    nearest = -1, 0
    for site in driver.sites(pass_)[:_MOST_SITES]:
        for rule in pass_.rules_for(site_kind(site)) if isinstance(site, Node) else ():
            outcome = driver.consult(pass_, rule, site, facts)
            if (
                isinstance(outcome, Refusal)
                and (outcome.code not in _FAR or site_kind(site) == "If")
                and (nearness := (len(outcome.matched), -pass_.rules.index(rule))) > nearest
            ):
                nearest = nearness
                roles = {node.id: Role.HELD for node in (site, *outcome.matched)}
                roles |= {item.id: Role.CAUSE for item in outcome.blockers if item}
                sentence = f"`{rule.name}` refuses {site}: {outcome.message}."
                best = Preview(0, "", Highlight(title, roles, focus=(site.id,)), sentence)
    return best
