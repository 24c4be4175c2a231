"""From the nodes of one graph to its cards, sorted by the frames that they lie in."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import chain, groupby
from typing import NamedTuple

from foldlight_passes.data.modules import Module, ModulePath, tree_of_runs
from foldlight_passes.data.view import GraphView, NodeView, View
from foldlight_viewer.layout import module_cards
from foldlight_viewer.layout.cards import CardMaker
from foldlight_viewer.layout.display import Display
from foldlight_viewer.layout.memo import Memo
from foldlight_viewer.layout.nesting import Block, blocks
from foldlight_viewer.layout.places import Holder, Places
from foldlight_viewer.layout.runs import Run, Runs, nodes_of
from foldlight_viewer.layout.scene import Card
from foldlight_viewer.layout.spine import Spine, find_spine
from foldlight_viewer.layout.stubs import StubChooser, with_stubs
from foldlight_viewer.layout.terminals import TerminalMaker, Terminals
from foldlight_viewer.layout.visible import Visible
from foldlight_viewer.layout.wide_values import WideValues

CardsOf = Callable[[Sequence[NodeView]], list[Card]]


class Stretch(NamedTuple):
    """Cards that follow each other with no border of a frame between them. Producers come first."""

    frames: tuple[Card, ...]  # those around it, outermost first
    cards: tuple[Card, ...]


class Contents:
    """Makes the stretches of one graph, scene after scene. A Layout keeps one for each graph."""

    def __init__(self, maker: CardMaker, memo: Memo) -> None:
        self._maker = maker
        self._memo = memo
        self._runs = Runs()
        self._spine = Spine()
        self._known_scopes: set[ModulePath] = set()  # those that the spine was chosen for
        self._wide_values = WideValues()
        self._visible = Visible(View(), Display())  # of the scene that is being made

    def stretches(
        self, graph: GraphView, visible: Visible, cards_of: CardsOf
    ) -> tuple[Stretch, ...]:
        """`cards_of` makes the cards of the nodes that no closed module hides."""
        self._visible = visible
        nodes = visible.nodes(graph.id)
        display = visible.display
        runs = self._runs.of(nodes) if display.overview or display.collapsed else []
        places = self._places(runs, is_main=graph.id == visible.view.main)
        if places.is_flat:
            stretches = [Stretch((), tuple(cards_of(nodes)))]
        else:
            stretches = self._nested(blocks(runs, places, visible.read_by), places, cards_of)
        cards = list(chain.from_iterable(stretch.cards for stretch in stretches))
        maker = TerminalMaker(graph, visible, self._maker, self._memo)
        terminals = maker.around(cards, visible.is_excerpt(graph.id, nodes))
        return self._with_stubs(_with_terminals(stretches, terminals), nodes, terminals.before)

    def _places(self, runs: Sequence[Run], is_main: bool) -> Places:
        display = self._visible.display
        if not display.overview or display.only is not None:
            return Places(Module(path=()), Spine(), display)
        root = tree_of_runs(run.nodes for run in runs)
        # Steps change the sizes of modules, and that must not rearrange the overview.
        scopes = {run.scope for run in runs}
        if not scopes <= self._known_scopes:
            self._known_scopes |= scopes
            self._spine = find_spine(root, sum(len(run.nodes) for run in runs), is_main)
        return Places(root, self._spine, display)

    def _nested(self, found: Sequence[Block], places: Places, cards_of: CardsOf) -> list[Stretch]:
        stretches = []
        for frames, members in groupby(
            zip(self._frames(found, places), found, strict=True), key=lambda pair: pair[0]
        ):
            cards = []
            for _, (holders, runs) in members:
                if len(holders) > len(frames):
                    closed = module_cards.describe(holders[-1], runs, places, self._visible)
                    cards.append(self._memo.call(module_cards.closed_card, self._maker, closed))
                else:
                    cards += cards_of(nodes_of(runs))
            stretches.append(Stretch(frames, tuple(cards)))
        return stretches

    def _frames(self, found: Sequence[Block], places: Places) -> list[tuple[Card, ...]]:
        """Give the frames around each block. Blocks in a row with the same holder share one."""
        frames: list[tuple[Card, ...]] = [() for _ in found]
        for depth in range(max((len(block.holders) for block in found), default=0)):
            holders = [_open_holder(block, depth) for block in found]
            for holder, group in groupby(range(len(found)), key=holders.__getitem__):
                if holder is None:
                    continue
                numbers = list(group)
                runs = [run for number in numbers for run in found[number].runs]
                module = module_cards.choice(holder, runs, places, self._visible)
                frame = self._memo.call(module_cards.frame_card, self._maker, module)
                for number in numbers:
                    frames[number] += (frame,)
        return frames

    def _with_stubs(
        self, stretches: Sequence[Stretch], nodes: Sequence[NodeView], inputs: Sequence[Card]
    ) -> tuple[Stretch, ...]:
        view = self._visible.view
        cards = [list(stretch.cards) for stretch in stretches]
        chooser = StubChooser(view, self._wide_values.of(nodes, view.number), cards, inputs)
        for number, position in chooser.readers:
            reader = cards[number][position]
            if stubs := chooser.stubs(reader, number):
                cards[number][position] = self._memo.call(
                    with_stubs, self._maker.measure, reader, stubs
                )
        return tuple(
            Stretch(old.frames, tuple(new)) for old, new in zip(stretches, cards, strict=True)
        )


def _open_holder(block: Block, depth: int) -> Holder | None:
    if depth < len(block.holders) and block.holders[depth].is_open:
        return block.holders[depth]
    return None


def _with_terminals(stretches: Sequence[Stretch], terminals: Terminals) -> list[Stretch]:
    """Put each input outside the frames above its first reader, and each output below its maker."""
    if len(stretches) == 1 and not stretches[0].frames:
        return [Stretch((), (*terminals.before, *stretches[0].cards, *terminals.after))]
    stretches = list(stretches)
    if not stretches or stretches[0].frames:
        stretches.insert(0, Stretch((), ()))
    if stretches[-1].frames:
        stretches.append(Stretch((), ()))
    last = len(stretches) - 1

    start_for: dict[int, int] = {}  # the stretch for an input, by value
    end_for: dict[int, int] = {}  # and for an output
    unframed = 0
    for number, (frames, cards) in enumerate(stretches):
        if not frames:
            unframed = number
        ends_the_graph = number == last - 1 and not stretches[last].cards
        for card in cards:
            for value in card.needs:
                start_for.setdefault(value, unframed)
            end_for.update(dict.fromkeys(card.makes, last if ends_the_graph else number))

    before: list[list[Card]] = [[] for _ in stretches]
    after: list[list[Card]] = [[] for _ in stretches]
    for card in terminals.before:
        before[min(start_for.get(value, 0) for value in card.makes)].append(card)
    for card in terminals.after:
        after[max((end_for.get(value, last) for value in card.needs), default=last)].append(card)
    completed = [
        Stretch(frames, (*before[number], *cards, *after[number]))
        for number, (frames, cards) in enumerate(stretches)
    ]
    return [stretch for stretch in completed if stretch.cards]
