"""Reads a Pad, for the fusions in which a convolution or a pool pads by itself."""

from __future__ import annotations

from foldlight_passes.data.causes import Cause
from foldlight_passes.model.graph import Node
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.rule import Refusal
from foldlight_passes.shapes.arguments import padding
from foldlight_passes.shapes.fact import all_ints


def fill_of_pad(pad: Node, facts: Facts) -> float | None:
    """Give the one number that a Pad adds, or None if it is not known or there is none."""
    if pad.attr("mode") != "constant":
        return None
    return facts.scalar(pad.input(2)) if pad.input(2) else float(pad.attr("value", 0))


def own_pads(layer: Node) -> tuple[int, ...]:
    """Give the pads of a Conv or a pool that does not compute them. They may be left out."""
    return tuple(layer.attr("pads", ())) if layer.attr("auto_pad") == "NOTSET" else ()


def joined_pads(pad: Node, layer: Node, facts: Facts) -> list[int] | Refusal:
    """Add the amounts of a Pad to the pads of the Conv or the pool after it."""
    added = _spatial_pads(pad, facts)
    if added is None:
        reason = f"{pad} does not just add fixed amounts to the spatial axes"
        return Refusal(Cause.CONDITION, reason, [pad])
    if layer.attr("auto_pad") not in ("NOTSET", "VALID"):
        return Refusal(Cause.CONDITION, f"{layer} computes its pads from the size of its input")
    own = own_pads(layer) or [0] * len(added)
    return [first + second for first, second in zip(own, added, strict=True)]


def _spatial_pads(pad: Node, facts: Facts) -> tuple[int, ...] | None:
    """Write the amounts of a Pad as a Conv does: all beginnings, then all ends.

    The answer is None if a Conv cannot pad like that. It never crops, and it never pads the batch
    or the channels, which are the first two axes.
    """
    sides = padding(pad, facts.inputs(pad))
    if sides is None or sides[:2] != [(0, 0), (0, 0)]:
        return None
    beginnings = [beginning for beginning, _ in sides[2:]]
    ends = [end for _, end in sides[2:]]
    amounts = (*beginnings, *ends)
    if not amounts or not all_ints(amounts) or min(amounts) < 0:
        return None
    return amounts
