"""What is known about one value: its type, its shape and its elements."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any, NamedTuple, TypeGuard

import numpy as np
from onnx import TensorShapeProto, TypeProto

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
from foldlight_passes.shapes import dims
from foldlight_passes.shapes.dims import Atom, Dim

# Models compute their shapes in small tensors of these types, so a fact follows their elements.
TRACKED = frozenset({INT64, INT32, BOOL})
MAX_ELEMENTS = 64
_MAX_FLOATS = 8  # enough for the scales of a Resize

Shape = tuple[Dim, ...]


class Fact(NamedTuple):
    """What holds of a value in every run that succeeds. None stands for what is not known."""

    dtype: int = 0  # onnx's number for the element type; 0 is unknown
    shape: Shape | None = None
    elements: tuple[Dim, ...] | None = None  # of a small integer or boolean tensor, flattened
    floats: tuple[float, ...] | None = None  # of a small floating-point constant
    container: bytes | None = None  # the serialized TypeProto of a sequence, map or optional

    @property
    def rank(self) -> int | None:
        return None if self.shape is None else len(self.shape)

    @property
    def static_shape(self) -> tuple[int, ...] | None:
        """The shape, if every length is a number."""
        if self.shape is not None and all_ints(self.shape):
            return self.shape
        return None

    def require_static_shape(self) -> tuple[int, ...]:
        """Return the shape. Raises ValueError unless every length is a number."""
        shape = self.static_shape
        if shape is None:
            raise ValueError("the shape is not known")
        return shape

    @property
    def ints(self) -> tuple[int, ...] | None:
        """The elements, if every one is a number."""
        if self.elements is not None and all_ints(self.elements):
            return self.elements
        return None

    @property
    def elements_text(self) -> str:
        """The elements, as in `[batch, 3]`. It is empty unless each can be written out."""
        words = [str(element) for element in self.elements or ()]
        if not words or "?" in words:
            return ""
        return f"[{', '.join(words)}]"

    @property
    def nbytes(self) -> int | None:
        shape = self.static_shape
        if shape is None or not self.dtype:
            return None
        return byte_size(self.dtype, math.prod(shape))

    def grid(self) -> Array | None:
        """Return the elements as an array of objects, so that numpy can move them around."""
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
        lengths = ", ".join(map(str, self.shape))
        return f"{dtype_name(self.dtype)}[{lengths}]"


UNKNOWN = Fact()


class Inputs(tuple[Fact, ...]):
    """The facts of a node's inputs. That of an omitted input is UNKNOWN."""

    def at(self, index: int) -> Fact:
        """Return the fact of an optional input, which may lie past the end."""
        return self[index] if index < len(self) else UNKNOWN

    def shared_dtype(self) -> int:
        """Return the element type of inputs that must all have the same. One may tell it."""
        return max(fact.dtype for fact in self)  # unknown is 0


def all_ints(items: tuple[Any, ...]) -> TypeGuard[tuple[int, ...]]:
    return all(type(item) is int for item in items)


def is_small(shape: Shape) -> TypeGuard[tuple[int, ...]]:
    """Whether a tensor of this shape has few enough elements for a fact to follow them."""
    return all_ints(shape) and min(shape, default=0) >= 0 and math.prod(shape) <= MAX_ELEMENTS


def of_tensor(tensor: Tensor) -> Fact:
    """Return the fact of a constant. The data of a large one is not read."""
    if tensor.size <= MAX_ELEMENTS and tensor.readable:
        if tensor.dtype in TRACKED:
            elements = tuple(map(int, tensor.array().ravel().tolist()))
            return Fact(tensor.dtype, tensor.shape, elements)
        if tensor.dtype in (FLOAT, DOUBLE) and tensor.size <= _MAX_FLOATS:
            floats = tuple(tensor.array().ravel().tolist())
            return Fact(tensor.dtype, tensor.shape, floats=floats)
    return Fact(tensor.dtype, tensor.shape)


def leaves_of(fact: Fact) -> set[Atom]:
    """Return the symbols and unknowns that its shape and its elements are computed from."""
    found: set[Atom] = set()
    for dim in (*(fact.shape or ()), *(fact.elements or ())):
        found |= dims.leaves(dim)
    return found


def broadcast_shapes(shapes: Iterable[Shape | None]) -> Shape | None:
    """Return the shape that these broadcast to, by numpy's rules, or None if one is unknown."""
    result: Shape = ()
    for shape in shapes:
        if shape is None:
            return None
        if shape != result:
            rank = max(len(shape), len(result))
            result = tuple(map(dims.broadcast, _with_rank(result, rank), _with_rank(shape, rank)))
    return result


def _with_rank(shape: Shape, rank: int) -> Shape:
    return (1,) * (rank - len(shape)) + shape


def describe_type(proto: TypeProto) -> str:
    """Write a type for people to read, such as `sequence<float32[n, 3]>`."""
    kind = proto.WhichOneof("value")
    if kind in ("tensor_type", "sparse_tensor_type"):
        tensor = getattr(proto, kind)
        element = dtype_name(tensor.elem_type)
        if not tensor.HasField("shape"):
            return element
        lengths = ", ".join(map(_describe_length, tensor.shape.dim))
        return f"{element}[{lengths}]"
    if kind == "map_type":
        key = dtype_name(proto.map_type.key_type)
        return f"map<{key}, {describe_type(proto.map_type.value_type)}>"
    if kind == "sequence_type":
        return f"sequence<{describe_type(proto.sequence_type.elem_type)}>"
    if kind == "optional_type":
        return f"optional<{describe_type(proto.optional_type.elem_type)}>"
    return ""


def _describe_length(dim: TensorShapeProto.Dimension) -> str:
    if dim.dim_param:
        return str(dim.dim_param)
    if dim.HasField("dim_value") and dim.dim_value >= 0:
        return str(dim.dim_value)
    return "?"
