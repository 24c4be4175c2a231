"""foldlight optimize"""

from __future__ import annotations

from argparse import Namespace
from collections import Counter
from pathlib import Path
from typing import Any

from foldlight_app.commands.common import (
    comparison_json,
    input_spec,
    opened,
    pass_names,
    say,
    say_json,
    table,
)
from foldlight_passes import FoldlightError, Workspace
from foldlight_passes.inspection import operator_counts
from foldlight_passes.runtime.results import DIFFERENT, RunOptions
from foldlight_passes.text import format_bytes, plural, shorten


def _census(workspace: Workspace, size: int) -> dict[str, Any]:
    operators = operator_counts(workspace.model)
    return {"nodes": operators.total(), "bytes": size, "operators": dict(operators)}


def _written(path: Path, external: bool) -> int:
    data = path.with_name(f"{path.name}.data")
    return path.stat().st_size + (data.stat().st_size if external and data.exists() else 0)


def main(arguments: Namespace) -> int:
    passes, inputs, output = pass_names(arguments), input_spec(arguments), arguments.output
    if passes == []:
        raise FoldlightError("--passes names no pass.")
    if arguments.split_folder and arguments.check:
        raise FoldlightError("--check compares one model with another; --split-folder writes two.")
    if arguments.split_folder and (arguments.record or arguments.replay):
        raise FoldlightError("--split-folder has no history to record or replay.")
    if arguments.record and arguments.record.resolve() in (
        output.resolve(),
        arguments.model.resolve(),
    ):
        raise FoldlightError("--record needs a file of its own, such as steps.foldlight.")
    if not output.absolute().parent.is_dir():
        raise FoldlightError(f"Cannot write {output}: the folder {output.parent} does not exist.")
    comparison = None
    with opened(arguments) as workspace:
        files = [arguments.model, *workspace.data_files]
        with workspace.visiting(0):
            before = _census(
                workspace, sum(path.stat().st_size for path in files if path.is_file())
            )
        if arguments.split_folder:
            workspace.split_folder(output, arguments.split_folder, passes, arguments.parameter)
            with Workspace(output) as result:
                after = _census(result, _written(output, bool(result.data_files)))
        else:
            if passes or not arguments.replay:
                workspace.optimize(passes)
            if arguments.record:
                workspace.save_history(arguments.record)
            if arguments.check:
                comparison = workspace.check(inputs, RunOptions(arguments.device))
            workspace.save(output, arguments.strip_origins)
            after = _census(workspace, _written(output, workspace.saves_externally))
        rules = Counter(r.recipe["rule"] for r in workspace.history.applied if "rule" in r.recipe)
    if arguments.json:
        check = comparison and comparison_json(comparison)
        say_json({"before": before, "after": after, "rewrites": dict(rules), "check": check})
    else:
        say(*_table(before, after), "")
        folder = f", and its folder {arguments.split_folder}" if arguments.split_folder else ""
        say(f"Wrote {output}{folder or ' after ' + plural(rules.total(), 'rewrite')}.")
        if comparison:
            say(str(comparison))
    return int(comparison is not None and comparison.verdict == DIFFERENT)


def _table(before: dict[str, Any], after: dict[str, Any]) -> list[str]:
    old, new = Counter(before["operators"]), Counter(after["operators"])
    ops = sorted(old | new, key=lambda op: (-old[op], -new[op], op))
    counts = [(shorten(op, 40), old[op], new[op]) for op in ops]
    counts.append(("Nodes", before["nodes"], after["nodes"]))
    rows = [(name, f"{a:,}", f"{b:,}", f"{b - a:+,}" if a != b else "") for name, a, b in counts]
    sizes = before["bytes"], after["bytes"]
    rows.append(
        (
            "File size",
            format_bytes(sizes[0]),
            format_bytes(sizes[1]),
            f"{sizes[1] / sizes[0] - 1:+.1%}",
        )
    )
    lines = table([("Operator", "Before", "After", "Change"), *rows])
    rule = "-" * len(lines[0])
    return [lines[0], rule, *lines[1:-2], rule, *lines[-2:]]
