"""The options that would remove the most from a model that the passes have finished with.

It comes at the end of every `optimize`, so it tries only what is cheap to spot, and no pin.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from foldlight_passes.data.causes import Cause
from foldlight_passes.data.options import BIND, FOLD_QUANTIZED, FREEZE_INITIALIZERS, MAX_GROWTH
from foldlight_passes.data.steps import SetOption
from foldlight_passes.explain.control_inputs import is_control_input, likely_values, readers
from foldlight_passes.explain.dimension_names import dimension_names
from foldlight_passes.explain.lifting import lift
from foldlight_passes.explain.pin_lengths import Prover
from foldlight_passes.explain.remedies import doubt_about
from foldlight_passes.model.graph import Node
from foldlight_passes.rewrite.driver import Driver
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.rule import Pass
from foldlight_passes.rules.fold_constants.plan import Plan
from foldlight_passes.shapes import dims
from foldlight_passes.support.wording import format_bytes, listing, plural, quote, shorten

_MOST_TRIED = 6
_MOST_NAMED = 3


def unlocking_options(driver: Driver, passes: Sequence[Pass], prover: Prover) -> list[str]:
    """Give a sentence for each option, the best first."""
    facts = driver.facts()
    gains: dict[str, int] = {}
    for step in list(_promising(facts))[:_MOST_TRIED]:
        lifted = lift((step,), driver, passes)
        if lifted and (saved := driver.model.node_count - lifted.nodes) > 0:
            if doubt_about((step,), driver, prover) is None:
                continue
            flags = shorten(" ".join(step.flags), 80)
            gains[f"{flags} would remove {plural(saved, 'more node')}."] = saved
    if growths := _too_large(facts):
        sentence = (
            f"--{MAX_GROWTH.name} none would fold at least {plural(len(growths), 'node')}, and add "
            f"about {format_bytes(sum(growths.values()))}."
        )
        gains[sentence] = len(growths)
    names, held = _held_by_lengths(facts)
    if held:
        sentence = (
            f"--pin for {listing(map(quote, names))} would fold at least {plural(held, 'node')}. "
            "`foldlight explain` finds lengths that run."
        )
        gains[sentence] = held
    return sorted(gains, key=lambda sentence: -gains[sentence])[:_MOST_NAMED]


def _promising(facts: Facts) -> Iterator[SetOption]:
    graph = facts.model.graph
    if any(value.default for value in graph.inputs):
        yield FREEZE_INITIALIZERS.set_to()
    for value in graph.required_inputs:
        steers = any(node.kind in ("If", "Equal", "Not") for node, _ in readers(value))
        if steers and is_control_input(value, facts):
            for number in likely_values(value, facts):
                yield BIND.set_to(f"{value.name}={str(number).lower()}")
    nodes = graph.walk()
    if any(node.kind == "DequantizeLinear" and node.operand().tensor for node in nodes):
        yield FOLD_QUANTIZED.set_to()


def _too_large(facts: Facts) -> dict[Node, int]:
    """Give the bytes that each such fold would add. A trial would take that much memory."""
    nodes = facts.model.graph.walk()
    if not any(all(value.tensor for value in node.operands) for node in nodes):
        return {}
    plan = facts.shared(Plan)
    refusals = {node: plan.obstacle(node) for node in plan.growths}
    return {
        node: plan.growths[node]
        for node, refusal in refusals.items()
        if refusal and refusal.code is Cause.TOO_LARGE
    }


def _held_by_lengths(facts: Facts) -> tuple[list[str], int]:
    """Count the nodes whose results follow from the open lengths alone, and name those."""
    names = dimension_names(facts)
    needed: set[str] = set()
    held = 0
    for node in facts.model.graph.walk():
        elements = facts[node.output].elements if len(node.results) == 1 else None
        atoms = {atom for element in elements or () for atom in dims.leaves(element)}
        if atoms and atoms <= names.keys() and not node.bodies:
            needed.update(names[atom] for atom in atoms)
            held += 1
    return sorted(needed), held
