"""How far two results of a model are apart."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from foldlight_passes.model.tensor import Array
from foldlight_passes.runtime.evaluate import unpack
from foldlight_passes.runtime.packed import Packed
from foldlight_passes.runtime.results import DIFFERENT, IDENTICAL, ROUNDING, Difference

_ORDER = (IDENTICAL, ROUNDING, DIFFERENT)


def as_array(value: Any) -> Array:
    """A sequence of tensors or of maps counts as all its numbers in a row."""
    if isinstance(value, Packed):
        array: Array = unpack(value).array()
        return array
    if isinstance(value, dict):
        return np.array([value[key] for key in sorted(value)])
    if isinstance(value, list):
        return np.concatenate([as_array(item).ravel() for item in value] or [np.zeros(0)])
    return np.zeros(0) if value is None else np.asarray(value)


def _structure(value: Any) -> Any:
    if isinstance(value, list):
        return [_structure(item) for item in value]
    return (
        sorted(value)
        if isinstance(value, dict)
        else f"{as_array(value).dtype}{list(as_array(value).shape)}"
    )


def difference(name: str, before: Any, after: Any) -> Difference:
    """Within rounding: each element is within 0.1% of its value, or tiny beside the largest."""
    if _structure(before) != _structure(after):
        return Difference(
            name, DIFFERENT, note=f"{_structure(before)} became {_structure(after)}"[:200]
        )
    a, b = as_array(before), as_array(after)
    if a.dtype.kind in "OUS":
        return Difference(name, IDENTICAL if np.array_equal(a, b) else DIFFERENT)
    is_float, narrow = "float" in a.dtype.name or a.dtype.kind == "c", a.dtype.itemsize < 4
    same = np.array_equal(a, b)
    a, b = (x.astype(np.complex128 if x.dtype.kind == "c" else np.float64) for x in (a, b))
    nans = int(np.isnan(a).sum()), int(np.isnan(b).sum())
    if same or (is_float and np.array_equal(a, b, equal_nan=True)):
        return Difference(name, IDENTICAL, nans=nans)
    finite = np.isfinite(a) & np.isfinite(b)
    error = float(np.abs(a[finite] - b[finite]).max(initial=0))
    scale = float(np.abs(a[finite]).max(initial=0))
    rtol, atol = (1e-2, 2e-3 * scale) if narrow else (1e-3, max(1e-4 * min(scale, 1), 1e-5 * scale))
    close = is_float and np.allclose(b, a, rtol, atol, equal_nan=True)
    return Difference(
        name, ROUNDING if close else DIFFERENT, error, error / scale if scale else error, nans
    )


def worst(differences: Iterable[Difference]) -> str:
    return max((entry.verdict for entry in differences), key=_ORDER.index, default=IDENTICAL)
