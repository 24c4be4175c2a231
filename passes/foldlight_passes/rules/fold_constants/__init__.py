"""Computes now what would come out the same in every run, and stores the results."""

from __future__ import annotations

from foldlight_passes.data.causes import Cause
from foldlight_passes.data.view import Role
from foldlight_passes.model import schemas
from foldlight_passes.model.graph import Node
from foldlight_passes.model.tensor import dtype_name
from foldlight_passes.rewrite.build import constant, op
from foldlight_passes.rewrite.edits import Remove, Replace
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.rule import NO_MATCH, Mark, Outcome, Refusal, Rewrite, replace, rule
from foldlight_passes.rules.fold_constants.plan import Plan
from foldlight_passes.shapes.fact import Fact
from foldlight_passes.support.wording import format_bytes, listing, plural


@rule()
def fold(node: Node, facts: Facts) -> Outcome:
    """A node on the frontier of the foldable subgraph becomes a constant.

    A node is foldable if all its inputs are constant or foldable, or if its result follows from
    shapes that are known. The frontier is the foldable values that other nodes need; only those
    are stored, and the nodes behind them go. Random and unknown operators never fold, quantized
    weights stay quantized, and all folds together may add only so many bytes.
    """
    plan = facts.shared(Plan)
    if node not in plan.foldable or node in plan.refusals:
        return plan.refusal(node)
    used = [value for value in node.results if value.uses]
    if not used:
        return Rewrite(
            f"Removed {node}: it is constant, and nothing reads it.", [node], [Remove(node)]
        )
    if not all(value in plan.stored for value in used):
        return NO_MATCH  # it goes with the frontier that it feeds
    cone = plan.cone(node)
    behind = f" and {plural(len(cone) - 1, 'node')} behind it" if len(cone) > 1 else ""
    stored = [plan.stored[value] for value in used]
    size = format_bytes(sum(tensor.nbytes for tensor in stored))
    from_shapes = plan.follows_from_shapes(node)
    how = "follows from known shapes" if from_shapes else "depends only on constants"
    return Rewrite(
        (
            f"Folded {node}{behind}: it {how}. Stored "
            f"{listing(str(Fact(t.dtype, t.shape)) for t in stored)}, {size}."
        ),
        [node],
        [Replace(value, constant(plan.stored[value])) for value in used],
        [Mark(Role.FOLDABLE, cone), Mark(Role.FRONTIER, [node, *used])],
        from_shapes=from_shapes,
    )


@rule("CastLike")
def cast_like_to_cast(node: Node, facts: Facts) -> Outcome:
    """CastLike(x, y) is Cast(x) to the type of y, once that is known. It then no longer needs y."""
    dtype = facts[node.operand(1)].dtype
    if node in facts.shared(Plan).foldable or node.forwards_attributes:
        return NO_MATCH
    if not dtype or not schemas.schema("", "Cast", node.opset):
        return Refusal(
            Cause.UNKNOWN_SHAPE, f"the type of {node.operand(1)} is not known", [node.operand(1)]
        )
    cast = op.Cast(node.operand(0), like=node, to=dtype)
    return replace(node, cast, f"{node} only reads a type, {dtype_name(dtype)}: it is now a Cast.")
