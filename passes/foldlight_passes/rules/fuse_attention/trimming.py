"""Rules that take needless work out of a block of attention which stays spelled out."""

from __future__ import annotations

from foldlight_passes.data.causes import Cause
from foldlight_passes.model import schemas
from foldlight_passes.model.graph import Node
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.rounding import inexact
from foldlight_passes.rewrite.rule import NO_MATCH, Outcome, Refusal, producer, replace, rule
from foldlight_passes.rules.fuse_attention.block import Block, find_block
from foldlight_passes.rules.fuse_attention.ranges import ZERO, range_of
from foldlight_passes.rules.fuse_attention.scores import is_guard, single_factor


@rule("Where")
def needless_nan_guard(where: Node, facts: Facts) -> Outcome:
    """Where(IsNaN(p), 0, p) after the Softmax of attention goes if the mask is finite.

    PyTorch adds it for rows that are all minus infinity, and it is slow.
    """
    weights = where.operand(2)
    softmax = producer(weights, "Softmax")
    if softmax is None or not is_guard(where, weights, facts):
        return NO_MATCH
    block = find_block(softmax)
    if block is None or facts[where.output].shape != facts[weights].shape:
        return NO_MATCH
    test = where.operand().producer
    assert test is not None
    if source := _source_of_infinity(block, facts):
        reason = f"{source} may set a whole row of scores to minus infinity"
        return Refusal(Cause.CONDITION, reason, [source], [test, where])
    summary = f"Removed IsNaN and {where}: no row of the scores is all minus infinity."
    return inexact(
        replace(where, weights, summary, [test]), facts, "a NaN in the inputs would stay"
    )


def _source_of_infinity(block: Block, facts: Facts) -> Node | None:
    """Find a step before the Softmax that is not known to leave finite scores finite."""
    is_masked = False
    for node, scores in block.before:
        factor = single_factor(node, scores, facts)
        if node.kind in schemas.RESHAPING or (factor is not None and not is_masked):
            continue
        if node.kind not in ("Add", "Where") or is_masked:  # two finite masks may overflow
            return node
        others = [value for value in node.operands[-2:] if value is not scores]
        known = range_of(others[0], facts) if others else None
        if known is None or known.has_minus_infinity:
            return node
        is_masked = True
    return None


@rule("Add")
def empty_mask(add: Node, facts: Facts) -> Outcome:
    """A mask that is computed at run time, but can hold only zeros, is not added to the scores."""
    if not any(user.kind == "Softmax" for user in add.output.uses):
        return NO_MATCH
    for scores, mask in (add.operands, add.operands[::-1]):
        shape = facts[scores].shape
        if mask.tensor or shape is None or range_of(mask, facts) != ZERO:
            continue
        if facts[add.output].shape != shape:
            return Refusal(
                Cause.CONDITION, f"{mask} may enlarge the scores by broadcasting", [mask]
            )
        summary = f"Removed {add}: its mask hides nothing."
        return inexact(replace(add, scores, summary), facts, "a zero could change its sign")
    return NO_MATCH
