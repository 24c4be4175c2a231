"""The base class of the docked panels."""

from __future__ import annotations

from typing import ClassVar

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QScrollArea, QWidget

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

    def take_keyboard(self) -> None:
        """Focus the control that had the keyboard last, or else the first that can take it."""
        controls = [
            child
            for child in self.findChildren(QWidget)
            if child.focusPolicy() & Qt.FocusPolicy.TabFocus
            and child.isVisible()
            and child.isEnabled()
            and not isinstance(child, QScrollArea)  # it only holds controls
        ]
        target = controls[0] if controls else self
        last = self.focusWidget()
        if last is not None and last in controls:
            target = last
        target.setFocus(Qt.FocusReason.ShortcutFocusReason)

    def showEvent(self, event: QShowEvent) -> None:
        self._catch_up()

    def sizeHint(self) -> QSize:
        return QSize(270, 210)
