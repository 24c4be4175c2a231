"""Opening models, histories and lessons, without losing what is open."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QFileSystemWatcher, QTimer

from foldlight_app.actions.registry import Command, Commands, Keys, always, command
from foldlight_app.actions.replays import Replay
from foldlight_app.actions.saving import ORIGINAL_CHANGED
from foldlight_app.engine.messages import Replayed
from foldlight_app.engine.pytorch import convert
from foldlight_app.state import recovery
from foldlight_app.state.recovery import Abandoned
from foldlight_app.state.session import Offer
from foldlight_app.widgets import dialogs
from foldlight_passes.support.errors import FoldlightError
from foldlight_passes.support.stamps import stamp
from foldlight_passes.support.wording import plural
from foldlight_resources import ROOT, bundled

if TYPE_CHECKING:
    from foldlight_app.window.main_window import MainWindow

MODELS = "ONNX models (*.onnx *.onnxtxt *.textproto *.json)"
_OPENABLE = (
    "Models, histories and lessons (*.onnx *.onnxtxt *.textproto *.json *.foldlight *.lesson "
    "*.pt2 *.pt)"
)


class Files:
    """The commands that replace the open model, and the watch on its file."""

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

    def open(self, path: Path, allowed_loss: int = 0) -> None:
        """`allowed_loss` is the number of a history's steps that may fail with no question."""
        self._window.unsaved.settle_open(partial(self._open, path.absolute(), allowed_loss))

    def _open(self, path: Path, allowed_loss: int) -> None:
        def opened(replayed: Replayed) -> None:
            self.remember(path)
            if replayed.problems:
                self._report(f"Opened {path.name}", replayed)

        if path.suffix.lower() not in convert.SUFFIXES or not path.is_file():
            Replay(
                self._window,
                self._session,
                label=f"Opening {path.name}",
                request=lambda api, loss: api.opener.open(path=path, allowed_loss=loss),
                verb="Open",
                on_cancel=f"Either way, {path.name} keeps all its steps unless you save over it.",
                then=opened,
            ).start(allowed_loss)
        elif job := dialogs.conversion(self._window, path, self._window.preferences.python):
            self._window.preferences.python, path = job.python, job.target
            self._engine.command(
                f"Converting {job.source.name}",
                lambda api: api.opener.convert(job=job),
                then=opened,
            )

    def _report(self, done: str, replayed: Replayed) -> None:
        if replayed.lost:
            done += f" without {plural(replayed.lost, 'step')}"
        tone = "warning" if replayed.problems else "good"
        self._session.notify(" ".join([f"{done}.", *replayed.problems]), tone)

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
        self._window.unsaved.settle_open(self._window.scratchpad.begin)

    @command("File", "Load Rules…", needs=always)
    def load_rules(self) -> None:
        """Run a Python file of your own, and add its rules as a pass"""
        if path := dialogs.file_to_open(
            self._window, "Load rules (the file is run)", "Python (*.py)"
        ):

            def loaded(name: str) -> None:
                revival = self._window.revival
                revival.rule_files = list(dict.fromkeys([*revival.rule_files, path]))
                self._session.notify(f"Loaded the pass {name}.")
                self._session.settled.emit()

            self._engine.command(
                "Loading rules", lambda api: api.opener.load_rules(path=path), then=loaded
            )

    @command(
        "File",
        "Reload",
        "Ctrl+Shift+R",
        needs=lambda session: session.source and session.source.path,
    )
    def reload(self) -> None:
        """Read the file again, and replay the steps that still apply"""
        if self._window.revival.stranded:
            self._window.revival.try_again()
        else:
            self._window.unsaved.settle_text(self._reload)

    def _reload(self) -> None:
        replay = Replay(
            self._window,
            self._session,
            label="Reloading",
            request=lambda api, loss: api.opener.reload(allowed_loss=loss),
            verb="Reload",
            on_cancel="Cancel keeps the model that is open, with all its steps.",
            then=partial(self._report, "Reloaded"),
            save_first=self._window.saving.save_history,
        )
        if not self._session.holders.original.unchanged:
            replay = replace(
                replay,
                on_cancel=f"{ORIGINAL_CHANGED} {replay.on_cancel}",
                save_first=self._window.saving.save_model,
                save_label="Save Model First…",
            )
        replay.start()

    def watch(self) -> None:
        if watched := self._watcher.files():
            self._watcher.removePaths(watched)
        if (source := self._session.source) and source.path:
            self._stamp = stamp(source.path)
            self._watcher.addPath(str(source.path))

    def _offer_reload(self) -> None:
        source, before = self._session.source, self._stamp
        if self._engine.busy_with:  # it may be a save of ours
            self._stirring.start()
        elif source and source.path and stamp(source.path):
            self.watch()
            if self._stamp != before:
                self._session.notify(
                    f"{source.path.name} has changed on disk.", "warning", ("Reload", self.reload)
                )

    def offer_recovery(self) -> None:
        if work := self._window.recovery.abandoned():
            text = f"Foldlight did not close properly. Your work on {work.name} can be restored."
            self._offer(work, text)

    def _offer(self, work: Abandoned, text: str, text_alone_too: bool = False) -> None:
        def restore(part: Abandoned) -> None:
            self._window.unsaved.settle_open(partial(self._restore, part))

        def discard() -> None:
            recovery.remove(work.path)
            self.offer_recovery()

        offers: list[Offer] = [("Restore", partial(restore, work)), ("Discard", discard)]
        if text_alone_too and work.draft:
            offers.insert(
                1, ("Restore Only the Text", partial(restore, work._replace(history=None)))
            )
        self._session.notify(text, "warning", *offers)

    def _restore(self, work: Abandoned) -> None:
        window = self._window

        def restored(replayed: Replayed) -> None:
            if work.draft or (work.history and work.history.text):
                window.scratchpad.restore(work.draft)
                window.make_room()
            if window.recovery.is_current:  # else these files are still the only copy
                recovery.remove(work.path)
            self._report("Restored the work", replayed)

        def given_up(error: FoldlightError | None) -> None:
            text = f"Your work on {work.name} is not restored yet."
            self._offer(work, f"{error} {text}" if error else text, text_alone_too=True)

        if work.history is None:
            window.scratchpad.begin(then=partial(restored, Replayed()))
            return
        Replay(
            window,
            self._session,
            label="Restoring",
            request=lambda api, loss: api.opener.restore(path=work.path, allowed_loss=loss),
            verb="Restore",
            on_cancel="Cancel keeps the work, so that you can restore it later.",
            then=restored,
            save_first=partial(window.saving.save_document, work.history),
            given_up=given_up,
        ).start()
