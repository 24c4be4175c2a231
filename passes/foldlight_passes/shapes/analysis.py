"""Keeps a fact for every value, and after an edit infers only what may have changed.

The model reports each node that an edit touches. Those nodes wait in a queue, in topological order.
Asking for a fact works through the queue only as far as the value asked about. If a node's facts
change, its users join the queue; if they do not, the change stops there.
"""

from __future__ import annotations

import heapq
import sys
from collections.abc import Collection, Iterable
from typing import NamedTuple

from onnx import TensorShapeProto

from foldlight_passes.model.graph import EXIT, Node, Rank, Value
from foldlight_passes.model.model import Model
from foldlight_passes.shapes import standard, stored
from foldlight_passes.shapes.drafts import complete
from foldlight_passes.shapes.errors import MALFORMED
from foldlight_passes.shapes.fact import UNKNOWN, Fact, Inputs
from foldlight_passes.shapes.inferrer import Inferrer, Known
from foldlight_passes.shapes.type_protos import is_symbol

_AFTER_ALL_NODES: Rank = (sys.maxsize,)


class Snapshot(NamedTuple):
    """The state of an analysis, to go back to after a trial."""

    facts: Known
    waiting: set[Node]
    changed: set[Value]
    errors: dict[Node, str]


class Analysis:
    """The facts of one model: `analysis[value]` is always up to date. The driver owns it."""

    def __init__(self, model: Model, inferrer: Inferrer | None = None) -> None:
        self.model = model
        self.errors: dict[Node, str] = {}  # nodes with invalid inputs, each with the reason
        self.changed: set[Value] = set()  # values with new facts; whoever shows them clears it
        self._inferrer = inferrer or Inferrer(model)
        self._queue: list[tuple[Rank, int, Node]] = []  # a heap; the int only breaks ties
        self._queued: dict[Node, Rank] = {}  # an edit may move a node, which is then queued again
        self._symbols_of_inputs: set[str] | None = None  # until they are asked for
        self._touched = {node for graph in model.graphs() for node in (graph.entry, *graph.nodes)}
        model.watchers.append(self._touched)

    def __getitem__(self, value: Value | None) -> Fact:
        if value is not None and value.tensor is None and (self._touched or self._queue):
            source = value.producer or value.graph.entry
            self._update_until(source.rank)
        inferrer = self._inferrer
        return inferrer.fact_of(inferrer.settled, value)

    def inputs(self, node: Node) -> Inputs:
        return Inputs([self[value] for value in node.inputs])

    def catch_up(self) -> None:
        """Bring every fact up to date."""
        self._update_until(_AFTER_ALL_NODES)

    def current_errors(self) -> dict[Node, str]:
        """Bring every fact up to date, and return the nodes that have invalid inputs."""
        self.catch_up()
        return {node: error for node, error in self.errors.items() if node.alive}

    def predict(self, node: Node, given: Known) -> list[Fact]:
        """Return the facts that a node's results would have if its inputs were as given."""
        return self._inferrer.predict(node, given)

    def guess(self, node: Node, inputs: Inputs) -> list[Fact]:
        """Return what onnx infers for the results, tested or not. No rewrite may rest on it."""
        try:
            results = self._inferrer.ask_onnx(node, inputs)
        except MALFORMED:
            return [UNKNOWN] * len(node.results)
        pairs = zip(node.outputs, results, strict=True)
        return [complete(result, value) for value, result in pairs if value]

    def inlined_size(self, node: Node) -> float:
        """Return how many nodes a call would become, with the functions as they are in the file.

        It is infinite for a recursive call, and 1 for a node that is not a call.
        """
        return self._inferrer.inlined_size(node)

    def snapshot(self) -> Snapshot:
        return Snapshot(
            facts=dict(self._inferrer.settled),
            waiting=self._touched.union(self._queued),
            changed=set(self.changed),
            errors=dict(self.errors),
        )

    def restore(self, snapshot: Snapshot) -> None:
        """Go back to a snapshot. The model itself must already be as it was then."""
        self._inferrer.settled = snapshot.facts
        self.changed = snapshot.changed
        self.errors = snapshot.errors
        self._queue = []
        self._queued = {}
        self._symbols_of_inputs = None
        self._touched.clear()  # in place, because the model holds this set too
        self._touched.update(snapshot.waiting)

    def corrected_shape(self, value: Value) -> TensorShapeProto | None:
        """Return the shape to store for a value if its stored shape is known to be wrong."""
        if value.info is None or value.default:
            return None
        tensor_type = value.info.type.tensor_type
        if not tensor_type.HasField("shape"):
            return None
        known = self[value].shape
        if known is None:
            return None
        keep_fixed = self._needs_fixed_lengths(value)
        return stored.corrected(tensor_type.shape, known, self._input_symbols(), keep_fixed)

    def _needs_fixed_lengths(self, value: Value) -> bool:
        # A Loop that never runs takes the shape of its result from what its body has stored.
        if value.is_output or self.model.is_interface(value) or value.graph.keeps_names:
            return True
        # With an open length, onnx would infer a wrong one there, and then refuse the model.
        return any(user.kind in standard.MISINFERRED for user in value.uses)

    def _input_symbols(self) -> set[str]:
        graph = self.model.graph
        self._update_until(graph.entry.rank)  # which forgets them if the inputs have changed
        if self._symbols_of_inputs is None:
            infos = [value.info for value in graph.inputs if value.info]
            names = [dim.dim_param for info in infos for dim in info.type.tensor_type.shape.dim]
            self._symbols_of_inputs = set(filter(is_symbol, names))
        return self._symbols_of_inputs

    def _enqueue(self, nodes: Iterable[Node]) -> None:
        for node in nodes:
            if node.alive and self._queued.get(node) is not node.rank:
                self._queued[node] = node.rank
                heapq.heappush(self._queue, (node.rank, id(node), node))

    def _update_until(self, limit: Rank) -> None:
        """Infer the waiting nodes in order, up to and including the rank `limit`."""
        if self._touched:
            self._enqueue(self._touched)
            self._touched.clear()
        queue = self._queue
        while queue and queue[0][0] <= limit:
            _, _, node = heapq.heappop(queue)
            self._queued.pop(node, None)
            if not node.alive:
                continue
            if node.kind != EXIT:
                self._update(node)
            elif node.graph.owner:  # what a body returns decides the results of its owner
                self._enqueue([node.graph.owner])

    def _update(self, node: Node) -> None:
        if node is self.model.graph.entry:
            self._symbols_of_inputs = None
        facts, error = self._inferrer.infer_settled(node)
        if error:
            self.errors[node] = error
        else:
            self.errors.pop(node, None)
        settled = self._inferrer.settled
        for value, fact in facts.items():
            if settled.get(value) != fact:
                settled[value] = fact
                self.changed.add(value)
                self._enqueue_dependents(value)

    def _enqueue_dependents(self, value: Value) -> None:
        users: Collection[Node] = value.uses
        if self.model.problems and value.producer:  # facts must not go round a cycle for ever
            users = [user for user in users if user.rank > value.producer.rank]
        self._enqueue(users)
        for user in users:
            if user.bodies:
                self._enqueue(body.entry for body in user.bodies)
            # The invariants of a loop depend on every outer value that its body reads.
            graph = user.graph
            while graph is not value.graph and graph.owner:
                if graph.inputs:
                    self._enqueue([graph.entry])
                graph = graph.owner.graph
