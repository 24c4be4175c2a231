"""What runs take and give. Plain data, like `view`."""

from __future__ import annotations

import statistics
from collections.abc import Mapping
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, Literal, NamedTuple

from foldlight_passes.data.devices import CPU_PROVIDER, Device
from foldlight_passes.support.errors import FoldlightError
from foldlight_passes.support.wording import format_seconds, listing, plural, shorten

_MOST_DIGITS = 100

# Scripts compare a verdict with these plain strings.
Verdict = Literal["identical", "within rounding", "not checked", "different"]
IDENTICAL: Verdict = "identical"
ROUNDING: Verdict = "within rounding"
NOT_CHECKED: Verdict = "not checked"
DIFFERENT: Verdict = "different"


@dataclass(frozen=True)
class InputSpec:
    """Typed values win over the file, and what neither gives is generated."""

    seed: int = 0
    sizes: Mapping[str, int] = field(default_factory=dict)  # of open dimensions
    typed: Mapping[str, Any] = field(default_factory=dict)  # text, numbers, lists or arrays
    file: Path | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.file, str | PathLike | None):
            raise FoldlightError(f"The file of inputs should be a path, not {self.file!r}.")
        if not isinstance(self.sizes, Mapping) or not isinstance(self.typed, Mapping):
            raise FoldlightError("`sizes` and `typed` should be dictionaries, by name.")
        for name in (*self.sizes, *self.typed):
            if not isinstance(name, str):
                raise FoldlightError(f"{name!r} is not a name: give it as a string.")
        sizes = {name: whole_number(name, length) for name, length in self.sizes.items()}
        object.__setattr__(self, "sizes", sizes)
        object.__setattr__(self, "seed", whole_number("the seed", self.seed))
        object.__setattr__(self, "file", Path(self.file) if self.file else None)


def whole_number(name: str, given: object) -> int:
    """Read a length or a seed. `name` says in an error which it was."""
    text = str(given).strip()
    if not (text.isascii() and text.isdigit()) or len(text) > _MOST_DIGITS:
        raise FoldlightError(
            f"'{shorten(text)}' does not suit {name}: give a whole number, 0 or more."
        )
    return int(text)


class RunOptions(NamedTuple):
    """How to run a model."""

    device: str = "cpu"
    repeats: int = 0  # timed runs after the first; fewer if they take long
    optimize: bool = False  # onnxruntime's own optimizations
    profile: bool = False


class InputField(NamedTuple):
    """An input that the user may give a value for."""

    name: str
    type: str


class InputForm(NamedTuple):
    """What the user may fill in before a run: the inputs, and the open dimensions."""

    fields: tuple[InputField, ...]
    sizes: Mapping[str, int]


class FileInputs(NamedTuple):
    """What a file of inputs settles: the shapes of its tensors, and so some open dimensions."""

    shapes: Mapping[str, tuple[int, ...]]
    lengths: Mapping[str, int]


class OutputInfo(NamedTuple):
    """The name and type of one output of a run."""

    name: str
    dtype: str
    shape: tuple[int, ...]


class Timing(NamedTuple):
    """How long a model took to load and to run, in seconds."""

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
        time = f"{format_seconds(self.median)} ± {format_seconds(self.spread)}"
        return f"{time} ({plural(len(self.runs), 'run')}; load {format_seconds(self.load)})"


class NodeTime(NamedTuple):
    """One row of a profile. The id is 0 for a node that onnxruntime added."""

    id: int
    name: str
    op: str
    seconds: float
    provider: str
    calls: tuple[int, ...] = ()  # that lead to a node of a function, outermost first
    shapes: tuple[tuple[int, ...], ...] = ()  # of its results, unless they vary within a run


@dataclass(frozen=True)
class RunResult:
    """What one run gave, how long it took, and where its nodes ran."""

    device: Device
    outputs: tuple[OutputInfo, ...]
    timing: Timing
    placement: Mapping[str, int]  # provider to node count
    on_cpu: tuple[int, ...] = ()  # nodes that another device left to the CPU
    profile: tuple[NodeTime, ...] = ()
    lengths: Mapping[str, int] = field(default_factory=dict)  # that open dimensions got

    @property
    def lengths_text(self) -> str:
        lengths = [f"{shorten(name, 30)}={length}" for name, length in self.lengths.items()]
        return f"Lengths: {listing(lengths, 8)}." if lengths else ""

    @property
    def placement_text(self) -> str:
        counts = [
            f"{count:,} on {name.removesuffix('ExecutionProvider')}"
            for name, count in self.placement.items()
        ]
        text = f"Nodes: {', '.join(counts) or 'none'}."
        if self.device.provider != CPU_PROVIDER and CPU_PROVIDER in self.placement:
            text += " Some fell back to the CPU."
        return text


class Difference(NamedTuple):
    """How far one output of two runs is apart."""

    output: str
    verdict: Verdict
    absolute: float = 0.0
    relative: float = 0.0  # to the largest value of the output, outliers aside
    nans: tuple[int, int] = (0, 0)
    note: str = ""
    has_other_form: bool = False  # its type, shape, NaNs or infinities differ, which has no size


@dataclass(frozen=True)
class Comparison:
    """The result of a check: the verdict, its reason, and each output's difference."""

    verdict: Verdict
    reason: str = ""
    differences: tuple[Difference, ...] = ()
    before: RunResult | None = None
    after: RunResult | None = None
    cases: tuple[str, ...] = ()  # words for each set of inputs that was compared
    is_lossy: bool = False  # it was judged with the tolerance of a lower precision

    @property
    def headline(self) -> str:
        """The verdict and the largest error, as a sentence."""
        errors = [entry.absolute for entry in self.differences if entry.verdict == self.verdict]
        worst = max(errors, default=0.0)
        error = f" (largest error {worst:.3g})" if worst and self.verdict != NOT_CHECKED else ""
        return f"Outputs {self.verdict}{error}."

    def __str__(self) -> str:
        return f"{self.headline} {self.reason}".strip()


@dataclass(frozen=True)
class Culprit:
    """Where two runs first part."""

    sentence: str
    position: int = 0  # of the history, just after the rewrite
    node: int = 0
    tensor: str = ""


class Histogram(NamedTuple):
    """How many elements lie in each bin. There is one more edge than there are bins."""

    edges: tuple[float, ...] = ()
    counts: tuple[int, ...] = ()


@dataclass(frozen=True)
class TensorReport:
    """What the window shows of one tensor."""

    name: str
    dtype: str
    shape: tuple[int, ...]
    source: str  # where the data is from, in words
    statistics: tuple[tuple[str, str], ...]  # each is a name and its figure
    histogram: Histogram
    index: tuple[int, ...]  # of the slice, on all axes but the last two
    cells: tuple[tuple[str, ...], ...]  # its upper left corner
    heat: tuple[tuple[float, ...], ...]  # all of it, thinned
