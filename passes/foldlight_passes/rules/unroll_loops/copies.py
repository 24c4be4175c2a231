"""Makes the copies of a body that take the place of a Loop or Scan."""

from __future__ import annotations

from collections.abc import Sequence

from foldlight_passes.data.causes import Cause
from foldlight_passes.model import schemas
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.model.instance import Copier
from foldlight_passes.rewrite.build import op, with_axes
from foldlight_passes.rewrite.edits import Edit, Remove, Replace
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.rule import Refusal, Rewrite
from foldlight_passes.rules.helpers.copying import cannot_copy
from foldlight_passes.rules.unroll_loops import iterations
from foldlight_passes.support.wording import plural

_MOST_NODES = 20_000  # that one loop may become, with the loops inside it


def cannot_unroll(loop: Node, count: int, facts: Facts) -> Refusal | None:
    """Refuse if copies of the body would not do what the body does, or would be too many."""
    body = loop.bodies[0]
    inner = body.walk()
    for function in facts.model.functions_behind(loop):
        inner += function.body.walk()
    for node in inner:
        is_random = node.kind in schemas.RANDOM or node.kind == "Dropout"
        if is_random and node.attr("seed") is not None:
            reason = f"{node} has a seed, so all its copies would draw the same numbers"
            return Refusal(Cause.NONDETERMINISTIC, reason, [node])
    for value in body.inputs:
        if value.info and value.info.type.HasField("optional_type"):
            reason = f"it carries the optional {value}, whose type may change on the way"
            return Refusal(Cause.NON_TENSOR, reason, [value])
    size = _unrolled_size(loop, count, facts)
    if size > _MOST_NODES or facts.model.node_count + size > facts.model.node_limit:
        return Refusal(Cause.TOO_LARGE, f"it would become {size:,} nodes")
    return cannot_copy(body)


def _unrolled_size(node: Node, count: int, facts: Facts) -> int:
    """Count the nodes that its bodies would become, if the loops in them were unrolled too."""
    size = 0
    for body in node.bodies:
        for inner in body.nodes:
            size += max(1, _unrolled_size(inner, _copies_of(inner, facts), facts))
    return count * size


def _copies_of(node: Node, facts: Facts) -> int:
    if node.kind not in ("Loop", "Scan"):
        return 1
    count_iterations = iterations.of_loop if node.kind == "Loop" else iterations.of_scan
    count = count_iterations(node, facts)
    return 1 if isinstance(count, Refusal) else count


class Unrolling:
    """The copies of one loop's body, while a rule makes them."""

    def __init__(self, loop: Node) -> None:
        self._loop = loop
        self._body = loop.bodies[0]
        self._count = 0
        # All iterations share one copy of each weight.
        self._constants = {value: Value(value.name, value.tensor) for value in self._body.constants}

    def iterate(self, inputs: Sequence[Value]) -> list[Value]:
        """Copy the body once more, on these inputs, and give its outputs."""
        self._count += 1
        copier = Copier({**self._constants, **dict(zip(self._body.inputs, inputs, strict=True))})
        for copy in copier.nodes(self._body.ordered()):
            if copy.schema and not copy.bodies:
                for value in copy.results:
                    value.info = None  # a stored shape need not hold in every iteration
        return [copier[value] or value for value in self._body.outputs]

    def stacked(self, items: Sequence[Value], axis: int) -> Value:
        """Join the values of a scan output along a new axis."""
        rows = [with_axes("Unsqueeze", item, [axis], self._loop.opset) for item in items]
        return op.Concat(*rows, axis=axis)

    def rewrite(self, results: Sequence[Value]) -> Rewrite:
        """Replace the loop's outputs by these values."""
        edits: list[Edit] = []
        for old, new in zip(self._loop.outputs, results, strict=False):
            if old and old.uses:
                edits.append(Replace(old, new))
        summary = (
            f"Unrolled {self._loop}: its body of {plural(len(self._body.walk()), 'node')} "
            f"runs {plural(self._count, 'time')}."
        )
        return Rewrite(summary, [self._loop], edits or [Remove(self._loop)])
