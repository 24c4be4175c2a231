"""One panel at a time beside the graph, while the docks are put away for a lesson or a class."""

from __future__ import annotations

from typing import NamedTuple

from PySide6.QtWidgets import QTabWidget

from foldlight_app.panels.panel import Panel
from foldlight_app.panels.run import RunPanel


class _Loan(NamedTuple):
    """A panel, and the place that it must go back to."""

    panel: Panel
    home: QTabWidget
    place: int
    current: int  # the tab that was showing there


class Spotlight:
    """Borrows a panel from its dock. The Docks own it, with the tabs that it fills."""

    def __init__(self, tabs: QTabWidget) -> None:
        self._tabs = tabs
        self._loan: _Loan | None = None

    def borrow(self, panel: Panel, home: QTabWidget) -> None:
        if self._loan and self._loan.panel is panel:
            return
        self.give_back()
        self._loan = _Loan(panel, home, home.indexOf(panel), home.currentIndex())
        _set_narrow(panel, True)
        self._tabs.addTab(panel, panel.id.title)

    def give_back(self) -> None:
        loan = self._loan
        self._loan = None
        if loan:
            loan.home.insertTab(loan.place, loan.panel, loan.panel.id.title)
            loan.home.setCurrentIndex(loan.current)
            _set_narrow(loan.panel, False)


def _set_narrow(panel: Panel, is_narrow: bool) -> None:
    if isinstance(panel, RunPanel):
        panel.set_brief(is_narrow)
