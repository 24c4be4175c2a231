"""Keeps a fact for every value, and brings only what an edit changed up to date."""

from __future__ import annotations

import heapq
import math
from collections.abc import Collection, Hashable, Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from onnx import TensorShapeProto

from foldlight_passes.model.conformance import type_fault
from foldlight_passes.model.graph import ENTRY, EXIT, Graph, Node, Rank, Value
from foldlight_passes.model.instance import instantiate_call
from foldlight_passes.model.model import Model
from foldlight_passes.model.tensor import BOOL, INT32, INT64
from foldlight_passes.shapes import standard, stored
from foldlight_passes.shapes.clashes import CLASHES
from foldlight_passes.shapes.dims import ANY_INT64, Atom, Dim, TooComplex, atom, leaves
from foldlight_passes.shapes.fact import (
    INFERENCES,
    MAX_ELEMENTS,
    TRACKED,
    UNKNOWN,
    Draft,
    Fact,
    Inputs,
    Result,
    all_ints,
    of_tensor,
)

_ELEMENT_BOUNDS: dict[int, tuple[int, int]] = {
    BOOL: (0, 1),
    INT32: (-(2**31), 2**31 - 1),
    INT64: ANY_INT64,
}
MALFORMED = (ValueError, IndexError, TypeError, ZeroDivisionError, OverflowError, KeyError)
_CALL_BUDGET = 50_000  # nodes of function bodies to look through for one call
_INNER_BUDGET = 2_000  # for a call within a function, whose arguments are unknown anyway
_MAX_CALL_DEPTH = 32

Known = dict[Value, Fact]
Snapshot = tuple[Known, set[Node], set[Value], dict[Node, str]]


class Unknown(NamedTuple):
    """The key of a `dim` or `element` atom."""

    value: Value
    position: int


def complete(result: Result, value: Value) -> Fact:
    if isinstance(result, Fact):
        return result
    dtype, draft, elements, container = result
    if draft is None:
        return Fact(dtype, container=container)
    shape = tuple([atom("dim", Unknown(value, i)) if d is None else d for i, d in enumerate(draft)])
    if any(type(dim) is int and dim < 0 for dim in shape):
        return Fact(dtype)  # the node fails whenever it runs
    if dtype not in TRACKED or not all_ints(shape) or (size := math.prod(shape)) > MAX_ELEMENTS:
        return Fact(dtype, shape)
    listed = elements.ravel().tolist() if isinstance(elements, np.ndarray) else elements
    if listed is None or len(listed) != size:
        if size > 16 or len(shape) > 2:
            return Fact(dtype, shape)
        listed = [None] * size
    limits = _ELEMENT_BOUNDS[dtype]
    filled = [
        atom("element", Unknown(value, i), limits) if e is None else e for i, e in enumerate(listed)
    ]
    return Fact(dtype, shape, tuple(filled))


def either(a: Fact, b: Fact) -> Result:
    """What holds of a value that is one or the other."""
    if a == b:
        return a

    def common(left: Sequence[Dim] | None, right: Sequence[Dim] | None) -> list[Dim | None] | None:
        if left is None or right is None or len(left) != len(right):
            return None
        return [x if x == y else None for x, y in zip(left, right, strict=True)]

    elements = common(a.elements, b.elements) if a.shape == b.shape else None
    container = a.container if a.container == b.container else None
    return Draft(a.dtype or b.dtype, common(a.shape, b.shape), elements, container)


class Analysis:
    """Nodes that edits touch wait in a queue by rank. A question drains it only as far as the
    value asked about, and a node whose facts did not change passes nothing on."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.errors: dict[Node, str] = {}  # nodes whose inputs do not suit them
        self._known: Known = {}
        self._queue: list[tuple[Rank, int, Node]] = []
        self._queued: set[Node] = set()
        self._memo: dict[Hashable, list[Result]] = {}
        self._budget, self._depth = 0, 0
        sizes = model.inlined_sizes()
        self._sizes = {key: sizes.get(key, math.inf) for key in model.functions}
        self._touched = {n for g in model.graphs() for n in (g.entry, *g.nodes)}
        model.watchers.append(self._touched)
        self.changed: set[Value] = set()  # for whoever shows the facts to clear

    def __getitem__(self, value: Value | None) -> Fact:
        if value is not None and value.tensor is None:
            if self._touched:
                self._enqueue(self._touched)
                self._touched.clear()
            if self._queue:
                self._drain((value.producer or value.graph.entry).rank)
        return _look_up(value, self._known, self._known)

    def inputs(self, node: Node) -> Inputs:
        return Inputs([self[value] for value in node.inputs])

    def current_errors(self) -> dict[Node, str]:
        """Brings every fact up to date, and gives the nodes whose inputs do not suit them."""
        self._enqueue(self._touched)
        self._touched.clear()
        self._drain((math.inf,))  # type: ignore[arg-type]
        return {node: error for node, error in self.errors.items() if node.alive}

    def predict(self, node: Node, given: Known) -> list[Fact]:
        """The facts of a node's results, were its inputs as given."""
        known, self._budget = dict(given), _CALL_BUDGET
        self._look_through([node], known)
        return [known[value] for value in node.results]

    def guess(self, node: Node, inputs: Inputs) -> list[Fact]:
        """What onnx's inference says of its results, tested or not. No rewrite may rest on it."""
        try:
            results = self._by_onnx(node, inputs)
        except MALFORMED:
            return [UNKNOWN] * len(node.results)
        pairs = zip(node.outputs, results, strict=True)
        return [complete(result, value) for value, result in pairs if value]

    def inlined_size(self, node: Node) -> float:
        """The nodes that a call came to in the file: infinite if it is recursive, 1 for no call."""
        return self._sizes.get(node.function_key, 1)

    def snapshot(self) -> Snapshot:
        return dict(self._known), self._touched | self._queued, set(self.changed), dict(self.errors)

    def restore(self, state: Snapshot) -> None:
        """After the model itself has gone back to where it was at `snapshot`."""
        self._known, waiting, self.changed, self.errors = state
        self._queue, self._queued = [], set()
        self._touched.clear()
        self._touched.update(waiting)

    def corrected_shape(self, value: Value) -> TensorShapeProto | None:
        """What to store for a value whose stored shape is known to be wrong; else None."""
        if value.info is None or value.default or not value.info.type.tensor_type.HasField("shape"):
            return None
        known = self[value].shape
        if known is None:
            return None
        # A Loop that never runs takes the shape of its result from what its body has stored.
        keep_fixed = value.is_output or self.model.is_interface(value) or value.graph.keeps_names
        # With an open length, onnx would infer a wrong one there, and then refuse the model.
        keep_fixed |= any(user.kind in standard.MISINFERRED for user in value.users())
        shape = value.info.type.tensor_type.shape
        return stored.corrected(shape, known, self._input_symbols, keep_fixed)

    @cached_property
    def _input_symbols(self) -> set[str]:
        infos = (value.info for value in self.model.graph.inputs if value.info)
        names = (dim.dim_param for info in infos for dim in info.type.tensor_type.shape.dim)
        return set(filter(standard.is_symbol, names))

    def _enqueue(self, nodes: Iterable[Node]) -> None:
        for node in nodes:
            if node.alive and node not in self._queued:
                self._queued.add(node)
                heapq.heappush(self._queue, (node.rank, id(node), node))

    def _drain(self, limit: Rank) -> None:
        queue, known = self._queue, self._known
        while queue and queue[0][0] <= limit:
            node = heapq.heappop(queue)[2]
            self._queued.discard(node)
            if not node.alive:
                continue
            if node.kind == EXIT:
                self._enqueue([node.graph.owner] if node.graph.owner else [])
                continue
            self._budget = _INNER_BUDGET if node.graph.function else _CALL_BUDGET
            for value, fact in self._infer(node, known):
                if known.get(value) != fact:
                    known[value] = fact
                    self.changed.add(value)
                    self._notify(value)

    def _notify(self, value: Value) -> None:
        users: Collection[Node] = value.uses
        if self.model.problems and value.producer:  # facts must not go round a cycle for ever
            made = value.producer.rank
            users = [user for user in users if user.rank > made]
        self._enqueue(users)
        for user in users:
            if user.bodies:
                self._enqueue(body.entry for body in user.bodies)
            graph = user.graph
            while graph is not value.graph and graph.owner:  # loops that capture it
                self._enqueue([graph.entry] if graph.inputs else [])
                graph = graph.owner.graph

    def _infer(self, node: Node, known: Known) -> list[tuple[Value, Fact]]:
        values: Sequence[Value | None] = node.outputs
        if node.kind == ENTRY:
            values, results = node.graph.inputs, self._entry(node.graph, known)
        else:
            results, error = self._results_or_error(node, known)
            if known is self._known:
                if error:
                    self.errors[node] = error
                else:
                    self.errors.pop(node, None)
        return self._facts_of(node, values, results)

    def _facts_of(
        self, node: Node, values: Sequence[Value | None], results: Sequence[Result]
    ) -> list[tuple[Value, Fact]]:
        facts = []
        for index, value in enumerate(values):
            if value is not None:
                result = results[index] if index < len(results) else UNKNOWN
                facts.append((value, self._finish(result, value, node)))
        return facts

    def _results_or_error(self, node: Node, known: Known) -> tuple[list[Result], str]:
        """The second is what is wrong with the node's inputs, or empty."""
        if node.graph.function and node.forwards_attributes:
            return [], ""
        inputs = Inputs([_look_up(value, known, self._known) for value in node.inputs])
        results: list[Result] = []
        try:
            results = self._results(node, inputs, known)
            return results, self._clash(node, inputs) if known is self._known else ""
        except TooComplex:
            return results, ""
        except MALFORMED as error:
            return results, str(error)

    def _clash(self, node: Node, inputs: Inputs) -> str:
        check = CLASHES.get(node.kind)
        return check(node, inputs) if check and node.schema else ""

    def _finish(self, result: Result, value: Value, node: Node) -> Fact:
        if value.info is not None and node.kind != ENTRY:
            result = self._with_stored(result, value, node)
        return complete(result, value)

    def _with_stored(self, result: Result, value: Value, node: Node) -> Result:
        """A stored element type is checked by every runtime. A stored shape is not."""
        trusted = self.model.options.trust_stored_shapes
        if value.info is None or node.graph.function or (result.dtype and not trusted):
            return result
        declared = standard.of_type(value.info.type)
        if result.container or declared.container:
            return Draft(container=result.container or declared.container)
        shape = result.shape
        if trusted and declared.shape is not None:
            if shape is None:
                shape = declared.shape
            elif len(shape) == len(declared.shape):
                pairs = zip(shape, declared.shape, strict=True)
                shape = [
                    b if a is None or (type(b) is int and type(a) is not int) else a
                    for a, b in pairs
                ]
        return Draft(result.dtype or declared.dtype, shape, result.elements)

    def _results(self, node: Node, inputs: Inputs, known: Known) -> list[Result]:
        if len(inputs) > 1 and (fault := type_fault(node, [fact.dtype for fact in inputs])):
            raise TypeError(fault)
        if node.bodies:
            return self._control_flow(node, inputs, known)
        if node.domain and self.model.callee(node):
            return self._call(node, inputs)
        inference = INFERENCES.get(node.kind)
        if inference and (node.domain or node.schema or node.op.endswith("LayerNormalization")):
            result = inference(node, inputs)
            if result is not None:
                return result if isinstance(result, list) else [result]
        results = self._by_onnx(node, inputs)
        if node.kind in standard.TESTED:
            return results
        return [Draft(result.dtype, container=result.container) for result in results]

    def _by_onnx(self, node: Node, inputs: Inputs) -> list[Result]:
        attributes = tuple(a.SerializeToString() for a in node.attributes.values())
        slots = tuple(value is None for value in (*node.inputs, *node.outputs))
        key = (node.kind, node.opset, attributes, inputs, slots)
        if key not in self._memo:
            self._memo[key] = standard.infer(node, inputs)
        return self._memo[key]

    def _look_through(self, nodes: Iterable[Node], known: Known) -> None:
        """Infer these nodes on the side, under the assumptions in `known`."""
        for node in nodes:
            self._budget -= 1
            for body in node.bodies:
                known.update(self._infer(body.entry, known))
                self._look_through(body.ordered(), known)
            known.update(self._infer(node, known))

    def _call(self, call: Node, inputs: Inputs) -> list[Result]:
        function = self.model.callee(call)
        if (
            function is None
            or self.inlined_size(call) > self._budget
            or self._depth >= _MAX_CALL_DEPTH
        ):
            return []
        instance = instantiate_call(function, call)
        known = {v: fact for v, fact in zip(call.inputs, inputs, strict=True) if v is not None}
        self._depth += 1
        try:
            self._look_through(instance.nodes, known)
        finally:
            self._depth -= 1
        outside = {leaf for fact in inputs for leaf in leaves_of(fact)}
        return [_hiding(_look_up(v, known, self._known), outside) for v in instance.outputs]

    def _returned(self, body: Graph, known: Known) -> list[Fact]:
        return [_look_up(value, known, self._known) for value in body.outputs]

    def _control_flow(self, node: Node, inputs: Inputs, known: Known) -> list[Result]:
        if node.kind == "If":
            then = self._returned(node.body("then_branch"), known)
            otherwise = self._returned(node.body("else_branch"), known)
            if inputs[0].ints:
                return list(then if inputs[0].ints[0] else otherwise)
            return list(map(either, then, otherwise))
        body = node.bodies[0]
        returned = self._returned(body, known)
        if node.kind == "Loop":
            carried = [_look_up(value, known, self._known) for value in body.inputs[2:]]
            results: list[Result] = list(map(either, carried, inputs[2:]))
            # After zero iterations a scanned output has no shape but what the runtime guesses.
            return results + [Draft(fact.dtype) for fact in returned[1 + len(carried) :]]
        return [Draft(fact.dtype) for fact in returned] if node.kind == "Scan" else []

    def _entry(self, graph: Graph, known: Known) -> list[Result]:
        declared = [standard.of_type(v.info.type) if v.info else Draft() for v in graph.inputs]
        owner = graph.owner
        if owner is None:
            return [UNKNOWN] * len(declared) if graph.function else list(declared)
        types: list[Result] = [Draft(d.dtype, container=d.container) for d in declared]
        if owner.kind != "Loop" or len(owner.inputs) != len(graph.inputs) or len(types) < 2:
            return types
        if len(graph.outputs) < len(types) - 1:  # malformed: it does not return all that it carries
            return types
        initial = [_look_up(value, known, self._known) for value in owner.inputs[2:]]
        carried: list[Result] = [
            Draft(
                fact.dtype or typed.dtype, fact.shape, container=fact.container or typed.container
            )
            for fact, typed in zip(initial, types[2:], strict=True)
        ]
        counter = Draft(INT64, [] if declared[0].shape == [] else None)
        return self._invariants(graph, [counter, Draft(BOOL), *carried], known)

    def _invariants(self, body: Graph, guess: list[Result], known: Known) -> list[Result]:
        """Weaken a guess at a Loop's inputs until one iteration keeps it true."""
        while self._budget >= 0:
            trial = {} if known is self._known else dict(known)
            trial.update(
                (v, complete(result, v)) for v, result in zip(body.inputs, guess, strict=True)
            )
            self._look_through(body.ordered(), trial)
            weaker = guess[:2]
            for before, value in zip(guess[2:], body.outputs[1:], strict=False):
                after, shape = _look_up(value, trial, self._known).shape, None
                if (
                    before.shape is not None
                    and after is not None
                    and len(before.shape) == len(after)
                ):
                    shape = [
                        a if a == b else None for a, b in zip(before.shape, after, strict=True)
                    ]
                weaker.append(Draft(before.dtype, shape, container=before.container))
            if weaker == guess:
                return guess
            guess = weaker
        return [Draft(result.dtype, container=result.container) for result in guess]


def leaves_of(fact: Fact) -> set[Atom]:
    return {leaf for dim in (*(fact.shape or ()), *(fact.elements or ())) for leaf in leaves(dim)}


def _hiding(fact: Fact, outside: set[Atom]) -> Result:
    """A fact from inside a call, without the unknowns that arose there."""

    def visible(items: Sequence[Dim] | None) -> list[Dim | None] | None:
        return None if items is None else [d if leaves(d) <= outside else None for d in items]

    return Draft(fact.dtype, visible(fact.shape), visible(fact.elements), fact.container)


def _look_up(value: Value | None, known: Known, fallback: Known) -> Fact:
    if value is None:
        return UNKNOWN
    fact = known.get(value) or fallback.get(value)
    if fact is None and value.tensor is not None:
        fact = known[value] = of_tensor(value.tensor)
    return fact or UNKNOWN
