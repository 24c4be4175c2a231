"""The rewrite that nearly every rule of this pass ends with."""

from __future__ import annotations

from foldlight_passes.model.graph import Node, Value
from foldlight_passes.rewrite.edits import can_stand_in
from foldlight_passes.rewrite.rule import Outcome, replace


def bypass(node: Node, value: Value, why: str, *also: Node) -> Outcome:
    """Remove the node, and let its readers read `value`. `also` are other matched nodes."""
    summary = f"Removed {node}: {why}."
    if value.id and not can_stand_in(value, node.output):
        summary = f"Replaced {node} by an Identity, which names the graph's output: {why}."
    return replace(node, value, summary, also)
