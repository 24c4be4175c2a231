"""Pairs the nodes of two models by structure, so that renaming or reordering is no difference."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cache, partial

from foldlight_passes.compare.likeness import (
    MOST_ELEMENTS_OF_SMALL_CONSTANT,
    content_key,
    effective_attributes,
    pair_by_name,
)
from foldlight_passes.model.graph import EXIT, Graph, Node, Value
from foldlight_passes.model.model import Model
from foldlight_passes.model.tensor import Tensor

Key = Callable[[Node], Hashable]  # nodes with equal keys are alike; None matches nothing
Pair = tuple[Value, Value]


class Matching:
    """The node and the value of the right model that each one of the left model stands for.

    Two moves alternate. *Anchoring* pairs nodes whose key occurs once in each model. *Spreading*
    walks along the edges from what is paired, and pairs the neighbours that are alike. The surest
    keys go first: equal weights, then equal attributes, then merely the same operator.
    """

    def __init__(self, left: Model, right: Model) -> None:
        self.nodes: dict[Node, Node] = {}
        self.values: dict[Value, Value] = {}
        self._left_nodes = list(left.nodes())
        self._right_nodes = list(right.nodes())
        self._paired_right: set[Node] = set()
        self._graph_outputs: list[Pair] = []
        self._upward: deque[Pair] = deque()  # values whose producers are still to be compared
        self._downward: deque[Pair] = deque()  # values whose users are still to be compared
        self._by_attributes: Key = cache(_operator_and_attributes)
        self._by_constants: Key = cache(self._attributes_and_constants)

        self._pair_interfaces(left.graph, right.graph, pair_by_name)
        for key, function in left.functions.items():
            if key in right.functions:
                self._pair_interfaces(function.body, right.functions[key].body, _pair_by_position)
        self._pair_nodes()

    def _pair_nodes(self) -> None:
        self._anchor(self._by_weights)
        self._spread(self._by_constants)
        self._anchor(self._by_output_names)
        for key in (self._by_constants, self._by_attributes, _by_operator):
            self._upward += self._graph_outputs
            self._downward += self.values.items()
            self._spread(key)
            self._anchor(partial(_with_name, key))
            self._spread(key)
        self._anchor(self._by_constants)
        self._spread(self._by_attributes)

    # Keys

    def _attributes_and_constants(self, node: Node) -> Hashable:
        return self._by_attributes(node), *map(content_key, _constants(node))

    def _by_weights(self, node: Node) -> Hashable:
        if any(tensor.size > MOST_ELEMENTS_OF_SMALL_CONSTANT for tensor in _constants(node)):
            return self._by_constants(node)
        return None

    def _by_output_names(self, node: Node) -> Hashable:
        return self._by_constants(node), *(value.name for value in node.results)

    # Pairing

    def _pair_interfaces(
        self, left: Graph, right: Graph, pair: Callable[[list[Value], list[Value]], list[Pair]]
    ) -> None:
        inputs = pair(left.required_inputs, right.required_inputs)
        self.values.update(inputs)
        self._downward += inputs
        outputs = pair(left.outputs, right.outputs)
        self._graph_outputs += outputs
        self._upward += outputs

    def _are_unpaired(self, left: Node, right: Node) -> bool:
        return left not in self.nodes and right not in self._paired_right

    def _pair(self, left: Node, right: Node) -> None:
        self.nodes[left] = right
        self._paired_right.add(right)
        results = _pair_by_position(left.outputs, right.outputs)
        self.values.update(results)
        self._downward += results
        self._upward += _pair_by_position(left.inputs, right.inputs)
        right_bodies = {body.slot: body for body in right.bodies}
        for body in left.bodies:
            if body.slot in right_bodies:
                self._pair_interfaces(body, right_bodies[body.slot], _pair_by_position)

    def _anchor(self, key: Key) -> None:
        """Pair the unpaired nodes whose key occurs once on each side."""
        left = grouped((node for node in self._left_nodes if node not in self.nodes), key)
        right = grouped((node for node in self._right_nodes if node not in self._paired_right), key)
        for shared_key, left_nodes in left.items():
            right_nodes = right.get(shared_key, [])
            if len(left_nodes) == 1 and len(right_nodes) == 1:
                self._pair(left_nodes[0], right_nodes[0])

    def _spread(self, key: Key) -> None:
        """Go upward first: a value has one producer, but may have several users that look alike."""
        for left, right in self.nodes.items():
            self._upward += _pair_by_position(left.inputs, right.inputs)
        while self._upward or self._downward:
            if self._upward:
                self._pair_producers(*self._upward.popleft(), key)
            else:
                self._pair_users(*self._downward.popleft(), key)

    def _pair_producers(self, left_value: Value, right_value: Value, key: Key) -> None:
        left = left_value.producer
        right = right_value.producer
        if left and right and self._are_unpaired(left, right) and key(left) == key(right):
            self._pair(left, right)

    def _pair_users(self, left_value: Value, right_value: Value, key: Key) -> None:
        """Pair users that are alike and read the value at the same input, in their order."""
        candidates: dict[Hashable, deque[Node]] = {}
        for user in right_value.users():
            if user.kind != EXIT and user not in self._paired_right:
                slot = user.inputs.index(right_value)
                candidates.setdefault((key(user), slot), deque()).append(user)
        if not candidates:
            return
        for user in left_value.users():
            if user.kind == EXIT:
                continue
            alike = candidates.get((key(user), user.inputs.index(left_value)))
            if alike and self._are_unpaired(user, alike[0]):
                self._pair(user, alike.popleft())


def _by_operator(node: Node) -> Hashable:
    return node.kind


def _operator_and_attributes(node: Node) -> Hashable:
    return node.kind, repr(sorted(effective_attributes(node).items()))


def _with_name(key: Key, node: Node) -> Hashable:
    return (key(node), node.name) if node.name else None


def _constants(node: Node) -> list[Tensor]:
    return [value.stored_tensor for value in node.operands if value.stored_tensor]


def grouped(nodes: Iterable[Node], key: Key) -> dict[Hashable, list[Node]]:
    groups: dict[Hashable, list[Node]] = {}
    for node in nodes:
        found = key(node)
        if found is not None:
            groups.setdefault(found, []).append(node)
    return groups


def _pair_by_position(left: Sequence[Value | None], right: Sequence[Value | None]) -> list[Pair]:
    return [(one, other) for one, other in zip(left, right, strict=False) if one and other]
