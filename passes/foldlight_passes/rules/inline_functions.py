"""Replaces each call of a local function by the function's body."""

from __future__ import annotations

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
    """A call becomes a copy of the function's body.

    Attributes are bound, defaults and forwarded ones too, and an omitted argument becomes an
    empty input. The last call takes the definition with it. A function that calls itself stays,
    as does one whose operators mean something else in the model's opset, and a fused group.
    """
    function = facts.model.callee(call)
    if function is None:
        return NO_MATCH
    if call.domain == schemas.GROUP_DOMAIN:
        return Refusal(Cause.CONDITION, "it is a fused group, which stays until you ungroup it")
    return inline(call, function, facts)


def inline(call: Node, function: Function, facts: Facts) -> Outcome:
    model, name = facts.model, quote(call.op)
    size = facts.shared(_inlined_sizes).get(function.key)
    if size is None:
        return Refusal(Cause.RECURSION, f"{name} calls itself, directly or through others")
    if model.node_count + size > model.node_limit:
        return Refusal(
            Cause.TOO_LARGE,
            f"inlining {name} would take the model past the limit of {model.node_limit:,} nodes",
        )
    if refusal := facts.shared(_opset_conflict, function.body) or cannot_copy(function.body):
        return refusal
    for default in function.proto.attribute_proto:
        if (default.HasField("g") or default.graphs) and default.name not in call.attributes:
            reason = f"the default of its attribute {quote(default.name)} is a graph"
            return Refusal(Cause.CONTROL_FLOW, reason)
    nodes, outputs = instantiate_call(function, call)
    edits = []
    for old, new in zip(call.outputs, outputs + [None] * len(call.outputs), strict=False):
        if old and old.uses:
            if new is None:
                return Refusal(Cause.CONDITION, f"{name} does not produce {old}")
            edits.append(Replace(old, new))
    summary = f"Inlined the call of {name}: {plural(len(nodes), 'node')} took its place."
    return Rewrite(summary, [*function.body.walk(), call], edits or [Remove(call)])


def _inlined_sizes(facts: Facts) -> dict[FunctionKey, int]:
    return facts.model.inlined_sizes()


def _opset_conflict(facts: Facts, body: Graph) -> Refusal | None:
    for node in body.walk():
        outer = facts.model.graph.opsets.get(node.domain, node.opset)
        if outer != node.opset and not facts.model.callee(node):
            ours, theirs = node.schema, schemas.schema(node.domain, node.op, outer)
            if not ours or not theirs or ours.since_version != theirs.since_version:
                return Refusal(
                    Cause.OPSET,
                    f"the function uses {node.op} of opset {node.opset}, which differs from that "
                    f"of the model's opset {outer}",
                    [node],
                )
    return None


@rule(FUNCTIONS)
def drop_unused_function(function: Function, facts: Facts) -> Outcome:
    """A definition that nothing calls goes."""
    if facts.model.calls[function.key]:
        return NO_MATCH
    summary = f"Dropped the function {quote(function.key[1])}, which nothing calls."
    return Rewrite(summary, function.body.walk(), [Remove(function)])
