"""`foldlight optimize`: runs the passes, checks the result if asked, and saves it."""

from __future__ import annotations

from argparse import Namespace
from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from foldlight_app.cli.editing import apply_steps, edit_lines, is_lossy, plan_json
from foldlight_app.cli.opening import Outputs, guard_outputs, opened, pass_names
from foldlight_app.cli.running import comparison_json, input_spec
from foldlight_app.cli.terminal import say, say_json, table, warn
from foldlight_passes import FoldlightError, Workspace
from foldlight_passes.data.options import TARGET
from foldlight_passes.data.precision import PrecisionPlan
from foldlight_passes.data.results import DIFFERENT, NOT_CHECKED, Comparison, InputSpec, RunOptions
from foldlight_passes.present.inspection import operator_counts
from foldlight_passes.support.data_file import data_path
from foldlight_passes.support.guard import Output, same_file
from foldlight_passes.support.wording import format_bytes, plural, shorten


class _Size(NamedTuple):
    """How large a model is, before or after."""

    operators: Counter[str]
    bytes: int  # of its files
    kernels: int | None = None  # that onnxruntime would run, if they were counted

    @classmethod
    def of(cls, workspace: Workspace, *files: Path) -> _Size:
        size = sum(path.stat().st_size for path in files if path.is_file())
        return cls(operator_counts(workspace.stepper.model), size)

    def as_json(self) -> dict[str, Any]:
        size = {"nodes": self.operators.total(), "bytes": self.bytes, "operators": self.operators}
        return size if self.kernels is None else size | {"kernels": self.kernels}


class _Result(NamedTuple):
    """What the command has made, for its report."""

    after: _Size
    sentence: str
    comparison: Comparison | None = None
    check_failed: bool = False
    written: bool = True
    plans: Sequence[PrecisionPlan] = ()


def main(arguments: Namespace) -> int:
    inputs = input_spec(arguments)
    _require_compatible_flags(arguments, inputs)
    # The passes fold the weights and find their patterns in float32, so a lower precision is last.
    with opened(arguments, partial(_outputs, arguments=arguments), waits=is_lossy) as workspace:
        with workspace.stepper.visiting(0):
            before = _Size.of(workspace, arguments.model, *workspace.saver.data_files)
        if arguments.kernels:
            before = before._replace(kernels=workspace.speedometer.kernels(arguments.device, 0))
        if arguments.split_folder:
            result = _in_two_stages(workspace, arguments)
        else:
            result = _in_one_stage(workspace, arguments, inputs)
        hints = _hints(workspace, arguments)
    if arguments.json:
        if not result.written:
            warn(result.sentence)
        say_json(_as_json(before, result, _rewrites(workspace)))
    else:
        say(*_operator_table(before, result.after), "")
        say(*edit_lines(workspace, result.plans), result.sentence)
        if result.comparison:
            say(str(result.comparison))
        if hints:
            say(*hints)
    return 1 if result.check_failed else 0


def _hints(workspace: Workspace, arguments: Namespace) -> list[str]:
    """Name the options that would unlock the most. That is known only after the default passes."""
    if arguments.json or arguments.passes or arguments.replay or arguments.split_folder:
        return []
    return workspace.explainer.unlocking_options(input_spec(arguments))


def _wants_check(arguments: Namespace) -> bool:
    return bool(arguments.check or arguments.require_check)


def _require_compatible_flags(arguments: Namespace, inputs: InputSpec) -> None:
    if pass_names(arguments) == []:
        raise FoldlightError("--passes names no pass.")
    if arguments.split_folder and _wants_check(arguments):
        raise FoldlightError("--check compares one model with another; --split-folder writes two.")
    if arguments.split_folder and arguments.kernels:
        raise FoldlightError("--kernels counts those of one model; --split-folder writes two.")
    if arguments.split_folder and (arguments.record or arguments.replay):
        raise FoldlightError("--split-folder has no history to record or replay.")
    is_lowered = any(map(is_lossy, arguments.option_steps))
    if arguments.split_folder and is_lowered:
        raise FoldlightError("--split-folder keeps the weights open, so their precision must stay.")
    if arguments.parameter and not arguments.split_folder:
        warn("--parameter has no effect without --split-folder.")
    aims_at_runtime = TARGET.set_to("onnxruntime") in arguments.option_steps
    has_idle_device = arguments.device != "cpu" and not (aims_at_runtime or arguments.kernels)
    if (inputs != InputSpec() or has_idle_device) and not (_wants_check(arguments) or is_lowered):
        warn("Inputs and --device have no effect without --check.")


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
        after = _Size.of(result, output, *result.saver.data_files)
    return _Result(after, f"Wrote {output} and its constant folder {arguments.split_folder}.")


def _in_one_stage(workspace: Workspace, arguments: Namespace, inputs: InputSpec) -> _Result:
    output = arguments.output
    passes = pass_names(arguments)
    if passes or not arguments.replay:
        workspace.optimize(passes)
    plans = apply_steps(workspace, arguments, list(filter(is_lossy, arguments.option_steps)))
    # Folds may have taken the model past 2 GB, and then it has a data file too.
    guard_outputs(workspace, arguments, _outputs(workspace, arguments))

    comparison = None
    check_failed = False
    if _wants_check(arguments):
        comparison = workspace.check(inputs, RunOptions(arguments.device))
        failing = (DIFFERENT, NOT_CHECKED) if arguments.require_check else (DIFFERENT,)
        check_failed = comparison.verdict in failing

    is_in_place = same_file(output, arguments.model)
    written = not (check_failed and is_in_place)
    if written:
        warn(*workspace.save(output, arguments.strip_origins))
        sentence = f"Wrote {output} after {plural(_rewrites(workspace).total(), 'rewrite')}."
    else:
        sentence = f"Left {output} as it was: the check did not pass, and it is the original."
    if arguments.record:
        workspace.save_history(arguments.record)
        if written and is_in_place:
            warn(f"{arguments.record} replays only on the original, which has now been replaced.")

    files = [output]
    if workspace.saver.model_output(output).with_data:
        files.append(data_path(output))
    after = _Size.of(workspace, *files)
    if arguments.kernels:
        kernels = workspace.speedometer.kernels(arguments.device, workspace.position)
        after = after._replace(kernels=kernels)
    return _Result(after, sentence, comparison, check_failed, written, plans)


def _rewrites(workspace: Workspace) -> Counter[str]:
    changes = workspace.changes(0, workspace.position)
    return Counter(change.rule for change in changes if change.is_rewrite)


def _as_json(before: _Size, result: _Result, rewrites: Counter[str]) -> dict[str, Any]:
    return {
        "before": before.as_json(),
        "after": result.after.as_json(),
        "rewrites": rewrites,
        "check": comparison_json(result.comparison) if result.comparison else None,
        "written": result.written,
    } | ({"precision": list(map(plan_json, result.plans))} if result.plans else {})


def _operator_table(before: _Size, after: _Size) -> list[str]:
    old = before.operators
    new = after.operators
    ops = sorted(old | new, key=lambda op: (-old[op], -new[op], op))
    growth = f"{after.bytes / before.bytes - 1:+.1%}" if before.bytes else ""  # a pipe has no size
    rows = [
        ("Operator", "Before", "After", "Change"),
        *(_count_row(shorten(op, 40), old[op], new[op]) for op in ops),
        _count_row("Nodes", old.total(), new.total()),
    ]
    if before.kernels is not None and after.kernels is not None:
        rows.append(_count_row("Kernels", before.kernels, after.kernels))
    rows.append(("File size", format_bytes(before.bytes), format_bytes(after.bytes), growth))
    header, *lines = table(rows)
    divider = "-" * len(header)
    return [header, divider, *lines[: len(ops)], divider, *lines[len(ops) :]]


def _count_row(name: str, before: int, after: int) -> tuple[str, str, str, str]:
    change = f"{after - before:+,}" if after != before else ""
    return name, f"{before:,}", f"{after:,}", change
