"""Asks where to save, and refuses the files that the work was read from."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from PySide6.QtWidgets import QWidget

from foldlight_app.state.notices import Action, Tone
from foldlight_app.state.recent_files import RecentFiles
from foldlight_app.state.session import Session
from foldlight_app.widgets import dialogs
from foldlight_app.widgets.dialogs import FileType
from foldlight_passes.formats import history_file
from foldlight_passes.formats.history_file import SavedHistory
from foldlight_passes.support.errors import Cancelled, FoldlightError
from foldlight_passes.support.guard import Output, Protected
from foldlight_resources import ROOT


class SavePaths:
    """The save dialog that all saves and exports share. The main window owns it."""

    def __init__(self, parent: QWidget, session: Session, recent: RecentFiles) -> None:
        self._parent = parent
        self._session = session
        self._recent = recent
        self._last_folder: Path | None = None

    def ask(
        self, title: str, ending: str, types: Sequence[FileType], may_replace: Path | None = None
    ) -> Path | None:
        """Ask for a path, and suggest the model's name with this ending.

        Gives None after Cancel, and after refusing a file that the work was read from.
        """
        path = dialogs.file_to_save(self._parent, title, self._suggestion(ending), types)
        if path is None:
            return None
        self._last_folder = path.parent
        protected = self._session.protected.also(self._session.inputs.file)
        try:
            protected.check(Output(path, may_replace))
        except FoldlightError as error:
            self.report_failure(error)
            return None
        return path

    def _suggestion(self, ending: str) -> Path:
        model = self._session.model_path or Path("model").absolute()
        if self._last_folder:
            folder = self._last_folder
        elif model.is_relative_to(ROOT):  # an example
            folder = Path.cwd()
        else:
            folder = model.parent
        return folder / f"{model.stem}{ending}"

    def ask_for_history(self) -> Path | None:
        types = [FileType("Foldlight history", history_file.SUFFIX)]
        return self.ask("Save the history", history_file.SUFFIX, types)

    def report_failure(self, error: FoldlightError) -> None:
        if isinstance(error, Cancelled):
            self._session.notify("The save was cancelled.", Tone.WARNING)
        else:
            self._session.notify(f"Not saved. {error}", Tone.BAD)

    def save_closed_history(self, history: SavedHistory, then: Action) -> None:
        """Save a history that no engine has open. `then` is called only if that succeeds."""
        path = self.ask_for_history()
        if path is None:
            return
        try:
            Protected(model=history.model).check(path)
            history_file.write(history, path)
        except FoldlightError as error:
            self.report_failure(error)
            return
        self._recent.add(path)
        self._session.notify(f"Saved {path}.")
        then()
