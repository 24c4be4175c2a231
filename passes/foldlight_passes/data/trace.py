"""What onnxruntime's own optimizer does to a model. Plain data, like `view`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

from foldlight_passes.data.results import Comparison
from foldlight_passes.support.errors import FoldlightError
from foldlight_passes.support.wording import listing, plural

Level = Literal["basic", "extended", "all"]
LEVELS: tuple[Level, ...] = get_args(Level)
# The step with all transformers off: functions are inlined, and Casts and copies are added.
LOADING = "Loading"


class TraceOptions(NamedTuple):
    """The session whose optimizer is traced."""

    device: str = "cpu"
    level: Level = "all"

    def require_valid(self) -> None:
        if self.level not in LEVELS:
            raise FoldlightError(
                f"There is no level '{self.level}'. The levels are {listing(LEVELS)}."
            )


class TraceStep(NamedTuple):
    """One transformer that changes the model."""

    optimizer: str
    nodes: int  # afterwards
    operators: Mapping[str, int]  # how many more of each there are afterwards
    sentence: str


@dataclass(frozen=True)
class Trace:
    """The transformers that change a model, in their order."""

    steps: tuple[TraceStep, ...]
    before: Mapping[str, int]  # nodes, by operator
    after: Mapping[str, int]
    options: TraceOptions
    version: str  # of onnxruntime
    not_made: tuple[str, ...] = ()  # fused operators that one would expect of such a model
    remarks: tuple[str, ...] = ()  # what went wrong, and what is shown instead

    @property
    def headline(self) -> str:
        runtime = f"onnxruntime {self.version} at the level {self.options.level}"
        before = sum(self.before.values())
        if not self.steps:
            return f"{runtime} leaves the {plural(before, 'node')} as they are."
        after = plural(sum(self.after.values()), "node")
        return f"{runtime}: {before:,} → {after} in {plural(len(self.steps), 'step')}."

    @property
    def operators_made(self) -> str:
        """Such as "24 SkipLayerNormalization, 12 BiasGelu, 0 Attention"."""
        made: Counter[str] = Counter()
        for step in self.steps:
            if step.optimizer != LOADING:
                made.update(step.operators)
        parts = [f"{count:,} {op}" for op, count in made.most_common() if count > 0]
        return ", ".join([*parts, *(f"0 {op}" for op in self.not_made)])


@dataclass(frozen=True)
class OptimizerCheck:
    """Whether onnxruntime's optimizations change the outputs, and if so which one does."""

    comparison: Comparison
    sentence: str
    culprit: str = ""  # a transformer
    rule: str = ""  # the one within it, if it is made of rules
    tensor: str = ""  # the first that differs
    node: int = 0  # its producer
    disable: tuple[str, ...] = ()  # the smallest set that mends it; it was tried

    @property
    def session_code(self) -> str:
        """The line of Python that opens the model without the fault."""
        if not self.disable:
            return ""
        names = ", ".join(f'"{name}"' for name in self.disable)
        return f"session = onnxruntime.InferenceSession(path, disabled_optimizers={{{names}}})"
