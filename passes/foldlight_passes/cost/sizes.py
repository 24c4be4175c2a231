"""The sizes at which costs are counted: those that a run with the same inputs would have."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from foldlight_passes.data.results import InputSpec
from foldlight_passes.explain.control_inputs import is_control_input, likely_values
from foldlight_passes.model.graph import Value
from foldlight_passes.model.tensor import Array, Tensor, numpy_dtype
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.runs.baseline import once_open_dims
from foldlight_passes.runs.case_search import single_token
from foldlight_passes.runs.inputs.generating import shape_of
from foldlight_passes.runs.inputs.given import Lengths, fixed_lengths, read_given, usual_lengths
from foldlight_passes.runs.inputs.lengths import Solver
from foldlight_passes.shapes.drafts import Draft, complete
from foldlight_passes.shapes.fact import MAX_ELEMENTS, TRACKED, Fact, of_tensor
from foldlight_passes.shapes.inferrer import Known
from foldlight_passes.steps.stepper import Stepper
from foldlight_passes.support.errors import FoldlightError

_LONGEST = 2**31 - 1  # as shape inference assumes


class Sizes(NamedTuple):
    """What is assumed of the inputs."""

    lengths: Lengths
    controls: dict[str, float]  # the flags and numbers that steer the model
    facts: Known  # of the inputs, with numbers for all their lengths


def choose_sizes(stepper: Stepper, inputs: InputSpec) -> Sizes:
    """Settle what the user has left open, as the first attempt of a run does."""
    once_open = once_open_dims(stepper, inputs)
    facts = stepper.facts
    given = read_given(inputs, facts, once_open)
    controls = _controls(given.tensors, facts)
    fixed = single_token(controls, facts) | fixed_lengths(given, facts)
    for name, length in fixed.items():
        if length > _LONGEST:
            raise FoldlightError(f"The length of '{name}' can be at most {_LONGEST:,}.")
    lengths = usual_lengths(facts) | fixed
    if len(lengths) > len(fixed):
        lengths = Solver(facts, stepper.monitor.poll).solve(lengths, fixed, avoid={})
    known = {}
    for value in facts.model.graph.inputs:
        data = given.tensors.get(value.name)
        if data is None and value.name in controls:
            shape = facts[value].static_shape or ()
            data = np.full(shape, controls[value.name], numpy_dtype(facts[value].dtype))
        known[value] = _input_fact(value, data, facts, lengths)
    return Sizes(lengths, controls, known)


def _controls(given: dict[str, Array], facts: Facts) -> dict[str, float]:
    controls = {}
    for value in facts.model.graph.required_inputs:
        if facts[value].dtype not in TRACKED or not is_control_input(value, facts):
            continue
        if value.name in given:
            controls[value.name] = given[value.name].item()
        else:
            controls[value.name] = likely_values(value, facts)[0]
    return controls


def _input_fact(value: Value, data: Array | None, facts: Facts, lengths: Lengths) -> Fact:
    declared = facts[value]
    if data is not None and data.size <= MAX_ELEMENTS:
        return of_tensor(Tensor.of(data, declared.dtype))
    if data is not None:
        return Fact(declared.dtype, data.shape)
    if value.default:
        return of_tensor(value.default)
    if declared.shape is None:
        return declared
    return complete(Draft(declared.dtype, shape_of(value, facts, lengths)), value)
