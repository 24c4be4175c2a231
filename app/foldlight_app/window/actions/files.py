"""Opening models, histories and lessons, without losing what is open."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QFileSystemWatcher, QTimer

from foldlight_app.pytorch import convert
from foldlight_app.window import dialogs
from foldlight_app.window.commands import (
    Command,
    Commands,
    Keys,
    always,
    command,
)
from foldlight_passes.reading import stamp
from foldlight_resources import ROOT, bundled

if TYPE_CHECKING:
    from foldlight_app.window.main_window import MainWindow

MODELS = "ONNX models (*.onnx *.onnxtxt *.textproto *.json)"
_OPENABLE = (
    "Models, histories and lessons (*.onnx *.onnxtxt *.textproto *.json *.foldlight *.lesson "
    "*.pt2 *.pt)"
)


class Files:
    def __init__(self, window: MainWindow) -> None:
        self._window, self._session, self._engine = window, window.session, window.session.engine
        self._watcher, self._stamp = QFileSystemWatcher(window), stamp(Path())
        # An exporter writes for a while, so the offer waits until the file is still.
        self._stirring = QTimer(window, singleShot=True, interval=500)
        self._stirring.timeout.connect(self._offer_reload)
        self._watcher.fileChanged.connect(lambda: self._stirring.start())
        self._session.opened.connect(self.watch)
        window.welcome.chosen.connect(self.open)
        window.welcome.browse.connect(self.open_file)
        window.welcome.scratchpad.connect(self.new_scratchpad)

    def add_menus(self, commands: Commands) -> None:
        for folder in ("examples", "lessons"):
            for path, title, _ in bundled(folder):
                declared = Command(f"Help/{folder.capitalize()}", title, (), always, "", None)
                commands.add(path.name, declared, partial(self.open, path))
        self._recent = commands.menu("File/Open Recent")
        commands.menu("File").insertMenu(commands["new_scratchpad"], self._recent)
        self._list_recent()

    def _list_recent(self) -> None:
        recent = self._window.preferences.recent
        self._recent.clear()
        self._recent.setEnabled(bool(recent))
        for name in recent:
            self._recent.addAction(name.replace("&", "&&"), partial(self.open, Path(name)))

    def remember(self, path: Path) -> None:
        if not path.is_relative_to(ROOT):
            self._window.preferences.note_recent(path)
            self._list_recent()

    @property
    def unsaved(self) -> bool:
        source = self._session.source
        return self._window.scratchpad.modified or bool(
            source and not source.lesson and not self._session.status.saved
        )

    def after_saving(self, proceed: Callable[[], object]) -> None:
        """Go on once the work is saved, or the user lets it go."""
        if not self.unsaved:
            proceed()
            return
        typed = self._window.scratchpad.modified
        saving = self._window.saving
        ways = (
            {"Save Text…": saving.save_text}
            if typed
            else {"Save History…": saving.save_history, "Save Model…": saving.save_model}
        )
        answer = dialogs.choice(
            self._window,
            f"The {'text' if typed else 'steps'} you have made will be lost.",
            *ways,
            "Discard",
        )
        if answer in ways:
            ways[answer](proceed)
        elif answer:
            proceed()

    def open(self, path: Path) -> None:
        self.after_saving(partial(self._open, path.absolute()))

    def _open(self, path: Path) -> None:
        def opened(problems: list[str]) -> None:
            self.remember(path)
            if problems:
                self._session.notify(" ".join(problems), "warning")

        if path.suffix.lower() not in convert.SUFFIXES or not path.is_file():
            self._engine.do(f"Opening {path.name}", "open", path, then=opened)
        elif job := dialogs.conversion(self._window, path, self._window.preferences.python):
            self._window.preferences.python, path = job.python, job.target
            self._engine.do(f"Converting {job.source.name}", "convert", job, then=opened)

    @command("File", "&Open…", Keys.Open, needs=always, icon="open")
    def open_file(self) -> None:
        """Open a model, a history, a lesson or a PyTorch export"""
        source = self._session.source
        if path := dialogs.file_to_open(
            self._window, "Open", _OPENABLE, source.path if source else None
        ):
            self.open(path)

    @command("File", "&New Scratchpad", Keys.New, needs=always)
    def new_scratchpad(self) -> None:
        """Type a model as text, and watch the graph follow"""
        self.after_saving(self._window.scratchpad.begin)

    @command("File", "Load Rules…", needs=always)
    def load_rules(self) -> None:
        """Run a Python file of your own, and add its rules as a pass"""
        if path := dialogs.file_to_open(
            self._window, "Load rules (the file is run)", "Python (*.py)"
        ):

            def loaded(name: str) -> None:
                self._window.recovery.rule_files.append(path)
                self._session.notify(f"Loaded the pass {name}.")
                self._session.settled.emit()

            self._engine.do("Loading rules", "load_rules", path, then=loaded)

    @command(
        "File",
        "Reload",
        "Ctrl+Shift+R",
        needs=lambda session: session.source and session.source.path,
    )
    def reload(self) -> None:
        """Read the file again, and replay the steps that still apply"""
        self._window.recovery.restore(self._window.recovery.path, "Reloaded.")

    def watch(self) -> None:
        if watched := self._watcher.files():
            self._watcher.removePaths(watched)
        if (source := self._session.source) and source.path:
            self._stamp = stamp(source.path)
            self._watcher.addPath(str(source.path))

    def _offer_reload(self) -> None:
        source, before = self._session.source, self._stamp
        if self._engine.command:  # it may be a save of ours
            self._stirring.start()
        elif source and source.path and stamp(source.path):
            self.watch()
            if self._stamp != before:
                self._session.notify(
                    f"{source.path.name} has changed on disk.", "warning", ("Reload", self.reload)
                )

    def offer_recovery(self) -> None:
        if found := self._window.recovery.abandoned():
            path, name = found
            restore = partial(self.after_saving, partial(self._window.recovery.restore, path))
            offers = ("Restore", restore), ("Discard", partial(path.unlink, True))
            self._session.notify(
                f"Foldlight did not close properly. Your work on {name} can be restored.",
                "warning",
                *offers,
            )
