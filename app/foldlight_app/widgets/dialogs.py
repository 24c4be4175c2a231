"""Every question that the window asks. Each function waits for the answer."""

from __future__ import annotations

import itertools
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QDialog,
    QDialogButtonBox,
    QFileDialog,
    QFormLayout,
    QInputDialog,
    QLineEdit,
    QMessageBox,
    QToolButton,
    QWidget,
)

from foldlight_app.engine.pytorch.convert import Conversion
from foldlight_app.state.notices import Offer, do_nothing
from foldlight_app.widgets.layouts import button, column, label, row
from foldlight_app.widgets.style import Icon, draw_icon

_ARROWS = {"backButton": Icon.BACK, "forwardButton": Icon.FORWARD, "toParentButton": Icon.UP}


class FileType(NamedTuple):
    """A kind of file that a save dialog offers."""

    name: str
    suffix: str  # with its dot

    @property
    def name_filter(self) -> str:
        return f"{self.name} (*{self.suffix})"


def file_to_open(
    parent: QWidget, title: str, name_filter: str, near: Path | None = None
) -> Path | None:
    folder = str(near.parent) if near else ""
    dialog = QFileDialog(parent, title, folder, f"{name_filter};;All files (*)")
    dialog.setFileMode(QFileDialog.FileMode.ExistingFile)
    return _ask_for_path(dialog)


def folder_to_open(parent: QWidget, title: str) -> Path | None:
    dialog = QFileDialog(parent, title)
    dialog.setFileMode(QFileDialog.FileMode.Directory)
    dialog.setOption(QFileDialog.Option.ShowDirsOnly)
    return _ask_for_path(dialog)


def file_to_save(
    parent: QWidget, title: str, suggestion: Path, types: Sequence[FileType]
) -> Path | None:
    """Ask for a path. The suffix of the name follows the type that the user picks."""
    by_filter = {kind.name_filter: kind for kind in types}
    dialog = QFileDialog(parent, title, str(suggestion), ";;".join(by_filter))
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setDefaultSuffix(suggestion.suffix)

    def follow_type(name_filter: str) -> None:
        suffix = by_filter.get(name_filter, types[0]).suffix
        typed = dialog.selectedFiles()
        path = Path(typed[0]) if typed else suggestion
        dialog.setDefaultSuffix(suffix)
        dialog.selectFile(path.stem + suffix)

    dialog.filterSelected.connect(follow_type)
    return _ask_for_path(dialog)


def _ask_for_path(dialog: QFileDialog) -> Path | None:
    # The arrows of Qt's own dialog are black in every theme. The system's dialog has no buttons.
    colour = dialog.palette().buttonText().color().name()
    for name, icon in _ARROWS.items():
        if arrow := dialog.findChild(QToolButton, name):
            arrow.setIcon(draw_icon(icon, colour))
    chosen = Path(dialog.selectedFiles()[0]) if dialog.exec() else None
    dialog.deleteLater()
    return chosen


def choice(parent: QWidget, text: str, *offers: Offer) -> Offer | None:
    """Let the user pick an offer, which the caller then carries out. Cancel gives None."""
    box = QMessageBox(
        QMessageBox.Icon.Question, "Foldlight", text, QMessageBox.StandardButton.Cancel, parent
    )
    box.setTextFormat(Qt.TextFormat.PlainText)
    buttons = {
        box.addButton(offer.label, QMessageBox.ButtonRole.AcceptRole): offer for offer in offers
    }
    box.exec()
    box.deleteLater()
    for candidate, offer in buttons.items():
        if candidate is box.clickedButton():
            return offer
    return None


def note(parent: QWidget, text: str) -> str | None:
    """Let the user edit the note of a step. Cancel gives None."""
    written, accepted = QInputDialog.getMultiLineText(
        parent, "Note", "This note is kept with the step in the history:", text
    )
    return written if accepted else None


def conversion(parent: QWidget, source: Path, python: str) -> Conversion | None:
    """Warn that a PyTorch file can run code, and ask how to convert it."""
    dialog = _ConversionDialog(parent, source, python)
    job = dialog.job() if dialog.exec() else None
    dialog.deleteLater()
    if job is None or not job.target.exists():
        return job
    is_confirmed = choice(parent, f"Replace {job.target}?", Offer("Replace", do_nothing))
    return job if is_confirmed else None


class _ConversionDialog(QDialog):
    """The form behind `conversion`."""

    def __init__(self, parent: QWidget, source: Path, python: str) -> None:
        super().__init__(parent)
        self._source = source
        self._python = QLineEdit(python or sys.executable)
        self._target = QLineEdit(str(_unused_path(source)))
        self._inputs = QLineEdit(placeholderText="float32[1,3,224,224] int64[1,16]")

        form = QFormLayout()
        form.addRow("Python with PyTorch", row(self._python, button("Choose…", self._browse)))
        form.addRow("Write the model to", self._target)
        if source.suffix.lower() != ".pt2":  # that format knows its inputs
            form.addRow("Types of the inputs", self._inputs)

        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Cancel)
        accept = buttons.addButton("Trust and Convert", QDialogButtonBox.ButtonRole.AcceptRole)
        accept.setAutoDefault(False)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)

        warning = (
            f"Loading {source.name} can run any code that is in it. "
            "Continue only if you trust where it came from."
        )
        self.setWindowTitle("Convert from PyTorch")
        self.setLayout(column(label(warning, wrap=True), form, buttons, margin=14, spacing=12))
        self.setMinimumWidth(600)

    def job(self) -> Conversion:
        target = Path(self._target.text()).absolute()
        return Conversion(self._source, target, self._python.text().strip(), self._inputs.text())

    def _browse(self) -> None:
        path = file_to_open(self, "Python with PyTorch", "Python (python*)")
        if path:
            self._python.setText(str(path))


def _unused_path(source: Path) -> Path:
    """Try net.onnx, net-1.onnx, net-2.onnx and so on."""
    path = source.with_suffix(".onnx")
    numbers = itertools.count(1)
    while path.exists():
        path = source.with_name(f"{source.stem}-{next(numbers)}.onnx")
    return path
