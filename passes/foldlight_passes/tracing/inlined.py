"""Which node of a function or of a branch each node that onnxruntime has inlined is a copy of."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator

from foldlight_passes.model.graph import Node, Value
from foldlight_passes.ort.exports import node_id
from foldlight_passes.tracing.pairing import Memory, Pairing, without_number

_FROM_FUNCTION = "_inlfunc_"
_FROM_BRANCH = re.compile(r"(?:_if_(then_branch|else_branch)_)+")


def originals(
    pairing: Pairing, tagged: dict[int, Node], memory: Memory
) -> Iterator[tuple[Node, Node]]:
    """Give each copy with its original.

    A copy from a function keeps its tag. One from a branch keeps only the name of its result,
    behind a prefix, or else computes a result of the If.
    """
    in_branches = _by_result_name(pairing, memory)
    for added in pairing.added:
        if added in pairing.rebuilt:
            continue
        prefix = _FROM_BRANCH.match(added.name)
        if prefix and added.results:
            name = without_number(_FROM_BRANCH.sub("", added.output.name))
            candidates = [*_behind(pairing.namesakes.get(added.output)), *in_branches[name]]
            alike = (node for node in candidates if node.kind == added.kind)
            if original := next((node for node in alike if node.graph.slot == prefix[1]), None):
                in_branches[name] = [node for node in in_branches[name] if node is not original]
                yield added, original
        with_tags = list(added.nested())
        if added.name.startswith(_FROM_FUNCTION):
            with_tags.insert(0, added)
        for node in with_tags:
            original = tagged.get(node_id(node.name))
            if original and original.kind == node.kind:
                yield node, original


def _by_result_name(pairing: Pairing, memory: Memory) -> dict[str, list[Node]]:
    found = defaultdict(list)
    for owner in pairing.gone:
        for node in owner.nested():
            if node.results:
                found[without_number(memory.name(node.output))].append(node)
    return found


def _behind(result: Value | None) -> Iterator[Node]:
    """Give the nodes that compute a result of an If in its branches, at any depth."""
    node = result.producer if result else None
    if node is None:
        return
    yield node
    if node.kind == "Identity":
        yield from _behind(node.operand())
    elif node.kind == "If":
        for body in node.bodies:
            yield from _behind(body.outputs[node.outputs.index(result)])
