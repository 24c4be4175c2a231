"""Removes the nodes, constants and If outputs that nothing needs (dead-code elimination)."""

from __future__ import annotations

from foldlight_passes.data.view import Role
from foldlight_passes.model.graph import Graph, Node, Value
from foldlight_passes.model.instance import Copier
from foldlight_passes.rewrite.edits import Remove, Replace
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.rule import CONSTANTS, NO_MATCH, Mark, Outcome, Rewrite, rule
from foldlight_passes.rules.helpers.copying import cannot_copy
from foldlight_passes.support.wording import format_bytes, listing


@rule()
def remove_dead_node(node: Node, facts: Facts) -> Outcome:
    """A node is removed when nothing reads its outputs, and so is everything that only it needed.

    A value counts as read if it is an output of its graph, or if the body of an If or Loop uses it.
    """
    if any(value.uses for value in node.results):
        return NO_MATCH
    summary = f"Removed {node}: nothing reads its result."
    return Rewrite(summary, [node], [Remove(node)], [Mark(Role.DEAD, [node])])


@rule(CONSTANTS)
def remove_dead_constant(value: Value, facts: Facts) -> Outcome:
    """A constant is removed when nothing reads it. An initializer that is also an input stays."""
    if value.uses or value.tensor is None:
        return NO_MATCH
    size = format_bytes(value.tensor.nbytes)
    summary = f"Removed the constant {value} ({size}): nothing reads it."
    return Rewrite(summary, [], [Remove(value)])


@rule("If")
def drop_unused_if_outputs(node: Node, facts: Facts) -> Outcome:
    """An output of an If that nothing reads is removed from both branches.

    The nodes that computed it are then dead too.
    """
    kept = [index for index, value in enumerate(node.outputs) if value and value.uses]
    if not kept or len(kept) == len(node.outputs) or len(node.bodies) != 2:
        return NO_MATCH
    if refusal := cannot_copy(*node.bodies):
        return refusal

    narrower = Node("If", node.inputs, [Value() for _ in kept], node.attributes)
    narrower.bodies = tuple(_copy_returning(body, kept, narrower) for body in node.bodies)
    used = [value for value in node.results if value.uses]
    unused = listing(str(value) for value in node.results if not value.uses)
    edits = [Replace(old, new) for old, new in zip(used, narrower.results, strict=True)]
    summary = f"{node} no longer returns {unused}, which nothing reads."
    return Rewrite(summary, [node], edits)


def _copy_returning(body: Graph, kept: list[int], owner: Node) -> Graph:
    """Copy a branch for a new If, with only the outputs at these positions."""
    copy = Copier().graph(body)
    copy.owner = owner
    copy.exit.inputs = tuple(copy.exit.inputs[index] for index in kept)
    return copy
