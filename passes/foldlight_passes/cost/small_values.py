"""Computes the few numbers that decide a shape, where facts do not follow them.

Facts follow integers through the usual operators. Some exporters go through floats, as in
`int(height * 0.5)`, or through a ScatterElements.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable
from contextlib import suppress

import numpy as np
import onnx

from foldlight_passes.model.graph import Node, Value
from foldlight_passes.model.schemas import RANDOM
from foldlight_passes.model.tensor import Array, Tensor, numpy_dtype
from foldlight_passes.shapes.fact import Fact, is_small, of_tensor

_LONGEST_CHAIN = 40  # of nodes


class SmallValues:
    """Evaluates small values on demand, back to what is known. One SizedInferrer owns it."""

    def __init__(self, fact_of: Callable[[Value], Fact]) -> None:
        self._fact_of = fact_of
        self._failed: set[Value] = set()

    def computed(self, value: Value) -> Fact | None:
        """Give the value's fact with its numbers, if it lacks them and they can be computed."""
        fact = self._fact_of(value)
        if fact.ints is not None or fact.floats is not None:
            return None
        array = self._array(value, {}, _LONGEST_CHAIN)
        return None if array is None else of_tensor(Tensor.of(array, fact.dtype))

    def _array(self, value: Value, done: dict[Value, Array], depth: int) -> Array | None:
        fact = self._fact_of(value)
        shape = fact.shape
        if value in self._failed or not fact.dtype or shape is None or not is_small(shape):
            return None
        numbers = fact.floats if fact.ints is None else fact.ints
        if numbers is not None:
            with suppress(OverflowError):  # as the Size of a huge tensor does
                return np.array(numbers, numpy_dtype(fact.dtype)).reshape(shape)
        node = value.producer
        if value not in done and node and depth and _is_plain(node):
            arrays = [self._array(operand, done, depth - 1) for operand in node.operands]
            given = [array for array in arrays if array is not None]
            if len(given) == len(arrays):
                done.update(_run(node, given))
        if value not in done:
            self._failed.add(value)
        return done.get(value)


def _is_plain(node: Node) -> bool:
    return bool(node.schema) and not node.domain and not node.bodies and node.op not in RANDOM


def _run(node: Node, operands: list[Array]) -> dict[Value, Array]:
    from onnx.reference import ReferenceEvaluator  # slow to import, and seldom needed

    inputs = [f"i{slot}" if value else "" for slot, value in enumerate(node.inputs)]
    outputs = [f"o{slot}" for slot in range(len(node.outputs))]
    proto = onnx.NodeProto(
        op_type=node.op, input=inputs, output=outputs, attribute=node.attributes.values()
    )
    feeds = dict(zip(filter(None, inputs), operands, strict=True))
    try:
        with warnings.catch_warnings(action="ignore"):
            results = ReferenceEvaluator(proto, opsets={"": node.opset}).run(None, feeds)
    except Exception:  # each operator raises its own
        return {}
    pairs = zip(node.outputs, results, strict=False)
    return {value: np.asarray(result) for value, result in pairs if value}
