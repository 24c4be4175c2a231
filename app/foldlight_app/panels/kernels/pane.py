"""Opens under the graph when a fused group is selected."""

from __future__ import annotations

from enum import IntEnum

from PySide6.QtCore import QSize, QTimer, Signal
from PySide6.QtWidgets import QApplication, QTabWidget, QToolButton

from foldlight_app.engine.topics import Topic
from foldlight_app.panels.kernels.groups import GroupsView
from foldlight_app.panels.kernels.loops import LoopsView
from foldlight_app.panels.kernels.speed import SpeedView
from foldlight_app.state.session import Session
from foldlight_app.widgets.layouts import button, holder, row
from foldlight_passes.data.kernels import KernelRun
from foldlight_passes.data.view import Category

_NO_GROUP = "Select a fused group."


class Part(IntEnum):
    """A tab of the pane."""

    LOOPS = 0
    SPEED = 1
    GROUPS = 2


def selected_group(session: Session) -> int:
    """Give the one group that is selected or holds the selection; or else 0."""
    nodes = session.selected_nodes
    return nodes[0].id if len(nodes) == 1 and nodes[0].category == Category.GROUP else 0


class KernelPane(QTabWidget):
    """A group's loops and their speed, and the table of all groups. The main window owns it."""

    opened = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._group = 0  # the one that the loops and the speed are of
        self._basis = (session.view, session.inputs)  # of what has been measured
        self.loops = LoopsView(session)
        self.speed = SpeedView(session)
        self.groups = GroupsView(session)
        self.addTab(self.loops, "Loops")
        self.addTab(self.speed, "Speed")
        self.addTab(self.groups, "All Groups")
        self.start = button("Measure", self._start)
        close = QToolButton(autoRaise=True)
        close.setText("×")
        close.setAccessibleName("Close the loops")
        close.clicked.connect(self.hide)
        self.setCornerWidget(holder(row(self.start, close)))
        self.setMinimumSize(200, 120)
        # The graph moves when the pane opens, which must not happen within a double click.
        self.waiting = QTimer(self, singleShot=True, interval=QApplication.doubleClickInterval())
        self.waiting.timeout.connect(self._open_for_selection)
        self.currentChanged.connect(self._name_button)
        session.selected.connect(self._follow_selection)
        session.settled.connect(self._drop_old_results)
        session.runs_changed.connect(self._drop_old_results)
        session.opened.connect(self.hide)
        self.hide()

    def sizeHint(self) -> QSize:
        return QSize(600, 300)

    def open(self, part: Part) -> None:
        self.waiting.stop()
        self._drop_old_results()
        self.setCurrentIndex(part)
        if self.isHidden():
            self.show()
            self.opened.emit()
        self._ask_for_loops()

    def dismiss(self) -> None:
        """Close, and stay closed until another group is selected."""
        self.waiting.stop()
        self.hide()

    # Following the session

    def _follow_selection(self) -> None:
        group = selected_group(self._session)
        if group == self._group:
            return
        self._group = group
        self.speed.show_message()
        if self.isHidden():
            self.waiting.start()
        elif group or self.currentIndex() == Part.GROUPS:
            self._ask_for_loops()
        else:
            self.hide()

    def _open_for_selection(self) -> None:
        if self._group:
            self.open(Part.LOOPS)

    def _drop_old_results(self) -> None:
        view, inputs = self._basis
        if view.nodes is self._session.view.nodes and inputs == self._session.inputs:
            return
        self._basis = (self._session.view, self._session.inputs)
        self.speed.show_message()
        self.groups.show_message()
        if not self.isHidden():
            self._ask_for_loops()

    def _ask_for_loops(self) -> None:
        engine = self._session.engine
        self._name_button()
        if not self._group:
            engine.forget(Topic.LOOPS)
            self.loops.show_message(_NO_GROUP)
            self.speed.show_message(_NO_GROUP)
            return
        engine.query(
            Topic.LOOPS,
            lambda api: api.kernels.loops(group=self._group, inputs=self._session.inputs),
            then=self.loops.show_loops,
            failed=lambda error: self.loops.show_message(str(error)),
        )

    # Measuring

    def _name_button(self) -> None:
        is_for_all = self.currentIndex() == Part.GROUPS
        self.start.setText("Time All Groups" if is_for_all else "Measure")
        self.start.setEnabled(is_for_all or bool(self._group))

    def _start(self) -> None:
        if self.currentIndex() == Part.GROUPS:
            self.measure_all()
        else:
            self.measure()

    def measure(self) -> None:
        group = self._group

        def show(run: KernelRun) -> None:
            if group == self._group:
                self.speed.show_run(run)

        self.open(Part.SPEED)
        self.speed.show_message("Compiling and timing…")
        self._session.engine.command(
            "Measuring the group",
            lambda api: api.kernels.measure(group=group, inputs=self._session.inputs),
            then=show,
            failed=lambda error: self.speed.show_message(str(error)),
        )

    def measure_all(self) -> None:
        self.open(Part.GROUPS)
        self.groups.show_message("Compiling and timing…")
        self._session.engine.command(
            "Timing all groups",
            lambda api: api.kernels.measure_all(inputs=self._session.inputs),
            then=self.groups.show_runs,
            failed=lambda error: self.groups.show_message(str(error)),
        )
