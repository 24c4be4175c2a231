"""Offers nodes to rules and applies what they return."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import onnx

from foldlight_passes.errors import Cancelled, FoldlightError
from foldlight_passes.model.graph import Node, Origin, Rank, Value
from foldlight_passes.model.model import Function, Model
from foldlight_passes.model.shapes.analysis import Analysis
from foldlight_passes.model.shapes.dims import TooComplex
from foldlight_passes.rewrite.apply import Transaction, transaction
from foldlight_passes.rewrite.edits import Remove, Replace
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.history import Record
from foldlight_passes.rewrite.rule import (
    CONSTANTS,
    FUNCTIONS,
    Cause,
    Outcome,
    Pass,
    Refusal,
    Rewrite,
    Rule,
)
from foldlight_passes.runtime.evaluate import Evaluator

Site = Node | Value | Function
MAX_ROUNDS = 200  # sweeps of one pass, or rounds of all; real models settle within twenty


class Endless(FoldlightError):
    pass


def site_name(site: Site) -> str:
    return next((v.name for v in site.results), site.name) if isinstance(site, Node) else site.name


def site_kind(site: Site) -> str:
    return (
        site.kind if isinstance(site, Node) else CONSTANTS if isinstance(site, Value) else FUNCTIONS
    )


def record_of(work: Transaction, recipe: dict[str, Any], summary: str) -> Record:
    model = work.model
    return Record(
        recipe, summary, work.journal, model.node_count, model.constant_bytes, model.last_id,
        (), (), work.added, work.removed, work.constants, work.replaced,
    )  # fmt: skip


def _outermost_first(node: Node) -> Rank:
    return node.bodies[0].entry.rank if node.bodies else node.rank


class Driver:
    def __init__(self, model: Model, evaluator: Evaluator, poll: Callable[[], None]) -> None:
        self.model, self.evaluator = model, evaluator
        self.analysis = Analysis(model)
        self.faults: dict[str, str] = {}  # rules that raised or broke the graph, and how
        self._too_new = model.graph.opsets.get("", 0) > onnx.defs.onnx_opset_version()
        self._poll = poll  # raises Cancelled

    def facts(self) -> Facts:
        return Facts(self.analysis, self.evaluator)

    def sites(self, pass_: Pass) -> list[Site]:
        sites: list[Site] = []
        for root in self.model.roots() if pass_.in_functions else [self.model.graph]:
            graphs = list(root.graphs())
            if pass_.rules_for(CONSTANTS):
                sites += [v for g in graphs for v in sorted(g.constants, key=lambda v: v.id)]
            nodes = (n for graph in graphs for n in graph.nodes if pass_.rules_for(n.kind))
            sites += sorted(nodes, key=_outermost_first)
        if pass_.rules_for(FUNCTIONS):
            sites += sorted(self.model.functions.values(), key=lambda function: function.position)
        return sites

    def consult(self, pass_: Pass, rule: Rule, site: Site, facts: Facts) -> Outcome:
        """A rule's answer, under the conditions that hold for every rule."""
        options = self.model.options
        try:
            outcome = rule.function(site, facts)
        except Cancelled:
            raise
        except TooComplex:
            return Refusal(Cause.UNKNOWN_SHAPE, "the symbolic sizes around it are too involved")
        except Exception as error:
            return self._fault(rule, site, error)
        if not isinstance(outcome, Rewrite):
            return outcome
        if not outcome.edits:  # as for a node that nothing reads
            return None
        if rule.name in options.disabled or pass_.name in options.disabled:
            return Refusal(Cause.SWITCHED_OFF, "it is switched off")
        if self._too_new and any(not node.domain for node in outcome.matched):
            return Refusal(Cause.OPSET, "the model's opset is newer than we know")
        if options.protected:
            targets = [e.old.producer if isinstance(e, Replace) else e[0] for e in outcome.edits]
            changed = [target for target in targets if isinstance(target, Node)]
            for node in (*outcome.matched, *changed, *(n for c in changed for n in c.nested())):
                if node.id in options.protected:
                    return Refusal(Cause.PROTECTED, f"{node} is protected", [node])
        return outcome

    def _fault(self, rule: Rule, site: Site, error: Exception) -> Refusal:
        reason = (
            str(error) if isinstance(error, FoldlightError) else f"{type(error).__name__}: {error}"
        )
        self.faults.setdefault(rule.name, f"The rule {rule.name} failed at {site}: {reason}")
        return Refusal(Cause.RULE_FAILED, f"the rule failed ({reason})")

    def attempt(self, pass_: Pass, rule: Rule, site: Site, facts: Facts) -> Record | Refusal | None:
        rewrite = self.consult(pass_, rule, site, facts)
        if not isinstance(rewrite, Rewrite):
            return rewrite
        model = self.model
        recipe = {"pass": pass_.name, "rule": rule.name, "at": site_name(site), "id": site.id}
        before = model.constant_bytes
        try:
            with transaction(model, Origin(rule.name, tuple(rewrite.matched))) as work:
                work.apply(rewrite.edits)
                # Dropping dead weights earns no room for folds.
                if pass_.spends_growth and not isinstance(rewrite.edits[0], Remove):
                    work.journal.assign(
                        model, "growth", model.growth + model.constant_bytes - before
                    )
                if not model.rewritten:
                    work.journal.assign(model, "rewritten", True)
        except Exception as error:
            return self._fault(rule, site, error)
        record = record_of(work, recipe, rewrite.summary)
        record.matched, record.marks = rewrite.matched, rewrite.marks
        return record

    def run(self, pass_: Pass) -> Iterator[Record]:
        """Apply one rewrite for each item taken, until the pass has none left."""
        if pass_.name in self.model.options.disabled:
            return
        for _ in range(MAX_ROUNDS):
            facts, last = self.facts(), None
            for site in self.sites(pass_):
                self._poll()
                if not site.alive:
                    continue
                for rule in pass_.rules_for(site_kind(site)):
                    record = self.attempt(pass_, rule, site, facts)
                    if isinstance(record, Record):
                        if last is None:  # a replay surveys the model at the same moments
                            record.recipe["survey"] = True
                        last = rule
                        yield record
                        break
            if last is None:
                return
            if self.model.node_count > self.model.node_limit:
                break
        raise Endless(f"The rule {last and last.name} never stops rewriting, so it was taken back.")

    def settle(self, passes: Sequence[Pass]) -> Iterator[tuple[Pass, Record]]:
        """Repeat the passes until none changes anything. Those that are not default go last."""
        repeated = [pass_ for pass_ in passes if pass_.default]
        idle, record = 0, None
        for turn in range(MAX_ROUNDS * len(repeated)):
            pass_ = repeated[turn % len(repeated)]
            idle += 1
            for record in self.run(pass_):
                idle = 1
                yield pass_, record
            if idle >= len(repeated):
                break
        else:
            if record is not None:
                raise Endless(
                    f"The rule {record.recipe['rule']} and another undo each other forever."
                )
        for pass_ in passes:
            if not pass_.default:
                yield from ((pass_, record) for record in self.run(pass_))

    @contextmanager
    def trial(self) -> Iterator[list[Record]]:
        """Whatever is applied and put in the list is undone afterwards, unseen by any view."""
        model, known = self.model, self.analysis.snapshot()
        watchers, model.watchers = model.watchers, model.watchers[:1]
        records: list[Record] = []
        try:
            yield records
        finally:
            model.watchers = []  # the analysis goes back to its snapshot instead
            for record in reversed(records):
                record.journal.undo()
            model.watchers = watchers
            self.analysis.restore(known)
