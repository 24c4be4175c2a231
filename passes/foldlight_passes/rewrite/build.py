"""Describing new nodes. They join the model only when a rewrite that uses them is applied."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from onnx import AttributeProto, helper

from foldlight_passes.model.graph import Node, Value
from foldlight_passes.model.tensor import Array, Tensor

Operand = Value | Array | np.generic | None


def constant(data: Any, dtype: int | None = None) -> Value:
    return Value(tensor=data if isinstance(data, Tensor) else Tensor.of(data, dtype))


def ints(values: Sequence[int]) -> Value:
    return constant(np.array(values, np.int64))


def _attribute(name: str, value: Any) -> AttributeProto:
    if isinstance(value, list | tuple) and not value:
        return AttributeProto(name=name, type=AttributeProto.INTS)
    return helper.make_attribute(name, value)


def make(
    kind: str, *inputs: Operand, outputs: int = 1, like: Node | None = None, **attributes: Any
) -> Node:
    """A node with the attributes of `like`, if given, and these. One set to None is left out."""
    domain, _, op_type = kind.rpartition("::")
    values = [v if v is None or isinstance(v, Value) else constant(v) for v in inputs]
    while values and values[-1] is None:
        values.pop()
    protos = {k: a for k, a in (like.attributes if like else {}).items() if k not in attributes}
    protos |= {name: _attribute(name, v) for name, v in attributes.items() if v is not None}
    return Node(op_type, values, [Value() for _ in range(outputs)], protos, domain)


def rebuilt(node: Node, *inputs: Operand, **attributes: Any) -> Value:
    """The same operator on other inputs."""
    return make(node.kind, *inputs, like=node, **attributes).output


class _Operators:
    """`op.Transpose(x, perm=[1, 0])` is the output of a new Transpose. Arrays become constants."""

    def __init__(self, prefix: str) -> None:
        self._prefix = prefix

    def __getattr__(self, name: str) -> Callable[..., Value]:
        return lambda *inputs, **attributes: make(self._prefix + name, *inputs, **attributes).output


op = _Operators("")
runtime_op = _Operators("com.microsoft::")


def with_axes(kind: str, data: Value, axes: Sequence[int], opset: int) -> Value:
    """A Squeeze or Unsqueeze, in the form that this opset has."""
    node = make(kind, data, ints(axes)) if opset >= 13 else make(kind, data, axes=list(axes))
    return node.output


def sliced(data: Value, cuts: dict[int, tuple[int, int, int]], opset: int) -> Value | None:
    """A Slice by (start, stop, step) on each axis; None if this opset has no steps."""
    axes, (starts, stops, steps) = list(cuts), map(list, zip(*cuts.values(), strict=True))
    plain = all(step == 1 for step in steps)
    if opset < 10:
        return op.Slice(data, starts=starts, ends=stops, axes=axes) if plain else None
    return op.Slice(data, ints(starts), ints(stops), ints(axes), None if plain else ints(steps))


def split(data: Value, sizes: Sequence[int], axis: int, opset: int) -> Node:
    if opset >= 13:
        return make("Split", data, ints(sizes), outputs=len(sizes), axis=axis)
    return make("Split", data, outputs=len(sizes), axis=axis, split=list(sizes))
