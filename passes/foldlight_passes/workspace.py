"""The class that scripts drive. docs/api.md describes its public members."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Self

import onnx

from foldlight_passes.data.hand_edits import EditPreview, find_edit
from foldlight_passes.data.precision import PRECISIONS, PrecisionOptions, PrecisionPlan
from foldlight_passes.data.reports import Change, Explanation, Preview, RuntimeExplanation
from foldlight_passes.data.results import Comparison, Culprit, InputSpec, RunOptions, RunResult
from foldlight_passes.data.speed import Benchmark, SpeedOptions, Tuning
from foldlight_passes.data.steps import HandEdit, SetOption
from foldlight_passes.data.summary import Summary, summarize
from foldlight_passes.data.trace import OptimizerCheck, Trace, TraceOptions
from foldlight_passes.data.view import View
from foldlight_passes.editing.editor import Editor
from foldlight_passes.explain.explainer import Explainer
from foldlight_passes.formats.load import load
from foldlight_passes.formats.model_file import parse_text
from foldlight_passes.formats.typed.advice import explain_literal_names
from foldlight_passes.kernels.lab import KernelLab
from foldlight_passes.present.presenter import Presenter
from foldlight_passes.runs.proving import RunProver
from foldlight_passes.runs.runner import Runner
from foldlight_passes.runs.speed.speedometer import Speedometer
from foldlight_passes.steps.saver import Saver
from foldlight_passes.steps.stepper import Stepper
from foldlight_passes.support.errors import FoldlightError
from foldlight_passes.tracing.tracer import OrtTracer

PathName = str | PathLike[str]


class Workspace:
    """An open model and its history. Bad input raises FoldlightError and changes nothing.

    It is a facade: its parts do the work, and the window and the command line use them
    directly. They are not public, and may change.
    """

    def __init__(self, source: PathName | onnx.ModelProto) -> None:
        model = load(source if isinstance(source, onnx.ModelProto) else Path(source))
        self.stepper = Stepper(model)
        self.saver = Saver(self.stepper)
        self.runner = Runner(self.stepper, self.saver)
        self.explainer = Explainer(self.stepper, partial(RunProver, self.runner))
        self.tracer = OrtTracer(self.runner, self.saver, self.explainer)
        self.speedometer = Speedometer(self.runner, self.saver)
        self.editor = Editor(self.runner, self.saver)
        self.kernels = KernelLab(self.runner)
        self.presenter = Presenter(self.stepper, self.saver, self.runner)

    @classmethod
    def from_text(cls, text: str) -> Self:
        """Open ONNX's text form. The header with the IR version and opsets may be left out."""
        workspace = cls(parse_text(text))
        workspace.saver.text = text
        explain_literal_names(workspace.stepper.model, text)
        return workspace

    def close(self) -> None:
        """Stop the child processes and remove temporary files."""
        self.stepper.close()
        self.runner.close()
        self.speedometer.close()
        self.tracer.close()
        self.kernels.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    # Passes and options

    @property
    def passes(self) -> list[str]:
        """The names of all passes, in the order in which they run."""
        return [pass_.name for pass_ in self.stepper.passes.all]

    @property
    def node_count(self) -> int:
        """The nodes of the main graph and its bodies. Constant nodes are not counted."""
        return self.stepper.model.node_count

    def load_rules(self, path: PathName) -> str:
        """Run a Python file, and add its rules as a pass that is named after it. Gives the name."""
        return self.stepper.load_rules(Path(path))

    def preview(self, pass_name: str) -> Preview:
        """Say what `run_pass` would do, and change nothing."""
        return self.presenter.preview(pass_name)

    def step(self, pass_name: str | None = None) -> Change | None:
        """Apply one rewrite: of this pass, or else of the pass in hand or the first with one."""
        return self.stepper.step(pass_name)

    def run_pass(self, pass_name: str) -> list[Change]:
        """Apply the rewrites of one pass until it has none left."""
        return self.stepper.run_pass(pass_name)

    def optimize(self, passes: Sequence[str] | None = None) -> list[Change]:
        """Repeat the passes until nothing changes; by default those of `all`, if [] none."""
        return self.stepper.optimize(passes)

    def set(self, option: str, value: str | int | bool = "") -> Change:
        """Apply an option of the command line as a step, such as `set("pin", "batch=1")`."""
        if not isinstance(option, str):
            raise FoldlightError(f"An option is given by its name, not as {option!r}.")
        return self.stepper.set_options([SetOption(option, _as_text(option, value))])[0]

    # Hand edits

    def edit(self, name: str, *values: str | int) -> Change:
        """Apply an edit of the command line as a step, such as `edit("rename", "x=image")`."""
        return self.stepper.set_options([self._edit_step(name, values)])[-1]

    def preview_edit(self, name: str, *values: str | int) -> EditPreview:
        """Say what `edit` would do, and change nothing."""
        return self.editor.preview([self._edit_step(name, values)])

    def _edit_step(self, name: str, values: Sequence[object]) -> HandEdit:
        texts = [_as_text(name, value) for value in values]
        if name in PRECISIONS:
            return self.plan_precision(PrecisionOptions(name, keep=texts)).step
        return find_edit(str(name)).of(*texts)

    def plan_precision(
        self, options: PrecisionOptions = PrecisionOptions(), inputs: InputSpec = InputSpec()
    ) -> PrecisionPlan:
        """Say what `lower_precision` would convert and keep, and change nothing."""
        return self.editor.plan_precision(options, inputs)

    def lower_precision(
        self, options: PrecisionOptions = PrecisionOptions(), inputs: InputSpec = InputSpec()
    ) -> Change:
        """Convert to float16 or int8, as a step. The activations are measured on these inputs."""
        return self.stepper.set_options([self.plan_precision(options, inputs).step])[-1]

    def text_of(self, *nodes: str) -> str:
        """Write nodes as the ONNX text that the edit `replace` takes."""
        return self.editor.text_of(nodes)

    def save_constant(self, name: str, path: PathName) -> None:
        """Write a constant as .npy."""
        self.editor.save_constant(name, Path(path))

    def command_line(self) -> str | None:
        """Write the applied steps as commands. Gives None if only a replay can repeat them."""
        return self.editor.command_line()

    # The history

    @property
    def position(self) -> int:
        """How many steps are applied."""
        return self.stepper.position

    def changes(self, start: int = 0, end: int | None = None) -> list[Change]:
        """List the steps, with those that were undone and can be redone."""
        return self.stepper.changes(start, end)

    def undo(self) -> None:
        """Take back the last call that changed the model."""
        self.stepper.undo()

    def redo(self) -> None:
        """Apply again what `undo` took back."""
        self.stepper.redo()

    def jump(self, position: int) -> None:
        """Go to the model as it was after this many steps."""
        self.stepper.jump(position)

    # Explanations and runs

    def explain(self, node: str | int, remedies_too: bool = True) -> Explanation:
        """Say whether the node folds; if not, give the root causes and the options that help."""
        return self.explainer.explain(node, with_remedies=remedies_too)

    def summary(
        self, inputs: InputSpec = InputSpec(), options: RunOptions = RunOptions()
    ) -> Summary:
        """Count the costs at these inputs' sizes. It runs the model only for `options.profile`."""
        run = self.run(inputs, options) if options.profile else None
        costs = self.presenter.costs(inputs, run)
        return summarize(View().updated(self.presenter.view_at(self.position)), costs)

    def run(
        self,
        inputs: InputSpec = InputSpec(),
        options: RunOptions = RunOptions(),
        position: int | None = None,
    ) -> RunResult:
        """Execute the model with onnxruntime. Inputs that are not given are generated."""
        return self.runner.run(inputs, options, position)

    def check(
        self,
        inputs: InputSpec = InputSpec(),
        options: RunOptions = RunOptions(),
        position: int | None = None,
    ) -> Comparison:
        """Compare the outputs with the original's, or with the last change of meaning."""
        return self.runner.check(inputs, options, position)

    def first_bad_step(
        self, inputs: InputSpec = InputSpec(), options: RunOptions = RunOptions()
    ) -> Culprit:
        """Bisect the history to the one rewrite that changed the outputs."""
        return self.runner.first_bad_step(inputs, options)

    def bench(
        self,
        inputs: InputSpec = InputSpec(),
        options: SpeedOptions = SpeedOptions(),
        others: Sequence[PathName] = (),
    ) -> Benchmark:
        """Time the original and the present model in turn, or the present model and other files."""
        return self.speedometer.bench(inputs, options, [Path(path) for path in others])

    def tune(
        self,
        inputs: InputSpec = InputSpec(),
        options: SpeedOptions = SpeedOptions(),
        passes: Sequence[str] | None = None,
    ) -> Tuning:
        """Optimize in the way that measures fastest, as one command. If none helps, do nothing."""
        return self.speedometer.tune(inputs, options, passes)

    # onnxruntime's own optimizer

    def trace(self, options: TraceOptions = TraceOptions()) -> Trace:
        """List the transformers of onnxruntime that change the model, in their order."""
        return self.tracer.trace(options)

    def explain_runtime(
        self, node: str | int, options: TraceOptions = TraceOptions()
    ) -> RuntimeExplanation:
        """Say what onnxruntime does with the node; if it keeps it, why, and what would help."""
        return self.tracer.explain(node, options)

    def check_runtime(
        self,
        inputs: InputSpec = InputSpec(),
        options: TraceOptions = TraceOptions(),
        reproducer: PathName | None = None,
    ) -> OptimizerCheck:
        """Find the optimizer of onnxruntime that changes the outputs, if any does.

        The nodes that show its fault are then saved as the zip file `reproducer`.
        """
        check = self.tracer.check(inputs, options)
        if reproducer is not None and check.culprit:
            self.tracer.save_reproducer(Path(reproducer), inputs, options)
        return check

    # Files

    def to_proto(self) -> onnx.ModelProto:
        """Give the present model, with all its weights in it."""
        return self.saver.serialize()

    def save(self, path: PathName, strip_origins: bool = False) -> list[str]:
        """Write the present model, whole or not at all. It may replace the file that was opened.

        Weights go to PATH.data if they came from such a file, or exceed 2 GB. Gives a sentence if
        a text form has no place for some descriptions.
        """
        return self.saver.save(Path(path), strip_origins)

    def save_history(self, path: PathName) -> None:
        """Write a .foldlight file, with the branches and the notes."""
        self.saver.save_history(Path(path))

    def replay(self, path: PathName) -> list[str]:
        """Apply a .foldlight file. Gives a sentence for each thing that no longer fits."""
        return self.saver.replay(Path(path))


def _as_text(option: str, value: object) -> str:
    """Write an option's value as the command line would give it, and as a history stores it."""
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, Integral):
        return str(value)
    raise FoldlightError(
        f"The value of '{option}' must be text, a whole number, True or False, not {value!r}."
    )
