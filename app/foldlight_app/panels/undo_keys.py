"""Lets Undo and Redo in the scratchpad act on whichever came last: typing, or a step."""

from __future__ import annotations

from PySide6.QtCore import QEvent, QObject
from PySide6.QtGui import QKeyEvent, QKeySequence
from PySide6.QtWidgets import QPlainTextEdit

from foldlight_app.engine.messages import Update
from foldlight_app.state.session import Session

_Keys = QKeySequence.StandardKey


class UndoKeys(QObject):
    """Takes those keys from the editor, which owns it, when they are meant for the history.

    At each move in the history, the document is marked as not modified. So it is modified exactly
    while there is typing to undo that came after that move.
    """

    def __init__(self, session: Session, editor: QPlainTextEdit) -> None:
        super().__init__(editor)
        self._session = session
        self._document = editor.document()
        self._position = 0
        self._has_typed_last = False  # undoing and redoing text count as typing
        editor.installEventFilter(self)
        editor.textChanged.connect(self._note_typing)
        session.changed.connect(self._note_move)

    def _note_typing(self) -> None:
        self._has_typed_last = True

    def _note_move(self, update: Update) -> None:
        if update.status.position != self._position and not update.opened:
            self._has_typed_last = False
            self._document.setModified(False)
        self._position = update.status.position

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if not isinstance(event, QKeyEvent) or event.type() != QEvent.Type.KeyPress:
            return False
        engine = self._session.engine
        if event.matches(_Keys.Undo) and self._is_step_to_undo():
            engine.command("Undoing", lambda api: api.stepper.undo())
            return True
        if event.matches(_Keys.Redo) and self._is_step_to_redo():
            engine.command("Redoing", lambda api: api.stepper.redo())
            return True
        return False

    def _is_step_to_undo(self) -> bool:
        return self._session.status.position > 0 and not self._document.isModified()

    def _is_step_to_redo(self) -> bool:
        status = self._session.status
        if not status.entries or status.position >= status.entries[-1].end:
            return False
        if not self._has_typed_last:
            return True
        return not self._document.isModified() and not self._document.isRedoAvailable()
