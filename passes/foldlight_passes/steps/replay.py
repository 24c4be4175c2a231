"""Turns a history into its saved form, and back.

A replay asks each rule again, so it is as safe as a step, and it works on a changed model.
"""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import assert_never

from foldlight_passes.data.steps import (
    ApplyRule,
    ChangeModel,
    HandEdit,
    HoldNode,
    RuntimeStep,
    SetOption,
    Step,
)
from foldlight_passes.formats.history_file import SavedBranch, SavedEntry, SavedHistory
from foldlight_passes.hand_edits.applying import apply_edit
from foldlight_passes.rewrite.record import HistoryEntry, Record
from foldlight_passes.rewrite.rule import Pass, Refusal, Rule
from foldlight_passes.rewrite.sites import Site, site_kind, site_name
from foldlight_passes.steps.history import History, by_entry
from foldlight_passes.steps.options import apply_hold, apply_option
from foldlight_passes.steps.stepper import Stepper
from foldlight_passes.support.errors import Cancelled, FoldlightError
from foldlight_passes.support.wording import plural, quote, shorten

_MOST_PROBLEMS = 8


def describe(history: History, model: Path | None, sha256: str, text: str | None) -> SavedHistory:
    branches = []
    for line in history.branches:
        fork = history.shared_length(line)
        branches.append(SavedBranch(fork, _saved_entries(line[fork:])))
    entries = _saved_entries(history.own_records)
    return SavedHistory(model, sha256, text, history.own_position, entries, branches)


def _saved_entries(records: Sequence[Record]) -> list[SavedEntry]:
    saved = []
    last_command = None
    for entry, group in by_entry(records):
        steps = [record.step for record in group]
        saved.append(SavedEntry(entry.title, steps, entry.note, entry.command is last_command))
        last_command = entry.command
    return saved


def replay(stepper: Stepper, saved: SavedHistory) -> list[str]:
    """Apply all its lines, and go to its position. Gives a sentence for each step left out."""
    history = stepper.history
    stepper.begin_change()
    if not saved.has_hand_edits:  # which may repair the model
        stepper.require_sound()
    replayer = _Replayer(stepper)
    positions = replayer.play(saved.entries)
    main_line = history.records
    for number, branch in enumerate(saved.branches, 1):
        fork = positions[branch.fork]
        history.cut(fork)
        try:
            replayer.play(branch.entries, branch.fork + 1, f" of branch {number}")
        finally:
            history.jump(fork)
            if len(history.records) > fork:
                history.branches.append(history.records)
            history.records = main_line
    history.jump(positions[saved.position])
    return replayer.problems


def replay_without(stepper: Stepper, position: int) -> list[str]:
    """Apply the present line again as one command, less the step that leads to this position."""
    history = stepper.history
    stepper.begin_change()
    if not 0 < position <= len(history.records):
        raise FoldlightError(f"No step leads to position {position}.")
    replayer = _Replayer(stepper)
    later = [entry._replace(joined=True) for entry in _saved_entries(history.records[position:])]
    history.jump(position - 1)
    replayer.play(later, position + 1)
    return replayer.problems


class _Sweep:
    """One look at the model for one pass: its sites, and the facts that its rules share.

    A pass looks at the whole model once, and then makes many rewrites. A replay looks at the same
    moments, which makes it as fast, and gives the rules the same facts.
    """

    def __init__(self, stepper: Stepper, pass_: Pass) -> None:
        self.pass_ = pass_
        self.state = stepper.history.state
        self._driver = stepper.driver
        sites = self._driver.sites(pass_)
        self._by_id = {site.id: site for site in sites}
        self._by_name = {site_name(site): site for site in reversed(sites)}
        self._facts = self._driver.facts()
        self._facts_without_precautions = self._driver.facts(cautious=False)

    def find(self, step: ApplyRule) -> Site | None:
        """Find the step's site by its name. Branches may use one name twice; the id decides."""
        for site in (self._by_id.get(step.site_id), self._by_name.get(step.site_name)):
            if site and site.alive and site_name(site) == step.site_name:
                return site
        return None

    def attempt(self, rule: Rule, step: ApplyRule) -> Record | Refusal | None:
        """Apply the rule as a pass would. If it refuses, ask again without the precautions.

        So a recorded rewrite still applies when this version would no longer choose it, unless it
        is wrong.
        """
        site = self.find(step)
        if site is None or rule not in self.pass_.rules_for(site_kind(site)):
            return None
        outcome = None
        for facts in (self._facts, self._facts_without_precautions):
            outcome = self._driver.attempt(self.pass_, rule, site, facts, step.starts_sweep)
            if isinstance(outcome, Record):
                break
        return outcome


class _Replayer:
    """Applies saved steps one by one, and notes those that no longer apply. One replay owns it."""

    def __init__(self, stepper: Stepper) -> None:
        self._stepper = stepper
        self._sweep: _Sweep | None = None
        self._problems: list[str] = []

    @property
    def problems(self) -> list[str]:
        shown = self._problems[:_MOST_PROBLEMS]
        rest = len(self._problems) - len(shown)
        if rest:
            shown.append(
                f"{plural(rest, 'more step no longer applies', 'more steps no longer apply')}."
            )
        return shown

    def play(
        self, entries: Sequence[SavedEntry], first_number: int = 1, line_name: str = ""
    ) -> list[int]:
        """Apply one line. Gives the position that each saved one has become, from its start on."""
        stepper = self._stepper
        positions = [stepper.position]
        command = object()
        number = first_number
        self._sweep = None
        for saved in entries:
            if not saved.joined:
                command = object()
            entry = stepper.new_entry(saved.title, command)
            entry.note = saved.note
            for step in saved.steps:
                stepper.monitor.poll()
                stepper.monitor.report(f"Replaying step {number:,}")
                try:
                    self._enter(step, entry)
                except Cancelled:
                    raise
                except FoldlightError as error:
                    which = f"Step {number}{line_name} ({shorten(step.name)})"
                    self._problems.append(f"{which} no longer applies: {error}")
                positions.append(stepper.position)
                number += 1
        return positions

    def _enter(self, step: Step, entry: HistoryEntry) -> None:
        history = self._stepper.history
        if not isinstance(step, HandEdit):
            history.append(self._apply(step), entry)
            return
        with history.taken_back_on(FoldlightError):
            history.append(self._apply(step), entry)
            self._stepper.prove_last_edit()

    def _apply(self, step: Step) -> Record:
        if not isinstance(step, ApplyRule):
            self._sweep = None  # its facts rest on the options
        match step:
            case ApplyRule():
                return self._apply_rule(step)
            case SetOption():
                return apply_option(self._stepper.model, step)
            case HandEdit():
                return apply_edit(self._stepper.driver, step)
            case HoldNode():
                return apply_hold(self._stepper.model, step)
            case ChangeModel() | RuntimeStep():
                raise FoldlightError("it cannot be replayed.")
            case _:
                assert_never(step)

    def _apply_rule(self, step: ApplyRule) -> Record:
        self._stepper.require_sound()
        pass_, rule = self._find_rule(step)
        if step.starts_sweep or self._sweep is None or self._sweep.pass_ is not pass_:
            self._sweep = _Sweep(self._stepper, pass_)
        outcome = self._sweep.attempt(rule, step)
        is_sweep_old = self._sweep.state is not self._stepper.history.state
        if is_sweep_old and not isinstance(outcome, Record):
            self._sweep = _Sweep(self._stepper, pass_)
            outcome = self._sweep.attempt(rule, step)
        if isinstance(outcome, Record):
            return outcome
        if outcome is not None:
            raise FoldlightError(f"{outcome.message}.")
        site = self._sweep.find(step)
        if site is None:
            raise FoldlightError(f"the model has no {quote(step.site_name)}.")
        raise FoldlightError(f"the rule does not match {site}.")

    def _find_rule(self, step: ApplyRule) -> tuple[Pass, Rule]:
        pass_ = self._stepper.passes.including_manual(step.pass_name)
        if pass_ is not None:
            for rule in pass_.rules:
                if rule.name == step.rule:
                    return pass_, rule
        raise FoldlightError("there is no such rule. If it is your own, load its file first.")
