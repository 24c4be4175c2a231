"""The search bar of a comparison."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from foldlight_app.panels.compare_pane import Pane
from foldlight_app.panels.find_bar import FindBar, Hit, hit_in
from foldlight_app.state.session import Session


class CompareSearch(FindBar):
    """Searches both graphs, and lists two twins once. The compare page owns it."""

    def __init__(
        self, session: Session, left: Pane, right: Pane, visit: Callable[[Pane, int], None]
    ) -> None:
        super().__init__(session, left.canvas)
        self._left = left
        self._right = right
        self._visit_in = visit

    def _job(self, text: str) -> Callable[[], Sequence[Hit]]:
        left = self._left.canvas.index
        right = self._right.canvas.index
        twins = self._left.side.twins
        twins_of_right = self._right.side.twins

        def find() -> list[Hit]:
            if not left.view.graphs:
                return []  # the graphs are not drawn yet
            hits = []
            on_left = left.search(text, self.matcher)
            for key in on_left:
                hit = hit_in(left.view, key, partial(self._visit_in, self._left, key))
                is_alone = key in left.view.nodes and key not in twins
                hits.append(hit._replace(remark="only on the left") if is_alone else hit)
            listed = {twins[key] for key in on_left if key in twins}
            inputs = {left.view.name_of(key) for key in on_left if key in left.view.values}
            for key in right.search(text, self.matcher):
                hit = hit_in(right.view, key, partial(self._visit_in, self._right, key))
                if key in listed or (key in right.view.values and hit.name in inputs):
                    continue
                remark = hit.remark if key in twins_of_right else "only on the right"
                hits.append(hit._replace(remark=remark, is_on_right=True))
            return hits

        return find

    def _mark(self, hits: Sequence[Hit], scroll: bool) -> None:
        on_left = [hit.key for hit in hits if not hit.is_on_right]
        on_right = [hit.key for hit in hits if hit.is_on_right]
        self._left.mark_found(on_left + _twins(self._right, on_right))
        self._right.mark_found(on_right + _twins(self._left, on_left))


def _twins(pane: Pane, keys: Sequence[int]) -> list[int]:
    return [pane.side.twins[key] for key in keys if key in pane.side.twins]
