"""Answers the window's requests, and sends it a new view whenever one has changed the model."""

from __future__ import annotations

import contextlib
import gc
import os
import pickle
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from foldlight_app.engine import opening
from foldlight_app.engine.blame import RuleNote
from foldlight_app.engine.messages import (
    ANY_LOSS,
    Checkpoint,
    Frame,
    Opened,
    Progress,
    Recorded,
    Replayed,
    Request,
    Update,
)
from foldlight_app.engine.pytorch import convert
from foldlight_passes.data.devices import Device
from foldlight_passes.data.reports import LessonPage, ModelDiff, Setting, Status
from foldlight_passes.data.results import InputSpec, RunOptions
from foldlight_passes.data.view import Highlight, ViewUpdate
from foldlight_passes.formats import history_file
from foldlight_passes.formats.history_file import Document
from foldlight_passes.lessons import parsing
from foldlight_passes.lessons.playing import Player
from foldlight_passes.ort.packed import HOST
from foldlight_passes.present.highlights import preview_highlight, result_highlight
from foldlight_passes.present.snapshots import ViewSource
from foldlight_passes.support.errors import FoldlightError
from foldlight_passes.support.files import stamp
from foldlight_passes.support.process import Receive, Worker
from foldlight_passes.support.stamps import Holders
from foldlight_passes.workspace import Workspace

_ANALYSED_AT_ONCE = 200  # nodes; a larger model is drawn before it is analysed
_MOST_COLLECTIONS = 4
# The requests that may load a model and not keep it.
_LOADING = frozenset(
    {"open", "open_text", "convert", "restore", "reload", "revive", "compare_with", "split_folder"}
)


class Service:
    """The engine's state: the open workspace, and what outlasts it from one model to the next."""

    def __init__(self, send: Receive, stop: threading.Event, note: RuleNote) -> None:
        self._send = send
        self._stop = stop
        self._note = note
        self._workspace: Workspace | None = None
        self._opened = Opened("")
        self._stamp: tuple[int, int] | None = None
        self._player: Player | None = None  # while the workspace is the one that it plays on
        self._worker = Worker(*HOST)  # until a workspace takes it over
        self._rule_files: list[Path] = []
        self._recovery: Path | None = None
        self._published: tuple[object, Status, Holders] | None = None
        self._reported = 0.0
        self._has_garbage = False

    @property
    def workspace(self) -> Workspace:
        if self._workspace is None:
            raise FoldlightError("No model is open.")
        return self._workspace

    def handle(self, request: Request) -> Any:
        method = getattr(self, request.name, None) or getattr(self.workspace, request.name)
        before = self._workspace
        try:
            return method(*request.arguments)
        finally:
            if self._workspace is before:
                self._has_garbage = request.name in _LOADING
            else:
                self._has_garbage = before is not None
            self._publish()

    def release_closed(self) -> None:
        """Free the models that the last request closed, or failed to open.

        A graph is full of cycles, and the collector counts objects, not bytes: left to itself it
        would keep gigabytes of weights. One collection is not enough, since the table of symbolic
        dimensions holds on to a graph until the analysis that used them has gone.
        """
        if not self._has_garbage:
            return
        self._has_garbage = False
        for _ in range(_MOST_COLLECTIONS):
            if not gc.collect():
                break

    def _progress(self, text: str) -> None:
        if time.monotonic() - self._reported > 0.08:
            self._reported = time.monotonic()
            self._send(Progress(text))

    def _publish(self, opened: Opened | None = None, with_types: bool = True) -> None:
        workspace = self._workspace
        if workspace is None:
            return
        holders = workspace.saved_work.holders
        if not opened and self._published:
            state, shown, held = self._published
            if state is workspace.history.state and held == holders and shown == workspace.status():
                return
        view, status = workspace.view_update(with_types), workspace.status()
        last = (
            workspace.changes(status.position - 1, status.position)[0] if status.position else None
        )
        history = workspace.describe_history(hashed=False)
        checkpoint = Checkpoint(self._opened, self._stamp, pickle.dumps(history))
        protected = workspace.protected.also(self._opened.file)
        marks = workspace.marks()
        self._send(Update(view, status, marks, last, checkpoint, protected, holders, opened))
        self._published = (workspace.history.state, status, holders) if with_types else None
        self._record(has_steps=bool(history.steps))

    def _record(self, has_steps: bool) -> None:
        """Write the recovery file. If that fails, it must not keep an earlier state."""
        if self._recovery is None:
            return
        history = self.workspace.describe_history(hashed=has_steps)
        try:
            history_file.write(history, self._recovery, durable=False)
        except FoldlightError as error:
            with contextlib.suppress(OSError):
                os.truncate(self._recovery, 0)  # works even where the folder cannot be changed
            if has_steps:
                self._send(Recorded.failed(error))
        else:
            self._send(Recorded())

    # The user's rules

    def configure(self, recovery: Path | None, rule_files: list[Path]) -> None:
        self._recovery = recovery
        self._rule_files = rule_files
        for path in rule_files:
            self.load_rules(path)

    def load_rules(self, path: Path) -> str:
        name = self._load_rules(self._workspace or Workspace.from_text("g () => () {}"), path)
        self._rule_files = list(dict.fromkeys([*self._rule_files, path]))
        return name

    def _load_rules(self, workspace: Workspace, path: Path) -> str:
        """Load them so that, if one of them kills the engine, the window can name the file."""
        name = self._note.run(path, workspace.load_rules, path)
        loaded = workspace.known_passes[name]
        rules = tuple(
            replace(rule, function=partial(self._note.run, path, rule.function))
            for rule in loaded.rules
        )
        workspace.known_passes[name] = replace(loaded, rules=rules)
        return name

    # Opening. The model that is open stays so until the next has loaded, with its steps.

    @contextlib.contextmanager
    def _beside(self, other: Workspace) -> Iterator[Workspace]:
        other.stop = self._stop
        other.on_progress = self._progress
        try:
            yield other
        except BaseException:
            other.close()
            raise

    def _adopt(
        self, workspace: Workspace, opened: Opened, replay: Callable[[], Replayed] = Replayed
    ) -> Replayed:
        problems = []
        with self._beside(workspace):
            model_stamp = stamp(workspace.model.path) if workspace.model.path else None
            for path in self._rule_files:
                try:
                    self._load_rules(workspace, path)
                except FoldlightError as error:
                    problems.append(str(error))
            replayed = replay()
            workspace.poll()
        if workspace.worker.process is None:
            workspace.worker.take_over(self._worker)
        self._worker.close()
        if self._workspace:
            self._workspace.close()
        self._workspace = workspace
        self._worker = workspace.worker
        self._player = None
        self._stamp = model_stamp
        self._opened = opened._replace(
            path=workspace.model.path, text=opened.text or workspace.text
        )
        self._publish(self._opened, with_types=workspace.node_count < _ANALYSED_AT_ONCE)
        return replayed._replace(problems=(*problems, *replayed.problems))

    def open(self, path: Path, allowed_loss: int = ANY_LOSS) -> Replayed:
        """A model, a history or a lesson."""
        suffix = path.suffix.lower()
        if suffix == parsing.SUFFIX:
            return self._open_lesson(path, resumed=False)
        if suffix == history_file.SUFFIX:
            return self._open_history(path, path.name, allowed_loss)
        return self._adopt(*opening.open_model(path))

    def _open_lesson(self, path: Path, resumed: bool) -> Replayed:
        player = Player(path)
        opened = Opened(player.lesson.title, file=path, lesson=True, resumed=resumed)
        replayed = self._adopt(player.workspace, opened)
        self._player = player
        return replayed

    def _open_history(self, path: Path, name: str, allowed_loss: int) -> Replayed:
        saved = history_file.read(path)
        workspace, opened = opening.open_original(saved, name)

        def replay() -> Replayed:
            return opening.judge_replay(workspace, saved, workspace.replay(path), allowed_loss)

        return self._adopt(workspace, opened, replay)

    def restore(self, path: Path, allowed_loss: int) -> Replayed:
        """From a recovery file: that is no save of the user's."""
        replayed = self._open_history(path, "that work", allowed_loss)
        self.workspace.mark_unsaved()
        return replayed

    def reload(self, allowed_loss: int) -> Replayed:
        """Read the model's file again, and replay the history that is in memory."""
        path = self.workspace.model.path
        if path is None:
            raise FoldlightError("The open model has no file to read again.")
        saved = self.workspace.describe_history(hashed=False)
        return self._resume(*opening.open_model(path), saved, allowed_loss)

    def revive(self, checkpoint: Checkpoint) -> Replayed:
        """Take up the work of an engine that died."""
        saved = checkpoint.history
        workspace, _ = opening.open_original(saved, "the history")
        opened = checkpoint.opened._replace(revived=True)
        replayed = self._resume(workspace, opened, saved, ANY_LOSS)
        if self._stamp == checkpoint.stamp:
            return replayed
        changed = f"{opened.title} has changed on disk, and is now shown as it is there."
        return replayed._replace(problems=(changed, *replayed.problems))

    def _resume(
        self, workspace: Workspace, opened: Opened, saved: Document, allowed_loss: int
    ) -> Replayed:
        def replay() -> Replayed:
            problems = opening.replay(workspace, saved)
            return opening.judge_replay(workspace, saved, problems, allowed_loss)

        return self._adopt(workspace, opened, replay)

    def open_text(self, text: str, title: str, edited: bool) -> Replayed:
        opened = Opened(title)
        if edited:
            opened = Opened(title, file=self._opened.file, lesson=self._opened.lesson, edited=True)
        return self._adopt(Workspace.from_text(text), opened)

    def convert(self, job: convert.Conversion) -> Replayed:
        convert.convert(job, self._stop)
        return self.open(job.target)

    def turn_to(self, page: int, afresh: bool = False) -> LessonPage:
        """`afresh` goes back to the lesson's own text, as it also does once that was edited."""
        if not self._opened.lesson or self._opened.file is None:
            raise FoldlightError("No lesson is open.")
        if afresh or self._player is None:
            self._open_lesson(self._opened.file, resumed=True)
        assert self._player is not None
        return self._player.turn_to(page)

    # What only the window asks

    def devices(self) -> list[Device]:
        found: list[Device] = self._worker.call("devices", cancelled=self._stop.is_set)
        return found

    def count(self, name: str) -> int:
        return self.workspace.preview(name).count

    def verdicts(self) -> Highlight:
        return self.workspace.outlook.verdicts()

    def run_next(self, name: str | None) -> int:
        """This pass, or the first that has anything to do. Gives the number of rewrites."""
        names = [name] if name else [p.name for p in self.workspace.status().passes if p.default]
        return next(filter(None, (len(self.workspace.run_pass(each)) for each in names)), 0)

    def run_all(self) -> tuple[int, int]:
        """Gives the number of rewrites, and of the nodes before them."""
        before = self.workspace.node_count
        return sum(change.rule != "hold" for change in self.workspace.optimize()), before

    def protect(self, keys: list[int], protected: bool) -> None:
        names = [self.workspace.model.name_for(self.workspace.node(key)) for key in keys]
        self.workspace.apply_settings(
            [Setting("protect" if protected else "unprotect", name) for name in names]
        )

    def shift(self, rewrites: int) -> None:
        workspace = self.workspace
        workspace.jump(min(max(workspace.position + rewrites, 0), len(workspace.history.records)))

    def save_outputs(self, path: Path) -> list[str]:
        self.workspace.protected.check(path)
        return self.workspace.runs.save_outputs(path)

    def around(self, start: int, end: int) -> tuple[ViewUpdate, ViewUpdate]:
        return self.workspace.view_at(start), self.workspace.view_at(end)

    def compare_with(
        self, path: Path | None, inputs: InputSpec, options: RunOptions
    ) -> tuple[ViewUpdate, ModelDiff]:
        """With no path: with the graph that onnxruntime would run."""
        with (
            Workspace(path or self.workspace.runs.runtime_graph(options.device)) as other,
            self._beside(other),
        ):
            return other.view_update(), self.workspace.diff(other, inputs, options)

    def frames(self) -> list[Frame]:
        workspace, frames = self.workspace, []
        docs = {
            rule.name: rule.doc for pass_ in workspace.known_passes.values() for rule in pass_.rules
        }
        steps, here = workspace.status().steps, workspace.position
        with workspace.driver.trial():
            try:
                workspace.jump(0)
                views = ViewSource(workspace.driver.analysis)
                for step in steps:
                    workspace.poll()
                    records = workspace.history.records[step.start : step.end]
                    before = preview_highlight("Before", records, workspace.model.last_id)
                    workspace.jump(step.end)
                    rules = dict.fromkeys(
                        r.recipe["rule"] for r in records if r.recipe.get("rule") in docs
                    )
                    doc = "\n\n".join(f"`{rule}`: {docs[rule]}" for rule in list(rules)[:3])
                    frames.append(
                        Frame(step, views.update(), before, result_highlight("After", records), doc)
                    )
            finally:
                workspace.jump(here)
        return frames
