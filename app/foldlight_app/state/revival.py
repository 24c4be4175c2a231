"""Brings the work back when the engine dies.

Every update from the engine carries a checkpoint of the history. A new engine replays the last
one, so nothing here depends on a disk. A rules file that killed the engine is left out. If steps
are lost by that, the full history is set aside until the user has saved it or let it go.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from foldlight_app.engine.client import Death
from foldlight_app.engine.messages import Checkpoint, Replayed, Update
from foldlight_app.state import recovery
from foldlight_app.state.notices import Action, Notice, Offer, Tone, do_nothing
from foldlight_app.state.recovery import Recovery
from foldlight_app.state.session import Session
from foldlight_passes.formats.history_file import SavedHistory
from foldlight_passes.support.errors import FoldlightError
from foldlight_passes.support.log import logger
from foldlight_passes.support.wording import listing

# Asks the user where to save a history, and calls the action once it is saved.
SaveHistory = Callable[[SavedHistory, Action], None]

# What is given up after so many deaths in a row, with no known cause and no work between them.
_DEATHS_FOR_RULES = 2
_DEATHS_FOR_MODEL = 3
_DEATHS_FOR_ENGINE = 5


class SetAside(NamedTuple):
    """A history of which some steps could not be replayed."""

    history: SavedHistory
    lost: int
    path: Path  # of its copy among the recovery files


class Revival:
    """Gives each new engine the user's rules and the open work. The main window owns it."""

    def __init__(
        self, session: Session, files: Recovery, rule_files: Sequence[Path], save: SaveHistory
    ) -> None:
        self._session = session
        self._recovery = files
        self._save = save
        self._rule_files = list(rule_files)
        self.set_aside: list[SetAside] = []
        self.stranded: Checkpoint | None = None  # the work, for as long as no engine has it
        self._latest: Checkpoint | None = None
        self._position = 0
        self._deaths = 0
        session.engine.updated.connect(self._follow)
        session.engine.died.connect(self._revive)
        self._configure()

    def add_rules_file(self, path: Path) -> None:
        """Have every later engine load this file too."""
        if path not in self._rule_files:
            self._rule_files.append(path)

    @property
    def rule_files(self) -> list[Path]:
        return list(self._rule_files)

    def remove_rules_file(self, path: Path) -> None:
        self._rule_files = [other for other in self._rule_files if other != path]

    def _configure(self) -> None:
        self._session.engine.command(
            "Starting",
            lambda api: api.configure(recovery=self._recovery.path, rule_files=self._rule_files),
            by_user=False,
        )

    def _follow(self, update: Update) -> None:
        self._latest = update.checkpoint
        if update.opened and not update.opened.revived:
            self.stranded = None
            self._deaths = 0
        elif not update.opened and update.status.position != self._position:
            self._deaths = 0
        self._position = update.status.position

    def _revive(self, death: Death) -> None:
        if self.stranded is None:
            self.stranded = self._latest
        # Only a request that the user did not ask for can kill one engine after another for ever.
        if not (death.by_user or death.forced or death.rules_file):
            self._deaths += 1
        stopped = f"The engine stopped ({death.cause})"
        if death.rules_file:
            stopped += f" while it ran the rules in {death.rules_file}"
        logger.error("%s. Request: %s", stopped, death.request or "none")
        if self._deaths >= _DEATHS_FOR_ENGINE:
            self._session.engine.close()
            text = f"{stopped}, and it cannot be started again."
            self._report(text, Tone.BAD, self._offers_to_save())
            return
        dropped = self._drop_suspects(death)
        self._configure()
        if self.stranded and self._deaths >= _DEATHS_FOR_MODEL:
            self._strand(f"{stopped}, {self._deaths} times in a row with this model.")
            return
        message = f"{stopped}. It has been started again"
        if dropped:
            message += f" without {listing(path.name for path in dropped)}"
        if self.stranded:
            self._restore(f"{message}.", Tone.BAD if dropped else Tone.WARNING)
        else:
            self._report(f"{message}.", Tone.BAD)
        if dropped:
            self._session.engine.repeat(death)

    def _drop_suspects(self, death: Death) -> list[Path]:
        """Leave out the rules files that may have killed the engine, and list them.

        A rule can also kill the engine after it has returned, so a second death suspects them all.
        """
        if death.rules_file:
            suspects = [death.rules_file]
        elif self._deaths >= _DEATHS_FOR_RULES:
            suspects = self._rule_files
        else:
            suspects = []
        self._rule_files = [path for path in self._rule_files if path not in suspects]
        return suspects

    def _restore(self, message: str, tone: Tone) -> None:
        """Give the stranded work to the engine."""
        checkpoint = self.stranded
        if checkpoint is None:
            return

        def restored(replayed: Replayed) -> None:
            self.stranded = None
            if replayed.lost:
                self._set_aside(checkpoint.history, replayed, message)
            else:
                sentences = [message, "The model and its history are kept.", *replayed.problems]
                self._report(" ".join(sentences), Tone.WARNING if replayed.problems else tone)

        def failed(error: FoldlightError) -> None:
            self._strand(f"{message} The model could not be opened again: {error}")

        self._session.engine.command(
            "Restoring",
            lambda api: api.opener.revive(checkpoint=checkpoint),
            then=restored,
            failed=failed,
            by_user=False,
        )

    def _set_aside(self, history: SavedHistory, replayed: Replayed, message: str) -> None:
        aside = SetAside(history, replayed.lost, self._recovery.keep_apart(history))
        self.set_aside.append(aside)
        advice = "The full history is set aside for you to save."
        self._report(
            " ".join([message, replayed.loss, *replayed.problems[:1], advice]),
            Tone.BAD,
            [Offer("Save Full History…", partial(self.save, aside, do_nothing))],
        )

    def save(self, aside: SetAside, then: Action) -> None:
        def saved() -> None:
            self.discard(aside)
            then()

        self._save(aside.history, saved)

    def discard(self, aside: SetAside) -> None:
        self.set_aside = [other for other in self.set_aside if other is not aside]
        recovery.remove(aside.path)

    def _strand(self, message: str) -> None:
        offers = self._offers_to_save()
        if self.stranded:
            offers.append(Offer("Try Again", self.try_again))
        self._report(f"{message} Its history is kept.", Tone.BAD, offers)

    def _offers_to_save(self) -> list[Offer]:
        if self.stranded is None:
            return []
        save = partial(self._save, self.stranded.history, do_nothing)
        return [Offer("Save History…", save)]

    def try_again(self) -> None:
        self._deaths = 0
        self._restore("The engine is running again.", Tone.GOOD)

    def _report(self, text: str, tone: Tone, offers: Sequence[Offer] = ()) -> None:
        self._session.post(Notice(text, tone, offers, logged=True))
