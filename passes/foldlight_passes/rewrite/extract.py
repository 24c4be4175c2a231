"""Makes a model of its own out of some nodes of another."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from onnx import GraphProto, helper

from foldlight_passes.formats.protos import without
from foldlight_passes.model.graph import Graph, Node, Value
from foldlight_passes.model.instance import Copier
from foldlight_passes.model.model import Model
from foldlight_passes.shapes.analysis import Analysis
from foldlight_passes.shapes.fact import Fact
from foldlight_passes.shapes.type_protos import to_named_type


class Boundary(NamedTuple):
    """The values that cross the edge of a set of nodes."""

    inputs: list[Value]  # what they need from outside, without constants
    outputs: list[Value]  # what they compute for other nodes


def boundary(nodes: Sequence[Node]) -> Boundary:
    """Find the values that would be the inputs and outputs of these nodes as a model."""
    inside = set(nodes)
    for node in nodes:
        for body in node.bodies:
            for graph in body.graphs():
                inside.update([*graph.nodes, graph.exit])
    inputs = [value for value in _needs(nodes) if not value.tensor and value.producer not in inside]
    outputs = []
    for node in nodes:
        outputs += [value for value in node.results if not value.uses.keys() <= inside]
    return Boundary(inputs, outputs)


def _needs(nodes: Sequence[Node]) -> list[Value]:
    """List the values that these nodes read, each one once."""
    return list(dict.fromkeys(value for node in nodes for value in node.needs()))


def extract(
    analysis: Analysis,
    inputs: Sequence[Value],
    nodes: Sequence[Node],
    outputs: Mapping[str, Value],
    types: Mapping[Value, Fact] | None = None,
) -> Model:
    """Copy the nodes into a new model, with the constants and functions that they need.

    The keys of `outputs` are the names that they get. `types` overrule what the analysis knows.
    """
    known_types = types or {}

    def declare(copy: Value, original: Value) -> None:
        fact = known_types.get(original) or analysis[original]
        copy.info = helper.make_value_info(copy.name, to_named_type(fact))

    constants = [value for value in _needs(nodes) if value.tensor]
    given = {value: Value(value.name, value.tensor) for value in (*inputs, *constants)}
    for value in inputs:
        given[value].default = value.default
        declare(given[value], value)
    copier = Copier(dict(given))
    copied_nodes = copier.nodes(nodes)

    results = []
    for name, value in outputs.items():
        if value in given:  # it has a name already, so it needs a node to give it another
            identity = Node("Identity", [given[value]], [Value()])
            copied_nodes.append(identity)
            result: Value | None = identity.output
        else:
            result = copier.copies[value]
        assert result is not None
        result.name = name
        declare(result, value)
        results.append(result)

    part = _empty_model_like(analysis.model, nodes)
    graph = part.graph
    graph.inputs = tuple(given[value] for value in inputs)
    graph.exit.inputs = tuple(results)
    graph.fill(copied_nodes, [given[value] for value in constants])
    part.number_graph(graph, ())
    part.wire_graph(graph, alive=True)
    return part


def _empty_model_like(source: Model, callers: Sequence[Node]) -> Model:
    """Make a model with the same opsets, and with the functions that these nodes may call."""
    graph = Graph(source.graph.name, dict(source.graph.opsets))
    graph.proto = GraphProto(name=f"{source.graph.name}_part")
    model = Model(without(source.proto, "training_info"), graph, None)
    model.rewritten = True
    for node in callers:
        for function in source.functions_behind(node):
            model.functions[function.key] = function
    return model
