"""What is known about one value, and the table of functions that infer it."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeGuard

import numpy as np
from onnx import TypeProto

from foldlight_passes.model.graph import Node
from foldlight_passes.model.tensor import (
    BOOL,
    DOUBLE,
    FLOAT,
    INT32,
    INT64,
    Array,
    Tensor,
    byte_size,
    dtype_name,
)
from foldlight_passes.shapes.dims import Dim

MAX_ELEMENTS = 64
TRACKED = frozenset({INT64, INT32, BOOL})

Shape = tuple[Dim, ...]


class Fact(NamedTuple):
    dtype: int = 0  # 0 is unknown
    shape: Shape | None = None
    elements: tuple[Dim, ...] | None = None  # of a small integer or boolean tensor, flattened
    floats: tuple[float, ...] | None = None  # of a small floating-point constant
    container: bytes | None = None  # the TypeProto of a sequence, map or optional

    @property
    def rank(self) -> int | None:
        return None if self.shape is None else len(self.shape)

    @property
    def static_shape(self) -> tuple[int, ...] | None:
        return self.shape if self.shape is not None and all_ints(self.shape) else None

    @property
    def ints(self) -> tuple[int, ...] | None:
        """The elements, if every one is a number."""
        return self.elements if self.elements is not None and all_ints(self.elements) else None

    @property
    def nbytes(self) -> int | None:
        shape = self.static_shape
        return byte_size(self.dtype, math.prod(shape)) if shape is not None and self.dtype else None

    def grid(self) -> Array | None:
        """The elements in their shape."""
        shape = self.static_shape
        if self.elements is None or shape is None:
            return None
        grid = np.empty(len(self.elements), object)
        grid[:] = self.elements
        return grid.reshape(shape)

    def __str__(self) -> str:
        if self.container is not None:
            return describe_type(TypeProto.FromString(self.container))
        if self.shape is None:
            return dtype_name(self.dtype) if self.dtype else ""
        return f"{dtype_name(self.dtype)}[{', '.join(map(str, self.shape))}]"


UNKNOWN = Fact()


class Draft(NamedTuple):
    """A fact whose unknown parts are None. The analysis gives each an atom of its own."""

    dtype: int = 0
    shape: Sequence[Dim | None] | None = None
    elements: Sequence[Dim | None] | Array | None = None
    container: bytes | None = None


def all_ints(dims: tuple[Any, ...]) -> TypeGuard[tuple[int, ...]]:
    return all(type(dim) is int for dim in dims)


def of_tensor(tensor: Tensor) -> Fact:
    if tensor.size <= MAX_ELEMENTS and tensor.readable:
        if tensor.dtype in TRACKED:
            return Fact(
                tensor.dtype, tensor.shape, tuple(map(int, tensor.array().ravel().tolist()))
            )
        if tensor.dtype in (FLOAT, DOUBLE) and tensor.size <= 8:
            return Fact(tensor.dtype, tensor.shape, floats=tuple(tensor.array().ravel().tolist()))
    return Fact(tensor.dtype, tensor.shape)


def describe_type(proto: TypeProto) -> str:
    kind = proto.WhichOneof("value")
    if kind in ("tensor_type", "sparse_tensor_type"):
        tensor = getattr(proto, kind)
        dims = (
            d.dim_param or (d.dim_value if d.HasField("dim_value") else -1)
            for d in tensor.shape.dim
        )
        shape = ", ".join("?" if isinstance(d, int) and d < 0 else str(d) for d in dims)
        return dtype_name(tensor.elem_type) + (f"[{shape}]" if tensor.HasField("shape") else "")
    if kind == "map_type":
        key, value = proto.map_type.key_type, proto.map_type.value_type
        return f"map<{dtype_name(key)}, {describe_type(value)}>"
    if kind in ("sequence_type", "optional_type"):
        return f"{kind.removesuffix('_type')}<{describe_type(getattr(proto, kind).elem_type)}>"
    return ""


class Inputs(tuple[Fact, ...]):
    """The facts of a node's inputs; one that is omitted is UNKNOWN."""

    def at(self, index: int) -> Fact:
        return self[index] if index < len(self) else UNKNOWN


Result = Fact | Draft
Inference = Callable[[Node, Inputs], Result | list[Result] | None]
INFERENCES: dict[str, Inference] = {}


def infers(*kinds: str | Iterable[str]) -> Callable[[Inference], Inference]:
    """Register an inference. It returns None to leave the node to onnx's own."""

    def register(function: Inference) -> Inference:
        for entry in kinds:
            INFERENCES.update(dict.fromkeys([entry] if isinstance(entry, str) else entry, function))
        return function

    return register


def axis_in(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise ValueError(f"axis {axis} is outside a rank of {rank}")
    return axis % rank


def int_list(node: Node, inputs: Inputs, name: str, index: int) -> tuple[int, ...] | None:
    """A list that older opsets give as an attribute and newer as an input. Empty if absent."""
    if node.input(index) is not None:
        return inputs[index].ints
    listed: tuple[int, ...] = node.attr(name, ())
    return listed
