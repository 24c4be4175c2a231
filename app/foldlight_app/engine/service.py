"""The engine's side of `api.EngineApi`."""

from __future__ import annotations

import gc
import threading
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from foldlight_app.engine.api import EngineApi
from foldlight_app.engine.handover import collect_handover
from foldlight_app.engine.messages import Progress
from foldlight_app.engine.opener import Opener, OpenWork
from foldlight_app.engine.publisher import Publisher
from foldlight_app.engine.rule_note import RuleNote
from foldlight_passes.compare import diffing
from foldlight_passes.data.devices import Device
from foldlight_passes.data.reports import Handover, Inventory, ModelDiff
from foldlight_passes.data.results import InputSpec, RunOptions
from foldlight_passes.data.speed import SpeedOptions
from foldlight_passes.data.view import ViewUpdate
from foldlight_passes.editing.editor import Editor
from foldlight_passes.explain.explainer import Explainer
from foldlight_passes.kernels.lab import KernelLab
from foldlight_passes.model import schemas
from foldlight_passes.present.presenter import Presenter
from foldlight_passes.runs.runner import Runner
from foldlight_passes.runs.speed.speedometer import Speedometer
from foldlight_passes.steps.saver import Saver
from foldlight_passes.steps.stepper import Stepper
from foldlight_passes.support.calls import Call
from foldlight_passes.support.errors import FoldlightError
from foldlight_passes.support.monitor import Monitor
from foldlight_passes.support.process import Receive
from foldlight_passes.tracing.tracer import OrtTracer
from foldlight_passes.workspace import Workspace

_MOST_COLLECTIONS = 4
_SECONDS_BETWEEN_PROGRESS = 0.08


class Service:
    """Answers the window's requests, one at a time. The engine process owns it."""

    def __init__(self, send: Receive, stop: threading.Event, note: RuleNote) -> None:
        self._send = send
        self._last_progress = 0.0
        self._monitor = Monitor()
        self._monitor.stop = stop
        self._monitor.on_progress = self._send_progress
        self._publisher = Publisher(send)
        self._other: Workspace | None = None  # the second model of a comparison
        self.opener = Opener(self._monitor, note, self._take_opened)

    def handle(self, call: Call) -> Any:
        """Make the call, and then tell the window of any change, even if the call failed."""
        api: EngineApi = self  # mypy checks here that every request has its method
        try:
            return call.run_on(api)
        finally:
            if self.opener.current:
                self._publisher.publish_changes(self.opener.current)

    def release_closed(self) -> None:
        """Free the models that the last request closed, or failed to open.

        A graph is full of cycles, and the collector counts objects, not bytes: left to itself it
        would keep gigabytes of weights. One collection is not enough, since the table of symbolic
        dimensions holds on to a graph until the analysis that used them has gone.
        """
        if not self.opener.has_garbage:
            return
        self.opener.has_garbage = False
        for _ in range(_MOST_COLLECTIONS):
            if not gc.collect():
                break

    def _send_progress(self, text: str) -> None:
        if time.monotonic() - self._last_progress > _SECONDS_BETWEEN_PROGRESS:
            self._last_progress = time.monotonic()
            self._send(Progress(text))

    @property
    def stepper(self) -> Stepper:
        return self.opener.workspace.stepper

    @property
    def editor(self) -> Editor:
        return self.opener.workspace.editor

    @property
    def saver(self) -> Saver:
        return self.opener.workspace.saver

    @property
    def explainer(self) -> Explainer:
        return self.opener.workspace.explainer

    @property
    def other_explainer(self) -> Explainer:
        if self._other is None:
            raise FoldlightError("The second model is no longer open. Compare with it again.")
        return self._other.explainer

    @property
    def tracer(self) -> OrtTracer:
        return self.opener.workspace.tracer

    @property
    def runner(self) -> Runner:
        return self.opener.workspace.runner

    @property
    def speedometer(self) -> Speedometer:
        return self.opener.workspace.speedometer

    @property
    def kernels(self) -> KernelLab:
        return self.opener.workspace.kernels

    @property
    def presenter(self) -> Presenter:
        return self.opener.workspace.presenter

    def configure(self, recovery: Path | None, rule_files: list[Path]) -> None:
        """Name the recovery file and the user's rule files. It is a new engine's first request."""
        self._publisher.recovery_file = recovery
        self.opener.use_rule_files(rule_files)

    def devices(self) -> list[Device]:
        """List the devices. It needs no model."""
        return self.opener.ort.call(lambda ort: ort.devices(), cancelled=self._monitor.is_stopped)

    def operator_names(self) -> list[str]:
        return schemas.standard_operators()

    def compare_with(
        self, path: Path, inputs: InputSpec, options: RunOptions
    ) -> tuple[ViewUpdate, ModelDiff, Inventory]:
        """Compare with another file. It stays open for Why, until `close_other`."""
        self.close_other()
        self.opener.has_garbage = True
        with ExitStack() as on_failure:
            other = on_failure.enter_context(Workspace(path))
            other.stepper.monitor.follow(self._monitor)
            view = other.presenter.view_update()
            diff = diffing.diff(self.runner, other.runner, inputs, options)
            inventory = other.presenter.inventory(inputs, position=0)
            on_failure.pop_all()
        self._other = other
        return view, diff, inventory

    def close_other(self) -> None:
        if self._other:
            self._other.close()
            self._other = None
            self.opener.has_garbage = True

    def _take_opened(self, work: OpenWork) -> None:
        self.close_other()
        self._publisher.publish_opened(work)

    def handover(self, inputs: InputSpec, options: SpeedOptions) -> Handover:
        return collect_handover(self.opener.workspace, inputs, options)

    def save_in_two_stages(self, main: Path, folder: Path, strip_origins: bool) -> list[str]:
        self.opener.has_garbage = True  # it works on a copy of the model
        return self.saver.save_in_two_stages(main, folder, strip_origins=strip_origins)
