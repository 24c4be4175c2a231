"""Cutting a graph into bands that are laid out apart, and keeping the cuts across steps."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from itertools import accumulate
from typing import NamedTuple

from foldlight_viewer.layout.scene import Card, Kind

SHORTEST, LONGEST = 45, 120
_TALL = 420  # a frame this high gets a band to itself, or its neighbours would float beside it
_WIDE = 100  # so does a node with more edges than this, so that they can come as one bundle


def reading_order(cards: Sequence[Card]) -> list[Card]:
    """Depth first back from the outputs, deepest input first: values then live briefly."""
    maker = {value: card for card in cards for value in card.makes}
    depth: dict[Card, int] = {}
    sources: dict[Card, list[Card]] = {}
    outputs: dict[Card, list[Card]] = {}
    for card in cards:
        found = [maker[value] for value in card.needs if maker.get(value) in depth]
        if card.kind == Kind.OUTPUT and found:
            outputs.setdefault(found[0], []).append(card)
            continue
        if len(found) > LONGEST:  # they are taken from the end, and will fill several bands
            found.reverse()
        found.sort(key=depth.__getitem__)
        sources[card], depth[card] = found, depth[found[-1]] + 1 if found else 0
    used = {source for found in sources.values() for source in found}
    ends = [card for card in sources if card not in used]
    # A dead end stays beside the last of what it reads; left for the end, it would need a lane.
    deepest = max(ends, key=depth.__getitem__, default=None)
    readers: dict[Card, list[Card]] = {}
    for card in ends:
        for source in sources[card] if card is not deepest else ():
            readers.setdefault(source, []).append(card)
    order: dict[Card, None] = {}

    def unplaced(card: Card) -> list[Card]:
        """Its sources, up to the last that is not yet in the order. Each is dropped only once."""
        waiting = sources[card]
        while waiting and waiting[-1] in order:
            waiting.pop()
        return waiting

    if len(ends) > LONGEST:
        ends.reverse()
    stack = sorted(ends, key=lambda card: depth[card] if sources[card] else len(cards))
    while stack:
        card = stack[-1]
        if waiting := unplaced(card):
            stack.append(waiting[-1])
        elif stack.pop() not in order:
            order[card] = None
            order.update(dict.fromkeys(outputs.get(card, ())))
            stack += [reader for reader in readers.get(card, ()) if not unplaced(reader)]
    return list(order)


def _stands_alone(card: Card) -> bool:
    if card.panes and card.size[1] > _TALL:
        return True
    return card.kind == Kind.NODE and max(len(card.needs), len(card.makes)) > _WIDE


def _fits(band: Sequence[Card], slack: float = 1) -> bool:
    return len(band) == 1 or (len(band) <= LONGEST * slack and not any(map(_stands_alone, band)))


def cut(cards: Sequence[Card]) -> list[list[Card]]:
    """Bands in order from the top, cut where the fewest values are live. Cards are by rank."""
    if _fits(cards):
        return [list(cards)] if cards else []
    order = reading_order(cards)
    last_use = {value: index for index, card in enumerate(order) for value in card.needs}
    changes = [0] * (len(order) + 1)
    for index, card in enumerate(order):
        for value in card.makes:
            if last_use.get(value, 0) > index:
                changes[index + 1] += 1
                changes[last_use[value] + 1] -= 1
    live = list(accumulate(changes))  # live[i] values cross a cut before card i
    stops = {i + side for i, card in enumerate(order) if _stands_alone(card) for side in (0, 1)}
    position = {card: index for index, card in enumerate(cards)}

    def cost(index: int) -> tuple[int, bool]:
        """Of equal cuts, avoid one that parts an input from its reader."""
        return live[index], order[index - 1].kind == Kind.INPUT

    bands, start = [], 0
    for stop in sorted(stops | {len(order)}):
        while start < stop:
            choices = range(start + SHORTEST, min(start + LONGEST, stop - SHORTEST) + 1)
            end = stop if stop - start <= LONGEST else min(choices, key=cost)
            bands.append(sorted(order[start:end], key=position.__getitem__))
            start = end
    return bands


class Group(NamedTuple):
    """The cards of one band, the values that it needs from above, and those that it makes."""

    cards: tuple[Card, ...]
    needs: tuple[int, ...]
    makes: frozenset[int]

    @classmethod
    def of(cls, cards: tuple[Card, ...]) -> Group:
        makes = frozenset(value for card in cards for value in card.makes)
        needs = dict.fromkeys(v for card in cards for v in card.needs if v not in makes)
        return cls(cards, tuple(needs), makes)


def _runs_downward(groups: Sequence[Group]) -> bool:
    needed: set[int] = set()
    for group in groups:
        if not needed.isdisjoint(group.makes):
            return False
        needed.update(group.needs)
    return True


class Cuts:
    """The bands of one graph. Cards stay in theirs, so a step disturbs only those it touched."""

    def __init__(self) -> None:
        self._band_of: dict[Hashable, int] = {}
        self._groups: dict[tuple[Card, ...], Group] = {}
        self._cards: set[Card] = set()

    def update(self, cards: Sequence[Card]) -> list[Group]:
        known, fresh = self._band_of, [card for card in cards if card not in self._cards]
        kept = len(cards) - sum(card.key not in known for card in fresh)
        if kept < 0.8 * max(len(cards), len(known)):
            groups = self._grouped(cut(cards))
        elif not _runs_downward(groups := self._settled(cards, fresh)):
            groups = self._settled(cards, cards)
        self._band_of = {c.key: index for index, group in enumerate(groups) for c in group.cards}
        self._groups, self._cards = {group.cards: group for group in groups}, set(cards)
        return groups

    def _grouped(self, bands: Iterable[Sequence[Card]]) -> list[Group]:
        return [self._groups.get(cards) or Group.of(cards) for cards in map(tuple, bands)]

    def _settled(self, cards: Sequence[Card], movable: Sequence[Card]) -> list[Group]:
        """A card moves up only as far as its readers need; a new one joins its first reader."""
        band_of, last = self._band_of, max(len(self._groups) - 1, 0)
        first_reader: dict[int, int] = {}
        for card in reversed(movable):
            index = min(
                [band_of.get(card.key, last), *(first_reader.get(v, last) for v in card.makes)]
            )
            band_of[card.key] = index
            for value in card.needs:
                first_reader[value] = min(index, first_reader.get(value, last))
        bands: list[list[Card]] = [[] for _ in range(last + 1)]
        for card in cards:
            bands[band_of[card.key]].append(card)
        unchanged = self._groups.__contains__
        return self._grouped(
            new
            for band in bands
            if band
            for new in ([band] if unchanged(tuple(band)) or _fits(band, 1.4) else cut(band))
        )
