"""Works out how the display must change so that a node or value is drawn."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from foldlight_passes.data.view import NodeView, View
from foldlight_viewer.layout.cards import Display
from foldlight_viewer.queries.index import Index


def entering(display: Display, index: Index, key: int) -> Display:
    """Switch to the main graph or the function that holds this node or value."""
    root = index.root_of(key)
    return replace(display, root=0 if root == index.view.main else root)


def uncovering(display: Display, index: Index, key: int) -> Display:
    """Do what `entering` does, and also undo whatever hides the node or the value's producer."""
    view = index.view
    display = entering(display, index, key)
    node = view.nodes.get(index.producers.get(key, key))
    if node is None:
        return display
    owners = _owners(view, node)
    modules = {path for member in (node, *owners) for path in _modules_around(member)}
    display = replace(
        display,
        closed=display.closed - {owner.id for owner in owners},
        unfolded=display.unfolded | {owner.id for owner in owners},
        collapsed=display.collapsed - modules,
    )
    if display.only is not None and node.id not in display.only:
        display = replace(display, only=None)
    if all(view.values[value].holds_sizes for value in node.outputs if value in view.values):
        display = replace(display, hide_sizes=False)
    return display


def with_owners(index: Index, keys: Iterable[int]) -> frozenset[int]:
    """Add the nodes in whose bodies these lie, since they cannot be drawn without them."""
    return frozenset(index.reach(keys, index.above, depth=0))


def _owners(view: View, node: NodeView) -> list[NodeView]:
    """List the nodes in whose bodies this one lies."""
    owners = [view.graphs[graph].owner for graph in view.enclosing(node.id)]
    return [view.nodes[owner] for owner in owners if owner]


def _modules_around(node: NodeView) -> list[tuple[str, ...]]:
    return [node.scope[:length] for length in range(len(node.scope) + 1)]
