"""What lowering a model's precision would convert, keep and cost. Plain data, like `view`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import NamedTuple

from foldlight_passes.data.steps import HandEdit
from foldlight_passes.data.view import Highlight
from foldlight_passes.support.errors import FoldlightError
from foldlight_passes.support.wording import counted, format_bytes, format_error, plural, quote

OVERFLOW = 1.0  # the error of a node whose result is no longer finite, or wholly lost


class Precision(NamedTuple):
    """A shorter kind of number, and the relative error that a check allows it."""

    title: str
    tolerance: float


# By the names of their edits.
PRECISIONS = {"fp16": Precision("float16", 0.01), "int8": Precision("int8", 0.1)}


@dataclass(frozen=True)
class PrecisionOptions:
    """What is asked of a lower precision."""

    precision: str = "fp16"  # or "int8"
    keep: Sequence[str] = ()  # nodes and modules that stay in float32
    budget: float | None = None  # the relative error that the outputs may have
    device: str = "cpu"  # whose kernels count
    by_node: bool = False  # also measure the error that each node adds

    def __post_init__(self) -> None:
        if self.precision not in PRECISIONS:
            raise FoldlightError(f"The precision is fp16 or int8, not {self.precision!r}.")
        if isinstance(self.keep, str):
            object.__setattr__(self, "keep", (self.keep,))
        if self.budget is not None and not (isinstance(self.budget, Real) and 0 < self.budget < 1):
            raise FoldlightError(
                f"{self.budget!r} is no error budget. Give a share between 0 and 1, such as 0.001."
            )


class NodeName(NamedTuple):
    """A node of a plan."""

    id: int  # 0 if it is not in the model yet, since it comes from a function
    name: str
    op: str


class Holdout(NamedTuple):
    """Nodes that stay in float32 for one reason."""

    reason: str  # continues "It stays, since ..."
    nodes: tuple[NodeName, ...]

    @property
    def sentence(self) -> str:
        operators = counted(node.op for node in self.nodes)
        first = quote(self.nodes[0].name)
        example = first if len(self.nodes) == 1 else f"such as {first}"
        return f"Kept in float32, {operators} ({example}): {self.reason}."


@dataclass(frozen=True)
class PrecisionPlan:
    """What `step` would do."""

    step: HandEdit  # it names all nodes that stay because of a measurement, or of the user
    converted: int
    holdouts: tuple[Holdout, ...]
    bytes_before: int  # of the constants
    bytes_after: int
    highlight: Highlight
    remarks: tuple[str, ...] = ()
    error: float | None = None  # of the outputs, if it was measured
    node_errors: Mapping[NodeName, float] = field(default_factory=dict)  # the worst first

    @property
    def headline(self) -> str:
        title = PRECISIONS[self.step.name].title
        kept = sum(len(holdout.nodes) for holdout in self.holdouts)
        sentence = f"{plural(self.converted, 'node')} would compute in {title}"
        if kept:
            sentence += f", and {kept:,} stay in float32"
        sizes = f"{format_bytes(self.bytes_before)} → {format_bytes(self.bytes_after)}"
        sentence += f". Weights: {sizes}."
        if self.error is not None:
            sentence += f" Error of the outputs: {format_error(self.error)}."
        return sentence
