"""What runs take and give. Plain data, like `view`."""

from __future__ import annotations

import statistics
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from foldlight_passes.runtime.packed import Device
from foldlight_passes.text import format_seconds, plural

IDENTICAL, ROUNDING, DIFFERENT, NOT_CHECKED = (
    "identical",
    "within rounding",
    "different",
    "not checked",
)


@dataclass(frozen=True)
class InputSpec:
    """Typed values win over the file, and what neither gives is generated."""

    seed: int = 0
    sizes: Mapping[str, int] = field(default_factory=dict)  # of open dimensions
    typed: Mapping[str, str] = field(default_factory=dict)
    file: Path | None = None


class RunOptions(NamedTuple):
    device: str = "cpu"
    repeats: int = 0  # timed runs after the first; fewer if they take long
    optimize: bool = False  # onnxruntime's own optimizations
    profile: bool = False


class InputField(NamedTuple):
    name: str
    type: str


class InputForm(NamedTuple):
    fields: tuple[InputField, ...]
    sizes: Mapping[str, int]


class OutputInfo(NamedTuple):
    name: str
    dtype: str
    shape: tuple[int, ...]


class Timing(NamedTuple):
    load: float
    runs: tuple[float, ...]  # seconds, after a warm-up

    @property
    def median(self) -> float:
        return statistics.median(self.runs) if self.runs else 0.0

    @property
    def spread(self) -> float:
        """Half the range of the middle half of the runs."""
        if len(self.runs) < 2:
            return 0.0
        low, _, high = statistics.quantiles(self.runs, n=4, method="inclusive")
        return (high - low) / 2

    def __str__(self) -> str:
        spread, runs = format_seconds(self.spread), plural(len(self.runs), "run")
        return (
            f"{format_seconds(self.median)} ± {spread} ({runs}; load {format_seconds(self.load)})"
        )


class NodeTime(NamedTuple):
    id: int
    name: str
    op: str
    seconds: float
    provider: str


@dataclass(frozen=True)
class RunResult:
    device: Device
    outputs: tuple[OutputInfo, ...]
    timing: Timing
    placement: Mapping[str, int]  # provider to node count
    on_cpu: tuple[int, ...] = ()  # nodes that another device left to the CPU
    profile: tuple[NodeTime, ...] = ()

    @property
    def placement_text(self) -> str:
        counts = [
            f"{count:,} on {name.removesuffix('ExecutionProvider')}"
            for name, count in self.placement.items()
        ]
        left = any(name != self.device.provider for name in self.placement)
        return f"Nodes: {', '.join(counts) or 'none'}.{' Some fell back to the CPU.' * left}"


class Difference(NamedTuple):
    output: str
    verdict: str
    absolute: float = 0.0
    relative: float = 0.0  # to the largest value of the output
    nans: tuple[int, int] = (0, 0)
    note: str = ""


@dataclass(frozen=True)
class Comparison:
    verdict: str
    reason: str = ""
    differences: tuple[Difference, ...] = ()
    before: RunResult | None = None
    after: RunResult | None = None

    def __str__(self) -> str:
        worst = max((d.absolute for d in self.differences), default=0.0)
        error = f" (largest error {worst:.3g})" if worst else ""
        return f"Outputs {self.verdict}{error}. {self.reason}".strip()


@dataclass(frozen=True)
class Culprit:
    """Where two runs first part."""

    sentence: str
    position: int = 0  # of the history, just after the rewrite
    node: int = 0
    tensor: str = ""


@dataclass(frozen=True)
class TensorReport:
    name: str
    dtype: str
    shape: tuple[int, ...]
    source: str
    statistics: tuple[tuple[str, str], ...]
    histogram: tuple[tuple[float, ...], tuple[int, ...]]  # edges and counts
    index: tuple[int, ...]  # of the slice, on all axes but the last two
    cells: tuple[tuple[str, ...], ...]  # its upper left corner
    heat: tuple[tuple[float, ...], ...]  # all of it, thinned
