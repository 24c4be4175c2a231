"""The values to try for a model's flags: the control inputs that choose between its branches."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import product

from foldlight_passes.explain.control_inputs import is_control_input, likely_values, readers
from foldlight_passes.model.graph import Value
from foldlight_passes.model.tensor import BOOL
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.runs.inputs.given import Given

_MOST_COMBINATIONS = 16

Flags = dict[str, float]  # inputs that steer the model, with a value for each
Choices = dict[str, list[float]]  # the same inputs, with the values to try


def flag_choices(given: Given, facts: Facts, thorough: bool) -> Choices:
    """Find the flags that the user has not given, each with the values to try."""
    choices = {}
    for value in facts.model.graph.required_inputs:
        if value.name not in given.tensors and _is_flag(value, facts):
            numbers = likely_values(value, facts)
            if thorough and facts[value].dtype != BOOL:
                numbers.append(_none_of(numbers))
            choices[value.name] = numbers
    return choices


def flag_combinations(choices: Choices) -> list[Flags]:
    """List all combinations if they are few. Else change the flags together, then one by one."""
    columns = list(choices.values())
    if _count(choices) <= _MOST_COMBINATIONS:
        rows = list(product(*columns))
    else:
        longest = max(map(len, columns))
        rows = [tuple(each[turn % len(each)] for each in columns) for turn in range(longest)]
        first = rows[0]
        for index, numbers in enumerate(columns):
            rows += [(*first[:index], number, *first[index + 1 :]) for number in numbers[1:]]
        rows = list(dict.fromkeys(rows))[:_MOST_COMBINATIONS]
    return [dict(zip(choices, row, strict=True)) for row in rows]


def untried_combinations(choices: Choices) -> list[str]:
    """A sentence, if there are too many combinations to try."""
    tried = len(flag_combinations(choices))
    if tried == _count(choices):
        return []
    return [f"Only {tried} of the {_count(choices):,} combinations of its flags were tried."]


def _count(choices: Choices) -> int:
    return math.prod(map(len, choices.values()))


def _none_of(numbers: Sequence[float]) -> float:
    """A number that fails every test for these, and so reaches the last else branch."""
    half = min(numbers) // 2
    return half if half not in numbers else max(numbers) + 1


def _is_flag(value: Value, facts: Facts) -> bool:
    if not is_control_input(value, facts):
        return False
    return facts[value].dtype == BOOL or any(user.kind == "Equal" for user, _ in readers(value))
