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
from foldlight_app.state.recovery import Recovery
from foldlight_app.state.session import Notice, Offer, Session
from foldlight_passes.formats.history_file import SavedHistory
from foldlight_passes.support.errors import FoldlightError
from foldlight_passes.support.log import logger
from foldlight_passes.support.wording import listing

SaveHistory = Callable[[SavedHistory, Callable[[], object]], None]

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
    """Starts each engine of a window off, with the user's rules and the work in hand."""

    def __init__(
        self, session: Session, files: Recovery, rule_files: Sequence[Path], save: SaveHistory
    ) -> None:
        self._session = session
        self._recovery = files
        self._save = save
        self.rule_files = list(rule_files)
        self.set_aside: list[SetAside] = []
        self.stranded: Checkpoint | None = None  # the work, for as long as no engine has it
        self._latest: Checkpoint | None = None
        self._position = 0
        self._deaths = 0
        session.engine.updated.connect(self._follow)
        session.engine.died.connect(self._revive)
        self._configure()

    def _configure(self) -> None:
        self._session.engine.command(
            "Starting",
            lambda api: api.configure(recovery=self._recovery.path, rule_files=self.rule_files),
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
        self.stranded = self.stranded or self._latest
        # Only what we send unasked can kill one engine after another with no end.
        if not (death.by_user or death.forced or death.rules_file):
            self._deaths += 1
        stopped = f"The engine stopped ({death.cause})"
        if death.rules_file:
            stopped += f" while it ran the rules in {death.rules_file}"
        logger.error("%s. Request: %s", stopped, death.request or "none")
        if self._deaths >= _DEATHS_FOR_ENGINE:
            self._session.engine.close()
            self._report(f"{stopped}, and it cannot be started again.", "bad", self._ways_out()[:1])
            return
        dropped = self._drop_suspects(death)
        self._configure()
        if self.stranded and self._deaths >= _DEATHS_FOR_MODEL:
            self._strand(f"{stopped}, {self._deaths} times in a row with this model.")
            return
        message = f"{stopped}. It has been started again"
        if dropped:
            message += f" without {listing(path.name for path in dropped)}"
        tone = "bad" if dropped or not self.stranded else "warning"
        if self.stranded:
            self.restore(f"{message}.", tone)
        else:
            self._report(f"{message}.", tone)
        if dropped:
            self._session.engine.repeat(death)

    def _drop_suspects(self, death: Death) -> list[Path]:
        """A rule can also kill the engine after it has returned, so a second death suspects all."""
        if death.rules_file:
            suspects = [death.rules_file]
        elif self._deaths >= _DEATHS_FOR_RULES:
            suspects = self.rule_files
        else:
            suspects = []
        self.rule_files = [path for path in self.rule_files if path not in suspects]
        return suspects

    def restore(self, message: str = "The engine is running again.", tone: str = "good") -> None:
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
                self._report(" ".join(sentences), "warning" if replayed.problems else tone)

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
        entry = SetAside(history, replayed.lost, self._recovery.keep_apart(history))
        self.set_aside.append(entry)
        advice = "The full history is set aside for you to save."
        self._report(
            " ".join([message, replayed.loss, *replayed.problems[:1], advice]),
            "bad",
            [("Save Full History…", partial(self.save, entry, lambda: None))],
        )

    def save(self, entry: SetAside, then: Callable[[], object]) -> None:
        def saved() -> None:
            self.discard(entry)
            then()

        self._save(entry.history, saved)

    def discard(self, entry: SetAside) -> None:
        self.set_aside = [other for other in self.set_aside if other is not entry]
        recovery.remove(entry.path)

    def _strand(self, message: str) -> None:
        self._report(f"{message} Its history is kept.", "bad", self._ways_out())

    def _ways_out(self) -> list[Offer]:
        if self.stranded is None:
            return []
        save = partial(self._save, self.stranded.history, lambda: None)
        return [("Save History…", save), ("Try Again", self.try_again)]

    def try_again(self) -> None:
        self._deaths = 0
        self.restore()

    def _report(self, text: str, tone: str, offers: Sequence[Offer] = ()) -> None:
        self._session.noticed.emit(Notice(text, tone, offers, logged=True))
