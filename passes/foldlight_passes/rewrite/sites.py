"""The places at which a rule can apply: a node, a constant or a function."""

from __future__ import annotations

from foldlight_passes.model.graph import Graph, Node, Rank, Value
from foldlight_passes.model.model import Function, Model
from foldlight_passes.rewrite.rule import CONSTANTS, FUNCTIONS, Pass

Site = Node | Value | Function


def site_name(site: Site) -> str:
    """Give the name by which a history finds the site. A node goes by its first result."""
    if isinstance(site, Node) and site.results:
        return site.results[0].name
    return site.name


def site_kind(site: Site) -> str:
    """Give the key under which a pass files the rules for this site."""
    if isinstance(site, Node):
        return site.kind
    return CONSTANTS if isinstance(site, Value) else FUNCTIONS


def original_ids(site: Site) -> list[int]:
    """List the id of a site, and those of the nodes that inlining has copied it from."""
    ids = [site.id]
    while isinstance(site, Node) and site.template:
        site = site.template
        ids.append(site.id)
    return ids


def sites_of(model: Model, pass_: Pass) -> list[Site]:
    """List the sites that the pass has rules for, in the order in which a sweep visits them."""
    sites: list[Site] = []
    roots = model.roots() if pass_.in_functions else [model.graph]
    for root in roots:
        sites += _sites_in(root, pass_)
    if pass_.rules_for(FUNCTIONS):
        sites += sorted(model.functions.values(), key=lambda function: function.position)
    return sites


def _sites_in(root: Graph, pass_: Pass) -> list[Site]:
    constants: list[Value] = []
    nodes: list[Node] = []
    for graph in root.graphs():
        if pass_.rules_for(CONSTANTS):
            constants += sorted(graph.constants, key=lambda value: value.id)
        nodes += [node for node in graph.nodes if pass_.rules_for(node.kind)]
    return [*constants, *sorted(nodes, key=_owner_before_bodies)]


def _owner_before_bodies(node: Node) -> Rank:
    """By rank an If follows its bodies. It is visited first, since it may take them away."""
    return node.bodies[0].entry.rank if node.bodies else node.rank
