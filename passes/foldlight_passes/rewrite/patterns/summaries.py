"""Says what a fusion does, from the nodes that it matched and those that it built."""

from __future__ import annotations

from collections.abc import Sequence

from foldlight_passes.model.graph import Node
from foldlight_passes.rewrite.sentences import nodes_up_to
from foldlight_passes.support.wording import listing


def summary_of_fusion(matched: Sequence[Node], built: Sequence[Node]) -> str:
    """Both lists run from the inputs to the result.

    Many fusions build some of their nodes again, with other weights or inputs. To the user, such a
    node has stayed, so only the others count as fused.
    """
    if not built:
        return f"Removed {nodes_up_to(matched)}."
    gone = list(matched)
    successors: dict[Node, Node] = {}
    for new in built:
        old = next((node for node in gone if node.kind == new.kind), None)
        if old:
            gone.remove(old)
            successors[old] = new
    if not gone or len(successors) < len(built):  # there is a new operator
        return f"Fused {nodes_up_to(matched)} into {listing(node.op for node in built)}."
    absorbing = [old for old, new in successors.items() if _reads_new_constant(new)]
    if absorbing:
        return f"Fused {nodes_up_to(gone)} into the constants of {nodes_up_to(absorbing)}."
    return f"Fused {nodes_up_to(gone)} into {nodes_up_to(list(successors))}."


def _reads_new_constant(node: Node) -> bool:
    return any(value.tensor and not value.id for value in node.operands)
