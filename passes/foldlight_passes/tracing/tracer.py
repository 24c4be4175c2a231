"""The questions about onnxruntime's optimizer, for the model of one workspace."""

from __future__ import annotations

from collections import deque
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from foldlight_passes.data.reports import Leftover, Row, RuntimeExplanation
from foldlight_passes.data.results import InputSpec
from foldlight_passes.data.trace import LEVELS, OptimizerCheck, Trace, TraceOptions
from foldlight_passes.explain.explainer import Explainer
from foldlight_passes.explain.leftovers import rank_leftovers, target_choices
from foldlight_passes.explain.lineage import lineage
from foldlight_passes.explain.origins import origin_rows
from foldlight_passes.explain.remedies import Steps
from foldlight_passes.model.graph import Node
from foldlight_passes.runs.runner import Runner
from foldlight_passes.steps.saver import Saver
from foldlight_passes.support.errors import FoldlightError
from foldlight_passes.support.wording import plural
from foldlight_passes.tracing import why
from foldlight_passes.tracing.checking import Checked, check_optimizer
from foldlight_passes.tracing.recording import Recording
from foldlight_passes.tracing.remedies import Plan, remedies, try_plan
from foldlight_passes.tracing.reproducer import write_reproducer
from foldlight_passes.tracing.shrinking import shrink


class OrtTracer:
    """Traces, explains and checks onnxruntime's optimizer. A Workspace owns it.

    Within a trace, every question is about the user's own model at its start.
    """

    def __init__(self, runner: Runner, saver: Saver, explainer: Explainer) -> None:
        self._runner = runner
        self._stepper = runner.stepper
        self._saver = saver
        self._explainer = explainer
        self._recent: deque[Recording] = deque(maxlen=len(LEVELS))
        self._shown: Recording | None = None  # the history's detour reads its files
        self._answers_at_start: dict[Hashable, Any] = {}  # of that detour
        self._checked: tuple[object, Checked] | None = None

    def close(self) -> None:
        """Remove the temporary files."""
        for recording in (*self._recent, self._shown):
            if recording:
                recording.bench.close()

    @contextmanager
    def _own_model(self) -> Iterator[None]:
        history = self._stepper.history
        is_away = history.is_on_detour
        with self._stepper.visiting(history.own_position):
            if is_away:
                self._stepper.cache.use(self._answers_at_start)
            yield

    def _recording(self, options: TraceOptions) -> Recording:
        """The model must be the user's own."""
        for known in (self._shown, *self._recent):
            if known and known.state is self._stepper.history.state and known.options == options:
                return known
        self._recent.append(Recording(self._stepper, options))
        return self._recent[-1]

    # The trace

    def trace(self, options: TraceOptions) -> Trace:
        """List the transformers that change the model. The history stays as it is."""
        with self._own_model():
            return self._recording(options).trace

    def open_trace(self, options: TraceOptions) -> Trace:
        """Put the steps at the end of the history, and go to the first."""
        history = self._stepper.history
        with self._own_model():
            recording = self._recording(options)
        history.close_detour()
        history.open_detour(recording.records, recording.trace)
        self._shown = recording
        self._answers_at_start = {}
        self._stepper.move_by(1)
        return recording.trace

    def close_trace(self) -> None:
        self._stepper.history.close_detour()
        self._shown = None
        self._answers_at_start = {}

    # Why

    def explain(
        self,
        node: str | int,
        options: TraceOptions,
        with_remedies: bool = True,
        inputs: InputSpec = InputSpec(),
    ) -> RuntimeExplanation:
        """Give a node's fate; if it is kept, the causes, and remedies that were tried."""
        stepper = self._stepper
        found = stepper.node(node)
        if stepper.history.is_on_detour and self._shown:
            options = self._shown.options
        replaces = tuple(
            row for row in origin_rows(stepper.history, found) if row.target and row.position
        )
        with self._own_model():
            recording = self._recording(options)
            original = _own_node(found)
            if original is None:
                return _of_new_node(found, recording, replaces)
            if higher := self._level_that_takes(original, recording):
                return replace(why.kept_by_level(original, recording, higher), id=found.id)
            answer = stepper.cache.get(
                ("why onnxruntime", original, options),
                lambda: why.explain(original, recording, stepper, self._explainer),
            )
            explanation = replace(answer.explanation, id=found.id)
            if not (with_remedies and explanation.may_go):
                return explanation
            offers = remedies(
                original, recording, stepper, self._explainer, inputs, answer.needs_shapes
            )
            return replace(explanation, remedies=tuple(offers))

    def _level_that_takes(self, node: Node, recording: Recording) -> Recording | None:
        """For a node that is kept, find the lowest level at which it is not."""
        options = recording.options
        levels = LEVELS[LEVELS.index(options.level) + 1 :] if recording.is_kept(node) else ()
        higher = (self._recording(options._replace(level=level)) for level in levels)
        return next((each for each in higher if not each.is_kept(node)), None)

    def fates(self, options: TraceOptions) -> list[RuntimeExplanation]:
        """Give the fate of every node, without causes."""
        with self._own_model():
            recording = self._recording(options)
            return [why.fate_of(node, recording) for node in self._stepper.model.nodes()]

    def leftovers(self, options: TraceOptions) -> list[Leftover]:
        """Rank the nodes that onnxruntime keeps and we could remove, by the rule that would."""
        stepper = self._stepper
        with self._own_model():
            recording = self._recording(options)
            choices = target_choices(stepper.driver)
            results = {steps: try_plan(Plan(steps), recording, stepper) for steps in choices}

            def is_gain(node: Node, steps: Steps) -> bool:
                result = results[steps]
                return bool(
                    result and result.has_fewer(node.op, recording) and recording.is_kept(node)
                )

            rows = rank_leftovers(stepper.driver, stepper.passes.default, is_gain)
        tried = []
        for row in rows:
            if result := results[row.remedy.steps]:
                kernels = plural(result.operators.total(), "kernel")
                message = (
                    f"{row.remedy.message} onnxruntime then runs {kernels}, not "
                    f"{len(recording.kept):,}."
                )
                tried.append(row._replace(remedy=replace(row.remedy, message=message)))
        return tried

    # Faults

    def check(self, inputs: InputSpec, options: TraceOptions) -> OptimizerCheck:
        """Compare the outputs with its optimizations on and off, and name the one to blame."""
        self._checked = None  # a file of inputs may have changed
        with self._own_model():
            return self._check(inputs, options).report

    def _check(self, inputs: InputSpec, options: TraceOptions) -> Checked:
        key = (self._stepper.history.state, repr(inputs), options)
        if self._checked is None or self._checked[0] != key:
            self._checked = key, check_optimizer(self._runner, inputs, options)
        return self._checked[1]

    def save_reproducer(self, path: Path, inputs: InputSpec, options: TraceOptions) -> list[str]:
        """Write the few nodes that show the fault. The first sentence says how many they are."""
        self._saver.protected.also(inputs.file).check(path)
        with self._own_model():
            checked = self._check(inputs, options)
            if checked.sample is None:
                raise FoldlightError(
                    "No optimizer was found at fault, so there is nothing to save."
                )
            part = shrink(self._runner, checked, options)
        device = self._runner.device(options.device)
        machine = self._stepper.ort.call(lambda ort: ort.machine())
        remarks = write_reproducer(path, part, checked.report, options, device, machine)
        self._saver.saved_work.overwritten(path)
        nodes = plural(part.model.node_count, "node")
        return [f"Saved {path}: {nodes}, with inputs, versions and a script.", *remarks]


def _own_node(node: Node) -> Node | None:
    """Find the node of the user's model that this one is, or is a copy of."""
    return next((form for form in lineage(node) if form.alive), None)


def _of_new_node(node: Node, recording: Recording, replaces: tuple[Row, ...]) -> RuntimeExplanation:
    fate = why.fate_of(node, recording)
    maker = node.origin.rule if node.origin else "onnxruntime"
    return replace(fate, sentence=f"{maker} made this node. {fate.sentence}", replaces=replaces)
