"""Finds the smallest sets of options that let a node fold. Each is tried before it is offered.

The search starts with no options. It folds, looks at the root causes that the node still has, adds
an option that cures each, and folds again. It takes several rounds, since curing one cause can
uncover the next: quantized weights that may now be folded may then be too large.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from itertools import islice, product
from typing import NamedTuple

from foldlight_passes.data.options import (
    BIND,
    MAX_GROWTH,
    OPTIONS,
    PIN,
    UNPROTECT,
    Option,
    find_option,
    subject_and_value,
)
from foldlight_passes.data.reports import Remedy
from foldlight_passes.data.steps import SetOption
from foldlight_passes.explain.blame import Root, has_data
from foldlight_passes.explain.control_inputs import likely_values
from foldlight_passes.explain.fold_forecast import FoldForecast
from foldlight_passes.explain.lineage import lineage
from foldlight_passes.explain.root_causes import Tracer
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.model.model import Model
from foldlight_passes.rewrite.driver import Driver
from foldlight_passes.rules import FOLD, INLINE_IFS
from foldlight_passes.shapes.open_dims import open_dims, usual_length
from foldlight_passes.steps import pins
from foldlight_passes.steps.options import apply_option
from foldlight_passes.support.errors import Cancelled, FoldlightError
from foldlight_passes.support.wording import capitalized, format_bytes, listing, plural, quote

_ROUNDS = 4
_MOST_REMEDIES = 4
_MOST_OPTIONS = 32  # in one remedy; each is tried for whether it is needed
_KIB = 2**10
_MIB = 2**20

Steps = tuple[SetOption, ...]


class _Outcome(NamedTuple):
    """What a trial of some options showed."""

    folds: bool
    nodes: int = 0  # in the model afterwards
    growth: int = 0
    cures: Sequence[list[SetOption]] = ()  # for each root cause that is left, the choices


_HOPELESS = _Outcome(folds=False)


def remedies(node: Node, forecast: FoldForecast, driver: Driver) -> list[Remedy]:
    """List the remedies for a node, the shortest first. One that works on real data has none."""
    roots = forecast.roots(node)
    if not roots or has_data(roots):
        return []
    found: dict[Steps, Remedy] = {}
    for candidate in _search(node, (), driver, _ROUNDS)[:_MOST_REMEDIES]:
        steps = _without_spare_steps(node, candidate, driver)
        if not steps:  # the node waits for another pass, not for an option
            continue
        if pins.fault_after(steps, driver):
            continue
        outcome = _try(node, steps, driver)
        folds = forecast.nodes_left - outcome.nodes
        growth = outcome.growth - forecast.growth
        found[steps] = Remedy(_describe(steps, folds, growth), steps, folds)
    return sorted(found.values(), key=lambda remedy: len(remedy.steps))


def _search(node: Node, steps: Steps, driver: Driver, rounds: int) -> list[Steps]:
    outcome = _try(node, steps, driver)
    if outcome.folds:
        return [steps]
    if rounds == 0:
        return []
    curable = [choices for choices in outcome.cures if choices]
    found = []
    for cures in islice(product(*curable), _MOST_REMEDIES):
        wider = _joined(steps, cures)
        if wider != steps and len(wider) <= _MOST_OPTIONS:
            found += _search(node, wider, driver, rounds - 1)
    return found


def _joined(steps: Steps, cures: Steps) -> Steps:
    """Add the cures to the steps. There is only one growth limit, so a new one replaces the old."""
    joined = {*steps, *cures}
    new_limits = {step for step in cures if step.name == MAX_GROWTH.name}
    if new_limits:
        joined = {step for step in joined if step.name != MAX_GROWTH.name}
        joined.add(new_limits.pop() if len(new_limits) == 1 else MAX_GROWTH.set_to("none"))
    return tuple(sorted(joined))


def _without_spare_steps(node: Node, steps: Steps, driver: Driver) -> Steps:
    needed = steps
    for spare in steps:
        fewer = tuple(step for step in needed if step != spare)
        if fewer and _try(node, fewer, driver).folds:
            needed = fewer
    return needed


def _try(node: Node, steps: Steps, driver: Driver) -> _Outcome:
    """Set the options, fold, see what has become of the node, and undo it all."""
    model = driver.model
    with driver.trial() as records:
        had_errors = bool(driver.analysis.current_errors())
        try:
            for step in steps:
                records.append(apply_option(model, step))
        except Cancelled:
            raise
        except FoldlightError:
            return _HOPELESS
        records.extend(driver.run(FOLD))
        has_folded = not node.alive
        records.extend(driver.settle([INLINE_IFS, FOLD]))
        has_errors = any(bad.graph is model.graph for bad in driver.analysis.current_errors())
        if has_errors and not had_errors:  # the model no longer fits together at these sizes
            return _HOPELESS

        successor = _successor(node, model)
        if successor is None:
            # A node that merely went with a dead branch has not folded.
            return _Outcome(has_folded or node.kind == "If", model.node_count, model.growth)
        tracer = Tracer(driver.facts())
        roots = tracer.of_node.get(successor, {})
        if has_data(roots):
            return _HOPELESS
        return _Outcome(folds=False, cures=[_cures(root, driver, tracer) for root in roots])


def _successor(node: Node, model: Model) -> Node | None:
    """Find the node itself, a copy of it, or a node of its kind that a rewrite put in its place."""
    names = {value.name for value in node.results}
    for other in model.nodes():
        if node in lineage(other):
            return other
        is_remade = other.origin is not None and other.kind == node.kind
        if is_remade and any(value.name in names for value in other.results):
            return other
    return None


def _cures(root: Root, driver: Driver, tracer: Tracer) -> list[SetOption]:
    """List the steps of which any one might remove this root cause."""
    steps: list[SetOption] = []
    for option in OPTIONS:
        if option.cure and option.cure.cause == root.code:
            steps += map(option.set_to, _values_to_try(option, root, driver, tracer))
    return steps


def _values_to_try(option: Option, root: Root, driver: Driver, tracer: Tracer) -> list[str]:
    if not option.value_form:
        return [""]
    model = driver.model
    source = root.source
    if option is PIN:
        value, axis = open_dims(model.graph.inputs)[root.subject][0]
        return [f"{root.subject}={usual_length(root.subject, value, axis, 128)}"]
    if option is BIND and not root.is_data and isinstance(source, Value):
        values = likely_values(source, driver.facts())
        return [f"{root.subject}={str(value).lower()}" for value in values]
    if option is MAX_GROWTH and isinstance(source, Node) and source in tracer.plan.growths:
        needed = model.growth + tracer.plan.growths[source] + _KIB
        if needed > _MIB // 2:
            return [f"{math.ceil(needed / _MIB)}MiB"]
        return [f"{math.ceil(needed / _KIB)}KiB"]
    if option is UNPROTECT and source.id not in dict(model.options.held):
        return [root.subject]
    return []


def _describe(steps: Steps, folds: int, growth: int) -> str:
    """Write a remedy as one sentence: what to do, what it gains, and what it costs."""
    actions = []
    prices = []
    uses = Counter(step.name for step in steps)
    for step in steps:
        cure = find_option(step.name).cure
        assert cure is not None
        subject, value = subject_and_value(step)
        actions.append(cure.action.format(subject=quote(subject), value=value))
        if uses[step.name] > 1 and cure.shared_price:
            prices.append(cure.shared_price)
        elif cure.price:
            prices.append(cure.price.format(subject=quote(subject), value=value))
    if growth >= _KIB or not prices:
        prices.append(f"the file grows by {format_bytes(max(growth, 0))}")
    gain = plural(folds, "more node folds", "more nodes fold")
    return capitalized(f"{listing(actions, 8)}: {gain}; {listing(dict.fromkeys(prices), 8)}.")
