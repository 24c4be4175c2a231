"""The window as it is shown to a class: large type, and no menus or panels."""

from __future__ import annotations

from PySide6.QtCore import Qt
from PySide6.QtGui import QFont, QShortcut
from PySide6.QtWidgets import QApplication, QMainWindow, QToolBar

from foldlight_app.actions.conditions import a_step
from foldlight_app.actions.registry import Menu, command
from foldlight_app.actions.stepping import Stepping
from foldlight_app.panels.graph_page import GraphPage
from foldlight_app.panels.lesson import LessonPanel
from foldlight_app.state.session import Session
from foldlight_app.window.docks import Docks

_SCALE = 1.7


class Presentation:
    """View › Presentation, and the arrow keys while it is on. The main window owns it."""

    def __init__(
        self,
        window: QMainWindow,
        session: Session,
        *,
        docks: Docks,
        graph: GraphPage,
        lesson: LessonPanel,
        stepping: Stepping,
    ) -> None:
        self._window = window
        self._session = session
        self._docks = docks
        self._graph = graph
        self._lesson = lesson
        self._stepping = stepping
        self.is_on = False
        self._arrows = [
            # Qt ignores these while their page is hidden, as it is by a comparison.
            QShortcut(Qt.Key.Key_Left, graph, self._go_back),
            QShortcut(Qt.Key.Key_Right, graph, self._go_forward),
        ]
        for arrow in self._arrows:
            arrow.setEnabled(False)

    def _is_checked(self) -> bool:
        return self.is_on

    @command(Menu.VIEW, "&Presentation", "Shift+F5", checked=_is_checked)
    def present(self) -> None:
        """Show large type and no panels. Left and Right turn pages or step, and Escape ends it"""
        self.is_on = not self.is_on
        for bar in (self._window.menuBar(), *self._window.findChildren(QToolBar)):
            bar.setVisible(not self.is_on)
        if self.is_on:
            self._docks.put_away()
        else:
            self._docks.bring_back()
        scale = _SCALE if self.is_on else 1
        font = QFont(QApplication.font())
        font.setPointSizeF(font.pointSizeF() * scale)
        self._lesson.magnify(font, scale)
        self._graph.magnify(font, scale)
        for arrow in self._arrows:
            arrow.setEnabled(self.is_on)

    def end(self) -> None:
        if self.is_on:
            self.present()

    def _go_back(self) -> None:
        if self._lesson.isVisible():
            self._lesson.turn(-1)
        elif a_step(self._session):
            self._stepping.rewind()

    def _go_forward(self) -> None:
        if self._lesson.isVisible():
            self._lesson.turn(1)
        else:
            self._stepping.advance_or_step()
