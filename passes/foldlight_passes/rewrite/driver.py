"""Offers nodes to rules and applies what they return."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import cycle

import onnx

from foldlight_passes.data.causes import Cause
from foldlight_passes.data.steps import Accuracy, ApplyRule
from foldlight_passes.model.graph import Node, Origin, Rank, Value
from foldlight_passes.model.model import Function, Model
from foldlight_passes.ort.evaluate import Evaluator
from foldlight_passes.rewrite import safeguards, validity
from foldlight_passes.rewrite.edits import Inherit, Remove, Replace
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.record import Record, record_of
from foldlight_passes.rewrite.rule import (
    CONSTANTS,
    FUNCTIONS,
    Outcome,
    Pass,
    Refusal,
    Rewrite,
    Rule,
)
from foldlight_passes.rewrite.transaction import transaction
from foldlight_passes.shapes.analysis import Analysis
from foldlight_passes.shapes.dims import TooComplex
from foldlight_passes.shapes.loading import LoadAnalysis
from foldlight_passes.support.errors import Cancelled, FoldlightError

Site = Node | Value | Function
# Sweeps of one pass, or rounds of all, that may go by without leaving the model any smaller.
MAX_ROUNDS = 200


class Endless(FoldlightError):
    """Rules keep rewriting, and the model gets no smaller."""


class _Unsafe(Exception):
    """Rolls back a rewrite that one of the safeguards refuses."""

    def __init__(self, refusal: Refusal) -> None:
        self.refusal = refusal


class _Patience:
    """Counts the rounds since a model last had fewer nodes or functions than ever before."""

    def __init__(self, model: Model, rounds: int) -> None:
        self._model = model
        self._rounds = rounds
        self._left = rounds
        self._fewest = self._size()
        self._most_nodes = max(model.node_count, model.node_limit)

    def _size(self) -> tuple[int, int]:
        return len(self._model.functions), self._model.node_count

    def allows_another(self) -> bool:
        if self._size() < self._fewest:
            self._fewest = self._size()
            self._left = self._rounds
        self._left -= 1
        return self._left >= 0 and self._model.node_count <= self._most_nodes


def site_name(site: Site) -> str:
    return next((v.name for v in site.results), site.name) if isinstance(site, Node) else site.name


def site_kind(site: Site) -> str:
    return (
        site.kind if isinstance(site, Node) else CONSTANTS if isinstance(site, Value) else FUNCTIONS
    )


def _changed_nodes(rewrite: Rewrite) -> list[Node]:
    nodes = []
    for edit in rewrite.edits:
        if isinstance(edit, Replace | Inherit) and edit.old.producer:
            nodes.append(edit.old.producer)
        elif isinstance(edit, Remove) and isinstance(edit.target, Node):
            nodes.append(edit.target)
    return nodes


def _accuracy(rule: Rule, rewrite: Rewrite) -> Accuracy:
    if rule.is_users:
        return Accuracy.NONE
    replacements = [edit for edit in rewrite.edits if isinstance(edit, Replace)]
    if safeguards.product_with_new_weight(replacements):
        return Accuracy.ROUNDING
    return rewrite.accuracy


def _outermost_first(node: Node) -> Rank:
    return node.bodies[0].entry.rank if node.bodies else node.rank


class Driver:
    """Asks rules about one model, and applies the rewrites that are safe."""

    def __init__(self, model: Model, evaluator: Evaluator, poll: Callable[[], None]) -> None:
        self.model, self.evaluator = model, evaluator
        self.analysis = Analysis(model)
        self._loading = LoadAnalysis(self.analysis)
        self.faults: dict[str, str] = {}  # rules that raised or broke the graph, and how
        self._too_new = model.graph.opsets.get("", 0) > onnx.defs.onnx_opset_version()
        self._poll = poll  # raises Cancelled

    def facts(self, cautious: bool = True) -> Facts:
        return Facts(self.analysis, self._loading, self.evaluator, cautious)

    def validity_faults(self) -> dict[str, str]:
        """For each test of a valid model that this one fails, the complaint."""
        return validity.faults(self.analysis, self.evaluator.load_fault)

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

    def _consult(self, pass_: Pass, rule: Rule, site: Site, facts: Facts) -> Outcome:
        """A rule's answer, under the conditions that hold for every rule."""
        options = self.model.options
        try:
            outcome = rule.function(site, facts)
        except Cancelled:
            raise
        except TooComplex:
            return Refusal(Cause.UNKNOWN_SHAPE, "the symbolic sizes around it are too involved")
        except Exception as error:
            if not rule.is_users and isinstance(site, Node) and site in self.analysis.errors:
                return Refusal(Cause.CONDITION, "its inputs do not suit it")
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
            changed = _changed_nodes(outcome)
            for node in (*outcome.matched, *changed, *(n for c in changed for n in c.nested())):
                if node.id in options.protected:
                    return Refusal(Cause.PROTECTED, options.protection(node.id, str(node)), [node])
        return outcome

    def _fault(self, rule: Rule, site: Site, error: Exception) -> Refusal:
        reason = (
            str(error) if isinstance(error, FoldlightError) else f"{type(error).__name__}: {error}"
        )
        self.faults.setdefault(rule.name, f"The rule {rule.name} failed at {site}: {reason}")
        return Refusal(Cause.RULE_FAILED, f"the rule failed ({reason})")

    def attempt(
        self, pass_: Pass, rule: Rule, site: Site, facts: Facts, starts_sweep: bool = False
    ) -> Record | Refusal | None:
        """Apply the rule's rewrite, if it has one and that is safe."""
        outcome = self._consult(pass_, rule, site, facts)
        if not isinstance(outcome, Rewrite):
            return outcome
        return self._apply(pass_, rule, site, outcome, facts, starts_sweep)

    def consult(self, pass_: Pass, rule: Rule, site: Site, facts: Facts) -> Outcome:
        """What `attempt` would find. A rewrite is applied and undone, to see that it is safe."""
        outcome = self._consult(pass_, rule, site, facts)
        if not isinstance(outcome, Rewrite):
            return outcome
        with self.trial() as records:
            applied = self._apply(pass_, rule, site, outcome, facts)
            if isinstance(applied, Refusal):
                return applied
            records.append(applied)
        return outcome

    def _apply(
        self,
        pass_: Pass,
        rule: Rule,
        site: Site,
        rewrite: Rewrite,
        facts: Facts,
        starts_sweep: bool = False,
    ) -> Record | Refusal:
        model = self.model
        step = ApplyRule(
            pass_name=pass_.name,
            rule=rule.name,
            site_name=site_name(site),
            site_id=site.id,
            starts_sweep=starts_sweep,
            accuracy=_accuracy(rule, rewrite),
        )
        before = model.constant_bytes
        replacements = [edit for edit in rewrite.edits if isinstance(edit, Replace)]
        try:
            if refusal := safeguards.harm_of_replacing(replacements, facts):
                raise _Unsafe(refusal)
            with transaction(model, Origin(rule.name, tuple(rewrite.matched))) as work:
                work.apply(rewrite.edits)
                invalid = safeguards.invalid_part(work, facts)
                if invalid and rule.is_users:
                    raise FoldlightError(invalid.message)
                if refusal := invalid or safeguards.other_harm(work, facts):
                    raise _Unsafe(refusal)
                # Dropping dead weights earns no room for folds.
                if pass_.spends_growth and not isinstance(rewrite.edits[0], Remove):
                    work.journal.assign(
                        model, "growth", model.growth + model.constant_bytes - before
                    )
                if not model.rewritten:
                    work.journal.assign(model, "rewritten", True)
        except _Unsafe as unsafe:
            return unsafe.refusal._replace(matched=rewrite.matched)
        except Exception as error:
            return self._fault(rule, site, error)
        record = record_of(work, step, rewrite.summary)
        record.matched = rewrite.matched
        record.marks = rewrite.marks
        record.from_shapes = rewrite.from_shapes
        return record

    def run(self, pass_: Pass) -> Iterator[Record]:
        """Apply one rewrite for each item taken, until the pass has none left."""
        if pass_.name in self.model.options.disabled:
            return
        patience, last = _Patience(self.model, MAX_ROUNDS), None
        while patience.allows_another():
            facts, last = self.facts(), None
            for site in self.sites(pass_):
                self._poll()
                if not site.alive:
                    continue
                for rule in pass_.rules_for(site_kind(site)):
                    record = self.attempt(pass_, rule, site, facts, starts_sweep=last is None)
                    if isinstance(record, Record):
                        last = rule
                        yield record
                        break
            if last is None:
                return
        raise Endless(f"The rule {last and last.name} never stops rewriting, so it was taken back.")

    def settle(self, passes: Sequence[Pass]) -> Iterator[Record]:
        """Repeat the passes until none changes anything. Those that are not default go last."""
        repeated = [pass_ for pass_ in passes if pass_.default]
        patience = _Patience(self.model, MAX_ROUNDS * len(repeated))
        idle = 0  # how many passes in a row are known to have nothing to do
        last_rule = ""
        for pass_ in cycle(repeated):
            if not patience.allows_another():
                raise Endless(f"The rule {last_rule} and another undo each other forever.")
            idle += 1
            for record in self.run(pass_):
                idle = 1
                last_rule = record.step.name
                yield record
            if idle >= len(repeated):
                break
        for pass_ in passes:
            if not pass_.default:
                yield from self.run(pass_)

    @contextmanager
    def trial(self) -> Iterator[list[Record]]:
        """Whatever is applied and put in the list is undone afterwards, unseen by any view."""
        model = self.model
        snapshots = {analysis: analysis.snapshot() for analysis in (self.analysis, self._loading)}
        watchers = model.watchers
        model.watchers = watchers[: len(snapshots)]  # the analyses were the first to watch
        records: list[Record] = []
        try:
            yield records
        finally:
            model.watchers = []  # the analyses go back to their snapshots instead
            for record in reversed(records):
                record.journal.undo()
            model.watchers = watchers
            for analysis, snapshot in snapshots.items():
                analysis.restore(snapshot)
