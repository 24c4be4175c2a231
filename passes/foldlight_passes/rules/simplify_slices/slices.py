"""Removes cutting and joining that undo each other."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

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
    replace,
    rule,
)
from foldlight_passes.rules.helpers.counting import gain
from foldlight_passes.rules.helpers.pieces import trace
from foldlight_passes.shapes import slicing
from foldlight_passes.shapes.arguments import axis_in
from foldlight_passes.shapes.fact import all_ints
from foldlight_passes.support.wording import listing, plural


def axis_of(node: Node, facts: Facts) -> int:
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
        start = facts.shared(_output_positions, split)[value]
        count = _common_length(slots, first, split.outputs, start)
        if count > 1:
            outcome = _join(concat, first, split, start, count, facts)
            if isinstance(outcome, Rewrite):
                return outcome
            refusal = refusal or outcome
    return refusal


def _output_positions(facts: Facts, node: Node) -> dict[Value | None, int]:
    return {value: index for index, value in enumerate(node.outputs)}


def _common_length(a: Sequence[object], in_a: int, b: Sequence[object], in_b: int) -> int:
    """For how many items the two agree, from these positions on."""
    longest = min(len(a) - in_a, len(b) - in_b)
    return next((n for n in range(longest) if a[in_a + n] is not b[in_b + n]), longest)


def _join(concat: Node, first: int, split: Node, start: int, count: int, facts: Facts) -> Outcome:
    if axis_of(split, facts) != axis_of(concat, facts):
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


def _slices_by_start(facts: Facts, data: Value) -> dict[tuple[int, int], list[tuple[int, Node]]]:
    """For each axis and start, the Slices of this tensor that begin there, with their stops."""
    found: dict[tuple[int, int], list[tuple[int, Node]]] = {}
    for user in data.users():
        if user.kind == "Slice" and user.input(0) is data and (interval := _interval(user, facts)):
            axis, start, stop = interval
            found.setdefault((axis, start), []).append((stop, user))
    return found


@rule("Slice")
def slices_to_split(node: Node, facts: Facts) -> Outcome:
    """Slices that cut one axis of a tensor into adjoining parts, leaving none, are a Split.

    It has seven parts at most, since WebGPU promises a kernel only eight buffers.
    """
    data = node.operand()
    own = _interval(node, facts) if len(data.uses) > 1 and node.opset >= 2 else None
    if own is None or data.tensor:
        return NO_MATCH
    axis, own_start, own_stop = own
    slices = facts.shared(_slices_by_start, data)

    def part_from(start: int) -> tuple[int, Node] | None:
        if start == own_start:
            return own_stop, node
        for stop, other in slices.get((axis, start), ()):
            if other.alive and other.graph is node.graph and other.rank > node.rank:
                return stop, other
        return None

    ends, members = [0], []
    while part := part_from(ends[-1]):
        ends.append(part[0])
        members.append(part[1])
    if ends[-1] != (facts[data].shape or ())[axis] or node not in members:
        return NO_MATCH
    sizes = [stop - start for start, stop in pairwise(ends)]
    split = build.split(data, sizes, axis, node.opset)
    edits = [Replace(old.output, new) for old, new in zip(members, split.results, strict=True)]
    edits.sort(key=lambda edit: edit.old is not node.output)  # the Split goes where the first was
    return Rewrite(f"{listing(map(str, members), 3)} are one Split into {sizes}.", members, edits)
