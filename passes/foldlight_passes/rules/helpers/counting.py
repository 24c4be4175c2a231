"""How many nodes a rewrite would save, for rules that apply only when fewer nodes are left."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from foldlight_passes.model.graph import Node, Value

_ENOUGH_FREED = 64  # the count stops here, since no rule adds as many nodes


class Exchange(NamedTuple):
    """The nodes that a rewrite would remove, and those that it would add."""

    freed: set[Node]
    added: set[Node]


def gain(nodes: Iterable[Node], replacements: Iterable[Value]) -> int:
    """Count the nodes freed minus the nodes added, if these values replaced these nodes."""
    freed, added = exchange(nodes, replacements)
    return len(freed) - len(added)


def exchange(
    nodes: Iterable[Node], replacements: Iterable[Value], most_freed: int = _ENOUGH_FREED
) -> Exchange:
    """Find what would go and what would come, if these values replaced these nodes."""
    added: set[Node] = set()
    still_read: set[Value] = set()
    waiting = list(replacements)
    while waiting:
        value = waiting.pop()
        if value.id:  # it is in the model already
            still_read.add(value)
        elif value.producer and value.producer not in added:
            added.add(value.producer)
            waiting += value.producer.operands
    return Exchange(_freed(nodes, still_read, most_freed), added)


def cheapest(node: Node, ways: Iterable[Value]) -> Value | None:
    """Choose the replacement for `node` that leaves the fewest nodes. The first one wins a tie."""
    return max(ways, key=lambda way: gain([node], [way]), default=None)


def _freed(nodes: Iterable[Node], still_read: set[Value], most: int) -> set[Node]:
    """Collect these nodes, and the ones before them that nothing else needs."""
    gone = set(nodes)
    waiting = list(gone)
    while waiting and len(gone) < most:
        for operand in waiting.pop().operands:
            source = operand.producer
            if source is None or source in gone:
                continue
            results = source.results
            if all(value not in still_read and value.uses.keys() <= gone for value in results):
                gone.add(source)
                waiting.append(source)
    return gone
