"""Describes a tensor as a piece of another, and follows that piece upstream.

A piece takes a *span* of positions from each axis of its source. Going upstream, a Transpose
permutes the spans, a Slice or Split shifts them, and a Concat picks the input that holds them.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from foldlight_passes.model.graph import Node, Value
from foldlight_passes.rewrite import build
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rules.helpers.transposing import Permutation, composed, perm_of, transposed
from foldlight_passes.shapes import dims, slicing
from foldlight_passes.shapes.arguments import axis_in
from foldlight_passes.shapes.dims import Dim
from foldlight_passes.shapes.slicing import Span

_MOST_NODES_TRACED = 16
_TO_THE_END = 2**63 - 1  # as the stop of a Slice


def whole(length: Dim) -> Span:
    """Give the span that takes every position of an axis, in order."""
    return Span(0, length)


def axis_of(node: Node, facts: Facts) -> int:
    """Give the axis of a Concat or Split, counted from the front if the rank is known."""
    axis = int(node.attr("axis", 0))
    rank = facts[node.output].rank
    return axis_in(axis, rank) if rank else axis


def constant_cut(span: Span, length: Dim) -> tuple[int, int, int] | None:
    """Write a span as the constant start, stop and step of a Slice.

    The answer is None unless each end of the span is a fixed distance from an end of the axis.
    """
    start, count, step = span
    if abs(step) > dims.LONGEST:
        return None  # its stop may not fit an int64
    stop = start + count * step
    if isinstance(start, int) and isinstance(stop, int):
        if not count:
            return 0, 0, 1
        if stop < 0:  # it runs backwards through position 0, but -1 would mean the last position
            return start, -dims.LONGEST, step
        return start, stop, step
    if step != 1:
        return None
    first = _constant_position(start, length)
    last = _constant_position(stop, length)
    if first is None or last is None:
        return None
    return first, last, 1


def _constant_position(position: Dim, length: Dim) -> int | None:
    if isinstance(position, int):
        return position
    from_the_end = position - length
    if not isinstance(from_the_end, int):
        return None
    return _TO_THE_END if from_the_end == 0 else from_the_end


class Piece(NamedTuple):
    """The tensor Transpose(source[spans], perm)."""

    source: Value
    spans: tuple[Span, ...]
    perm: Permutation

    def realize(self, facts: Facts, opset: int) -> Value | None:
        """Build the nodes that compute it, or give None if constant bounds cannot describe it."""
        shape = facts[self.source].shape or ()
        cuts = {}
        for axis, (span, length) in enumerate(zip(self.spans, shape, strict=True)):
            if span != whole(length):
                cut = constant_cut(span, length)
                if cut is None:
                    return None
                cuts[axis] = cut
        part = build.sliced(self.source, cuts, opset) if cuts else self.source
        if part is None:
            return None
        return transposed(part, self.perm)


def trace(value: Value, facts: Facts) -> Iterator[Piece]:
    """Yield the value as a piece of earlier and earlier tensors."""
    shape = facts[value].shape
    if not shape:
        return
    piece = Piece(value, tuple(map(whole, shape)), tuple(range(len(shape))))
    for _ in range(_MOST_NODES_TRACED):
        earlier = _one_node_back(piece, facts)
        if earlier is None or facts[earlier.source].rank != len(shape):
            return
        piece = earlier
        yield piece


def sliced_piece(value: Value, facts: Facts) -> Piece | None:
    """Describe the result of a Slice as a piece of its input. For other values, give None."""
    if value.producer is None or value.producer.kind != "Slice":
        return None
    return next(trace(value, facts), None)


def _one_node_back(piece: Piece, facts: Facts) -> Piece | None:
    node = piece.source.producer
    if node is None or not node.inputs:
        return None
    match node.kind:
        case "Identity":
            return piece._replace(source=node.operand())
        case "Transpose":
            return _before_transpose(piece, node, facts)
        case "Slice":
            return _before_slice(piece, node, facts)
        case "Split":
            return _before_split(piece, node, facts)
        case "Concat":
            return _before_concat(piece, node, facts)
    return None


def _before_transpose(piece: Piece, transpose: Node, facts: Facts) -> Piece | None:
    perm = perm_of(transpose, facts)
    if not perm:
        return None
    spans = tuple(piece.spans[perm.index(axis)] for axis in range(len(perm)))
    return Piece(transpose.operand(), spans, composed(perm, piece.perm))


def _before_slice(piece: Piece, node: Node, facts: Facts) -> Piece | None:
    data = node.operand()
    shape = facts[data].shape
    cuts = slicing.cuts(node, facts.inputs(node))
    if shape is None or cuts is None:
        return None
    spans = list(piece.spans)
    for axis, cut in cuts.items():
        first = slicing.span(cut, shape[axis])  # what the Slice takes from its input
        if first is None:
            return None
        second = spans[axis]  # what the piece takes from that
        start = first.start + second.start * first.step
        spans[axis] = Span(start, second.length, second.step * first.step)
    return Piece(data, tuple(spans), piece.perm)


def _before_split(piece: Piece, split: Node, facts: Facts) -> Piece | None:
    sizes = slicing.split_sizes(split, facts.inputs(split))
    if not sizes:
        return None
    spans = list(piece.spans)
    axis = axis_in(split.attr("axis", 0), len(spans))
    offset = sum(sizes[: split.outputs.index(piece.source)])
    spans[axis] = spans[axis]._replace(start=spans[axis].start + offset)
    return Piece(split.operand(), tuple(spans), piece.perm)


def _before_concat(piece: Piece, concat: Node, facts: Facts) -> Piece | None:
    """Find the one input of the Concat that holds the whole piece, if there is one."""
    axis = axis_in(concat.attr("axis"), len(piece.spans))
    start, count, step = piece.spans[axis]
    last = start + (count - 1) * step
    lowest = start if step > 0 else last
    highest = last if step > 0 else start
    offset: Dim = 0
    for value in concat.operands:
        shape = facts[value].shape
        if shape is None or len(shape) != len(piece.spans):
            return None
        end = offset + shape[axis]
        if dims.at_most(offset, lowest) and dims.at_most(highest + 1, end):
            # The inputs agree on the other axes, but each may have its own symbol for the length.
            joined_shape = facts[concat.output].shape or ()
            spans = [
                whole(own) if span == whole(joined) else span
                for span, own, joined in zip(piece.spans, shape, joined_shape, strict=True)
            ]
            spans[axis] = Span(start - offset, count, step)
            return Piece(value, tuple(spans), piece.perm)
        offset = end
    return None
