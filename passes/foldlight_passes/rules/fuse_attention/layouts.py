"""Follows the batch, the heads and the positions of a tensor through reshapes and transposes.

A tensor's *order* lists these axes from the slowest to the fastest in memory. A Reshape keeps the
order and only groups it differently; a Transpose permutes the groups. So the queries
[batch, heads, position, width] can be traced back to [batch, position, heads x width], however
the exporter has spelled the way between the two.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from enum import Enum, auto
from itertools import chain
from typing import NamedTuple

from foldlight_passes.model import schemas
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.rules.fuse_attention.lengths import Lengths
from foldlight_passes.rules.helpers.transposing import inverse, perm_of, transposed
from foldlight_passes.shapes import dims
from foldlight_passes.shapes.dims import Dim
from foldlight_passes.shapes.fact import Shape

MOVES = schemas.RESHAPING | {"Transpose", "Identity"}


class Axis(Enum):
    BATCH = auto()
    HEAD = auto()
    GROUP = auto()  # the heads of the queries that share one head of the keys
    POSITION = auto()
    WIDTH = auto()  # within one head
    PART = auto()  # queries, keys or values, in a packed projection


Order = tuple[Axis, ...]
Form = tuple[Order, ...]  # for each axis of a tensor, what is merged in it

BY_HEAD: Form = ((Axis.BATCH,), (Axis.HEAD, Axis.GROUP), (Axis.POSITION,), (Axis.WIDTH,))
BY_POSITION: Form = ((Axis.BATCH,), (Axis.POSITION,), (Axis.HEAD, Axis.GROUP, Axis.WIDTH))


class Layout(NamedTuple):
    """How the elements of a tensor lie in memory. The order leaves out axes of length 1."""

    order: Order
    sizes: Mapping[Axis, Dim]

    @classmethod
    def of(cls, form: Iterable[Order], sizes: Mapping[Axis, Dim]) -> Layout:
        order = tuple(axis for axis in chain(*form) if sizes.get(axis, 1) != 1)
        return cls(order, sizes)

    def length(self, axes: Order) -> Dim:
        return dims.product(self.sizes.get(axis, 1) for axis in axes)

    def shape(self, form: Sequence[Order]) -> Shape:
        return tuple(self.length(axes) for axes in form)

    def form(self, shape: Shape | None) -> Form | None:
        """Share out the order among the axes of this shape. None if a length cuts across one."""
        if shape is None:
            return None
        form = []
        rest = self.order
        for length in shape:
            counts = (
                count for count in range(len(rest) + 1) if self.length(rest[:count]) == length
            )
            count = next(counts, None)
            if count is None:
                return None
            form.append(rest[:count])
            rest = rest[count:]
        return None if rest else tuple(form)

    def transposed(self, shape: Shape | None, perm: Sequence[int] | None) -> Layout | None:
        """Give the layout after a Transpose of a tensor that has this shape."""
        form = self.form(shape)
        if form is None or perm is None:
            return None
        return Layout.of((form[axis] for axis in perm), self.sizes)

    def in_groups(self, heads: int, group: int) -> Layout:
        """Split the heads into runs of `group`."""
        form = [(Axis.HEAD, Axis.GROUP) if axis is Axis.HEAD else (axis,) for axis in self.order]
        return Layout.of(form, {**self.sizes, Axis.HEAD: heads, Axis.GROUP: group})


class Place(NamedTuple):
    """One of the values that a tensor passes through."""

    value: Value
    layout: Layout
    passed: tuple[Node, ...] = ()  # the nodes between it and the start of the trace
    factor: float = 1.0  # what those nodes multiply it by

    def beyond(self, node: Node, value: Value, layout: Layout | None = None) -> Place:
        return Place(value, layout or self.layout, (*self.passed, node), self.factor)


def one_move_back(place: Place, lengths: Lengths) -> Place | None:
    """Step to the input of the Reshape or Transpose that makes this value."""
    node = place.value.producer
    if node is None or node.kind not in MOVES:
        return None
    if node.kind != "Transpose":
        return place.beyond(node, node.operand())
    perm = perm_of(node, lengths.facts)
    layout = place.layout.transposed(lengths.shape(place.value), perm and inverse(perm))
    return layout and place.beyond(node, node.operand(), layout)


def places_before(start: Place, lengths: Lengths) -> Iterator[Place]:
    """Yield the place, and those that it is a rearranged copy of."""
    place: Place | None = start
    while place:
        yield place
        place = one_move_back(place, lengths)


def places_after(start: Place, lengths: Lengths) -> Iterator[Place]:
    """Yield the place and its rearranged copies, for as long as only one node reads the data."""
    place = start
    while True:
        yield place
        readers = [node for node in place.value.uses if node.kind != "Shape"]
        if len(readers) != 1:
            return
        (node,) = readers
        if node.kind not in MOVES or node.graph is not place.value.graph:
            return
        layout: Layout | None = place.layout
        if node.kind == "Transpose":
            layout = place.layout.transposed(
                lengths.shape(place.value), perm_of(node, lengths.facts)
            )
        if layout is None:
            return
        place = place.beyond(node, node.output, layout)


def rearranged(
    value: Value, shape: Shape | None, layout: Layout, wanted: Form, lengths: Lengths
) -> Value:
    """Build the wanted form of a tensor, with at most one Transpose between two reshapes."""
    order = Layout.of(wanted, layout.sizes).order
    if order != layout.order:
        form = layout.form(shape)
        if form is None or not all(_is_run_of(axes, order) for axes in form):
            form = tuple((axis,) for axis in layout.order)
            value = lengths.reshape(value, shape, layout.shape(form))
        perm = _sorting(form, order)
        value = transposed(value, perm)
        shape = layout.shape([form[axis] for axis in perm])
    return lengths.reshape(value, shape, layout.shape(wanted))


def _is_run_of(axes: Order, order: Order) -> bool:
    start = order.index(axes[0]) if axes else 0
    return order[start : start + len(axes)] == axes


def _sorting(form: Form, order: Order) -> list[int]:
    """Give the permutation that puts a form in this order. Axes of length 1 keep their place."""
    long_axes = [index for index, axes in enumerate(form) if axes]
    in_order = iter(sorted(long_axes, key=lambda index: order.index(form[index][0])))
    return [next(in_order) if axes else index for index, axes in enumerate(form)]


def moves_needed(layout: Layout, shape: Shape | None, wanted: Form) -> int:
    """Estimate how many nodes `rearranged` would build. One that copies data counts twice."""
    if Layout.of(wanted, layout.sizes).order == layout.order:
        return 0 if shape == layout.shape(wanted) else 1
    form = layout.form(shape)
    if form is not None and sorted(map(str, layout.shape(wanted))) == sorted(map(str, shape or ())):
        return 2
    return 3


def cost_at(place: Place, wanted: Form, lengths: Lengths) -> int:
    """Count the nodes that it takes to get the wanted form here, less those that it spares."""
    return moves_needed(place.layout, lengths.shape(place.value), wanted) - len(place.passed)


def best_place(places: Sequence[Place], wanted: Form, lengths: Lengths) -> Place:
    """Choose the cheapest place, and of equals the last."""
    return min(reversed(places), key=lambda place: cost_at(place, wanted, lengths))


def taken_from(place: Place, wanted: Form, lengths: Lengths) -> Value:
    """Build the wanted form from the value at this place."""
    lengths.also_read(place.value)
    return rearranged(place.value, lengths.shape(place.value), place.layout, wanted, lengths)
