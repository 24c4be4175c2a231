"""What the preview of groups shows besides the groups: kinds, post-dominators and merges."""

from __future__ import annotations

from foldlight_passes.data.view import Dominance, Highlight, Region, Role
from foldlight_passes.model.graph import Node, by_rank
from foldlight_passes.model.model import Model
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rules.fuse_groups.grouping import Grouping, Merge
from foldlight_passes.rules.fuse_groups.kinds import kind_in
from foldlight_passes.support.errors import FoldlightError
from foldlight_passes.support.wording import plural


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


def merge_numbered(number: int, facts: Facts) -> Merge:
    """Find one of the merges by which the main graph's groups grow. They count from 1."""
    merges = facts.shared(Grouping, facts.model.graph).merges
    if not 1 <= number <= len(merges):
        raise FoldlightError(f"The groups of this graph grow in {plural(len(merges), 'merge')}.")
    return merges[number - 1]


def merges_highlight(count: int, facts: Facts) -> Highlight:
    """Mark the groups as they are after so many merges."""
    groups: list[list[Node]] = []
    for number in range(1, count + 1):
        members = sorted(merge_numbered(number, facts).members, key=by_rank)
        groups = [*(group for group in groups if group[0] not in members), members]
    regions = []
    for group in groups:
        inner = tuple(value.id for node in group[:-1] for value in node.results)
        regions.append(Region(plural(len(group), "node"), tuple(node.id for node in group), inner))
    roles = {node: Role.GROUP for region in regions for node in region.nodes}
    title = f"After {plural(count, 'merge')}"
    return Highlight(title, roles, tuple(regions), kinds=kinds(facts.model))
