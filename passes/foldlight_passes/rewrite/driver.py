"""Offers the sites of a model to rules, and applies the rewrites that they return.

A *sweep* visits every site once. A pass sweeps until one sweep changes nothing, and `settle`
repeats the passes until none of them changes anything: a fixed point.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import cycle
from typing import NamedTuple

from foldlight_passes.data.causes import Cause
from foldlight_passes.data.steps import Accuracy, ApplyRule
from foldlight_passes.model.graph import Node, Origin
from foldlight_passes.model.model import Model
from foldlight_passes.ort.evaluate import Evaluator
from foldlight_passes.rewrite import safeguards, validity
from foldlight_passes.rewrite.edits import Remove
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.record import Record, record_of
from foldlight_passes.rewrite.rule import NO_MATCH, Outcome, Pass, Refusal, Rewrite, Rule
from foldlight_passes.rewrite.sites import Site, original_ids, site_kind, site_name, sites_of
from foldlight_passes.rewrite.transaction import Transaction, transaction
from foldlight_passes.shapes.analysis import Analysis
from foldlight_passes.shapes.errors import TooComplex
from foldlight_passes.shapes.loading import LoadAnalysis
from foldlight_passes.support.errors import Cancelled, FoldlightError

# Sweeps of one pass, or rounds of all passes, that may go by without making the model smaller.
MAX_ROUNDS = 200


class Endless(FoldlightError):
    """Rules keep rewriting, and the model gets no smaller."""


class Sweep(NamedTuple):
    """A sweep, and how far it has got. It holds only while nothing else changes the model."""

    pass_: Pass
    facts: Facts
    sites: Sequence[Site]
    start: int = 0  # the index of the first site that is left


class Advance(NamedTuple):
    """A rewrite that has been applied, and what is left of its sweep."""

    record: Record
    rest: Sweep


class _Unsafe(Exception):
    """Rolls back a rewrite that one of the safeguards refuses."""

    def __init__(self, refusal: Refusal) -> None:
        self.refusal = refusal


class Driver:
    """Asks rules about one model, and applies the rewrites that are safe. The stepper owns it."""

    def __init__(self, model: Model, evaluator: Evaluator, poll: Callable[[], None]) -> None:
        self.model = model
        self.evaluator = evaluator
        self.analysis = Analysis(model)
        self.faults: dict[str, str] = {}  # rules that raised or broke the graph, and how
        self._loading = LoadAnalysis(self.analysis)
        self.poll = poll  # raises Cancelled

    def facts(self, cautious: bool = True) -> Facts:
        """Make the facts for a new sweep."""
        return Facts(self.analysis, self._loading, self.evaluator, cautious)

    def validity_faults(self, always_load: bool = False) -> dict[str, str]:
        """For each test of a valid model that this one fails, give the complaint."""
        return validity.faults(self.analysis, self.evaluator.load_fault, always_load)

    def sites(self, pass_: Pass) -> list[Site]:
        return sites_of(self.model, pass_)

    # Passes

    def settle(self, passes: Sequence[Pass]) -> Iterator[Record]:
        """Repeat the passes until none changes anything. Those that are marked `last` follow."""
        repeated = [pass_ for pass_ in passes if not pass_.last]
        patience = Patience(self.model, MAX_ROUNDS * len(repeated))
        finished = 0  # how many passes in a row are known to have nothing left to do
        last_rule = ""
        for pass_ in cycle(repeated):
            if not patience.allows_another():
                raise Endless(f"The rule {last_rule} and another undo each other forever.")
            finished += 1
            for record in self.run(pass_):
                finished = 1
                last_rule = record.step.name
                yield record
            if finished >= len(repeated):
                break
        for pass_ in passes:
            if pass_.last:
                yield from self.run(pass_)

    def run(self, pass_: Pass) -> Iterator[Record]:
        """Run a pass until it has no rewrite left. Each item that is taken applies one rewrite."""
        patience = Patience(self.model, MAX_ROUNDS)
        last_rule = ""
        while patience.allows_another():
            changed = False
            for record in self._sweep(pass_):
                changed = True
                last_rule = record.step.name
                yield record
            if not changed:
                return
        raise Endless(f"The rule {last_rule} never stops rewriting, so it was taken back.")

    def _sweep(self, pass_: Pass) -> Iterator[Record]:
        sweep = self.begin_sweep(pass_)
        while advance := self.advance(sweep):
            yield advance.record
            sweep = advance.rest

    def begin_sweep(self, pass_: Pass) -> Sweep:
        """Look at the model afresh. A pass that is switched off has no sites."""
        is_off = pass_.name in self.model.options.disabled
        return Sweep(pass_, self.facts(), sites=[] if is_off else self.sites(pass_))

    def advance(self, sweep: Sweep) -> Advance | None:
        """Visit the sites that are left, until a rule has a rewrite for one, and apply that."""
        pass_, facts, sites, start = sweep
        for index in range(start, len(sites)):
            self.poll()
            site = sites[index]
            if not site.alive:
                continue
            for rule in pass_.rules_for(site_kind(site)):
                record = self.attempt(pass_, rule, site, facts, starts_sweep=start == 0)
                if isinstance(record, Record):
                    return Advance(record, rest=sweep._replace(start=index + 1))
        return None

    # One rule at one site

    def attempt(
        self, pass_: Pass, rule: Rule, site: Site, facts: Facts, starts_sweep: bool = False
    ) -> Record | Refusal | None:
        """Apply the rule's rewrite, if it has one and that is safe."""
        outcome = self._ask(pass_, rule, site, facts)
        if not isinstance(outcome, Rewrite):
            return outcome
        return self._apply(pass_, rule, site, outcome, facts, starts_sweep=starts_sweep)

    def consult(self, pass_: Pass, rule: Rule, site: Site, facts: Facts) -> Outcome:
        """Say what `attempt` would find. A rewrite is made in a trial, to see that it is safe."""
        outcome = self._ask(pass_, rule, site, facts)
        if not isinstance(outcome, Rewrite):
            return outcome
        with self.trial() as records:
            applied = self._apply(pass_, rule, site, outcome, facts)
            if isinstance(applied, Refusal):
                return applied
            records.append(applied)
        return outcome

    @contextmanager
    def trial(self) -> Iterator[list[Record]]:
        """Undo afterwards whatever is applied and put in the list. No view sees any of it."""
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

    def _ask(self, pass_: Pass, rule: Rule, site: Site, facts: Facts) -> Outcome:
        """Get a rule's answer, and refuse a rewrite that the options forbid."""
        try:
            outcome = rule.function(site, facts)
        except Cancelled:
            raise
        except TooComplex:
            return Refusal(Cause.UNKNOWN_SHAPE, "the symbolic sizes around it are too complicated")
        except Exception as error:
            if not rule.is_users and isinstance(site, Node) and site in self.analysis.errors:
                return Refusal(Cause.CONDITION, "its inputs are not valid for its operator")
            return self._note_fault(rule, site, error)
        if not isinstance(outcome, Rewrite):
            return outcome
        if not outcome.edits:  # as for a node that nothing reads
            return NO_MATCH
        disabled = self.model.options.disabled
        if rule.name in disabled or pass_.name in disabled:
            return Refusal(Cause.SWITCHED_OFF, "it is switched off")
        skipped = self.model.options.skipped
        if skipped and any((rule.name, key) in skipped for key in original_ids(site)):
            return Refusal(Cause.SWITCHED_OFF, "this rewrite was skipped")
        return safeguards.forbidden_node(outcome, self.model) or outcome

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
        # The step describes the model as it is before the rewrite.
        step = ApplyRule(
            pass_name=pass_.name,
            rule=rule.name,
            site_name=site_name(site),
            site_id=site.id,
            starts_sweep=starts_sweep,
            accuracy=_accuracy(rule, rewrite),
        )
        bytes_before = model.constant_bytes
        try:
            with transaction(model, Origin(rule.name, tuple(rewrite.matched))) as work:
                _apply_safely(work, rule, rewrite, facts)
                # Removing a dead weight earns no room for folds.
                if pass_.spends_growth and not isinstance(rewrite.edits[0], Remove):
                    added_bytes = model.constant_bytes - bytes_before
                    work.journal.assign(model, "growth", model.growth + added_bytes)
                if not model.rewritten:
                    work.journal.assign(model, "rewritten", True)
        except _Unsafe as unsafe:
            return unsafe.refusal._replace(matched=rewrite.matched)
        except Exception as error:
            return self._note_fault(rule, site, error)
        record = record_of(work, step, rewrite.summary)
        record.matched = rewrite.matched
        record.marks = rewrite.marks
        record.from_shapes = rewrite.from_shapes
        return record

    def _note_fault(self, rule: Rule, site: Site, error: Exception) -> Refusal:
        reason = str(error)
        if not isinstance(error, FoldlightError):
            reason = f"{type(error).__name__}: {reason}"
        self.faults.setdefault(rule.name, f"The rule {rule.name} failed at {site}: {reason}")
        return Refusal(Cause.RULE_FAILED, f"the rule failed ({reason})")


def _apply_safely(work: Transaction, rule: Rule, rewrite: Rewrite, facts: Facts) -> None:
    """Make the edits, with the safeguards before and after. Raises `_Unsafe` if one refuses."""
    if refusal := safeguards.harm_of_replacing(rewrite.replacements, facts):
        raise _Unsafe(refusal)
    work.apply(rewrite.edits)
    if refusal := safeguards.invalid_part(work, facts):
        if rule.is_users:  # our rules rely on this refusal, but in a user's rule it is a mistake
            raise FoldlightError(refusal.message)
        raise _Unsafe(refusal)
    if refusal := safeguards.other_harm(work, facts):
        raise _Unsafe(refusal)


def _accuracy(rule: Rule, rewrite: Rewrite) -> Accuracy:
    if rule.is_users:
        return Accuracy.NONE
    if rewrite.accuracy is not Accuracy.EXACT:
        return rewrite.accuracy
    if safeguards.product_with_new_weight(rewrite.replacements):
        return Accuracy.ROUNDING
    return Accuracy.EXACT


class Patience:
    """Counts the rounds since a model last had fewer nodes or functions than ever before."""

    def __init__(self, model: Model, rounds: int) -> None:
        self._model = model
        self._rounds = rounds
        self._rounds_left = rounds
        self._smallest = self._size()
        self._most_nodes = max(model.node_count, model.node_limit)

    def _size(self) -> tuple[int, int]:
        """Functions count first, since inlining one is progress although it adds nodes."""
        return len(self._model.functions), self._model.node_count

    def allows_another(self) -> bool:
        if self._size() < self._smallest:
            self._smallest = self._size()
            self._rounds_left = self._rounds
        self._rounds_left -= 1
        return self._rounds_left >= 0 and self._model.node_count <= self._most_nodes
