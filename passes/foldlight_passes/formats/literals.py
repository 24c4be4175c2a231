"""Tensors that people type, or load from files, held to the type that an input declares."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from itertools import islice
from typing import Any

import numpy as np

from foldlight_passes.model.tensor import STRING, Array, dtype_name, numpy_dtype
from foldlight_passes.support.errors import FoldlightError
from foldlight_passes.support.wording import shorten

Declared = Sequence[object] | None  # lengths; those that are not int are open

_MOST_SEARCHED = 100_000
_WORDS = {"true": "true", "false": "false", "nan": "NaN", "inf": "Infinity"}


def parse_tensor(name: str, text: str, dtype: int, shape: Declared) -> Array:
    """`3`, `True`, `1,2,3` or `[[1, 2], [3, 4]]`."""
    plain = re.sub(r"[A-Za-z]{3,}", lambda m: _WORDS.get(m[0].lower(), m[0]), text.strip())
    plain = re.sub(r"(?<![\d.])\.(?=\d)", "0.", re.sub(r"(?<=\d)\.(?!\d)", ".0", plain))
    plain = plain.replace("(", "[").replace(")", "]")
    listed = "," in plain and not plain.startswith("[")
    try:
        data = json.loads(text if dtype == STRING else f"[{plain}]" if listed else plain)
    except (ValueError, RecursionError):
        if dtype != STRING:
            raise FoldlightError(
                f"'{shorten(text)}' is not a value for '{name}', which is {dtype_name(dtype)}. "
                "Write it like 3, 0.5, true or [1, 2]."
            ) from None
        data = text
    return conform(name, data, dtype, shape)


def conform(name: str, data: Any, dtype: int, shape: Declared) -> Array:
    """The data in the declared type, if that loses nothing. One number fills a fixed shape."""
    try:
        given = np.asarray(data, object if dtype == STRING else None)
    except (ValueError, OverflowError):
        raise FoldlightError(f"The rows of '{name}' are not all of one length.") from None
    array = _converted(given, dtype)
    if array is None:
        raise FoldlightError(
            f"'{name}' is {dtype_name(dtype)}, which cannot hold {_misfit(data, dtype)}."
        )
    if shape is None:
        return array
    fixed = [dim for dim in shape if isinstance(dim, int)]
    if array.size == 1 and array.ndim != len(shape) and all(dim == 1 for dim in fixed):
        return array.reshape([1] * len(shape))
    if array.ndim == 0 and len(fixed) == len(shape) and np.prod(fixed, dtype=float) < 2**24:
        return np.full(fixed, array, array.dtype)
    pairs = zip(shape, array.shape, strict=False)
    if array.ndim != len(shape) or any(isinstance(a, int) and a != b for a, b in pairs):
        wanted = ", ".join("?" if dim is None else str(dim) for dim in shape)
        raise FoldlightError(f"'{name}' has the shape [{wanted}], not {list(array.shape)}.")
    return array


def _misfit(data: Any, dtype: int) -> str:
    """The first element that the type cannot hold, and where it is."""
    items = data if isinstance(data, np.ndarray) else np.asarray(data, object)
    for index, item in islice(np.ndenumerate(items), _MOST_SEARCHED):
        if _converted(np.asarray(item), dtype) is None:
            shown = repr(str(item)) if isinstance(item, str) else str(item)
            return shorten(shown, 40) + (f", at {list(index)}" if index else "")
    return f"this {items.dtype} data"


def _converted(given: Array, dtype: int) -> Array | None:
    if dtype == STRING:
        if any(item is None or isinstance(item, list | dict) for item in given.flat):
            return None
        items = [v.decode(errors="replace") if isinstance(v, bytes) else str(v) for v in given.flat]
        return np.array(items, object).reshape(given.shape)
    target = numpy_dtype(dtype)
    if (
        given.dtype.kind in "OUSMm"
        or given.dtype.names
        or (given.dtype.kind == "c" and target.kind != "c")
    ):
        return None
    with np.errstate(all="ignore"):
        array = given.astype(target)
        if "float" in target.name or target.kind == "c":
            overflows = np.isfinite(given) & ~np.isfinite(array)
            return None if overflows.any() else array
        return array if np.array_equal(array, given) else None
