"""Offers the user the work that a window left behind when it died."""

from __future__ import annotations

from functools import partial

from PySide6.QtWidgets import QWidget

from foldlight_app.actions.replays import Replay, report_replay
from foldlight_app.actions.save_paths import SavePaths
from foldlight_app.actions.unsaved import Unsaved
from foldlight_app.engine.messages import Replayed
from foldlight_app.panels.scratchpad import Scratchpad
from foldlight_app.state import recovery
from foldlight_app.state.notices import Offer, Tone
from foldlight_app.state.recovery import Abandoned, Recovery
from foldlight_app.state.session import Session
from foldlight_passes.support.errors import FoldlightError


class Restoring:
    """The banner's Restore and Discard. The main window owns it.

    The recovery files are removed only once this window's own hold the work, or after Discard.
    """

    def __init__(
        self,
        parent: QWidget,
        session: Session,
        *,
        files: Recovery,
        paths: SavePaths,
        unsaved: Unsaved,
        scratchpad: Scratchpad,
    ) -> None:
        self._parent = parent
        self._session = session
        self._files = files
        self._paths = paths
        self._unsaved = unsaved
        self._scratchpad = scratchpad

    def offer(self) -> None:
        """Offer to restore abandoned work, if there is any."""
        work = self._files.abandoned()
        if work:
            self._session.notify(
                f"Foldlight did not close properly. Your work on {work.name} can be restored.",
                Tone.WARNING,
                self._offer_to_restore("Restore", work),
                Offer("Discard", partial(self._discard, work)),
            )

    def _offer_again(self, work: Abandoned, error: FoldlightError | None) -> None:
        text = f"Your work on {work.name} is not restored yet."
        if error:
            text = f"{error} {text}"
        offers = [self._offer_to_restore("Restore", work)]
        if work.draft:
            only_text = work._replace(history=None)
            offers.append(self._offer_to_restore("Restore Only the Text", only_text))
        offers.append(Offer("Discard", partial(self._discard, work)))
        self._session.notify(text, Tone.WARNING, *offers)

    def _offer_to_restore(self, label: str, work: Abandoned) -> Offer:
        return Offer(label, lambda: self._unsaved.ask_about_model(partial(self._restore, work)))

    def _discard(self, work: Abandoned) -> None:
        recovery.remove(work.path)
        self.offer()  # another window may have died too

    def _restore(self, work: Abandoned) -> None:
        if work.history is None:
            self._scratchpad.begin(then=partial(self._restored, work, Replayed()))
            return
        replay = Replay(
            self._parent,
            self._session,
            label="Restoring",
            request=lambda api, loss: api.opener.restore(path=work.path, allowed_loss=loss),
            verb="Restore",
            on_cancel="Cancel keeps the work, so that you can restore it later.",
            then=partial(self._restored, work),
            save_first=partial(self._paths.save_closed_history, work.history),
            given_up=partial(self._offer_again, work),
        )
        replay.start()

    def _restored(self, work: Abandoned, replayed: Replayed) -> None:
        if work.has_text:
            self._scratchpad.restore(work.draft)
        if self._files.is_current:  # else the old files are still the only copy
            recovery.remove(work.path)
        report_replay(self._session, "Restored the work", replayed)
