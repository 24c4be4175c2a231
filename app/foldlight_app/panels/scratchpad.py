"""ONNX text that the graph follows as it is typed."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

from PySide6.QtCore import QSize, QTimer, Signal
from PySide6.QtGui import (
    QFontDatabase,
    QTextCursor,
    QTextFormat,
)
from PySide6.QtWidgets import (
    QFrame,
    QPlainTextEdit,
    QSizePolicy,
    QTextEdit,
    QWidget,
)

from foldlight_app.state.session import Session
from foldlight_app.widgets.common import column, label
from foldlight_passes.support.errors import FoldlightError, TextError
from foldlight_passes.support.stamps import Stamps
from foldlight_passes.support.wording import plural
from foldlight_viewer.paint.theme import theme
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


class Scratchpad(QWidget):
    """The editor beside the graph. It owns the text: the engine has only the last that parsed."""

    drafted = Signal(object)  # the text if it is unsaved, else None

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.editor, self.message = QPlainTextEdit(), label(wrap=True)
        self.editor.setAccessibleName("ONNX text")
        self.editor.setFrameShape(QFrame.Shape.NoFrame)
        self.editor.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))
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
    def modified(self) -> bool:
        return self.editor.toPlainText() != self._saved or not self._file.unchanged

    def mark_saved(self, path: Path | None = None) -> None:
        """With a path, the text counts as saved only until that file changes."""
        self._saved = self.editor.toPlainText()
        self._file = Stamps.of([path] if path else [])
        self.announce()

    def announce(self) -> None:
        """Tell the title and the recovery file whether the text is unsaved."""
        self.drafted.emit(self.editor.toPlainText() if self.modified else None)

    def flush(self) -> None:
        """Send what was just typed now, so that it cannot arrive after the next command."""
        if self.typing.isActive():
            self.typing.stop()
            self._parse()

    def restore(self, draft: str | None) -> None:
        """Take the open text as unsaved, or else the draft that was being typed over it."""
        source = self._session.source
        if draft is not None:
            self.editor.setPlainText(draft)
            if source and draft == source.text:
                self.typing.stop()  # an edit would start the history afresh
        self._saved = None
        self.announce()
        self.show()

    def begin(self, then: Callable[[], object] = bool) -> None:
        def opened(_: object) -> None:
            self.editor.setFocus()
            self._session.preview_wanted.emit("fuse-patterns")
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
            self.setVisible(bool(source.text and not source.path and not source.lesson))
        self._mark(None)

    def _parse(self) -> None:
        self.announce()
        if source := self._session.source:
            self._session.engine.command(
                "Reading the text",
                lambda api: api.opener.open_text(
                    text=self.editor.toPlainText(), title=source.title, edited=True
                ),
                failed=self._mark,
                lost=self._note_death,
                repeatable=True,
            )

    def _note_death(self) -> None:
        self._mark(FoldlightError("The engine stopped before it had read this text."))

    def _restyle(self) -> None:
        self._mark(self._error)

    def _show_message(self) -> None:
        problems = self._session.status.problems
        tone = "bad"
        if self._error:
            text = f"{clip(str(self._error), 300)} The graph is that of the last text that parsed."
        elif problems:
            text = clip(problems[0].text.replace("`", ""), 300)
            if len(problems) > 1:
                text += f" The Problems tab lists all {plural(len(problems), 'problem')}."
        else:
            text = "The graph follows as you type. Each edit starts the history afresh."
            tone = "muted"
        self.message.setText(text)
        self.message.setStyleSheet(f"color: {theme(self._session.theme)[tone].name()}")

    def _mark(self, error: FoldlightError | None) -> None:
        self._error = error
        self._show_message()
        colours = theme(self._session.theme)
        line: Any = QTextEdit.ExtraSelection()
        faulty = error.line if isinstance(error, TextError) else 0
        line.cursor = QTextCursor(
            self.editor.document().findBlockByNumber(min(faulty, self.editor.blockCount()) - 1)
        )
        line.format.setBackground(colours.tint("bad", 0.22))
        line.format.setProperty(QTextFormat.Property.FullWidthSelection, True)
        self.editor.setExtraSelections([line] if faulty else [])
