"""An editor for ONNX text, with line numbers, colours, indentation and completion."""

from __future__ import annotations

import re

from PySide6.QtCore import QEvent, QRect, QStringListModel, Qt
from PySide6.QtGui import (
    QKeyEvent,
    QPainter,
    QPaintEvent,
    QResizeEvent,
    QTextCursor,
)
from PySide6.QtWidgets import QCompleter, QWidget

from foldlight_app.engine.topics import Topic
from foldlight_app.state.session import Session
from foldlight_app.widgets.code_text import CodeText

_INDENT = "  "
_GUTTER_MARGIN = 6
# Each group is named for a colour of the theme.
_TOKEN = re.compile(
    r"""(?P<muted>\#.*)
    | (?P<good>"(?:\\.|[^"\\])*")
    | (?P<violet>\b(?:b?float\w*|double|u?int(?:\d+|s)?|bool|strings?|tensor|graph|seq)\b)
    | (?P<accent>\b[A-Z]\w*(?=\s*[(<]))
    | (?P<warning>(?<![\w.])-?\d[\d.]*(?:e-?\d+)?)""",
    re.VERBOSE,
)
_OPERATOR_SO_FAR = re.compile(r"^[^#<]*=\s*([A-Za-z]\w*)$")
_KEYS_OF_THE_LIST = (Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_Tab, Qt.Key.Key_Escape)


class _Gutter(QWidget):
    """The line numbers."""

    def __init__(self, editor: CodeEditor) -> None:
        super().__init__(editor)
        self._editor = editor

    def paintEvent(self, event: QPaintEvent) -> None:
        editor = self._editor
        with QPainter(self) as painter:
            painter.setFont(editor.font())
            painter.setPen(self.palette().placeholderText().color())
            block = editor.firstVisibleBlock()
            while block.isValid():
                top = editor.blockBoundingGeometry(block).translated(editor.contentOffset()).top()
                if top > event.rect().bottom():
                    break
                width = self.width() - _GUTTER_MARGIN
                line = QRect(0, round(top), width, editor.fontMetrics().height())
                painter.drawText(line, Qt.AlignmentFlag.AlignRight, str(block.blockNumber() + 1))
                block = block.next()


class CodeEditor(CodeText):
    """The scratchpad and the form for text each own one."""

    def __init__(self, session: Session) -> None:
        super().__init__(session, "ONNX text", _TOKEN)
        self._session = session
        self._gutter = _Gutter(self)
        self._operators = QStringListModel(self)
        self.completer = QCompleter(self._operators, self)
        self.completer.setWidget(self)
        self.completer.setCaseSensitivity(Qt.CaseSensitivity.CaseInsensitive)
        self.completer.activated[str].connect(self._complete)  # type: ignore[index]
        self.blockCountChanged.connect(self._place_gutter)
        self.updateRequest.connect(lambda: self._gutter.update())

    @property
    def offset(self) -> int:
        """Where the text cursor is. Qt counts an emoji as two characters, and Python as one."""
        units = self.toPlainText().encode("utf-16-le", "surrogatepass")
        return len(units[: 2 * self.textCursor().position()].decode("utf-16-le", "replace"))

    def go_to(self, offset: int) -> None:
        """Put the text cursor there, and scroll to it. The keyboard stays where it is."""
        units = self.toPlainText()[:offset].encode("utf-16-le", "surrogatepass")
        cursor = self.textCursor()
        cursor.setPosition(len(units) // 2)
        self.setTextCursor(cursor)

    # The line numbers

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._place_gutter()

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() == QEvent.Type.FontChange and self.isVisible():  # or a resize is to come
            self._place_gutter()

    def _place_gutter(self) -> None:
        digits = max(len(str(self.blockCount())), 2)
        width = self.fontMetrics().horizontalAdvance("0") * digits + 2 * _GUTTER_MARGIN
        self.setViewportMargins(width, 0, 0, 0)
        area = self.contentsRect()
        self._gutter.setGeometry(area.left(), area.top(), width, area.height())

    # Typing

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key = event.key()
        popup = self.completer.popup()
        if popup and popup.isVisible() and key in _KEYS_OF_THE_LIST:
            event.ignore()  # the completer takes it
        elif key in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self._break_line()
        elif key == Qt.Key.Key_Tab:
            self.insertPlainText(_INDENT)
        else:
            if event.text() == "}":
                self._unindent()
            super().keyPressEvent(event)
            self._offer_operators(is_typing=event.text().isalnum())

    def _before_cursor(self) -> str:
        cursor = self.textCursor()
        return cursor.block().text()[: cursor.positionInBlock()]

    def _break_line(self) -> None:
        line = self._before_cursor()
        indent = line[: len(line) - len(line.lstrip())]
        if line.rstrip().endswith(("{", "<", "(")):
            indent += _INDENT
        self.insertPlainText(f"\n{indent}")
        self.ensureCursorVisible()

    def _unindent(self) -> None:
        if self._before_cursor().endswith(_INDENT) and self._before_cursor().isspace():
            self._replace_last(len(_INDENT), "")

    def _replace_last(self, count: int, text: str) -> None:
        cursor = self.textCursor()
        cursor.movePosition(QTextCursor.MoveOperation.Left, QTextCursor.MoveMode.KeepAnchor, count)
        cursor.insertText(text)

    def _offer_operators(self, is_typing: bool) -> None:
        if not self._operators.rowCount():
            self._session.engine.query(
                Topic.OPERATORS,
                lambda api: api.operator_names(),
                then=self._operators.setStringList,
                subject=id(self),
            )
        popup = self.completer.popup()
        begun = _OPERATOR_SO_FAR.search(self._before_cursor())
        assert popup is not None
        if not begun or not (is_typing or popup.isVisible()):
            popup.hide()
            return
        self.completer.setCompletionPrefix(begun[1])
        popup.setCurrentIndex(self.completer.completionModel().index(0, 0))
        place = self.cursorRect().translated(self._gutter.width(), 0)
        place.setWidth(popup.sizeHintForColumn(0) + popup.verticalScrollBar().sizeHint().width())
        self.completer.complete(place)

    def _complete(self, operator: str) -> None:
        self._replace_last(len(self.completer.completionPrefix()), operator)
