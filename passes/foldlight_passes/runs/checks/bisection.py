"""Finding where two runs part: at which rewrite of the history, or at which node on two devices."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator
from typing import NamedTuple

from foldlight_passes.data.devices import CPU
from foldlight_passes.data.results import (
    DIFFERENT,
    NOT_CHECKED,
    Comparison,
    Culprit,
    Difference,
    InputSpec,
)
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.ort.exports import Tap
from foldlight_passes.ort.packed import Feeds, Outputs
from foldlight_passes.rewrite.record import Record
from foldlight_passes.runs.baseline import NO_BASELINE, find_baseline
from foldlight_passes.runs.checks.checking import Check
from foldlight_passes.runs.checks.findings import name_step
from foldlight_passes.runs.checks.own_results import Audit
from foldlight_passes.runs.checks.precision import lost_precision
from foldlight_passes.runs.compare import by_how_much, difference
from foldlight_passes.runs.dependence import random_values
from foldlight_passes.runs.sessions import Subject
from foldlight_passes.support.wording import plural, quote

TAPS_AT_ONCE = 256  # every tapped value stays in memory


class Evidence(NamedTuple):
    """The set of inputs on which a search found a node to differ."""

    node: int
    state: Record | None  # of the history
    inputs: str  # the `repr` of the InputSpec, which may hold arrays
    feeds: Feeds


class SearchResult(NamedTuple):
    """What a search found, and what the Runner keeps of it for later saves."""

    culprit: Culprit
    evidence: Evidence | None = None
    outputs: Outputs | None = None  # of the present model, if it ran


def first_bad_step(original: Subject, end: int, inputs: InputSpec, present: int) -> SearchResult:
    """Find a step up to `end` after which a check says "different", and before which it does not.

    The inputs are given for the position `present`.
    """
    first = original.position + 1
    is_lossy = lost_precision(original, original.at(end)) is not None
    try:
        baseline = find_baseline(
            original, inputs, suited_position=present, thorough=True, ordinary=is_lossy
        )
    except NO_BASELINE as error:
        not_checked = Comparison(NOT_CHECKED, str(error))
        return SearchResult(Culprit(f"There is no bad step to find. {not_checked}"))
    check = Check(original, baseline)
    comparisons: dict[int, Comparison] = {}

    def is_bad(position: int) -> bool:
        if position not in comparisons:
            comparisons[position] = check.against(original.at(position))
        return comparisons[position].verdict == DIFFERENT

    is_end_bad = is_bad(end)
    outputs = check.last_outputs
    if not is_end_bad:
        nobody = Culprit(f"There is no bad step to find. {comparisons[end]}")
        return SearchResult(nobody, outputs=outputs)
    # Looking for excuses is slow, so first find the step at which the outputs move at all.
    position = bisect_left(range(end), True, lo=first, key=lambda at: check.moves(original.at(at)))
    if not is_bad(position):
        position = bisect_left(range(end), True, lo=position + 1, key=is_bad)
    elif position > first and is_bad(position - 1):  # a constant output has hidden an earlier step
        position = bisect_left(range(position - 1), True, lo=first, key=is_bad)
    return _blame(check, position, comparisons[position], inputs)._replace(outputs=outputs)


def _blame(check: Check, position: int, comparison: Comparison, inputs: InputSpec) -> SearchResult:
    record = check.first.stepper.history.records[position - 1]
    step = name_step(check.first, position)
    sentence = f"{step}, is the first to change the result. {record.summary}"
    on_cpu = check.first.plain  # a device's own faults are in the check's reason
    for feeds in check.baseline.feeds:
        if wrong := Audit(on_cpu, feeds).judge_step(position):
            new = wrong.mismatch.pair.new.value
            apart = wrong.mismatch.difference
            sentence += f" The first tensor to differ is {quote(apart.output)}{by_how_much(apart)}."
            blamed = (new.producer or new).id
            evidence = Evidence(blamed, record, repr(inputs), feeds)
            return SearchResult(Culprit(sentence, position, blamed, apart.output), evidence)
    made: list[Node | Value] = [*record.added[::-1], *(edit.new for edit in record.replaced)]
    sentence = f"{sentence} {comparison.reason}".strip()
    return SearchResult(Culprit(sentence, position, made[0].id if made else 0))


def first_divergence(on_device: Subject, inputs: InputSpec) -> SearchResult:
    """Find the first node of the main graph whose result differs between a device and the CPU."""
    stepper = on_device.stepper
    on_cpu = on_device._replace(device=CPU)
    name = on_device.device.name
    all_feeds = find_baseline(on_cpu, inputs, thorough=True).feeds
    facts = stepper.facts
    random = random_values(facts)
    results = [value for node in stepper.model.graph.ordered() for value in node.results]
    values = [value for value in results if not facts[value].container and value not in random]
    for value, feeds, apart in _differences(on_cpu, on_device, values, all_feeds):
        node = value.producer
        if apart.verdict == DIFFERENT and node:
            sentence = (
                f"{node} is the first node on which {name} and the CPU differ{by_how_much(apart)}."
            )
            evidence = Evidence(node.id, stepper.history.state, repr(inputs), feeds)
            return SearchResult(Culprit(sentence, node=node.id, tensor=value.name), evidence)
    sentence = f"No node differs between {name} and the CPU by more than rounding."
    if skipped := sum(value in random for value in results):
        sentence += f" Not checked: {plural(skipped, 'random value')}."
    return SearchResult(Culprit(sentence))


def _differences(
    first: Subject, second: Subject, values: list[Value], all_feeds: list[Feeds]
) -> Iterator[tuple[Value, Feeds, Difference]]:
    """Compare the values in their order, each on every set of inputs."""
    for start in range(0, len(values), TAPS_AT_ONCE):
        batch = values[start : start + TAPS_AT_ONCE]
        taps = [Tap.of(value) for value in batch]
        expected_runs = first.tapped(all_feeds, taps)
        found_runs = second.tapped(all_feeds, taps)
        for index, value in enumerate(batch):
            for feeds, expected, found in zip(all_feeds, expected_runs, found_runs, strict=True):
                yield value, feeds, difference(value.name, expected[index], found[index])
