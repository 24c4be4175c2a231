"""Finds the rewrite that a user points at, in order to apply it out of turn or to skip it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from foldlight_passes.data.steps import ApplyRule
from foldlight_passes.model.graph import Node
from foldlight_passes.rewrite.driver import Driver
from foldlight_passes.rewrite.record import Record
from foldlight_passes.rewrite.rule import Pass, Rewrite, Rule
from foldlight_passes.rewrite.sites import Site, original_ids, site_kind
from foldlight_passes.support.errors import Cancelled, FoldlightError


class Aim(NamedTuple):
    """A rule, and the site at which it would make the rewrite in question."""

    pass_: Pass
    rule: Rule
    site: Site


def rewrite_at(driver: Driver, passes: Sequence[Pass], node: Node) -> Aim:
    """Find the rewrite at a node, or else the first that touches it, in the first pass with one."""
    for pass_ in passes:
        sites = {site.id: site for site in driver.sites(pass_)}
        if node.id in sites and (aim := _own_rewrite(driver, pass_, node)):
            return aim
        record = _first_touching(driver, pass_, node)
        if record is None:
            continue
        step = record.step
        assert isinstance(step, ApplyRule)
        # An If that is inlined first leaves copies, and a later rewrite is at one of those.
        copied_from = original_ids(record.matched[-1]) if record.matched else []
        site = next((sites[key] for key in (step.site_id, *copied_from) if key in sites), None)
        if site is None:
            raise FoldlightError(
                f"The rewrite of {node} only arises from earlier ones. Run to the node first."
            )
        rule = next(rule for rule in pass_.rules if rule.name == step.rule)
        return Aim(pass_, rule, site)
    raise no_rewrite_of(node, passes)


def no_rewrite_of(node: Node, passes: Sequence[Pass]) -> FoldlightError:
    """Make the error which says that these passes leave a node alone."""
    if len(passes) == 1:
        return FoldlightError(f"{passes[0].name} has no rewrite that touches {node}.")
    return FoldlightError(f"No pass has a rewrite that touches {node}.")


def _own_rewrite(driver: Driver, pass_: Pass, node: Node) -> Aim | None:
    facts = driver.facts()
    for rule in pass_.rules_for(site_kind(node)):
        if isinstance(driver.consult(pass_, rule, node, facts), Rewrite):
            return Aim(pass_, rule, node)
    return None


def _first_touching(driver: Driver, pass_: Pass, node: Node) -> Record | None:
    with driver.trial() as records:
        for record in driver.run(pass_):
            records.append(record)
            if record.touches(node.id):
                return record
    return None


def until_gone(driver: Driver, passes: Sequence[Pass], node: Node) -> Iterator[Record]:
    """Apply one rewrite that removes the node. If there is none yet, run the passes up to it."""
    for record in _single_removal(driver, passes, node):
        yield record
        return
    forms = {node}
    for record in driver.settle(passes):
        yield record
        added = (part for each in record.added for part in (each, *each.nested()))
        forms.update([part for part in added if part.template in forms])
        if not any(form.alive for form in forms):
            return


def _single_removal(driver: Driver, passes: Sequence[Pass], node: Node) -> list[Record]:
    for pass_ in passes:
        try:
            _, rule, site = rewrite_at(driver, [pass_], node)
        except Cancelled:
            raise
        except FoldlightError:
            continue
        record = driver.attempt(pass_, rule, site, driver.facts(), starts_sweep=True)
        if isinstance(record, Record):
            if not node.alive and not any(part.template is node for part in record.added):
                return [record]
            record.journal.undo()
    return []
