"""Whether fixing lengths or inputs would leave a model that a runtime refuses to load."""

from __future__ import annotations

from collections.abc import Sequence

from foldlight_passes.data.options import find_option
from foldlight_passes.data.steps import HandEdit, Request, SetOption
from foldlight_passes.rewrite.driver import Driver
from foldlight_passes.rules import FOLD, INLINE_FUNCTIONS, INLINE_IFS
from foldlight_passes.steps.options import apply_request
from foldlight_passes.support.errors import FoldlightError
from foldlight_passes.support.wording import shorten


def fault_after(steps: Sequence[Request], driver: Driver) -> str:
    """Say what would be wrong with the model once all these are applied; empty if nothing new is.

    A fault in a branch that they rule out does not count, since the passes then remove it.
    """
    if not any(
        isinstance(step, HandEdit) or find_option(step.name).narrows_inputs for step in steps
    ):
        return ""
    with driver.trial() as records:
        for step in steps:
            records.append(apply_request(driver, step))
        faults = driver.validity_faults()
        if faults:
            passes = [INLINE_FUNCTIONS, FOLD, INLINE_IFS]
            records.extend(driver.settle(passes))
            faults = driver.validity_faults()
    if not faults:
        return ""
    failed_before = driver.validity_faults()
    return next((fault for test, fault in faults.items() if test not in failed_before), "")


def require_loadable(steps: Sequence[SetOption], driver: Driver) -> None:
    if fault := fault_after(steps, driver):
        flags = shorten(" ".join(flag for step in steps for flag in step.flags), 120)
        raise FoldlightError(
            f"With {flags} the model would no longer load: {shorten(fault, 240).rstrip('. ')}. "
            "A runtime checks every branch, also one that never runs. If that node is in one, "
            "first bind or pin what decides the If."
        )
