"""Finds tensors such as `float16[2] {1, 2}`, whose numbers ONNX text reads as bit patterns.

That is how onnx prints them too, so a text cannot say which it means. Numbers pass as bit patterns
if they are laid out as onnx's printer does it, or if they stand for values of an ordinary size.
"""

from __future__ import annotations

import contextlib
import math
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from foldlight_passes.data.text_map import Caution
from foldlight_passes.formats.typed.tokens import DTYPES, Lost, Stream, Token
from foldlight_passes.model.tensor import byte_size, numpy_dtype
from foldlight_passes.support.errors import TextError

_NARROW_TYPE = re.compile(r"b?float16|float[468]e\w+|u?int[24]")
_PRINTED_HEADER = re.compile(r"<\r?\n   ir_version: ")
# By the bits of a type. A smaller number was hardly meant as a pattern.
_LEAST_ORDINARY = {16: 2**-7, 8: 0.25, 6: 1}
_MOST_SHOWN = 8


class _Literal(NamedTuple):
    """A tensor of a type that is written as bit patterns."""

    type: Token
    shape: list[int]
    numbers: list[str]
    braces: str  # with what is in them
    last_line: int

    @property
    def dtype(self) -> int:
        return DTYPES[self.type.text]

    @property
    def bits(self) -> int:
        return byte_size(self.dtype, count=8)

    @property
    def values(self) -> list[float]:
        """The numbers, if they are taken as they stand."""
        return [float(number) for number in self.numbers]


def cautions(text: str) -> list[Caution]:
    """Warn of each tensor in a valid text whose numbers were probably meant as values."""
    was_printed = bool(_PRINTED_HEADER.match(text))
    found = []
    for literal in _literals(text):
        is_as_printed = was_printed and " " not in literal.braces
        if is_as_printed or not _looks_like_values(literal):
            continue
        read = _as_read(literal)
        if read is None or read == literal.values:
            continue
        message = (
            f"ONNX text reads the numbers of a {literal.type.text} tensor as bit patterns, so "
            f"{_braced(literal.numbers)} became {_braced([f'{value:.3g}' for value in read])}. "
            f"{_remedy(literal)}"
        )
        found.append(Caution(literal.type.line, message))
    return found


def fraction_error(text: str, line: int) -> TextError | None:
    """Explain a parser's error on this line, if it is about such as `float16 {0.5}`."""
    for literal in _literals(text):
        is_whole = all(number.removeprefix("-").isdecimal() for number in literal.numbers)
        if not is_whole and literal.type.line <= line <= literal.last_line:
            reason = (
                f"ONNX text reads the numbers of a {literal.type.text} tensor as bit patterns, "
                f"so they must be integers. {_remedy(literal)}"
            )
            return TextError(reason, line)
    return None


def _literals(text: str) -> Iterator[_Literal]:
    if not _NARROW_TYPE.search(text):
        return
    stream = Stream(text)
    for position, token in enumerate(stream.tokens):
        if token.text in DTYPES and _NARROW_TYPE.fullmatch(token.text):
            stream.position = position
            with contextlib.suppress(Lost, ValueError):  # it is a type, with no data
                yield _read_literal(stream)


def _read_literal(stream: Stream) -> _Literal:
    type_name = stream.take()
    shape = [int(length) for length in _read_list(stream, "]")] if stream.accept("[") else []
    if stream.peek().is_name:
        stream.take()
    stream.accept("=")
    opening = stream.peek()
    stream.expect("{")
    numbers = _read_list(stream, "}")
    return _Literal(type_name, shape, numbers, stream.text_since(opening), stream.previous.line)


def _read_list(stream: Stream, closing: str) -> list[str]:
    """Raises ValueError for anything but numbers."""
    numbers = []
    while not stream.accept(closing):
        sign = "-" if stream.accept("-") else ""
        number = sign + stream.take().text
        float(number)
        numbers.append(number)
        stream.accept(",")
    return numbers


def _looks_like_values(literal: _Literal) -> bool:
    numbers = literal.values
    if literal.bits not in _LEAST_ORDINARY:  # each number holds several elements
        return len(numbers) == math.prod(literal.shape) and _can_hold(literal)
    (least,) = _patterns(literal.dtype, [_LEAST_ORDINARY[literal.bits]])
    for number in numbers:
        is_ordinary = least <= number < 2**literal.bits
        is_round = number % 1000 == 0
        if number and (is_round or not is_ordinary):
            return True
    return False


def _as_read(literal: _Literal) -> list[float] | None:
    """Give None if the numbers do not fill the shape. The loader reports that."""
    patterns = [int(number) for number in literal.numbers]
    proto = TensorProto(data_type=literal.dtype, dims=literal.shape, int32_data=patterns)
    try:
        return [float(value) for value in numpy_helper.to_array(proto).flat]
    except ValueError:
        return None


def _can_hold(literal: _Literal) -> bool:
    """Whether the type has these values, or ones that they round to."""
    values = np.array(literal.values)
    with np.errstate(all="ignore"):
        stored = values.astype(numpy_dtype(literal.dtype)).astype(float)
    return bool(np.allclose(stored, values, rtol=0.25, atol=0, equal_nan=True))


def _patterns(dtype: int, values: Sequence[float]) -> list[int]:
    array = np.array(values).astype(numpy_dtype(dtype))
    return list(helper.make_tensor("", dtype, array.shape, array).int32_data)


def _remedy(literal: _Literal) -> str:
    if not _can_hold(literal):
        return f"As values, these numbers do not fit in a {literal.type.text}."
    by_cast = f"make it a float tensor and convert that with Cast<to = {literal.dtype}>."
    if len(literal.numbers) > _MOST_SHOWN:
        return f"For these values, {by_cast}"
    patterns = [str(pattern) for pattern in _patterns(literal.dtype, literal.values)]
    return f"For these values, write {_braced(patterns)}, or {by_cast}"


def _braced(numbers: Sequence[str]) -> str:
    more = ", …" if len(numbers) > _MOST_SHOWN else ""
    return f"{{{', '.join(numbers[:_MOST_SHOWN])}{more}}}"
