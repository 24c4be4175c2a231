"""How a symbolic integer is stored. Code outside `shapes` uses it through `dims`.

A symbolic integer is a polynomial with integer coefficients, such as `2*n*m + n//2 + 1`. Its
variables are *atoms*: symbols such as `n`, unknowns, and results that are not polynomials, such as
`n//2`. A polynomial is kept as a sum of products, so equal polynomials are stored alike, and one
that has no atoms left becomes a plain int.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable
from enum import StrEnum
from functools import cached_property
from typing import Any
from weakref import WeakValueDictionary

from foldlight_passes.shapes.errors import TooComplex

# No axis is assumed to be longer, so that casts of a shape to int32 keep its value.
LONGEST = 2**31 - 1

_MAX_DEPTH = 16
_MAX_TERMS = 24

Bounds = tuple[int, int]  # the lowest and the highest value, both included


class AtomKind(StrEnum):
    """What an atom stands for. The comments say what its `key` holds."""

    SYMBOL = "symbol"  # the name of a dimension of the model's inputs
    DIM = "dim"  # the value and the axis whose length is unknown
    ELEMENT = "element"  # the value and the position whose element is unknown
    MIN = "min"  # the set of its operands
    MAX = "max"  # the set of its operands
    BROADCAST = "broadcast"  # the set of the lengths that are broadcast together
    EQUAL = "equal"  # the set {a, b}; the atom is 1 if a == b, and else 0
    LESS = "less"  # (a, b); the atom is 1 if a < b, and else 0
    FLOORDIV = "floordiv"  # (dividend, positive int)
    QUOTIENT = "quotient"  # (dividend, symbolic divisor); it is rounded towards zero
    SELECT = "select"  # (condition, value if it is true, value if it is false)


LEAF_KINDS = frozenset({AtomKind.SYMBOL, AtomKind.DIM, AtomKind.ELEMENT})


class Atom:
    """An integer that is not a polynomial of others.

    Only `atom` makes them, and it makes each one once. So equal atoms are the same object.
    """

    __slots__ = ("__weakref__", "bounds", "depth", "key", "kind", "leaves")

    def __init__(self, kind: AtomKind, key: Any, bounds: Bounds) -> None:
        self.kind = kind
        self.key = key
        self.bounds = bounds
        operands: list[Expr] = []
        if kind not in LEAF_KINDS:
            operands = [operand for operand in key if isinstance(operand, Expr)]
        depths = [inner.depth for operand in operands for inner in operand.atoms]
        self.depth: int = 1 + max(depths, default=0)
        if self.depth > _MAX_DEPTH:
            raise TooComplex
        # Empty for an atom that is a leaf itself.
        self.leaves: frozenset[Atom] = frozenset().union(*map(leaves, operands))

    def __str__(self) -> str:
        """Give `?` for an unknown, and for what is nested too deeply to be read at a glance."""
        if self.kind is AtomKind.SYMBOL:
            return str(self.key)
        if self.kind is AtomKind.FLOORDIV and self.depth < 4:
            dividend, divisor = self.key
            return f"{_bracketed(dividend)}//{_bracketed(divisor)}"
        if self.kind in (AtomKind.MIN, AtomKind.MAX) and self.depth < 3:
            operands = ", ".join(sorted(map(str, self.key)))
            return f"{self.kind}({operands})"
        return "?"


Monomial = frozenset[tuple[Atom, int]]  # a product of atoms, each with its power
Terms = dict[Monomial, int]  # a sum of monomials, each with its coefficient
ONE: Monomial = frozenset()  # the empty product; its coefficient is the constant term

_atoms: WeakValueDictionary[Hashable, Atom] = WeakValueDictionary()


class Expr:
    """A polynomial with at least one atom. It never changes, and it mixes freely with ints.

    Two of them compare equal only if they are equal in every run. Unequal ones may still have the
    same value in some runs.
    """

    def __init__(self, terms: Terms) -> None:
        self.terms = terms
        self._hash = hash(frozenset(terms.items()))

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Expr) and self.terms == other.terms)

    def __add__(self, other: Dim) -> Dim:
        terms = dict(self.terms)
        for monomial, coefficient in terms_of(other).items():
            terms[monomial] = terms.get(monomial, 0) + coefficient
        return from_terms(terms)

    def __mul__(self, other: Dim) -> Dim:
        if other == 1:
            return self
        terms: Terms = {}
        for left, left_coefficient in self.terms.items():
            for right, right_coefficient in terms_of(other).items():
                monomial = _multiply(left, right)
                terms[monomial] = terms.get(monomial, 0) + left_coefficient * right_coefficient
        return from_terms(terms)

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> Dim:
        return self * -1

    def __sub__(self, other: Dim) -> Dim:
        return self + -other

    def __rsub__(self, other: Dim) -> Dim:
        return -self + other

    @cached_property
    def atoms(self) -> frozenset[Atom]:
        return frozenset(atom for monomial in self.terms for atom, _ in monomial)

    @cached_property
    def bounds(self) -> Bounds:
        """Limits that hold in every run. Each term is bounded alone, so they may be loose."""
        low = 0
        high = 0
        for monomial, coefficient in self.terms.items():
            term_low, term_high = _term_bounds(monomial, coefficient)
            low += term_low
            high += term_high
        return low, high

    def __str__(self) -> str:
        """Write it as Python would read it, or as `?` if any part of it is unknown."""
        signed_terms = []
        for monomial, coefficient in self.terms.items():
            # Sorting these puts what is added before what is subtracted, and numbers last.
            signed_terms.append(
                (coefficient < 0, monomial == ONE, _term_text(monomial, coefficient))
            )
        text = ""
        for is_negative, _, term in sorted(signed_terms):
            text += f"-{term}" if is_negative else f"+{term}"
        return "?" if "?" in text else text.removeprefix("+")

    __repr__ = __str__


Dim = int | Expr


def atom(kind: AtomKind, key: Hashable, limits: Bounds = (0, LONGEST)) -> Dim:
    """Return the polynomial that is just this atom, or a number if its limits allow only one."""
    low, high = limits
    if low == high:
        return low
    found = _atoms.get((kind, key, limits))
    if found is None:
        found = Atom(kind, key, limits)
        _atoms[kind, key, limits] = found
    monomial = frozenset({(found, 1)})
    return Expr({monomial: 1})


def as_atom(dim: Dim) -> Atom | None:
    """Return the atom if `dim` is one atom and nothing more."""
    if not isinstance(dim, Expr) or len(dim.terms) != 1:
        return None
    [(monomial, coefficient)] = dim.terms.items()
    if coefficient != 1 or len(monomial) != 1:
        return None
    [(only, power)] = monomial
    return only if power == 1 else None


def leaves(dim: Dim) -> frozenset[Atom]:
    """Return the symbols and unknowns that `dim` is computed from."""
    if isinstance(dim, int):
        return frozenset()
    found: set[Atom] = set()
    for part in dim.atoms:
        if part.leaves:
            found |= part.leaves
        else:
            found.add(part)
    return frozenset(found)


def bounds(dim: Dim) -> Bounds:
    """Return limits that `dim` stays within in every run."""
    return dim.bounds if isinstance(dim, Expr) else (dim, dim)


def terms_of(dim: Dim) -> Terms:
    return dim.terms if isinstance(dim, Expr) else {ONE: dim}


def from_terms(terms: Terms) -> Dim:
    """Return the sum of these terms: an int if no atom is left in it."""
    terms = {monomial: coefficient for monomial, coefficient in terms.items() if coefficient}
    if len(terms) > _MAX_TERMS:
        raise TooComplex
    if terms.keys() <= {ONE}:
        return terms.get(ONE, 0)
    return Expr(terms)


def _multiply(left: Monomial, right: Monomial) -> Monomial:
    if not left:
        return right
    if not right:
        return left
    powers = Counter(dict(left)) + Counter(dict(right))
    return frozenset(powers.items())


def _term_bounds(monomial: Monomial, coefficient: int) -> Bounds:
    """Multiply the intervals. A product is lowest and highest at ends of its factors' intervals."""
    ends = (coefficient, coefficient)
    for factor, power in monomial:
        for _ in range(power):
            products = [end * limit for end in ends for limit in factor.bounds]
            ends = (min(products), max(products))
    return ends


def _term_text(monomial: Monomial, coefficient: int) -> str:
    """Write a term without its sign."""
    factors = [factor for factor, power in monomial for _ in range(power)]
    stands_alone = coefficient == 1 and len(factors) == 1
    words = []
    for factor in factors:
        if factor.kind is AtomKind.FLOORDIV and not stands_alone:
            words.append(f"({factor})")  # 2*(n//2) is not 2*n//2
        else:
            words.append(str(factor))
    words.sort()
    if abs(coefficient) != 1 or not words:
        words.insert(0, str(abs(coefficient)))
    return "*".join(words)


def _bracketed(dim: Dim) -> str:
    text = str(dim)
    return text if text.isalnum() else f"({text})"
