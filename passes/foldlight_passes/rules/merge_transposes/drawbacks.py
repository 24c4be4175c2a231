"""What speaks against giving a node its data in a new order: other bits, or a slower model."""

from __future__ import annotations

from collections.abc import Iterable

from foldlight_passes.data.causes import Cause
from foldlight_passes.model import schemas
from foldlight_passes.model.graph import Node
from foldlight_passes.model.tensor import FLOATS
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.rounding import changes_rounding, refused_by_exact
from foldlight_passes.rewrite.rule import Refusal, producer
from foldlight_passes.rules.helpers.opsets import SOFTMAX_HAS_ONE_AXIS_SINCE
from foldlight_passes.rules.helpers.regions import POINTWISE
from foldlight_passes.rules.merge_transposes.axes import data_of, reduced_axes
from foldlight_passes.rules.merge_transposes.choosing import typical_size
from foldlight_passes.rules.merge_transposes.operators import (
    APPROXIMATED,
    BUILDERS,
    RUNTIME_ACTIVATIONS,
    SOFTMAXES,
    Move,
)
from foldlight_passes.shapes.arguments import axis_in

_CHOOSING = ("ReduceMax", "ReduceMin")  # between 0 and -0, they take whichever they meet first
_SUMMING = (schemas.REDUCTIONS | {"LpNormalization"}).difference(_CHOOSING)
_EXACT_ON_INTEGERS = (*_CHOOSING, "ReduceSum")

# Time is counted in the elements that a Transpose moves in that time.
COST_OF_A_NODE = 1024
# What each element costs more, with onnxruntime on a CPU, if the operator works along the last
# axis. On any other, a Gather copies whole rows, and a Softmax transposes there and back.
_COST_OF_LAST_AXIS = {
    "Gather": 8,
    "GatherElements": 8,
    "CumSum": 6,
    "CumProd": 6,
    "Expand": 6,
    "TopK": -4,
    "LpNormalization": -16,
} | dict.fromkeys(SOFTMAXES, -2)


def obstacles(moves: dict[Node, Move], facts: Facts) -> dict[Node, Refusal]:
    """For each node that must keep its order, say why."""
    found = {}
    for node, move in moves.items():
        if refusal := _obstacle(move, facts):
            found[node] = refusal
        if _is_statistic(move, facts):
            reason = f"{node} is part of a normalization, which is fused only on the last axes"
            for part in _normalization_around(node, facts):
                found[part] = Refusal(Cause.CONDITION, reason, [node])
    return found


def _obstacle(move: Move, facts: Facts) -> Refusal | None:
    node = move.node
    trial = BUILDERS[node.kind](move, data_of(node), facts)
    if isinstance(trial, Refusal):
        return trial
    if _is_much_slower(move, facts):
        reason = f"onnxruntime would run {node} more slowly in the other order"
        return Refusal(Cause.NO_GAIN, reason, [node])
    difference = changed_bits(move, facts)
    if difference is None:
        return None
    if not _sums_in_another_order(node):
        return refused_by_exact(facts, difference)
    if facts[node.output].dtype not in FLOATS:
        return Refusal(Cause.ROUNDING, f"{difference}, and its result is a whole number", [node])
    return refused_by_exact(facts, difference) or changes_rounding(node.output, facts)


def risk_of_new_transpose(nodes: Iterable[Node]) -> Refusal | None:
    """onnxruntime moves Transposes too, and gets that wrong at a Pad or Resize with `axes`."""
    for node in nodes:
        if (node.kind == "Pad" and node.input(3)) or (node.kind == "Resize" and node.attr("axes")):
            reason = (
                f"onnxruntime may fail if a new Transpose comes near {node}, which names its axes"
            )
            return Refusal(Cause.NO_KERNEL, reason, [node])
    return None


def changed_bits(move: Move, facts: Facts) -> str | None:
    """Say why the node may give other bits in the new order, if it may."""
    node = move.node
    dtype = facts[node.output].dtype
    if node.kind in _EXACT_ON_INTEGERS and dtype and dtype not in FLOATS:
        return None
    is_approximated = node.kind in APPROXIMATED or node.kind in RUNTIME_ACTIVATIONS
    if is_approximated or node.kind in (*_CHOOSING, "LogSoftmax") or _sums_in_another_order(node):
        return f"{node} may round differently when its elements come in another order"
    return None


def _sums_in_another_order(node: Node) -> bool:
    if node.kind in ("Resize", "Upsample"):
        return bool(node.attr("mode") != "nearest")
    return node.kind in _SUMMING


def _is_statistic(move: Move, facts: Facts) -> bool:
    """Tell whether it is a mean or a variance over the last axes, which would no longer be last."""
    node = move.node
    if node.kind != "ReduceMean":
        return False
    rank = len(move.order)
    axes = reduced_axes(node, rank, facts) or []
    if axes != list(range(rank - len(axes), rank)) or move.all_renamed(axes) == axes:
        return False
    data = node.operand()
    square = producer(data, "Pow", "Mul")
    if square and (square.op == "Pow" or square.input(0) is square.input(1)):
        return True
    return any(reader.op == "Sub" and reader.input(0) is data for reader in node.output.uses)


def _normalization_around(mean: Node, facts: Facts) -> set[Node]:
    """Follow a mean or a variance up to the nodes that apply it to the data."""
    parts = {mean}
    waiting = [mean]
    while waiting:
        for reader in waiting.pop().output.uses:
            if reader.kind in POINTWISE and reader not in parts:
                parts.add(reader)
                if facts[reader.output].shape == facts[mean.output].shape:
                    waiting.append(reader)
    return parts


def hidden_work(move: Move, facts: Facts) -> int:
    """Estimate how much longer the node would take. It is negative if the node would be faster."""
    node = move.node
    if node.kind not in _COST_OF_LAST_AXIS:
        return 0
    axes = _working_axes(move, facts)
    last = len(move.order) - 1
    was_last = last in axes
    is_last = move.order[last] in axes
    if was_last == is_last:
        return 0
    walked = node.operand() if node.kind == "TopK" else node.output
    work = _COST_OF_LAST_AXIS[node.kind] * typical_size(facts[walked].shape or ())
    return work if is_last else -work


def _working_axes(move: Move, facts: Facts) -> list[int]:
    node = move.node
    rank = len(move.order)
    if node.kind == "Expand":
        before = facts[node.operand()].shape or ()
        padded = (1,) * (rank - len(before)) + before
        after = facts[node.output].shape or padded
        return [axis for axis in range(rank) if padded[axis] != after[axis]]
    if node.kind in SOFTMAXES and node.opset < SOFTMAX_HAS_ONE_AXIS_SINCE:
        return [rank - 1]
    if node.kind in ("CumSum", "CumProd"):
        return [axis_in(axis, rank) for axis in facts[node.input(1)].ints or ()]
    return [axis_in(node.attr("axis", -1), rank)]


def _is_much_slower(move: Move, facts: Facts) -> bool:
    """Tell whether the node would lose more time than a Transpose on each side of it takes."""
    work = hidden_work(move, facts)
    if work <= 0:
        return False
    sizes = [
        typical_size(facts[value].shape or ()) for value in (move.node.operand(), move.node.output)
    ]
    return work > sum(sizes) + 2 * COST_OF_A_NODE
