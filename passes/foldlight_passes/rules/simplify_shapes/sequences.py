"""Sequences that are built and indexed by constants dissolve into their tensors."""

from __future__ import annotations

from foldlight_passes.data.causes import Cause
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.model.tensor import INT64
from foldlight_passes.rewrite import build
from foldlight_passes.rewrite.build import constant, op
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.rule import Outcome, Refusal, producer, replace, rule
from foldlight_passes.shapes.arguments import axis_in

_MAX_ITEMS = 1024


def _items(sequence: Value, facts: Facts) -> list[Value] | None:
    changes: list[Node] = []
    while change := producer(sequence, "SequenceInsert", "SequenceErase"):
        changes.append(change)
        sequence = change.operand()
    start = producer(sequence, "SequenceConstruct", "SequenceEmpty", "SplitToSequence")
    if start is None:
        return None
    items = _pieces(start, facts) if start.op == "SplitToSequence" else start.operands
    for change in reversed(changes):
        inserts = change.op == "SequenceInsert"
        where = change.input(2 if inserts else 1)
        index = facts.scalar(where) if where else len(items or ()) - (not inserts)
        if items is None or index is None or not -len(items) <= index < len(items) + inserts:
            return None
        if inserts:
            items.insert(int(index), change.operand(1))
        else:
            del items[int(index)]
    return items


def _pieces(node: Node, facts: Facts) -> list[Value] | None:
    """The items of a SplitToSequence, each as a Slice or Gather of its own."""
    data, shape, split = node.operand(), facts[node.operand()].shape, facts[node.input(1)]
    if shape is None or (node.input(1) and not split.ints):
        return None
    axis = axis_in(node.attr("axis"), len(shape))
    length, sizes = shape[axis], split.ints or (1,)
    if split.rank != 1:
        if not isinstance(length, int) or sizes[0] <= 0 or length > _MAX_ITEMS * sizes[0]:
            return None
        sizes *= -(-length // sizes[0])
    if not node.attr("keepdims"):
        if node.input(1):
            return None  # the standard ignores keepdims here; onnxruntime does not always
        return [op.Gather(data, constant(i, INT64), axis=axis) for i in range(len(sizes))]
    cuts = [{axis: (sum(sizes[:i]), sum(sizes[: i + 1]), 1)} for i in range(len(sizes))]
    return [piece for cut in cuts if (piece := build.sliced(data, cut, node.opset))]


@rule("SequenceAt", "SequenceLength", "ConcatFromSequence")
def dissolve_sequence(node: Node, facts: Facts) -> Outcome:
    """Reading a sequence whose items are known reads the items themselves."""
    items = _items(node.operand(), facts)
    if items is None:
        return Refusal(
            Cause.NOT_CONSTANT, "the items of its sequence are not known", node.inputs[:1]
        )
    summary = f"{node} now reads the tensors themselves, not a sequence of them."
    if node.op == "SequenceLength":
        return replace(node, constant(len(items), INT64), f"{node} is always {len(items)}.")
    if node.op == "SequenceAt":
        index = facts.scalar(node.operand(1))
        if index is None or not -len(items) <= index < len(items):
            return Refusal(
                Cause.NOT_CONSTANT, "its position is not a valid constant", node.inputs[1:]
            )
        return replace(node, items[int(index)], summary)
    axis = node.attr("axis")
    if not items or (node.attr("new_axis") and len(items) > 2):
        return Refusal(Cause.NO_GAIN, "a Concat with an Unsqueeze for each item takes more nodes")
    if node.attr("new_axis"):
        items = [build.with_axes("Unsqueeze", item, [axis], node.opset) for item in items]
    return replace(node, op.Concat(*items, axis=axis), summary)
