"""The files that were opened or saved last."""

from __future__ import annotations

from pathlib import Path

from PySide6.QtCore import QObject, Signal

from foldlight_app.state.settings import MOST_RECENT, Settings
from foldlight_resources import ROOT


class RecentFiles(QObject):
    """The list behind File › Open Recent. The main window owns it, and the settings store it."""

    changed = Signal()

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self._settings = settings

    @property
    def paths(self) -> list[Path]:
        return [Path(name) for name in self._settings.recent]

    def add(self, path: Path) -> None:
        """Put a file first. Examples and lessons are left out, since they have their own menus."""
        if path.is_relative_to(ROOT):
            return
        others = [name for name in self._settings.recent if name != str(path)]
        self._settings.recent = [str(path), *others][:MOST_RECENT]
        self.changed.emit()
