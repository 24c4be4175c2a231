"""Knows which axes of each value vary once a dimension is open, and what they consist of."""

from __future__ import annotations

import re
from typing import NamedTuple

from onnx import TypeProto

from foldlight_passes.hand_edits.surgery import Surgery
from foldlight_passes.model.graph import Graph, Node, Value
from foldlight_passes.rewrite.build import ints, op
from foldlight_passes.rewrite.edits import SetType
from foldlight_passes.shapes import dims
from foldlight_passes.shapes.dims import Dim
from foldlight_passes.shapes.fact import Fact, Inputs

_NOT_A_BATCH = re.compile("seq|len|time|token|frame|step", re.IGNORECASE)


class Place(NamedTuple):
    """A dimension of an input that is opened."""

    input: Value
    axis: int
    symbol: str
    length: int  # that it had

    @property
    def is_batch(self) -> bool:
        """Whether it counts samples, which the model must keep apart."""
        if "batch" in self.symbol.lower():
            return True
        return self.axis == 0 and not _NOT_A_BATCH.search(self.symbol)

    def __str__(self) -> str:
        return f"axis {self.axis} of {self.input}"


class Piece(NamedTuple):
    """A varying factor of an axis. In `sequence × batch`, the batch has the sequence outside it."""

    source: Value  # a value that has this length as a whole axis
    axis: int
    old: Dim  # what the length was
    outside: Dim = 1


class Lengths:
    """The shapes before and after opening. One opening owns it."""

    def __init__(self, work: Surgery) -> None:
        self._work = work
        self.facts = work.facts
        self.nodes = work.model.graph.walk()
        self.opened: list[Place] = []
        self.old_inputs = {node: work.facts.inputs(node) for node in self.nodes}
        self.old: dict[Value, Fact] = {
            value: work.facts[value]
            for graph in work.model.graph.graphs()
            for value in graph.values()
        }
        self.remarks: list[str] = []
        self.hidden: set[Value] = set()  # they may vary, but the inference has lost their shapes
        self._pieces: dict[tuple[Value, int], list[Piece]] = {}
        self._pieces_of_length: dict[Dim, list[Piece]] = {}  # as first seen
        self._measured: dict[tuple[Value, int], Value] = {}

    def open(self, place: Place) -> None:
        assert place.input.info is not None
        type_ = TypeProto()
        type_.CopyFrom(place.input.info.type)
        type_.tensor_type.shape.dim[place.axis].dim_param = place.symbol
        self._work.apply([SetType(place.input, type_)])
        self.opened.append(place)
        self.note(place.input, place.axis, [Piece(place.input, place.axis, place.length)])

    def varying(self, node: Node, slot: int) -> list[int]:
        """List the axes of a node's input whose lengths are no longer what they were."""
        return differing(self.old_inputs[node].at(slot), self.facts[node.input(slot)])

    def inputs(self, node: Node) -> Inputs:
        return self.facts.inputs(node)

    def note(self, value: Value, axis: int, pieces: list[Piece]) -> None:
        self._pieces[value, axis] = pieces
        shape = self.facts[value].shape
        if shape is not None:
            self._pieces_of_length.setdefault(shape[axis], pieces)

    def pass_on(self, node: Node) -> None:
        """An axis of a result consists of the same as an equally long axis of an input."""
        returned = [value for body in node.bodies for value in body.outputs]
        known: dict[Dim, list[Piece]] = {}
        for value in (*node.operands, *returned):
            for axis, length in enumerate(self.facts[value].shape or ()):
                if (value, axis) in self._pieces:
                    known.setdefault(length, self._pieces[value, axis])
        may_vary = bool(known) or not self.hidden.isdisjoint([*node.operands, *returned])
        for result in node.results:
            if may_vary and not _is_inferred(self.facts[result]):
                self.hidden.add(result)
            old = self.old[result].shape or ()
            shape = self.facts[result].shape or ()
            for axis in differing(self.old[result], self.facts[result]):
                pieces = known.get(shape[axis]) or self.of_length(shape[axis], node.graph)
                if not pieces or not _are_visible(pieces, node.graph):
                    pieces = [Piece(result, axis, old[axis])]
                self.note(result, axis, pieces)

    def pieces(self, node: Node, slot: int, axis: int) -> list[Piece]:
        """Say what a varying axis of a node's input consists of."""
        value = node.operand(slot)
        length = (self.facts[value].shape or ())[axis]
        old = (self.old_inputs[node][slot].shape or ())[axis]
        known = self._pieces.get((value, axis)) or self.of_length(length, node.graph)
        return known or [Piece(value, axis, old)]

    def holds_batch(self, node: Node, slot: int, axis: int) -> bool:
        batches = [(place.input, place.axis) for place in self.opened if place.is_batch]
        return any((piece.source, piece.axis) in batches for piece in self.pieces(node, slot, axis))

    def of_length(self, length: Dim, graph: Graph) -> list[Piece]:
        pieces = self._pieces_of_length.get(length, [])
        return pieces if _are_visible(pieces, graph) else []

    def measure(self, piece: Piece, graph: Graph) -> Value:
        """Give a vector that holds the piece's length in a run, for the nodes of this graph."""
        key = (piece.source, piece.axis)
        value = self._measured.get(key)
        if value is None or (value.id and not (value.alive and value.visible_from(graph))):
            value = op.Gather(op.Shape(piece.source), ints([piece.axis]))
            self._measured[key] = value
        return value


def differing(old: Fact, new: Fact) -> list[int]:
    if old.shape is None or new.shape is None or len(old.shape) != len(new.shape):
        return []
    return [axis for axis, length in enumerate(new.shape) if length != old.shape[axis]]


def _is_inferred(fact: Fact) -> bool:
    return fact.shape is not None and all(map(dims.follows_inputs, fact.shape[:1]))


def _are_visible(pieces: list[Piece], graph: Graph) -> bool:
    return all(piece.source.visible_from(graph) for piece in pieces)
