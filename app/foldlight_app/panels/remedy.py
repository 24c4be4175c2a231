"""One remedy, as Why and Blockers offer it."""

from __future__ import annotations

from dataclasses import replace

from PySide6.QtWidgets import QFormLayout, QLineEdit, QWidget

from foldlight_app.state.session import Session
from foldlight_app.widgets.layouts import STRETCH, button, column, label, row
from foldlight_app.widgets.markup import without_quotes
from foldlight_passes.data.options import TARGET, subject_and_value
from foldlight_passes.data.reports import Remedy
from foldlight_passes.data.steps import Request, SetOption
from foldlight_viewer.wording import clip


class RemedyForm(QWidget):
    """Shows a remedy, with a field for each value that the user may change. A panel owns it."""

    def __init__(self, session: Session, remedy: Remedy) -> None:
        super().__init__()
        self._session = session
        self._remedy = remedy
        self._fields: dict[SetOption, QLineEdit] = {}
        message = label(without_quotes(remedy.message), wrap=True)
        message.setMinimumWidth(1)
        form = QFormLayout()
        for step in remedy.steps:
            if not isinstance(step, SetOption):
                continue
            subject, value = subject_and_value(step)
            if not value or step.name == TARGET.name:
                continue
            field = QLineEdit(value)
            field.returnPressed.connect(self._apply)
            # The message tells what the first value did, and may not hold for another.
            field.textEdited.connect(lambda: message.setEnabled(False))
            form.addRow(label(clip(subject or step.name, 22)), field)
            self._fields[step] = field
        controls = row(form if self._fields else STRETCH, button("Apply", self._apply))
        self.setLayout(column(message, controls, margin=8, spacing=4))

    def _apply(self) -> None:
        steps = tuple(map(self._as_edited, self._remedy.steps))
        self._session.apply_remedy(replace(self._remedy, steps=steps))

    def _as_edited(self, step: Request) -> Request:
        if not isinstance(step, SetOption) or step not in self._fields:
            return step
        subject, _ = subject_and_value(step)
        value = self._fields[step].text()
        return SetOption(step.name, f"{subject}={value}" if subject else value)
