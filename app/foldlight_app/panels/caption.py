"""The caption under the graph."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from PySide6.QtGui import QFont, QResizeEvent

from foldlight_app.state.notices import Tone
from foldlight_app.state.session import Session
from foldlight_app.widgets.markup import escape, toned
from foldlight_app.widgets.page import Links, Page
from foldlight_passes.data.reports import Mention, Status
from foldlight_passes.support.wording import listing, plural

_USUAL_LINES = 3  # most captions fit, so the graph above seldom changes its size
_MARGIN = 6
_ABOUT_RUNTIME_STEPS = (
    "onnxruntime runs its transformers in rounds, so this step also holds what the earlier ones do "
    "after it."
)


@dataclass(frozen=True)
class _Text:
    """What the caption says."""

    sentence: str = ""
    detail: str = ""  # below the sentence, in grey
    mentions: Sequence[Mention] = ()
    is_brief: bool = False  # only the first paragraph of the detail is shown, until it is asked for


class Caption(Page):
    """Says what the last step did, unless a panel has something to say. The graph page owns it.

    It grows to fit its text, and scrolls only if that would take more than half of the page.
    """

    def __init__(self, session: Session) -> None:
        super().__init__(session, "What the step did")
        self._text = _Text()
        self.setObjectName("caption")  # for the style sheet
        self.document().setDocumentMargin(_MARGIN)
        self._fit_height()
        session.caption_wanted.connect(self._show_wanted)
        session.display_changed.connect(lambda: self._write(self._text))

    def use_font(self, font: QFont) -> None:
        self.setFont(font)
        self._fit_height()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        if event.size().width() != event.oldSize().width():
            self._fit_height()

    def _fit_height(self) -> None:
        usual = self.fontMetrics().lineSpacing() * _USUAL_LINES + 2 * _MARGIN
        needed = math.ceil(self.document().size().height())
        page = self.parentWidget()
        most = page.height() // 2 if page else usual
        border = self.height() - self.viewport().height() if self.isVisible() else 1
        self.setFixedHeight(max(usual, min(needed, most)) + border)

    def _show_wanted(self, sentence: str, detail: str, mentions: Sequence[Mention]) -> None:
        if sentence:
            self._write(_Text(sentence, detail, mentions))
        elif self._session.source:
            self.describe_move(distance=0)

    # Writing

    def _write(self, text: _Text) -> None:
        self._text = text
        links = Links()
        brief, _, rest = text.detail.partition("\n\n")
        shown = brief if text.is_brief else text.detail
        detail = toned(" ".join(shown.split()), Tone.MUTED)
        if rest and text.is_brief:
            detail += " " + links.add("More", partial(self._write, replace(text, is_brief=False)))
        sentence = self._sentence_html(text.sentence, text.mentions, links)
        self.put(f"{sentence}<br>{detail}" if shown else sentence, links)
        self._fit_height()

    def _sentence_html(self, sentence: str, mentions: Sequence[Mention], links: Links) -> str:
        if not mentions:
            return escape(sentence)
        first, *others = mentions
        pieces = [self._sentence_html(piece, others, links) for piece in sentence.split(first.text)]
        return self._node_html(first, links).join(pieces)

    def _node_html(self, mention: Mention, links: Links) -> str:
        """Name a node as its box does: by its operator, and by its name if names are shown."""
        text = mention.text if self._session.display.names else mention.op
        if not mention.id:
            return f"<b>{escape(text)}</b>"
        return f"<b>{links.add(text, partial(self._session.go_to, mention.id), mention.name)}</b>"

    # The steps

    def describe_move(self, distance: int) -> None:
        """Describe the steps that were just made, or else the place that the history is at."""
        session = self._session
        status = session.status
        if session.last is None:
            self._describe_original(status)
            return
        position = status.position
        entry = session.entry_at(position)
        start = position - distance
        is_whole_entry = entry.end == position and entry.end - entry.start > 1 and distance != 1
        opening = "Back at step" if distance < 0 else "Step"
        if status.is_in_trace:
            text = _Text(session.last.summary, _ABOUT_RUNTIME_STEPS)
        elif 0 <= start < entry.start and entry.end == position:
            text = _Text(_sum_up(status, start))
        elif is_whole_entry:
            sentence = f"{opening} {position:,}: {entry.summary}"
            if distance >= 0:
                sentence = f"Steps {entry.start + 1:,} to {position:,}: {entry.summary}"
            text = _Text(sentence, _quote_pass(status, entry.title))
        else:
            sentence = f"{opening} {position:,}: {session.last.summary}"
            detail = _quote_rule(status, session.last.rule)
            text = _Text(sentence, detail, status.mentions, is_brief=True)
        if entry.note:
            text = replace(text, sentence=f"{text.sentence} Note: {entry.note}")
        self._write(text)

    def _describe_original(self, status: Status) -> None:
        sentence = f"The model as it is in the file: {plural(status.nodes, 'node')}."
        advice = "Select a pass to see what it would do, or a node to ask why it is not folded."
        if self._session.display.overview:
            advice = "Double-click a box to open it, or select a pass to see what it would do."
        self._write(_Text(sentence, advice if status.editable else ""))


def _sum_up(status: Status, start: int) -> str:
    """Describe the entries from the one that holds the step after `start` up to the present."""
    before = status.entries[0]
    titles: dict[str, None] = {}
    for entry in status.entries:
        if entry.end <= start:
            before = entry
        elif entry.end <= status.position:
            titles[entry.title] = None
    return (
        f"Steps {before.end + 1:,} to {status.position:,}, by {listing(titles, 12)}: "
        f"{before.nodes:,} → {plural(status.nodes, 'node')}."
    )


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
