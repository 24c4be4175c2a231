"""Previews, plans and applies the hand edits of one model."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from foldlight_passes.data.hand_edits import EditPreview, EditSubject
from foldlight_passes.data.precision import PrecisionOptions, PrecisionPlan
from foldlight_passes.data.results import InputSpec
from foldlight_passes.data.steps import HandEdit
from foldlight_passes.editing.command_line import command_line
from foldlight_passes.editing.precision_plan import Planner
from foldlight_passes.editing.proving import prove_last_edit
from foldlight_passes.editing.subjects import describe_subject
from foldlight_passes.hand_edits.directory import Directory
from foldlight_passes.hand_edits.text import as_text
from foldlight_passes.hand_edits.wiring import stored_data
from foldlight_passes.present.highlights import edit_highlight
from foldlight_passes.runs import arrays
from foldlight_passes.runs.runner import Runner
from foldlight_passes.steps.saver import Saver
from foldlight_passes.support.errors import FoldlightError
from foldlight_passes.support.wording import plural


class Editor:
    """What hand edits need besides the Stepper, which applies them. A Workspace owns it."""

    def __init__(self, runner: Runner, saver: Saver) -> None:
        self._runner = runner
        self._saver = saver
        self._stepper = runner.stepper
        self._stepper.prove_last_edit = lambda: prove_last_edit(runner.subject())

    def preview(self, steps: Sequence[HandEdit]) -> EditPreview:
        """Say what the edits would do, without running the model. Raises if they are refused."""
        stepper = self._stepper
        start = stepper.position
        last_id = stepper.model.last_id
        with stepper.trying(stepper.requested(steps, proven=False)):
            records = stepper.history.applied[start:]
            edits = [record for record in records if isinstance(record.step, HandEdit)]
            sentences = [record.summary for record in edits]
        if inlined := len(records) - len(edits):
            sentences.append(f"The functions are inlined first, in {plural(inlined, 'step')}.")
        title = f"Preview of {' and '.join(dict.fromkeys(step.name for step in steps))}"
        effect = max((step.effect for step in steps), key=lambda effect: effect.value)
        return EditPreview(" ".join(sentences), effect, edit_highlight(title, edits, last_id))

    def plan_precision(self, options: PrecisionOptions, inputs: InputSpec) -> PrecisionPlan:
        """Say what a lower precision would convert, and what it would keep. It runs the model."""
        stepper = self._stepper
        stepper.require_sound()
        last_id = stepper.model.last_id
        with ExitStack() as stack:
            if stepper.model.functions:
                stack.enter_context(stepper.trying(stepper.inlining()))
            return Planner(self._runner, options, inputs, last_id).plan()

    def subject(self, keys: Sequence[int]) -> EditSubject:
        """Describe the nodes and values with these ids, for the forms."""
        items = [item for item in map(self._stepper.item, keys) if item]
        return describe_subject(items, self._stepper.driver.analysis)

    def text_of(self, nodes: Sequence[str]) -> str:
        """Write nodes as the ONNX text that the edit `replace` takes."""
        directory = Directory(self._stepper.model)
        return as_text([directory.node(name) for name in nodes], self._stepper.driver.analysis)

    def save_constant(self, name: str, path: Path) -> list[str]:
        """Write a constant as .npy. Gives a sentence if its type had to change."""
        tensor = stored_data(Directory(self._stepper.model).value(name))
        self._saver.protected.check(path)
        return arrays.save_array(path, name, tensor.array())

    def command_line(self) -> str | None:
        """Write the applied steps as commands. Gives None if only a replay can repeat them."""
        if self._stepper.model.path is None:
            raise FoldlightError("A command names its model's file, and this model has none.")
        return command_line(self._stepper)
