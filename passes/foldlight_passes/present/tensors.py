"""Sums up a tensor, small enough to send to the window."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from foldlight_passes.data.results import Histogram, TensorReport
from foldlight_passes.model.tensor import Array
from foldlight_passes.support.wording import shorten

_TABLE_SIDE = 64
_HEAT_MAP_SIDE = 256
_BINS = 48
_CHUNK_ELEMENTS = 2**22


def describe(name: str, array: Array, source: str, index: Sequence[int] = ()) -> TensorReport:
    """Give statistics of all the elements, and one matrix of them: that at `index`."""
    index = _valid_index(index, array.shape[:-2])
    matrix = np.atleast_2d(array[index]) if array.size else np.zeros((0, 0))
    is_text = array.dtype.kind in "OUS"
    statistics = {"elements": f"{array.size:,}"}
    histogram = Histogram()
    heat: tuple[tuple[float, ...], ...] = ()
    if is_text:
        statistics["distinct"] = f"{len(set(array.ravel().tolist())):,}"
    elif array.size:
        with np.errstate(all="ignore"):
            totals = _add_up(array)
            if totals.finite:
                statistics.update(_moments(array, totals))
                histogram = _histogram(array, totals)
            heat = _heat_map(matrix)
        statistics["zeros"] = f"{totals.zeros:,}"
        statistics["NaN"] = f"{totals.nans:,}"
        statistics["infinite"] = f"{array.size - totals.finite - totals.nans:,}"
    return TensorReport(
        name=name,
        dtype="string" if is_text else array.dtype.name,
        shape=array.shape,
        source=source,
        statistics=tuple(statistics.items()),
        histogram=histogram,
        index=index,
        cells=_cells(matrix),
        heat=heat,
    )


def _valid_index(wanted: Sequence[int], lengths: Sequence[int]) -> tuple[int, ...]:
    index = []
    for axis, length in enumerate(lengths):
        position = wanted[axis] if axis < len(wanted) else 0
        index.append(min(max(position, 0), length - 1))
    return tuple(index)


def _as_real(array: Array) -> Array:
    if array.dtype.kind == "c":
        array = np.abs(array)
    return np.asarray(array, np.float64)


def _chunks(array: Array) -> Iterator[Array]:
    """Give the elements a few at a time, so that a large weight is not held again in float64."""
    flat = array.reshape(-1)
    for start in range(0, flat.size, _CHUNK_ELEMENTS):
        yield _as_real(flat[start : start + _CHUNK_ELEMENTS])


def _finite(chunk: Array) -> Array:
    finite: Array = chunk[np.isfinite(chunk)]
    return finite


@dataclass
class _Totals:
    """Counts of elements, and the range and sum of the finite ones."""

    finite: int = 0
    nans: int = 0
    zeros: int = 0
    low: float = math.inf
    high: float = -math.inf
    sum: float = 0.0


def _add_up(array: Array) -> _Totals:
    totals = _Totals()
    for chunk in _chunks(array):
        finite = _finite(chunk)
        totals.finite += finite.size
        totals.nans += int(np.isnan(chunk).sum())
        totals.zeros += int((chunk == 0).sum())
        totals.low = finite.min(initial=totals.low)
        totals.high = finite.max(initial=totals.high)
        totals.sum += finite.sum()
    return totals


def _moments(array: Array, totals: _Totals) -> dict[str, str]:
    mean = totals.sum / totals.finite
    squares = sum(((_finite(chunk) - mean) ** 2).sum() for chunk in _chunks(array))
    deviation = np.sqrt(squares / totals.finite)
    moments = {"min": totals.low, "max": totals.high, "mean": mean, "std": deviation}
    return {name: f"{value:.6g}" for name, value in moments.items()}


def _histogram(array: Array, totals: _Totals) -> Histogram:
    margin = 0.0
    if totals.high - totals.low <= abs(totals.high) * 1e-12:  # the bins would have no width
        margin = max(0.5, abs(totals.high) * 1e-6)
    edges = np.linspace(totals.low - margin, totals.high + margin, _BINS + 1)
    counts = np.zeros(_BINS, int)
    for chunk in _chunks(array):
        counts += np.histogram(_finite(chunk), edges)[0]
    return Histogram(tuple(edges.tolist()), tuple(counts.tolist()))


def _heat_map(matrix: Array) -> tuple[tuple[float, ...], ...]:
    row_stride = math.ceil(matrix.shape[0] / _HEAT_MAP_SIDE)
    column_stride = math.ceil(matrix.shape[1] / _HEAT_MAP_SIDE)
    sample = _as_real(matrix[::row_stride, ::column_stride])
    return tuple(tuple(row) for row in sample.tolist())


def _cells(matrix: Array) -> tuple[tuple[str, ...], ...]:
    corner = matrix[:_TABLE_SIDE, :_TABLE_SIDE]
    return tuple(tuple(map(_cell_text, row)) for row in corner.tolist())


def _cell_text(element: object) -> str:
    return f"{element:.5g}" if isinstance(element, float) else shorten(str(element))
