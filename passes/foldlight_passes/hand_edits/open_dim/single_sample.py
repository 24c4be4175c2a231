"""Follows a batch through the nodes that are right only while it has one sample.

An axis of length 1 can be moved, removed or added by a mere Reshape, Squeeze or Unsqueeze, and
exporters and optimizers do that. With more samples, moving it takes a Transpose.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from foldlight_passes.hand_edits.open_dim.lengths import Lengths, Piece
from foldlight_passes.hand_edits.open_dim.targets import locate
from foldlight_passes.model import schemas
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.rewrite.build import ints, op


class Rebuilt(NamedTuple):
    """A new value for the result of a node, and where the batch is in it."""

    value: Value
    axis: int
    piece: Piece


def rebuilt_for_batch(node: Node, lengths: Lengths) -> Rebuilt | None:
    """Gives None if the node keeps the order of the samples, and can be mended as it is."""
    varying = lengths.varying(node, 0) if node.kind in schemas.RESHAPING else []
    if len(varying) != 1 or lengths.inputs(node).at(1) != lengths.old_inputs[node].at(1):
        return None
    source = lengths.old_inputs[node][0].static_shape
    result = lengths.old[node.output].static_shape
    piece, *others = lengths.pieces(node, 0, varying[0])
    if not source or not result or others or piece.old != 1 or not isinstance(piece.outside, int):
        return None
    before = math.prod(source[: varying[0]]) * piece.outside
    found = locate(piece, before, result)
    if found is None or 0 in result:
        return None
    axis, located = found
    is_whole_axis = source[varying[0]] == 1
    if result[axis] != 1 and 1 in result and (is_whole_axis or result[0] == 1):
        axis = result.index(1)
        moved = _moved(node.operand(), before, math.prod(result[:axis]), math.prod(result))
        return Rebuilt(_reshaped(moved, result, axis), axis, piece._replace(outside=1))
    is_removed = node.kind == "Squeeze" and is_whole_axis and result[axis] != 1
    is_added = node.kind == "Unsqueeze" and not is_whole_axis and result[axis] == 1
    if is_removed or is_added:
        return Rebuilt(_reshaped(node.operand(), result, axis), axis, located)
    return None


def _moved(data: Value, old_before: int, new_before: int, size: int) -> Value:
    """Move the batch. A place is the product of the lengths outside it; `size` is a sample's."""
    if old_before != 1:
        data = op.Reshape(data, ints([old_before, -1, size // old_before]))
        data = op.Transpose(data, perm=[1, 0, 2])
    if new_before != 1:
        data = op.Reshape(data, ints([-1, new_before, size // new_before]))
        data = op.Transpose(data, perm=[1, 0, 2])
    return data


def _reshaped(data: Value, shape: tuple[int, ...], axis: int) -> Value:
    return op.Reshape(data, ints([*shape[:axis], -1, *shape[axis + 1 :]]))
