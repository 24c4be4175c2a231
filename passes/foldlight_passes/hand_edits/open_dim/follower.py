"""Walks a graph whose inputs have been opened, and mends the nodes that hold the old length."""

from __future__ import annotations

from collections.abc import Callable

from foldlight_passes.hand_edits.open_dim import widening
from foldlight_passes.hand_edits.open_dim.lengths import Lengths, Piece, Place
from foldlight_passes.hand_edits.open_dim.menders import MENDERS
from foldlight_passes.hand_edits.open_dim.mixing import require_samples_apart
from foldlight_passes.hand_edits.open_dim.reshapes import note_layout
from foldlight_passes.hand_edits.open_dim.single_sample import rebuilt_for_batch
from foldlight_passes.hand_edits.open_dim.targets import Entry, scaled, with_entries
from foldlight_passes.hand_edits.open_dim.ties import Axis, Tie, is_target, lengths_of, ties_of
from foldlight_passes.hand_edits.surgery import Surgery
from foldlight_passes.model import schemas
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.rewrite.edits import BrokenGraph, Reconnect, Replace
from foldlight_passes.shapes.dims import Dim
from foldlight_passes.shapes.problems import is_ruled_out
from foldlight_passes.shapes.standard import plain_error


class Follower:
    """One walk over the nodes that the model had.

    Where a varying axis meets a fixed one, the fixed one is traced to where its length is written.
    That is mended, and the walk goes on from there.
    """

    def __init__(self, work: Surgery, lengths: Lengths, poll: Callable[[], None]) -> None:
        self._work = work
        self._lengths = lengths
        self._poll = poll
        self._index = {node: index for index, node in enumerate(lengths.nodes)}
        self._traced: set[tuple[Node, Axis]] = set()
        self._widened: set[tuple[Node, Axis]] = set()

    def follow(self) -> None:
        nodes = self._lengths.nodes
        index = 0
        while index < len(nodes):
            self._poll()
            node = nodes[index]
            is_relevant = node.alive and not is_ruled_out(node, self._work.facts)
            mended = self._visit(node) if is_relevant else None
            index = self._index[mended] if mended else index + 1

    def _visit(self, node: Node) -> Node | None:
        """Let one node follow. If something had to be mended first, give where to go on."""
        lengths = self._lengths
        require_samples_apart(node, lengths)
        if opened := self._open_what_is_picked_from(node):
            return opened
        if indices := widening.indices_by_sample(node, lengths):
            self._work.apply([Reconnect(node, 1, indices)], node)
        if rebuilt := rebuilt_for_batch(node, lengths):
            lengths.old[rebuilt.value] = lengths.old[node.output]
            self._work.apply([Replace(node.output, rebuilt.value)], node)
            lengths.note(rebuilt.value, rebuilt.axis, [rebuilt.piece])
            return None
        for tie in ties_of(node, lengths.inputs(node)):
            if mended := self._mend_tie(node, tie):
                return mended
        if node.kind in MENDERS and (edits := MENDERS[node.kind](node, lengths)):
            self._work.apply(edits, node)
        lengths.pass_on(node)
        if node.kind in schemas.RESHAPING:
            note_layout(node, lengths)
        error = self._work.facts.errors.get(node)
        if error and any(lengths.varying(node, slot) for slot in range(len(node.inputs))):
            raise BrokenGraph(f"{node} cannot follow: {plain_error(error)}")
        return None

    def _open_what_is_picked_from(self, node: Node) -> Node | None:
        """Exports pick from a mask with indices that count the samples and the positions."""
        lengths = self._lengths
        if node.kind not in widening.PICKING:
            return None
        shape = lengths.inputs(node)[0].shape or ()
        counted = [lengths.pieces(node, 1, axis) for axis in lengths.varying(node, 1)]
        for piece in (piece for pieces in counted for piece in pieces):
            axis = piece.axis if len(shape) > 1 else 0  # it may have been flattened
            if axis >= len(shape) or axis in lengths.varying(node, 0) or (piece.axis and not axis):
                continue
            reader, first, _ = widening.trace_back(node, Axis(0, axis), piece, lengths)
            value = reader.operand(first.slot)
            is_input = value in self._work.model.graph.required_inputs
            if is_input and first.number == piece.axis and self._open_too(value, piece.axis, piece):
                return lengths.nodes[0]
        return None

    def _mend_tie(self, node: Node, tie: Tie) -> Node | None:
        lengths = self._lengths
        old = {}
        new = {}
        for axis in tie.axes:
            before = lengths_of(node, lengths.old_inputs[node], axis.slot)
            now = lengths_of(node, lengths.inputs(node), axis.slot)
            if before is not None and now is not None and len(before) == len(now):
                old[axis] = before[axis.number]
                new[axis] = now[axis.number]
        leader = next((axis for axis in old if _varies(old[axis], new[axis])), None)
        if leader is None:
            return None
        for axis in old:
            if new[axis] != old[leader] or (tie.broadcasts and new[axis] == 1):
                continue
            if (node, axis) in self._widened:
                continue
            if is_target(node, leader.slot):
                pieces = lengths.of_length(new[leader], node.graph)
            else:
                pieces = lengths.pieces(node, leader.slot, leader.number)
            if is_target(node, axis.slot):
                return self._set_entry(node, axis, 1)  # the data brings the length along
            if len(pieces) == 1:
                return self._mend_axis(node, axis, pieces[0], tie.broadcasts)
        return None

    def _mend_axis(self, node: Node, axis: Axis, piece: Piece, broadcasts: bool) -> Node:
        """Let a fixed axis of an input follow: where its length comes from, or else right here."""
        lengths = self._lengths
        if (node, axis) not in self._traced:
            self._traced.add((node, axis))
            reader, first, there = widening.trace_back(node, axis, piece, lengths)
            # Whatever has the length 1 is shared by all samples, and is best computed once.
            is_near = reader in (node, node.operand(axis.slot).producer)
            is_shared = piece.old == 1 and not is_near
            if mended := self._mend_source(reader, first, there, is_shared):
                return mended
            if reader is not node and not is_shared and reader.operand(first.slot).tensor:
                return self._widen(reader, first, there, broadcasts=False)
        return self._widen(node, axis, piece, broadcasts)

    def _mend_source(self, reader: Node, axis: Axis, piece: Piece, is_shared: bool) -> Node | None:
        lengths = self._lengths
        value = reader.operand(axis.slot)
        if is_target(reader, axis.slot):
            length = (lengths.facts[value].elements or ())[axis.number]
            if is_shared or not isinstance(length, int):
                return None
            return self._set_entry(reader, axis, scaled(length, [piece], lengths, reader))
        if value in self._work.model.graph.required_inputs:
            return self._open_too(value, axis.number, piece)
        limit = None if is_shared else widening.counting_limit(value, axis.number, piece, lengths)
        if limit and value.producer:
            self._work.apply([Reconnect(value.producer, *limit)], value.producer)
            return value.producer
        return None

    def _open_too(self, value: Value, number: int, piece: Piece) -> Node | None:
        lengths = self._lengths
        length = (lengths.facts[value].shape or ())[number]
        for place in lengths.opened:
            if (place.input, place.axis, place.length) == (piece.source, piece.axis, length):
                lengths.open(Place(value, number, place.symbol, place.length))
                return lengths.nodes[0]
        return None

    def _set_entry(self, node: Node, axis: Axis, entry: Entry) -> Node:
        target = node.operand(axis.slot)
        elements = self._lengths.facts[target].elements or ()
        self._widened.add((node, axis))
        new = with_entries(target, elements, {axis.number: entry})
        self._work.apply([Reconnect(node, axis.slot, new)], node)
        return node

    def _widen(self, node: Node, axis: Axis, piece: Piece, broadcasts: bool) -> Node:
        self._widened.add((node, axis))
        new = widening.widened(node, axis, piece, self._lengths, broadcasts)
        self._work.apply([Reconnect(node, axis.slot, new)], node)
        return node


def _varies(old: Dim, new: Dim) -> bool:
    return new != old and not isinstance(new, int)
