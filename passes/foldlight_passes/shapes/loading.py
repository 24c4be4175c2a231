"""What a runtime finds out about shapes while it loads a model.

onnxruntime infers shapes in every branch, taken or not, and refuses the model if they clash. It
sees less than our analysis does: constants and fixed lengths, but no arithmetic on them. So a
rewrite that turns such arithmetic into a constant can show it a clash in a branch that never runs.
For a few operators its inference is wrong, and a rewrite can likewise spread the wrong shape.
"""

from __future__ import annotations

import heapq
from collections.abc import Iterable
from typing import NamedTuple

from foldlight_passes.model import schemas
from foldlight_passes.model.graph import ENTRY, EXIT, Graph, Node, Rank, Value
from foldlight_passes.shapes import standard
from foldlight_passes.shapes.analysis import Analysis, Known, either
from foldlight_passes.shapes.dims import Dim, atom, follows_inputs
from foldlight_passes.shapes.fact import INFERENCES, Draft, Fact, Inputs, Result

_OPEN = atom("symbol", "?")  # every length that is not a number

# Their inference does not look at the elements of a constant input.
_BLIND_TO_ELEMENTS = schemas.BROADCASTING | schemas.names("Concat MatMul")


class Exposure(NamedTuple):
    """A node at which a runtime would newly find a fault, rightly or wrongly."""

    node: Node
    error: str


class LoadAnalysis(Analysis):
    """The analysis with onnx's own inference for every node, and with no symbolic elements."""

    def __init__(self, truth: Analysis) -> None:
        super().__init__(truth.model)
        self._truth = truth
        graphs = list(self.model.graphs())
        self._has_bodies = any(graph.owner for graph in graphs)
        self._may_err = any(
            node.kind in standard.MISINFERRED for graph in graphs for node in graph.nodes
        )

    def exposed_by(self, replacements: Iterable[tuple[Value, Value]]) -> Exposure | None:
        """The first fault that would show if each old value became the new one.

        It follows the changed facts downstream on the side, for as long as they change others.
        """
        if not self._has_bodies and not self._may_err:
            return None
        assumed: Known = {}
        waiting: list[tuple[Rank, int, Node]] = []
        seen: set[Node] = set()

        def visit(node: Node) -> None:
            if node not in seen:
                seen.add(node)
                heapq.heappush(waiting, (node.rank, node.id, node))

        def assume(value: Value, fact: Fact) -> None:
            before = self[value]
            if fact == before:
                return
            assumed[value] = fact
            for user in value.uses:
                if fact.shape != before.shape or user.kind not in _BLIND_TO_ELEMENTS:
                    visit(user)

        for old, new in replacements:
            # A runtime looks into functions from their calls, so inlining shows it nothing new.
            if old.graph.function or (old.producer and self.model.callee(old.producer)):
                continue
            if exposure := self._assume_new_nodes(new, old, assumed):
                return exposure
            fact = assumed.get(new) or self[new]
            if exposure := self._wrong_shape(old, fact):
                return exposure
            assume(old, fact)
        while waiting:
            node = heapq.heappop(waiting)[2]
            if node.kind == EXIT:
                if node.graph.owner:
                    visit(node.graph.owner)
                continue
            if node.outputs:
                self[node.output]  # brings the facts of its inputs up to date
            facts, error = self._infer_aside(node, assumed)
            if error and node not in self.errors:
                return Exposure(node, error)
            for value, fact in facts:
                if exposure := self._wrong_shape(value, fact):
                    return exposure
                assume(value, fact)
        return None

    def _wrong_shape(self, value: Value, seen: Fact) -> Exposure | None:
        """Whether a runtime would come to believe in a length that the value does not have."""
        if not self._may_err or value.producer is None or seen.shape in (None, self[value].shape):
            return None
        right = self._truth[value]
        for believed, length in zip(seen.shape or (), right.shape or (), strict=False):
            if isinstance(believed, int) and believed != length and follows_inputs(length):
                return Exposure(value.producer, f"it would take {right} for {seen}")
        return None

    def _assume_new_nodes(self, new: Value, old: Value, assumed: Known) -> Exposure | None:
        """Add the facts of the nodes behind `new` that are not in the model yet."""
        nodes: dict[Node, None] = {}
        values = [new]
        while values:
            value = values.pop()
            if not value.id and value.producer and value.producer not in nodes:
                nodes[value.producer] = None
                values += value.producer.needs()
        self[old]  # brings the facts of what they read up to date
        for node in sorted(nodes, key=lambda node: node.rank):
            node.opset = node.opset or old.graph.opsets.get(node.domain, 1)
            if node.bodies:
                self._look_through([node], assumed)
                continue
            facts, error = self._infer_aside(node, assumed)
            assumed.update(facts)
            replaced = old.producer
            is_new_fault = error and not node.template and replaced not in self.errors
            if is_new_fault and replaced:
                return Exposure(replaced, error)
        return None

    def _infer_aside(self, node: Node, assumed: Known) -> tuple[list[tuple[Value, Fact]], str]:
        results, error = self._results_or_error(node, assumed)
        return self._facts_of(node, node.outputs, results), error

    def _results(self, node: Node, inputs: Inputs, known: Known) -> list[Result]:
        if node.graph.function:
            return []
        if node.kind == "If" and len(node.bodies) == 2:
            branches = [self._returned(body, known) for body in node.bodies]
            return list(map(either, *branches))
        if node.kind == "Shape" or (node.schema is None and node.kind in INFERENCES):
            result = INFERENCES[node.kind](node, inputs)
            return result if isinstance(result, list) else [result or Draft()]
        return self._by_onnx(node, inputs)

    def _clash(self, node: Node, inputs: Inputs) -> str:
        return ""

    def _entry(self, graph: Graph, known: Known) -> list[Result]:
        return [standard.of_type(v.info.type) if v.info else Draft() for v in graph.inputs]

    def _finish(self, result: Result, value: Value, node: Node) -> Fact:
        stored = Draft()
        if value.info is not None and node.kind != ENTRY:
            stored = standard.of_type(value.info.type)
        shape = stored.shape if result.shape is None else result.shape
        if shape is not None and stored.shape is not None and len(shape) == len(stored.shape):
            shape = [a if type(a) is int else b for a, b in zip(shape, stored.shape, strict=True)]
        fact = Fact(
            dtype=result.dtype or stored.dtype,
            shape=None if shape is None else tuple(map(_number_or_open, shape)),
            container=result.container or stored.container,
        )
        if node.kind == "Shape" and isinstance(result, Fact):
            return fact._replace(elements=result.ints)
        return fact


def _number_or_open(length: Dim | None) -> Dim:
    return length if isinstance(length, int) and length >= 0 else _OPEN
