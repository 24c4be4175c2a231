"""The root causes that keep something from folding, each with the path by which it arrives."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

from foldlight_passes.data.causes import Cause
from foldlight_passes.model.graph import Node, Value

_MOST_ROOTS = 64


class Root(NamedTuple):
    """A root cause: a reason not to fold that has no further reason upstream."""

    code: Cause
    subject: str  # the name of the input, symbol or node that it is about
    message: str  # continues "it needs ..."
    source: Node | Value
    is_data: bool = False  # the model's real input, which no remedy may touch
    own_message: str = ""  # continues "Not folded: ...", for the node that is itself the cause


class Trail(NamedTuple):
    """A path of nodes. It is a linked list, so paths with one beginning share its memory."""

    length: int = 0
    before: Trail | None = None
    last: Node | Trail | None = None

    def then(self, last: Node | Trail) -> Trail:
        """Give the path that goes on with one more node, or with a whole other path."""
        added = last.length if isinstance(last, Trail) else 1
        return Trail(self.length + added, self, last)

    def nodes(self, most: int | None = None) -> list[Node]:
        """List the nodes in order, or only the last `most` of them."""
        backwards: list[Node] = []
        waiting: list[Node | Trail | None] = [self]
        while waiting and len(backwards) != most:
            item = waiting.pop()
            if isinstance(item, Trail):
                waiting += [item.before, item.last]
            elif item is not None and (not backwards or backwards[-1] is not item):
                backwards.append(item)
        return backwards[::-1]


NO_TRAIL = Trail()

# The root causes of one node or value, each with the shortest path from the cause to it.
Blame = dict[Root, Trail]


def starting_at(root: Root, node: Node | None = None) -> Blame:
    """Blame one root cause, on a path that begins with `node` if there is one."""
    return {root: NO_TRAIL.then(node) if node else NO_TRAIL}


def merge(blames: Iterable[Blame], then: Node | Trail | None = None) -> Blame:
    """Join root causes, keeping the shortest path of each. Every path goes on with `then`."""
    merged: Blame = {}
    for blame in blames:
        for root, trail in blame.items():
            if root not in merged or trail.length < merged[root].length:
                merged[root] = trail
    if then is None:
        return merged
    return {root: trail.then(then) for root, trail in merged.items()}


def first_roots(blame: Blame) -> Blame:
    """Limit what a value passes on. A chain that joins thousands of roots would be quadratic."""
    if len(blame) <= _MOST_ROOTS:
        return blame
    return dict(islice(blame.items(), _MOST_ROOTS))


def has_data(roots: Iterable[Root]) -> bool:
    """Whether one of the root causes is the model's real input."""
    return any(root.is_data for root in roots)
