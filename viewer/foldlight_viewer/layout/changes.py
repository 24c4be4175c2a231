"""What differs between two views of one history, in which a node keeps its id."""

from __future__ import annotations

from typing import NamedTuple

from foldlight_passes.data.view import Highlight, NodeView, Role, View
from foldlight_viewer.layout.cards import clip


class Changes(NamedTuple):
    before: Highlight
    after: Highlight
    lines: list[tuple[str, int, str]]  # "-" or "+", the node, and its text


def node_text(view: View, node: NodeView, named: bool = False) -> str:
    """Short constants show as their values, unless `named`."""

    def name(value: int) -> str:
        return clip(view.values[value].name, 60) if value in view.values else "?"

    inputs = (
        p.constant.removeprefix("= ")
        if p.constant.startswith("=") and not named
        else name(p.value) + p.constant.replace("= ", "=")
        for p in node.inputs
    )
    attributes = f"<{', '.join(node.attributes)}>" if node.attributes else ""
    return f"{', '.join(map(name, node.outputs))} = {node.op}{attributes}({', '.join(inputs)})"


def between(before: View, after: View) -> Changes:
    old, new = before.nodes, after.nodes
    changed = [key for key in old if key in new and old[key].inputs != new[key].inputs]
    left = {key: Role.REMOVED for key in old if key not in new} | dict.fromkeys(
        changed, Role.CHANGED
    )
    right = {key: Role.ADDED for key in new if key not in old} | dict.fromkeys(
        changed, Role.CHANGED
    )
    entries = [(old[key].rank, 0, key) for key in left] + [(new[key].rank, 1, key) for key in right]
    views = before, after
    alike = {key for key in changed if node_text(before, old[key]) == node_text(after, new[key])}
    lines = [
        ("-+"[side], key, node_text(views[side], views[side].nodes[key], key in alike))
        for _, side, key in sorted(entries)
    ]
    return Changes(Highlight("Before", left), Highlight("After", right), lines)
