"""Answers the window's requests, and sends it a new view whenever one has changed the model."""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from foldlight_app.engine.messages import Frame, Opened, Progress, Request, Update
from foldlight_app.pytorch import convert
from foldlight_passes import document
from foldlight_passes.child import Receive, Worker
from foldlight_passes.errors import FoldlightError
from foldlight_passes.lessons import parsing
from foldlight_passes.lessons.playing import Player
from foldlight_passes.model.files import TEXT_FORMATS
from foldlight_passes.reading import read_text
from foldlight_passes.reports import LessonPage, ModelDiff, Setting, Status
from foldlight_passes.runtime.packed import HOST, Device
from foldlight_passes.runtime.results import InputSpec, RunOptions
from foldlight_passes.view import Highlight, ViewUpdate
from foldlight_passes.viewing import ViewSource, preview_highlight, result_highlight
from foldlight_passes.workspace import Workspace

_ANALYSED_AT_ONCE = 200  # nodes; a larger model is drawn before it is analysed
_LONGEST_TYPED = 200_000  # characters; a longer text opens without the scratchpad


class Service:
    def __init__(self, send: Receive, stop: threading.Event) -> None:
        self._send, self._stop = send, stop
        self._workspace: Workspace | None = None
        self._lesson: Player | None = None
        self._worker = Worker(*HOST)  # until a workspace takes it over
        self._rule_files: list[Path] = []
        self._recovery: Path | None = None
        self._published: tuple[object, Status] | None = None
        self._reported = 0.0

    @property
    def workspace(self) -> Workspace:
        if self._workspace is None:
            raise FoldlightError("No model is open.")
        return self._workspace

    def handle(self, request: Request) -> Any:
        method = getattr(self, request.name, None) or getattr(self.workspace, request.name)
        try:
            return method(*request.arguments)
        finally:
            self._publish()

    def _progress(self, text: str) -> None:
        if time.monotonic() - self._reported > 0.08:
            self._reported = time.monotonic()
            self._send(Progress(text))

    def _publish(self, opened: Opened | None = None, with_types: bool = True) -> None:
        workspace = self._workspace
        if workspace is None:
            return
        state, shown = self._published or (workspace, None)
        if not opened and state is workspace.history.state and shown == workspace.status():
            return
        view, status = workspace.view_update(with_types), workspace.status()
        last = (
            workspace.changes(status.position - 1, status.position)[0] if status.position else None
        )
        self._send(Update(view, status, workspace.marks(), last, opened))
        self._published = (workspace.history.state, status) if with_types else None
        if self._recovery and with_types:
            with contextlib.suppress(FoldlightError):  # a full disk must not stop the work
                document.write(
                    workspace.describe_history(bool(status.steps[1:])),
                    self._recovery,
                    durable=False,
                )

    # Opening. The model that is open stays so until the next has loaded.

    def configure(self, recovery: Path | None, rule_files: list[Path]) -> None:
        self._recovery = recovery
        for path in rule_files:
            self.load_rules(path)

    def load_rules(self, path: Path) -> str:
        name = (self._workspace or Workspace.from_text("g () => () {}")).load_rules(path)
        self._rule_files = list(dict.fromkeys([*self._rule_files, path]))
        return name

    @contextlib.contextmanager
    def _beside(self, other: Workspace) -> Iterator[Workspace]:
        other.stop, other.on_progress = self._stop, self._progress
        try:
            yield other
        except BaseException:
            other.close()
            raise

    def _adopt(
        self,
        workspace: Workspace,
        opened: Opened,
        history: Path | None = None,
        lesson: Player | None = None,
    ) -> list[str]:
        problems = []
        with self._beside(workspace):
            for path in self._rule_files:
                try:
                    workspace.load_rules(path)
                except FoldlightError as error:
                    problems.append(str(error))
            problems += workspace.replay(history) if history else []
            workspace.poll()
        if workspace.worker.process is None:
            workspace.worker.take_over(self._worker)
        if self._workspace:
            self._workspace.close()
        self._workspace, self._worker, self._lesson = workspace, workspace.worker, lesson
        opened = opened._replace(
            path=workspace.model.path, text=opened.text or workspace.text, lesson=bool(lesson)
        )
        self._publish(opened, with_types=workspace.node_count < _ANALYSED_AT_ONCE)
        return problems

    def open(self, path: Path) -> list[str]:
        """A model, a history or a lesson. Gives a sentence for each step that no longer applies."""
        suffix = path.suffix.lower()
        if suffix == parsing.SUFFIX:
            player = Player(path)
            return self._adopt(player.workspace, Opened(player.lesson.title), lesson=player)
        if suffix == document.SUFFIX:
            saved = document.read(path)
            if saved.model is None:
                return self._adopt(
                    Workspace.from_text(saved.text or ""), Opened("Scratchpad"), path
                )
            if not saved.model.exists():
                raise FoldlightError(
                    f"The model of {path.name} should be at {saved.model}, but is not."
                )
            return self._adopt(Workspace(saved.model), Opened(saved.model.name), path)
        workspace = Workspace(path)
        typed = TEXT_FORMATS.get(suffix) == "onnxtxt" and path.stat().st_size < _LONGEST_TYPED
        return self._adopt(workspace, Opened(path.name, text=read_text(path) if typed else None))

    def restore(self, path: Path) -> list[str]:
        """From a recovery file: that is no save of the user's."""
        problems = self.open(path)
        self.workspace.mark_unsaved()
        return problems

    def open_text(self, text: str, title: str, edited: bool) -> list[str]:
        lesson = self._lesson if edited else None
        return self._adopt(Workspace.from_text(text), Opened(title, edited=edited), lesson=lesson)

    def convert(self, job: convert.Conversion) -> list[str]:
        convert.convert(job, self._stop)
        return self.open(job.target)

    def turn_to(self, page: int) -> LessonPage:
        if self._lesson is None:
            raise FoldlightError("No lesson is open.")
        player = self._lesson
        if player.workspace is not self._workspace:  # the student has edited the model
            player = Player(player.path)
            self._adopt(player.workspace, Opened(player.lesson.title, resumed=True), lesson=player)
        return player.turn_to(page)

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
        return len(self.workspace.optimize()), before

    def protect(self, keys: list[int], protected: bool) -> None:
        names = [self.workspace.model.name_for(self.workspace.node(key)) for key in keys]
        self.workspace.apply_settings(
            [Setting("protect" if protected else "unprotect", name) for name in names]
        )

    def shift(self, rewrites: int) -> None:
        workspace = self.workspace
        workspace.jump(min(max(workspace.position + rewrites, 0), len(workspace.history.records)))

    def save_outputs(self, path: Path) -> None:
        self.workspace.runs.save_outputs(path)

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
