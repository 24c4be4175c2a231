"""Whether fixing lengths or inputs would leave a model that a runtime refuses to load."""

from __future__ import annotations

from collections.abc import Sequence

from foldlight_passes.data.options import find_option
from foldlight_passes.data.steps import SetOption
from foldlight_passes.rewrite.driver import Driver
from foldlight_passes.rules import FOLD, INLINE_FUNCTIONS, INLINE_IFS
from foldlight_passes.steps.options import apply_option


def fault_after(steps: Sequence[SetOption], driver: Driver) -> str:
    """Say what would be wrong with the model once all these are applied; empty if nothing new is.

    A fault in a branch that they rule out does not count, since the passes then remove it.
    """
    if not any(find_option(step.name).narrows_inputs for step in steps):
        return ""
    with driver.trial() as records:
        for step in steps:
            records.append(apply_option(driver.model, step))
        faults = driver.validity_faults()
        if faults:
            passes = [INLINE_FUNCTIONS, FOLD, INLINE_IFS]
            records.extend(driver.settle(passes))
            faults = driver.validity_faults()
    if not faults:
        return ""
    failed_before = driver.validity_faults()
    return next((fault for test, fault in faults.items() if test not in failed_before), "")
