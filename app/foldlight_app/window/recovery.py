"""The engine keeps the history in a file. It brings the work back if engine or window dies."""

from __future__ import annotations

import contextlib
import uuid
from pathlib import Path

from PySide6.QtCore import QLockFile

from foldlight_app.window.session import Session
from foldlight_passes import document
from foldlight_passes.errors import FoldlightError


def _lock(path: Path) -> QLockFile | None:
    """None if a running window holds it."""
    lock = QLockFile(str(path.with_suffix(".lock")))
    lock.setStaleLockTime(0)
    return lock if lock.tryLock(0) else None


class Recovery:
    def __init__(self, session: Session, folder: Path, rule_files: list[Path]) -> None:
        self._session, self._folder, self.rule_files = session, folder, rule_files
        with contextlib.suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
        self.path = folder / f"{uuid.uuid4().hex}{document.SUFFIX}"
        self._lock = _lock(self.path)
        self._restoring, self._deaths = False, 0
        session.engine.died.connect(self._revive)
        session.opened.connect(self._calm)
        self._configure()

    def _calm(self) -> None:
        self._deaths = 0

    def _configure(self) -> None:
        self._session.engine.do("Starting", "configure", self.path, self.rule_files)

    def _revive(self, cause: str) -> None:
        session, self._deaths = self._session, self._deaths + 1
        stopped = f"The engine stopped ({cause})."
        if self._deaths > 3:
            session.engine.close()
            session.notify(
                f"{stopped} It cannot start; run with FOLDLIGHT_DEBUG=1 to see why.", "bad"
            )
            return
        self._configure()
        if self._restoring or not self.path.exists():
            self._restoring = False
            session.notify(f"{stopped} Open the model again.", "bad")
        else:
            self.restore(
                self.path, f"{stopped} It has been started again, with the model and its history."
            )

    def restore(self, path: Path, message: str = "The work is restored.") -> None:
        def restored(problems: list[str]) -> None:
            self._restoring = False
            if path != self.path:
                path.unlink(missing_ok=True)
            self._session.notify(" ".join([message, *problems]), "warning")

        def failed(error: FoldlightError) -> None:
            self._restoring = False
            self._session.complain(error)

        self._restoring = True
        self._session.engine.do("Restoring", "restore", path, then=restored, failed=failed)

    def abandoned(self) -> tuple[Path, str] | None:
        """A history that a window left behind when it died, and the name of its model."""
        for path in sorted(self._folder.glob(f"*{document.SUFFIX}")):
            if path != self.path and (lock := _lock(path)):
                lock.unlock()
                with contextlib.suppress(FoldlightError):
                    saved = document.read(path)
                    if saved.steps or saved.text:
                        return path, saved.model.name if saved.model else "the scratchpad"
                    path.unlink(missing_ok=True)
        return None

    def close(self) -> None:
        if self._lock:
            self.path.unlink(missing_ok=True)
            self._lock.unlock()
