"""Turns the model into onnxruntime's next stage, as one step that can be undone like any other.

What the stage has kept stays the same object, with the same id, so the picture keeps its place.
"""

from __future__ import annotations

from foldlight_passes.data.steps import RuntimeStep
from foldlight_passes.data.trace import LOADING
from foldlight_passes.data.view import Role
from foldlight_passes.formats.load import load
from foldlight_passes.model.graph import Graph, Node, Origin, Value
from foldlight_passes.model.model import Model
from foldlight_passes.ort.exports import node_id, tag_of, untagged
from foldlight_passes.rewrite.edits import Replace
from foldlight_passes.rewrite.ordering import Read, restore_order
from foldlight_passes.rewrite.record import HistoryEntry, Record, record_of
from foldlight_passes.rewrite.transaction import Transaction, transaction
from foldlight_passes.tracing.inlined import originals
from foldlight_passes.tracing.pairing import Memory, Pairing
from foldlight_passes.tracing.regions import Kind, Region, Regions
from foldlight_passes.tracing.sentences import describe
from foldlight_passes.tracing.stages import Stage
from foldlight_passes.tracing.workbench import Workbench


class Follower:
    """Applies stage after stage, and remembers what onnxruntime calls each node and value."""

    def __init__(self, model: Model, bench: Workbench) -> None:
        self._model = model
        self.tagged = {node.id: node for node in model.nodes()}
        tags: dict[Node | Value, str] = {node: tag_of(node) for node in self.tagged.values()}
        self.memory = Memory(tags, {*tags.values(), *model.value_names.counts}, bench.weights)

    def follow(self, stage: Stage) -> tuple[Record, list[Region]] | None:
        """Apply a stage. Gives None, and changes nothing, if it is no different."""
        model = self._model
        new = load(stage.graph)
        pairing = Pairing(model.graph, new.graph, self.memory)
        regions = Regions(model, pairing, dict(originals(pairing, self.tagged, self.memory)))
        for node in new.graph.walk():
            self.memory.attributes[pairing.kept.get(node, node)] = node.attributes
        if stage.optimizer == LOADING:
            self.memory.lasting.update(new.value_names.counts, new.node_names.counts)
        if not regions.all and (stage.optimizer == LOADING or not _is_rewired(pairing)):
            return None
        constants_before = _count_constants(model)
        with transaction(model, Origin(stage.optimizer, ())) as work:
            _Edit(self, work, new, pairing, regions, stage.optimizer).make()
        summary = describe(stage.optimizer, regions.all, constants_before - _count_constants(model))
        record = record_of(work, RuntimeStep(stage.optimizer), summary)
        has_inlined = any(region.kind is Kind.INLINED for region in regions.all)
        made = Role.INLINED if has_inlined else Role.FOLDED
        record.entry = HistoryEntry(stage.optimizer, command=object(), made=made)
        return record, regions.all

    def shown_name(self, item: Node | Value) -> str:
        """onnxruntime builds its names from our tags. Those of values must stay unique."""
        if isinstance(item, Node):
            return untagged(item.name, lambda key: self.tagged[key].label)
        return untagged(item.name, lambda key: f"{self.tagged[key].op}#{key}")


def _count_constants(model: Model) -> int:
    return sum(len(graph.constants) for graph in model.graph.graphs())


def _is_rewired(pairing: Pairing) -> bool:
    return any(
        [pairing.values.get(value) for value in new.operands] != old.operands
        for new, old in pairing.kept.items()
    )


class _Edit:
    """One stage while it is being applied. It takes the stage's own new nodes over."""

    def __init__(
        self,
        follower: Follower,
        work: Transaction,
        stage: Model,
        pairing: Pairing,
        regions: Regions,
        optimizer: str,
    ) -> None:
        self._follower = follower
        self._work = work
        self._journal = work.journal
        self._model = work.model
        self._stage = stage
        self._pairing = pairing
        self._regions = regions
        self._optimizer = optimizer
        self._ours = dict(pairing.values)  # for each value of the stage, that of the model
        self._region_of = {node: region for region in regions.all for node in region.new}
        self._reads: list[Read] = []

    def make(self) -> None:
        journal = self._journal
        model = self._model
        self._pair_sparse_values()
        for node in self._regions.gone:
            self._work.removed += [*node.nested(), node]
            journal.remove(node)
        for function in list(model.functions.values()):
            if function.key not in self._stage.functions:
                journal.remove(function)
        for node in self._regions.added:
            self._add_node(node)
        for new, old in self._pairing.kept.items():
            self._reconnect(old, new)
        for new_graph, graph in self._pairing.graphs.items():
            self._reconnect(graph.exit, new_graph.exit)
        for new_value, value in self._pairing.values.items():
            self._rename(value, new_value)
        for graph in self._pairing.graphs.values():
            for value in [value for value in graph.constants if not value.uses]:
                journal.remove(value)
        restore_order(journal, self._reads)
        journal.assign(model, "rewritten", True)
        journal.assign(model, "meaning", object())

    def _pair_sparse_values(self) -> None:
        """A sparse initializer is in no graph's list of values."""
        ours = {value.name: value for value in _sparse_values(self._model)}
        self._ours.update(
            (value, ours[value.name]) for value in _sparse_values(self._stage) if value.name in ours
        )

    def _our_value(self, value: Value | None) -> Value | None:
        if value is None:
            return None
        if value not in self._ours:
            self._ours[value] = value
            value.uses = {}
            if value.tensor and value.graph in self._pairing.graphs:
                self._add_constant(value, self._pairing.graphs[value.graph])
        return self._ours[value]

    def _add_constant(self, value: Value, graph: Graph) -> None:
        value.graph = graph
        value.id = self._model.new_id()
        value.rank = (*graph.entry.rank, value.id)
        value.proto = None
        value.origin = Origin(self._optimizer, ())
        self._take_name(value)
        self._journal.add(value)
        if value in self._regions.folded_constants:
            self._work.constants.append(value)

    def _take_name(self, item: Node | Value) -> None:
        self._follower.memory.names[item] = item.name
        item.name = self._follower.shown_name(item)
        if isinstance(item, Node) and item.name:  # a kept node may have had it in an earlier stage
            item.name = self._journal.fresh_name(self._model.node_names, item.name)

    def _add_node(self, node: Node) -> None:
        graph = self._pairing.graphs[node.graph]
        inner = [part for body in node.bodies for part in body.graphs()]
        for reader in (node, *node.nested(), *(part.exit for part in inner)):
            reader.inputs = tuple(map(self._our_value, reader.inputs))
        for value in (*node.results, *(value for part in inner for value in part.values())):
            self._our_value(value)
            self._take_name(value)
        for part in (node, *node.nested()):
            self._take_name(part)
            self._note_origin(part, self._region_of[node])
            if part.domain not in graph.opsets:
                self._journal.set_version(graph.opsets, part.domain, part.opset)
        # It goes where the last node that it replaces was, or else after what it reads.
        earlier = [*self._region_of[node].old, *(value.producer for value in node.needs())]
        ranks = [other.rank for other in earlier if other and other.graph is graph]
        node.graph = graph
        self._model.number(node, max(ranks, default=graph.entry.rank))
        self._journal.add(node)
        self._work.added.append(node)
        self._reads += [Read(value, node) for value in node.needs()]

    def _note_origin(self, node: Node, region: Region) -> None:
        twin = self._pairing.rebuilt.get(node)
        node.proto = None
        node.template = self._regions.originals.get(node) or self._remade_from(node, region)
        sources = tuple(region.old)
        if not sources:  # it is drawn in the module of what it reads
            sources = tuple(value.producer for value in node.operands[:1] if value.producer)
        if twin and len(region.new) > 1:
            sources = (*(source for source in sources if source is not twin), twin)
        is_from_call = bool(node.template and node.template.graph.function and region.old)
        node.origin = Origin("inline-call" if is_from_call else self._optimizer, sources)

    def _remade_from(self, node: Node, region: Region) -> Node | None:
        """Find the node that this one is to a user: it was rebuilt, moved or duplicated."""
        twin = self._pairing.rebuilt.get(node)
        if twin is None:
            named_after = self._follower.tagged.get(node_id(self._follower.memory.names[node]))
            if named_after and named_after.op == node.op:
                return named_after
        if region.kind is not Kind.REBUILT:
            return None
        if twin and twin.op == node.op:
            return twin
        place = [other for other in region.new if other.op == node.op]
        pairs = zip(place, (other for other in region.old if other.op == node.op), strict=False)
        return dict(pairs).get(node)

    def _reconnect(self, node: Node, twin: Node) -> None:
        inputs = [self._our_value(value) for value in twin.inputs]
        operands = [value for value in inputs if value]
        if operands == node.operands:
            return
        pairs = zip(node.operands, operands, strict=True)
        self._work.replaced += [Replace(old, new) for old, new in pairs if old is not new]
        self._work.rewired.append(node)
        self._journal.set_inputs(node, inputs)
        self._reads += [Read(value, node) for value in operands]

    def _rename(self, value: Value, twin: Value) -> None:
        """A kept node may have taken over the name of a result, or have given its own away."""
        if self._follower.memory.name(value) != twin.name:
            self._follower.memory.names[value] = twin.name
            self._journal.assign(value, "name", self._follower.shown_name(twin))
            self._journal.assign(value, "info", twin.info)


def _sparse_values(model: Model) -> list[Value]:
    if not any(graph.proto.sparse_initializer for graph in model.graph.graphs()):
        return []
    operands = (value for node in model.graph.walk() for value in node.operands)
    return [value for value in operands if not (value.producer or value.tensor or value.is_input)]
