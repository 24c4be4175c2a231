"""Composes transposes, and moves them through other operators where that lets some cancel."""

from __future__ import annotations

from collections.abc import Sequence

from foldlight_passes.data.causes import Cause
from foldlight_passes.model import schemas
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.rewrite.build import constant, op, rebuilt
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.rule import NO_MATCH, Outcome, Refusal, producer, replace, rule
from foldlight_passes.rules.helpers.counting import gain
from foldlight_passes.rules.helpers.regions import POINTWISE, data_inputs, moved_up, region_before
from foldlight_passes.rules.simplify_shapes.reshapes import reshaped, retargeted
from foldlight_passes.shapes import dims
from foldlight_passes.shapes.arguments import axis_in, permutation
from foldlight_passes.shapes.fact import Shape

# A kernel may compute these in another way for the last few elements of a row.
_APPROXIMATED = (schemas.UNARY | {"Pow", "Softmax"}) - schemas.EXACT_CHOICES - {"Not", "BitwiseNot"}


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

    f may be a whole region, with Concat and Softmax, whose axes are renamed. Constant operands
    are transposed ahead of time. It applies only when fewer nodes are left.
    """
    perm = perm_of(node, facts)
    if perm is None:
        return NO_MATCH

    def passable(part: Node) -> bool:
        if facts.model.options.exact and part.kind in _APPROXIMATED:
            return False
        along_one_axis = part.kind == "Concat" or (part.kind == "Softmax" and part.opset >= 13)
        return (along_one_axis or part.kind in POINTWISE) and facts[part.output].rank == len(perm)

    region = region_before(node, passable, ["Transpose"])
    if not region:
        return NO_MATCH
    moved: dict[Value, Value] = {}
    for part in region:
        data = [moved.get(value) or _moved_input(value, perm, facts) for value in data_inputs(part)]
        if not all(data):
            reason = f"an input of {part} has a lower or unknown rank"
            return Refusal(Cause.UNKNOWN_SHAPE, reason, [part])
        axis = None if part.kind in POINTWISE else perm.index(axis_in(part.attr("axis"), len(perm)))
        moved[part.output] = rebuilt(part, *data, *part.inputs[len(data) :], axis=axis)
    new = moved[node.operand()]
    return moved_up(node, region, new, transposed(new, [perm.index(a) for a in range(len(perm))]))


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
    data, perm = first.operand(), perm_of(middle, facts)
    source, between, result = (facts[value].shape for value in (data, first.output, node.output))
    if not source or not between or perm is None or result is None:
        return NO_MATCH
    if runs := _runs(between, source):
        wide = [axis for position in perm for axis in runs[position]]
        turned = transposed(data, wide)
        shape = tuple(source[axis] for axis in wide)
        new = reshaped(turned, shape, result, node.opset) or retargeted(node, turned, facts)
    elif result == tuple(between[axis] for axis in perm if between[axis] != 1):
        long = [axis for axis, dim in enumerate(between) if dim != 1]
        narrow = reshaped(data, source, tuple(between[axis] for axis in long), node.opset)
        new = narrow and transposed(narrow, [long.index(axis) for axis in perm if axis in long])
    else:
        return NO_MATCH
    if new is None or gain([node], [new]) <= 0:
        return Refusal(Cause.NO_GAIN, "transposing before the reshape saves no node", [middle])
    summary = f"{middle} no longer needs a reshape on each side."
    return replace(node, new, summary, [first, middle])


@rule("Transpose")
def compose_across_reshape(node: Node, facts: Facts) -> Outcome:
    """Two Transposes compose across a Reshape that only splits axes, or only merges them."""
    middle = producer(node.operand(), *schemas.RESHAPING)
    first = middle and producer(middle.operand(), "Transpose")
    if middle is None or first is None:
        return NO_MATCH
    data, p, q = first.operand(), perm_of(first, facts), perm_of(node, facts)
    source, before, after = (facts[value].shape for value in (data, first.output, middle.output))
    if not source or not before or not after or p is None or q is None:
        return NO_MATCH
    new = None
    if runs := _runs(before, after):  # it splits: do that first
        order = [axis for position in range(len(p)) for axis in runs[p.index(position)]]
        wide = reshaped(data, source, tuple(after[axis] for axis in order), node.opset)
        new = wide and transposed(wide, [order.index(axis) for axis in q])
    elif runs := _runs(after, before):  # it merges: do that last
        order = [p[axis] for position in q for axis in runs[position]]
        shape, result = tuple(source[axis] for axis in order), tuple(after[axis] for axis in q)
        new = reshaped(transposed(data, order), shape, result, node.opset)
    if new is None or gain([node], [new]) <= 0:
        return NO_MATCH
    return replace(
        node, new, f"{first} and {node} are one Transpose across {middle}.", [first, middle]
    )
