"""What a model's nodes demand of its open lengths, read from the symbolic shapes.

A condition only guides the choice of inputs. A run has the last word, so one that is missing, or
that comes from a branch which never runs, costs no more than another attempt.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple

from foldlight_passes.explain.control_inputs import CARRIERS
from foldlight_passes.model import schemas
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.shapes import dims
from foldlight_passes.shapes.arguments import int_list, padding
from foldlight_passes.shapes.dims import Dim
from foldlight_passes.shapes.fact import Shape

_REARRANGING = CARRIERS | {"Expand", "Tile", "Transpose"}


class Condition(NamedTuple):
    """`holds(left, right)` must be true of two lengths."""

    holds: Callable[[int, int], bool]
    left: Dim
    right: Dim


def _broadcasts(a: int, b: int) -> bool:
    return a == b or 1 in (a, b)


def _divides(part: int, whole: int) -> bool:
    return part != 0 and whole % part == 0


def conditions(facts: Facts, poll: Callable[[], None]) -> list[Condition]:
    """List the conditions in the order of the nodes, each once."""
    found: dict[Condition, None] = {}
    for node in facts.model.graph.walk():
        poll()
        try:
            found.update(dict.fromkeys(_of_node(node, facts)))
        except (dims.TooComplex, IndexError, ValueError, TypeError):
            continue  # the node is malformed, which a run will report
    return [condition for condition in found if condition.left != condition.right]


def _of_node(node: Node, facts: Facts) -> Iterator[Condition]:
    shapes = [facts[value].shape for value in node.operands]
    conditions_of = _CONDITIONS_OF.get(node.kind)
    if conditions_of and shapes and None not in shapes:
        yield from conditions_of(node, facts, [shape or () for shape in shapes])
    for value in node.results:  # a window or a slice that does not fit leaves nothing
        for length in facts[value].shape or ():
            yield Condition(operator.le, 1, length)


def _broadcast(a: Shape, b: Shape) -> Iterator[Condition]:
    for left, right in zip(reversed(a), reversed(b), strict=False):
        if left != 1 and right != 1:
            yield Condition(_broadcasts, left, right)


def _elementwise(node: Node, facts: Facts, shapes: list[Shape]) -> Iterator[Condition]:
    result = facts[node.output].shape or ()
    for a, b in pairwise(shapes):
        yield from _broadcast(a, b)
    for shape in shapes[2:]:
        yield from _broadcast(shape, result)


def _expand(node: Node, facts: Facts, shapes: list[Shape]) -> Iterator[Condition]:
    yield from _broadcast(shapes[0], facts[node.input(1)].elements or ())


def _matmul(node: Node, facts: Facts, shapes: list[Shape]) -> Iterator[Condition]:
    a, b = shapes[:2]
    yield Condition(operator.eq, a[-1], b[-2] if len(b) > 1 else b[0])
    yield from _broadcast(a[:-2], b[:-2])


def _gemm(node: Node, facts: Facts, shapes: list[Shape]) -> Iterator[Condition]:
    columns = shapes[0][0 if node.attr("transA") else 1]
    rows = shapes[1][1 if node.attr("transB") else 0]
    yield Condition(operator.eq, columns, rows)


def _conv(node: Node, facts: Facts, shapes: list[Shape]) -> Iterator[Condition]:
    data, weights = shapes[:2]
    channels = weights[0] if node.kind == "ConvTranspose" else weights[1] * node.attr("group")
    yield Condition(operator.eq, data[1], channels)


def _pool(node: Node, facts: Facts, shapes: list[Shape]) -> Iterator[Condition]:
    kernel = node.attr("kernel_shape")
    pads = node.attr("pads") or (0,) * 2 * len(kernel)
    for axis, length in enumerate(shapes[0][2:]):
        yield Condition(operator.le, kernel[axis], length + pads[axis] + pads[axis + len(kernel)])


def _normalization(node: Node, facts: Facts, shapes: list[Shape]) -> Iterator[Condition]:
    axis = -1 if node.kind == "LayerNormalization" else 1
    yield Condition(operator.eq, shapes[0][axis], shapes[1][-1])


def _concat(node: Node, facts: Facts, shapes: list[Shape]) -> Iterator[Condition]:
    for a, b in pairwise(shapes):
        for axis, lengths in enumerate(zip(a, b, strict=True)):
            if axis != node.attr("axis") % len(a):
                yield Condition(operator.eq, *lengths)


def _split(node: Node, facts: Facts, shapes: list[Shape]) -> Iterator[Condition]:
    length = shapes[0][node.attr("axis")]
    sizes = int_list(node, facts.inputs(node), "split", 1)
    if sizes:
        yield Condition(operator.eq, length, sum(sizes))
    elif sizes is not None:
        yield Condition(_divides, len(node.outputs), length)


def _reshape(node: Node, facts: Facts, shapes: list[Shape]) -> Iterator[Condition]:
    target = facts[node.input(1)].elements
    if target is None:
        return
    source = shapes[0]
    lengths = [source[axis] if length == 0 else length for axis, length in enumerate(target)]
    known = dims.product(length for length in lengths if length != -1)
    yield Condition(_divides if -1 in lengths else operator.eq, known, dims.product(source))


def _squeeze(node: Node, facts: Facts, shapes: list[Shape]) -> Iterator[Condition]:
    for axis in int_list(node, facts.inputs(node), "axes", 1) or ():
        yield Condition(operator.eq, shapes[0][axis], 1)


def _pad(node: Node, facts: Facts, shapes: list[Shape]) -> Iterator[Condition]:
    pads = padding(node, facts.inputs(node))
    if pads and node.attr("mode") == "reflect":
        for length, (before, after) in zip(shapes[0], pads, strict=True):
            yield Condition(operator.lt, before, length)
            yield Condition(operator.lt, after, length)


def _top_k(node: Node, facts: Facts, shapes: list[Shape]) -> Iterator[Condition]:
    for count in facts[node.input(1)].elements or ():
        yield Condition(operator.le, count, shapes[0][node.attr("axis")])


def _gather(node: Node, facts: Facts, shapes: list[Shape]) -> Iterator[Condition]:
    largest = _largest_index(node.operand(1), facts)
    if largest is not None:
        yield Condition(operator.lt, largest, shapes[0][node.attr("axis")])


def _gather_nd(node: Node, facts: Facts, shapes: list[Shape]) -> Iterator[Condition]:
    """Exporters stack one tensor of indices for each axis, as for a mask that covers a cache."""
    stack = node.operand(1).producer
    if stack is None or stack.kind != "Concat" or shapes[1][-1] != len(stack.operands):
        return
    indexed_lengths = shapes[0][node.attr("batch_dims", 0) :]
    for indices, length in zip(stack.operands, indexed_lengths, strict=False):
        largest = _largest_index(indices, facts)
        if largest is None:
            continue
        if isinstance(largest, int) or isinstance(length, int):
            yield Condition(operator.lt, largest, length)
        else:  # a longer axis would run too, but its end would go unread
            yield Condition(operator.eq, largest + 1, length)


def _largest_index(indices: Value, facts: Facts) -> Dim | None:
    """Find the largest of known indices, or of a Range that is only rearranged or shifted."""
    shift: Dim = 0
    while True:
        if known := facts[indices].ints:
            return max(known) + shift
        node = indices.producer
        if node is None:
            return None
        if node.kind == "Range":
            limit = facts[node.input(1)].elements
            return limit[0] - 1 + shift if limit else None
        indices = node.operand()
        if node.kind == "Add":
            offset = node.operand(1)
            if facts[offset].elements is None:
                indices, offset = offset, indices
            amounts = facts[offset].elements
            if amounts is None or len(amounts) != 1:
                return None
            shift = shift + amounts[0]
        elif node.kind not in _REARRANGING:
            return None


_CONDITIONS_OF: dict[str, Callable[[Node, Facts, list[Shape]], Iterator[Condition]]] = {
    **dict.fromkeys(schemas.BROADCASTING, _elementwise),
    "AveragePool": _pool,
    "BatchNormalization": _normalization,
    "Concat": _concat,
    "Conv": _conv,
    "ConvTranspose": _conv,
    "Expand": _expand,
    "Gather": _gather,
    "GatherND": _gather_nd,
    "Gemm": _gemm,
    "InstanceNormalization": _normalization,
    "LayerNormalization": _normalization,
    "LpPool": _pool,
    "MatMul": _matmul,
    "MatMulInteger": _matmul,
    "MaxPool": _pool,
    "Pad": _pad,
    "Reshape": _reshape,
    "Split": _split,
    "Squeeze": _squeeze,
    "TopK": _top_k,
}
