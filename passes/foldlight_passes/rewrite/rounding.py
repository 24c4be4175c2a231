"""Where a rewrite may not round differently, because a step function would make much of it.

`Floor(h * (800 / h))` is 799 for some h, and 800 once the arithmetic is rearranged.
"""

from __future__ import annotations

from collections.abc import Iterator

from foldlight_passes.data.causes import Cause
from foldlight_passes.model import schemas
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.model.tensor import BOOL, FLOATS, STRING
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.rule import Refusal

# These cut a float to a whole number, or to a remainder, at the listed inputs.
_STEPPED_INPUTS = {
    "Floor": (0,),
    "Ceil": (0,),
    "Round": (0,),
    "Mod": (0, 1),
    "Range": (0, 1, 2),
    "OneHot": (0, 1),
    "Resize": (1, 2),
    "Upsample": (1,),
}
_CASTS = ("Cast", "CastLike")
# What arithmetic on sizes is made of.
_ARITHMETIC = schemas.ELEMENTWISE | schemas.BROADCASTING | schemas.RESHAPING | schemas.REDUCTIONS
_ARITHMETIC |= schemas.names("CastLike Concat CumSum Expand Gather Range Slice Split Tile")
_ARITHMETIC |= schemas.names("Compress GatherElements GatherND Pad Transpose")
_COMPARING = schemas.COMPARISONS | schemas.names("ArgMax ArgMin NonZero Sign ThresholdedRelu TopK")


def changes_rounding(node: Node, facts: Facts) -> Refusal | None:
    """What speaks against computing the node's result in a way that rounds differently."""
    if facts.model.options.exact:
        return Refusal(Cause.ROUNDING, "it would round differently, and only exact rewrites are on")
    steps = facts.shared(_Steps)
    step = steps.after.get(node.output)
    if step is None:
        return None
    reason = f"the new form rounds differently, and {step} would turn that into whole steps"
    if _is_quantizer(step):
        return Refusal(Cause.QUANTIZATION, reason, [step])
    # Scaled lengths land right on a step all the time, so for them this is more than a precaution.
    is_lengths = node.output in steps.sizes and facts[node.output].rank in (0, 1)
    if facts.cautious or is_lengths:
        return Refusal(Cause.ROUNDING, reason, [step])
    return None


def _is_quantizer(node: Node) -> bool:
    return node.op.endswith("QuantizeLinear") and not node.op.startswith("Dequantize")


class _Steps:
    """Which values reach a step function. It follows their contents, not their shapes."""

    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self.sizes: set[Value] = set()  # floats that are computed from whole numbers
        self.after: dict[Value, Node] = {}  # for each value, a step function that it reaches
        nodes = facts.model.graph.walk()
        for node in nodes:
            self._follow_sizes(node)
        for node in sorted(nodes, key=lambda node: not _is_quantizer(node)):
            self._mark(self._stepped_inputs(node), node)
        for node in nodes:
            if self._compares(node):
                self._mark_sizes(node.operands, node)

    def _may_be_float(self, value: Value | None) -> bool:
        return value is not None and self._facts[value].dtype in (0, *FLOATS)

    def _follow_sizes(self, node: Node) -> None:
        if node.kind in _CASTS and not self._may_be_float(node.input(0)):
            is_sized = self._facts[node.input(0)].dtype != STRING
        elif node.kind == "ConstantOfShape":
            is_sized = True
        elif node.bodies:
            returned = [value for body in node.bodies for value in body.outputs]
            is_sized = any(value in self.sizes for value in (*node.operands, *returned))
        else:
            is_arithmetic = node.kind in _ARITHMETIC or self._facts.model.callee(node)
            is_sized = bool(is_arithmetic) and any(v in self.sizes for v in _read_by(node))
        if is_sized:
            self.sizes.update(value for value in node.results if self._may_be_float(value))
        for value in node.results:  # a loop's body comes before its node, so it is told now
            if value in self.sizes:
                bodies = (body for user in value.uses for body in user.bodies)
                self.sizes.update(formal for body in bodies for formal in body.inputs)

    def _stepped_inputs(self, node: Node) -> list[Value]:
        """The floats that this node turns into steps, whatever they are computed from."""
        inside = [n for f in self._facts.model.functions_behind(node) for n in f.body.walk()]
        if any(self._may_step(part) for part in inside):
            return node.operands
        if node.kind in _STEPPED_INPUTS:
            inputs = [node.input(index) for index in _STEPPED_INPUTS[node.kind]]
        elif self._may_step(node):
            inputs = [node.input(0)]
        else:
            inputs = []
        return [value for value in inputs if value and self._may_be_float(value)]

    def _may_step(self, node: Node) -> bool:
        if node.kind in _CASTS:
            return self._facts[node.output].dtype not in (BOOL, STRING, *FLOATS)
        if node.graph.function and self._compares(node):
            return True  # what a function compares depends on its call
        return node.kind in _STEPPED_INPUTS or _is_quantizer(node) or "DynamicQuantize" in node.op

    def _compares(self, node: Node) -> bool:
        if node.kind in _CASTS:
            return self._facts[node.output].dtype == BOOL
        return node.kind in _COMPARING

    def _mark(self, values: list[Value], step: Node) -> None:
        waiting = list(values)
        while waiting:
            value = waiting.pop()
            if value not in self.after:
                self.after[value] = step
                waiting += _sources(value)

    def _mark_sizes(self, compared: list[Value], step: Node) -> None:
        """Both sides of a comparison on sizes, as far back as they are plain arithmetic."""
        if not any(value in self.sizes for value in compared):
            return
        waiting = list(compared)
        while waiting:
            value = waiting.pop()
            node = value.producer
            is_plain = node is None or node.kind in _ARITHMETIC or value in self.sizes
            if value not in self.after and is_plain and self._may_be_float(value):
                self.after[value] = step
                waiting += _sources(value)


def _read_by(node: Node) -> list[Value]:
    """The inputs whose contents matter to it."""
    if node.kind in ("Shape", "Size"):
        return []
    return node.operands[:1] if node.kind == "CastLike" else node.operands


def _sources(value: Value) -> Iterator[Value]:
    """The values whose contents flow straight into this one, also round a loop."""
    node = value.producer
    if node is None and value.tensor is None:
        node = value.graph.owner
    if node is not None:
        yield from _read_by(node)
        for body in node.bodies:
            yield from body.outputs
