"""One model of a history, loaded in the onnxruntime process."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple, TypeVar

from foldlight_passes.data.devices import CPU, CPU_PROVIDER, Device
from foldlight_passes.data.results import NodeTime, OutputInfo, RunResult, Timing
from foldlight_passes.data.steps import HandEdit
from foldlight_passes.data.trace import Level
from foldlight_passes.model.graph import Node
from foldlight_passes.ort.api import OrtApi
from foldlight_passes.ort.call_copies import calls_behind
from foldlight_passes.ort.exports import Override, Tap, node_id
from foldlight_passes.ort.failures import Crashed, RunFailed, complaint, shapes_given
from foldlight_passes.ort.packed import Deployment, Feeds, Measures, Outputs
from foldlight_passes.runs.compare import as_array
from foldlight_passes.runs.correspondence import Correspondence, Wiring
from foldlight_passes.runs.model_copies import ModelCopies
from foldlight_passes.steps.stepper import Stepper
from foldlight_passes.support.errors import Cancelled, FoldlightError
from foldlight_passes.support.process import ChildDied
from foldlight_passes.support.wording import plural

T = TypeVar("T")


class Subject(NamedTuple):
    """What is run, and how: a model at one position, on one device."""

    stepper: Stepper
    copies: ModelCopies
    position: int
    device: Device = CPU
    optimize: bool = False  # onnxruntime's own optimizations
    level: Level = "all"
    names: Correspondence | None = None  # if its inputs and outputs go by those of another position

    def __str__(self) -> str:
        if self.position == 0:
            return "the original"
        if isinstance(self.stepper.history.records[self.position - 1].step, HandEdit):
            return f"the model after step {self.position:,}"
        return f"the model after {plural(self.position, 'rewrite')}"

    def at(self, position: int) -> Subject:
        return self._replace(position=position)

    @property
    def plain(self) -> Subject:
        """The same model on the CPU, with none of onnxruntime's optimizations."""
        return self._replace(device=CPU, optimize=False)

    @contextmanager
    def loaded(
        self, taps: Sequence[Tap] = (), overrides: Sequence[Override] = (), profile: bool = False
    ) -> Iterator[Session]:
        """Load the model. The process holds one at a time, so these blocks must not nest."""
        self.stepper.monitor.report(f"Running {self} on {self.device.name}")
        wiring = self.names.at(self.position).with_taps(taps) if self.names else None
        taps = list(dict.fromkeys(wiring.taps if wiring else taps))
        path = self.copies.at(self.position, taps, overrides, profile)
        session = Session(self, profile, wiring)
        session.call(
            lambda ort: ort.open_model(
                model=Deployment(path, self.device, optimize=self.optimize, level=self.level),
                profile=profile,
            )
        )
        try:
            yield session
        finally:
            if self.stepper.ort.process is not None:  # it has neither died nor been stopped
                with suppress(ChildDied):
                    self.stepper.ort.call(lambda ort: ort.close_model())

    def run(self, feeds: Sequence[Feeds]) -> list[Outputs]:
        with self.loaded() as session:
            return [session.run(each) for each in feeds]

    def tapped(self, feeds: Sequence[Feeds], taps: Sequence[Tap]) -> list[list[Any]]:
        """For each set of inputs, what these values hold."""
        with self.loaded(taps) as session:
            return [[outputs[tap.name] for tap in taps] for outputs in map(session.run, feeds)]


class Session:
    """A loaded model. It lasts as long as the `Subject.loaded` block that made it."""

    def __init__(self, subject: Subject, profile: bool, wiring: Wiring | None) -> None:
        self.subject = subject
        self._wiring = wiring
        self._stepper = subject.stepper
        self._profile = profile

    def call(self, use: Callable[[OrtApi], T], given: Feeds | None = None) -> T:
        """Ask the onnxruntime process. A failure names the node, and the shapes `given`."""
        stepper = self._stepper
        try:
            return stepper.ort.call(use, cancelled=stepper.monitor.is_stopped)
        except Cancelled:
            raise
        except ChildDied as error:
            raise Crashed(f"Could not run {self.subject}: {error}") from error
        except FoldlightError as error:
            with stepper.visiting(self.subject.position):
                text = complaint(str(error), self._label)
            shapes = shapes_given(given or {})
            raise RunFailed(f"Could not run {self.subject}: {text}.{shapes}", text) from error

    def _label(self, key: int) -> str:
        node = self._stepper.item(key)
        return node.label if isinstance(node, Node) else "?"

    def run(self, feeds: Feeds) -> Outputs:
        self._stepper.monitor.poll()
        feeds = self._own_feeds(feeds)
        outputs = self.call(lambda ort: ort.run(feeds=feeds), given=feeds)
        return self._wiring.results(outputs) if self._wiring else outputs

    def _own_feeds(self, feeds: Feeds) -> Feeds:
        return self._wiring.feeds(feeds) if self._wiring else feeds

    def report(
        self, feeds: Feeds, outputs: Outputs, lengths: Mapping[str, int], repeats: int
    ) -> RunResult:
        """Time a set of inputs that has run, and say where the nodes ran."""
        feeds = self._own_feeds(feeds)
        measures = self.call(
            lambda ort: ort.measure(feeds=feeds, repeats=repeats, profile=self._profile),
            given=feeds,
        )
        device = self.subject.device
        on_cpu = []
        if device.provider != CPU_PROVIDER:
            placement = measures.placement
            on_cpu = [node_id(name) for name in placement if placement[name] == CPU_PROVIDER]
        return RunResult(
            device=device,
            outputs=tuple(_describe(name, value) for name, value in outputs.items()),
            timing=Timing(measures.load_seconds, tuple(measures.run_seconds)),
            placement=dict(Counter(measures.placement.values())),
            on_cpu=tuple(filter(None, on_cpu)),
            profile=self._node_times(measures) if self._profile else (),
            lengths=lengths,
        )

    def _node_times(self, measures: Measures) -> tuple[NodeTime, ...]:
        times = []
        with self._stepper.visiting(self.subject.position):
            for name, seconds in sorted(measures.profile.items(), key=lambda entry: -entry[1]):
                node = self._stepper.item(node_id(name))
                provider = measures.placement.get(name, "").removesuffix("ExecutionProvider")
                if isinstance(node, Node):
                    time = NodeTime(node.id, node.label, node.op, seconds, provider)
                    shapes = measures.shapes.get(name, ())
                    times.append(time._replace(calls=calls_behind(name), shapes=shapes))
                else:
                    times.append(NodeTime(0, name, "added by onnxruntime", seconds, provider))
        return tuple(times)


def _describe(name: str, value: Any) -> OutputInfo:
    array = as_array(value)
    dtype = "string" if array.dtype.kind in "OU" else array.dtype.name
    return OutputInfo(name, dtype, array.shape)
