"""What the nodes of a model cost at some sizes. Plain data, like `view`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

from foldlight_passes.data.kernels import Traffic
from foldlight_passes.support.wording import (
    format_bytes,
    format_count,
    format_error,
    format_seconds,
    listing,
    shorten,
)

_MOST_SIZES_LISTED = 8
_LEAST_SHARE = 0.001


class Metric(StrEnum):
    """One kind of cost, in the words of a column's title."""

    PARAMETERS = "Parameters"
    BYTES = "Bytes"
    MACS = "MACs"
    ACTIVATIONS = "Activations"
    TIME = "Time"
    ERROR = "Error"

    @property
    def meaning(self) -> str:
        return _MEANINGS[self]


COUNTED = (Metric.PARAMETERS, Metric.BYTES, Metric.MACS, Metric.ACTIVATIONS)  # with no run

_MEANINGS = {
    Metric.PARAMETERS: "Elements of the weights. A shared weight counts once in a sum.",
    Metric.BYTES: "Bytes of the weights as stored, with their scales and running statistics.",
    Metric.MACS: (
        "Multiply-accumulates of matrix products, convolutions, attention and recurrent layers."
    ),
    Metric.ACTIVATIONS: "Bytes of all results in one run. It is their sum, not the peak.",
    Metric.TIME: "Time in the last profile.",
    Metric.ERROR: "Relative error that a node adds in the lower precision. A module has its worst.",
}


class Cost(NamedTuple):
    """What a node costs, or several nodes together."""

    parameters: int = 0
    bytes: int = 0
    macs: int = 0
    activation_bytes: int = 0
    seconds: float = 0.0
    unknown: frozenset[Metric] = frozenset()  # these figures lack a part that cannot be known
    error: float = 0.0

    def amount(self, metric: Metric) -> float:
        match metric:
            case Metric.PARAMETERS:
                return self.parameters
            case Metric.BYTES:
                return self.bytes
            case Metric.MACS:
                return self.macs
            case Metric.ACTIVATIONS:
                return self.activation_bytes
            case Metric.TIME:
                return self.seconds
            case Metric.ERROR:
                return self.error

    def share(self, metric: Metric, whole: Cost) -> float:
        """It is 0 if the whole is incomplete: a share of the known part would mislead."""
        total = whole.amount(metric)
        if not total or metric in whole.unknown or metric is Metric.ERROR:
            return 0.0
        return self.amount(metric) / total

    def text(self, metric: Metric) -> str:
        """Write one figure, as in `1.4 G`. An incomplete one is `≥ 1.4 G`, or `?`."""
        amount = self.amount(metric)
        if metric in self.unknown:
            return f"≥ {format_amount(amount, metric)}" if amount else "?"
        return format_amount(amount, metric)

    def has(self, metric: Metric) -> bool:
        """Whether there is anything to say: the figure is above zero, or may be."""
        return bool(self.amount(metric)) or metric in self.unknown


def format_amount(amount: float, metric: Metric) -> str:
    if metric is Metric.TIME:
        return format_seconds(amount)
    if metric is Metric.ERROR:
        return format_error(amount)
    if metric in (Metric.BYTES, Metric.ACTIVATIONS):
        return format_bytes(amount)
    return format_count(amount)


def format_share(share: float) -> str:
    if 0 < share < _LEAST_SHARE:
        return f"<{_LEAST_SHARE:.1%}"
    return f"{share:.1%}" if share < 0.0995 else f"{share:.0%}"


def sizes_text(lengths: Mapping[str, int], controls: Mapping[str, str]) -> str:
    """Say what figures assume, as in `batch=1 and sequence=16`. It is empty if nothing."""
    assumed: dict[str, object] = {**lengths, **controls}
    parts = [f"{shorten(name, 30)}={value}" for name, value in assumed.items()]
    return listing(parts, _MOST_SIZES_LISTED)


class Weight(NamedTuple):
    """A stored tensor that a layer computes with. A scale has bytes, but no parameters."""

    parameters: int
    bytes: int


class Work(NamedTuple):
    """What one node does, with all that it calls. The nodes in its bodies have their own."""

    weights: tuple[int, ...] = ()  # positions in `Costs.weights`
    macs: int = 0
    activation_bytes: int = 0
    unknown: frozenset[Metric] = frozenset()


class Operator(NamedTuple):
    """All nodes of one operator. A function's nodes count once for each call."""

    op: str
    nodes: int
    work: Work


class Times(NamedTuple):
    """The seconds that a profile measured."""

    by_node: Mapping[int, float] = {}  # counted like `Work`
    by_operator: Mapping[str, float] = {}


@dataclass(frozen=True, eq=False)
class Costs:
    """The costs of a model in one state and at one set of sizes. Any thread may read them."""

    lengths: Mapping[str, int] = field(default_factory=dict)  # that the open dimensions got
    controls: Mapping[str, str] = field(default_factory=dict)  # what the control inputs got
    weights: tuple[Weight, ...] = ()
    work: Mapping[int, Work] = field(default_factory=dict)  # by node
    in_functions: frozenset[int] = frozenset()  # their work is part of their calls' too
    in_bodies: Mapping[int, tuple[int, ...]] = field(default_factory=dict)  # by owner, any depth
    operators: tuple[Operator, ...] = ()
    notes: Mapping[int, str] = field(default_factory=dict)  # how a node was counted, or why not
    remarks: tuple[str, ...] = ()  # sentences on the figures as a whole
    times: Times = field(default_factory=Times)
    errors: Mapping[int, float] = field(default_factory=dict)  # by node, in a lower precision
    traffic: Traffic = field(default_factory=Traffic)

    @property
    def metrics(self) -> list[Metric]:
        """Those that there are figures for."""
        measured = {Metric.TIME: self.times.by_node, Metric.ERROR: self.errors}
        return [*COUNTED, *(metric for metric in measured if measured[metric])]

    @property
    def sizes_text(self) -> str:
        return sizes_text(self.lengths, self.controls)

    @cached_property
    def total(self) -> Cost:
        return self.of(self.work.keys() | self.times.by_node.keys())

    def of(self, nodes: Iterable[int]) -> Cost:
        """Add up these nodes and those in their bodies. Each node and each weight counts once."""
        keys = self._counted(nodes)
        works = [self.work[key] for key in keys if key in self.work]
        seconds = sum(self.times.by_node.get(key, 0.0) for key in keys)
        error = max((self.errors.get(key, 0.0) for key in keys), default=0.0)
        return self._sum(works, seconds)._replace(error=error)

    def nodes_with(self, metric: Metric) -> set[int]:
        """Find the nodes for which this cost may be above zero."""
        if metric is Metric.TIME:
            return set(self.times.by_node)
        if metric is Metric.ERROR:
            return set(self.errors)
        if metric is Metric.MACS:
            return {key for key, work in self.work.items() if work.macs}
        if metric is Metric.ACTIVATIONS:
            return {key for key, work in self.work.items() if work.activation_bytes}
        return {key for key, work in self.work.items() if work.weights}

    def of_operator(self, operator: Operator) -> Cost:
        return self._sum([operator.work], self.times.by_operator.get(operator.op, 0.0))

    def shared_parameters(self, nodes: Iterable[int]) -> int:
        """Count those parameters of these nodes that other nodes use too."""
        inside = self._counted(nodes)
        outside = self.work.keys() - inside - self.in_functions
        if not inside.isdisjoint(self.in_functions):
            return 0  # their callers use them all
        shared = self._weights_of(inside) & self._weights_of(outside)
        return sum(self.weights[position].parameters for position in shared)

    def _weights_of(self, nodes: Iterable[int]) -> set[int]:
        return {weight for key in nodes if key in self.work for weight in self.work[key].weights}

    def _counted(self, nodes: Iterable[int]) -> set[int]:
        keys = set(nodes)
        for owner in keys & self.in_bodies.keys():
            keys.update(self.in_bodies[owner])
        # A call already holds the work of its function's nodes.
        return keys - self.in_functions or keys

    def _sum(self, works: list[Work], seconds: float) -> Cost:
        positions = {position for work in works for position in work.weights}
        weights = [self.weights[position] for position in positions]
        return Cost(
            parameters=sum(weight.parameters for weight in weights),
            bytes=sum(weight.bytes for weight in weights),
            macs=sum(work.macs for work in works),
            activation_bytes=sum(work.activation_bytes for work in works),
            seconds=seconds,
            unknown=frozenset(metric for work in works for metric in work.unknown),
        )
