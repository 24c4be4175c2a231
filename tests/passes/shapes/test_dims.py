"""Symbolic integers, held against Python's own after their symbols are given lengths."""

import math
import operator
from contextlib import suppress
from itertools import product

import pytest
from hypothesis import given

from foldlight_passes.shapes import dims
from foldlight_passes.shapes.dims import AtomKind, atom, floor_divide
from tests.seeds import seeds

N = dims.symbol("n")
M = dims.symbol("m")
E = atom(AtomKind.ELEMENT, "e", (-3, 4))  # unlike a length, it may be negative
RUNS = [
    {"n": n, "m": m, "e": e}
    for n, m, e in product([0, 1, 2, 7, dims.LONGEST], [0, 1, 3, dims.LONGEST], [-3, 0, 4])
]
OPERATIONS = [  # each with what Python does
    (operator.add, operator.add),
    (operator.sub, operator.sub),
    (operator.mul, operator.mul),
    (dims.minimum, min),
    (dims.maximum, max),
]
DIVISIONS = [(floor_divide, operator.floordiv), (dims.ceil_divide, lambda a, b: -(-a // b))]
ATOMS = {
    AtomKind.MIN: min,
    AtomKind.MAX: max,
    AtomKind.FLOORDIV: operator.floordiv,
    AtomKind.BROADCAST: lambda *lengths: next((length for length in lengths if length != 1), 1),
}


def value(dim, run):
    if isinstance(dim, int):
        return dim
    return sum(
        factor * math.prod(atom_value(base, run) ** power for base, power in monomial)
        for monomial, factor in dim.terms.items()
    )


def atom_value(base, run):
    if base.kind in (AtomKind.SYMBOL, AtomKind.ELEMENT):
        return run[base.key]
    return ATOMS[base.kind](*(value(operand, run) for operand in base.key))


def values(dim):
    return [value(dim, run) for run in RUNS]


def expressions(rng, count=10):
    """Random ones, built from each other. Each comes with Python's result for every run."""
    numbers = [rng.randint(-4, -1), rng.randint(0, 1), rng.randint(2, 6)]
    found = [(dim, values(dim)) for dim in (N, M, E, *numbers)]
    for _ in range(count):
        (a, lefts), (b, rights) = rng.choices(found, k=2)
        symbolic, plain = rng.choice(OPERATIONS + DIVISIONS)
        if (symbolic, plain) in DIVISIONS:
            b = rng.randint(1, 5)
            rights = values(b)
        with suppress(dims.TooComplex):
            found.append((symbolic(a, b), list(map(plain, lefts, rights))))
    return found


def polynomial(rng):
    """Of two terms, so that no product of three is too complex."""
    first, second = (dims.product(rng.choices([N, M, E], k=rng.randint(0, 2))) for _ in range(2))
    return rng.randint(-3, 3) * first + rng.randint(-3, 3) * second


@given(seeds)
def test_arithmetic_agrees_with_python(rng):
    for dim, expected in expressions(rng, count=25):
        assert values(dim) == expected, dim


@given(seeds)
def test_bounds_hold(rng):
    for dim, expected in expressions(rng, count=25):
        low, high = dims.bounds(dim)
        assert low <= min(expected) and max(expected) <= high, dim


@given(seeds)
def test_a_comparison_that_is_certain_is_true(rng):
    for (a, lefts), (b, rights) in product(expressions(rng), repeat=2):
        with suppress(dims.TooComplex):
            if dims.at_most(a, b):
                assert all(map(operator.le, lefts, rights)), (a, b)
        if a == b:
            assert (lefts, hash(a)) == (rights, hash(b)), (a, b)


@given(seeds)
def test_evident_comparisons_are_certain(rng):
    a, b = polynomial(rng), polynomial(rng)
    assert dims.at_most(a, a + N)
    assert dims.at_most(dims.minimum(a, b), a)
    assert dims.at_most(b, dims.maximum(a, b))


@given(seeds)
def test_equal_polynomials_are_equal_and_hash_alike(rng):
    a, b, c = polynomial(rng), polynomial(rng), polynomial(rng)
    for left, right in [
        (a + b, b + a),
        (a * b, b * a),
        ((a * b) * c, a * (b * c)),
        (a * (b + c), a * b + a * c),
        ((a + b) * (a - b), a * a - b * b),
        (a + 5 - a, 5),
        (floor_divide(3 * a + 2, 3), a),
        (dims.minimum(a, b), dims.minimum(b, a)),
    ]:
        assert (left, hash(left)) == (right, hash(right))
    assert a + 1 != a


@given(seeds)
def test_an_exact_quotient_leaves_no_remainder(rng):
    a, b = polynomial(rng), polynomial(rng)
    for dividend in (a, a * b, a * b + 1):
        quotient = dims.exact_quotient(dividend, b)
        if quotient is not None:
            assert list(map(operator.mul, values(quotient), values(b))) == values(dividend)
    assert dims.exact_quotient(a * 2 * N, 2 * N) == a


@given(seeds)
def test_a_broadcast_length_is_right_in_every_run_that_succeeds(rng):
    capped = [dims.minimum(N, cap) for cap in (1, 2, 7, M)]
    lengths = rng.choices([1, 2, N, M, N + 1, floor_divide(N, 2), *capped], k=3)
    result = dims.broadcast(dims.broadcast(lengths[0], lengths[1]), lengths[2])
    for run in RUNS:
        others = {value(length, run) for length in lengths} - {1}
        if len(others) <= 1:
            assert value(result, run) == max(others, default=1), (lengths, run)


@pytest.mark.parametrize(
    ("dim", "text"),
    [
        (floor_divide(N, 2), "n//2"),
        (2 * floor_divide(N, 2), "2*(n//2)"),
        (-floor_divide(N, 2), "-(n//2)"),
        (floor_divide(N + 1, 2), "(n+1)//2"),
    ],
)
def test_a_printed_size_reads_as_python_would_read_it(dim, text):
    assert str(dim) == text
