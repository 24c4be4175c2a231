"""What to mark in the picture before and after some steps."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from foldlight_passes.data.steps import HandEdit
from foldlight_passes.data.view import Highlight, Region, Role, Upcoming
from foldlight_passes.model.graph import ENTRY, EXIT, Node, Value
from foldlight_passes.rewrite.record import Record
from foldlight_passes.rules.fold_constants import fold

_MOST_IN_FOCUS = 12  # a hand edit of more nodes has no one place to show


def preview_highlight(title: str, records: Sequence[Record], last_id: int) -> Highlight:
    """Mark what some rewrites would change, in the model as it was before them.

    `last_id` is the highest id of that model. What the rewrites made themselves is not in it.
    """
    roles: dict[int, Role] = {}
    regions = []
    for record in records:
        removed_role = Role.FOLDABLE if record.step.name == fold.name else Role.DEAD
        for node in record.removed:
            if node.id <= last_id:
                roles.setdefault(node.id, removed_role)
        roles.update(dict.fromkeys(_matched_ids(record, last_id), Role.MATCH))
        for mark in record.marks:
            ids = _ids_before(mark.items, last_id)
            for key in ids:
                if roles.get(key) != Role.FRONTIER:
                    roles[key] = mark.role
            if mark.label:
                regions.append(Region(mark.label, ids, _inner_values(mark.items, last_id)))
    roles.update(branch_roles(records, last_id))
    focus: tuple[int, ...] = ()
    if records and records[0].matched:
        focus = (records[0].matched[-1].id,)
    return Highlight(title, roles, tuple(regions), focus)


def edit_highlight(title: str, records: Sequence[Record], last_id: int) -> Highlight:
    """Mark what some hand edits would change and remove, in the model as it was before them."""
    roles: dict[int, Role] = {}
    for record in records:
        roles.update({node.id: Role.REWIRED for node in record.rewired if node.kind != EXIT})
        roles.update({node.id: Role.MATCH for node in record.edited})
        roles.update({node.id: Role.DEAD for node in record.removed})
        replaced = (old.producer for old, new in record.replaced if new.producer in record.added)
        roles.update({node.id: Role.MATCH for node in replaced if node})
    return Highlight(title, {key: role for key, role in roles.items() if key <= last_id})


def upcoming_of(record: Record) -> Upcoming:
    """Single out a rewrite that was tried on the model as it is."""
    # A rule for constants matches no node, so the readers of those stand for it.
    nodes = record.matched[::-1] or [node for node in record.rewired if node.kind != EXIT]
    root_graph = nodes[0].graph if nodes else None
    behind = [node for node in record.removed if node.graph is root_graph]
    return Upcoming(
        rule=record.step.name,
        nodes=tuple(dict.fromkeys(node.id for node in nodes)),
        behind=tuple(node.id for node in behind),
    )


def branch_roles(records: Sequence[Record], last_id: int) -> dict[int, Role]:
    """Tell which bodies of the model before some rewrites are taken, and which are dead."""
    roles: dict[int, Role] = {}
    for record in records:
        for mark in record.marks:
            role = Role.DEAD_BRANCH if mark.role == Role.DEAD else mark.role
            roles.update(dict.fromkeys(_body_ids(mark.items, last_id), role))
    return roles


def _body_ids(items: Iterable[Node | Value], last_id: int) -> tuple[int, ...]:
    """An entry node stands for its body, and has its id."""
    entries = [item for item in items if isinstance(item, Node) and item.kind == ENTRY]
    return _ids_before(entries, last_id)


def _inner_values(members: Sequence[Node | Value], last_id: int) -> tuple[int, ...]:
    """List what the nodes of a group pass to each other: the results of all but the last."""
    nodes = [member for member in members[:-1] if isinstance(member, Node)]
    return _ids_before([value for node in nodes for value in node.results], last_id)


def _matched_ids(record: Record, last_id: int) -> tuple[int, ...]:
    """Give what a rewrite matched, unless its own marks already say what happens to that."""
    if not record.matched:  # a rule for constants
        return tuple(edit.old.id for edit in record.replaced if edit.old.id <= last_id)
    if record.marks and record.marks[0].role != Role.TAKEN:
        return ()
    return _ids_before(record.matched, last_id)


def _ids_before(items: Iterable[Node | Value], last_id: int) -> tuple[int, ...]:
    originals = (_as_it_was(item, last_id) for item in items)
    return tuple(original.id for original in originals if original)


def _as_it_was(item: Node | Value, last_id: int) -> Node | Value | None:
    """Give the item; or, if it was copied out of a branch since `last_id`, its original."""
    while item.id > last_id:
        if isinstance(item, Value):
            return None
        # An entry node stands for its body, which was copied with the node that owns it.
        copy = item.graph.owner if item.kind == ENTRY else item
        source = copy.template if copy else None
        if source is None or source.graph.function != item.graph.function:
            return None
        item = source.body(item.graph.slot).entry if item.kind == ENTRY else source
    return item


def result_highlight(title: str, records: Sequence[Record]) -> Highlight:
    """Mark what some applied rewrites made, as far as it is still there.

    If they made nothing, as when a node is bypassed, the edges that are new are marked instead.
    """
    roles: dict[int, Role] = {}
    focus: list[int] = []
    for record in records:
        added = _added_ids(record)
        if record.entry.made == Role.FOLDED:
            roles.update({value.id: Role.FOLDED for value in record.constants if value.alive})
            roles.update(dict.fromkeys(added, Role.NEW))
        else:
            roles.update(dict.fromkeys(added, record.entry.made))
        edited = [node.id for node in record.edited if node.alive]
        roles.update({key: Role.CHANGED for key in edited if key not in roles})
        is_everywhere = isinstance(record.step, HandEdit) and len(added + edited) > _MOST_IN_FOCUS
        if not focus and not is_everywhere:
            focus = added or edited or [node.id for node in _rewired(record)]
    return Highlight(title, roles or _new_edges(records), focus=tuple(focus))


def _added_ids(record: Record) -> list[int]:
    alive = [node for node in record.added if node.alive]
    return [node.id for added in alive for node in (added, *added.nested())]


def _rewired(record: Record) -> list[Node]:
    return [node for node in record.rewired if node.alive and node.kind != EXIT]


def _new_edges(records: Sequence[Record]) -> dict[int, Role]:
    """Mark each value that took the place of another, and the nodes that read it only since."""
    roles = {}
    for record in records:
        values = {edit.new for edit in record.replaced}
        if len(records) > 1:  # a box that reads an equal constant looks just as it did
            values = {value for value in values if not value.tensor}
        for node in _rewired(record):
            for value in values.intersection(node.operands):
                roles[node.id] = Role.REWIRED
                roles[value.id] = Role.REWIRED
    return roles
