"""Follows a node through inlining, which replaces it by copies."""

from __future__ import annotations

from collections.abc import Iterator

from foldlight_passes.model.graph import Node
from foldlight_passes.model.model import Model


def lineage(node: Node | None) -> Iterator[Node]:
    """Give the node, then the node that it is a copy of, and so on."""
    while node is not None:
        yield node
        node = node.template


def survivors(model: Model) -> set[Node]:
    """Collect the nodes that are in the model, either themselves or as a copy."""
    return {original for node in model.nodes() for original in lineage(node)}
