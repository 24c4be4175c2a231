"""Where the panels are: passes and history left, answers right, runs below."""

from __future__ import annotations

from functools import partial

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QDockWidget, QMainWindow, QTabWidget, QToolButton, QWidget

from foldlight_app.actions.registry import Command, Commands, a_model
from foldlight_app.panels.blockers import BlockersPanel
from foldlight_app.panels.history import HistoryPanel
from foldlight_app.panels.inspector import InspectorPanel
from foldlight_app.panels.options import OptionsPanel
from foldlight_app.panels.outline import OutlinePanel
from foldlight_app.panels.passes import PassesPanel
from foldlight_app.panels.problems import ProblemsPanel
from foldlight_app.panels.profile import ProfilePanel
from foldlight_app.panels.run import RunPanel
from foldlight_app.panels.tensor import TensorPanel
from foldlight_app.panels.trend import TrendPanel
from foldlight_app.panels.why import WhyPanel
from foldlight_app.state.session import Session
from foldlight_app.widgets.common import Panel

_Area = Qt.DockWidgetArea


class Docks:
    def __init__(self, window: QMainWindow, session: Session) -> None:
        self._window, self._session = window, session
        self.passes, self.options, self.outline = (
            PassesPanel(session),
            OptionsPanel(session),
            OutlinePanel(session),
        )
        self.history, self.inspector = HistoryPanel(session), InspectorPanel(session)
        self.why, self.blockers = WhyPanel(session), BlockersPanel(session)
        self.run, self.tensor, self.profile = (
            RunPanel(session),
            TensorPanel(session),
            ProfilePanel(session),
        )
        self.trend, self.problems = TrendPanel(session), ProblemsPanel(session)
        self._homes: dict[str, tuple[QDockWidget, QTabWidget, Panel]] = {}
        self._away: list[QDockWidget] | None = None
        left = self._dock(_Area.LeftDockWidgetArea, self.passes, self.options, self.outline)
        history = self._dock(_Area.LeftDockWidgetArea, self.history)
        right = self._dock(_Area.RightDockWidgetArea, self.inspector, self.why, self.blockers)
        self._below = self._dock(
            _Area.BottomDockWidgetArea,
            self.run,
            self.tensor,
            self.profile,
            self.trend,
            self.problems,
        )
        self._docks = [left, history, right, self._below]
        window.setCorner(Qt.Corner.BottomLeftCorner, _Area.LeftDockWidgetArea)
        self.sized = False  # by the user, or once by us
        self._below.hide()
        self.run.profiled.connect(self.profile.fill)
        self.profile.wanted.connect(self.run.profile)
        session.opened.connect(self._close_below)
        session.wanted.connect(self.show)
        session.selected.connect(self._offer_data)
        self._one_sided = False

    def _dock(self, area: Qt.DockWidgetArea, *panels: Panel) -> QDockWidget:
        dock, tabs = QDockWidget(panels[0].title), QTabWidget()
        dock.setObjectName(panels[0].title)
        dock.setTitleBarWidget(QWidget())  # the tabs are its title
        dock.setWidget(tabs)
        close = QToolButton(autoRaise=True)
        close.setText("×")
        close.setAccessibleName("Close the panel")
        close.setToolTip("Close. View › Panels opens it again.")
        close.clicked.connect(dock.hide)
        tabs.setCornerWidget(close)
        for panel in panels:
            tabs.addTab(panel, panel.title)
            self._homes[panel.title] = dock, tabs, panel
        self._window.addDockWidget(area, dock)
        return dock

    def add_menu(self, commands: Commands) -> None:
        for number, title in enumerate(self._homes, 1):
            keys = (f"Alt+{number}",) if number < 10 else ()
            commands.add(
                f"panel {title}",
                Command("View/Panels", title, keys, a_model, "", None),
                partial(self.show, title),
            )

    def show(self, title: str) -> None:
        dock, tabs, panel = self._homes[title]
        tabs.setCurrentWidget(panel)
        if self._away is None:
            dock.show()
        elif dock not in self._away:
            self._away.append(dock)

    def make_room(self, crowded: bool) -> None:
        """Beside a lesson or a scratchpad a small window has one side: the right joins History."""
        if crowded == self._one_sided:
            return
        self._one_sided, right = crowded, self._docks[2]
        dock = self._docks[1] if crowded else right
        tabs = dock.widget()
        assert isinstance(tabs, QTabWidget)
        for panel in (self.inspector, self.why, self.blockers):
            tabs.addTab(panel, panel.title)
            self._homes[panel.title] = dock, tabs, panel
        right.setVisible(not crowded)
        QTimer.singleShot(0, right, self._resize)

    def _close_below(self) -> None:
        if self._session.source and not self._session.source.edited:
            self._below.hide()
            self._away = self._away and [dock for dock in self._away if dock is not self._below]

    def _offer_data(self) -> None:
        """Once the panels below are open, a click on an edge or a weight shows its data there."""
        session = self._session
        if not session.selection or session.settling.isActive():
            return
        if self._one_sided and self.history.isVisible():
            self.show(self.inspector.title)
        if self._below.isVisible() and session.selection[0] in session.view.values:
            self.show(self.tensor.title)

    def put_away(self) -> None:
        if self._away is None:
            self._away = [dock for dock in self._docks if not dock.isHidden()]
        for dock in self._docks:
            dock.hide()

    def bring_back(self) -> None:
        for dock in self._away or ():
            dock.show()
        self._away = None
        if not self.sized:
            self._resize()

    def _resize(self) -> None:
        self.sized, (left, history, right, _) = True, self._docks
        self._window.resizeDocks([left, right], [305, 330], Qt.Orientation.Horizontal)
        self._window.resizeDocks(
            [left, history], [330, self._window.height() - 410], Qt.Orientation.Vertical
        )
