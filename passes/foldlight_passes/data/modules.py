"""The tree of a model's modules, and the layers that repeat in it."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from foldlight_passes.data.view import Category, NodeView, View

ModulePath = tuple[str, ...]  # such as ("encoder", "layer.0", "attention")

# The last part of the path of a module's own nodes, which lie in none of its children.
OTHER_NODES = "other nodes"

_NUMBER = re.compile(r"\d+")
_LEAST_SHARED_CHILDREN = 0.6
_LEAST_SHARED_OPERATORS = 0.7
_SMALLEST_PAIR = 3  # in nodes; two smaller modules, such as fc1 and fc2, are alike by chance


@dataclass
class Module:
    """One module of the exported program, such as `encoder/layer.0`. Its parent owns it."""

    path: ModulePath
    nodes: list[NodeView] = field(default_factory=list)  # with those of its children
    children: dict[str, Module] = field(default_factory=dict)  # in the order in which they end

    @cached_property
    def ops(self) -> Counter[str]:
        """How often each operator occurs in it."""
        return Counter(node.op for node in self.nodes)

    @cached_property
    def child_names(self) -> Counter[str]:
        """The names of its children, without their numbers."""
        return Counter(map(without_numbers, self.children))

    @cached_property
    def longest_list(self) -> int:
        """The length of the longest list among its children, such as `layers.0` to `layers.3`.

        It goes by the numbers, since a rewrite may have removed a whole item.
        """
        numbers: dict[str, list[int]] = {}
        for name in self.children:
            stem, _, ending = name.rpartition(".")
            if ending.isdecimal():
                numbers.setdefault(stem, []).append(int(ending))
        return max((max(items) - min(items) + 1 for items in numbers.values()), default=0)

    def repeats(self) -> list[list[Module]]:
        """Sort the children into groups, each of which is one layer as often as it occurs in a row.

        Repeats have names that differ only in a number, and are built alike.
        """
        runs: list[list[Module]] = []
        for child in self.children.values():
            if runs and _are_alike(runs[-1][-1], child):
                runs[-1].append(child)
            else:
                runs.append([child])
        groups = []
        for run in runs:
            if len(run) > 2 or any(len(module.nodes) >= _SMALLEST_PAIR for module in run):
                groups.append(run)
            else:
                groups += [[module] for module in run]
        return groups

    def stacks(self) -> list[list[Module]]:
        """List the outermost groups of repeats below this module."""
        stacks = []
        for group in self.repeats():
            if len(group) > 1:
                stacks.append(group)
            else:
                stacks += group[0].stacks()
        return stacks


def _are_alike(first: Module, second: Module) -> bool:
    """Compare mostly what rewrites leave alone, so that a half-optimized stack stays one."""
    if without_numbers(first.path[-1]) != without_numbers(second.path[-1]):
        return False
    if first.children and second.children:
        # A stage of three blocks is no repeat of a stage of four.
        if first.longest_list != second.longest_list:
            return False
        return _shared(first.child_names, second.child_names) >= _LEAST_SHARED_CHILDREN
    products = _product_count(first)
    if products and products == _product_count(second):
        return True
    return _shared(_computing_ops(first), _computing_ops(second)) >= _LEAST_SHARED_OPERATORS


def _computing_ops(module: Module) -> Counter[str]:
    """Count the operators, without those that work on shapes unless there are no others."""
    return (
        Counter(node.op for node in module.nodes if node.category != Category.SHAPE) or module.ops
    )


def _product_count(module: Module) -> int:
    return sum(node.category == Category.LAYER for node in module.nodes)


def _shared(first: Counter[str], second: Counter[str]) -> float:
    """Give the share of their items that two collections have in common."""
    return 2 * (first & second).total() / (first.total() + second.total())


@lru_cache(maxsize=4096)
def without_numbers(name: str) -> str:
    """Turn `layer.3` into `layer.*`, which all its repeats share."""
    return _NUMBER.sub("*", name)


def module_tree(view: View) -> Module:
    """Build the tree of all modules of a view. The root itself lists no nodes."""
    return tree_of(sorted(view.nodes.values(), key=attrgetter("graph", "rank")))


def tree_of(nodes: Iterable[NodeView]) -> Module:
    """Build the tree of the modules of these nodes, which come in the order in which they run."""
    return tree_of_runs(list(run) for _, run in groupby(nodes, key=attrgetter("scope")))


def tree_of_runs(runs: Iterable[Sequence[NodeView]]) -> Module:
    """Build the tree from runs of nodes, each of which has a single module path."""
    root = Module(path=())
    for members in runs:
        module = root
        for name in members[0].scope:
            # A module's first nodes, such as those that prepare a weight, may run at any time.
            child = module.children.pop(name, None) or Module(path=(*module.path, name))
            module.children[name] = child
            module = child
            module.nodes += members
    return root


class ModuleChoice(NamedTuple):
    """What one box, frame or row stands for: a module, or the repeats of a layer."""

    title: str
    paths: tuple[ModulePath, ...]  # one for each repeat
    nodes: tuple[int, ...]

    @classmethod
    def of(cls, repeats: Sequence[Module]) -> ModuleChoice:
        """Describe one of the groups that `Module.repeats` gives."""
        paths = tuple(module.path for module in repeats)
        nodes = tuple(node.id for module in repeats for node in module.nodes)
        return cls(stack_title(paths), paths, nodes)

    @property
    def id(self) -> int:
        """A negative number, so no node or value has it. Repeats share that of the first."""
        return -1 - hash(self.paths[0]) % 2**30

    def holds(self, node: NodeView) -> bool:
        return any(lies_in(node, path) for path in self.paths)


def lies_in(node: NodeView, path: ModulePath) -> bool:
    return (*node.scope, OTHER_NODES)[: len(path)] == path


def stack_title(paths: Sequence[ModulePath]) -> str:
    """Name a module, or its repeats: `layer.0` to `layer.11` are `layer ×12`."""
    name = paths[0][-1]
    if len(paths) == 1:
        return name
    stem = without_numbers(name).removesuffix("*").rstrip("._") or "layer"
    return f"{stem} ×{len(paths)}"


def layer_in(path: Sequence[str]) -> str:
    """Give the first part of a path that ends in a number, such as `layer.3`; or else ""."""
    return next((part for part in path if part.rpartition(".")[2].isdigit()), "")
