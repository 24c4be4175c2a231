"""The caption under the graph."""

from __future__ import annotations

from PySide6.QtGui import QFont

from foldlight_app.state.notices import Tone
from foldlight_app.state.session import Session
from foldlight_app.widgets.markup import escape, toned
from foldlight_app.widgets.page import Page
from foldlight_passes.data.reports import Status
from foldlight_passes.support.wording import plural

_LINES = 4
_MARGIN = 6


class Caption(Page):
    """Says what the last step did, unless a panel has something to say. The graph page owns it."""

    def __init__(self, session: Session) -> None:
        super().__init__(session, "What the step did")
        self.setObjectName("caption")  # for the style sheet
        self.document().setDocumentMargin(_MARGIN)
        self._fit_height()
        session.caption_wanted.connect(self._show_wanted)

    def use_font(self, font: QFont) -> None:
        self.setFont(font)
        self._fit_height()

    def _fit_height(self) -> None:
        self.setFixedHeight(self.fontMetrics().lineSpacing() * _LINES + 2 * _MARGIN)

    def _show_wanted(self, sentence: str, detail: str) -> None:
        if sentence:
            self._write(sentence, detail)
        elif self._session.source:
            self.describe_last_step(went_back=False)

    def _write(self, sentence: str, detail: str = "") -> None:
        on_one_line = " ".join(detail.split())
        self.put(f"{escape(sentence)}<br>{toned(on_one_line, Tone.MUTED)}")

    def describe_last_step(self, went_back: bool) -> None:
        """At the end of an entry with several steps, this describes the whole entry."""
        status = self._session.status
        last = self._session.last
        if last is None:
            self._describe_original(status)
            return
        entry = self._session.entry_at(status.position)
        if entry.end == status.position and entry.end - entry.start > 1:
            summary = entry.summary
            detail = _quote_pass(status, entry.title)
        else:
            summary = last.summary
            detail = _quote_rule(status, last.rule)
        opening = "Back at step" if went_back else "Step"
        sentence = f"{opening} {status.position:,}: {summary}"
        if entry.note:
            sentence += f" Note: {entry.note}"
        self._write(sentence, detail)

    def _describe_original(self, status: Status) -> None:
        sentence = f"The model as it is in the file: {plural(status.nodes, 'node')}."
        advice = "Select a pass to see what it would do, or a node to ask why it is not folded."
        self._write(sentence, advice if status.editable else "")


def _quote_pass(status: Status, name: str) -> str:
    for info in status.passes:
        if info.name == name:
            return f"`{name}`: {info.doc}"
    return ""


def _quote_rule(status: Status, name: str) -> str:
    for info in status.passes:
        for rule in info.rules:
            if rule.name == name:
                return f"`{name}`: {rule.doc}"
    return ""
