"""A tensor, summed up small enough to send to the window."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from foldlight_passes.data.results import TensorReport
from foldlight_passes.model.tensor import Array
from foldlight_passes.support.wording import shorten

_CELLS, _HEAT, _BINS = 64, 256, 48
_CHUNK = 1 << 22


def _numbers(array: Array) -> Array:
    with np.errstate(all="ignore"):
        return np.asarray(np.abs(array) if array.dtype.kind == "c" else array, np.float64)


def _statistics(flat: Array) -> tuple[dict[str, str], tuple[tuple[float, ...], tuple[int, ...]]]:
    """In chunks, so that a large weight is not held again in float64."""
    chunks = [flat[start : start + _CHUNK] for start in range(0, flat.size, _CHUNK)]
    count = nans = zeros = 0
    low, high, total = np.inf, -np.inf, 0.0
    for chunk in map(_numbers, chunks):
        finite = chunk[np.isfinite(chunk)]
        count, nans, zeros = (
            count + finite.size,
            nans + int(np.isnan(chunk).sum()),
            zeros + int((chunk == 0).sum()),
        )
        low, high, total = finite.min(initial=low), finite.max(initial=high), total + finite.sum()
    found = {"zeros": f"{zeros:,}", "NaN": f"{nans:,}", "infinite": f"{flat.size - count - nans:,}"}
    if not count:
        return found, ((), ())
    margin = max(0.5, abs(high) * 1e-6) if high - low <= abs(high) * 1e-12 else 0
    edges, counts, squares = (
        np.linspace(low - margin, high + margin, _BINS + 1),
        np.zeros(_BINS, int),
        0.0,
    )
    for chunk in map(_numbers, chunks):
        finite = chunk[np.isfinite(chunk)]
        counts += np.histogram(finite, edges)[0]
        squares += ((finite - total / count) ** 2).sum()
    moments = {"min": low, "max": high, "mean": total / count, "std": np.sqrt(squares / count)}
    return {name: f"{value:.6g}" for name, value in moments.items()} | found, (
        tuple(edges.tolist()),
        tuple(counts.tolist()),
    )


def describe(name: str, array: Array, source: str, index: Sequence[int] = ()) -> TensorReport:
    leading = array.shape[:-2]
    padded = [*index, *[0] * len(leading)]
    index = tuple(min(max(i, 0), length - 1) for i, length in zip(padded, leading, strict=False))
    plane = np.atleast_2d(array[index]) if array.size else np.zeros((0, 0))
    is_text = array.dtype.kind in "OUS"
    statistics: dict[str, str] = {"elements": f"{array.size:,}"}
    histogram: tuple[tuple[float, ...], tuple[int, ...]] = ((), ())
    heat: list[list[float]] = []
    if is_text:
        statistics["distinct"] = f"{len(set(array.ravel().tolist())):,}"
    elif array.size:
        with np.errstate(all="ignore"):
            more, histogram = _statistics(array.reshape(-1))
        statistics |= more
        rows, columns = (-(-length // _HEAT) for length in plane.shape)
        heat = _numbers(plane[::rows, ::columns]).tolist()
    cells = tuple(
        tuple(f"{item:.5g}" if isinstance(item, float) else shorten(str(item)) for item in row)
        for row in plane[:_CELLS, :_CELLS].tolist()
    )
    dtype = "string" if is_text else array.dtype.name
    return TensorReport(
        name,
        dtype,
        array.shape,
        source,
        tuple(statistics.items()),
        histogram,
        index,
        cells,
        tuple(map(tuple, heat)),
    )
