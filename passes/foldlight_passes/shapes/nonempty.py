"""Shapes as they are while no length is zero.

A zero in a target copies a length of the input. So `Reshape(x, [-1, n, 32])` has the length n on
its second axis only if n is not zero, and the facts say so. Likewise `x[-n:]` has n elements
only if n is not zero. That caution hides which lengths are equal. A rule may do without it, if its
rewrite is also right for empty tensors.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import reduce

from foldlight_passes.shapes import dims
from foldlight_passes.shapes.dims import Atom, AtomKind, Dim
from foldlight_passes.shapes.fact import Fact, Shape
from foldlight_passes.shapes.polynomials import from_terms, terms_of

_SYMMETRIC = {
    AtomKind.BROADCAST: dims.broadcast,
    AtomKind.MIN: dims.minimum,
    AtomKind.MAX: dims.maximum,
}


class NonEmpty:
    """Simplifies shapes, and remembers which lengths it has taken to be above zero."""

    def __init__(self) -> None:
        self._assumed: set[Dim] = set()

    def shape(self, fact: Fact) -> Shape | None:
        if fact.shape is None:
            return None
        return tuple(self._simplified(length) for length in fact.shape)

    def holds_unless_empty(self, lengths: Iterable[Dim]) -> bool:
        """Tell whether each assumption can fail only if one of these lengths is zero."""
        factors = list(lengths)
        size = dims.product(factors)
        return all(
            length in factors or dims.exact_quotient(size, length) is not None
            for length in self._assumed
        )

    def _simplified(self, dim: Dim) -> Dim:
        if isinstance(dim, int):
            return dim
        total: Dim = 0
        for monomial, coefficient in terms_of(dim).items():
            factors = [
                self._simplified_atom(base) for base, power in monomial for _ in range(power)
            ]
            total = total + coefficient * dims.product(factors)
        return total

    def _simplified_atom(self, base: Atom) -> Dim:
        if base.kind is AtomKind.SELECT:
            condition, _, otherwise = base.key
            test = dims.as_atom(condition)
            if test and test.kind is AtomKind.EQUAL and 0 in test.key:
                self._assumed.update(self._simplified(length) for length in test.key - {0})
                return self._simplified(otherwise)
        if base.kind in (AtomKind.QUOTIENT, AtomKind.FLOORDIV):
            dividend, divisor = map(self._simplified, base.key)
            quotient = dims.exact_quotient(dividend, divisor)
            if quotient is not None:
                return quotient
        if base.kind in _SYMMETRIC:
            return reduce(_SYMMETRIC[base.kind], map(self._simplified, base.key))
        return from_terms({frozenset({(base, 1)}): 1})
