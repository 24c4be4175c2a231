"""Rules for two Transposes that meet, directly or through elementwise operators."""

from __future__ import annotations

from foldlight_passes.data.causes import Cause
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.rewrite.build import constant
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.rounding import inexact, refused_by_exact
from foldlight_passes.rewrite.rule import NO_MATCH, Outcome, Refusal, producer, replace, rule
from foldlight_passes.rules.helpers.opsets import SOFTMAX_HAS_ONE_AXIS_SINCE
from foldlight_passes.rules.helpers.regions import (
    POINTWISE,
    data_inputs,
    moved_up,
    on_other_data,
    region_before,
)
from foldlight_passes.rules.helpers.transposing import (
    Permutation,
    composed,
    inverse,
    perm_of,
    transposed,
)
from foldlight_passes.rules.helpers.unknowns import unknown_shape
from foldlight_passes.rules.merge_transposes.operators import APPROXIMATED
from foldlight_passes.rules.merge_transposes.stored import may_be_rearranged
from foldlight_passes.shapes.arguments import axis_in


@rule("Transpose")
def compose_transposes(node: Node, facts: Facts) -> Outcome:
    """Transpose(Transpose(x, p), q) is Transpose(x, p[q]), or just x if the two cancel."""
    inner = producer(node.operand(), "Transpose")
    if inner is None:
        return NO_MATCH
    p = perm_of(inner, facts)
    q = perm_of(node, facts)
    if p is None or q is None or len(p) != len(q):
        reason = "the default permutation needs a known rank"
        return Refusal(Cause.UNKNOWN_SHAPE, reason, node.inputs)
    data = inner.operand()
    perm = composed(p, q)
    new = transposed(data, perm)
    if new is data:
        return replace(node, new, f"Removed {node}: it undoes the {inner} before it.", [inner])
    summary = f"Merged {node} with the {inner} before it: one Transpose by {list(perm)} does both."
    return replace(node, new, summary, [inner])


@rule("Transpose")
def cancel_through_operators(node: Node, facts: Facts) -> Outcome:
    """Transpose(f(Transpose(x))) is f(x), if the two Transposes cancel and f is elementwise.

    f may be several nodes. It may also hold Concat and Softmax, whose axis is then renumbered.
    Constant operands are transposed ahead of time. The rule applies only if fewer nodes are left.
    """
    perm = perm_of(node, facts)
    if perm is None:
        return _why_no_region(node, facts)

    def can_pass(part: Node) -> bool:
        if not _works_in_any_layout(part) or facts[part.output].rank != len(perm):
            return False
        difference = _changed_bits([part])
        return not (difference and refused_by_exact(facts, difference))

    region = region_before(node, can_pass, partners=["Transpose"])
    if not region:
        return _why_no_region(node, facts)
    new = _transposed_region(region, perm, facts)
    if isinstance(new, Refusal):
        return new
    rewrite = moved_up(node, region, new, restored=transposed(new, inverse(perm)))
    if difference := _changed_bits(region):
        return inexact(rewrite, facts, difference)
    return rewrite


def _works_in_any_layout(node: Node) -> bool:
    if node.kind == "Softmax":
        return node.opset >= SOFTMAX_HAS_ONE_AXIS_SINCE
    return node.kind == "Concat" or node.kind in POINTWISE


def _changed_bits(region: list[Node]) -> str | None:
    """Say why the region may give other bits once it is transposed, if it may."""
    for part in region:
        if part.kind in APPROXIMATED:
            return f"{part} may round differently when its elements come in another order"
    return None


def _why_no_region(node: Node, facts: Facts) -> Refusal | None:
    """If the right operators lead from another Transpose to this one, say what stops the move."""
    region = region_before(node, _works_in_any_layout, partners=["Transpose"])
    if refusal := unknown_shape(facts, *(part.output for part in region)):
        return refusal
    if difference := _changed_bits(region):
        return refused_by_exact(facts, difference)
    return NO_MATCH


def _transposed_region(region: list[Node], perm: Permutation, facts: Facts) -> Value | Refusal:
    """Build the region again on transposed inputs, and give its result."""
    moved: dict[Value, Value] = {}
    for part in region:
        data = []
        for value in data_inputs(part):
            new = moved.get(value) or _transposed_input(value, perm, facts)
            if new is None:
                reason = f"an input of {part} has a lower or unknown rank"
                return Refusal(Cause.UNKNOWN_SHAPE, reason, [part])
            data.append(new)
        axis = None
        if part.kind not in POINTWISE:
            axis = perm.index(axis_in(part.attr("axis"), len(perm)))
        moved[part.output] = on_other_data(part, data, axis)
    return moved[region[-1].output]


def _transposed_input(value: Value, perm: Permutation, facts: Facts) -> Value | None:
    """Transpose a value that enters the region, without a new node where that is possible."""
    shape = facts[value].shape
    if shape is None:
        return None
    if all(length == 1 for length in shape):
        return value
    tensor = value.tensor
    if tensor and may_be_rearranged(value):
        broadcast_axes = (1,) * (len(perm) - len(shape))
        return constant(tensor.array().reshape(broadcast_axes + tensor.shape).transpose(perm))
    if len(shape) != len(perm):
        return None
    partner = producer(value, "Transpose")
    if partner and (first := perm_of(partner, facts)):
        return transposed(partner.operand(), composed(first, perm))
    return transposed(value, perm)
