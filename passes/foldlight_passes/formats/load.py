"""From a file or a proto to a Model.

Faults of the graph do not stop the load. They become the model's `problems`, so that it can still
be drawn.
"""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import onnx

from foldlight_passes.formats import model_file
from foldlight_passes.formats.graph_reader import GraphReader
from foldlight_passes.formats.protos import read_opsets, without
from foldlight_passes.formats.typed.advice import explain_literal_names
from foldlight_passes.model import references
from foldlight_passes.model.graph import Graph
from foldlight_passes.model.model import Model
from foldlight_passes.model.problems import node_problem, opset_problem
from foldlight_passes.support.errors import FoldlightError


def load(source: Path | onnx.ModelProto) -> Model:
    """Load a model. A proto is copied first. Raises FoldlightError if the source is no model."""
    if isinstance(source, onnx.ModelProto):
        private = onnx.ModelProto()
        private.CopyFrom(source)
        return _build(private, payloads=[], path=None)
    try:
        file = model_file.read_model(source)
        model = _build(file.proto, file.payloads, source.absolute())
    except (TypeError, UnicodeError) as error:  # protobuf hands out bad UTF-8 as bytes
        raise FoldlightError(f"{source} is damaged: it holds a name that is not text.") from error
    if file.text:
        explain_literal_names(model, file.text)
    return model


def _build(
    proto: onnx.ModelProto, payloads: Sequence[memoryview | None], path: Path | None
) -> Model:
    """Build a model. It takes the proto over, and may change it."""
    main = Graph(proto.graph.name, read_opsets(proto.opset_import))
    model = Model(without(proto, "graph", "functions"), main, path)
    GraphReader(model).read_model(proto, payloads)
    for root in model.roots():
        for domain, version in root.opsets.items():
            main.opsets.setdefault(domain, version)
        model.number_graph(root, ())
        model.wire_graph(root, alive=True)
        _check_nodes(model, root)
    if problem := opset_problem(model):
        model.problems.append(problem)
    model.original_bytes = model.constant_bytes
    model.referrers = references.referrers(model.proto, (graph.proto for graph in main.graphs()))
    return model


def _check_nodes(model: Model, root: Graph) -> None:
    for graph in root.graphs():
        for node in graph.nodes:
            if problem := node_problem(node, model):
                model.problems.append(problem)
