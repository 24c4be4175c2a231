"""Questions about a view: who reads what, what matches a search, and which modules there are."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property

from foldlight_passes.data.view import NodeView, View

Match = Callable[[str, set[str]], set[str]]
_MOST_KINDS = 50  # of layer, that the layers of one name are compared with
_FIELDS = ("op", "name", "attr", "shape")


def matching(expression: str, texts: set[str]) -> set[str]:
    """The texts in which a regular expression is found. There is no limit to the time it takes."""
    return set(filter(re.compile(expression, re.IGNORECASE | re.MULTILINE).search, texts))


class Index:
    def __init__(self, view: View) -> None:
        self.view = view

    @cached_property
    def producers(self) -> dict[int, int]:
        return {value: node.id for node in self.view.nodes.values() for value in node.outputs}

    @cached_property
    def readers(self) -> dict[int, list[int]]:
        readers: dict[int, list[int]] = {}
        for node in self.view.nodes.values():
            for port in node.inputs:
                readers.setdefault(port.value, []).append(node.id)
        return readers

    @cached_property
    def _results(self) -> dict[int, set[int]]:
        """The outputs of each graph."""
        return {key: {p.value for p in graph.outputs} for key, graph in self.view.graphs.items()}

    def above(self, key: int) -> list[int]:
        """The nodes and inputs that a node, or a value, comes from."""
        node = self.view.nodes.get(key)
        if node is None:
            return [self.producers[key]] if key in self.producers else []
        ports = [*node.inputs, *(p for body in node.bodies for p in self.view.graphs[body].outputs)]
        return list(
            dict.fromkeys(self.producers.get(p.value, p.value) for p in ports if not p.constant)
        )

    def below(self, key: int) -> list[int]:
        node = self.view.nodes.get(key)
        values = node.outputs if node else (key,)
        found = [reader for value in values for reader in self.readers.get(value, ())]
        graph = self.view.graphs[node.graph] if node else None
        if graph and graph.owner and not self._results[graph.id].isdisjoint(values):
            found.append(graph.owner)
        return list(dict.fromkeys(found))

    def reach(
        self, keys: Iterable[int], step: Callable[[int], list[int]], depth: int = -1
    ) -> set[int]:
        """With the nodes around the bodies that it enters, so that all can be drawn."""
        edge = set(keys)
        found = set(edge)
        while edge and depth:
            edge, depth = {other for key in edge for other in step(key)} - found, depth - 1
            found.update(edge)
        owners = {self.view.graphs[g].owner for key in found for g in self.view.enclosing(key)}
        return found | owners - {0}

    def root_of(self, key: int) -> int:
        """The main graph or function body that a node or value lies in."""
        graphs = self.view.graphs
        node = (
            key
            if key in self.view.nodes
            else self.producers.get(key) or next(iter(self.readers.get(key, ())), 0)
        )
        if node:
            return self.view.enclosing(node)[-1]
        graph = next((g for g in graphs.values() if any(p.value == key for p in g.inputs)), None)
        return (
            self.view.main
            if graph is None
            else self.root_of(graph.owner)
            if graph.owner
            else graph.id
        )

    def _fields(self, node: NodeView) -> dict[str, str]:
        values = self.view.values
        outputs = [values[key] for key in node.outputs if key in values]
        constants = [values[p.value] for p in node.inputs if p.constant and p.value in values]
        return {
            "op": node.op,
            "name": "\n".join([node.name, *(value.name for value in (*outputs, *constants))]),
            "attr": "\n".join(node.attributes),
            "shape": "\n".join(value.type for value in outputs),
        }

    @cached_property
    def _entries(self) -> list[tuple[int, dict[str, str]]]:
        view = self.view
        inputs = [
            (p.value, view.values[p.value]) for p in view.graphs[view.main].inputs if not p.constant
        ]
        entries = [(key, {"name": value.name, "shape": value.type}) for key, value in inputs]
        return entries + [
            (n.id, self._fields(n)) for n in sorted(view.nodes.values(), key=lambda n: n.rank)
        ]

    def search(self, query: str, match: Match = matching) -> list[int]:
        """Words must all match. `op:`, `name:`, `attr:` or `shape:` narrows one; /…/ is a regex.

        Regular expressions go to `match`, so that the caller can limit their time.
        """
        words = re.findall(r"(?:\w+:)?/.+/(?=\s|$)|\S+", query)
        entries = self._entries if words else []
        for only, word in map(_split_field, words):
            texts = {text for _, fields in entries for text in _texts(fields, only)}
            if len(word) > 2 and word[0] == word[-1] == "/":
                found = match(word[1:-1], texts)
            else:
                found = matching(_plain_pattern(word, only), texts)
            entries = [entry for entry in entries if not found.isdisjoint(_texts(entry[1], only))]
        return [key for key, _ in entries]


def _split_field(word: str) -> tuple[str, str]:
    """The field that a word is narrowed to, if any, and the rest of it."""
    only, _, rest = word.partition(":")
    return (only, rest) if only in _FIELDS else ("", word)


def _texts(fields: dict[str, str], only: str) -> Iterable[str]:
    return [fields.get(only, "")] if only else fields.values()


def _plain_pattern(word: str, only: str) -> str:
    """Finds the word however `=` and the sizes of a shape are spaced. It has no repeats."""
    pattern = re.escape(word).replace("=", " ?= ?")
    pattern = re.sub("[,×]" if only != "shape" else "[,×]|(?<=[0-9])x", ", ?", pattern)
    return f"^{pattern}$" if only == "op" else pattern


@dataclass
class Module:
    path: tuple[str, ...]
    nodes: list[int] = field(default_factory=list)
    ops: Counter[str] = field(default_factory=Counter)
    children: dict[str, Module] = field(default_factory=dict)

    def repeats(self) -> list[list[Module]]:
        """Its children, with those together that differ in a number and hardly in their nodes."""
        groups: dict[str, list[list[Module]]] = {}
        for name, child in self.children.items():
            similar = groups.setdefault(re.sub(r"\d+", "#", name), [])
            for group in similar[:_MOST_KINDS]:
                if 2 * (group[-1].ops & child.ops).total() >= 0.8 * (
                    len(group[-1].nodes) + len(child.nodes)
                ):
                    group.append(child)
                    break
            else:
                similar.append([child])
        return [group for similar in groups.values() for group in similar]

    def repeated(self) -> list[Module]:
        """The outermost repeated layers."""
        return [
            m
            for group in self.repeats()
            for m in (group if len(group) > 1 else group[0].repeated())
        ]


def module_tree(view: View) -> Module:
    root = Module(())
    for node in sorted(view.nodes.values(), key=lambda node: node.rank):
        module = root
        for name in node.scope:
            if name not in module.children:
                module.children[name] = Module((*module.path, name))
            module = module.children[name]
            module.nodes.append(node.id)
            module.ops[node.op] += 1
    return root
