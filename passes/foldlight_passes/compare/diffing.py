"""Says what differs between two models: their interfaces, nodes, weights and outputs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import zip_longest

import numpy as np

from foldlight_passes.compare.likeness import (
    MOST_ELEMENTS_OF_SMALL_CONSTANT,
    content_key,
    effective_attributes,
    pair_by_name,
)
from foldlight_passes.compare.matching import Matching
from foldlight_passes.data.reports import DiffEntry, DiffKind, ModelDiff
from foldlight_passes.data.results import NOT_CHECKED, Comparison, InputSpec, RunOptions
from foldlight_passes.model.graph import Graph, Node, Value
from foldlight_passes.model.model import Model
from foldlight_passes.model.tensor import FLOATS, Tensor, dtype_name
from foldlight_passes.present.labels import constant_view
from foldlight_passes.runs.runner import Runner
from foldlight_passes.shapes.fact import describe_type
from foldlight_passes.support.errors import FoldlightError
from foldlight_passes.support.wording import shorten


def diff(left: Runner, right: Runner, inputs: InputSpec, options: RunOptions) -> ModelDiff:
    """Compare the models of two runners. The left one counts as the old, the right as the new."""
    old = left.stepper.model
    new = right.stepper.model
    left.stepper.monitor.report("Matching nodes")
    matching = Matching(old, new)
    changes = _NodeChanges(old, new, matching)
    return ModelDiff(
        matches={node.id: other.id for node, other in matching.nodes.items()},
        entries=tuple(changes.entries),
        interface=tuple(_interface_changes(old.graph, new.graph)),
        weights=tuple(dict.fromkeys(changes.weights)),
        outputs=_compare_outputs(left, right, inputs, options),
    )


class _NodeChanges:
    """The nodes that were removed, changed or added, and a sentence for each changed weight."""

    def __init__(self, old: Model, new: Model, matching: Matching) -> None:
        self.entries: list[DiffEntry] = []
        self.weights: list[str] = []
        self._counterparts = matching.values
        self._matched_new_values = set(matching.values.values())
        for node in old.nodes():
            other = matching.nodes.get(node)
            if other is None:
                self.entries.append(DiffEntry(DiffKind.REMOVED, node.op, node.label, left=node.id))
            elif note := self._describe(node, other):
                self.entries.append(
                    DiffEntry(
                        DiffKind.CHANGED, node.op, node.label, note, left=node.id, right=other.id
                    )
                )
        matched_new_nodes = set(matching.nodes.values())
        for node in new.nodes():
            if node not in matched_new_nodes:
                self.entries.append(DiffEntry(DiffKind.ADDED, node.op, node.label, right=node.id))

    def _describe(self, old: Node, new: Node) -> str:
        changes = list(_attribute_changes(old, new))
        for index, (before, after) in enumerate(zip_longest(old.inputs, new.inputs)):
            if change := self._input_change(index, before, after):
                changes.append(change)
        return "; ".join(changes)

    def _input_change(self, index: int, old: Value | None, new: Value | None) -> str:
        if old is None:
            return "" if new is None else f"input {index} was added"
        if new is None:
            return f"input {index} was dropped"
        old_tensor = old.stored_tensor
        new_tensor = new.stored_tensor
        if old_tensor and new_tensor:
            return self._constant_change(old, old_tensor, new_tensor)
        if old_tensor:
            return f"input {index} is no longer a constant"
        if new_tensor:
            return f"input {index} is now a constant"
        # If either has no counterpart, its producer is already listed as removed or added.
        both_matched = old in self._counterparts and new in self._matched_new_values
        if both_matched and self._counterparts[old] is not new:
            return f"input {index} was {old} and is {new}"
        return ""

    def _constant_change(self, value: Value, old: Tensor, new: Tensor) -> str:
        if content_key(old) == content_key(new):
            return ""
        change = f"{value} {_tensor_change(old, new)}"
        if old.dtype in FLOATS or old.size > MOST_ELEMENTS_OF_SMALL_CONSTANT:
            self.weights.append(f"{change}.")
        return change


def _attribute_changes(old: Node, new: Node) -> Iterator[str]:
    before = effective_attributes(old)
    after = effective_attributes(new)
    for name in sorted(before | after):
        if repr(before.get(name)) != repr(after.get(name)):  # by their text, so NaN equals NaN
            was = shorten(str(before.get(name, "unset")), 40)
            now = shorten(str(after.get(name, "unset")), 40)
            yield f"{name} was {was} and is {now}"


def _tensor_change(old: Tensor, new: Tensor) -> str:
    if old.dtype != new.dtype:
        return f"was {dtype_name(old.dtype)} and is {dtype_name(new.dtype)}"
    old_view = constant_view(old)
    new_view = constant_view(new)
    if old_view != new_view:
        return f"was {old_view.text} and is {new_view.text}"
    if old.dtype in FLOATS and old.readable and new.readable and old.shape == new.shape:
        with np.errstate(all="ignore"):
            gap = np.abs(np.subtract(old.array(), new.array(), dtype=np.float32)).max()
        return f"differs by up to {gap:.3g}"
    return "has other data"


def _interface_changes(old: Graph, new: Graph) -> Iterator[str]:
    yield from _port_changes("Input", old.required_inputs, new.required_inputs)
    yield from _port_changes("Output", old.outputs, new.outputs)
    for domain, version in old.opsets.items():
        new_version = new.opsets.get(domain, version)
        if new_version != version:
            yield f"The opset of {domain or 'ai.onnx'} was {version} and is {new_version}."


def _port_changes(noun: str, old: Sequence[Value], new: Sequence[Value]) -> Iterator[str]:
    """Compare the inputs of two models, or their outputs."""
    pairs = dict(pair_by_name(old, new))
    kept = list(pairs.values())
    yield from (f"{noun} {value} was removed." for value in old if value not in pairs)
    yield from (f"{noun} {value} was added." for value in new if value not in kept)
    is_any_renamed = False
    for before, after in pairs.items():
        if before.name != after.name:
            is_any_renamed = True
            yield f"{noun} {before} is now called {after}."
        if _declared_type(before) != _declared_type(after):
            yield f"{noun} {before} was {_declared_type(before)} and is {_declared_type(after)}."
    if not is_any_renamed and kept != [value for value in new if value in kept]:
        yield f"The {noun.lower()}s are in another order."


def _declared_type(value: Value) -> str:
    return describe_type(value.info.type) if value.info else "untyped"


def _compare_outputs(
    left: Runner, right: Runner, inputs: InputSpec, options: RunOptions
) -> Comparison:
    old = left.stepper.model.graph
    new = right.stepper.model.graph
    can_feed = _names(new.required_inputs) <= _names(old.required_inputs)
    if not can_feed or _names(old.outputs) != _names(new.outputs):
        return Comparison(NOT_CHECKED, "The two models name their inputs or outputs differently.")
    try:
        left.stepper.require_sound()
        right.stepper.require_sound()
    except FoldlightError as error:
        return Comparison(NOT_CHECKED, str(error))
    first = left.subject(options=options)
    second = right.subject(options=options)
    return left.compare(first, second, inputs, options)


def _names(values: Sequence[Value]) -> set[str]:
    return {value.name for value in values}
