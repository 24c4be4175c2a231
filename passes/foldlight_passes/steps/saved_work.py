"""Whether closing a model would lose anything."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from foldlight_passes.rewrite.record import Record
from foldlight_passes.steps.history import History
from foldlight_passes.support.files import real_path
from foldlight_passes.support.stamps import Holders, Stamps

Ends = frozenset[Record]  # the last record of each line, which stands for all of a history


class _ModelFile(NamedTuple):
    """A saved model: the one state that it holds, and the history at that time."""

    stamps: Stamps
    state: Record | None
    ends: Ends


class _HistoryFile(NamedTuple):
    """A saved history."""

    stamps: Stamps
    ends: Ends


class SavedWork:
    """What the files that a workspace wrote hold. Its Saver owns this, and tells it of each save.

    A saved history holds every state, as long as the original is still on the disk. A saved model
    holds one state, and neither branches nor notes. A file holds only what was written last.
    Other programs change files too, so ask `holders` just before the work would be lost.
    """

    def __init__(self, history: History, original: Path | None) -> None:
        self._history = history
        self._original_path = real_path(original) if original else None
        self._original = Stamps.of([original] if original else [])
        self._original_is_kept = True  # at the last save
        self._models: dict[Path, _ModelFile] = {}
        self._histories: dict[Path, _HistoryFile] = {}

    def _ends(self) -> Ends:
        lines = (self._history.own_records, *self._history.branches)
        return frozenset(line[-1] for line in lines if line)

    def original_reads(self, weights: Iterable[Path]) -> None:
        """The original needs these files too."""
        self._original = self._original.joined(Stamps.of(weights))

    def model_written(self, path: Path, *weights: Path) -> None:
        self.overwritten(path)
        stamps = Stamps.of([path, *weights])
        self._models[real_path(path)] = _ModelFile(stamps, self._history.state, self._ends())
        if real_path(path) == self._original_path and self._history.state is None:
            self._original = stamps
            self._original_is_kept = True

    def history_written(self, path: Path) -> None:
        self.overwritten(path)
        self._histories[real_path(path)] = _HistoryFile(Stamps.of([path]), self._ends())

    def overwritten(self, path: Path) -> None:
        """The file no longer holds what was saved there."""
        self._models.pop(real_path(path), None)
        self._histories.pop(real_path(path), None)
        self._original_is_kept = self._original.unchanged

    def changed(self) -> None:
        """Something that is no step has changed, such as a note: no file holds the work now."""
        self._histories.clear()
        self._models.clear()

    @property
    def holders(self) -> Holders:
        """The sets of files of which any one holds all the work."""
        history = self._history
        ends = self._ends()
        if not ends:
            return Holders(self._original)
        copies = []
        # These hold the work only together with the original.
        with_original = [file.stamps for file in self._histories.values() if file.ends == ends]
        has_notes = any(record.entry.note for record in history.own_records)
        state = history.state_at(history.own_position)
        if not history.branches and not has_notes:
            models = [file for file in self._models.values() if file.ends == ends]
            copies += [file.stamps for file in models if file.state is state]
            if state is None:  # all was undone after the save
                with_original += [file.stamps for file in models]
        if self._original_is_kept:
            copies += [stamps.joined(self._original) for stamps in with_original]
        return Holders(self._original, tuple(copies))

    @property
    def is_saved(self) -> bool:
        """As far as was known at the last save. It does not look at the disk."""
        return bool(self.holders.copies)
