"""Computes the results of foldable nodes with onnxruntime, and refuses those that are in doubt."""

from __future__ import annotations

from collections.abc import Container, Iterable, Sequence

import numpy as np

from foldlight_passes.data.causes import Cause
from foldlight_passes.model.graph import Node, Value, by_rank
from foldlight_passes.model.tensor import FLOAT16, Tensor
from foldlight_passes.ort.evaluate import Data
from foldlight_passes.ort.failures import EvaluationFailed
from foldlight_passes.rewrite.build import constant
from foldlight_passes.rewrite.edits import Replace
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.rule import Refusal
from foldlight_passes.rewrite.safeguards import harm_of_replacing
from foldlight_passes.shapes.fact import UNKNOWN, Fact, Inputs, of_tensor
from foldlight_passes.shapes.operators import INFERENCES
from foldlight_passes.support.wording import format_bytes, listing

MAX_FOLD_BYTES = 2**31 - 2**26  # of any one value, whether it is stored or not
_LARGEST_KEPT_BYTES = 2**20  # of a value that is computed only on the way to another


class Unfoldable(Exception):
    """A value cannot be computed. `Evaluation.failures` says at which node, and why."""


class Evaluation:
    """The data that has been computed for one `Plan`, and the nodes that have failed."""

    def __init__(self, facts: Facts, known: Container[Node]) -> None:
        self._facts = facts
        self._known = known  # nodes whose results shape inference has found
        self._data: dict[Value, Data] = {}
        self.failures: dict[Node, Refusal] = {}

    def size(self, value: Value) -> int:
        """Give the bytes of a value, or 0 if that is not known before it is computed."""
        data = self._data.get(value)
        if isinstance(data, Tensor):
            return data.nbytes
        return self._facts[value].nbytes or 0

    def results_to_store(self, node: Node) -> dict[Value, Tensor]:
        """Compute the results that other nodes read. One that must not be stored is a failure."""
        results = {}
        for value in node.results:
            if not value.uses:
                continue
            try:
                data = self.compute(value)
            except Unfoldable:
                continue
            if not isinstance(data, Tensor):
                self.failures[node] = Refusal(Cause.NON_TENSOR, "its result is not a tensor")
            elif refusal := harm_of_replacing([Replace(value, constant(data))], self._facts):
                self.failures[node] = refusal
            else:
                results[value] = data
        return results

    def compute(self, wanted: Value) -> Data:
        """Run the nodes behind a foldable value, as far as needed. It may raise `Unfoldable`."""
        temporary: dict[Value, Data] = {}
        for node in self._nodes_to_run(wanted):
            results = self._results_of(node, temporary)
            for value, data in zip(node.results, results, strict=True):
                is_large = isinstance(data, Tensor) and data.nbytes > _LARGEST_KEPT_BYTES
                if is_large and node is not wanted.producer:
                    temporary[value] = data
                else:
                    self._data[value] = data
        return self._data[wanted]

    def _nodes_to_run(self, wanted: Value) -> list[Node]:
        nodes: set[Node] = set()
        waiting = [wanted]
        while waiting:
            value = waiting.pop()
            node = value.producer
            if node is None or node in nodes or value in self._data:
                continue
            nodes.add(node)
            if node not in self._known:
                waiting += node.needs()
        return sorted(nodes, key=by_rank)

    def _results_of(self, node: Node, temporary: dict[Value, Data]) -> Sequence[Data]:
        if node in self._known:
            return [_tensor_of(self._facts[value]) for value in node.results]
        if node in self.failures:
            raise Unfoldable
        inputs: dict[Value, Data] = {}
        for value in node.needs():
            if value.tensor:
                inputs[value] = value.tensor
            elif value in temporary:
                inputs[value] = temporary[value]
            else:
                inputs[value] = self._data[value]
        results = _run(node, inputs, self._facts)
        if isinstance(results, Refusal):
            self.failures[node] = results
            raise Unfoldable
        return results


def _tensor_of(fact: Fact) -> Tensor:
    return Tensor.of(np.reshape(fact.ints or (), fact.static_shape or ()), fact.dtype)


def _run(node: Node, inputs: dict[Value, Data], facts: Facts) -> list[Data] | Refusal:
    """Run one node in onnxruntime."""
    given = {
        value: of_tensor(data) if isinstance(data, Tensor) else facts[value]
        for value, data in inputs.items()
    }
    expected = _expected_results(node, given, facts)
    size = max((fact.nbytes or 0 for fact in expected), default=0)
    if size > MAX_FOLD_BYTES:
        reason = f"its result has {format_bytes(size)}, more than any fold may compute"
        return Refusal(Cause.TOO_LARGE, reason)
    try:
        results = facts.evaluator.evaluate(facts.model, node, inputs, given)
    except EvaluationFailed as error:
        if error.lacks_kernel:
            types = listing(dict.fromkeys(map(_type_without_shape, given.values())))
            reason = f"onnxruntime cannot compute {node.op} of opset {node.opset} on {types}"
            return Refusal(Cause.NO_KERNEL, reason)
        return Refusal(Cause.EVALUATION_FAILED, f"evaluating it failed: {error.detail}")
    if doubt := _doubt(node, inputs.values(), expected, results):
        return Refusal(Cause.EVALUATORS_DISAGREE, doubt)
    return results


def _type_without_shape(fact: Fact) -> str:
    return str(Fact(fact.dtype)) if fact.dtype else str(fact)


def _expected_results(node: Node, given: dict[Value, Fact], facts: Facts) -> list[Fact]:
    """Infer the results. Even an untested inference is good enough as a reason to refuse."""
    inferred = facts.analysis.predict(node, given)
    if node.kind in INFERENCES or all(fact.shape is not None for fact in inferred):
        return inferred
    inputs = Inputs(given[value] if value else UNKNOWN for value in node.inputs)
    return facts.analysis.guess(node, inputs)


def _doubt(
    node: Node, inputs: Iterable[Data], expected: list[Fact], results: list[Data]
) -> str | None:
    """Say why another runtime, or a run of the whole model, may give other results."""
    for fact, result in zip(expected, results, strict=True):
        if isinstance(result, Tensor) and fact.static_shape not in (None, result.shape):
            return f"onnxruntime gives it the shape {list(result.shape)}, and the standard {fact}"
    if _overflows_float16(inputs, results):
        return "its result overflows float16, and onnxruntime may carry it on in float32"
    if _loses_a_log_probability(node, results):
        return "onnxruntime rounds one of its results to zero, and the standard may not"
    return None


def _overflows_float16(inputs: Iterable[Data], results: Iterable[Data]) -> bool:
    """Tell whether finite float16 numbers gave an infinite one."""
    given = _float16_tensors(inputs)
    if not given:
        return False
    if not any(np.isinf(tensor.array()).any() for tensor in _float16_tensors(results)):
        return False
    return all(np.isfinite(tensor.array()).all() for tensor in given)


def _float16_tensors(items: Iterable[Data]) -> list[Tensor]:
    return [item for item in items if isinstance(item, Tensor) and item.dtype == FLOAT16]


def _loses_a_log_probability(node: Node, results: Iterable[Data]) -> bool:
    """onnxruntime rounds a log-probability near zero to zero, where the standard keeps it."""
    if node.kind not in ("LogSoftmax", "SoftmaxCrossEntropyLoss"):
        return False
    return any(isinstance(result, Tensor) and not result.array().all() for result in results)
