"""Gathers operators that a compiler could run as one kernel. Each group becomes a local function.

Select a group to see and time its loops. onnxruntime inlines the functions, and gains nothing.
"""

from __future__ import annotations

from foldlight_passes.data.causes import Cause
from foldlight_passes.data.view import Role
from foldlight_passes.model.graph import Node, Value, by_rank
from foldlight_passes.model.schemas import GROUP_DOMAIN
from foldlight_passes.rewrite.build import make
from foldlight_passes.rewrite.edits import Define, Edit, Replace
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.rule import NO_MATCH, Mark, Outcome, Refusal, Rewrite, rule
from foldlight_passes.rules.fuse_groups.functions import function_for
from foldlight_passes.rules.fuse_groups.grouping import Grouping
from foldlight_passes.rules.fuse_groups.kinds import kind_of
from foldlight_passes.rules.inline_functions import inline
from foldlight_passes.support.wording import format_bytes, listing

_MOST_MEMBERS_LISTED = 5


@rule()
def fuse_group(node: Node, facts: Facts) -> Outcome:
    """A node forms a group with its immediate post-dominator and all the nodes between them.

    The post-dominator is the first node that every path from the node passes through. Whether they
    may be grouped depends on their kinds: elementwise, broadcast, injective, reduction, anchor or
    opaque. An anchor (Conv, MatMul, Gemm, pooling) takes the elementwise and broadcast nodes after
    it, as long as they keep its shape. Elementwise and broadcast nodes also join injective ones,
    and may end in a reduction. Injective nodes join each other in a second round. A group has at
    most one anchor, and never crosses the edge of a branch or loop body.
    """
    for scope in node.graph.scopes():
        if scope.owner and scope.owner.kind not in ("If", "Loop", "Scan"):
            reason = f"onnxruntime may not find a local function inside {scope.owner}"
            return Refusal(Cause.CONTROL_FLOW, reason, [scope.owner])
    grouping = facts.shared(Grouping, node.graph)
    if grouping.last.get(node) is not node:
        return NO_MATCH  # a group is made at its last node
    members = sorted(grouping.members[node], key=by_rank)
    if len(members) == 1 or not any(value.uses for value in node.results):
        return grouping.refusals.get(node)

    arguments = _arguments_of(members)
    function = function_for(members, arguments, facts.model)
    name = function.key[1]
    call = make(f"{GROUP_DOMAIN}::{name}", *arguments, outputs=len(node.results))
    edits: list[Edit] = []
    if function.key not in facts.model.functions:
        edits.append(Define(function))
    edits += [Replace(old, new) for old, new in zip(node.results, call.results, strict=True)]
    summary, label = _describe(members, name, facts)
    return Rewrite(summary, members, edits, [Mark(Role.GROUP, members, label)])


def _arguments_of(members: list[Node]) -> list[Value]:
    """List the values that the group reads from outside, in the order of their first use."""
    arguments: list[Value] = []
    for member in members:
        for value in member.operands:
            if value.producer not in members and value not in arguments:
                arguments.append(value)
    return arguments


def _describe(members: list[Node], name: str, facts: Facts) -> tuple[str, str]:
    """Write the summary of a group, and the label of its frame in a preview."""
    sizes = [facts[value].nbytes for member in members[:-1] for value in member.results]
    known_sizes = [size for size in sizes if size is not None]
    if len(known_sizes) == len(sizes):
        saved = format_bytes(sum(known_sizes))
        label = f"{name} · {saved}"
    else:
        saved = f"{len(sizes)} of symbolic size"
        label = name
    parts = listing((f"{node.op} ({kind_of(node)})" for node in members), _MOST_MEMBERS_LISTED)
    summary = f"Grouped {parts} into `{name}`. Intermediate tensors kept out of memory: {saved}."
    return summary, label


@rule()
def ungroup(call: Node, facts: Facts) -> Outcome:
    """A fused group becomes its nodes again. No pass does this by itself: the user asks for it."""
    function = facts.model.callee(call)
    if function is None or call.domain != GROUP_DOMAIN:
        return NO_MATCH
    return inline(call, function, facts)
