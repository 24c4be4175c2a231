"""Lets a value that has the old length on one axis follow the open dimension."""

from __future__ import annotations

import numpy as np

from foldlight_passes.hand_edits.open_dim.lengths import Lengths, Piece
from foldlight_passes.hand_edits.open_dim.targets import Entry, joined, locate
from foldlight_passes.hand_edits.open_dim.ties import Axis, is_target, lengths_of, ties_of
from foldlight_passes.model import schemas
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.model.tensor import INT64, Array
from foldlight_passes.rewrite.build import constant, ints, op, sliced
from foldlight_passes.rewrite.edits import BrokenGraph
from foldlight_passes.shapes import dims, slicing

_RANGE_SINCE = 11  # the opset
PICKING = schemas.names("Gather GatherElements GatherND ScatterElements ScatterND")
_MARK = dims.symbol("the axis that is traced")


def trace_back(node: Node, axis: Axis, piece: Piece, lengths: Lengths) -> tuple[Node, Axis, Piece]:
    """Go upstream along a fixed axis, to the last node that reads it from something else."""
    while not is_target(node, axis.slot):
        value = node.operand(axis.slot)
        source = value.producer
        if source not in lengths.old_inputs or source is None or source.bodies:
            break
        found = _axis_behind(source, value, axis.number, piece, lengths)
        if found is None:
            break
        node = source
        axis, piece = found
    return node, axis, piece


def _axis_behind(
    node: Node, result: Value, number: int, piece: Piece, lengths: Lengths
) -> tuple[Axis, Piece] | None:
    """Find the axis of an input from which this axis of a result has its length."""
    inputs = lengths.inputs(node)
    shape = lengths.facts[result].shape
    if shape is None:
        return None
    if node.kind == "ConstantOfShape":
        return (Axis(0, number), piece) if inputs[0].elements else None
    if node.kind in ("Reshape", "Flatten") and inputs[0].shape is not None:
        found = locate(
            piece, dims.product(shape[:number]) * piece.outside, inputs[0].shape, [number]
        )
        return (Axis(0, found[0]), found[1]) if found else None
    groups = [tie.axes for tie in ties_of(node, inputs)]
    if node.kind == "Expand":
        distance = len(shape) - number
        groups = groups[distance - 1 : distance] if inputs[1].elements else []
    else:
        for slot, fact in enumerate(inputs):
            groups += [[Axis(slot, index)] for index in range(fact.rank or 0)]
    for group in groups:
        axes = [
            axis
            for axis in group
            if (lengths_of(node, inputs, axis.slot) or ())[axis.number] == shape[number]
        ]
        if axes and node.kind == "Expand":
            return axes[-1], piece  # the target, if that has it too
        if axes and _shapes_result(node, axes, result, number, lengths):
            computed = [axis for axis in axes if not node.operand(axis.slot).tensor]
            return (computed or axes)[0], piece
    return None


def _shapes_result(
    node: Node, axes: list[Axis], result: Value, number: int, lengths: Lengths
) -> bool:
    """Ask the inference whether a mark on these axes would show on that axis of the result."""
    given = {value: lengths.facts[value] for value in node.operands}
    for axis in axes:
        value = node.operand(axis.slot)
        shape = list(given[value].shape or ())
        shape[axis.number] = _MARK
        given[value] = given[value]._replace(shape=tuple(shape), elements=None, floats=None)
    marked = lengths.facts.predict(node, given)[node.results.index(result)].shape
    return marked is not None and marked[number : number + 1] == (_MARK,)


def counting_limit(
    value: Value, number: int, piece: Piece, lengths: Lengths
) -> tuple[int, Value] | None:
    """If a Range or a Slice counts up to the old length, give that input and its new value."""
    node = value.producer
    if node is None or node not in lengths.old_inputs:
        return None
    inputs = lengths.inputs(node)
    length = lengths.measure(piece, node.graph)
    if inputs.at(1).dtype != INT64:
        return None
    if node.kind == "Range" and [fact.ints for fact in inputs] == [(0,), (piece.old,), (1,)]:
        return 1, op.Gather(length, constant(0, INT64))
    if node.kind == "Slice" and slicing.cuts(node, inputs) == {number: (0, piece.old, 1)}:
        return 2, length
    return None


def widened(node: Node, axis: Axis, piece: Piece, lengths: Lengths, may_broadcast: bool) -> Value:
    """Build an input again, with its first block along the axis repeated for the open length."""
    value = node.operand(axis.slot)
    shape = lengths.facts[value].shape or ()
    length = shape[axis.number]
    if piece.outside != 1 or not isinstance(length, int) or not isinstance(piece.old, int):
        raise BrokenGraph(f"{node} cannot follow: {value} keeps the length {length}")
    rows = length // piece.old
    block = value
    if value.tensor and piece.old > 1:
        first, *others = np.split(value.tensor.array(), piece.old, axis.number)
        block = constant(first.copy())
        if not all(np.array_equal(first, other) for other in others):
            step = _step_between(first, others) if rows == 1 else None
            if step is None:
                raise BrokenGraph(
                    f"{node} cannot follow: the constant {value} holds other numbers for each of "
                    f"the {piece.old} positions of the open dimension"
                )
            return counted_up(node, block, constant(step), axis.number, len(shape), piece, lengths)
    elif piece.old > 1:  # whether its blocks are equal shows only in the run that verifies
        block = sliced(value, {axis.number: (0, rows, 1)}, node.graph.opsets[""]) or value
    if may_broadcast and rows == 1:
        return block
    repeats: list[Entry] = [1] * len(shape)
    repeats[axis.number] = lengths.measure(piece, node.graph)
    return (op.Expand if rows == 1 else op.Tile)(block, joined(repeats))


def _step_between(first: Array, others: list[Array]) -> Array | None:
    """Positions and indices count up evenly. Give by how much."""
    if first.dtype != np.int64:
        return None
    step: Array = others[0] - first
    is_even = all(
        np.array_equal(first + count * step, other) for count, other in enumerate(others, 1)
    )
    return step if is_even and (step >= 0).all() else None


def counted_up(
    node: Node, first: Value, step: Value, number: int, rank: int, piece: Piece, lengths: Lengths
) -> Value:
    """Build `first + i * step`, where i counts along one axis up to the open length."""
    if node.graph.opsets[""] < _RANGE_SINCE:
        raise BrokenGraph(f"{node} cannot follow: it needs a Range, and so opset {_RANGE_SINCE}")
    zero = constant(0, INT64)
    limit = op.Gather(lengths.measure(piece, node.graph), zero)
    along_axis = ints([-1 if index == number else 1 for index in range(rank)])
    counts = op.Reshape(op.Range(zero, limit, constant(1, INT64)), along_axis)
    return op.Add(first, op.Mul(counts, step))


def indices_by_sample(node: Node, lengths: Lengths) -> Value | None:
    """For a node that picks from each sample of a batch, build indices that count the samples.

    With one sample its index is 0, so nothing in the indices shows that they count.
    """
    if node.kind not in PICKING or 0 not in lengths.varying(node, 0) or lengths.varying(node, 1):
        return None
    data, indices = lengths.old_inputs[node][:2]
    piece, *others = lengths.pieces(node, 0, 0)
    if others or piece.outside != 1 or indices.dtype != INT64 or not data.shape:
        return None
    rows = dims.exact_quotient(data.shape[0], piece.old)
    if not indices.shape or indices.shape[0] != piece.old or not isinstance(rows, int):
        return None
    step = [rows]
    if node.kind.endswith("ND"):
        depth = indices.shape[-1]
        if len(indices.shape) < 2 or not isinstance(depth, int) or node.attr("batch_dims"):
            return None
        step += [0] * (depth - 1)
    elif node.attr("axis") % len(data.shape):
        return None
    first = node.operand(1)
    if piece.old != 1:
        if first.tensor is None or (np.diff(first.tensor.array(), axis=0) != step).any():
            return None
        first = constant(first.tensor.array()[:1])
    return counted_up(node, first, ints(step), 0, len(indices.shape), piece, lengths)
