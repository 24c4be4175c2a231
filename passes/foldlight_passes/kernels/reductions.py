"""How each reduction starts, takes in one element, and ends."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from foldlight_passes.kernels.formulas import literal
from foldlight_passes.kernels.plan import FLOATS, Buffer, Obstacle, Step


class Reduction(NamedTuple):
    """Templates for the lines of a reduction. A sum of floats is kept in float64."""

    start: str
    update: str
    end: str = "{total}"


_REDUCTIONS = {
    "ReduceL1": Reduction("{total} = {zero}", "{total} += abs({x})"),
    "ReduceL2": Reduction("{total} = {zero}", "{total} += {x} * {x}", "sqrt({total})"),
    "ReduceLogSum": Reduction("{total} = {zero}", "{total} += {x}", "log({total})"),
    "ReduceLogSumExp": Reduction("{total} = -inf", "{total} = logaddexp({total}, {x})"),
    "ReduceMax": Reduction("{total} = {lowest}", "{total} = maximum({total}, {x})"),
    "ReduceMean": Reduction("{total} = {zero}", "{total} += {x}", "{total} / {count}"),
    "ReduceMin": Reduction("{total} = {highest}", "{total} = minimum({total}, {x})"),
    "ReduceProd": Reduction("{total} = {zero} + 1", "{total} *= {x}"),
    "ReduceSum": Reduction("{total} = {zero}", "{total} += {x}"),
    "ReduceSumSquare": Reduction("{total} = {zero}", "{total} += {x} * {x}"),
    "ArgMax": Reduction(
        "{total}, {place} = {lowest}, 0",
        "if {x} >{or_equal} {total}: {total}, {place} = {x}, {index}",
        "{place}",
    ),
    "ArgMin": Reduction(
        "{total}, {place} = {highest}, 0",
        "if {x} <{or_equal} {total}: {total}, {place} = {x}, {index}",
        "{place}",
    ),
}


def reduction_of(step: Step) -> Reduction:
    if step.operands[0].dtype == "bool":
        raise Obstacle(f"Foldlight has no loop for {step.op} on bool.")
    return _REDUCTIONS[step.op]


def reduced_axes(step: Step) -> list[int]:
    rank = len(step.operands[0].shape)
    axes = (step.node.attr("axis"),) if step.op.startswith("Arg") else step.ints("axes", 1)
    if axes:
        return sorted({axis % rank for axis in axes})
    return [] if step.node.attr("noop_with_empty_axes") else list(range(rank))


def starting_numbers(data: Buffer) -> dict[str, str]:
    if data.dtype in FLOATS:
        return {"zero": "0.0", "lowest": f"{data.dtype}(-inf)", "highest": f"{data.dtype}(inf)"}
    limits = np.iinfo(data.dtype)
    return {
        "zero": "0",
        "lowest": literal(limits.min, data.dtype),
        "highest": literal(limits.max, data.dtype),
    }
