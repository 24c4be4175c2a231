"""The one class that the window, the command line and scripts drive."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Self

import onnx

from foldlight_passes import diffing, document, inspection, replaying, two_stage
from foldlight_passes.editor import Editor, PathName
from foldlight_passes.errors import FoldlightError
from foldlight_passes.explain import origins, pairs, remedies
from foldlight_passes.explain.outlook import Outlook
from foldlight_passes.guard import Protected
from foldlight_passes.model import save as saving
from foldlight_passes.model.files import parse_text
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.model.load import load
from foldlight_passes.model.serialize import Serializer, Store, store_inline
from foldlight_passes.reading import Fingerprint
from foldlight_passes.reports import (
    Blocker,
    Departure,
    Details,
    Explanation,
    ModelDiff,
    Row,
    Setting,
)
from foldlight_passes.runtime import search, tensors
from foldlight_passes.runtime.inputs import input_form
from foldlight_passes.runtime.results import (
    Comparison,
    Culprit,
    InputForm,
    InputSpec,
    RunOptions,
    RunResult,
    TensorReport,
)
from foldlight_passes.runtime.runs import Runs
from foldlight_passes.view import ViewUpdate
from foldlight_passes.viewing import ViewSource


class Workspace(Editor):
    """An open model and its history. Bad input raises FoldlightError and changes nothing."""

    def __init__(self, source: PathName | onnx.ModelProto) -> None:
        self._source = source if isinstance(source, onnx.ModelProto) else Path(source).absolute()
        super().__init__(load(source if isinstance(source, onnx.ModelProto) else Path(source)))
        self.text: str | None = None  # what the model was parsed from, if it has no file
        self.runs = Runs(self)
        self.data_files = saving.data_files(self.model)
        self._fingerprint = Fingerprint(self._source) if isinstance(self._source, Path) else None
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
        return search.first_bad_step(self, inputs, options)

    def first_divergence(self, inputs: InputSpec, options: RunOptions) -> Culprit:
        return search.first_divergence(self, inputs, options)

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
            lambda: search.value_in_run(self, value, inputs, options),
        )
        return tensors.describe(value.name, array, source, index)

    def save_part(
        self, nodes: Sequence[int], path: PathName, inputs: InputSpec | None = None
    ) -> None:
        """Save nodes as a model; with `inputs`, one node with its neighbours and what they get."""
        chosen = [self.node(key) for key in nodes]
        around = search.neighbourhood(chosen[0]) if inputs and len(chosen) == 1 else chosen
        search.save_part(self, around, Path(path), inputs)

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
        return Protected(self.model.path, frozenset(self.data_files), frozenset(self.rule_files))

    def serialize(
        self, store: Store = store_inline, strip_origins: bool = False
    ) -> onnx.ModelProto:
        stale = self.driver.analysis.contradicts_stored if self.model.rewritten else None
        return Serializer(self.model, store, stale, strip_origins).model()

    @property
    def saves_externally(self) -> bool:
        return saving.needs_data_file(self.model, self.data_files)

    def to_proto(self) -> onnx.ModelProto:
        """The present model, with all its weights in it."""
        return self.serialize()

    def save(self, path: PathName, strip_origins: bool = False) -> None:
        """Atomically. Weights go to PATH.data if they came from such a file, or exceed 2 GB."""
        if self._fingerprint and Path(path).resolve() == self._fingerprint.path.resolve():
            self._fingerprint.digest()  # while the file is still the one that was opened
        self.write(Path(path), lambda store: self.serialize(store, strip_origins))
        if not self.history.branches and not any(r.step.note for r in self.history.records):
            self._mark_saved()  # branches and notes are kept only by a history

    def write(self, path: Path, serialize: saving.Serialize, durable: bool = True) -> None:
        saving.save(self.model, serialize, path, self.data_files, durable)

    def describe_history(self, hashed: bool = True, model: Path | None = None) -> document.Document:
        """`model` is a copy of the original, for one that came from memory."""
        digest = self._fingerprint.digest() if self._fingerprint and hashed else ""
        path = model or self.model.path
        if path is None and self.text is None:
            raise FoldlightError("A history names its model's file: open the model from a path.")
        return replaying.describe(self.history, path, digest, self.text)

    def save_history(self, path: PathName) -> None:
        """As a .foldlight file, with branches and notes."""
        document.write(self.describe_history(), Path(path))
        self._mark_saved()

    def replay(self, path: PathName) -> list[str]:
        """Apply a .foldlight file. Gives a sentence for each thing that no longer fits."""
        saved = document.read(Path(path))
        changed = self._fingerprint and saved.sha256 not in ("", self._fingerprint.digest())
        problems = ["The model has changed since this history was saved."] if changed else []
        problems += replaying.replay(self, saved)
        if not problems:
            self._mark_saved()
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
    ) -> None:
        """Write a constant folder and the main model that takes its outputs.

        It starts again from the file and the settings: rewrites so far have seen the weights.
        """
        if Path(main).resolve() == Path(folder).resolve():
            raise FoldlightError("The folder and the main model need two different files.")
        with Workspace(self._source) as fresh:
            fresh.stop, fresh.on_progress, fresh.known_passes = (
                self.stop,
                self.on_progress,
                self.known_passes,
            )
            recipes = [record.recipe for record in self.history.applied if "set" in record.recipe]
            fresh.apply_settings([Setting(recipe["set"], recipe["value"]) for recipe in recipes])
            fresh.require_sound()
            lifted = two_stage.lift_parameters(fresh.model, parameters)
            fresh.optimize(passes)
            first = two_stage.split_off_folder(fresh.driver, lifted)
            saving.save(
                first,
                lambda store: Serializer(first, store).model(),
                Path(folder),
                self.data_files,
            )
            fresh.save(main)
