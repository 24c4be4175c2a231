"""All that a rule may ask."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from foldlight_passes.model.graph import Node, Value
from foldlight_passes.model.tensor import Array
from foldlight_passes.ort.evaluate import Evaluator
from foldlight_passes.shapes.analysis import Analysis
from foldlight_passes.shapes.fact import Fact, Inputs, of_tensor
from foldlight_passes.shapes.loading import LoadAnalysis

T = TypeVar("T")


class Facts:
    """`facts[value]` has the value's `dtype`, `shape` and `elements`, as far as they are known.

    Some refusals are precautions: the rewrite is right, but may do harm in some runtime or take
    long. Without `cautious` they are waived, so that what a history has recorded still replays.
    """

    def __init__(
        self, analysis: Analysis, loading: LoadAnalysis, evaluator: Evaluator, cautious: bool = True
    ) -> None:
        self.analysis = analysis
        self.loading = loading
        self.evaluator = evaluator
        self.cautious = cautious
        self.model = analysis.model
        self._shared: dict[Hashable, Any] = {}

    def __getitem__(self, value: Value | None) -> Fact:
        return self.analysis[value]

    def predict(self, value: Value | None) -> Fact:
        """The same for a value that a rule has built, and that is not in the model yet."""
        node = value.producer if value and not value.id else None
        if node is None:
            return (
                of_tensor(value.tensor) if value and value.tensor and not value.id else self[value]
            )
        node.opset = self.model.graph.opsets.get(node.domain, 1)
        given = {operand: self.predict(operand) for operand in node.operands}
        return self.analysis.predict(node, given)[node.outputs.index(value)]

    def inputs(self, node: Node) -> Inputs:
        return self.analysis.inputs(node)

    def array(self, value: Value | None) -> Array | None:
        """The data of a constant."""
        return value.tensor.array() if value and value.tensor else None

    def scalar(self, value: Value | None) -> float | None:
        """The number in a constant that has one element."""
        tensor = value.tensor if value else None
        if tensor is None or tensor.size != 1 or tensor.array().dtype.kind in "OUSc":
            return None
        number: float = tensor.array().item()
        return number

    def shared(self, survey: Callable[..., T], *arguments: Hashable) -> T:
        """`survey(facts, *arguments)`, made once for a sweep over the model.

        It describes the model as the sweep found it, so check that its nodes are still alive.
        """
        key = (survey, *arguments)
        if key not in self._shared:
            self._shared[key] = survey(self, *arguments)
        result: T = self._shared[key]
        return result
