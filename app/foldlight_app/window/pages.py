"""The middle of the window."""

from __future__ import annotations

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QFont
from PySide6.QtWidgets import QSplitter, QStackedWidget

from foldlight_app.actions.conditions import nothing
from foldlight_app.actions.registry import Menu, command
from foldlight_app.panels.compare_page import ComparePage
from foldlight_app.panels.graph_page import GraphPage
from foldlight_app.panels.kernels.pane import KernelPane
from foldlight_app.panels.lesson import LessonPanel
from foldlight_app.panels.scratchpad import Scratchpad
from foldlight_app.state.session import Session
from foldlight_app.widgets.style import magnify
from foldlight_app.window.docks import Docks
from foldlight_app.window.welcome import Welcome

# The widths of a window that has room for panels on both sides, in pixels.
_ROOM_FOR_GRAPH = 1150
_ROOM_FOR_TEXT_AND_GRAPH = 1550
_LARGEST_PANEL_SCALE = 1.4
_HORIZONTAL = Qt.Orientation.Horizontal


class Pages(QStackedWidget):
    """Shows the welcome page, the graph or a comparison, with the docks that go with it.

    A lesson and the scratchpad stand to the left of the graph, and the loops of a group below it.
    The main window owns this.
    """

    def __init__(
        self,
        session: Session,
        *,
        welcome: Welcome,
        graph: GraphPage,
        comparison: ComparePage,
        lesson: LessonPanel,
        scratchpad: Scratchpad,
        docks: Docks,
        kernels: KernelPane,
    ) -> None:
        super().__init__()
        self._session = session
        self._graph = graph
        self._comparison = comparison
        self._lesson = lesson
        self._scratchpad = scratchpad
        self._docks = docks
        self._welcome = welcome
        self._kernels = kernels
        self._is_presenting = False

        self._texts = QSplitter(Qt.Orientation.Vertical, childrenCollapsible=False)
        self._texts.addWidget(lesson)
        self._texts.addWidget(scratchpad)
        self._texts_and_graph = QSplitter(childrenCollapsible=False)
        self._texts_and_graph.addWidget(self._texts)
        self._graph_and_loops = QSplitter(Qt.Orientation.Vertical, childrenCollapsible=False)
        self._graph_and_loops.addWidget(graph)
        self._graph_and_loops.addWidget(kernels)
        self._texts_and_graph.addWidget(self._graph_and_loops)
        self._texts_and_graph.setStretchFactor(1, 1)
        self.addWidget(welcome)
        self.addWidget(self._texts_and_graph)
        self.addWidget(comparison)
        self.setMinimumSize(300, 200)  # or else the widest page would decide, even while hidden

        session.opened.connect(self.show_graph)
        scratchpad.toggled.connect(self.make_room)
        kernels.opened.connect(self._share_height)
        welcome.back_wanted.connect(self.show_graph)
        lesson.welcome_wanted.connect(self.show_welcome)
        comparison.opened.connect(self._show_comparison)
        comparison.closed.connect(self.show_graph)

    @property
    def is_comparing(self) -> bool:
        return self.currentWidget() is self._comparison

    @property
    def hides_the_model(self) -> bool:
        return (
            self._session.source is not None and self.currentWidget() is not self._texts_and_graph
        )

    def show_graph(self) -> None:
        self._comparison.leave()
        self.setCurrentWidget(self._texts_and_graph)
        self.make_room()
        source = self._session.source
        may_be_typing = source is not None and (source.edited or source.revived)
        if not may_be_typing:
            self._graph.canvas.setFocus()

    def _show_comparison(self) -> None:
        self._docks.put_away()
        self.setCurrentWidget(self._comparison)

    @command(Menu.HELP, "&Welcome Page", needs=nothing)
    def show_welcome(self) -> None:
        """Show the lessons and the examples. The open model stays open"""
        self._comparison.leave()
        self._docks.put_away()
        self.setCurrentWidget(self._welcome)

    def magnify(self, font: QFont, scale: float) -> None:
        """Set everything in large type, for a presentation. A scale of 1 undoes that."""
        self._is_presenting = scale != 1
        self._graph.magnify(font, scale)
        self._lesson.magnify(scale)
        self._docks.magnify(min(scale, _LARGEST_PANEL_SCALE))
        self._scratchpad.magnify(font, min(scale, _LARGEST_PANEL_SCALE))
        for widget in (self._kernels, self._welcome):
            magnify(widget, min(scale, _LARGEST_PANEL_SCALE))
        is_side_by_side = self._is_presenting  # in large type, half the height holds too little
        self._texts.setOrientation(_HORIZONTAL if is_side_by_side else Qt.Orientation.Vertical)
        self.make_room()

    def _share_height(self) -> None:
        height = self._graph_and_loops.height()
        loops = round(height * (0.58 if self._is_presenting else 0.45))
        self._graph_and_loops.setSizes([height - loops, loops])
        QTimer.singleShot(0, self, lambda: self._graph.canvas.reveal(self._session.selection))

    @command(Menu.GO, "Keyboard to the Graph", "Alt+0")
    def focus_graph(self) -> None:
        """Give the keyboard back to the graph"""
        self._graph.canvas.setFocus()

    def make_room(self) -> None:
        """Put the panels on one side or away, if the graph would otherwise get too little room."""
        has_text = not (self._lesson.isHidden() and self._scratchpad.isHidden())
        self._texts.setVisible(has_text)
        if self.currentWidget() is not self._texts_and_graph:
            return
        is_lesson = not self._lesson.isHidden()
        is_narrow = self.window().width() < (
            _ROOM_FOR_TEXT_AND_GRAPH if has_text else _ROOM_FOR_GRAPH
        )
        self._graph.caption.setVisible(not (is_lesson and self._is_presenting))
        if self._is_presenting or (is_lesson and is_narrow):
            self._docks.spare_room()
        else:
            self._docks.bring_back()
            self._docks.set_one_sided(is_narrow)
        if is_lesson and self._is_presenting:
            texts = self._texts.minimumSizeHint().width()
            self._texts_and_graph.setSizes([texts, self.width() - texts])
