"""A rule for sequences whose items are known, so that the tensors can be used directly."""

from __future__ import annotations

import math
from itertools import accumulate, pairwise

from foldlight_passes.data.causes import Cause
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.model.tensor import INT64
from foldlight_passes.rewrite import build
from foldlight_passes.rewrite.build import constant, op
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.rule import Outcome, Refusal, producer, replace, rule
from foldlight_passes.rewrite.sentences import built_for
from foldlight_passes.shapes.arguments import axis_in
from foldlight_passes.shapes.dims import Dim

_MOST_ITEMS = 1024  # that a SplitToSequence may be taken apart into
_MOST_STACKED = 2  # items that may each get an Unsqueeze


@rule("SequenceAt", "SequenceLength", "ConcatFromSequence")
def dissolve_sequence(node: Node, facts: Facts) -> Outcome:
    """A node that reads a sequence whose items are known reads those tensors directly instead.

    For example, SequenceAt(SequenceConstruct(a, b), 1) is b.
    """
    items = _items_of(node.operand(), facts)
    if items is None:
        reason = "the items of its sequence are not known"
        return Refusal(Cause.NOT_CONSTANT, reason, [node.operand()])
    if node.op == "SequenceLength":
        summary = f"Replaced {node} by the constant {len(items)}."
        return replace(node, constant(len(items), INT64), summary)
    new = _item_at(node, items, facts) if node.op == "SequenceAt" else _joined(node, items)
    if isinstance(new, Refusal):
        return new
    summary = f"Replaced {node} by {built_for(new)}: the items of its sequence are known."
    return replace(node, new, summary)


def _item_at(node: Node, items: list[Value], facts: Facts) -> Value | Refusal:
    position = facts.scalar(node.operand(1))
    if position is None or not -len(items) <= position < len(items):
        reason = "its position is not a valid constant"
        return Refusal(Cause.NOT_CONSTANT, reason, [node.operand(1)])
    return items[int(position)]


def _joined(node: Node, items: list[Value]) -> Value | Refusal:
    """Do what a ConcatFromSequence does, with a Concat."""
    if not items:
        return Refusal(Cause.NO_GAIN, "its sequence is empty")
    axis = node.attr("axis")
    if node.attr("new_axis"):
        if len(items) > _MOST_STACKED:
            reason = "a Concat with an Unsqueeze for each item takes more nodes"
            return Refusal(Cause.NO_GAIN, reason)
        items = [build.with_axes("Unsqueeze", item, [axis], node.opset) for item in items]
    return op.Concat(*items, axis=axis)


def _items_of(sequence: Value, facts: Facts) -> list[Value] | None:
    """Go back to the node that made the sequence, and then repeat each change on a list."""
    changes: list[Node] = []
    while change := producer(sequence, "SequenceInsert", "SequenceErase"):
        changes.append(change)
        sequence = change.operand()
    start = producer(sequence, "SequenceConstruct", "SequenceEmpty", "SplitToSequence")
    if start is None:
        return None
    items = _split_items(start, facts) if start.op == "SplitToSequence" else start.operands
    if items is None:
        return None
    for change in reversed(changes):
        position = _position_of(change, len(items), facts)
        if position is None:
            return None
        if change.op == "SequenceInsert":
            items.insert(position, change.operand(1))
        else:
            del items[position]
    return items


def _position_of(change: Node, length: int, facts: Facts) -> int | None:
    """Find where a SequenceInsert or SequenceErase works. By default that is at the end."""
    if change.op == "SequenceInsert":
        given = change.input(2)
        last = length
    else:
        given = change.input(1)
        last = length - 1
    position = facts.scalar(given) if given else last
    if position is None or not -length <= position <= last:
        return None
    return int(position)


def _split_items(node: Node, facts: Facts) -> list[Value] | None:
    """Build the items of a SplitToSequence, each as a Slice or Gather of its own."""
    data = node.operand()
    shape = facts[data].shape
    if shape is None:
        return None
    axis = axis_in(node.attr("axis"), len(shape))
    sizes = _item_sizes(node, shape[axis], facts)
    if sizes is None:
        return None
    if not node.attr("keepdims"):
        if node.input(1):
            return None  # the standard ignores keepdims here; onnxruntime does not always
        return [op.Gather(data, constant(index, INT64), axis=axis) for index in range(len(sizes))]
    items = []
    for start, stop in pairwise(accumulate(sizes, initial=0)):
        if item := build.sliced(data, {axis: (start, stop, 1)}, node.opset):
            items.append(item)
    return items


def _item_sizes(node: Node, length: Dim, facts: Facts) -> tuple[int, ...] | None:
    """A SplitToSequence takes a list of sizes, or one size for all items, by default 1."""
    split = facts[node.input(1)]
    if node.input(1) and not split.ints:
        return None
    if split.rank == 1:
        return split.ints
    size = split.ints[0] if split.ints else 1
    if not isinstance(length, int) or size <= 0 or length > _MOST_ITEMS * size:
        return None
    return (size,) * math.ceil(length / size)
