"""The keys of a clicker: they turn a lesson's pages, or else step through a presentation."""

from __future__ import annotations

from PySide6.QtCore import Qt
from PySide6.QtGui import QShortcut
from PySide6.QtWidgets import QWidget

from foldlight_app.actions.conditions import a_lesson, a_sound_model, a_step
from foldlight_app.actions.stepping import Stepping
from foldlight_app.engine.topics import Topic
from foldlight_app.state.session import Session
from foldlight_app.window.stage import Stage
from foldlight_passes.data.reports import Preview

_Key = Qt.Key


class Paging:
    """Left, Right, Page Up and Page Down. The main window owns it."""

    def __init__(self, session: Session, stage: Stage, stepping: Stepping) -> None:
        self._session = session
        self._stage = stage
        self._lesson = stage.lesson
        self._stepping = stepping
        self._is_presenting = False
        self._has_previewed = False
        # Qt ignores all of these while their page is hidden, as it is by a comparison.
        graph = stage.graph
        self._page_keys = self._pair(graph, _Key.Key_PageUp, _Key.Key_PageDown)
        self._arrows = self._pair(graph, _Key.Key_Left, _Key.Key_Right)
        # Outside a presentation, the panels keep their arrow keys.
        self._local_arrows: list[QShortcut] = []
        for widget in (graph.canvas, self._lesson):
            self._local_arrows += self._pair(widget, _Key.Key_Left, _Key.Key_Right)
        for arrow in self._local_arrows:
            arrow.setContext(Qt.ShortcutContext.WidgetWithChildrenShortcut)
        self._enable_keys()
        session.opened.connect(self._enable_keys)
        session.changed.connect(self._forget_preview)

    def _pair(self, parent: QWidget, back: Qt.Key, forward: Qt.Key) -> list[QShortcut]:
        return [QShortcut(back, parent, self._go_back), QShortcut(forward, parent, self._go_on)]

    def set_presenting(self, is_presenting: bool) -> None:
        self._is_presenting = is_presenting
        self._enable_keys()
        if a_lesson(self._session):
            self._stage.arrange()
        else:
            self._session.bring_into_view(self._session.selection or self._session.highlight.focus)

    def _enable_keys(self) -> None:
        is_lesson = a_lesson(self._session)
        for key in self._page_keys:
            key.setEnabled(is_lesson or self._is_presenting)
        for key in self._arrows:
            key.setEnabled(self._is_presenting)
        for key in self._local_arrows:
            key.setEnabled(is_lesson and not self._is_presenting)

    def _go_back(self) -> None:
        if a_lesson(self._session):
            self._lesson.turn(-1)
        elif self._has_previewed:
            self._forget_preview()
            self._session.withdraw_overlay(self)
            self._session.set_caption("")
        elif a_step(self._session):
            self._stepping.rewind()

    def _go_on(self) -> None:
        if a_lesson(self._session):
            self._lesson.read_on()
        elif self._has_previewed:
            self._forget_preview()
            self._stepping.advance_or_step()
        elif a_sound_model(self._session):
            self._has_previewed = True
            self._session.engine.query(
                Topic.NEXT_STEP,
                lambda api: api.presenter.preview_next(pass_name=self._session.chosen_pass),
                then=self._show_preview,
            )

    def _forget_preview(self) -> None:
        self._has_previewed = False
        self._session.engine.forget(Topic.NEXT_STEP)

    def _show_preview(self, preview: Preview) -> None:
        session = self._session
        if not preview.count:
            self._has_previewed = False
            session.set_caption("There is no further step.")
            return
        session.show_overlay(self, preview.highlight)
        session.set_caption(f"Next: {preview.next}.", "Press Right to apply it.", preview.mentions)
        session.bring_into_view(preview.highlight.focus)
