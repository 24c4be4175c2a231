"""Describes new nodes. They join the model only when a rewrite that uses them is applied."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from onnx import AttributeProto, helper

from foldlight_passes.model.graph import Node, Value
from foldlight_passes.model.tensor import Array, Tensor
from foldlight_passes.rewrite.edits import SetAttribute

Operand = Value | Array | np.generic | None  # an array becomes a constant, and None is left out

# The opsets in which these arguments, which were attributes, became inputs.
_SLICE_HAS_INPUTS_SINCE = 10
_AXES_AND_SIZES_ARE_INPUTS_SINCE = 13


def constant(data: Any, dtype: int | None = None) -> Value:
    """Build a constant from an array, a number or a list. `dtype` is onnx's number for a type."""
    return Value(tensor=data if isinstance(data, Tensor) else Tensor.of(data, dtype))


def ints(values: Sequence[int]) -> Value:
    """Build a constant int64 vector, such as a shape or a list of axes."""
    return constant(np.array(values, np.int64))


def make(
    kind: str, *inputs: Operand, outputs: int = 1, like: Node | None = None, **attributes: Any
) -> Node:
    """Build a node. It has the attributes of `like` and these; one that is None is left out."""
    domain, _, op_type = kind.rpartition("::")
    values = [_as_value(operand) for operand in inputs]
    while values and values[-1] is None:
        values.pop()
    protos = {}
    if like is not None:
        protos = {name: proto for name, proto in like.attributes.items() if name not in attributes}
    for name, value in attributes.items():
        if value is not None:
            protos[name] = _as_attribute(name, value)
    return Node(op_type, values, [Value() for _ in range(outputs)], protos, domain)


def _as_value(operand: Operand) -> Value | None:
    if operand is None or isinstance(operand, Value):
        return operand
    return constant(operand)


def _as_attribute(name: str, value: Any) -> AttributeProto:
    if isinstance(value, list | tuple) and not value:  # onnx cannot tell its type
        return AttributeProto(name=name, type=AttributeProto.INTS)
    return helper.make_attribute(name, value)


def set_attribute(node: Node, name: str, value: Any) -> SetAttribute:
    """Make the edit that gives an attribute this value. None removes the attribute."""
    return SetAttribute(node, name, None if value is None else _as_attribute(name, value))


def rebuilt(node: Node, *inputs: Operand, **attributes: Any) -> Value:
    """Build the same operator on other inputs. Its attributes stay, unless they are given."""
    return make(node.kind, *inputs, like=node, **attributes).output


class _Operators:
    """The type of `op`: `op.Transpose(x, perm=[1, 0])` is the result of a new Transpose."""

    def __init__(self, prefix: str) -> None:
        self._prefix = prefix

    def __getattr__(self, name: str) -> Callable[..., Value]:
        def build(*inputs: Operand, **attributes: Any) -> Value:
            return make(self._prefix + name, *inputs, **attributes).output

        return build


op = _Operators("")
runtime_op = _Operators("com.microsoft::")  # onnxruntime's own operators


def with_axes(kind: str, data: Value, axes: Sequence[int], opset: int) -> Value:
    """Build a Squeeze or Unsqueeze, in the form that this opset has."""
    if opset >= _AXES_AND_SIZES_ARE_INPUTS_SINCE:
        return make(kind, data, ints(axes)).output
    return make(kind, data, axes=list(axes)).output


def sliced(data: Value, cuts: dict[int, tuple[int, int, int]], opset: int) -> Value | None:
    """Build a Slice from a start, stop and step for each axis.

    The answer is None if it needs steps, and a Slice of this opset has none.
    """
    axes = list(cuts)
    starts = [start for start, _, _ in cuts.values()]
    stops = [stop for _, stop, _ in cuts.values()]
    steps = [step for _, _, step in cuts.values()]
    needs_steps = any(step != 1 for step in steps)
    if opset < _SLICE_HAS_INPUTS_SINCE:
        return None if needs_steps else op.Slice(data, starts=starts, ends=stops, axes=axes)
    step_input = ints(steps) if needs_steps else None
    return op.Slice(data, ints(starts), ints(stops), ints(axes), step_input)


def split(data: Value, sizes: Sequence[int], axis: int, opset: int) -> Node:
    """Build a Split into parts of these sizes, in the form that this opset has."""
    if opset >= _AXES_AND_SIZES_ARE_INPUTS_SINCE:
        return make("Split", data, ints(sizes), outputs=len(sizes), axis=axis)
    return make("Split", data, outputs=len(sizes), axis=axis, split=list(sizes))
