"""The window as it is shown to a class: full screen, with large type and no menus."""

from __future__ import annotations

from collections.abc import Sequence

from PySide6.QtCore import Qt
from PySide6.QtGui import QFont
from PySide6.QtWidgets import QApplication, QMainWindow, QToolBar, QWidget

from foldlight_app.actions.conditions import nothing
from foldlight_app.actions.registry import Menu, command
from foldlight_app.widgets.style import magnify
from foldlight_app.window.model_size import ModelSize
from foldlight_app.window.pages import Pages
from foldlight_app.window.paging import Paging

_SCALE = 1.6
_BAR_SCALE = 1.3


class Presentation:
    """View › Presentation. The main window owns it."""

    def __init__(
        self, window: QMainWindow, pages: Pages, paging: Paging, bars: Sequence[QWidget]
    ) -> None:
        """`bars` are those that may appear above the pages."""
        self._bars = bars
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
        for each in self._bars:
            magnify(each, min(scale, _BAR_SCALE))
        for size in window.findChildren(ModelSize):
            size.setVisible(not self.is_on)
        self._paging.set_presenting(self.is_on)

    def end(self) -> None:
        if self.is_on:
            self.present()
