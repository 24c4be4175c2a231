"""The search bar."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QHideEvent, QKeyEvent
from PySide6.QtWidgets import QLineEdit, QSizePolicy, QWidget

from foldlight_app.engine.topics import Topic
from foldlight_app.state.notices import Tone
from foldlight_app.state.session import Session
from foldlight_app.widgets.layouts import button, column, label, row
from foldlight_app.widgets.markup import escape
from foldlight_app.widgets.page import Links, Page
from foldlight_app.widgets.style import set_tone
from foldlight_app.workers.matcher import Matcher
from foldlight_passes.data.reports import Departure
from foldlight_passes.data.view import Highlight, Role
from foldlight_passes.support.errors import Cancelled, FoldlightError
from foldlight_viewer.queries.index import Index

_LONGEST_QUERY = 1000


class SearchBar(QWidget):
    """Finds nodes as the user types, also those that a step removed. The graph page owns it.

    Typing more, or closing the bar, cancels the search that is running.
    """

    def __init__(self, session: Session, canvas: QWidget, index: Callable[[], Index]) -> None:
        """`index` gives an index of the session's present view."""
        super().__init__()
        self._session = session
        self._canvas = canvas
        self._index = index
        self.finder = session.background(self)
        self.matcher = Matcher(self.finder.is_cancelled)
        self.matches: list[int] = []
        self._current: int | None = None  # the place in `matches` that was last visited
        self._departures: list[Departure] = []

        self.query = QLineEdit(
            placeholderText="Name, op:Conv, attr:axis=1, shape:384 or /regex/",
            clearButtonEnabled=True,
            maxLength=_LONGEST_QUERY,
        )
        self.count = label(muted=True)
        self.problem = label(wrap=True)
        self.gone = Page(session, "Removed nodes")
        self._lay_out()

        self.typing = QTimer(self, singleShot=True, interval=90)
        self.typing.timeout.connect(lambda: self._search(scroll=True))
        self._slow = QTimer(self, singleShot=True, interval=200)
        self._slow.timeout.connect(self._say_searching)
        self.query.textChanged.connect(lambda: self.typing.start())
        session.settled.connect(self._search_again)
        session.opened.connect(self.hide)
        self.hide()

    def _lay_out(self) -> None:
        self.query.setAccessibleName("Search")
        self.problem.setContentsMargins(8, 0, 8, 4)
        self.problem.hide()
        self.gone.setFixedHeight(84)
        self.gone.hide()
        controls = row(
            self.query,
            self.count,
            button("Previous", self.go_to_previous),
            button("Next", self.go_to_next),
            button("Close", self.dismiss),
            margin=4,
        )
        self.setLayout(column(controls, self.problem, self.gone))
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)

    def begin(self) -> None:
        self.show()
        self.query.setFocus()
        self.query.selectAll()
        self._search(scroll=False)

    def dismiss(self) -> None:
        self.hide()
        self._session.withdraw_overlay(self)
        self._canvas.setFocus()

    def hideEvent(self, event: QHideEvent) -> None:
        self.finder.cancel()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() not in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            super().keyPressEvent(event)
        elif event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
            self.go_to_previous()
        else:
            self.go_to_next()

    # Searching

    def _search_again(self) -> None:
        if self.isVisible():
            self._search(scroll=False)

    def _search(self, scroll: bool) -> None:
        text = self.query.text().strip()
        index = self._index()

        def find() -> list[int] | FoldlightError:
            try:
                return index.search(text, self.matcher)
            except Cancelled:
                raise
            except FoldlightError as error:  # a bad expression is shown here, not in the banner
                return error

        self.finder.cancel()
        self.finder.start(find, partial(self._show_result, scroll))
        self._slow.start()
        self.problem.hide()
        self._search_removed_nodes(text)

    def _say_searching(self) -> None:
        if self.finder.busy:
            self.count.setText("Searching…")

    def _show_result(self, scroll: bool, result: list[int] | FoldlightError) -> None:
        self._current = None
        self.problem.setVisible(isinstance(result, FoldlightError))
        if isinstance(result, FoldlightError):
            self.matches = []
            self.count.setText("Bad expression")
            self.problem.setText(str(result))
            set_tone(self.problem, Tone.BAD, self._session.theme)
        else:
            self.matches = result
            self.count.setText(f"{len(result):,} found" if self.query.text() else "")
        if not self.matches or not self.isVisible():
            self._session.withdraw_overlay(self)
            return
        roles = dict.fromkeys(self.matches, Role.FOUND)
        self._session.show_overlay(self, Highlight("Search", roles))
        if scroll:
            self._session.bring_into_view(self.matches[:1], gently=True)

    # Going through the matches

    def go_to_next(self) -> None:
        self._visit(0 if self._current is None else self._current + 1)

    def go_to_previous(self) -> None:
        self._visit(-1 if self._current is None else self._current - 1)

    def _visit(self, place: int) -> None:
        if self.matches:
            self._current = place % len(self.matches)
            self.count.setText(f"{self._current + 1:,} of {len(self.matches):,}")
            self._session.go_to(self.matches[self._current])
        elif self._departures:
            self._go_back_to(self._departures[0])

    # Removed nodes

    def _search_removed_nodes(self, text: str) -> None:
        self._session.engine.forget(Topic.DEPARTURES)
        self._list_departures([])
        if text and self._session.status.position:
            self._session.engine.query(
                Topic.DEPARTURES,
                lambda api: api.explainer.departures(search=text),
                then=self._list_departures,
            )

    def _list_departures(self, departures: list[Departure]) -> None:
        self._departures = departures
        links = Links()
        lines = []
        for departure in departures:
            link = links.add("Go back to it", partial(self._go_back_to, departure))
            lines.append(f"<p>{link} · {escape(departure.sentence)}</p>")
        self.gone.setVisible(bool(departures))
        self.gone.put("".join(lines), links)

    def _go_back_to(self, departure: Departure) -> None:
        self._session.jump(departure.position, then=partial(self._session.go_to, departure.id))
