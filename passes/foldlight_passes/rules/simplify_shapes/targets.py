"""Rules that turn a computed argument into a constant, so that the nodes which computed it go."""

from __future__ import annotations

from foldlight_passes.data.causes import Cause
from foldlight_passes.model.graph import Node
from foldlight_passes.rewrite import build
from foldlight_passes.rewrite.build import ints, op
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.rule import NO_MATCH, Outcome, Refusal, producer, replace, rule
from foldlight_passes.rewrite.sentences import built_for
from foldlight_passes.rules.helpers.pieces import constant_cut
from foldlight_passes.rules.helpers.reshaping import (
    INFERRED,
    TARGET_IS_INPUT_SINCE,
    constant_target,
    reshaped,
)
from foldlight_passes.rules.helpers.unknowns import unknown_shape
from foldlight_passes.shapes import slicing
from foldlight_passes.shapes.fact import all_ints


@rule("Reshape")
def fix_reshape_target(node: Node, facts: Facts) -> Outcome:
    """The computed target of a Reshape becomes a constant.

    In that constant, 0 stands for a length that is copied from the input, and -1 for one other
    length that is not fixed. A new -1 is used only if none of the other lengths can be zero.
    """
    if node.opset < TARGET_IS_INPUT_SINCE or node.operand(1).tensor:
        return NO_MATCH
    data = node.operand()
    target = node.operand(1)
    source = facts[data].shape
    result = facts[node.output].shape
    entries = facts[target].elements
    if result is None or entries is None:
        reason = "it is not known how many lengths its target holds"
        return Refusal(Cause.UNKNOWN_SHAPE, reason, [target])

    new = reshaped(data, source, result, node.opset)
    if new is None:
        # A -1 that the old target has already is as safe as it was.
        wanted = [
            INFERRED if entry == INFERRED else length
            for entry, length in zip(entries, result, strict=True)
        ]
        fixed = constant_target(source, wanted)
        if isinstance(fixed, Refusal):
            return fixed._replace(blockers=[target])
        new = op.Reshape(data, ints(fixed))
    summary = f"Replaced {node} by {built_for(new)}, which needs no computed target."
    if not new.id and producer(new, "Reshape"):
        summary = f"{node} now has a constant target, and still gives {facts[node.output]}."
    return replace(node, new, summary)


@rule("Expand")
def fix_expand_target(node: Node, facts: Facts) -> Outcome:
    """The computed target of an Expand becomes a constant, if the lengths that change are fixed.

    The other lengths need not be computed: where the target says 1, Expand keeps the length.
    """
    data = node.operand()
    target = node.operand(1)
    if target.tensor:
        return NO_MATCH
    source = facts[data].shape
    result = facts[node.output].shape
    if source is None or result is None:
        return unknown_shape(facts, data, node.output)

    padded = (1,) * (len(result) - len(source)) + source
    fixed = tuple(1 if old == new else new for old, new in zip(padded, result, strict=True))
    if not all_ints(fixed):
        reason = f"it expands to {facts[node.output]}, which is not fixed"
        return Refusal(Cause.SYMBOLIC_DIM, reason, [target])
    summary = f"{node} now has the constant target {list(fixed)}."
    return replace(node, op.Expand(data, ints(fixed)), summary)


@rule("Slice")
def fix_slice_bounds(node: Node, facts: Facts) -> Outcome:
    """The computed bounds of a Slice become constants.

    Each bound must be a fixed distance from the start or from the end of its axis.
    """
    if all(value.tensor for value in node.operands[1:]):
        return NO_MATCH
    shape = facts[node.operand()].shape
    cuts = slicing.cuts(node, facts.inputs(node))
    if shape is None or not cuts:
        return Refusal(Cause.UNKNOWN_SHAPE, "the axes that it cuts are not known", node.inputs)

    fixed = {}
    for axis, cut in cuts.items():
        span = slicing.span(cut, shape[axis])
        bounds = constant_cut(span, shape[axis]) if span else None
        if bounds is None:
            reason = f"its bounds on axis {axis} may vary from run to run"
            return Refusal(Cause.SYMBOLIC_DIM, reason, [node.input(1), node.input(2)])
        fixed[axis] = bounds
    new = build.sliced(node.operand(), fixed, node.opset)
    if new is None:
        return Refusal(Cause.OPSET, f"a Slice of opset {node.opset} has no steps")
    return replace(node, new, f"{node} now has constant bounds.")
