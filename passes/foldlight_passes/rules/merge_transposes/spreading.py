"""Spreads a new order of axes from one value to all the nodes around it that could work in it."""

from __future__ import annotations

from collections import deque
from typing import NamedTuple

from foldlight_passes.model.graph import Graph, Node, Value
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rules.helpers.opsets import NUMPY_BROADCASTING_SINCE
from foldlight_passes.rules.helpers.transposing import Permutation, is_identity, perm_of
from foldlight_passes.rules.merge_transposes import axes
from foldlight_passes.rules.merge_transposes.operators import BUILDERS, Move
from foldlight_passes.rules.merge_transposes.stored import quantized_weight

_LARGEST_REGION = 256
_MOST_READERS = 16  # a value with more, such as a table that all layers share, ends the region
_MOST_NODES_LOOKED_AHEAD = 16
_PRODUCTS = ("MatMul", "Gemm", "FusedMatMul", "FusedGemm")


class Layout(NamedTuple):
    """A value, with its axes in a new order. An order with more axes than it has broadcasts it."""

    value: Value
    order: Permutation


class Region:
    """The nodes around one layout that could rename their axes. It lasts for one call of a rule.

    The order spreads from a value to the node that makes it and to those that read it, and from a
    node to all its data and results. It stops at Transposes, and at nodes that need their layout.
    """

    def __init__(self, start: Layout, graph: Graph, facts: Facts) -> None:
        self.graph = graph
        self.moves: dict[Node, Move] = {}
        self.layouts = {start: None}  # an ordered set
        self.transposes: set[Node] = set()  # those at its border
        self._facts = facts
        self._waiting = deque([start])
        while self._waiting:
            self._spread_from(self._waiting.popleft())

    def border_perm(self, node: Node | None) -> Permutation | None:
        """Give the permutation of a Transpose that a new order may change or cancel."""
        if node is None or node.kind != "Transpose" or not self._may_change(node):
            return None
        perm = perm_of(node, self._facts)
        if perm is None or _is_part_of_product(node, perm):
            return None
        return perm

    def _may_change(self, node: Node) -> bool:
        if node.graph is not self.graph or node.id in self._facts.model.options.protected:
            return False
        return all(node.outputs) and any(value.uses for value in node.results)

    def _spread_from(self, layout: Layout) -> None:
        value, order = layout
        is_constant = value.tensor is not None or quantized_weight(value) is not None
        if is_constant or len(value.uses) > _MOST_READERS or self._facts[value].rank != len(order):
            return
        if value.producer and self._is_candidate(value.producer):
            self._add(self._move_that_gives(value.producer, order))
        for reader in value.users():
            if self._is_candidate(reader) and value in axes.data_of(reader):
                self._add(self._move_that_takes(reader, order))
        for node in (value.producer, *value.uses):
            if node and self.border_perm(node):
                self.transposes.add(node)

    def _is_candidate(self, node: Node) -> bool:
        if node.kind not in BUILDERS or node in self.moves or len(self.moves) >= _LARGEST_REGION:
            return False
        if node.graph.opsets.get("", 0) < NUMPY_BROADCASTING_SINCE:
            return False
        is_known = node.schema is not None or (node.domain and not self._facts.model.callee(node))
        return bool(is_known) and self._may_change(node)

    def _move_that_takes(self, node: Node, order: Permutation) -> Move | None:
        if axes.data_rank(node, self._facts) != len(order):
            return None
        sources = axes.sources_of(node, len(order), self._facts)
        if sources is None:
            return None
        result_order = axes.result_order(sources, order)
        if None in sources:  # a new axis can go anywhere, so it goes where it is wanted next
            for wanted in self._perms_after(node):
                if axes.agree(sources, order, wanted):
                    return Move(node, order, sources, wanted)
        return Move(node, order, sources, result_order)

    def _move_that_gives(self, node: Node, result_order: Permutation) -> Move | None:
        rank = axes.data_rank(node, self._facts)
        sources = axes.sources_of(node, rank, self._facts) if rank else None
        if not rank or sources is None or len(sources) != len(result_order):
            return None
        order = axes.data_order(sources, rank, result_order)
        return None if order is None else Move(node, order, sources, result_order)

    def _perms_after(self, node: Node) -> list[Permutation]:
        """List the permutations of the first Transposes downstream."""
        perms = []
        waiting = deque([node])
        for _ in range(_MOST_NODES_LOOKED_AHEAD):
            if not waiting:
                break
            for reader in waiting.popleft().output.users():
                if perm := self.border_perm(reader):
                    perms.append(perm)
                elif reader.kind in BUILDERS:
                    waiting.append(reader)
        return perms

    def _add(self, move: Move | None) -> None:
        if move is None:
            return
        self.moves[move.node] = move
        layouts = [Layout(value, move.order) for value in axes.data_of(move.node)]
        layouts += [Layout(value, move.result_order) for value in move.node.results]
        for layout in layouts:
            if layout not in self.layouts and not is_identity(layout.order):
                self.layouts[layout] = None
                self._waiting.append(layout)


def _is_part_of_product(transpose: Node, perm: Permutation) -> bool:
    """Tell whether it only swaps the axes of a matrix for a product, which does that for free."""
    if perm[-2:] != (len(perm) - 1, len(perm) - 2) or not is_identity(perm[:-2]):
        return False
    return all(map(_leads_to_product, transpose.output.uses))


def _leads_to_product(node: Node) -> bool:
    """A product also takes over a factor, such as the one by which attention scales its keys."""
    if node.kind in ("Mul", "Div"):
        return all(reader.op in _PRODUCTS for reader in node.output.uses)
    return node.op in _PRODUCTS
