"""Applies one hand edit, or refuses it and leaves the model as it was."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from foldlight_passes.data import hand_edits as kinds
from foldlight_passes.data.hand_edits import EditKind, find_edit
from foldlight_passes.data.steps import Effect, HandEdit
from foldlight_passes.hand_edits import attributes, cuts, labels, stored_types, text, wiring
from foldlight_passes.hand_edits.harm import Faults
from foldlight_passes.hand_edits.open_dim import open_dims
from foldlight_passes.hand_edits.opset import raise_opset
from foldlight_passes.hand_edits.precision import lower_precision
from foldlight_passes.hand_edits.surgery import Surgery, surgery
from foldlight_passes.rewrite.driver import Driver
from foldlight_passes.rewrite.edits import BrokenGraph
from foldlight_passes.rewrite.record import Record
from foldlight_passes.shapes.fact import Fact
from foldlight_passes.support.errors import FoldlightError
from foldlight_passes.support.wording import listing

_OF_ONE_VALUE = {
    kinds.RENAME: labels.rename,
    kinds.RENAME_NODE: labels.rename_node,
    kinds.RENAME_SYMBOL: labels.rename_symbol,
    kinds.CONNECT: wiring.connect,
    kinds.SET: attributes.set_attribute,
}
_OF_SEVERAL_VALUES = {
    kinds.ADD_OUTPUT: cuts.add_outputs,
    kinds.DROP_OUTPUT: cuts.drop_outputs,
    kinds.START_AT: cuts.start_at,
    kinds.END_AT: cuts.end_at,
    kinds.DELETE: cuts.delete,
    kinds.BYPASS: wiring.bypass,
    kinds.METADATA: labels.set_metadata,
}
# These cannot make a node fail.
_HARMLESS = (kinds.RENAME, kinds.RENAME_NODE, kinds.RENAME_SYMBOL, kinds.METADATA)
_NEED_A_SOUND_MODEL = (kinds.OPEN_DIM, kinds.OPSET, kinds.FP16, kinds.INT8)


def apply_edit(driver: Driver, step: HandEdit, thorough: bool = True) -> Record:
    """Raises FoldlightError if the edit is not possible, or would break the model.

    Only a `thorough` test asks onnx's checker, and loads the result in onnxruntime.
    """
    kind = find_edit(step.name)
    _require_values(kind, step)
    fatal = [problem for problem in driver.model.problems if problem.fatal]
    if fatal and kind in _NEED_A_SOUND_MODEL:
        raise FoldlightError(fatal[0].message)
    faults = None if kind in _HARMLESS else Faults(driver)
    before = stored_types.facts_of_all(driver.analysis) if kind.effect is Effect.MEANING else None
    outputs = {value.name: driver.analysis[value] for value in driver.model.graph.outputs}
    try:
        with surgery(driver.analysis, step.name) as work:
            if kind is kinds.CONSTANT:
                step, summary = wiring.set_constant(work, step)
            else:
                summary = _carry_out(work, kind, step, driver.poll)
            if faults:
                faults.require_no_bad_node(work, checks_all=kind is kinds.OPSET)
                stored_types.correct_element_types(work)
            if before is not None:
                stored_types.correct_shapes(work, before)
            if before is not None and kind is not kinds.OPEN_DIM:
                summary += _changed_outputs(work, outputs)
            if faults and thorough:
                faults.require_valid_model(work)
    except BrokenGraph as error:
        raise refusal(str(error)) from None
    return work.record(step, summary)


def _changed_outputs(work: Surgery, before: Mapping[str, Fact]) -> str:
    changes = []
    for value in work.model.graph.outputs:
        old = before.get(value.name)
        new = work.facts[value]
        if old and old.shape is not None and new.shape is not None and str(old) != str(new):
            changes.append(f"{value} is now {new}, and was {old}")
    return f" The output {listing(changes, 3)}." if changes else ""


def refusal(reason: str) -> FoldlightError:
    return FoldlightError(f"Not changed: {reason.rstrip('. ')}.")


def _require_values(kind: EditKind, step: HandEdit) -> None:
    takes_several = kind.gathers or kind is kinds.REPLACE or kind.effect is Effect.PRECISION
    if kind.value_form and not step.values:
        raise FoldlightError(f"The edit {kind.name} needs a value of the form {kind.value_form}.")
    if len(step.values) > 1 and not takes_several:
        raise FoldlightError(f"The edit {kind.name} takes one value of the form {kind.value_form}.")


def _carry_out(work: Surgery, kind: EditKind, step: HandEdit, poll: Callable[[], None]) -> str:
    values = step.values
    if kind in _OF_ONE_VALUE:
        return _OF_ONE_VALUE[kind](work, values[0])
    if kind in _OF_SEVERAL_VALUES:
        return _OF_SEVERAL_VALUES[kind](work, values)
    if kind is kinds.REPLACE:
        return text.replace_by_text(work, values[0], values[1:])
    if kind is kinds.OPEN_DIM:
        return open_dims(work, values, poll)
    if kind is kinds.OPSET:
        return raise_opset(work, values[0], poll)
    return lower_precision(work, step, poll)
