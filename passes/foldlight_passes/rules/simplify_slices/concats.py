"""Rules that join the inputs of a Concat, where they are neighbouring Slices or other Concats.

Each rewrite makes a new Concat, so joining thousands of inputs one at a time would take quadratic
time and memory. Beyond `_MANY` inputs, a second rule therefore joins all of them in one rewrite.
"""

from __future__ import annotations

from collections import Counter
from itertools import pairwise

from foldlight_passes.data.causes import Cause
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.rewrite.build import rebuilt
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.rule import (
    NO_MATCH,
    Outcome,
    Refusal,
    only_for,
    producer,
    replace,
    rule,
)
from foldlight_passes.rules.helpers.counting import gain
from foldlight_passes.rules.helpers.pieces import Piece, axis_of, sliced_piece
from foldlight_passes.shapes.slicing import Span
from foldlight_passes.support.wording import plural

_MANY = 16


def _joined(left: Piece | None, right: Piece | None, axis: int) -> Piece | None:
    """Describe the two as one piece, if `right` goes on where `left` ends."""
    if left is None or right is None or left.source is not right.source:
        return None
    first = left.spans[axis]
    second = right.spans[axis]
    if first.step != 1 or second.step != 1 or first.start + first.length != second.start:
        return None
    other_axes = [other for other in range(len(left.spans)) if other != axis]
    if any(left.spans[other] != right.spans[other] for other in other_axes):
        return None
    spans = list(left.spans)
    spans[axis] = Span(first.start, first.length + second.length)
    return Piece(left.source, tuple(spans), left.perm)


def _concat_of(concat: Node, parts: list[Value]) -> Value:
    return rebuilt(concat, *parts) if len(parts) > 1 else parts[0]


@rule("Concat")
def join_many_slices(concat: Node, facts: Facts) -> Outcome:
    """A Concat with more than 16 inputs joins all its neighbouring Slices in one step.

    Concat(x[a:b], x[b:c], x[c:d]) on the sliced axis is x[a:d].
    """
    if len(concat.inputs) <= _MANY or join_adjacent_slices.name in facts.model.options.disabled:
        return NO_MATCH
    axis = axis_of(concat, facts)
    parts: list[Value] = []
    last_piece: Piece | None = None  # what parts[-1] is, if it can be made longer
    for value in concat.operands:
        piece = sliced_piece(value, facts) if len(value.uses) == 1 else None
        longer = _joined(last_piece, piece, axis)
        one_slice = longer.realize(facts, concat.opset) if longer else None
        if one_slice:
            parts[-1] = one_slice
            last_piece = longer
        else:
            parts.append(value)
            last_piece = piece
    joins = len(concat.inputs) - len(parts)
    if not joins:
        return NO_MATCH
    summary = f"Joined neighbouring slices: {concat} needs {plural(joins, 'fewer input')}."
    return replace(concat, _concat_of(concat, parts), summary)


@rule("Concat")
def join_adjacent_slices(concat: Node, facts: Facts) -> Outcome:
    """Concat(x[a:b], x[b:c]) on the sliced axis is x[a:c]."""
    axis = axis_of(concat, facts)
    inputs = concat.operands
    first_refusal = None
    for index, (left, right) in enumerate(pairwise(inputs)):
        if not _are_slices_of_one_tensor(left, right):
            continue
        left_piece = sliced_piece(left, facts)
        right_piece = sliced_piece(right, facts)
        piece = _joined(left_piece, right_piece, axis)
        if left_piece and right_piece and piece is None:
            continue  # they are not neighbours
        one_slice = piece.realize(facts, concat.opset) if piece else None
        if piece is None or one_slice is None:
            reason = f"the bounds of {left} and {right} are not known well enough to join them"
            first_refusal = first_refusal or Refusal(Cause.SYMBOLIC_DIM, reason, [left, right])
            continue
        new = _concat_of(concat, [*inputs[:index], one_slice, *inputs[index + 2 :]])
        if gain([concat], [new]) > 0:
            summary = f"Joined two neighbouring slices that {concat} put together."
            return replace(concat, new, summary)
        reason = f"joining {left} and {right} would not leave fewer nodes"
        first_refusal = first_refusal or Refusal(Cause.NO_GAIN, reason, [left, right])
    return first_refusal


def _are_slices_of_one_tensor(left: Value, right: Value) -> bool:
    first = producer(left, "Slice")
    second = producer(right, "Slice")
    return first is not None and second is not None and first.input(0) is second.input(0)


def _inner_concats(concat: Node, facts: Facts) -> dict[Value, Node]:
    """Find the Concats on the same axis that only this one reads, and that it reads only once."""
    found = {}
    for value, times_read in Counter(concat.operands).items():
        inner = producer(value, "Concat")
        is_private = times_read == 1 and len(value.uses) == 1
        if inner and is_private and axis_of(inner, facts) == axis_of(concat, facts):
            found[value] = inner
    return found


def _large_trees(facts: Facts) -> dict[Node, Node]:
    """Map each Concat in a tree of more than `_MANY` to the root, which is the last of them."""
    options = facts.model.options
    if options.disabled & {flatten_concats.name, flatten_many_concats.name}:
        return {}
    root_of: dict[Node, Node] = {}
    for node in reversed(facts.model.graph.walk()):
        if node.kind == "Concat" and node.id not in options.protected:
            root = root_of.setdefault(node, node)
            for inner in _inner_concats(node, facts).values():
                if inner.id not in options.protected:
                    root_of[inner] = root
    sizes = Counter(root_of.values())
    return {node: root for node, root in root_of.items() if sizes[root] > _MANY}


@rule("Concat")
def flatten_many_concats(concat: Node, facts: Facts) -> Outcome:
    """A chain or tree of more than 16 Concats on one axis becomes one Concat in one step."""
    root_of = facts.shared(_large_trees)
    if root_of.get(concat) is not concat:
        return NO_MATCH
    leaves: list[Value] = []
    merged: list[Node] = []
    waiting = concat.operands[::-1]  # a stack, with the first input on top
    while waiting:
        value = waiting.pop()
        inner = value.producer
        if inner and root_of.get(inner) is concat:
            merged.append(inner)
            waiting += inner.operands[::-1]
        else:
            leaves.append(value)
    if not merged:
        return NO_MATCH
    summary = f"Merged {plural(len(merged), 'Concat')} into {concat}."
    return replace(concat, rebuilt(concat, *leaves), summary, merged[::-1])


@rule("Concat")
def flatten_concats(concat: Node, facts: Facts) -> Outcome:
    """Concat(Concat(a, b), c) on one axis is Concat(a, b, c).

    Nothing else may read the result of the inner Concat.
    """
    # A large tree is left to the rule above, unless a saved history took it one Concat at a time.
    if facts.cautious and concat in facts.shared(_large_trees):
        return NO_MATCH
    inputs = concat.operands
    mergeable = _inner_concats(concat, facts)
    for index, value in enumerate(inputs):
        if inner := mergeable.get(value):
            flat = [*inputs[:index], *inner.operands, *inputs[index + 1 :]]
            summary = f"Merged {inner} into the {concat} after it."
            return replace(concat, rebuilt(concat, *flat), summary, [inner])
    for value in inputs:
        shared = producer(value, "Concat")
        if shared and axis_of(shared, facts) == axis_of(concat, facts):
            return only_for(value, concat)
    return NO_MATCH
