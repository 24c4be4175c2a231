"""The rule that fuses a rotary embedding, which turns queries and keys by their position."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import permutations
from typing import NamedTuple

import numpy as np

from foldlight_passes.data.causes import Cause
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.model.schemas import MICROSOFT
from foldlight_passes.rewrite.build import ints, make, op, sliced
from foldlight_passes.rewrite.edits import Replace
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.rule import NO_MATCH, Outcome, Refusal, producer, rule
from foldlight_passes.rules.fuse_attention.finishing import finish, uses_standard
from foldlight_passes.rules.fuse_attention.halves import (
    Half,
    half_in,
    has_equal_halves,
    is_last_axis,
)
from foldlight_passes.rules.fuse_attention.layouts import (
    BY_HEAD,
    BY_POSITION,
    Axis,
    Form,
    Layout,
    Place,
    best_place,
    moves_needed,
    places_before,
    rearranged,
    taken_from,
)
from foldlight_passes.rules.fuse_attention.lengths import Lengths
from foldlight_passes.rules.fuse_attention.obstacles import Obstacle
from foldlight_passes.rules.helpers.reusing import reused
from foldlight_passes.shapes import dims
from foldlight_passes.shapes.dims import Dim
from foldlight_passes.shapes.fact import Shape

_HEADS_INSIDE: Form = ((Axis.BATCH,), (Axis.POSITION,), (Axis.HEAD,), (Axis.WIDTH,))
_RANGE_SINCE = 11  # the opset


class _Rotation(NamedTuple):
    """[x1 * cos - x2 * sin, x2 * cos + x1 * sin], where x1 and x2 are the halves of x."""

    x: Value
    cos: Value
    sin: Value
    nodes: list[Node]
    has_doubled_tables: bool  # they are as wide as x, and not as its halves


@rule("Add", "Concat")
def rotary_embedding(node: Node, facts: Facts) -> Outcome:
    """x * cos + Concat(-x2, x1) * sin is RotaryEmbedding, where x1 and x2 are the halves of x.

    So is Concat(x1 * cos - x2 * sin, x2 * cos + x1 * sin). All heads must share the tables.
    """
    rotation = _by_swapping(node, facts) if node.kind == "Add" else _by_halves(node, facts)
    if rotation is None:
        return NO_MATCH
    try:
        outcome = _fuse(rotation, Lengths(node, facts))
    except Obstacle as obstacle:
        outcome = obstacle.refusal
    if isinstance(outcome, Refusal):
        return outcome._replace(matched=rotation.nodes)
    return outcome


def _factors(value: Value) -> Iterator[tuple[Value, Value]]:
    """Yield the operands of the Mul that makes this value, in both orders."""
    if mul := producer(value, "Mul"):
        yield mul.operand(0), mul.operand(1)
        yield mul.operand(1), mul.operand(0)


def _makers(*values: Value) -> list[Node]:
    return list(dict.fromkeys(value.producer for value in values if value.producer))


def _by_swapping(add: Node, facts: Facts) -> _Rotation | None:
    for straight, turned in permutations(add.operands, 2):
        for swapped, sin in _factors(turned):
            concat = producer(swapped, "Concat")
            if concat is None or not _joins_two_halves(concat, facts):
                continue
            negated, first = concat.operands
            neg = producer(negated, "Neg")
            if neg is None:
                continue
            second = neg.operand()
            for x, cos in _factors(straight):
                if (half_in(first, facts), half_in(second, facts)) == (Half(x, 0), Half(x, 1)):
                    nodes = _makers(first, second, negated, swapped, straight, turned, add.output)
                    return _Rotation(x, cos, sin, nodes, has_doubled_tables=True)
    return None


def _by_halves(concat: Node, facts: Facts) -> _Rotation | None:
    sub = producer(concat.input(0), "Sub")
    add = producer(concat.input(1), "Add")
    if sub is None or add is None or not _joins_two_halves(concat, facts):
        return None
    added = {frozenset(pair) for term in add.operands for pair in _factors(term)}
    for first, cos in _factors(sub.operand(0)):
        for second, sin in _factors(sub.operand(1)):
            half = half_in(first, facts)
            if half is None or half.number != 0 or half_in(second, facts) != Half(half.whole, 1):
                continue
            if added == {frozenset((second, cos)), frozenset((first, sin))}:
                terms = [*sub.operands, *add.operands]
                nodes = _makers(first, second, *terms, *concat.operands, concat.output)
                return _Rotation(half.whole, cos, sin, nodes, has_doubled_tables=False)
    return None


def _joins_two_halves(concat: Node, facts: Facts) -> bool:
    return len(concat.operands) == 2 and is_last_axis(concat.attr("axis"), concat.output, facts)


def _fuse(rotation: _Rotation, lengths: Lengths) -> Outcome:
    site = lengths.site
    is_standard = uses_standard("RotaryEmbedding", site, lengths.facts)
    if site.opset < _RANGE_SINCE:
        reason = f"its positions are made by a Range, which needs opset {_RANGE_SINCE}"
        raise Obstacle(Cause.OPSET, reason, opset=_RANGE_SINCE)
    form, layout = _layout(rotation, lengths)
    # On the projection itself, it leaves the split into heads to the attention that follows.
    place = best_place(
        list(places_before(Place(rotation.x, layout), lengths)), BY_POSITION, lengths
    )
    taken_form = BY_POSITION
    if form == BY_HEAD and moves_needed(place.layout, lengths.shape(place.value), BY_POSITION) > 1:
        place = Place(rotation.x, layout)
        taken_form = BY_HEAD
    x = taken_from(place, taken_form, lengths)
    heads = layout.sizes[Axis.HEAD]
    if is_standard:
        batch = layout.sizes[Axis.BATCH]
        tables = [
            _table(each, rotation, layout, batch, lengths) for each in (rotation.cos, rotation.sin)
        ]
        fused = make("RotaryEmbedding", x, *tables, num_heads=heads)
    else:
        inputs = _positions_and_rows(rotation, layout, lengths)
        fused = make(f"{MICROSOFT}::RotaryEmbedding", x, *inputs, num_heads=heads)
    taken = Layout.of(taken_form, layout.sizes)
    result = rearranged(fused.output, taken.shape(taken_form), taken, form, lengths)
    if not lengths.nonempty.holds_unless_empty(layout.sizes.values()):
        reason = "a Reshape before it has a length that may be 0, and would then copy another"
        raise Obstacle(Cause.MAY_BE_EMPTY, reason)
    summary = f"Fused {{count}} nodes up to {site} into RotaryEmbedding."
    return finish(fused, [Replace(site.output, result)], rotation.nodes, summary, lengths)


def _table_shape(table: Value, lengths: Lengths) -> Shape:
    shape = lengths.shape(table) or ()
    return (1,) * (len(BY_HEAD) - len(shape)) + shape


def _layout(rotation: _Rotation, lengths: Lengths) -> tuple[Form, Layout]:
    """The heads are the axis along which the tables are broadcast."""
    x = rotation.x
    shape = lengths.shape(x)
    if shape is None or len(shape) != len(BY_HEAD):
        reason = f"{x} does not have four axes: batch, heads, positions and width"
        raise Obstacle(Cause.CONDITION, reason, x)
    table_shape = _table_shape(rotation.cos, lengths)
    batch, second, third, width = shape
    assert isinstance(width, int)  # it has two halves
    table_width = width if rotation.has_doubled_tables else width // 2
    for form, heads, positions, fitting in (
        (BY_HEAD, second, third, (1, third, table_width)),
        (_HEADS_INSIDE, third, second, (second, 1, table_width)),
    ):
        fits = table_shape in ((1, *fitting), (batch, *fitting))
        if fits and isinstance(heads, int) and _table_shape(rotation.sin, lengths) == table_shape:
            sizes = {
                Axis.BATCH: batch,
                Axis.HEAD: heads,
                Axis.POSITION: positions,
                Axis.WIDTH: width,
            }
            return form, Layout.of(form, sizes)
    reason = (
        f"{rotation.cos} and {rotation.sin} are not known to have one row for each position of "
        f"{x}, the same for all heads"
    )
    raise Obstacle(Cause.SYMBOLIC_DIM, reason, rotation.cos)


def _table(
    table: Value, rotation: _Rotation, layout: Layout, batch: Dim, lengths: Lengths
) -> Value:
    """Build a table as [batch, positions, half of the width]."""
    site = lengths.site
    shape = _table_shape(table, lengths)
    positions = layout.sizes[Axis.POSITION]
    width = shape[-1]
    assert isinstance(width, int)
    if rotation.has_doubled_tables and not has_equal_halves(table, lengths.facts):
        reason = (
            f"the two halves of {table} are not known to be equal, and RotaryEmbedding turns both "
            "by the same angles"
        )
        raise Obstacle(Cause.CONDITION, reason, table)
    rows = lengths.reshape(table, lengths.shape(table), (shape[0], positions, width))
    if rotation.has_doubled_tables:
        half = sliced(rows, {2: (0, width // 2, 1)}, site.opset)
        assert half is not None
        rows = half
    if shape[0] != batch:
        rows = op.Expand(rows, lengths.vector([batch, 1, 1]))
    return reused(rows, site)


def _positions_and_rows(rotation: _Rotation, layout: Layout, lengths: Lengths) -> list[Value]:
    """onnxruntime's operator looks up its rows by position, so give each position its own."""
    site = lengths.site
    batch = _table_shape(rotation.cos, lengths)[0]
    positions = layout.sizes[Axis.POSITION]
    half_width = dims.floor_divide(layout.sizes[Axis.WIDTH], 2)
    flat_tables = []
    for table in (rotation.cos, rotation.sin):
        rows = _table(table, rotation, layout, batch, lengths)
        if not isinstance(batch, int):  # it wants rows for one sequence, even in an empty batch
            rows = op.Pad(rows, ints([0, 0, 0, 1, 0, 0]))
        flat_tables.append(reused(op.Reshape(rows, lengths.vector([-1, half_width])), site))
    if batch == 1:
        return [ints([0]), *flat_tables]  # a single number is the position at which all start
    count = lengths.reshape(lengths.vector([batch * positions]), (1,), ())
    numbers = op.Range(np.int64(0), count, np.int64(1))
    numbered = lengths.reshape(numbers, (batch * positions,), (batch, positions))
    return [reused(numbered, site), *flat_tables]
