"""Tensors that people type, or load from files, held to the type that an input declares."""

from __future__ import annotations

import contextlib
import json
import math
import re
import sys
from collections.abc import Sequence
from itertools import islice
from typing import Any

import numpy as np

from foldlight_passes.model.tensor import STRING, Array, dtype_name, numpy_dtype
from foldlight_passes.support.errors import FoldlightError
from foldlight_passes.support.wording import shorten

Declared = Sequence[object] | None  # lengths; those that are not int are open

_MAX_FILLED = 2**24  # elements that one typed number may fill
_MAX_SEARCHED = 100_000  # elements to look through for the one that does not fit its type
_EXACT_IN_FLOAT64 = 2**53
_JSON_WORDS = {"true": "true", "false": "false", "nan": "NaN", "inf": "Infinity"}
_NOT_NUMBERS = "OUSMm"  # numpy's kinds for objects, text, bytes, dates and durations


def parse_tensor(name: str, text: str, dtype: int, shape: Declared) -> Array:
    """Read text such as `3`, `True`, `1,2,3` or `[[1, 2], [3, 4]]` as a value of the input `name`.

    Raises FoldlightError if it is not such a value.
    """
    if dtype == STRING:
        return conform(name, _parse_strings(text), dtype, shape)
    try:
        data = json.loads(_as_json(text), parse_float=_finite_float)
    except (ValueError, RecursionError):
        raise FoldlightError(
            f"'{shorten(text)}' is not a value for '{name}', which is {dtype_name(dtype)}. "
            "Write it like 3, 0.5, true or [1, 2]."
        ) from None
    return conform(name, data, dtype, shape)


def as_typed(array: Array) -> str:
    """Write an array so that `parse_tensor` reads it back, with the fewest digits."""
    if array.ndim:
        return f"[{', '.join(as_typed(array[index, ...]) for index in range(len(array)))}]"
    if array.dtype.kind in "OUb":
        return json.dumps(array.item(), ensure_ascii=False)
    return str(array[()])


def _parse_strings(text: str) -> Any:
    """A single string needs no quotes. What looks like a number keeps its spelling."""
    if text.lstrip().startswith(('"', "[")):
        with contextlib.suppress(ValueError, RecursionError):
            return json.loads(text, parse_int=str, parse_float=str, parse_constant=str)
    return text


def _finite_float(digits: str) -> float:
    number = float(digits)
    if math.isinf(number):
        raise ValueError(f"{digits} is too large")
    return number


def _as_json(text: str) -> str:
    """Respell what Python allows and JSON does not: `True`, `nan`, `1.`, `.5`, `(1,)`, `1, 2`."""
    text = text.strip()
    text = re.sub(r"[A-Za-z]{3,}", lambda word: _JSON_WORDS.get(word[0].lower(), word[0]), text)
    text = re.sub(r"(?<=\d)\.(?!\d)", ".0", text)
    text = re.sub(r"(?<![\d.])\.(?=\d)", "0.", text)
    text = text.replace("(", "[").replace(")", "]")
    if "," in text and not text.startswith("["):
        text = f"[{text}]"
    return re.sub(r"(?<=[\w\]]),\s*\]", "]", text)


def conform(name: str, data: Any, dtype: int, shape: Declared) -> Array:
    """Convert data to the type and shape that the input `name` declares.

    Raises FoldlightError if that would lose more than rounding does, or if the shapes differ.
    """
    try:
        given = np.asarray(data, object if dtype == STRING else None)
    except (ValueError, OverflowError):
        raise FoldlightError(f"The rows of '{name}' do not all have the same length.") from None
    if dtype != STRING and _may_lose_integers(data, given, dtype):
        array = _converted_one_by_one(np.asarray(data, object), dtype)
    else:
        array = _converted(given, dtype)
    if array is None:
        raise FoldlightError(
            f"'{name}' is {dtype_name(dtype)}, which cannot hold {_first_misfit(data, dtype)}."
        )
    return array if shape is None else _in_shape(name, array, shape)


def _may_lose_integers(data: Any, given: Array, dtype: int) -> bool:
    """Whether numpy may have rounded Python's integers to floats, or found no type for them."""
    if isinstance(data, np.ndarray):
        return False
    if given.dtype.kind == "f" and "int" in numpy_dtype(dtype).name:  # a float input rounds anyway
        return bool((np.abs(given) >= _EXACT_IN_FLOAT64).any())
    return given.dtype.kind == "O"


def _converted_one_by_one(items: Array, dtype: int) -> Array | None:
    converted = [_converted_item(item, dtype) for item in items.flat]
    if any(item is None for item in converted):
        return None
    return np.array(converted).reshape(items.shape)


def _converted_item(item: Any, dtype: int) -> Array | None:
    given = np.asarray(item)
    if isinstance(item, int) and given.dtype.kind == "O":  # it needs more than 64 bits
        if "float" not in numpy_dtype(dtype).name or abs(item) > sys.float_info.max:
            return None
        given = np.asarray(float(item))
    return _converted(given, dtype)


def _in_shape(name: str, array: Array, shape: Sequence[object]) -> Array:
    """A single element may have any rank, and a single number fills a fixed shape."""
    fixed = [length for length in shape if isinstance(length, int)]
    if array.size == 1 and array.ndim != len(shape) and all(length == 1 for length in fixed):
        return array.reshape([1] * len(shape))
    if array.ndim == 0 and len(fixed) == len(shape) and math.prod(fixed) < _MAX_FILLED:
        return np.full(fixed, array, array.dtype)
    if not _has_shape(array, shape):
        declared = ", ".join("?" if length is None else str(length) for length in shape)
        raise FoldlightError(f"'{name}' has the shape [{declared}], not {list(array.shape)}.")
    return array


def _has_shape(array: Array, shape: Sequence[object]) -> bool:
    if array.ndim != len(shape):
        return False
    pairs = zip(shape, array.shape, strict=True)
    return all(declared == actual for declared, actual in pairs if isinstance(declared, int))


def _first_misfit(data: Any, dtype: int) -> str:
    """Describe the first element that the type cannot hold, and where it is."""
    items = data if isinstance(data, np.ndarray) else np.asarray(data, object)
    for index, item in islice(np.ndenumerate(items), _MAX_SEARCHED):
        if _converted_item(item, dtype) is None:
            shown = shorten(repr(str(item)) if isinstance(item, str) else str(item), 40)
            return f"{shown}, at {list(index)}" if index else shown
    return f"this {items.dtype} data"


def _converted(given: Array, dtype: int) -> Array | None:
    """Convert an array, or return None if the type cannot hold it."""
    if dtype == STRING:
        return _as_strings(given)
    target = numpy_dtype(dtype)
    is_structured = bool(given.dtype.names)
    loses_imaginary_part = given.dtype.kind == "c" and target.kind != "c"
    if given.dtype.kind in _NOT_NUMBERS or is_structured or loses_imaginary_part:
        return None
    with np.errstate(all="ignore"):
        array = given.astype(target)
        may_round = "float" in target.name or target.kind == "c"  # bfloat16 is not of kind "f"
        if may_round:
            overflows = np.isfinite(given) & ~np.isfinite(array)
            return None if overflows.any() else array
        return array if np.array_equal(array, given) else None


def _as_strings(given: Array) -> Array | None:
    strings = []
    for item in given.flat:
        if item is None or isinstance(item, list | dict):
            return None
        strings.append(item.decode(errors="replace") if isinstance(item, bytes) else str(item))
    return np.array(strings, object).reshape(given.shape)
