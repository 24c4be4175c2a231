"""Puts the nodes of a graph in topological order, for the few files that are not."""

from __future__ import annotations

from foldlight_passes.model.graph import Graph, Node, by_rank


def sort_nodes(graph: Graph) -> list[Node]:
    """Deal the graph's ranks out again, so that producers come first. Return a node of each cycle.

    The nodes of a cycle have no such order, so each cycle is sorted as if it were one node. Where
    there is a choice, the order of the file is kept.
    """
    import networkx as nx  # it is slow to import

    flow = nx.DiGraph()
    flow.add_nodes_from(graph.nodes)
    for node in graph.nodes:
        for value in node.needs():
            if value.producer in graph.nodes:
                flow.add_edge(value.producer, node)
    components = nx.condensation(flow)
    members = {
        component: sorted(nodes, key=by_rank)
        for component, nodes in components.nodes(data="members")
    }
    order = list(
        nx.lexicographical_topological_sort(components, key=lambda part: members[part][0].rank)
    )
    ranks = iter(sorted(node.rank for node in graph.nodes))
    on_cycles = []
    for component in order:
        first = members[component][0]
        if len(members[component]) > 1 or flow.has_edge(first, first):
            on_cycles.append(first)
        for node in members[component]:
            node.rank = next(ranks)
    return on_cycles
