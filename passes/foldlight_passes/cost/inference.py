"""Infers shapes when every input's length is a number. It goes further than a rewrite may."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress

from foldlight_passes.cost.runtime_shapes import ESTIMATES
from foldlight_passes.cost.sequences import Sequences
from foldlight_passes.cost.sizes import Sizes
from foldlight_passes.cost.small_values import SmallValues
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.model.model import Model
from foldlight_passes.model.schemas import MICROSOFT
from foldlight_passes.shapes.drafts import Draft, Result, complete
from foldlight_passes.shapes.errors import MALFORMED
from foldlight_passes.shapes.fact import Fact, Inputs
from foldlight_passes.shapes.inferrer import Inferrer


class SizedInferrer:
    """The facts of one walk, which owns it. The walk itself goes into calls and bodies."""

    def __init__(self, model: Model, sizes: Sizes) -> None:
        self._known = dict(sizes.facts)
        self.exact = Inferrer(model)
        self.sequences = Sequences()
        self._small_values = SmallValues(self.fact)
        self._lengths = sizes.lengths

    def fact(self, value: Value | None) -> Fact:
        return self.exact.fact_of(self._known, value)

    def facts(self, values: Iterable[Value | None]) -> Inputs:
        return Inputs(map(self.fact, values))

    def settle(self, values: Iterable[Value | None], results: Iterable[Result]) -> None:
        for value, result in zip(values, results, strict=False):
            if value:
                self._known[value] = complete(result, value)

    def numbers(self, value: Value | None) -> tuple[int, ...] | None:
        """Give the elements of a condition or a count, if the sizes decide them."""
        if value:
            self._compute([value])
        return self.fact(value).ints

    def infer(self, node: Node) -> str:
        """Settle the facts of a node's results. Say what is wrong with its inputs, if anything."""
        error = self._infer_exactly(node)
        if self._lacks_shapes(node) and self._compute(node.operands):
            error = self._infer_exactly(node)
        if not error:
            with suppress(*MALFORMED):
                self._fill_gaps(node)
        return error

    def _infer_exactly(self, node: Node) -> str:
        facts, error = self.exact.infer(node, self._known)
        self._known.update(facts)
        return error

    def _lacks_shapes(self, node: Node) -> bool:
        return any(self._known[value].static_shape is None for value in node.results)

    def _compute(self, values: Iterable[Value]) -> bool:
        """Add the numbers of those values that can be computed. Say whether there were any."""
        computed = {value: fact for value in values if (fact := self._small_values.computed(value))}
        self._known.update(computed)
        return bool(computed)

    def _fill_gaps(self, node: Node) -> None:
        if "Sequence" in node.op and (item := self.sequences.follow(node, self.facts(node.inputs))):
            self.settle(node.outputs, [item])
        if not self._lacks_shapes(node):
            return
        for value, estimate in zip(node.outputs, self._estimates(node), strict=False):
            if value and self._known[value].static_shape is None:
                fact = complete(estimate, value)
                if fact.static_shape is not None:
                    self._known[value] = fact

    def _estimates(self, node: Node) -> Sequence[Result]:
        inputs = self.facts(node.inputs)
        if node.domain.startswith(MICROSOFT) and node.op in ESTIMATES:
            return ESTIMATES[node.op](node, inputs)
        if node.schema:
            return self.exact.ask_onnx(node, inputs)
        return [self._stored(value) for value in node.outputs]

    def _stored(self, value: Value | None) -> Draft:
        """Only the file can tell what an unknown operator gives."""
        if value is None or value.info is None:
            return Draft()
        tensor = value.info.type.tensor_type
        if not tensor.HasField("shape"):
            return Draft()
        shape = [
            dim.dim_value if dim.HasField("dim_value") else self._evaluate(dim.dim_param)
            for dim in tensor.shape.dim
        ]
        return Draft(tensor.elem_type, shape)

    def _evaluate(self, expression: str) -> int | None:
        """Compute a stored length that is a sum of products, such as `2*past + sequence`."""
        if expression in self._lengths:
            return self._lengths[expression]
        total = 0
        for term in expression.split("+"):
            factors = [factor.strip() for factor in term.split("*")]
            if not all(factor in self._lengths or factor.isdecimal() for factor in factors):
                return None
            total += math.prod(
                self._lengths[factor] if factor in self._lengths else int(factor)
                for factor in factors
            )
        return total
