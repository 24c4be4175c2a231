"""Fits a mask to a fused operator, so that rows which are wholly hidden come out as before.

In the original, a row of minus infinity gives NaN, or zeros if a guard follows the Softmax. A row
of any finite number gives the mean of the values. Kernels differ on just these rows: onnxruntime's
standard Attention gives zeros both for minus infinity and for the lowest float.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from foldlight_passes.model.graph import Value
from foldlight_passes.model.tensor import FLOAT
from foldlight_passes.rewrite.build import ints, op, with_axes
from foldlight_passes.rules.fuse_attention.lengths import Lengths
from foldlight_passes.rules.fuse_attention.ranges import LOWEST, range_of
from foldlight_passes.rules.fuse_attention.scores import ABSORBING, Sizes
from foldlight_passes.rules.helpers.reusing import reused

_NEXT_TO_LOWEST = np.nextafter(np.float32(LOWEST), np.float32(0))
_REDUCTION_AXES_ARE_INPUTS_SINCE = 18  # the opset


class Masking(NamedTuple):
    """The mask of the fused operator, and what must be done to that operator's result."""

    mask: Value | None = None
    visible_rows: Value | None = None  # 1 or 0 for each query, as [batch, 1, queries, 1]
    zeroes_nans: bool = False

    def finish(self, result: Value, rank: int, lengths: Lengths) -> Value:
        if self.zeroes_nans:
            return op.Where(op.IsNaN(result), np.float32(0), result)
        if self.visible_rows is None:
            return result
        rows = self.visible_rows
        if rank == 3:
            rows = with_axes("Squeeze", rows, [1], lengths.site.opset)
        return op.Mul(result, reused(rows, lengths.site))


def fit_mask(
    mask: Value | None,
    sizes: Sizes,
    lengths: Lengths,
    *,
    is_guarded: bool,
    is_standard: bool,
    stacked_heads: int,
) -> Masking:
    """`stacked_heads` is how many heads of the queries are laid one below the other."""
    if mask is None:
        return Masking()
    known = range_of(mask, lengths.facts)
    may_hide_rows = known is None or known.has_minus_infinity
    shape = lengths.shape(mask)
    assert shape is not None  # `read_scoring` has given it four axes
    batch, heads, *rows_and_columns = shape
    if rows_and_columns != [sizes.queries, sizes.keys]:  # the kernels do not broadcast these
        mask = op.Expand(mask, lengths.vector([sizes.queries, sizes.keys]))
    if batch not in (1, sizes.batch) or heads not in (1, sizes.heads):
        batch, heads = sizes.batch, sizes.heads
        mask = op.Expand(mask, lengths.vector(sizes))
    if stacked_heads > 1 and heads == 1:
        mask = op.Tile(mask, ints([1, 1, stacked_heads, 1]))
    elif stacked_heads > 1:
        stacked = (batch, sizes.heads // stacked_heads, stacked_heads * sizes.queries, sizes.keys)
        mask = lengths.reshape(mask, (batch, heads, sizes.queries, sizes.keys), stacked)

    site = lengths.site
    if is_guarded and may_hide_rows and heads == 1 and known and known.low > ABSORBING:
        # A finite mask and one Mul are much faster than testing every result for NaN.
        is_visible = op.Greater(_row_maxima(mask, site.opset), np.float32(LOWEST))
        finite = op.Max(mask, _NEXT_TO_LOWEST)
        return Masking(reused(finite, site), visible_rows=op.Cast(is_visible, to=FLOAT))
    if is_standard and (known is None or known.low == LOWEST):
        mask = op.Where(op.Equal(mask, np.float32(LOWEST)), _NEXT_TO_LOWEST, mask)
    if is_standard and may_hide_rows and not is_guarded:
        # Zero times minus infinity is NaN, which the original gives for such a row.
        mask = op.Add(mask, op.Mul(_row_maxima(mask, site.opset), np.float32(0)))
    return Masking(reused(mask, site), zeroes_nans=is_guarded and may_hide_rows)


def _row_maxima(mask: Value, opset: int) -> Value:
    if opset >= _REDUCTION_AXES_ARE_INPUTS_SINCE:
        return op.ReduceMax(mask, ints([3]))
    return op.ReduceMax(mask, axes=[3])
