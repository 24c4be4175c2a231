"""Turns the model into frozen views: first whole, then only what has changed."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TypeVar

from onnx import AttributeProto

from foldlight_passes.errors import FoldlightError
from foldlight_passes.explain.scopes import module_path
from foldlight_passes.model import schemas
from foldlight_passes.model.graph import ENTRY, EXIT, Graph, Node, Value
from foldlight_passes.model.schemas import names
from foldlight_passes.model.shapes import dims
from foldlight_passes.model.shapes.analysis import Analysis
from foldlight_passes.model.shapes.fact import describe_type
from foldlight_passes.model.tensor import Tensor, dtype_name
from foldlight_passes.rewrite.history import Record
from foldlight_passes.text import shorten
from foldlight_passes.view import (
    GraphView,
    Highlight,
    NodeView,
    Port,
    Region,
    Role,
    ValueView,
    ViewUpdate,
)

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


def _number(item: object) -> str:
    if isinstance(item, int) and abs(item) >= 2**62:
        return "max" if item > 0 else "min"
    return (
        f"{item:.4g}"
        if isinstance(item, float)
        else repr(item)
        if isinstance(item, str)
        else str(item).lower()
    )


def tensor_text(tensor: Tensor) -> str:
    """`= 0.5` or `= [1, -1]` if it is short, else its shape."""
    if tensor.size <= 6 and len(tensor.shape) <= 1 and tensor.readable:
        try:
            items = ", ".join(map(_number, tensor.array().ravel().tolist()))
        except FoldlightError:
            return "damaged"
        return shorten(f"= [{items}]" if tensor.shape else f"= {items}", 28)
    return f"[{'×'.join(map(str, tensor.shape))}]"


def attribute_text(node: Node, name: str, limit: int = 40) -> str:
    attribute = node.attributes[name]
    if attribute.ref_attr_name:
        return f"@{attribute.ref_attr_name}"
    if attribute.type == AttributeProto.TENSOR:
        return tensor_text(Tensor(attribute.t)).removeprefix("= ")
    value = node.attr(name) if attribute.type else ""
    if name in ("to", "dtype") and isinstance(value, int):
        return dtype_name(value)
    items = value if isinstance(value, tuple) else [value]
    if not all(isinstance(item, int | float | str) for item in items[:1]):
        return AttributeProto.AttributeType.Name(attribute.type).lower()
    text = ", ".join(item if isinstance(item, str) else _number(item) for item in items[:limit])
    return shorten(f"[{text}]" if isinstance(value, tuple) else text, limit)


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


def _original(item: Node | Value | None, last_id: int) -> Node | Value | None:
    """The item; or, if it was moved out of a branch since `last_id`, what it is a copy of."""
    while isinstance(item, Node) and item.id > last_id:
        copy = item.graph.owner if item.kind == ENTRY else item
        source = copy.template if copy else None
        if source is None or source.graph.function != item.graph.function:
            return None
        item = source.body(item.graph.slot).entry if item.kind == ENTRY else source
    return item if item and item.id <= last_id else None


def preview_highlight(title: str, records: Sequence[Record], last_id: int) -> Highlight:
    """Of rewrites that were tried and undone; what they made themselves is not there to show."""
    roles: dict[int, Role] = {}
    regions = []

    def present(items: Iterable[Node | Value]) -> list[Node | Value]:
        return [found for item in items if (found := _original(item, last_id))]

    for record in records:
        matched = present(record.matched)
        for node in record.removed:
            if node.id <= last_id:
                roles.setdefault(
                    node.id, Role.FOLDABLE if record.recipe["rule"] == "fold" else Role.DEAD
                )
        marked = any(mark.role != Role.TAKEN for mark in record.marks[:1])
        roles.update((node.id, Role.MATCH) for node in ([] if marked else matched))
        for mark in record.marks:
            ids = tuple(item.id for item in present(mark.items))
            roles.update((key, mark.role) for key in ids if roles.get(key) != Role.FRONTIER)
            regions += [Region(mark.label, ids)] if mark.label else []
        if not record.matched:
            roles.update((old.id, Role.MATCH) for old, _ in record.replaced if old.id <= last_id)
    first = [node.id for record in records[:1] for node in record.matched[-1:]]
    return Highlight(title, roles, tuple(regions), tuple(first))


def result_highlight(title: str, records: Sequence[Record]) -> Highlight:
    """What these applied rewrites made, as far as it is still there."""
    roles: dict[int, Role] = {}
    focus: list[int] = []
    for record in records:
        made, users = record.step.made, []
        for _, new in record.replaced:
            users += [user.id for user in new.users() if user.kind != EXIT]
        added = [n.id for top in record.added if top.alive for n in (top, *top.nested())]
        if made == Role.FOLDED:
            roles.update((value.id, made) for value in record.constants if value.alive)
        elif not added:
            roles.update((key, Role.REWIRED) for key in users if key not in roles)
        roles.update(dict.fromkeys(added, Role.NEW if made == Role.FOLDED else made))
        focus = focus or added or users
    return Highlight(title, roles, (), tuple(focus))
