"""Just enough of protobuf's wire format to keep large weights out of parsed messages.

Parsing and serializing each copy every byte. Cutting the weights out before the one, and splicing
them in after the other, keeps a single copy in memory.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import BinaryIO

from foldlight_passes.model.tensor import Bytes, Tensor

LARGE = 1 << 12
_GRAPH, _INITIALIZER, _RAW_DATA = 7, 5, 9  # field numbers in Model, Graph and TensorProto
_VARINT, _FIXED64, _DELIMITED, _FIXED32 = 0, 1, 2, 5

Piece = Bytes | Tensor


def _read_varint(data: memoryview, at: int) -> tuple[int, int]:
    number = shift = 0
    while data[at] & 0x80:
        number |= (data[at] & 0x7F) << shift
        at, shift = at + 1, shift + 7
        if shift > 63:
            raise ValueError("overlong varint")
    return number | data[at] << shift, at + 1


def _header(field: int, length: int) -> bytes:
    encoded = bytearray([field << 3 | _DELIMITED])
    while length > 0x7F:
        encoded.append(length & 0x7F | 0x80)
        length >>= 7
    return bytes([*encoded, length])


def _fields(data: memoryview, wanted: int) -> Iterator[tuple[int, int, int]]:
    """For each length-delimited field `wanted`: its start, that of its content, and its end."""
    at = 0
    while at < len(data):
        start = at
        tag, at = _read_varint(data, at)
        if tag & 7 == _VARINT:
            at = _read_varint(data, at)[1]
        elif tag & 7 == _DELIMITED:
            length, content = _read_varint(data, at)
            at = content + length
            if at <= len(data) and tag >> 3 == wanted:
                yield start, content, at
        elif tag & 7 in (_FIXED64, _FIXED32):
            at += 8 if tag & 7 == _FIXED64 else 4
        else:
            raise ValueError("unknown wire type")
    if at > len(data):
        raise IndexError("a field runs past the end")


def _length(pieces: Sequence[Piece]) -> int:
    return sum(piece.nbytes if isinstance(piece, Tensor) else len(piece) for piece in pieces)


def _edit(data: memoryview, field: int, change: Callable[[memoryview], list[Piece]]) -> list[Piece]:
    pieces: list[Piece] = []
    done = 0
    for start, content, end in _fields(data, field):
        inner = change(data[content:end])
        pieces += [data[done:start], _header(field, _length(inner)), *inner]
        done = end
    return [*pieces, data[done:]]


def _edit_initializers(model: Bytes, change: Callable[[memoryview], list[Piece]]) -> list[Piece]:
    return _edit(memoryview(model), _GRAPH, lambda graph: _edit(graph, _INITIALIZER, change))


def cut_weights(model: bytes) -> tuple[bytes, list[memoryview | None]]:
    """The model without large `raw_data`, and that data for each initializer of its main graph.

    Raises IndexError if the bytes end early, and ValueError if they are no protobuf.
    """
    payloads: list[memoryview | None] = []

    def cut(tensor: memoryview) -> list[Piece]:
        found = list(_fields(tensor, _RAW_DATA)) if len(tensor) > LARGE else []
        if len(found) != 1:
            payloads.append(None)
            return [tensor]
        start, content, end = found[0]
        payloads.append(tensor[content:end])
        return [tensor[:start], tensor[end:]]

    pieces = _edit_initializers(model, cut)
    return b"".join(piece for piece in pieces if not isinstance(piece, Tensor)), payloads


def write_with_weights(file: BinaryIO, model: bytes, payloads: Sequence[Tensor | None]) -> None:
    """The inverse of `cut_weights`."""
    remaining = iter(payloads)

    def splice(header: memoryview) -> list[Piece]:
        tensor = next(remaining)
        return [header, _header(_RAW_DATA, tensor.nbytes), tensor] if tensor else [header]

    for piece in _edit_initializers(model, splice) if any(payloads) else [model]:
        file.writelines(piece.chunks() if isinstance(piece, Tensor) else [piece])
