"""Reads what happens between the two products of a block: its sizes, its scale and its mask."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from foldlight_passes.data.causes import Cause
from foldlight_passes.model import schemas
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.model.tensor import FLOAT
from foldlight_passes.rewrite.build import constant, op
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.rule import producer
from foldlight_passes.rules.fuse_attention.block import Block, Step
from foldlight_passes.rules.fuse_attention.lengths import Lengths
from foldlight_passes.rules.fuse_attention.obstacles import Obstacle
from foldlight_passes.rules.fuse_attention.ranges import ZERO, range_of
from foldlight_passes.shapes.dims import Dim
from foldlight_passes.shapes.fact import Shape

# Adding a number below this to any score gives that number again, so it acts like a Where.
ABSORBING = -1e30
# Beside a visible score, one that is set to less than this gets the weight 0.
_HIDING = -1e9


class Sizes(NamedTuple):
    """The shape of the scores."""

    batch: Dim
    heads: int
    queries: Dim
    keys: Dim

    @property
    def merged(self) -> Shape:
        """The shape of the scores in exports that merge the batch and the heads."""
        return (self.batch * self.heads, self.queries, self.keys)


class Scoring(NamedTuple):
    """The Softmax reads scale * product + mask. A mask has four axes, and may broadcast."""

    scale: float
    mask: Value | None


def single_factor(node: Node, data: Value, facts: Facts) -> float | None:
    """Give the number that a Mul or Div multiplies `data` by, if it does nothing else."""
    if node.kind not in ("Mul", "Div") or (node.kind == "Div" and node.operand() is not data):
        return None
    other = node.operand(1) if node.operand() is data else node.operand()
    number = facts.scalar(other)
    if not number or not math.isfinite(number):
        return None
    if (facts[other].rank or 0) > (facts[data].rank or 0):
        return None
    return 1 / number if node.kind == "Div" else number


def read_scoring(block: Block, sizes: Sizes, lengths: Lengths) -> Scoring:
    """The mask is what the steps before the Softmax would make of scores that are all zero."""
    facts = lengths.facts
    scale = 1.0
    mask = None
    masking_steps = sum(step.node.kind in ("Add", "Sub", "Where") for step in block.before)
    for step in block.before:
        node = step.node
        _require_shape_of_scores(node, sizes, lengths)
        if node.kind in schemas.RESHAPING or node.kind == "Identity":
            continue
        factor = single_factor(node, step.scores, facts)
        if factor is not None:
            scale *= factor
            mask = mask and op.Mul(mask, np.float32(factor))
        elif node.kind in ("Add", "Sub"):
            mask = _with_term(mask, step, sizes, lengths)
        elif node.kind == "Where":
            mask = _with_fill(mask, step, masking_steps == 1, sizes, lengths)
        else:
            reason = f"{node} changes the scores in a way that is neither a scale nor a mask"
            raise Obstacle(Cause.MISMATCH, reason, node)
    if mask is None or range_of(mask, facts) == ZERO:
        return Scoring(scale, None)
    if facts[block.softmax.output].dtype != FLOAT:
        reason = (
            "its scores are masked and are not float32, and a fused operator would round the "
            "rows that are wholly hidden in another way"
        )
        raise Obstacle(Cause.ROUNDING, reason, block.softmax)
    return Scoring(scale, mask)


def _require_shape_of_scores(node: Node, sizes: Sizes, lengths: Lengths) -> None:
    shape = lengths.shape(node.output)
    if shape not in (sizes, sizes.merged):
        wanted = ", ".join(map(str, sizes))
        found = str(lengths.facts[node.output]) or "of an unknown shape"
        reason = f"the scores have the shape [{wanted}], but the result of {node} is {found}"
        raise Obstacle(Cause.SYMBOLIC_DIM, reason, node)


def _with_term(mask: Value | None, step: Step, sizes: Sizes, lengths: Lengths) -> Value:
    node = step.node
    first, second = node.operands
    if first is second or (node.kind == "Sub" and second is step.scores):
        raise Obstacle(Cause.MISMATCH, f"{node} does not just add a mask to the scores", node)
    term = _with_four_axes(second if first is step.scores else first, node, sizes, lengths)
    if node.kind == "Sub":
        term = op.Mul(term, np.float32(-1))
    return op.Add(mask, term) if mask else term


def _with_fill(
    mask: Value | None, step: Step, is_only_mask: bool, sizes: Sizes, lengths: Lengths
) -> Value:
    """Turn Where(condition, scores, fill) into a mask that can be added."""
    node = step.node
    condition, if_true, if_false = node.operands
    keeps_if_true = if_true is step.scores
    filler = if_false if keeps_if_true else if_true
    fill = lengths.facts.scalar(filler)
    if fill is None:
        reason = f"{node} replaces scores by {filler}, which is not a single constant number"
        raise Obstacle(Cause.MISMATCH, reason, node)
    if is_only_mask and fill <= _HIDING:
        fill = min(fill, ABSORBING)
    if not fill <= ABSORBING:
        reason = (
            f"{node} sets hidden scores to {fill:g}. A fused operator can only add to them, and "
            "that is the same only for a much lower number"
        )
        raise Obstacle(Cause.CONDITION, reason, node)
    condition = _with_four_axes(condition, node, sizes, lengths)
    kept = mask or constant(np.float32(0))
    if keeps_if_true:
        return op.Where(condition, kept, np.float32(fill))
    return op.Where(condition, np.float32(fill), kept)


def _with_four_axes(value: Value, reader: Node, sizes: Sizes, lengths: Lengths) -> Value:
    shape = lengths.shape(value)
    if shape is None:
        raise Obstacle(Cause.UNKNOWN_SHAPE, f"the shape of the mask {value} is not known", value)
    lengths.also_read(value)
    is_merged = lengths.shape(reader.output) == sizes.merged
    if is_merged and len(shape) == 3 and shape[0] != 1:
        if shape[0] != sizes.merged[0]:
            reason = f"the mask {value} is not known to have one matrix for each head"
            raise Obstacle(Cause.SYMBOLIC_DIM, reason, value)
        return lengths.reshape(value, shape, (sizes.batch, sizes.heads, *shape[1:]))
    return lengths.reshape(value, shape, (1,) * (4 - len(shape)) + shape)


def zeroes_nans(block: Block, sizes: Sizes, lengths: Lengths) -> bool:
    """Tell whether Where(IsNaN(p), 0, p) follows the Softmax. Only reshapes may follow besides."""
    is_guarded = False
    for node, weights in block.after:
        if node.kind == "Where" and is_guard(node, weights, lengths.facts):
            is_guarded = True
        elif node.kind not in schemas.RESHAPING and node.kind != "Identity":
            reason = f"{node} changes the result of the Softmax before it meets the values"
            raise Obstacle(Cause.MISMATCH, reason, node)
        _require_shape_of_scores(node, sizes, lengths)
    return is_guarded


def is_guard(where: Node, weights: Value, facts: Facts) -> bool:
    """Tell whether the node is Where(IsNaN(weights), 0, weights)."""
    condition, if_nan, otherwise = where.operands
    test = producer(condition, "IsNaN")
    if test is None or test.operand() is not weights:
        return False
    return otherwise is weights and facts.scalar(if_nan) == 0
