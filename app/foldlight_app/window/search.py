"""The search bar."""

from __future__ import annotations

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QHideEvent, QKeyEvent
from PySide6.QtWidgets import QLineEdit, QSizePolicy, QWidget

from foldlight_app.engine.topics import Topic
from foldlight_app.state.session import Session
from foldlight_app.widgets.common import Page, button, column, label, row
from foldlight_app.widgets.markup import escape, link
from foldlight_app.workers.matcher import Matcher
from foldlight_passes.data.reports import Departure
from foldlight_passes.data.view import Highlight, Role
from foldlight_passes.support.errors import Cancelled, FoldlightError
from foldlight_viewer.paint.theme import theme
from foldlight_viewer.queries.index import Index
from foldlight_viewer.widgets.canvas import Canvas

_LONGEST_QUERY = 1000


class SearchBar(QWidget):
    """Finds nodes as one types. Typing on, or closing it, cancels the search in hand."""

    def __init__(self, session: Session, canvas: Canvas) -> None:
        super().__init__()
        self._session, self._canvas, self.finder = session, canvas, session.background(self)
        self.query = QLineEdit(
            placeholderText="Name, op:Conv, attr:axis=1, shape:384 or /regex/",
            clearButtonEnabled=True,
            maxLength=_LONGEST_QUERY,
        )
        self.matcher = Matcher(self.finder.is_cancelled)
        self.problem = label(wrap=True)
        self.problem.setContentsMargins(8, 0, 8, 4)
        self.problem.hide()
        self.query.setAccessibleName("Search")
        self.count, self.gone = label(muted=True), Page(session, "Nodes that are gone")
        self.gone.setFixedHeight(84)
        self.gone.hide()
        buttons = (
            button("Previous", lambda: self.advance(-1)),
            button("Next", self.advance),
            button("Close", self.dismiss),
        )
        self.setLayout(
            column(row(self.query, self.count, *buttons, margin=4), self.problem, self.gone)
        )
        self.matches: list[int] = []
        self._departures: list[Departure] = []
        self._at = -1
        self.typing = QTimer(self, singleShot=True, interval=90)
        self.typing.timeout.connect(lambda: self._search(go=True))
        self._slow = QTimer(self, singleShot=True, interval=200)
        self._slow.timeout.connect(self._say_searching)
        self.query.textChanged.connect(lambda: self.typing.start())
        self.gone.chosen.connect(self._revisit)
        session.settled.connect(self._repeat)
        session.opened.connect(self.hide)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.hide()

    def _repeat(self) -> None:
        if self.isVisible():
            self._search(go=False)

    def begin(self) -> None:
        self.show()
        self.query.setFocus()
        self.query.selectAll()
        self._search(go=False)

    def dismiss(self) -> None:
        self.hide()
        self._session.withdraw(self)
        self._canvas.setFocus()

    def hideEvent(self, event: QHideEvent) -> None:
        self.finder.cancel()

    def _say_searching(self) -> None:
        if self.finder.busy:
            self.count.setText("Searching…")

    def _search(self, go: bool) -> None:
        text, view = self.query.text().strip(), self._session.view
        index = self._canvas.index if self._canvas.index.view is view else Index(view)

        def find(_: object) -> list[int] | FoldlightError:
            try:
                return index.search(text, self.matcher)
            except Cancelled:
                raise
            except FoldlightError as error:
                return error

        self.finder.cancel()
        self.finder.start(find, lambda found: self._found(found, go))
        self._slow.start()
        self.problem.hide()
        self._session.engine.forget(Topic.DEPARTURES)
        self._list_gone([])
        if text and self._session.status.position:
            self._session.engine.query(
                Topic.DEPARTURES,
                lambda api: api.explainer.departures(search=text),
                then=self._list_gone,
            )

    def _found(self, found: list[int] | FoldlightError, go: bool) -> None:
        self._at = -1
        self.problem.setVisible(isinstance(found, FoldlightError))
        if isinstance(found, FoldlightError):
            self.matches = []
            self.count.setText("Bad expression")
            self.problem.setText(str(found))
            self.problem.setStyleSheet(f"color: {theme(self._session.theme)['bad'].name()}")
        else:
            self.matches = found
            self.count.setText(f"{len(found):,} found" if self.query.text() else "")
        if not self.matches or not self.isVisible():
            self._session.withdraw(self)
            return
        self._session.show(self, Highlight("Search", dict.fromkeys(self.matches, Role.FOUND)))
        if go:
            self._session.sought.emit(tuple(self.matches[:1]), False)

    def advance(self, step: int = 1) -> None:
        if self.matches:
            self._at = (max(self._at, 0 if step < 0 else -1) + step) % len(self.matches)
            self.count.setText(f"{self._at + 1:,} of {len(self.matches):,}")
            self._session.select([self.matches[self._at]], reveal=True)
        elif self._departures:
            self._revisit("gone0")

    def _list_gone(self, departures: list[Departure]) -> None:
        self._departures = departures
        self.gone.setVisible(bool(departures))
        self.gone.put(
            "".join(
                f"<p>{link(f'gone{i}', 'Go to that moment')} · {escape(d.sentence)}</p>"
                for i, d in enumerate(departures)
            )
        )

    def _revisit(self, target: str) -> None:
        departure = self._departures[int(target.removeprefix("gone"))]
        self._session.jump(departure.position, then_select=departure.id)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.advance(-1 if event.modifiers() & Qt.KeyboardModifier.ShiftModifier else 1)
        else:
            super().keyPressEvent(event)
