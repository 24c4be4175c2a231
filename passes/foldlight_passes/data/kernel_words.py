"""The measurements of fused groups in words, for the window and the terminal."""

from __future__ import annotations

from collections.abc import Sequence

from foldlight_passes.data.kernels import KernelRun
from foldlight_passes.data.results import IDENTICAL, NOT_CHECKED, ROUNDING
from foldlight_passes.support.wording import format_bytes, format_seconds, plural

_CHECKS = {
    IDENTICAL: "Both forms give exactly onnxruntime's results.",
    ROUNDING: "Both forms give onnxruntime's results, within rounding.",
    NOT_CHECKED: "The results were not checked, since onnxruntime's own are not numbers.",
}


def check_sentence(run: KernelRun) -> str:
    """It is empty for wrong code, since the findings say that."""
    return _CHECKS.get(run.difference.verdict, "") if run.difference else ""


def _rate(bytes_a_second: float) -> str:
    return f"{bytes_a_second / 2**30:.1f} GiB/s"


def bandwidth_sentence(run: KernelRun) -> str:
    return (
        f"This machine's memory moves {_rate(run.bandwidth)} for one thread. "
        "A higher speed comes from a cache."
    )


def speed_rows(run: KernelRun) -> list[tuple[str, str, str, str]]:
    """Make a table of the three forms. The first row has the titles."""
    seconds = run.seconds
    assert seconds is not None
    rows = [("", "Time", "Moved", "Speed")]
    for title, form, time in (
        ("Separate loops", run.loops.separate, seconds.separate),
        ("Fused loop", run.loops.fused, seconds.fused),
    ):
        moved = form.bytes_moved
        rows.append((title, format_seconds(time), format_bytes(moved), _rate(moved / time)))
    if seconds.library:
        rows.append(("Library call, added to both", format_seconds(seconds.library), "", ""))
    rows.append(("onnxruntime", format_seconds(seconds.onnxruntime), "", ""))
    return rows


def total_sentence(runs: Sequence[KernelRun]) -> str:
    if not runs:
        return "The model has no fused groups."
    timed = [run.seconds for run in runs if run.seconds and not run.is_wrong]
    sentence = (
        f"{len(timed):,} of {plural(len(runs), 'group')} compiled and gave the right results."
    )
    if not timed:
        return sentence
    whole = sum(seconds.separate + seconds.library for seconds in timed)
    saved = sum(run.saved for run in runs)
    amount = format_seconds(saved) if saved else "nothing"
    calls = ", library calls included" if any(seconds.library for seconds in timed) else ""
    return f"{sentence} Fusion saves {amount} of their {format_seconds(whole)}{calls}."
