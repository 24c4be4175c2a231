"""ONNX text that the graph follows as it is typed."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import QSize, Qt, QTimer, Signal
from PySide6.QtGui import QFont, QShowEvent
from PySide6.QtWidgets import QSizePolicy, QWidget

from foldlight_app.panels.text_link import TextLink
from foldlight_app.panels.undo_keys import UndoKeys
from foldlight_app.state.notices import Action, Tone, do_nothing
from foldlight_app.state.session import Session
from foldlight_app.widgets.code_editor import CodeEditor
from foldlight_app.widgets.layouts import column, fixed_font, label
from foldlight_app.widgets.markup import clip_lines, without_quotes
from foldlight_app.widgets.style import set_tone
from foldlight_passes.data.reports import Link
from foldlight_passes.data.text_map import Caution
from foldlight_passes.support.errors import FoldlightError, TextError
from foldlight_passes.support.stamps import Stamps
from foldlight_passes.support.wording import plural
from foldlight_viewer.wording import clip

_START = """\
# Add  z = Relu(c)  and make z an output too:
# the caption says why the fusion is refused.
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
_LEAST_WIDTH = 260


class Scratchpad(QWidget):
    """The editor beside the graph. It owns the text: the engine has only the last that parsed."""

    drafted = Signal(object)  # the text if it is unsaved, else None
    toggled = Signal()  # it was shown or hidden, though no model was opened

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.editor = CodeEditor(session)
        self.message = label(wrap=True)
        self._link = TextLink(session, self.editor)
        UndoKeys(session, self.editor)
        self.message.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.message.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.message.setMargin(6)
        self.setLayout(column(self.editor, self.message))
        self.setMinimumWidth(_LEAST_WIDTH)
        self._saved: str | None = ""  # the text as it was opened or saved; None if it is nowhere
        self._file = Stamps()  # where the user saved it
        self._error: FoldlightError | None = None  # why the text could not be read
        self.typing = QTimer(self, singleShot=True, interval=250)
        self.typing.timeout.connect(self._parse)
        self.editor.textChanged.connect(self._follow_typing)
        session.opened.connect(self._load)
        session.changed.connect(self._ask_for_links)
        session.selected.connect(self._show_remarks)  # it also follows every change
        session.restyled.connect(self._show_remarks)
        self._link.changed.connect(self._show_remarks)
        self.hide()

    def sizeHint(self) -> QSize:
        return QSize(400, 400)

    def magnify(self, font: QFont, scale: float) -> None:
        """Enlarge the text, and set the message in this font. A scale of 1 undoes that."""
        code_font = fixed_font()
        code_font.setPointSizeF(code_font.pointSizeF() * scale)
        self.editor.setFont(code_font)
        self.message.setFont(font)
        self.setMinimumWidth(int(_LEAST_WIDTH * scale * scale))  # a class should see whole lines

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

    def _follow_typing(self) -> None:
        self.typing.start()
        self._link.forget()

    def _has_model_text(self) -> bool:
        """Whether the open model was read from the text as it is now."""
        source = self._session.source
        if source is None or source.text is None:
            return False
        return source.text.strip("\r\n").splitlines() == self.text.strip("\n").splitlines()

    def _parse(self) -> None:
        self.announce()
        source = self._session.source
        if source is None:
            return
        if self._has_model_text() and not self._session.engine.busy_with:
            self._show_error(None)  # a slip was taken back, which need not cost the history
            self._ask_for_links()
            return
        self._session.engine.command(
            "Reading the text",
            lambda api: api.opener.open_text(text=self.text, title=source.title, edited=True),
            failed=self._show_error,
            lost=self._note_death,
            repeatable=True,
        )

    def _note_death(self) -> None:
        self._show_error(FoldlightError("The engine stopped before it had read this text."))

    def showEvent(self, event: QShowEvent) -> None:
        self._ask_for_links()

    def _ask_for_links(self) -> None:
        if self.isVisible() and self._has_model_text():
            self._link.ask()

    def _show_error(self, error: FoldlightError | None) -> None:
        """Say why the text cannot be read, and dim the graph. None ends both."""
        self._error = error
        self._session.set_stale(error is not None)
        self._show_remarks()

    def _show_remarks(self) -> None:
        """Write under the text, and mark the lines that are selected or at fault."""
        theme = self._session.theme
        problems = self._session.status.problems
        cautions = self._link.cautions
        marks = dict.fromkeys(self._link.lines_of(self._session.selection), "accent")
        if self._error:
            text = _describe_error(self._error)
            tone = Tone.BAD
            if isinstance(self._error, TextError) and self._error.line:
                marks[self._error.line] = tone
        elif problems:
            text = _describe_problems(problems)
            tone = Tone.BAD
        elif cautions:
            text = _describe_cautions(cautions)
            tone = Tone.WARNING
        else:
            text = "The graph follows as you type. Any change to the text clears the history."
            tone = Tone.MUTED
        marks.update({caution.line: Tone.WARNING for caution in cautions})
        marks.update(dict.fromkeys(self._link.lines_of(each.id for each in problems), Tone.BAD))
        self.message.setText(text)
        set_tone(self.message, tone, theme)
        self.editor.mark_lines({line: theme.tint(name, 0.2) for line, name in marks.items()})


def _describe_error(error: FoldlightError) -> str:
    if isinstance(error, TextError) and error.form:
        return clip_lines(str(error))
    return f"{clip(str(error), 300)} The graph shows the last text that parsed."


def _describe_problems(problems: Sequence[Link]) -> str:
    text = clip_lines(without_quotes(problems[0].text))
    if len(problems) > 1:
        text += f"\nThe Problems tab lists all {plural(len(problems), 'problem')}."
    return text


def _describe_cautions(cautions: Sequence[Caution]) -> str:
    text = f"Warning, line {cautions[0].line}: {cautions[0].message}"
    if len(cautions) > 1:
        text += f"\nThe same goes for {plural(len(cautions) - 1, 'more tensor')}."
    return text
