"""Applies steps to a model, and moves in their history."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path
from typing import assert_never

from foldlight_passes.data import options
from foldlight_passes.data.hand_edits import find_edit
from foldlight_passes.data.reports import Change
from foldlight_passes.data.steps import (
    Accuracy,
    ApplyRule,
    ChangeModel,
    Effect,
    HandEdit,
    HoldNode,
    Request,
    RuntimeStep,
    SetOption,
    Step,
)
from foldlight_passes.hand_edits.applying import apply_edit
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.model.model import Model
from foldlight_passes.ort.api import OrtWorker, ort_worker
from foldlight_passes.ort.evaluate import Evaluator
from foldlight_passes.rewrite.driver import Driver, Endless
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.record import HistoryEntry, Record
from foldlight_passes.rewrite.rule import Pass
from foldlight_passes.rewrite.sites import Site
from foldlight_passes.rewrite.user_rules import load_pass
from foldlight_passes.rules import INLINE_FUNCTIONS, PASSES, UNGROUP
from foldlight_passes.steps import aiming, pins
from foldlight_passes.steps.cache import StateCache
from foldlight_passes.steps.cursor import Cursor, NotReached
from foldlight_passes.steps.history import History
from foldlight_passes.steps.options import apply_hold, apply_option
from foldlight_passes.steps.pass_list import PassList
from foldlight_passes.steps.verify import first_invalid_step
from foldlight_passes.support.errors import FoldlightError
from foldlight_passes.support.monitor import Monitor
from foldlight_passes.support.wording import shorten

_MOST_HELD_NODES = 16  # in one call of `optimize`
_LONGEST_TITLE = 40


class Stepper:
    """A model with its passes and its history. A Workspace owns it, and its other parts read it.

    Every lasting change of the model goes through `record`, and so can be undone.
    """

    def __init__(self, model: Model) -> None:
        self.model = model
        self.monitor = Monitor()
        self.driver = Driver(
            model, Evaluator(ort_worker(), self.monitor.is_stopped), self.monitor.poll
        )
        self.history = History()
        self.passes = PassList(model)
        self.cache = StateCache(self.history)
        self.cursor = Cursor(self.driver, self.history)
        # Runs the model after a hand edit, and raises if that shows a fault. The Editor sets it.
        self.prove_last_edit: Callable[[], None] = lambda: None

    def close(self) -> None:
        """Stop the onnxruntime process."""
        self.ort.close()

    # The model as it is now

    @property
    def ort(self) -> OrtWorker:
        return self.driver.evaluator.worker

    @property
    def position(self) -> int:
        return self.history.position

    @property
    def facts(self) -> Facts:
        return self.cache.get("facts", self.driver.facts)

    def item(self, key: int) -> Node | Value | None:
        """Find the node or value with this id."""
        return self.cache.get("items", self._items_by_id).get(key)

    def _items_by_id(self) -> dict[int, Node | Value]:
        items: dict[int, Node | Value] = {}
        for graph in self.model.graphs():
            items.update((value.id, value) for value in (*graph.values(), *graph.outputs))
            items.update((node.id, node) for node in graph.nodes)
        return items

    def node(self, key: str | int) -> Node:
        """Find a node by its id, by its name, or by the name of an output."""
        found = self.model.find_node(key) if isinstance(key, str) else self.item(key)
        if not isinstance(found, Node):
            raise FoldlightError("That node is no longer in the model.")
        return found

    def require_sound(self) -> None:
        """Raise if the model has a problem with which no pass can work."""
        for problem in self.model.problems:
            if problem.fatal:
                raise FoldlightError(problem.message)

    def begin_change(self) -> None:
        """Close the trace of onnxruntime, which a change outdates. Within it, refuse."""
        if self.history.is_on_detour:
            raise FoldlightError(
                "This is onnxruntime's graph, which is read-only. Close the trace to change your "
                "model."
            )
        self.history.close_detour()

    # Passes

    def load_rules(self, path: Path) -> str:
        """Run a Python file, and add its rules as a pass that is named after it. Gives the name."""
        pass_ = load_pass(path, PASSES)
        self.passes.add(pass_, path.absolute())
        for rule in pass_.rules:
            self.driver.faults.pop(rule.name, None)
        self.cache.clear()
        self.cursor.forget()
        return pass_.name

    def unload_rules(self, pass_name: str) -> None:
        """Take out the pass that `load_rules` added. Its steps stay in the history."""
        self.passes.remove(pass_name)
        self.cache.clear()
        self.cursor.forget()

    def step(self, pass_name: str | None = None) -> Change | None:
        """Apply one rewrite: of this pass, or else of the pass in hand or the first with one."""
        self.require_sound()
        changes = self.record(self.cursor.step(self.passes_to_step(pass_name)))
        return changes[0] if changes else None

    def passes_to_step(self, pass_name: str | None) -> list[Pass]:
        return self.passes.choose(None if pass_name is None else [pass_name])

    def run_to(self, node: int, pass_name: str | None = None) -> list[Change]:
        """Step until the next rewrite touches this node. If none ever does, change nothing."""
        self.require_sound()
        goal = self.node(node)
        passes = self.passes_to_step(pass_name)
        try:
            return self.record(self.cursor.run_to(passes, goal.id), undone_by=(Endless, NotReached))
        except NotReached:
            raise aiming.no_rewrite_of(goal, passes) from None

    def apply_at(self, node: int, pass_name: str | None = None) -> list[Change]:
        """Apply the rewrite that touches this node, whether or not it is its turn."""
        self.begin_change()
        pass_, rule, site = self._aim(node, pass_name)
        outcome = self.driver.attempt(pass_, rule, site, self.driver.facts(), starts_sweep=True)
        if not isinstance(outcome, Record):
            raise FoldlightError(
                f"`{rule.name}` applies to {site} only after earlier rewrites. "
                "Run to the node first."
            )
        return self.record([outcome])

    def rewrite_node(self, node: int) -> list[Change]:
        """Apply the rewrite that takes this node away, after those that it has to wait for."""
        self.require_sound()
        self.begin_change()
        return self.record(aiming.until_gone(self.driver, self.passes.default, self.node(node)))

    def skip_at(self, node: int, pass_name: str | None = None) -> list[Change]:
        """Keep the passes from making the rewrite that touches this node."""
        _, rule, site = self._aim(node, pass_name)
        return self._skip(rule.name, site)

    def skip_next(self, pass_name: str | None = None) -> list[Change]:
        """Keep the passes from making the rewrite that `step` would apply."""
        self.require_sound()
        passes = self.passes_to_step(pass_name)
        record = self.cursor.peek(passes)
        if record is None:
            return []
        step = record.step
        assert isinstance(step, ApplyRule)
        sites = self.driver.sites(self.passes.find(step.pass_name))
        return self._skip(step.rule, next(site for site in sites if site.id == step.site_id))

    def _aim(self, node: int, pass_name: str | None) -> aiming.Aim:
        self.require_sound()
        return aiming.rewrite_at(self.driver, self.passes_to_step(pass_name), self.node(node))

    def _skip(self, rule: str, site: Site) -> list[Change]:
        name = self.model.name_for(site) if isinstance(site, Node) else site.name
        return self.set_options([options.SKIP.set_to(f"{rule}={name}")])

    def run_pass(self, pass_name: str) -> list[Change]:
        """Apply the rewrites of one pass until it has none left."""
        self.require_sound()
        return self.record(self.driver.run(self.passes.find(pass_name)))

    def run_next_pass(self) -> list[Change]:
        """Run the first pass that has anything to do."""
        for pass_ in self.passes.default:
            if changes := self.run_pass(pass_.name):
                return changes
        return []

    def optimize(self, passes: Sequence[str] | None = None) -> list[Change]:
        """Repeat the passes until nothing changes, which is called a fixed point."""
        self.require_sound()
        return self.record(self.settle_validly(self.passes.choose(passes)))

    def settle_validly(self, passes: list[Pass]) -> Iterator[Record]:
        """If a rule of ours leaves the model invalid, go back, hold its node, and go on.

        onnx's inference and onnxruntime's loading refuse some right models, in more ways than a
        rule could foresee.
        """
        start = self.position
        yield from self.driver.settle(passes)
        for _ in range(_MOST_HELD_NODES):
            invalid = first_invalid_step(self.driver, self.history, start)
            if invalid is None:
                return
            record = self.history.records[invalid.position - 1]
            if not record.matched or record.step.accuracy is Accuracy.NONE:
                return  # it is not ours to repair: saving will refuse, and name it
            self.history.cut(invalid.position - 1)
            name = self.model.name_for(record.matched[-1])
            yield apply_hold(self.model, HoldNode(name, invalid.complaint))
            yield from self.driver.settle(passes)

    def ungroup(self, node: int) -> list[Change]:
        """Put the nodes of a fused group back."""
        self.begin_change()
        rule = UNGROUP.rules[0]
        outcome = self.driver.attempt(UNGROUP, rule, self.node(node), self.driver.facts())
        if not isinstance(outcome, Record):
            reason = outcome.message if outcome else "it is not a group"
            raise FoldlightError(f"Not ungrouped: {reason}.")
        return self.record([outcome])

    # Options and hand edits

    def set_options(self, steps: Sequence[Request]) -> list[Change]:
        """Apply options and hand edits as one command: all of them, or none."""
        return self.record(self.requested(steps), undone_by=(FoldlightError,))

    def requested(self, steps: Iterable[Request], proven: bool = True) -> Iterator[Record]:
        """Apply them for `record`. With `proven`, a hand edit is then tried in a run."""
        for _, run in groupby(steps, type):
            group = list(run)
            yield from self._option_records([each for each in group if isinstance(each, SetOption)])
            for edit in (each for each in group if isinstance(each, HandEdit)):
                if find_edit(edit.name).needs_inlining:
                    yield from self.inlining()
                self.monitor.report(f"Editing: {edit.name}")
                yield apply_edit(self.driver, edit)
                if proven:
                    self.prove_last_edit()

    def _option_records(self, steps: Sequence[SetOption]) -> Iterator[Record]:
        steps = [self.passes.with_known_names(step) for step in steps]
        pins.require_loadable(steps, self.driver)
        return (apply_option(self.model, step) for step in steps)

    def set_protected(self, nodes: Sequence[int], is_protected: bool) -> list[Change]:
        option = options.PROTECT if is_protected else options.UNPROTECT
        names = [self.model.name_for(self.node(key)) for key in nodes]
        return self.set_options([option.set_to(name) for name in names])

    def inlining(self) -> Iterator[Record]:
        """A function has other shapes and types in each call, so some edits must see it inlined."""
        if self.model.functions:
            self.require_sound()
            yield from self.driver.run(INLINE_FUNCTIONS)

    @contextmanager
    def trying(self, records: Iterable[Record]) -> Iterator[None]:
        """Have steps in the history for a while, so that they can be run. No view sees them."""
        self.begin_change()
        with self.driver.trial(), self.cache.kept(), self.history.taken_back_on() as take_back:
            try:
                self.record(records, undone_by=())
                yield
            finally:
                take_back()

    # The history

    def record(
        self, records: Iterable[Record], undone_by: tuple[type[Exception], ...] = (Endless,)
    ) -> list[Change]:
        """Enter steps in the history while they are applied, all as one command.

        The exceptions `undone_by` take them all back. Any other, such as Cancelled, keeps those
        that were made so far.
        """
        self.begin_change()
        history = self.history
        start = history.position
        command = object()
        with history.taken_back_on(*undone_by):
            for record in records:
                title = _entry_title(record.step)
                previous = history.state
                if history.position > start and previous and _same_pass(previous.step, record.step):
                    entry = previous.entry
                else:
                    entry = self.new_entry(title, command)
                history.append(record, entry)
                count = history.position - start
                self.monitor.report(f"{title}: {count:,} rewrites, {record.nodes:,} nodes")
        return history.changes(start, history.position)

    def new_entry(self, title: str, command: object) -> HistoryEntry:
        """Make a row for the history. One that is titled with a pass gets the marks of that."""
        pass_ = self.passes.including_manual(title)
        if pass_ is None:
            return HistoryEntry(title, command)
        return HistoryEntry(title, command, pass_.made)

    def changes(self, start: int = 0, end: int | None = None) -> list[Change]:
        """List the steps, with those that were undone and can be redone."""
        return self.history.changes(start, len(self.history.records) if end is None else end)

    def undo(self) -> None:
        self.history.jump(self.history.undo_position())

    def redo(self) -> None:
        self.history.jump(self.history.redo_position())

    def jump(self, position: int) -> None:
        """Go to the model as it was after this many steps."""
        last = len(self.history.records)
        if not 0 <= position <= last:
            raise FoldlightError(f"The history has positions 0 to {last}, not {position}.")
        self.history.jump(position)

    def move_by(self, steps: int) -> None:
        """Go forwards, or backwards if `steps` is negative, but not past either end."""
        last = len(self.history.records)
        self.history.jump(min(max(self.position + steps, 0), last))

    def switch_branch(self, index: int) -> None:
        """Go to the end of a line that was left by stepping after an undo."""
        if not 0 <= index < len(self.history.branches):
            raise FoldlightError(f"The history has no branch {index}.")
        self.history.switch(index)

    @contextmanager
    def visiting(self, position: int) -> Iterator[None]:
        """Let the model be as it was or will be, for a while. The views do not see it."""
        here = self.position
        if position == here:
            yield
            return
        with self.driver.trial(), self.cache.kept():
            try:
                self.jump(position)
                yield
            finally:
                self.history.jump(here)


def _same_pass(first: Step, second: Step) -> bool:
    if isinstance(first, ApplyRule) and isinstance(second, ApplyRule):
        return first.pass_name == second.pass_name
    return False


def _entry_title(step: Step) -> str:
    match step:
        case ApplyRule():
            return step.pass_name
        case SetOption():
            first_line = f"{step.name} {step.value}".strip().partition("\n")[0]
            return shorten(first_line, _LONGEST_TITLE)
        case HandEdit():
            is_short = step.name != "replace" and step.effect is not Effect.PRECISION
            title = " ".join([step.name, *step.values]) if is_short else step.name
            return shorten(title, _LONGEST_TITLE)
        case HoldNode():
            return shorten(f"{step.name} {step.node}", _LONGEST_TITLE)
        case ChangeModel() | RuntimeStep():
            return step.name
        case _:
            assert_never(step)
