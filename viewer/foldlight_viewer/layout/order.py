"""Puts the cards of a graph into an order in which it can be cut with few wires crossing."""

from __future__ import annotations

from collections.abc import Sequence

from foldlight_viewer.layout.scene import Card, Kind


def reading_order(cards: Sequence[Card], band_length: int) -> list[Card]:
    """Order cards so that each value is read soon after it is made. Producers stay first.

    The walk goes depth first, backward from the ends of the graph. It places a card once all its
    sources are placed, and takes the deepest source first, so that short side branches come just
    before their reader. `cards` must have producers first. More than `band_length` cards side by
    side will fill several bands, so there the walk keeps the order that they have in the model.
    """
    graph = _CardGraph(cards, band_length)
    ends = graph.ends()
    dead_end_readers = graph.dead_end_readers(ends)
    if len(ends) > band_length:
        ends.reverse()  # the stack is taken from its end

    def urgency(end: Card) -> int:
        """Cards with no wires at all come first, and then the deepest end."""
        return graph.depth[end] if graph.sources[end] else len(cards)

    order: list[Card] = []
    placed: set[Card] = set()

    def unplaced_source(card: Card) -> Card | None:
        """Find the deepest one. Placed sources are dropped, so that none is looked at twice."""
        sources = graph.sources[card]
        while sources and sources[-1] in placed:
            sources.pop()
        return sources[-1] if sources else None

    stack = sorted(ends, key=urgency)
    while stack:
        source = unplaced_source(stack[-1])
        if source:
            stack.append(source)
            continue
        card = stack.pop()
        if card in placed:
            continue
        placed.add(card)
        order.append(card)
        order += graph.outputs.get(card, ())
        # A dead end stays beside the last of its sources. Left for later, it would need a lane.
        for reader in dead_end_readers.get(card, ()):
            if unplaced_source(reader) is None:
                stack.append(reader)
    return order


class _CardGraph:
    """Which card reads which, for one call of `reading_order`.

    The card of an output is not a part of it, since that simply follows the card that it reads.
    """

    def __init__(self, cards: Sequence[Card], band_length: int) -> None:
        self.sources: dict[Card, list[Card]] = {}  # the deepest comes last
        self.depth: dict[Card, int] = {}  # the length of the longest path down to a card
        self.outputs: dict[Card, list[Card]] = {}
        maker = {value: card for card in cards for value in card.makes}
        depth = self.depth
        for card in cards:
            # Only a broken model reads a value before it is made. That edge is left out.
            sources = [maker[value] for value in card.needs if maker.get(value) in depth]
            if card.kind == Kind.OUTPUT and sources:
                self.outputs.setdefault(sources[0], []).append(card)
                continue
            if len(sources) > band_length:
                sources.reverse()  # they are taken from the end
            sources.sort(key=depth.__getitem__)
            self.sources[card] = sources
            depth[card] = depth[sources[-1]] + 1 if sources else 0

    def ends(self) -> list[Card]:
        """List the cards that no other card reads."""
        read = {source for sources in self.sources.values() for source in sources}
        return [card for card in self.sources if card not in read]

    def dead_end_readers(self, ends: Sequence[Card]) -> dict[Card, list[Card]]:
        """Find the dead ends that read each card. Every end but the deepest counts as one."""
        deepest = max(ends, key=self.depth.__getitem__, default=None)
        readers: dict[Card, list[Card]] = {}
        for end in ends:
            if end is not deepest:
                for source in self.sources[end]:
                    readers.setdefault(source, []).append(end)
        return readers
