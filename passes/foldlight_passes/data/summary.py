"""A model's costs by module, by operator and by node. Plain data, like `view`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import NamedTuple

from foldlight_passes.data.costs import Cost, Costs, Metric
from foldlight_passes.data.modules import Module, ModuleChoice, tree_of
from foldlight_passes.data.view import NodeView, View, call_of


class ModuleCost(NamedTuple):
    """One module, with all that is in it."""

    path: str  # such as "encoder/layer.0"
    nodes: int
    repeats: int  # how many times such a layer occurs in a row
    cost: Cost


class OperatorCost(NamedTuple):
    """All nodes of one operator."""

    op: str
    nodes: int
    cost: Cost


class NodeCost(NamedTuple):
    """One node, with its function and its bodies."""

    id: int
    name: str
    op: str
    cost: Cost


class Part(NamedTuple):
    """One row of an overview. Inside a layer that repeats, it sums up all the repeats."""

    title: str
    depth: int
    nodes: int
    cost: Cost


@dataclass(frozen=True)
class Summary:
    """What a model costs at some sizes."""

    total: Cost
    lengths: Mapping[str, int]  # that the open dimensions got
    controls: Mapping[str, str]  # what the flags and other control inputs got
    remarks: tuple[str, ...]  # what the figures leave out
    modules: tuple[ModuleCost, ...]
    operators: tuple[OperatorCost, ...]  # the costliest first
    nodes: tuple[NodeCost, ...]  # of the main graph, and then of its bodies
    overview: tuple[Part, ...]


def summarize(view: View, costs: Costs) -> Summary:
    nodes = nodes_under(view, view.main)
    root = tree_of(nodes)
    return Summary(
        total=costs.total,
        lengths=costs.lengths,
        controls=costs.controls,
        remarks=costs.remarks,
        modules=tuple(_modules_in(root, costs)),
        operators=tuple(operator_costs(costs)),
        nodes=tuple(node_cost(node, view, costs) for node in nodes),
        overview=tuple(_parts_in([root], costs, depth=0)),
    )


def heaviness(cost: Cost) -> tuple[float, ...]:
    """Give the key that sorts by what tells most: time if there is any, then work, then size."""
    order = (Metric.TIME, Metric.MACS, Metric.PARAMETERS, Metric.ACTIVATIONS)
    return tuple(map(cost.amount, order))


def operator_costs(costs: Costs) -> list[OperatorCost]:
    rows = [OperatorCost(each.op, each.nodes, costs.of_operator(each)) for each in costs.operators]
    return sorted(rows, key=lambda row: heaviness(row.cost), reverse=True)


def nodes_under(view: View, root: int) -> list[NodeView]:
    """List the nodes of the main graph or of a function, and of its bodies, graph by graph."""
    graphs = set()
    for graph in view.graphs.values():
        outermost = view.enclosing(graph.owner)[-1] if graph.owner else graph.id
        if outermost == root:
            graphs.add(graph.id)
    nodes = [node for node in view.nodes.values() if node.graph in graphs and not call_of(node.id)]
    return sorted(nodes, key=attrgetter("graph", "rank"))


def node_cost(node: NodeView, view: View, costs: Costs) -> NodeCost:
    name = node.name
    if not name and node.outputs:
        name = view.values[node.outputs[0]].name
    return NodeCost(node.id, name, node.op, costs.of([node.id]))


def _modules_in(parent: Module, costs: Costs) -> Iterator[ModuleCost]:
    for repeats in parent.repeats():
        for module in repeats:
            cost = costs.of(node.id for node in module.nodes)
            yield ModuleCost("/".join(module.path), len(module.nodes), len(repeats), cost)
            yield from _modules_in(module, costs)


def _parts_in(parents: Sequence[Module], costs: Costs, depth: int) -> Iterator[Part]:
    """List what is in some repeats of one layer, with the modules of one title taken together."""
    by_title: dict[tuple[str, str], list[Module]] = {}
    for parent in parents:
        for repeats in parent.repeats():
            # Two stacks in one module may have the same title, but not the same first layer.
            key = (ModuleChoice.of(repeats).title, repeats[0].path[-1])
            by_title.setdefault(key, []).extend(repeats)
    for (title, _), modules in by_title.items():
        nodes = [node.id for module in modules for node in module.nodes]
        yield Part(title, depth, len(nodes), costs.of(nodes))
        yield from _parts_in(modules, costs, depth + 1)
