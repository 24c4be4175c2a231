"""Builds the chosen nodes of a region again in their new order, and joins them to the rest."""

from __future__ import annotations

from foldlight_passes.model.graph import Node, Value
from foldlight_passes.rewrite.build import with_axes
from foldlight_passes.rewrite.edits import Replace
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.rule import Refusal
from foldlight_passes.rules.helpers.reshaping import reshaped
from foldlight_passes.rules.helpers.transposing import (
    Permutation,
    composed,
    inverse,
    is_identity,
    permuted,
    transposed,
)
from foldlight_passes.rules.merge_transposes.axes import data_of
from foldlight_passes.rules.merge_transposes.choosing import moves_data, reads_as_data, typical_size
from foldlight_passes.rules.merge_transposes.operators import BUILDERS, Move
from foldlight_passes.rules.merge_transposes.spreading import Layout, Region
from foldlight_passes.rules.merge_transposes.stored import may_be_rearranged, transposed_constant
from foldlight_passes.shapes.fact import Shape


class Rebuilt:
    """The new nodes for a list of moves, and the edits that put them in place of the old ones."""

    def __init__(self, region: Region, moves: list[Move], facts: Facts) -> None:
        self.edits: list[Replace] = []
        self.replaced_nodes = [move.node for move in moves]  # and the Transposes that read them
        self.sizes: dict[Node, int] = {}  # how many elements each new Transpose moves
        self._region = region
        self._facts = facts
        self._moves = {move.node: move for move in moves}
        self._results: dict[Value, Value] = {}  # for each old result, the new one in its new order
        self._built: dict[Layout, Value] = {}
        for move in moves:
            data = [self._in_order(value, move.order) for value in data_of(move.node)]
            results = BUILDERS[move.node.kind](move, data, facts)
            assert not isinstance(results, Refusal)  # the rule has asked before
            self._results.update(zip(move.node.results, results, strict=True))
        for move in moves:
            for value in move.node.results:
                self._serve_readers(value, rank=len(move.result_order))

    def _serve_readers(self, value: Value, rank: int) -> None:
        """Make the edits for the readers of a value that do not move."""
        is_needed_as_it_was = False
        for reader in value.users():
            perm = self._region.border_perm(reader)
            if perm and len(perm) == rank:
                self.replaced_nodes.append(reader)
                self._serve_readers(reader.output, rank)
            elif reader not in self._moves or not reads_as_data(reader, value):
                is_needed_as_it_was = True
        if is_needed_as_it_was:
            self.edits.append(Replace(value, self._in_order(value, tuple(range(rank)))))

    def _in_order(self, value: Value, order: Permutation) -> Value:
        """Give an old value with its axes in this order. Each is built only once."""
        layout = Layout(value, order)
        if layout not in self._built:
            self._built[layout] = self._build(value, order)
        return self._built[layout]

    def _build(self, value: Value, order: Permutation) -> Value:
        maker = value.producer
        move = self._moves.get(maker) if maker else None
        shape = self._facts[value].shape or ()
        if move and not move.sources:  # a scalar or a shape is the same in any order
            return self._turned(self._results[value], shape, order)
        perm = self._region.border_perm(maker)
        if maker and perm and len(perm) == len(order):
            return self._in_order(maker.operand(), composed(perm, order))
        if move and len(move.result_order) == len(order):
            rest = composed(inverse(move.result_order), order)
            return self._turned(self._results[value], permuted(shape, move.result_order), rest)
        if move or (perm and shape):  # it is broadcast, so it must first be as it was
            return self._turned(self._in_order(value, tuple(range(len(shape)))), shape, order)
        if is_identity(order):
            return value
        if may_be_rearranged(value):
            return transposed_constant(value, order)
        for reader in value.users():
            if self._region.border_perm(reader) == order:
                return reader.output
        return self._turned(value, shape, order)

    def _turned(self, value: Value, shape: Shape, order: Permutation) -> Value:
        """Build a Transpose, or a reshape if that can do the same."""
        if is_identity(order) or all(length == 1 for length in shape):
            return value
        opset = self._region.graph.opsets[""]
        missing_axes = range(len(order) - len(shape))
        padded = (1,) * len(missing_axes) + shape
        is_reshape = not moves_data(shape, order)
        if is_reshape and (new := reshaped(value, shape, permuted(padded, order), opset)):
            return new
        if missing_axes:
            value = with_axes("Unsqueeze", value, missing_axes, opset)
        new = transposed(value, order)
        if new.producer and not is_reshape:
            self.sizes[new.producer] = typical_size(shape)
        return new
