"""Removes what no output depends on: nodes, constants, and outputs of an If."""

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
    """A node goes when nothing reads its outputs, and with it whatever only it needed.

    A value that a subgraph captures, or that is an output of its graph, counts as read.
    """
    if any(value.uses for value in node.results):
        return NO_MATCH
    summary = f"Removed {node}: nothing reads its result."
    return Rewrite(summary, [node], [Remove(node)], [Mark(Role.DEAD, [node])])


@rule(CONSTANTS)
def remove_dead_constant(value: Value, facts: Facts) -> Outcome:
    """A constant goes when nothing reads it. An initializer that is also an input stays."""
    if value.uses or value.tensor is None:
        return NO_MATCH
    summary = (
        f"Removed the constant {value} ({format_bytes(value.tensor.nbytes)}): nothing reads it."
    )
    return Rewrite(summary, [], [Remove(value)])


@rule("If")
def drop_unused_if_outputs(node: Node, facts: Facts) -> Outcome:
    """An output of an If that nothing reads leaves both branches, and so does its computation."""
    kept = [index for index, value in enumerate(node.outputs) if value and value.uses]
    if not kept or len(kept) == len(node.outputs) or len(node.bodies) != 2:
        return NO_MATCH
    if refusal := cannot_copy(*node.bodies):
        return refusal
    narrow = Node("If", node.inputs, [Value() for _ in kept], node.attributes)
    narrow.bodies = tuple(_returning(body, kept, narrow) for body in node.bodies)
    unused = listing(str(value) for value in node.results if not value.uses)
    olds = [value for value in node.results if value.uses]
    return Rewrite(
        f"Dropped {unused} from the outputs of {node}: nothing reads them.",
        [node],
        list(map(Replace, olds, narrow.results)),
    )


def _returning(body: Graph, kept: list[int], owner: Node) -> Graph:
    copy = Copier().graph(body)
    copy.owner, copy.exit.inputs = owner, tuple(copy.exit.inputs[index] for index in kept)
    return copy
