"""Moves nodes to later ranks, where an edit has made one read a value that is computed after it.

    a = Neg(x)                                             c = Exp(x)
    b = Abs(a)      with the Neg reconnected to c, is      a = Neg(c)
    c = Exp(x)                                             b = Abs(a)

The reader moves to just after the producer, with every node between the two that depends on it.
If the producer is one of those, there is a cycle. Each move keeps all other edges in order, so the
late reads can be mended one by one. Most rewrites have none.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from foldlight_passes.model.graph import Node, Value, by_rank
from foldlight_passes.rewrite.edits import BrokenGraph
from foldlight_passes.rewrite.journal import Journal


class Read(NamedTuple):
    """An edge of the graph. The reader may also be the owner of a body that reads the value."""

    value: Value
    reader: Node

    @property
    def is_too_early(self) -> bool:
        source = self.value.producer
        return source is not None and source.rank >= self.reader.rank


def restore_order(journal: Journal, reads: Iterable[Read]) -> None:
    """Put these edges in order, as far as they still exist. Raises BrokenGraph on a cycle."""
    for read in reads:
        source = read.value.producer
        if source is None or not read.is_too_early:
            continue
        if read.reader.alive and read.value in read.reader.needs():
            _move_after(journal, source, read.reader)


def _move_after(journal: Journal, source: Node, reader: Node) -> None:
    model = journal.model
    # Earlier rewrites may have put nodes right after the source. The moved ones follow those.
    limit = (*source.rank, model.last_id + 1)
    moving = {reader.ancestor_in(source.graph)}
    waiting = list(moving)
    while waiting:
        for user in _users_beside(waiting.pop()):
            if user.rank < limit and user not in moving:
                moving.add(user)
                waiting.append(user)
    if source in moving:
        raise BrokenGraph(
            f"{reader.op} would need the result of {source.op} before it is computed, as when a "
            "replacement reads the value that it replaces"
        )
    for node in sorted(moving, key=by_rank):
        for part in sorted(_parts_of(node), key=by_rank):
            journal.assign(part, "rank", (*source.rank, model.new_id()))


def depends_on_itself(node: Node) -> bool:
    """Tell whether the node lies on a cycle."""
    reached: set[Node] = set()
    waiting = [node]
    while waiting:
        for user in _users_beside(waiting.pop()):
            if user not in reached:
                reached.add(user)
                waiting.append(user)
    return node in reached


def _users_beside(node: Node) -> Iterator[Node]:
    """Yield the nodes of its own graph that read its results, themselves or in their bodies."""
    for value in node.results:
        for user in value.uses:
            yield user.ancestor_in(node.graph)


def _parts_of(node: Node) -> Iterator[Node]:
    """Yield the node, and all in its bodies that has a place in the order."""
    yield node
    for body in node.bodies:
        for graph in body.graphs():
            yield from (graph.entry, *graph.nodes, graph.exit)
