"""Refuses a node that would mix the samples of a batch. No run can be relied on to show that."""

from __future__ import annotations

from collections.abc import Iterable

from foldlight_passes.hand_edits.open_dim.lengths import Lengths
from foldlight_passes.model import schemas
from foldlight_passes.model.graph import Node
from foldlight_passes.rewrite.edits import BrokenGraph
from foldlight_passes.rules.helpers.opsets import SOFTMAX_HAS_ONE_AXIS_SINCE
from foldlight_passes.shapes.arguments import int_list

_SOFTMAXES = schemas.names("Softmax LogSoftmax Hardmax")
_ALONG_ONE_AXIS = _SOFTMAXES | schemas.names("ArgMax ArgMin TopK LpNormalization")
_FROM_AN_AXIS_ON = schemas.names("LayerNormalization RMSNormalization")


def require_samples_apart(node: Node, lengths: Lengths) -> None:
    rank = lengths.inputs(node).at(0).rank
    varying = lengths.varying(node, 0)
    if not rank or not varying:
        return
    for axis in _combined_axes(node, rank, lengths):
        if axis % rank in varying and lengths.holds_batch(node, 0, axis % rank):
            raise BrokenGraph(
                f"{node} cannot follow: it works along axis {axis % rank}, and so would mix the "
                "samples of a batch"
            )


def _combined_axes(node: Node, rank: int, lengths: Lengths) -> Iterable[int]:
    """List the axes along which the node combines the elements of its first input."""
    inputs = lengths.inputs(node)
    if node.kind in schemas.REDUCTIONS:
        axes = int_list(node, inputs, "axes", 1)
        is_all = axes is not None and not axes and not node.attr("noop_with_empty_axes")
        return range(rank) if is_all else axes or ()
    is_old_softmax = node.kind in _SOFTMAXES and node.opset < SOFTMAX_HAS_ONE_AXIS_SINCE
    if is_old_softmax or node.kind in _FROM_AN_AXIS_ON:
        return range(node.attr("axis", -1) % rank, rank)
    if node.kind in _ALONG_ONE_AXIS:
        return [node.attr("axis")]
    if node.kind == "CumSum":
        return inputs.at(1).ints or ()
    return [-1] if node.kind == "MatMul" else ()
