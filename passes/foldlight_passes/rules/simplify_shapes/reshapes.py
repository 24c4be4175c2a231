"""Rules that leave fewer reshapes. A reshape is a Reshape, Squeeze, Unsqueeze or Flatten."""

from __future__ import annotations

from typing import NamedTuple

from foldlight_passes.data.causes import Cause
from foldlight_passes.model import schemas
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.rewrite.build import ints, op
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.rule import NO_MATCH, Outcome, Refusal, producer, replace, rule
from foldlight_passes.rewrite.sentences import built_for, nodes_up_to
from foldlight_passes.rules.helpers.counting import gain
from foldlight_passes.rules.helpers.regions import (
    POINTWISE,
    data_inputs,
    moved_up,
    on_other_data,
    region_before,
)
from foldlight_passes.rules.helpers.reshaping import reshaped, retargeted
from foldlight_passes.rules.helpers.unknowns import unknown_shape
from foldlight_passes.shapes.fact import Shape

_ALONG_AN_AXIS = ("Softmax", "LayerNormalization")
_PASSABLE = POINTWISE | {"MatMul", *_ALONG_AN_AXIS}
_NEGATIVE_AXES_SINCE = 11  # the opset
_MOST_INDICES = 1024  # of a Gather that repeats items


@rule(schemas.RESHAPING)
def merge_reshapes(node: Node, facts: Facts) -> Outcome:
    """A chain of Reshape, Squeeze, Unsqueeze and Flatten is one node: only the last shape matters.

    A zero in the target of a Reshape copies a length from its input, so the target is worked out
    again for the new input.
    """
    chain: list[Node] = []  # the nearest node first
    value = node.operand()
    while inner := producer(value, *schemas.RESHAPING):
        chain.append(inner)
        value = inner.operand()
    if not chain:
        return NO_MATCH
    nearest = chain[0]

    while chain:  # merge as many as possible
        source = chain[-1].operand()
        if merged := retargeted(node, source, facts):
            inner_nodes = chain[::-1]
            named = nodes_up_to([*inner_nodes, node])
            summary = f"Merged {named} into {built_for(merged)}."
            if merged is source:
                summary = f"Removed {named}: together they change nothing."
            return replace(node, merged, summary, inner_nodes)
        chain.pop()
    reason = f"no single node is known to turn {facts[nearest.operand()]} into {facts[node.output]}"
    return Refusal(Cause.SYMBOLIC_DIM, reason, [nearest])


class _Regrouping(NamedTuple):
    """What a reshape does: it groups the leading axes differently, and keeps the last ones."""

    old_leading: Shape
    new_leading: Shape
    kept_axes: int

    @classmethod
    def between(cls, old: Shape, new: Shape) -> _Regrouping:
        kept = 0
        while kept < min(len(old), len(new)) and old[-1 - kept] == new[-1 - kept]:
            kept += 1
        return cls(old[: len(old) - kept], new[: len(new) - kept], kept)

    def applied_to(self, shape: Shape | None) -> Shape | None:
        """Regroup another shape in the same way, or give None if it has other leading axes."""
        leading_axes = len(self.old_leading)
        if shape is None or len(shape) != leading_axes + self.kept_axes:
            return None
        if shape[:leading_axes] != self.old_leading:
            return None
        return self.new_leading + shape[leading_axes:]


@rule(schemas.RESHAPING)
def cancel_reshapes_through_operators(node: Node, facts: Facts) -> Outcome:
    """Reshape(f(Reshape(x))) is f(x), if the two Reshapes cancel and f is elementwise.

    f may be several nodes. It may also hold Softmax, LayerNormalization and batched MatMul, if the
    last axes, which they work on, stay as they are. The rule applies only if fewer nodes are left.
    """
    old = facts[node.operand()].shape
    result = facts[node.output].shape
    if old is None or result is None:
        could_cancel = region_before(node, lambda part: part.kind in _PASSABLE, schemas.RESHAPING)
        return unknown_shape(facts, node.operand(), node.output) if could_cancel else NO_MATCH
    if not old or not result:
        return NO_MATCH
    regrouping = _Regrouping.between(old, result)

    def can_pass(part: Node) -> bool:
        needed = _last_axes_needed(part, facts)
        if needed is None or needed > regrouping.kept_axes:
            return False
        return regrouping.applied_to(facts[part.output].shape) is not None

    region = region_before(node, can_pass, partners=schemas.RESHAPING)
    if not region:
        return NO_MATCH
    new = _regrouped_region(region, regrouping, facts)
    if isinstance(new, Refusal):
        return new
    return moved_up(node, region, new, restored=reshaped(new, result, old, node.opset))


def _last_axes_needed(node: Node, facts: Facts) -> int | None:
    """Count the last axes that must stay as they are. The node works in any grouping of the rest.

    The answer is None for a node that a reshape cannot pass at all.
    """
    shape = facts[node.output].shape
    if not shape or node.kind not in _PASSABLE:
        return None
    if node.kind == "MatMul":
        batch = shape[:-2]
        batches = [(facts[value].shape or ())[:-2] for value in node.operands]
        return 2 if batch and batches == [batch, batch] else None
    if node.kind in _ALONG_AN_AXIS:
        parameters_are_vectors = all(facts[value].rank == 1 for value in node.operands[1:])
        is_along_last_axis = node.attr("axis", -1) in (-1, len(shape) - 1)
        return 1 if parameters_are_vectors and is_along_last_axis else None
    needed = 0
    for value in data_inputs(node):  # an operand that is broadcast lines up with the last axes
        operand_shape = facts[value].shape
        if operand_shape is None:
            needed = max(needed, len(shape))
        elif operand_shape != shape:
            needed = max(needed, len(operand_shape))
    return needed


def _regrouped_region(region: list[Node], regrouping: _Regrouping, facts: Facts) -> Value | Refusal:
    """Build the region again on regrouped inputs, and give its result."""
    moved: dict[Value, Value] = {}
    for part in region:
        for value in data_inputs(part):
            new = moved.get(value) or _regrouped_input(value, regrouping, part.opset, facts)
            if new is None:
                reason = f"no constant target can reshape the inputs of {part}"
                return Refusal(Cause.SYMBOLIC_DIM, reason, [part])
            moved[value] = new
        axis = None
        if part.kind in _ALONG_AN_AXIS:
            new_rank = len(regrouping.new_leading) + regrouping.kept_axes
            axis = -1 if part.opset >= _NEGATIVE_AXES_SINCE else new_rank - 1
        data = [moved[value] for value in data_inputs(part)]
        moved[part.output] = on_other_data(part, data, axis)
    return moved[region[-1].output]


def _regrouped_input(
    value: Value, regrouping: _Regrouping, opset: int, facts: Facts
) -> Value | None:
    """Regroup a value that enters the region. If a reshape made it, start from before that."""
    target = regrouping.applied_to(facts[value].shape)
    if target is None:
        return value  # it has only the last axes, and is broadcast
    partner = producer(value, *schemas.RESHAPING)
    source = partner.operand() if partner else value
    return reshaped(source, facts[source].shape, target, opset)


@rule("Reshape")
def repeat_by_gather(node: Node, facts: Facts) -> Outcome:
    """An Unsqueeze, Expand and Reshape that repeat each item along one axis are one Gather.

    For example, [a, b] becomes [a, a, b, b] by the indices [0, 0, 1, 1]. Attention with grouped
    heads repeats its keys and values in this way.
    """
    expand = producer(node.operand(), "Expand")
    if expand is None:
        return NO_MATCH
    unsqueeze = producer(expand.operand(), *schemas.RESHAPING)
    if unsqueeze is None:
        return NO_MATCH
    data = unsqueeze.operand()
    stages = (data, unsqueeze.output, expand.output, node.output)
    if refusal := unknown_shape(facts, *stages):
        return refusal
    source, narrow, wide, result = (facts[value].shape or () for value in stages)

    first_refusal = None
    for axis in _repeated_axes(source, narrow, wide, result):
        count = source[axis]
        times = wide[axis + 1]
        if not isinstance(count, int) or not isinstance(times, int):
            reason = f"it repeats {count} items {times} times, and a Gather needs fixed numbers"
            first_refusal = first_refusal or Refusal(Cause.SYMBOLIC_DIM, reason, [expand])
            continue
        if not 0 < count * times <= _MOST_INDICES:
            reason = f"a Gather would need {count * times:,} indices, not 1 to {_MOST_INDICES:,}"
            first_refusal = first_refusal or Refusal(Cause.TOO_LARGE, reason, [expand])
            continue
        indices = [position // times for position in range(count * times)]
        new = op.Gather(data, ints(indices), axis=axis)
        if gain([node], [new]) <= 0:
            return Refusal(Cause.NO_GAIN, f"{expand} would stay, so no node is saved", [expand])
        summary = (
            f"Replaced {nodes_up_to([unsqueeze, expand, node])} by one Gather, "
            f"which takes each item {times} times along axis {axis}."
        )
        return replace(node, new, summary, [unsqueeze, expand])
    return first_refusal


def _repeated_axes(source: Shape, narrow: Shape, wide: Shape, result: Shape) -> list[int]:
    """List the axes along which the shapes go [count], [count, 1], [count, n], [count * n]."""
    if len(wide) != len(source) + 1:
        return []
    axes = []
    for axis, count in enumerate(source):
        before = source[:axis]
        after = source[axis + 1 :]
        times = wide[axis + 1]
        if (
            narrow == (*before, count, 1, *after)
            and wide == (*before, count, times, *after)
            and result == (*before, count * times, *after)
        ):
            axes.append(axis)
    return axes
