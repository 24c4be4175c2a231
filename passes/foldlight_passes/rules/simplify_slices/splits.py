"""Rules that make a Split smaller, or make one out of several Slices."""

from __future__ import annotations

from typing import NamedTuple

from foldlight_passes.data.causes import Cause
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.rewrite import build
from foldlight_passes.rewrite.build import rebuilt
from foldlight_passes.rewrite.edits import Edit, Inherit, Replace
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.rule import (
    NO_MATCH,
    Outcome,
    Refusal,
    Rewrite,
    only_for,
    producer,
    rule,
)
from foldlight_passes.rules.helpers.pieces import axis_of, sliced_piece, whole
from foldlight_passes.shapes import slicing
from foldlight_passes.shapes.fact import all_ints
from foldlight_passes.support.wording import listing, plural

_SPLIT_HAS_SIZES_SINCE = 2  # the opset
_MOST_SLICES_LISTED = 3


class _Run(NamedTuple):
    """Consecutive outputs of a Split that are consecutive inputs of a Concat."""

    split: Node
    first_output: int
    first_input: int
    length: int


@rule("Concat")
def join_split_run(concat: Node, facts: Facts) -> Outcome:
    """Neighbouring outputs of a Split that a Concat joins again, in order, become one output.

    The Split and the Concat must work on the same axis, and nothing else may read those outputs.
    """
    sources = [_before_identities(value) for value in concat.operands]
    first_refusal = None
    for first_input in range(len(sources)):
        run = _run_from(sources, first_input, facts)
        if run is None:
            continue
        outcome = _join(run, concat, facts)
        if isinstance(outcome, Rewrite):
            return outcome
        first_refusal = first_refusal or outcome
    return first_refusal


def _before_identities(value: Value) -> Value:
    identity = producer(value, "Identity")
    while identity and len(identity.operand().uses) == 1:
        value = identity.operand()
        identity = producer(value, "Identity")
    return value


def _run_from(sources: list[Value], first_input: int, facts: Facts) -> _Run | None:
    """Find the longest run that begins at this input, if it has at least two outputs."""
    split = producer(sources[first_input], "Split")
    if split is None:
        return None
    first_output = facts.shared(_output_positions, split)[sources[first_input]]
    longest = min(len(sources) - first_input, len(split.outputs) - first_output)
    length = 1
    while length < longest:
        if sources[first_input + length] is not split.outputs[first_output + length]:
            break
        length += 1
    return _Run(split, first_output, first_input, length) if length > 1 else None


def _output_positions(facts: Facts, split: Node) -> dict[Value | None, int]:
    """A Split may have thousands of outputs, so they are not searched for one by one."""
    return {value: index for index, value in enumerate(split.outputs)}


def _join(run: _Run, concat: Node, facts: Facts) -> Rewrite | Refusal:
    split = run.split
    if axis_of(split, facts) != axis_of(concat, facts):
        return Refusal(Cause.MISMATCH, f"{split} cuts another axis than it joins", [split])
    inputs = concat.operands
    end = run.first_input + run.length
    before = inputs[: run.first_input]
    pieces = inputs[run.first_input : end]
    after = inputs[end:]

    edits: list[Edit] = []
    if run.length == len(split.outputs):
        joined = split.operand()
    else:
        for piece in pieces:
            if refusal := only_for(piece, concat):
                return refusal
        sizes = slicing.split_sizes(split, facts.inputs(split))
        if sizes is None or not all_ints(sizes):
            return Refusal(Cause.SYMBOLIC_DIM, f"the sizes of {split} are not fixed", [split])
        if set(pieces) & {*before, *after}:
            return Refusal(Cause.USED_ELSEWHERE, f"it reads a piece of {split} twice", [split])
        joined, edits = _coarser_split(run, sizes)
    result = rebuilt(concat, *before, joined, *after) if before or after else joined
    summary = (
        f"{plural(run.length, 'piece')} of {split} went straight into {concat}: they are now one."
    )
    return Rewrite(summary, [split, concat], [*edits, Replace(concat.output, result)])


def _coarser_split(run: _Run, sizes: tuple[int, ...]) -> tuple[Value, list[Edit]]:
    """Build a Split in which the run is one output. Give that, and the edits for all outputs."""
    split = run.split
    start = run.first_output
    end = start + run.length
    new_sizes = (*sizes[:start], sum(sizes[start:end]), *sizes[end:])
    coarser = build.split(split.operand(), new_sizes, split.attr("axis", 0), split.opset)
    joined = coarser.results[start]
    old_outputs = (*split.outputs[: start + 1], *split.outputs[end:])
    edits: list[Edit] = []
    for old, new in zip(old_outputs, coarser.results, strict=True):
        if old is None:
            continue
        # The joined piece is longer than the first piece of the run, and only takes its name.
        edits.append(Inherit(old, new) if new is joined else Replace(old, new))
    return joined, edits


class _Part(NamedTuple):
    """A Slice that takes one fixed stretch of one axis whose length is fixed."""

    node: Node
    axis: int
    start: int
    stop: int


@rule("Slice")
def slices_to_split(node: Node, facts: Facts) -> Outcome:
    """Slices that together cut a whole axis of one tensor into adjoining parts are one Split.

    The Split has at most seven parts, since WebGPU promises a kernel only eight buffers.
    """
    data = node.operand()
    if len(data.uses) < 2 or data.tensor or node.opset < _SPLIT_HAS_SIZES_SINCE:
        return NO_MATCH
    own = _as_part(node, facts)
    if own is None:
        return _unknown_stretch(node, facts)
    parts = _adjoining_parts(own, facts)
    length = (facts[data].shape or ())[own.axis]
    if own not in parts or parts[-1].stop != length:
        return NO_MATCH

    sizes = [part.stop - part.start for part in parts]
    split = build.split(data, sizes, own.axis, node.opset)
    slices = [part.node for part in parts]
    edits = [Replace(old.output, new) for old, new in zip(slices, split.results, strict=True)]
    # This node is the earliest of them. With its edit first, the Split takes its place.
    edits.insert(0, edits.pop(slices.index(node)))
    summary = (
        f"Replaced {listing(map(str, slices), _MOST_SLICES_LISTED)} by one Split into {sizes}."
    )
    return Rewrite(summary, slices, edits)


def _as_part(node: Node, facts: Facts) -> _Part | None:
    piece = sliced_piece(node.output, facts)
    if piece is None:
        return None
    shape = facts[piece.source].shape or ()
    cut_axes = [axis for axis, span in enumerate(piece.spans) if span != whole(shape[axis])]
    if len(cut_axes) != 1:
        return None
    axis = cut_axes[0]
    start, length, step = piece.spans[axis]
    if not (isinstance(start, int) and isinstance(length, int) and isinstance(shape[axis], int)):
        return None
    if step != 1 or length == 0:
        return None
    return _Part(node, axis, start, start + length)


def _unknown_stretch(node: Node, facts: Facts) -> Refusal | None:
    """Refuse if the Slice has a sibling, but what it takes is not fixed."""
    data = node.operand()
    if not any(_is_slice_of(data, user) and user is not node for user in data.uses):
        return NO_MATCH
    piece = sliced_piece(node.output, facts)
    if piece:
        shape = facts[data].shape or ()
        cut_axes = [axis for axis, span in enumerate(piece.spans) if span != whole(shape[axis])]
        if all(all_ints((*piece.spans[axis], shape[axis])) for axis in cut_axes):
            return NO_MATCH
    reason = f"a Split needs fixed sizes, and the bounds or the axis that it cuts from {data} vary"
    return Refusal(Cause.SYMBOLIC_DIM, reason, [data])


def _is_slice_of(data: Value, node: Node) -> bool:
    return node.kind == "Slice" and node.input(0) is data


def _adjoining_parts(own: _Part, facts: Facts) -> list[_Part]:
    """Line up Slices of the same tensor from position 0 on, each beginning where the last ends."""
    by_start = facts.shared(_parts_by_start, own.node.operand())
    parts: list[_Part] = []
    position = 0
    while True:
        if position == own.start:
            following = own
        else:
            candidates = by_start.get((own.axis, position), ())
            later = next((part for part in candidates if _comes_after(part.node, own.node)), None)
            if later is None:
                return parts
            following = later
        parts.append(following)
        position = following.stop


def _comes_after(other: Node, node: Node) -> bool:
    return other.alive and other.graph is node.graph and other.rank > node.rank


def _parts_by_start(facts: Facts, data: Value) -> dict[tuple[int, int], list[_Part]]:
    """For each axis and position, list the Slices of this tensor that begin there."""
    found: dict[tuple[int, int], list[_Part]] = {}
    for user in data.users():
        if _is_slice_of(data, user) and (part := _as_part(user, facts)):
            found.setdefault((part.axis, part.start), []).append(part)
    return found
