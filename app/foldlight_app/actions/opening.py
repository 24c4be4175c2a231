"""Opening models, histories, lessons and rules, without losing what is open."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QWidget

from foldlight_app.actions.conditions import a_lesson, a_model_file, no_hidden_model, nothing
from foldlight_app.actions.registry import Keys, Menu, command
from foldlight_app.actions.replays import Replay, report_replay
from foldlight_app.actions.saving import ORIGINAL_CHANGED, Saving
from foldlight_app.actions.unsaved import Unsaved
from foldlight_app.engine.messages import Replayed
from foldlight_app.engine.pytorch import convert
from foldlight_app.panels.scratchpad import Scratchpad
from foldlight_app.state.notices import Offer, Tone
from foldlight_app.state.recent_files import RecentFiles
from foldlight_app.state.revival import Revival
from foldlight_app.state.session import Session
from foldlight_app.state.settings import Settings
from foldlight_app.widgets import dialogs
from foldlight_app.widgets.markup import without_mnemonic
from foldlight_app.widgets.style import Icon

MODEL_PATTERNS = "*.onnx *.onnxtxt *.textproto *.json"
OPENABLE = f"Models, histories and lessons ({MODEL_PATTERNS} *.foldlight *.lesson *.pt2 *.pt)"


def _a_file(session: Session) -> bool:
    return a_model_file(session) or a_lesson(session)


class Opening:
    """The commands that read a file. Those that replace the model first ask about unsaved work."""

    def __init__(
        self,
        parent: QWidget,
        session: Session,
        *,
        settings: Settings,
        recent: RecentFiles,
        revival: Revival,
        saving: Saving,
        unsaved: Unsaved,
        scratchpad: Scratchpad,
    ) -> None:
        self._parent = parent
        self._session = session
        self._settings = settings
        self._recent = recent
        self._revival = revival
        self._saving = saving
        self._unsaved = unsaved
        self._scratchpad = scratchpad

    def open(self, path: Path, allowed_loss: int = 0) -> None:
        """`allowed_loss` is the number of a history's steps that may fail with no question."""
        self._unsaved.ask_about_model(partial(self._open, path.absolute(), allowed_loss))

    def _open(self, path: Path, allowed_loss: int) -> None:
        if path.suffix.lower() in convert.SUFFIXES and path.is_file():
            self._convert(path)
            return
        replay = Replay(
            self._parent,
            self._session,
            label=f"Opening {path.name}",
            request=lambda api, loss: api.opener.open(path=path, allowed_loss=loss),
            verb="Open",
            on_cancel=f"Either way, {path.name} keeps all its steps unless you save over it.",
            then=partial(self._opened, path),
        )
        replay.start(allowed_loss)

    def _convert(self, path: Path) -> None:
        job = dialogs.conversion(self._parent, path, self._settings.python)
        if job is None:
            return
        self._settings.python = job.python
        self._session.engine.command(
            f"Converting {job.source.name}",
            lambda api: api.opener.convert(job=job),
            then=partial(self._opened, job.target),
        )

    def _opened(self, path: Path, replayed: Replayed) -> None:
        self._recent.add(path)
        if replayed.problems:
            report_replay(self._session, f"Opened {path.name}", replayed)

    @command(Menu.FILE, "&Open…", Keys.Open, needs=nothing, icon=Icon.OPEN)
    def open_file(self) -> None:
        """Open a model, a history, a lesson or a PyTorch export"""
        path = dialogs.file_to_open(self._parent, "Open", OPENABLE, self._session.model_path)
        if path:
            self.open(path)

    @command(Menu.FILE, "&New Scratchpad", Keys.New, needs=nothing)
    def new_scratchpad(self) -> None:
        """Type a model as text, and watch the graph follow"""
        self._unsaved.ask_about_model(self._scratchpad.begin)

    @command(Menu.FILE, "Load Rules…", needs=no_hidden_model)
    def load_rules(self) -> None:
        """Run a Python file of your own, and add its rules as a pass"""
        path = dialogs.file_to_open(self._parent, "Load rules (the file is run)", "Python (*.py)")
        if path is None:
            return

        def loaded(name: str) -> None:
            self._revival.add_rules_file(path)
            self._session.notify(f"Loaded the pass {name}.")
            self._session.refresh_panels()

        self._session.engine.command(
            "Loading rules", lambda api: api.opener.load_rules(path=path), then=loaded
        )

    @command(Menu.FILE, "Unload Rules…", needs=no_hidden_model)
    def unload_rules(self) -> None:
        """Take out the pass of a file that you have loaded. Its steps stay in the history"""
        files = self._revival.rule_files
        offers = [Offer(without_mnemonic(file.name), partial(self._unload, file)) for file in files]
        if not offers:
            self._session.notify("No rules are loaded.", Tone.WARNING)
        elif chosen := dialogs.choice(self._parent, "Unload the rules of this file:", *offers):
            chosen.action()

    def _unload(self, path: Path) -> None:
        def unloaded(_: None) -> None:
            self._revival.remove_rules_file(path)
            self._session.notify(f"Unloaded {path.name}.")
            self._session.refresh_panels()

        self._session.choose_pass(None)
        self._session.engine.command(
            "Unloading rules", lambda api: api.opener.unload_rules(path=path), then=unloaded
        )

    @command(Menu.FILE, "Reload", "Ctrl+Shift+R", needs=_a_file)
    def reload(self) -> None:
        """Read the file and your rules again, and replay the steps that still apply"""
        if self._revival.stranded:
            self._revival.try_again()
        elif a_lesson(self._session):
            self._session.reload_lesson()
        else:
            self._unsaved.ask_about_text(self._reload)

    def offer_reload(self, path: Path) -> None:
        offer = Offer("Reload", self.reload)
        self._session.notify(f"{path.name} has changed on disk.", Tone.WARNING, offer)

    def _reload(self) -> None:
        replay = Replay(
            self._parent,
            self._session,
            label="Reloading",
            request=lambda api, loss: api.opener.reload(allowed_loss=loss),
            verb="Reload",
            on_cancel="Cancel keeps the model that is open, with all its steps.",
            then=partial(report_replay, self._session, "Reloaded"),
            save_first=self._saving.save_history,
        )
        if not self._session.holders.original.unchanged:
            replay = replace(
                replay,
                on_cancel=f"{ORIGINAL_CHANGED} {replay.on_cancel}",
                save_first=self._saving.save_model,
                save_label="Save Model First…",
            )
        replay.start()
