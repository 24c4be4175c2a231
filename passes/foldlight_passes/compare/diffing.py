"""What differs between two models."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import zip_longest

import numpy as np

from foldlight_passes.compare.matching import Matching, content, paired, settings, stored
from foldlight_passes.data.reports import DiffEntry, ModelDiff
from foldlight_passes.data.results import NOT_CHECKED, Comparison, InputSpec, RunOptions
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.model.model import Model
from foldlight_passes.model.tensor import FLOATS, Tensor, dtype_name
from foldlight_passes.present.labels import constant_view
from foldlight_passes.runs.runner import Runner
from foldlight_passes.shapes.fact import describe_type
from foldlight_passes.support.errors import FoldlightError
from foldlight_passes.support.wording import shorten


def _declared(value: Value) -> str:
    return describe_type(value.info.type) if value.info else "untyped"


def _interface(left: Model, right: Model) -> Iterator[str]:
    inputs = [[v for v in model.graph.inputs if not v.default] for model in (left, right)]
    for noun, (old, new) in (
        ("Input", inputs),
        ("Output", (left.graph.outputs, right.graph.outputs)),
    ):
        pairs = dict(paired(old, new))
        yield from (f"{noun} {value} was removed." for value in old if value not in pairs)
        yield from (f"{noun} {value} was added." for value in new if value not in pairs.values())
        for a, b in pairs.items():
            if a.name != b.name:
                yield f"{noun} {a} is now called {b}."
            if _declared(a) != _declared(b):
                yield f"{noun} {a} was {_declared(a)} and is {_declared(b)}."
        if list(pairs.values()) != [value for value in new if value in pairs.values()] and all(
            a.name == b.name for a, b in pairs.items()
        ):
            yield f"The {noun.lower()}s are in another order."
    for domain, version in left.graph.opsets.items():
        if right.graph.opsets.get(domain, version) != version:
            yield (
                f"The opset of {domain or 'ai.onnx'} was {version} and is "
                f"{right.graph.opsets[domain]}."
            )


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


def _node_changes(
    old: Node, new: Node, matching: Matching, weights: dict[str, None], known: set[Value]
) -> Iterator[str]:
    before, after = settings(old), settings(new)
    for name in sorted(before | after):
        if repr(before.get(name)) != repr(after.get(name)):
            was, now = (shorten(str(side.get(name, "unset")), 40) for side in (before, after))
            yield f"{name} was {was} and is {now}"
    for index, (a, b) in enumerate(zip_longest(old.inputs, new.inputs)):
        first, second = stored(a), stored(b)
        if first and second:
            if content(first) != content(second):
                yield (change := f"{a} {_tensor_change(first, second)}")
                weights.update(
                    {f"{change}.": None} if first.size > 8 or first.dtype in FLOATS else {}
                )
        elif bool(a) != bool(b):
            yield f"input {index} was {'added' if b else 'dropped'}"
        elif first or second:
            yield f"input {index} is {'now' if second else 'no longer'} a constant"
        elif a in matching.values and b in known and matching.values[a] is not b:
            yield f"input {index} was {a} and is {b}"


def diff(left: Runner, right: Runner, inputs: InputSpec, options: RunOptions) -> ModelDiff:
    left.stepper.monitor.report("Matching nodes")
    matching = Matching(left.stepper.model, right.stepper.model)
    entries, weights = [], dict[str, None]()
    known, taken = set(matching.values.values()), set(matching.nodes.values())
    for node in left.stepper.model.nodes():
        other = matching.nodes.get(node)
        if other is None:
            entries.append(DiffEntry("removed", node.op, node.label, "", node.id, 0))
        elif note := "; ".join(_node_changes(node, other, matching, weights, known)):
            entries.append(DiffEntry("changed", node.op, node.label, note, node.id, other.id))
    entries += [
        DiffEntry("added", n.op, n.label, "", 0, n.id)
        for n in right.stepper.model.nodes()
        if n not in taken
    ]
    matches = {a.id: b.id for a, b in matching.nodes.items()}
    interface = tuple(_interface(left.stepper.model, right.stepper.model))
    return ModelDiff(
        matches, tuple(entries), interface, tuple(weights), _outputs(left, right, inputs, options)
    )


def _outputs(left: Runner, right: Runner, inputs: InputSpec, options: RunOptions) -> Comparison:
    graphs = left.stepper.model.graph, right.stepper.model.graph
    fed = [{value.name for value in graph.inputs if not value.default} for graph in graphs]
    if not fed[1] <= fed[0] or {v.name for v in graphs[0].outputs} != {
        v.name for v in graphs[1].outputs
    }:
        return Comparison(NOT_CHECKED, "The two models name their inputs or outputs differently.")
    try:
        left.stepper.require_sound()
        right.stepper.require_sound()
    except FoldlightError as error:
        return Comparison(NOT_CHECKED, str(error))
    first = left.subject(options=options)
    second = right.subject(options=options)
    return left.compare(first, second, inputs, options)
