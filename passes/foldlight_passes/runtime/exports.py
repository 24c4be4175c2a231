"""Models on disk for the onnxruntime process, with nodes named by id and values tapped."""

from __future__ import annotations

import re
from collections.abc import Sequence

import onnx
from onnx import helper

from foldlight_passes.errors import FoldlightError
from foldlight_passes.model.graph import Graph, Node, Value
from foldlight_passes.model.save import Serialize
from foldlight_passes.model.serialize import Serializer, Store
from foldlight_passes.model.shapes.analysis import Analysis

# onnxruntime reports by node name, and a file's names may be missing or repeated.
NODE_TAG = re.compile(r"(?:_inlfunc_\S*)?foldlight_node_(\d+)\w*")


def _tag(node: Node) -> str:
    return f"foldlight_node_{node.id}"


def tap_name(value: Value) -> str:
    return f"foldlight_tap_{value.id}"


def for_running(analysis: Analysis, taps: Sequence[Value] = ()) -> Serialize:
    model = analysis.model

    def serialize(store: Store) -> onnx.ModelProto:
        stale = analysis.contradicts_stored if model.rewritten else None
        serializer = Serializer(model, store, stale, node_name=_tag)
        proto = serializer.model()
        for value in taps:
            _tap(proto.graph, value, serializer.name(value), analysis[value].dtype)
        return proto

    return serialize


def _tap(main: onnx.GraphProto, value: Value, name: str, dtype: int) -> None:
    """Make a value an output. It leaves a Loop stacked by iteration, and an If empty if not run."""
    if value.graph.function:
        raise FoldlightError(f"{value} is inside a function. Inline the call to see its value.")
    scopes: list[Graph] = list(value.graph.scopes())[::-1]
    path: list[tuple[onnx.GraphProto, onnx.NodeProto | None]] = [(main, None)]
    for graph in scopes[1:]:
        if graph.owner is None or graph.owner.kind not in ("If", "Loop") or not dtype:
            raise FoldlightError(f"{value} cannot be brought out of {graph.owner}.")
        owner = next(node for node in path[-1][0].node if node.name == _tag(graph.owner))
        path.append((next(a.g for a in owner.attribute if a.name == graph.slot), owner))
    for depth, (body, node) in reversed(list(enumerate(path))):
        inner = tap_name(value) + "_" * (2 * depth)
        body.node.append(helper.make_node("Identity", [name], [inner]))
        body.output.add(name=inner)
        if node is not None:
            name = inner[:-1]
            node.output.append(name)
            for other in (a.g for a in node.attribute if a.HasField("g") and a.g is not body):
                empty = helper.make_tensor("empty", dtype, [0], [])
                other.node.append(helper.make_node("Constant", [], [inner], value=empty))
                other.output.add(name=inner)
