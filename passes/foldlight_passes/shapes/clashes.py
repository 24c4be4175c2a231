"""Inputs whose shapes do not fit together, where the shape of the result does not show it."""

from __future__ import annotations

import math
from collections.abc import Callable

from foldlight_passes.model.graph import Node
from foldlight_passes.shapes import slicing
from foldlight_passes.shapes.dims import Dim
from foldlight_passes.shapes.fact import Inputs, all_ints, axis_in
from foldlight_passes.shapes.layers import takes_batches
from foldlight_passes.support.wording import plural


def _differ(first: Dim, second: Dim) -> bool:
    """Whether two lengths are unequal in every run."""
    gap = first - second
    return isinstance(gap, int) and gap != 0


def _product(node: Node, inputs: Inputs) -> str:
    a, b = inputs[0].shape, inputs[1].shape
    if a is None or b is None:
        return ""
    if not a or not b:
        return "it cannot multiply a scalar as a matrix"
    if node.op == "Gemm" and not takes_batches(node) and (len(a), len(b)) != (2, 2):
        return f"it needs two matrices, and gets {inputs[0]} and {inputs[1]}"
    columns = a[-2] if node.attr("transA") and len(a) > 1 else a[-1]
    rows = b[-1] if node.attr("transB") or len(b) == 1 else b[-2]
    if _differ(columns, rows):
        return f"it multiplies {inputs[0]} by {inputs[1]}, but {columns} and {rows} must be equal"
    return ""


def _convolution(node: Node, inputs: Inputs) -> str:
    data, weights = inputs[0].shape, inputs[1].shape
    if data is None or weights is None:
        return ""
    if len(data) != len(weights) or len(data) < 3:
        return f"its data {inputs[0]} and its weights {inputs[1]} need one rank, of 3 or more"
    expected = weights[0] if node.op == "ConvTranspose" else weights[1] * node.attr("group")
    if _differ(data[1], expected):
        return f"its data has {data[1]} channels, and its weights are for {expected}"
    return ""


def _channel_parameters(node: Node, inputs: Inputs) -> str:
    data = inputs[0].shape
    if data is None or len(data) < 2 or node.attr("spatial", 1) != 1:
        return ""
    for parameter in inputs[1:]:
        if parameter.shape and _differ(data[1], parameter.shape[0]):
            return f"its data has {data[1]} channels, and one of its parameters is {parameter}"
    return ""


def _concat(node: Node, inputs: Inputs) -> str:
    # onnxruntime lets an empty input have any shape.
    parts = [fact for fact in inputs if fact.shape is not None and 0 not in fact.shape]
    if not parts:
        return ""
    first = parts[0].shape or ()
    axis = axis_in(node.attr("axis"), len(first))
    for part in parts[1:]:
        pairs = enumerate(zip(first, part.shape or (), strict=False))
        if any(_differ(*lengths) for index, lengths in pairs if index != axis):
            return f"{parts[0]} and {part} may differ only on axis {axis}"
    return ""


def _reshape(node: Node, inputs: Inputs) -> str:
    source, target = inputs[0].static_shape, inputs.at(1).ints
    if source is None or target is None:
        return ""
    lengths = list(target)
    for axis, length in enumerate(target[: len(source)]):
        if length == 0 and not node.attr("allowzero"):
            lengths[axis] = source[axis]
    count = math.prod(source)
    fixed = math.prod(length for length in lengths if length != -1)
    if count == fixed:
        return ""
    if -1 in lengths and (fixed == 0 or count % fixed == 0):
        return ""
    return f"{plural(count, 'element')} do not fill the shape {list(target)}"


def _split(node: Node, inputs: Inputs) -> str:
    shape, sizes = inputs[0].shape, slicing.split_sizes(node, inputs)
    if shape is None or sizes is None or not all_ints(sizes):
        return ""
    length = shape[axis_in(node.attr("axis", 0), len(shape))]
    if _differ(length, sum(sizes)):
        return f"it cuts a length of {length} into {list(sizes)}"
    return ""


def _transpose(node: Node, inputs: Inputs) -> str:
    perm, rank = node.attr("perm"), inputs[0].rank
    if perm is not None and rank is not None and sorted(perm) != list(range(rank)):
        return f"{list(perm)} is not an order of the {rank} axes of its input"
    return ""


# Each gives words for the clash, or an empty text.
CLASHES: dict[str, Callable[[Node, Inputs], str]] = {
    "MatMul": _product,
    "MatMulInteger": _product,
    "Gemm": _product,
    "Conv": _convolution,
    "ConvInteger": _convolution,
    "ConvTranspose": _convolution,
    "BatchNormalization": _channel_parameters,
    "InstanceNormalization": _channel_parameters,
    "Concat": _concat,
    "Reshape": _reshape,
    "Split": _split,
    "Transpose": _transpose,
}
