"""The bar that holds the form of a hand edit."""

from __future__ import annotations

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtGui import QKeyEvent, QKeySequence, QShortcut
from PySide6.QtWidgets import QFrame, QSizePolicy

from foldlight_app.engine.topics import Topic
from foldlight_app.panels.editing.form import Form, while_open
from foldlight_app.state.notices import Tone
from foldlight_app.state.session import Session
from foldlight_app.widgets.layouts import button, clear, column, label, row
from foldlight_app.widgets.markup import clip_lines, without_quotes
from foldlight_app.widgets.style import set_tone
from foldlight_passes.data.hand_edits import EditPreview
from foldlight_passes.data.reports import Change
from foldlight_passes.data.steps import Effect
from foldlight_passes.support.errors import FoldlightError

_LONGEST_MESSAGE = 600
_LOSSY = "This loses accuracy. Apply then runs the result, and shows its error, size and time."
_NEW_REFERENCE = "Checks will then compare with this model, in place of the original."


class EditBar(QFrame):
    """Previews the form as it is filled in, and applies it. The main window owns it.

    It is no dialog, so the graph stays in use: it shows the preview, and values can be picked.
    """

    lowered = Signal()  # a lower precision has been applied

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.form: Form | None = None
        self._made_for: Change | None = None  # the last step when the form was opened
        self._tone = Tone.MUTED
        self.title = label()
        self.title.setStyleSheet("font-weight: bold")
        self.message = label(wrap=True)
        self.message.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.apply_button = button("Apply", self.apply, "Ctrl+Enter")
        self._slot = column()
        top = row(self.title, self.apply_button, button("Cancel", self.dismiss))
        top.setStretchFactor(self.title, 1)
        self.title.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.setLayout(column(top, self._slot, self.message, margin=8, spacing=5))
        self.setObjectName("banner")  # for the style sheet
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Maximum)
        self.typing = QTimer(self, singleShot=True, interval=300)
        self.typing.timeout.connect(self._preview)
        QShortcut(QKeySequence("Ctrl+Return"), self, self.apply)
        session.opened.connect(self.dismiss)
        session.changed.connect(self._dismiss_if_outdated)
        session.restyled.connect(lambda: set_tone(self.message, self._tone, session.theme))
        self.hide()

    def begin(self, title: str, form: Form) -> None:
        self.dismiss()
        self.form = form
        self._made_for = self._session.last
        self.title.setText(without_quotes(title))
        self._slot.addWidget(form)
        form.changed.connect(self._wait_for_typing)
        self.show()
        (form if form.focusProxy() else self.apply_button).setFocus()
        self._preview()

    def dismiss(self) -> None:
        session = self._session
        if self.form is None:
            return
        self.form.is_open = False
        self.typing.stop()
        session.engine.forget(Topic.EDIT_PREVIEW)
        session.withdraw_overlay(self.form)
        session.costing.add_errors({})
        self.form = None
        clear(self._slot)
        self.hide()

    def _dismiss_if_outdated(self) -> None:
        if self._session.last != self._made_for:
            self.dismiss()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        is_enter = event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter)
        if is_enter and self.apply_button.isEnabled():
            self.apply()
        else:
            super().keyPressEvent(event)

    def _say(self, text: str, tone: Tone) -> None:
        self._tone = tone
        self.message.setText(clip_lines(without_quotes(text), _LONGEST_MESSAGE))
        self.message.setVisible(bool(text))
        set_tone(self.message, tone, self._session.theme)

    def _wait_for_typing(self) -> None:
        self._session.engine.forget(Topic.EDIT_PREVIEW)
        self.apply_button.setEnabled(bool(self.form and self.form.steps()))
        self.typing.start()

    def _preview(self) -> None:
        form = self.form
        if form is None:
            return
        steps = form.steps()
        self.apply_button.setEnabled(bool(steps))
        if not steps:
            self._session.withdraw_overlay(form)
            self._say(form.hint, Tone.MUTED)
        elif steps[0].effect is Effect.PRECISION:  # its form has shown the plan
            self._say(_LOSSY, Tone.WARNING)
        else:
            self._say("Trying it…", Tone.MUTED)
            self._session.engine.query(
                Topic.EDIT_PREVIEW,
                lambda api: api.editor.preview(steps=steps),
                then=self._show_preview,
                failed=self._show_refusal,
            )

    def _show_preview(self, preview: EditPreview) -> None:
        remark = f" {_NEW_REFERENCE}" if preview.effect is Effect.MEANING else ""
        self._say(f"Preview: {preview.summary}{remark}", Tone.GOOD)
        self._session.show_overlay(self.form, preview.highlight)

    def _show_refusal(self, error: FoldlightError) -> None:
        self._session.withdraw_overlay(self.form)
        self._say(str(error), Tone.BAD)

    def apply(self) -> None:
        """The bar closes with the step. After a refusal it stays, with all that was typed."""
        steps = self.form.steps() if self.form else []
        if not self.form or not steps or self._session.engine.busy_with:
            return

        def applied(changes: list[Change]) -> None:
            if len(changes) > 1:  # the caption would only count the steps
                edits = [change.summary for change in changes if not change.is_rewrite]
                self._session.set_caption(" ".join(edits))
            if steps[0].effect is Effect.PRECISION:
                self.lowered.emit()

        self.typing.stop()
        self._session.engine.forget(Topic.EDIT_PREVIEW)
        self._session.engine.command(
            "Editing",
            lambda api: api.stepper.set_options(steps=steps),
            then=applied,
            failed=while_open(self.form, self._show_refusal),
        )
