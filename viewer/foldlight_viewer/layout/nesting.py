"""Sorts the nodes of a graph into frames and closed boxes, without ever making a cycle.

The nodes of a module need not follow each other. Two runs of them are joined if one can move to
the other past all that lies between. If neither can, the module is drawn in two pieces.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from foldlight_passes.data.view import NodeView
from foldlight_viewer.layout.places import Holder, Places

Reads = Callable[[Sequence[NodeView]], Iterable[int]]  # the values whose wires end at some nodes

_MOST_UNBOXED = 2  # so few other nodes say more than a box around them would


class Block(NamedTuple):
    """Nodes that are drawn together: as one closed box if the last holder is closed."""

    holders: tuple[Holder, ...]  # outermost first
    nodes: Sequence[NodeView]


@dataclass(eq=False)
class _Piece:
    """Nodes that have the same holder at one depth, or none, while they are being joined."""

    holder: Holder | None
    nodes: list[NodeView]
    position: int = 0
    is_read: bool = False  # by a later piece


def blocks(nodes: Sequence[NodeView], places: Places, reads: Reads) -> list[Block]:
    """Sort nodes into blocks. Producers come first, in `nodes` and in the result."""
    found = []

    def add(members: Sequence[NodeView], frames: tuple[Holder, ...]) -> None:
        for piece in _joined(_runs(members, places, depth=len(frames)), reads):
            holder = piece.holder
            if holder is None or (holder.is_for_other_nodes and len(piece.nodes) <= _MOST_UNBOXED):
                found.append(Block(frames, piece.nodes))
            elif holder.is_open:
                add(piece.nodes, (*frames, holder))
            else:
                found.append(Block((*frames, holder), piece.nodes))

    add(nodes, frames=())
    return found


def _runs(nodes: Sequence[NodeView], places: Places, depth: int) -> list[_Piece]:
    runs: list[_Piece] = []
    for scope, members in groupby(nodes, key=attrgetter("scope")):
        place = places.of(scope)
        holder = place[depth] if depth < len(place) else None
        if runs and runs[-1].holder == holder:
            runs[-1].nodes += members
        elif len(runs) > 1 and runs[-2].holder == holder and _takes_along(holder, runs[-1]):
            between = runs.pop()
            runs[-1].nodes += [*between.nodes, *members]
        else:
            runs.append(_Piece(holder, list(members)))
    return runs


def _takes_along(holder: Holder | None, between: _Piece) -> bool:
    """Tell whether a holder also gets the nodes between two of its runs.

    It does if they have no module path at all, or if they join the repeats of a layer.
    """
    if holder is None:
        return False
    if between.holder and not between.holder.is_for_other_nodes:
        return False
    return len(holder.paths) > 1 or not any(node.scope for node in between.nodes)


def _joined(runs: list[_Piece], reads: Reads) -> list[_Piece]:
    holders = [run.holder for run in runs if run.holder]
    if len(set(holders)) == len(holders):
        return runs
    latest: dict[Holder | None, _Piece] = {}
    makers: dict[int, _Piece] = {}
    pieces = []
    for position, run in enumerate(runs):
        made = [value for node in run.nodes for value in node.outputs]
        earlier = latest.get(run.holder) if run.holder else None
        sources = {makers[value] for value in reads(run.nodes) if value in makers}
        others = [source for source in sources if source is not earlier]
        if earlier and all(source.position < earlier.position for source in others):
            earlier.nodes += run.nodes  # the run moves up
        elif earlier and not earlier.is_read:
            earlier.nodes += run.nodes
            earlier.position = position  # the earlier piece moves down
        else:
            others = list(sources)
            run.position = position
            latest[run.holder] = run
            pieces.append(run)
        for source in others:
            source.is_read = True
        makers.update(dict.fromkeys(made, latest[run.holder]))
    return sorted(pieces, key=attrgetter("position"))
