"""Pairs the nodes of two models by structure. Sure pairs come first, and spread along the edges."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cache

from foldlight_passes.model import schemas
from foldlight_passes.model.graph import EXIT, Graph, Node, Value
from foldlight_passes.model.model import Model
from foldlight_passes.model.tensor import Tensor

Key = Callable[[Node], Hashable]


def stored(value: Value | None) -> Tensor | None:
    return (value.tensor or value.default) if value else None


def content(tensor: Tensor) -> Hashable:
    return tensor.digest if tensor.readable else (tensor.dtype, tensor.shape)


def settings(node: Node) -> dict[str, object]:
    """Attributes with their defaults, so that writing one out is no change."""
    found: dict[str, object] = dict(schemas.defaults(node.domain, node.op, node.opset))
    for name, attribute in node.attributes.items():
        if attribute.HasField("t"):
            found[name] = content(Tensor(attribute.t))
        elif attribute.ref_attr_name or not attribute.type:
            found[name] = f"@{attribute.ref_attr_name}"
        elif all(name != body.slot for body in node.bodies):
            found[name] = node.attr(name)
    return found


def paired(left: Sequence[Value], right: Sequence[Value]) -> list[tuple[Value, Value]]:
    """Inputs or outputs: by name, and the rest by position if they are equally many."""
    by_name = {value.name: value for value in right}
    pairs = [(value, by_name[value.name]) for value in left if value.name in by_name]
    taken = {value.name for value, _ in pairs}
    rest = [[value for value in side if value.name not in taken] for side in (left, right)]
    return pairs + (list(zip(*rest, strict=True)) if len(rest[0]) == len(rest[1]) else [])


class Matching:
    def __init__(self, left: Model, right: Model) -> None:
        self.nodes: dict[Node, Node] = {}
        self.values: dict[Value, Value] = {}
        self._taken: set[Node] = set()
        self._ends: list[tuple[Value, Value]] = []
        self._upward: deque[tuple[Value, Value]] = deque()
        self._downward: deque[tuple[Value, Value]] = deque()
        self._sides = list(left.nodes()), list(right.nodes())
        self._form: Key = cache(lambda node: (node.kind, repr(sorted(settings(node).items()))))
        self._exact: Key = cache(
            lambda node: (self._form(node), *(content(t) for t in map(stored, node.inputs) if t))
        )
        self._graphs(left.graph, right.graph, by_name=True)
        for key, function in left.functions.items():
            if key in right.functions:
                self._graphs(function.body, right.functions[key].body)
        self._anchor(
            lambda n: (
                self._exact(n) if any(t and t.size > 8 for t in map(stored, n.inputs)) else None
            )
        )
        self._spread(self._exact)
        self._anchor(lambda node: (self._exact(node), *(value.name for value in node.results)))
        for likeness in (self._exact, self._form, lambda node: node.kind):
            self._upward += self._ends
            self._downward += self.values.items()
            self._spread(likeness)
            self._anchor(lambda node, alike=likeness: node.name and (alike(node), node.name))  # type: ignore[misc]
            self._spread(likeness)
        self._anchor(self._exact)
        self._spread(self._form)

    def _graphs(self, left: Graph, right: Graph, by_name: bool = False) -> None:
        def pair(a: Sequence[Value], b: Sequence[Value]) -> Iterable[tuple[Value, Value]]:
            return paired(a, b) if by_name else zip(a, b, strict=False)

        inputs = list(pair(*([v for v in g.inputs if not v.default] for g in (left, right))))
        self.values.update(inputs)
        self._downward += inputs
        ends = list(pair(left.outputs, right.outputs))
        self._ends += ends
        self._upward += ends

    def _free(self, left: Node, right: Node) -> bool:
        return left not in self.nodes and right not in self._taken and left.kind != EXIT

    def _match(self, left: Node, right: Node) -> None:
        self.nodes[left] = right
        self._taken.add(right)
        results = [(a, b) for a, b in zip(left.outputs, right.outputs, strict=False) if a and b]
        self.values.update(results)
        self._downward += results
        self._upward += [(a, b) for a, b in zip(left.inputs, right.inputs, strict=False) if a and b]
        for body in left.bodies:
            for other in (other for other in right.bodies if other.slot == body.slot):
                self._graphs(body, other)

    def _anchor(self, key: Key) -> None:
        """Match the free nodes whose key occurs once on each side."""
        tables: list[dict[Hashable, list[Node]]] = [{}, {}]
        for table, nodes in zip(tables, self._sides, strict=True):
            for node in nodes:
                if node not in self.nodes and node not in self._taken and (found := key(node)):
                    table.setdefault(found, []).append(node)
        for found, nodes in tables[0].items():
            if len(nodes) == len(tables[1].get(found, ())) == 1:
                self._match(nodes[0], tables[1][found][0])

    def _spread(self, likeness: Key) -> None:
        """Upward first: a value has one producer, but may have several readers that look alike."""
        for left, right in list(self.nodes.items()):
            self._upward += [
                (a, b) for a, b in zip(left.inputs, right.inputs, strict=False) if a and b
            ]
        while self._upward or self._downward:
            if self._upward:
                a, b = (value.producer for value in self._upward.popleft())
                if a and b and self._free(a, b) and likeness(a) == likeness(b):
                    self._match(a, b)
                continue
            first, second = self._downward.popleft()
            offered: dict[Hashable, deque[Node]] = {}
            for user in second.users():
                if user not in self._taken and user.kind != EXIT:
                    offered.setdefault((likeness(user), user.inputs.index(second)), deque()).append(
                        user
                    )
            for user in first.users() if offered else ():
                alike = user.kind != EXIT and offered.get(
                    (likeness(user), user.inputs.index(first))
                )
                if alike and self._free(user, alike[0]):
                    self._match(user, alike.popleft())
