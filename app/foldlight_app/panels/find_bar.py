"""What the search of the graph and that of a comparison have in common."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QColor, QHideEvent, QKeyEvent
from PySide6.QtWidgets import QLineEdit, QSizePolicy, QWidget

from foldlight_app.state.notices import Action, Tone
from foldlight_app.state.session import Session
from foldlight_app.widgets.layouts import button, column, label, row
from foldlight_app.widgets.style import set_tone
from foldlight_app.widgets.tables import Column, Table
from foldlight_app.workers.matcher import Matcher
from foldlight_passes.data.view import View
from foldlight_passes.support.errors import Cancelled, FoldlightError

_LONGEST_QUERY = 1000
_MOST_ROWS_IN_VIEW = 5


class Hit(NamedTuple):
    """One row of the results."""

    key: int
    op: str
    name: str
    remark: str  # where it is, or what became of it
    visit: Action
    is_gone: bool = False
    is_on_right: bool = False  # in a comparison, the key is one of the right graph


def hit_in(view: View, key: int, visit: Action) -> Hit:
    """Describe a node or an input, with the module or else the body that it lies in."""
    node = view.nodes.get(key)
    if node is None:
        return Hit(key, "Input", view.values[key].name, "", visit)
    place = " › ".join(node.scope)
    if not place and node.graph != view.main:
        place = f"in {view.graphs[node.graph].title}"
    return Hit(key, node.op, view.name_of(key), place, visit)


class FindBar(QWidget):
    """A query, and below it the list of its results: first what is there, then what is gone.

    A subclass says what is searched. Typing more, or closing the bar, cancels a running search.
    """

    def __init__(self, session: Session, canvas: QWidget) -> None:
        """`canvas` gets the keyboard when the bar closes."""
        super().__init__()
        self._session = session
        self._canvas = canvas
        self.finder = session.background(self)
        self.matcher = Matcher(self.finder.is_cancelled)
        self._live: Sequence[Hit] = ()
        self._gone: Sequence[Hit] = ()
        self._current: int | None = None  # the row that was last visited

        self.query = QLineEdit(
            placeholderText="Name, op:Conv, attr:axis=1, shape:384 or /regex/",
            clearButtonEnabled=True,
            maxLength=_LONGEST_QUERY,
        )
        self.count = label(muted=True)
        self.problem = label(wrap=True)
        self.results: Table[Hit] = Table(
            "Results",
            Column("Operator", lambda hit: hit.op, colour=self._colour),
            Column("Name", lambda hit: hit.name, tip=lambda hit: hit.name, colour=self._colour),
            Column("Place", lambda hit: hit.remark, tip=lambda hit: hit.remark, colour=self._grey),
        )
        self._lay_out()

        self.typing = QTimer(self, singleShot=True, interval=90)
        self.typing.timeout.connect(lambda: self.search(scroll=True))
        self._slow = QTimer(self, singleShot=True, interval=200)
        self._slow.timeout.connect(self._say_searching)
        self.query.textChanged.connect(lambda: self.typing.start())
        self.results.clicked.connect(lambda index: self._visit(index.row()))
        session.opened.connect(self.forget)
        self.hide()

    def _lay_out(self) -> None:
        self.query.setAccessibleName("Search")
        self.problem.setContentsMargins(8, 0, 8, 4)
        self.problem.hide()
        self.results.setHeaderHidden(True)
        self.results.setFocusPolicy(Qt.FocusPolicy.NoFocus)  # Up and Down work in the query
        self.results.share_width(1, 2)
        self.results.hide()
        controls = row(
            self.query,
            self.count,
            button("Previous", self.go_to_previous),
            button("Next", self.go_to_next),
            button("Close", self.dismiss),
            margin=4,
        )
        self.setLayout(column(controls, self.problem, self.results))
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)

    def _colour(self, hit: Hit) -> QColor:
        return self._session.theme[Tone.MUTED if hit.is_gone else "text"]

    def _grey(self, hit: Hit) -> QColor:
        return self._session.theme[Tone.MUTED]

    # For a subclass

    def _job(self, text: str) -> Callable[[], Sequence[Hit]]:
        """Give the function that searches. It runs on the finder's thread."""
        raise NotImplementedError

    def _mark(self, hits: Sequence[Hit], scroll: bool) -> None:
        """Mark the hits in the picture. With none, take the marks away."""
        raise NotImplementedError

    def _list_gone(self, gone: Sequence[Hit]) -> None:
        self._gone = gone
        if not self.finder.busy:
            self._list()

    # Opening and closing

    def begin(self) -> None:
        self.show()
        self.query.setFocus()
        self.query.selectAll()
        self.search(scroll=False)

    def dismiss(self) -> None:
        self.hide()
        self._mark((), scroll=False)
        self._canvas.setFocus()

    def forget(self) -> None:
        """Close, and drop the results: they are about a model that is no longer shown."""
        self.hide()
        self._live = ()
        self._gone = ()
        self._current = None
        self._list()

    def hideEvent(self, event: QHideEvent) -> None:
        self.finder.cancel()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        is_enter = event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter)
        has_shift = event.modifiers() & Qt.KeyboardModifier.ShiftModifier
        if event.key() == Qt.Key.Key_Up or (is_enter and has_shift):
            self.go_to_previous()
        elif event.key() == Qt.Key.Key_Down or is_enter:
            self.go_to_next()
        else:
            super().keyPressEvent(event)

    # Searching

    @property
    def matches(self) -> list[int]:
        """The ids of the hits that are in the graph."""
        return [hit.key for hit in self._live]

    def search(self, scroll: bool) -> None:
        job = self._job(self.query.text().strip())

        def find() -> Sequence[Hit] | FoldlightError:
            try:
                return job()
            except Cancelled:
                raise
            except FoldlightError as error:  # a bad expression is shown here, not in the banner
                return error

        self.finder.cancel()
        self.finder.start(find, partial(self._show_result, scroll))
        self._slow.start()
        self.problem.hide()

    def _say_searching(self) -> None:
        if self.finder.busy:
            self.count.setText("Searching…")

    def _show_result(self, scroll: bool, result: Sequence[Hit] | FoldlightError) -> None:
        self._current = None
        self._live = () if isinstance(result, FoldlightError) else result
        self._list()
        self.problem.setVisible(isinstance(result, FoldlightError))
        if isinstance(result, FoldlightError):
            self.count.setText("Bad expression")
            self.problem.setText(str(result))
            set_tone(self.problem, Tone.BAD, self._session.theme)
        else:
            self.count.setText(f"{len(result):,} found" if self.query.text() else "")
        self._mark(self._live if self.isVisible() else (), scroll)

    def _list(self) -> None:
        hits = [*self._live, *self._gone]
        self.results.set_rows(hits)
        self.results.setVisible(bool(hits))
        if hits:
            rows = min(len(hits), _MOST_ROWS_IN_VIEW)
            self.results.setFixedHeight(rows * self.results.sizeHintForRow(0) + 2)
        if self._current is not None:
            self.results.make_current(self._current)

    # Going through the hits

    def go_to_next(self) -> None:
        self._step_to(0 if self._current is None else self._current + 1)

    def go_to_previous(self) -> None:
        self._step_to(-1 if self._current is None else self._current - 1)

    def _step_to(self, place: int) -> None:
        """Keys go round the live hits. A node that is gone is visited only if there are none."""
        if self._live:
            self._visit(place % len(self._live))
        elif self._gone:
            self._visit(0)

    def _visit(self, place: int) -> None:
        hit = self.results.rows[place]
        if not hit.is_gone:
            self._current = place
            self.count.setText(f"{place + 1:,} of {len(self._live):,}")
            self.results.make_current(place)
        hit.visit()
