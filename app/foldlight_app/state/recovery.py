"""The files that bring the work back after the window has died.

Each window has a history, which its engine writes, a draft with the scratchpad's unsaved text, and
a lock. A file that cannot be brought up to date is emptied, so that none holds a stale state.
"""

from __future__ import annotations

import contextlib
import os
import uuid
from functools import partial
from pathlib import Path
from typing import NamedTuple

from PySide6.QtCore import QLockFile

from foldlight_app.engine.messages import Recorded
from foldlight_app.state.session import Session
from foldlight_passes.formats import history_file
from foldlight_passes.formats.history_file import SavedHistory
from foldlight_passes.support.errors import FoldlightError
from foldlight_passes.support.files import atomic_write, read_text
from foldlight_passes.support.log import logger
from foldlight_passes.support.stamps import stamp

_DRAFT = ".draft"


class Abandoned(NamedTuple):
    """The work that a window left behind when it died."""

    path: Path  # of its history
    history: SavedHistory | None
    draft: str | None

    @property
    def name(self) -> str:
        if self.history and self.history.model:
            return self.history.model.name
        return "the scratchpad"


def _lock(path: Path) -> QLockFile | None:
    """None if a running window holds it, or if it cannot be written."""
    lock = QLockFile(str(path.with_suffix(".lock")))
    lock.setStaleLockTime(0)
    return lock if lock.tryLock(0) else None


def _is_empty(path: Path) -> bool:
    found = stamp(path)
    return found is None or found[0] == 0


def _empty(path: Path) -> None:
    with contextlib.suppress(OSError):
        os.truncate(path, 0)


def _read(path: Path) -> Abandoned:
    draft = path.with_suffix(_DRAFT)
    return Abandoned(
        path,
        history=None if _is_empty(path) else history_file.read(path),
        draft=None if _is_empty(draft) else read_text(draft),
    )


def remove(path: Path) -> None:
    """Remove a recovery file, and the draft that goes with it."""
    for file in (path, path.with_suffix(_DRAFT)):
        with contextlib.suppress(OSError):
            file.unlink()


class Recovery:
    """This window's recovery files, and the way to those of windows that died."""

    def __init__(self, session: Session, folder: Path) -> None:
        self._session = session
        self._folder = folder
        with contextlib.suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
        self.path = self._new_path()
        self._lock = _lock(self.path)
        self._behind: set[str] = set()  # the suffixes of the files whose last write failed
        self._has_warned = False
        session.engine.recorded.connect(partial(self._note_write, history_file.SUFFIX))

    @property
    def is_current(self) -> bool:
        """Whether the files hold the work as it is now."""
        return not self._behind

    def _new_path(self) -> Path:
        return self._folder / f"{uuid.uuid4().hex}{history_file.SUFFIX}"

    def _note_write(self, suffix: str, outcome: Recorded) -> None:
        if outcome.failure:
            self._behind.add(suffix)
            self._warn(outcome.failure)
        else:
            self._behind.discard(suffix)
            self._lock = self._lock or _lock(self.path)  # the disk may have been full at first

    def _warn(self, failure: str) -> None:
        if self._has_warned:
            return
        self._has_warned = True
        text = f"Cannot write a recovery file in {self._folder}: {failure.rstrip('.')}."
        logger.warning(text)
        advice = "You can keep working, but unsaved work is lost if the window crashes."
        self._session.notify(f"{text} {advice}", "warning", sticky=True)

    def keep_draft(self, text: str | None) -> None:
        """Keep the scratchpad's text; None if there is nothing unsaved in it."""
        path = self.path.with_suffix(_DRAFT)
        if text is None:
            self._behind.discard(_DRAFT)
            _empty(path)
            return
        try:
            with atomic_write(path, durable=False) as file:
                file.write(text.encode(errors="replace"))
        except FoldlightError as error:
            _empty(path)
            self._note_write(_DRAFT, Recorded.failed(error))
        else:
            self._note_write(_DRAFT, Recorded())

    def keep_apart(self, history: SavedHistory) -> Path:
        """Write a history that is no longer the open one. The next start offers it, too."""
        path = self._new_path()
        try:
            history_file.write(history, path, durable=False)
        except FoldlightError as error:
            self._warn(Recorded.failed(error).failure)
        return path

    def abandoned(self) -> Abandoned | None:
        """What a window left behind when it died. Files with no work in them are removed."""
        files = [*self._folder.glob(f"*{history_file.SUFFIX}"), *self._folder.glob(f"*{_DRAFT}")]
        for path in sorted({file.with_suffix(history_file.SUFFIX) for file in files} - {self.path}):
            lock = _lock(path)
            if lock is None:
                continue
            lock.unlock()
            with contextlib.suppress(FoldlightError):  # a newer Foldlight may be able to read it
                work = _read(path)
                if work.draft or (work.history and (work.history.entries or work.history.text)):
                    return work
                remove(path)
        return None

    def close(self) -> None:
        remove(self.path)
        if self._lock:
            self._lock.unlock()
