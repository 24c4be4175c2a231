"""Keeps the scratchpad's text cursor and the graph's selection on the same node."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial

from PySide6.QtCore import QObject, Signal

from foldlight_app.engine.topics import Topic
from foldlight_app.state.session import Session
from foldlight_app.widgets.code_editor import CodeEditor
from foldlight_passes.data.text_map import Caution, Span, TextMap
from foldlight_passes.data.view import call_of


class TextLink(QObject):
    """The link both ways between line and node. The editor owns it.

    It rests from the first key that is typed until the engine has read the new text.
    """

    changed = Signal()  # its lines and cautions may be others

    def __init__(self, session: Session, editor: CodeEditor) -> None:
        super().__init__(editor)
        self._session = session
        self._editor = editor
        self._map: TextMap | None = None
        self._text = ""  # the one that the map is of
        self._followed: tuple[int, ...] = ()  # the selection that the cursor is in step with
        self._is_moving = False  # one side is following the other, and must not answer it
        editor.cursorPositionChanged.connect(self._select_at_cursor)
        session.selected.connect(self._go_to_selection)
        session.opened.connect(self.forget)

    def ask(self) -> None:
        """Fetch the links. The open model must be that of the editor's text."""
        text = self._editor.toPlainText()
        self._session.engine.query(
            Topic.TEXT_MAP,
            lambda api: api.presenter.text_map(text=text),
            then=partial(self._take, text),
        )

    def forget(self) -> None:
        if self._map is not None:
            self._map = None
            self.changed.emit()

    def _take(self, text: str, links: TextMap) -> None:
        if text != self._editor.toPlainText():
            return
        source = self._session.source
        was_typed = self._map is None and source is not None and source.edited
        self._map = links
        self._text = text
        if was_typed and self._editor.hasFocus() and not self._session.selection:
            self._select_at_cursor()
        else:
            self._go_to_selection()
        self.changed.emit()

    @property
    def cautions(self) -> tuple[Caution, ...]:
        return self._map.cautions if self._map else ()

    def lines_of(self, keys: Iterable[int]) -> set[int]:
        """Give the lines of these nodes and values."""
        return {line for span in self._spans_of(keys) for line in span.lines}

    def _spans_of(self, keys: Iterable[int]) -> list[Span]:
        if self._map is None:
            return []
        return [span for key in keys for span in self._map.spans.get(call_of(key) or key, ())]

    def _key_at_cursor(self, links: TextMap) -> int:
        cursor = self._editor.textCursor()
        line = cursor.block().text()
        indent = len(line) - len(line.lstrip())
        to_first_word = max(indent - cursor.positionInBlock(), 0)
        return links.owner_at(self._editor.offset + to_first_word, cursor.blockNumber() + 1)

    def _select_at_cursor(self) -> None:
        # Qt reports the cursor's move before the change of the text that caused it.
        is_typing = self._editor.toPlainText() != self._text
        if self._map is None or is_typing or self._is_moving:
            return
        if self._editor.textCursor().hasSelection():
            return
        key = self._key_at_cursor(self._map)
        self._followed = (key,) if key else ()
        if self._followed == self._session.selection:
            return
        self._is_moving = True
        self._session.go_to(key)
        self._is_moving = False

    def _go_to_selection(self) -> None:
        selection = self._session.selection
        if self._is_moving or selection == self._followed:
            return
        spans = self._spans_of(selection[-1:])
        if selection and not spans:
            return  # the links of a new node may be yet to come
        self._followed = selection
        if spans:
            self._is_moving = True
            self._editor.go_to(spans[0].start)
            self._is_moving = False
