"""Finds inputs whose shapes do not fit together, where inferring the result does not show it.

A MatMul of [2, 3] by [4, 5] would have the shape [2, 5], for example, but it cannot run.
"""

from __future__ import annotations

import math
from collections.abc import Callable

from foldlight_passes.model.graph import Node
from foldlight_passes.shapes import slicing
from foldlight_passes.shapes.arguments import axis_in, takes_batches
from foldlight_passes.shapes.dims import Dim
from foldlight_passes.shapes.errors import InvalidInputs
from foldlight_passes.shapes.fact import Inputs, all_ints
from foldlight_passes.support.wording import plural


def require_no_clash(node: Node, inputs: Inputs) -> None:
    """Raise InvalidInputs if the shapes of the inputs make the node fail in every run."""
    check = _CHECKS.get(node.kind)
    if check and node.schema:
        check(node, inputs)


def _differ(first: Dim, second: Dim) -> bool:
    """Whether two lengths are unequal in every run."""
    gap = first - second
    return isinstance(gap, int) and gap != 0


def _check_product(node: Node, inputs: Inputs) -> None:
    a = inputs[0].shape
    b = inputs[1].shape
    if a is None or b is None:
        return
    if not a or not b:
        raise InvalidInputs("it cannot multiply a scalar as a matrix")
    if node.op == "Gemm" and not takes_batches(node) and (len(a) != 2 or len(b) != 2):
        raise InvalidInputs(f"it needs two matrices, but gets {inputs[0]} and {inputs[1]}")
    columns = a[-2] if node.attr("transA") and len(a) > 1 else a[-1]
    rows = b[-1] if node.attr("transB") or len(b) == 1 else b[-2]
    if _differ(columns, rows):
        raise InvalidInputs(
            f"it multiplies {inputs[0]} by {inputs[1]}, but {columns} and {rows} must be equal"
        )


def _check_convolution(node: Node, inputs: Inputs) -> None:
    data = inputs[0].shape
    weights = inputs[1].shape
    if data is None or weights is None:
        return
    if len(data) != len(weights) or len(data) < 3:
        raise InvalidInputs(
            f"its data {inputs[0]} and its weights {inputs[1]} must have the same rank, "
            "which must be 3 or more"
        )
    expected = weights[0] if node.op == "ConvTranspose" else weights[1] * node.attr("group")
    if _differ(data[1], expected):
        raise InvalidInputs(f"its data has {data[1]} channels, but its weights are for {expected}")


def _check_channel_parameters(node: Node, inputs: Inputs) -> None:
    data = inputs[0].shape
    if data is None or len(data) < 2 or node.attr("spatial", 1) != 1:
        return
    channels = data[1]
    for parameter in inputs[1:]:
        if parameter.shape and _differ(channels, parameter.shape[0]):
            raise InvalidInputs(
                f"its data has {channels} channels, but one of its parameters is {parameter}"
            )


def _check_concat(node: Node, inputs: Inputs) -> None:
    # onnxruntime lets an empty input have any shape.
    parts = [
        (fact, fact.shape) for fact in inputs if fact.shape is not None and 0 not in fact.shape
    ]
    if not parts:
        return
    first, first_shape = parts[0]
    joined_axis = axis_in(node.attr("axis"), len(first_shape))
    for part, shape in parts[1:]:
        for axis, (expected, length) in enumerate(zip(first_shape, shape, strict=False)):
            if axis != joined_axis and _differ(expected, length):
                raise InvalidInputs(f"{first} and {part} may differ only on axis {joined_axis}")


def _check_reshape(node: Node, inputs: Inputs) -> None:
    source = inputs[0].static_shape
    target = inputs.at(1).ints
    if source is None or target is None:
        return
    lengths = list(target)
    for axis, length in enumerate(target[: len(source)]):
        if length == 0 and not node.attr("allowzero"):
            lengths[axis] = source[axis]
    count = math.prod(source)
    fixed = math.prod(length for length in lengths if length != -1)
    if count == fixed:
        return
    if -1 in lengths and (fixed == 0 or count % fixed == 0):
        return
    raise InvalidInputs(f"it cannot reshape {plural(count, 'element')} to {list(target)}")


def _check_split(node: Node, inputs: Inputs) -> None:
    shape = inputs[0].shape
    sizes = slicing.split_sizes(node, inputs)
    if shape is None or sizes is None or not all_ints(sizes):
        return
    length = shape[axis_in(node.attr("axis", 0), len(shape))]
    if _differ(length, sum(sizes)):
        raise InvalidInputs(f"it cannot split a length of {length} into {list(sizes)}")


def _check_transpose(node: Node, inputs: Inputs) -> None:
    perm = node.attr("perm")
    rank = inputs[0].rank
    if perm is not None and rank is not None and sorted(perm) != list(range(rank)):
        raise InvalidInputs(f"{list(perm)} is not a permutation of the {rank} axes of its input")


_CHECKS: dict[str, Callable[[Node, Inputs], None]] = {
    "MatMul": _check_product,
    "MatMulInteger": _check_product,
    "Gemm": _check_product,
    "Conv": _check_convolution,
    "ConvInteger": _check_convolution,
    "ConvTranspose": _check_convolution,
    "BatchNormalization": _check_channel_parameters,
    "InstanceNormalization": _check_channel_parameters,
    "Concat": _check_concat,
    "Reshape": _check_reshape,
    "Split": _check_split,
    "Transpose": _check_transpose,
}
