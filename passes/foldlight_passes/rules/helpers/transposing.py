"""Reading and building Transposes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeVar

from foldlight_passes.model.graph import Node, Value
from foldlight_passes.rewrite.build import op
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.shapes.arguments import permutation

# Axis i of a Transpose's result is axis perm[i] of its input.
Permutation = tuple[int, ...]

T = TypeVar("T")


def perm_of(transpose: Node, facts: Facts) -> Permutation | None:
    """Give the permutation of a Transpose, or None if it is invalid or needs an unknown rank."""
    return permutation(transpose, facts[transpose.operand()].rank)


def composed(first: Sequence[int], second: Sequence[int]) -> Permutation:
    """Give the one permutation that does `first` and then `second`."""
    return tuple(first[axis] for axis in second)


def permuted(items: Sequence[T], perm: Sequence[int]) -> tuple[T, ...]:
    """Put what is listed for each axis, such as its length, in the order of a Transpose."""
    return tuple(items[axis] for axis in perm)


def is_identity(perm: Sequence[int]) -> bool:
    """Tell whether every axis stays in its place."""
    return list(perm) == sorted(perm)


def inverse(perm: Sequence[int]) -> Permutation:
    """Give the permutation that undoes `perm`."""
    return tuple(perm.index(axis) for axis in range(len(perm)))


def transposed(value: Value, perm: Sequence[int]) -> Value:
    """Build Transpose(value, perm), or give the value itself if no axis would move."""
    if is_identity(perm):
        return value
    return op.Transpose(value, perm=list(perm))
