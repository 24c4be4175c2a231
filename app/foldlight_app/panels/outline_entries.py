"""What the Outline lists. It is worked out on a thread, and needs no Qt."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Sequence
from enum import StrEnum
from typing import NamedTuple

from foldlight_passes.data.costs import Cost, Costs
from foldlight_passes.data.modules import Module, ModuleChoice, tree_of
from foldlight_passes.data.summary import node_cost, nodes_under, operator_costs
from foldlight_passes.data.view import NodeView, View

_MOST_LOOSE_NODES = 3


class Listing(StrEnum):
    """What the rows of the Outline stand for."""

    MODULES = "Modules"
    OPERATORS = "Operators"
    NODES = "Nodes"


class OutlineEntry(NamedTuple):
    """A module, the repeats of a layer, an operator or a node."""

    key: Hashable  # the same after a step
    title: str
    cost: Cost
    nodes: tuple[int, ...]  # those that it leads to
    size: int  # in nodes
    children: tuple[OutlineEntry, ...] = ()
    module: ModuleChoice | None = None
    op: str = ""  # of a node


class Outliner:
    """Lists the nodes of the main graph, or of one function. Make one for each listing."""

    def __init__(self, view: View, root: int, costs: Costs) -> None:
        self._view = view
        self._costs = costs
        self._nodes = nodes_under(view, root)

    def entries(self, listing: Listing) -> list[OutlineEntry]:
        if listing is Listing.MODULES:
            return self._contents(tree_of(self._nodes), self._nodes)
        if listing is Listing.OPERATORS:
            return self._operators()
        return [self._node(node) for node in self._nodes]

    def _node(self, node: NodeView) -> OutlineEntry:
        row = node_cost(node, self._view, self._costs)
        size = 1 + len(self._costs.in_bodies.get(node.id, ()))
        return OutlineEntry(node.id, row.name, row.cost, (node.id,), size, op=row.op)

    def _operators(self) -> list[OutlineEntry]:
        """These count the whole model, through its calls. Each opens to the nodes of this graph."""
        by_op = defaultdict(list)
        for node in self._nodes:
            by_op[node.op].append(node)
        entries = []
        for op, count, cost in operator_costs(self._costs):
            ids = tuple(node.id for node in by_op[op])
            entries.append(
                OutlineEntry(op, op, cost, ids, count, tuple(map(self._node, by_op[op])))
            )
        return entries

    def _stack(self, repeats: Sequence[Module]) -> OutlineEntry:
        if len(repeats) > 1:
            children = [self._stack([module]) for module in repeats]
        else:
            children = self._contents(repeats[0], repeats[0].nodes)
        choice = ModuleChoice.of(repeats)
        cost = self._costs.of(choice.nodes)
        size = len(choice.nodes)
        return OutlineEntry(
            choice.paths, choice.title, cost, choice.nodes, size, tuple(children), choice
        )

    def _contents(self, module: Module, nodes: Sequence[NodeView]) -> list[OutlineEntry]:
        """List a module's children, and then its own nodes. Many of those share one row."""
        children = [self._stack(repeats) for repeats in module.repeats()]
        own = [node for node in nodes if node.scope == module.path]
        entries = tuple(map(self._node, own))
        if not children or len(own) <= _MOST_LOOSE_NODES:
            return [*children, *entries]
        ids = tuple(node.id for node in own)
        # An If may hold modules, which must not count here again.
        cost = self._costs.of(key for key in ids if key not in self._costs.in_bodies)
        return [*children, OutlineEntry(module.path, "other nodes", cost, ids, len(ids), entries)]
