"""The lengths that are worth pinning a model's open dimensions to."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, Protocol, TypeVar

from foldlight_passes.data.steps import SetOption
from foldlight_passes.explain.dimension_names import dimension_names
from foldlight_passes.explain.patterns import nearest, sources
from foldlight_passes.model.graph import Node
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.shapes import dims
from foldlight_passes.shapes.dims import Atom, Dim
from foldlight_passes.shapes.open_dims import open_dims, usual_length

Lengths = Mapping[str, int]
T = TypeVar("T")

_USUAL_SEQUENCE = 128
_LONGEST_TRIED = 4096
_NODES_OF_A_CONDITION = 12
_MOST_EQUATIONS = 4
_MOST_SOLUTIONS = 2


class Proof(NamedTuple):
    """A run that worked."""

    only_with: tuple[str, ...] = ()  # such as "sr=8000", if it fails with other values of its flags


class Prover(Protocol):
    """Runs the present model, for remedies. `runs.proving` implements it."""

    def given_lengths(self) -> Lengths:
        """Give the lengths that the user's own inputs have."""

    def running_lengths(self) -> Lengths | None:
        """Give lengths at which the model runs, or None if none were found."""

    def run_with(self, steps: Sequence[SetOption]) -> Proof | None:
        """Run it at these pinned lengths, and with these bound inputs. None if that fails."""


def candidates(node: Node | None, facts: Facts, prover: Prover) -> Iterator[Lengths]:
    """Give a length for every open dimension, the most welcome choice first.

    They come from the user's inputs, from what the node's condition tests, from the shapes that the
    file declares, from custom, and from a run.
    """
    return distinct(_all_candidates(node, facts, prover))


def distinct(choices: Iterable[T]) -> Iterator[T]:
    """Skip repeats. It is lazy, since the later choices cost a run to find."""
    seen = []
    for choice in choices:
        if choice not in seen:
            seen.append(choice)
            yield choice


def _all_candidates(node: Node | None, facts: Facts, prover: Prover) -> Iterator[Lengths]:
    places = open_dims(facts.model.graph.inputs)
    usual = {name: usual_length(name, *places[name][0], _USUAL_SEQUENCE) for name in places}
    if not usual:
        yield {}
        return
    if given := prover.given_lengths():
        yield {**usual, **given}
    equations = [*(_tested(node, facts) if node else ()), *_declared(facts)]
    names = dimension_names(facts)
    for left, right in equations[:_MOST_EQUATIONS]:
        for solution in _solutions(left, right, names):
            yield {**usual, **solution}
    yield usual
    if running := prover.running_lengths():
        yield {**usual, **running}


def _tested(node: Node, facts: Facts) -> Iterator[tuple[Dim, Dim]]:
    """Find the comparisons of lengths behind an If's condition, such as `C == 1`."""
    condition = node.operand().producer if node.kind == "If" else None
    if condition is None:
        return
    for each in nearest(condition, sources, _NODES_OF_A_CONDITION):
        if each.kind == "Equal":
            left, right = (facts[value].elements or () for value in each.operands)
            yield from zip(left, right, strict=False)


def _declared(facts: Facts) -> Iterator[tuple[Dim, Dim]]:
    """An output that is declared with a fixed length tells what the exporter was given."""
    for value in facts.model.graph.outputs:
        declared = value.info.type.tensor_type.shape.dim if value.info else ()
        for length, dim in zip(facts[value].shape or (), declared, strict=False):
            if dim.dim_value > 0 and not isinstance(length, int):
                yield length, dim.dim_value


def _solutions(left: Dim, right: Dim, names: Mapping[Atom, str]) -> list[Lengths]:
    """Solve an equation in one open length. Of several solutions, round numbers come first."""
    unknowns = dims.leaves(left) | dims.leaves(right)
    if len(unknowns) != 1 or not unknowns <= names.keys():
        return []
    (atom,) = unknowns
    found = []
    for length in range(1, _LONGEST_TRIED + 1):
        known = {atom: length}
        if dims.evaluate(left, known) == dims.evaluate(right, known):
            found.append(length)
    found.sort(key=lambda length: -_largest_power_of_two_in(length))
    return [{names[atom]: length} for length in found[:_MOST_SOLUTIONS]]


def _largest_power_of_two_in(number: int) -> int:
    return number & -number
