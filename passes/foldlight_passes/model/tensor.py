"""Constant data. It is never changed, so undo and copies of nodes can share it."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import AttributeProto, TensorProto, helper, numpy_helper

from foldlight_passes.support.errors import FoldlightError

Array = NDArray[Any]
Bytes = bytes | memoryview

FLOAT, DOUBLE, FLOAT16 = TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.FLOAT16
INT32, INT64, BOOL = TensorProto.INT32, TensorProto.INT64, TensorProto.BOOL
STRING = TensorProto.STRING
FLOATS = frozenset({FLOAT, DOUBLE, FLOAT16, TensorProto.BFLOAT16})

_NAMES = {number: name.lower() for name, number in TensorProto.DataType.items()}
_NAMES |= {0: "?", FLOAT: "float32", DOUBLE: "float64"}
_PACKED_BITS = {"int4": 4, "uint4": 4, "float4e2m1": 4, "int2": 2, "uint2": 2}
_PACKED_BITS |= {"float6e2m3": 6, "float6e3m2": 6}
_CHUNK = 1 << 24
_KEPT_BYTES = 1 << 12


def dtype_name(dtype: int) -> str:
    return _NAMES.get(dtype, f"type {dtype}")


def numpy_dtype(dtype: int) -> np.dtype[Any]:
    return helper.tensor_dtype_to_np_dtype(dtype)


def byte_size(dtype: int, count: int) -> int:
    if not dtype or dtype not in _NAMES:
        return count
    bits = _PACKED_BITS.get(_NAMES[dtype]) or 8 * numpy_dtype(dtype).itemsize
    return (count * bits + 7) // 8


@dataclass(frozen=True)
class FileSpan:
    """Bytes that stay on disk until they are needed."""

    path: Path
    offset: int
    length: int
    stamp: tuple[int, int]  # size and modification time when the model was opened
    problem: str = ""

    def chunks(self) -> Iterator[bytes]:
        if self.problem:
            raise FoldlightError(self.problem)
        try:
            status = self.path.stat()
            if (status.st_size, status.st_mtime_ns) != self.stamp:
                raise FoldlightError(f"{self.path} has changed on disk. Open the model again.")
            with self.path.open("rb") as file:
                file.seek(self.offset)
                for start in range(0, self.length, _CHUNK):
                    yield file.read(min(_CHUNK, self.length - start))
        except OSError as error:
            raise FoldlightError(f"Cannot read {self.path}: {error.strerror}.") from error


class Tensor:
    """A TensorProto whose bytes, when they are large, are held beside it in `payload`."""

    def __init__(self, proto: TensorProto, payload: Bytes | FileSpan | None = None) -> None:
        self.proto = proto
        self.payload = payload
        self.dtype: int = proto.data_type
        self.shape: tuple[int, ...] = tuple(proto.dims)
        self.size = math.prod(self.shape)
        self._array: Array | None = None

    @classmethod
    def of(cls, data: Any, dtype: int | None = None) -> Tensor:
        array = np.asarray(data, None if dtype is None else numpy_dtype(dtype))
        if array.nbytes > _KEPT_BYTES and array.dtype.kind in "fiub" and array.dtype.isbuiltin == 1:
            header = TensorProto(
                dims=array.shape, data_type=helper.np_dtype_to_tensor_dtype(array.dtype)
            )
            return cls(header, np.ascontiguousarray(array).data.cast("B"))
        return cls(numpy_helper.from_array(array))

    @cached_property
    def nbytes(self) -> int:
        if self.dtype == STRING:
            return sum(map(len, self.proto.string_data))
        return byte_size(self.dtype, self.size)

    @property
    def is_whole(self) -> bool:
        """Whether it has as much data as its shape says."""
        if min(self.shape, default=0) < 0:
            return False
        if isinstance(self.payload, bytes | memoryview):
            return len(self.payload) == self.nbytes
        if self.size < _KEPT_BYTES and self.proto.HasField("raw_data"):
            return len(self.proto.raw_data) == self.nbytes
        try:
            return self.size >= _KEPT_BYTES or self.array().shape == self.shape
        except FoldlightError:
            return False

    @property
    def readable(self) -> bool:
        return not (isinstance(self.payload, FileSpan) and self.payload.problem)

    def chunks(self) -> Iterator[Bytes]:
        """The elements, laid out as in `raw_data`."""
        if isinstance(self.payload, FileSpan):
            yield from self.payload.chunks()
        elif self.payload is not None:
            yield self.payload
        elif self.proto.HasField("raw_data"):
            yield self.proto.raw_data
        else:
            yield numpy_helper.from_array(self.array()).raw_data

    def whole(self) -> TensorProto:
        """A proto that holds the data itself."""
        if self.payload is None:
            return self.proto
        proto = TensorProto()
        proto.CopyFrom(self.proto)
        proto.raw_data = b"".join(self.chunks())
        return proto

    def array(self) -> Array:
        if self._array is not None:
            return self._array
        try:
            if self.payload is None or dtype_name(self.dtype) in _PACKED_BITS:
                array = numpy_helper.to_array(self.whole())
            else:
                data = self.payload
                data = b"".join(data.chunks()) if isinstance(data, FileSpan) else data
                array = np.frombuffer(data, numpy_dtype(self.dtype)).reshape(self.shape)
        except (ValueError, TypeError, KeyError) as error:
            raise FoldlightError(f"The data of '{self.proto.name}' is damaged: {error}") from error
        array.setflags(write=False)
        if self.nbytes <= _KEPT_BYTES:
            self._array = array
        return array

    def sample(self) -> bytes:
        """Its first bytes, which tell most tensors apart without reading them whole."""
        if isinstance(self.payload, FileSpan):
            return next(replace(self.payload, length=min(64, self.nbytes)).chunks(), b"")
        return b"" if self.dtype == STRING else bytes(next(self.chunks())[:64])

    @cached_property
    def digest(self) -> tuple[int, tuple[int, ...], bytes]:
        """Equal for tensors of one type, shape and content."""
        if self.dtype == STRING:
            return self.dtype, self.shape, repr(list(self.proto.string_data)).encode()
        state = hashlib.sha256()
        for chunk in self.chunks():
            state.update(chunk)
        return self.dtype, self.shape, state.digest()


_LITERALS = {
    "value_float": FLOAT,
    "value_floats": FLOAT,
    "value_int": INT64,
    "value_ints": INT64,
    "value_string": STRING,
    "value_strings": STRING,
}


def literal(attribute: AttributeProto) -> Tensor | None:
    """The data of a Constant node with this attribute; None if it is sparse or forwarded."""
    if attribute.ref_attr_name:
        return None
    if attribute.name == "value" and attribute.HasField("t"):
        return Tensor(attribute.t)
    if attribute.name in _LITERALS and attribute.type:
        return Tensor.of(onnx.helper.get_attribute_value(attribute), _LITERALS[attribute.name])
    return None
