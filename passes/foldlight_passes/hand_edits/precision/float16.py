"""Converts nodes to float16, with a Cast wherever a converted node meets one that is not."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence

import numpy as np
from onnx.defs import OpSchema

from foldlight_passes.hand_edits.surgery import Surgery
from foldlight_passes.model import schemas
from foldlight_passes.model.graph import EXIT, Graph, Node, Value, by_rank
from foldlight_passes.model.tensor import FLOAT, FLOAT16, Array
from foldlight_passes.rewrite.build import constant, make, op, set_attribute
from foldlight_passes.rewrite.edits import Edit, Reconnect, Replace, Store
from foldlight_passes.shapes.analysis import Analysis

LARGEST = float(np.finfo(np.float16).max)
_HALF = schemas.tensor_type_name(FLOAT16)
# These read a value of either precision equally well.
_TAKE_EITHER = schemas.names("Shape Size Cast")


def rounded(array: Array) -> Array:
    """Give what float16 keeps of these numbers, as float32."""
    with np.errstate(over="ignore"):
        return array.astype(np.float16).astype(np.float32)


def candidates(facts: Analysis) -> list[Node]:
    """List the nodes that compute a float32 from a float32."""
    return [
        node
        for node in facts.model.graph.walk()
        if any(facts[value].dtype == FLOAT for value in node.operands)
        and any(facts[value].dtype == FLOAT for value in node.results)
        and not node.bodies
    ]


def half_inputs(node: Node, facts: Analysis) -> list[int]:
    """List the inputs that are float16 once the node is converted. Scales, for one, are not."""
    slots = [slot for slot, value in enumerate(node.inputs) if facts[value].dtype == FLOAT]
    if node.schema is None:
        return slots
    formals = [_formal(node.schema.inputs, slot) for slot in slots]
    pairs = zip(slots, formals, strict=True)
    return [slot for slot, formal in pairs if _HALF in formal.types and formal.name != "roi"]


def half_results(node: Node, facts: Analysis) -> list[Value]:
    """List the results that are float16 once the node is converted."""
    results = [value for value in node.results if facts[value].dtype == FLOAT]
    if node.schema is None or node.kind == "Cast":
        return results
    types = {_formal(node.schema.inputs, slot).type_str for slot in half_inputs(node, facts)}
    outputs = node.schema.outputs
    return [
        each for each in results if _formal(outputs, node.outputs.index(each)).type_str in types
    ]


def _formal(formals: Sequence[OpSchema.FormalParameter], slot: int) -> OpSchema.FormalParameter:
    return formals[min(slot, len(formals) - 1)]


def convert(work: Surgery, nodes: Collection[Node], poll: Callable[[], None]) -> None:
    _Converter(work, nodes).convert(poll)


class _Converter:
    """One conversion. Nodes keep their ids and names, and their results change their type.

    Only a node whose result a graph returns is built again, since that name must stay float32.
    """

    def __init__(self, work: Surgery, nodes: Collection[Node]) -> None:
        self._work = work
        self._inputs = {node: half_inputs(node, work.facts) for node in nodes}
        self._results = {node: half_results(node, work.facts) for node in nodes}
        self._is_half: set[Value] = set()
        self._halves: dict[Value, Value] = {}  # for constants, and the Casts before outputs
        self._casts: dict[tuple[Value, Graph], Value] = {}

    def convert(self, poll: Callable[[], None]) -> None:
        for node in self._work.model.graph.walk():
            poll()
            if node in self._inputs:
                self._convert(node)
            elif node.kind not in _TAKE_EITHER:
                self._keep(node)

    def _convert(self, node: Node) -> None:
        edits: list[Edit] = []
        inputs = list(node.inputs)
        for slot, value in enumerate(node.inputs):
            if value and slot in self._inputs[node]:
                inputs[slot] = self._as_half(value, node, edits)
            elif value in self._is_half and value:
                inputs[slot] = self._cast(value, FLOAT, node)
        to = {"to": FLOAT16} if node.kind == "Cast" else {}
        results = self._results[node]
        if any(value.is_output for value in results):
            copy = make(node.kind, *inputs, outputs=len(node.outputs), like=node, **to)
            edits += self._replacements(node, copy)
        else:
            changed = [slot for slot, value in enumerate(inputs) if value is not node.inputs[slot]]
            edits += [Reconnect(node, slot, inputs[slot]) for slot in changed]
            edits += [set_attribute(node, name, value) for name, value in to.items()]
            self._is_half.update(results)
            self._work.edited.append(node)
        self._work.apply(edits, node)

    def _replacements(self, node: Node, copy: Node) -> list[Edit]:
        edits: list[Edit] = []
        for old, new in zip(node.outputs, copy.results, strict=True):
            if old in self._results[node] and old:
                full = op.Cast(new, to=FLOAT)
                self._halves[full] = new
                self._is_half.add(new)
                edits.append(Replace(old, full))
            elif old:
                edits.append(Replace(old, new))
        return edits

    def _keep(self, node: Node) -> None:
        edits = [
            Reconnect(node, slot, self._cast(value, FLOAT, node))
            for slot, value in enumerate(node.inputs)
            if value and value in self._is_half
        ]
        if edits:
            self._work.apply(edits, node)

    def _as_half(self, value: Value, reader: Node, edits: list[Edit]) -> Value:
        if value in self._is_half:
            return value
        if value.tensor and value not in self._halves:
            half = constant(value.tensor.array().astype(np.float16))
            half.name = f"{value.name}_fp16"
            self._halves[value] = half
            edits.append(Store(half, value.graph))  # both branches of an If may read it
        return self._halves.get(value) or self._cast(value, FLOAT16, reader)

    def _cast(self, value: Value, dtype: int, reader: Node) -> Value:
        key = (value, reader.graph)
        if key not in self._casts:
            self._casts[key] = op.Cast(value, to=dtype)
            self._casts[key].name = f"{value.name}_{'fp16' if dtype == FLOAT16 else 'fp32'}"
        return self._casts[key]


def simulate(work: Surgery, nodes: Collection[Node], poll: Callable[[], None]) -> None:
    """Round whatever would be float16, and leave all types as they are.

    On the CPU, onnxruntime computes a run of float16 nodes in float32, and so hides their errors.
    """
    facts = work.facts
    slots = {node: half_inputs(node, facts) for node in nodes}
    halves = {value for node in nodes for value in half_results(node, facts)}
    copies: dict[tuple[Value, Graph], Value] = {}
    edits = []
    for node in sorted({*nodes, *(user for value in halves for user in value.uses)}, key=by_rank):
        poll()
        for slot, value in enumerate(node.inputs):
            if (
                node.kind == EXIT
                or not value
                or not (value in halves or slot in slots.get(node, ()))
            ):
                continue
            key = (value, node.graph)
            if key not in copies and value.tensor:
                copies[key] = constant(rounded(value.tensor.array()))
            elif key not in copies:
                copies[key] = op.Cast(op.Cast(value, to=FLOAT16), to=FLOAT)
            edits.append(Reconnect(node, slot, copies[key]))
    work.apply(edits)
