"""What counts as the same result."""

import numpy as np
import pytest

from foldlight_passes.runs.compare import Tolerance, difference

NAN, INF = np.nan, np.inf
LOWEST = np.finfo(np.float32).min


def verdict(before, after, dtype=np.float32):
    return difference("y", np.array(before, dtype), np.array(after, dtype)).verdict


@pytest.mark.parametrize("outlier", [-1e4, -1e9, LOWEST, -INF])
@pytest.mark.parametrize("count", [1, 10, 1000])
@pytest.mark.parametrize("scale", [1e-6, 1, 10])
def test_outliers_do_not_set_the_scale(outlier, count, scale):
    ordinary = scale * np.random.default_rng(0).normal(size=10)
    mask = [outlier] * count
    assert verdict([*ordinary, *mask], [*(ordinary + scale / 200), *mask]) == "different"
    assert verdict([*ordinary, *mask], [*(ordinary + scale / 1e6), *mask]) == "within rounding"


def test_a_heavy_tail_does_not_set_the_scale():
    tail = np.exp(np.linspace(-12, 12, 101))
    assert verdict(tail, tail + 0.01) == "different"
    assert difference("y", tail, tail + 0.01, Tolerance.LENIENT).verdict == "different"


def test_the_zeros_of_a_mask_are_not_judged_by_its_holes():
    assert verdict([0, -1e9, -1e9], [1, -1e9, -1e9]) == "different"


def test_half_floats_beside_a_mask():
    assert verdict([1, -65504, -65504], [1.1, -65504, -65504], np.float16) == "different"
    assert verdict([1, -65504, -65504], [1.001, -65504, -65504], np.float16) == "within rounding"


@pytest.mark.parametrize("scale", [1e-5, 1, 1e6])
def test_cancellation_near_zero_is_rounding(scale):
    rng = np.random.default_rng(0)
    values = scale * rng.normal(size=100_000)
    assert verdict(values, values + 1e-6 * scale * rng.normal(size=100_000)) == "within rounding"


def test_the_last_bits_of_a_saturated_sigmoid_are_rounding():
    assert verdict([6e-8] * 99 + [1], [1.2e-7] * 99 + [1]) == "within rounding"


@pytest.mark.parametrize(
    ("values", "note"),
    [
        ([], "empty"),
        ([NAN, NAN], "all NaN"),
        ([INF, -INF], "all infinite"),
        ([INF, NAN], "all infinite or NaN"),
        ([NAN] * 9 + [1], "mostly NaN"),
    ],
)
def test_what_shows_nothing_is_not_checked(values, note):
    found = difference("y", np.float32(values), np.float32(values))
    assert (found.verdict, found.note) == ("not checked", note)


def test_the_few_numbers_among_nans_can_still_differ():
    assert verdict([NAN] * 9 + [1], [NAN] * 9 + [2]) == "different"


@pytest.mark.parametrize(
    ("before", "after", "gap"),
    [(2**60, 2**60 + 1, 1), ([3, -(2**62)], [3, -(2**62) - 2], 2), (-5, 5, 10)],
)
def test_integers_differ_by_their_exact_gap(before, after, gap):
    found = difference("y", np.array(before), np.array(after))
    assert (found.verdict, found.absolute) == ("different", gap)
