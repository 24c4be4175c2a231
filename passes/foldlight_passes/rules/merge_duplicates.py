"""Keeps one of each set of equal constants and of nodes that compute the same."""

from __future__ import annotations

from collections.abc import Hashable
from itertools import islice

from foldlight_passes.data.causes import Cause
from foldlight_passes.model import schemas
from foldlight_passes.model.graph import Graph, Node, Value
from foldlight_passes.model.tensor import Tensor
from foldlight_passes.rewrite.edits import Replace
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
from foldlight_passes.support.wording import format_bytes, listing, plural


def _equal_constants(facts: Facts) -> dict[Value, list[Value]]:
    """For each constant that stays, the equal ones that can see it."""
    alike: dict[Hashable, list[tuple[Value, Tensor]]] = {}
    for graph in facts.model.graph.graphs():  # outer graphs come first
        for value in sorted(graph.constants, key=lambda value: value.id):
            if (tensor := value.tensor) and value.uses:
                alike.setdefault((tensor.dtype, tensor.shape, tensor.sample()), []).append(
                    (value, tensor)
                )
    copies: dict[Value, list[Value]] = {}
    for candidates in alike.values():
        kept: dict[Hashable, Value] = {}
        for value, tensor in candidates if len(candidates) > 1 else ():
            seen = (kept.get((graph, tensor.digest)) for graph in value.graph.scopes())
            first = next(filter(None, seen), None)
            if first is None:
                kept[value.graph, tensor.digest] = value
            elif not value.is_output:
                copies.setdefault(first, []).append(value)
    return copies


@rule(CONSTANTS)
def merge_constants(value: Value, facts: Facts) -> Outcome:
    """Constants of one type, shape and content become one."""
    copies = [copy for copy in facts.shared(_equal_constants).get(value, ()) if copy.alive]
    if not copies or value.tensor is None:
        return NO_MATCH
    saved = format_bytes(value.tensor.nbytes * len(copies))
    summary = f"{value} stands in for {plural(len(copies), 'equal constant')}, which saves {saved}."
    return Rewrite(summary, [], [Replace(copy, value) for copy in copies])


def _signature(node: Node) -> dict[str, Hashable]:
    """All that must be equal, by the words for it."""
    defaults = schemas.defaults(node.domain, node.op, node.opset)
    attributes = frozenset(
        attribute.SerializeToString()
        for name, attribute in node.attributes.items()
        if name not in defaults or repr(node.attr(name)) != repr(defaults[name])
    )
    return {
        "operators": (node.kind, node.overload),
        "inputs": node.inputs,
        "attributes": attributes,
        "outputs": tuple(value is None for value in node.outputs),
    }


def _key(node: Node) -> Hashable:
    return tuple(_signature(node).values())


def why_apart(first: Node, second: Node, facts: Facts) -> Refusal | None:
    """What keeps the later of two nodes from being replaced by the earlier."""
    ours, theirs = _signature(first), _signature(second)
    different = next((part for part in ours if ours[part] != theirs[part]), None)
    if different == "inputs" and len(first.inputs) == len(second.inputs):
        index, pair = next(
            (i, p)
            for i, p in enumerate(zip(first.inputs, second.inputs, strict=True))
            if p[0] is not p[1]
        )
        reason = (
            f"input {index} is {pair[0] or 'absent'} for one and {pair[1] or 'absent'} for the "
            "other"
        )
        return Refusal(Cause.MISMATCH, reason, pair)
    if different == "attributes":
        names = [
            n for n in {**first.attributes, **second.attributes} if first.attr(n) != second.attr(n)
        ]
        return Refusal(Cause.MISMATCH, f"they differ in the attribute {listing(names)}")
    if different:
        return Refusal(Cause.MISMATCH, f"their {different} differ")
    if first.bodies:
        return Refusal(Cause.CONTROL_FLOW, "nodes with bodies are not compared")
    if first.graph not in second.graph.scopes():
        return Refusal(Cause.CONTROL_FLOW, f"{first} lies in a body that {second} cannot see into")
    return unpredictable(second, facts)


def _index(facts: Facts) -> dict[Hashable, dict[Graph, dict[Node, None]]]:
    index: dict[Hashable, dict[Graph, dict[Node, None]]] = {}
    for node in facts.model.graph.walk():
        index.setdefault(_key(node), {}).setdefault(node.graph, {})[node] = None
    return index


@rule()
def merge_nodes(node: Node, facts: Facts) -> Outcome:
    """Nodes with the same operator, attributes, inputs and outputs compute the same.

    The earlier one stays, and each output is mapped by its index. Chains go link by link. Nothing
    random merges.
    """
    if any(len(value.uses) < 2 for value in node.operands) or not any(v.uses for v in node.results):
        return NO_MATCH
    # Merging changes the inputs of later nodes, so each is filed again when its turn comes.
    twins = facts.shared(_index).setdefault(_key(node), {})
    twins.setdefault(node.graph, {})[node] = None
    # Those in sight come first. One from another branch serves only to explain the refusal.
    groups = [twins.get(graph, {}) for graph in node.graph.scopes()][::-1]
    groups += islice(twins.values(), 1)
    twin = next((t for group in groups for t in group if t.alive and t.rank < node.rank), None)
    if twin is None:
        return NO_MATCH
    summary = f"Merged {node} into {twin}, which computes the same."
    return why_apart(twin, node, facts) or replace(node, twin.outputs, summary)
