"""Replaces each call of a local function by the function's body."""

from __future__ import annotations

from itertools import zip_longest

from foldlight_passes.data.causes import Cause
from foldlight_passes.model import schemas
from foldlight_passes.model.graph import FunctionKey, Graph, Node
from foldlight_passes.model.instance import instantiate_call
from foldlight_passes.model.model import Function
from foldlight_passes.rewrite.edits import Remove, Replace
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.rule import FUNCTIONS, NO_MATCH, Outcome, Refusal, Rewrite, rule
from foldlight_passes.rules.helpers.copying import cannot_copy
from foldlight_passes.support.wording import plural, quote


@rule()
def inline_call(call: Node, facts: Facts) -> Outcome:
    """A call of a local function is replaced by a copy of the function's body.

    The copy gets the call's attributes, or their defaults, and an omitted argument becomes an
    empty input. The definition is removed with its last call. Three kinds of function are not
    inlined: one that calls itself, one whose operators mean something else in the model's opset,
    and a fused group.
    """
    function = facts.model.callee(call)
    if function is None:
        return NO_MATCH
    if call.domain == schemas.GROUP_DOMAIN:
        return Refusal(Cause.CONDITION, "it is a fused group, which stays until you ungroup it")
    return inline(call, function, facts)


def inline(call: Node, function: Function, facts: Facts) -> Outcome:
    """Replace one call by a copy of the function's body, unless something forbids it."""
    refusal = (
        _too_large(call, function, facts)
        or facts.shared(_opset_conflict, function.body)
        or cannot_copy(function.body)
        or _default_graph(call, function)
    )
    if refusal:
        return refusal

    nodes, outputs = instantiate_call(function, call)
    name = quote(call.op)
    edits = []
    for old, new in zip_longest(call.outputs, outputs):
        if old is None or not old.uses:
            continue
        if new is None:
            return Refusal(Cause.CONDITION, f"the function {name} does not produce {old}")
        edits.append(Replace(old, new))
    summary = f"Inlined the call of {name}: {plural(len(nodes), 'node')} took its place."
    return Rewrite(summary, [*function.body.walk(), call], edits or [Remove(call)])


def _too_large(call: Node, function: Function, facts: Facts) -> Refusal | None:
    """Refuse a function that would never be fully inlined, or only with too many nodes."""
    model = facts.model
    name = quote(call.op)
    size = facts.shared(_inlined_sizes).get(function.key)
    if size is None:
        return Refusal(Cause.RECURSION, f"{name} calls itself, directly or through other functions")
    if model.node_count + size > model.node_limit:
        reason = (
            f"inlining {name} would take the model past the limit of {model.node_limit:,} nodes"
        )
        return Refusal(Cause.TOO_LARGE, reason)
    return None


def _inlined_sizes(facts: Facts) -> dict[FunctionKey, int]:
    return facts.model.inlined_sizes()


def _opset_conflict(facts: Facts, body: Graph) -> Refusal | None:
    """A function has its own opset. Once inlined, its nodes are read in the model's opset."""
    for node in body.walk():
        model_opset = facts.model.graph.opsets.get(node.domain, node.opset)
        if model_opset == node.opset or facts.model.callee(node):
            continue
        before = node.schema
        after = schemas.schema(node.domain, node.op, model_opset)
        if before is None or after is None or before.since_version != after.since_version:
            reason = (
                f"the function uses {node.op} of opset {node.opset}, which differs from that "
                f"of the model's opset {model_opset}"
            )
            return Refusal(Cause.OPSET, reason, [node])
    return None


def _default_graph(call: Node, function: Function) -> Refusal | None:
    """Refuse a call that relies on a default which is a graph. Such graphs are not loaded."""
    for default in function.proto.attribute_proto:
        is_graph = default.HasField("g") or default.graphs
        if is_graph and default.name not in call.attributes:
            reason = f"the default of its attribute {quote(default.name)} is a graph"
            return Refusal(Cause.CONTROL_FLOW, reason)
    return None


@rule(FUNCTIONS)
def drop_unused_function(function: Function, facts: Facts) -> Outcome:
    """The definition of a local function is removed when nothing calls it."""
    if facts.model.calls[function.key]:
        return NO_MATCH
    summary = f"Dropped the function {quote(function.key[1])}, which nothing calls."
    return Rewrite(summary, function.body.walk(), [Remove(function)])
