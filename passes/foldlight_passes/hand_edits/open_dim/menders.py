"""Mends the nodes that hold a length in an input or an attribute of their own."""

from __future__ import annotations

from foldlight_passes.hand_edits.open_dim.lengths import Lengths
from foldlight_passes.hand_edits.open_dim.reshapes import mend_reshape
from foldlight_passes.hand_edits.open_dim.targets import Entry, scaled, with_entries
from foldlight_passes.model.graph import Node
from foldlight_passes.rewrite.build import constant, ints, set_attribute
from foldlight_passes.rewrite.edits import BrokenGraph, Edit, Reconnect
from foldlight_passes.shapes import slicing

_AXES_ARE_INPUTS_SINCE = 13  # the opset
_TO_THE_END = 2**31 - 1  # as the end of a Slice, in int32 too


def _mend_slice(node: Node, lengths: Lengths) -> list[Edit]:
    """A Slice that went to the end of an axis must go on doing so."""
    old = lengths.old_inputs[node]
    varying = lengths.varying(node, 0)
    cuts = slicing.cuts(node, lengths.inputs(node)) if varying else None
    if cuts is None or old[0].shape is None:
        return []
    changes: dict[int, Entry] = {}
    for index, (axis, (_, stop, step)) in enumerate(cuts.items()):
        length = old[0].shape[axis]
        if not (isinstance(stop, int) and isinstance(length, int)):
            continue
        if axis in varying and isinstance(step, int) and step > 0 and length <= stop < _TO_THE_END:
            changes[index] = _TO_THE_END
    if not changes:
        return []
    ends = lengths.inputs(node).at(2)
    stops = node.attr("ends") or ends.ints
    if stops is None:
        return [Reconnect(node, 2, with_entries(node.operand(2), ends.elements or (), changes))]
    stops = [changes.get(index, stop) for index, stop in enumerate(stops)]
    if node.input(2) is None:
        return [set_attribute(node, "ends", stops)]
    return [Reconnect(node, 2, constant(stops, ends.dtype))]


def _mend_squeeze(node: Node, lengths: Lengths) -> list[Edit]:
    """A Squeeze with no axes removes those of length 1, which the open one may have in a run."""
    varying = lengths.varying(node, 0)
    shape = lengths.old_inputs[node][0].shape
    if not varying or shape is None:
        return []
    named = node.attr("axes") or lengths.inputs(node).at(1).ints
    ones = [axis for axis, length in enumerate(shape) if length == 1]
    if set(varying) & {axis % len(shape) for axis in named or ones}:
        raise BrokenGraph(f"{node} cannot follow: it removes the open dimension")
    if named or node.input(1) or not ones:
        return []
    if node.opset >= _AXES_ARE_INPUTS_SINCE:
        return [Reconnect(node, 1, ints(ones))]
    return [set_attribute(node, "axes", ones)]


def _mend_resize(node: Node, lengths: Lengths) -> list[Edit]:
    """Its sizes name every axis, also those that it leaves alone or scales by a whole number."""
    old = lengths.old_inputs[node]
    sizes = lengths.inputs(node).at(3).elements
    if sizes is None or old[0].shape is None or node.attr("axes"):
        return []
    changes: dict[int, Entry] = {}
    for axis in lengths.varying(node, 0):
        size = sizes[axis]
        length = old[0].shape[axis]
        if isinstance(size, int) and isinstance(length, int) and size % length == 0:
            changes[axis] = scaled(size, lengths.pieces(node, 0, axis), lengths, node)
    return [Reconnect(node, 3, with_entries(node.operand(3), sizes, changes))] if changes else []


def _remark_on_gather(node: Node, lengths: Lengths) -> list[Edit]:
    """Only the user knows whether the last position was meant, or that very one."""
    data, indices = lengths.old_inputs[node]
    if data.shape and indices.ints:
        axis = node.attr("axis") % len(data.shape)
        if axis in lengths.varying(node, 0) and indices.ints == (data.shape[axis] - 1,):
            lengths.remarks.append(
                f"{node} still picks position {indices.ints[0]}. If the last is meant, set its "
                "index to -1."
            )
    return []


MENDERS = {
    "Gather": _remark_on_gather,
    "Reshape": mend_reshape,
    "Slice": _mend_slice,
    "Squeeze": _mend_squeeze,
    "Resize": _mend_resize,
}
