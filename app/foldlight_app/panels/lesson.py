"""The text of a lesson, beside the graph."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QSize
from PySide6.QtGui import QFont
from PySide6.QtWidgets import QWidget

from foldlight_app.panels.scratchpad import Scratchpad
from foldlight_app.state.notices import Action, Tone
from foldlight_app.state.panel_ids import PanelId
from foldlight_app.state.session import Session
from foldlight_app.widgets.layouts import STRETCH, button, column, label, row
from foldlight_app.widgets.markup import escape, paragraph, paragraphs
from foldlight_app.widgets.page import Page
from foldlight_passes.data.reports import LessonPage

_LEAST_WIDTH = 300


class LessonPanel(QWidget):
    """Shows one page of the open lesson. The engine makes the page's steps when it is turned to."""

    def __init__(
        self, session: Session, scratchpad: Scratchpad, ask_about_text: Callable[[Action], None]
    ) -> None:
        """Turning a page drops what the user has typed, so `ask_about_text` must agree first."""
        super().__init__()
        self._session = session
        self._scratchpad = scratchpad
        self._ask_about_text = ask_about_text
        self.shown: LessonPage | None = None
        self._wanted = 0  # the number of the page that was last asked for
        self.page = Page(session, "Lesson")
        self.page.document().setDocumentMargin(14)
        self.back = button("‹ Back", lambda: self.turn(-1))
        self.next = button("Next ›", lambda: self.turn(1))
        self._count = label(muted=True)
        controls = row(self.back, STRETCH, self._count, STRETCH, self.next, margin=6)
        self.setLayout(column(self.page, controls))
        self.setMinimumWidth(_LEAST_WIDTH)
        session.opened.connect(self._begin)
        self.hide()

    def sizeHint(self) -> QSize:
        return QSize(340, 300)

    def magnify(self, font: QFont, scale: float) -> None:
        self.page.setFont(font)
        self.setMinimumWidth(int(_LEAST_WIDTH * scale))

    def turn(self, pages: int) -> None:
        """Go forward by so many pages, or back if negative, unless there is no such page."""
        number = self._wanted + pages
        if self.shown and 0 <= number < self.shown.pages:
            self._ask_about_text(partial(self._turn_to, number))

    def _begin(self) -> None:
        source = self._session.source
        if source is None:
            return
        if source.revived and self.shown:
            self._wanted = self.shown.number  # the request for another page died with the engine
            return
        if source.edited or source.resumed:
            return
        self.shown = None
        self._wanted = 0
        self.setVisible(source.lesson)
        if source.lesson:
            self._session.engine.command(
                "Opening the lesson", lambda api: api.opener.turn_to(page=0), then=self._show
            )

    def _turn_to(self, number: int) -> None:
        self._wanted = number
        afresh = self._scratchpad.modified  # the user has agreed to lose the text
        self._session.engine.command(
            "Turning the page",
            lambda api: api.opener.turn_to(page=number, afresh=afresh),
            then=self._show,
        )

    def _show(self, page: LessonPage) -> None:
        self.shown = page
        self.page.put(_page_html(page))
        self._count.setText(f"{page.number + 1} of {page.pages}")
        self.back.setEnabled(page.number > 0)
        self.next.setEnabled(page.number + 1 < page.pages)
        self._session.choose_pass(page.preview or None)
        if page.node:
            self._session.go_to(page.node)
        else:
            self._session.select([])
        self._session.show_panel(PanelId.PASSES)
        self._session.show_panel(_panel_for(page))


def _page_html(page: LessonPage) -> str:
    parts = []
    if page.number > 0:  # on the first page, the lesson's name is the title
        parts.append(paragraph(page.lesson, Tone.MUTED))
    parts.append(f"<p><big><b>{escape(page.title)}</b></big></p>")
    parts.append(paragraphs(page.text))
    parts += [paragraph(fault, Tone.BAD) for fault in page.faults]
    return "".join(parts)


def _panel_for(page: LessonPage) -> PanelId:
    if page.why:
        return PanelId.WHY
    if page.node:
        return PanelId.INSPECTOR
    return PanelId.HISTORY
