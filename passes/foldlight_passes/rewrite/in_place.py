"""Carries out the edits that change a node or the opset, and leave the nodes their ids."""

from __future__ import annotations

from onnx import AttributeProto, NodeProto

from foldlight_passes.formats.protos import without
from foldlight_passes.model.graph import Graph, Node, Value
from foldlight_passes.rewrite.edits import BrokenGraph
from foldlight_passes.rewrite.journal import Journal
from foldlight_passes.support.wording import quote

_GRAPH_TYPES = (AttributeProto.GRAPH, AttributeProto.GRAPHS)


def set_attribute(
    journal: Journal, node: Node, name: str, attribute: AttributeProto | None
) -> None:
    """Set an attribute, or remove it. A body cannot be changed in this way."""
    for given in (node.attributes.get(name), attribute):
        if given is not None and given.type in _GRAPH_TYPES:
            raise BrokenGraph(f"the attribute {quote(name)} of {node} is a graph")
    if attribute is not None and attribute.name != name:
        raise BrokenGraph(f"the attribute for {quote(name)} is named {quote(attribute.name)}")
    # Copies of the node share its dictionary and its proto, so neither is changed in place.
    attributes = dict(node.attributes)
    if attribute is None:
        attributes.pop(name, None)
    else:
        attributes[name] = attribute
    journal.assign(node, "attributes", attributes)
    if node.proto is not None:
        proto: NodeProto = without(node.proto, "attribute")
        proto.attribute.extend(attributes.values())
        journal.assign(node, "proto", proto)


def set_input(journal: Journal, node: Node, position: int, value: Value | None) -> None:
    """Set one input. The list of inputs grows as needed, and omitted ones at its end are cut."""
    if position < 0:
        raise BrokenGraph(f"{node} has no input {position}")
    inputs = list(node.inputs)
    while len(inputs) <= position:
        inputs.append(None)
    inputs[position] = value
    fewest = node.schema.min_input if node.schema else 0
    while len(inputs) > fewest and inputs[-1] is None:
        inputs.pop()
    journal.set_inputs(node, inputs)


def set_opset(journal: Journal, domain: str, version: int) -> None:
    """Set the version of a domain. Every node reads its opset from its graph, so all follow."""
    if version < 1:
        raise BrokenGraph(f"there is no opset {version}")
    model = journal.model
    for root in model.roots():
        if root is model.graph or domain in root.opsets:
            journal.set_version(root.opsets, domain, version)
    for graph in model.graphs():
        journal.touch([graph.entry, *graph.nodes])
    journal.assign(model, "meaning", object())


def note_new_meaning(journal: Journal, graph: Graph) -> None:
    """Have all that sums up this graph worked out again, since it may compute something else now.

    Shape inference follows edges by itself. But what it knows of a loop's inputs, or of the results
    of a call, rests on a whole body.
    """
    model = journal.model
    journal.assign(model, "meaning", object())
    journal.touch(scope.entry for scope in graph.scopes() if scope.owner)
    if graph.function:
        for call in model.nodes():
            if model.callee(call):
                journal.touch([call, *(scope.entry for scope in call.graph.scopes())])
