"""Running a workspace's model at any point of its history."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from foldlight_passes.data.devices import CPU, Device
from foldlight_passes.data.results import NOT_CHECKED, Comparison, InputSpec, RunOptions, RunResult
from foldlight_passes.ort import exports
from foldlight_passes.ort.exports import Override, Tap
from foldlight_passes.ort.packed import Feeds, Outputs
from foldlight_passes.rewrite.record import Record
from foldlight_passes.runs import arrays
from foldlight_passes.runs.baseline import NO_TRIAL, find_trial
from foldlight_passes.runs.checking import Check
from foldlight_passes.runs.sessions import Subject
from foldlight_passes.support.errors import FoldlightError
from foldlight_passes.support.scratch import Scratch
from foldlight_passes.support.wording import suggest

if TYPE_CHECKING:
    from foldlight_passes.workspace import Workspace

_KEPT_EXPORTS = 2


class Evidence(NamedTuple):
    """The set of inputs on which a search found a node to differ."""

    node: int
    state: Record | None  # of the history
    inputs: str  # the `repr` of the InputSpec, which may hold arrays
    feeds: Feeds


class Runs:
    """The runs of one workspace, which owns it: their devices, files and last outputs."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._scratch: Scratch | None = None
        self._exports: dict[object, Path] = {}  # the one used last comes last
        self._devices: list[Device] = []
        self._inputs_file: Path | None = None
        self.last_outputs: Outputs = {}
        self.evidence: Evidence | None = None

    def close(self) -> None:
        """Remove the temporary files."""
        if self._scratch:
            self._scratch.close()
        self._scratch = None
        self._exports = {}

    def scratch(self) -> Path:
        """A new empty folder, which lasts until `close`."""
        self._scratch = self._scratch or Scratch()
        try:
            return Path(tempfile.mkdtemp(dir=self._scratch.path))
        except OSError as error:
            raise FoldlightError(f"Cannot make a temporary folder: {error.strerror}.") from error

    def _call(self, function: str, *arguments: Any) -> Any:
        workspace = self._workspace
        return workspace.worker.call(function, *arguments, cancelled=workspace.stop.is_set)

    def devices(self) -> list[Device]:
        self._devices = self._devices or self._call("devices")
        return self._devices

    def device(self, name: str) -> Device:
        return CPU if name == "cpu" else find_device(self.devices(), name)

    def subject(self, position: int, options: RunOptions) -> Subject:
        return Subject(self._workspace, position, self.device(options.device), options.optimize)

    def export(self, position: int, taps: Sequence[Tap], overrides: Sequence[Override]) -> Path:
        """A file with the model at this position, for onnxruntime to load."""
        workspace = self._workspace
        state = workspace.history.records[position - 1] if position else None
        key = (state, tuple(taps), tuple(overrides))
        path = self._exports.pop(key, None)
        if path is None:
            while len(self._exports) >= _KEPT_EXPORTS:
                oldest = self._exports.pop(next(iter(self._exports)))
                shutil.rmtree(oldest.parent, ignore_errors=True)
            path = self.scratch() / "model.onnx"
            with workspace.visiting(position):
                serialize = exports.for_running(workspace.driver.analysis, taps, overrides)
                workspace.write(path, serialize, durable=False)
        self._exports[key] = path
        return path

    def run(self, inputs: InputSpec, options: RunOptions, position: int) -> RunResult:
        trial = find_trial(self.subject(position, options), inputs, options)
        self.last_outputs = trial.cases[0].outputs
        self._inputs_file = inputs.file
        return trial.result

    def compare(
        self,
        inputs: InputSpec,
        options: RunOptions,
        before: int,
        after: int,
        reference: str = "",
        other: Runs | None = None,
    ) -> Comparison:
        """The first may run on a `reference` device, and the second be of an `other` model."""
        second = (other or self).subject(after, options)
        first = self.subject(before, options._replace(device=reference or options.device))
        try:
            trial = find_trial(first, inputs, options, before if other else after, thorough=True)
        except NO_TRIAL as error:
            return Comparison(NOT_CHECKED, str(error))
        self._inputs_file = inputs.file
        return Check(first, trial).against(second, options)

    def save_outputs(self, path: Path) -> list[str]:
        """Write those of the last run as .npz. Gives a sentence for each that changed its form."""
        if not self.last_outputs:
            raise FoldlightError("There are no outputs to save: run the model first.")
        self._workspace.protected.also(self._inputs_file).check(Path(path))
        return arrays.save_arrays(Path(path), self.last_outputs)

    def runtime_graph(self, device: str) -> Path:
        """A file with the graph that onnxruntime would run; it lasts until `close`."""
        self._workspace.require_sound()
        source = self.scratch() / "source.onnx"
        target = self.scratch() / "as run by onnxruntime.onnx"
        self._workspace.write(source, self._workspace.serialize, durable=False)
        self._call("write_optimized", source, target, self.device(device))
        shutil.rmtree(source.parent, ignore_errors=True)
        return target


def find_device(devices: list[Device], name: str) -> Device:
    """By its id. `cuda` is `cuda:0`, and `cuda:1` finds a `cuda` that says what is missing."""
    wanted = name.lower()
    exact = [device for device in devices if wanted in (device.id, device.id.removesuffix(":0"))]
    family = [d for d in devices if d.missing and wanted.partition(":")[0] == d.id]
    if not exact and not family:
        known = (device.id for device in devices)
        raise FoldlightError(f"There is no device '{name}'.{suggest(name, known)}")
    device = (exact or family)[0]
    if device.missing:
        raise FoldlightError(f"The device '{name}' is unavailable: {device.missing}.")
    return device
