"""The base class of the docked panels."""

from __future__ import annotations

from typing import ClassVar

from PySide6.QtCore import QSize
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QWidget

from foldlight_app.state.panel_ids import PanelId
from foldlight_app.state.session import Session


class Panel(QWidget):
    """A widget that shows answers of the engine. The window's Docks own the panels.

    A subclass sets `id` and sends its queries in `refresh`. That is called only while the panel is
    visible and the model has settled, so a hidden panel costs nothing.
    """

    id: ClassVar[PanelId]

    def __init__(self, session: Session, follows_selection: bool = False) -> None:
        super().__init__()
        self.session = session
        self.engine = session.engine
        self._is_stale = True
        session.settled.connect(self.invalidate)
        if follows_selection:
            session.selected.connect(self.invalidate)

    def refresh(self) -> None:
        """Ask again for what the panel shows."""

    def invalidate(self) -> None:
        """Have `refresh` called as soon as it is worth it."""
        self._is_stale = True
        self._catch_up()

    def _catch_up(self) -> None:
        is_settled = self.session.source is not None and not self.session.settling.isActive()
        if self._is_stale and is_settled and self.isVisible():
            self._is_stale = False
            self.refresh()

    def showEvent(self, event: QShowEvent) -> None:
        self._catch_up()

    def sizeHint(self) -> QSize:
        return QSize(270, 210)
