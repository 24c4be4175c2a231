"""A model with its passes and history: the part of a Workspace that changes things."""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

from foldlight_passes.data.reports import Change, Link, PassInfo, Preview, RuleInfo, Setting, Status
from foldlight_passes.data.view import Highlight
from foldlight_passes.explain.near_misses import near_miss
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.model.model import Model
from foldlight_passes.ort.evaluate import Evaluator
from foldlight_passes.ort.packed import HOST
from foldlight_passes.present import timeline
from foldlight_passes.present.highlights import preview_highlight, result_highlight
from foldlight_passes.rewrite.driver import Driver, Endless
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.record import Record
from foldlight_passes.rewrite.rule import Pass
from foldlight_passes.rewrite.user_rules import load_pass
from foldlight_passes.rules import PASSES, UNGROUP
from foldlight_passes.shapes.problems import shape_problems
from foldlight_passes.steps import pins
from foldlight_passes.steps.history import History, Step
from foldlight_passes.steps.options import apply_setting
from foldlight_passes.steps.saved_work import SavedWork
from foldlight_passes.steps.verify import first_bad_step
from foldlight_passes.support.errors import Cancelled, FoldlightError
from foldlight_passes.support.process import Worker
from foldlight_passes.support.wording import shorten, split_names, suggest

T = TypeVar("T")
_MOST_REPAIRS = 16
PathName = str | PathLike[str]


def _as_text(option: str, value: object) -> str:
    """An option's value as the command line would give it, which is how a history stores it."""
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, Integral):
        return str(value)
    raise FoldlightError(
        f"The value of '{option}' must be text, a whole number, True or False, not {value!r}."
    )


def _title_of_option(record: Record) -> str:
    return shorten(" ".join(record.recipe.values()).strip().partition("\n")[0], 40)


class Editor:
    """A model with its passes and history. `Workspace` adds explanations, runs and files."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.stop = threading.Event()  # set it from any thread to cancel the work in hand
        self.on_progress: Callable[[str], None] = lambda text: None
        self.worker = Worker(*HOST)
        self.driver = Driver(model, Evaluator(self.worker, lambda: self.stop.is_set()), self.poll)
        self.history = History()
        self.known_passes = {pass_.name: pass_ for pass_ in PASSES}
        self.rule_files: list[Path] = []
        self._origin_size = model.node_count, model.constant_bytes
        self._stepping: tuple[str, Record | None, Iterator[Record]] | None = None
        self.saved_work = SavedWork(self.history, model.path)
        self._cache: dict[Hashable, Any] = {}
        self._cache_state: Record | None = None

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
        if not isinstance(name, str):
            raise FoldlightError(f"A pass is given by its name, not as {name!r}.")
        if name not in self.known_passes:
            raise FoldlightError(f"There is no pass '{name}'.{suggest(name, self.known_passes)}")
        return self.known_passes[name]

    def _ordered(self, names: Iterable[str] | None = None) -> list[Pass]:
        """The passes of these names, or of a list such as `a,b`. None means `all`."""
        if names is None:
            names = ["all"]
        elif isinstance(names, str):
            names = split_names(names)
        every = [self.known_passes[name] for name in self.passes]
        found: list[Pass] = []
        for name in names:
            if name == "all":
                found += [pass_ for pass_ in every if pass_.default]
            else:
                found.append(self.find_pass(name))
        return found

    def load_rules(self, path: PathName) -> str:
        """Run a Python file and add its rules as a pass, named after the file. Gives that name."""
        pass_ = load_pass(Path(path), PASSES)
        self.known_passes[pass_.name] = pass_
        self.rule_files = list(dict.fromkeys([*self.rule_files, Path(path).absolute()]))
        for rule in pass_.rules:
            self.driver.faults.pop(rule.name, None)
        self._cache, self._stepping = {}, None
        return pass_.name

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
            if records:
                return Preview(len(records), records[0].summary, highlight)
            return near_miss(self.driver, self.find_pass(pass_name), highlight.title)

        return self.cached(("preview", pass_name), compute)

    def step(self, pass_name: str | None = None) -> Change | None:
        """Apply one rewrite: of this pass, or else of the pass in hand or the first with one."""
        self.require_sound()
        passes = self._ordered(None if pass_name is None else [pass_name])
        sweeps = [(pass_, self.driver.run(pass_)) for pass_ in passes]
        if self._stepping and self._stepping[1] is self.history.state:
            name, _, sweep = self._stepping  # going on spares a new survey of the model
            sweeps[:0] = [(pass_, sweep) for pass_ in passes if pass_.name == name]
        for pass_, sweep in sweeps:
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
        """Repeat the passes until nothing changes; by default all but fuse-groups, if [] none."""
        self.require_sound()
        return self.record(self._settle_validly(self._ordered(passes)))

    def _settle_validly(self, passes: list[Pass]) -> Iterator[tuple[Pass | None, Record]]:
        """If a rule of ours leaves the model invalid, go back, protect its node, and go on.

        onnx's inference and onnxruntime's loading refuse some right models, in more ways than a
        rule could foresee.
        """
        start = self.position
        yield from self.driver.settle(passes)
        for _ in range(_MOST_REPAIRS):
            bad = first_bad_step(self.driver, self.history, start)
            if bad is None:
                return
            record = self.history.records[bad.position - 1]
            if not record.matched or self.is_by_users_rule(record):
                return  # saving will refuse, and name it
            self.history.cut(bad.position - 1)
            name = self.model.name_for(record.matched[-1])
            yield None, apply_setting(self.driver, Setting("hold", f"{name}\n{bad.complaint}"))
            yield from self.driver.settle(passes)

    def is_by_users_rule(self, record: Record) -> bool:
        pass_ = self.known_passes.get(record.recipe.get("pass", ""))
        return pass_ is not None and any(rule.is_users for rule in pass_.rules)

    def set(self, option: str, value: str | int | bool = "") -> Change:
        """Apply an option of the command line as a step, such as `set("pin", "batch=1")`."""
        if not isinstance(option, str):
            raise FoldlightError(f"An option is given by its name, not as {option!r}.")
        return self.apply_settings([Setting(option, _as_text(option, value))])[0]

    def _with_known_names(self, setting: Setting) -> Setting:
        """For an option that lists passes or rules: the list without spaces, if all exist."""
        if setting.name not in ("disable", "enable", "order"):
            return setting
        known = list(self.known_passes)
        if setting.name != "order":
            known += [rule.name for pass_ in self.known_passes.values() for rule in pass_.rules]
        names = split_names(setting.value)
        if not names:
            raise FoldlightError(f"The option '{setting.name}' names no pass or rule.")
        for name in names:
            if name not in known:
                raise FoldlightError(f"There is no pass or rule '{name}'.{suggest(name, known)}")
        return Setting(setting.name, ",".join(names))

    def apply_settings(self, settings: Sequence[Setting]) -> list[Change]:
        """All of them as one action, or none."""
        settings = [self._with_known_names(setting) for setting in settings]
        if fault := pins.fault_after(settings, self.driver):
            flags = shorten(" ".join(flag for setting in settings for flag in setting.flags), 120)
            raise FoldlightError(
                f"With {flags} the model would no longer load: {shorten(fault, 240).rstrip('. ')}. "
                "A runtime checks every branch, also one that never runs. If that node is in one, "
                "first bind or pin what decides the If."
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
                title = pass_.name if pass_ else _title_of_option(record)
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

    def switch_branch(self, index: int) -> None:
        """Go to the end of a line that was left by stepping after an undo."""
        if not 0 <= index < len(self.history.branches):
            raise FoldlightError(f"The history has no branch {index}.")
        self.history.switch(index)

    def annotate(self, position: int, note: str) -> None:
        """Keep a note with the step that leads to this position."""
        if not 0 < position <= len(self.history.records):
            raise FoldlightError(f"No step leads to position {position}.")
        self.history.records[position - 1].step.note = note
        self.mark_unsaved()

    def mark_unsaved(self) -> None:
        """Count the history as work that no file holds."""
        self.saved_work.changed()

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

    def marks(self) -> Highlight:
        """What the last action made."""
        records = self.history.records[self.history.action_boundary(forward=False) : self.position]
        titles = {record.step.title for record in records}
        return result_highlight(
            f"After {titles.pop() if len(titles) == 1 else 'the passes'}", records
        )

    def status(self) -> Status:
        model = self.model
        problems = [
            Link(problem.node.id if problem.node else 0, problem.message)
            for problem in (*model.problems, *shape_problems(self.driver.analysis))
        ]
        passes = tuple(
            PassInfo(p.name, p.doc, tuple(RuleInfo(r.name, r.doc) for r in p.rules), p.default)
            for p in self._ordered(self.passes)
        )
        return Status(
            position=self.position,
            nodes=model.node_count,
            bytes=model.constant_bytes,
            steps=timeline.steps(self.history, *self._origin_size),
            branches=timeline.branches(self.history),
            options=model.options,
            passes=passes,
            problems=tuple(problems),
            editable=not any(problem.fatal for problem in model.problems),
            saved=self.saved_work.is_saved,
            faults=tuple(self.driver.faults.values()),
        )
