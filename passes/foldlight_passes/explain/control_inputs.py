"""Tells the inputs that steer a model, such as a flag or a sample rate, from its real data."""

from __future__ import annotations

import math
from typing import NamedTuple

from foldlight_passes.model import schemas
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.model.tensor import BOOL, FLOATS
from foldlight_passes.rewrite.facts import Facts

CARRIERS = schemas.RESHAPING | {"Cast", "Identity"}


def readers(value: Value) -> list[tuple[Node, Value]]:
    """The nodes that use it, looking through casts and reshapes, each with the value it reads."""
    found, waiting = [], [value]
    while waiting:
        current = waiting.pop()
        for user in current.users():
            if user.kind in CARRIERS and user.input(0) is current:
                waiting += user.results
            else:
                found.append((user, current))
    return found


def _count(value: Value, facts: Facts) -> float:
    shape = facts[value].static_shape
    return math.inf if shape is None else math.prod(shape)


class _Census(NamedTuple):
    """Of the inputs that a caller must give."""

    number: int
    most_elements: float
    has_floats: bool


def _census(facts: Facts) -> _Census:
    inputs = [value for value in facts.model.graph.inputs if not value.default]
    return _Census(
        number=len(inputs),
        most_elements=max((_count(value, facts) for value in inputs), default=0),
        has_floats=any(facts[value].dtype in FLOATS for value in inputs),
    )


def is_setting(value: Value, facts: Facts) -> bool:
    """A single flag or number, beside some other input that is the data."""
    fact = facts[value]
    if _count(value, facts) != 1 or (fact.rank or 0) > 1:
        return False
    inputs = facts.shared(_census)
    if fact.dtype == BOOL:
        has_others = inputs.number > (0 if value.default else 1)
        return has_others or any(user.kind == "If" for user, _ in readers(value))
    if any(user.kind == "Gather" and user.input(1) is read for user, read in readers(value)):
        return False  # a token
    if fact.dtype in FLOATS:
        return inputs.most_elements > 4
    return inputs.most_elements > 1 or inputs.has_floats


def likely_values(value: Value, facts: Facts) -> list[float]:
    """For a setting: both truths, or the numbers that the model compares it with, or 1."""
    if facts[value].dtype == BOOL:
        return [True, False]
    tests = [user for user, _ in readers(value) if user.kind == "Equal"]
    numbers = (facts.scalar(operand) for test in tests for operand in test.operands)
    return list(dict.fromkeys(number for number in numbers if number is not None)) or [1]
