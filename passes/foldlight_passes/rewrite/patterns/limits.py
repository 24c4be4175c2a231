"""What no fusion may do, whatever its pattern is: leave the target, or let the model grow."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from foldlight_passes.data.causes import Cause
from foldlight_passes.model import schemas
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.model.tensor import dtype_name
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.patterns.kernels import unfit_for_device
from foldlight_passes.rewrite.patterns.match import Match
from foldlight_passes.rewrite.rule import Refusal, only_for
from foldlight_passes.support.wording import format_bytes


class NewParts(NamedTuple):
    """What a fusion has built."""

    nodes: list[Node]  # those that are not in the model yet, from the results upstream
    values: set[Value]  # the results, and all that the new nodes read


def new_parts(results: Iterable[Value]) -> NewParts:
    """Collect the nodes behind these values, as far as they are new."""
    parts = NewParts([], set())
    waiting = list(results)
    while waiting:
        value = waiting.pop()
        parts.values.add(value)
        if not value.id and value.producer and value.producer not in parts.nodes:
            parts.nodes.append(value.producer)
            waiting += value.producer.operands
    return parts


def beyond_target(parts: NewParts, facts: Facts) -> Refusal | None:
    """Refuse a new node that the model's opset, the target or onnxruntime does not have."""
    for node in parts.nodes:
        if refusal := _unavailable(node, facts):
            return refusal
    return None


def _unavailable(node: Node, facts: Facts) -> Refusal | None:
    opset = facts.model.graph.opsets.get("", 0)
    inputs = [facts.predict(value) for value in node.inputs]
    dtype = inputs[0].dtype
    if not dtype:
        return Refusal(Cause.UNKNOWN_SHAPE, f"the type of {node.operand()} is not known")
    is_standard = not node.domain and schemas.schema("", node.op, opset) is not None
    if is_standard and not schemas.accepts(node.op, opset, dtype):
        reason = f"{node.op} of opset {opset} does not take {dtype_name(dtype)}"
        return Refusal(Cause.OPSET, reason, opset=schemas.first_accepting(node.op, opset, dtype))
    if not is_standard and facts.model.options.target != "onnxruntime":
        needed = "the target onnxruntime"
        if first_opset := schemas.first_opset(node.op):
            needed = f"opset {first_opset} (the model has {opset}) or {needed}"
        return Refusal(Cause.TARGET, f"{node.op} needs {needed}", opset=first_opset or 0)
    return unfit_for_device(node, inputs, facts)


def beyond_growth(parts: NewParts, match: Match, facts: Facts) -> Refusal | None:
    """Refuse new constants that do not fit within the growth limit.

    A new weight usually takes the room of the old one. But a weight that another node uses is
    copied, never changed, and then the model holds both.
    """
    dropped: dict[Value, int] = {}  # the constants that the new nodes no longer read, with sizes
    for node in match.nodes:
        for value in node.operands:
            if value.tensor and value not in parts.values:
                dropped[value] = value.tensor.nbytes
    shared = [value for value in dropped if only_for(value, *match.nodes)]
    added = sum(value.tensor.nbytes for value in parts.values if value.tensor and not value.id)
    freed = sum(size for value, size in dropped.items() if value not in shared)
    growth = added - freed

    model = facts.model
    room = model.options.growth_limit(model.original_bytes) - model.growth
    if growth <= max(room, 0):
        return None
    if not shared:
        return Refusal(Cause.TOO_LARGE, f"the new constants would add {format_bytes(growth)}")
    largest = max(shared, key=lambda value: dropped[value])
    reason = (
        f"{largest} is shared with other nodes, and a changed copy would add {format_bytes(growth)}"
    )
    return Refusal(Cause.TOO_LARGE, reason, [largest])
