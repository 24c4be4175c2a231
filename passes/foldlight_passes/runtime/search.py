"""Finding where two runs part: at which rewrite of the history, or at which node on two devices."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from foldlight_passes.errors import Cancelled, FoldlightError
from foldlight_passes.model.extract import boundary, extract
from foldlight_passes.model.graph import Node, Value, by_rank
from foldlight_passes.model.serialize import Serializer
from foldlight_passes.model.shapes.fact import Fact
from foldlight_passes.model.tensor import Array, Tensor
from foldlight_passes.runtime.arrays import save_arrays
from foldlight_passes.runtime.compare import as_array, difference, worst
from foldlight_passes.runtime.results import DIFFERENT, Culprit, Difference, InputSpec, RunOptions
from foldlight_passes.runtime.runs import CPU, RunFailed, differences

if TYPE_CHECKING:
    from foldlight_passes.workspace import Workspace

_TAPS_AT_ONCE = 256  # every tapped value stays in memory


def _first_difference(
    values: Sequence[Value], before: list[list[Any]], after: list[list[Any]]
) -> tuple[int, Difference] | None:
    for index, value in enumerate(values):
        for a, b in zip(before, after, strict=True):
            found = difference(value.name, a[index], b[index])
            if found.verdict == DIFFERENT:
                return index, found
    return None


def _by(found: Difference) -> str:
    return f": {found.note}" if found.note else f" by {found.absolute:.3g}"


def first_bad_step(workspace: Workspace, inputs: InputSpec, options: RunOptions) -> Culprit:
    runs, end = workspace.runs, workspace.position
    comparison = runs.compare(inputs, options._replace(repeats=0, profile=False), 0, end)
    if comparison.verdict != DIFFERENT:
        return Culprit(f"There is no bad step to find. {comparison}")
    device, trial = runs.device(options.device), runs.trial(inputs, end)
    original = runs.execute(0, trial.feeds, device)

    def is_bad(position: int) -> bool:
        try:
            return (
                worst(
                    differences(trial.labels, original, runs.execute(position, trial.feeds, device))
                )
                == DIFFERENT
            )
        except RunFailed:
            return True

    position = bisect_left(range(end), True, lo=1, key=is_bad)
    record = workspace.history.records[position - 1]
    sentence = (
        f"Step {position}, {record.recipe.get('rule') or record.recipe['set']}, is the first to "
        f"change the result. {record.summary}"
    )
    olds, news = [edit.old for edit in record.replaced], [edit.new for edit in record.replaced]
    blamed = next((node.id for node in record.added[::-1]), news[0].id if news else 0)
    try:
        found = _first_difference(
            olds,
            workspace.runs.tapped(position - 1, trial.feeds, device, olds),
            workspace.runs.tapped(position, trial.feeds, device, news),
        )
    except Cancelled:
        raise
    except FoldlightError as error:
        return Culprit(f"{sentence} {error}", position, blamed)
    if found is None:
        return Culprit(f"{sentence} Its own result moves only within rounding.", position, blamed)
    old, new = olds[found[0]], news[found[0]]
    return Culprit(
        f"{sentence} The first tensor to differ is {old}{_by(found[1])}.",
        position,
        (new.producer or new).id,
        old.name,
    )


def first_divergence(workspace: Workspace, inputs: InputSpec, options: RunOptions) -> Culprit:
    runs, position, facts = workspace.runs, workspace.position, workspace.facts
    device, trial = runs.device(options.device), runs.trial(inputs, position)
    if reason := runs.randomness(position):
        return Culprit(f"Not checked. {reason}")
    values = [
        v
        for node in workspace.model.graph.ordered()
        for v in node.results
        if not facts[v].container
    ]
    for start in range(0, len(values), _TAPS_AT_ONCE):
        part = values[start : start + _TAPS_AT_ONCE]
        found = _first_difference(
            part, *(workspace.runs.tapped(position, trial.feeds, d, part) for d in (CPU, device))
        )
        if found and (node := part[found[0]].producer):
            sentence = (
                f"{node} is the first node on which {device.name} and the CPU "
                f"differ{_by(found[1])}."
            )
            return Culprit(sentence, 0, node.id, part[found[0]].name)
    return Culprit(f"No node differs between {device.name} and the CPU by more than rounding.")


def value_in_run(
    workspace: Workspace, value: Value, inputs: InputSpec, options: RunOptions
) -> tuple[Array, str]:
    """Its data, and words for where that is from. Flags are set so that its branch runs."""
    device, trial = (
        workspace.runs.device(options.device),
        workspace.runs.trial(inputs, workspace.position),
    )
    arrays = [
        as_array(run[0])
        for run in workspace.runs.tapped(workspace.position, trial.feeds, device, [value])
    ]
    array, label = next(
        (pair for pair in zip(arrays, trial.labels, strict=True) if pair[0].size), (arrays[0], "")
    )
    owners = {graph.owner.kind for graph in value.graph.scopes() if graph.owner}
    notes = [f"from a run on {device.name}", label, "stacked by iteration" * ("Loop" in owners)]
    notes.append("its branch was not taken" * ("If" in owners and not array.size))
    return array, ", ".join(filter(None, notes))


def neighbourhood(node: Node) -> list[Node]:
    sources = [value.producer for value in node.operands if value.producer]
    users = [user for value in node.results for user in value.uses]
    return [other for other in dict.fromkeys([*sources, node, *users]) if other in node.graph.nodes]


def save_part(
    workspace: Workspace, nodes: Sequence[Node], path: Path, inputs: InputSpec | None
) -> None:
    """The nodes as a model. With `inputs`, what they get in a real run goes beside it as .npz."""
    if not nodes or len({node.graph for node in nodes}) > 1:
        raise FoldlightError("Select one or more nodes of a single graph.")
    ordered, facts = sorted(nodes, key=by_rank), workspace.facts
    needed, given = boundary(ordered)
    given = given or ordered[-1].results
    unknown = [v for v in (*needed, *given) if facts[v].shape is None and not facts[v].container]
    asked = [*(v for v in needed if not v.default), *unknown] if inputs else unknown
    seen: dict[Value, Any] = {}
    if asked:  # a model must declare the rank of its inputs and outputs, so a run supplies it
        trial = workspace.runs.trial(inputs or InputSpec(), workspace.position)
        runs = workspace.runs.tapped(workspace.position, trial.feeds, CPU, asked)
        seen = dict(
            zip(
                asked,
                max(runs, key=lambda run: sum(as_array(v).size > 0 for v in run)),
                strict=True,
            )
        )
    tensors = {value: Tensor.of(as_array(seen[value])) for value in unknown}
    types = {value: Fact(tensor.dtype, tensor.shape) for value, tensor in tensors.items()}
    part = extract(workspace.driver.analysis, needed, ordered, {v.name: v for v in given}, types)
    workspace.write(path, lambda store: Serializer(part, store).model())
    if inputs:
        save_arrays(path.with_suffix(".npz"), {v.name: seen[v] for v in needed if v in seen})
