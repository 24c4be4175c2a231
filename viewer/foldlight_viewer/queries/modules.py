"""The tree of the exporter's modules, and the layers that repeat in it."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass, field

from foldlight_passes.data.view import View

_LEAST_SIMILARITY = 0.8  # the share of their operators that two repeats have in common
_MOST_COMPARISONS = 50  # for one module; without a limit the work would be quadratic


@dataclass
class Module:
    """One module of the exported program, such as `encoder/layer.0`. Its parent owns it."""

    path: tuple[str, ...]
    nodes: list[int] = field(default_factory=list)  # with those of its children
    ops: Counter[str] = field(default_factory=Counter)  # how often each operator occurs in them
    children: dict[str, Module] = field(default_factory=dict)

    def repeats(self) -> list[list[Module]]:
        """Sort the children into groups, each of which holds the repeats of one layer.

        Repeats have names that differ only in a number, and nearly the same operators.
        """
        groups_by_name: dict[str, list[list[Module]]] = {}
        for name, child in self.children.items():
            name_without_numbers = re.sub(r"\d+", "#", name)
            _add_to_a_group(child, groups_by_name.setdefault(name_without_numbers, []))
        return [group for groups in groups_by_name.values() for group in groups]

    def repeated(self) -> list[Module]:
        """List the outermost layers below this module that occur more than once."""
        layers = []
        for group in self.repeats():
            if len(group) > 1:
                layers += group
            else:
                layers += group[0].repeated()
        return layers


def _add_to_a_group(module: Module, groups: list[list[Module]]) -> None:
    for group in groups[:_MOST_COMPARISONS]:
        if _are_alike(group[-1], module):
            group.append(module)
            return
    groups.append([module])


def _are_alike(first: Module, second: Module) -> bool:
    in_common = (first.ops & second.ops).total()
    mean_size = (len(first.nodes) + len(second.nodes)) / 2
    return in_common >= _LEAST_SIMILARITY * mean_size


def module_tree(view: View) -> Module:
    """Build the tree of modules from the nodes' module paths. The root itself lists no nodes."""
    root = Module(path=())
    for node in sorted(view.nodes.values(), key=lambda node: node.rank):
        module = root
        for name in node.scope:
            if name not in module.children:
                module.children[name] = Module(path=(*module.path, name))
            module = module.children[name]
            module.nodes.append(node.id)
            module.ops[node.op] += 1
    return root
