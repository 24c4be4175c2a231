"""Opens the model of a command, with its rules, history, options and edits."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from foldlight_app.cli.editing import apply_steps, require_precision_if_tuned
from foldlight_app.cli.terminal import showing_progress, warn
from foldlight_passes import FoldlightError, Workspace
from foldlight_passes.data.devices import CPU
from foldlight_passes.data.options import TARGET_DEVICE
from foldlight_passes.data.steps import HandEdit, Request, Step
from foldlight_passes.formats import history_file
from foldlight_passes.shapes.problems import shape_problems
from foldlight_passes.support.guard import Output
from foldlight_passes.support.wording import plural, split_names

Outputs = Sequence[Path | Output | None]  # None stands for one that was not asked for

_MOST_PROBLEMS = 3


def pass_names(arguments: Namespace) -> list[str] | None:
    """Give the names after --passes, or None without that flag."""
    return None if arguments.passes is None else split_names(arguments.passes)


def guard_outputs(workspace: Workspace, arguments: Namespace, outputs: Outputs) -> None:
    """Refuse outputs that would overwrite anything that the command reads."""
    protected = workspace.saver.protected.also(arguments.inputs, arguments.replay, *arguments.rules)
    protected.check(*outputs)


@contextmanager
def opened(
    arguments: Namespace,
    outputs: Callable[[Workspace], Outputs] = lambda workspace: (),
    waits: Callable[[Request], bool] = lambda step: False,
) -> Iterator[Workspace]:
    """Give the workspace, and warn of the model's problems when the block ends.

    `outputs` lists all that the command will write, which is checked before any work. The
    steps for which `waits` is true are left to the command.
    """
    require_precision_if_tuned(arguments)
    with Workspace(arguments.model) as workspace:
        stepper = workspace.stepper
        guard_outputs(workspace, arguments, outputs(workspace))
        stepper.ort.start()  # it loads onnxruntime while the model is analysed
        try:
            with showing_progress(stepper.monitor):
                for path in arguments.rules:
                    _warn_if_left_out(workspace.load_rules(path), arguments)
                if arguments.replay:
                    _replay(workspace, arguments.replay)
                steps = arguments.option_steps
                apply_steps(workspace, arguments, [step for step in steps if not waits(step)])
                _aim_at_device(workspace, arguments)
                yield workspace
        finally:
            for fault in stepper.driver.faults.values():
                warn(f"{fault}. It changed nothing there.")
        if arguments.command not in ("run", "bench"):  # a run has just shown that the shapes fit
            _warn_of_shapes(workspace)


def _replay(workspace: Workspace, path: Path) -> None:
    """Without a rewrite the model is only less optimized. Without an edit it is another one."""
    problems = workspace.replay(path)
    saved = history_file.read(path)
    wanted = [step for entry in saved.entries for step in entry.steps][: saved.position]
    made = [record.step for record in workspace.stepper.history.applied]
    warn(*problems)
    if _count_edits(made) < _count_edits(wanted):
        raise FoldlightError(f"Nothing was written: an edit of {path} no longer applies.")


def _count_edits(steps: Iterable[Step]) -> int:
    return sum(isinstance(step, HandEdit) for step in steps)


def _aim_at_device(workspace: Workspace, arguments: Namespace) -> None:
    """With the target onnxruntime, --device also says whose kernels the passes may use."""
    if arguments.device != CPU.id and workspace.stepper.model.options.target == "onnxruntime":
        workspace.set(TARGET_DEVICE.name, workspace.runner.device(arguments.device).id)


def _warn_if_left_out(pass_name: str, arguments: Namespace) -> None:
    passes = pass_names(arguments)
    if arguments.command != "optimize" or arguments.replay or passes is None:
        return
    if pass_name not in passes and "all" not in passes:
        warn(f"The rules of {pass_name} do not run, since --passes does not name it.")


def _warn_of_shapes(workspace: Workspace) -> None:
    """Name the nodes that cannot run, unless the model has worse faults that cause them."""
    model = workspace.stepper.model
    if any(problem.fatal for problem in model.problems):
        return
    analysis = workspace.stepper.driver.analysis
    if not model.functions:  # it is slow to look into calls that no pass has asked about
        analysis.catch_up()
    messages = [problem.message for problem in shape_problems(analysis)]
    warn(*messages[:_MOST_PROBLEMS])
    if rest := messages[_MOST_PROBLEMS:]:
        warn(f"{plural(len(rest), 'more node has', 'more nodes have')} invalid inputs.")
