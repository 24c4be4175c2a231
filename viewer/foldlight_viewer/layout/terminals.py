"""The cards of a graph's inputs and outputs, and of the values that it reads from outside."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from itertools import chain
from operator import attrgetter
from typing import NamedTuple

from foldlight_passes.data.families import families
from foldlight_passes.data.view import GraphView, Port
from foldlight_viewer.layout.cards import CardMaker
from foldlight_viewer.layout.memo import Memo
from foldlight_viewer.layout.scene import Card, Kind
from foldlight_viewer.layout.visible import Visible


class Terminals(NamedTuple):
    """The cards that stand for values, around the cards of a graph's nodes."""

    before: list[Card]
    after: list[Card]


class TerminalMaker:
    """Makes the terminals of one graph. It lasts for one scene."""

    def __init__(self, graph: GraphView, visible: Visible, maker: CardMaker, memo: Memo) -> None:
        self._graph = graph
        self._visible = visible
        self._maker = maker
        self._memo = memo

    def around(self, cards: Sequence[Card], is_excerpt: bool) -> Terminals:
        """An excerpt gets only the inputs and outputs that its own cards are wired to."""
        graph = self._graph
        made = set(chain.from_iterable(map(attrgetter("makes"), cards)))
        needed = set(chain.from_iterable(map(attrgetter("needs"), cards)))
        inputs = [port for port in graph.inputs if not port.constant]
        if is_excerpt:
            inputs = [port for port in inputs if port.value in needed]
            outputs = [port for port in graph.outputs if port.value in made]
        else:
            left_out = {port.value for port in graph.outputs} & self._visible.hidden_sizes
            left_out -= made
            outputs = [port for port in graph.outputs if port.value not in left_out]
        needed.update(port.value for port in outputs if not port.constant)

        captured = sorted(needed - made - {port.value for port in inputs})
        before = self._sources(inputs, Kind.INPUT)
        before += self._sources([Port(value, slot="") for value in captured], Kind.OUTER)
        return Terminals(before, self._outputs(outputs, cards))

    def _sources(self, ports: Sequence[Port], kind: Kind) -> list[Card]:
        """Make the cards of inputs or of captured values. Those of one family share a card."""
        if kind == Kind.INPUT and self._graph.id != self._visible.view.main:
            return [self._one(port.value, kind, port) for port in ports]
        cards = []
        for title, members in families([self._name(port) for port in ports]):
            first = ports[members[0]]
            if len(members) == 1:
                cards.append(self._one(first.value, kind, first))
            else:
                family = tuple(ports[member] for member in members)
                cards.append(self._memo.call(self._maker.family, first.value, kind, title, family))
        return cards

    def _outputs(self, ports: Sequence[Port], makers: Sequence[Card]) -> list[Card]:
        """The outputs of one family share a card if they come from the same box."""
        # One value can be several outputs, and an input too, so outputs are known by position.
        cards: dict[int, Card] = {}
        grouped: set[int] = set()
        for positions in _positions_by_maker(ports, makers):
            for title, members in families([self._name(ports[position]) for position in positions]):
                if len(members) > 1:
                    family = [positions[member] for member in members]
                    grouped.update(family)
                    key = Kind.OUTPUT, family[0]
                    shared = tuple(ports[position] for position in family)
                    cards[family[0]] = self._memo.call(
                        self._maker.family, key, Kind.OUTPUT, title, shared
                    )
        for position, port in enumerate(ports):
            if position not in grouped:
                cards[position] = self._one((Kind.OUTPUT, position), Kind.OUTPUT, port)
        return [cards[position] for position in sorted(cards)]

    def _one(self, key: Hashable, kind: Kind, port: Port) -> Card:
        in_body = self._graph.owner != 0
        return self._memo.call(self._maker.terminal, key, kind, port, self._name(port), in_body)

    def _name(self, port: Port) -> str:
        value = self._visible.view.values.get(port.value)
        return value.name if value else "?"


def _positions_by_maker(ports: Sequence[Port], makers: Sequence[Card]) -> list[list[int]]:
    """List the positions of the outputs of each card with several, and of the constant ones."""
    if len(ports) == 1:
        return []
    maker_of = {value: card for card in makers if len(card.makes) > 1 for value in card.makes}
    positions: dict[Card | None, list[int]] = {}
    for position, port in enumerate(ports):
        if port.constant or port.value in maker_of:
            positions.setdefault(maker_of.get(port.value), []).append(position)
    return list(positions.values())
