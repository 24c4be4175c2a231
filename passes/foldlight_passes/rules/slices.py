"""Removes cutting and joining that undo each other."""

from __future__ import annotations

from itertools import pairwise

from foldlight_passes.model.graph import Node, Value
from foldlight_passes.model.shapes import slicing
from foldlight_passes.model.shapes.fact import all_ints, axis_in
from foldlight_passes.model.shapes.slicing import Span
from foldlight_passes.rewrite import build
from foldlight_passes.rewrite.build import rebuilt
from foldlight_passes.rewrite.edits import Edit, Inherit, Replace
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.rule import (
    NO_MATCH,
    Cause,
    Outcome,
    Refusal,
    Rewrite,
    only_for,
    producer,
    replace,
    rule,
)
from foldlight_passes.rules.counting import gain
from foldlight_passes.rules.pieces import Piece, trace
from foldlight_passes.text import listing, plural


def _axis(node: Node, facts: Facts) -> int:
    """Of a Concat or Split; as written if the rank is unknown."""
    rank, axis = facts[node.output].rank, int(node.attr("axis", 0))
    return axis_in(axis, rank) if rank else axis


@rule("Slice", "Split")
def trace_to_source(node: Node, facts: Facts) -> Outcome:
    """A result that is one piece of one earlier tensor is taken from that tensor.

    Transpose permutes the axes of a piece, Concat offsets it, Slice and Split narrow it. So a Split
    at the boundaries of a Concat gives back the Concat's inputs, and a Slice of a Slice is one
    Slice. It applies only when fewer nodes are left.
    """
    inner = producer(node.operand(), "Concat", "Slice", "Split", "Transpose", "Identity")
    if inner is None:
        return NO_MATCH
    direct: list[Value | None] = []
    for value in node.outputs:
        pieces = list(trace(value, facts))[::-1] if value and value.uses else []
        ways = [way for piece in pieces if (way := piece.realize(facts, node.opset))]
        if value and value.uses and not ways:
            return Refusal(
                Cause.SYMBOLIC_DIM, f"it is not known which elements {value} holds", [value]
            )
        direct.append(max(ways, key=lambda way: gain([node], [way]), default=None))
    if gain([node], filter(None, direct)) <= 0:
        reason = f"taking its result from before {inner} would not leave fewer nodes"
        return Refusal(Cause.NO_GAIN, reason, [inner])
    summary = (
        f"Traced {node} back through {inner}: its result is now taken from where it came from."
    )
    return replace(node, direct, summary, [inner])


def _behind_identities(value: Value) -> Value:
    while (node := producer(value, "Identity")) and len(node.operand().uses) == 1:
        value = node.operand()
    return value


@rule("Concat")
def join_split_run(concat: Node, facts: Facts) -> Outcome:
    """Consecutive outputs of a Split that enter consecutive slots of a Concat become one piece.

    Both must work on the same axis, and nothing else may need the pieces.
    """
    slots = [_behind_identities(value) for value in concat.operands]
    refusal = None
    for first, value in enumerate(slots):
        split = producer(value, "Split")
        if split is None:
            continue
        start, count = split.outputs.index(value), 1
        while (
            slots[first + count : first + count + 1]
            == list(split.outputs[start + count :][:1])
            != []
        ):
            count += 1
        if count > 1:
            outcome = _join(concat, first, split, start, count, facts)
            if isinstance(outcome, Rewrite):
                return outcome
            refusal = refusal or outcome
    return refusal


def _join(concat: Node, first: int, split: Node, start: int, count: int, facts: Facts) -> Outcome:
    if _axis(split, facts) != _axis(concat, facts):
        return Refusal(Cause.MISMATCH, f"{split} cuts another axis than it joins", [split])
    before, run, after = (
        concat.operands[a:b] for a, b in pairwise((0, first, first + count, None))
    )
    edits: list[Edit] = []
    if count == len(split.outputs):
        joined = split.operand()
    else:
        for value in run:
            if refusal := only_for(value, concat):
                return refusal
        sizes = slicing.split_sizes(split, facts.inputs(split))
        if sizes is None or not all_ints(sizes) or set(run) & {*before, *after}:
            return Refusal(Cause.SYMBOLIC_DIM, f"the sizes of {split} are not fixed", [split])
        merged = (*sizes[:start], sum(sizes[start : start + count]), *sizes[start + count :])
        outputs = build.split(split.operand(), merged, split.attr("axis", 0), split.opset).results
        joined = outputs[start]
        olds = (*split.outputs[: start + 1], *split.outputs[start + count :])
        for old, new in zip(olds, outputs, strict=True):
            if old:
                edits.append(Inherit(old, new) if new is joined else Replace(old, new))
    whole = rebuilt(concat, *before, joined, *after) if before or after else joined
    summary = f"{plural(count, 'piece')} of {split} went straight into {concat}: they are now one."
    return Rewrite(summary, [split, concat], [*edits, Replace(concat.output, whole)])


@rule("Concat")
def join_adjacent_slices(concat: Node, facts: Facts) -> Outcome:
    """Concat(x[a:b], x[b:c]) on that axis is x[a:c]."""
    axis, operands = _axis(concat, facts), concat.operands
    for index, pair in enumerate(pairwise(operands)):
        left, right = (next(trace(v, facts), None) if producer(v, "Slice") else None for v in pair)
        if not left or not right or left.source is not right.source:
            continue
        a, b = left.spans[axis], right.spans[axis]
        spans = (*left.spans[:axis], Span(a.start, a.length + b.length), *left.spans[axis + 1 :])
        adjacent = a.step == b.step == 1 and a.start + a.length == b.start
        if adjacent and all(i == axis or s == right.spans[i] for i, s in enumerate(spans)):
            joined = Piece(left.source, spans, left.perm).realize(facts, concat.opset)
            rest = [*operands[:index], joined, *operands[index + 2 :]]
            new = rebuilt(concat, *rest) if len(rest) > 1 else joined
            if joined and new and gain([concat], [new]) > 0:
                return replace(
                    concat, new, f"{concat} joined neighbouring slices of {left.source}."
                )
    return NO_MATCH


@rule("Concat")
def flatten_concats(concat: Node, facts: Facts) -> Outcome:
    """Concat(Concat(a, b), c) on one axis is Concat(a, b, c), if nothing else needs the inner."""
    refusal = None
    for value in concat.operands:
        inner = producer(value, "Concat")
        if inner is None or _axis(inner, facts) != _axis(concat, facts):
            continue
        refusal = only_for(value, concat)
        if refusal is None and concat.operands.count(value) == 1:
            flat = [
                v for old in concat.operands for v in (inner.operands if old is value else [old])
            ]
            return replace(
                concat, rebuilt(concat, *flat), f"Merged {inner} into {concat}.", [inner]
            )
    return refusal


def _interval(node: Node, facts: Facts) -> tuple[int, int, int] | None:
    """The axis, start and stop of a Slice that takes one fixed stretch of one fixed axis."""
    piece = next(trace(node.output, facts), None) if node.kind == "Slice" else None
    shape = facts[node.operand()].shape or ()
    cut = [(i, s) for i, s in enumerate(piece.spans if piece else ()) if s != (0, shape[i], 1)]
    if len(cut) != 1:
        return None
    axis, (start, length, step) = cut[0]
    if isinstance(start, int) and isinstance(length, int) and isinstance(shape[axis], int):
        return (axis, start, start + length) if step == 1 and length else None
    return None


@rule("Slice")
def slices_to_split(node: Node, facts: Facts) -> Outcome:
    """Slices that cut one axis of a tensor into adjoining parts, leaving none, are a Split."""
    data = node.operand()
    own = _interval(node, facts) if len(data.uses) > 1 and node.opset >= 2 else None
    if own is None or data.tensor:
        return NO_MATCH
    parts = {own[1]: (own[2], node)}
    for user in data.users():
        if user.graph is node.graph and user.rank > node.rank and user.input(0) is data:
            other = _interval(user, facts)
            if other and other[0] == own[0]:
                parts.setdefault(other[1], (other[2], user))
    ends, members = [0], []
    while ends[-1] in parts:
        members.append(parts[ends[-1]][1])
        ends.append(parts[ends[-1]][0])
    if ends[-1] != (facts[data].shape or ())[own[0]] or node not in members:
        return NO_MATCH
    sizes = [stop - start for start, stop in pairwise(ends)]
    split = build.split(data, sizes, own[0], node.opset)
    edits = [Replace(old.output, new) for old, new in zip(members, split.results, strict=True)]
    edits.sort(key=lambda edit: edit.old is not node.output)  # the Split goes where the first was
    return Rewrite(f"{listing(map(str, members), 3)} are one Split into {sizes}.", members, edits)
