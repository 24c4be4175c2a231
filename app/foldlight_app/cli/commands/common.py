"""What the subcommands share: opening a model with its options, inputs, and tables."""

from __future__ import annotations

import json
import math
import sys
import time
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from foldlight_app.cli.streams import is_terminal, write_error, write_out
from foldlight_passes import FoldlightError, Workspace
from foldlight_passes.data.results import Comparison, InputSpec
from foldlight_passes.shapes.problems import shape_problems
from foldlight_passes.support.guard import Output
from foldlight_passes.support.wording import plural, printable, split_names

Outputs = Sequence[Path | Output | None]
_MOST_PROBLEMS = 3
_CLEAR_LINE = "\r\x1b[K"


def say(*lines: str) -> None:
    write_out(printable("\n".join(lines)) + "\n")


def warn(*messages: str) -> None:
    for message in messages:
        write_error(f"foldlight: warning: {printable(message)}\n")


def say_json(data: Any) -> None:
    write_out(json.dumps(data, indent=1 if is_terminal(sys.stdout) else None) + "\n")


def table(rows: Sequence[Sequence[str]], left: int = 1) -> list[str]:
    """The first `left` columns are text; the others are numbers."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    cells = (
        (
            c.ljust(w) if i < left else c.rjust(w)
            for i, (c, w) in enumerate(zip(row, widths, strict=True))
        )
        for row in rows
    )
    return ["  ".join(row).rstrip() for row in cells]


def pass_names(arguments: Namespace) -> list[str] | None:
    return None if arguments.passes is None else split_names(arguments.passes)


def require_free(workspace: Workspace, arguments: Namespace, outputs: Outputs) -> None:
    """Refuse outputs that would overwrite anything that the command reads."""
    read = [getattr(arguments, option, None) for option in ("inputs", "replay")]
    workspace.saver.protected.also(*read, *getattr(arguments, "rules", [])).check(*outputs)


@contextmanager
def opened(
    arguments: Namespace, outputs: Callable[[Workspace], Outputs] = lambda workspace: ()
) -> Iterator[Workspace]:
    """The model with its options applied. On a terminal, progress shows on one line.

    `outputs` gives all that the command will write, which is checked before any work.
    """
    shown = 0.0

    def progress(text: str) -> None:
        nonlocal shown
        if time.monotonic() - shown > 0.1:
            shown = time.monotonic()
            write_error(_CLEAR_LINE + printable(text))

    with Workspace(arguments.model) as workspace:
        require_free(workspace, arguments, outputs(workspace))
        workspace.stepper.ort.start()  # it loads onnxruntime while the model is analysed
        if is_terminal(sys.stderr):
            workspace.stepper.monitor.on_progress = progress
        try:
            for path in getattr(arguments, "rules", []):
                _warn_if_left_out(workspace.load_rules(path), arguments)
            if history := getattr(arguments, "replay", None):
                warn(*workspace.replay(history))
            workspace.stepper.set_options(getattr(arguments, "option_steps", []))
            yield workspace
        finally:
            if shown:
                write_error(_CLEAR_LINE)
            for fault in workspace.stepper.driver.faults.values():
                warn(f"{fault}. It changed nothing there.")
        if arguments.command != "run":  # there, onnxruntime has had its say
            _warn_of_shapes(workspace)


def _warn_if_left_out(pass_name: str, arguments: Namespace) -> None:
    passes = pass_names(arguments)
    if arguments.command != "optimize" or arguments.replay or passes is None:
        return
    if not {pass_name, "all"} & set(passes):
        warn(f"The rules of {pass_name} do not run, since --passes does not name it.")


def _warn_of_shapes(workspace: Workspace) -> None:
    """Name the nodes that cannot run. In a model with worse faults, they would be only echoes."""
    if any(problem.fatal for problem in workspace.stepper.model.problems):
        return
    analysis = workspace.stepper.driver.analysis
    if (
        not workspace.stepper.model.functions
    ):  # to look through calls that no pass asked about is slow
        analysis.current_errors()
    messages = [problem.message for problem in shape_problems(analysis)]
    warn(*messages[:_MOST_PROBLEMS])
    if rest := messages[_MOST_PROBLEMS:]:
        warn(f"There is such a problem at {plural(len(rest), 'more node')}.")


def _pairs(items: Sequence[str], form: str) -> dict[str, str]:
    for item in items:
        if "=" not in item:
            raise FoldlightError(f"'{item}' should have the form {form}.")
    return {
        name.strip(): value.strip() for name, _, value in (item.rpartition("=") for item in items)
    }


def input_spec(arguments: Namespace) -> InputSpec:
    sizes = _pairs(arguments.dim, "DIM=N")
    for name, text in (*sizes.items(), ("--seed", str(arguments.seed))):
        if not (text.isascii() and text.isdigit()):
            raise FoldlightError(f"'{text}' does not suit {name}: give a whole number, 0 or more.")
    lengths = {name: int(text) for name, text in sizes.items()}
    return InputSpec(
        arguments.seed, lengths, _pairs(arguments.input, "NAME=VALUE"), arguments.inputs
    )


def comparison_json(comparison: Comparison) -> dict[str, Any]:
    outputs = [
        {
            "name": entry.output, "verdict": entry.verdict, "nans": entry.nans,
            "absolute": entry.absolute if math.isfinite(entry.absolute) else None,
            "relative": entry.relative if math.isfinite(entry.relative) else None,
        }
        for entry in comparison.differences
    ]  # fmt: skip
    return {"verdict": comparison.verdict, "reason": comparison.reason, "outputs": outputs}
