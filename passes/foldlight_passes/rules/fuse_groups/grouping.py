"""Decides which nodes of a graph form groups, by the algorithm of TVM's FuseOps."""

from __future__ import annotations

import math
from typing import NamedTuple

from foldlight_passes.data.causes import Cause
from foldlight_passes.model.graph import EXIT, Graph, Node, by_rank
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.rule import Refusal
from foldlight_passes.rules.fuse_groups.kinds import Kind, kind_in, kind_of
from foldlight_passes.support.wording import listing

_LARGEST_GROUP = 256


class Merge(NamedTuple):
    """One time that a group joined its post-dominator."""

    node: Node  # the last node of the group before
    members: tuple[Node, ...]  # of the group after


class Grouping:
    """The groups of one graph. `Facts.shared` keeps one for each graph and sweep.

    At first each node is a group of its own. Then each group tries to join its immediate
    post-dominator, together with all the nodes between. No path can leave such a set and come
    back, so the group has a single last node, and it is known by that node.
    """

    def __init__(self, facts: Facts, graph: Graph) -> None:
        self._facts = facts
        nodes = graph.ordered()
        self._users = {node: _users_in(graph, node) for node in nodes}
        self.dominator: dict[Node, Node | None] = {}  # the immediate post-dominator of each node
        for node in reversed(nodes):
            self.dominator[node] = self._post_dominator(node)

        self.last = {node: node for node in nodes}  # for each node, the last node of its group
        # These three are indexed by the last node of a group.
        self.members = {node: [node] for node in nodes}
        self.refusals: dict[Node, Refusal] = {}  # why the group does not go on
        self._anchor = {node: node for node in nodes if kind_of(node) == Kind.ANCHOR}

        self.merges: list[Merge] = []  # in their order, for lessons

        # Injective nodes wait for the second round, so that anchors choose first.
        self._run_round(nodes, waiting=Kind.INJECTIVE)
        self._run_round(nodes, waiting=Kind.ANCHOR)

    def _post_dominator(self, node: Node) -> Node | None:
        """In a graph without cycles, it is the nearest common ancestor of the node's users.

        The ancestors are those in the tree of post-dominators, which later nodes have already.
        """
        users = self._users[node]
        if not users or any(user.kind == EXIT for user in users):
            return None
        common: Node | None = users[0]
        for user in users[1:]:
            common = self._common_ancestor(common, user)
        return common

    def _common_ancestor(self, one: Node | None, other: Node | None) -> Node | None:
        while one is not other:
            if one is None or other is None:
                return None
            if one.rank < other.rank:
                one = self.dominator[one]
            else:
                other = self.dominator[other]
        return one

    def _run_round(self, nodes: list[Node], waiting: Kind) -> None:
        for node in nodes:
            if self.last[node] is node and self._kind_in_group(node) != waiting:
                self._try_to_extend(node)

    def _kind_in_group(self, node: Node) -> Kind:
        """Give the kind that counts for grouping: every node of an anchor's group is an anchor."""
        own = kind_in(self._facts.model, node)
        if own != Kind.OPAQUE and self.last[node] in self._anchor:
            return Kind.ANCHOR
        return own

    def _try_to_extend(self, node: Node) -> None:
        """Join the group that ends at this node to its post-dominator, or note why not."""
        kind = self._kind_in_group(node)
        end = self.dominator[node]
        if kind in (Kind.REDUCTION, Kind.OPAQUE):
            reason = f"{node.op} is {kind.with_article}, and that never joins what follows it"
            self.refusals[node] = Refusal(Cause.CONDITION, reason, [node])
            return
        if end is None:
            reason = "no single later node lies on all paths from it to the outputs of its graph"
            self.refusals[node] = Refusal(Cause.USED_ELSEWHERE, reason, self._users[node])
            return
        path = [*self.nodes_between(node, end, most=_LARGEST_GROUP), end]
        if refusal := self._obstacle(node, kind, path):
            self.refusals[node] = refusal
        else:
            self.refusals.pop(node, None)  # from the first round
            self._merge([node, *path], into=self.last[end])
            self.merges.append(Merge(node, tuple(self.members[self.last[end]])))

    def nodes_between(self, start: Node, end: Node, most: float = math.inf) -> list[Node]:
        """List the nodes on the paths between two nodes. It stops once it has over `most`."""
        found: set[Node] = set()
        waiting = [start]
        while waiting and len(found) <= most:
            for user in self._users[waiting.pop()]:
                if user is not end and user not in found:
                    found.add(user)
                    waiting.append(user)
        return sorted(found, key=by_rank)

    def _obstacle(self, node: Node, kind: Kind, path: list[Node]) -> Refusal | None:
        """Say what keeps the node's group from taking in this path, if anything does."""
        end = path[-1]
        for other in path:
            if other is end and self._may_end_in(end, kind):
                continue
            if refusal := self._wrong_kind(kind, other, end):
                return refusal
            if kind == Kind.ANCHOR and self._may_enlarge(other, node):
                reason = f"{_place(other, end)} may broadcast the anchor's result to a larger shape"
                return Refusal(Cause.UNKNOWN_SHAPE, reason, [other])
        groups = {self.last[part] for part in (node, *path)}
        if sum(len(self.members[last]) for last in groups) > _LARGEST_GROUP:
            return Refusal(Cause.TOO_LARGE, f"a group has at most {_LARGEST_GROUP} nodes", [end])
        return None

    def _may_end_in(self, end: Node, kind: Kind) -> bool:
        """Elementwise and broadcast nodes may also feed a reduction, or what follows an anchor."""
        if kind > Kind.BROADCAST:
            return False
        found = self._kind_in_group(end)
        follows_anchor = found == Kind.ANCHOR and kind_of(end) <= Kind.INJECTIVE
        return follows_anchor or found == Kind.REDUCTION

    def _wrong_kind(self, kind: Kind, other: Node, end: Node) -> Refusal | None:
        hardest = Kind.BROADCAST if kind == Kind.ANCHOR else Kind.INJECTIVE
        found = self._kind_in_group(other)
        if found <= hardest:
            return None
        anchor = self._anchor.get(self.last[other])
        what = found.with_article
        if anchor is not None and anchor is not other:
            what = f"in the group of the anchor {anchor}"
        subject = "an anchor's group" if kind == Kind.ANCHOR else f"a node that is {kind}"
        allowed = listing(str(easier) for easier in Kind if easier <= hardest)
        reason = f"{_place(other, end)} is {what}, and {subject} joins only {allowed} nodes"
        return Refusal(Cause.CONDITION, reason, [other])

    def _may_enlarge(self, other: Node, node: Node) -> bool:
        """An anchor's kernel loops over its own result, so what follows must keep that shape."""
        if kind_of(other) != Kind.BROADCAST:
            return False
        shape = self._facts[node.output].shape
        return shape is None or shape != self._facts[other.output].shape

    def _merge(self, nodes: list[Node], into: Node) -> None:
        for last in {self.last[node] for node in nodes} - {into}:
            for member in self.members[last]:
                self.last[member] = into
            self.members[into] += self.members.pop(last)
            if last in self._anchor:
                self._anchor[into] = self._anchor.pop(last)


def _users_in(graph: Graph, node: Node) -> list[Node]:
    """List the nodes that read its results. An If or Loop stands for the readers in its bodies."""
    users = (user.ancestor_in(graph) for value in node.results for user in value.users())
    return list(dict.fromkeys(users))  # each one once


def _place(node: Node, end: Node) -> str:
    if node is end:
        return f"its post-dominator {node}"
    return f"on the way to its post-dominator {end}, {node}"
