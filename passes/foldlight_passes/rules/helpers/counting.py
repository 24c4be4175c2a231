"""How many nodes a rewrite would free, for rules that apply only when fewer are left."""

from __future__ import annotations

from collections.abc import Iterable

from foldlight_passes.model.graph import Node, Value

_ENOUGH = 64


def freed(nodes: Iterable[Node], kept: Iterable[Value | None] = ()) -> int:
    """These nodes and the ones that only they need, given that `kept` stay in use."""
    gone, kept = set(nodes), set(kept)
    waiting = list(gone)
    while waiting and len(gone) < _ENOUGH:
        for value in waiting.pop().operands:
            source = value.producer
            if source is None or source in gone:
                continue
            if all(v not in kept and v.uses.keys() <= gone for v in source.results):
                gone.add(source)
                waiting.append(source)
    return len(gone)


def gain(nodes: Iterable[Node], replacements: Iterable[Value]) -> int:
    """Nodes freed minus nodes added, if these values took the place of these nodes' results."""
    added: set[Node] = set()
    kept, waiting = [], list(replacements)
    while waiting:
        value = waiting.pop()
        if value.id:
            kept.append(value)
        elif value.producer and value.producer not in added:
            added.add(value.producer)
            waiting += value.producer.operands
    return freed(nodes, kept) - len(added)
