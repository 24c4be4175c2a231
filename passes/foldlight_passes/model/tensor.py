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
from numpy.typing import NDArray
from onnx import AttributeProto, TensorProto, helper, numpy_helper

from foldlight_passes.support.errors import FoldlightError

Array = NDArray[Any]
Bytes = bytes | memoryview

# A `dtype` is ONNX's number for an element type. 0 means that the type is not known.
FLOAT = TensorProto.FLOAT
DOUBLE = TensorProto.DOUBLE
FLOAT16 = TensorProto.FLOAT16
UINT8 = TensorProto.UINT8
INT32 = TensorProto.INT32
INT64 = TensorProto.INT64
BOOL = TensorProto.BOOL
STRING = TensorProto.STRING
FLOATS = frozenset({FLOAT, DOUBLE, FLOAT16, TensorProto.BFLOAT16})

_NAMES = {number: name.lower() for name, number in TensorProto.DataType.items()}
_NAMES |= {0: "?", FLOAT: "float32", DOUBLE: "float64"}
# The types that take less than a byte. They go by name, since an older onnx lacks some of them.
_PACKED_BITS = {
    "int2": 2,
    "uint2": 2,
    "int4": 4,
    "uint4": 4,
    "float4e2m1": 4,
    "float6e2m3": 6,
    "float6e3m2": 6,
}

_CHUNK_BYTES = 1 << 24  # how much of a data file is in memory at a time
_SMALL_BYTES = 1 << 12  # up to this size, data lies in the proto and its array is cached
_MOST_CHECKED_ELEMENTS = 1 << 12  # checking more would copy them, and slow the loading down
_SAMPLE_BYTES = 64


def dtype_name(dtype: int) -> str:
    """Return the name that users see for an element type, such as "float32"."""
    return _NAMES.get(dtype, f"type {dtype}")


def numpy_dtype(dtype: int) -> np.dtype[Any]:
    """Return numpy's type for an element type."""
    return helper.tensor_dtype_to_np_dtype(dtype)


def byte_size(dtype: int, count: int) -> int:
    """Return how many bytes `count` elements take in a file. An unknown type counts as one each."""
    if not dtype or dtype not in _NAMES:
        return count
    bits = _PACKED_BITS.get(_NAMES[dtype])
    if bits is None:
        return count * numpy_dtype(dtype).itemsize
    return (count * bits + 7) // 8


@dataclass(frozen=True)
class FileSpan:
    """The bytes of a tensor in a data file. They stay on disk until they are needed."""

    path: Path
    offset: int
    length: int
    stamp: tuple[int, int]  # the file's size and modification time when the model was opened
    problem: str = ""  # why the bytes cannot be read, if that was clear on loading

    def chunks(self) -> Iterator[bytes]:
        """Read the bytes in pieces. Raises FoldlightError if the file is gone or has changed."""
        if self.problem:
            raise FoldlightError(self.problem)
        try:
            status = self.path.stat()
            if (status.st_size, status.st_mtime_ns) != self.stamp:
                raise FoldlightError(f"{self.path} has changed on disk. Open the model again.")
            with self.path.open("rb") as file:
                file.seek(self.offset)
                for start in range(0, self.length, _CHUNK_BYTES):
                    yield file.read(min(_CHUNK_BYTES, self.length - start))
        except OSError as error:
            raise FoldlightError(f"Cannot read {self.path}: {error.strerror}.") from error


class Tensor:
    """The data of a constant. Any number of values may share it.

    Small data lies in `proto`. Large data is held beside it in `payload`, in memory or on disk,
    because protobuf copies all the bytes whenever they are read or written.
    """

    def __init__(self, proto: TensorProto, payload: Bytes | FileSpan | None = None) -> None:
        self.proto = proto
        self.payload = payload
        self.dtype: int = proto.data_type
        self.shape: tuple[int, ...] = tuple(proto.dims)
        self.size = math.prod(self.shape)
        self._array: Array | None = None

    @classmethod
    def of(cls, data: Any, dtype: int | None = None) -> Tensor:
        """Make a tensor from an array, a list or a number. A large array is not copied."""
        array = np.asarray(data, None if dtype is None else numpy_dtype(dtype))
        # numpy's own floats, integers and booleans lie in memory just as they do in a file.
        has_file_layout = array.dtype.kind in "fiub" and array.dtype.isbuiltin == 1
        if array.nbytes > _SMALL_BYTES and has_file_layout:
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
        """Whether it has as much data as its shape says. Large data in the proto is trusted."""
        if min(self.shape, default=0) < 0:
            return False
        if isinstance(self.payload, bytes | memoryview):
            return len(self.payload) == self.nbytes
        if self.size >= _MOST_CHECKED_ELEMENTS:
            return True
        if self.proto.HasField("raw_data"):
            return len(self.proto.raw_data) == self.nbytes
        try:
            return self.array().shape == self.shape
        except FoldlightError:
            return False

    @property
    def readable(self) -> bool:
        """Whether its data was found when the model was loaded."""
        return not (isinstance(self.payload, FileSpan) and self.payload.problem)

    def chunks(self) -> Iterator[Bytes]:
        """Yield its bytes in pieces, laid out as in `raw_data`."""
        if isinstance(self.payload, FileSpan):
            yield from self.payload.chunks()
        elif self.payload is not None:
            yield self.payload
        elif self.proto.HasField("raw_data"):
            yield self.proto.raw_data
        else:
            yield numpy_helper.from_array(self.array()).raw_data

    def whole(self) -> TensorProto:
        """Return a proto that holds the data itself. The caller must not change it."""
        if self.payload is None:
            return self.proto
        proto = TensorProto()
        proto.CopyFrom(self.proto)
        proto.raw_data = b"".join(self.chunks())
        return proto

    def array(self) -> Array:
        """Return the elements as a read-only array. Raises FoldlightError if they are damaged."""
        if self._array is not None:
            return self._array
        try:
            array = self._decode()
        except (ValueError, TypeError, KeyError) as error:
            raise FoldlightError(f"The data of '{self.proto.name}' is damaged: {error}") from error
        array.setflags(write=False)
        if self.nbytes <= _SMALL_BYTES:
            self._array = array
        return array

    def _decode(self) -> Array:
        data = self.payload
        if data is None or dtype_name(self.dtype) in _PACKED_BITS:
            return numpy_helper.to_array(self.whole())
        if isinstance(data, FileSpan):
            data = b"".join(data.chunks())
        return np.frombuffer(data, numpy_dtype(self.dtype)).reshape(self.shape)

    def sample(self) -> bytes:
        """Return its first bytes, which tell most tensors apart without reading them whole."""
        if isinstance(self.payload, FileSpan):
            start = replace(self.payload, length=min(_SAMPLE_BYTES, self.nbytes))
            return b"".join(start.chunks())
        if self.dtype == STRING:
            return b""
        return bytes(next(self.chunks())[:_SAMPLE_BYTES])

    @cached_property
    def digest(self) -> tuple[int, tuple[int, ...], bytes]:
        """A key that is equal for tensors of the same type, shape and content."""
        if self.dtype == STRING:
            return self.dtype, self.shape, repr(list(self.proto.string_data)).encode()
        state = hashlib.sha256()
        for chunk in self.chunks():
            state.update(chunk)
        return self.dtype, self.shape, state.digest()


# The attributes in which a Constant node can hold plain numbers or text, with their element types.
_LITERALS = {
    "value_float": FLOAT,
    "value_floats": FLOAT,
    "value_int": INT64,
    "value_ints": INT64,
    "value_string": STRING,
    "value_strings": STRING,
}


def literal(attribute: AttributeProto) -> Tensor | None:
    """Return the data in a Constant node's attribute, or None if it is sparse or left to a call."""
    if attribute.ref_attr_name:
        return None
    if attribute.name == "value" and attribute.HasField("t"):
        return Tensor(attribute.t)
    if attribute.name in _LITERALS and attribute.type:
        return Tensor.of(helper.get_attribute_value(attribute), _LITERALS[attribute.name])
    return None
