"""How each operator does its work on transposed data, by renaming its axes.

    Transpose(ReduceMax(x, axes=[1, 2]), [0, 3, 1, 2])
    is ReduceMax(Transpose(x, [0, 3, 1, 2]), axes=[2, 3])

Each function here builds a node again on data in a new order, and gives the new results.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from foldlight_passes.data.causes import Cause
from foldlight_passes.model import schemas
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.model.tensor import FLOATS
from foldlight_passes.rewrite.build import constant, ints, make, op, with_axes
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.rule import Refusal
from foldlight_passes.rules.helpers.opsets import SOFTMAX_HAS_ONE_AXIS_SINCE
from foldlight_passes.rules.helpers.regions import POINTWISE
from foldlight_passes.rules.helpers.reshaping import reshaped
from foldlight_passes.rules.helpers.transposing import Permutation, inverse, permuted
from foldlight_passes.rules.merge_transposes.axes import Sources, reduced_axes
from foldlight_passes.shapes.arguments import axis_in, int_list

SOFTMAXES = schemas.names("Softmax LogSoftmax Hardmax")
RUNTIME_ACTIVATIONS = {f"{schemas.MICROSOFT}::{name}" for name in ("Gelu", "QuickGelu")}
# A kernel may compute these in another way for the last few elements of a row.
APPROXIMATED = (schemas.UNARY | {"Pow", "Softmax"}) - schemas.EXACT_CHOICES - {"Not", "BitwiseNot"}

_RESIZE_HAS_SIZES_SINCE = 11  # the opset


class Move(NamedTuple):
    """A node, and the orders in which it would take its data and give its results."""

    node: Node
    order: Permutation
    sources: Sources
    result_order: Permutation

    def renamed(self, axis: int) -> int:
        """Give the place of one of the data's axes in the new order."""
        return self.order.index(axis_in(axis, len(self.order)))

    def all_renamed(self, axes: Iterable[int]) -> list[int]:
        return [self.renamed(axis) for axis in axes]


Results = list[Value] | Refusal
Builder = Callable[[Move, list[Value], Facts], Results]
BUILDERS: dict[str, Builder] = {}  # by the kind of node


def _builds(*groups: Iterable[str]) -> Callable[[Builder], Builder]:
    def register(builder: Builder) -> Builder:
        for kinds in groups:
            BUILDERS.update(dict.fromkeys(kinds, builder))
        return builder

    return register


def _again(
    move: Move, data: list[Value], inputs: dict[int, Value] | None = None, **attributes: Any
) -> list[Value]:
    """Build the node on this data. Its other inputs and attributes stay, unless they are given."""
    node = move.node
    operands = dict(enumerate(node.inputs)) | dict(enumerate(data)) | (inputs or {})
    slots = [operands.get(slot) for slot in range(max(operands) + 1)]
    new = make(node.kind, *slots, outputs=len(node.outputs), like=node, **attributes)
    new.name = node.name
    return new.results


def _reordered(vector: Value, positions: Sequence[int]) -> Value:
    """Pick from a vector that has a number for each axis."""
    if vector.tensor:
        return constant(vector.tensor.array()[list(positions)])
    return op.Gather(vector, ints(positions), axis=0)


def _unknown_axes(node: Node) -> Refusal:
    return Refusal(Cause.NOT_CONSTANT, f"the axes that {node} works along are not known", [node])


@_builds(POINTWISE, RUNTIME_ACTIVATIONS, ["PRelu", "CastLike", "Size"])
def without_axes(move: Move, data: list[Value], facts: Facts) -> Results:
    return _again(move, data)


@_builds(
    schemas.names("Concat Split Gather GatherElements ScatterElements ArgMax ArgMin"),
    ["LpNormalization"],
)
def along_one_axis(move: Move, data: list[Value], facts: Facts) -> Results:
    return _again(move, data, axis=move.renamed(move.node.attr("axis", 0)))


@_builds(["TopK"])
def top_k(move: Move, data: list[Value], facts: Facts) -> Results:
    if not move.node.attr("sorted", 1):
        reason = f"{move.node} does not sort, so its results could come in another sequence"
        return Refusal(Cause.CONDITION, reason, [move.node])
    return along_one_axis(move, data, facts)


@_builds(SOFTMAXES)
def softmax(move: Move, data: list[Value], facts: Facts) -> Results:
    node = move.node
    if node.opset >= SOFTMAX_HAS_ONE_AXIS_SINCE:
        return along_one_axis(move, data, facts)
    spanned = list(range(axis_in(node.attr("axis"), len(move.order)), len(move.order)))
    if move.all_renamed(spanned) != spanned:
        reason = f"{node} can work only on the last axes before opset {SOFTMAX_HAS_ONE_AXIS_SINCE}"
        return Refusal(Cause.OPSET, reason, [node], opset=SOFTMAX_HAS_ONE_AXIS_SINCE)
    return _again(move, data)


@_builds(["QuantizeLinear", "DequantizeLinear"])
def quantizer(move: Move, data: list[Value], facts: Facts) -> Results:
    node = move.node
    has_one_scale = facts[node.operand(1)].shape in ((), (1,))
    if has_one_scale or node.attr("axis") is None:
        return _again(move, data)
    return along_one_axis(move, data, facts)


@_builds(["CumSum", "CumProd"])
def running_total(move: Move, data: list[Value], facts: Facts) -> Results:
    axis = facts[move.node.operand(1)]
    if not axis.ints:
        return _unknown_axes(move.node)
    return _again(move, data, {1: constant(move.renamed(axis.ints[0]), axis.dtype)})


@_builds(schemas.REDUCTIONS)
def reduction(move: Move, data: list[Value], facts: Facts) -> Results:
    node = move.node
    if not int_list(node, facts.inputs(node), "axes", 1):
        return _again(move, data)  # it reduces all axes, or none
    axes = sorted(move.all_renamed(reduced_axes(node, len(move.order), facts) or ()))
    if node.input(1):
        return _again(move, data, {1: ints(axes)})
    return _again(move, data, axes=axes)


@_builds(["Pad"])
def pad(move: Move, data: list[Value], facts: Facts) -> Results:
    node = move.node
    if node.input(3):
        axes = facts[node.input(3)]
        if not axes.ints:
            return _unknown_axes(node)
        return _again(move, data, {3: constant(move.all_renamed(axes.ints), axes.dtype)})
    # The pads are the amounts before each axis, and then those after each.
    positions = [*move.order, *(axis + len(move.order) for axis in move.order)]
    if node.input(1):
        return _again(move, data, {1: _reordered(node.operand(1), positions)})
    return _again(move, data, pads=permuted(node.attr("pads"), positions))


@_builds(["Slice"])
def slice_(move: Move, data: list[Value], facts: Facts) -> Results:
    node = move.node
    if node.input(1) is None:
        listed = node.attr("axes") or range(len(node.attr("starts")))
        return _again(move, data, axes=move.all_renamed(listed))
    starts = facts[node.input(1)]
    axes = facts[node.input(3)].ints
    if node.input(3) is None and starts.static_shape:
        axes = tuple(range(starts.static_shape[0]))
    if not axes or not starts.dtype:
        return _unknown_axes(node)
    return _again(move, data, {3: constant(move.all_renamed(axes), starts.dtype)})


@_builds(["Tile"])
def tile(move: Move, data: list[Value], facts: Facts) -> Results:
    return _again(move, data, {1: _reordered(move.node.operand(1), move.order)})


@_builds(["Expand"])
def expand(move: Move, data: list[Value], facts: Facts) -> Results:
    target = move.node.operand(1)
    rank = len(move.order)
    if (lengths := facts[target].ints) is not None:
        target = ints((1,) * (rank - len(lengths)) + lengths)
    elif facts[target].shape != (rank,):
        reason = f"the target of {move.node} is not known to have a length for each axis"
        return Refusal(Cause.UNKNOWN_SHAPE, reason, [target])
    return _again(move, data, {1: _reordered(target, move.order)})


@_builds(["Resize", "Upsample"])
def resize(move: Move, data: list[Value], facts: Facts) -> Results:
    node = move.node
    if node.attr("coordinate_transformation_mode") == "tf_crop_and_resize":
        return Refusal(Cause.CONDITION, f"{node} also crops, which depends on the layout", [node])
    if node.attr("mode") != "nearest" and facts[node.output].dtype not in FLOATS:
        reason = f"{node} interpolates whole numbers, which each layout rounds in its own way"
        return Refusal(Cause.ROUNDING, reason, [node])
    if min(move.all_renamed(_resized_axes(move, facts)), default=2) < 2:
        reason = (
            f"{node} might then resize one of the first two axes, which onnxruntime does slowly "
            "or not at all"
        )
        return Refusal(Cause.NO_KERNEL, reason, [node])
    if axes := node.attr("axes"):
        return _again(move, data, axes=move.all_renamed(axes))
    if scales := node.attr("scales"):
        return _again(move, data, scales=permuted(scales, move.order))
    slot = _slot_of_amounts(node)
    return _again(move, data, {slot: _reordered(node.operand(slot), move.order)})


def _slot_of_amounts(node: Node) -> int:
    """Find the input that has the scales or the sizes of a Resize or Upsample."""
    if node.op == "Upsample" or node.opset < _RESIZE_HAS_SIZES_SINCE:
        return 1
    sizes = node.input(3)
    is_empty = sizes is None or (sizes.tensor is not None and sizes.tensor.size == 0)
    return 2 if is_empty else 3


def _resized_axes(move: Move, facts: Facts) -> list[int]:
    """List the axes that a Resize or Upsample is not known to leave alone."""
    node = move.node
    axes = list(node.attr("axes") or range(len(move.order)))
    amounts = facts[node.input(_slot_of_amounts(node))]
    if scales := node.attr("scales") or amounts.floats:
        return [axis for axis, scale in zip(axes, scales, strict=True) if scale != 1]
    shape = facts[node.operand()].shape
    if shape and amounts.elements and node.attr("keep_aspect_ratio_policy", "stretch") == "stretch":
        sizes = zip(axes, amounts.elements, strict=True)
        return [axis for axis, size in sizes if size != shape[axis]]
    return axes


@_builds(schemas.RESHAPING)
def reshape(move: Move, data: list[Value], facts: Facts) -> Results:
    """It only adds or drops axes of length 1."""
    node = move.node
    sources = permuted(move.sources, move.result_order)
    added = [axis for axis, source in enumerate(sources) if source is None]
    dropped = [axis for axis, source in enumerate(move.order) if source not in sources]
    result = data[0]
    if added and dropped:
        before = permuted(facts[node.operand()].shape or (), move.order)
        after = permuted(facts[node.output].shape or (), move.result_order)
        if in_one_node := reshaped(result, before, after, node.opset):
            return [in_one_node]
    if dropped:
        result = with_axes("Squeeze", result, dropped, node.opset)
    if added:
        result = with_axes("Unsqueeze", result, added, node.opset)
    return [result]


@_builds(["Shape"])
def shape_of(move: Move, data: list[Value], facts: Facts) -> Results:
    """Its readers still want the lengths in the old order."""
    node = move.node
    positions = inverse(move.order)[node.attr("start", 0) : node.attr("end")]
    return [op.Gather(op.Shape(data[0]), np.array(positions, np.int64), axis=0)]
