"""The middle of the window."""

from __future__ import annotations

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QSplitter, QStackedWidget

from foldlight_app.actions.registry import Menu, command
from foldlight_app.panels.compare_page import ComparePage
from foldlight_app.panels.graph_page import GraphPage
from foldlight_app.panels.lesson import LessonPanel
from foldlight_app.panels.scratchpad import Scratchpad
from foldlight_app.state.session import Session
from foldlight_app.window.docks import Docks
from foldlight_app.window.presentation import Presentation
from foldlight_app.window.welcome import Welcome

# The widths of a window that has room for panels on both sides, in pixels.
_ROOM_FOR_GRAPH = 1150
_ROOM_FOR_TEXT_AND_GRAPH = 1550


class Pages(QStackedWidget):
    """Shows the welcome page, the graph or a comparison, with the docks that go with it.

    A lesson and the scratchpad stand to the left of the graph. The main window owns this.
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
        presentation: Presentation,
    ) -> None:
        super().__init__()
        self._session = session
        self._graph = graph
        self._comparison = comparison
        self._lesson = lesson
        self._scratchpad = scratchpad
        self._docks = docks
        self._presentation = presentation

        self._texts = QSplitter(Qt.Orientation.Vertical, childrenCollapsible=False)
        self._texts.addWidget(lesson)
        self._texts.addWidget(scratchpad)
        self._texts_and_graph = QSplitter(childrenCollapsible=False)
        self._texts_and_graph.addWidget(self._texts)
        self._texts_and_graph.addWidget(graph)
        self._texts_and_graph.setStretchFactor(1, 1)
        self.addWidget(welcome)
        self.addWidget(self._texts_and_graph)
        self.addWidget(comparison)
        self.setMinimumSize(300, 200)  # or else the widest page would decide, even while hidden

        session.opened.connect(self.show_graph)
        scratchpad.toggled.connect(self.make_room)
        comparison.opened.connect(self._show_comparison)
        comparison.closed.connect(self.show_graph)

    @property
    def is_comparing(self) -> bool:
        return self.currentWidget() is self._comparison

    def show_graph(self) -> None:
        self._comparison.leave()
        self.setCurrentWidget(self._texts_and_graph)
        if not self._presentation.is_on:
            self._docks.bring_back()
        self.make_room()
        source = self._session.source
        may_be_typing = source is not None and (source.edited or source.revived)
        if not may_be_typing:
            self._graph.canvas.setFocus()

    def _show_comparison(self) -> None:
        self._docks.put_away()
        self.setCurrentWidget(self._comparison)

    @command(Menu.GO, "Keyboard to the Graph", "Alt+0")
    def focus_graph(self) -> None:
        """Give the keyboard back to the graph"""
        self._graph.canvas.setFocus()

    def make_room(self) -> None:
        """Put all panels on one side, if the graph would otherwise get too little of the window."""
        has_text = not (self._lesson.isHidden() and self._scratchpad.isHidden())
        self._texts.setVisible(has_text)
        if self.currentWidget() is self._texts_and_graph and not self._presentation.is_on:
            needed = _ROOM_FOR_TEXT_AND_GRAPH if has_text else _ROOM_FOR_GRAPH
            self._docks.set_one_sided(self.window().width() < needed)
