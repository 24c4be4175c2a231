"""Finds the smallest sets of options that let a node fold. Each is tried before it is offered.

The search starts with no options. It folds, looks at the root causes that the node still has, adds
an option that cures each, and folds again. It takes several rounds, since curing one cause can
uncover the next: quantized weights that may now be folded may then be too large.

The search is made for one choice of lengths after another, until the model runs with what it finds.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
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
from foldlight_passes.data.steps import HandEdit, Request, SetOption
from foldlight_passes.data.view import Role
from foldlight_passes.explain.blame import Root, has_data
from foldlight_passes.explain.control_inputs import likely_values
from foldlight_passes.explain.fold_forecast import FoldForecast
from foldlight_passes.explain.lineage import lineage
from foldlight_passes.explain.pin_lengths import Lengths, Prover, candidates
from foldlight_passes.explain.root_causes import Tracer
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.model.model import Model
from foldlight_passes.rewrite.driver import Driver
from foldlight_passes.rewrite.record import Record
from foldlight_passes.rewrite.rule import Pass
from foldlight_passes.rules import FOLD, INLINE_IFS
from foldlight_passes.rules.fold_constants.plan import Plan
from foldlight_passes.steps import pins
from foldlight_passes.steps.options import apply_request
from foldlight_passes.support.errors import Cancelled, FoldlightError
from foldlight_passes.support.wording import capitalized, format_bytes, listing, plural, quote

_ROUNDS = 4
_MOST_REMEDIES = 4
_MOST_OPTIONS = 32  # in one remedy; each is tried for whether it is needed
_KIB = 2**10
_MIB = 2**20

Steps = tuple[Request, ...]
_Options = tuple[SetOption, ...]


class _Outcome(NamedTuple):
    """What a trial of some options showed."""

    folds: bool
    nodes: int = 0  # in the model afterwards
    growth: int = 0
    branch: str = ""  # what has become of an If
    cures: Sequence[list[SetOption]] = ()  # for each root cause that is left, the choices


_HOPELESS = _Outcome(folds=False)


def remedies(node: Node, forecast: FoldForecast, driver: Driver, prover: Prover) -> list[Remedy]:
    """List the remedies for a node, the shortest first. One that works on real data has none."""
    roots = forecast.roots(node)
    if not roots or has_data(roots):
        return []
    found: dict[Steps, Remedy] = {}
    for lengths in candidates(node, driver.facts(), prover):
        search = _Search(node, driver, lengths)
        for steps in search.solutions():
            if steps in found or (doubt := doubt_about(steps, driver, prover)) is None:
                continue
            outcome = search.trial(steps)
            folds = forecast.nodes_left - outcome.nodes
            gain = plural(folds, "more node folds", "more nodes fold")
            gain = f"{gain}, and {outcome.branch}" if outcome.branch else gain
            message = describe(steps, gain, outcome.growth - forecast.growth) + doubt
            found[steps] = Remedy(message, steps, folds)
        if found or not search.has_pinned:
            break
    return sorted(found.values(), key=lambda remedy: len(remedy.steps))


@contextmanager
def after_passes(
    steps: Steps, driver: Driver, passes: Sequence[Pass]
) -> Iterator[list[Record] | None]:
    """Set the options and run the passes, and undo it all when the block ends.

    It gives the rewrites of the passes, or None if the options are refused.
    """
    with driver.trial() as records:
        if not try_options(steps, driver, records):
            yield None
            return
        start = len(records)
        records.extend(driver.settle(passes))
        yield records[start:]


def doubt_about(steps: Steps, driver: Driver, prover: Prover) -> str | None:
    """Give None if the model would not load or run, and else a remark for the remedy, if any."""
    if pins.fault_after(steps, driver):
        return None
    if all(step.name not in (PIN.name, BIND.name) for step in steps):
        return ""
    if proof := prover.run_with([step for step in steps if isinstance(step, SetOption)]):
        return f" It then runs only with {' or '.join(proof.only_with)}." if proof.only_with else ""
    if prover.running_lengths() is None:
        return " This was not run: the model does not run here on any inputs that were tried."
    return None


class _Search:
    """The search for one node, with one choice of lengths."""

    def __init__(self, node: Node, driver: Driver, lengths: Lengths) -> None:
        self._node = node
        self._driver = driver
        self._lengths = lengths
        self.has_pinned = False  # so other lengths might do better

    def solutions(self) -> list[_Options]:
        """Leaves out the empty one: such a node waits for another pass, not for an option."""
        found = self._widened((), _ROUNDS)[:_MOST_REMEDIES]
        return [steps for steps in map(self._without_spare_steps, found) if steps]

    def _widened(self, steps: _Options, rounds: int) -> list[_Options]:
        outcome = self.trial(steps)
        if outcome.folds:
            return [steps]
        if rounds == 0:
            return []
        curable = [choices for choices in outcome.cures if choices]
        found = []
        for cures in islice(product(*curable), _MOST_REMEDIES):
            wider = _joined(steps, cures)
            if wider != steps and len(wider) <= _MOST_OPTIONS:
                found += self._widened(wider, rounds - 1)
        return found

    def _without_spare_steps(self, steps: _Options) -> _Options:
        needed = steps
        for spare in steps:
            fewer = tuple(step for step in needed if step != spare)
            if fewer and self.trial(fewer).folds:
                needed = fewer
        return needed

    def trial(self, steps: Steps) -> _Outcome:
        """Set the options, fold, see what has become of the node, and undo it all."""
        node = self._node
        driver = self._driver
        model = driver.model
        self.has_pinned |= any(step.name == PIN.name for step in steps)
        with driver.trial() as records:
            errors_before = bool(driver.analysis.current_errors())
            if not try_options(steps, driver, records):
                return _HOPELESS
            records.extend(driver.run(FOLD))
            has_folded = not node.alive
            records.extend(driver.settle([INLINE_IFS, FOLD]))
            if has_errors(driver) and not errors_before:  # it does not fit together at these sizes
                return _HOPELESS

            successor = _successor(node, model)
            if successor is None:
                # A node that merely went with a dead branch has not folded.
                folds = has_folded or node.kind == "If"
                return _Outcome(folds, model.node_count, model.growth, branch_kept(node, records))
            tracer = Tracer(driver.facts())
            roots = tracer.of_node.get(successor, {})
            if has_data(roots):
                return _HOPELESS
            cures = [cures_for(root, driver, tracer.plan, self._lengths) for root in roots]
            return _Outcome(folds=False, cures=cures)


def try_options(steps: Iterable[Request], driver: Driver, records: list[Record]) -> bool:
    """Apply options within a trial. Gives False if one is refused."""
    try:
        for step in steps:
            records.append(apply_request(driver, step))
    except Cancelled:
        raise
    except FoldlightError:
        return False
    return True


def has_errors(driver: Driver) -> bool:
    return any(node.graph is driver.model.graph for node in driver.analysis.current_errors())


def branch_kept(node: Node, records: Iterable[Record]) -> str:
    """Say what some steps have made of an If. For any other node it is empty."""
    if node.kind != "If":
        return ""
    for record in records:
        if record.step.name == "inline-if" and node in lineage(record.matched[-1]):
            taken = (mark.items[0] for mark in record.marks if mark.role is Role.TAKEN)
            slot = next(taken).graph.slot
            return f"the If keeps its {slot.removesuffix('_branch')} branch"
    return "the If is no longer needed"


def _joined(steps: _Options, cures: _Options) -> _Options:
    """Add the cures to the steps. There is only one growth limit, so a new one replaces the old."""
    joined = {*steps, *cures}
    new_limits = {step for step in cures if step.name == MAX_GROWTH.name}
    if new_limits:
        joined = {step for step in joined if step.name != MAX_GROWTH.name}
        joined.add(new_limits.pop() if len(new_limits) == 1 else MAX_GROWTH.set_to("none"))
    return tuple(sorted(joined))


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


def cures_for(root: Root, driver: Driver, plan: Plan, lengths: Lengths) -> list[SetOption]:
    """List the steps of which any one might remove this root cause."""
    steps: list[SetOption] = []
    for option in OPTIONS:
        if option.cure and option.cure.cause == root.code:
            steps += map(option.set_to, _values_to_try(option, root, driver, plan, lengths))
    return steps


def _values_to_try(
    option: Option, root: Root, driver: Driver, plan: Plan, lengths: Lengths
) -> list[str]:
    if not option.value_form:
        return [""]
    model = driver.model
    source = root.source
    if option is PIN:
        return [f"{root.subject}={lengths[root.subject]}"]
    if option is BIND and not root.is_data and isinstance(source, Value):
        values = likely_values(source, driver.facts())
        return [f"{root.subject}={str(value).lower()}" for value in values]
    if option is MAX_GROWTH and isinstance(source, Node) and source in plan.growths:
        needed = model.growth + plan.growths[source] + _KIB
        if needed > _MIB // 2:
            return [f"{math.ceil(needed / _MIB)}MiB"]
        return [f"{math.ceil(needed / _KIB)}KiB"]
    if option is UNPROTECT and source.id not in dict(model.options.held):
        return [root.subject]
    return []


def describe(steps: Steps, gain: str, growth: int = 0, then: str = "") -> str:
    """Write a remedy as one sentence: what to do, what it gains, and what it costs.

    `then` is an action that follows the options.
    """
    actions = []
    prices = []
    uses = Counter(step.name for step in steps)
    for step in steps:
        if isinstance(step, HandEdit):  # the one that is a remedy
            actions.append(f"raise the opset to {step.values[0]}")
            prices.append("a runtime must then know that opset")
            continue
        cure = find_option(step.name).cure
        assert cure is not None
        subject, value = subject_and_value(step)
        actions.append(cure.action.format(subject=quote(subject), value=value))
        if uses[step.name] > 1 and cure.shared_price:
            prices.append(cure.shared_price)
        elif cure.price:
            prices.append(cure.price.format(subject=quote(subject), value=value))
    if then:
        actions.append(then)
    if growth >= _KIB or not (prices or then):
        prices.append(f"the file grows by {format_bytes(max(growth, 0))}")
    outcome = "; ".join(filter(None, [gain, listing(dict.fromkeys(prices), 8)]))
    return capitalized(f"{listing(actions, 8)}: {outcome}.")
