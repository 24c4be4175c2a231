"""`foldlight edit`: applies edits, checks the result if asked, and saves it."""

from __future__ import annotations

from argparse import Namespace
from functools import partial
from pathlib import Path

from foldlight_app.cli.editing import apply_steps, edit_lines, is_lossy, plan_json
from foldlight_app.cli.opening import Outputs, guard_outputs, opened
from foldlight_app.cli.running import comparison_json, input_spec, ratio_json
from foldlight_app.cli.terminal import say, say_json, warn
from foldlight_passes import FoldlightError, RunOptions, SpeedOptions, Workspace
from foldlight_passes.data.results import DIFFERENT
from foldlight_passes.data.speed import Benchmark
from foldlight_passes.support.guard import Output, same_file
from foldlight_passes.support.wording import format_seconds

_TIMING_SECONDS = 3


def main(arguments: Namespace) -> int:
    _require_work(arguments)
    inputs = input_spec(arguments)
    outputs = partial(_outputs, arguments=arguments)
    with opened(arguments, outputs, waits=lambda step: True) as workspace:
        plans = apply_steps(workspace, arguments, arguments.option_steps)
        guard_outputs(workspace, arguments, outputs(workspace))  # an edit may have read a file
        comparison = (
            workspace.check(inputs, RunOptions(arguments.device)) if arguments.check else None
        )
        has_failed = comparison is not None and comparison.verdict == DIFFERENT
        benchmark = None
        if comparison and comparison.after and any(map(is_lossy, arguments.option_steps)):
            benchmark = workspace.bench(
                inputs, SpeedOptions(arguments.device, seconds=_TIMING_SECONDS)
            )
        written = _save(workspace, arguments, has_failed)
    if arguments.json:
        changes = workspace.changes(0, workspace.position)
        say_json(
            {
                "steps": [
                    {
                        "name": change.rule,
                        "message": change.summary,
                        "accuracy": change.accuracy.value,
                    }
                    for change in changes
                    if not change.is_rewrite
                ],
                "nodes": workspace.node_count,
                "precision": list(map(plan_json, plans)),
                "check": comparison_json(comparison) if comparison else None,
                "time": ratio_json(benchmark.models[-1].ratio) if benchmark else None,
                "written": written,
            }
        )
    else:
        lines = edit_lines(workspace, plans)
        if comparison:
            lines.append(str(comparison))
        if benchmark:
            lines.append(_times(benchmark))
        say(*lines, f"Wrote {arguments.output}." if written else "No model was written.")
    return 1 if has_failed else 0


def _require_work(arguments: Namespace) -> None:
    has_steps = arguments.option_steps or arguments.replay
    if not has_steps and not arguments.save_constant:
        raise FoldlightError("No edit is given. See `foldlight edit --help`.")
    if has_steps and not (arguments.output or arguments.dry_run):
        raise FoldlightError("Say where the result goes with -o OUT, or give --dry-run.")


def _constant_files(arguments: Namespace) -> dict[str, Path]:
    files = {}
    for text in arguments.save_constant:
        name, _, file = text.rpartition("=")
        if not name or not file:
            raise FoldlightError(f"'{text}' should have the form NAME=FILE.npy.")
        files[name] = Path(file)
    return files


def _outputs(workspace: Workspace, arguments: Namespace) -> Outputs:
    outputs: list[Path | Output] = list(_constant_files(arguments).values())
    if arguments.output and not arguments.dry_run:
        outputs.append(workspace.saver.model_output(arguments.output, in_place=True))
    if arguments.record:
        outputs.append(Output(arguments.record, replaces=arguments.replay))
    return outputs


def _save(workspace: Workspace, arguments: Namespace, has_failed: bool) -> bool:
    """Write all that was asked for. Gives whether the model was among it."""
    for name, file in _constant_files(arguments).items():
        warn(*workspace.editor.save_constant(name, file))
    output = None if arguments.dry_run else arguments.output
    if output and has_failed and same_file(output, arguments.model):
        warn(f"Left {output} as it was: the check did not pass, and it is the original.")
        output = None
    if output:
        warn(*workspace.save(output))
    if arguments.record:
        workspace.save_history(arguments.record)
    return output is not None


def _times(benchmark: Benchmark) -> str:
    times = " → ".join(format_seconds(model.median) for model in benchmark.models)
    return f"Time: {times}, {benchmark.models[-1].ratio.headline}. {benchmark.caveat}".strip()
