"""Inference for If, Loop and Scan, from the facts of the values in their bodies."""

from __future__ import annotations

from collections.abc import Callable

from foldlight_passes.model.graph import Graph, Node, Value
from foldlight_passes.model.tensor import BOOL, INT64
from foldlight_passes.shapes.drafts import Draft, Result, common, either, type_only
from foldlight_passes.shapes.fact import Fact, Inputs
from foldlight_passes.shapes.type_protos import declared

FactOf = Callable[[Value | None], Fact]

# The inputs of a Loop and of its body start with a count and a condition, and the outputs of the
# body start with a condition. The values that are carried from one iteration to the next follow.
_CARRIED_INPUTS = 2
_CARRIED_OUTPUTS = 1


def returned(body: Graph, fact_of: FactOf) -> list[Fact]:
    return [fact_of(value) for value in body.outputs]


def results(node: Node, inputs: Inputs, fact_of: FactOf) -> list[Result]:
    """Infer the outputs of a node with bodies. The bodies must have been inferred already."""
    if node.kind == "If":
        return _if_results(node, inputs, fact_of)
    if node.kind == "Loop":
        return _loop_results(node, inputs, fact_of)
    if node.kind == "Scan":
        return [Draft(fact.dtype) for fact in returned(node.bodies[0], fact_of)]
    return []


def _if_results(node: Node, inputs: Inputs, fact_of: FactOf) -> list[Result]:
    then = returned(node.body("then_branch"), fact_of)
    otherwise = returned(node.body("else_branch"), fact_of)
    condition = inputs[0].ints
    if condition:
        return list(then if condition[0] else otherwise)
    return list(map(either, then, otherwise))


def _loop_results(node: Node, inputs: Inputs, fact_of: FactOf) -> list[Result]:
    body = node.bodies[0]
    in_any_iteration = [fact_of(value) for value in body.inputs[_CARRIED_INPUTS:]]
    carried: list[Result] = list(map(either, in_any_iteration, inputs[_CARRIED_INPUTS:]))
    scanned = returned(body, fact_of)[_CARRIED_OUTPUTS + len(in_any_iteration) :]
    # After zero iterations a scanned output has no shape but what the runtime guesses.
    return carried + [Draft(fact.dtype) for fact in scanned]


def is_well_formed_loop(node: Node, body: Graph) -> bool:
    """Whether it is a Loop whose body takes and returns every value that it carries."""
    carried = len(body.inputs) - _CARRIED_INPUTS
    return (
        node.kind == "Loop"
        and carried >= 0
        and len(node.inputs) == len(body.inputs)
        and len(body.outputs) >= _CARRIED_OUTPUTS + carried
    )


def first_iteration(loop: Node, body: Graph, fact_of: FactOf) -> list[Result]:
    """Return the types and shapes that the inputs of a Loop's body have at the start."""
    is_scalar = declared(body.inputs[0]).shape == []
    counter = Draft(INT64, [] if is_scalar else None)
    guess: list[Result] = [counter, Draft(BOOL)]
    for outer, inner in zip(
        loop.inputs[_CARRIED_INPUTS:], body.inputs[_CARRIED_INPUTS:], strict=True
    ):
        initial = fact_of(outer)
        stored = declared(inner)
        container = initial.container or stored.container
        guess.append(Draft(initial.dtype or stored.dtype, initial.shape, container=container))
    return guess


def weakened(guess: list[Result], body: Graph, fact_of: FactOf) -> list[Result]:
    """Drop the lengths that an iteration changes from a guess at the inputs of a Loop's body.

    `fact_of` knows the facts of the body under that guess.
    """
    weaker = guess[:_CARRIED_INPUTS]
    for before, output in zip(
        guess[_CARRIED_INPUTS:], body.outputs[_CARRIED_OUTPUTS:], strict=False
    ):
        shape = common(before.shape, fact_of(output).shape)
        weaker.append(Draft(before.dtype, shape, container=before.container))
    return weaker


def declared_types(body: Graph) -> list[Result]:
    """Return the stored types of a body's inputs, without their shapes, which nothing checks."""
    return [type_only(declared(value)) for value in body.inputs]
