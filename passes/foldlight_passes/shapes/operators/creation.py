"""Inference for operators that measure a tensor, or make one from a shape or from bounds."""

from __future__ import annotations

import math

import numpy as np

from foldlight_passes.model.graph import Node
from foldlight_passes.model.tensor import BOOL, FLOAT, INT64, Tensor
from foldlight_passes.shapes import dims
from foldlight_passes.shapes.drafts import Draft, Result, shape_given_by
from foldlight_passes.shapes.fact import MAX_ELEMENTS, TRACKED, Fact, Inputs, is_small
from foldlight_passes.shapes.operators.registry import infers

_ROUNDING_MARGIN = 0.01


@infers("Shape")
def shape_of(node: Node, inputs: Inputs) -> Result:
    shape = inputs[0].shape
    if shape is None:
        return Draft(INT64, [None])
    lengths = shape[node.attr("start", 0) : node.attr("end")]
    return Fact(INT64, (len(lengths),), elements=lengths)


@infers("Size")
def size_of(node: Node, inputs: Inputs) -> Result:
    shape = inputs[0].shape
    if shape is None:
        return Draft(INT64, [])
    return Draft(INT64, [], elements=[dims.product(shape)])


@infers("SequenceLength")
def sequence_length(node: Node, inputs: Inputs) -> Result:
    return Draft(INT64, [])


@infers("OptionalHasElement")
def optional_has_element(node: Node, inputs: Inputs) -> Result:
    return Draft(BOOL, [])


@infers("ConstantOfShape")
def constant_of_shape(node: Node, inputs: Inputs) -> Result:
    fill = node.attr("value")
    dtype = FLOAT if fill is None else fill.data_type
    shape = inputs[0].elements
    if shape is not None and dtype in TRACKED and is_small(shape):
        element = int(Tensor(fill).array().item())
        return Draft(dtype, shape, np.full(shape, element, object))
    return Draft(dtype, shape_given_by(inputs[0]))


@infers("RandomNormal", "RandomUniform")
def random_numbers(node: Node, inputs: Inputs) -> Result:
    return Draft(node.attr("dtype"), node.attr("shape"))


@infers("Range")
def arange(node: Node, inputs: Inputs) -> Result:
    dtype = inputs.shared_dtype()
    floats = [fact.floats[0] for fact in inputs if fact.floats]
    if len(floats) == len(inputs):
        return Draft(dtype, [_float_range_length(*floats)])
    start, stop, step = (fact.elements[0] if fact.elements else None for fact in inputs)
    if start is None or stop is None or not isinstance(step, int) or step == 0:
        return Draft(dtype, [None])
    distance = stop - start if step > 0 else start - stop
    length = dims.maximum(dims.ceil_divide(distance, abs(step)), 0)
    if isinstance(length, int) and length <= MAX_ELEMENTS:
        return Draft(dtype, [length], [start + step * index for index in range(length)])
    return Draft(dtype, [length])


def _float_range_length(start: float, stop: float, step: float) -> int | None:
    count = (stop - start) / step
    is_exact = start.is_integer() and stop.is_integer() and step.is_integer()
    # Near a whole number, the length depends on the precision that a runtime divides in.
    is_clear = _ROUNDING_MARGIN < count % 1 < 1 - _ROUNDING_MARGIN
    if is_exact or is_clear:
        return max(math.ceil(count), 0)
    return None
