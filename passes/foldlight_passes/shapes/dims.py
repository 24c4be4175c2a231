"""Arithmetic on symbolic integers, such as the length `2*n + 1`.

A `Dim` is an int or a polynomial, and `+`, `-` and `*` work on both. The functions here are the
other operations. Each gives a polynomial when it can prove one, and else a new atom that stands for
the result. All of them may raise `TooComplex`.
"""

from __future__ import annotations

import math
import operator
from collections import Counter
from collections.abc import Callable, Iterable

from foldlight_passes.shapes.errors import InvalidInputs, TooComplex
from foldlight_passes.shapes.polynomials import (
    LEAF_KINDS,
    LONGEST,
    ONE,
    Atom,
    AtomKind,
    Bounds,
    Dim,
    Expr,
    Monomial,
    Terms,
    as_atom,
    atom,
    bounds,
    from_terms,
    leaves,
    terms_of,
)

__all__ = [
    "LONGEST", "ZERO_OR_ONE", "Atom", "AtomKind", "Bounds", "Dim", "TooComplex", "as_atom",
    "at_most", "atom", "bounds", "broadcast", "ceil_divide", "equal", "evaluate", "exact_quotient",
    "fits", "floor_divide", "follows_inputs", "is_size", "leaves", "less", "maximum", "minimum",
    "product", "select", "symbol",
]  # fmt: skip

ZERO_OR_ONE: Bounds = (0, 1)
_SMALL_COEFFICIENT = 2**24


def symbol(name: str) -> Dim:
    """Return the length that the model's inputs call by this name."""
    return atom(AtomKind.SYMBOL, name)


def is_size(dim: Dim) -> bool:
    """Whether it is made of dimensions alone, not of the contents of a tensor."""
    return all(leaf.kind is not AtomKind.ELEMENT for leaf in leaves(dim))


def follows_inputs(dim: Dim) -> bool:
    """Whether it is a number, or follows from the symbols of the model's inputs alone."""
    return all(leaf.kind is AtomKind.SYMBOL for leaf in leaves(dim))


def fits(dim: Dim, bits: int) -> bool:
    """Whether a signed integer of this width can hold it.

    Arithmetic on sizes with small coefficients is assumed to fit, whatever its bounds are.
    """
    if isinstance(dim, Expr) and is_size(dim):
        largest = max(map(abs, dim.terms.values()))
        if largest < _SMALL_COEFFICIENT:
            return True
    low, high = bounds(dim)
    limit = 1 << (bits - 1)
    return -limit <= low and high < limit


def at_most(a: Dim, b: Dim) -> bool:
    """Whether a <= b in every run. False means only that this could not be proved."""
    smallest_gap, _ = bounds(b - a)
    if smallest_gap >= 0:
        return True
    if any(at_most(operand, b) for operand in _operands(a, AtomKind.MIN)):
        return True
    return any(at_most(a, operand) for operand in _operands(b, AtomKind.MAX))


def _operands(dim: Dim, kind: AtomKind) -> frozenset[Dim]:
    """Return the operands if `dim` is a single atom of this kind, and else none."""
    inner = as_atom(dim)
    if inner is None or inner.kind is not kind:
        return frozenset()
    operands: frozenset[Dim] = inner.key
    return operands


def equal(a: Dim, b: Dim) -> Dim:
    """Return what is 1 in the runs where a == b, and 0 in the others."""
    if a == b:
        return 1
    if at_most(a + 1, b) or at_most(b + 1, a):
        return 0
    return atom(AtomKind.EQUAL, frozenset({a, b}), ZERO_OR_ONE)


def less(a: Dim, b: Dim) -> Dim:
    """Return what is 1 in the runs where a < b, and 0 in the others."""
    if at_most(a + 1, b):
        return 1
    if at_most(b, a):
        return 0
    return atom(AtomKind.LESS, (a, b), ZERO_OR_ONE)


def select(condition: Dim, a: Dim, b: Dim) -> Dim:
    """Return `a if condition else b`."""
    if a == b:
        return a
    if isinstance(condition, int):
        return a if condition else b
    ends = (*bounds(a), *bounds(b))
    return atom(AtomKind.SELECT, (condition, a, b), (min(ends), max(ends)))


def minimum(a: Dim, b: Dim) -> Dim:
    if at_most(a, b):
        return a
    if at_most(b, a):
        return b
    low, high = map(min, bounds(a), bounds(b))
    return atom(AtomKind.MIN, frozenset({a, b}), (low, high))


def maximum(a: Dim, b: Dim) -> Dim:
    if at_most(a, b):
        return b
    if at_most(b, a):
        return a
    low, high = map(max, bounds(a), bounds(b))
    return atom(AtomKind.MAX, frozenset({a, b}), (low, high))


def product(dims: Iterable[Dim]) -> Dim:
    total: Dim = 1
    for dim in dims:
        total = total * dim
    return total


def exact_quotient(a: Dim, b: Dim) -> Dim | None:
    """Return the q with a == q * b, if it is easy to find.

    A divisor of one term must divide each term of `a`. For a longer divisor, only a q of one term
    is found: each term of `a` is divided by the first term of `b`, and the results are tried.
    """
    if b == 0:
        return None
    (first, first_coefficient), *others = terms_of(b).items()
    if not others:
        return _divide_by_term(terms_of(a), first, first_coefficient)
    for monomial, coefficient in terms_of(a).items():
        guess = _divide_by_term({monomial: coefficient}, first, first_coefficient)
        if guess is not None and guess * b == a:
            return guess
    return None


def _divide_by_term(terms: Terms, divisor: Monomial, divisor_coefficient: int) -> Dim | None:
    quotient: Terms = {}
    for monomial, coefficient in terms.items():
        if coefficient == 0:
            continue
        if coefficient % divisor_coefficient:
            return None
        powers = Counter(dict(monomial))
        powers.subtract(dict(divisor))
        if any(power < 0 for power in powers.values()):
            return None
        left_over = frozenset((base, power) for base, power in powers.items() if power)
        quotient[left_over] = coefficient // divisor_coefficient
    return from_terms(quotient)


def floor_divide(a: Dim, b: int) -> Dim:
    """Return a // b, for b > 0.

    Whole multiples of b are taken out first, so (4*n + m + 5) // 2 is 2*n + 2 + (m + 1) // 2.
    """
    whole_terms = {
        monomial: coefficient // b
        for monomial, coefficient in terms_of(a).items()
        if coefficient % b == 0 or monomial == ONE
    }
    whole = from_terms(whole_terms)
    rest = a - whole * b
    low, high = bounds(rest)
    return whole + atom(AtomKind.FLOORDIV, (rest, b), (low // b, high // b))


def ceil_divide(a: Dim, b: int) -> Dim:
    """Return a / b rounded up, for b > 0."""
    return floor_divide(a + (b - 1), b)


def broadcast(a: Dim, b: Dim) -> Dim:
    """Return the length after broadcasting, in the runs where that succeeds.

    Raises InvalidInputs if it succeeds in none.
    """
    if a == b or b == 1:
        return a
    if a == 1:
        return b
    if isinstance(a, int) and isinstance(b, int):
        raise InvalidInputs(f"the lengths {a} and {b} do not broadcast")
    # A symbolic length must be 1 or equal to the number, so the number is the result.
    if isinstance(a, int):
        return a
    if isinstance(b, int):
        return b
    lengths: set[Dim] = set()
    for dim in (a, b):
        lengths |= _operands(dim, AtomKind.BROADCAST) or {dim}
    deciding = [dim for dim in lengths if not any(_is_capped(dim, other) for other in lengths)]
    if len(deciding) == 1:
        return deciding[0]
    return atom(AtomKind.BROADCAST, frozenset(deciding))


def _is_capped(dim: Dim, other: Dim) -> bool:
    """Whether dim is min(other, c) for a c above 1. It is then 1 only when `other` is."""
    operands = _operands(dim, AtomKind.MIN)
    if other not in operands:
        return False
    return all(bounds(cap)[0] > 1 for cap in operands - {other})


def evaluate(dim: Dim, known: dict[Atom, int]) -> int | None:
    """Compute the value of `dim` from those of its leaves. Return None if one is missing."""
    total = 0
    for monomial, coefficient in terms_of(dim).items():
        term = coefficient
        for base, power in monomial:
            value = _evaluate_atom(base, known)
            if value is None:
                return None
            term *= value**power
        total += term
    return total


def _evaluate_atom(base: Atom, known: dict[Atom, int]) -> int | None:
    if base.kind in LEAF_KINDS:
        return known.get(base)
    operands = [evaluate(operand, known) for operand in base.key]
    if None in operands:
        return None
    return int(_OPERATIONS[base.kind](*operands))


_OPERATIONS: dict[AtomKind, Callable[..., int]] = {
    AtomKind.MIN: min,
    AtomKind.MAX: max,
    AtomKind.BROADCAST: lambda *lengths: next((length for length in lengths if length != 1), 1),
    AtomKind.EQUAL: operator.eq,
    AtomKind.LESS: operator.lt,
    AtomKind.FLOORDIV: operator.floordiv,
    AtomKind.QUOTIENT: lambda a, b: math.trunc(a / b) if b else 0,
    AtomKind.SELECT: lambda condition, a, b: a if condition else b,
}
