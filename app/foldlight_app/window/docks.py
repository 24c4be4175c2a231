"""Where the panels are: passes and history on the left, answers on the right, runs below."""

from __future__ import annotations

from functools import partial

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QDockWidget, QMainWindow, QTabWidget, QToolButton, QWidget

from foldlight_app.actions.registry import Command, Commands, Menu
from foldlight_app.panels.blockers import BlockersPanel
from foldlight_app.panels.history import HistoryPanel
from foldlight_app.panels.inspector import InspectorPanel
from foldlight_app.panels.options import OptionsPanel
from foldlight_app.panels.outline import OutlinePanel
from foldlight_app.panels.panel import Panel
from foldlight_app.panels.passes import PassesPanel
from foldlight_app.panels.problems import ProblemsPanel
from foldlight_app.panels.profile import ProfilePanel
from foldlight_app.panels.run import RunPanel
from foldlight_app.panels.tensor import TensorPanel
from foldlight_app.panels.trend import TrendPanel
from foldlight_app.panels.why import WhyPanel
from foldlight_app.state.panel_ids import PanelId
from foldlight_app.state.session import Session
from foldlight_app.state.traffic import TrafficLog
from foldlight_app.widgets.style import magnify
from foldlight_app.window.spotlight import Spotlight

_Area = Qt.DockWidgetArea
_SIDE_SHARE = 0.19  # of the window's width, so that two sides leave most of it to the graph
_SIDE_WIDTHS = (250, 320)  # the least and the most that a side gets by default
_PASSES_HEIGHT = 330
_SPOTLIGHT_WIDTH = 270


class _Dock(QDockWidget):
    """A place at the edge of the window, with a tab for each of its panels."""

    def __init__(self, saved_name: str) -> None:
        """The layout in users' settings refers to `saved_name`, so that must never change."""
        super().__init__(saved_name)
        self.setObjectName(saved_name)
        self.setTitleBarWidget(QWidget())  # the tabs are its title
        self.tabs = QTabWidget()
        self.tabs.setMinimumSize(180, 80)  # so that no panel pushes the window off a small screen
        self.setWidget(self.tabs)
        close = QToolButton(autoRaise=True)
        close.setText("×")
        close.setAccessibleName("Close the panel")
        close.setToolTip("Close. View › Panels opens it again.")
        close.clicked.connect(self.hide)
        self.tabs.setCornerWidget(close)


class Docks:
    """All the panels, in four docks. The main window owns it."""

    def __init__(self, window: QMainWindow, session: Session) -> None:
        self._window = window
        self._session = session
        self.passes = PassesPanel(session)
        self.options = OptionsPanel(session)
        self.outline = OutlinePanel(session)
        traffic = TrafficLog(session)
        self.history = HistoryPanel(session, traffic)
        self.inspector = InspectorPanel(session)
        self.why = WhyPanel(session)
        self.blockers = BlockersPanel(session)
        self.run = RunPanel(session)
        self.tensor = TensorPanel(session)
        self.profile = ProfilePanel(session)
        self.trend = TrendPanel(session, traffic)
        self.problems = ProblemsPanel(session)

        self._panels: dict[PanelId, Panel] = {}
        self._dock_of: dict[PanelId, _Dock] = {}
        self._upper_left = self._add_dock("Passes", _Area.LeftDockWidgetArea)
        self._lower_left = self._add_dock("History", _Area.LeftDockWidgetArea)
        self._right = self._add_dock("Inspector", _Area.RightDockWidgetArea)
        self._below = self._add_dock("Run", _Area.BottomDockWidgetArea)
        self._docks = [self._upper_left, self._lower_left, self._right, self._below]
        self._right_panels = [self.inspector, self.why, self.blockers]
        self._place(self._upper_left, self.passes, self.options)
        self._place(self._lower_left, self.history)
        self._place(self._right, *self._right_panels)
        below = [self.run, self.outline, self.tensor, self.profile, self.trend, self.problems]
        self._place(self._below, *below)
        window.setCorner(Qt.Corner.BottomLeftCorner, _Area.LeftDockWidgetArea)
        self._below.hide()
        self._lit = self._add_dock("Spotlight", _Area.RightDockWidgetArea)
        self._lit.hide()
        self._spotlight = Spotlight(self._lit.tabs)
        self._is_sparing = False  # see `spare_room`
        self._scale = 1.0

        self.is_sized = False  # by a saved layout, or once by us
        self._is_one_sided = False
        self._put_away: set[_Dock] | None = None  # while all are hidden: those to show again

        self.run.profiled.connect(self.profile.show_result)
        self.profile.run_wanted.connect(self.run.profile)
        session.opened.connect(self._close_below)
        session.panel_wanted.connect(self._show)
        session.selected.connect(self._follow_selection)

    def _add_dock(self, saved_name: str, area: Qt.DockWidgetArea) -> _Dock:
        dock = _Dock(saved_name)
        self._window.addDockWidget(area, dock)
        return dock

    def _place(self, dock: _Dock, *panels: Panel) -> None:
        for panel in panels:
            dock.tabs.addTab(panel, panel.id.title)
            self._panels[panel.id] = panel
            self._dock_of[panel.id] = dock

    def add_menu(self, commands: Commands) -> None:
        """Fill View › Panels. The first nine panels get Alt+1 to Alt+9."""
        for number, panel in enumerate(PanelId, 1):
            keys = [f"Alt+{number}"] if number <= 9 else []
            commands.add(Command(Menu.PANELS, panel.title, keys), partial(self._enter, panel))

    def _enter(self, panel: PanelId) -> None:
        self._show(panel)
        self._panels[panel].take_keyboard()

    def _show(self, panel: PanelId) -> None:
        dock = self._dock_of[panel]
        if self._is_sparing and (
            dock is not self._below or (self._scale > 1 and panel is PanelId.RUN)
        ):
            self._light(panel)
            return
        if self._is_sparing:
            dock.show()  # those below are too wide for the side
        dock.tabs.setCurrentWidget(self._panels[panel])
        self._set_open(dock, True)

    def _light(self, panel: PanelId) -> None:
        self._spotlight.borrow(self._panels[panel], home=self._dock_of[panel].tabs)
        if self._lit.isHidden():
            self._lit.show()
            width = round(_SPOTLIGHT_WIDTH * min(self._scale, 1.35))
            self._window.resizeDocks([self._lit], [width], Qt.Orientation.Horizontal)

    def _set_open(self, dock: _Dock, is_open: bool) -> None:
        """While the docks are put away, this takes effect when they are brought back."""
        if self._put_away is None:
            dock.setVisible(is_open)
        elif is_open:
            self._put_away.add(dock)
        else:
            self._put_away.discard(dock)

    def _close_below(self) -> None:
        source = self._session.source
        if source and not source.edited:
            self._set_open(self._below, False)

    def _follow_selection(self) -> None:
        """Bring up the panels that describe what the user clicked, in docks that are open."""
        session = self._session
        if not (session.selection or session.module) or session.settling.isActive():
            return
        if self._is_one_sided and self.history.isVisible() and not self._is_sparing:
            self._show(PanelId.INSPECTOR)
        is_value = bool(session.selection) and session.selection[0] in session.view.values
        if self._below.isVisible() and is_value:
            self._show(PanelId.TENSOR)

    def set_one_sided(self, is_one_sided: bool) -> None:
        """Save width by moving the panels on the right in with History, or move them back."""
        if is_one_sided == self._is_one_sided:
            return
        self._is_one_sided = is_one_sided
        self.end_spotlight()
        self._place(self._lower_left if is_one_sided else self._right, *self._right_panels)
        self._set_open(self._right, not is_one_sided)
        QTimer.singleShot(0, self._right, self._set_default_sizes)

    def put_away(self) -> None:
        """Hide all docks, until `bring_back` shows those that were open."""
        if self._put_away is None:
            self._put_away = {dock for dock in self._docks if not dock.isHidden()}
        self._is_sparing = False
        self.end_spotlight()
        for dock in self._docks:
            dock.hide()

    def spare_room(self) -> None:
        """Put the docks away, but still show each panel that is asked for, one at a time."""
        if not self._is_sparing:
            self.put_away()
            self._is_sparing = True

    def end_spotlight(self) -> None:
        """Close what has been opened since `spare_room`."""
        self._lit.hide()
        self._spotlight.give_back()
        if self._is_sparing:
            self._below.hide()

    def magnify(self, scale: float) -> None:
        self._scale = scale
        self.end_spotlight()
        magnify(self._lit, scale)
        magnify(self._below, scale)

    def bring_back(self) -> None:
        if self._put_away is None:
            return
        self.end_spotlight()
        self._is_sparing = False
        for dock in self._put_away:
            dock.show()
        self._put_away = None
        if not self.is_sized:
            self._set_default_sizes()

    def _set_default_sizes(self) -> None:
        self.is_sized = True
        window = self._window
        least, most = _SIDE_WIDTHS
        width = min(max(least, round(window.width() * _SIDE_SHARE)), most)
        if self._is_one_sided:
            width = min(most, window.width() // 3)  # it has more tabs
        sides = [self._upper_left, self._right]
        window.resizeDocks(sides, [width, width], Qt.Orientation.Horizontal)
        height = window.height() - 80  # less the bars
        upper = min(_PASSES_HEIGHT, height // 2)
        heights = [upper, height - upper]
        window.resizeDocks([self._upper_left, self._lower_left], heights, Qt.Orientation.Vertical)
