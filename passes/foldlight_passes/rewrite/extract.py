"""Some nodes of a model as a model of their own."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from onnx import GraphProto, helper

from foldlight_passes.formats.protos import without
from foldlight_passes.model.graph import Graph, Node, Value
from foldlight_passes.model.instance import Copier
from foldlight_passes.model.model import Model
from foldlight_passes.shapes.analysis import Analysis
from foldlight_passes.shapes.fact import Fact
from foldlight_passes.shapes.type_protos import to_type


def boundary(nodes: Sequence[Node]) -> tuple[list[Value], list[Value]]:
    """What these nodes need from outside, constants aside, and what they give to it."""
    inside = {part for node in nodes for part in (node, *node.nested())}
    inside |= {body.exit for part in inside for body in part.bodies}
    needs = dict.fromkeys(value for node in nodes for value in node.needs())
    inputs = [value for value in needs if not value.tensor and value.producer not in inside]
    return inputs, [v for node in nodes for v in node.results if not v.uses.keys() <= inside]


def extract(
    analysis: Analysis,
    inputs: Sequence[Value],
    nodes: Sequence[Node],
    outputs: Mapping[str, Value],
    types: Mapping[Value, Fact] | None = None,
) -> Model:
    """`outputs` are by their new names. `types` overrule what the analysis knows."""
    source = analysis.model
    graph = Graph(source.graph.name, dict(source.graph.opsets))
    graph.proto = GraphProto(name=f"{source.graph.name}_part")
    part = Model(without(source.proto, "training_info"), graph, None)
    part.rewritten = True
    part.functions = {f.key: f for node in nodes for f in source.functions_behind(node)}

    def declare(copy: Value, original: Value) -> None:
        fact = (types or {}).get(original) or analysis[original]
        copy.info = helper.make_value_info(copy.name, to_type(fact))

    constants = dict.fromkeys(value for node in nodes for value in node.needs() if value.tensor)
    copies = {value: Value(value.name, value.tensor) for value in (*inputs, *constants)}
    for value in inputs:
        copies[value].default = value.default
        declare(copies[value], value)
    copier = Copier(dict(copies))
    body, results = copier.nodes(nodes), []
    for name, value in outputs.items():
        if value in copies:
            body.append(Node("Identity", [copies[value]], [Value()]))
        result = body[-1].output if value in copies else copier.copies[value]
        assert result is not None
        result.name = name
        declare(result, value)
        results.append(result)
    graph.inputs, graph.exit.inputs = tuple(copies[value] for value in inputs), tuple(results)
    graph.fill(body, [copies[value] for value in constants])
    part.number_graph(graph, ())
    part.wire_graph(graph, alive=True)
    return part
