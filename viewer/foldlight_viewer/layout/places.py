"""Where a display puts the nodes of each module: inside which frames, and in which closed box."""

from __future__ import annotations

from itertools import groupby
from typing import NamedTuple

from foldlight_passes.data.modules import OTHER_NODES, Module, ModulePath
from foldlight_viewer.layout.display import Display
from foldlight_viewer.layout.spine import Spine, common_start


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

    def __init__(self, root: Module, spine: Spine, display: Display) -> None:
        """`spine` is empty unless the graph is drawn as an overview."""
        self._display = display
        self._spine = spine.paths
        self._wrapper = spine.wrapper
        self._holders: dict[ModulePath, Holder] = {}
        self._known: dict[ModulePath, Place] = {}
        if spine.paths:
            self._add_children(root)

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
        return parent[len(common_start([parent, self._wrapper])) :]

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
