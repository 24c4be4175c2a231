"""Saving the model, its history and its text."""

from __future__ import annotations

from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QWidget

from foldlight_app.actions.conditions import a_node_of_a_valid_model, a_valid_model, model_text
from foldlight_app.actions.registry import Keys, Menu, command
from foldlight_app.actions.save_paths import SavePaths
from foldlight_app.engine.client import Request
from foldlight_app.panels.scratchpad import Scratchpad
from foldlight_app.state.file_watch import FileWatch
from foldlight_app.state.notices import Action, Offer, Tone, do_nothing
from foldlight_app.state.recent_files import RecentFiles
from foldlight_app.state.revival import Revival
from foldlight_app.state.session import Session
from foldlight_app.widgets import dialogs
from foldlight_app.widgets.dialogs import FileType
from foldlight_app.widgets.style import Icon
from foldlight_passes.support.errors import FoldlightError
from foldlight_passes.support.files import atomic_write
from foldlight_passes.support.guard import same_file

ORIGINAL_CHANGED = (
    "The original has changed on disk, so a history may not bring this work back. "
    "Save the model to keep it."
)
_TEXT = FileType("ONNX text", ".onnxtxt")
_MODELS = (
    FileType("ONNX", ".onnx"),
    _TEXT,
    FileType("Text proto", ".textproto"),
    FileType("JSON", ".json"),
)


class Saving:
    """The commands that save the work. Each calls its `then` only once the file is written."""

    def __init__(
        self,
        parent: QWidget,
        session: Session,
        *,
        paths: SavePaths,
        recent: RecentFiles,
        watch: FileWatch,
        revival: Revival,
        scratchpad: Scratchpad,
    ) -> None:
        self._parent = parent
        self._session = session
        self._paths = paths
        self._recent = recent
        self._watch = watch
        self._revival = revival
        self._scratchpad = scratchpad
        self._strip_origins = False

    @property
    def _own_file(self) -> Path | None:
        """The model's file. Saving the model or its text over it is an ordinary save."""
        source = self._session.source
        return source.file if source and not source.lesson else None

    def _write(
        self, path: Path, request: Request[list[str] | None], then: Action = do_nothing
    ) -> None:
        """Have the engine write a file. It may answer with remarks for the user."""

        def saved(remarks: list[str] | None) -> None:
            self._watch.restart()
            self._scratchpad.announce()  # the save may have replaced the text's file
            self._session.notify_done(f"Saved {path}.", remarks or ())
            then()

        self._session.engine.command(
            f"Saving {path.name}", request, then=saved, failed=self._paths.report_failure
        )

    @command(
        Menu.FILE, "&Save Model As…", Keys.Save, Keys.SaveAs, icon=Icon.SAVE, starts_section=True
    )
    def save_model(self, then: Action = do_nothing) -> None:
        """Save the model as it is now"""
        own_file = self._own_file
        path = self._paths.ask("Save the model", ".optimized.onnx", _MODELS, may_replace=own_file)
        if path is None:
            return
        write = partial(self._write_model, path, then)
        differs_at = self._session.measurements.known_difference(self._session.status.position)
        if not (differs_at and own_file and same_file(path, own_file)):
            write()
            return
        chosen = dialogs.choice(
            self._parent,
            f"Run found that the outputs at step {differs_at:,} differ from the original's. "
            f"If this model replaces {own_file.name}, the original is lost.",
            Offer("Choose Another Name…", partial(self.save_model, then)),
            Offer("Replace the Original", write),
        )
        if chosen:
            chosen.action()

    def _write_model(self, path: Path, then: Action) -> None:
        self._write(
            path, lambda api: api.saver.save(path=path, strip_origins=self._strip_origins), then
        )

    @command(Menu.FILE, "Save &History…", "Ctrl+Alt+S")
    def save_history(self, then: Action = do_nothing) -> None:
        """Save the steps, branches and notes as a .foldlight file"""
        if self._revival.stranded:
            self._paths.save_closed_history(self._revival.stranded.history, then)
            return
        path = self._paths.ask_for_history()
        if path is None:
            return

        def saved() -> None:
            self._recent.add(path)
            if not self._session.holders.original.unchanged:
                offer = Offer("Save Model…", self.save_model)
                self._session.notify(f"Saved {path}. {ORIGINAL_CHANGED}", Tone.WARNING, offer)
            then()

        self._write(path, lambda api: api.saver.save_history(path=path), then=saved)

    @command(Menu.FILE, "Save Text…", needs=model_text)
    def save_text(self, then: Action = do_nothing) -> None:
        """Save the scratchpad as you typed it, with its comments"""
        path = self._paths.ask("Save the text", _TEXT.suffix, [_TEXT], may_replace=self._own_file)
        if path is None:
            return
        try:
            with atomic_write(path) as file:
                file.write(self._scratchpad.text.encode())
        except FoldlightError as error:
            self._paths.report_failure(error)
            return
        self._scratchpad.mark_saved(path)
        self._watch.restart()
        self._session.notify(f"Saved {path}.")
        then()

    @command(Menu.FILE, "Save Selection as a Model…", needs=a_node_of_a_valid_model)
    def save_selection(self) -> None:
        """Save the selected nodes as a model that can run"""
        path = self._paths.ask("Save the selection", ".part.onnx", _MODELS)
        if path:
            nodes = [node.id for node in self._session.selected_nodes]
            self._write(path, lambda api: api.runner.save_part(nodes=nodes, path=path))

    @command(Menu.FILE, "Save in Two Stages…", needs=a_valid_model)
    def save_in_two_stages(self) -> None:
        """Save a model that computes the constants, and an optimized main model that takes them"""
        main = self._paths.ask("Save the main model", ".main.onnx", _MODELS)
        if main is None:
            return
        suggestion = main.with_name(f"{main.stem.removesuffix('.main')}.folder.onnx")
        folder = dialogs.file_to_save(self._parent, "Save the constant folder", suggestion, _MODELS)
        if folder:
            self._write(
                main,
                lambda api: api.save_in_two_stages(
                    main=main, folder=folder, strip_origins=self._strip_origins
                ),
            )

    def _strips_origins(self) -> bool:
        return self._strip_origins

    @command(Menu.FILE, "Save Without Origin Metadata", checked=_strips_origins)
    def strip_origins(self) -> None:
        """Do not record in saved models where each node came from"""
        self._strip_origins = not self._strip_origins
