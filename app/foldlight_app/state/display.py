"""Works out how the display must change: to open or close a box, or to show a node or value."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from foldlight_passes.data.modules import OTHER_NODES, ModulePath
from foldlight_passes.data.view import Category, NodeView, View
from foldlight_viewer.layout.display import Display
from foldlight_viewer.layout.scene import Card, Kind
from foldlight_viewer.layout.spine import has_overview
from foldlight_viewer.queries.index import Index

_MOST_NODES_SHOWN_WHOLE = 60  # a model this small needs no overview


def first_display(view: View, before: Display, prefers_overview: bool) -> Display:
    """Choose how a model opens. What belongs to no particular model is kept from `before`."""
    is_large = len(view.nodes) > _MOST_NODES_SHOWN_WHOLE
    # A model that keeps its modules in functions has an overview once they are inlined.
    has_modules = any(node.category == Category.FUNCTION for node in view.nodes.values())
    return Display(
        hide_sizes=before.hide_sizes,
        names=before.names,
        attributes=before.attributes,
        overview=prefers_overview and is_large and (has_modules or has_overview(view)),
    )


def with_overview(display: Display, overview: bool) -> Display:
    """Show the overview or all nodes, and forget which modules were opened or closed by hand."""
    nothing: frozenset[ModulePath] = frozenset()
    return replace(display, overview=overview, opened=nothing, listed=nothing, collapsed=nothing)


def toggling(display: Display, card: Card) -> Display:
    """Open or close a module, or the bodies of a node. Of repeated layers, the first is opened."""
    if card.module and card.kind == Kind.FRAME:
        return closing(display, card.module.paths[0])
    if card.module:
        return opening(display, card.module.paths[0])
    if card.panes:
        return replace(display, closed=display.closed | {card.id})
    return _unfolding(display, {card.id})


def opening(display: Display, path: ModulePath) -> Display:
    """Open a module by one level, and all that it lies in."""
    return _opening(display, _around(path))


def closing(display: Display, path: ModulePath) -> Display:
    """Draw a module as one box. In the overview, it will open to one level again."""
    if path == (OTHER_NODES,):
        opened = frozenset(other for other in display.opened if other[-1] != OTHER_NODES)
        return replace(display, opened=opened)
    if display.overview and path in display.opened:
        opened = frozenset(other for other in display.opened if other[: len(path)] != path)
        return replace(display, opened=opened)
    return replace(display, collapsed=display.collapsed | {path})


def entering(display: Display, index: Index, key: int) -> Display:
    """Switch to the main graph or the function that holds this node or value."""
    root = index.root_of(key)
    return replace(display, root=0 if root == index.view.main else root)


def opening_around(display: Display, index: Index, keys: Sequence[int]) -> Display:
    """Do what `entering` does for the first key, and open the modules and bodies that hide any."""
    view = index.view
    display = entering(display, index, keys[0])
    for key in keys:
        if key in view.graphs:  # a body
            display = _unfolding(display, {view.graphs[key].owner})
        elif node := _node_that_shows(index, key):
            owners = _owners(view, node)
            display = _unfolding(display, {owner.id for owner in owners})
            for member in (node, *owners):
                display = _opening(display, _around((*member.scope, OTHER_NODES)))
    return display


def uncovering(display: Display, index: Index, keys: Sequence[int]) -> Display:
    """Do what `opening_around` does, and end a focus or a filter that leaves the first key out."""
    view = index.view
    display = opening_around(display, index, keys)
    node = _node_that_shows(index, keys[0])
    if node is None:
        return display
    if display.only is not None and node.id not in display.only:
        display = replace(display, only=None)
    if all(view.values[value].holds_sizes for value in node.outputs if value in view.values):
        display = replace(display, hide_sizes=False)
    return display


def with_owners(index: Index, keys: Iterable[int]) -> frozenset[int]:
    """Add the nodes in whose bodies these lie, since they cannot be drawn without them."""
    return frozenset(index.reach(keys, index.above, depth=0))


def _opening(display: Display, paths: set[ModulePath]) -> Display:
    display = replace(display, collapsed=display.collapsed - paths)
    if display.overview:
        display = replace(display, opened=display.opened | paths)
    return display


def _unfolding(display: Display, owners: set[int]) -> Display:
    return replace(display, closed=display.closed - owners, unfolded=display.unfolded | owners)


def _node_that_shows(index: Index, key: int) -> NodeView | None:
    """Find the node itself, the producer of a value, or the first node that lists a constant."""
    nodes = index.view.nodes
    if key in nodes:
        return nodes[key]
    if key in index.producers:
        return nodes[index.producers[key]]
    for reader in index.readers.get(key, ())[:1]:
        if any(port.value == key and port.constant for port in nodes[reader].inputs):
            return nodes[reader]
    return None


def _owners(view: View, node: NodeView) -> list[NodeView]:
    """List the nodes in whose bodies this one lies."""
    owners = [view.graphs[graph].owner for graph in view.enclosing(node.id)]
    return [view.nodes[owner] for owner in owners if owner]


def _around(path: ModulePath) -> set[ModulePath]:
    """List a module, and all that it lies in."""
    return {path[:length] for length in range(1, len(path) + 1)}
