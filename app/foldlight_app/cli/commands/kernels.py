"""`foldlight kernels`: compiles and times the fused groups of a model, or shows one of them."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Sequence
from typing import Any

from foldlight_app.cli.opening import opened, pass_names
from foldlight_app.cli.running import input_spec
from foldlight_app.cli.terminal import say, say_json, table
from foldlight_passes.data.kernel_words import (
    bandwidth_sentence,
    check_sentence,
    speed_rows,
    total_sentence,
)
from foldlight_passes.data.kernels import INSTALL_NUMBA, KernelRun
from foldlight_passes.support.wording import format_bytes, format_seconds, shorten


def main(arguments: Namespace) -> int:
    inputs = input_spec(arguments)
    with opened(arguments) as workspace:
        workspace.optimize(pass_names(arguments))
        workspace.run_pass("fuse-groups")
        lab = workspace.kernels
        if arguments.group is None:
            runs = lab.measure_all(inputs)
        else:
            loops = lab.loops(arguments.group, inputs)
            runs = [lab.measure(arguments.group, inputs) if loops.has_numba else KernelRun(loops)]
    if arguments.json:
        say_json({"groups": [_as_json(run) for run in runs]})
    elif arguments.group is None:
        say(*_table_lines(runs))
    else:
        say(*_group_lines(runs[0]))
    return 1 if any(run.is_wrong for run in runs) else 0


def _as_json(run: KernelRun) -> dict[str, Any]:
    loops = run.loops
    return {
        "group": loops.name,
        "operators": loops.operators,
        "obstacle": loops.obstacle or None,
        "code": {"separate": loops.separate.source, "fused": loops.fused.source},
        "bytes": {"separate": loops.separate.bytes_moved, "fused": loops.fused.bytes_moved},
        "seconds": run.seconds._asdict() if run.seconds else None,
        "verdict": run.difference.verdict if run.difference else None,
        "findings": run.findings,
        "bandwidth": run.bandwidth or None,
        "gains": [gain._asdict() for gain in run.gains],
    }


def _table_lines(runs: Sequence[KernelRun]) -> list[str]:
    rows: list[Sequence[str]] = [("Group", "Operators", "Separate", "Fused", "Saved")]
    remarks = []
    for run in runs:
        times = ["", "", ""]
        if run.seconds and not run.is_wrong:
            times = [format_seconds(each) for each in (run.seconds.separate, run.seconds.fused)]
            times.append(format_seconds(run.saved) if run.saved else "nothing")
        else:
            remarks.append(f"{run.loops.name}: {run.loops.obstacle or ' '.join(run.findings)}")
        rows.append((run.loops.name, shorten(run.loops.operators, 36), *times))
    if not runs:
        return [total_sentence(runs)]
    return [*table(rows, text_columns=2), "", *remarks, total_sentence(runs)]


def _group_lines(run: KernelRun) -> list[str]:
    loops = run.loops
    if loops.obstacle:
        return [loops.obstacle]
    lines = [loops.separate.source, loops.fused.source]
    if run.seconds is None:
        moved = [format_bytes(form.bytes_moved) for form in (loops.separate, loops.fused)]
        return [*lines, f"Bytes moved: {' → '.join(moved)}. To run the loops: {INSTALL_NUMBA}"]
    lines += [*run.findings, check_sentence(run), "", *table(speed_rows(run))]
    if run.gains:
        gains = [(format_bytes(each.tensor_bytes), f"{each.gain:.1f}×") for each in run.gains]
        lines += [bandwidth_sentence(run), "", *table([("Tensor", "Gain"), *gains], text_columns=0)]
    return lines
