"""Follows the refusals of fold-constants upstream, to their root causes."""

from __future__ import annotations

from foldlight_passes.data.causes import Cause
from foldlight_passes.explain.blame import (
    NO_TRAIL,
    Blame,
    Root,
    Trail,
    first_roots,
    has_data,
    merge,
    starting_at,
)
from foldlight_passes.explain.control_inputs import is_control_input
from foldlight_passes.model import schemas
from foldlight_passes.model.graph import Graph, Node, Value
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rules.fold_constants.plan import Plan
from foldlight_passes.shapes import dims, standard
from foldlight_passes.shapes.dims import Atom, AtomKind
from foldlight_passes.shapes.fact import Shape, leaves_of
from foldlight_passes.shapes.operators import INFERENCES
from foldlight_passes.support.wording import quote

# Operators whose result gets its shape from the elements of some inputs.
_SHAPED_BY_ALL_INPUTS = schemas.names("Range ConstantOfShape If")
_SHAPED_BY_LATER_INPUTS = (
    schemas.RESHAPING
    | schemas.REDUCTIONS
    | schemas.names("Expand Slice Tile Pad Resize Upsample Split TopK OneHot")
)
_SHAPED_BY_DATA = schemas.names("NonZero Unique Compress NonMaxSuppression StringSplit")


class Tracer:
    """Finds the root causes of every node, in a model where fold-constants has nothing left to do.

    It walks once from the inputs to the outputs. Root causes start at inputs, and at nodes
    that the pass refuses. They travel in two ways:

    - with the data: a node inherits the root causes of the values that it reads;
    - with the atoms of symbolic dimensions: `Shape(x)` does not need the data of `x`, so it
      inherits only the root causes of the atoms in the shape of `x`.
    """

    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self.plan = facts.shared(Plan)
        self.of_node: dict[Node, Blame] = {}
        self.of_value: dict[Value, Blame] = {}
        self._of_atom: dict[Atom, Blame] = {}
        self._of_unknown_rank: dict[Value, Blame] = {}
        self._atom_trails: dict[Value, dict[Atom, Trail]] = {}  # how each atom reached the value
        nodes = list(facts.model.nodes())
        self._first_call = {node.function_key: node for node in reversed(nodes)}
        for graph in facts.model.roots():
            self._trace_graph(graph)

    def _trace_graph(self, graph: Graph) -> None:
        for value in graph.inputs:
            self._trace_input(value, graph)
        for node in graph.ordered():
            for body in node.bodies:
                self._trace_graph(body)
            self._trace_node(node)

    def _of_data(self, value: Value) -> Blame:
        """Say why the elements of a value are not constant."""
        if value in self.of_value:
            return self.of_value[value]
        if value.tensor is not None:
            return {}
        message = f"{value}, a sparse initializer, which is left as it is"
        return starting_at(Root(Cause.NON_TENSOR, value.name, message, value))

    # Inputs

    def _trace_input(self, value: Value, graph: Graph) -> None:
        fact = self._facts[value]
        blame = self._why_input_varies(value, graph)
        self.of_value[value] = blame
        if graph is self._facts.model.graph:
            self._trace_declared_shape(value, fact.shape)
        elif fact.shape is None:
            self._of_unknown_rank[value] = blame
        self._atom_trails[value] = dict.fromkeys(leaves_of(fact), NO_TRAIL)
        for atom in self._atom_trails[value]:
            self._of_atom.setdefault(atom, blame)

    def _why_input_varies(self, value: Value, graph: Graph) -> Blame:
        def root(code: Cause, message: str, is_data: bool = False) -> Root:
            return Root(code, value.name, message, value, is_data)

        owner = graph.owner
        if owner is not None:
            is_counter = owner.kind == "Loop" and value is graph.inputs[0]
            behaviour = "counts the iterations" if is_counter else "changes in each iteration"
            message = f"{value}, which {behaviour} of {owner}"
            return starting_at(root(Cause.LOOP_CARRIED, message), owner)
        if graph.function:
            message = (
                f"{value}, a parameter of the function {quote(graph.name)}, which may differ "
                "from call to call"
            )
            call = self._first_call.get(graph.function)
            return starting_at(root(Cause.FUNCTION_PARAMETER, message), call)
        if value.name in self._facts.model.trained:
            message = f"{value}, an initializer that the model's training graph overwrites"
            return starting_at(root(Cause.OVERRIDABLE_INITIALIZER, message))
        if value.default:
            message = f"{value}, an initializer that is also an input, so a caller may override it"
            return starting_at(root(Cause.OVERRIDABLE_INITIALIZER, message))
        is_data = not is_control_input(value, self._facts)
        content = "data" if is_data else "value"
        message = f"the {content} of the input {value}, which comes with each run"
        return starting_at(root(Cause.RUNTIME_INPUT, message, is_data))

    def _trace_declared_shape(self, value: Value, shape: Shape | None) -> None:
        """Make a root cause of each thing that an input of the model leaves open in its shape."""
        if shape is None:
            message = f"the shape of the input {value}, which the model does not declare"
            root = Root(Cause.UNKNOWN_SHAPE, value.name, message, value)
            self._of_unknown_rank[value] = starting_at(root)
            return
        for axis, dim in enumerate(shape):
            atom = dims.as_atom(dim)
            if atom is None or atom in self._of_atom:
                continue
            if atom.kind is AtomKind.SYMBOL:
                subject = str(atom)
                message = f"dimension {axis} of {value}, which is the symbol {quote(subject)}"
            else:
                subject = f"{value.name}:{axis}"
                message = f"dimension {axis} of {value}, which has no fixed length"
            self._of_atom[atom] = starting_at(Root(Cause.SYMBOLIC_DIM, subject, message, value))

    # Nodes

    def _trace_node(self, node: Node) -> None:
        """Blame a node for its `own` refusal, and for what its results need of the `inherited`."""
        own = self._refusal_of(node)
        stays_whatever_it_reads = node in self.plan.foldable or node.kind in schemas.RANDOM
        if own and stays_whatever_it_reads:
            inherited: Blame = {}
        else:
            inherited = self._inherited_by(node)
            own = own or self._wait_for_inlining(node)

        needs_of_results = self._trace_results(node, inherited, own)
        if node.kind == "If":  # its condition alone decides whether it can be inlined
            needed = merge([self._of_data(node.operand())], then=node)
        else:
            needed = merge(needs_of_results)
        # If its results need nothing and yet it stays, all that it reads is to blame.
        self.of_node[node] = merge([needed, own]) or inherited

    def _trace_results(self, node: Node, inherited: Blame, own: Blame) -> list[Blame]:
        """Note what each result passes on. Gives, for each, the inherited causes that it needs."""
        returned = [value for body in node.bodies for value in body.outputs]
        sources = node.needs() + returned
        needs = []
        for value in node.results:
            fact = self._facts[value]
            self._follow_atoms(value, node, sources, inherited | own)
            if fact.shape is None:
                self._of_unknown_rank[value] = self._why_shape_is_lost(value, node)
            needed = inherited
            if fact.elements and not node.bodies:
                # Gather(Shape(x), 0) needs one dimension of x, and not the others.
                needed = self._of_dims(fact.elements, value)
            needs.append(needed)
            self.of_value[value] = _passed_on(needed, own)
        return needs

    def _refusal_of(self, node: Node) -> Blame:
        """Blame the node itself, if fold-constants has an objection to it."""
        refusal = self.plan.obstacle(node)
        if refusal is None:
            return {}
        message = f"{node}, which stays: {refusal.message}"
        root = Root(refusal.code, node.label, message, node, own_message=refusal.message)
        return starting_at(root, node)

    def _wait_for_inlining(self, node: Node) -> Blame:
        """Blame an If whose condition is constant: its results are hidden until it is inlined."""
        if node.kind != "If" or len(self._possible_branches(node)) != 1:
            return {}
        message = f"a result of {node}, whose condition is constant: inline-ifs must run first"
        return starting_at(Root(Cause.CONTROL_FLOW, node.label, message, node), node)

    def _inherited_by(self, node: Node) -> Blame:
        if node.kind in ("Shape", "Size"):
            return merge([self._of_shape(node.operand())], then=node)
        if node.kind == "If":
            returned = [value for body in self._possible_branches(node) for value in body.outputs]
            return merge(map(self._of_data, [*node.operands, *returned]), then=node)
        return merge(map(self._of_data, node.needs()), then=node)

    def _possible_branches(self, node: Node) -> list[Graph]:
        condition = self._facts.scalar(node.operand())
        if condition is None:
            return list(node.bodies)
        taken = "then_branch" if condition else "else_branch"
        return [body for body in node.bodies if body.slot == taken]

    # Shapes

    def _follow_atoms(
        self, value: Value, node: Node, sources: list[Value], of_elements: Blame
    ) -> None:
        """Note the path by which each atom reached a result, and the root causes of new atoms."""
        trails: dict[Atom, Trail] = {}
        self._atom_trails[value] = trails
        for atom in leaves_of(self._facts[value]):
            shortest = self._shortest_trail(atom, sources)
            trails[atom] = NO_TRAIL if shortest is None else shortest.then(node)
            if atom in self._of_atom:
                continue
            if atom.kind is AtomKind.ELEMENT:
                self._of_atom[atom] = first_roots(of_elements)
            else:
                self._of_atom[atom] = first_roots(self._why_shape_is_lost(value, node))

    def _shortest_trail(self, atom: Atom, sources: list[Value]) -> Trail | None:
        shortest = None
        for source in sources:
            trail = self._atom_trails.get(source, {}).get(atom)
            if trail is not None and (shortest is None or trail.length < shortest.length):
                shortest = trail
        return shortest

    def _of_dims(self, shape: Shape, value: Value) -> Blame:
        """Say why these dimensions, from the value's shape or elements, are not plain numbers."""
        trails = self._atom_trails.get(value, {})
        atoms = {atom for dim in shape for atom in dims.leaves(dim)}
        return merge(merge([self._of_atom.get(atom, {})], then=trails.get(atom)) for atom in atoms)

    def _of_shape(self, value: Value) -> Blame:
        """Say why the shape of a value is not constant."""
        shape = self._facts[value].shape
        if shape is None:
            return self._of_unknown_rank.get(value) or self._of_data(value)
        return self._of_dims(shape, value)

    def _why_shape_is_lost(self, value: Value, node: Node) -> Blame:
        """Say why the shape of a result cannot be written in terms of the model's inputs."""
        blames = [self._of_data(operand) for operand in _shaping_inputs(node)]
        if node.kind != "If":
            blames += [self._of_unknown_rank.get(operand, {}) for operand in node.operands]
        inherited = merge(blames, then=node)
        if inherited and not has_data(inherited):
            return inherited

        if node.kind in _SHAPED_BY_DATA or (inherited and node.kind != "If"):
            reason = f"depends on the data that {node} gets"
        else:
            reason = self._limit_of_inference(node)
        if not reason:
            reason = f"cannot be worked out from the inputs of {node}"
            inherited = merge(map(self._of_shape, node.operands), then=node)
        root = Root(Cause.UNKNOWN_SHAPE, value.name, f"the shape of {value}, which {reason}", node)
        others = {other: trail for other, trail in inherited.items() if not other.is_data}
        return starting_at(root, node) | others

    def _limit_of_inference(self, node: Node) -> str:
        """Continue "the shape, which ...", if the node itself is why inference stops."""
        if node.kind == "If":
            return f"differs between the branches of {node}"
        if node.bodies:
            return f"may change as it runs through {node}"
        if node in self._facts.analysis.errors:
            return f"is unknown, since {node} has invalid inputs"
        if node.schema is None and not self._facts.model.callee(node):
            return f"is unknown, since {node.op} is not an operator that we know"
        if node.schema and node.kind not in INFERENCES and node.kind not in standard.TESTED:
            return f"is not relied on, since onnx's inference for {node.op} is untested"
        return ""


def _passed_on(inherited: Blame, own: Blame) -> Blame:
    """Choose the root causes that readers inherit. Beside real data, no other one matters."""
    data = {root: trail for root, trail in inherited.items() if root.is_data}
    if data:
        return first_roots(data)
    return first_roots(inherited) | own


def _shaping_inputs(node: Node) -> list[Value]:
    """List the inputs whose elements say what shape the result has."""
    if node.kind in _SHAPED_BY_ALL_INPUTS:
        return node.operands
    if node.kind in _SHAPED_BY_LATER_INPUTS:
        return node.operands[1:]
    return []
