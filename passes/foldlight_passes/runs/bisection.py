"""Finding where two runs part: at which rewrite of the history, or at which node on two devices."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from foldlight_passes.data.devices import CPU
from foldlight_passes.data.results import (
    DIFFERENT,
    NOT_CHECKED,
    Comparison,
    Culprit,
    InputSpec,
    RunOptions,
)
from foldlight_passes.formats.serialize import Serializer
from foldlight_passes.model.graph import Node, Value, by_rank
from foldlight_passes.model.tensor import Array, Tensor
from foldlight_passes.ort.exports import Tap
from foldlight_passes.ort.packed import Feeds
from foldlight_passes.rewrite.extract import boundary, extract
from foldlight_passes.runs.arrays import save_arrays
from foldlight_passes.runs.baseline import NO_TRIAL, find_trial
from foldlight_passes.runs.checking import Check
from foldlight_passes.runs.compare import as_array, by_how_much, difference
from foldlight_passes.runs.dependence import random_values
from foldlight_passes.runs.excuses import name_step
from foldlight_passes.runs.own_results import Audit
from foldlight_passes.runs.runner import Evidence
from foldlight_passes.runs.sessions import Subject
from foldlight_passes.shapes.fact import Fact
from foldlight_passes.support.errors import FoldlightError
from foldlight_passes.support.wording import plural, quote

if TYPE_CHECKING:
    from foldlight_passes.workspace import Workspace

_TAPS_AT_ONCE = 256  # every tapped value stays in memory


def first_bad_step(workspace: Workspace, inputs: InputSpec, options: RunOptions) -> Culprit:
    """A step after which `check` says "different", and before which it does not."""
    end = workspace.position
    original = workspace.runs.subject(0, options)
    try:
        check = Check(original, find_trial(original, inputs, suits=end, thorough=True))
    except NO_TRIAL as error:
        return Culprit(f"There is no bad step to find. {Comparison(NOT_CHECKED, str(error))}")
    comparisons: dict[int, Comparison] = {}

    def is_bad(position: int) -> bool:
        if position not in comparisons:
            comparisons[position] = check.against(original.at(position))
        return comparisons[position].verdict == DIFFERENT

    if not is_bad(end):
        return Culprit(f"There is no bad step to find. {comparisons[end]}")
    last_outputs = workspace.runs.last_outputs
    # Looking for excuses is slow, so first find the step at which the outputs move at all.
    position = bisect_left(range(end), True, lo=1, key=lambda at: check.moves(original.at(at)))
    if not is_bad(position):
        position = bisect_left(range(end), True, lo=position + 1, key=is_bad)
    elif position > 1 and is_bad(position - 1):  # a constant output has hidden an earlier step
        position = bisect_left(range(position - 1), True, lo=1, key=is_bad)
    workspace.runs.last_outputs = last_outputs
    return _blame(check, position, comparisons[position], inputs)


def _blame(check: Check, position: int, comparison: Comparison, inputs: InputSpec) -> Culprit:
    workspace = check.first.workspace
    record = workspace.history.records[position - 1]
    step = name_step(check.first, position)
    sentence = f"{step}, is the first to change the result. {record.summary}"
    on_cpu = Subject(workspace, 0)  # a device's own faults are in the check's reason
    for feeds in check.trial.feeds:
        if wrong := Audit(on_cpu, feeds).judge_step(position):
            new = wrong.mismatch.pair.new.value
            apart = wrong.mismatch.difference
            sentence += f" The first tensor to differ is {quote(apart.output)}{by_how_much(apart)}."
            blamed = (new.producer or new).id
            workspace.runs.evidence = Evidence(blamed, record, repr(inputs), feeds)
            return Culprit(sentence, position, blamed, apart.output)
    made: list[Node | Value] = [*record.added[::-1], *(edit.new for edit in record.replaced)]
    return Culprit(f"{sentence} {comparison.reason}".strip(), position, made[0].id if made else 0)


def first_divergence(workspace: Workspace, inputs: InputSpec, options: RunOptions) -> Culprit:
    on_device = Subject(workspace, workspace.position, workspace.runs.device(options.device))
    on_cpu = on_device._replace(device=CPU)
    name = on_device.device.name
    feeds = find_trial(on_cpu, inputs, thorough=True).feeds
    facts = workspace.facts
    random = random_values(facts)
    results = [value for node in workspace.model.graph.ordered() for value in node.results]
    values = [value for value in results if not facts[value].container and value not in random]
    for start in range(0, len(values), _TAPS_AT_ONCE):
        taps = [Tap.of(value) for value in values[start : start + _TAPS_AT_ONCE]]
        runs = list(
            zip(feeds, on_cpu.tapped(feeds, taps), on_device.tapped(feeds, taps), strict=True)
        )
        for index, (value, _) in enumerate(taps):
            for given, expected, found in runs:
                apart = difference(value.name, expected[index], found[index])
                if apart.verdict == DIFFERENT and value.producer:
                    sentence = (
                        f"{value.producer} is the first node on which {name} and the CPU "
                        f"differ{by_how_much(apart)}."
                    )
                    blamed = value.producer.id
                    state = workspace.history.state
                    workspace.runs.evidence = Evidence(blamed, state, repr(inputs), given)
                    return Culprit(sentence, 0, blamed, value.name)
    sentence = f"No node differs between {name} and the CPU by more than rounding."
    if skipped := sum(value in random for value in results):
        sentence += f" Not checked: {plural(skipped, 'random value')}."
    return Culprit(sentence)


def value_in_run(
    workspace: Workspace, value: Value, inputs: InputSpec, options: RunOptions
) -> tuple[Array, str]:
    """Its data, and words for where that is from. Flags are set so that its branch runs."""
    subject = Subject(workspace, workspace.position, workspace.runs.device(options.device))
    trial = find_trial(subject, inputs)
    arrays = [as_array(held) for [held] in subject.tapped(trial.feeds, [Tap.of(value)])]
    notes = [f"from a run on {subject.device.name}"]
    array = arrays[0]
    for case, candidate in zip(trial.cases, arrays, strict=True):
        if candidate.size:
            array = candidate
            notes.append(case.flags)
            break
    owners = {graph.owner.kind for graph in value.graph.scopes() if graph.owner}
    if Tap.of(value).is_stacked:
        notes.append("stacked by iteration")
    if "If" in owners and not array.size:
        notes.append("its branch was not taken")
    return array, ", ".join(filter(None, notes))


def neighbourhood(node: Node) -> list[Node]:
    sources = [value.producer for value in node.operands if value.producer]
    users = [user for value in node.results for user in value.uses]
    return [other for other in dict.fromkeys([*sources, node, *users]) if other in node.graph.nodes]


def save_part(
    workspace: Workspace, nodes: Sequence[Node], path: Path, inputs: InputSpec | None
) -> list[str]:
    """Save the nodes as a model. With `inputs`, what they get in a real run goes beside it as .npz.

    Gives a sentence for each of those arrays that changed its form.
    """
    if not nodes or len({node.graph for node in nodes}) > 1:
        raise FoldlightError("Select one or more nodes of a single graph.")
    ordered = sorted(nodes, key=by_rank)
    facts = workspace.facts
    needed, given = boundary(ordered)
    given = given or ordered[-1].results
    # A model must declare the rank of its inputs and outputs, so a run supplies what is unknown.
    unknown = [v for v in (*needed, *given) if facts[v].shape is None and not facts[v].container]
    fed = [value for value in needed if inputs and not value.default]
    seen = _observe(workspace, nodes, [*fed, *unknown], inputs or InputSpec())
    tensors = {value: Tensor.of(as_array(seen[value])) for value in unknown}
    types = {value: Fact(tensor.dtype, tensor.shape) for value, tensor in tensors.items()}
    part = extract(workspace.driver.analysis, needed, ordered, {v.name: v for v in given}, types)
    workspace.write(path, lambda store: Serializer(part, store).model())
    if not inputs:
        return []
    return save_arrays(path.with_suffix(".npz"), {value.name: seen[value] for value in fed})


def _observe(
    workspace: Workspace, nodes: Sequence[Node], values: Sequence[Value], inputs: InputSpec
) -> dict[Value, Any]:
    """What the values hold in the run that reaches most of them."""
    if not values:
        return {}
    subject = Subject(workspace, workspace.position)
    feeds = _telling_feeds(workspace, nodes, inputs) or find_trial(subject, inputs).feeds
    runs = subject.tapped(feeds, [Tap.of(value) for value in values])
    fullest = max(runs, key=lambda run: sum(as_array(held).size > 0 for held in run))
    return dict(zip(values, fullest, strict=True))


def _telling_feeds(workspace: Workspace, nodes: Sequence[Node], inputs: InputSpec) -> list[Feeds]:
    """If a search has just blamed one of the nodes, the inputs that showed its fault."""
    evidence = workspace.runs.evidence
    if evidence is None or evidence.state is not workspace.history.state:
        return []
    is_blamed = any(node.id == evidence.node for node in nodes)
    return [evidence.feeds] if is_blamed and evidence.inputs == repr(inputs) else []
