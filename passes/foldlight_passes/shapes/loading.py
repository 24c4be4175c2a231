"""What a runtime finds out about shapes while it loads a model.

onnxruntime infers shapes in every branch, taken or not, and refuses the model if they clash. It
sees less than our analysis does: constants and fixed lengths, but no arithmetic on them. So a
rewrite that turns such arithmetic into a constant can show it a clash in a branch that never runs.
For a few operators its inference is wrong, and a rewrite can likewise spread the wrong shape.

This module imitates the runtime with a second analysis, to foresee both before a rewrite is made.
"""

from __future__ import annotations

import heapq
from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

from foldlight_passes.model import schemas
from foldlight_passes.model.graph import ENTRY, EXIT, Graph, Node, Rank, Value, by_rank
from foldlight_passes.shapes import control_flow, dims, standard
from foldlight_passes.shapes.analysis import Analysis
from foldlight_passes.shapes.dims import Dim
from foldlight_passes.shapes.drafts import Draft, Result, either
from foldlight_passes.shapes.fact import Fact, Inputs, Shape
from foldlight_passes.shapes.inferrer import Inferrer, Known
from foldlight_passes.shapes.operators import INFERENCES
from foldlight_passes.shapes.type_protos import declared

_OPEN = dims.symbol("?")  # every length that is not a number

# Their inference does not look at the elements of a constant input.
_BLIND_TO_ELEMENTS = schemas.BROADCASTING | schemas.names("Concat MatMul")


class Exposure(NamedTuple):
    """A node at which a runtime would newly find a fault, rightly or wrongly."""

    node: Node
    error: str


class _WhatIf:
    """The facts that a rewrite would change, and the nodes that have yet to be told of them."""

    def __init__(self) -> None:
        self.facts: Known = {}
        self.waiting: list[tuple[Rank, int, Node]] = []  # a heap
        self._seen: set[Node] = set()

    def enqueue(self, node: Node) -> None:
        if node not in self._seen:
            self._seen.add(node)
            heapq.heappush(self.waiting, (node.rank, node.id, node))

    def assume(self, value: Value, before: Fact, after: Fact) -> None:
        if after == before:
            return
        self.facts[value] = after
        for user in value.uses:
            if after.shape != before.shape or user.kind not in _BLIND_TO_ELEMENTS:
                self.enqueue(user)


class LoadAnalysis(Analysis):
    """The facts as a runtime sees them. The driver owns it, beside the real analysis `truth`."""

    def __init__(self, truth: Analysis) -> None:
        super().__init__(truth.model, _RuntimeInferrer(truth.model))
        self._truth = truth
        graphs = list(self.model.graphs())
        self._has_bodies = any(graph.owner for graph in graphs)
        self._has_misinferred = any(
            node.kind in standard.MISINFERRED for graph in graphs for node in graph.nodes
        )

    def exposed_by(self, replacements: Iterable[tuple[Value, Value]]) -> Exposure | None:
        """Return the first fault that would show if each old value became the new one.

        It follows the changed facts downstream for as long as they change others. The settled
        facts stay as they are.
        """
        if not self._has_bodies and not self._has_misinferred:
            return None
        what_if = _WhatIf()
        for old, new in replacements:
            if exposure := self._assume_replaced(old, new, what_if):
                return exposure
        while what_if.waiting:
            _, _, node = heapq.heappop(what_if.waiting)
            if exposure := self._follow(node, what_if):
                return exposure
        return None

    def _assume_replaced(self, old: Value, new: Value, what_if: _WhatIf) -> Exposure | None:
        # A runtime looks into functions from their calls, so inlining shows it nothing new.
        if old.graph.function or (old.producer and self.model.callee(old.producer)):
            return None
        if exposure := self._infer_new_nodes(old, new, what_if.facts):
            return exposure
        return self._assume(old, what_if.facts.get(new) or self[new], what_if)

    def _infer_new_nodes(self, old: Value, new: Value, assumed: Known) -> Exposure | None:
        """Add the facts of the nodes behind `new` that are not in the model yet."""
        self[old]  # brings the facts of what they read up to date
        replaced = old.producer
        for node in _new_nodes_behind(new):
            node.assumed_opset = node.opset or old.graph.opsets.get(node.domain, 1)
            if node.bodies:
                self._inferrer.infer_all([node], assumed)
                continue
            facts, error = self._inferrer.infer(node, assumed)
            assumed.update(facts)
            # The fault of a copy is not new, and nor is one that the replaced node had too.
            if error and not node.template and replaced and replaced not in self.errors:
                return Exposure(replaced, error)
        return None

    def _follow(self, node: Node, what_if: _WhatIf) -> Exposure | None:
        """Infer a node again, because the fact of one of its inputs would change."""
        if node.kind == EXIT:
            if node.graph.owner:
                what_if.enqueue(node.graph.owner)
            return None
        if node.outputs:
            self[node.output]  # brings the facts of its inputs up to date
        facts, error = self._inferrer.infer(node, what_if.facts)
        if error and node not in self.errors:
            return Exposure(node, error)
        for value, fact in facts.items():
            if exposure := self._assume(value, fact, what_if):
                return exposure
        return None

    def _assume(self, value: Value, fact: Fact, what_if: _WhatIf) -> Exposure | None:
        """Pass a new fact on, unless it gives the value a length that the value does not have."""
        before = self[value]
        if self._has_misinferred and value.producer and fact.shape not in (None, before.shape):
            right = self._truth[value]
            if _contradicts(fact.shape or (), right.shape or ()):
                return Exposure(value.producer, f"it would mistake {right} for {fact}")
        what_if.assume(value, before, fact)
        return None


def _new_nodes_behind(value: Value) -> list[Node]:
    """Return the nodes that compute this value and have not joined a model, producers first."""
    nodes: set[Node] = set()
    waiting = [value]
    while waiting:
        value = waiting.pop()
        if not value.id and value.producer and value.producer not in nodes:
            nodes.add(value.producer)
            waiting += value.producer.needs()
    return sorted(nodes, key=by_rank)


def _contradicts(believed: Shape, right: Shape) -> bool:
    """Whether `believed` has a number for a length that is not always that number."""
    return any(
        isinstance(number, int) and number != length and dims.follows_inputs(length)
        for number, length in zip(believed, right, strict=False)
    )


class _RuntimeInferrer(Inferrer):
    """Infers as a runtime does: by onnx's inference, trusting stored shapes, with no symbols."""

    def _results(self, node: Node, inputs: Inputs, known: Known) -> list[Result]:
        if node.graph.function:
            return []
        if node.kind == "If" and len(node.bodies) == 2:
            fact_of = partial(self.fact_of, known)
            first, second = (control_flow.returned(body, fact_of) for body in node.bodies)
            return list(map(either, first, second))
        # Unlike onnx, a runtime folds the Shape of a fixed shape, and knows its own operators.
        if node.kind == "Shape" or (node.schema is None and node.kind in INFERENCES):
            result = INFERENCES[node.kind](node, inputs)
            return result if isinstance(result, list) else [result or Draft()]
        return self.ask_onnx(node, inputs)

    def _require_no_clash(self, node: Node, inputs: Inputs) -> None:
        """Do nothing: a runtime finds only the clashes that onnx's inference does."""

    def _graph_inputs(self, graph: Graph, known: Known) -> list[Result]:
        return [declared(value) for value in graph.inputs]

    def _finish(self, result: Result, value: Value, node: Node) -> Fact:
        stored = Draft() if node.kind == ENTRY else declared(value)
        elements = None
        if node.kind == "Shape" and isinstance(result, Fact):
            elements = result.ints
        return Fact(
            dtype=result.dtype or stored.dtype,
            shape=_believed_shape(result, stored),
            elements=elements,
            container=result.container or stored.container,
        )


def _believed_shape(inferred: Result, stored: Draft) -> Shape | None:
    """Take each length from the inference if that gives a number, and else from the file."""
    shape = stored.shape if inferred.shape is None else inferred.shape
    if shape is None:
        return None
    if stored.shape is not None and len(shape) == len(stored.shape):
        pairs = zip(shape, stored.shape, strict=True)
        shape = [ours if type(ours) is int else theirs for ours, theirs in pairs]
    return tuple(map(_number_or_open, shape))


def _number_or_open(length: Dim | None) -> Dim:
    return length if isinstance(length, int) and length >= 0 else _OPEN
