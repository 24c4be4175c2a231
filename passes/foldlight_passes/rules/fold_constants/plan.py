"""Finds the foldable subgraph, chooses its frontier within the growth limit, and computes it."""

from __future__ import annotations

import heapq
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from foldlight_passes.data.causes import Cause
from foldlight_passes.model.graph import EXIT, Node, Value, by_rank
from foldlight_passes.model.tensor import FLOAT16, Tensor
from foldlight_passes.ort.evaluate import Data
from foldlight_passes.ort.failures import EvaluationFailed
from foldlight_passes.rewrite.build import constant
from foldlight_passes.rewrite.edits import Replace
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.rule import Refusal
from foldlight_passes.rewrite.safeguards import harm_of_replacing, needed_by_name
from foldlight_passes.rules.helpers.evaluability import (
    barrier,
    unpredictable,
)
from foldlight_passes.shapes.fact import UNKNOWN, Fact, Inputs, of_tensor
from foldlight_passes.shapes.operators import INFERENCES
from foldlight_passes.support.wording import format_bytes, listing, shorten

MAX_FOLD_BYTES = 2**31 - 2**26  # of any one value, stored or not
_SHARED_BYTES = 256  # folds that read one constant of this size are judged together


class _Unfoldable(Exception):
    pass


def lost_precision(node: Node, results: Sequence[object]) -> bool:
    """onnxruntime rounds a log-probability near zero to zero, where the standard keeps it."""
    tensors = (result for result in results if isinstance(result, Tensor))
    return node.kind in ("LogSoftmax", "SoftmaxCrossEntropyLoss") and any(
        not tensor.array().all() for tensor in tensors
    )


def overflows_half(inputs: Iterable[object], results: Iterable[object]) -> bool:
    """Whether finite float16 numbers gave an infinite one."""

    def halves(items: Iterable[object]) -> list[Tensor]:
        return [item for item in items if isinstance(item, Tensor) and item.dtype == FLOAT16]

    given = halves(inputs)
    if not given or not any(np.isinf(tensor.array()).any() for tensor in halves(results)):
        return False
    return all(np.isfinite(tensor.array()).all() for tensor in given)


class Plan:
    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._failures: dict[Node, Refusal] = {}
        self._data: dict[Value, Data] = {}
        self._nodes = list(facts.model.nodes())
        self._known = {node for node in self._nodes if self._is_known(node)}
        while True:  # a failed evaluation shrinks the subgraph, and that moves the frontier
            failures = len(self._failures)
            self.foldable: set[Node] = set()
            self.refusals: dict[Node, Refusal] = dict(self._failures)
            self.growths: dict[Node, int] = {}  # of the folds that do not fit
            self.stored: dict[Value, Tensor] = {}
            self._released: Counter[Value] = Counter()  # uses that the chosen folds take away
            self._gone: set[Node] = set()
            self._classify()
            self._choose()
            if len(self._failures) == failures:
                break
        self._data.clear()

    def obstacle(self, node: Node) -> Refusal | None:
        """What stops the node itself, whatever its inputs are."""
        return self.refusals.get(node) or self._own_refusal(node)

    def refusal(self, node: Node) -> Refusal:
        if refusal := self.obstacle(node):
            return refusal
        waiting = [value for value in node.needs() if not self._has_data(value)]
        verb = "is not a constant" if len(waiting) == 1 else "are not constants"
        return Refusal(Cause.NOT_CONSTANT, f"{listing(map(str, waiting))} {verb}", waiting)

    def follows_from_shapes(self, node: Node) -> bool:
        return any(
            not self._has_data(value) or (part.kind in ("Shape", "Size") and not value.tensor)
            for part in self.cone(node)
            if part in self._known
            for value in part.operands
        )

    def cone(self, node: Node) -> list[Node]:
        """The node, and the foldable nodes behind it that are still there."""
        found = {node: None}
        waiting = [node]
        while waiting:
            for value in waiting.pop().needs():
                source = value.producer
                if source in self.foldable and source not in found and source not in self.refusals:
                    found[source] = None
                    waiting.append(source)
        return list(found)

    def _is_known(self, node: Node) -> bool:
        """Whether the analysis already has every element of its results."""
        if node.bodies or not node.results:
            return False
        return all(self._facts[value].ints is not None for value in node.results)

    def _has_data(self, value: Value) -> bool:
        return value.tensor is not None or value.producer in self.foldable

    def _own_refusal(self, node: Node) -> Refusal | None:
        model = self._facts.model
        if node.id in model.options.protected:
            return Refusal(Cause.PROTECTED, model.options.protection(node.id, "it"), [node])
        if model.referrers:
            constants = [value for value in node.operands if value.tensor]
            names = [value.name for value in (*node.results, *constants)]
            if refusal := needed_by_name(names, model):
                return refusal
        return unpredictable(node, self._facts)

    def _classify(self) -> None:
        for node in self._nodes:
            known = node in self._known
            if node in self.refusals or not (known or all(map(self._has_data, node.needs()))):
                continue
            if refusal := self._own_refusal(node) or (
                None if known else barrier(node, self._facts)
            ):
                self.refusals[node] = refusal
            else:
                self.foldable.add(node)

    # Choosing

    def _choose(self) -> None:
        """Small folds go first. Where one does not fit, the frontier retreats to its inputs."""
        model = self._facts.model
        limit = model.options.growth_limit(model.original_bytes)
        room = limit - model.growth
        queue: list[tuple[int, int, list[Node]]] = []
        offered: set[Node] = set()

        def offer(groups: Iterable[list[Node]]) -> None:
            for group in groups:
                offered.update(group)
                if group := [node for node in group if self._is_storable(node, retreat)]:
                    heapq.heappush(queue, (self._growth(group)[0], group[0].id, group))

        def retreat(node: Node, refusal: Refusal) -> None:
            self.refusals[node] = refusal
            sources = (value.producer for value in node.needs())
            behind.extend(s for s in sources if s in self.foldable and s not in offered)

        behind = [node for node in self._nodes if node in self.foldable and self._is_needed(node)]
        while behind or queue:
            while behind:
                groups = self._groups(sorted(set(behind), key=lambda node: node.id))
                behind.clear()
                offer(groups)
            if not queue:
                break
            group = heapq.heappop(queue)[2]
            growth, released, gone = self._growth(group)
            if growth <= max(room, 0):
                room -= growth
                self._released.update(released)
                self._gone |= gone
                self._store(group)
            elif len(group) > 1:
                offer([node] for node in group)
            else:
                self.growths[group[0]] = growth
                retreat(group[0], self._too_large(group[0], growth, limit, room))

    def _is_needed(self, node: Node) -> bool:
        return any(u.kind == EXIT or u not in self.foldable for v in node.results for u in v.uses)

    def _is_storable(self, node: Node, retreat: Callable[[Node, Refusal], None]) -> bool:
        for value in node.results:
            fact = self._facts[value]
            if not value.uses or fact.nbytes is not None:
                continue
            try:
                if fact.container or not isinstance(self._compute(value), Tensor):
                    kind = str(fact).partition("<")[0] or "sequence"
                    reason = f"its result is of the type {kind}, and only tensors can be stored"
                    retreat(node, Refusal(Cause.NON_TENSOR, reason))
                    return False
            except _Unfoldable:
                return False
        return True

    def _groups(self, frontier: list[Node]) -> list[list[Node]]:
        """Folds that share a weight free it only together: three Slices of one matrix, say."""
        leader: dict[object, object] = {}

        def find(item: object) -> object:
            while (parent := leader.setdefault(item, item)) is not item:
                leader[item] = leader[parent]
                item = parent
            return item

        waiting, seen = list(frontier), set(frontier)
        while waiting:
            node = waiting.pop()
            for value in () if node in self._known else node.needs():
                source = value.producer
                if source and source not in seen:
                    seen.add(source)
                    waiting.append(source)
                size = value.tensor.nbytes if value.tensor else self._facts[value].nbytes
                if size is None or size >= _SHARED_BYTES:
                    leader[find(source or value)] = find(node)
        groups: dict[object, list[Node]] = {}
        for node in frontier:
            groups.setdefault(find(node), []).append(node)
        return list(groups.values())

    def _size(self, value: Value) -> int:
        data = self._data.get(value)
        return data.nbytes if isinstance(data, Tensor) else self._facts[value].nbytes or 0

    def _growth(self, group: list[Node]) -> tuple[int, Counter[Value], set[Node]]:
        """Bytes stored minus bytes freed, and the uses and nodes that would go."""
        growth = sum(self._size(value) for node in group for value in node.results if value.uses)
        released: Counter[Value] = Counter()
        gone, waiting = set(group), list(group)

        def is_unused(value: Value) -> bool:
            return len(value.uses) <= released[value] + self._released[value]

        while waiting:
            node = waiting.pop()
            for user in (node, *node.nested()):
                released.update(set(user.operands))
            for value in dict.fromkeys(node.needs()):
                source = value.producer
                if value.tensor and is_unused(value):
                    growth -= value.tensor.nbytes
                elif source is None or source in gone or source in self._gone:
                    continue
                elif all(map(is_unused, source.results)):
                    gone.add(source)
                    waiting.append(source)
        return growth, released, gone

    def _too_large(self, node: Node, growth: int, limit: float, room: float) -> Refusal:
        left = f"{format_bytes(max(room, 0))} of the {format_bytes(limit)} allowed is left"
        allowed = left if room < 0.95 * limit else f"the limit is {format_bytes(limit)}"
        inputs = (v for part in self.cone(node) for v in part.operands if v.tensor)
        tied = next((v for v in inputs if len(v.uses) > 1 and self._size(v) >= growth / 2), None)
        because = f", since {tied} is needed elsewhere and would be stored twice" if tied else ""
        message = f"storing its result would add {format_bytes(growth)}{because}; {allowed}"
        return Refusal(Cause.TOO_LARGE, message)

    # Computing

    def _store(self, group: list[Node]) -> None:
        for value in (v for node in group for v in node.results if v.uses):
            try:
                data = self._compute(value)
            except _Unfoldable:
                continue
            assert value.producer is not None
            if not isinstance(data, Tensor):
                self._fail(value.producer, Cause.NON_TENSOR, "its result is no tensor")
            elif refusal := harm_of_replacing([Replace(value, constant(data))], self._facts):
                self._failures[value.producer] = refusal
            else:
                self.stored[value] = data

    def _compute(self, wanted: Value) -> Data:
        pending: dict[Node, None] = {}
        waiting = [wanted]
        while waiting:
            value = waiting.pop()
            node = value.producer
            if node and value not in self._data and node not in pending:
                pending[node] = None
                waiting += [] if node in self._known else node.needs()
        passing: dict[Value, Data] = {}  # large values on the way, not worth keeping
        for node in sorted(pending, key=by_rank):
            for value, data in zip(node.results, self._evaluate(node, passing), strict=True):
                large = isinstance(data, Tensor) and data.nbytes > 1 << 20
                (passing if large and node is not wanted.producer else self._data)[value] = data
        return self._data[wanted]

    def _evaluate(self, node: Node, passing: dict[Value, Data]) -> list[Data]:
        facts = self._facts
        if node in self._known:
            known = [facts[value] for value in node.results]
            return [
                Tensor.of(np.reshape(f.ints or (), f.static_shape or ()), f.dtype) for f in known
            ]
        if node in self._failures:
            raise _Unfoldable
        data = {v: v.tensor or passing.get(v) or self._data[v] for v in node.needs()}
        given = {v: of_tensor(d) if isinstance(d, Tensor) else facts[v] for v, d in data.items()}
        expected = self._expected(node, given)
        size = max((fact.nbytes or 0 for fact in expected), default=0)
        if size > MAX_FOLD_BYTES:
            reason = f"its result has {format_bytes(size)}, more than any fold may compute"
            raise self._fail(node, Cause.TOO_LARGE, reason)
        try:
            results = facts.evaluator.evaluate(facts.model, node, data, given)
        except EvaluationFailed as error:
            if error.lacks_kernel:
                types = listing(dict.fromkeys(str(Fact(f.dtype)) or str(f) for f in given.values()))
                reason = f"onnxruntime cannot compute {node.op} of opset {node.opset} on {types}"
                raise self._fail(node, Cause.NO_KERNEL, reason) from error
            detail = re.split(r"Status Message: |\[\w+Error\] ", str(error))[-1].rstrip(". \n")
            detail = re.sub(r"^/\S+:\d+ .*?\) (const )?", "", detail)
            reason = f"evaluating it failed: {shorten(detail, 240)}"
            raise self._fail(node, Cause.EVALUATION_FAILED, reason) from error
        for fact, result in zip(expected, results, strict=True):
            if isinstance(result, Tensor) and fact.static_shape not in (None, result.shape):
                reason = (
                    f"onnxruntime gives it the shape {list(result.shape)}, and the standard {fact}"
                )
                raise self._fail(node, Cause.EVALUATORS_DISAGREE, reason)
        if overflows_half(data.values(), results):
            reason = "its result overflows float16, and onnxruntime may carry it on in float32"
            raise self._fail(node, Cause.EVALUATORS_DISAGREE, reason)
        if lost_precision(node, results):
            reason = "onnxruntime rounds one of its results to zero, and the standard may not"
            raise self._fail(node, Cause.EVALUATORS_DISAGREE, reason)
        return results

    def _expected(self, node: Node, given: dict[Value, Fact]) -> list[Fact]:
        """Even an untested inference is good enough to refuse a fold by."""
        analysis = self._facts.analysis
        known = analysis.predict(node, given)
        if node.kind in INFERENCES or all(fact.shape is not None for fact in known):
            return known
        inputs = Inputs(given[value] if value else UNKNOWN for value in node.inputs)
        return analysis.guess(node, inputs)

    def _fail(self, node: Node, code: Cause, reason: str) -> _Unfoldable:
        self._failures[node] = Refusal(code, reason)
        return _Unfoldable()
