"""A lesson's text, which advances with the steps."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QSize
from PySide6.QtWidgets import (
    QWidget,
)

from foldlight_app.panels.scratchpad import Scratchpad
from foldlight_app.state.session import Session
from foldlight_app.widgets.common import Page, button, column, label, row
from foldlight_app.widgets.markup import escape, paragraphs
from foldlight_passes.data.reports import LessonPage


class LessonPanel(QWidget):
    """A page shows the lesson's own model, so `settle_text` is asked before an edit is left."""

    def __init__(
        self,
        session: Session,
        scratchpad: Scratchpad,
        settle_text: Callable[[Callable[[], object]], None],
    ) -> None:
        super().__init__()
        self._scratchpad = scratchpad
        self._settle_text = settle_text
        self._session, self.page = session, Page(session, "Lesson")
        self.page.document().setDocumentMargin(14)
        self.back, self.next = (
            button("‹ Back", lambda: self.turn(-1)),
            button("Next ›", lambda: self.turn(1)),
        )
        self._count = label(muted=True)
        self.setLayout(
            column(self.page, row(self.back, None, self._count, None, self.next, margin=6))
        )
        self.setMinimumWidth(300)
        self.shown: LessonPage | None = None
        self._wanted = 0
        session.opened.connect(self._begin)
        self.hide()

    def sizeHint(self) -> QSize:
        return QSize(340, 300)

    def _begin(self) -> None:
        source = self._session.source
        if source is None:
            return
        if source.revived and self.shown:
            self._wanted = self.shown.number  # a turn may have died with the engine
            return
        if source.edited or source.resumed:
            return
        self.shown, self._wanted = None, 0
        self.setVisible(source.lesson)
        if not self.isHidden():
            self._session.engine.command(
                "Opening the lesson", lambda api: api.opener.turn_to(page=0), then=self._show
            )

    def turn(self, way: int) -> None:
        if self.shown and 0 <= self._wanted + way < self.shown.pages:
            self._settle_text(partial(self._turn_to, self._wanted + way))

    def _turn_to(self, number: int) -> None:
        self._wanted = number
        afresh = self._scratchpad.modified  # the user has let the text go
        self._session.engine.command(
            "Turning the page",
            lambda api: api.opener.turn_to(page=number, afresh=afresh),
            then=self._show,
        )

    def _show(self, page: LessonPage) -> None:
        self.shown, session = page, self._session
        above = f"<p class=muted>{escape(page.lesson)}</p>" if page.number else ""
        faults = "".join(f"<p class=bad>{escape(fault)}</p>" for fault in page.faults)
        self.page.put(
            f"{above}<p><big><b>{escape(page.title)}</b></big></p>{paragraphs(page.text)}{faults}"
        )
        self._count.setText(f"{page.number + 1} of {page.pages}")
        self.back.setEnabled(page.number > 0)
        self.next.setEnabled(page.number + 1 < page.pages)
        session.preview_wanted.emit(page.preview or None)
        session.select([page.node], reveal=bool(page.node))
        session.wanted.emit("Passes")
        session.wanted.emit("Why" if page.why else "Inspector" if page.node else "History")
