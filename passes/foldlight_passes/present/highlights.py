"""What to mark in the picture before and after some steps."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from foldlight_passes.data.view import (
    Highlight,
    Region,
    Role,
)
from foldlight_passes.model.graph import ENTRY, EXIT, Node, Value
from foldlight_passes.rewrite.record import Record
from foldlight_passes.rules.fold_constants import fold


def _original(item: Node | Value | None, last_id: int) -> Node | Value | None:
    """The item; or, if it was moved out of a branch since `last_id`, what it is a copy of."""
    while isinstance(item, Node) and item.id > last_id:
        copy = item.graph.owner if item.kind == ENTRY else item
        source = copy.template if copy else None
        if source is None or source.graph.function != item.graph.function:
            return None
        item = source.body(item.graph.slot).entry if item.kind == ENTRY else source
    return item if item and item.id <= last_id else None


def preview_highlight(title: str, records: Sequence[Record], last_id: int) -> Highlight:
    """Of rewrites that were tried and undone; what they made themselves is not there to show."""
    roles: dict[int, Role] = {}
    regions = []

    def present(items: Iterable[Node | Value]) -> list[Node | Value]:
        return [found for item in items if (found := _original(item, last_id))]

    for record in records:
        matched = present(record.matched)
        for node in record.removed:
            if node.id <= last_id:
                roles.setdefault(
                    node.id, Role.FOLDABLE if record.step.name == fold.name else Role.DEAD
                )
        marked = any(mark.role != Role.TAKEN for mark in record.marks[:1])
        roles.update((node.id, Role.MATCH) for node in ([] if marked else matched))
        for mark in record.marks:
            ids = tuple(item.id for item in present(mark.items))
            roles.update((key, mark.role) for key in ids if roles.get(key) != Role.FRONTIER)
            regions += [Region(mark.label, ids)] if mark.label else []
        if not record.matched:
            roles.update((old.id, Role.MATCH) for old, _ in record.replaced if old.id <= last_id)
    first = [node.id for record in records[:1] for node in record.matched[-1:]]
    return Highlight(title, roles, tuple(regions), tuple(first))


def result_highlight(title: str, records: Sequence[Record]) -> Highlight:
    """What these applied rewrites made, as far as it is still there."""
    roles: dict[int, Role] = {}
    focus: list[int] = []
    for record in records:
        made, users = record.entry.made, []
        for _, new in record.replaced:
            users += [user.id for user in new.users() if user.kind != EXIT]
        added = [n.id for top in record.added if top.alive for n in (top, *top.nested())]
        if made == Role.FOLDED:
            roles.update((value.id, made) for value in record.constants if value.alive)
        elif not added:
            roles.update((key, Role.REWIRED) for key in users if key not in roles)
        roles.update(dict.fromkeys(added, Role.NEW if made == Role.FOLDED else made))
        focus = focus or added or users
    return Highlight(title, roles, (), tuple(focus))
