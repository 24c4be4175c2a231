"""Sentences on whether fusing a group pays, and on what in its code explains that."""

from __future__ import annotations

import re

from foldlight_passes.cost.traffic import VIEWS
from foldlight_passes.data.kernels import CLEAR_GAIN, Seconds
from foldlight_passes.data.results import Difference
from foldlight_passes.kernels.code import Function
from foldlight_passes.kernels.plan import Plan
from foldlight_passes.rules.fuse_groups.kinds import Kind, kind_of
from foldlight_passes.runs.compare import by_how_much
from foldlight_passes.support.wording import format_bytes, format_seconds, listing

_LIBRARY_SHARE = 0.8
_SLOW_FUNCTION = re.compile(r"\b(erf|exp|expm1|log|logaddexp|(arc)?(sin|cos|tan)h?|fmod)\(| \*\* ")


def library_remark(plan: Plan) -> str:
    if plan.anchor is None:
        return ""
    size = format_bytes(plan.anchor.results[0].nbytes)
    return (
        f"{plan.anchor.op} stays a library call, so both forms read its result ({size}) from "
        "memory. A compiler that writes that loop too would save this as well."
    )


def mismatch(plan: Plan, difference: Difference) -> list[str]:
    """Say how the code's results differ from onnxruntime's."""
    sentences = [f"The code differs from onnxruntime{by_how_much(difference)}."]
    op = plan.steps[-1].op
    if op in ("ReduceMax", "ReduceMin") and difference.nans[0] != difference.nans[1]:
        sentences.append(f"In the code any NaN makes {op} NaN, while onnxruntime skips some.")
    return sentences


def findings(plan: Plan, separate: Function, fused: Function, seconds: Seconds) -> list[str]:
    """The first sentence says whether fusion pays."""
    sentences = _against_separate(plan, separate, fused, seconds)
    whole = seconds.library + seconds.fused
    if plan.anchor and seconds.library > _LIBRARY_SHARE * whole:
        share = seconds.library / whole
        sentences.append(f"{plan.anchor.op} takes {share:.0%} of the group's time, fused or not.")
    if whole > CLEAR_GAIN * seconds.onnxruntime:
        lead = whole / seconds.onnxruntime
        sentences.append(f"onnxruntime is {lead:.1f}× faster than the fused code.")
        if slowness := _slow_work(plan, fused):
            sentences.append(slowness)
    return list(dict.fromkeys(sentences))


def _against_separate(
    plan: Plan, separate: Function, fused: Function, seconds: Seconds
) -> list[str]:
    if separate.form.nests <= fused.form.nests:
        return ["Fusion does not pay here.", _why_no_fewer_loops(plan)]
    if seconds.is_too_short:
        reason = "The tensors are so small that the time is mostly that of calling a function."
        return ["Fusion saves too little to measure here.", reason]
    before = format_bytes(separate.form.bytes_moved)
    after = format_bytes(fused.form.bytes_moved)
    if seconds.gain >= CLEAR_GAIN:
        return [
            f"Fusion pays: the fused loop is {seconds.gain:.1f}× faster, which saves "
            f"{format_seconds(seconds.saved)}.",
            f"It moves {after} in place of {before}.",
        ]
    verdict = "Fusion does not pay here."
    if seconds.gain < 1 / CLEAR_GAIN:
        verdict = f"Fusion does not pay here: the fused loop is {1 / seconds.gain:.1f}× slower."
    reasons = [_repetition(fused), _slow_work(plan, fused)]
    if separate.form.bytes_moved < CLEAR_GAIN * fused.form.bytes_moved:
        reasons.append("It moves nearly as many bytes as the separate loops.")
    fallback = "It moves fewer bytes, so at this size memory is not what limits these loops."
    return [verdict, *([reason for reason in reasons if reason] or [fallback])]


def _why_no_fewer_loops(plan: Plan) -> str:
    views = [step.op for step in plan.steps if step.op in VIEWS]
    if views:
        names = listing(dict.fromkeys(views))
        return f"There is no loop to save, since {names} can do without one."
    if plan.anchor:
        return f"Only one loop follows {plan.anchor.op}, so the two forms are the same."
    return "There is no loop to save."


def _repetition(fused: Function) -> str:
    if not fused.repeated:
        return ""
    ops = listing(dict.fromkeys(step.op for step in fused.repeated))
    return f"The fused loop computes {ops} anew wherever the result is read."


def _slow_work(plan: Plan, fused: Function) -> str:
    """Name what keeps a compiler from working on several elements with one instruction."""
    slow = {line.node for line in fused.form.lines if _SLOW_FUNCTION.search(line.text)}
    if ops := [step.op for step in plan.steps if step.id in slow]:
        return (
            f"The code computes {listing(dict.fromkeys(ops))} one element at a time, which takes "
            "longer than moving that element."
        )
    last = plan.steps[-1]
    if kind_of(last.node) is Kind.REDUCTION:
        return f"In the code of {last.op}, each element waits for the one before it."
    if any(kind_of(step.node) is Kind.INJECTIVE for step in plan.steps):
        return "The code works out an index for each element, where a copy could move whole rows."
    return ""
