"""Merges equal constants, and nodes that compute the same (common-subexpression elimination)."""

from __future__ import annotations

from collections.abc import Hashable
from typing import NamedTuple

from foldlight_passes.data.causes import Cause
from foldlight_passes.model import schemas
from foldlight_passes.model.graph import Graph, Node, Value
from foldlight_passes.model.tensor import Tensor
from foldlight_passes.rewrite.edits import Edit, Replace, Store
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.rule import (
    CONSTANTS,
    NO_MATCH,
    Outcome,
    Refusal,
    Rewrite,
    replace,
    rule,
)
from foldlight_passes.rules.helpers.evaluability import unpredictable
from foldlight_passes.shapes.fact import MAX_ELEMENTS
from foldlight_passes.support.wording import format_bytes, listing, plural


@rule(CONSTANTS)
def merge_constants(value: Value, facts: Facts) -> Outcome:
    """Constants with the same type, shape and contents become one constant."""
    copies = [copy for copy in facts.shared(_equal_constants).get(value, ()) if copy.alive]
    if not copies or value.tensor is None:
        return NO_MATCH
    saved = format_bytes(value.tensor.nbytes * len(copies))
    summary = f"Merged {len(copies) + 1:,} equal constants into {value}, which saves {saved}."
    return Rewrite(summary, [], [Replace(copy, value) for copy in copies])


def _equal_constants(facts: Facts) -> dict[Value, list[Value]]:
    """For each constant that stays, list the equal ones that it can replace."""
    copies: dict[Value, list[Value]] = {}
    for candidates in facts.shared(_similar_constants):
        kept: dict[tuple[Graph, Hashable], Value] = {}
        for value, tensor in candidates:
            # A body can read the constants of the graphs around it, but not those of other bodies.
            places = [(graph, tensor.digest) for graph in value.graph.scopes()]
            originals = [kept[place] for place in places if place in kept]
            if not originals:
                kept[value.graph, tensor.digest] = value
            elif not value.is_output:
                copies.setdefault(originals[0], []).append(value)
    return copies


@rule(CONSTANTS)
def share_between_bodies(value: Value, facts: Facts) -> Outcome:
    """Equal weights in different bodies, such as the two branches of an If, are stored once.

    The one copy lies in the nearest graph around them all. Constants of up to 64 elements stay:
    they may be axes or shapes, which onnx's inference sees only within their own body.
    """
    copies = [copy for copy in facts.shared(_weights_of_bodies).get(value, ()) if copy.alive]
    if len({copy.graph for copy in copies}) < 2 or value.tensor is None:
        return NO_MATCH
    home = next(
        graph
        for graph in value.graph.scopes()
        if all(graph in copy.graph.scopes() for copy in copies)
    )
    if any(copy.graph is home for copy in copies):
        return NO_MATCH  # the others can read that one, which is the work of `merge_constants`
    shared = Value(tensor=value.tensor)
    edits: list[Edit] = [Store(shared, home), *(Replace(copy, shared) for copy in copies)]
    saved = format_bytes(value.tensor.nbytes * (len(copies) - 1))
    summary = (
        f"Moved {value} out of its body, so that it also serves for "
        f"{plural(len(copies) - 1, 'equal weight')} in other bodies. That saves {saved}."
    )
    return Rewrite(summary, [], edits)


def _weights_of_bodies(facts: Facts) -> dict[Value, list[Value]]:
    """For each weight that may leave its body, list all that are equal to it, and itself."""
    equals: dict[Value, list[Value]] = {}
    for candidates in facts.shared(_similar_constants):
        by_contents: dict[Hashable, list[Value]] = {}
        for value, tensor in candidates:
            may_leave = not value.is_output and not value.graph.keeps_names
            if tensor.size > MAX_ELEMENTS and may_leave:
                equals[value] = by_contents.setdefault(tensor.digest, [])
                equals[value].append(value)
    return equals


def _similar_constants(facts: Facts) -> list[list[tuple[Value, Tensor]]]:
    """Group the constants by a small sample, so that most weights need not be read in full."""
    groups: dict[Hashable, list[tuple[Value, Tensor]]] = {}
    for graph in facts.model.graph.graphs():  # outer graphs come first
        for value in sorted(graph.constants, key=lambda value: value.id):
            tensor = value.tensor
            if tensor and value.uses:
                key = (tensor.dtype, tensor.shape, tensor.sample())
                groups.setdefault(key, []).append((value, tensor))
    return [group for group in groups.values() if len(group) > 1]


@rule()
def merge_nodes(node: Node, facts: Facts) -> Outcome:
    """Two nodes with the same operator, attributes and inputs compute the same, so one is enough.

    The earlier node stays, and each of its outputs replaces the output at the same position. Equal
    chains of nodes are merged one node at a time. Random operators are never merged.
    """
    has_private_input = any(len(value.uses) < 2 for value in node.operands)
    if has_private_input or not any(value.uses for value in node.results):
        return NO_MATCH
    twin = facts.shared(_Twins).earlier_twin(node)
    if twin is None:
        return NO_MATCH
    if refusal := why_apart(twin, node, facts):
        return refusal
    return replace(node, twin.outputs, f"Removed {node}: the earlier {twin} computes the same.")


class _Signature(NamedTuple):
    """All that must be equal for two nodes to compute the same."""

    kind: str
    overload: str
    inputs: tuple[Value | None, ...]
    attributes: frozenset[bytes]  # those that differ from their defaults
    omitted_outputs: tuple[bool, ...]


def _signature(node: Node) -> _Signature:
    defaults = schemas.defaults(node.domain, node.op, node.opset)
    attributes = frozenset(
        attribute.SerializeToString()
        for name, attribute in node.attributes.items()
        # `==` would take -0.0 for 0.0.
        if name not in defaults or repr(node.attr(name)) != repr(defaults[name])
    )
    omitted_outputs = tuple(value is None for value in node.outputs)
    return _Signature(node.kind, node.overload, node.inputs, attributes, omitted_outputs)


class _Twins:
    """The model's nodes, by signature and graph. `Facts.shared` keeps one for each sweep."""

    def __init__(self, facts: Facts) -> None:
        # The innermost dicts are sets that keep their order.
        self._nodes: dict[_Signature, dict[Graph, dict[Node, None]]] = {}
        for node in facts.model.graph.walk():
            self._add(node)

    def _add(self, node: Node) -> dict[Graph, dict[Node, None]]:
        by_graph = self._nodes.setdefault(_signature(node), {})
        by_graph.setdefault(node.graph, {})[node] = None
        return by_graph

    def earlier_twin(self, node: Node) -> Node | None:
        """Find an earlier node with the same signature, if possible one that this node can read."""
        # Merging changes the inputs of later nodes, so each is added again when its turn comes.
        by_graph = self._add(node)
        outermost_first = reversed(list(node.graph.scopes()))
        # A twin in another branch cannot be used, but it lets the rule say why.
        any_graph = next(iter(by_graph))
        for graph in (*outermost_first, any_graph):
            for twin in by_graph.get(graph, ()):
                if twin.alive and twin.rank < node.rank:
                    return twin
        return None


def why_apart(first: Node, second: Node, facts: Facts) -> Refusal | None:
    """Say why the second of two nodes cannot be replaced by the first, if there is a reason."""
    if difference := _difference(first, second):
        return difference
    if first.bodies:
        return Refusal(Cause.CONTROL_FLOW, "nodes with bodies are not compared")
    if first.graph not in second.graph.scopes():
        return Refusal(Cause.CONTROL_FLOW, f"{first} lies in a body that {second} cannot see into")
    return unpredictable(second, facts)


def _difference(first: Node, second: Node) -> Refusal | None:
    ours = _signature(first)
    theirs = _signature(second)
    if ours == theirs:
        return None
    if ours.kind != theirs.kind or ours.overload != theirs.overload:
        return Refusal(Cause.MISMATCH, "their operators differ")
    if len(ours.inputs) != len(theirs.inputs):
        return Refusal(Cause.MISMATCH, "they have different numbers of inputs")
    for index, (one, other) in enumerate(zip(ours.inputs, theirs.inputs, strict=True)):
        if one is not other:
            reason = (
                f"input {index} is {one or 'absent'} for one and {other or 'absent'} for the other"
            )
            return Refusal(Cause.MISMATCH, reason, [one, other])
    if ours.attributes != theirs.attributes:
        written = first.attributes | second.attributes
        names = [name for name in written if first.attr(name) != second.attr(name)]
        return Refusal(Cause.MISMATCH, f"they differ in the attribute {listing(names)}")
    return Refusal(Cause.MISMATCH, "they do not have the same outputs")
