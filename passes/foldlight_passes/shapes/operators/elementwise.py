"""Inference for elementwise operators and reductions, with arithmetic on symbolic elements.

This is how the analysis follows a shape that the model computes, as in Shape, Gather, Mul, Concat.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from functools import reduce

import numpy as np

from foldlight_passes.model import schemas
from foldlight_passes.model.graph import Node
from foldlight_passes.model.tensor import BOOL, INT32, INT64
from foldlight_passes.shapes import dims
from foldlight_passes.shapes.arguments import axis_in, int_list
from foldlight_passes.shapes.dims import AtomKind, Dim, bounds
from foldlight_passes.shapes.drafts import Draft, Result, unknown_lengths
from foldlight_passes.shapes.fact import (
    MAX_ELEMENTS,
    TRACKED,
    Fact,
    Inputs,
    all_ints,
    broadcast_shapes,
)
from foldlight_passes.shapes.operators.registry import infers

_NUMPY_BROADCASTING_OPSET = 7  # before it, broadcasting followed other rules


def _divide(a: Dim, b: Dim) -> Dim | None:
    """Divide as ONNX does, rounding towards zero."""
    if b == 0:
        return None  # the node fails, so its result need not be described
    if isinstance(a, int) and isinstance(b, int):
        magnitude = abs(a) // abs(b)
        return magnitude if (a < 0) == (b < 0) else -magnitude
    exact = dims.exact_quotient(a, b)
    if exact is not None:
        return exact
    if _may_be_negative(a) or _may_be_negative(b):
        return None
    if isinstance(b, int):
        return dims.floor_divide(a, b)
    _, highest = bounds(a)
    return dims.atom(AtomKind.QUOTIENT, (a, b), (0, highest))


def _modulo(a: Dim, b: Dim) -> Dim | None:
    """Give the remainder only for operands on which ONNX's two kinds of remainder agree."""
    if isinstance(b, int) and b > 0 and not _may_be_negative(a):
        return a - dims.floor_divide(a, b) * b
    return None


def _may_be_negative(dim: Dim) -> bool:
    lowest, _ = bounds(dim)
    return lowest < 0


# What each operator does to single elements. True is 1, false is 0, and None is unknown.
_ON_ELEMENTS: dict[str, Callable[..., Dim | None]] = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Mul": operator.mul,
    "Div": _divide,
    "Mod": _modulo,
    "Neg": operator.neg,
    "Abs": lambda a: dims.maximum(a, -a),
    "Relu": lambda a: dims.maximum(a, 0),
    "Min": lambda *operands: reduce(dims.minimum, operands),
    "Max": lambda *operands: reduce(dims.maximum, operands),
    "Equal": dims.equal,
    "Less": dims.less,
    "Greater": lambda a, b: dims.less(b, a),
    "LessOrEqual": lambda a, b: 1 - dims.less(b, a),
    "GreaterOrEqual": lambda a, b: 1 - dims.less(a, b),
    "Not": lambda a: 1 - a,
    "And": dims.minimum,
    "Or": dims.maximum,
    "Where": dims.select,
}
_REDUCERS: dict[str, Callable[[Dim, Dim], Dim]] = {
    "ReduceProd": operator.mul,
    "ReduceSum": operator.add,
    "ReduceMax": dims.maximum,
    "ReduceMin": dims.minimum,
}


def _unless_overflow(element: Dim | None, dtype: int) -> Dim | None:
    bits = 32 if dtype == INT32 else 64
    if element is None or not dims.fits(element, bits):
        return None
    return element


@infers(schemas.BROADCASTING, schemas.UNARY)
def elementwise(node: Node, inputs: Inputs) -> Result | None:
    if node.opset < _NUMPY_BROADCASTING_OPSET and len(inputs) > 1:
        return None
    dtype = _result_type(node, inputs)
    shape = broadcast_shapes(fact.shape for fact in inputs)
    function = _ON_ELEMENTS.get(node.op)
    if function is None or shape is None or any(fact.elements is None for fact in inputs):
        # Only a type whose elements are tracked has gaps to fill.
        return Draft(dtype, shape) if dtype in TRACKED else Fact(dtype, shape)
    if not all_ints(shape) or math.prod(shape) > MAX_ELEMENTS:
        return Draft(dtype, shape)
    operands = [np.broadcast_to(np.asarray(fact.grid()), shape).flat for fact in inputs]
    elements = [_unless_overflow(element, dtype) for element in map(function, *operands)]
    return Draft(dtype, shape, elements)


def _result_type(node: Node, inputs: Inputs) -> int:
    if node.op in schemas.COMPARISONS:
        return BOOL
    if node.op == "Pow":
        return inputs[0].dtype
    if node.op == "Where":
        return Inputs(inputs[1:]).shared_dtype()
    return inputs.shared_dtype()


@infers("Cast", "CastLike")
def cast(node: Node, inputs: Inputs) -> Result:
    source = inputs[0]
    dtype = node.attr("to") if node.op == "Cast" else inputs[1].dtype
    if not isinstance(dtype, int):  # the first opsets give the type as text
        return Draft(shape=source.shape)
    if dtype == source.dtype:
        return source
    if source.elements is None or dtype not in TRACKED:
        return Draft(dtype, source.shape)
    if dtype == BOOL:
        is_nonzero = [1 - dims.equal(element, 0) for element in source.elements]
        return Draft(dtype, source.shape, is_nonzero)
    elements = [_unless_overflow(element, dtype) for element in source.elements]
    return Draft(dtype, source.shape, elements)


@infers("Identity")
def identity(node: Node, inputs: Inputs) -> Result:
    return inputs[0]


@infers("IsNaN", "IsInf")
def predicate(node: Node, inputs: Inputs) -> Result:
    return Draft(BOOL, inputs[0].shape)


@infers("PRelu")
def prelu(node: Node, inputs: Inputs) -> Result:
    """onnxruntime lets the slope enlarge the data, as any other operator that broadcasts does."""
    if node.opset < _NUMPY_BROADCASTING_OPSET:
        return Draft(inputs[0].dtype)
    return Draft(inputs[0].dtype, broadcast_shapes(fact.shape for fact in inputs))


@infers(schemas.REDUCTIONS)
def reduction(node: Node, inputs: Inputs) -> Result:
    data = inputs[0]
    axes = int_list(node, inputs, "axes", 1)
    keeps_dims = node.attr("keepdims")
    if axes == () and node.attr("noop_with_empty_axes"):
        return Draft(data.dtype, data.shape)
    if data.shape is None or axes is None:
        if keeps_dims and data.shape:
            return Draft(data.dtype, unknown_lengths(data.rank))
        return Draft(data.dtype)
    rank = len(data.shape)
    reduced = {axis_in(axis, rank) for axis in axes} or set(range(rank))
    shape: list[Dim] = []
    for axis, length in enumerate(data.shape):
        if axis not in reduced:
            shape.append(length)
        elif keeps_dims:
            shape.append(1)
    reducer = _REDUCERS.get(node.op)
    if reducer and data.elements and data.dtype == INT64 and len(reduced) == rank:
        total = reduce(reducer, data.elements)
        return Draft(INT64, shape, [_unless_overflow(total, INT64)])
    return Draft(data.dtype, shape)
