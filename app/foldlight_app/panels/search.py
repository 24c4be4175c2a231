"""The search bar of the graph."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from PySide6.QtWidgets import QWidget

from foldlight_app.engine.topics import Topic
from foldlight_app.panels.find_bar import FindBar, Hit, hit_in
from foldlight_app.state.session import Session
from foldlight_app.widgets.markup import without_quotes
from foldlight_passes.data.reports import Departure
from foldlight_passes.data.view import Highlight, Role
from foldlight_viewer.queries.index import Index


class SearchBar(FindBar):
    """Finds nodes as the user types, also those that a step removed. The graph page owns it."""

    def __init__(self, session: Session, canvas: QWidget, index: Callable[[], Index]) -> None:
        """`index` gives an index of the session's present view."""
        super().__init__(session, canvas)
        self._index = index
        session.settled.connect(self._search_again)

    def _search_again(self) -> None:
        if self.isVisible():
            self.search(scroll=False)

    def search(self, scroll: bool) -> None:
        super().search(scroll)
        self._search_removed_nodes(self.query.text().strip())

    def _job(self, text: str) -> Callable[[], Sequence[Hit]]:
        index = self._index()

        def find() -> list[Hit]:
            keys = index.search(text, self.matcher)
            return [hit_in(index.view, key, partial(self._session.go_to, key)) for key in keys]

        return find

    def _mark(self, hits: Sequence[Hit], scroll: bool) -> None:
        if not hits:
            self._session.withdraw_overlay(self)
            return
        roles = {hit.key: Role.FOUND for hit in hits}
        self._session.show_overlay(self, Highlight("Search", roles))
        if scroll:
            self._session.bring_into_view([hits[0].key], gently=True)

    # Removed nodes

    def _search_removed_nodes(self, text: str) -> None:
        self._session.engine.forget(Topic.DEPARTURES)
        self._list_gone([])
        if text and self._session.status.position:
            self._session.engine.query(
                Topic.DEPARTURES,
                lambda api: api.explainer.departures(search=text),
                then=lambda departures: self._list_gone([self._hit(gone) for gone in departures]),
            )

    def _hit(self, departure: Departure) -> Hit:
        """A visit goes back to the last position at which the node was there."""
        select = partial(self._session.go_to, departure.id)
        return Hit(
            key=departure.id,
            op=departure.op,
            name=departure.name,
            remark=f"gone: {without_quotes(departure.fate)}",
            visit=partial(self._session.jump, departure.position, then=select),
            is_gone=True,
        )
