"""Rules for a Transpose that stands next to a Reshape, Squeeze, Unsqueeze or Flatten."""

from __future__ import annotations

from foldlight_passes.data.causes import Cause
from foldlight_passes.model import schemas
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.rule import NO_MATCH, Outcome, Refusal, producer, replace, rule
from foldlight_passes.rewrite.sentences import built_for
from foldlight_passes.rules.helpers.counting import gain
from foldlight_passes.rules.helpers.reshaping import reshaped, retargeted
from foldlight_passes.rules.helpers.transposing import (
    Permutation,
    inverse,
    perm_of,
    permuted,
    transposed,
)
from foldlight_passes.rules.helpers.unknowns import unknown_shape
from foldlight_passes.shapes import dims
from foldlight_passes.shapes.dims import Dim
from foldlight_passes.shapes.fact import Shape
from foldlight_passes.shapes.nonempty import NonEmpty


@rule("Transpose", schemas.RESHAPING)
def transpose_as_reshape(node: Node, facts: Facts) -> Outcome:
    """A Transpose that moves only axes of length 1 keeps the order of the elements.

    So it is really a reshape, and it merges with a reshape just before or after it.
    """
    if node.op == "Transpose":
        inner = producer(node.operand(), *schemas.RESHAPING)
    else:
        inner = producer(node.operand(), "Transpose")
    if inner is None:
        return NO_MATCH
    transpose = node if node.op == "Transpose" else inner
    shape = facts[transpose.operand()].shape
    perm = perm_of(transpose, facts)
    if shape is None or perm is None:
        return unknown_shape(facts, transpose.operand())
    long_axes = [axis for axis in perm if shape[axis] != 1]
    if long_axes != sorted(long_axes):
        return NO_MATCH  # it moves data

    new = retargeted(node, inner.operand(), facts)
    if new is None:
        reason = f"no single reshape is known to do the work of {inner} and of this node"
        return Refusal(Cause.SYMBOLIC_DIM, reason, [inner])
    if gain([node], [new]) <= 0:
        return Refusal(Cause.NO_GAIN, f"merging it with {inner} saves no node", [inner])
    summary = f"Replaced {inner} and {node} by {built_for(new)}: together they move no data."
    return replace(node, new, summary, [inner])


@rule(schemas.RESHAPING)
def transpose_without_reshapes(node: Node, facts: Facts) -> Outcome:
    """Reshape(Transpose(Reshape(x))) needs no reshape before the Transpose if that merges axes.

    The axes of x that were merged are transposed together instead. Likewise, axes of length 1 need
    not be added only to be dropped again. The rule applies only if fewer nodes are left.
    """
    transpose = producer(node.operand(), "Transpose")
    if transpose is None:
        return NO_MATCH
    first = producer(transpose.operand(), *schemas.RESHAPING)
    if first is None:
        return NO_MATCH
    data = first.operand()
    perm = perm_of(transpose, facts)
    source = facts[data].shape
    nonempty = NonEmpty()  # an empty result is right in any order
    between = nonempty.shape(facts[first.output])
    if not nonempty.holds_unless_empty(source or ()):
        between = facts[first.output].shape
    result = facts[node.output].shape
    if not source or not between or perm is None or result is None:
        return unknown_shape(facts, data, first.output, node.output)

    if runs := _merged_axes(between, source):
        longer_perm = _spread_out(perm, runs)
        turned = transposed(data, longer_perm)
        new = reshaped(turned, permuted(source, longer_perm), result, node.opset)
        if new is None:
            new = retargeted(node, turned, facts)
    elif result == _without_ones(permuted(between, perm)):
        new = _transposed_without_ones(data, source, between, perm, node.opset)
    else:
        return NO_MATCH
    if new is None or gain([node], [new]) <= 0:
        return Refusal(Cause.NO_GAIN, "transposing before the reshape saves no node", [transpose])
    summary = f"{transpose} no longer needs a reshape on each side."
    return replace(node, new, summary, [first, transpose])


def _transposed_without_ones(
    data: Value, source: Shape, between: Shape, perm: Permutation, opset: int
) -> Value | None:
    """Reshape to `between` and transpose by `perm`, leaving out the axes of length 1."""
    squeezed = reshaped(data, source, _without_ones(between), opset)
    if squeezed is None:
        return None
    long_axes = [axis for axis, length in enumerate(between) if length != 1]
    return transposed(squeezed, [long_axes.index(axis) for axis in perm if axis in long_axes])


@rule("Transpose")
def compose_across_reshape(node: Node, facts: Facts) -> Outcome:
    """Transpose(Reshape(Transpose(x))) needs one Transpose, if the Reshape only splits axes.

    The axes are then split first. If the Reshape only merges axes, they are merged last. The rule
    applies only if fewer nodes are left.
    """
    reshape = producer(node.operand(), *schemas.RESHAPING)
    if reshape is None:
        return NO_MATCH
    first = producer(reshape.operand(), "Transpose")
    if first is None:
        return NO_MATCH
    data = first.operand()
    p = perm_of(first, facts)
    q = perm_of(node, facts)
    source = facts[data].shape
    before = facts[first.output].shape
    after = facts[reshape.output].shape
    if not source or not before or not after or p is None or q is None:
        return unknown_shape(facts, data, first.output, reshape.output)

    if runs := _merged_axes(before, after):  # the Reshape splits axes
        order = _spread_out(inverse(p), runs)  # the split axes, as they lie in x
        split = reshaped(data, source, permuted(after, order), node.opset)
        new = transposed(split, [order.index(axis) for axis in q]) if split else None
    elif runs := _merged_axes(after, before):  # the Reshape merges axes
        order = tuple(p[axis] for axis in _spread_out(q, runs))
        turned = transposed(data, order)
        new = reshaped(turned, permuted(source, order), permuted(after, q), node.opset)
    else:
        return NO_MATCH
    if new is None:
        reason = f"{reshape} would need a target that no constant can express"
        return Refusal(Cause.SYMBOLIC_DIM, reason, [reshape])
    if gain([node], [new]) <= 0:
        return Refusal(Cause.NO_GAIN, f"merging it with {first} saves no node", [first])
    summary = f"Merged {first} and {node} into one Transpose, across the {reshape} between them."
    return replace(node, new, summary, [first, reshape])


def _without_ones(shape: Shape) -> Shape:
    return tuple(length for length in shape if length != 1)


def _spread_out(perm: Permutation, runs: list[list[int]]) -> Permutation:
    """Turn a permutation of merged axes into one of the axes that they are merged from."""
    return tuple(axis for merged_axis in perm for axis in runs[merged_axis])


def _merged_axes(coarse: Shape, fine: Shape) -> list[list[int]] | None:
    """For each axis of `coarse`, list the run of neighbouring axes of `fine` that it merges.

    For [6, 4] and [2, 3, 4] the answer is [[0, 1], [2]]. It is None if there are no such runs.
    """
    runs: list[list[int]] = []
    start = 0
    for length in coarse:
        end = _end_of_run(fine, start, length)
        if end is None:
            return None
        runs.append(list(range(start, end)))
        start = end
    if not runs or any(length != 1 for length in fine[start:]):
        return None
    runs[-1] += range(start, len(fine))  # axes of length 1 that are left over
    return runs


def _end_of_run(fine: Shape, start: int, length: Dim) -> int | None:
    """Find where the axes of `fine` from `start` on multiply to this length."""
    if length == 1:  # it takes an axis of length 1 if there is one, and otherwise none
        has_a_one = start < len(fine) and fine[start] == 1
        return start + 1 if has_a_one else start
    for end in range(start + 1, len(fine) + 1):
        if dims.product(fine[start:end]) == length:
            return end
    return None
