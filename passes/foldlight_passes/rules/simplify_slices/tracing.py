"""A rule that follows the result of a Slice or Split back to where its elements came from."""

from __future__ import annotations

from foldlight_passes.data.causes import Cause
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.rule import NO_MATCH, Outcome, Refusal, producer, replace, rule
from foldlight_passes.rules.helpers.counting import cheapest, gain
from foldlight_passes.rules.helpers.pieces import trace


@rule("Slice", "Split")
def trace_to_source(node: Node, facts: Facts) -> Outcome:
    """A result of a Slice or Split that is a piece of an earlier tensor is taken from that tensor.

    The piece is followed back through Transpose, Concat, Slice and Split. So a Split at the
    boundaries of a Concat gives back the Concat's inputs, and a Slice of a Slice is one Slice. The
    rule applies only if fewer nodes are left.
    """
    inner = producer(node.operand(), "Concat", "Slice", "Split", "Transpose", "Identity")
    if inner is None:
        return NO_MATCH
    replacements: list[Value | None] = []
    for value in node.outputs:
        if value is None or not value.uses:
            replacements.append(None)
        elif best := cheapest(node, _ways_to_take(value, node.opset, facts)):
            replacements.append(best)
        else:
            reason = f"it is not known which elements {value} holds"
            return Refusal(Cause.SYMBOLIC_DIM, reason, [value])
    if gain([node], [value for value in replacements if value]) <= 0:
        reason = f"taking its result from before {inner} would not leave fewer nodes"
        return Refusal(Cause.NO_GAIN, reason, [inner])
    summary = f"Traced {node} back through {inner}: its elements are now taken from before that."
    return replace(node, replacements, summary, [inner])


def _ways_to_take(value: Value, opset: int, facts: Facts) -> list[Value]:
    """Build the value from each tensor that it is a piece of, the earliest one first."""
    ways = []
    for piece in reversed(list(trace(value, facts))):
        if way := piece.realize(facts, opset):
            ways.append(way)
    return ways
