"""Finds what would rid onnxruntime of a node that it keeps, by trying it on onnxruntime."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import NamedTuple

from foldlight_passes.data.reports import Remedy
from foldlight_passes.data.results import InputSpec
from foldlight_passes.explain.explainer import Explainer
from foldlight_passes.explain.leftovers import target_choices
from foldlight_passes.explain.other_passes import pass_of, removals, what_it_does
from foldlight_passes.explain.patterns import successor
from foldlight_passes.explain.pin_lengths import distinct
from foldlight_passes.explain.remedies import Steps, after_passes, describe, try_options
from foldlight_passes.explain.rewrite_remedies import all_pinned
from foldlight_passes.formats.load import load
from foldlight_passes.model.graph import Node
from foldlight_passes.ort.exports import for_running, tag_of
from foldlight_passes.rewrite.record import Record
from foldlight_passes.steps.stepper import Stepper
from foldlight_passes.support.wording import plural
from foldlight_passes.tracing.recording import Recording
from foldlight_passes.tracing.regions import Kind
from foldlight_passes.tracing.sentences import in_a_row
from foldlight_passes.tracing.workbench import Workbench

_ALL_PASSES = ("all",)
_MOST_REMEDIES = 2


class Plan(NamedTuple):
    """Options, and the passes to run after them."""

    steps: Steps
    passes: tuple[str, ...] = _ALL_PASSES


class Result(NamedTuple):
    """What onnxruntime makes of the model after a plan."""

    removed_by: dict[Node, Record]  # the nodes that our passes took away
    operators: Counter[str]
    kept: set[tuple[str, str]]  # the operator and the tag of each node
    growth: int

    def has_fewer(self, op: str, recording: Recording) -> bool:
        return self.operators[op] < recording.trace.after.get(op, 0)


def try_plan(plan: Plan, recording: Recording, stepper: Stepper) -> Result | None:
    """Gives None unless onnxruntime loads the result, and runs fewer kernels than before."""
    result = stepper.cache.get(("plan", plan, recording), lambda: _try(plan, recording, stepper))
    return result if result and result.operators.total() < len(recording.kept) else None


def helps(plan: Plan, node: Node, recording: Recording, stepper: Stepper) -> Result | None:
    """Give the plan's result if it lacks the node, and no other has taken its place."""
    result = try_plan(plan, recording, stepper)
    if result is None or not result.has_fewer(node.op, recording):
        return None
    is_gone = node in result.removed_by or (node.op, tag_of(node)) not in result.kept
    return result if is_gone else None


def _try(plan: Plan, recording: Recording, stepper: Stepper) -> Result | None:
    driver = stepper.driver
    stepper.monitor.report("Trying a remedy on onnxruntime")
    growth_before = driver.model.growth
    with after_passes(plan.steps, driver, stepper.passes.choose(plan.passes)) as records:
        if records is None:
            return None
        removed_by = dict(removals(records))
        growth = driver.model.growth - growth_before
        traced = recording.bench
        serialize = for_running(driver.analysis)
        with closing(Workbench(stepper, serialize, traced.device, traced.level)) as bench:
            graph = bench.attempt(bench.deployment()).graph
            nodes = load(graph).graph.walk() if graph else None
    if nodes is None:
        return None
    kept = {(node.op, node.name) for node in nodes}
    return Result(removed_by, Counter(node.op for node in nodes), kept, growth)


def remedies(
    node: Node,
    recording: Recording,
    stepper: Stepper,
    explainer: Explainer,
    inputs: InputSpec,
    needs_shapes: bool,
) -> list[Remedy]:
    """Try the least that might help first: one pass, all passes, options, and then the target."""
    before = Counter(recording.trace.after)

    found: list[Remedy] = []
    for plan in _plans(node, stepper, explainer, inputs, needs_shapes):
        result = helps(plan, node, recording, stepper)
        if result is None:
            continue
        if removal := result.removed_by.get(node):
            narrow = plan._replace(passes=(pass_of(removal),))
            if narrow_result := helps(narrow, node, recording, stepper):
                plan, result = narrow, narrow_result
        removal = result.removed_by.get(node)
        effect = (
            what_it_does(removal) if removal else _runtimes_part(node, plan, recording, stepper)
        )
        if effect:
            found.append(_remedy(effect, plan, result, before))
        if found and (not plan.steps or len(found) == _MOST_REMEDIES):  # options would add nothing
            break
    return found


def _plans(
    node: Node, stepper: Stepper, explainer: Explainer, inputs: InputSpec, needs_shapes: bool
) -> Iterator[Plan]:
    def choices() -> Iterator[Steps]:
        yield ()
        if needs_shapes:  # our target would only keep onnxruntime from that fusion
            yield from all_pinned(stepper.driver, explainer.prover(inputs))
        else:
            yield from (remedy.steps for remedy in explainer.remedies(node, inputs))
            yield from target_choices(stepper.driver)

    return (Plan(steps) for steps in distinct(choices()))


def _runtimes_part(node: Node, plan: Plan, traced: Recording, stepper: Stepper) -> str:
    """Trace the model after the plan, to say who takes the node away. Empty if nobody does."""
    driver = stepper.driver
    with driver.trial() as records:
        try_options(plan.steps, driver, records)
        present: Node | None = node
        for record in driver.settle(stepper.passes.choose(plan.passes)):
            records.append(record)
            present = present and successor(present, record)
        recording = Recording(stepper, traced.options)
        recording.bench.close()
    end = recording.end_of(present) if present and not recording.is_kept(present) else None
    if end is None:
        return ""
    optimizer = recording.records[end.step - 1].step.name
    if end.region.kind is Kind.FUSED:
        return f"{optimizer} then makes it part of {in_a_row(end.region.new)}"
    return f"{optimizer} then {'folds' if end.region.kind is Kind.FOLDED else 'removes'} it"


def _remedy(effect: str, plan: Plan, result: Result, before: Counter[str]) -> Remedy:
    kernels = plural(result.operators.total(), "kernel")
    gain = f"{effect}, which leaves {kernels} instead of {before.total():,}"
    message = describe(plan.steps, gain, result.growth, then=_running(plan.passes))
    return Remedy(message, plan.steps, before.total() - result.operators.total(), plan.passes)


def _running(passes: Sequence[str]) -> str:
    return "run all passes" if passes == _ALL_PASSES else f"run the pass {passes[0]}"
