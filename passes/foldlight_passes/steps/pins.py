"""Whether fixing lengths or inputs would leave a model that a runtime refuses to load."""

from __future__ import annotations

from collections.abc import Sequence

from foldlight_passes.data.reports import Setting
from foldlight_passes.rewrite.driver import Driver
from foldlight_passes.rules import FOLD, INLINE_FUNCTIONS, INLINE_IFS
from foldlight_passes.steps.options import apply_setting

_FIXING = ("pin", "bind", "freeze-initializers")


def fault_after(settings: Sequence[Setting], driver: Driver) -> str:
    """What would be wrong with the model once all these are applied; empty if nothing new is.

    A fault in a branch that they rule out does not count, since the passes then remove it.
    """
    if not any(setting.name in _FIXING for setting in settings):
        return ""
    with driver.trial() as records:
        for setting in settings:
            records.append(apply_setting(driver, setting))
        found = driver.validity_faults()
        if found:
            passes = [INLINE_FUNCTIONS, FOLD, INLINE_IFS]
            records.extend(record for _, record in driver.settle(passes))
            found = driver.validity_faults()
    excused = driver.validity_faults() if found else {}
    return next((fault for test, fault in found.items() if test not in excused), "")
