"""Between a history and its document. A replay asks each rule again, so it is as safe as a step."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

from foldlight_passes.data.reports import Setting
from foldlight_passes.data.view import Role
from foldlight_passes.formats.history_file import Branch, Document, SavedStep
from foldlight_passes.rewrite.driver import Site, site_kind, site_name
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.record import Record
from foldlight_passes.rewrite.rule import Pass, Refusal, Rule
from foldlight_passes.rules import UNGROUP
from foldlight_passes.steps.history import History, Step
from foldlight_passes.steps.options import apply_setting
from foldlight_passes.steps.stepper import Editor
from foldlight_passes.support.errors import Cancelled, FoldlightError
from foldlight_passes.support.wording import plural, quote, shorten

_MOST_PROBLEMS = 8


def _saved(records: Sequence[Record]) -> list[SavedStep]:
    steps, action = [], None
    for step, group in groupby(records, lambda record: record.step):
        steps.append(
            SavedStep(step.title, [r.recipe for r in group], step.note, step.action is action)
        )
        action = step.action
    return steps


def describe(history: History, model: Path | None, sha256: str, text: str | None) -> Document:
    forks = map(history.shared_length, history.branches)
    branches = [
        Branch(fork, _saved(line[fork:]))
        for fork, line in zip(forks, history.branches, strict=True)
    ]
    return Document(model, sha256, text, history.position, _saved(history.records), branches)


class _Player:
    def __init__(self, editor: Editor) -> None:
        editor.require_sound()
        self._editor, self._driver = editor, editor.driver
        self._passes = {UNGROUP.name: UNGROUP, **editor.known_passes}
        self._facts: list[Facts] = []
        self._surveyed: tuple[str, Record | None] = "", None
        self._by_id: dict[int, Site] = {}
        self._by_name: dict[str, Site] = {}
        self._problems: list[str] = []

    @property
    def problems(self) -> list[str]:
        rest = len(self._problems) - _MOST_PROBLEMS
        return self._problems[:_MOST_PROBLEMS] + [f"So it is with {plural(rest, 'more step')}."] * (
            rest > 0
        )

    def play(self, steps: Sequence[SavedStep], first: int = 1, line: str = "") -> list[int]:
        """Gives the position that each saved one has become, from before the first."""
        history, action = self._editor.history, object()
        positions = [history.position]
        self._surveyed = "", None
        for saved in steps:
            action = action if saved.joined else object()
            pass_ = self._passes.get(saved.title)
            step = Step(saved.title, action, pass_.made if pass_ else Role.NEW, saved.note)
            for recipe in saved.rewrites:
                self._editor.poll()
                number = first + len(positions) - 1
                self._editor.on_progress(f"Replaying step {number:,}")
                try:
                    history.append(self._apply(recipe), step)
                except Cancelled:
                    raise
                except FoldlightError as error:
                    name = shorten(recipe.get("rule") or recipe.get("set", ""))
                    self._problems.append(
                        f"Step {number}{line} ({name}) no longer applies: {error}"
                    )
                positions.append(history.position)
        return positions

    def _apply(self, recipe: dict[str, Any]) -> Record:
        if "set" in recipe:
            self._surveyed = "", None
            return apply_setting(self._driver, Setting(recipe["set"], recipe["value"]))
        pass_ = self._passes.get(recipe["pass"])
        rule = next((r for r in pass_.rules if r.name == recipe["rule"]), None) if pass_ else None
        if pass_ is None or rule is None:
            raise FoldlightError("there is no such rule. If it is your own, load its file first.")
        if recipe.get("survey") or self._surveyed[0] != pass_.name:
            self._survey(pass_)
        while True:
            site = self._find(recipe)
            fits = site is not None and rule in pass_.rules_for(site_kind(site))
            outcome = self._attempt(pass_, rule, site) if site and fits else None
            if isinstance(outcome, Record):
                outcome.recipe |= {"survey": True} if recipe.get("survey") else {}
                return outcome
            if self._surveyed[1] is self._editor.history.state:
                break
            self._survey(pass_)
        if site is None:
            raise FoldlightError(f"the model has no {quote(recipe['at'])}.")
        raise FoldlightError(
            f"{outcome.message if outcome else f'the rule does not match {site}'}."
        )

    def _attempt(self, pass_: Pass, rule: Rule, site: Site) -> Record | Refusal | None:
        """First as a step would. If that fails, without the precautions: see `Facts`."""
        outcome = None
        for facts in self._facts:
            outcome = self._driver.attempt(pass_, rule, site, facts)
            if isinstance(outcome, Record):
                break
        return outcome

    def _survey(self, pass_: Pass) -> None:
        sites = self._driver.sites(pass_)
        self._by_id = {site.id: site for site in sites}
        self._by_name = {site_name(site): site for site in reversed(sites)}
        self._facts = [self._driver.facts(), self._driver.facts(cautious=False)]
        self._surveyed = pass_.name, self._editor.history.state

    def _find(self, recipe: dict[str, Any]) -> Site | None:
        """By name. Branches may use one name twice, and then the id decides."""
        found = (self._by_id.get(recipe["id"]), self._by_name.get(recipe["at"]))
        return next((s for s in found if s and s.alive and site_name(s) == recipe["at"]), None)


def replay(editor: Editor, document: Document) -> list[str]:
    history, player = editor.history, _Player(editor)
    positions = player.play(document.steps)
    main = history.records
    for number, (fork, steps) in enumerate(document.branches, 1):
        history.jump(positions[fork])
        history.records = history.applied
        try:
            player.play(steps, fork + 1, f" of branch {number}")
        finally:
            history.jump(positions[fork])
            if len(history.records) > history.position:
                history.branches.append(history.records)
            history.records = main
    history.jump(positions[document.position])
    return player.problems


def without(editor: Editor, position: int) -> list[str]:
    history = editor.history
    if not 0 < position <= len(history.records):
        raise FoldlightError(f"No step leads to position {position}.")
    player = _Player(editor)
    steps = [step._replace(joined=True) for step in _saved(history.records[position:])]
    history.jump(position - 1)
    player.play(steps, position + 1)
    return player.problems
