"""Facts with gaps, and how the gaps are filled.

An inference function leaves None where it does not know a length or an element. `complete` puts an
atom of its own in each such gap. The length is then still unknown, but it has a name: later nodes
pass it on, and rules can see that two tensors have the same unknown length.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from foldlight_passes.model.graph import Value
from foldlight_passes.model.tensor import BOOL, INT32, INT64, Array
from foldlight_passes.shapes.dims import Atom, AtomKind, Bounds, Dim, atom, leaves
from foldlight_passes.shapes.fact import MAX_ELEMENTS, TRACKED, Fact, all_ints

_ELEMENT_BOUNDS: dict[int, Bounds] = {
    BOOL: (0, 1),
    INT32: (-(2**31), 2**31 - 1),
    INT64: (-(2**63), 2**63 - 1),
}
# When no element is known, each gets an atom only if the tensor could be a shape or a list of pads.
_MAX_UNKNOWN_ELEMENTS = 16
_MAX_UNKNOWN_RANK = 2


class Draft(NamedTuple):
    """A fact in which single lengths and elements may be None, for unknown."""

    dtype: int = 0
    shape: Sequence[Dim | None] | None = None
    elements: Sequence[Dim | None] | Array | None = None
    container: bytes | None = None


Result = Fact | Draft


class Gap(NamedTuple):
    """The key of an atom that stands for an unknown length or element of a value."""

    value: Value
    position: int


def complete(result: Result, value: Value) -> Fact:
    """Turn what was inferred for this value into its fact."""
    if isinstance(result, Fact):
        return result
    if result.shape is None:
        return Fact(result.dtype, container=result.container)
    lengths: list[Dim] = []
    for axis, length in enumerate(result.shape):
        if length is None:
            length = atom(AtomKind.DIM, Gap(value, axis))
        elif type(length) is int and length < 0:
            return Fact(result.dtype)  # the node fails whenever it runs
        lengths.append(length)
    shape = tuple(lengths)
    if result.dtype not in TRACKED or not all_ints(shape):
        return Fact(result.dtype, shape)
    return Fact(result.dtype, shape, _complete_elements(result, shape, value))


def _complete_elements(
    draft: Draft, shape: tuple[int, ...], value: Value
) -> tuple[Dim, ...] | None:
    size = math.prod(shape)
    if size > MAX_ELEMENTS:
        return None
    given = draft.elements
    if isinstance(given, np.ndarray):
        given = given.ravel().tolist()
    if given is None or len(given) != size:
        if size > _MAX_UNKNOWN_ELEMENTS or len(shape) > _MAX_UNKNOWN_RANK:
            return None
        given = [None] * size
    elements: list[Dim] = []
    for position, element in enumerate(given):
        if element is None:
            element = atom(AtomKind.ELEMENT, Gap(value, position), _ELEMENT_BOUNDS[draft.dtype])
        elements.append(element)
    return tuple(elements)


def unknown_lengths(rank: int | None) -> list[None] | None:
    """Return the shape of a draft of which at most the rank is known."""
    return None if rank is None else [None] * rank


def shape_given_by(lengths: Fact) -> Sequence[Dim | None] | None:
    """Read a tensor of lengths as a shape. Without its elements, its size still gives the rank."""
    if lengths.elements is not None:
        return lengths.elements
    shape = lengths.static_shape
    if shape is not None and len(shape) == 1 and shape[0] <= MAX_ELEMENTS:
        return unknown_lengths(shape[0])
    return None


def type_only(result: Result) -> Draft:
    """Keep the type, and forget the shape and the elements."""
    return Draft(result.dtype, container=result.container)


def either(a: Fact, b: Fact) -> Result:
    """Return what holds of a value that is `a` in some runs and `b` in the others."""
    if a == b:
        return a
    return Draft(
        dtype=a.dtype or b.dtype,
        shape=common(a.shape, b.shape),
        elements=common(a.elements, b.elements) if a.shape == b.shape else None,
        container=a.container if a.container == b.container else None,
    )


def common(
    left: Sequence[Dim | None] | None, right: Sequence[Dim | None] | None
) -> list[Dim | None] | None:
    """Keep the items on which two lists agree, and leave a gap for each of the others."""
    if left is None or right is None or len(left) != len(right):
        return None
    return [a if a == b else None for a, b in zip(left, right, strict=True)]


def restricted(fact: Fact, allowed: set[Atom]) -> Draft:
    """Leave a gap for each length or element that is computed from other leaves than these."""

    def keep_allowed(items: Sequence[Dim] | None) -> list[Dim | None] | None:
        if items is None:
            return None
        return [item if leaves(item) <= allowed else None for item in items]

    return Draft(fact.dtype, keep_allowed(fact.shape), keep_allowed(fact.elements), fact.container)
