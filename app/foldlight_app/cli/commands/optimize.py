"""foldlight optimize"""

from __future__ import annotations

from argparse import Namespace
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

from foldlight_app.cli.commands.common import (
    Outputs,
    comparison_json,
    input_spec,
    opened,
    pass_names,
    require_free,
    say,
    say_json,
    table,
    warn,
)
from foldlight_passes import FoldlightError, Workspace
from foldlight_passes.data.results import DIFFERENT, NOT_CHECKED, Comparison, InputSpec, RunOptions
from foldlight_passes.present.inspection import operator_counts
from foldlight_passes.support.data_file import data_path
from foldlight_passes.support.guard import Output, same_file
from foldlight_passes.support.wording import format_bytes, plural, shorten


class _Result(NamedTuple):
    """What the command has made, for its report."""

    after: dict[str, Any]
    sentence: str
    comparison: Comparison | None = None
    failed: bool = False  # the check did
    written: bool = True


def _census(workspace: Workspace, size: int) -> dict[str, Any]:
    operators = operator_counts(workspace.stepper.model)
    return {"nodes": operators.total(), "bytes": size, "operators": dict(operators)}


def _size(*files: Path) -> int:
    return sum(path.stat().st_size for path in files if path.is_file())


def _rewrites(workspace: Workspace) -> Counter[str]:
    return Counter(
        change.rule for change in workspace.changes(0, workspace.position) if change.is_rewrite
    )


def _require_compatible_flags(arguments: Namespace) -> None:
    if pass_names(arguments) == []:
        raise FoldlightError("--passes names no pass.")
    if arguments.split_folder and (arguments.check or arguments.require_check):
        raise FoldlightError("--check compares one model with another; --split-folder writes two.")
    if arguments.parameter and not arguments.split_folder:
        warn("--parameter has no effect without --split-folder.")
    has_inputs = input_spec(arguments) != InputSpec() or arguments.device != "cpu"
    if has_inputs and not (arguments.check or arguments.require_check):
        warn("Inputs and --device have no effect without --check.")
    if arguments.split_folder and (arguments.record or arguments.replay):
        raise FoldlightError("--split-folder has no history to record or replay.")


def _outputs(workspace: Workspace, arguments: Namespace) -> Outputs:
    if arguments.split_folder:
        return [
            workspace.saver.model_output(path)
            for path in (arguments.output, arguments.split_folder)
        ]
    outputs = [workspace.saver.model_output(arguments.output, in_place=True)]
    if arguments.record:
        outputs.append(Output(arguments.record, replaces=arguments.replay))
    return outputs


def _in_two_stages(workspace: Workspace, arguments: Namespace) -> _Result:
    output = arguments.output
    remarks = workspace.saver.save_in_two_stages(
        output,
        arguments.split_folder,
        passes=pass_names(arguments),
        parameters=arguments.parameter,
        strip_origins=arguments.strip_origins,
    )
    warn(*remarks)
    with Workspace(output) as result:
        after = _census(result, _size(output, *result.saver.data_files))
    return _Result(after, f"Wrote {output}, and its folder {arguments.split_folder}.")


def _in_one_stage(workspace: Workspace, arguments: Namespace, inputs: InputSpec) -> _Result:
    output = arguments.output
    passes = pass_names(arguments)
    if passes or not arguments.replay:
        workspace.optimize(passes)
    # Folds may have taken the model past 2 GB, and then it has a data file too.
    require_free(workspace, arguments, _outputs(workspace, arguments))
    comparison = None
    failed = False
    if arguments.check or arguments.require_check:
        comparison = workspace.check(inputs, RunOptions(arguments.device))
        failing = (DIFFERENT, NOT_CHECKED) if arguments.require_check else (DIFFERENT,)
        failed = comparison.verdict in failing
    written = not (failed and same_file(output, arguments.model))
    if written:
        warn(*workspace.save(output, arguments.strip_origins))
        sentence = f"Wrote {output} after {plural(_rewrites(workspace).total(), 'rewrite')}."
    else:
        sentence = f"Left {output} as it was: the check did not pass, and it is the original."
    if arguments.record:
        workspace.save_history(arguments.record)
        if written and same_file(output, arguments.model):
            warn(f"{arguments.record} replays only on the original, which has now been replaced.")
    files = [output]
    if workspace.saver.model_output(output).with_data:
        files.append(data_path(output))
    after = _census(workspace, _size(*files))
    return _Result(after, sentence, comparison, failed=failed, written=written)


def main(arguments: Namespace) -> int:
    _require_compatible_flags(arguments)
    inputs = input_spec(arguments)
    with opened(arguments, lambda workspace: _outputs(workspace, arguments)) as workspace:
        with workspace.stepper.visiting(0):
            before = _census(workspace, _size(arguments.model, *workspace.saver.data_files))
        if arguments.split_folder:
            result = _in_two_stages(workspace, arguments)
        else:
            result = _in_one_stage(workspace, arguments, inputs)
    if arguments.json:
        if not result.written:
            warn(result.sentence)
        say_json({
            "before": before,
            "after": result.after,
            "rewrites": dict(_rewrites(workspace)),
            "check": result.comparison and comparison_json(result.comparison),
            "written": result.written,
        })  # fmt: skip
    else:
        say(*_table(before, result.after), "", result.sentence)
        if result.comparison:
            say(str(result.comparison))
    return int(result.failed)


def _table(before: dict[str, Any], after: dict[str, Any]) -> list[str]:
    old, new = Counter(before["operators"]), Counter(after["operators"])
    ops = sorted(old | new, key=lambda op: (-old[op], -new[op], op))
    counts = [(shorten(op, 40), old[op], new[op]) for op in ops]
    counts.append(("Nodes", before["nodes"], after["nodes"]))
    rows = [(name, f"{a:,}", f"{b:,}", f"{b - a:+,}" if a != b else "") for name, a, b in counts]
    old_size, new_size = before["bytes"], after["bytes"]
    growth = f"{new_size / old_size - 1:+.1%}" if old_size else ""  # a pipe has no size
    rows.append(("File size", format_bytes(old_size), format_bytes(new_size), growth))
    lines = table([("Operator", "Before", "After", "Change"), *rows])
    rule = "-" * len(lines[0])
    return [lines[0], rule, *lines[1:-2], rule, *lines[-2:]]
