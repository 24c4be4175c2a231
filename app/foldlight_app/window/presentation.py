"""The window as it is shown to a class: full screen, with large type and no menus."""

from __future__ import annotations

from PySide6.QtCore import Qt
from PySide6.QtGui import QFont
from PySide6.QtWidgets import QApplication, QMainWindow, QToolBar

from foldlight_app.actions.conditions import nothing
from foldlight_app.actions.registry import Menu, command
from foldlight_app.window.pages import Pages
from foldlight_app.window.paging import Paging

_SCALE = 1.6


class Presentation:
    """View › Presentation. The main window owns it."""

    def __init__(self, window: QMainWindow, pages: Pages, paging: Paging) -> None:
        self._window = window
        self._pages = pages
        self._paging = paging
        self.is_on = False

    def _is_checked(self) -> bool:
        return self.is_on

    @command(Menu.VIEW, "&Presentation", "Shift+F5", needs=nothing, checked=_is_checked)
    def present(self) -> None:
        """Fill the screen with large type. Left and Right turn pages or step, and Escape ends it"""
        window = self._window
        self.is_on = not self.is_on
        for bar in (window.menuBar(), *window.findChildren(QToolBar)):
            bar.setVisible(not self.is_on)
        full_screen = Qt.WindowState.WindowFullScreen
        state = window.windowState()
        window.setWindowState(state | full_screen if self.is_on else state & ~full_screen)
        scale = _SCALE if self.is_on else 1
        font = QFont(QApplication.font())
        font.setPointSizeF(font.pointSizeF() * scale)
        self._pages.magnify(font, scale)
        self._paging.set_presenting(self.is_on)

    def end(self) -> None:
        if self.is_on:
            self.present()
