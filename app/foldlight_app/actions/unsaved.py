"""Asks about each kind of unsaved work before something would lose it."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from foldlight_app.actions.saving import ORIGINAL_CHANGED
from foldlight_app.widgets import dialogs
from foldlight_passes.support.wording import plural

if TYPE_CHECKING:
    from foldlight_app.window.main_window import MainWindow

Proceed = Callable[[], object]
Save = Callable[[Proceed], object]


class Unsaved:
    """A window's unsaved work: typed text, steps, and histories set aside after a crash.

    Each method calls `proceed` once the work is saved or the user lets it go. After Cancel, or a
    save that fails, it never does.
    """

    def __init__(self, window: MainWindow) -> None:
        self._window = window

    def __bool__(self) -> bool:
        window = self._window
        return window.scratchpad.modified or self._has_steps or bool(window.revival.set_aside)

    @property
    def _has_steps(self) -> bool:
        session = self._window.session
        if session.source is None or session.source.lesson:
            return False
        return not session.holders.hold_the_work

    def settle_all(self, proceed: Proceed) -> None:
        revival = self._window.revival
        if not revival.set_aside:
            self.settle_open(proceed)
            return
        entry = revival.set_aside[0]
        settle_rest = partial(self.settle_all, proceed)

        def discard() -> None:
            revival.discard(entry)
            settle_rest()

        self._ask(
            f"The history from before the engine stopped has {plural(entry.lost, 'step')} "
            "that could not be replayed. It will be lost.",
            {"Save Full History…": partial(revival.save, entry)},
            saved=settle_rest,
            discarded=discard,
        )

    def settle_open(self, proceed: Proceed) -> None:
        """The text and the steps of the open model."""
        if not (self._window.scratchpad.modified and self._has_steps):
            self.settle_text(partial(self._settle_steps, proceed))
            return
        self._window.scratchpad.flush()
        self._ask(
            "The text you have typed and the steps you have made will be lost.",
            {"Save Text…": self._window.saving.save_text},
            saved=partial(self._settle_steps, proceed),
            discarded=proceed,
        )

    def settle_text(self, proceed: Proceed) -> None:
        self._window.scratchpad.flush()
        if self._window.scratchpad.modified:
            ways: dict[str, Save] = {"Save Text…": self._window.saving.save_text}
            self._ask("The text you have typed will be lost.", ways, proceed, proceed)
        else:
            proceed()

    def _settle_steps(self, proceed: Proceed) -> None:
        if not self._has_steps:
            proceed()
            return
        window = self._window
        text = "The steps you have made will be lost."
        ways: dict[str, Save] = {"Save History…": window.saving.save_history}
        if not window.revival.stranded:
            ways["Save Model…"] = window.saving.save_model
            if not window.session.holders.original.unchanged:
                del ways["Save History…"]
                text += f" {ORIGINAL_CHANGED}"
        saved = proceed
        if not window.scratchpad.modified:  # the save may replace the file that has the text
            saved = partial(self.settle_text, proceed)
        self._ask(text, ways, saved, proceed)

    def _ask(self, text: str, ways: dict[str, Save], saved: Proceed, discarded: Proceed) -> None:
        answer = dialogs.choice(self._window, text, *ways, "Discard")
        if answer in ways:
            ways[answer](saved)
        elif answer:
            discarded()
