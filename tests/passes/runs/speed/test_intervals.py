"""The statistics, on times that are made up: no test here reads a clock."""

import numpy as np
import pytest

from foldlight_passes.data.speed import FASTER, NO_DIFFERENCE, SLOWER, Benchmark, Ratio, Speed
from foldlight_passes.runs.speed import budget
from foldlight_passes.runs.speed.intervals import ratio_to_first


def blocks(rng, ratio, count=10):
    """Each block has a speed of its own for each model, and some runs are held up."""
    made = []
    for _ in range(count):
        times = rng.lognormal(0, 0.05, (20, 2)) * rng.lognormal(0, 0.03, 2) * [1, ratio]
        made.append(np.where(rng.random(times.shape) < 0.1, 5 * times, times).tolist())
    return made


@pytest.mark.parametrize("count", [4, 10])
def test_the_interval_holds_the_true_ratio_19_times_in_20(count):
    rng = np.random.default_rng(0)
    found = [ratio_to_first(blocks(rng, 0.9, count), 1) for _ in range(400)]
    assert 0.94 <= np.mean([ratio.low < 0.9 < ratio.high for ratio in found]) < 0.995


@pytest.mark.parametrize(("ratio", "verdict"), [(0.85, FASTER), (1, NO_DIFFERENCE), (1.2, SLOWER)])
def test_verdicts(ratio, verdict):
    assert ratio_to_first(blocks(np.random.default_rng(1), ratio), 1).verdict == verdict


def test_headlines_name_the_factor_above_one():
    assert Ratio(0.8, 0.7, 0.9).headline == "1.25× faster"
    assert Ratio(0.8, 0.7, 0.9).inverted().headline == "1.25× slower"
    assert Ratio(0.8, 0.6, 1.1).headline == "no measurable difference"


@pytest.mark.parametrize(
    ("ratio", "lost", "words"),
    [
        (Ratio(1, 0.98, 1.02), 0.01, ""),
        (Ratio(1, 0.8, 1.2), 0.4, "too busy to tell: other programs took 40%"),
        (Ratio(0.5, 0.4, 0.6), 0.4, "the times are too long"),
        (Ratio(1, 0.8, 1.2), 0.01, "varied too much"),
    ],
)
def test_a_busy_machine_is_told_from_noisy_times(ratio, lost, words):
    caveat = Benchmark(None, (Speed("a", 1, Ratio()), Speed("b", 1, ratio)), 10, lost).caveat
    assert words in caveat and bool(words) == bool(caveat)


def test_the_budget_keeps_time_for_the_confirmation(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(budget.time, "monotonic", lambda: now[0])
    allowance = budget.Budget(120)
    allowance.note_candidate(5)
    while allowance.allows_trial():
        now[0] += 10
    assert now[0] == 80
