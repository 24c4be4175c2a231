"""The one class that the window, the command line and scripts drive."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Self

import onnx

from foldlight_passes.compare import diffing
from foldlight_passes.data.reports import (
    Blocker,
    Departure,
    Details,
    Explanation,
    ModelDiff,
    Row,
    Setting,
)
from foldlight_passes.data.results import (
    Comparison,
    Culprit,
    InputForm,
    InputSpec,
    RunOptions,
    RunResult,
    TensorReport,
)
from foldlight_passes.data.view import ViewUpdate
from foldlight_passes.explain import origins, pairs, remedies
from foldlight_passes.explain.fold_forecast import Outlook
from foldlight_passes.formats import history_file
from foldlight_passes.formats import save as saving
from foldlight_passes.formats.load import load
from foldlight_passes.formats.model_file import parse_text
from foldlight_passes.formats.serialize import Serializer, Store, store_inline
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.present import inspection, tensors
from foldlight_passes.present.snapshots import ViewSource
from foldlight_passes.runs import bisection
from foldlight_passes.runs.inputs import input_form
from foldlight_passes.runs.runner import Runs
from foldlight_passes.steps import replay as replaying
from foldlight_passes.steps import two_stage
from foldlight_passes.steps.stepper import Editor, PathName
from foldlight_passes.steps.verify import require_valid_result
from foldlight_passes.support.errors import FoldlightError
from foldlight_passes.support.files import Fingerprint
from foldlight_passes.support.guard import Output, Protected, same_file
from foldlight_passes.support.scratch import Scratch


class Workspace(Editor):
    """An open model and its history. Bad input raises FoldlightError and changes nothing."""

    def __init__(self, source: PathName | onnx.ModelProto) -> None:
        super().__init__(load(source if isinstance(source, onnx.ModelProto) else Path(source)))
        self.text: str | None = None  # what the model was parsed from, if it has no file
        self.runs = Runs(self)
        self.data_files = saving.data_files(self.model)
        self.saved_work.original_reads(self.protected.weights)
        self._fingerprint = Fingerprint(self.model.path) if self.model.path else None
        self._views: ViewSource | None = None

    @classmethod
    def from_text(cls, text: str) -> Self:
        """From ONNX's text form. The header with the IR version and opsets may be left out."""
        workspace = cls(parse_text(text))
        workspace.text = text
        return workspace

    def close(self) -> None:
        """Stop the onnxruntime process and remove temporary files."""
        self.worker.close()
        self.runs.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    # Explanations

    @property
    def outlook(self) -> Outlook:
        self.require_sound()
        return self.cached("outlook", lambda: Outlook(self.driver))

    def explain(self, node: str | int, remedies_too: bool = True) -> Explanation:
        """Whether the node folds, and if not the root causes and the options that would help."""
        found = self.node(node)
        explanation = self.outlook.explain(found)
        if not remedies_too or not explanation.causes:
            return explanation
        offers = self.cached(
            ("remedies", found), lambda: remedies.remedies(found, self.outlook, self.driver)
        )
        return replace(
            explanation, remedies=tuple(offers), later=self.outlook.later(found, self._ordered())
        )

    def explain_pair(self, first: str | int, second: str | int) -> list[Row]:
        return pairs.explain_pair(self.node(first), self.node(second), self.driver, self.facts)

    def blockers(self) -> list[Blocker]:
        """Root causes, ranked by the nodes that each holds back."""
        return self.outlook.blockers()

    def departures(self, text: str) -> list[Departure]:
        return origins.departures(self.history, text)

    def details(self, key: int) -> Details:
        item = self.item(key)
        if isinstance(item, Node):
            return inspection.node_details(item, self.facts, self.history)
        if item is None:
            return inspection.model_details(self.facts)
        return inspection.value_details(item, self.facts, self.history)

    def rule_answers(self, node: str | int) -> list[Row]:
        self.require_sound()
        return inspection.rule_rows(
            self.node(node), self._ordered(self.passes), self.driver, self.facts
        )

    # Runs

    def run(
        self,
        inputs: InputSpec = InputSpec(),
        options: RunOptions = RunOptions(),
        position: int | None = None,
    ) -> RunResult:
        """Execute the model with onnxruntime. Inputs that are not given are generated."""
        return self.runs.run(inputs, options, self.position if position is None else position)

    def check(
        self,
        inputs: InputSpec = InputSpec(),
        options: RunOptions = RunOptions(),
        position: int | None = None,
    ) -> Comparison:
        """Compare the outputs with the original's."""
        return self.runs.compare(
            inputs, options, 0, self.position if position is None else position
        )

    def check_device(self, inputs: InputSpec, options: RunOptions) -> Comparison:
        return self.runs.compare(inputs, options, self.position, self.position, reference="cpu")

    def first_bad_step(
        self, inputs: InputSpec = InputSpec(), options: RunOptions = RunOptions()
    ) -> Culprit:
        """Bisect the history to the one rewrite that changed the outputs."""
        return bisection.first_bad_step(self, inputs, options)

    def first_divergence(self, inputs: InputSpec, options: RunOptions) -> Culprit:
        return bisection.first_divergence(self, inputs, options)

    def input_form(self) -> InputForm:
        return input_form(self.facts)

    def tensor(
        self, key: int, inputs: InputSpec, options: RunOptions, index: Sequence[int] = ()
    ) -> TensorReport:
        """A constant's data, or what a value holds in a run."""
        value = self.item(key)
        if not isinstance(value, Value):
            raise FoldlightError("That value is no longer in the model.")
        if stored := value.tensor or value.default:
            return tensors.describe(value.name, stored.array(), "stored in the model", index)
        array, source = self.cached(
            ("tensor", key, repr(inputs), options.device),
            lambda: bisection.value_in_run(self, value, inputs, options),
        )
        return tensors.describe(value.name, array, source, index)

    def save_part(
        self, nodes: Sequence[int], path: PathName, inputs: InputSpec | None = None
    ) -> list[str]:
        """Save nodes as a model; with `inputs`, one node with its neighbours and what they get.

        Gives remarks as `save` does.
        """
        chosen = [self.node(key) for key in nodes]
        around = bisection.neighbourhood(chosen[0]) if inputs and len(chosen) == 1 else chosen
        output = self.model_output(Path(path))
        self.protected.check(output)
        if inputs:
            self.protected.also(inputs.file).check(output, output.path.with_suffix(".npz"))
        remarks = bisection.save_part(self, around, output.path, inputs)
        self.saved_work.overwritten(output.path)
        return remarks

    # Views

    def view_update(self, with_types: bool = True) -> ViewUpdate:
        self._views = self._views or ViewSource(self.driver.analysis)
        return self._views.update(with_types)

    def view_at(self, position: int) -> ViewUpdate:
        """A whole view, apart from the numbered ones."""
        with self.driver.trial(), self.visiting(position):
            return ViewSource(self.driver.analysis).update()

    def diff(
        self, other: Workspace, inputs: InputSpec = InputSpec(), options: RunOptions = RunOptions()
    ) -> ModelDiff:
        """How another model differs from this one, in structure, weights and outputs."""
        return diffing.diff(self, other, inputs, options)

    # Files

    @property
    def protected(self) -> Protected:
        """The files that no output may overwrite: the model, its weights and the rule files."""
        weights = frozenset(self.data_files | self.model.inlined_data_files)
        return Protected(self.model.path, weights, frozenset(self.rule_files))

    def serialize(
        self, store: Store = store_inline, strip_origins: bool = False
    ) -> onnx.ModelProto:
        correction = self.driver.analysis.corrected_shape if self.model.rewritten else None
        return Serializer(self.model, store, correction, strip_origins).model()

    @property
    def saves_externally(self) -> bool:
        return saving.needs_data_file(self.model, self.data_files)

    def to_proto(self) -> onnx.ModelProto:
        """The present model, with all its weights in it."""
        return self.serialize()

    def model_output(self, path: Path, in_place: bool = False) -> Output:
        """A save of the model, for the guard. With `in_place` it may replace its own file."""
        with_data = self.saves_externally and not saving.is_text(path)
        return Output(path, self.model.path if in_place else None, with_data)

    def save(self, path: PathName, strip_origins: bool = False) -> list[str]:
        """Write the present model, whole or not at all. It may replace the file that was opened.

        Weights go to PATH.data if they came from such a file, or exceed 2 GB. Gives a sentence if
        a text form has no place for some descriptions.
        """
        output = self.model_output(Path(path), in_place=True)
        self.protected.check(output)
        require_valid_result(self.driver, self.history)
        if self._fingerprint and same_file(output.path, self._fingerprint.path):
            self._fingerprint.digest()  # while the file is still the one that was opened
        remarks = self.write(output.path, lambda store: self.serialize(store, strip_origins))
        self.saved_work.model_written(*output.files())
        return remarks

    def write(self, path: Path, serialize: saving.Serialize, durable: bool = True) -> list[str]:
        """Write any model that is made from this one. Only the weights are protected here."""
        output = self.model_output(path)
        Protected(weights=self.protected.weights).check(output)
        with saving.staged(serialize, path, output.with_data, durable) as ready:
            ready.commit()
        return ready.remarks

    def describe_history(
        self, hashed: bool = True, model: Path | None = None
    ) -> history_file.Document:
        """`model` is a copy of the original, for one that came from memory."""
        digest = self._fingerprint.digest() if self._fingerprint and hashed else ""
        path = model or self.model.path
        if path is None and self.text is None:
            raise FoldlightError("A history names its model's file: open the model from a path.")
        return replaying.describe(self.history, path, digest, self.text)

    def save_history(self, path: PathName) -> None:
        """As a .foldlight file, with branches and notes."""
        self.protected.check(Path(path))
        history_file.write(self.describe_history(), Path(path))
        self.saved_work.history_written(Path(path))

    def replay(self, path: PathName) -> list[str]:
        """Apply a .foldlight file. Gives a sentence for each thing that no longer fits."""
        saved = history_file.read(Path(path))
        changed = self._fingerprint and saved.sha256 not in ("", self._fingerprint.digest())
        problems = ["The model has changed since this history was saved."] if changed else []
        is_all_the_work = not self.history.records
        problems += replaying.replay(self, saved)
        if is_all_the_work and not problems:
            self.saved_work.history_written(Path(path))
        return problems

    def replay_without(self, position: int) -> list[str]:
        """Do the history again, less one rewrite. The old line stays as a branch."""
        return replaying.without(self, position)

    def split_folder(
        self,
        main: PathName,
        folder: PathName,
        passes: Sequence[str] | None = None,
        parameters: Sequence[str] = (),
        strip_origins: bool = False,
    ) -> list[str]:
        """Write a constant folder and the main model that takes its outputs: both, or neither.

        It starts again from the original and the settings: rewrites so far have seen the weights.
        Gives remarks as `save` does.
        """
        outputs = self.model_output(Path(folder)), self.model_output(Path(main))
        self.protected.check(*outputs)
        with self._restarted() as fresh, ExitStack() as stack:
            first = two_stage.split(fresh, passes, parameters)
            stages: list[saving.Serialize] = [
                lambda store: Serializer(first, store, strip_origins=strip_origins).model(),
                lambda store: fresh.serialize(store, strip_origins),
            ]
            written = [
                stack.enter_context(saving.staged(serialize, output.path, output.with_data))
                for serialize, output in zip(stages, outputs, strict=True)
            ]
            for ready, output in zip(written, outputs, strict=True):
                ready.commit()
                self.saved_work.overwritten(output.path)
        return [remark for ready in written for remark in ready.remarks]

    @contextmanager
    def _restarted(self) -> Iterator[Workspace]:
        """A copy of the original with the settings applied, and no rewrite.

        It is made from memory: the file may have changed since it was opened, even by our own save.
        """
        self.require_sound()
        recipes = [record.recipe for record in self.history.applied if "set" in record.recipe]
        # A held node may exist only after rewrites; optimizing will hold it again if it must.
        recipes = [recipe for recipe in recipes if recipe["set"] != "hold"]
        with Scratch() as scratch:
            copy = scratch / "original.onnx"
            with self.visiting(0):
                self.write(copy, self.serialize, durable=False)
            with Workspace(copy) as fresh:
                fresh.stop = self.stop
                fresh.on_progress = self.on_progress
                fresh.known_passes = self.known_passes
                fresh.apply_settings([Setting(r["set"], r["value"]) for r in recipes])
                yield fresh
