"""Index arithmetic that simplifies itself, so that `(i * 32 + j) // 32` is written as `i`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple


class _Term(NamedTuple):
    """A loop variable or an expression, times a positive factor."""

    text: str
    length: int  # the text's value lies in range(length)
    depth: int  # how many loops must be open for it to have a value
    factor: int = 1

    @property
    def operand(self) -> str:
        return self.text if self.text.isidentifier() else f"({self.text})"


@dataclass(frozen=True)
class Index:
    """A position on one axis: a sum of terms and an offset. No part of it is negative."""

    terms: tuple[_Term, ...] = ()
    offset: int = 0

    @classmethod
    def of(cls, text: str, length: int, depth: int) -> Index:
        """Make an index of any expression whose value lies in range(length)."""
        return cls((_Term(text, length, depth),)) if length > 1 else cls()

    @property
    def depth(self) -> int:
        return max((term.depth for term in self.terms), default=0)

    @property
    def count(self) -> int:
        """How many different values it may have."""
        return math.prod(term.length for term in self.terms)

    @property
    def largest(self) -> int:
        return self.offset + sum(term.factor * (term.length - 1) for term in self.terms)

    @property
    def operand(self) -> str:
        """Its text, in brackets unless it is a single name or number."""
        text = str(self)
        return f"({text})" if " " in text else text

    def __add__(self, other: Index | int) -> Index:
        if isinstance(other, int):
            return Index(self.terms, self.offset + other)
        return Index((*self.terms, *other.terms), self.offset + other.offset)

    def __mul__(self, factor: int) -> Index:
        terms = tuple(term._replace(factor=term.factor * factor) for term in self.terms)
        return Index(terms, self.offset * factor)

    def __floordiv__(self, divisor: int) -> Index:
        quotient, rest = self._divided(divisor)
        length = rest.largest // divisor + 1
        return quotient + Index.of(f"{rest.operand} // {divisor}", length, rest.depth)

    def __mod__(self, divisor: int) -> Index:
        _, rest = self._divided(divisor)
        if rest.largest < divisor:
            return rest
        return Index.of(f"{rest.operand} % {divisor}", divisor, rest.depth)

    def _divided(self, divisor: int) -> tuple[Index, Index]:
        """Split it into `quotient * divisor + rest`, with as much as possible in the quotient."""
        whole = []
        rest = []
        for term in self.terms:
            if term.factor % divisor:
                rest.append(term)
            else:
                whole.append(term._replace(factor=term.factor // divisor))
        quotient = Index(tuple(whole), self.offset // divisor)
        return quotient, Index(tuple(rest), self.offset % divisor)

    def minus(self, amount: int, length: int) -> Index:
        """Subtract a number. The caller must know that the result lies in range(length)."""
        if amount <= self.offset:
            return self + -amount
        without_offset = Index(self.terms)
        return Index.of(f"{without_offset} - {amount - self.offset}", length, self.depth)

    def __str__(self) -> str:
        parts = [
            term.text if term.factor == 1 else f"{term.operand} * {term.factor}"
            for term in self.terms
        ]
        if self.offset or not parts:
            parts.append(str(self.offset))
        return " + ".join(parts)


Position = tuple[Index, ...]  # of one element: an index for each axis


def broadcast(position: Position, shape: Sequence[int]) -> Position:
    """Find the element of an operand that is repeated at this position of the result."""
    aligned = position[len(position) - len(shape) :]
    pairs = zip(aligned, shape, strict=True)
    return tuple(index if length > 1 else Index() for index, length in pairs)


def reshaped(position: Position, shape: Sequence[int], other_shape: Sequence[int]) -> Position:
    """Find the position that the same element has under another shape."""
    flat = Index()
    for index, length in zip(position, shape, strict=True):
        flat = flat * length + index
    return tuple(
        flat // math.prod(other_shape[axis + 1 :]) % length
        for axis, length in enumerate(other_shape)
    )


def with_index(position: Position, axis: int, index: Index) -> Position:
    return (*position[:axis], index, *position[axis + 1 :])
