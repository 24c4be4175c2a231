"""The page that shows two graphs side by side: a step's before and after, or two models."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QSplitter, QTabWidget, QWidget

from foldlight_app.panels.compare_inspector import CompareInspector, Subject
from foldlight_app.panels.compare_pane import Pane
from foldlight_app.panels.compare_search import CompareSearch
from foldlight_app.panels.compare_totals import Total, Totals
from foldlight_app.panels.compare_why import CompareWhy
from foldlight_app.panels.pairing import DiffLine, Pairing
from foldlight_app.state.notices import Action
from foldlight_app.state.session import Session
from foldlight_app.widgets.layouts import button, column, fixed_font, label, row
from foldlight_app.widgets.markup import without_quotes
from foldlight_app.widgets.tables import Column, Table
from foldlight_passes.data.view import Role
from foldlight_viewer.layout.arrange import Layout
from foldlight_viewer.layout.display import Display
from foldlight_viewer.layout.scene import Scene
from foldlight_viewer.paint.theme import LOOKS, measure
from foldlight_viewer.wording import clip

_MOST_LINES = 3000


class _Drawn(NamedTuple):
    """A pairing with both its graphs laid out."""

    pairing: Pairing
    left: Scene
    right: Scene


class ComparePage(QWidget):
    """Two panes that move together, above their differences and an inspector.

    The main window owns it."""

    opened = Signal()
    closed = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._is_following = False
        self._is_users_choice = True  # of the selection; Why waits for one
        self.drawing = session.background(self)
        self.left = Pane(session)
        self.right = Pane(session)
        self.summary = label(wrap=True)
        self.table: Table[DiffLine] = Table(
            "Differences",
            Column(
                "", lambda line: LOOKS[line.role].sign if line.role else "", colour=self._colour
            ),
            Column("Difference", lambda line: without_quotes(line.text), colour=self._colour),
            wide_column=1,
        )
        self.table.setHeaderHidden(True)
        self.table.setFont(fixed_font())
        self.totals = Totals(session)
        self.inspector = CompareInspector(session)
        self.why = CompareWhy(session, self.right, partial(self._go_to, self.right))
        self.search = CompareSearch(session, self.left, self.right, self._go_to)
        self._lay_out()
        for pane, other in ((self.left, self.right), (self.right, self.left)):
            pane.canvas.moved.connect(partial(self._lead, pane, other))
            pane.canvas.picked.connect(partial(self._follow_pick, pane))
        self.table.on_current(self._visit)
        self.totals.operators.on_click(self._find_operator)
        session.opened.connect(self._clear)

    def _lay_out(self) -> None:
        panes = QSplitter()
        panes.addWidget(self.left)
        panes.addWidget(self.right)
        body = QSplitter(Qt.Orientation.Vertical)
        body.addWidget(panes)
        body.addWidget(self._lower_part())
        body.setSizes([580, 260])
        back = button("‹ Back to the Graph", self.closed.emit)
        head = row(back, self.summary, margin=6, spacing=10)
        head.setStretchFactor(self.summary, 1)
        layout = column(head, self.search, body)
        layout.setStretchFactor(body, 1)
        self.setLayout(layout)

    def _lower_part(self) -> QSplitter:
        self.tabs = QTabWidget()
        self.tabs.addTab(self.table, "Differences")
        self.tabs.addTab(self.totals.operators, "Operators")
        self.tabs.addTab(self.totals.sizes, "Sizes")
        self.tabs.addTab(self.totals.interface, "Interface")
        lower = QSplitter()
        lower.addWidget(self.tabs)
        lower.addWidget(self.inspector)
        lower.addWidget(self.why)
        lower.setSizes([1000, 1000, 1000])
        return lower

    def _colour(self, line: DiffLine) -> QColor:
        return self._session.theme[LOOKS[line.role].colour if line.role else "text"]

    def _clear(self) -> None:
        self.table.set_rows([])
        self.totals.clear()
        self.inspector.show_nothing()
        self.search.forget()
        self.left.clear()
        self.right.clear()

    def present(
        self, *, left_title: str, right_title: str, summary: str, pair: Callable[[], Pairing]
    ) -> None:
        """Open the page. `pair` may take long, so it is called on the drawing thread."""
        self.opened.emit()
        self._clear()
        self.left.canvas.setFocus()
        self.summary.setText(without_quotes(summary))
        self.left.title.setText(clip(left_title, 60))
        self.right.title.setText(clip(right_title, 60))
        self.drawing.start(partial(self._arrange, pair, 0, 0), self._show_first)

    def leave(self) -> None:
        """Stop all work for the page, which is no longer shown."""
        self.drawing.cancel()
        self.why.end()

    # Drawing

    def _arrange(self, pair: Callable[[], Pairing], left_root: int, right_root: int) -> _Drawn:
        """This runs on the drawing thread."""
        pairing = pair()
        layout = Layout(measure(), self._session.placer)
        left = layout.scene(pairing.left.view, Display(left_root), poll=self.drawing.poll)
        right = layout.scene(pairing.right.view, Display(right_root), poll=self.drawing.poll)
        return _Drawn(pairing, left, right)

    def _show_graphs(self, drawn: _Drawn) -> None:
        self._is_following = True  # neither pane may follow while the other is out of date
        self.left.show_side(drawn.pairing.left, drawn.left)
        self.right.show_side(drawn.pairing.right, drawn.right)
        self._is_following = False
        self._lead(self.right, self.left)

    def _show_first(self, drawn: _Drawn) -> None:
        """Show the graphs and the list, and go to the first difference that is drawn."""
        self._show_graphs(drawn)
        self.totals.show_interfaces(drawn.left.view, drawn.right.view)
        if self.search.isVisible():
            self.search.search(scroll=False)
        self.table.set_rows(_listed(drawn.pairing.lines))
        for number, line in enumerate(self.table.rows):
            if drawn.left.locate(line.left) or drawn.right.locate(line.right):
                self._is_users_choice = False
                self.table.make_current(number)
                self._is_users_choice = True
                return

    def _draw_other_graphs(self, left_root: int, right_root: int, then: Action) -> None:
        def show(drawn: _Drawn) -> None:
            self._show_graphs(drawn)
            then()

        pairing = Pairing(self.left.side, self.right.side, lines=())
        self.drawing.start(partial(self._arrange, lambda: pairing, left_root, right_root), show)

    # Moving

    def fit(self) -> None:
        self._is_following = True  # each needs a zoom of its own
        self.left.canvas.fit()
        self.right.canvas.fit()
        self._is_following = False

    def _other(self, pane: Pane) -> Pane:
        return self.right if pane is self.left else self.left

    def _visit(self, line: DiffLine) -> None:
        if line.left:
            self._show_twins(self.left, line.left, line.right)
        elif line.right:
            self._show_twins(self.right, line.right, twin=0)

    def _go_to(self, pane: Pane, key: int) -> None:
        self._show_twins(pane, key, pane.twin_in(self._other(pane), key))

    def _follow_pick(self, pane: Pane, keys: Sequence[int]) -> None:
        """The pane that was clicked stays as it is, and the other shows the twins."""
        other = self._other(pane)
        view = pane.side.view
        known = [key for key in keys if key in view.nodes or key in view.values]
        twins = [pane.twin_in(other, key) for key in known]
        other.canvas.set_selection(twin for twin in twins if twin)
        if not known:
            self.inspector.show_nothing()
            self.why.explain(0)
        elif other.root_of(twins[-1]) == other.canvas.scene.root:
            self._line_up(pane, known[-1], twins[-1])
        else:
            self._show_twins(pane, known[-1], twins[-1])

    def _show_twins(self, pane: Pane, key: int, twin: int) -> None:
        """Select a node or value and its twin, and bring both into view."""
        other = self._other(pane)
        roots = {pane: pane.root_of(key), other: other.root_of(twin)}
        if any(root != side.canvas.scene.root for side, root in roots.items()):
            again = partial(self._show_twins, pane, key, twin)  # one lies in another function
            self._draw_other_graphs(roots[self.left], roots[self.right], then=again)
            return
        pane.canvas.set_selection([key])
        other.canvas.set_selection([twin] if twin else [])
        pane.canvas.reveal([key])
        self._line_up(pane, key, twin)

    def _line_up(self, pane: Pane, key: int, twin: int) -> None:
        """Show the twin at the same spot of the other pane, and both in the inspector."""
        other = self._other(pane)
        self._is_following = True
        other.line_up(twin, pane, key)
        self._is_following = False
        keys = {pane: key, other: twin}
        left, right = (
            Subject(side.canvas.index, keys[side], partial(self._go_to, side))
            for side in (self.left, self.right)
        )
        changes = [
            line.text
            for line in self.table.rows
            if line.role is Role.CHANGED and line.left and line.left == left.key
        ]
        self.inspector.show_twins(left, right, changes)
        if self._is_users_choice:
            self.why.explain(right.key)

    def _find_operator(self, row: Total) -> None:
        self.search.query.setText(f"op:{row.subject}")
        self.search.begin()

    def _lead(self, leader: Pane, follower: Pane) -> None:
        if not self._is_following:  # else each would move the other for ever
            self._is_following = True
            follower.follow(leader)
            self._is_following = False


def _listed(lines: Sequence[DiffLine]) -> Sequence[DiffLine]:
    if not lines:
        return [DiffLine(None, "No node differs.")]
    if len(lines) <= _MOST_LINES:
        return lines
    rest = DiffLine(None, f"and {len(lines) - _MOST_LINES:,} more, marked in the graphs")
    return [*lines[:_MOST_LINES], rest]
