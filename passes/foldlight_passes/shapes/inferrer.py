"""Infers the facts of one node's outputs from the facts of its inputs.

It chooses who answers: `control_flow` for a node with bodies, the function's own nodes for a call,
`operators/` for the operators that have an inference there, and onnx for the rest.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Sequence
from functools import partial

from foldlight_passes.model.conformance import type_fault
from foldlight_passes.model.graph import ENTRY, Graph, Node, Value
from foldlight_passes.model.instance import instantiate_call
from foldlight_passes.model.model import Function, Model
from foldlight_passes.shapes import control_flow, standard, stored
from foldlight_passes.shapes.clashes import require_no_clash
from foldlight_passes.shapes.drafts import Result, complete, restricted, type_only
from foldlight_passes.shapes.errors import MALFORMED, InvalidInputs, TooComplex
from foldlight_passes.shapes.fact import UNKNOWN, Fact, Inputs, leaves_of, of_tensor
from foldlight_passes.shapes.operators import INFERENCES
from foldlight_passes.shapes.type_protos import declared

# How many nodes of functions and loop bodies may be inferred for the sake of one node.
_BUDGET = 50_000
_BUDGET_IN_FUNCTION = 2_000  # the function's arguments are unknown, so there is little to gain
_MAX_CALL_DEPTH = 32

_MALFORMED_NODE = "their number, ranks or values do not fit this operator"

Known = dict[Value, Fact]
Inferred = tuple[Known, str]  # the facts of the outputs, and what is wrong with the inputs, if any


class Inferrer:
    """Infers single nodes. An `Analysis` owns one, and decides which nodes and when.

    `settled` holds the facts of the model as it is. Methods that take `known` look there first. So
    a caller can ask "what if" with a dictionary of its own, and leave the settled facts untouched.
    """

    def __init__(self, model: Model) -> None:
        self.model = model
        self.settled: Known = {}
        self._onnx_answers: dict[Hashable, list[Result]] = {}
        self._budget = 0
        self._call_depth = 0
        sizes = model.inlined_sizes()
        self._inlined_sizes = {key: sizes.get(key, math.inf) for key in model.functions}

    def fact_of(self, known: Known, value: Value | None) -> Fact:
        """Look a fact up. That of a constant is made on first use."""
        if value is None:
            return UNKNOWN
        fact = known.get(value) or self.settled.get(value)
        if fact is not None:
            return fact
        if value.tensor is None:
            return UNKNOWN
        known[value] = of_tensor(value.tensor)
        return known[value]

    def inlined_size(self, node: Node) -> float:
        return self._inlined_sizes.get(node.function_key, 1)

    def infer_settled(self, node: Node) -> Inferred:
        """Infer a node of the model from the settled facts, with a fresh budget."""
        self._budget = _BUDGET_IN_FUNCTION if node.graph.function else _BUDGET
        return self.infer(node, self.settled)

    def predict(self, node: Node, given: Known) -> list[Fact]:
        """Infer a node's results from the given facts, with a fresh budget."""
        self._budget = _BUDGET
        known = dict(given)
        self.infer_all([node], known)
        return [known[value] for value in node.results]

    def infer_all(self, nodes: Iterable[Node], known: Known) -> None:
        """Infer these nodes and their bodies in order, and add the facts to `known`."""
        for node in nodes:
            self._budget -= 1
            for body in node.bodies:
                facts, _ = self.infer(body.entry, known)
                known.update(facts)
                self.infer_all(body.ordered(), known)
            facts, _ = self.infer(node, known)
            known.update(facts)

    def infer(self, node: Node, known: Known) -> Inferred:
        """Infer a node's outputs. Those of an entry node are the inputs of its graph."""
        values: Sequence[Value | None]
        if node.kind == ENTRY:
            values = node.graph.inputs
            results = self._graph_inputs(node.graph, known)
            error = ""
        else:
            values = node.outputs
            results, error = self._results_and_error(node, known)
        facts: Known = {}
        for index, value in enumerate(values):
            if value is not None:
                result = results[index] if index < len(results) else UNKNOWN
                facts[value] = self._finish(result, value, node)
        return facts, error

    def ask_onnx(self, node: Node, inputs: Inputs) -> list[Result]:
        """Return onnx's inference. It is slow, and layers repeat, so answers are remembered."""
        attributes = tuple(attribute.SerializeToString() for attribute in node.attributes.values())
        omitted = tuple(value is None for value in (*node.inputs, *node.outputs))
        question = (node.kind, node.opset, attributes, inputs, omitted)
        if question not in self._onnx_answers:
            self._onnx_answers[question] = standard.infer(node, inputs)
        return self._onnx_answers[question]

    def _results_and_error(self, node: Node, known: Known) -> tuple[list[Result], str]:
        if node.graph.function and node.forwards_attributes:
            return [], ""
        inputs = Inputs([self.fact_of(known, value) for value in node.inputs])
        results: list[Result] = []
        try:
            results = self._results(node, inputs, known)
            if known is self.settled:  # only then is a clash shown to the user
                self._require_no_clash(node, inputs)
        except TooComplex:
            pass
        except InvalidInputs as error:
            return results, str(error)
        except MALFORMED:
            return results, _MALFORMED_NODE
        return results, ""

    def _require_no_clash(self, node: Node, inputs: Inputs) -> None:
        require_no_clash(node, inputs)

    def _results(self, node: Node, inputs: Inputs, known: Known) -> list[Result]:
        if len(inputs) > 1 and (fault := type_fault(node, [fact.dtype for fact in inputs])):
            raise InvalidInputs(fault)
        if node.bodies:
            return control_flow.results(node, inputs, partial(self.fact_of, known))
        if node.domain and (function := self.model.callee(node)):
            return self._call_results(function, node, inputs)
        inference = INFERENCES.get(node.kind)
        if inference and _has_known_meaning(node):
            result = inference(node, inputs)
            if result is not None:
                return result if isinstance(result, list) else [result]
        results = self.ask_onnx(node, inputs)
        if node.kind in standard.TESTED:
            return results
        return [type_only(result) for result in results]

    def _finish(self, result: Result, value: Value, node: Node) -> Fact:
        """Make a value's fact from what was inferred and what the file stores."""
        # The types stored with a function describe one of its calls at best.
        if value.info is not None and node.kind != ENTRY and not node.graph.function:
            trust_shape = self.model.options.trust_stored_shapes
            if trust_shape or not result.dtype:
                result = stored.merged(result, declared(value), trust_shape)
        return complete(result, value)

    def _call_results(self, function: Function, call: Node, inputs: Inputs) -> list[Result]:
        """Infer a copy of the function's body, made for this call."""
        if self.inlined_size(call) > self._budget or self._call_depth >= _MAX_CALL_DEPTH:
            return []
        instance = instantiate_call(function, call)
        known = {value: fact for value, fact in zip(call.inputs, inputs, strict=True) if value}
        self._call_depth += 1
        try:
            self.infer_all(instance.nodes, known)
        finally:
            self._call_depth -= 1
        # An unknown that arose inside belongs to a value of the copy, which is now thrown away.
        outside = {leaf for fact in inputs for leaf in leaves_of(fact)}
        return [restricted(self.fact_of(known, value), outside) for value in instance.outputs]

    def _graph_inputs(self, graph: Graph, known: Known) -> list[Result]:
        owner = graph.owner
        if owner is None and graph.function:
            return []  # they differ from call to call
        if owner is None:
            return [declared(value) for value in graph.inputs]
        if control_flow.is_well_formed_loop(owner, graph):
            return self._loop_invariants(owner, graph, known)
        return control_flow.declared_types(graph)

    def _loop_invariants(self, loop: Node, body: Graph, known: Known) -> list[Result]:
        """Find what holds of the inputs of a Loop's body in every iteration.

        The first guess is that they keep their initial shapes. The body is inferred under the
        guess, and the lengths that it changes are dropped. This repeats up to a fixed point.
        """
        guess = control_flow.first_iteration(loop, body, partial(self.fact_of, known))
        while self._budget >= 0:
            assumed = {} if known is self.settled else dict(known)
            for value, result in zip(body.inputs, guess, strict=True):
                assumed[value] = complete(result, value)
            self.infer_all(body.ordered(), assumed)
            weaker = control_flow.weakened(guess, body, partial(self.fact_of, assumed))
            if weaker == guess:
                return guess
            guess = weaker
        return [type_only(result) for result in guess]


def _has_known_meaning(node: Node) -> bool:
    """Whether the node's operator means what `operators/` takes it to mean.

    A standard operator may have changed in an opset that is newer than the installed onnx. The
    layer normalizations are an exception: onnxruntime runs them in opsets that lack them.
    """
    return bool(node.domain or node.schema) or node.op.endswith("LayerNormalization")
