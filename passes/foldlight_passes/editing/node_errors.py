"""Measures the error that each node adds by itself in a lower precision."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from foldlight_passes.data.hand_edits import INT8
from foldlight_passes.data.precision import OVERFLOW
from foldlight_passes.hand_edits.precision import float16, int8
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.model.tensor import Array, Tensor
from foldlight_passes.ort.exports import Tap
from foldlight_passes.ort.failures import EvaluationFailed
from foldlight_passes.ort.packed import Feeds
from foldlight_passes.runs.checks.bisection import TAPS_AT_ONCE
from foldlight_passes.runs.checks.precision import relative_error
from foldlight_passes.runs.dependence import random_values
from foldlight_passes.runs.sessions import Subject


def peaks(subject: Subject, values: Sequence[Value], feeds: Sequence[Feeds]) -> dict[Value, float]:
    """Give the largest magnitude that each value takes in these runs."""
    taps = [Tap(value, value.graph, only_peak=True) for value in values]
    taps = [tap for tap in taps if tap.is_possible]
    found = dict.fromkeys((tap.value for tap in taps), 0.0)
    for run in subject.tapped(feeds, taps):
        for tap, held in zip(taps, run, strict=True):
            found[tap.value] = max(found[tap.value], float(np.fmax.reduce(held, None, initial=0)))
    return found


def node_errors(
    subject: Subject, precision: str, nodes: Sequence[Node], feeds: Sequence[Feeds]
) -> dict[Node, float]:
    """Compute each node again from its true inputs, so that no error of another is passed on.

    Nodes in the body of a loop are left out, since their inputs differ in each iteration.
    """
    stepper = subject.stepper
    random = random_values(stepper.facts)
    measurable = [node for node in nodes if _is_measurable(node, subject, random)]
    errors: dict[Node, float] = {}
    for start in range(0, len(measurable), TAPS_AT_ONCE):
        part = measurable[start : start + TAPS_AT_ONCE]
        values = (value for node in part for value in (*node.operands, *node.results))
        computed = [value for value in dict.fromkeys(values) if not value.tensor]
        runs = subject.tapped(feeds, [Tap.of(value) for value in computed])
        seen = [dict(zip(computed, run, strict=True)) for run in runs]
        for count, node in enumerate(part, start):
            stepper.monitor.poll()
            stepper.monitor.report(f"Measuring errors: {count:,} of {len(measurable):,} nodes")
            # A node of a branch that was not taken has an empty result.
            reached = [held for held in seen if held[node.output].size]
            measure = _in_int8 if precision == INT8.name else _in_float16
            if reached:
                errors[node] = measure(node, reached[0], subject)
    return errors


def _is_measurable(node: Node, subject: Subject, random: dict[Value, Node]) -> bool:
    facts = subject.stepper.facts
    tap = Tap.of(node.output)
    values = (*node.operands, *node.results)
    if not tap.is_possible or tap.is_stacked or random.get(node.output) is node:
        return False
    return all(facts[value].dtype and not facts[value].container for value in values)


def _in_int8(node: Node, held: dict[Value, Array], subject: Subject) -> float:
    operand = node.operand()
    data = operand.tensor.array() if operand.tensor else held[operand]
    matrix = int8.matrix_of(node)
    return relative_error(data @ matrix, int8.quantized_product(data, matrix))


def _in_float16(node: Node, held: dict[Value, Array], subject: Subject) -> float:
    stepper = subject.stepper
    facts = stepper.driver.analysis
    halves = {node.operand(slot) for slot in float16.half_inputs(node, facts)}
    data = {}
    for value in node.operands:
        tensor = value.tensor or Tensor.of(held[value])
        data[value] = Tensor.of(float16.rounded(tensor.array())) if value in halves else tensor
    try:
        results = stepper.driver.evaluator.evaluate(stepper.model, node, data, {})
    except EvaluationFailed:
        return OVERFLOW
    errors = [
        relative_error(held[value], float16.rounded(result.array()))
        for value, result in zip(node.results, results, strict=True)
        if isinstance(result, Tensor) and value in float16.half_results(node, facts)
    ]
    return max(errors, default=0.0)
