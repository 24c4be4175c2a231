"""Symbolic integers: polynomials over atoms, with bounds.

Two of them compare equal only if they are equal in every run. Unequal ones may still coincide.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Hashable, Iterable
from functools import cached_property
from typing import Any
from weakref import WeakValueDictionary

# No axis is assumed to be longer, so that casts of a shape to int32 keep its value.
LONGEST = 2**31 - 1
_INT64 = 2**63
_MAX_DEPTH, _MAX_TERMS = 16, 24

Bounds = tuple[int, int]


class TooComplex(Exception):
    """An expression has outgrown what is worth tracking; its value counts as unknown."""


class Atom:
    """An integer that is not a polynomial of others. Interned, so identity is equality.

    Kinds: `symbol` (a named input dimension), `dim` and `element` (of a value, unknown), or the
    name of an operation whose operands are in `key`.
    """

    __slots__ = ("__weakref__", "bounds", "depth", "key", "kind", "leaves")

    def __init__(self, kind: str, key: Any, bounds: Bounds) -> None:
        self.kind, self.key, self.bounds = kind, key, bounds
        operands = [] if kind in _LEAF_KINDS else [d for d in key if isinstance(d, Expr)]
        self.depth: int = 1 + max((a.depth for d in operands for a in d.atoms), default=0)
        if self.depth > _MAX_DEPTH:
            raise TooComplex
        self.leaves: frozenset[Atom] = frozenset(a for d in operands for a in leaves(d))

    def __str__(self) -> str:
        if self.kind == "symbol":
            return str(self.key)
        if self.kind == "floordiv" and self.depth < 4:
            return "//".join(text if text.isalnum() else f"({text})" for text in map(str, self.key))
        if self.kind in ("min", "max") and self.depth < 3:
            return f"{self.kind}({', '.join(sorted(map(str, self.key)))})"
        return "?"


_LEAF_KINDS = frozenset({"symbol", "dim", "element"})
_atoms: WeakValueDictionary[Hashable, Atom] = WeakValueDictionary()

Monomial = frozenset[tuple[Atom, int]]  # atoms with their powers
_ONE: Monomial = frozenset()


class Expr:
    def __init__(self, terms: dict[Monomial, int]) -> None:
        self.terms = terms
        self._hash = hash(frozenset(terms.items()))

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Expr) and self.terms == other.terms)

    def __add__(self, other: Dim) -> Dim:
        terms = dict(self.terms)
        for monomial, factor in _terms(other).items():
            terms[monomial] = terms.get(monomial, 0) + factor
        return _normal(terms)

    def __mul__(self, other: Dim) -> Dim:
        if other == 1:
            return self
        terms: dict[Monomial, int] = {}
        for left, a in self.terms.items():
            for right, b in _terms(other).items():
                monomial = _times(left, right) if left and right else left or right
                terms[monomial] = terms.get(monomial, 0) + a * b
        return _normal(terms)

    __radd__, __rmul__ = __add__, __mul__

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
        low = high = 0
        for monomial, factor in self.terms.items():
            ends = [factor, factor]
            for atom, power in monomial:
                for _ in range(power):
                    products = [end * limit for end in ends for limit in atom.bounds]
                    ends = [min(products), max(products)]
            low, high = low + ends[0], high + ends[1]
        return low, high

    def __str__(self) -> str:
        parts = []
        for monomial, factor in self.terms.items():
            atoms = [atom for atom, power in monomial for _ in range(power)]
            alone = factor == 1 and len(atoms) == 1  # 2*(n//2) is not 2*n//2
            words = sorted(
                f"({a})" if a.kind == "floordiv" and not alone else str(a) for a in atoms
            )
            words = words if abs(factor) == 1 and words else [str(abs(factor)), *words]
            parts.append((factor < 0, not monomial, "*".join(words)))
        text = "".join(("-" if minus else "+") + words for minus, _, words in sorted(parts))
        return "?" if "?" in text else text.removeprefix("+")

    __repr__ = __str__


Dim = int | Expr


def _times(left: Monomial, right: Monomial) -> Monomial:
    return frozenset((Counter(dict(left)) + Counter(dict(right))).items())


def _terms(dim: Dim) -> dict[Monomial, int]:
    return dim.terms if isinstance(dim, Expr) else {_ONE: dim}


def _normal(terms: dict[Monomial, int]) -> Dim:
    terms = {monomial: factor for monomial, factor in terms.items() if factor}
    if len(terms) > _MAX_TERMS:
        raise TooComplex
    return Expr(terms) if terms.keys() - {_ONE} else terms.get(_ONE, 0)


def atom(kind: str, key: Hashable, limits: Bounds = (0, LONGEST)) -> Dim:
    if limits[0] == limits[1]:
        return limits[0]
    found = _atoms.get((kind, key, limits))
    if found is None:
        found = _atoms[kind, key, limits] = Atom(kind, key, limits)
    return Expr({frozenset({(found, 1)}): 1})


def as_atom(dim: Dim) -> Atom | None:
    if isinstance(dim, Expr) and len(dim.terms) == 1:
        ((monomial, factor),) = dim.terms.items()
        if factor == 1 and len(monomial) == 1 and next(iter(monomial))[1] == 1:
            return next(iter(monomial))[0]
    return None


def leaves(dim: Dim) -> frozenset[Atom]:
    """The symbols and unknowns that it is computed from."""
    if isinstance(dim, int):
        return frozenset()
    return frozenset(leaf for a in dim.atoms for leaf in a.leaves or (a,))


def is_size(dim: Dim) -> bool:
    """Whether it is made of dimensions alone, not of the contents of a tensor."""
    return all(leaf.kind != "element" for leaf in leaves(dim))


def follows_inputs(dim: Dim) -> bool:
    """Whether it is a number, or follows from the symbols of the model's inputs alone."""
    return all(leaf.kind == "symbol" for leaf in leaves(dim))


def bounds(dim: Dim) -> Bounds:
    return dim.bounds if isinstance(dim, Expr) else (dim, dim)


def fits(dim: Dim, bits: int) -> bool:
    """Whether it cannot overflow. Arithmetic on sizes, with small factors, is taken not to."""
    if isinstance(dim, Expr) and is_size(dim) and max(map(abs, dim.terms.values())) < 2**24:
        return True
    low, high = bounds(dim)
    return bool(-(2 ** (bits - 1)) <= low and high < 2 ** (bits - 1))


def at_most(a: Dim, b: Dim) -> bool:
    """Whether a <= b in every run."""
    if bounds(b - a)[0] >= 0:
        return True
    left, right = as_atom(a), as_atom(b)
    if left and left.kind == "min" and any(at_most(operand, b) for operand in left.key):
        return True
    return bool(right and right.kind == "max" and any(at_most(a, d) for d in right.key))


def minimum(a: Dim, b: Dim) -> Dim:
    if at_most(a, b) or at_most(b, a):
        return a if at_most(a, b) else b
    low, high = map(min, bounds(a), bounds(b))
    return atom("min", frozenset({a, b}), (low, high))


def maximum(a: Dim, b: Dim) -> Dim:
    if at_most(a, b) or at_most(b, a):
        return b if at_most(a, b) else a
    low, high = map(max, bounds(a), bounds(b))
    return atom("max", frozenset({a, b}), (low, high))


def product(dims: Iterable[Dim]) -> Dim:
    total: Dim = 1
    for dim in dims:
        total = total * dim
    return total


def exact_quotient(a: Dim, b: Dim) -> Dim | None:
    """The q with a == q * b, if there is an evident one."""
    if b == 0:
        return None
    if len(_terms(b)) > 1:
        (monomial, factor), *_ = _terms(b).items()
        guesses = (
            exact_quotient(_normal({m: f}), _normal({monomial: factor}))
            for m, f in _terms(a).items()
        )
        return next((q for q in guesses if q is not None and q * b == a), None)
    ((divisor, factor),) = _terms(b).items()
    terms: dict[Monomial, int] = {}
    for monomial, count in _terms(a).items():
        powers = Counter(dict(monomial))
        powers.subtract(dict(divisor))
        if count % factor or (count and min(powers.values(), default=0) < 0):
            return None
        terms[frozenset((+powers).items())] = count // factor
    return _normal(terms)


def floor_divide(a: Dim, b: int) -> Dim:
    """For b > 0."""
    whole = _normal({m: f // b for m, f in _terms(a).items() if not f % b or not m})
    rest = a - whole * b
    low, high = bounds(rest)
    return whole + atom("floordiv", (rest, b), (low // b, high // b))


def ceil_divide(a: Dim, b: int) -> Dim:
    return floor_divide(a + (b - 1), b)


def broadcast(a: Dim, b: Dim) -> Dim:
    """The length after broadcasting, in the runs where that succeeds."""
    if a == b or b == 1:
        return a
    if a == 1:
        return b
    if isinstance(a, int) or isinstance(b, int):
        if isinstance(a, int) and isinstance(b, int):
            raise ValueError(f"{a} and {b} do not broadcast")
        return a if isinstance(a, int) else b
    operands: set[Dim] = set()
    for dim in (a, b):
        inner = as_atom(dim)
        operands |= inner.key if inner and inner.kind == "broadcast" else {dim}
    kept = frozenset(d for d in operands if not any(_is_capped(d, other) for other in operands))
    return next(iter(kept)) if len(kept) == 1 else atom("broadcast", kept)


def _is_capped(dim: Dim, other: Dim) -> bool:
    """Whether dim is min(other, c) for a c above 1. It is then 1 only when `other` is."""
    inner = as_atom(dim)
    if not inner or inner.kind != "min" or other not in inner.key:
        return False
    return all(bounds(cap)[0] > 1 for cap in inner.key - {other})


def evaluate(dim: Dim, known: dict[Atom, int]) -> int | None:
    """Its value, given those of its leaves."""
    total = 0
    for monomial, factor in _terms(dim).items():
        for base, power in monomial:
            value = known.get(base) if base.kind in _LEAF_KINDS else _evaluate_atom(base, known)
            if value is None:
                return None
            factor *= value**power
        total += factor
    return total


def _evaluate_atom(base: Atom, known: dict[Atom, int]) -> int | None:
    operands = [value for d in base.key if (value := evaluate(d, known)) is not None]
    if len(operands) < len(base.key):
        return None
    return int(_OPERATIONS[base.kind](*operands))


_OPERATIONS: dict[str, Any] = {
    "min": min,
    "max": max,
    "floordiv": lambda a, b: a // b,
    "quotient": lambda a, b: math.trunc(a / b) if b else 0,
    "broadcast": lambda *lengths: next((n for n in lengths if n != 1), 1),
    "equal": lambda a, b: a == b,
    "less": lambda a, b: a < b,
    "select": lambda condition, a, b: a if condition else b,
}
ANY_INT64: Bounds = (-_INT64, _INT64 - 1)
