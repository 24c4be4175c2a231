"""Writes a model and its history to files, and reads a history back."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import onnx

from foldlight_passes.data.steps import HandEdit, RuntimeStep, SetOption
from foldlight_passes.formats import history_file
from foldlight_passes.formats import save as saving
from foldlight_passes.formats.history_file import SavedHistory
from foldlight_passes.formats.load import load
from foldlight_passes.formats.serialize import Serializer, Store, store_inline
from foldlight_passes.steps import replay as replaying
from foldlight_passes.steps import two_stage
from foldlight_passes.steps.saved_work import SavedWork
from foldlight_passes.steps.stepper import Stepper
from foldlight_passes.steps.verify import require_valid_result
from foldlight_passes.support.errors import FoldlightError
from foldlight_passes.support.guard import Output, Protected, same_file
from foldlight_passes.support.scratch import Scratch
from foldlight_passes.support.stamps import Fingerprint


class Saver:
    """The files of one model: where it came from, and what was saved. A Workspace owns it.

    A method that writes a model gives remarks: a sentence for anything that the file leaves out.
    """

    def __init__(self, stepper: Stepper) -> None:
        self._stepper = stepper
        self._model = stepper.model
        self.text: str | None = None  # what the model was parsed from, if it has no file
        self.data_files = saving.data_files(self._model)
        self.saved_work = SavedWork(stepper.history, self._model.path)
        self.saved_work.original_reads(self.protected.weights)
        self._fingerprint = Fingerprint(self._model.path) if self._model.path else None

    @property
    def protected(self) -> Protected:
        """The files that no output may overwrite: the model, its weights, rules and arrays."""
        weights = frozenset(self.data_files | self._model.inlined_data_files)
        steps = [record.step for record in self._stepper.history.records]
        arrays = [step.file for step in steps if isinstance(step, HandEdit)]
        return Protected(self._model.path, weights).also(*self._stepper.passes.rule_files, *arrays)

    # The model

    def serialize(
        self, store: Store = store_inline, strip_origins: bool = False
    ) -> onnx.ModelProto:
        return _serialize(self._stepper, store, strip_origins)

    def model_output(self, path: Path, in_place: bool = False) -> Output:
        """Describe a save of the model for the guard. With `in_place` it may replace its file."""
        needs_data_file = saving.needs_data_file(self._model, self.data_files)
        with_data = needs_data_file and not saving.is_text(path)
        return Output(path, self._model.path if in_place else None, with_data)

    def save(self, path: Path, strip_origins: bool = False) -> list[str]:
        """Write the present model, whole or not at all. It may replace the file that was opened.

        Among the steps of onnxruntime, it is the user's model before them that is saved.
        """
        history = self._stepper.history
        remarks = (
            ["It is your model, without the steps of onnxruntime."] if history.is_on_detour else []
        )
        with self._stepper.visiting(history.own_position):
            return self._save(path, strip_origins) + remarks

    def _save(self, path: Path, strip_origins: bool) -> list[str]:
        output = self.model_output(path, in_place=True)
        self.protected.check(output)
        require_valid_result(self._stepper.driver, self._stepper.history)
        if self._fingerprint and same_file(path, self._fingerprint.path):
            self._fingerprint.digest()  # while the file is still the one that was opened
        remarks = self.write(path, lambda store: self.serialize(store, strip_origins))
        self.saved_work.model_written(*output.files())
        return remarks

    def write(self, path: Path, serialize: saving.Serialize, durable: bool = True) -> list[str]:
        """Write any model that is made from this one. Only the weights are protected here."""
        output = self.model_output(path)
        Protected(weights=self.protected.weights).check(output)
        with saving.staged(serialize, path, output.with_data, durable) as staged:
            staged.commit()
        return staged.remarks

    def save_in_two_stages(
        self,
        main: Path,
        folder: Path,
        passes: Sequence[str] | None = None,
        parameters: Sequence[str] = (),
        strip_origins: bool = False,
    ) -> list[str]:
        """Write a constant folder and the main model that takes its outputs: both, or neither.

        It starts again from the original and the options: rewrites so far have seen the weights.
        """
        outputs = [self.model_output(folder), self.model_output(main)]
        self.protected.check(*outputs)
        with self._restarted() as fresh, ExitStack() as stack:
            folder_model = two_stage.split(fresh, passes, parameters)
            stages: list[saving.Serialize] = [
                lambda store: Serializer(folder_model, store, strip_origins=strip_origins).model(),
                lambda store: _serialize(fresh, store, strip_origins),
            ]
            files = [
                stack.enter_context(saving.staged(serialize, output.path, output.with_data))
                for serialize, output in zip(stages, outputs, strict=True)
            ]
            for staged, output in zip(files, outputs, strict=True):
                staged.commit()
                self.saved_work.overwritten(output.path)
        return [remark for staged in files for remark in staged.remarks]

    @contextmanager
    def _restarted(self) -> Iterator[Stepper]:
        """Make a copy of the original with the options and hand edits applied, and no rewrite.

        It is made from memory: the file may have changed since it was opened, even by our own save.
        """
        stepper = self._stepper
        stepper.require_sound()
        steps = [record.step for record in stepper.history.applied]
        with Scratch() as scratch:
            copy = scratch / "original.onnx"
            with stepper.visiting(0):
                self.write(copy, self.serialize, durable=False)
            with closing(Stepper(load(copy))) as fresh:
                fresh.monitor.follow(stepper.monitor)
                fresh.passes.by_name = stepper.passes.by_name
                requests = [step for step in steps if isinstance(step, SetOption | HandEdit)]
                fresh.set_options(requests)
                yield fresh

    # The history

    def describe_history(self, hashed: bool = True, model: Path | None = None) -> SavedHistory:
        """Give the history's saved form. `model` is a copy of an original that has no file."""
        digest = self._fingerprint.digest() if self._fingerprint and hashed else ""
        path = model or self._model.path
        if path is None and self.text is None:
            raise FoldlightError("A history names its model's file: open the model from a path.")
        return replaying.describe(self._stepper.history, path, digest, self.text)

    def save_history(self, path: Path) -> None:
        """Write a .foldlight file, with the branches and the notes."""
        self.protected.check(path)
        history_file.write(self.describe_history(), path)
        self.saved_work.history_written(path)

    def replay(self, path: Path) -> list[str]:
        """Apply a .foldlight file. Gives a sentence for each thing that no longer fits."""
        saved = history_file.read(path)
        problems = []
        if self._fingerprint and saved.sha256 not in ("", self._fingerprint.digest()):
            problems.append("The model has changed since this history was saved.")
        is_all_the_work = not self._stepper.history.own_records
        problems += replaying.replay(self._stepper, saved)
        if is_all_the_work and not problems:
            self.saved_work.history_written(path)
        return problems

    def replay_without(self, position: int) -> list[str]:
        """Apply the history again, less one step. The old line stays as a branch."""
        return replaying.replay_without(self._stepper, position)

    def annotate(self, position: int, note: str) -> None:
        """Keep a note with the entry that leads to this position. A saved history holds it."""
        records = self._stepper.history.records
        if not 0 < position <= len(records):
            raise FoldlightError(f"No step leads to position {position}.")
        if isinstance(records[position - 1].step, RuntimeStep):
            raise FoldlightError("The steps of onnxruntime are not saved, so they take no note.")
        records[position - 1].entry.note = note
        self.saved_work.changed()


def _serialize(stepper: Stepper, store: Store, strip_origins: bool) -> onnx.ModelProto:
    model = stepper.model
    correction = stepper.driver.analysis.corrected_shape if model.rewritten else None
    return Serializer(model, store, correction, strip_origins).model()
