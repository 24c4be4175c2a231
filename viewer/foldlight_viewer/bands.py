"""Cutting a graph into bands that are laid out apart, and keeping the cuts across steps."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from itertools import accumulate

from foldlight_viewer.scene import Card, Kind

SHORTEST, LONGEST = 60, 180
_TALL = 420  # a frame this high gets a band to itself, or its neighbours would float beside it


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
    stack = sorted(ends, key=lambda card: depth[card] if sources[card] else len(cards))
    while stack:
        card = stack[-1]
        waiting = sources[card]
        while waiting and waiting[-1] in order:
            waiting.pop()
        if waiting:
            stack.append(waiting[-1])
        elif stack.pop() not in order:
            order[card] = None
            order.update(dict.fromkeys(outputs.get(card, ())))
            stack += [
                r for r in readers.get(card, ()) if all(s in order for s in reversed(sources[r]))
            ]
    return list(order)


def _is_tall(card: Card) -> bool:
    return card.size[1] > _TALL


def _fits(band: Sequence[Card], slack: float = 1) -> bool:
    return len(band) == 1 or (
        len(band) <= LONGEST * slack and not any(c.panes and _is_tall(c) for c in band)
    )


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
    stops = {
        i + side for i, card in enumerate(order) if card.panes and _is_tall(card) for side in (0, 1)
    }
    position = {card: index for index, card in enumerate(cards)}
    bands, start = [], 0
    for stop in sorted(stops | {len(order)}):
        while start < stop:
            choices = range(start + SHORTEST, min(start + LONGEST, stop - SHORTEST) + 1)
            end = stop if stop - start <= LONGEST else min(choices, key=live.__getitem__)
            bands.append(sorted(order[start:end], key=position.__getitem__))
            start = end
    return bands


class Cuts:
    """The bands of one graph. Cards stay in theirs, so a step disturbs only those it touched."""

    def __init__(self) -> None:
        self._band_of: dict[Hashable, int] = {}

    def update(self, cards: Sequence[Card]) -> list[list[Card]]:
        known = self._band_of
        kept = sum([card.key in known for card in cards])
        if kept < 0.8 * max(len(cards), len(known)):
            bands = cut(cards)
        else:
            bands = [
                new
                for band in self._settle(cards)
                for new in ([band] if _fits(band, 1.4) else cut(band))
            ]
        self._band_of = {card.key: index for index, band in enumerate(bands) for card in band}
        return bands

    def _settle(self, cards: Sequence[Card]) -> list[list[Card]]:
        """A card moves up only as far as its readers need; a new one joins its first reader."""
        known, last = self._band_of, max(self._band_of.values(), default=0)
        first_reader: dict[int, int] = {}
        bands: list[list[Card]] = [[] for _ in range(last + 1)]
        for card in reversed(cards):
            index = known.get(card.key, last)
            for value in card.makes:
                if first_reader.get(value, last) < index:
                    index = first_reader[value]
            for value in card.needs:
                if index < first_reader.get(value, last):
                    first_reader[value] = index
            bands[index].append(card)
        return [band[::-1] for band in bands if band]
