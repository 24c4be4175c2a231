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

_NOT_REAL_NUMBERS = "OUSc"  # numpy's kinds for objects, text, bytes and complex numbers


class Facts:
    """What rules know during one sweep. The driver makes one for each sweep.

    `facts[value]` has the value's `dtype`, `shape` and `elements`, as far as they are known.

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
        """Give the fact of any value, also of one that a rule has built and is not applied yet."""
        if value is None or value.id:
            return self[value]
        node = value.producer
        if node is None:
            return of_tensor(value.tensor) if value.tensor else self[value]
        node.assumed_opset = self.model.graph.opsets.get(node.domain, 1)
        given = {operand: self.predict(operand) for operand in node.operands}
        return self.analysis.predict(node, given)[node.outputs.index(value)]

    def inputs(self, node: Node) -> Inputs:
        """Give the facts of a node's inputs, by position."""
        return self.analysis.inputs(node)

    def array(self, value: Value | None) -> Array | None:
        """Give the data of a constant, or None for any other value."""
        return value.tensor.array() if value and value.tensor else None

    def scalar(self, value: Value | None) -> float | None:
        """Give the number in a constant that has one element, or None for any other value."""
        tensor = value.tensor if value else None
        if tensor is None or tensor.size != 1:
            return None
        data = tensor.array()
        if data.dtype.kind in _NOT_REAL_NUMBERS:
            return None
        number: float = data.item()
        return number

    def shared(self, survey: Callable[..., T], *arguments: Hashable) -> T:
        """Give `survey(facts, *arguments)`, which is computed only once in a sweep.

        It describes the model as the sweep found it, so check that its nodes are still alive.
        """
        key = (survey, *arguments)
        if key not in self._shared:
            self._shared[key] = survey(self, *arguments)
        result: T = self._shared[key]
        return result
