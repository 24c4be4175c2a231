"""Turns the model into frozen views: first the whole model, then only what has changed."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Generic, TypeVar

from foldlight_passes.data.view import (
    Category,
    GraphView,
    NodeView,
    Port,
    TypeView,
    ValueView,
    ViewUpdate,
    member_id,
)
from foldlight_passes.model import schemas
from foldlight_passes.model.graph import ENTRY, EXIT, Graph, Node, Value, by_rank
from foldlight_passes.model.schemas import names
from foldlight_passes.present.labels import (
    attribute_text,
    constant_view,
    type_view,
)
from foldlight_passes.present.layers import ModulePaths
from foldlight_passes.present.members import MemberViews, group_body
from foldlight_passes.present.signatures import is_at_default, signature
from foldlight_passes.shapes import dims
from foldlight_passes.shapes.analysis import Analysis
from foldlight_passes.shapes.fact import Fact

Item = TypeVar("Item", Node, Value, Graph)
ItemView = TypeVar("ItemView")

# An operator that is listed twice gets the later category.
_OPERATORS = {
    Category.MATH: schemas.UNARY | schemas.BROADCASTING | names("CumSum IsNaN IsInf"),
    Category.LAYER: names(
        "Conv ConvTranspose ConvInteger QLinearConv FusedConv MatMul MatMulInteger Gemm Einsum "
        "QLinearMatMul FusedMatMul FusedGemm LSTM GRU RNN Attention"
    ),
    Category.ACTIVATION: names(
        "Relu LeakyRelu PRelu Elu Selu Celu Gelu Sigmoid HardSigmoid HardSwish Swish Tanh Clip "
        "Softmax LogSoftmax Softplus Softsign Mish BiasGelu FastGelu QuickGelu"
    ),
    Category.REDUCTION: schemas.REDUCTIONS
    | names("MaxPool AveragePool GlobalAveragePool GlobalMaxPool LpPool ArgMax ArgMin TopK"),
    Category.SHAPE: schemas.RESHAPING
    | names("Shape Size Cast CastLike Identity ConstantOfShape Range"),
    Category.MOVEMENT: names(
        "Transpose Concat Split Slice Gather GatherND GatherElements ScatterND ScatterElements "
        "Expand Tile Pad Resize Upsample DepthToSpace SpaceToDepth NonZero"
    ),
    Category.CONTROL: names("If Loop Scan SequenceMap"),
}
_CATEGORIES = {op: category for category, ops in _OPERATORS.items() for op in ops}


class ViewSource:
    """Makes the updates for one reader of a model, and remembers what that reader has.

    The model tells it which nodes an edit has touched, so an update takes time in proportion to
    the change, not to the model. The Workspace keeps one for the window.
    """

    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis
        self._model = analysis.model
        self._module_paths = ModulePaths(self._model.graphs())
        self._number = -1
        self._touched: set[Node] = set()
        for graph in self._model.graphs():
            self._touched.add(graph.entry)
            self._touched.update(graph.nodes)
        self._model.watchers.append(self._touched)
        self._sent_without_type: set[Value] = set()
        self._sent_nodes: _Sent[Node, NodeView] = _Sent()
        self._sent_values: _Sent[Value, ValueView] = _Sent()
        self._sent_graphs: _Sent[Graph, GraphView] = _Sent()
        self._members = MemberViews(analysis, self._plain_view)
        # Values of one type share one object, which is then pickled only once.
        self._types: dict[TypeView, TypeView] = {}

    def update(self, with_types: bool = True) -> ViewUpdate:
        """Return what has changed since the last call.

        Without types it needs no analysis, so a graph can be drawn before that has run. The
        types then come with the next update that asks for them.
        """
        nodes, values, graphs = self._take_touched()
        if with_types:
            self._analysis.catch_up()
            values |= self._sent_without_type | self._analysis.changed
            self._sent_without_type.clear()
            self._analysis.changed.clear()
        else:
            self._sent_without_type |= values
        self._number += 1
        inside = self._members.changes(nodes, values, with_types)
        return ViewUpdate(
            number=self._number,
            main=self._model.graph.id,
            nodes=self._sent_nodes.changes(nodes, self._node_view) | inside.nodes,
            values=self._sent_values.changes(
                values, lambda value: self._value_view(value, with_types)
            )
            | inside.values,
            graphs=self._sent_graphs.changes(graphs, _graph_view) | inside.graphs,
        )

    def _take_touched(self) -> tuple[list[Node], set[Value], set[Graph]]:
        """Collect all that may have changed since the last update."""
        nodes = []
        values: set[Value] = set()
        graphs = set()
        for node in self._touched:
            values.update(value for value in (*node.inputs, *node.outputs) if value)
            if node.kind in (ENTRY, EXIT):  # these two stand for a graph's inputs and outputs
                graphs.add(node.graph)
            else:
                nodes.append(node)
        self._touched.clear()
        for graph in graphs:
            values.update(graph.inputs)
            values.update(graph.outputs)
        return nodes, values, graphs

    def _node_view(self, node: Node) -> NodeView | None:
        if not node.alive:
            return None
        view = self._plain_view(node)
        body = group_body(node, self._model)
        if body is None:
            return view
        # A fused group opens in place, and not as the function that it calls.
        slots = map(_slot_inside, body.inputs)
        inputs = [port._replace(slot=slot) for port, slot in zip(view.inputs, slots, strict=True)]
        return view._replace(
            inputs=tuple(inputs), bodies=(member_id(node.id, body.id),), function=0
        )

    def _plain_view(self, node: Node) -> NodeView:
        function = self._model.callee(node)
        if function:
            slots = tuple(value.name for value in function.body.inputs)
        else:
            slots = signature(node).inputs
        attributes = _attribute_lines(node)
        return NodeView(
            id=node.id,
            graph=node.graph.id,
            rank=node.rank,
            op=node.op,
            name=node.name,
            category=_category(node, calls_function=function is not None),
            inputs=_input_ports(node, slots),
            outputs=tuple([value.id for value in node.results]),
            attributes=tuple(attributes.values()),
            defaults=tuple(
                [line for name, line in attributes.items() if is_at_default(node, name)]
            ),
            bodies=_body_ids(node),
            function=function.id if function else 0,
            scope=self._module_paths.of(node),
        )

    def _value_view(self, value: Value, with_type: bool) -> ValueView | None:
        if not value.uses and not value.alive:
            return None
        if not with_type:
            return ValueView(value.name)
        fact = self._analysis[value]
        value_type = type_view(value, fact)
        value_type = self._types.setdefault(value_type, value_type)
        return ValueView(value.name, value_type, holds_sizes(value, fact))


class _Sent(Generic[Item, ItemView]):
    """The nodes, the values or the graphs that the reader of a ViewSource already has."""

    def __init__(self) -> None:
        # Undo frees ids for other items, so each view is kept with the item that it shows.
        self._entries: dict[int, tuple[Item, ItemView]] = {}

    def changes(
        self, items: Iterable[Item], view_of: Callable[[Item], ItemView | None]
    ) -> dict[int, ItemView | None]:
        """Return the views that the reader lacks, and count them as sent.

        `view_of` gives None for an item that is gone.
        """
        changes: dict[int, ItemView | None] = {}
        present = []
        # Those that are gone come first, since a present item may have taken over the id.
        for item in items:
            view = view_of(item)
            if view is not None:
                present.append((item, view))
            elif item.id in self._entries and self._entries[item.id][0] is item:
                del self._entries[item.id]
                changes[item.id] = None
        for item, view in present:
            _, sent_view = self._entries.get(item.id, (None, None))
            if view != sent_view:
                changes[item.id] = view
            self._entries[item.id] = item, view
        return changes


def _category(node: Node, calls_function: bool) -> Category:
    if calls_function:
        return Category.GROUP if node.domain == schemas.GROUP_DOMAIN else Category.FUNCTION
    # These two families have many members outside the standard, so they go by their names.
    if "Quantize" in node.op:
        return Category.QUANTIZATION
    if "Normalization" in node.op:
        return Category.NORMALIZATION
    return _CATEGORIES.get(node.op, Category.OTHER)


def _input_ports(node: Node, slots: tuple[str, ...]) -> tuple[Port, ...]:
    """Describe the inputs that are not omitted. They are numbered if there are too few names."""
    all_have_names = len(node.inputs) <= len(slots)
    ports = []
    for index, value in enumerate(node.inputs):
        if value:
            slot = slots[index] if all_have_names else f"#{index}"
            ports.append(_port(value, slot))
    return tuple(ports)


def _slot_inside(formal: Value) -> str:
    """Name an input of a fused group after its first reader, as in `Conv.W`."""
    reader = min(formal.uses, key=by_rank, default=None)
    if reader is None:
        return formal.name
    ports = _input_ports(reader, signature(reader).inputs)
    return next(f"{reader.op}.{port.slot}" for port in ports if port.value == formal.id)


def _attribute_lines(node: Node) -> dict[str, str]:
    """Write all attributes except the bodies, which are drawn as graphs."""
    body_slots = [body.slot for body in node.bodies]
    shown = [name for name in node.attributes if name not in body_slots]
    return {name: f"{name} = {attribute_text(node, name)}" for name in shown}


def _body_ids(node: Node) -> tuple[int, ...]:
    """List the bodies, with `then` before `else` whatever their order in the file."""
    bodies = sorted(node.bodies, key=lambda body: body.slot != "then_branch")
    return tuple([body.id for body in bodies])


def holds_sizes(value: Value, fact: Fact) -> bool:
    if value.producer is not None and value.producer.kind in ("Shape", "Size"):
        return True
    if not fact.elements:
        return False
    return all(map(dims.is_size, fact.elements))


def _graph_view(graph: Graph) -> GraphView | None:
    if not graph.exit.alive:
        return None
    return GraphView(
        id=graph.id,
        title=graph.slot.removesuffix("_branch") or graph.name,
        owner=graph.owner.id if graph.owner else 0,
        inputs=tuple(_port(value, slot="") for value in graph.inputs),
        outputs=tuple(_port(value, slot="") for value in graph.outputs),
    )


def _port(value: Value, slot: str) -> Port:
    tensor = value.stored_tensor
    return Port(value.id, slot, constant_view(tensor) if tensor else None)
