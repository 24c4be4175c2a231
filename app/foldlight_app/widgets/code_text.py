"""Code in the colours of the theme, some of whose lines can be marked."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any, cast

from PySide6.QtCore import QSignalBlocker
from PySide6.QtGui import QColor, QSyntaxHighlighter, QTextCursor, QTextFormat
from PySide6.QtWidgets import QFrame, QPlainTextEdit, QTextEdit

from foldlight_app.state.session import Session
from foldlight_app.widgets.layouts import fixed_font


class _Colours(QSyntaxHighlighter):
    def __init__(self, editor: QPlainTextEdit, session: Session, tokens: re.Pattern[str]) -> None:
        super().__init__(editor.document())
        self._session = session
        self._tokens = tokens

    def highlightBlock(self, text: str) -> None:
        for token in self._tokens.finditer(text):
            colour = self._session.theme[token.lastgroup or "text"]
            self.setFormat(token.start(), len(token[0]), colour)


class CodeText(QPlainTextEdit):
    """The base of the editor, and of the listings of a fused group."""

    def __init__(self, session: Session, name: str, tokens: re.Pattern[str]) -> None:
        """Each group of `tokens` is named for a colour of the theme."""
        super().__init__()
        self._colours = _Colours(self, session, tokens)
        self.setAccessibleName(name)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setFont(fixed_font())
        session.restyled.connect(self._recolour)

    def _recolour(self) -> None:
        with QSignalBlocker(self):  # Qt reports new colours as a change of the text
            self._colours.rehighlight()

    def mark_lines(self, colours: Mapping[int, QColor]) -> None:
        """Give these lines a background, and no others. They count from 1."""
        marks = []
        for line, colour in colours.items():
            block = self.document().findBlockByNumber(min(line, self.blockCount()) - 1)
            mark: Any = QTextEdit.ExtraSelection()  # PySide does not declare its fields
            cursor = QTextCursor(block)
            # The selection takes in the line break, so that a wrapped line is marked as a whole.
            end = min(block.position() + block.length(), self.document().characterCount() - 1)
            cursor.setPosition(end, QTextCursor.MoveMode.KeepAnchor)
            mark.cursor = cursor
            mark.format.setBackground(colour)
            mark.format.setProperty(QTextFormat.Property.FullWidthSelection, True)
            marks.append(cast(QTextEdit.ExtraSelection, mark))
        self.setExtraSelections(marks)
