"""Two graphs and their differences, as the compare page needs them. No Qt is used here."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from foldlight_passes.data.reports import BeforeAndAfter, ModelDiff
from foldlight_passes.data.view import Highlight, Role, View, ViewUpdate
from foldlight_viewer.queries import changes


class DiffLine(NamedTuple):
    """One line in the list of differences."""

    role: Role | None  # None for a remark
    text: str
    left: int = 0  # the id of its node in each graph, or 0
    right: int = 0


@dataclass(frozen=True)
class Side:
    """One of the two graphs."""

    view: View = field(default_factory=View)
    highlight: Highlight = field(default_factory=Highlight)
    twins: Mapping[int, int] = field(default_factory=dict)  # the same nodes on the other side


class Pairing(NamedTuple):
    """All that one comparison shows."""

    left: Side
    right: Side
    lines: Sequence[DiffLine]


def of_steps(views: BeforeAndAfter) -> Pairing:
    """Pair two positions of one history, in which a node keeps its id."""
    left = View().updated(views.before)
    right = View().updated(views.after)
    found = changes.between(left, right, views.roles)
    to_right = {key: copy for key, copy in views.copies.items() if key in left.nodes}
    to_right.update({key: key for key in left.nodes if key in right.nodes})
    to_left = {second: first for first, second in to_right.items()}
    lines = [
        DiffLine(
            line.role,
            line.text,
            left=line.node if line.node in left.nodes else to_left.get(line.node, 0),
            right=line.node if line.node in right.nodes else to_right.get(line.node, 0),
        )
        for line in found.lines
    ]
    return Pairing(Side(left, found.before, to_right), Side(right, found.after, to_left), lines)


def of_models(left: View, right: ViewUpdate, diff: ModelDiff) -> Pairing:
    """Pair two models whose nodes the engine has matched."""
    lines = [DiffLine(Role.CHANGED, sentence) for sentence in (*diff.interface, *diff.weights)]
    left_roles = {}
    right_roles = {}
    for entry in diff.entries:
        role = Role[entry.kind.name]
        text = f"{entry.op} {entry.name}"
        if entry.note:
            text += f": {entry.note}"
        lines.append(DiffLine(role, text, entry.left, entry.right))
        if entry.left:
            left_roles[entry.left] = role
        if entry.right:
            right_roles[entry.right] = role
    right_to_left = {second: first for first, second in diff.matches.items()}
    return Pairing(
        Side(left, Highlight("Left", left_roles), diff.matches),
        Side(View().updated(right), Highlight("Right", right_roles), right_to_left),
        lines,
    )
