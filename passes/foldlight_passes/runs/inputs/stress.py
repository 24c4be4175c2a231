"""Stress cases: further inputs for a check, with chosen signs, magnitudes and defaults."""

from __future__ import annotations

import math
from collections.abc import Collection
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from foldlight_passes.model import schemas
from foldlight_passes.model.graph import Node
from foldlight_passes.model.tensor import Array
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.runs.inputs.uses import is_only_arithmetic, is_structural, uses_of

LARGEST = 8
_LARGEST_EXPONENT = 3
_EXPONENTIALS = schemas.names(
    "Cosh Elu Exp Gelu LogSoftmax Mish ReduceLogSumExp Sigmoid Sinh Softmax Softplus Tanh"
)
_MOST_ITERATIONS = 10_000
_MOST_DEFAULT_ELEMENTS = 1 << 20


class Signs(Enum):
    """How the signs of numbers, and the bits of masks, are laid out."""

    SAME = auto()
    ALTERNATING = auto()  # from element to element, and from input to input
    RANDOM = auto()


class Stress(NamedTuple):
    """One further set. Its twin has the same numbers with the opposite signs."""

    signs: Signs
    magnitudes: tuple[float, float]  # of floats
    is_flipped: bool

    def positives(self, shape: list[int], place: int, rng: np.random.Generator) -> Array:
        """Which elements are positive, or true, in the input at this place among the inputs."""
        count = math.prod(shape)
        if self.signs is Signs.SAME:
            bits = np.ones(count, bool)
        elif self.signs is Signs.ALTERNATING:
            bits = (np.arange(count) + place) % 2 == 0
        else:
            bits = rng.random(count) < 0.5
        return np.asarray(bits != self.is_flipped).reshape(shape)


STRESSES = tuple(
    Stress(signs, magnitudes, is_flipped)
    for signs, magnitudes in (
        (Signs.SAME, (1, 6)),
        (Signs.ALTERNATING, (6.5, LARGEST)),  # past the limit of a ReLU6
        (Signs.RANDOM, (0.25, 1)),
    )
    for is_flipped in (False, True)
)


class Hazards(NamedTuple):
    """What in a model calls for care with unusual numbers."""

    largest: int  # a right rewrite of an exponential may overflow sooner than the original
    has_softmax: bool  # it means nothing on a row that is masked throughout
    may_not_end: bool  # only its data stops a Loop


def hazards(facts: Facts) -> Hazards:
    nodes = list(facts.model.nodes())
    has_attention = any(node.op.endswith("Attention") for node in nodes)
    has_exponential = has_attention or any(node.op in _EXPONENTIALS for node in nodes)
    return Hazards(
        largest=_LARGEST_EXPONENT if has_exponential else LARGEST,
        has_softmax=has_attention or any(node.op.endswith("Softmax") for node in nodes),
        may_not_end=any(_is_while_loop(node, facts) for node in nodes),
    )


def _is_while_loop(node: Node, facts: Facts) -> bool:
    """Exporters leave the trip count out, or make it huge."""
    if node.kind != "Loop":
        return False
    count = node.input(0)
    return count is None or (facts.scalar(count) or 0) > _MOST_ITERATIONS


def other_defaults(names: Collection[str], facts: Facts, seed: int) -> dict[str, Array]:
    """Values near those of the named initializers, the smallest first, as far as that is cheap."""
    rng = np.random.default_rng(seed)
    inputs = facts.model.graph.inputs
    stored = {value: value.default for value in inputs if value.default and value.name in names}
    found = {}
    room = _MOST_DEFAULT_ELEMENTS
    for value, tensor in sorted(stored.items(), key=lambda entry: entry[1].nbytes):
        room -= math.prod(tensor.shape)
        uses = uses_of(value, facts)
        if room < 0 or not tensor.readable or is_structural(uses):
            continue
        old = tensor.array()
        if old.dtype == bool:
            new = np.logical_not(old)
        elif "float" in old.dtype.name:  # the sign stays, since it may be a variance
            shares = rng.uniform(0.5, 0.9, old.shape)
            new = np.where(old == 0, shares / 4, old * shares)
        elif old.dtype.kind in "iu" and is_only_arithmetic(value, uses, facts):
            new = np.where(old > 2, old - 1, old + 2)
        else:
            continue
        found[value.name] = np.asarray(new).astype(old.dtype)
    return found
