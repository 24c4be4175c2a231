"""Pairs the nodes and values of the model with those of onnxruntime's next stage.

onnxruntime keeps the names of whatever it leaves alone. What it makes gets names with running
numbers, and those differ from one load to the next, so such nodes are paired by what they read.

    model:  c = Conv(x, w)   b = BatchNormalization(c, ...)   y = Tanh(b)
    stage:  b = Conv(x, w2)                                   y = Tanh(b)

Here the Tanh is *kept*, and the Conv is *rebuilt*, since it has other weights. `x` and `y` are the
same *values*. The stage's `b` is a *namesake*: a new value that holds what the old `b` held.
"""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from onnx import AttributeProto

from foldlight_passes.compare.likeness import content_key, effective_attributes
from foldlight_passes.compare.matching import grouped
from foldlight_passes.model.graph import Graph, Node, Value
from foldlight_passes.model.tensor import FileSpan
from foldlight_passes.ort.exports import is_tag

_NUMBER = re.compile(r"_token_\d+")


@dataclass
class Memory:
    """How onnxruntime wrote the parts of the model in the last stage. The Follower owns it."""

    names: dict[Node | Value, str]
    lasting: set[str]  # the names that mean the same in every stage
    weights: Path  # the data file of the copy
    attributes: dict[Node, dict[str, AttributeProto]] = field(default_factory=dict)

    def name(self, item: Node | Value) -> str:
        return self.names.get(item, item.name)


class Pairing:
    """The counterparts in the model of what a stage holds. The keys are the stage's."""

    def __init__(self, old: Graph, new: Graph, memory: Memory) -> None:
        self._memory = memory
        self.graphs: dict[Graph, Graph] = {}
        self.kept: dict[Node, Node] = {}
        self.rebuilt: dict[Node, Node] = {}  # other attributes or weights, or another layout
        self.values: dict[Value, Value] = {}  # the very same: of inputs, and of kept nodes
        self.namesakes: dict[Value, Value] = {}  # made anew, under the name of an old value
        used = [value.name for graph in new.graphs() for value in graph.values()]
        used += [node.name for node in new.walk()]
        self._numbered_stems = {without_number(name) for name in used if _NUMBER.search(name)}
        self._pair_graphs(old, new)
        kept = set(self.kept.values())
        old_nodes = (node for graph in self.graphs.values() for node in graph.ordered())
        new_nodes = (node for graph in self.graphs for node in graph.ordered())
        self.gone = [node for node in old_nodes if node not in kept]
        self.added = [node for node in new_nodes if node not in self.kept]

    def _name(self, item: Node | Value) -> str:
        return self._memory.name(item)

    def _is_reliable(self, name: str) -> bool:
        if not name:
            return False
        return name in self._memory.lasting or (
            name == without_number(name) and name not in self._numbered_stems
        )

    def _pair_graphs(self, old: Graph, new: Graph) -> None:
        self.graphs[new] = old
        self._pair_values(old, new)
        self._pair_nodes(old, new)

    def _pair_values(self, old: Graph, new: Graph) -> None:
        old_values = {self._name(value): value for value in old.values()}
        if new.owner:
            old_values.update(zip((value.name for value in new.inputs), old.inputs, strict=True))
        for value in new.values():
            twin = old_values.get(value.name)
            if twin is None:
                continue
            if value.is_input or (value.tensor and twin.tensor and self._same_data(twin, value)):
                self.values[value] = twin
            elif self._is_reliable(value.name):
                self.namesakes[value] = twin

    def _pair_nodes(self, old: Graph, new: Graph) -> None:
        for node, twin in self._twins(old, new):
            if not self._is_same(twin, node):
                self.rebuilt[node] = twin
                continue
            self.kept[node] = twin
            for value, same in zip(node.results, twin.results, strict=True):
                self.values[value] = same
                self.namesakes.pop(value, None)
            for body in node.bodies:
                self._pair_graphs(twin.body(body.slot), body)

    def _twins(self, old: Graph, new: Graph) -> Iterator[tuple[Node, Node]]:
        """Go through the stage in order, so that a node's inputs are paired before it is."""
        new_nodes = new.ordered()
        unpaired = dict.fromkeys(old.ordered())
        by_name: dict[Node, Node] = {}
        for key in (self._by_name, self._by_tag, self._by_result):
            candidates = grouped(unpaired, key)
            for node in new_nodes:
                if node not in by_name and (alike := candidates.get(key(node))):
                    by_name[node] = alike.pop(0)
                    del unpaired[by_name[node]]
        made = [node for node in unpaired if not self._is_reliable(self._name(node))]
        by_inputs = grouped(made, self._by_inputs)
        by_result_name = {self._name(node.output): node for node in unpaired if node.results}
        for node in new_nodes:
            if node in by_name:
                yield node, by_name[node]
                continue
            alike = by_inputs.get(self._by_inputs(node), [])
            guesses = [*alike, *map(by_result_name.get, _beginnings(node.name))]
            if twin := next((guess for guess in guesses if guess in unpaired), None):
                del unpaired[twin]
                yield node, twin

    # Keys, for nodes of either side

    def _by_name(self, node: Node) -> Hashable:
        name = self._name(node)
        return (node.kind, name) if self._is_reliable(name) else None

    def _by_tag(self, node: Node) -> Hashable:
        """A node that is made again for a device's layout gets its old name, with a number."""
        name = without_number(self._name(node))
        return (node.op, name) if is_tag(name) else None

    def _by_result(self, node: Node) -> Hashable:
        """An If that is inlined hands the name of its result on, perhaps to an If within it."""
        name = self._name(node.output) if node.results and not node.bodies else ""
        return (node.kind, name) if self._is_reliable(name) else None

    def _by_inputs(self, node: Node) -> Hashable:
        computed = [value for value in node.operands if value.tensor is None]
        sources = [self.values.get(value) or self.namesakes.get(value, value) for value in computed]
        return node.kind, without_number(self._name(node)), *sources

    def _is_same(self, old: Node, new: Node) -> bool:
        """It may read other values, and a constant where there was none, and still be the same."""
        if old.kind != new.kind or _form(old) != _form(new):
            return False
        if not self._same_attributes(old, new):
            return False
        for before, after in zip(old.operands, new.operands, strict=True):
            if before.tensor and after.tensor and not self._same_data(before, after):
                return False
        return True

    def _same_attributes(self, old: Node, new: Node) -> bool:
        """onnxruntime writes out the defaults, also those of its own operators, which we lack."""
        if old.attributes == new.attributes:
            return True
        if old.schema is None and old in self._memory.attributes:
            return self._memory.attributes[old] == new.attributes
        before = effective_attributes(old)
        after = effective_attributes(new)
        if old.schema is None:  # this is the first stage, which adds nothing but defaults
            after = {name: after.get(name) for name in before}
        return repr(sorted(before.items())) == repr(sorted(after.items()))

    def _same_data(self, old: Value, new: Value) -> bool:
        """A weight that still lies in the copy's data file is untouched, and need not be read."""
        assert old.tensor and new.tensor
        if (old.tensor.dtype, old.tensor.shape) != (new.tensor.dtype, new.tensor.shape):
            return False
        payload = new.tensor.payload
        is_untouched = isinstance(payload, FileSpan) and payload.path == self._memory.weights
        if is_untouched and self._name(old) == new.name:
            return True
        return content_key(old.tensor) == content_key(new.tensor)


def without_number(name: str) -> str:
    return _NUMBER.sub("", name)


def _beginnings(name: str) -> list[str]:
    """A node for another layout is named after the old one's result, as in `conv3_nchwc`."""
    if "_nchwc" not in name:
        return []
    beginning = name.rpartition("_nchwc")[0]
    return [beginning, beginning.rpartition("_")[0]]


def _form(node: Node) -> tuple[object, ...]:
    """Which inputs, outputs and bodies it has."""
    inputs = [index for index, value in enumerate(node.inputs) if value]
    outputs = [index for index, value in enumerate(node.outputs) if value]
    bodies = {body.slot: len(body.inputs) for body in node.bodies}
    return inputs, outputs, bodies
