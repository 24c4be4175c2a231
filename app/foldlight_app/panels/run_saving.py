"""Saves what a run has found: its outputs, or the part of the model that goes wrong."""

from __future__ import annotations

from pathlib import Path

from PySide6.QtWidgets import QWidget

from foldlight_app.engine.client import Request
from foldlight_app.state.session import Session
from foldlight_app.widgets import dialogs
from foldlight_app.widgets.dialogs import FileType

_MOST_REMARKS = 3


class RunSaving:
    """Asks for each file, and has the engine write it. The Run panel owns it."""

    def __init__(self, session: Session, panel: QWidget) -> None:
        self._session = session
        self._panel = panel

    def save_outputs(self) -> None:
        types = [FileType("NumPy", ".npz")]
        path = dialogs.file_to_save(self._panel, "Save the outputs", Path("outputs.npz"), types)
        if path:
            self._save(lambda api: api.runner.save_outputs(path=path), f"Saved {path}.")

    def save_around(self, node: int) -> None:
        types = [FileType("ONNX", ".onnx")]
        path = dialogs.file_to_save(self._panel, "Save the nodes", Path("repro.onnx"), types)
        if path:
            inputs = self._session.inputs
            self._save(
                lambda api: api.runner.save_part(nodes=[node], path=path, inputs=inputs),
                f"Saved {path}, and its inputs as {path.with_suffix('.npz').name}.",
            )

    def save_reproducer(self) -> None:
        session = self._session
        types = [FileType("Zip archive", ".zip")]
        path = dialogs.file_to_save(self._panel, "Save a reproducer", Path("reproducer.zip"), types)
        if path:
            session.engine.command(
                "Shrinking the model",
                lambda api: api.tracer.save_reproducer(
                    path=path, inputs=session.inputs, options=session.trace_options
                ),
                then=lambda sentences: session.notify_done(sentences[0], sentences[1:]),
            )

    def _save(self, request: Request[list[str]], message: str) -> None:
        def saved(remarks: list[str]) -> None:
            """The remarks name the arrays that a .npz file cannot hold as they are."""
            self._session.notify_done(message, remarks[:_MOST_REMARKS])

        self._session.engine.command("Saving", request, then=saved)
