"""Turns the model into frozen views: first whole, then only what has changed."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TypeVar

from foldlight_passes.data.view import (
    GraphView,
    NodeView,
    Port,
    ValueView,
    ViewUpdate,
)
from foldlight_passes.explain.scopes import module_path
from foldlight_passes.model import schemas
from foldlight_passes.model.graph import ENTRY, EXIT, Graph, Node, Value
from foldlight_passes.model.schemas import names
from foldlight_passes.present.labels import attribute_text, tensor_text
from foldlight_passes.shapes import dims
from foldlight_passes.shapes.analysis import Analysis
from foldlight_passes.shapes.fact import describe_type

T = TypeVar("T")

_CATEGORIES = {
    op: category
    for category, ops in {
        "math": schemas.UNARY | schemas.BROADCASTING | names("CumSum IsNaN IsInf"),
        "layer": names(
            "Conv ConvTranspose ConvInteger QLinearConv FusedConv MatMul MatMulInteger Gemm Einsum "
            "QLinearMatMul FusedMatMul FusedGemm LSTM GRU RNN Attention"
        ),
        "activation": names(
            "Relu LeakyRelu PRelu Elu Selu Celu Gelu Sigmoid HardSigmoid HardSwish Swish Tanh Clip "
            "Softmax LogSoftmax Softplus Softsign Mish BiasGelu FastGelu QuickGelu"
        ),
        "reduction": schemas.REDUCTIONS
        | names("MaxPool AveragePool GlobalAveragePool GlobalMaxPool LpPool ArgMax ArgMin TopK"),
        "shape": schemas.RESHAPING
        | names("Shape Size Cast CastLike Identity ConstantOfShape Range"),
        "movement": names(
            "Transpose Concat Split Slice Gather GatherND GatherElements ScatterND ScatterElements "
            "Expand Tile Pad Resize Upsample DepthToSpace SpaceToDepth NonZero"
        ),
        "control": names("If Loop Scan SequenceMap"),
    }.items()
    for op in ops
}


class ViewSource:
    def __init__(self, analysis: Analysis) -> None:
        self._analysis, self._model = analysis, analysis.model
        self._number = -1
        self._touched = {n for g in self._model.graphs() for n in (g.entry, *g.nodes)}
        self._model.watchers.append(self._touched)
        self._untyped: set[Value] = set()
        # What the other side has. Undo frees ids, so each is kept with its object.
        self._nodes: dict[int, tuple[object, NodeView]] = {}
        self._values: dict[int, tuple[object, ValueView]] = {}
        self._graphs: dict[int, tuple[object, GraphView]] = {}

    def update(self, with_types: bool = True) -> ViewUpdate:
        """Without types it needs no analysis, so a graph can be drawn before that has run."""
        touched = list(self._touched)
        self._touched.clear()
        real = [node for node in touched if node.kind not in (ENTRY, EXIT)]
        graphs = {node.graph for node in touched if node.kind in (ENTRY, EXIT)}
        values = {v for node in touched for v in (*node.inputs, *node.outputs) if v}
        values.update(v for graph in graphs for v in (*graph.inputs, *graph.outputs))
        if with_types:
            self._analysis.current_errors()
            values |= self._untyped | self._analysis.changed
            self._untyped.clear()
            self._analysis.changed.clear()
        else:
            self._untyped |= values
        self._number += 1
        return ViewUpdate(
            self._number,
            self._model.graph.id,
            _changes(self._nodes, ((n, n.id, self._node(n) if n.alive else None) for n in real)),
            _changes(self._values, ((v, v.id, self._value(v, with_types)) for v in values)),
            _changes(
                self._graphs, ((g, g.id, self._graph(g) if g.exit.alive else None) for g in graphs)
            ),
        )

    def _node(self, node: Node) -> NodeView:
        slots = schemas.input_names(node.domain, node.op, node.opset)
        function = self._model.callee(node)
        if function:
            slots = tuple(value.name for value in function.body.inputs)
        named = len(node.inputs) <= len(slots)
        inputs = [_port(v, slots[i] if named else f"#{i}") for i, v in enumerate(node.inputs) if v]
        category = (
            "normalization" if "Normalization" in node.op else _CATEGORIES.get(node.op, "other")
        )
        if function:
            category = "group" if node.domain == schemas.GROUP_DOMAIN else "function"
        elif "Quantize" in node.op:
            category = "quantization"
        plain = [name for name in node.attributes if all(name != body.slot for body in node.bodies)]
        return NodeView(
            node.id, node.graph.id, node.rank, node.op, node.name, category, tuple(inputs),
            tuple([value.id for value in node.results]),
            tuple([f"{name} = {attribute_text(node, name)}" for name in plain]),
            tuple([body.id for body in sorted(node.bodies, key=lambda b: b.slot != "then_branch")]),
            function.id if function else 0, module_path(node),
        )  # fmt: skip

    def _value(self, value: Value, with_type: bool) -> ValueView | None:
        if not value.uses and not value.alive:
            return None
        if not with_type:
            return ValueView(value.name)
        fact = self._analysis[value]
        stored = describe_type(value.info.type) if value.info and fact.shape is None else ""
        # The stored shape is shown where we have none, marked, since no rewrite relies on it.
        text = f"{stored} (stored)" if "[" in stored and not fact.container else str(fact)
        sizes = value.producer is not None and value.producer.kind in ("Shape", "Size")
        sizes |= bool(fact.elements) and all(map(dims.is_size, fact.elements or ()))
        return ValueView(value.name, text, sizes)

    @staticmethod
    def _graph(graph: Graph) -> GraphView:
        return GraphView(
            graph.id,
            graph.slot.removesuffix("_branch") or graph.name,
            graph.owner.id if graph.owner else 0,
            tuple(_port(value, "") for value in graph.inputs),
            tuple(_port(value, "") for value in graph.outputs),
        )


def _port(value: Value, slot: str) -> Port:
    tensor = value.tensor or value.default
    return Port(value.id, slot, tensor_text(tensor) if tensor else "")


def _changes(
    sent: dict[int, tuple[object, T]], now: Iterable[tuple[object, int, T | None]]
) -> dict[int, T | None]:
    changes: dict[int, T | None] = {}
    for item, key, view in sorted(now, key=lambda entry: entry[2] is not None):
        before = sent.get(key)
        if view is not None:
            if before is None or before[1] != view or key in changes:
                changes[key] = view
            sent[key] = item, view
        elif before is not None and before[0] is item:
            del sent[key]
            changes[key] = None
    return changes
