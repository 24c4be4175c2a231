"""Looking inside a run: what one value holds, and some nodes as a model of their own."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from foldlight_passes.data.results import InputSpec
from foldlight_passes.model.graph import Node, Value, by_rank
from foldlight_passes.model.model import Model
from foldlight_passes.model.tensor import Array, Tensor
from foldlight_passes.ort.exports import Tap
from foldlight_passes.ort.packed import Feeds
from foldlight_passes.rewrite.extract import boundary, extract
from foldlight_passes.runs.baseline import find_baseline
from foldlight_passes.runs.compare import as_array
from foldlight_passes.runs.sessions import Subject
from foldlight_passes.shapes.fact import Fact
from foldlight_passes.support.errors import FoldlightError


class Part(NamedTuple):
    """Some nodes as a model, and what its inputs held in a run of the whole."""

    model: Model
    feeds: Feeds


def value_in_run(subject: Subject, value: Value, inputs: InputSpec) -> tuple[Array, str]:
    """Give its data, and words for where that is from. Flags are set so that its branch runs."""
    baseline = find_baseline(subject, inputs)
    arrays = [as_array(held) for [held] in subject.tapped(baseline.feeds, [Tap.of(value)])]
    notes = [f"from a run on {subject.device.name}"]
    array = arrays[0]
    for case, candidate in zip(baseline.cases, arrays, strict=True):
        if candidate.size:
            array = candidate
            notes.append(case.flags)
            break
    owners = {graph.owner.kind for graph in value.graph.scopes() if graph.owner}
    if Tap.of(value).is_stacked:
        notes.append("stacked by iteration")
    if "If" in owners and not array.size:
        notes.append("its branch was not taken")
    return array, ", ".join(note for note in notes if note)


def neighbourhood(node: Node) -> list[Node]:
    """List the node with its producers and its users, as far as they lie in its graph."""
    sources = [value.producer for value in node.operands if value.producer]
    users = [user for value in node.results for user in value.uses]
    return [other for other in dict.fromkeys([*sources, node, *users]) if other in node.graph.nodes]


def cut_out(
    subject: Subject, nodes: Sequence[Node], inputs: InputSpec | None, feeds: Feeds | None
) -> Part:
    """Make a model of the nodes. It gets feeds only if `inputs` are given.

    `feeds` is a set of inputs of the whole model, to run in place of those that `inputs` give.
    """
    if not nodes or len({node.graph for node in nodes}) > 1:
        raise FoldlightError("Select one or more nodes of a single graph.")
    ordered = sorted(nodes, key=by_rank)
    facts = subject.stepper.facts
    needed, results = boundary(ordered)
    if not results:
        results = ordered[-1].results
    # A model must declare the rank of its inputs and outputs, so a run supplies what is unknown.
    unknown = [
        value
        for value in (*needed, *results)
        if facts[value].shape is None and not facts[value].container
    ]
    fed = [value for value in needed if not value.default] if inputs else []
    seen = _observe(subject, [*fed, *unknown], inputs or InputSpec(), feeds)
    tensors = {value: Tensor.of(as_array(seen[value])) for value in unknown}
    types = {value: Fact(tensor.dtype, tensor.shape) for value, tensor in tensors.items()}
    outputs = {value.name: value for value in results}
    model = extract(subject.stepper.driver.analysis, needed, ordered, outputs, types)
    return Part(model, {value.name: seen[value] for value in fed})


def _observe(
    subject: Subject, values: Sequence[Value], inputs: InputSpec, feeds: Feeds | None
) -> dict[Value, Any]:
    """Give what the values hold in the run that reaches most of them."""
    if not values:
        return {}
    all_feeds = find_baseline(subject, inputs).feeds if feeds is None else [feeds]
    runs = subject.tapped(all_feeds, [Tap.of(value) for value in values])
    fullest = max(runs, key=lambda run: sum(as_array(held).size > 0 for held in run))
    return dict(zip(values, fullest, strict=True))
