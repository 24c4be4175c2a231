"""The last guard: no valid model is saved as an invalid one."""

from __future__ import annotations

from bisect import bisect_left
from typing import NamedTuple

from foldlight_passes.data.steps import ApplyRule
from foldlight_passes.rewrite.driver import Driver
from foldlight_passes.steps.history import History
from foldlight_passes.support.errors import FoldlightError
from foldlight_passes.support.wording import shorten


class InvalidStep(NamedTuple):
    """A step before which the model passed a test of validity, and after which it does not."""

    position: int  # of the history, just after it
    complaint: str


def _faults_at(driver: Driver, history: History, position: int) -> dict[str, str]:
    here = history.position
    with driver.trial():
        try:
            history.jump(position)
            return driver.validity_faults()
        finally:
            history.jump(here)


def first_invalid_step(driver: Driver, history: History, start: int = 0) -> InvalidStep | None:
    """Bisect the history. None if the model now passes every test that it passed at `start`."""
    end = history.position
    state = history.state
    if state is None or end == start or state.is_valid:
        return None
    faults = driver.validity_faults()
    if not faults:
        state.is_valid = True
        return None
    failed_before = _faults_at(driver, history, start)
    test = next((name for name in faults if name not in failed_before), None)
    if test is None:
        return None

    def fails(position: int) -> bool:
        return test in _faults_at(driver, history, position)

    position = bisect_left(range(end), True, lo=start + 1, key=fails)
    return InvalidStep(position, shorten(faults[test], 240).rstrip(". "))


def require_valid_result(driver: Driver, history: History) -> None:
    """Raise, and name the first bad step, if the model fails a test that the original passes."""
    invalid = first_invalid_step(driver, history)
    if invalid is None:
        return
    record = history.records[invalid.position - 1]
    if isinstance(record.step, ApplyRule):
        advice = f"Undo it, or switch the rule off with --disable {record.step.rule}."
    else:
        advice = "If the fault is in a branch that no longer runs, all the passes will remove it."
    raise FoldlightError(
        f"Nothing was written: the result is not a valid model, though the original is "
        f"({invalid.complaint}). The first bad step is {invalid.position:,}, {record.step.name}: "
        f"{record.summary} {advice}"
    )
