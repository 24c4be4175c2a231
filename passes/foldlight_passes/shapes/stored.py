"""The types and shapes that a file stores: when they are believed, and how they are corrected."""

from __future__ import annotations

from collections.abc import Container, Sequence

from onnx import TensorShapeProto

from foldlight_passes.shapes.dims import AtomKind, Dim, as_atom, follows_inputs
from foldlight_passes.shapes.drafts import Draft, Result
from foldlight_passes.shapes.fact import Shape


def merged(inferred: Result, stored: Draft, trust_shape: bool) -> Draft:
    """Fill the gaps in what was inferred from what the file stores.

    Every runtime checks a stored element type, so that is always believed. None checks a stored
    shape, so that is believed only if `trust_shape` is set.
    """
    if inferred.container or stored.container:
        return Draft(container=inferred.container or stored.container)
    shape = inferred.shape
    if trust_shape and stored.shape is not None:
        shape = _merged_shape(shape, stored.shape)
    return Draft(inferred.dtype or stored.dtype, shape, inferred.elements)


def _merged_shape(
    inferred: Sequence[Dim | None] | None, stored: Sequence[Dim | None]
) -> Sequence[Dim | None]:
    if inferred is None:
        return stored
    if len(inferred) != len(stored):
        return inferred
    shape = []
    for ours, theirs in zip(inferred, stored, strict=True):
        is_more_exact = type(theirs) is int and type(ours) is not int
        shape.append(theirs if ours is None or is_more_exact else ours)
    return shape


def corrected(
    stored: TensorShapeProto, known: Shape, symbols: Container[str], keep_fixed: bool
) -> TensorShapeProto | None:
    """Return the stored shape with its wrong lengths put right, or None if none is known to be.

    `symbols` are those of the model's inputs. With `keep_fixed`, no length is left open: only a
    wrong number is replaced, by the right one.
    """
    right = TensorShapeProto()
    if len(stored.dim) != len(known):
        for length in known:
            right.dim.add(dim_value=length if isinstance(length, int) else None)
        return right
    right.CopyFrom(stored)
    was_wrong = False
    for dim, length in zip(right.dim, known, strict=True):
        if not dim.HasField("dim_value"):
            # onnxruntime shares memory between values whose stored shapes are equal.
            if not keep_fixed and dim.dim_param in symbols and _is_other_symbol(length, dim):
                dim.ClearField("dim_param")
                was_wrong = True
        elif dim.dim_value == length:
            continue
        elif dim.dim_value < 0:  # some exporters write -1 for an open length
            dim.ClearField("dim_value")
        elif isinstance(length, int):
            dim.dim_value = length
            was_wrong = True
        elif not keep_fixed and follows_inputs(length):  # the number holds for some inputs only
            dim.ClearField("dim_value")
            was_wrong = True
    return right if was_wrong else None


def _is_other_symbol(length: Dim, stored: TensorShapeProto.Dimension) -> bool:
    atom = as_atom(length)
    return atom is not None and atom.kind is AtomKind.SYMBOL and atom.key != stored.dim_param
