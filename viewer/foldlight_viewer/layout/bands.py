"""Cuts a graph into bands that are placed one by one, and keeps the cuts from step to step."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from itertools import accumulate
from typing import NamedTuple

from foldlight_viewer.layout.order import reading_order
from foldlight_viewer.layout.scene import Card, Kind

# The number of cards in a band.
_SHORTEST = 45
_LONGEST = 120
_LONGEST_AFTER_STEPS = 168  # a band may grow to this before it is cut again

_TALL = 420  # a frame this high gets a band to itself, or its neighbours would float beside it
_WIDE = 100  # so does a node with more edges than this, so that they can come as one bundle
_LEAST_KEPT_SHARE = 0.8  # if fewer of the cards outlive a step, the whole graph is cut again


def coverage(ranges: Iterable[tuple[int, int]], length: int) -> list[int]:
    """Count, for each index up to `length`, the ranges (start, stop) that hold it."""
    changes = [0] * (length + 1)
    for start, stop in ranges:
        changes[start] += 1
        changes[stop] -= 1
    return list(accumulate(changes))


def cut(cards: Sequence[Card]) -> list[list[Card]]:
    """Cut cards into bands, listed from the top. In `cards` and each band, producers come first.

    The cards are put in reading order. Each band then ends at the allowed length at which the
    fewest values cross the cut.
    """
    if not cards:
        return []
    if _fits(cards, _LONGEST):
        return [list(cards)]
    order = reading_order(cards, band_length=_LONGEST)
    crossings = _crossings(order)
    position = {card: index for index, card in enumerate(cards)}

    def cost(index: int) -> tuple[int, bool]:
        """Of two equal cuts, the worse is one that parts an input from its reader."""
        return crossings[index], order[index - 1].kind == Kind.INPUT

    bands = []
    start = 0
    for stop in _forced_cuts(order):
        while start < stop:
            end = stop
            if stop - start > _LONGEST:
                latest = min(start + _LONGEST, stop - _SHORTEST)
                end = min(range(start + _SHORTEST, latest + 1), key=cost)
            bands.append(sorted(order[start:end], key=position.__getitem__))
            start = end
    return bands


def _crossings(order: Sequence[Card]) -> list[int]:
    """Count, for each card, the values that would cross a cut just before it."""
    last_use = {value: index for index, card in enumerate(order) for value in card.needs}
    lifetimes = []
    for index, card in enumerate(order):
        for value in card.makes:
            if last_use.get(value, 0) > index:
                lifetimes.append((index + 1, last_use[value] + 1))
    return coverage(lifetimes, len(order))


def _forced_cuts(order: Sequence[Card]) -> list[int]:
    """List the cuts on both sides of each card that stands alone, and the one at the end."""
    cuts = {len(order)}
    for index, card in enumerate(order):
        if _stands_alone(card):
            cuts.update((index, index + 1))
    return sorted(cuts)


def _stands_alone(card: Card) -> bool:
    _, height = card.size
    if card.panes and height > _TALL:
        return True
    is_wide = len(card.needs) > _WIDE or len(card.makes) > _WIDE
    return is_wide and card.kind == Kind.NODE


def _fits(cards: Sequence[Card], longest: int) -> bool:
    """Tell whether these cards may share one band."""
    if len(cards) == 1:
        return True
    return len(cards) <= longest and not any(map(_stands_alone, cards))


class Group(NamedTuple):
    """The cards of one band, the values that it needs from above, and those that it makes."""

    cards: tuple[Card, ...]
    needs: tuple[int, ...]
    makes: frozenset[int]
    families: frozenset[int]  # the values that share a card of inputs or outputs

    @classmethod
    def of(cls, cards: tuple[Card, ...]) -> Group:
        """Work out what these cards need and make. Each need is listed once, at its first use."""
        makes = frozenset(value for card in cards for value in card.makes)
        needs = [value for card in cards for value in card.needs if value not in makes]
        families = frozenset(value for card in cards for value in card.values)
        return cls(cards, tuple(dict.fromkeys(needs)), makes, families)


def _runs_downward(groups: Sequence[Group]) -> bool:
    """Tell whether every value is made above the bands that need it."""
    needed_above: set[int] = set()
    for group in groups:
        if not needed_above.isdisjoint(group.makes):
            return False
        needed_above.update(group.needs)
    return True


class Cuts:
    """Which band each card of one graph is in. A Layout keeps one for each graph.

    Cards stay in their bands, so a step disturbs only the bands that it touched.
    """

    def __init__(self) -> None:
        self._band_of: dict[Hashable, int] = {}  # by the key of a card
        self._groups: dict[tuple[Card, ...], Group] = {}
        self._cards: set[Card] = set()

    def update(self, cards: Sequence[Card]) -> list[Group]:
        """Sort the graph's present cards into bands, as like the last ones as possible."""
        changed = [card for card in cards if card not in self._cards]
        new_count = sum(card.key not in self._band_of for card in changed)
        kept_count = len(cards) - new_count
        if kept_count < _LEAST_KEPT_SHARE * max(len(cards), len(self._band_of)):
            groups = [self._group(band) for band in cut(cards)]
        else:
            # It is nearly always enough to move the cards that changed, and that is quicker.
            self._move_above_readers(changed)
            groups = self._regrouped(cards)
            if not _runs_downward(groups):
                self._move_above_readers(cards)
                groups = self._regrouped(cards)
        self._band_of = {
            card.key: index for index, group in enumerate(groups) for card in group.cards
        }
        self._groups = {group.cards: group for group in groups}
        self._cards = set(cards)
        return groups

    @property
    def _last_band(self) -> int:
        return max(len(self._groups) - 1, 0)

    def _move_above_readers(self, cards: Sequence[Card]) -> None:
        """Move each card up as far as its readers among these cards need, and no further.

        A new card starts in the last band, so it joins its first reader.
        """
        last = self._last_band
        first_reader: dict[int, int] = {}  # the highest band that reads each value
        for card in reversed(cards):
            band = self._band_of.get(card.key, last)
            for value in card.makes:
                band = min(band, first_reader.get(value, last))
            self._band_of[card.key] = band
            for value in card.needs:
                first_reader[value] = min(band, first_reader.get(value, last))

    def _regrouped(self, cards: Sequence[Card]) -> list[Group]:
        """Collect the cards by band. Empty bands are dropped, and overfull ones are cut."""
        bands: list[list[Card]] = [[] for _ in range(self._last_band + 1)]
        for card in cards:
            bands[self._band_of[card.key]].append(card)
        groups = []
        for band in bands:
            if not band:
                continue
            if tuple(band) in self._groups or _fits(band, _LONGEST_AFTER_STEPS):
                groups.append(self._group(band))
            else:
                groups += [self._group(piece) for piece in cut(band)]
        return groups

    def _group(self, band: Sequence[Card]) -> Group:
        cards = tuple(band)
        return self._groups.get(cards) or Group.of(cards)
