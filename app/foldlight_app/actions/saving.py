"""Everything that the window writes."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from foldlight_app.actions import walkthrough
from foldlight_app.actions.registry import Keys, a_node, a_sound_model, always, command
from foldlight_app.engine.client import Request
from foldlight_app.state.background import Report
from foldlight_app.widgets import dialogs
from foldlight_passes.data.reports import Frame
from foldlight_passes.formats import history_file
from foldlight_passes.formats.history_file import SavedHistory
from foldlight_passes.support.errors import Cancelled, FoldlightError
from foldlight_passes.support.files import atomic_write
from foldlight_passes.support.guard import Output, Protected, same_file
from foldlight_passes.support.wording import listing
from foldlight_resources import ROOT
from foldlight_viewer.layout.arrange import Layout
from foldlight_viewer.paint.export import FORMATS, Picture
from foldlight_viewer.paint.theme import measure, theme

if TYPE_CHECKING:
    from foldlight_app.window.main_window import MainWindow

Proceed = Callable[[], object]
_MODELS = "ONNX (*.onnx);;ONNX text (*.onnxtxt);;Text proto (*.textproto);;JSON (*.json)"
_HISTORIES = "Foldlight history (*.foldlight)"
_REPLACE = "Replace the Original"
ORIGINAL_CHANGED = (
    "The original has changed on disk, so a history may not bring this work back. "
    "Save the model to keep it."
)


class Saving:
    """The commands that write a file. Each calls its `then` only once the file is written."""

    def __init__(self, window: MainWindow) -> None:
        self._window, self._session, self._engine = window, window.session, window.session.engine
        self._strip_origins = False
        self._folder: Path | None = None  # of the last save

    def _ask(
        self, title: str, ending: str, kinds: str, replaces: Path | None = None
    ) -> Path | None:
        """Ask for a path. Of the files that the work was read from, it may be only `replaces`."""
        source = self._session.source
        near = source.path if source and source.path else Path("model").absolute()
        folder = self._folder or (Path.cwd() if near.is_relative_to(ROOT) else near.parent)
        path = dialogs.file_to_save(self._window, title, folder / f"{near.stem}{ending}", kinds)
        if path is None:
            return None
        self._folder = path.parent
        protected = self._session.protected.also(self._session.inputs.file)
        try:
            protected.check(Output(path, replaces))
        except FoldlightError as error:
            self._refuse(error)
            return None
        return path

    @property
    def _own_file(self) -> Path | None:
        """The model's file. Saving the model or its text over it is an ordinary save."""
        source = self._session.source
        return source.file if source and not source.lesson else None

    def _refuse(self, error: FoldlightError) -> None:
        if isinstance(error, Cancelled):
            self._session.notify("The save was cancelled.", "warning")
        else:
            self._session.notify(f"Not saved. {error}", "bad")

    def _write(self, path: Path, request: Request[list[str] | None], then: Proceed = bool) -> None:
        def saved(remarks: list[str] | None) -> None:
            self._window.files.watch()
            self._window.scratchpad.announce()  # the save may have replaced the text's file
            sentences = [f"Saved {path}.", *(remarks or [])]
            self._session.notify(" ".join(sentences), "warning" if remarks else "good")
            then()

        label = f"Saving {path.name}"
        self._engine.command(label, request, then=saved, failed=self._refuse)

    def _export(
        self, path: Path, make: Callable[[Report], bytes], remark: Callable[[], str] = str
    ) -> None:
        def write(report: Report) -> None:
            data = make(report)
            with atomic_write(path) as file:
                file.write(data)

        if self._session.exports.busy:
            self._session.notify(
                "Another export is still being written. Wait for it, or cancel it.", "warning"
            )
        else:
            self._session.exports.start(
                write,
                lambda _: self._session.notify(f"Saved {path}.{remark()}"),
                self._engine.progressed.emit,
            )

    @command("-File", "&Save Model As…", Keys.Save, Keys.SaveAs, icon="save")
    def save_model(self, then: Proceed = bool) -> None:
        """Save the model as it is now"""
        own_file = self._own_file
        while path := self._ask("Save the model", ".optimized.onnx", _MODELS, own_file):
            position = self._session.differs_at
            if position and own_file and same_file(path, own_file):
                question = (
                    f"Run found that the outputs at step {position:,} differ from the original's. "
                    f"If this model replaces {own_file.name}, the original is lost."
                )
                answer = dialogs.choice(self._window, question, "Choose Another Name…", _REPLACE)
                if not answer:
                    return
                if answer != _REPLACE:
                    continue
            self._write(
                path,
                lambda api: api.saver.save(path=path, strip_origins=self._strip_origins),
                then=then,
            )
            return

    @command("File", "Save &History…", "Ctrl+Alt+S")
    def save_history(self, then: Proceed = bool) -> None:
        """Save the steps, branches and notes as a .foldlight file"""
        if stranded := self._window.revival.stranded:
            self.save_document(stranded.history, then)
        elif path := self._ask("Save the history", history_file.SUFFIX, _HISTORIES):

            def saved() -> None:
                self._window.files.remember(path)
                if not self._session.holders.original.unchanged:
                    offer = ("Save Model…", self.save_model)
                    self._session.notify(f"Saved {path}. {ORIGINAL_CHANGED}", "warning", offer)
                then()

            self._write(path, lambda api: api.saver.save_history(path=path), then=saved)

    def save_document(self, history: SavedHistory, then: Proceed) -> None:
        """Save a history that the engine does not have open."""
        path = self._ask("Save the history", history_file.SUFFIX, _HISTORIES)
        if path is None:
            return
        try:
            Protected(model=history.model).check(path)
            history_file.write(history, path)
        except FoldlightError as error:
            self._refuse(error)
            return
        self._window.files.remember(path)
        self._session.notify(f"Saved {path}.")
        then()

    @command("File", "Save Text…", needs=lambda session: session.source and session.source.text)
    def save_text(self, then: Proceed = bool) -> None:
        """Save the scratchpad as you typed it, with its comments"""
        scratchpad = self._window.scratchpad
        kinds = "ONNX text (*.onnxtxt)"
        if path := self._ask("Save the text", ".onnxtxt", kinds, self._own_file):
            try:
                with atomic_write(path) as file:
                    file.write(scratchpad.editor.toPlainText().encode())
            except FoldlightError as error:
                self._refuse(error)
                return
            scratchpad.mark_saved(path)
            self._window.files.watch()
            self._session.notify(f"Saved {path}.")
            then()

    @command("File", "Save Selection as a Model…", needs=lambda s: a_sound_model(s) and a_node(s))
    def save_selection(self) -> None:
        """Save the selected nodes as a model that can run"""
        if path := self._ask("Save the selection", ".part.onnx", _MODELS):
            nodes = [node.id for node in self._session.nodes]
            self._write(path, lambda api: api.runner.save_part(nodes=nodes, path=path))

    @command("File", "Save in Two Stages…", needs=a_sound_model)
    def split_folder(self) -> None:
        """Write a constant folder, and an optimized main model that takes its outputs"""
        main = self._ask("Save the main model", ".main.onnx", _MODELS)
        if main and (
            folder := dialogs.file_to_save(
                self._window,
                "Save the constant folder",
                main.with_name(f"{main.stem.removesuffix('.main')}.folder.onnx"),
                _MODELS,
            )
        ):
            self._write(
                main,
                lambda api: api.save_in_two_stages(
                    main=main, folder=folder, strip_origins=self._strip_origins
                ),
            )

    @command("File", "Leave Origins Out of Saves", checked=lambda self: self._strip_origins)
    def strip_origins(self) -> None:
        """Drop the records of where each node came from"""
        self._strip_origins = not self._strip_origins

    @command("-File", "&Export Picture…", "Ctrl+E")
    def export_picture(self) -> None:
        """Draw the graph, or several selected nodes, with highlights and legend"""
        path = self._ask(
            "Export a picture", ".svg", "SVG (*.svg);;PNG (*.png);;PDF (*.pdf);;DOT (*.dot)"
        )
        if path is None:
            return
        if (suffix := path.suffix.lower()) not in FORMATS:
            self._session.complain(
                FoldlightError(f"Cannot draw to {path.name}: the formats are {listing(FORMATS)}.")
            )
            return
        session, scene = self._session, self._window.stage.canvas.scene
        chosen = [node.id for node in session.nodes]
        part = replace(
            session.display,
            only=frozenset(self._window.stage.canvas.index.reach(chosen, lambda _: [])),
        )
        highlight, colours, widths = session.highlight, theme(session.theme), measure()
        pictures: list[Picture] = []

        def draw(_: Report) -> bytes:
            shown = (
                Layout(widths, session.placer).scene(scene.view, part) if len(chosen) > 1 else scene
            )
            pictures.append(Picture(shown, highlight, colours))
            return pictures[0].data(suffix)

        self._export(path, draw, lambda: pictures[0].remark(suffix))

    @command("File", "Export &Walkthrough…", needs=lambda session: session.status.entries[1:])
    def export_walkthrough(self) -> None:
        """Write the history as one HTML page, with pictures and a sentence for each step"""
        source, layout = self._session.source, Layout(measure(), self._session.placer)
        if source and (path := self._ask("Export a walkthrough", ".html", "HTML (*.html)")):

            def write(frames: list[Frame]) -> None:
                self._export(
                    path,
                    lambda report: walkthrough.page(source.title, frames, layout, report).encode(),
                )

            self._engine.command(
                "Collecting the steps", lambda api: api.presenter.walkthrough(), then=write
            )

    @command("-File", "&Quit", Keys.Quit, "Ctrl+Q", needs=always)
    def quit(self) -> None:
        self._window.close()
