"""Reload, Restore and opening a history. None of them leaves out a step without asking."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from PySide6.QtWidgets import QWidget

from foldlight_app.engine.api import EngineApi
from foldlight_app.engine.messages import Replayed, StepsDoNotApply
from foldlight_app.state.notices import Action, Offer
from foldlight_app.state.session import Session
from foldlight_app.widgets import dialogs
from foldlight_passes.support.errors import FoldlightError
from foldlight_passes.support.wording import plural

_MOST_PROBLEMS = 3


@dataclass(frozen=True)
class Replay:
    """A request that opens a model and replays steps on it.

    The engine refuses it if more steps fail than the user has agreed to lose. The user is then
    asked, and the request is sent again. The open model stays until it succeeds.
    """

    parent: QWidget  # of the question
    session: Session
    label: str  # shown while it runs
    request: Callable[[EngineApi, int], Replayed]  # it gets the allowed loss too
    verb: str  # on the button that goes on
    on_cancel: str  # a sentence: what Cancel keeps
    then: Callable[[Replayed], object]
    save_first: Callable[[Action], object] | None = None
    save_label: str = "Save History First…"  # on the button of `save_first`
    given_up: Callable[[FoldlightError | None], object] | None = None  # gets None after Cancel

    def start(self, allowed_loss: int = 0) -> None:
        """`allowed_loss` is the number of steps that may fail with no question."""
        self.session.engine.command(
            self.label,
            lambda api: self.request(api, allowed_loss),
            then=self.then,
            failed=self._failed,
            repeatable=True,
        )

    def _failed(self, error: FoldlightError) -> None:
        if isinstance(error, StepsDoNotApply):
            self._ask(error.replayed)
        elif self.given_up:
            self.given_up(error)
        else:
            self.session.report_error(error)

    def _ask(self, replayed: Replayed) -> None:
        reasons = [f"• {problem}" for problem in replayed.problems[:_MOST_PROBLEMS]]
        if len(replayed.problems) > _MOST_PROBLEMS:
            reasons.append("• …")
        text = "\n\n".join([replayed.loss, "\n".join(reasons), self.on_cancel])
        go_on = partial(self.start, replayed.lost)
        offers = []
        if self.save_first:
            offers.append(Offer(self.save_label, partial(self.save_first, go_on)))
        steps = "It" if replayed.lost == 1 else "Them"
        offers.append(Offer(f"{self.verb} Without {steps}", go_on))
        chosen = dialogs.choice(self.parent, text, *offers)
        if chosen:
            chosen.action()
        elif self.given_up:
            self.given_up(None)


def report_replay(session: Session, done: str, replayed: Replayed) -> None:
    """Tell the user how it went. `done` begins the sentence, as in "Reloaded"."""
    if replayed.lost:
        done += f" without {plural(replayed.lost, 'step')}"
    session.notify_done(f"{done}.", replayed.problems)
