"""The refusal of a rule that has found its nodes, but does not know enough about them."""

from __future__ import annotations

from foldlight_passes.data.causes import Cause
from foldlight_passes.model.graph import Value
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.rule import Refusal


def unknown_shape(facts: Facts, *values: Value) -> Refusal | None:
    """Refuse, and name the first of these values whose shape is not known, if there is one."""
    for value in values:
        if facts[value].shape is None:
            return Refusal(Cause.UNKNOWN_SHAPE, f"the shape of {value} is not known", [value])
    return None
