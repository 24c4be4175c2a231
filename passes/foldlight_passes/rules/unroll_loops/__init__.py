"""Replaces a Loop or Scan by copies of its body, for runtimes that have no loops.

It runs only when it is asked for, as in `--passes unroll-loops,all`.
"""

from __future__ import annotations

from foldlight_passes.data.causes import Cause
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.model.tensor import BOOL, INT64
from foldlight_passes.rewrite.build import constant, op
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.rule import Outcome, Refusal, rule
from foldlight_passes.rules.unroll_loops import iterations
from foldlight_passes.rules.unroll_loops.copies import Unrolling, cannot_unroll


@rule("Loop")
def unroll_loop(node: Node, facts: Facts) -> Outcome:
    """A Loop that runs a known number of times, at most 64, becomes as many copies of its body.

    Each copy reads the results of the one before, and the scan outputs are joined by a Concat. The
    number is the trip count, unless a condition that follows from constants ends the loop sooner.
    """
    count = iterations.of_loop(node, facts)
    if isinstance(count, Refusal):
        return count
    if refusal := cannot_unroll(node, count, facts):
        return refusal
    counter, flag, *_ = node.bodies[0].inputs
    unrolling = Unrolling(node)
    condition = constant(iterations.as_declared(flag, True), BOOL)
    carried = [node.operand(slot) for slot in range(2, len(node.inputs))]
    rows: list[list[Value]] = []  # the scan outputs of each iteration
    for index in range(count):
        number = constant(iterations.as_declared(counter, index), INT64)
        condition, *results = unrolling.iterate([number, condition, *carried])
        rows.append(results[len(carried) :])
        carried = results[: len(carried)]

    if not count and any(value and value.uses for value in node.outputs[len(carried) :]):
        reason = "it never runs, and runtimes differ on the shape of its scan outputs then"
        return Refusal(Cause.EVALUATORS_DISAGREE, reason)
    stacks = [unrolling.stacked(column, axis=0) for column in zip(*rows, strict=True)]
    return unrolling.rewrite([*carried, *stacks])


@rule("Scan")
def unroll_scan(node: Node, facts: Facts) -> Outcome:
    """A Scan along an axis of a fixed length, at most 64, becomes as many copies of its body.

    A Gather takes each copy's item from the scanned inputs, and a Concat joins the scan outputs.
    """
    count = iterations.of_scan(node, facts)
    if isinstance(count, Refusal):
        return count
    if refusal := cannot_unroll(node, count, facts):
        return refusal
    unrolling = Unrolling(node)
    scanned = iterations.scanned_inputs(node)
    states = node.operands[: len(node.operands) - len(scanned)]
    rows: list[list[Value]] = []
    for index in range(count):
        items = []
        for value, axis, is_backwards in scanned:
            position = count - 1 - index if is_backwards else index
            items.append(op.Gather(value, constant(position, INT64), axis=axis))
        results = unrolling.iterate([*states, *items])
        rows.append(results[len(states) :])
        states = results[: len(states)]

    stacks = []
    for slot, column in enumerate(zip(*rows, strict=True)):
        is_backwards = bool(iterations.listed(node, "scan_output_directions", slot))
        axis = iterations.listed(node, "scan_output_axes", slot)
        stacks.append(unrolling.stacked(column[::-1] if is_backwards else column, axis))
    return unrolling.rewrite([*states, *stacks])
