"""Stubs: a value that many distant nodes read is named beside each reader, and has no long wire."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence, Set
from dataclasses import replace
from typing import NamedTuple

from foldlight_passes.data.view import NodeView, View
from foldlight_viewer.layout.cards import Measure, short_name
from foldlight_viewer.layout.scene import PADDING, Card, Kind
from foldlight_viewer.wording import clip

# In rows of the graph. A residual connection must keep its wire, and it has readers in up to three
# places too. But they all lie within one layer.
_ROWS_OF_ONE_PLACE = 6
_LEAST_PLACES = 3
_LEAST_SPAN = 36

_MOST_WIRES = 3  # for one value, where closed modules hide most of its readers
_MOST_STUBS = 6  # at one node; for more values a bundle is clearer
_STUB_HEIGHT = 17
_WIDTH_STEP = 16


class Stub(NamedTuple):
    """The values that one stub brings to its reader. They have the same source."""

    title: str
    values: tuple[int, ...]


def widely_read(nodes: Sequence[NodeView]) -> dict[int, set[int]]:
    """Find the values that many distant nodes read, each with the nodes that read it first.

    A node is drawn just above its highest reader. So its row, counted from the bottom, is the
    length of the longest path from it to an end of the graph.
    """
    if len(nodes) < _LEAST_SPAN:
        return {}
    highest_row: dict[int, int] = {}  # of the readers of each value
    rows: dict[int, int] = {}
    readers: dict[int, list[NodeView]] = {}
    for node in reversed(nodes):
        row = 1
        for value in node.outputs:
            if value in highest_row and highest_row[value] >= row:
                row = highest_row[value] + 1
        rows[node.id] = row
        for value, _, constant in node.inputs:
            if constant:
                continue
            if value in readers:
                readers[value].append(node)
                highest_row[value] = max(highest_row[value], row)
            else:
                readers[value] = [node]
                highest_row[value] = row

    found = {}
    for value, reading in readers.items():
        if len(reading) < _LEAST_PLACES:
            continue
        # A Shape is drawn where the size is needed, which says nothing about the value.
        if _are_scattered([rows[node.id] for node in reading if node.op != "Shape"]):
            lowest_near = highest_row[value] - _ROWS_OF_ONE_PLACE
            found[value] = {node.id for node in reading if rows[node.id] > lowest_near}
    return found


def _are_scattered(rows: list[int]) -> bool:
    if not rows or max(rows) - min(rows) < _LEAST_SPAN:
        return False
    places = [min(rows)]
    for row in sorted(rows):
        if row - places[-1] >= _ROWS_OF_ONE_PLACE:
            places.append(row)
    return len(places) >= _LEAST_PLACES


class StubChooser:
    """Decides which inputs of one graph's cards come from stubs. It lasts for one scene."""

    def __init__(
        self, view: View, first_readers: Mapping[int, Set[int]], stretches: Sequence[Sequence[Card]]
    ) -> None:
        """`first_readers` is from `widely_read`. No border of a frame runs through a stretch."""
        self._view = view
        self._first_readers = first_readers
        self._sources: dict[int, tuple[Card, int]] = {}  # with the number of the stretch
        self._reader_counts: Counter[int] = Counter()  # in cards
        self.values = set(first_readers)  # all that may get a stub
        for stretch in stretches:
            for card in stretch:
                if card.values and card.kind == Kind.INPUT:
                    self.values.update(card.values)
        if not self.values:
            return
        for number, stretch in enumerate(stretches):
            for card in stretch:
                if not self.values.isdisjoint(card.needs):
                    self._reader_counts.update(self.values.intersection(card.needs))
                if not self.values.isdisjoint(card.makes):
                    for value in self.values.intersection(card.makes):
                        self._sources[value] = card, number

    def stubs(self, reader: Card, stretch: int) -> tuple[Stub, ...]:
        """List the stubs of a card that lies in the stretch with this number."""
        if reader.is_terminal or reader.panes:
            return ()
        by_source: dict[Card, list[int]] = {}
        for value in dict.fromkeys(reader.needs):
            if value in self._sources:
                source, _ = self._sources[value]
                by_source.setdefault(source, []).append(value)
        stubs = []
        for source, values in by_source.items():
            if reader.kind != Kind.MODULE:
                far = [value for value in values if not self._keeps_wire(value, reader, stretch)]
                stubs += [Stub(self._title(source, [value]), (value,)) for value in far]
            elif not self._are_joined(source, values, reader, stretch):
                stubs.append(Stub(self._title(source, values), tuple(values)))
        if len(stubs) > _MOST_STUBS:
            return ()
        return tuple(stubs)

    def _are_joined(self, source: Card, values: Sequence[int], module: Card, stretch: int) -> bool:
        """Tell whether a closed module has a wire from a source. All the values then share it."""
        _, source_stretch = self._sources[values[0]]
        if stretch == source_stretch:
            if source.values:
                return len(values) > _MOST_STUBS
            if not set(module.needs).difference(values).isdisjoint(source.makes):
                return True
        return any(self._keeps_wire(value, module, stretch) for value in values)

    def _keeps_wire(self, value: int, reader: Card, stretch: int) -> bool:
        source, source_stretch = self._sources[value]
        if source.values:  # a wire from a family would not say which of its members is read
            return False
        has_module = source.module is not None or reader.module is not None
        if has_module and stretch == source_stretch and self._reader_counts[value] <= _MOST_WIRES:
            return True
        first_readers = self._first_readers[value]
        if reader.id not in first_readers and first_readers.isdisjoint(reader.hidden):
            return False
        # A wire goes into or past a frame only if the reader would otherwise hang in the air.
        return stretch == source_stretch or self.values.issuperset(reader.needs)

    def _title(self, source: Card, values: Sequence[int]) -> str:
        if source.module:
            return source.module.title
        if len(values) > 1:
            return source.title
        name = self._view.values[values[0]].name
        if source.kind != Kind.NODE:
            return clip(name)
        name = short_name(name).removesuffix("_output_0")
        return clip("/".join([*self._view.nodes[source.id].scope[-1:], name]))


def with_stubs(measure: Measure, reader: Card, stubs: Sequence[Stub]) -> Card:
    """Return a card like `reader` that takes these values from stubs, and not from wires."""
    cards = []
    for name, values in stubs:
        title = f"↑ {name}"
        width = int(measure(title, False)) + 2 * PADDING
        card = Card(
            key=(Kind.STUB, reader.key, values),
            id=values[0],
            kind=Kind.STUB,
            title=title,
            colour="terminal",
            lines=(),
            needs=(),
            makes=(),
            size=(width + -width % _WIDTH_STEP, _STUB_HEIGHT),
            values=values,
        )
        cards.append(card)
    stubbed = {value for stub in stubs for value in stub.values}
    needs = tuple(value for value in reader.needs if value not in stubbed)
    return replace(reader, needs=needs, stubs=tuple(cards))
