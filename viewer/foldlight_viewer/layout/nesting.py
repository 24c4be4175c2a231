"""Sorts the nodes of a graph into frames and closed boxes, without ever making a cycle.

The nodes of a module need not follow each other. Two pieces of it are joined if one can move to
the other past all that lies between. If neither can, each gets a box of its own.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import NamedTuple

from foldlight_viewer.layout.places import Holder, Places
from foldlight_viewer.layout.runs import Run, made_by

Reads = Callable[[Sequence[Run]], Iterable[int]]  # the values whose wires end at some runs

_MOST_UNBOXED = 2  # so few other nodes say more than a box around them would


class Block(NamedTuple):
    """Nodes that are drawn together: as one closed box if the last holder is closed."""

    holders: tuple[Holder, ...]  # outermost first
    runs: Sequence[Run]


@dataclass(eq=False)
class _Piece:
    """Nodes that have the same holder at one depth, or none, while they are being joined."""

    holder: Holder | None
    runs: list[Run]
    position: int = 0
    is_read: bool = False  # by a later piece


def blocks(runs: Sequence[Run], places: Places, reads: Reads) -> list[Block]:
    """Sort runs into blocks. Producers come first, in `runs` and in the result."""
    found = []

    def add(members: Sequence[Run], frames: tuple[Holder, ...]) -> None:
        depth = len(frames)
        joined = _joined(_pieces(members, places, depth), reads)
        # In the new order, more nodes may lie between two pieces that can take them along.
        reordered = [run for piece in joined for run in piece.runs]
        for piece in _pieces(reordered, places, depth):
            holder = piece.holder
            if holder is None or _needs_no_box(holder, piece.runs):
                found.append(Block(frames, piece.runs))
            elif holder.is_open:
                add(piece.runs, (*frames, holder))
            else:
                found.append(Block((*frames, holder), piece.runs))

    add(runs, frames=())
    return found


def _needs_no_box(holder: Holder, runs: Sequence[Run]) -> bool:
    return holder.is_for_other_nodes and sum(len(run.nodes) for run in runs) <= _MOST_UNBOXED


def _pieces(runs: Sequence[Run], places: Places, depth: int) -> list[_Piece]:
    """Collect the runs that follow each other and have the same holder at this depth."""
    pieces: list[_Piece] = []
    for run in runs:
        place = places.of(run.scope)
        holder = place[depth] if depth < len(place) else None
        if pieces and pieces[-1].holder == holder:
            pieces[-1].runs.append(run)
        elif len(pieces) > 1 and pieces[-2].holder == holder and _takes_along(holder, pieces[-1]):
            between = pieces.pop()
            pieces[-1].runs += [*between.runs, run]
        else:
            pieces.append(_Piece(holder, [run]))
    return pieces


def _takes_along(holder: Holder | None, between: _Piece) -> bool:
    """Tell whether a holder also gets the nodes between two of its pieces.

    It does if they have no module path at all, or if they join the repeats of a layer.
    """
    if holder is None:
        return False
    if between.holder and not between.holder.is_for_other_nodes:
        return False
    return len(holder.paths) > 1 or not any(run.scope for run in between.runs)


def _joined(pieces: list[_Piece], reads: Reads) -> list[_Piece]:
    """Join each piece to the one before it with the same holder, if either of them can move."""
    holders = [piece.holder for piece in pieces if piece.holder]
    if len(set(holders)) == len(holders):
        return pieces
    latest: dict[Holder | None, _Piece] = {}
    makers: dict[int, _Piece] = {}
    kept = []
    for position, piece in enumerate(pieces):
        earlier = latest.get(piece.holder) if piece.holder else None
        sources = {makers[value] for value in reads(piece.runs) if value in makers}
        others = [source for source in sources if source is not earlier]
        if earlier and all(source.position < earlier.position for source in others):
            earlier.runs += piece.runs  # this piece moves up
        elif earlier and not earlier.is_read:
            earlier.runs += piece.runs
            earlier.position = position  # the earlier piece moves down
        else:
            others = list(sources)
            piece.position = position
            latest[piece.holder] = piece
            kept.append(piece)
        for source in others:
            source.is_read = True
        makers.update(dict.fromkeys(made_by(piece.runs), latest[piece.holder]))
    return sorted(kept, key=attrgetter("position"))
