"""The rewrite that nearly every rule of this pass ends with."""

from __future__ import annotations

from foldlight_passes.model.graph import Node, Value
from foldlight_passes.rewrite.rule import Outcome, replace


def bypass(node: Node, value: Value, why: str, *also: Node) -> Outcome:
    """Remove the node, and let its readers read `value`. `also` are other matched nodes."""
    return replace(node, value, f"Removed {node}: {why}.", also)
