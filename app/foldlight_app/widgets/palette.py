"""The command palette."""

from __future__ import annotations

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction, QKeyEvent, QKeySequence
from PySide6.QtWidgets import QApplication, QDialog, QLineEdit, QWidget

from foldlight_app.widgets.common import DATA, column, item, table


class Palette(QDialog):
    def __init__(self, parent: QWidget, commands: list[tuple[str, QAction]]) -> None:
        super().__init__(parent)
        self.setWindowTitle("Commands")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._commands = [(path, action) for path, action in commands if action.isEnabled()]
        self.query = QLineEdit(placeholderText="Type a command")
        self.query.setAccessibleName("Command")
        self._list = table("Commands", "Command", "Keys")
        self._list.setHeaderHidden(True)
        self._list.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setLayout(column(self.query, self._list, margin=8, spacing=6))
        self.resize(560, 400)
        self.query.textChanged.connect(self._filter)
        self.query.returnPressed.connect(self._run)
        self._list.itemClicked.connect(self._run)
        self._filter("")

    def _filter(self, text: str) -> None:
        self._list.clear()
        for index, (path, action) in enumerate(self._commands):
            if all(word in path.lower() for word in text.lower().split()):
                keys = action.shortcut().toString(QKeySequence.SequenceFormat.NativeText)
                self._list.addTopLevelItem(item([path, keys], index, action.statusTip(), numbers=1))
        if first := self._list.topLevelItem(0):
            self._list.setCurrentItem(first)

    def _run(self) -> None:
        if chosen := self._list.currentItem():
            self.accept()
            self._commands[chosen.data(0, DATA)][1].trigger()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Up, Qt.Key.Key_Down):
            QApplication.sendEvent(self._list, event)
            event.accept()
        else:
            super().keyPressEvent(event)
