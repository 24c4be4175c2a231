"""How far two results of a model are apart."""

from __future__ import annotations

from collections.abc import Iterable
from enum import Enum, StrEnum, auto
from typing import Any

import numpy as np

from foldlight_passes.data.results import (
    DIFFERENT,
    IDENTICAL,
    NOT_CHECKED,
    ROUNDING,
    Difference,
    Verdict,
)
from foldlight_passes.model.tensor import Array
from foldlight_passes.ort.evaluate import unpack
from foldlight_passes.ort.packed import Packed

_BEST_TO_WORST = (IDENTICAL, ROUNDING, NOT_CHECKED, DIFFERENT)
_MOST_NANS = 2 / 3  # with a larger share of NaNs, too little is left to judge by
_OUTLIER = 100  # an outlier is above this, and this many times the magnitude below it
_SPREAD = 10  # the scale is at most this many times the median magnitude
_LAST_BITS = 1e-6  # of float32: a Sigmoid near 0 is no more exact than it is near 1

# The error that counts as rounding: a share of the element, plus a floor times the tensor's scale.
_SHARE = 1e-3
_FLOOR = 1e-5
_FLOOR_UP_TO_ONE = 1e-4  # a scale above 1 counts as 1 for this one
_NARROW_SHARE = 1e-2  # for floats of 16 bits or fewer
_NARROW_FLOOR = 2e-3
_STRICT_FACTOR = 0.1


class Note(StrEnum):
    """The notes of a `Difference` that the verdict depends on. Any other note is only shown."""

    EMPTY = "empty"
    RANDOM = "random"
    TIE = "a tie"
    AMPLIFIED = "amplified rounding"
    HIDDEN = "it may hide a wrong step"


class Tolerance(Enum):
    """How much error counts as rounding."""

    USUAL = auto()  # for a model's outputs
    STRICT = auto()  # a tenth of that, for the results of a few nodes on equal inputs
    LENIENT = auto()  # for mostly tiny outputs, once the rewrites are known to be right


def as_array(value: Any) -> Array:
    """Turn any output into one array. A sequence or a map gives all its numbers in a row."""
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
    if isinstance(value, dict):
        return sorted(value)
    array = as_array(value)
    return f"{array.dtype}{list(array.shape)}"


def _is_float(array: Array) -> bool:
    return "float" in array.dtype.name or array.dtype.kind == "c"


def _widened(array: Array) -> Array:
    with np.errstate(invalid="ignore"):
        return array.astype(np.complex128 if array.dtype.kind == "c" else np.float64).ravel()


def count_nans(value: Any) -> int:
    array = as_array(value)
    return int(np.isnan(array).sum()) if _is_float(array) else 0


def ordinary_magnitudes(magnitudes: Array) -> Array:
    """Sorted, without zeros, and without outliers such as a mask's -1e9, however many they are."""
    ordered = np.sort(magnitudes[magnitudes > 0])
    leaps = (ordered[1:] > _OUTLIER) & (ordered[1:] / _OUTLIER > ordered[:-1])
    return ordered[: leaps.argmax() + 1] if leaps.any() else ordered


def _allowed(expected: Array, found: Array, is_narrow: bool, tolerance: Tolerance) -> Array:
    """Give the error that counts as rounding, for each element that is not the same in both.

    It is a share of the element itself, plus a floor for elements near zero, which follows the
    scale of the whole tensor. In float32 with elements around 1, an element of 2 may be off by
    0.0021, and one of 0 by 0.0001.
    """
    magnitudes = np.abs(expected)
    changed = magnitudes[expected != found]
    ordinary = ordinary_magnitudes(magnitudes)
    largest = float(ordinary.max(initial=0))
    if not changed.any():  # beside zeros, all large numbers may be a mask's
        largest = min(largest, 1)
    noise = _LAST_BITS * min(largest, 1)
    scale = _scale(ordinary[ordinary > noise], largest)
    if tolerance is Tolerance.LENIENT:
        scale = max(scale, min(largest, 1))
        noise = min(_LAST_BITS, largest / 100)
    if is_narrow:
        return np.asarray(_NARROW_SHARE * changed + _NARROW_FLOOR * scale)
    strictness = _STRICT_FACTOR if tolerance is Tolerance.STRICT else 1
    floor = strictness * max(_FLOOR_UP_TO_ONE * min(scale, 1), _FLOOR * scale)
    return np.asarray(strictness * _SHARE * changed + max(floor, noise))


def _scale(sorted_magnitudes: Array, largest: float) -> float:
    """Give the largest magnitude, unless that lies far above the median."""
    if not largest:
        return 0
    median = float(sorted_magnitudes[(sorted_magnitudes.size - 1) // 2])
    return min(largest, _SPREAD * median)


def _why_uninformative(array: Array) -> str:
    """Why two results that are like this one would agree whatever the model did."""
    if not array.size:
        return Note.EMPTY
    if not _is_float(array):
        return ""
    nans = count_nans(array)
    if nans == array.size:
        return "all NaN"
    if not np.isfinite(array).any():
        return "all infinite or NaN" if nans else "all infinite"
    return "mostly NaN" if nans > _MOST_NANS * array.size else ""


def difference(
    name: str, before: Any, after: Any, tolerance: Tolerance = Tolerance.USUAL
) -> Difference:
    """Compare two results of one output.

    They are within rounding if each element's error is within 0.1% of its value (1% for narrow
    floats), or is tiny beside the usual elements.
    """
    if _structure(before) != _structure(after):
        note = f"{_structure(before)} became {_structure(after)}"
        return Difference(name, DIFFERENT, note=note[:200], has_other_form=True)
    expected = as_array(before)
    found = as_array(after)
    if expected.dtype.kind in "OUS":
        result = Difference(name, IDENTICAL if np.array_equal(expected, found) else DIFFERENT)
    else:
        result = _of_numbers(name, expected, found, tolerance)
    if result.verdict != DIFFERENT and (note := _why_uninformative(expected)):
        return result._replace(verdict=NOT_CHECKED, note=note)
    return result


def _of_numbers(name: str, expected: Array, found: Array, tolerance: Tolerance) -> Difference:
    nans = (count_nans(expected), count_nans(found))
    if np.array_equal(expected, found):
        return Difference(name, IDENTICAL)
    old = _widened(expected)
    new = _widened(found)
    if _is_float(expected) and np.array_equal(old, new, equal_nan=True):
        return Difference(name, IDENTICAL, nans=nans)
    finite = np.isfinite(old) & np.isfinite(new)
    rest_agrees = np.array_equal(old[~finite], new[~finite], equal_nan=True)
    old = old[finite]
    new = new[finite]
    with np.errstate(over="ignore"):
        errors = np.abs(old - new)[old != new]
        allowed = _allowed(old, new, expected.dtype.itemsize < 4, tolerance)
    is_close = _is_float(expected) and rest_agrees and bool((errors <= allowed).all())
    if expected.dtype.kind in "iu":  # float64 would lose a small gap between large integers
        larger = np.maximum(expected, found).astype(np.uint64)
        smaller = np.minimum(expected, found).astype(np.uint64)
        errors = np.subtract(larger, smaller)
    error = float(errors.max(initial=0))
    largest = float(ordinary_magnitudes(np.abs(old)).max(initial=0))
    return Difference(
        name,
        ROUNDING if is_close else DIFFERENT,
        absolute=error,
        relative=error / largest if largest else error,
        nans=nans,
        note="" if rest_agrees else "its NaNs or infinities are not the same",
        has_other_form=not rest_agrees,
    )


def worst(differences: Iterable[Difference]) -> Verdict:
    """One output that differs, or else one that was not checked, decides for all."""
    return max(
        (entry.verdict for entry in differences), key=_BEST_TO_WORST.index, default=NOT_CHECKED
    )


def by_how_much(found: Difference) -> str:
    """Words to follow "differs"."""
    return f": {found.note}" if found.note else f" by {found.absolute:.3g}"
