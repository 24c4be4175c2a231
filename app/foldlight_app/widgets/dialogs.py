"""Every question that the window asks."""

from __future__ import annotations

import platform
import sys
from importlib import metadata
from pathlib import Path

from PySide6.QtCore import Qt, QUrl
from PySide6.QtGui import QDesktopServices, QFontDatabase
from PySide6.QtWidgets import (
    QApplication,
    QDialog,
    QDialogButtonBox,
    QFileDialog,
    QFormLayout,
    QInputDialog,
    QLineEdit,
    QMessageBox,
    QPlainTextEdit,
    QWidget,
)

from foldlight_app.engine.pytorch.convert import Conversion
from foldlight_app.widgets.common import button, column, label, row
from foldlight_passes.support.log import log_path

_Button = QDialogButtonBox.StandardButton


def file_to_open(parent: QWidget, title: str, kinds: str, near: Path | None = None) -> Path | None:
    name, _ = QFileDialog.getOpenFileName(
        parent, title, str(near.parent if near else ""), f"{kinds};;All files (*)"
    )
    return Path(name) if name else None


def folder_to_open(parent: QWidget, title: str) -> Path | None:
    name = QFileDialog.getExistingDirectory(parent, title)
    return Path(name) if name else None


def file_to_save(parent: QWidget, title: str, suggestion: Path, kinds: str) -> Path | None:
    dialog = QFileDialog(parent, title, str(suggestion), kinds)
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setDefaultSuffix(suggestion.suffix[1:])

    def follow(kind: str) -> None:
        dialog.setDefaultSuffix(suffix := kind.partition("*.")[2].split()[0].rstrip(")"))
        dialog.selectFile(f"{Path(next(iter(dialog.selectedFiles()), suggestion)).stem}.{suffix}")

    dialog.filterSelected.connect(follow)
    chosen = Path(dialog.selectedFiles()[0]) if dialog.exec() else None
    dialog.deleteLater()
    return chosen


def choice(parent: QWidget, text: str, *answers: str) -> str:
    """One of the answers, or nothing for Cancel."""
    box = QMessageBox(
        QMessageBox.Icon.Question, "Foldlight", text, QMessageBox.StandardButton.Cancel, parent
    )
    box.setTextFormat(Qt.TextFormat.PlainText)
    for answer in answers:
        box.addButton(answer, QMessageBox.ButtonRole.AcceptRole)
    box.exec()
    box.deleteLater()
    return next((answer for answer in answers if answer == box.clickedButton().text()), "")


def note(parent: QWidget, text: str) -> str | None:
    written, accepted = QInputDialog.getMultiLineText(
        parent, "Note", "Kept with the step, in the history:", text
    )
    return written if accepted else None


def versions() -> str:
    found = []
    for name in ("foldlight", "onnx", "onnxruntime", "PySide6-Essentials"):
        found += [f"{name} {package.version}" for package in metadata.distributions(name=name)][:1]
    return f"{', '.join(found)}, Python {platform.python_version()} on {platform.platform()}"


def report(parent: QWidget, traceback: str) -> QDialog:
    dialog, text = QDialog(parent), f"{versions()}\n\n{traceback}"
    dialog.setWindowTitle("Error report")
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    buttons = row(
        None,
        button("Copy", lambda: QApplication.clipboard().setText(text)),
        button("Close", dialog.close),
    )
    dialog.setLayout(column(QPlainTextEdit(text, readOnly=True), buttons, margin=10, spacing=8))
    dialog.resize(720, 420)
    dialog.show()
    return dialog


def log_file(parent: QWidget) -> QDialog:
    """Shows where the log is and what is in it, so that it can be read before it is sent."""
    path = log_path()
    try:
        text = path.read_text(encoding="utf-8", errors="replace")
    except OSError as error:
        text = f"The log cannot be read: {error.strerror}."
    dialog = QDialog(parent)
    dialog.setWindowTitle("Log file")
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    viewer = QPlainTextEdit(text, readOnly=True)
    viewer.setAccessibleName("Log")
    viewer.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))
    viewer.setLineWrapMode(QPlainTextEdit.LineWrapMode.NoWrap)
    buttons = row(
        None,
        button("Copy Path", lambda: QApplication.clipboard().setText(str(path))),
        button("Open Folder", lambda: QDesktopServices.openUrl(QUrl.fromLocalFile(path.parent))),
        button("Close", dialog.close),
    )
    advice = label(f"Attach {path} to a bug report. It may name your files and nodes.", wrap=True)
    dialog.setLayout(column(advice, viewer, buttons, margin=10, spacing=8))
    dialog.resize(1000, 480)
    dialog.show()
    viewer.verticalScrollBar().setValue(viewer.verticalScrollBar().maximum())
    return dialog


def conversion(parent: QWidget, source: Path, python: str) -> Conversion | None:
    dialog = QDialog(parent)
    dialog.setWindowTitle("Convert from PyTorch")
    names = (source.with_name(f"{source.stem}{f'-{n}' if n else ''}.onnx") for n in range(10_000))
    interpreter, target = (
        QLineEdit(python or sys.executable),
        QLineEdit(str(next(n for n in names if not n.exists()))),
    )
    inputs = QLineEdit(placeholderText="float32[1,3,224,224] int64[1,16]")

    def browse() -> None:
        interpreter.setText(
            str(
                file_to_open(dialog, "Python with PyTorch", "Python (python*)")
                or interpreter.text()
            )
        )

    form = QFormLayout()
    form.addRow("Python with PyTorch", row(interpreter, button("Choose…", browse)))
    form.addRow("Write the model to", target)
    if source.suffix.lower() != ".pt2":
        form.addRow("Its inputs", inputs)
    buttons = QDialogButtonBox(_Button.Cancel)
    buttons.addButton("Trust and Convert", QDialogButtonBox.ButtonRole.AcceptRole).setAutoDefault(
        False
    )
    buttons.accepted.connect(dialog.accept)
    buttons.rejected.connect(dialog.reject)
    warning = (
        f"Loading {source.name} can run any code that is in it. Go on only if you trust where it "
        "came from."
    )
    dialog.setLayout(column(label(warning, wrap=True), form, buttons, margin=14, spacing=12))
    dialog.setMinimumWidth(600)
    job = (
        Conversion(
            source, Path(target.text()).absolute(), interpreter.text().strip(), inputs.text()
        )
        if dialog.exec()
        else None
    )
    dialog.deleteLater()
    if job and job.target.exists() and not choice(parent, f"Replace {job.target}?", "Replace"):
        return None
    return job
