"""Composes transposes, and moves them through other operators where that lets some cancel."""

from __future__ import annotations

from collections.abc import Sequence

from foldlight_passes.model import schemas
from foldlight_passes.model.graph import Node, Value, by_rank
from foldlight_passes.model.shapes import dims
from foldlight_passes.model.shapes.fact import Shape, axis_in, int_list
from foldlight_passes.model.shapes.movement import permutation
from foldlight_passes.rewrite.build import constant, ints, op, rebuilt
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.rule import (
    NO_MATCH, Cause, Outcome, Refusal, only_for, producer, replace, rule,
)  # fmt: skip
from foldlight_passes.rules.counting import gain
from foldlight_passes.rules.reshapes import reshaped, retargeted
from foldlight_passes.text import plural

_MAX_REGION = 32


def perm_of(node: Node, facts: Facts) -> tuple[int, ...] | None:
    return permutation(node, facts[node.operand()].rank)


def transposed(value: Value, perm: Sequence[int]) -> Value:
    return value if list(perm) == sorted(perm) else op.Transpose(value, perm=list(perm))


@rule("Transpose")
def compose_transposes(node: Node, facts: Facts) -> Outcome:
    """Transpose(Transpose(x, p), q) is Transpose(x, p[q])."""
    inner = producer(node.operand(), "Transpose")
    if inner is None:
        return NO_MATCH
    p, q = perm_of(inner, facts), perm_of(node, facts)
    if p is None or q is None or len(p) != len(q):
        return Refusal(
            Cause.UNKNOWN_SHAPE, "the default permutation needs a known rank", node.inputs
        )
    new = transposed(inner.operand(), [p[axis] for axis in q])
    outcome = "cancel" if new.id else f"are one Transpose by {[p[axis] for axis in q]}"
    return replace(node, new, f"{inner} and {node} {outcome}.", [inner])


def _lets_through(node: Node, facts: Facts) -> bool:
    """Whether it gives a transposed result for transposed inputs, once its axes are renamed."""
    if node.kind in schemas.REDUCTIONS:
        # A normalization over the last axis is worth more as the one operator that it can become.
        fusable = node.opset >= 17 or facts.model.options.target != "onnx"
        axes = int_list(node, facts.inputs(node), "axes", 1)
        return bool(node.attr("keepdims") and axes) and not (fusable and node.op == "ReduceMean")
    if node.kind in ("Softmax", "LogSoftmax"):
        return node.opset >= 13
    return node.opset >= 7 and node.kind in schemas.ELEMENTWISE | schemas.BROADCASTING | {"Concat"}


def _data_inputs(node: Node) -> list[Value]:
    return node.operands if node.kind in schemas.BROADCASTING | {"Concat"} else node.operands[:1]


def _region(last: Node, user: Node, facts: Facts) -> list[Node]:
    """`last` and the nodes before it that a transpose passes through and nothing else reads."""
    region, rank = {last}, facts[last.output].rank
    waiting = [value.producer for value in _data_inputs(last) if value.producer]
    while waiting and len(region) < _MAX_REGION:
        waiting.sort(key=by_rank)
        node = waiting.pop()
        if node in region or not _lets_through(node, facts) or node.graph is not user.graph:
            continue
        if node.output.uses.keys() <= region and facts[node.output].rank == rank:
            region.add(node)
            waiting += [value.producer for value in _data_inputs(node) if value.producer]
    # Only the nodes that lead back to a Transpose are worth moving through.
    useful = {last}
    for node in sorted(region, key=by_rank):
        if any(producer(v, "Transpose") or v.producer in useful for v in _data_inputs(node)):
            useful.add(node)
    return sorted(useful, key=by_rank)


def _moved_input(value: Value, perm: Sequence[int], facts: Facts) -> Value | None:
    shape = facts[value].shape
    if shape is None:
        return None
    if all(dim == 1 for dim in shape):
        return value
    padded = (1,) * (len(perm) - len(shape)) + shape
    if value.tensor and (len(value.uses) == 1 or value.tensor.nbytes <= 4096):
        return constant(value.tensor.array().reshape(padded).transpose(perm))  # type: ignore[arg-type]
    if len(shape) != len(perm):
        return None
    inner = producer(value, "Transpose")
    if inner and (first := perm_of(inner, facts)):
        return transposed(inner.operand(), [first[axis] for axis in perm])
    return transposed(value, perm)


@rule("Transpose")
def cancel_through_operators(node: Node, facts: Facts) -> Outcome:
    """Transpose(f(Transpose(x))) is f(x) when the two cancel, for elementwise f.

    f may be a whole region, with Concat, Softmax and reductions, whose axes are renamed. Constant
    operands are transposed ahead of time. It applies only when fewer nodes are left.
    """
    last, perm = node.operand().producer, perm_of(node, facts)
    if (
        last is None
        or perm is None
        or not _lets_through(last, facts)
        or last.graph is not node.graph
    ):
        return NO_MATCH
    region = _region(last, node, facts)
    if not any(producer(v, "Transpose") for part in region for v in _data_inputs(part)):
        return NO_MATCH
    if refusal := only_for(last.output, node):
        return refusal
    moved: dict[Value, Value] = {}
    for part in region:
        for value in _data_inputs(part):
            new = moved.get(value) or _moved_input(value, perm, facts)
            if new is None:
                return Refusal(Cause.UNKNOWN_SHAPE, f"{value} has a lower or unknown rank", [value])
            moved[value] = new
        moved[part.output] = _with_renamed_axes(
            part, [moved[v] for v in _data_inputs(part)], perm, facts
        )
    if gain([node], [moved[last.output]]) <= 0:
        return Refusal(Cause.NO_GAIN, "moving it would leave as many transposes", region)
    summary = f"Moved {node} up through {plural(len(region), 'node')}, where it cancels."
    return replace(node, moved[last.output], summary, region)


def _with_renamed_axes(node: Node, data: list[Value], perm: Sequence[int], facts: Facts) -> Value:
    def renamed(axis: int) -> int:
        return perm.index(axis_in(axis, len(perm)))

    if node.kind in schemas.REDUCTIONS:
        axes = sorted(map(renamed, int_list(node, facts.inputs(node), "axes", 1) or ()))
        return (
            rebuilt(node, *data, ints(axes)) if node.input(1) else rebuilt(node, *data, axes=axes)
        )
    if node.kind in ("Concat", "Softmax", "LogSoftmax"):
        return rebuilt(node, *data, axis=renamed(node.attr("axis")))
    return rebuilt(node, *data, *node.inputs[len(data) :])


def _moves_no_data(node: Node, facts: Facts) -> bool:
    shape, perm = facts[node.operand()].shape, perm_of(node, facts)
    long = [axis for axis in perm or () if shape and shape[axis] != 1]
    return shape is not None and perm is not None and long == sorted(long)


@rule("Transpose", schemas.RESHAPING)
def transpose_as_reshape(node: Node, facts: Facts) -> Outcome:
    """A Transpose that moves only axes of length 1 is a reshape, and merges with one beside it."""
    inner = producer(
        node.operand(), *(schemas.RESHAPING if node.op == "Transpose" else ["Transpose"])
    )
    if inner is None or not _moves_no_data(node if node.op == "Transpose" else inner, facts):
        return NO_MATCH
    new = retargeted(node, inner.operand(), facts)
    if new is None or gain([node], [new]) <= 0:
        return NO_MATCH
    return replace(node, new, f"{inner} and {node} move no data: one reshape does both.", [inner])


def _runs(coarse: Shape, fine: Shape) -> list[list[int]] | None:
    """For each axis of `coarse`, the neighbouring axes of `fine` that it merges."""
    runs: list[list[int]] = []
    start = 0
    for dim in coarse:
        ends = range(start + (dim != 1), len(fine) + 1)
        end = next((e for e in ends if dims.product(fine[start:e]) == dim), None)
        if end is None:
            return None
        end = start + 1 if end == start < len(fine) and fine[start] == 1 else end
        runs.append(list(range(start, end)))
        start = end
    if not runs or any(dim != 1 for dim in fine[start:]):
        return None
    runs[-1] += range(start, len(fine))
    return runs


@rule(schemas.RESHAPING)
def transpose_without_reshapes(node: Node, facts: Facts) -> Outcome:
    """Reshape(Transpose(Reshape(x))), where axes are merged only to be transposed, transposes x."""
    middle = producer(node.operand(), "Transpose")
    first = middle and producer(middle.operand(), *schemas.RESHAPING)
    if middle is None or first is None:
        return NO_MATCH
    fine, coarse = facts[first.operand()].shape, facts[first.output].shape
    perm, result = perm_of(middle, facts), facts[node.output].shape
    runs = _runs(coarse, fine) if fine and coarse else None
    if not fine or runs is None or perm is None or result is None:
        return NO_MATCH
    wide = [axis for position in perm for axis in runs[position]]
    turned = transposed(first.operand(), wide)
    shape = tuple(fine[axis] for axis in wide)
    new = reshaped(turned, shape, result, node.opset) or retargeted(node, turned, facts)
    if new is None or gain([node], [new]) <= 0:
        return Refusal(Cause.NO_GAIN, "transposing before the reshape saves no node", [middle])
    summary = f"{middle} now transposes {first.operand()} directly, without merging its axes first."
    return replace(node, new, summary, [first, middle])
