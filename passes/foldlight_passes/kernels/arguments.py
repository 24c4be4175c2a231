"""The tensors that fused groups get in a real run of the model."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from foldlight_passes.data.results import InputSpec
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.model.tensor import Array
from foldlight_passes.ort.exports import Tap
from foldlight_passes.runs.baseline import find_baseline
from foldlight_passes.runs.compare import as_array
from foldlight_passes.runs.sessions import Subject

_GROUPS_AT_ONCE = 64  # their tensors are all in memory together


def arguments_in_run(
    subject: Subject, calls: Sequence[Node], inputs: InputSpec
) -> Iterator[dict[Value, Array] | None]:
    """Give the arguments of each call, or None if no run reached it.

    Flags are set so that each branch runs. In a loop, they are those of the first iteration.
    """
    feeds = find_baseline(subject, inputs).feeds
    for start in range(0, len(calls), _GROUPS_AT_ONCE):
        part = calls[start : start + _GROUPS_AT_ONCE]
        values = {value: None for call in part for value in _to_watch(call)}
        taps = [tap for tap in map(Tap.of, values) if tap.is_possible]
        runs = [_by_value(taps, run) for run in subject.tapped(feeds, taps)]
        for call in part:
            yield next(filter(None, (_arguments(call, run) for run in runs)), None)


def _to_watch(call: Node) -> list[Value]:
    """In a body its result is watched too, since that is empty unless the call ran."""
    computed = [value for value in call.operands if not value.tensor]
    return [*computed, call.output] if call.graph.owner else computed


def _by_value(taps: Sequence[Tap], run: Sequence[object]) -> dict[Value, Array]:
    pairs = zip(taps, map(as_array, run), strict=True)
    return {tap.value: _first_iteration(tap, array) for tap, array in pairs}


def _first_iteration(tap: Tap, array: Array) -> Array:
    for graph in tap.scope.scopes():
        if graph.owner and graph.owner.kind != "If" and array.size:
            array = array[0, ...]
    return array


def _arguments(call: Node, run: Mapping[Value, Array]) -> dict[Value, Array] | None:
    if not all(value in run for value in _to_watch(call)):
        return None
    if call.graph.owner and not run[call.output].size:
        return None
    return {value: value.tensor.array() if value.tensor else run[value] for value in call.operands}
