"""The last guard: no valid model is saved as an invalid one."""

from __future__ import annotations

from bisect import bisect_left
from typing import NamedTuple

from foldlight_passes.rewrite.driver import Driver
from foldlight_passes.steps.history import History
from foldlight_passes.support.errors import FoldlightError
from foldlight_passes.support.wording import shorten


class BadStep(NamedTuple):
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


def first_bad_step(driver: Driver, history: History, start: int = 0) -> BadStep | None:
    """None if the model now passes every test that it passed at the position `start`."""
    end, state = history.position, history.state
    if state is None or end == start or state.is_valid:
        return None
    found = driver.validity_faults()
    state.is_valid = not found
    excused = _faults_at(driver, history, start) if found else {}
    test = next((name for name in found if name not in excused), None)
    if test is None:
        return None

    def fails(position: int) -> bool:
        return test in _faults_at(driver, history, position)

    position = bisect_left(range(end), True, lo=start + 1, key=fails)
    return BadStep(position, shorten(found[test], 240).rstrip(". "))


def require_valid_result(driver: Driver, history: History) -> None:
    """Raise, and name the first bad step, if the model fails a test that the original passes."""
    bad = first_bad_step(driver, history)
    if bad is None:
        return
    record = history.records[bad.position - 1]
    if "rule" in record.recipe:
        step = record.recipe["rule"]
        advice = f"Undo it, or switch the rule off with --disable {step}."
    else:
        step = record.recipe["set"]
        advice = "If the fault is in a branch that no longer runs, all the passes will remove it."
    raise FoldlightError(
        f"Nothing was written: the result is not a valid model, though the original is "
        f"({bad.complaint}). The first bad step is {bad.position:,}, {step}: "
        f"{record.summary} {advice}"
    )
