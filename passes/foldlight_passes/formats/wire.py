"""Just enough of protobuf's wire format to keep large weights out of parsed messages.

Parsing and serializing each copy every byte. So the weights are cut out before parsing and spliced
in after serializing, and memory holds only one copy of them.

A message is a row of fields. Each starts with a tag, which holds the field's number and its wire
type. A nested message, like a run of bytes, has its length after the tag. So to change a field
inside one, the lengths of all the messages around it are written anew. Everything else is passed on
as slices of the original bytes.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import BinaryIO, NamedTuple

from onnx import GraphProto, ModelProto, TensorProto

from foldlight_passes.model.tensor import Bytes, Tensor

_LARGE_BYTES = 1 << 12

_GRAPH = ModelProto.GRAPH_FIELD_NUMBER
_INITIALIZER = GraphProto.INITIALIZER_FIELD_NUMBER
_RAW_DATA = TensorProto.RAW_DATA_FIELD_NUMBER

# The wire types. They are the low three bits of a tag.
_VARINT = 0
_FIXED64 = 1
_DELIMITED = 2
_FIXED32 = 5

# Each byte of a varint has seven bits of the number, lowest first. The eighth says if more follow.
_SEVEN_BITS = 0x7F
_MORE = 0x80

_Piece = Bytes | Tensor  # a tensor stands for its data, which is read only when it is written
_Change = Callable[[memoryview], list[_Piece]]


class _Field(NamedTuple):
    """Where a length-delimited field lies in its message."""

    start: int
    content_start: int
    end: int


def cut_weights(model: bytes) -> tuple[bytes, list[memoryview | None]]:
    """Return the model without its large weights, and the weights.

    There is one item for each initializer of the main graph: its `raw_data`, or None if it was left
    in place. Raises EOFError if the bytes end early, and ValueError if they are not protobuf.
    """
    payloads: list[memoryview | None] = []

    def cut(tensor: memoryview) -> list[_Piece]:
        fields = list(_fields(tensor, _RAW_DATA)) if len(tensor) > _LARGE_BYTES else []
        if len(fields) != 1:
            payloads.append(None)
            return [tensor]
        data = fields[0]
        payloads.append(tensor[data.content_start : data.end])
        return [tensor[: data.start], tensor[data.end :]]

    pieces = _change_initializers(model, cut)
    return b"".join(piece for piece in pieces if not isinstance(piece, Tensor)), payloads


def write_with_weights(file: BinaryIO, model: bytes, payloads: Sequence[Tensor | None]) -> None:
    """Write the model with its weights put back. This is the inverse of `cut_weights`."""
    if not any(payloads):
        file.write(model)
        return
    remaining = iter(payloads)

    def splice(initializer: memoryview) -> list[_Piece]:
        tensor = next(remaining)
        if tensor is None:
            return [initializer]
        return [initializer, _field_header(_RAW_DATA, tensor.nbytes), tensor]

    for piece in _change_initializers(model, splice):
        if isinstance(piece, Tensor):
            file.writelines(piece.chunks())
        else:
            file.write(piece)


def _change_initializers(model: Bytes, change: _Change) -> list[_Piece]:
    def change_graph(graph: memoryview) -> list[_Piece]:
        return _change_fields(graph, _INITIALIZER, change)

    return _change_fields(memoryview(model), _GRAPH, change_graph)


def _change_fields(message: memoryview, number: int, change: _Change) -> list[_Piece]:
    """Return the message, with the content of each field of this number passed through `change`."""
    pieces: list[_Piece] = []
    done = 0
    for field in _fields(message, number):
        content = change(message[field.content_start : field.end])
        pieces.append(message[done : field.start])
        pieces.append(_field_header(number, sum(map(_length, content))))
        pieces += content
        done = field.end
    pieces.append(message[done:])
    return pieces


def _length(piece: _Piece) -> int:
    return piece.nbytes if isinstance(piece, Tensor) else len(piece)


def _fields(message: memoryview, number: int) -> Iterator[_Field]:
    """Find the length-delimited fields of this number, and step over all others."""
    position = 0
    while position < len(message):
        start = position
        tag, position = _read_varint(message, position)
        wire_type = tag & 0b111
        if wire_type == _DELIMITED:
            length, content_start = _read_varint(message, position)
            position = content_start + length
            if tag >> 3 == number and position <= len(message):
                yield _Field(start, content_start, position)
        elif wire_type == _VARINT:
            _, position = _read_varint(message, position)
        elif wire_type == _FIXED64:
            position += 8
        elif wire_type == _FIXED32:
            position += 4
        else:
            raise ValueError("unknown wire type")
    if position > len(message):
        raise EOFError("a field runs past the end")


def _read_varint(data: memoryview, position: int) -> tuple[int, int]:
    """Return the number that starts at this position, and the position after it."""
    number = 0
    shift = 0
    while position < len(data):
        byte = data[position]
        position += 1
        number |= (byte & _SEVEN_BITS) << shift
        if not byte & _MORE:
            return number, position
        shift += 7
        if shift >= 64:
            raise ValueError("a number has more than 64 bits")
    raise EOFError("a number runs past the end")


def _field_header(number: int, length: int) -> bytes:
    """Encode the tag and the length of a field. Its number must be below 16, to fit one byte."""
    header = bytearray([number << 3 | _DELIMITED])
    while length > _SEVEN_BITS:
        header.append(length & _SEVEN_BITS | _MORE)
        length >>= 7
    header.append(length)
    return bytes(header)
