"""Finds the repeated layers that a file does not name, and gives them module paths.

Without any module paths, the layers show in the operators along the longest path of the graph.
That path does not depend on the order of the nodes in the file. With paths, the layers may still
be spread over several lists, as in `attention.0, norm.0, attention.1, norm.1`.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate
from string import ascii_uppercase

from foldlight_passes.data.modules import ModulePath, without_numbers
from foldlight_passes.explain.scopes import module_path
from foldlight_passes.model.graph import Graph, Node, Value, by_rank
from foldlight_passes.present.repetition import repetitions

_SMALLEST_GRAPH = 24  # in nodes
_LEAST_OPERATORS = 10  # on the longest path, in all the repeats of a layer
_LEAST_MODULES = 8  # in all the repeats of a layer that is spread over several lists
_PRODUCT = re.compile("Conv|MatMul|Gemm|Einsum|Attention|LSTM|GRU|RNN")  # each layer has one
_READ_ONLY_SIZES = ("Shape", "Size")


class ModulePaths:
    """The module path of each node, as the exporter wrote it or as it was found here.

    A ViewSource makes one. It looks for layers only then, so that they stay as they are from step
    to step: a new node is in the module of the one that it replaces.
    """

    def __init__(self, graphs: Iterable[Graph]) -> None:
        self._paths: dict[Node, ModulePath] = {}
        self._found: dict[Node, ModulePath] = {}
        for graph in graphs:
            if len(graph.nodes) < _SMALLEST_GRAPH:
                continue
            paths = {node: module_path(node) for node in graph.ordered()}
            self._paths.update(paths)
            if 2 * sum(map(bool, paths.values())) < len(paths):
                self._found.update(_by_operators(list(paths)))
            else:
                self._found.update(_by_interleaved_lists(paths))

    def of(self, node: Node) -> ModulePath:
        ancestor = node
        while self._found and ancestor not in self._found:
            origin = ancestor.origin
            if origin is None or not origin.sources or origin.rule == "inline-call":
                break
            ancestor = ancestor.template or origin.sources[-1]
        if ancestor in self._found:
            return self._found[ancestor]
        if node in self._paths:
            return self._paths[node]
        return module_path(node)


# Layers among operators


def _by_operators(nodes: Sequence[Node]) -> dict[Node, ModulePath]:
    """Cut the longest path into layers and what lies between, and sort the other nodes in."""
    sources = {node: _producers(node) for node in nodes}
    spine = _longest_path(sources)
    found = repetitions([node.kind for node in spine], _LEAST_OPERATORS)
    found = [
        run for run in found if any(_PRODUCT.search(n.op) for n in spine[run.start : run.stop])
    ]
    if not found:
        return {}
    crossings = _crossings(spine, sources)
    parts: list[tuple[str, Sequence[Node]]] = []
    done = 0
    gap_name = "stem"
    for run, name in zip(found, _names("block", len(found)), strict=False):
        # A layer begins where the fewest values pass, which is after a residual Add.
        start = min(reversed(run.possible_starts), key=crossings.__getitem__)
        parts.append((gap_name, spine[done:start]))
        done = start
        for number in range(run.times):
            parts.append((f"{name}.{number}", spine[done : done + run.period]))
            done += run.period
        gap_name = f"after {name}"
    parts.append(("head", spine[done:]))

    part_of = {node: number for number, (_, members) in enumerate(parts) for node in members}
    _add_side_branches(part_of, sources)
    return {node: (parts[number][0],) for node, number in part_of.items()}


def _names(stem: str, count: int) -> list[str]:
    """Tell several kinds of layer apart by letters, since numbers count the repeats of one."""
    if count == 1:
        return [stem]
    return [f"{stem} {letter}" for letter in ascii_uppercase[:count]]


def _producers(node: Node) -> list[Node]:
    producers = [value.producer for value in node.needs()]
    return [producer for producer in producers if producer and producer.graph is node.graph]


def _longest_path(sources: Mapping[Node, Sequence[Node]]) -> list[Node]:
    """Follow the data, and not the sizes that are read from it. Producers come first."""
    length: dict[Node, int] = {}
    previous: dict[Node, Node] = {}
    for node, producers in sources.items():
        if node.op in _READ_ONLY_SIZES:
            continue
        if on_a_path := [producer for producer in producers if producer in length]:
            previous[node] = max(on_a_path, key=length.__getitem__)
            length[node] = length[previous[node]] + 1
        elif any(_is_data(value, node.graph) for value in node.operands):
            length[node] = 1
    if not length:
        return []
    path = [max(length, key=length.__getitem__)]
    while path[-1] in previous:
        path.append(previous[path[-1]])
    return path[::-1]


def _is_data(value: Value, graph: Graph) -> bool:
    """Tell whether a value comes into the graph from outside, and is no weight."""
    return value.tensor is None and (value.is_input or value.graph is not graph)


def _crossings(spine: Sequence[Node], sources: Mapping[Node, Sequence[Node]]) -> list[int]:
    """Count, for each place on the spine, the side branches that pass it."""
    position = {node: index for index, node in enumerate(spine)}
    left_at = dict(position)  # the last node of the spine that each node depends on
    changes = [0] * (len(spine) + 2)
    for node, producers in sources.items():
        origins = {left_at[producer] for producer in producers if producer in left_at}
        if node in position:
            for origin in origins - {position[node] - 1}:
                changes[origin + 2] += 1  # a cut just after the origin parts only one value
                changes[position[node] + 1] -= 1
        elif origins and node.op not in _READ_ONLY_SIZES:
            left_at[node] = max(origins)
    return list(accumulate(changes))


def _add_side_branches(part_of: dict[Node, int], sources: Mapping[Node, Sequence[Node]]) -> None:
    """Put a node into the part that reads it. One that parts share, such as a mask, gets none."""
    earliest: dict[Node, int] = {}  # the last part that each node depends on
    for node, producers in sources.items():
        earliest[node] = part_of.get(
            node, max((earliest.get(p, -1) for p in producers), default=-1)
        )
    readers: dict[Node, set[int | None]] = {}
    for node, producers in reversed(list(sources.items())):
        if node not in part_of:
            parts = readers.get(node, set())
            first = min((part for part in parts if part is not None), default=None)
            if len(parts) == 1 and first is not None:
                part_of[node] = first
            elif earliest[node] >= 0 and (not parts or first == earliest[node]):
                part_of[node] = earliest[node]
        for producer in producers:
            readers.setdefault(producer, set()).add(part_of.get(node))


# Layers among modules


def _by_interleaved_lists(paths: Mapping[Node, ModulePath]) -> dict[Node, ModulePath]:
    """Put a module around each turn of a sequence of children that repeats."""
    children: dict[ModulePath, dict[str, None]] = {}
    for path in dict.fromkeys(paths.values()):
        for depth, name in enumerate(path):
            children.setdefault(path[:depth], {})[name] = None
    layer_of: dict[ModulePath, str] = {}
    for parent, names in children.items():
        if len(names) >= _LEAST_MODULES:
            for name, layer in _layers_of_children(list(names)):
                layer_of[(*parent, name)] = layer
    if not layer_of:
        return {}

    found: dict[Node, ModulePath] = {}
    for node, path in paths.items():
        new_path: list[str] = []
        for depth, name in enumerate(path):
            if path[: depth + 1] in layer_of:
                new_path.append(layer_of[path[: depth + 1]])
            new_path.append(name)
        found[node] = tuple(new_path)
    _add_joining_nodes(found, paths, layer_of)
    return found


def _layers_of_children(names: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Yield each child that lies in a layer, with that layer's name."""
    found = repetitions([without_numbers(name) for name in names], _LEAST_MODULES)
    found = [run for run in found if run.period > 1]  # the others are layers already
    for run, stem in zip(found, _names("layer", len(found)), strict=False):
        for offset in range(run.covered):
            yield names[run.start + offset], f"{stem}.{offset // run.period}"


def _add_joining_nodes(
    found: dict[Node, ModulePath],
    paths: Mapping[Node, ModulePath],
    layer_of: Mapping[ModulePath, str],
) -> None:
    """Move a parent's own nodes, such as a residual Add, into the layer that they read from.

    What comes after the last layer stays outside.
    """
    last_in_a_layer: dict[ModulePath, Node] = {}
    for node, path in paths.items():
        for depth in range(len(path)):
            if path[: depth + 1] in layer_of:
                last_in_a_layer[path[:depth]] = node
    layers = set(layer_of.values())
    for node, path in paths.items():
        if path in last_in_a_layer and node.rank < last_in_a_layer[path].rank:
            parent = found[node]
            for producer in sorted(_producers(node), key=by_rank):
                holder = found.get(producer, ())[: len(parent) + 1]
                if holder and holder[:-1] == parent and holder[-1] in layers:
                    found[node] = holder
