"""What timing and tuning take and give. Plain data, like `results`."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

from foldlight_passes.data.devices import CPU_PROVIDER, Device
from foldlight_passes.data.results import Comparison
from foldlight_passes.support.errors import FoldlightError
from foldlight_passes.support.wording import listing, plural, shorten

# Scripts compare a verdict with these plain strings.
SpeedVerdict = Literal["faster", "slower", "no measurable difference"]
FASTER: SpeedVerdict = "faster"
SLOWER: SpeedVerdict = "slower"
NO_DIFFERENCE: SpeedVerdict = "no measurable difference"

BENCH_SECONDS = 5.0
TUNE_SECONDS = 120.0
MOST_THREADS = 1024
_BUSY_SHARE = 0.1  # of the time, lost to other programs
_WIDE_INTERVAL = 1.12  # its upper end over its lower
_MOST_SHAPES_NAMED = 4


class SpeedOptions(NamedTuple):
    """How models are timed."""

    device: str = "cpu"
    threads: int = 0  # 0 leaves it to onnxruntime, which takes one for each core
    seconds: float | None = None  # by default 5 for a benchmark, and 120 for tuning
    optimize: bool = True  # onnxruntime's own optimizations

    def require_valid(self) -> None:
        if not isinstance(self.threads, int) or not 0 <= self.threads <= MOST_THREADS:
            raise FoldlightError(
                f"{self.threads!r} is not a number of threads: give 1 to {MOST_THREADS}, or 0 for "
                "one on each core."
            )
        seconds = self.seconds
        if seconds is not None and not (
            isinstance(seconds, int | float) and 0 < seconds < math.inf
        ):
            raise FoldlightError(f"{seconds!r} is not a time: give a number of seconds above 0.")


class Ratio(NamedTuple):
    """One model's time divided by another's, with its 95% confidence interval."""

    value: float = 1.0
    low: float = 1.0
    high: float = 1.0

    @property
    def verdict(self) -> SpeedVerdict:
        if self.high < 1:
            return FASTER
        return SLOWER if self.low > 1 else NO_DIFFERENCE

    @property
    def is_vague(self) -> bool:
        """Whether a difference that matters could hide in the interval."""
        return self.verdict == NO_DIFFERENCE and self.high > _WIDE_INTERVAL * self.low

    def inverted(self) -> Ratio:
        return Ratio(1 / self.value, 1 / self.high, 1 / self.low)

    @property
    def headline(self) -> str:
        if self.verdict == FASTER:
            return f"{1 / self.value:.2f}× faster"
        if self.verdict == SLOWER:
            return f"{self.value:.2f}× slower"
        return NO_DIFFERENCE

    def __str__(self) -> str:
        return f"{self.value:.3f} ({self.low:.3f} to {self.high:.3f})"


class Machine(NamedTuple):
    """What onnxruntime's process knows of itself."""

    onnxruntime: str  # its version
    processor: str
    cores: int


@dataclass(frozen=True)
class Setup:
    """All that someone needs to know to repeat a measurement."""

    device: Device
    threads: int
    optimize: bool
    shapes: Mapping[str, tuple[int, ...]]  # of the inputs
    machine: Machine
    foldlight: str  # its version

    def __str__(self) -> str:
        device = self.device.name
        if self.device.provider == CPU_PROVIDER:
            device = f"CPU ({self.machine.processor})"
        threads = plural(self.threads, "thread")
        if not self.threads:
            threads = f"the default threads ({plural(self.machine.cores, 'logical core')})"
        shapes = [f"{shorten(name, 30)}{list(shape)}" for name, shape in self.shapes.items()]
        return (
            f"{device}, {threads}, onnxruntime {self.machine.onnxruntime} with its optimizations "
            f"{'on' if self.optimize else 'off'}, Foldlight {self.foldlight}. "
            f"Inputs: {listing(shapes, _MOST_SHAPES_NAMED) if shapes else 'none'}."
        )


class Speed(NamedTuple):
    """How fast one model of a benchmark ran."""

    name: str
    median: float  # seconds
    ratio: Ratio  # to the first model
    kernels: int | None = None  # that onnxruntime runs, if it can tell


@dataclass(frozen=True)
class Benchmark:
    """Some models, timed in turn on the same inputs."""

    setup: Setup
    models: tuple[Speed, ...]
    rounds: int
    lost_share: float  # of the time, in which other programs had the processor

    @property
    def was_busy(self) -> bool:
        return self.lost_share > _BUSY_SHARE

    @property
    def caveat(self) -> str:
        """Say why the result may not be trusted, if there is a reason."""
        is_vague = any(model.ratio.is_vague for model in self.models)
        lost = f"other programs took {self.lost_share:.0%} of the time"
        if self.was_busy and is_vague:
            return f"The machine was too busy to tell: {lost}."
        if self.was_busy:
            return f"The machine was busy, so the times are too long: {lost}."
        if is_vague:
            return "The times varied too much to tell. Measure for longer, on a quiet machine."
        return ""


class Finding(NamedTuple):
    """What tuning found out about one thing that can be on or off."""

    name: str
    description: str
    ratio: Ratio | None = None  # the time with it over the time without; None if not measured
    remark: str = ""  # why it was not measured

    @property
    def effect(self) -> str:
        if self.ratio is None:
            return self.remark
        return "the times varied too much to tell" if self.ratio.is_vague else self.ratio.headline


@dataclass(frozen=True)
class Tuning:
    """The result of tuning. If nothing helped, the model is as it was, and so is the session."""

    setup: Setup
    helped: bool
    ratio: Ratio  # of the resulting model and session to the original
    sentence: str
    kept: tuple[Finding, ...] = ()
    dropped: tuple[Finding, ...] = ()
    disabled_optimizers: tuple[str, ...] = ()
    check: Comparison | None = None
    caveat: str = ""
    providers: tuple[tuple[str, Mapping[str, str]], ...] = ()  # with their options

    def session_code(self, path: str = "model.onnx") -> str:
        """Write the Python that opens the model as it was measured."""
        lines = ["import onnxruntime as ort", "", "options = ort.SessionOptions()"]
        if self.setup.threads:
            lines.append(f"options.intra_op_num_threads = {self.setup.threads}")
        arguments = [repr(path), "options"]
        if self.setup.device.id == "webgpu":
            lines[1:1] = ["import onnxruntime_ep_webgpu as webgpu"]
            lines += _WEBGPU_LINES
        else:
            providers = [(name, dict(given)) if given else name for name, given in self.providers]
            arguments.append(f"providers={providers!r}")
        if self.disabled_optimizers:
            arguments.append(f"disabled_optimizers={list(self.disabled_optimizers)!r}")
        lines += ["session = ort.InferenceSession(", *(f"    {each}," for each in arguments), ")"]
        return "\n".join(lines)


_WEBGPU_LINES = [
    "ort.register_execution_provider_library('webgpu', webgpu.get_library_path())",
    "gpus = [each for each in ort.get_ep_devices() if each.ep_name == 'WebGpuExecutionProvider']",
    "options.add_provider_for_devices(gpus[:1], {})",
]
