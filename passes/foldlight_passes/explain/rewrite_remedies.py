"""Finds the options with which a rule would rewrite a node that can never fold.

The refusals around the node say which options are worth a trial: the target or a later opset for an
operator that is missing, frozen initializers for weights, and pins for lengths that are not known.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cache
from itertools import combinations
from typing import NamedTuple

from foldlight_passes.data.causes import Cause
from foldlight_passes.data.hand_edits import OPSET
from foldlight_passes.data.options import PIN, TARGET
from foldlight_passes.data.reports import Remedy
from foldlight_passes.explain.fold_forecast import FoldForecast
from foldlight_passes.explain.other_passes import removals, what_it_does
from foldlight_passes.explain.patterns import readers, sources
from foldlight_passes.explain.pin_lengths import Prover, candidates
from foldlight_passes.explain.remedies import (
    Steps,
    after_passes,
    cures_for,
    describe,
    doubt_about,
)
from foldlight_passes.model.graph import Node
from foldlight_passes.rewrite.driver import Driver
from foldlight_passes.rewrite.record import Record
from foldlight_passes.rewrite.rule import Pass, Refusal
from foldlight_passes.rules.fold_constants.plan import Plan
from foldlight_passes.support.wording import plural

RUNTIME_TARGET = TARGET.set_to("onnxruntime")
_OF_THE_TARGET = {Cause.TARGET, Cause.OPSET}
_OF_LENGTHS = {Cause.UNKNOWN_SHAPE, Cause.SYMBOLIC_DIM, Cause.MAY_BE_EMPTY, Cause.CONDITION}
_OF_WEIGHTS = {Cause.OVERRIDABLE_INITIALIZER, Cause.QUANTIZATION, Cause.TOO_LARGE}
_MOST_PINS_WEIGHED = 4
_MOST_TRIALS = 6


class _Outcome(NamedTuple):
    removal: Record | None  # the step that takes the node away
    nodes: int


def rewrite_remedies(
    node: Node,
    refusals: Collection[Refusal],
    forecast: FoldForecast,
    driver: Driver,
    passes: Sequence[Pass],
    prover: Prover,
) -> list[Remedy]:
    """`refusals` are those that the node meets."""

    @cache
    def trial(steps: Steps) -> _Outcome:
        with after_passes(steps, driver, passes) as records:
            if records is None:
                return _Outcome(None, 0)
            return _Outcome(dict(removals(records)).get(node), driver.model.node_count)

    def without_spare_pins(steps: Steps) -> Steps:
        pins = [step for step in steps if step.name == PIN.name]
        if len(pins) > _MOST_PINS_WEIGHED:
            return steps
        for pin in pins:
            fewer = tuple(step for step in steps if step != pin)
            if fewer and trial(fewer).removal:
                steps = fewer
        return steps

    def first_that_works(choices: Iterable[Steps]) -> list[Remedy]:
        for steps in choices:
            if trial(steps).removal is None:
                continue
            steps = without_spare_pins(steps)
            removal, nodes = trial(steps)
            doubt = doubt_about(steps, driver, prover)
            if removal and doubt is not None:
                saved = trial(()).nodes - nodes
                gain = what_it_does(removal)
                if saved > 0:
                    gain += f", and the passes leave {plural(saved, 'node')} fewer"
                return [Remedy(describe(steps, gain) + doubt, steps, max(saved, 0))]
        return []

    choices = list(_choices(node, {refusal.code for refusal in refusals}, forecast, driver, prover))
    remedies = first_that_works(_combined(choices))
    # A later opset keeps the model standard, so it is offered beside the target.
    opsets = sorted({refusal.opset for refusal in refusals} - {0})
    raised: list[Steps] = [(OPSET.of(str(opset)),) for opset in opsets]
    others = [steps for steps in choices if steps != (RUNTIME_TARGET,)]
    with_others = [first + second for first in raised for second in others]
    return remedies + first_that_works([*raised, *with_others][:_MOST_TRIALS])


def _combined(choices: list[Steps]) -> list[Steps]:
    """Each by itself, and then in pairs."""
    pairs = [first + second for first, second in combinations(choices, 2)]
    return [*choices, *pairs][:_MOST_TRIALS]


def _choices(
    node: Node, codes: Collection[Cause], forecast: FoldForecast, driver: Driver, prover: Prover
) -> Iterator[Steps]:
    around = (node, *sources(node), *readers(node))
    operands = (value for each in around for value in each.operands)
    roots = {root: None for value in operands for root in forecast.roots_of_value(value)}
    plan = driver.facts().shared(Plan)
    cures = (cures_for(root, driver, plan, {}) for root in roots if root.code in _OF_WEIGHTS)
    yield from dict.fromkeys((step,) for steps in cures for step in steps)
    wants_target = not _OF_THE_TARGET.isdisjoint(codes)
    if wants_target and driver.model.options.target != RUNTIME_TARGET.value:
        yield (RUNTIME_TARGET,)
    if wants_target or not _OF_LENGTHS.isdisjoint(codes):
        yield from all_pinned(driver, prover)


def all_pinned(driver: Driver, prover: Prover) -> Iterator[Steps]:
    """Pin every open dimension, to the first lengths that run. It gives one choice, or none."""
    for lengths in candidates(None, driver.facts(), prover):
        steps = tuple(PIN.set_to(f"{name}={length}") for name, length in lengths.items())
        if steps and doubt_about(steps, driver, prover) is not None:
            yield steps
            return
