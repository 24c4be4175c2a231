"""The one class that the window, the command line and scripts drive."""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any, Self, TypeVar

import onnx

from foldlight_passes import inspection, timeline, two_stage
from foldlight_passes.child import Worker
from foldlight_passes.errors import Cancelled, FoldlightError
from foldlight_passes.explain import origins, pairs, remedies
from foldlight_passes.explain.outlook import Outlook
from foldlight_passes.model import save as saving
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.model.load import load
from foldlight_passes.model.serialize import Serializer, Store, store_inline
from foldlight_passes.reports import (
    Blocker,
    Change,
    Departure,
    Details,
    Explanation,
    Link,
    PassInfo,
    Preview,
    Row,
    RuleInfo,
    Setting,
    Status,
)  # fmt: skip
from foldlight_passes.rewrite.driver import Driver, Endless
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.history import History, Record, Step
from foldlight_passes.rewrite.rule import Pass
from foldlight_passes.rewrite.settings import apply_setting
from foldlight_passes.rules import PASSES, UNGROUP
from foldlight_passes.runtime import search, tensors
from foldlight_passes.runtime.evaluate import Evaluator
from foldlight_passes.runtime.inputs import input_form
from foldlight_passes.runtime.packed import HOST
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
from foldlight_passes.text import shorten, suggest
from foldlight_passes.view import Highlight, ViewUpdate
from foldlight_passes.viewing import ViewSource, preview_highlight, result_highlight

T = TypeVar("T")
PathName = str | PathLike[str]


class Workspace:
    """An open model and its history. Bad input raises FoldlightError and changes nothing."""

    def __init__(self, source: PathName | onnx.ModelProto) -> None:
        self._source = source if isinstance(source, onnx.ModelProto) else Path(source)
        self.model = load(self._source)
        self.stop = threading.Event()  # set it from any thread to cancel the work in hand
        self.on_progress: Callable[[str], None] = lambda text: None
        self.worker = Worker(*HOST)
        self.driver = Driver(self.model, Evaluator(self.worker, self.stop.is_set), self.poll)
        self.history = History()
        self.runs = Runs(self)
        self.known_passes = {pass_.name: pass_ for pass_ in PASSES}
        self.origin_size = self.model.node_count, self.model.constant_bytes
        self.data_files = saving.data_files(self.model)
        self._views: ViewSource | None = None
        self._stepping: tuple[str, Record | None, Iterator[Record]] | None = None
        self._saved: Record | None = None
        self._cache: dict[Hashable, Any] = {}
        self._cache_state: Record | None = None

    def close(self) -> None:
        """Stop the onnxruntime process and remove temporary files."""
        self.worker.close()
        self.runs.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def poll(self) -> None:
        if self.stop.is_set():
            raise Cancelled

    def cached(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Kept until the model changes."""
        if self._cache_state is not self.history.state:
            self._cache, self._cache_state = {}, self.history.state
        cache = self._cache
        if key not in cache:
            cache[key] = compute()
        result: T = cache[key]
        return result

    @property
    def facts(self) -> Facts:
        return self.cached("facts", self.driver.facts)

    # Passes

    @property
    def passes(self) -> list[str]:
        """The names of all passes, in the order in which they run."""
        order = [name for name in self.model.options.order if name in self.known_passes]
        return list(dict.fromkeys([*order, *self.known_passes]))

    @property
    def node_count(self) -> int:
        """In the main graph and its subgraphs. Constant nodes are not counted."""
        return self.model.node_count

    def find_pass(self, name: str) -> Pass:
        if name not in self.known_passes:
            raise FoldlightError(f"There is no pass '{name}'.{suggest(name, self.known_passes)}")
        return self.known_passes[name]

    def _ordered(self, names: Iterable[str] | None = None) -> list[Pass]:
        every = [self.known_passes[name] for name in self.passes]
        usual = [pass_ for pass_ in every if pass_.default]
        return [
            p
            for name in names or ["all"]
            for p in (usual if name == "all" else [self.find_pass(name)])
        ]

    def require_sound(self) -> None:
        if problem := next((problem for problem in self.model.problems if problem.fatal), None):
            raise FoldlightError(problem.message)

    def preview(self, pass_name: str) -> Preview:
        """What `run_pass` would do. It is found by doing it and undoing it."""

        def compute() -> Preview:
            self.require_sound()
            with self.driver.trial() as records:
                records.extend(self.driver.run(self.find_pass(pass_name)))
            highlight = preview_highlight(f"Preview of {pass_name}", records, self.model.last_id)
            return Preview(len(records), records[0].summary if records else "", highlight)

        return self.cached(("preview", pass_name), compute)

    def step(self, pass_name: str | None = None) -> Change | None:
        """Apply the next rewrite of this pass, or of the first pass that has one."""
        self.require_sound()
        for pass_ in self._ordered(pass_name and [pass_name] or None):
            sweeps = [self.driver.run(pass_)]
            if self._stepping and self._stepping[:2] == (pass_.name, self.history.state):
                sweeps.insert(0, self._stepping[2])  # going on spares a new survey of the model
            for sweep in sweeps:
                if changes := self.record((pass_, record) for record in islice(sweep, 1)):
                    self._stepping = pass_.name, self.history.state, sweep
                    return changes[0]
        return None

    def run_pass(self, pass_name: str) -> list[Change]:
        """Apply the rewrites of one pass until it has none left."""
        self.require_sound()
        pass_ = self.find_pass(pass_name)
        return self.record((pass_, record) for record in self.driver.run(pass_))

    def optimize(self, passes: Sequence[str] | None = None) -> list[Change]:
        """Repeat the passes until nothing changes; by default all but fuse-groups."""
        self.require_sound()
        return self.record(self.driver.settle(self._ordered(passes)))

    def set(self, option: str, value: str = "") -> Change:
        """Apply an option of the command line as a step, such as `set("pin", "batch=1")`."""
        return self.apply_settings([Setting(option, value)])[0]

    def apply_settings(self, settings: Sequence[Setting]) -> list[Change]:
        """All of them as one action, or none."""
        rules = [rule.name for pass_ in self.known_passes.values() for rule in pass_.rules]
        for name, value in settings:
            known = [*self.known_passes, *(() if name == "order" else rules)]
            for given in value.split(",") if name in ("disable", "enable", "order") else ():
                if given not in known:
                    raise FoldlightError(
                        f"There is no pass or rule '{given}'.{suggest(given, known)}"
                    )
        applied = ((None, apply_setting(self.driver, setting)) for setting in settings)
        return self.record(applied, undone_by=FoldlightError)

    def ungroup(self, node: int) -> list[Change]:
        record = self.driver.attempt(
            UNGROUP, UNGROUP.rules[0], self.node(node), self.driver.facts()
        )
        if not isinstance(record, Record):
            raise FoldlightError(
                f"Not ungrouped: {record.message if record else 'it is no group'}."
            )
        return self.record([(UNGROUP, record)])

    def record(
        self, applied: Iterable[tuple[Pass | None, Record]], undone_by: type[Exception] = Endless
    ) -> list[Change]:
        """Enter rewrites in the history as they are applied. Cancelling keeps those made so far."""
        history, action = self.history, object()
        start, line, branches = history.position, history.records, len(history.branches)
        length, step = len(line), None
        try:
            for pass_, record in applied:
                title = (
                    pass_.name if pass_ else shorten(" ".join(record.recipe.values()).strip(), 40)
                )
                if step is None or step.title != title:
                    step = Step(title, action, pass_.made) if pass_ else Step(title, action)
                history.append(record, step)
                self.on_progress(
                    f"{title}: {history.position - start:,} rewrites, {record.nodes:,} nodes"
                )
        except undone_by:
            history.jump(start)
            history.records = line[:length]
            del history.branches[branches:]
            raise
        return timeline.changes(history, start, history.position)

    # History

    @property
    def position(self) -> int:
        """How many rewrites and settings are applied."""
        return self.history.position

    def changes(self, start: int = 0, end: int | None = None) -> list[Change]:
        """The history, with what has been undone and can be redone."""
        return timeline.changes(
            self.history, start, len(self.history.records) if end is None else end
        )

    def undo(self) -> None:
        """Take back the last call that changed the model."""
        self.history.jump(self.history.action_boundary(forward=False))

    def redo(self) -> None:
        self.history.jump(self.history.action_boundary(forward=True))

    def jump(self, position: int) -> None:
        """Go to the model as it was after this many rewrites."""
        if not 0 <= position <= len(self.history.records):
            raise FoldlightError(
                f"The history has positions 0 to {len(self.history.records)}, not {position}."
            )
        self.history.jump(position)

    @contextmanager
    def visiting(self, position: int) -> Iterator[None]:
        """The model as it was or will be, for a while, unseen by the views."""
        here, cache = self.position, (self._cache, self._cache_state)
        if position == here:
            yield
            return
        with self.driver.trial():
            try:
                self.jump(position)
                yield
            finally:
                self.history.jump(here)
                self._cache, self._cache_state = cache

    # Explanations

    def item(self, key: int) -> Node | Value | None:
        def index() -> dict[int, Node | Value]:
            graphs = list(self.model.graphs())
            values = (v for graph in graphs for v in (*graph.values(), *graph.outputs))
            items: list[Node | Value] = [
                *values,
                *(node for graph in graphs for node in graph.nodes),
            ]
            return {item.id: item for item in items}

        return self.cached("index", index).get(key)

    def node(self, key: str | int) -> Node:
        found = self.model.find_node(key) if isinstance(key, str) else self.item(key)
        if not isinstance(found, Node):
            raise FoldlightError("That node is no longer in the model.")
        return found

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

    def marks(self) -> Highlight:
        """What the last action made."""
        records = self.history.records[self.history.action_boundary(forward=False) : self.position]
        titles = {record.step.title for record in records}
        return result_highlight(
            f"After {titles.pop() if len(titles) == 1 else 'the passes'}", records
        )

    def status(self) -> Status:
        model = self.model
        problems = [Link(p.node.id if p.node else 0, p.message) for p in model.problems]
        problems += [
            Link(node.id, f"The inputs of {node} do not suit it: {shorten(error, 200)}")
            for node, error in self.driver.analysis.errors.items()
            if node.alive and node.graph is model.graph
        ]
        passes = tuple(
            PassInfo(p.name, p.doc, tuple(RuleInfo(r.name, r.doc) for r in p.rules), p.default)
            for p in self._ordered(self.passes)
        )
        return Status(
            self.position, model.node_count, model.constant_bytes,
            timeline.steps(self.history, *self.origin_size), timeline.branches(self.history),
            model.options, passes, tuple(problems), not any(p.fatal for p in model.problems),
            self.history.state in (None, self._saved), tuple(self.driver.faults.values()),
        )  # fmt: skip

    # Files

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
        self.write(Path(path), lambda store: self.serialize(store, strip_origins))
        self._saved = self.history.state

    def write(self, path: Path, serialize: saving.Serialize, durable: bool = True) -> None:
        saving.save(self.model, serialize, path, self.data_files, durable)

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
