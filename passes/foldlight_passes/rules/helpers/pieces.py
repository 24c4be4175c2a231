"""Describes a tensor as a piece of another, and follows that piece upstream."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from foldlight_passes.model.graph import Node, Value
from foldlight_passes.rewrite import build
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rules.merge_transposes import perm_of, transposed
from foldlight_passes.rules.simplify_shapes.reshapes import constant_cut
from foldlight_passes.shapes import dims, slicing
from foldlight_passes.shapes.arguments import axis_in
from foldlight_passes.shapes.dims import Dim
from foldlight_passes.shapes.slicing import Span

_MAX_STEPS = 16


class Piece(NamedTuple):
    """Transpose(source[spans], perm)."""

    source: Value
    spans: tuple[Span, ...]
    perm: tuple[int, ...]

    def realize(self, facts: Facts, opset: int) -> Value | None:
        """Nodes that compute it, if constant bounds can say it."""
        cuts = {}
        for axis, (span, length) in enumerate(
            zip(self.spans, facts[self.source].shape or (), strict=True)
        ):
            if span != (0, length, 1):
                cut = constant_cut(span, length)
                if cut is None:
                    return None
                cuts[axis] = cut
        part = build.sliced(self.source, cuts, opset) if cuts else self.source
        return part and transposed(part, self.perm)


def trace(value: Value, facts: Facts) -> Iterator[Piece]:
    """The value as a piece of ever earlier ones."""
    shape = facts[value].shape
    if not shape:
        return
    piece: Piece | None = Piece(
        value, tuple(Span(0, dim) for dim in shape), tuple(range(len(shape)))
    )
    for _ in range(_MAX_STEPS):
        node = piece.source.producer if piece else None
        piece = _step(piece, node, facts) if piece and node and node.inputs else None
        if piece is None or facts[piece.source].rank != len(shape):
            return
        yield piece


def _step(piece: Piece, node: Node, facts: Facts) -> Piece | None:
    spans, data = list(piece.spans), node.operand()
    if node.kind == "Transpose" and (perm := perm_of(node, facts)):
        spans = [piece.spans[perm.index(axis)] for axis in range(len(perm))]
        return Piece(data, tuple(spans), tuple(perm[axis] for axis in piece.perm))
    if node.kind == "Slice":
        shape, cuts = facts[data].shape, slicing.cuts(node, facts.inputs(node))
        if shape is None or cuts is None:
            return None
        for axis, cut in cuts.items():
            outer, inner = spans[axis], slicing.span(cut, shape[axis])
            if inner is None:
                return None
            spans[axis] = Span(
                inner.start + outer.start * inner.step, outer.length, outer.step * inner.step
            )
    elif node.kind == "Split" and (sizes := slicing.split_sizes(node, facts.inputs(node))):
        axis = axis_in(node.attr("axis", 0), len(spans))
        offset = sum(sizes[: node.outputs.index(piece.source)])
        spans[axis] = spans[axis]._replace(start=spans[axis].start + offset)
    elif node.kind == "Concat":
        return _within_one_input(piece, node, facts)
    elif node.kind != "Identity":
        return None
    return Piece(data, tuple(spans), piece.perm)


def _within_one_input(piece: Piece, concat: Node, facts: Facts) -> Piece | None:
    axis = axis_in(concat.attr("axis"), len(piece.spans))
    start, count, step = piece.spans[axis]
    ends = (start, start + (count - 1) * step)
    low, high = ends if step > 0 else ends[::-1]
    offset: Dim = 0
    for value in concat.operands:
        shape = facts[value].shape
        if shape is None or len(shape) != len(piece.spans):
            return None
        if dims.at_most(offset, low) and dims.at_most(high + 1, offset + shape[axis]):
            whole = facts[concat.output].shape or ()
            spans = [  # the inputs agree on the other axes, though their symbols may differ
                Span(0, own) if span == (0, joint, 1) else span
                for span, own, joint in zip(piece.spans, shape, whole, strict=True)
            ]
            spans[axis] = Span(start - offset, count, step)
            return Piece(value, tuple(spans), piece.perm)
        offset = offset + shape[axis]
    return None
