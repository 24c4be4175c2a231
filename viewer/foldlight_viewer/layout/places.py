"""Where a display puts the nodes of each module: inside which frames, and in which closed box.

The overview leaves out the frames of the *spine*, which is the modules around the repeated layers,
such as `model` and `encoder`. So it shows one column of whatever lies beside those layers.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from foldlight_passes.data.modules import OTHER_NODES, Module, ModulePath, tree_of, tree_of_runs
from foldlight_passes.data.view import NodeView, View
from foldlight_viewer.layout.display import Display
from foldlight_viewer.layout.runs import Run

# With a smaller share of the nodes, repeated layers are a detail and not the architecture.
_LEAST_SHARE_IN_LAYERS = 0.3
_LEAST_SHARE_OF_A_WRAPPER = 0.8
_MOST_PARTS = 24  # more modules side by side, with no repeats, make no overview


class Holder(NamedTuple):
    """A frame or a closed box, by the modules that it stands for."""

    paths: tuple[ModulePath, ...]  # several for the repeats of a layer
    is_open: bool

    @property
    def is_for_other_nodes(self) -> bool:
        return self.paths[0][-1] == OTHER_NODES


Place = tuple[Holder, ...]  # outermost first; only the last can be closed


class Places:
    """The places of the nodes of one graph. A Layout makes this anew for each scene."""

    def __init__(self, runs: Sequence[Run], display: Display, is_main: bool) -> None:
        self._display = display
        self._spine: set[ModulePath] = set()  # empty unless the graph is drawn as an overview
        self._wrapper: ModulePath = ()  # the innermost module around all repeated layers
        self._holders: dict[ModulePath, Holder] = {}
        self._known: dict[ModulePath, Place] = {}
        if display.overview and display.only is None:
            self._find_overview(runs, is_main)

    @property
    def is_flat(self) -> bool:
        """Whether every node has a box of its own, in no frame."""
        return not self._spine and not self._display.collapsed

    def of(self, scope: ModulePath) -> Place:
        """Give the place of the nodes that have this module path."""
        if scope not in self._known:
            self._known[scope] = self._find(scope)
        return self._known[scope]

    def prefix_of(self, path: ModulePath) -> ModulePath:
        """Give the modules that a title must name before this one, since no frame shows them."""
        parent = path[:-1]
        if not self._spine:
            return parent[-1:]
        if parent not in self._spine:
            return ()
        return parent[len(_common_start([parent, self._wrapper])) :]

    def _find_overview(self, runs: Sequence[Run], is_main: bool) -> None:
        root = tree_of_runs(run.nodes for run in runs)
        node_count = sum(len(run.nodes) for run in runs)
        if stacks := _main_stacks(root, node_count):
            parents = [stack[0].path[:-1] for stack in stacks]
        elif is_main and root.children:
            parents = [_innermost_wrapper(root, node_count).path]
        else:
            return
        self._spine = {parent[:length] for parent in parents for length in range(len(parent) + 1)}
        self._wrapper = _common_start(parents)
        self._add_children(root)

    def _add_children(self, parent: Module) -> None:
        """Find the holder of each child. Closed repeats that follow each other share one."""
        for repeats in parent.repeats():
            for stands_alone, run in groupby(repeats, key=self._stands_alone):
                modules = list(run)
                if stands_alone:
                    for module in modules:
                        self._add_alone(module)
                else:
                    paths = tuple(module.path for module in modules)
                    self._holders.update(dict.fromkeys(paths, Holder(paths, is_open=False)))

    def _stands_alone(self, module: Module) -> bool:
        display = self._display
        path = module.path
        return path in self._spine or path in display.opened or path in display.listed

    def _add_alone(self, module: Module) -> None:
        path = module.path
        if path in self._spine:
            self._add_children(module)
        elif path in self._display.opened:
            self._holders[path] = Holder((path,), is_open=True)
            self._add_children(module)
        else:
            self._holders[path] = Holder((path,), is_open=False)

    def _find(self, scope: ModulePath) -> Place:
        place: list[Holder] = []
        for length in range(1, len(scope) + 1):
            path = scope[:length]
            if path in self._display.collapsed:
                return (*place, Holder((path,), is_open=False))
            if path in self._holders:
                place.append(self._holders[path])
                if not place[-1].is_open:
                    return tuple(place)
        if scope in self._spine:  # the spine's own nodes all share one holder
            is_open = any((*path, OTHER_NODES) in self._display.opened for path in self._spine)
            return (Holder(((OTHER_NODES,),), is_open),)
        return tuple(place)


def has_overview(view: View) -> bool:
    """Tell whether the main graph, or a body that is larger, is made of layers or modules."""
    by_graph: dict[int, list[NodeView]] = {}
    for node in sorted(view.nodes.values(), key=attrgetter("rank")):
        by_graph.setdefault(node.graph, []).append(node)
    drawn = [nodes for nodes in by_graph.values() if view.enclosing(nodes[0].id)[-1] == view.main]
    largest = max(drawn, key=len, default=[])
    root = tree_of(largest)
    if _main_stacks(root, len(largest)):
        return True
    parts = _innermost_wrapper(root, len(largest)).children.values()
    is_mostly_parts = 2 * sum(len(part.nodes) for part in parts) > len(largest)
    return is_mostly_parts and 1 < len(parts) <= _MOST_PARTS and largest[0].graph == view.main


def _innermost_wrapper(module: Module, node_count: int) -> Module:
    """Find the innermost module that has children and holds nearly the whole graph."""
    for child in module.children.values():
        if child.children and len(child.nodes) >= _LEAST_SHARE_OF_A_WRAPPER * node_count:
            return _innermost_wrapper(child, node_count)
    return module


def _main_stacks(root: Module, node_count: int) -> list[list[Module]]:
    """List the outermost groups of repeats, unless they are only a small part of the graph."""
    stacks = root.stacks()
    in_layers = sum(len(layer.nodes) for stack in stacks for layer in stack)
    if in_layers < _LEAST_SHARE_IN_LAYERS * node_count:
        return []
    return stacks


def _common_start(paths: Sequence[ModulePath]) -> ModulePath:
    common = []
    for names in zip(*paths, strict=False):
        if len(set(names)) > 1:
            break
        common.append(names[0])
    return tuple(common)
