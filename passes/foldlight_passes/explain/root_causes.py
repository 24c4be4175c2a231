"""Follows the refusals of fold-constants upstream, to the causes that have no cause."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

from foldlight_passes.data.causes import Cause
from foldlight_passes.explain.control_inputs import is_setting
from foldlight_passes.model import schemas
from foldlight_passes.model.graph import Graph, Node, Value
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rules.fold_constants.plan import Plan
from foldlight_passes.shapes import dims, standard
from foldlight_passes.shapes.dims import Atom
from foldlight_passes.shapes.fact import Shape, leaves_of
from foldlight_passes.shapes.operators import INFERENCES
from foldlight_passes.support.wording import quote

# Operators whose later inputs say what shape the result has.
_SHAPED_BY_ARGUMENTS = schemas.RESHAPING | schemas.REDUCTIONS
_SHAPED_BY_ARGUMENTS |= schemas.names("Expand Slice Tile Pad Resize Upsample Split TopK OneHot")
_SHAPED_BY_DATA = schemas.names("NonZero Unique Compress NonMaxSuppression StringSplit")

_MOST_ROOTS = 64


class Root(NamedTuple):
    code: Cause
    subject: str
    message: str  # continues "it needs ..."
    source: Node | Value
    is_data: bool = False  # the model's real input, which no remedy may touch
    own: str = ""  # continues "Not folded: ...", for the node that is itself the cause


class Trail(NamedTuple):
    """A path of nodes, as a list that shares its beginning with others."""

    length: int = 0
    before: Trail | None = None
    last: Node | Trail | None = None

    def then(self, last: Node | Trail) -> Trail:
        return Trail(self.length + (last.length if isinstance(last, Trail) else 1), self, last)

    def nodes(self, most: int | None = None) -> list[Node]:
        """All of them, or the last few."""
        found: list[Node] = []
        waiting: list[Node | Trail | None] = [self]
        while waiting and len(found) != most:
            item = waiting.pop()
            if isinstance(item, Trail):
                waiting += [item.before, item.last]
            elif item is not None and (not found or found[-1] is not item):
                found.append(item)
        return found[::-1]


Blame = dict[Root, Trail]
_START = Trail()


def _merge(blames: Iterable[Blame], then: Node | Trail | None = None) -> Blame:
    merged: Blame = {}
    for blame in blames:
        for root, trail in blame.items():
            if root not in merged or trail.length < merged[root].length:
                merged[root] = trail
    return merged if then is None else {root: trail.then(then) for root, trail in merged.items()}


def _first_roots(blame: Blame) -> Blame:
    """What a value passes on. With every root, a chain that joins thousands would be quadratic."""
    return blame if len(blame) <= _MOST_ROOTS else dict(islice(blame.items(), _MOST_ROOTS))


class Tracer:
    """One sweep over a model in which fold-constants has nothing left to do."""

    def __init__(self, facts: Facts) -> None:
        self._facts, self.plan = facts, facts.shared(Plan)
        self.of_node: dict[Node, Blame] = {}
        self.of_value: dict[Value, Blame] = {}
        self._rankless: dict[Value, Blame] = {}  # why the rank of a value is unknown
        self._atoms: dict[Atom, Blame] = {}
        self._carried: dict[Value, dict[Atom, Trail]] = {}  # how each atom got into its facts
        self._calls = {node.function_key: node for node in reversed(list(facts.model.nodes()))}
        for root in facts.model.roots():
            self._graph(root)

    def _graph(self, graph: Graph) -> None:
        for value in graph.inputs:
            self._input(value, graph)
        for node in graph.ordered():
            for body in node.bodies:
                self._graph(body)
            self._node(node)

    def _blame(self, value: Value) -> Blame:
        if value.tensor is None and value not in self.of_value:  # a sparse initializer
            message = f"{value}, a sparse initializer, which is left as it is"
            return {Root(Cause.NON_TENSOR, value.name, message, value): _START}
        return self.of_value.get(value, {})

    def _input(self, value: Value, graph: Graph) -> None:
        owner, fact = graph.owner, self._facts[value]
        if owner is not None:
            what = (
                "counts the iterations"
                if owner.op == "Loop" and value is graph.inputs[0]
                else "changes in each iteration"
            )
            root = Root(Cause.LOOP_CARRIED, value.name, f"{value}, which {what} of {owner}", value)
            trail = _START.then(owner)
        elif graph.function:
            message = (
                f"{value}, a parameter of the function {quote(graph.name)}, which each call "
                "fills anew"
            )
            root, call = (
                Root(Cause.FUNCTION_PARAMETER, value.name, message, value),
                self._calls.get(graph.function),
            )
            trail = _START.then(call) if call else _START
        elif value.name in self._facts.model.trained:
            message = f"{value}, an initializer that the model's training graph overwrites"
            root, trail = Root(Cause.OVERRIDABLE_INITIALIZER, value.name, message, value), _START
        elif value.default:
            message = f"{value}, an initializer that is also an input, so a caller may override it"
            root, trail = Root(Cause.OVERRIDABLE_INITIALIZER, value.name, message, value), _START
        else:
            is_data = not is_setting(value, self._facts)
            message = (
                f"the {'data' if is_data else 'value'} of the input {value}, which comes with "
                "each run"
            )
            root, trail = Root(Cause.RUNTIME_INPUT, value.name, message, value, is_data), _START
        own = self.of_value[value] = {root: trail}
        is_main = graph is self._facts.model.graph
        if fact.shape is None:
            message = f"the shape of the input {value}, which the model does not declare"
            self._rankless[value] = (
                {Root(Cause.UNKNOWN_SHAPE, value.name, message, value): _START} if is_main else own
            )
        for axis, dim in enumerate(fact.shape or ()):
            atom = dims.as_atom(dim)
            if atom is not None and is_main and atom not in self._atoms:
                named = atom.kind is dims.AtomKind.SYMBOL
                what = f"is the symbol {quote(str(atom))}" if named else "has no fixed length"
                subject = str(atom) if named else f"{value.name}:{axis}"
                message = f"dimension {axis} of {value}, which {what}"
                self._atoms[atom] = {Root(Cause.SYMBOLIC_DIM, subject, message, value): _START}
        self._carried[value] = dict.fromkeys(leaves_of(fact), _START)
        for atom in self._carried[value]:
            self._atoms.setdefault(atom, own)

    def _node(self, node: Node) -> None:
        facts, refusal = self._facts, self.plan.obstacle(node)
        own: Blame = {}
        if refusal:
            root = Root(
                refusal.code,
                node.label,
                f"{node}, which stays: {refusal.message}",
                node,
                own=refusal.message,
            )
            own = {root: _START.then(node)}
        needs = node.needs()
        if own and (node in self.plan.foldable or node.kind in schemas.RANDOM):
            upstream: Blame = {}
        elif node.kind in ("Shape", "Size"):
            upstream = _merge([self._of_shape(node.operand())], node)
        elif node.kind == "If":
            returned = [value for body in self._live_bodies(node) for value in body.outputs]
            upstream = _merge(map(self._blame, [*node.operands, *returned]), node)
            if len(self._live_bodies(node)) == 1:
                message = (
                    f"a result of {node}, whose condition is constant: inline-ifs must run first"
                )
                own = own or {
                    Root(Cause.CONTROL_FLOW, node.label, message, node): _START.then(node)
                }
        else:
            upstream = _merge(map(self._blame, needs), node)
        sources = needs + [value for body in node.bodies for value in body.outputs]
        narrowed: list[Blame] = []
        for value in node.results:
            fact = facts[value]
            self._follow_atoms(value, node, sources, upstream | own)
            if fact.shape is None:
                self._rankless[value] = self._lost_shape(value, node)
            blame = upstream
            if fact.elements and not node.bodies:  # only the elements that it holds count
                blame = self._of_dims(fact.elements, value)
            narrowed.append(blame)
            data = {root: trail for root, trail in blame.items() if root.is_data}
            # Beside real data, the rest is moot.
            self.of_value[value] = _first_roots(data) or _first_roots(blame) | own
        if node.kind == "If":
            narrowed = [_merge([self._blame(node.operand())], node)]
        self.of_node[node] = _merge([*narrowed, own]) or upstream

    def _live_bodies(self, node: Node) -> list[Graph]:
        truth = self._facts.scalar(node.operand())
        taken = "then_branch" if truth else "else_branch"
        return [body for body in node.bodies if truth is None or body.slot == taken]

    def _follow_atoms(
        self, value: Value, node: Node, sources: list[Value], contents: Blame
    ) -> None:
        carried = self._carried[value] = {}
        for atom in leaves_of(self._facts[value]):
            trails = [
                trail for source in sources if (trail := self._carried.get(source, {}).get(atom))
            ]
            carried[atom] = min(trails, key=lambda t: t.length).then(node) if trails else _START
            if atom not in self._atoms:
                self._atoms[atom] = _first_roots(
                    contents
                    if atom.kind is dims.AtomKind.ELEMENT
                    else self._lost_shape(value, node)
                )

    def _of_dims(self, shape: Shape, value: Value) -> Blame:
        carried = self._carried.get(value, {})
        atoms = {atom for dim in shape for atom in dims.leaves(dim)}
        return _merge(_merge([self._atoms.get(atom, {})], carried.get(atom)) for atom in atoms)

    def _of_shape(self, value: Value) -> Blame:
        shape = self._facts[value].shape
        if shape is None:
            return self._rankless.get(value) or self._blame(value)
        return self._of_dims(shape, value)

    def _lost_shape(self, value: Value, node: Node) -> Blame:
        """Why the shape of a node's result is not known in terms of the inputs."""
        arguments = node.operands[1:] if node.kind in _SHAPED_BY_ARGUMENTS else []
        arguments = node.operands if node.kind in ("Range", "ConstantOfShape", "If") else arguments
        causes = [self._blame(argument) for argument in arguments]
        if node.kind != "If":
            causes += [self._rankless[v] for v in node.operands if v in self._rankless]
        blame = _merge(causes, node)
        if blame and not any(root.is_data for root in blame):
            return blame
        error = self._facts.analysis.errors.get(node)
        if node.kind in _SHAPED_BY_DATA or (blame and node.kind != "If"):
            why = f"depends on the data that {node} gets"
        elif node.bodies:
            why = (
                "differs between the branches of"
                if node.kind == "If"
                else "may change as it runs through"
            )
            why += f" {node}"
        elif error:
            why = f"is unknown, since the inputs of {node} do not suit it"
        elif node.schema is None and not self._facts.model.callee(node):
            why = f"is unknown, since {node.op} is not an operator that we know"
        elif node.schema and node.kind not in INFERENCES and node.kind not in standard.TESTED:
            why = f"is not relied on, since onnx's inference for {node.op} is untested"
        else:
            why = f"cannot be worked out from the inputs of {node}"
            blame = _merge(map(self._of_shape, node.operands), node)
        root = Root(Cause.UNKNOWN_SHAPE, value.name, f"the shape of {value}, which {why}", node)
        return {root: _START.then(node)} | {r: t for r, t in blame.items() if not r.is_data}
