"""The text of a lesson, beside the graph."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QSize, Signal
from PySide6.QtWidgets import QWidget

from foldlight_app.panels.scratchpad import Scratchpad
from foldlight_app.state.notices import Action, Tone
from foldlight_app.state.session import Session
from foldlight_app.widgets.layouts import STRETCH, button, column, label, row
from foldlight_app.widgets.manual import is_in_manual
from foldlight_app.widgets.markup import escape, paragraph
from foldlight_app.widgets.prose import anchor_of, prose_html
from foldlight_app.widgets.prose_page import ProsePage
from foldlight_app.widgets.style import magnify
from foldlight_passes.data.lessons import LessonPage
from foldlight_passes.support.errors import FoldlightError

_WIDTH = 320
_SCALE = 1.15  # prose is read at length, unlike the labels of a panel


class LessonPanel(QWidget):
    """Shows one page of the open lesson. The engine makes the page's steps when it is turned to."""

    turned = Signal()  # `shown` is another page, or the same one anew
    file_wanted = Signal(Path)
    manual_wanted = Signal(str, str)  # a page, and a heading
    welcome_wanted = Signal()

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
        self._next_lesson: Path | None = None
        self.page = ProsePage(session, "Lesson")
        self.page.document().setDocumentMargin(14)
        self.back = button("‹ Back", lambda: self.turn(-1), "Page Up")
        self.next = button("Next ›", lambda: self.turn(1), "Page Down")
        self.home = button("All Lessons", self.welcome_wanted.emit, "Go to the welcome page.")
        self._count = label(muted=True)
        controls = row(self.home, STRETCH, self._count, STRETCH, self.back, self.next, margin=6)
        self.setLayout(column(self.page, controls))
        self.magnify(1)
        self.page.linked.connect(self._follow_link)
        session.opened.connect(self._begin)
        session.reload_wanted.connect(self._reload)
        self.hide()

    def sizeHint(self) -> QSize:
        return QSize(_WIDTH + 30, 300)

    def magnify(self, scale: float) -> None:
        magnify(self.page, scale * _SCALE)
        self.setMinimumWidth(int(_WIDTH * min(scale, 1.4)))

    def turn(self, pages: int) -> None:
        """Go forward by so many pages, or back if negative. The next lesson follows the last."""
        if self.shown is None:
            return
        number = self._wanted + pages
        if 0 <= number < self.shown.pages:
            self._ask_about_text(partial(self._turn_to, number))
        elif self._next_lesson and pages > 0 and self._wanted == self.shown.number:
            self.file_wanted.emit(self._next_lesson)

    def read_on(self) -> None:
        """Scroll to the rest of the page if there is any, or else turn it."""
        bar = self.page.verticalScrollBar()
        if bar.maximum() - bar.value() > self.page.fontMetrics().height():
            bar.triggerAction(bar.SliderAction.SliderPageStepAdd)
        else:
            self.turn(1)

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
        self.setVisible(source.lesson)
        if source.lesson and source.file:
            self._next_lesson = _lesson_after(source.file)
            self._turn_to(0)

    def _reload(self) -> None:
        self._ask_about_text(partial(self._turn_to, self._wanted, afresh=True))

    def _turn_to(self, number: int, afresh: bool = False) -> None:
        self._wanted = number
        has_lost_text = self._scratchpad.modified  # the user has agreed to that
        self._session.engine.command(
            "Turning the page",
            lambda api: api.opener.turn_to(page=number, afresh=afresh or has_lost_text),
            then=lambda answer: self._show(*answer),
            failed=self._stay,
        )

    def _stay(self, error: FoldlightError) -> None:
        self._wanted = self.shown.number if self.shown else 0
        self._session.report_error(error)

    def _show(self, page: LessonPage, problems: tuple[str, ...]) -> None:
        self.shown = page
        self._wanted = min(self._wanted, page.pages - 1)  # a reload may have left fewer
        is_last = page.number + 1 == page.pages
        self.page.put(_page_html(page))
        self._count.setText(f"{page.number + 1} of {page.pages}")
        self.back.setEnabled(page.number > 0)
        self.next.setEnabled(not is_last or self._next_lesson is not None)
        self.next.setText("Next Lesson ›" if is_last and self._next_lesson else "Next ›")
        if problems:
            self._session.notify(" ".join(problems), Tone.BAD)
        self.turned.emit()

    def _follow_link(self, name: str, heading: str) -> None:
        source = self._session.source
        if source is None or source.file is None or self.shown is None:
            return
        anchors = [anchor_of(title) for title in self.shown.titles]
        if is_in_manual(name):
            self.manual_wanted.emit(name, heading)
        elif name:
            self.file_wanted.emit(source.file.parent / name)
        elif heading in anchors:
            self.turn(anchors.index(heading) - self._wanted)
        else:
            self._session.notify(f"The lesson has no page '{heading}'.", Tone.WARNING)


def _lesson_after(path: Path) -> Path | None:
    """A course is a folder of lessons, in the order of their names."""
    later = [other for other in path.parent.glob(f"*{path.suffix}") if other.name > path.name]
    return min(later, default=None)


def _page_html(page: LessonPage) -> str:
    parts = []
    if page.number > 0:  # on the first page, the lesson's name is the title
        parts.append(paragraph(page.lesson, Tone.MUTED))
    parts.append(f"<p><big><b>{escape(page.title)}</b></big></p>")
    parts.append(prose_html(page.text))
    parts += [paragraph(fault, Tone.BAD) for fault in page.faults]
    return "".join(parts)
