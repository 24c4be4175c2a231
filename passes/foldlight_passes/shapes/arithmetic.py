"""Inference for elementwise operators, with arithmetic on symbolic elements."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from functools import reduce

import numpy as np

from foldlight_passes.model import schemas
from foldlight_passes.model.graph import Node
from foldlight_passes.model.tensor import BOOL, INT32, INT64
from foldlight_passes.shapes import dims
from foldlight_passes.shapes.dims import Dim, at_most, atom, bounds
from foldlight_passes.shapes.fact import (
    MAX_ELEMENTS,
    TRACKED,
    Draft,
    Fact,
    Inputs,
    Result,
    Shape,
    all_ints,
    axis_in,
    infers,
    int_list,
)


def broadcast_shapes(shapes: Iterable[Shape | None]) -> Shape | None:
    result: Shape = ()
    for shape in shapes:
        if shape is None:
            return None
        if shape != result:
            rank = max(len(shape), len(result))
            padded = [(1,) * (rank - len(s)) + s for s in (result, shape)]
            result = tuple(map(dims.broadcast, *padded))
    return result


def _equal(a: Dim, b: Dim) -> Dim:
    if a == b:
        return 1
    return 0 if at_most(a + 1, b) or at_most(b + 1, a) else atom("equal", frozenset({a, b}), (0, 1))


def _less(a: Dim, b: Dim) -> Dim:
    return 1 if at_most(a + 1, b) else 0 if at_most(b, a) else atom("less", (a, b), (0, 1))


def select(condition: Dim, a: Dim, b: Dim) -> Dim:
    if isinstance(condition, int) or a == b:
        return a if condition else b
    ends = (*bounds(a), *bounds(b))
    return atom("select", (condition, a, b), (min(ends), max(ends)))


def _divide(a: Dim, b: Dim) -> Dim | None:
    """ONNX truncates towards zero. A division by zero fails, so it need not be described."""
    if isinstance(a, int) and isinstance(b, int):
        return None if b == 0 else abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)
    if (exact := dims.exact_quotient(a, b)) is not None:
        return exact
    if bounds(a)[0] < 0 or bounds(b)[0] < 0 or b == 0:
        return None
    return (
        dims.floor_divide(a, b)
        if isinstance(b, int)
        else atom("quotient", (a, b), (0, bounds(a)[1]))
    )


def _modulo(a: Dim, b: Dim) -> Dim | None:
    """For operands on which both of ONNX's kinds of remainder agree."""
    if isinstance(b, int) and b > 0 and bounds(a)[0] >= 0:
        return a - dims.floor_divide(a, b) * b
    return None


_ON_ELEMENTS: dict[str, Callable[..., Dim | None]] = {
    "Add": lambda a, b: a + b,
    "Sub": lambda a, b: a - b,
    "Mul": lambda a, b: a * b,
    "Div": _divide,
    "Mod": _modulo,
    "Neg": lambda a: -a,
    "Abs": lambda a: dims.maximum(a, -a),
    "Relu": lambda a: dims.maximum(a, 0),
    "Min": lambda *operands: reduce(dims.minimum, operands),
    "Max": lambda *operands: reduce(dims.maximum, operands),
    "Equal": _equal,
    "Less": _less,
    "Greater": lambda a, b: _less(b, a),
    "LessOrEqual": lambda a, b: 1 - _less(b, a),
    "GreaterOrEqual": lambda a, b: 1 - _less(a, b),
    "Not": lambda a: 1 - a,
    "And": dims.minimum,
    "Or": dims.maximum,
    "Where": select,
}


def _representable(element: Dim | None, dtype: int) -> Dim | None:
    return (
        element
        if element is not None and dims.fits(element, 32 if dtype == INT32 else 64)
        else None
    )


@infers(schemas.BROADCASTING, schemas.UNARY)
def elementwise(node: Node, inputs: Inputs) -> Result | None:
    if node.opset < 7 and len(inputs) > 1:  # broadcasting followed other rules
        return None
    typed = inputs[1:] if node.op == "Where" else inputs[:1] if node.op == "Pow" else inputs
    dtype = BOOL if node.op in schemas.COMPARISONS else max(fact.dtype for fact in typed)
    shape = broadcast_shapes(fact.shape for fact in inputs)
    function = _ON_ELEMENTS.get(node.op)
    if function is None or shape is None or any(fact.elements is None for fact in inputs):
        return Draft(dtype, shape) if dtype in TRACKED else Fact(dtype, shape)
    if not all_ints(shape) or np.prod(shape) > MAX_ELEMENTS:
        return Draft(dtype, shape)
    columns = [np.broadcast_to(np.asarray(fact.grid()), shape).flat for fact in inputs]
    return Draft(dtype, shape, [_representable(e, dtype) for e in map(function, *columns)])


@infers("Cast", "CastLike")
def cast(node: Node, inputs: Inputs) -> Result:
    source = inputs[0]
    dtype = node.attr("to") if node.op == "Cast" else inputs[1].dtype
    if not isinstance(dtype, int):
        return Draft(0, source.shape)
    if dtype == source.dtype:
        return source
    if source.elements is None or dtype not in TRACKED:
        return Draft(dtype, source.shape)
    if dtype == BOOL:
        return Draft(dtype, source.shape, [1 - _equal(e, 0) for e in source.elements])
    return Draft(dtype, source.shape, [_representable(e, dtype) for e in source.elements])


@infers("Identity")
def identity(node: Node, inputs: Inputs) -> Result:
    return inputs[0]


@infers("IsNaN", "IsInf")
def predicate(node: Node, inputs: Inputs) -> Result:
    return Draft(BOOL, inputs[0].shape)


@infers("PRelu")
def prelu(node: Node, inputs: Inputs) -> Result:
    """onnxruntime lets the slope enlarge the data, as any other operator that broadcasts does."""
    if node.opset < 7:
        return Draft(inputs[0].dtype)
    return Draft(inputs[0].dtype, broadcast_shapes(fact.shape for fact in inputs))


@infers("SequenceLength", "OptionalHasElement")
def about_container(node: Node, inputs: Inputs) -> Result:
    return Draft(INT64 if node.op == "SequenceLength" else BOOL, [])


@infers("RandomNormal", "RandomUniform")
def random_numbers(node: Node, inputs: Inputs) -> Result:
    return Draft(node.attr("dtype"), node.attr("shape"))


@infers(schemas.REDUCTIONS)
def reduction(node: Node, inputs: Inputs) -> Result:
    data, axes = inputs[0], int_list(node, inputs, "axes", 1)
    keep = node.attr("keepdims")
    if axes == () and node.attr("noop_with_empty_axes"):
        return Draft(data.dtype, data.shape)
    if data.shape is None or axes is None:
        return Draft(data.dtype, [None] * len(data.shape) if keep and data.shape else None)
    reduced = {axis_in(axis, len(data.shape)) for axis in axes} or set(range(len(data.shape)))
    shape = [1 if i in reduced else d for i, d in enumerate(data.shape) if keep or i not in reduced]
    combine = {"ReduceProd": "Mul", "ReduceSum": "Add", "ReduceMax": "Max", "ReduceMin": "Min"}
    if data.elements and data.dtype == INT64 and len(reduced) == data.rank and node.op in combine:
        total = reduce(_ON_ELEMENTS[combine[node.op]], data.elements)  # type: ignore[arg-type]
        return Draft(INT64, shape, [_representable(total, INT64)])
    return Draft(data.dtype, shape)


@infers("Range")
def arange(node: Node, inputs: Inputs) -> Result:
    dtype = max(fact.dtype for fact in inputs)
    if all(fact.floats for fact in inputs):
        first, last, stride = (fact.floats[0] for fact in inputs if fact.floats)
        count = (last - first) / stride
        # Near a whole number, the length depends on the precision that a runtime divides in.
        exact = all(n.is_integer() for n in (first, last, stride)) or 0.01 < count % 1 < 0.99
        return Draft(dtype, [max(math.ceil(count), 0) if exact else None])
    start, stop, step = (fact.elements[0] if fact.elements else None for fact in inputs)
    if start is None or stop is None or not isinstance(step, int) or step == 0:
        return Draft(dtype, [None])
    length = dims.maximum(
        dims.ceil_divide(stop - start if step > 0 else start - stop, abs(step)), 0
    )
    if isinstance(length, int) and length <= MAX_ELEMENTS:
        return Draft(dtype, [length], [start + step * i for i in range(length)])
    return Draft(dtype, [length])
