"""Windows that show what a bug report needs. They block nothing, and delete themselves."""

from __future__ import annotations

import platform
from importlib import metadata

from PySide6.QtCore import Qt, QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QApplication, QDialog, QPlainTextEdit, QWidget

from foldlight_app.widgets.layouts import STRETCH, button, column, fixed_font, label, row
from foldlight_passes.support.log import log_path


def versions() -> str:
    """Name the versions of Foldlight, its main libraries, Python and the system."""
    found = []
    for name in ("foldlight", "onnx", "onnxruntime", "PySide6-Essentials"):
        try:
            found.append(f"{name} {metadata.version(name)}")
        except metadata.PackageNotFoundError:
            continue
    return f"{', '.join(found)}, Python {platform.python_version()} on {platform.platform()}"


def _dialog(parent: QWidget, title: str) -> QDialog:
    dialog = QDialog(parent)
    dialog.setWindowTitle(title)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    return dialog


def show_report(parent: QWidget, traceback: str) -> None:
    text = f"{versions()}\n\n{traceback}"
    dialog = _dialog(parent, "Error report")
    buttons = row(
        STRETCH,
        button("Copy", lambda: QApplication.clipboard().setText(text)),
        button("Close", dialog.close),
    )
    dialog.setLayout(column(QPlainTextEdit(text, readOnly=True), buttons, margin=10, spacing=8))
    dialog.resize(720, 420)
    dialog.show()


def show_log(parent: QWidget) -> None:
    """Show where the log is and what is in it, so that the user can read it before sending it."""
    path = log_path()
    try:
        text = path.read_text(encoding="utf-8", errors="replace")
    except OSError as error:
        text = f"The log cannot be read: {error.strerror}."
    viewer = QPlainTextEdit(text, readOnly=True)
    viewer.setAccessibleName("Log")
    viewer.setFont(fixed_font())
    viewer.setLineWrapMode(QPlainTextEdit.LineWrapMode.NoWrap)

    dialog = _dialog(parent, "Log file")
    buttons = row(
        STRETCH,
        button("Copy Path", lambda: QApplication.clipboard().setText(str(path))),
        button("Open Folder", lambda: QDesktopServices.openUrl(QUrl.fromLocalFile(path.parent))),
        button("Close", dialog.close),
    )
    advice = label(f"Attach {path} to a bug report. It may name your files and nodes.", wrap=True)
    dialog.setLayout(column(advice, viewer, buttons, margin=10, spacing=8))
    dialog.resize(1000, 480)
    dialog.show()
    viewer.verticalScrollBar().setValue(viewer.verticalScrollBar().maximum())
