"""Whether closing a model would lose anything."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from foldlight_passes.atomic import real_path
from foldlight_passes.rewrite.history import History, Record

Ends = frozenset[Record]  # the last record of each line, which stands for all of a history


class _ModelFile(NamedTuple):
    """A saved model: the one state that it holds, and the history at that time."""

    state: Record | None
    ends: Ends


class SavedWork:
    """What the files that an Editor wrote hold. The Editor owns it and tells it of each save.

    A saved history holds every state, as long as the original is still on the disk. A saved model
    holds one state, and neither branches nor notes. A file holds only what was written last.
    """

    def __init__(self, history: History, original: Path | None) -> None:
        self._history = history
        self._original = real_path(original) if original else None
        self._models: dict[Path, _ModelFile] = {}
        self._histories: dict[Path, Ends] = {}

    def _ends(self) -> Ends:
        lines = (self._history.records, *self._history.branches)
        return frozenset(line[-1] for line in lines if line)

    def model_written(self, path: Path) -> None:
        self.overwritten(path)
        self._models[real_path(path)] = _ModelFile(self._history.state, self._ends())

    def history_written(self, path: Path) -> None:
        self.overwritten(path)
        self._histories[real_path(path)] = self._ends()

    def overwritten(self, path: Path) -> None:
        """The file no longer holds what was saved there."""
        self._models.pop(real_path(path), None)
        self._histories.pop(real_path(path), None)

    def changed(self) -> None:
        """Something that is no step has changed, such as a note: no file holds the work now."""
        self._histories.clear()
        for path, file in self._models.items():
            self._models[path] = file._replace(ends=frozenset())

    @property
    def is_saved(self) -> bool:
        history = self._history
        ends = self._ends()
        if not ends:
            return True
        replaced = self._models.get(self._original) if self._original else None
        original_is_kept = replaced is None or replaced.state is None
        if original_is_kept and ends in self._histories.values():
            return True
        if history.branches or any(record.step.note for record in history.records):
            return False
        states = [file.state for file in self._models.values() if file.ends == ends]
        if states and original_is_kept:
            states.append(None)
        return history.state in states
