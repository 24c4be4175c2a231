"""What the preview of groups shows besides the groups: kinds, and post-dominators."""

from __future__ import annotations

from foldlight_passes.data.view import Dominance
from foldlight_passes.model.graph import Node
from foldlight_passes.model.model import Model
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rules.fuse_groups.grouping import Grouping
from foldlight_passes.rules.fuse_groups.kinds import kind_in


def kinds(model: Model) -> dict[int, str]:
    """Give the kind of each node that the pass looks at. It leaves functions alone."""
    return {node.id: str(kind_in(model, node)) for node in model.graph.walk()}


def dominance(node: Node, facts: Facts) -> Dominance:
    """Ask the pass's own analysis for a node's post-dominator, and for the paths to it."""
    grouping = facts.shared(Grouping, node.graph)
    dominator = grouping.dominator[node]
    if dominator is None:
        return Dominance(node.id, dominator=0)
    between = grouping.nodes_between(node, dominator)
    return Dominance(node.id, dominator.id, frozenset(other.id for other in between))
