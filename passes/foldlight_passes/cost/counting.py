"""Adds the tallies of a walk up by node and by operator, and says what they leave out."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import reduce

from foldlight_passes.cost.macs import has_formula
from foldlight_passes.cost.sizes import choose_sizes
from foldlight_passes.cost.walk import Tally, Walk
from foldlight_passes.data.costs import Costs, Metric, Operator, Times, Work
from foldlight_passes.data.kernels import Traffic
from foldlight_passes.data.results import InputSpec, NodeTime, RunResult
from foldlight_passes.data.view import call_of, member_id
from foldlight_passes.model.schemas import GROUP_DOMAIN
from foldlight_passes.shapes.standard import plain_error
from foldlight_passes.steps.stepper import Stepper
from foldlight_passes.support.wording import listing, plural

_MOST_NAMED = 3


def count_costs(stepper: Stepper, inputs: InputSpec, run: RunResult | None = None) -> Costs:
    """Count the present model's costs, at the sizes that a run with these inputs would have.

    A `run` with a profile adds its times, and tells the shapes that depend on the data.
    """
    profile = run.profile if run else ()
    if run:  # it may have had to try other lengths than the usual ones
        inputs = replace(inputs, sizes={**inputs.sizes, **run.lengths})
    model = stepper.model
    sizes = choose_sizes(stepper, inputs)
    walk = Walk(model, sizes, stepper.monitor.poll, profile)
    tallies = walk.tallies()

    groups = {node.id for node in model.nodes() if node.domain == GROUP_DOMAIN}
    owners = {tally.node for tally in tallies if tally.node.bodies}
    by_node: dict[int, list[Work]] = defaultdict(list)
    by_operator: dict[str, list[Work]] = defaultdict(list)
    for tally in tallies:
        stepper.monitor.poll()
        by_operator[tally.node.op].append(tally.work)
        for key in _places(tally.node.id, [call.id for call in tally.calls], groups):
            by_node[key].append(tally.work)
    in_functions = {node.id for each in model.functions.values() for node in each.body.walk()}
    remarks = _remarks(tallies)
    if walk.has_used_profile:
        remarks.append("The shapes that depend on the data are those of the profile's last run.")
    return Costs(
        lengths=sizes.lengths,
        controls={name: str(number).lower() for name, number in sizes.controls.items()},
        weights=tuple(walk.weights.found),
        work={key: _together(works) for key, works in by_node.items()},
        in_functions=frozenset(in_functions.union(filter(call_of, by_node))),
        in_bodies={owner.id: tuple(node.id for node in owner.nested()) for owner in owners},
        operators=tuple(
            Operator(op, len(works), _together(works)) for op, works in by_operator.items()
        ),
        notes={tally.node.id: tally.note for tally in tallies if tally.note},
        remarks=tuple(remarks),
        times=_times(profile, {owner.id for owner in owners}, groups),
        traffic=reduce(Traffic.plus, (tally.traffic for tally in tallies), Traffic()),
    )


def _places(node: int, calls: Sequence[int], groups: set[int]) -> list[int]:
    """List the ids that a node's cost counts for. A view gives each group members of its own."""
    if calls and calls[-1] in groups:
        return [*calls, node, member_id(calls[-1], node)]
    return [*calls, node]


def _times(profile: Sequence[NodeTime], owners: set[int], groups: set[int]) -> Times:
    """Add up a profile. A call, such as a fused group, gets the times of its nodes."""
    by_node: dict[int, float] = defaultdict(float)
    by_operator: dict[str, float] = defaultdict(float)
    for time in profile:
        if time.id in owners:
            continue  # the time of an If or a Loop is that of the nodes in it
        by_operator[time.op] += time.seconds
        for key in _places(time.id, time.calls, groups):
            by_node[key] += time.seconds
    return Times(dict(by_node), dict(by_operator))


def _together(works: Sequence[Work]) -> Work:
    if len(works) == 1:
        return works[0]
    return Work(
        weights=tuple({position for work in works for position in work.weights}),
        macs=sum(work.macs for work in works),
        activation_bytes=sum(work.activation_bytes for work in works),
        unknown=frozenset(metric for work in works for metric in work.unknown),
    )


def _remarks(tallies: Sequence[Tally]) -> list[str]:
    remarks = []
    if failed := next((tally for tally in tallies if tally.error), None):
        remarks.append(f"{failed.node} cannot run at these sizes: {plain_error(failed.error)}.")
    uncounted = [tally for tally in tallies if Metric.MACS in tally.work.unknown]
    foreign = [
        tally.node.op for tally in uncounted if not has_formula(tally.node) and not tally.work.macs
    ]
    if foreign:
        remarks.append(f"The multiply-accumulates of {_some(foreign)} are not counted.")
    sources = [str(tally.node) for tally in tallies if tally.starts_unknown and not tally.error]
    shapeless = sum(Metric.ACTIVATIONS in tally.work.unknown for tally in tallies)
    if sources and not failed:
        remarks.append(
            f"The shapes after {_some(sources)} are known only in a run, so the figures of "
            f"{plural(shapeless, 'node')} are incomplete."
        )
    elif shapeless:
        remarks.append(f"The figures of {plural(shapeless, 'node')} are incomplete.")
    remarks += [f"{tally.node}: {tally.note}" for tally in tallies if tally.is_guess][:_MOST_NAMED]
    return remarks


def _some(names: Iterable[str]) -> str:
    return listing(dict.fromkeys(names), _MOST_NAMED)
