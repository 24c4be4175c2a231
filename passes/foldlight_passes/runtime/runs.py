"""Running the model at any point of its history, and comparing the results."""

from __future__ import annotations

import re
import shutil
import tempfile
import weakref
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from foldlight_passes.errors import Cancelled, FoldlightError
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.model.tensor import FLOAT16
from foldlight_passes.rewrite.rule import Cause
from foldlight_passes.rules.folding.gates import unpredictable
from foldlight_passes.runtime import arrays, exports
from foldlight_passes.runtime.compare import as_array, difference, worst
from foldlight_passes.runtime.coverage import untried_branches
from foldlight_passes.runtime.evaluate import pack
from foldlight_passes.runtime.inputs import Feeds, make_feeds
from foldlight_passes.runtime.packed import CPU_PROVIDER, Device, RawRun
from foldlight_passes.runtime.results import (
    DIFFERENT,
    NOT_CHECKED,
    Comparison,
    Difference,
    InputSpec,
    NodeTime,
    OutputInfo,
    RunOptions,
    RunResult,
    Timing,
)
from foldlight_passes.text import listing, shorten, suggest

if TYPE_CHECKING:
    from foldlight_passes.workspace import Workspace

CPU = Device("cpu", "cpu", "CPU", CPU_PROVIDER)
_KEPT_EXPORTS = 2


class RunFailed(FoldlightError):
    pass


class Trial(NamedTuple):
    """Sets of inputs, each with words for the flags that it sets."""

    labels: list[str]
    feeds: list[Feeds]


class Runs:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._folder: Path | None = None
        self._exports: dict[object, Path] = {}
        self._devices: list[Device] = []
        self._last_outputs: dict[str, Any] = {}

    def close(self) -> None:
        if self._folder:
            shutil.rmtree(self._folder, ignore_errors=True)
        self._folder, self._exports = None, {}

    def scratch(self) -> Path:
        if self._folder is None:
            self._folder = Path(tempfile.mkdtemp(prefix="foldlight-"))
            weakref.finalize(self, shutil.rmtree, self._folder, True)
        return Path(tempfile.mkdtemp(dir=self._folder))

    def _call(self, function: str, *arguments: Any) -> Any:
        return self._workspace.worker.call(
            function, *arguments, cancelled=self._workspace.stop.is_set
        )

    def devices(self) -> list[Device]:
        self._devices = self._devices or self._call("devices")
        return self._devices

    def device(self, name: str) -> Device:
        return CPU if name == "cpu" else find_device(self.devices(), name)

    def trial(self, inputs: InputSpec, *positions: int) -> Trial:
        """Inputs that suit each of these positions: pins and binds only add up along a history."""
        workspace = self._workspace
        workspace.require_sound()
        model, size_of = workspace.model, workspace.driver.analysis.inlined_size
        if model.functions and sum(map(size_of, model.graph.walk())) > model.node_limit:
            raise FoldlightError(
                "Not run: its functions call themselves, or come to more than "
                f"{model.node_limit:,} nodes."
            )
        with workspace.visiting(max(positions)):
            bound = workspace.model.bound
            runs = make_feeds(workspace.driver.facts(), inputs, bound.keys())
            fixed = {name: pack(tensor) for name, tensor in bound.items()}
        feeds = [
            {name: arrays.packed(value) for name, value in run.items()} | fixed for _, run in runs
        ]
        return Trial([label for label, _ in runs], feeds)

    def _export(self, position: int, taps: Sequence[Value]) -> Path:
        workspace = self._workspace
        key = (workspace.history.records[position - 1] if position else None, *taps)
        path = self._exports.pop(key, None)
        if path is None:
            while len(self._exports) >= _KEPT_EXPORTS:
                shutil.rmtree(
                    self._exports.pop(next(iter(self._exports))).parent, ignore_errors=True
                )
            path = self.scratch() / "model.onnx"
            with workspace.visiting(position):
                workspace.write(
                    path, exports.for_running(workspace.driver.analysis, taps), durable=False
                )
        self._exports[key] = path
        return path

    def execute(
        self,
        position: int,
        feeds: list[Feeds],
        device: Device,
        options: RunOptions = RunOptions(),
        taps: Sequence[Value] = (),
    ) -> RawRun:
        which = "the original" if not position else f"the model after {position:,} rewrites"
        self._workspace.on_progress(f"Running {which} on {device.name}")
        path = self._export(position, taps)
        try:
            raw: RawRun = self._call(
                "run", path, feeds, device, options.optimize, options.repeats, options.profile
            )
        except Cancelled:
            raise
        except FoldlightError as error:
            with self._workspace.visiting(position):
                text = exports.NODE_TAG.sub(lambda tag: self._label(int(tag[1])), str(error))
            text = re.sub(
                r"\[ONNXRuntimeError\] : \d+ : \w+ : |Load model from \S+ failed:", "", text
            )
            text = re.sub(r"/\S+\.(?:cc|h|cpp):\d+ [^\n]*?\) (?:const )?(?=[\w(!]+[^:])", "", text)
            text = shorten(_innermost(text), 600).rstrip(". ")
            raise RunFailed(
                f"Could not run {which}: {text}.{_lengths(feeds[0]) * (' failed: ' in text)}"
            ) from error
        return raw

    def _label(self, key: int) -> str:
        node = self._workspace.item(key)
        return node.label if isinstance(node, Node) else "?"

    def _result(self, raw: RawRun, position: int, device: Device) -> RunResult:
        found = {name: as_array(value) for name, value in raw.outputs[0].items()}
        outputs = tuple(
            OutputInfo(name, "string" if a.dtype.kind in "OU" else a.dtype.name, a.shape)
            for name, a in found.items()
        )
        tags = {
            name: int(tag[1])
            for name in (*raw.placement, *raw.profile)
            if (tag := exports.NODE_TAG.search(name))
        }
        on_cpu = [
            tags[name]
            for name, ran in raw.placement.items()
            if ran != device.provider and name in tags
        ]
        times = []
        with self._workspace.visiting(position if raw.profile else self._workspace.position):
            for name, seconds in sorted(raw.profile.items(), key=lambda entry: -entry[1]):
                node = self._workspace.item(tags.get(name, 0))
                where = raw.placement.get(name, "").removesuffix("ExecutionProvider")
                known = isinstance(node, Node) and (node.id, node.label, node.op)
                times.append(
                    NodeTime(*(known or (0, name, "added by onnxruntime")), seconds, where)
                )
        timing, placement = (
            Timing(raw.load_seconds, tuple(raw.run_seconds)),
            Counter(raw.placement.values()),
        )
        return RunResult(device, outputs, timing, dict(placement), tuple(on_cpu), tuple(times))

    def run(self, inputs: InputSpec, options: RunOptions, position: int) -> RunResult:
        device = self.device(options.device)
        raw = self.execute(position, self.trial(inputs, position).feeds, device, options)
        self._last_outputs = raw.outputs[0]
        return self._result(raw, position, device)

    def save_outputs(self, path: Path) -> None:
        """Of the last run, as .npz. Types that numpy lacks are widened to float32."""
        if not self._last_outputs:
            raise FoldlightError("There are no outputs to save: run the model first.")
        arrays.save_arrays(path, self._last_outputs)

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
        device, trial = (
            self.device(options.device),
            self.trial(inputs, before, before if other else after),
        )
        other = other or self
        first_device = self.device(reference) if reference else device
        try:
            first = self.execute(before, trial.feeds, first_device, options)
        except RunFailed as error:
            return Comparison(NOT_CHECKED, str(error))
        baseline = self._result(first, before, first_device)
        try:
            same = (self, before, first_device) == (other, after, device)
            second = first if same else other.execute(after, trial.feeds, device, options)
        except RunFailed as error:
            crashed = (
                "onnxruntime crashed" in str(error) or first_device != device or other is not self
            )
            return Comparison(NOT_CHECKED if crashed else DIFFERENT, str(error), before=baseline)
        self._last_outputs = second.outputs[0]
        found = differences(trial.labels, first, second)
        verdict, reason = (
            worst(found),
            self.randomness(before) or (other.randomness(after) if other is not self else ""),
        )
        if not reason and verdict == DIFFERENT:
            reason = self._amplification(before, trial, first_device, first, found)
        if reason:
            verdict, found = NOT_CHECKED, [entry._replace(verdict=NOT_CHECKED) for entry in found]
        elif verdict == DIFFERENT and first_device != device:
            reason = self._precision(after, trial, device, first, found)
        elif verdict != DIFFERENT:
            reason = other._untried(after, trial)
        return Comparison(
            verdict, reason, tuple(found), baseline, other._result(second, after, device)
        )

    def tapped(
        self, position: int, feeds: list[Feeds], device: Device, values: Sequence[Value]
    ) -> list[list[Any]]:
        """For each set of inputs, what these values hold."""
        raw = self.execute(position, feeds, device, taps=list(dict.fromkeys(values)))
        return [[outputs[exports.tap_name(value)] for value in values] for outputs in raw.outputs]

    def _untried(self, position: int, trial: Trial) -> str:
        try:
            with self._workspace.visiting(position):
                return untried_branches(
                    self._workspace.model.graph,
                    lambda values: self.tapped(position, trial.feeds, CPU, values),
                )
        except Cancelled:
            raise
        except FoldlightError:
            return "It is not known whether these inputs ran every branch."

    def randomness(self, position: int) -> str:
        with self._workspace.visiting(position):
            facts = self._workspace.driver.facts()
            for node in facts.model.nodes():
                refusal = (
                    None if node.bodies or facts.model.callee(node) else unpredictable(node, facts)
                )
                if refusal and refusal.code == Cause.NONDETERMINISTIC:
                    return f"The model holds {node}, so no two runs need agree."
        return ""

    def _amplification(
        self, position: int, trial: Trial, device: Device, first: RawRun, found: list[Difference]
    ) -> str:
        """Whether the model, unchanged, moves as far when only its rounding changes."""
        nudged = [
            {name: arrays.nudged(value) for name, value in feeds.items()} for feeds in trial.feeds
        ]
        probes = {
            "its inputs change in their last bit": (nudged, RunOptions()),
            "onnxruntime applies its own optimizations": (trial.feeds, RunOptions(optimize=True)),
        }
        for how, (feeds, options) in probes.items():
            try:
                own = differences(
                    trial.labels, first, self.execute(position, feeds, device, options)
                )
            except RunFailed:
                continue
            pairs = [(a, b) for a, b in zip(found, own, strict=True) if a.verdict == DIFFERENT]
            if all(
                b.verdict == DIFFERENT
                and (b.note or (not a.note and b.absolute >= a.absolute / 10))
                for a, b in pairs
            ):
                return f"The model amplifies rounding: unchanged, it differs as much when {how}."
        return ""

    def _precision(
        self, position: int, trial: Trial, device: Device, first: RawRun, found: list[Difference]
    ) -> str:
        if device.id.startswith("cuda"):
            exact = self.execute(position, trial.feeds, device._replace(tf32=False))
            if worst(differences(trial.labels, first, exact)) != DIFFERENT:
                return (
                    "TF32 explains it: with TF32 matrix products switched off, the outputs agree."
                )
        facts = self._workspace.facts
        halves = any(
            facts[v].dtype == FLOAT16 for node in facts.model.nodes() for v in node.results
        )
        if halves and all(not entry.note and entry.relative < 2e-2 for entry in found):
            return (
                "It is of the size that fp16 explains: the CPU computes fp16 nodes in float32, "
                "and a GPU does not."
            )
        return ""

    def runtime_graph(self, device: str) -> Path:
        """A file with the graph that onnxruntime would run; it lasts until `close`."""
        self._workspace.require_sound()
        source, target = (
            self.scratch() / "source.onnx",
            self.scratch() / "as run by onnxruntime.onnx",
        )
        self._workspace.write(source, self._workspace.serialize, durable=False)
        self._call("write_optimized", source, target, self.device(device))
        shutil.rmtree(source.parent, ignore_errors=True)
        return target


def _innermost(message: str) -> str:
    """onnxruntime repeats its complaint for each If around the node that failed."""
    failure = (
        r"(?s).*Non-zero status code returned while running (\S+) node. Name:'(.*?)' Status "
        r"Message: "
    )
    return re.sub(failure, r"\1 `\2` failed: ", message)


def _lengths(feeds: Feeds) -> str:
    shapes = [
        f"{shorten(name, 30)}{list(v.shape)}"
        for name, v in feeds.items()
        if isinstance(v, np.ndarray)
    ]
    return f" It was given {listing(shapes, 6)}; it may need other lengths or values." * bool(
        shapes
    )


def find_device(devices: list[Device], name: str) -> Device:
    device = next((d for d in devices if name.lower() in (d.id, d.id.removesuffix(":0"))), None)
    device = device or next(
        (d for d in devices if d.missing and name.partition(":")[0] == d.id), None
    )
    if device is None:
        raise FoldlightError(
            f"There is no device '{name}'.{suggest(name, (d.id for d in devices))}"
        )
    if device.missing:
        raise FoldlightError(f"The device '{name}' is unavailable: {device.missing}.")
    return device


def differences(labels: list[str], first: RawRun, second: RawRun) -> list[Difference]:
    return [
        difference(f"{name} ({label})" if label else name, value, after[name])
        for label, before, after in zip(labels, first.outputs, second.outputs, strict=True)
        for name, value in before.items()
    ]
