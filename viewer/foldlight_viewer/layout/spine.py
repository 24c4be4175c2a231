"""Chooses what an overview shows.

It leaves out the modules of the *spine*, such as `model` and `encoder`, and shows their children.
The spine leads to the repeated layers, as far as the result is still one short column.
"""

from __future__ import annotations

from collections.abc import Sequence, Set
from operator import attrgetter
from typing import NamedTuple

from foldlight_passes.data.modules import Module, ModulePath, tree_of
from foldlight_passes.data.view import NodeView, View

_MOST_BOXES = 16  # that the spine may grow to show
_MOST_BOXES_AT_OPENING = 30  # with more, a model opens with all its nodes

# Shares of a graph's nodes.
_LEAST_IN_LAYERS = 0.3  # with less, repeated layers are a detail and not the architecture
_LEAST_IN_A_STACK = 0.05
_LEAST_IN_A_WRAPPER = 0.8
_LEAST_IN_MODULES = 0.5


class Spine(NamedTuple):
    """The modules that an overview draws neither as a box nor as a frame."""

    paths: Set[ModulePath] = frozenset()  # with the root, unless there is no overview
    wrapper: ModulePath = ()  # the innermost module around all of them; titles leave it out


def find_spine(root: Module, node_count: int, is_main: bool) -> Spine:
    """A body or a function gets an overview only if it is made of repeated layers."""
    stacks = sorted(root.stacks(), key=_size, reverse=True)
    has_layers = sum(map(_size, stacks)) >= _LEAST_IN_LAYERS * node_count
    if not root.children or not (has_layers or is_main):
        return Spine()
    ends = [_innermost_wrapper(root, node_count, {stack[0].path for stack in stacks})]
    if has_layers:
        for stack in stacks:
            if _size(stack) < _LEAST_IN_A_STACK * node_count:
                break
            longer = [*ends, stack[0].path[:-1]]
            if _box_count(root, _leading_to(longer)) <= _MOST_BOXES:
                ends = longer
    return Spine(_leading_to(ends), wrapper=common_start(ends[1:] or ends))


def has_overview(view: View) -> bool:
    """Tell whether the main graph, or a body that is larger, is best seen as an overview."""
    by_graph: dict[int, list[NodeView]] = {}
    for node in sorted(view.nodes.values(), key=attrgetter("rank")):
        by_graph.setdefault(node.graph, []).append(node)
    drawn = [nodes for nodes in by_graph.values() if view.enclosing(nodes[0].id)[-1] == view.main]
    if not drawn:
        return False
    nodes = max(drawn, key=len)
    root = tree_of(nodes)
    spine = find_spine(root, len(nodes), is_main=nodes[0].graph == view.main)
    if not spine.paths or _box_count(root, spine.paths) > _MOST_BOXES_AT_OPENING:
        return False
    boxed = [node.scope for node in nodes if node.scope not in spine.paths]
    return len(boxed) >= _LEAST_IN_MODULES * len(nodes) and len(set(boxed)) > 1


def _size(stack: Sequence[Module]) -> int:
    return sum(len(layer.nodes) for layer in stack)


def _innermost_wrapper(module: Module, node_count: int, layers: Set[ModulePath]) -> ModulePath:
    """Find the innermost module that has children, holds nearly all nodes, and is no layer."""
    for child in module.children.values():
        is_large = len(child.nodes) >= _LEAST_IN_A_WRAPPER * node_count
        if is_large and child.children and child.path not in layers:
            return _innermost_wrapper(child, node_count, layers)
    return module.path


def _leading_to(ends: Sequence[ModulePath]) -> set[ModulePath]:
    return {end[:length] for end in ends for length in range(len(end) + 1)}


def _box_count(module: Module, spine: Set[ModulePath]) -> int:
    """Estimate the boxes of an overview. A module's own nodes usually make two."""
    in_children = sum(len(child.nodes) for child in module.children.values())
    count = 2 if len(module.nodes) > in_children else 0
    for first, *_ in module.repeats():
        count += _box_count(first, spine) if first.path in spine else 1
    return count


def common_start(paths: Sequence[ModulePath]) -> ModulePath:
    """Find the innermost module around all of these."""
    common = []
    for names in zip(*paths, strict=False):
        if len(set(names)) > 1:
            break
        common.append(names[0])
    return tuple(common)
