"""Divides items between two sides so that the groups which get separated cost the least.

This is a minimum cut of a hypergraph. Each group becomes a pipe whose capacity is its cost, and
which all its members can enter and leave. Flow is pushed from one side to the other until no path
has room (Edmonds and Karp). The pipes that are then full are the cheapest cut.
"""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Hashable, Sequence
from itertools import pairwise
from typing import NamedTuple

# For each vertex, how much more can flow to each of its neighbours.
_Network = dict[Hashable, dict[Hashable, int]]


class Group(NamedTuple):
    """Items that cost something unless they are all on one side."""

    members: Sequence[Hashable]
    cost: int


def source_side(groups: Sequence[Group], source: Hashable, sink: Hashable) -> set[Hashable]:
    """Give the items that join `source`. Of equally cheap answers, it is the smallest."""
    network = _network_of(groups)
    while True:
        came_from = _search(network, source)
        if sink not in came_from:
            return {item for group in groups for item in group.members if item in came_from}
        path = [sink]
        while path[-1] != source:
            path.append(came_from[path[-1]])
        edges = list(pairwise(reversed(path)))
        flow = min(network[start][end] for start, end in edges)
        for start, end in edges:
            network[start][end] -= flow
            network[end][start] = network[end].get(start, 0) + flow


def _network_of(groups: Sequence[Group]) -> _Network:
    unlimited = sum(group.cost for group in groups) + 1
    network: _Network = defaultdict(dict)
    for index, group in enumerate(groups):
        inlet = ("inlet", index)
        outlet = ("outlet", index)
        network[inlet][outlet] = group.cost
        for member in group.members:
            network[member][inlet] = unlimited
            network[outlet][member] = unlimited
    return network


def _search(network: _Network, source: Hashable) -> dict[Hashable, Hashable]:
    """Search breadth first along edges with room. Give the vertex before each that is reached."""
    came_from = {source: source}
    waiting = deque([source])
    while waiting:
        vertex = waiting.popleft()
        for neighbour, room in network[vertex].items():
            if room and neighbour not in came_from:
                came_from[neighbour] = vertex
                waiting.append(neighbour)
    return came_from
