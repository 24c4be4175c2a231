"""Finds out how often a Loop or Scan runs."""

from __future__ import annotations

from itertools import count
from typing import NamedTuple

import numpy as np

from foldlight_passes.data.causes import Cause
from foldlight_passes.model.graph import Graph, Node, Value
from foldlight_passes.model.tensor import BOOL, INT64, Array
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.rule import Refusal
from foldlight_passes.shapes.arguments import axis_in
from foldlight_passes.shapes.control_flow import is_well_formed_loop
from foldlight_passes.shapes.fact import Fact
from foldlight_passes.shapes.type_protos import declared

MOST_ITERATIONS = 64
_SCAN_HAS_NO_BATCH_SINCE = 9  # the opset

_TOO_OFTEN = Refusal(Cause.TOO_LARGE, f"it runs more than {MOST_ITERATIONS} times")


def of_loop(loop: Node, facts: Facts) -> int | Refusal:
    """Count the iterations by following what is known of the body's values through each."""
    if len(loop.bodies) != 1 or not is_well_formed_loop(loop, loop.bodies[0]):
        return Refusal(
            Cause.MISMATCH, "its body does not take and return the values that it carries"
        )
    body = loop.bodies[0]
    limit = loop.input(0)
    first_condition = loop.input(1)
    for value, meaning in ((limit, "trip count"), (first_condition, "condition")):
        if value and not facts[value].ints:
            return Refusal(Cause.NOT_CONSTANT, f"its {meaning} {value} is not a constant", [value])
    (most,) = facts[limit].ints or (None,)
    (goes_on,) = facts[first_condition].ints or (1,)

    condition = Fact(BOOL, as_declared(body.inputs[1], True).shape, (goes_on,))
    carried = [facts[value] for value in loop.inputs[2:]]
    for index in count():
        if most is not None and index >= most:
            return index
        if not condition.ints:
            reason = f"it is not known whether {body.outputs[0]} lets it go on"
            return Refusal(Cause.NOT_CONSTANT, reason, [body.outputs[0]])
        if condition.ints == (0,):
            return index if first_condition else _disputed_end(body)
        if index == MOST_ITERATIONS:
            break
        counter = Fact(INT64, as_declared(body.inputs[0], index).shape, (index,))
        condition, *results = _one_iteration(body, [counter, condition, *carried], facts)
        carried = results[: len(carried)]
    return _TOO_OFTEN


def _disputed_end(body: Graph) -> Refusal:
    reason = (
        f"it has no condition, so the standard ignores that {body.outputs[0]} turns false, but "
        "onnxruntime stops there"
    )
    return Refusal(Cause.EVALUATORS_DISAGREE, reason, [body.outputs[0]])


def _one_iteration(body: Graph, inputs: list[Fact], facts: Facts) -> list[Fact]:
    """Give the numbers that are known of the body's outputs, if its inputs are as given."""
    known = dict(zip(body.inputs, inputs, strict=True))

    def fact_of(value: Value) -> Fact:
        return known[value] if value in known else facts[value]

    for node in body.ordered():
        given = {value: fact_of(value) for value in node.needs()}
        known.update(zip(node.results, facts.analysis.predict(node, given), strict=True))
    # An unknown is named for its value, and may be another number in the next iteration.
    results = map(fact_of, body.outputs)
    return [Fact(fact.dtype, fact.static_shape, fact.ints) for fact in results]


def as_declared(value: Value, number: int) -> Array:
    """Write a Loop's counter or condition as onnxruntime does: as a vector if the body says so."""
    return np.array([number] if declared(value).shape else number)


class Scanned(NamedTuple):
    """An input that a Scan takes one item from in each iteration."""

    value: Value
    axis: int
    is_backwards: bool


def listed(scan: Node, attribute: str, slot: int) -> int:
    """Read the axis or the direction of one scanned input or output. Both are 0 by default."""
    numbers = scan.attr(attribute)
    return int(numbers[slot]) if numbers else 0


def scanned_inputs(scan: Node) -> list[Scanned]:
    scanned = []
    for slot, value in enumerate(scan.operands[-scan.attr("num_scan_inputs") :]):
        axis = listed(scan, "scan_input_axes", slot)
        scanned.append(Scanned(value, axis, bool(listed(scan, "scan_input_directions", slot))))
    return scanned


def of_scan(scan: Node, facts: Facts) -> int | Refusal:
    """All scanned inputs have the same length, so one that is known is enough."""
    if scan.opset < _SCAN_HAS_NO_BATCH_SINCE:
        reason = f"before opset {_SCAN_HAS_NO_BATCH_SINCE}, a Scan also runs over a batch"
        return Refusal(Cause.OPSET, reason)
    if len(scan.bodies) != 1 or len(scan.bodies[0].inputs) != len(scan.operands):
        return Refusal(Cause.MISMATCH, "its body does not have an input for each of its own")
    scanned = scanned_inputs(scan)
    for value, axis, _ in scanned:
        shape = facts[value].shape
        length = shape[axis_in(axis, len(shape))] if shape else None
        if length == 0:
            reason = "it never runs, and runtimes differ on the shape of its scan outputs then"
            return Refusal(Cause.EVALUATORS_DISAGREE, reason)
        if isinstance(length, int):
            return length if length <= MOST_ITERATIONS else _TOO_OFTEN
    value, axis, _ = scanned[0]
    return Refusal(
        Cause.SYMBOLIC_DIM, f"the length of {value} on axis {axis} is not fixed", [value]
    )
