"""Finds the folds that must be judged together, because they read the same large constant.

Three Slices of one matrix each add bytes, and only the three together free the matrix.
"""

from __future__ import annotations

from collections.abc import Container, Sequence

from foldlight_passes.model.graph import Node, Value
from foldlight_passes.rewrite.facts import Facts

_LARGE_BYTES = 256


def groups_that_share_data(
    frontier: Sequence[Node], known: Container[Node], facts: Facts
) -> list[list[Node]]:
    """Group the nodes of the frontier that large values connect, anywhere upstream of them.

    The `known` nodes fold without reading their inputs, so the search stops at them.
    """
    sets = _DisjointSets()
    seen = set(frontier)
    waiting = list(frontier)
    while waiting:
        node = waiting.pop()
        if node in known:
            continue
        for value in node.needs():
            source = value.producer
            if source and source not in seen:
                seen.add(source)
                waiting.append(source)
            size = value.tensor.nbytes if value.tensor else facts[value].nbytes
            if size is None or size >= _LARGE_BYTES:
                sets.join(source or value, node)
    groups: dict[Node | Value, list[Node]] = {}
    for node in frontier:
        groups.setdefault(sets.leader(node), []).append(node)
    return list(groups.values())


class _DisjointSets:
    """Union-find. networkx has one too, but importing it takes longer than most folding does."""

    def __init__(self) -> None:
        self._parent: dict[Node | Value, Node | Value] = {}

    def leader(self, item: Node | Value) -> Node | Value:
        """Give the one item that stands for the set of this item."""
        while item in self._parent:
            parent = self._parent[item]
            self._parent[item] = self._parent.get(parent, parent)  # shortens the next search
            item = parent
        return item

    def join(self, one: Node | Value, other: Node | Value) -> None:
        first = self.leader(one)
        second = self.leader(other)
        if first is not second:
            self._parent[first] = second
