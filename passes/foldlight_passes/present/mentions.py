"""Finds the nodes that the summary of a step names."""

from __future__ import annotations

from collections.abc import Iterable

from foldlight_passes.data.reports import Mention
from foldlight_passes.model.graph import Node
from foldlight_passes.rewrite.record import Record

_MOST_CANDIDATES = 40  # of each kind; an inlined branch may have thousands


def mention_of(node: Node) -> Mention:
    return Mention(text=str(node), op=node.op, name=node.label, id=node.id)


def mentions_after(record: Record) -> tuple[Mention, ...]:
    """List the nodes in the summary of a step that has just been applied."""
    found: dict[str, Mention] = {}
    for node in _candidates(record):
        mention = mention_of(node)
        if mention.text in record.summary and mention.text not in found:
            found[mention.text] = mention if node.alive else _of_removed(node, record)
    # The longest come first, since MatMul `a` holds Mul `a`.
    return tuple(sorted(found.values(), key=lambda mention: len(mention.text), reverse=True))


def _candidates(record: Record) -> Iterable[Node]:
    """Give the nodes that the rule matched, and those whose results it put in their place."""
    yield from record.matched[-_MOST_CANDIDATES:]
    for replaced in record.replaced[:_MOST_CANDIDATES]:
        if replaced.new.producer:
            yield replaced.new.producer


def _of_removed(node: Node, record: Record) -> Mention:
    """A node that was built again, say with other weights, leads to its successor."""
    successors = [new.id for new in record.added if new.kind == node.kind]
    return mention_of(node)._replace(id=successors[0] if len(successors) == 1 else 0)
