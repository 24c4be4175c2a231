"""The last guard: no valid model is saved as an invalid one."""

from __future__ import annotations

from bisect import bisect_left

from foldlight_passes.errors import FoldlightError
from foldlight_passes.model import validity
from foldlight_passes.rewrite.driver import Driver
from foldlight_passes.rewrite.history import History
from foldlight_passes.text import shorten


def faults_at(driver: Driver, history: History, position: int) -> dict[str, str]:
    """What `validity.faults` finds at another position of the history."""
    here = history.position
    with driver.trial():
        try:
            history.jump(position)
            return validity.faults(driver.analysis)
        finally:
            history.jump(here)


def require_valid_result(driver: Driver, history: History) -> None:
    """Raise, and name the first bad step, if the model fails a test that the original passes."""
    end = history.position
    found = validity.faults(driver.analysis) if end else {}
    if not found:
        return
    excused = faults_at(driver, history, 0)
    test = next((name for name in found if name not in excused), None)
    if test is None:
        return

    def fails(position: int) -> bool:
        return test in faults_at(driver, history, position)

    position = bisect_left(range(end), True, lo=1, key=fails)
    record = history.records[position - 1]
    if "rule" in record.recipe:
        step = record.recipe["rule"]
        advice = f"Undo it, or switch the rule off with --disable {step}."
    else:
        step = record.recipe["set"]
        advice = "If the fault is in a branch that no longer runs, all the passes will remove it."
    raise FoldlightError(
        f"Nothing was written: the result is not a valid model, though the original is "
        f"({shorten(found[test], 240).rstrip('. ')}). The first bad step is {position:,}, {step}: "
        f"{record.summary} {advice}"
    )
