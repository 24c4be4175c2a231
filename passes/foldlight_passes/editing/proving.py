"""Runs a model after a hand edit, to find the faults that no shape shows."""

from __future__ import annotations

from foldlight_passes.data import hand_edits as kinds
from foldlight_passes.data.results import InputSpec
from foldlight_passes.data.steps import HandEdit
from foldlight_passes.editing.samples import prove_opening
from foldlight_passes.hand_edits.applying import refusal
from foldlight_passes.ort.failures import Crashed, RunFailed
from foldlight_passes.runs.baseline import NO_BASELINE, find_baseline
from foldlight_passes.runs.inputs.generating import CannotGenerate
from foldlight_passes.runs.sessions import Subject

# After these the model takes the same inputs, so those on which it ran must still do.
_MAY_FAIL_IN_A_RUN = (kinds.BYPASS, kinds.CONNECT, kinds.SET, kinds.CONSTANT, kinds.REPLACE)
_MOST_BYTES_RUN = 2**30  # a larger model is not copied and run after each small edit


def prove_last_edit(edited: Subject) -> None:
    """Raises FoldlightError if the last step has broken the model."""
    stepper = edited.stepper
    record = stepper.history.state
    if record is None or not isinstance(record.step, HandEdit):
        return
    kind = kinds.find_edit(record.step.name)
    if kind is kinds.OPEN_DIM:
        record.summary += f" {prove_opening(edited)}"
    elif kind in _MAY_FAIL_IN_A_RUN and stepper.model.constant_bytes <= _MOST_BYTES_RUN:
        _require_run(edited)


def _require_run(edited: Subject) -> None:
    stepper = edited.stepper
    before = edited.at(edited.position - 1)
    with stepper.visiting(before.position):
        if any(problem.fatal for problem in stepper.model.problems):
            return
    try:
        find_baseline(edited, InputSpec())
    except (CannotGenerate, Crashed):
        return
    except RunFailed as error:
        try:
            find_baseline(before, InputSpec())
        except NO_BASELINE:
            return  # it did not run here before either
        raise refusal(f"the model would no longer run. {error.complaint}") from error
