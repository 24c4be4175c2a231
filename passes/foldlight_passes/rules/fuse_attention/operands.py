"""Traces the queries, keys and values back from the two products, as far as a fusion can take over.

projection -> split into heads -> [joined to a cache] -> [heads repeated] -> [scaled] -> product
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from foldlight_passes.model.graph import Node, Value
from foldlight_passes.rewrite.rule import producer
from foldlight_passes.rules.fuse_attention.layouts import (
    BY_HEAD,
    Axis,
    Layout,
    Place,
    places_before,
)
from foldlight_passes.rules.fuse_attention.lengths import Lengths
from foldlight_passes.rules.fuse_attention.scores import single_factor
from foldlight_passes.shapes import dims
from foldlight_passes.shapes.slicing import split_sizes

_POSITIONS = 2  # the axis of a cache
PARTS = 3  # of a packed projection


def trace(start: Place, lengths: Lengths, *, through_factors: bool) -> list[Place]:
    """List the places before this one. Factors of the queries and keys can join the scale."""
    places = list(places_before(start, lengths))
    last = places[-1]
    node = producer(last.value, "Mul", "Div")
    if node is None or not through_factors:
        return places
    for data in node.operands:
        factor = single_factor(node, data, lengths.facts)
        if factor is not None and factor > 0:
            earlier = last.beyond(node, data)._replace(factor=last.factor * factor)
            return places + trace(earlier, lengths, through_factors=True)
    return places


def before_repeat(place: Place, lengths: Lengths) -> Place | None:
    """Step past the node that repeats each head, as for grouped-query attention."""
    node = producer(place.value, "Expand", "Tile", "Gather")
    if node is None:
        return None
    source = lengths.shape(node.operand())
    result = lengths.shape(node.output)
    heads = place.layout.sizes[Axis.HEAD]
    if source is None or result is None or len(source) != len(result):
        return None
    changed = [axis for axis in range(len(source)) if source[axis] != result[axis]]
    if len(changed) != 1:
        return None
    (axis,) = changed
    group = dims.exact_quotient(result[axis], source[axis])
    if not isinstance(group, int) or not isinstance(heads, int) or group < 2 or heads % group:
        return None
    if not _repeats_each_element(node, axis, source, group, lengths):
        return None
    # The copies of one element must be exactly the heads of one group.
    grouped = place.layout.in_groups(heads // group, group)
    faster_axes = grouped.order[grouped.order.index(Axis.GROUP) + 1 :]
    if grouped.length(faster_axes) != dims.product(result[axis + 1 :]):
        return None
    layout = Layout.of([grouped.order], {**grouped.sizes, Axis.GROUP: 1})
    return place.beyond(node, node.operand(), layout)


def _repeats_each_element(
    node: Node, axis: int, source: Sequence[dims.Dim], times: int, lengths: Lengths
) -> bool:
    """Tell whether the node turns a, b into a, a, b, b along the axis, and not into a, b, a, b."""
    length = source[axis]
    if node.kind != "Gather":
        return length == 1
    indices = lengths.facts.array(node.operand(1))
    if indices is None or not isinstance(length, int) or node.attr("axis") % len(source) != axis:
        return False
    return np.array_equal(indices, np.arange(length).repeat(times))


class Cache(NamedTuple):
    """present = Concat(past, new)"""

    past: Value
    present: Value
    new: Place


def cache_at(place: Place, lengths: Lengths) -> Cache | None:
    """Find the Concat that appends new keys or values to those of earlier positions."""
    concat = producer(place.value, "Concat")
    if concat is None or len(concat.operands) != 2 or concat.graph is not lengths.site.graph:
        return None
    layout = place.layout
    past, new = concat.operands
    shape = lengths.shape(place.value)
    if shape != layout.shape(BY_HEAD) or layout != Layout.of(BY_HEAD, layout.sizes):
        return None
    new_shape = lengths.shape(new)
    if concat.attr("axis") % len(BY_HEAD) != _POSITIONS or new_shape is None:
        return None
    new_layout = Layout.of(BY_HEAD, {**layout.sizes, Axis.POSITION: new_shape[_POSITIONS]})
    if new_shape != new_layout.shape(BY_HEAD) or lengths.shape(past) is None:
        return None
    return Cache(past, place.value, place.beyond(concat, new, new_layout))


class Cut(NamedTuple):
    """One of the three parts of a packed projection."""

    part: int
    whole: Place


def cut_at(place: Place, lengths: Lengths) -> Cut | None:
    """Find the Gather or Split that takes this tensor from one which is three times as large."""
    node = producer(place.value, "Gather", "Split")
    form = place.layout.form(lengths.shape(place.value))
    source = node and lengths.shape(node.operand())
    if node is None or form is None or not source:
        return None
    facts = lengths.facts
    axis = node.attr("axis") % len(source)
    if node.kind == "Gather":
        index = facts[node.operand(1)]
        if index.rank != 0 or not index.ints or source[axis] != PARTS:
            return None
        part = index.ints[0] % PARTS
    else:
        parts = split_sizes(node, facts.inputs(node)) or ()
        if len(parts) != PARTS or len(set(parts)) != 1:
            return None
        part = node.outputs.index(place.value)
    sizes = {**place.layout.sizes, Axis.PART: PARTS}
    layout = Layout.of([*form[:axis], (Axis.PART,), *form[axis:]], sizes)
    return Cut(part, place.beyond(node, node.operand(), layout))
