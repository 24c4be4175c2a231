"""ONNX text that the graph follows as it is typed."""

from __future__ import annotations

from pathlib import Path
from typing import Any, cast

from PySide6.QtCore import QSize, QTimer, Signal
from PySide6.QtGui import QTextCursor, QTextFormat
from PySide6.QtWidgets import QFrame, QPlainTextEdit, QSizePolicy, QTextEdit, QWidget

from foldlight_app.state.notices import Action, Tone, do_nothing
from foldlight_app.state.session import Session
from foldlight_app.widgets.layouts import column, fixed_font, label
from foldlight_app.widgets.markup import without_quotes
from foldlight_app.widgets.style import set_tone
from foldlight_passes.support.errors import FoldlightError, TextError
from foldlight_passes.support.stamps import Stamps
from foldlight_passes.support.wording import plural
from foldlight_viewer.wording import clip

_START = """\
# Add the line  z = Relu(c)  and make z a second output:
# the fusion is then refused, and the caption says why.
scratch (float[1,1,4,4] x) => (float[1,1,4,4] y)
<
  float[1,1,1,1] w = {2},
  float[1] scale = {3}, float[1] bias = {1},
  float[1] mean = {0.5}, float[1] var = {4}
>
{
  c = Conv(x, w)
  y = BatchNormalization(c, scale, bias, mean, var)
}
"""
_START_PASS = "fuse-patterns"


class Scratchpad(QWidget):
    """The editor beside the graph. It owns the text: the engine has only the last that parsed."""

    drafted = Signal(object)  # the text if it is unsaved, else None
    toggled = Signal()  # it was shown or hidden, though no model was opened

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.editor = QPlainTextEdit()
        self.message = label(wrap=True)
        self.editor.setAccessibleName("ONNX text")
        self.editor.setFrameShape(QFrame.Shape.NoFrame)
        self.editor.setFont(fixed_font())
        self.message.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.message.setMargin(6)
        self.setLayout(column(self.editor, self.message))
        self.setMinimumWidth(260)
        self._saved: str | None = ""  # the text as it was opened or saved; None if it is nowhere
        self._file = Stamps()  # where the user saved it
        self._error: FoldlightError | None = None  # why the text could not be read
        self.typing = QTimer(self, singleShot=True, interval=250)
        self.typing.timeout.connect(self._parse)
        self.editor.textChanged.connect(self.typing.start)
        session.opened.connect(self._load)
        session.changed.connect(self._show_message)
        session.restyled.connect(self._restyle)
        self.hide()

    def sizeHint(self) -> QSize:
        return QSize(400, 400)

    @property
    def text(self) -> str:
        return self.editor.toPlainText()

    @property
    def modified(self) -> bool:
        """Whether closing the window would lose the text."""
        return self.text != self._saved or not self._file.unchanged

    def mark_saved(self, path: Path | None = None) -> None:
        """Take the text as saved. With a path, that holds only until the file changes."""
        self._saved = self.text
        self._file = Stamps.of([path] if path else [])
        self.announce()

    def announce(self) -> None:
        """Tell the title and the recovery file whether the text is unsaved."""
        self.drafted.emit(self.text if self.modified else None)

    def flush(self) -> None:
        """Send what was just typed now, so that it cannot arrive after the next command."""
        if self.typing.isActive():
            self.typing.stop()
            self._parse()

    def restore(self, draft: str | None) -> None:
        """Show restored text as unsaved: the draft if there is one, or else the model's text."""
        source = self._session.source
        if draft is not None:
            self.editor.setPlainText(draft)
            if source and draft == source.text:
                self.typing.stop()  # reading it again would clear the history
        self._saved = None
        self.announce()
        self.show()
        self.toggled.emit()

    def toggle(self) -> None:
        self.setVisible(self.isHidden())
        self.toggled.emit()

    def begin(self, then: Action = do_nothing) -> None:
        """Open a small model to start from, in place of the open one."""

        def opened(_: object) -> None:
            self.editor.setFocus()
            self._session.choose_pass(_START_PASS)
            then()

        self._session.engine.command(
            "Opening",
            lambda api: api.opener.open_text(text=_START, title="Scratchpad", edited=False),
            then=opened,
            repeatable=True,
        )

    def _load(self) -> None:
        source = self._session.source
        if source is None or source.revived:
            return
        if not source.edited:
            self.editor.setPlainText((source.text or "").strip("\n") + "\n")
            self.typing.stop()
            self.mark_saved()
            has_only_text = bool(source.text) and not source.path and not source.lesson
            self.setVisible(has_only_text)
        self._show_error(None)

    def _parse(self) -> None:
        self.announce()
        source = self._session.source
        if source:
            self._session.engine.command(
                "Reading the text",
                lambda api: api.opener.open_text(text=self.text, title=source.title, edited=True),
                failed=self._show_error,
                lost=self._note_death,
                repeatable=True,
            )

    def _note_death(self) -> None:
        self._show_error(FoldlightError("The engine stopped before it had read this text."))

    def _restyle(self) -> None:
        self._show_error(self._error)

    def _show_message(self) -> None:
        problems = self._session.status.problems
        if self._error:
            text = f"{clip(str(self._error), 300)} The graph shows the last text that parsed."
            tone = Tone.BAD
        elif problems:
            text = clip(without_quotes(problems[0].text), 300)
            if len(problems) > 1:
                text += f" The Problems tab lists all {plural(len(problems), 'problem')}."
            tone = Tone.BAD
        else:
            text = "The graph follows as you type. Any change to the text clears the history."
            tone = Tone.MUTED
        self.message.setText(text)
        set_tone(self.message, tone, self._session.theme)

    def _show_error(self, error: FoldlightError | None) -> None:
        """Say why the text cannot be read, and mark the line at fault. None clears both."""
        self._error = error
        self._show_message()
        if isinstance(error, TextError) and error.line:
            self.editor.setExtraSelections([self._line_mark(error.line)])
        else:
            self.editor.setExtraSelections([])

    def _line_mark(self, line: int) -> QTextEdit.ExtraSelection:
        """Lines count from 1."""
        number = min(line, self.editor.blockCount()) - 1
        mark: Any = QTextEdit.ExtraSelection()  # PySide does not declare its fields
        mark.cursor = QTextCursor(self.editor.document().findBlockByNumber(number))
        mark.format.setBackground(self._session.theme.tint(Tone.BAD, 0.22))
        mark.format.setProperty(QTextFormat.Property.FullWidthSelection, True)
        return cast(QTextEdit.ExtraSelection, mark)
