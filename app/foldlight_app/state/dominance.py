"""Adds the selected node's post-dominator to the preview of groups."""

from __future__ import annotations

from dataclasses import replace

from PySide6.QtCore import QObject

from foldlight_app.engine.topics import Topic
from foldlight_app.state.session import Session
from foldlight_passes.data.view import Dominance


class DominanceFollower(QObject):
    """Keeps the dominance of the highlight in step with the selection. The session owns it."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._session = session
        session.selected.connect(self._follow)
        session.highlighted.connect(self._follow)

    def _subject(self) -> int:
        """Give the one selected node, if the highlight shows its kind; or else 0."""
        selection = self._session.selection
        if len(selection) == 1 and selection[0] in self._session.highlight.kinds:
            return selection[0]
        return 0

    def _follow(self) -> None:
        node = self._subject()
        shown = self._session.highlight.dominance
        if shown and shown.node != node:
            self._show(None)  # which comes back here
        elif node and not shown:
            self._session.engine.query(
                Topic.DOMINANCE, lambda api: api.presenter.dominance(node=node), then=self._answered
            )

    def _answered(self, dominance: Dominance) -> None:
        if dominance.node == self._subject():
            self._show(dominance)

    def _show(self, dominance: Dominance | None) -> None:
        session = self._session
        session.show_overlay(session.overlay_owner, replace(session.highlight, dominance=dominance))
