"""Shows what the page of a lesson talks about."""

from __future__ import annotations

from dataclasses import dataclass

from foldlight_app.panels.graph_page import GraphPage
from foldlight_app.panels.kernels.pane import KernelPane, Part
from foldlight_app.panels.lesson import LessonPanel
from foldlight_app.panels.scratchpad import Scratchpad
from foldlight_app.state.panel_ids import PanelId
from foldlight_app.state.session import Session
from foldlight_app.window.docks import Docks
from foldlight_passes.data.lessons import Exhibit, LessonPage

_PANELS = {
    Exhibit.INSPECTOR: PanelId.INSPECTOR,
    Exhibit.WHY: PanelId.WHY,
    Exhibit.WHY_RUNTIME: PanelId.WHY,
    Exhibit.RUN: PanelId.RUN,
    Exhibit.PASSES: PanelId.PASSES,
    Exhibit.HISTORY: PanelId.HISTORY,
    Exhibit.BLOCKERS: PanelId.BLOCKERS,
}


@dataclass(eq=False)
class Stage:
    """Sets the window up for each page that is turned to. The main window owns it."""

    session: Session
    lesson: LessonPanel
    graph: GraphPage
    docks: Docks
    kernels: KernelPane
    scratchpad: Scratchpad
    _has_opened_text: bool = False  # so it is ours to close; the user's own choice stays

    def show_page(self) -> None:
        page = self.lesson.shown
        if page is None:
            return
        self._mark(page)
        self.docks.end_spotlight()
        self.kernels.dismiss()
        self._show_text(page.exhibit is Exhibit.TEXT)
        self._start(page.exhibit)
        self.arrange()

    def arrange(self) -> None:
        """Open the page's panel, and aim the graph. It is needed again when the type changes."""
        page = self.lesson.shown
        if page and page.exhibit in _PANELS:
            self.session.show_panel(_PANELS[page.exhibit])
        self.graph.show_afresh(self.session.selection)

    def _mark(self, page: LessonPage) -> None:
        session = self.session
        session.withdraw_overlay(self)
        session.choose_pass(page.preview or None)
        if page.highlight:
            session.show_overlay(self, page.highlight)
        if page.node:
            session.go_to(page.node)
        else:
            session.select([])

    def _show_text(self, is_wanted: bool) -> None:
        is_shown = not self.scratchpad.isHidden()
        if is_wanted != is_shown and (is_wanted or self._has_opened_text):
            self.scratchpad.toggle()
        self._has_opened_text = is_wanted

    def _start(self, exhibit: Exhibit) -> None:
        """Ask the question or make the measurement that the page is about."""
        why = self.docks.why
        (why.by_runtime if exhibit is Exhibit.WHY_RUNTIME else why.by_foldlight).setChecked(True)
        match exhibit:
            case Exhibit.RUN:
                self.docks.run.check()
            case Exhibit.LOOPS:
                self.kernels.open(Part.LOOPS)
            case Exhibit.SPEED if self.kernels.speed.run:
                self.kernels.open(Part.SPEED)  # the page before has measured it
            case Exhibit.SPEED:
                self.kernels.measure()
            case Exhibit.GROUPS:
                self.kernels.measure_all()
