"""Opening a model in a window of its own."""

from __future__ import annotations

from pathlib import Path

from PySide6.QtCore import QProcess
from PySide6.QtWidgets import QWidget

from foldlight_app.actions.conditions import nothing
from foldlight_app.actions.opening import OPENABLE
from foldlight_app.actions.registry import Menu, command
from foldlight_app.state.notices import Action, Tone
from foldlight_app.state.session import Session
from foldlight_app.widgets import dialogs
from foldlight_app.workers.own_command import own_command


class OtherWindows:
    """Each window is a process of its own, so one can quit or die and leave the others be."""

    def __init__(self, parent: QWidget, session: Session, save_settings: Action) -> None:
        self._parent = parent
        self._session = session
        self._save_settings = save_settings

    @command(Menu.FILE, "Open in a New &Window…", "Ctrl+Shift+O", needs=nothing)
    def open_in_new_window(self) -> None:
        """Open another model, and keep this one as it is"""
        title = "Open in a new window"
        path = dialogs.file_to_open(self._parent, title, OPENABLE, self._session.model_path)
        if path is None:
            return
        self._save_settings()  # so that the new window looks like this one
        if start_window(path, self._session.run_options.device):
            self._session.notify(f"Opening {path.name} in a new window.")
        else:
            self._session.notify("The new window could not be started.", Tone.BAD)


def start_window(model: Path, device: str) -> bool:
    """Start a window that outlives this one. Tell whether its process has started."""
    program, *arguments = own_command()
    process = QProcess()
    process.setProgram(program)
    process.setArguments([*arguments, f"--device={device}", str(model.absolute())])
    # Whoever waits for this window's output must not wait for the other's.
    process.setStandardInputFile(QProcess.nullDevice())
    process.setStandardOutputFile(QProcess.nullDevice())
    process.setStandardErrorFile(QProcess.nullDevice())
    return bool(process.startDetached())
