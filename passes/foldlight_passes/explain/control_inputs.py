"""Tells the inputs that steer a model, such as a flag or a sample rate, from its real data.

Why may suggest binding a control input to a constant. It never suggests that for data.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from foldlight_passes.model import schemas
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.model.tensor import BOOL, FLOATS
from foldlight_passes.rewrite.facts import Facts

# Operators that pass on the elements of their first input, in another shape or type at most.
CARRIERS = schemas.RESHAPING | {"Cast", "Identity"}

# A model whose inputs are all this small works on single numbers, so a float among them is data.
_FEW_ELEMENTS = 4


class Reader(NamedTuple):
    """A node that uses the elements of some value."""

    node: Node
    operand: Value  # its input that holds them: the value itself, or a cast or reshape of it


def readers(value: Value) -> list[Reader]:
    """List the nodes that use a value's elements, looking through casts and reshapes."""
    found = []
    waiting = [value]
    while waiting:
        current = waiting.pop()
        for user in current.users():
            if user.kind in CARRIERS and user.input(0) is current:
                waiting += user.results
            else:
                found.append(Reader(user, current))
    return found


def is_control_input(value: Value, facts: Facts) -> bool:
    """Whether an input is a single flag or number, beside some other input that is the data."""
    fact = facts[value]
    if _element_count(value, facts) != 1 or fact.rank not in (0, 1):
        return False
    required = facts.shared(_survey_required_inputs)
    if fact.dtype == BOOL:
        other_inputs = required.number if value.default else required.number - 1
        return other_inputs > 0 or any(reader.node.kind == "If" for reader in readers(value))
    if _is_token(value):
        return False
    if fact.dtype in FLOATS:
        return required.most_elements > _FEW_ELEMENTS
    return required.most_elements > 1 or required.has_floats


def likely_values(value: Value, facts: Facts) -> list[float]:
    """List values for a control input: both truths, the numbers it is compared with, or else 1."""
    if facts[value].dtype == BOOL:
        return [True, False]
    compared = []
    for reader in readers(value):
        if reader.node.kind == "Equal":
            compared += [facts.scalar(operand) for operand in reader.node.operands]
    numbers = [number for number in dict.fromkeys(compared) if number is not None]
    return numbers or [1]


class _RequiredInputs(NamedTuple):
    """A summary of the inputs that a caller must give."""

    number: int
    most_elements: float
    has_floats: bool


def _survey_required_inputs(facts: Facts) -> _RequiredInputs:
    inputs = facts.model.graph.required_inputs
    return _RequiredInputs(
        number=len(inputs),
        most_elements=max((_element_count(value, facts) for value in inputs), default=0),
        has_floats=any(facts[value].dtype in FLOATS for value in inputs),
    )


def _element_count(value: Value, facts: Facts) -> float:
    shape = facts[value].static_shape
    return math.inf if shape is None else math.prod(shape)


def _is_token(value: Value) -> bool:
    """Whether it picks a row of a table, as a token picks its embedding."""
    return any(node.kind == "Gather" and node.input(1) is read for node, read in readers(value))
