"""The table of inference functions, by the kind of node."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from foldlight_passes.model.graph import Node
from foldlight_passes.model.schemas import MICROSOFT
from foldlight_passes.shapes.drafts import Result
from foldlight_passes.shapes.fact import Inputs

# It returns one result, or a list with one for each output, or None to leave the node to onnx.
# The list may be too short (the other outputs are then unknown) or too long.
Inference = Callable[[Node, Inputs], Result | list[Result] | None]

INFERENCES: dict[str, Inference] = {}


def infers(*kinds: str | Iterable[str]) -> Callable[[Inference], Inference]:
    """Register the decorated function for these kinds of node, or groups of kinds."""

    def register(function: Inference) -> Inference:
        for entry in kinds:
            group = [entry] if isinstance(entry, str) else entry
            for kind in group:
                INFERENCES[kind] = function
        return function

    return register


def runtime_ops(names: str) -> list[str]:
    """Return the kinds of these operators of onnxruntime's own. Spaces separate the names."""
    return [f"{MICROSOFT}::{op}" for op in names.split()]
