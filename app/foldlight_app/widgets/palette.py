"""The command palette."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction, QKeyEvent, QKeySequence
from PySide6.QtWidgets import QApplication, QDialog, QLineEdit, QWidget

from foldlight_app.widgets.layouts import column
from foldlight_app.widgets.tables import Column, Table


class MenuEntry(NamedTuple):
    """An action, and the way to it through the menus."""

    path: str  # such as "View › Theme › Dark"
    action: QAction


def shortcut_text(action: QAction) -> str:
    return action.shortcut().toString(QKeySequence.SequenceFormat.NativeText)


class Palette(QDialog):
    """Finds a command as the user types, and runs it. It deletes itself when it closes."""

    def __init__(self, parent: QWidget, entries: Sequence[MenuEntry]) -> None:
        super().__init__(parent)
        self._entries = [entry for entry in entries if entry.action.isEnabled()]
        self.query = QLineEdit(placeholderText="Type a command")
        self.query.setAccessibleName("Command")
        self._table: Table[MenuEntry] = Table(
            "Commands",
            Column("Command", lambda entry: entry.path, tip=lambda entry: entry.action.statusTip()),
            Column("Keys", lambda entry: shortcut_text(entry.action), align_right=True),
        )
        self._table.setHeaderHidden(True)
        self._table.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setWindowTitle("Commands")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setLayout(column(self.query, self._table, margin=8, spacing=6))
        self.resize(560, 400)
        self.query.textChanged.connect(self._filter)
        self.query.returnPressed.connect(self._run)
        self._table.clicked.connect(self._run)
        self._filter("")

    def _filter(self, query: str) -> None:
        words = query.lower().split()

        def matches(entry: MenuEntry) -> bool:
            return all(word in entry.path.lower() for word in words)

        self._table.set_rows([entry for entry in self._entries if matches(entry)])
        self._table.make_current(0)

    def _run(self) -> None:
        entry = self._table.current
        if entry:
            self.accept()
            entry.action.trigger()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Up, Qt.Key.Key_Down):
            QApplication.sendEvent(self._table, event)
            event.accept()
        else:
            super().keyPressEvent(event)
