"""The shapes that a file stores, held against what the analysis knows."""

from __future__ import annotations

from collections.abc import Container

from onnx import TensorShapeProto

from foldlight_passes.shapes.dims import as_atom, follows_inputs
from foldlight_passes.shapes.fact import Shape


def corrected(
    stored: TensorShapeProto, known: Shape, symbols: Container[str], keep_fixed: bool
) -> TensorShapeProto | None:
    """The stored shape with its wrong lengths put right, or None if none is known to be wrong.

    A number stored for a length that follows the inputs holds for some inputs only. It is opened,
    unless `keep_fixed` is set. So is one of the inputs' `symbols` where another of them belongs:
    onnxruntime shares memory between values whose stored shapes are equal.
    """
    right = TensorShapeProto()
    if len(stored.dim) != len(known):
        for length in known:
            right.dim.add(dim_value=length if isinstance(length, int) else None)
        return right
    right.CopyFrom(stored)
    is_wrong = False
    for dim, length in zip(right.dim, known, strict=True):
        other = as_atom(length)
        is_other_symbol = other and other.kind == "symbol" and other.key != dim.dim_param
        if is_other_symbol and dim.dim_param in symbols and not keep_fixed:
            dim.ClearField("dim_param")
            is_wrong = True
        if not dim.HasField("dim_value") or dim.dim_value == length:
            continue
        if dim.dim_value < 0:
            dim.ClearField("dim_value")
        elif isinstance(length, int):
            dim.dim_value = length
            is_wrong = True
        elif follows_inputs(length) and not keep_fixed:
            dim.ClearField("dim_value")
            is_wrong = True
    return right if is_wrong else None
