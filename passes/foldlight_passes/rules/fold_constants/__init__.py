"""Computes ahead of time what would be the same in every run, and stores it (constant folding)."""

from __future__ import annotations

from foldlight_passes.data.causes import Cause
from foldlight_passes.data.steps import Accuracy
from foldlight_passes.data.view import Role
from foldlight_passes.model import schemas
from foldlight_passes.model.graph import Node
from foldlight_passes.model.tensor import Tensor, dtype_name
from foldlight_passes.rewrite.build import constant, op
from foldlight_passes.rewrite.edits import Remove, Replace
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.rule import NO_MATCH, Mark, Outcome, Refusal, Rewrite, replace, rule
from foldlight_passes.rules.fold_constants.plan import Plan
from foldlight_passes.shapes.fact import Fact
from foldlight_passes.support.wording import format_bytes, listing, plural


@rule()
def fold(node: Node, facts: Facts) -> Outcome:
    """A node whose result is the same in every run is replaced by a constant.

    Such a node is foldable: all its inputs are constant or foldable, or its result follows from
    known shapes. Only the frontier is stored, which is the foldable values that other nodes need.
    The nodes behind the frontier are removed. Random and unknown operators never fold, quantized
    weights stay quantized, and all folds together must stay within the growth limit.
    """
    plan = facts.shared(Plan)
    if node not in plan.foldable or node in plan.refusals:
        return plan.refusal(node)
    used = [value for value in node.results if value.uses]
    if not used:
        summary = f"Removed {node}: it is constant, and nothing reads it."
        return Rewrite(summary, [node], [Remove(node)])
    if not all(value in plan.stored for value in used):
        return NO_MATCH  # it lies behind the frontier, and is removed with the node that it feeds

    cone = plan.subgraph.cone(node)
    from_shapes = plan.subgraph.follows_from_shapes(node)
    stored = [plan.stored[value] for value in used]
    return Rewrite(
        summary=_summary(node, _count_removed(node), stored, from_shapes),
        matched=[node],
        edits=[Replace(value, constant(plan.stored[value])) for value in used],
        marks=[Mark(Role.FOLDABLE, cone), Mark(Role.FRONTIER, [node, *used])],
        accuracy=Accuracy.ROUNDING if node in plan.subgraph.inexact else Accuracy.EXACT,
        from_shapes=from_shapes,
    )


def _count_removed(node: Node) -> int:
    """Count the nodes that go with this one: those in its bodies, and those that only it needs."""
    removed = {node}
    waiting = [node]
    while waiting:
        for value in waiting.pop().needs():
            source = value.producer
            if source is None or source in removed:
                continue
            users = (user for result in source.results for user in result.uses)
            if all(user in removed or user.ancestor_in(source.graph) in removed for user in users):
                removed.add(source)
                waiting.append(source)
    in_bodies = sum(len(body.walk()) for part in removed for body in part.bodies)
    return len(removed) - 1 + in_bodies


def _summary(node: Node, others_removed: int, stored: list[Tensor], from_shapes: bool) -> str:
    folded = str(node)
    if others_removed:
        folded += f" and {plural(others_removed, 'node')} that only it needed"
    why = "follows from known shapes" if from_shapes else "depends only on constants"
    types = listing(str(Fact(tensor.dtype, tensor.shape)) for tensor in stored)
    size = format_bytes(sum(tensor.nbytes for tensor in stored))
    return f"Folded {folded}: the result {why}. Stored {types}, {size}."


@rule("CastLike")
def cast_like_to_cast(node: Node, facts: Facts) -> Outcome:
    """CastLike(x, y) is a Cast of x to the type of y, once that type is known.

    The Cast no longer reads y, so it can be folded even if y is not a constant.
    """
    if node in facts.shared(Plan).foldable:
        return NO_MATCH  # folding it is better
    if node.forwards_attributes:
        reason = "each call of its function can give it different attributes"
        return Refusal(Cause.FUNCTION_PARAMETER, reason)
    example = node.operand(1)
    dtype = facts[example].dtype
    if not dtype or not schemas.schema("", "Cast", node.opset):
        return Refusal(Cause.UNKNOWN_SHAPE, f"the type of {example} is not known", [example])
    cast = op.Cast(node.operand(0), like=node, to=dtype)
    summary = (
        f"{node} is now a Cast to {dtype_name(dtype)}: it needed only the type of its second input."
    )
    return replace(node, cast, summary)
