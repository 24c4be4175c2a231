"""Rules for nodes that move data, in the cases where every element stays in its place."""

from __future__ import annotations

from foldlight_passes.data.causes import Cause
from foldlight_passes.model import schemas
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.rewrite.build import rebuilt
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.rule import NO_MATCH, Outcome, Refusal, replace, rule
from foldlight_passes.rules.helpers.pieces import whole
from foldlight_passes.rules.helpers.transposing import perm_of
from foldlight_passes.rules.helpers.unknowns import unknown_shape
from foldlight_passes.rules.remove_noops.bypass import bypass
from foldlight_passes.shapes import slicing
from foldlight_passes.shapes.arguments import axis_in, padding
from foldlight_passes.shapes.dims import LONGEST

_MAY_SKIP_ELEMENTS = Refusal(Cause.CONDITION, "it is not known to take every element in order")


@rule(schemas.RESHAPING, "Expand", "Tile")
def drop_same_shape(node: Node, facts: Facts) -> Outcome:
    """A Reshape, Flatten, Squeeze, Expand or Tile that keeps its input's shape changes nothing."""
    before = facts[node.operand()]
    after = facts[node.output]
    if before.shape is None or after.shape is None:
        reason = "the shape of its input or of its result is not known"
        return Refusal(Cause.UNKNOWN_SHAPE, reason, node.inputs)
    if before.shape != after.shape:
        return Refusal(Cause.CONDITION, f"it turns {before} into {after}")
    return bypass(node, node.operand(), f"its input is {after} already")


@rule("Slice", "Gather")
def drop_whole_slice(node: Node, facts: Facts) -> Outcome:
    """A Slice or Gather that takes every element, in order, changes nothing."""
    if node.op == "Gather":
        return _drop_whole_gather(node, facts)
    if not _slices_everything(node, facts):
        return _MAY_SKIP_ELEMENTS
    return bypass(node, node.operand(), "it takes every element")


def _drop_whole_gather(node: Node, facts: Facts) -> Outcome:
    data = node.operand()
    indices = facts[node.operand(1)]
    if indices.rank != 1 or not indices.ints:
        return NO_MATCH  # an ordinary lookup
    counts_from_zero = indices.ints == tuple(range(len(indices.ints)))
    shape = facts[data].shape
    if shape and facts[node.output].shape == shape:
        if not counts_from_zero:
            return _MAY_SKIP_ELEMENTS
        return bypass(node, data, "it takes every element")
    if not counts_from_zero:
        return NO_MATCH
    if not shape:
        return unknown_shape(facts, data)
    length = shape[axis_in(node.attr("axis"), len(shape))]
    if isinstance(length, int):
        return NO_MATCH  # it takes only the first few
    reason = f"it takes {len(indices.ints)} of the {length} items, which may not be all of them"
    return Refusal(Cause.SYMBOLIC_DIM, reason, [data])


def _slices_everything(node: Node, facts: Facts) -> bool:
    inputs = facts.inputs(node)
    shape = inputs[0].shape
    cuts = None if shape is None else slicing.cuts(node, inputs)
    if shape is not None and cuts is not None:
        return all(
            slicing.span(cut, shape[axis]) == whole(shape[axis]) for axis, cut in cuts.items()
        )
    # A Slice from 0 to a huge number takes everything, whatever the axes and their lengths are.
    starts = inputs.at(1).ints
    stops = inputs.at(2).ints
    steps = inputs.at(4).ints if node.input(4) else (1,)
    if not starts or not stops or not steps:
        return False
    return set(starts) == {0} and min(stops) >= LONGEST and set(steps) == {1}


@rule("Pad")
def drop_empty_pad(node: Node, facts: Facts) -> Outcome:
    """A Pad that adds zero elements on every side changes nothing."""
    sides = padding(node, facts.inputs(node))
    if sides is None or any(side != (0, 0) for side in sides):
        return Refusal(Cause.CONDITION, "its pads are not known to be zero", [node.input(1)])
    return bypass(node, node.operand(), "it adds no elements")


@rule("Transpose")
def drop_idle_transpose(node: Node, facts: Facts) -> Outcome:
    """A Transpose that leaves each axis in place, or swaps axes of length 1, changes nothing."""
    data = node.operand()
    perm = perm_of(node, facts)
    if perm is None:
        return unknown_shape(facts, data)
    moved_axes = [axis for position, axis in enumerate(perm) if axis != position]
    if moved_axes:
        shape = facts[data].shape
        if shape is None:
            return unknown_shape(facts, data)
        if any(shape[axis] != 1 for axis in moved_axes):
            return NO_MATCH
    return bypass(node, data, "it moves nothing")


@rule("Concat")
def drop_empty_parts(node: Node, facts: Facts) -> Outcome:
    """An input of a Concat that has length zero on the joined axis adds nothing, and is dropped."""
    kept = [value for value in node.operands if not _is_empty_part(value, node, facts)]
    if not kept or len(kept) == len(node.inputs):
        return NO_MATCH
    return replace(node, rebuilt(node, *kept), f"Dropped the empty inputs of {node}.")


def _is_empty_part(value: Value, concat: Node, facts: Facts) -> bool:
    shape = facts[value].shape
    if not shape:
        return False
    return shape[axis_in(concat.attr("axis"), len(shape))] == 0
