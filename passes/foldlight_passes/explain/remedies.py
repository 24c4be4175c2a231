"""The smallest sets of options that let a node fold. Each is tried before it is offered."""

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
from foldlight_passes.explain.control_inputs import likely_values
from foldlight_passes.explain.fold_forecast import FoldForecast, lineage
from foldlight_passes.explain.root_causes import Blame, Root, Tracer
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.rewrite.driver import Driver
from foldlight_passes.rules import FOLD, INLINE_IFS
from foldlight_passes.shapes.open_dims import open_dims, usual_length
from foldlight_passes.steps import pins
from foldlight_passes.steps.options import apply_option
from foldlight_passes.support.errors import Cancelled, FoldlightError
from foldlight_passes.support.wording import format_bytes, listing, plural, quote

_ROUNDS, _MAX_REMEDIES = 4, 4
_MOST_OPTIONS = 32  # in one remedy; each is tried for whether it is needed


class _Attempt(NamedTuple):
    works: bool
    nodes: int = 0
    growth: int = 0
    further: Sequence[list[SetOption]] = ()  # choices for each cause that is left


def _choices(root: Root, driver: Driver, tracer: Tracer) -> list[SetOption]:
    """List the steps of which any one might remove this root cause."""
    option = next((o for o in OPTIONS if o.cure and o.cure.cause == root.code), None)
    if option is None:
        return []
    if not option.value_form:
        return [option.set_to()]
    return [option.set_to(value) for value in _values_to_try(option, root, driver, tracer)]


def _values_to_try(option: Option, root: Root, driver: Driver, tracer: Tracer) -> list[str]:
    model = driver.model
    source = root.source
    if option is PIN:
        value, axis = open_dims(model.graph.inputs)[root.subject][0]
        return [f"{root.subject}={usual_length(root.subject, value, axis, 128)}"]
    if option is BIND and not root.is_data and isinstance(source, Value):
        values = likely_values(source, driver.facts())
        return [f"{root.subject}={str(value).lower()}" for value in values]
    if option is MAX_GROWTH and isinstance(source, Node) and source in tracer.plan.growths:
        needed = model.growth + tracer.plan.growths[source] + 1024
        if needed > 2**19:
            return [f"{math.ceil(needed / 2**20)}MiB"]
        return [f"{math.ceil(needed / 2**10)}KiB"]
    if option is UNPROTECT and source.id not in dict(model.options.held):
        return [root.subject]
    return []


def _try(node: Node, steps: Sequence[SetOption], driver: Driver) -> _Attempt:
    model = driver.model
    with driver.trial() as records:
        flaws = len(driver.analysis.current_errors())
        try:
            for step in steps:
                records.append(apply_option(model, step))
        except Cancelled:
            raise
        except FoldlightError:
            return _Attempt(False)
        records.extend(driver.run(FOLD))
        folded = not node.alive
        records.extend(driver.settle([INLINE_IFS, FOLD]))
        if any(n.graph is model.graph for n in driver.analysis.current_errors()) and not flaws:
            return _Attempt(False)  # the model no longer fits together at these sizes
        names = {value.name for value in node.results}
        heirs = [
            other
            for other in model.nodes()
            if node in lineage(other)
            or (
                other.kind == node.kind
                and other.origin
                and any(v.name in names for v in other.results)
            )
        ]
        if not heirs:  # a node that merely goes with a dead branch has not folded
            return _Attempt(folded or node.kind == "If", model.node_count, model.growth)
        tracer = Tracer(driver.facts())
        blame: Blame = tracer.of_node.get(heirs[0], {})
        if any(root.is_data for root in blame):
            return _Attempt(False)
        return _Attempt(False, further=[_choices(root, driver, tracer) for root in blame])


def _search(
    node: Node, steps: tuple[SetOption, ...], driver: Driver, rounds: int
) -> list[tuple[SetOption, ...]]:
    """Fixing one cause can uncover the next: quantized weights that are then too large, say."""
    attempt = _try(node, steps, driver)
    if attempt.works or not rounds:
        return [steps] * attempt.works
    found = []
    for extra in islice(product(*filter(None, attempt.further)), _MAX_REMEDIES):
        kept = [
            s for s in steps if s.name != MAX_GROWTH.name or all(e.name != s.name for e in extra)
        ]
        limits = [step for step in extra if step.name == MAX_GROWTH.name]
        if len(set(limits)) > 1:
            extra = (*(s for s in extra if s not in limits), MAX_GROWTH.set_to("none"))
        wider = tuple(sorted({*kept, *extra}))
        if wider != steps and len(wider) <= _MOST_OPTIONS:
            found += _search(node, wider, driver, rounds - 1)
    return found


def remedies(node: Node, forecast: FoldForecast, driver: Driver) -> list[Remedy]:
    roots = forecast.roots(node)
    if not roots or any(root.is_data for root in roots):
        return []
    found: dict[tuple[SetOption, ...], Remedy] = {}
    for steps in _search(node, (), driver, _ROUNDS)[:_MAX_REMEDIES]:
        for spare in steps if len(steps) > 1 else ():
            fewer = tuple(step for step in steps if step != spare)
            if fewer and _try(node, fewer, driver).works:
                steps = fewer
        # With no steps, it is another pass that the node waits for.
        if steps and not pins.fault_after(steps, driver):
            attempt = _try(node, steps, driver)
            folds, growth = forecast.nodes_left - attempt.nodes, attempt.growth - forecast.growth
            found[steps] = Remedy(_describe(steps, folds, growth), steps, folds)
    return sorted(found.values(), key=lambda remedy: len(remedy.steps))


def _describe(steps: Sequence[SetOption], folds: int, growth: int) -> str:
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
    if growth >= 1024 or not prices:
        prices.append(f"the file grows by {format_bytes(max(growth, 0))}")
    gain = plural(folds, "more node folds", "more nodes fold")
    sentence = f"{listing(actions, 8)}: {gain}; {listing(dict.fromkeys(prices), 8)}."
    return sentence[0].upper() + sentence[1:]
