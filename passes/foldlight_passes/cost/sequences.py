"""Follows the shapes of the tensors in a sequence, of which a fact knows only the type."""

from __future__ import annotations

from foldlight_passes.model.graph import Node, Value
from foldlight_passes.model.tensor import INT64
from foldlight_passes.shapes.drafts import Result
from foldlight_passes.shapes.fact import Fact, Inputs

_MOST_ITEMS = 4096


class Sequences:
    """The items of each sequence, where they are known. One SizedInferrer owns it."""

    def __init__(self) -> None:
        self._items: dict[Value | None, list[Fact]] = {}

    def pass_on(self, source: Value | None, target: Value | None) -> None:
        """Let the result of a call or an If hold what its function or its branch returns."""
        if source in self._items:
            self._items[target] = self._items[source]

    def follow(self, node: Node, inputs: Inputs) -> Result | None:
        """Note the items of a sequence that the node makes, or give the tensor that it makes."""
        self._items.pop(node.output, None)  # a Loop's body is inferred more than once
        items = self._items.get(node.input(0))
        match node.kind:
            case "SequenceEmpty" | "SequenceConstruct":
                self._items[node.output] = list(inputs)
            case "SplitToSequence":
                self._items[node.output] = _pieces(node, inputs)
            case "SequenceInsert" if items is not None:
                position = _numbers(inputs[2])[0] if node.input(2) else len(items)
                self._items[node.output] = [*items[:position], inputs[1], *items[position:]]
            case "SequenceAt" if items is not None:
                return items[_numbers(inputs[1])[0]]
            case "SequenceLength" if items is not None:
                return Fact(INT64, (), elements=(len(items),))
            case "ConcatFromSequence" if items is not None:
                return _joined(node, items)
        return None


def _numbers(fact: Fact) -> tuple[int, ...]:
    if fact.ints is None:
        raise ValueError("the elements are not known")
    return fact.ints


def _pieces(split: Node, inputs: Inputs) -> list[Fact]:
    data = inputs[0]
    shape = data.require_static_shape()
    axis = split.attr("axis") % len(shape)
    before = shape[:axis]
    after = shape[axis + 1 :]
    if inputs.at(1).rank == 1:
        lengths = list(_numbers(inputs[1]))
    else:
        step = _numbers(inputs[1])[0] if split.input(1) else 1
        starts = range(0, shape[axis], step)
        if len(starts) > _MOST_ITEMS:
            raise ValueError("there are too many pieces to follow")
        lengths = [min(step, shape[axis] - start) for start in starts]
    if not split.input(1) and not split.attr("keepdims"):
        return [Fact(data.dtype, before + after)] * len(lengths)
    return [Fact(data.dtype, (*before, length, *after)) for length in lengths]


def _joined(concat: Node, items: list[Fact]) -> Fact:
    shape = list(items[0].require_static_shape())
    axis = concat.attr("axis")
    if concat.attr("new_axis"):
        shape.insert(axis % (len(shape) + 1), len(items))
    else:
        shape[axis] = sum(item.require_static_shape()[axis] for item in items)
    return Fact(items[0].dtype, tuple(shape))
