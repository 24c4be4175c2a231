"""Follows an open dimension through a node that changes the shape and keeps the order."""

from __future__ import annotations

from collections.abc import Container

from foldlight_passes.hand_edits.open_dim.lengths import Lengths, Piece, differing
from foldlight_passes.hand_edits.open_dim.targets import (
    Entry,
    entry_of,
    locate,
    scaled,
    with_entries,
)
from foldlight_passes.model.graph import Node
from foldlight_passes.rewrite.build import ints
from foldlight_passes.rewrite.edits import BrokenGraph, Edit, Reconnect
from foldlight_passes.shapes import dims
from foldlight_passes.shapes.fact import Shape, all_ints

Layout = dict[int, list[Piece]]  # for each varying axis of a result, what it consists of


def layout_of(node: Node, lengths: Lengths, among: Container[int] | None = None) -> Layout | None:
    """Find where the varying axes of the input go. Gives None if one is split, or is not found."""
    source = lengths.old_inputs[node][0].shape
    result = lengths.old[node.output].shape
    if source is None or result is None:
        return None
    target = lengths.old_inputs[node].at(1).elements if node.kind == "Reshape" else None
    inferred = [target.index(-1)] if target and -1 in target else []
    layout: Layout = {}
    for axis in lengths.varying(node, 0):
        for piece in lengths.pieces(node, 0, axis):
            before = dims.product(source[:axis]) * piece.outside
            same_place = [axis] if result[axis : axis + 1] == (piece.old,) else []
            found = locate(piece, before, result, same_place or inferred, among)
            if found is None:
                return None
            layout.setdefault(found[0], []).append(found[1])
    return layout


def note_layout(node: Node, lengths: Lengths) -> None:
    """Remember what the varying axes of the result consist of, once the node follows."""
    varying = differing(lengths.old[node.output], lengths.facts[node.output])
    layout = layout_of(node, lengths, varying) or {}
    if varying == [0] and node.operand() in lengths.hidden and not lengths.varying(node, 0):
        layout = {0: _outermost(lengths)}
    for axis, pieces in layout.items():
        lengths.note(node.output, axis, pieces)


def mend_reshape(node: Node, lengths: Lengths) -> list[Edit]:
    """Rewrite the entries of a Reshape's target that still hold the old length."""
    old_target = lengths.old_inputs[node].at(1).elements
    target = lengths.inputs(node).at(1).elements
    result = lengths.old[node.output].shape
    varying = lengths.varying(node, 0)
    if not varying and node.operand() in lengths.hidden:
        return _guess_outermost(node, lengths)
    if not varying or old_target is None or target is None or result is None:
        return []  # what cannot be seen here is left to the run that verifies the result
    following = [axis for axis, entry in enumerate(target) if entry != old_target[axis]]
    if len(following) >= len(varying):
        return []
    layout = layout_of(node, lengths)
    if layout is None:
        if -1 in target or following:
            return []
        raise BrokenGraph(
            f"{node} cannot follow: it splits the open dimension, as it makes {list(result)} from "
            f"{lengths.old_inputs[node][0]}"
        )
    stale = [
        axis
        for axis in range(len(target))
        if axis not in following and _is_stale(node, axis, target, layout, lengths)
    ]
    if not stale:
        return []
    if len(layout) == 1 and all_ints(result) and not following and 0 not in result:
        entries = [-1 if axis in layout else length for axis, length in enumerate(result)]
        return [Reconnect(node, 1, ints(entries))]
    changes: dict[int, Entry] = {}
    for axis in stale:
        length = result[axis]
        old = length if isinstance(length, int) else entry_of(node.operand(1), target, axis)
        changes[axis] = scaled(old, layout.get(axis, []), lengths, node)
    return [Reconnect(node, 1, with_entries(node.operand(1), target, changes))]


def _outermost(lengths: Lengths) -> list[Piece]:
    return [Piece(place.input, 0, place.length) for place in lengths.opened if place.axis == 0][:1]


def _guess_outermost(node: Node, lengths: Lengths) -> list[Edit]:
    """A first axis mostly stays first. The run that verifies the result shows whether it has."""
    target = lengths.inputs(node).at(1).elements
    pieces = _outermost(lengths)
    if not target or not pieces:
        return []
    first = target[0]
    if (
        not isinstance(first, int)
        or first <= 0
        or dims.exact_quotient(first, pieces[0].old) is None
    ):
        return []
    entry = scaled(first, pieces, lengths, node)
    return [Reconnect(node, 1, with_entries(node.operand(1), target, {0: entry}))]


def _is_stale(node: Node, axis: int, target: Shape, layout: Layout, lengths: Lengths) -> bool:
    """Whether an entry of the target, which is as it was, now gives a wrong length."""
    if target[axis] == -1:
        return False
    if target[axis] != 0 or node.attr("allowzero"):
        return axis in layout
    copies_varying = axis in lengths.varying(node, 0)  # a 0 copies the input's length
    if axis not in layout or not copies_varying:
        return copies_varying or axis in layout
    return layout[axis] != lengths.pieces(node, 0, axis)
