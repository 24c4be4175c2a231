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
from foldlight_app.state.notices import Notice, Tone
from foldlight_app.state.session import Session
from foldlight_passes.formats import history_file
from foldlight_passes.formats.history_file import SavedHistory
from foldlight_passes.support.errors import FoldlightError
from foldlight_passes.support.files import atomic_write, read_text
from foldlight_passes.support.log import logger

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

    @property
    def has_text(self) -> bool:
        """Whether some of the work was typed in the scratchpad."""
        return bool(self.draft) or bool(self.history and self.history.text)

    @property
    def has_steps(self) -> bool:
        return bool(self.history and self.history.entries)


def _lock(path: Path) -> QLockFile | None:
    """Take the lock of a recovery file. Gives None if a window holds it, or the disk refuses."""
    lock = QLockFile(str(path.with_suffix(".lock")))
    lock.setStaleLockTime(0)
    return lock if lock.tryLock(0) else None


def _is_empty(path: Path) -> bool:
    try:
        return path.stat().st_size == 0
    except OSError:
        return True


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
    """This window's recovery files, which the main window owns. It also finds abandoned ones."""

    def __init__(self, session: Session, folder: Path) -> None:
        self._session = session
        self._folder = folder
        with contextlib.suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
        self.path = self._new_path()
        self._lock = _lock(self.path)
        self._other_locks: list[QLockFile] = []  # of the histories that are kept apart
        self._outdated: set[str] = set()  # the suffixes of the files whose last write failed
        self._has_warned = False
        session.engine.recorded.connect(partial(self._note_write, history_file.SUFFIX))

    @property
    def is_current(self) -> bool:
        """Whether the files hold the work as it is now."""
        return not self._outdated

    def _new_path(self) -> Path:
        return self._folder / f"{uuid.uuid4().hex}{history_file.SUFFIX}"

    def _note_write(self, suffix: str, outcome: Recorded) -> None:
        if outcome.failure:
            self._outdated.add(suffix)
            self._warn(outcome.failure)
        else:
            self._outdated.discard(suffix)
            if self._lock is None:  # the disk may have been full at first
                self._lock = _lock(self.path)

    def _warn(self, failure: str) -> None:
        if self._has_warned:
            return
        self._has_warned = True
        text = f"Cannot write a recovery file in {self._folder}: {failure.rstrip('.')}."
        logger.warning(text)
        advice = "You can keep working, but unsaved work is lost if the window crashes."
        self._session.post(Notice(f"{text} {advice}", Tone.WARNING, sticky=True))

    def keep_draft(self, text: str | None) -> None:
        """Keep the scratchpad's text; None if there is nothing unsaved in it."""
        path = self.path.with_suffix(_DRAFT)
        if text is None:
            self._outdated.discard(_DRAFT)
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
        if lock := _lock(path):  # or a second window would take it for the work of a dead one
            self._other_locks.append(lock)
        try:
            history_file.write(history, path, durable=False)
        except FoldlightError as error:
            self._warn(Recorded.failed(error).failure)
        return path

    def abandoned(self) -> Abandoned | None:
        """Find what a window left behind when it died. Files with no work in them are removed."""
        files = [*self._folder.glob(f"*{history_file.SUFFIX}"), *self._folder.glob(f"*{_DRAFT}")]
        histories = {file.with_suffix(history_file.SUFFIX) for file in files}
        for path in sorted(histories - {self.path}):
            lock = _lock(path)
            if lock is None:
                continue
            lock.unlock()
            with contextlib.suppress(FoldlightError):  # a newer Foldlight may be able to read it
                work = _read(path)
                if work.has_text or work.has_steps:
                    return work
                remove(path)
        return None

    def close(self) -> None:
        remove(self.path)
        if self._lock:
            self._lock.unlock()
        for lock in self._other_locks:
            lock.unlock()
