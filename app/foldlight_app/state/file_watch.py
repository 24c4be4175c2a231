"""Notices when another program changes the file of the open model or lesson."""

from __future__ import annotations

from pathlib import Path

from PySide6.QtCore import QFileSystemWatcher, QObject, QTimer, Signal

from foldlight_app.state.session import Session
from foldlight_passes.support.stamps import stamp


class FileWatch(QObject):
    """The watch on the file of the open model. The main window owns it."""

    changed = Signal(Path)

    def __init__(self, session: Session, parent: QObject) -> None:
        super().__init__(parent)
        self._session = session
        self._stamp = stamp(Path())
        # An exporter writes for a while, so the file must first stay the same for a moment.
        self._delay = QTimer(self, singleShot=True, interval=500)
        self._delay.timeout.connect(self._check)
        self._watcher = QFileSystemWatcher(self)
        self._watcher.fileChanged.connect(lambda: self._delay.start())
        session.opened.connect(self.restart)

    @property
    def _path(self) -> Path | None:
        source = self._session.source
        return source.file if source and source.lesson else self._session.model_path

    def restart(self) -> None:
        """Take the file as it is now to be unchanged. Call this after each save."""
        if self._watcher.files():
            self._watcher.removePaths(self._watcher.files())
        path = self._path
        if path:
            self._stamp = stamp(path)
            self._watcher.addPath(str(path))

    def _check(self) -> None:
        if self._session.engine.busy_with:  # the change may be a save of ours
            self._delay.start()
            return
        path = self._path
        if path is None or stamp(path) is None:
            return
        before = self._stamp
        self.restart()
        if self._stamp != before:
            self.changed.emit(path)
