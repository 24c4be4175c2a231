"""Builds the lists of lengths that Reshape, Expand and the like take, for an open dimension."""

from __future__ import annotations

from collections.abc import Container, Mapping, Sequence
from itertools import groupby

import numpy as np

from foldlight_passes.hand_edits.open_dim.lengths import Lengths, Piece
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.rewrite.build import ints, op
from foldlight_passes.shapes import dims
from foldlight_passes.shapes.dims import Dim
from foldlight_passes.shapes.fact import Shape

Entry = int | Value  # of a list of lengths; a value is a vector with one element


def locate(
    piece: Piece,
    before: Dim,
    shape: Shape,
    hints: Sequence[int] = (),
    among: Container[int] | None = None,
) -> tuple[int, Piece] | None:
    """Find the axis of a reshaped tensor that holds a piece, and the piece as it lies there.

    A Reshape keeps the order of the elements, so the product of all lengths outside the piece,
    `before`, stays the same. For a piece of length 1 that leaves a choice. Then an axis of length 1
    is taken, or else one of the `hints`, or else one in which the piece is outermost.
    """
    found: dict[int, Dim] = {}
    for axis, length in enumerate(shape):
        outside = dims.exact_quotient(before, dims.product(shape[:axis]))
        fits = outside is not None and dims.exact_quotient(length, outside * piece.old) is not None
        if outside is not None and fits and (among is None or axis in among):
            found[axis] = outside

    def doubt(axis: int) -> tuple[bool, ...]:
        holds_features = axis == len(shape) - 1 and before != 1
        return shape[axis] != piece.old, axis not in hints, found[axis] != 1 or holds_features

    if not found:
        return None
    best = min(found, key=doubt)
    return best, piece._replace(outside=found[best])


def scaled(old: Entry, pieces: Sequence[Piece], lengths: Lengths, reader: Node) -> Entry:
    """Turn a length that held the old pieces into one that holds them as they are in a run."""
    divisor = dims.product(piece.old for piece in pieces)
    if not pieces or not isinstance(divisor, int):
        return old
    result, *others = [lengths.measure(piece, reader.graph) for piece in pieces]
    for other in others:
        result = op.Mul(result, other)
    if isinstance(old, int):
        return result if old == divisor else op.Mul(result, ints([old // divisor]))
    return op.Mul(result, old if divisor == 1 else op.Div(old, ints([divisor])))


def entry_of(target: Value, elements: Shape, index: int) -> Entry:
    element = elements[index]
    return element if isinstance(element, int) else op.Gather(target, ints([index]))


def with_entries(target: Value, elements: Shape, changes: Mapping[int, Entry]) -> Value:
    """Build a list of lengths like `target`, whose `elements` are known, with some changed."""
    entries = [
        changes[index] if index in changes else entry_of(target, elements, index)
        for index in range(len(elements))
    ]
    return joined(entries)


def joined(entries: Sequence[Entry]) -> Value:
    parts: list[Value] = []
    for are_numbers, run in groupby(entries, lambda entry: isinstance(entry, int)):
        if are_numbers:
            parts.append(ints(np.array(list(run)).tolist()))
        else:
            parts += [entry for entry in run if isinstance(entry, Value)]
    return parts[0] if len(parts) == 1 else op.Concat(*parts, axis=0)
