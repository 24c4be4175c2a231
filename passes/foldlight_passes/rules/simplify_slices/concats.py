"""Joins the inputs of a Concat, where they are neighbouring slices or Concats themselves.

Each step makes a new Concat, so taking thousands of inputs one by one would take their square in
time and memory. Beyond `MANY`, a second rule does all of them in one step.
"""

from __future__ import annotations

from collections import Counter
from itertools import pairwise

from foldlight_passes.model.graph import Node, Value
from foldlight_passes.rewrite.build import rebuilt
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.rule import NO_MATCH, Outcome, only_for, producer, replace, rule
from foldlight_passes.rules.helpers.counting import gain
from foldlight_passes.rules.helpers.pieces import Piece, trace
from foldlight_passes.rules.simplify_slices.slices import axis_of
from foldlight_passes.shapes.slicing import Span
from foldlight_passes.support.wording import plural

MANY = 16


def _as_piece(value: Value, facts: Facts) -> Piece | None:
    return next(trace(value, facts), None) if producer(value, "Slice") else None


def _joined(left: Piece | None, right: Piece | None, axis: int) -> Piece | None:
    """The two as one piece, if `right` goes on where `left` ends."""
    if left is None or right is None or left.source is not right.source:
        return None
    a, b = left.spans[axis], right.spans[axis]
    if a.step != 1 or b.step != 1 or a.start + a.length != b.start:
        return None
    spans = list(right.spans)
    spans[axis] = a
    if tuple(spans) != left.spans:
        return None
    spans[axis] = Span(a.start, a.length + b.length)
    return Piece(left.source, tuple(spans), left.perm)


def _concat_of(concat: Node, parts: list[Value]) -> Value:
    return rebuilt(concat, *parts) if len(parts) > 1 else parts[0]


@rule("Concat")
def join_many_slices(concat: Node, facts: Facts) -> Outcome:
    """A Concat of more than 16 inputs joins all its neighbouring slices in one step."""
    if len(concat.inputs) <= MANY or "join-adjacent-slices" in facts.model.options.disabled:
        return NO_MATCH
    axis = axis_of(concat, facts)
    parts: list[Value] = []
    last: Piece | None = None
    for value in concat.operands:
        piece = _as_piece(value, facts) if len(value.uses) == 1 else None
        longer = _joined(last, piece, axis)
        whole = longer and longer.realize(facts, concat.opset)
        if whole:
            parts[-1] = whole
        else:
            parts.append(value)
        last = longer if whole else piece
    joins = len(concat.inputs) - len(parts)
    if not joins:
        return NO_MATCH
    summary = f"{concat} joined {plural(joins, 'slice')} to their neighbours."
    return replace(concat, _concat_of(concat, parts), summary)


@rule("Concat")
def join_adjacent_slices(concat: Node, facts: Facts) -> Outcome:
    """Concat(x[a:b], x[b:c]) on that axis is x[a:c]."""
    axis, operands = axis_of(concat, facts), concat.operands
    for index, (left, right) in enumerate(pairwise(operands)):
        piece = _joined(_as_piece(left, facts), _as_piece(right, facts), axis)
        joined = piece and piece.realize(facts, concat.opset)
        if piece and joined:
            new = _concat_of(concat, [*operands[:index], joined, *operands[index + 2 :]])
            if gain([concat], [new]) > 0:
                summary = f"{concat} joined neighbouring slices of {piece.source}."
                return replace(concat, new, summary)
    return NO_MATCH


def _inner_concats(concat: Node, facts: Facts) -> dict[Value, Node]:
    """The Concats on the same axis that nothing but this one reads, and that only once."""
    found = {}
    for value, count in Counter(concat.operands).items():
        inner = producer(value, "Concat")
        is_private = count == 1 and len(value.uses) == 1
        if inner and is_private and axis_of(inner, facts) == axis_of(concat, facts):
            found[value] = inner
    return found


def _large_trees(facts: Facts) -> dict[Node, Node]:
    """For each Concat in a tree of more than `MANY`, the last one of that tree."""
    options = facts.model.options
    if options.disabled & {"flatten-concats", "flatten-many-concats"}:
        return {}
    last: dict[Node, Node] = {}
    for node in reversed(facts.model.graph.walk()):
        if node.kind == "Concat" and node.id not in options.protected:
            root = last.setdefault(node, node)
            for inner in _inner_concats(node, facts).values():
                if inner.id not in options.protected:
                    last[inner] = root
    sizes = Counter(last.values())
    return {node: root for node, root in last.items() if sizes[root] > MANY}


@rule("Concat")
def flatten_many_concats(concat: Node, facts: Facts) -> Outcome:
    """A chain or tree of more than 16 Concats on one axis becomes one Concat in one step."""
    trees = facts.shared(_large_trees)
    if trees.get(concat) is not concat:
        return NO_MATCH
    parts: list[Value] = []
    merged: list[Node] = []
    waiting = concat.operands[::-1]
    while waiting:
        value = waiting.pop()
        inner = value.producer
        if inner and trees.get(inner) is concat:
            merged.append(inner)
            waiting += inner.operands[::-1]
        else:
            parts.append(value)
    if not merged:
        return NO_MATCH
    summary = f"Merged {plural(len(merged), 'Concat')} into {concat}."
    return replace(concat, rebuilt(concat, *parts), summary, merged[::-1])


@rule("Concat")
def flatten_concats(concat: Node, facts: Facts) -> Outcome:
    """Concat(Concat(a, b), c) on one axis is Concat(a, b, c), if nothing else needs the inner."""
    if facts.cautious and concat in facts.shared(_large_trees):
        return NO_MATCH
    for value, inner in _inner_concats(concat, facts).items():
        flat = [v for old in concat.operands for v in (inner.operands if old is value else [old])]
        return replace(concat, rebuilt(concat, *flat), f"Merged {inner} into {concat}.", [inner])
    for value in concat.operands:
        shared = producer(value, "Concat")
        if shared and axis_of(shared, facts) == axis_of(concat, facts):
            return only_for(value, concat)
    return NO_MATCH
