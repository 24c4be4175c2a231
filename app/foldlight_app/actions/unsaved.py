"""Asks about each kind of unsaved work before something would lose it."""

from __future__ import annotations

from functools import partial

from PySide6.QtWidgets import QWidget

from foldlight_app.actions.saving import ORIGINAL_CHANGED, Saving
from foldlight_app.panels.scratchpad import Scratchpad
from foldlight_app.state.notices import Action, Offer
from foldlight_app.state.revival import Revival
from foldlight_app.state.session import Session
from foldlight_app.widgets import dialogs
from foldlight_passes.support.wording import plural


class Unsaved:
    """A window's unsaved work: typed text, steps, and histories set aside after a crash.

    The main window owns it. Each `ask_…` method calls `proceed` once the work is saved or the user
    has discarded it. After Cancel, or a save that fails, it never does.
    """

    def __init__(
        self,
        parent: QWidget,
        session: Session,
        *,
        saving: Saving,
        revival: Revival,
        scratchpad: Scratchpad,
    ) -> None:
        self._parent = parent
        self._session = session
        self._saving = saving
        self._revival = revival
        self._scratchpad = scratchpad

    @property
    def exists(self) -> bool:
        return self._scratchpad.modified or self._has_steps or bool(self._revival.set_aside)

    @property
    def _has_steps(self) -> bool:
        source = self._session.source
        if source is None or source.lesson:
            return False
        return not self._session.holders.hold_the_work

    def ask_about_all(self, proceed: Action) -> None:
        """Ask about the histories that were set aside, and then about the open model."""
        if not self._revival.set_aside:
            self.ask_about_model(proceed)
            return
        aside = self._revival.set_aside[0]
        ask_about_rest = partial(self.ask_about_all, proceed)

        def discard() -> None:
            self._revival.discard(aside)
            ask_about_rest()

        self._ask(
            f"The history from before the engine stopped has {plural(aside.lost, 'step')} "
            "that could not be replayed. It will be lost.",
            Offer("Save Full History…", partial(self._revival.save, aside, ask_about_rest)),
            discard=discard,
        )

    def ask_about_model(self, proceed: Action) -> None:
        """Ask about the text and the steps of the open model."""
        ask_about_steps = partial(self._ask_about_steps, proceed)
        if not (self._scratchpad.modified and self._has_steps):
            self.ask_about_text(ask_about_steps)
            return
        self._scratchpad.flush()
        self._ask(
            "The text you have typed and the steps you have made will be lost.",
            self._offer_to_save_text(then=ask_about_steps),
            discard=proceed,
        )

    def ask_about_text(self, proceed: Action) -> None:
        self._scratchpad.flush()
        if not self._scratchpad.modified:
            proceed()
            return
        self._ask(
            "The text you have typed will be lost.",
            self._offer_to_save_text(then=proceed),
            discard=proceed,
        )

    def _offer_to_save_text(self, then: Action) -> Offer:
        return Offer("Save Text…", partial(self._saving.save_text, then))

    def _ask_about_steps(self, proceed: Action) -> None:
        if not self._has_steps:
            proceed()
            return
        after_saving = proceed
        if not self._scratchpad.modified:  # the save may replace the file that has the text
            after_saving = partial(self.ask_about_text, proceed)
        save_history = Offer("Save History…", partial(self._saving.save_history, after_saving))
        save_model = Offer("Save Model…", partial(self._saving.save_model, after_saving))
        text = "The steps you have made will be lost."
        if self._revival.stranded:  # no engine has the model
            self._ask(text, save_history, discard=proceed)
        elif self._session.holders.original.unchanged:
            self._ask(text, save_history, save_model, discard=proceed)
        else:
            self._ask(f"{text} {ORIGINAL_CHANGED}", save_model, discard=proceed)

    def _ask(self, text: str, *saves: Offer, discard: Action) -> None:
        chosen = dialogs.choice(self._parent, text, *saves, Offer("Discard", discard))
        if chosen:
            chosen.action()
