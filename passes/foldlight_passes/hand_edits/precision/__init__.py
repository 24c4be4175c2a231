"""Lowers the precision of a model. Its inputs and outputs keep their types."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from foldlight_passes.data.hand_edits import FP16, INT8
from foldlight_passes.data.precision import PRECISIONS
from foldlight_passes.data.steps import HandEdit
from foldlight_passes.hand_edits.directory import Directory
from foldlight_passes.hand_edits.precision import float16, int8, unsafe_float16
from foldlight_passes.hand_edits.surgery import Surgery
from foldlight_passes.model.graph import Node
from foldlight_passes.shapes.analysis import Analysis
from foldlight_passes.support.errors import FoldlightError
from foldlight_passes.support.wording import format_bytes, plural


class Lowering(NamedTuple):
    """One way to lower the precision."""

    candidates: Callable[[Analysis], list[Node]]  # the nodes that it is about
    holdouts: Callable[[Analysis, Sequence[Node]], dict[Node, str]]  # with why each must stay
    convert: Callable[[Surgery, Collection[Node], Callable[[], None]], None]
    simulate: Callable[[Surgery, Collection[Node], Callable[[], None]], None]  # for the CPU


LOWERINGS = {
    FP16.name: Lowering(
        float16.candidates, unsafe_float16.holdouts, float16.convert, float16.simulate
    ),
    INT8.name: Lowering(int8.candidates, int8.holdouts, int8.convert, int8.convert),
}


def lower_precision(work: Surgery, step: HandEdit, poll: Callable[[], None]) -> str:
    """Convert all but the nodes that the step names, and those that the graph shows unsafe."""
    lowering = LOWERINGS[step.name]
    title = PRECISIONS[step.name].title
    directory = Directory(work.model)
    candidates = lowering.candidates(work.facts)
    holdouts = lowering.holdouts(work.facts, candidates)
    kept = {*holdouts, *map(directory.node, step.values)}
    nodes = [node for node in candidates if node not in kept]
    if not nodes:
        why = next((f" {node} stays: {reason}." for node, reason in holdouts.items()), "")
        if candidates and not why:
            why = " Each is kept in float32, by a measurement or by name."
        raise FoldlightError(f"No node of this model can be converted to {title}.{why}")
    before = work.model.constant_bytes
    lowering.convert(work, nodes, poll)
    sentence = f"Converted {plural(len(nodes), 'node')} to {title}, which loses accuracy."
    if staying := len(candidates) - len(nodes):
        sentence += f" {plural(staying, 'node stays', 'nodes stay')} in float32."
    sizes = f"{format_bytes(before)} → {format_bytes(work.model.constant_bytes)}"
    return f"{sentence} Weights: {sizes}."
