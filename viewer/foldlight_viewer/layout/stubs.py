"""Stubs: a value that many distant nodes read is named beside each reader, and has no long wire."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import replace
from typing import NamedTuple

from foldlight_passes.data.view import View
from foldlight_viewer.layout.cards import Measure
from foldlight_viewer.layout.scene import PADDING, Card, Kind
from foldlight_viewer.wording import clip

_MOST_WIRES = 3  # for one value, where closed modules hide most of its readers
_MOST_STUBS = 6  # at one node; for more values a bundle is clearer
_STUB_HEIGHT = 17
_WIDTH_STEP = 16


class Stub(NamedTuple):
    """The values that one stub brings to its reader. They have the same source."""

    title: str
    values: tuple[int, ...]


class _Source(NamedTuple):
    """The card that makes a value, and the number of its stretch."""

    card: Card
    stretch: int


class StubChooser:
    """Decides which inputs of one graph's cards come from stubs. It lasts for one scene.

    Three kinds of value get them: the widely read; the members of a family of inputs; and those
    that a closed module sends in numbers across the border of a frame.
    """

    def __init__(
        self,
        view: View,
        first_readers: Mapping[int, Set[int]],
        stretches: Sequence[Sequence[Card]],
        inputs: Iterable[Card],
    ) -> None:
        """`first_readers` is from `WideValues`. No border of a frame runs through a stretch."""
        self._view = view
        self._first_readers = first_readers
        self._sources: dict[int, _Source] = {}
        self._reader_counts: Counter[int] = Counter()  # in cards
        self._values = set(first_readers)  # all that may get a stub
        self._values |= _sent_in_numbers(stretches, apart_from=first_readers.keys())
        for card in inputs:
            self._values.update(card.values)
        self.readers: list[tuple[int, int]] = []  # of those: the stretch, and the position in it
        if self._values:
            for number, stretch in enumerate(stretches):
                self._look_through(stretch, number)

    def _look_through(self, stretch: Sequence[Card], number: int) -> None:
        values = self._values
        for position, card in enumerate(stretch):
            if not values.isdisjoint(card.needs):
                self.readers.append((number, position))
                for value in values.intersection(card.needs):
                    self._reader_counts[value] += 1
            if not values.isdisjoint(card.makes):
                for value in values.intersection(card.makes):
                    self._sources[value] = _Source(card, number)

    def stubs(self, reader: Card, stretch: int) -> tuple[Stub, ...]:
        """List the stubs of a card that lies in the stretch with this number."""
        if reader.is_terminal or reader.panes:
            return ()
        by_source: dict[_Source, list[int]] = {}
        for value in dict.fromkeys(reader.needs):
            if value in self._sources:
                by_source.setdefault(self._sources[value], []).append(value)
        stubs = []
        for source, values in by_source.items():
            if source.stretch == stretch:
                wired = self._wired_within_a_stretch(source.card, values, reader)
            else:
                wired = self._wired_across_frames(source, values, reader, stretch)
            far = [value for value in values if value not in wired]
            if far and reader.module:
                stubs.append(Stub(self._title(source.card, far), tuple(far)))
            else:
                stubs += [Stub(self._title(source.card, [value]), (value,)) for value in far]
        if len(stubs) > _MOST_STUBS:
            return ()
        return tuple(stubs)

    def _wired_within_a_stretch(self, source: Card, values: list[int], reader: Card) -> list[int]:
        if source.values:  # a wire from a family would not say which of its members is read
            return values if len(values) >= _MOST_STUBS else []
        near = [value for value in values if self._reads_first(reader, value)]
        if not source.module and not reader.module:
            return near
        # Between two boxes all values share one wire, so if there is one, no stub is needed.
        has_wire = near or not set(reader.needs).difference(values).isdisjoint(source.makes)
        if has_wire or all(self._reader_counts[value] <= _MOST_WIRES for value in values):
            return values
        return []

    def _wired_across_frames(
        self, source: _Source, values: list[int], reader: Card, stretch: int
    ) -> list[int]:
        """Keep a wire only from the stretch just above, to a box that has no other."""
        if source.card.values or source.card.is_for_other_nodes:
            return []
        if source.stretch != stretch - 1 or not self._values.issuperset(reader.needs):
            return []
        return [value for value in values if self._reads_first(reader, value)][:_MOST_WIRES]

    def _reads_first(self, reader: Card, value: int) -> bool:
        if value not in self._first_readers:
            return True
        first_readers = self._first_readers[value]
        return reader.id in first_readers or not first_readers.isdisjoint(reader.hidden)

    def _title(self, source: Card, values: Sequence[int]) -> str:
        """Name one value by itself, and several by the box that they come from."""
        if len(values) > 1:
            return source.module.title if source.module else source.title.removeprefix("↑ ")
        name = self._view.values[values[0]].name
        if source.is_terminal:
            return clip(name)
        # PyTorch's older exporter names a value by the whole path of its node.
        module_and_node = name.removesuffix("_output_0").split("/")[-2:]
        return clip("/".join(module_and_node).removeprefix("/"))


def _sent_in_numbers(stretches: Sequence[Sequence[Card]], apart_from: Set[int]) -> set[int]:
    """Find the values of each closed module of which more than one is read in later stretches."""
    found: set[int] = set()
    if len(stretches) == 1:
        return found
    read_later: set[int] = set()
    for stretch in reversed(stretches):
        for card in stretch:
            if card.kind == Kind.MODULE:
                sent = read_later.intersection(card.makes) - apart_from
                if len(sent) > 1:
                    found |= sent
        for card in stretch:
            if not card.is_terminal:
                read_later.update(card.needs)
    return found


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
