"""Goes through a model as a run would, into calls and bodies, and tallies what each node does."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from itertools import chain
from typing import NamedTuple

from foldlight_passes.cost import bodies
from foldlight_passes.cost.inference import SizedInferrer
from foldlight_passes.cost.macs import Shapes, count_macs, has_formula
from foldlight_passes.cost.sizes import Sizes
from foldlight_passes.cost.traffic import kernel_traffic
from foldlight_passes.cost.weights import Weights
from foldlight_passes.data.costs import COUNTED, Metric, Work
from foldlight_passes.data.kernels import Traffic
from foldlight_passes.data.results import NodeTime
from foldlight_passes.model.graph import Graph, Node, Value
from foldlight_passes.model.instance import instantiate_call
from foldlight_passes.model.model import Function, Model
from foldlight_passes.model.schemas import GROUP_DOMAIN
from foldlight_passes.model.tensor import BOOL, INT64
from foldlight_passes.shapes import control_flow
from foldlight_passes.shapes.drafts import Draft, Result, either, type_only
from foldlight_passes.shapes.errors import MALFORMED
from foldlight_passes.shapes.fact import Fact
from foldlight_passes.support.wording import plural

_DEEPEST_CALL = 32

Calls = tuple[Node, ...]  # those that a node is reached through, outermost first


class Tally(NamedTuple):
    """What one node does in one place. A node of a function has a tally for each call."""

    node: Node  # of the model, not of a function's copy
    calls: Calls
    work: Work
    note: str = ""  # how it was counted, or why it was not
    error: str = ""  # what is wrong with its inputs at these sizes
    starts_unknown: bool = False  # its inputs' shapes are known, and those of its results are not
    is_guess: bool = False  # which of its bodies run, or how often, depends on the data
    traffic: Traffic = Traffic()  # a fused group's is with its last node

    def repeated(self, count: int | None) -> Tally:
        """Give the tally for so many runs. If their number is unknown, that of one."""
        work = self.work
        traffic = self.traffic.times(count)
        if count is None:
            amounts = {Metric.MACS: work.macs, Metric.ACTIVATIONS: work.activation_bytes}
            unknown = work.unknown | {metric for metric in amounts if amounts[metric]}
            return self._replace(work=work._replace(unknown=unknown), traffic=traffic)
        if count == 0:
            return Tally(self.node, self.calls, Work(work.weights), "It does not run here.")
        work = work._replace(macs=count * work.macs, activation_bytes=count * work.activation_bytes)
        return self._replace(work=work, traffic=traffic)


class _Inner(NamedTuple):
    """The tallies of the nodes in a node's bodies, and how they were counted."""

    tallies: list[Tally]
    note: str
    is_guess: bool


class Walk:
    """One pass over a model at one set of sizes. It changes nothing."""

    def __init__(
        self, model: Model, sizes: Sizes, poll: Callable[[], None], profile: Sequence[NodeTime] = ()
    ) -> None:
        self.has_used_profile = False
        self._seen = {(*time.calls, time.id): time.shapes for time in profile}
        self.weights = Weights()
        self._model = model
        self._poll = poll
        self._shapes = SizedInferrer(model, sizes)
        self._room = float(model.node_limit)  # for the nodes of functions and of repeated bodies

    def tallies(self) -> list[Tally]:
        return self._nodes(self._model.graph.ordered(), calls=())

    def fact(self, value: Value) -> Fact:
        """Give what `tallies` has found of a value that lies in no function."""
        return self._shapes.fact(value)

    def _nodes(self, nodes: Iterable[Node], calls: Calls) -> list[Tally]:
        tallies = []
        for node in nodes:
            self._poll()
            if function := self._model.callee(node):
                tallies += self._call(node, function, calls)
            elif node.bodies:
                tallies += self._with_bodies(node, calls)
            else:
                tallies.append(self._operator(node, calls))
        return tallies

    def _pass_on(self, returned: Sequence[Value | None], node: Node) -> None:
        """Make the results of a call or an If be what its function or its branch returns."""
        self._shapes.settle(node.outputs, self._shapes.facts(returned))
        for source, result in zip(returned, node.outputs, strict=False):
            self._shapes.sequences.pass_on(source, result)
            self.weights.pass_on(source, result)

    # Plain nodes

    def _operator(self, node: Node, calls: Calls) -> Tally:
        error = self._shapes.infer(node)
        if self._seen and not error:
            self._take_seen_shapes(node, calls)
        weights = self.weights.take(node)
        macs = None
        if not error or not has_formula(node):
            macs = count_macs(
                node, Shapes(self._shapes.facts(node.inputs), self._shapes.facts(node.outputs))
            )
        computed = [value for value in node.results if not self.weights.is_constant(value)]
        # A sequence only holds tensors that other nodes make or read.
        sizes = [fact.nbytes for fact in self._shapes.facts(computed) if not fact.container]

        unknown = set()
        note = ""
        if None in sizes:
            unknown.add(Metric.ACTIVATIONS)
        if macs is None:
            unknown.add(Metric.MACS)
        if macs is None and not has_formula(node):
            note = f"Foldlight cannot count the multiply-accumulates of {node.op}."
        elif unknown:
            note = "Its shapes cannot be known without a run."
        work = Work(weights, macs or 0, sum(filter(None, sizes)), frozenset(unknown))
        starts_unknown = None in sizes and self._has_known_inputs(node)
        tally = Tally(_original(node, calls), calls, work, note, error, starts_unknown)
        return tally._replace(traffic=kernel_traffic([node], node.results, self.fact))

    def _take_seen_shapes(self, node: Node, calls: Calls) -> None:
        """What the data decides is as it was in the profile."""
        shapes = self._seen.get(tuple(each.id for each in (*calls, _original(node, calls))), ())
        if len(shapes) != len(node.results):
            return
        for value, shape in zip(node.results, shapes, strict=True):
            fact = self._shapes.fact(value)
            if fact.static_shape is None and not fact.container:
                self._shapes.settle([value], [Draft(fact.dtype, shape)])
                self.has_used_profile = True

    def _has_known_inputs(self, node: Node) -> bool:
        return all(
            fact.static_shape is not None or fact.container
            for fact in self._shapes.facts(node.operands)
        )

    # Calls

    def _call(self, call: Node, function: Function, calls: Calls) -> list[Tally]:
        original = _original(call, calls)
        instance = None
        if self._shapes.exact.inlined_size(call) <= self._room and len(calls) < _DEEPEST_CALL:
            with suppress(*MALFORMED):
                instance = instantiate_call(function, call)
        if instance is None:
            work = Work(self.weights.take(call), unknown=frozenset(COUNTED))
            note = "Its function calls itself, is malformed, or comes to too many nodes to count."
            return [Tally(original, calls, work, note, traffic=Traffic(1, is_complete=False))]
        self._room -= len(instance.nodes)
        tallies = self._nodes(instance.nodes, (*calls, original))
        self._pass_on(instance.outputs, call)
        if call.domain == GROUP_DOMAIN and tallies:
            traffic = kernel_traffic(instance.nodes, call.results, self.fact)
            tallies = [tally._replace(traffic=Traffic()) for tally in tallies]
            tallies[-1] = tallies[-1]._replace(traffic=traffic)
        return tallies

    # Bodies

    def _with_bodies(self, node: Node, calls: Calls) -> list[Tally]:
        inner = self._control_flow(node, calls)
        if inner is None:  # such as a BeamSearch, which runs its bodies as it sees fit
            tallies = []
            for body in node.bodies:
                tallies += self._body(body, control_flow.declared_types(body), calls)
            inner = _repeated(tallies, None)
            own = self._operator(node, calls)
        else:
            returned = [self.weights.take_returned(body) for body in node.bodies]
            work = Work(tuple(chain(self.weights.take(node), *returned)))
            own = Tally(_original(node, calls), calls, work)
        return [*inner.tallies, own._replace(note=inner.note, is_guess=inner.is_guess)]

    def _control_flow(self, node: Node, calls: Calls) -> _Inner | None:
        with suppress(*MALFORMED):
            if node.kind == "If":
                return self._if(node, calls)
            if control_flow.is_well_formed_loop(node, node.bodies[0]):
                return self._loop(node, calls)
            if bodies.is_plain_scan(node):
                return self._scan(node, calls)
        return None

    def _body(self, body: Graph, inputs: Sequence[Result], calls: Calls) -> list[Tally]:
        self._shapes.settle(body.inputs, inputs)
        return self._nodes(body.ordered(), calls)

    def _if(self, node: Node, calls: Calls) -> _Inner:
        """Only one branch runs: the one that the condition takes, or else the costlier."""
        then = node.body("then_branch")
        otherwise = node.body("else_branch")
        tallies = {body: self._body(body, [], calls) for body in (then, otherwise)}
        condition = self._shapes.numbers(node.input(0))
        if condition:
            taken = then if condition[0] else otherwise
            reason = "which its condition takes here"
            self._pass_on(taken.outputs, node)
        else:
            taken = max(tallies, key=lambda body: _costliness(tallies[body]))
            reason = "the costlier one, since its condition depends on the data"
            returned = map(
                either, self._shapes.facts(then.outputs), self._shapes.facts(otherwise.outputs)
            )
            self._shapes.settle(node.outputs, list(returned))
        dead = otherwise if taken is then else then
        counted = tallies[taken] + [tally.repeated(0) for tally in tallies[dead]]
        note = f"It counts as its {taken.slot.removesuffix('_branch')} branch, {reason}."
        return _Inner(counted, note, is_guess=not condition)

    def _loop(self, loop: Node, calls: Calls) -> _Inner:
        """A length that changes from one iteration to the next is unknown."""
        body = loop.bodies[0]
        guess = control_flow.first_iteration(loop, body, self._shapes.fact)
        guess[:2] = [Draft(INT64, []), Fact(BOOL, (), elements=(1,))]  # or it would not run
        while True:
            if self._room <= 0:  # nested loops multiply their rounds
                guess = list(map(type_only, guess))
            tallies = self._body(body, guess, calls)
            weaker = control_flow.weakened(guess, body, self._shapes.fact)
            if not any(map(_is_weaker, weaker, guess)):
                break
            self._room -= len(tallies)
            guess = weaker
        returned = self._shapes.facts(body.outputs)
        count = bodies.loop_count(loop, self._shapes.numbers)
        self._shapes.settle(loop.outputs, bodies.loop_results(guess[2:], returned, count))
        return _repeated(tallies, count)

    def _scan(self, scan: Node, calls: Calls) -> _Inner:
        body = scan.bodies[0]
        inputs = self._shapes.facts(scan.inputs)
        tallies = self._body(body, bodies.scan_inputs(scan, inputs), calls)
        count = bodies.scan_count(scan, inputs)
        self._shapes.settle(
            scan.outputs, bodies.scan_results(scan, self._shapes.facts(body.outputs), count)
        )
        return _repeated(tallies, count)


def _original(node: Node, calls: Calls) -> Node:
    """Inside a call, the walk meets copies of the function's nodes."""
    while calls and not node.id and node.template:
        node = node.template
    return node


def _is_weaker(after: Result, before: Result) -> bool:
    return before.shape is not None and (after.shape is None or [*after.shape] != [*before.shape])


def _costliness(tallies: list[Tally]) -> tuple[bool, bool, int, int]:
    """A branch that cannot be counted may cost any amount, unless it cannot run at all."""
    can_run = not any(tally.error for tally in tallies)
    macs = sum(tally.work.macs for tally in tallies)
    is_open = any(Metric.MACS in tally.work.unknown for tally in tallies)
    return can_run, is_open, macs, sum(tally.work.activation_bytes for tally in tallies)


def _repeated(tallies: list[Tally], count: int | None) -> _Inner:
    if count is None:
        note = "Its body counts once, since the number of iterations depends on the data."
    else:
        note = f"Its body counts for {plural(count, 'iteration')}."
    return _Inner([tally.repeated(count) for tally in tallies], note, is_guess=count is None)
