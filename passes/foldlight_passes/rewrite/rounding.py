"""Decides whether a rewrite may round differently, and records it on the rewrite if it does.

A rule whose result is not the same to the last bit passes its rewrite through `inexact` or
`rounds_differently`. That one call gives either the refusal of the option `exact` or the accuracy
`ROUNDING`, so the two cannot disagree.

Even without `exact`, the last bit matters before a *step function* such as Floor:
`Floor(h * (800 / h))` is 799 for some h, and 800 once the arithmetic is rearranged.
"""

from __future__ import annotations

from collections.abc import Iterator

from foldlight_passes.data.causes import Cause
from foldlight_passes.data.steps import Accuracy
from foldlight_passes.model import schemas
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.model.tensor import BOOL, FLOATS, STRING
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.rule import Outcome, Refusal, Rewrite

# These cut a float to a whole number, or to a remainder, at the listed inputs.
STEPPED_INPUTS = {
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
ARITHMETIC = (
    schemas.ELEMENTWISE
    | schemas.BROADCASTING
    | schemas.RESHAPING
    | schemas.REDUCTIONS
    | schemas.names("CastLike Concat CumSum Expand Gather Range Slice Split Tile")
    | schemas.names("Compress GatherElements GatherND Pad Transpose")
)
_COMPARING = schemas.COMPARISONS | schemas.names("ArgMax ArgMin NonZero Sign ThresholdedRelu TopK")
_ROUNDS_DIFFERENTLY = "the result would be rounded differently"


def refused_by_exact(facts: Facts, difference: str) -> Refusal | None:
    """Refuse if the option `exact` is on. `difference` says which bits would change."""
    if facts.model.options.exact:
        return Refusal(Cause.ROUNDING, f"{difference}, and only exact rewrites are allowed")
    return None


def inexact(outcome: Outcome, facts: Facts, difference: str) -> Outcome:
    """Mark a rewrite as one that may change some bits, or refuse it if `exact` is on."""
    if not isinstance(outcome, Rewrite):
        return outcome
    return refused_by_exact(facts, difference) or outcome._replace(accuracy=Accuracy.ROUNDING)


def rounds_differently(outcome: Outcome, facts: Facts) -> Outcome:
    """Mark a rewrite that computes the values which it replaces in another way.

    It is refused if `exact` is on, and also if one of those values reaches a step function.
    """
    if not isinstance(outcome, Rewrite):
        return outcome
    for edit in outcome.replacements:
        if refusal := changes_rounding(edit.old, facts):
            return refusal
    return inexact(outcome, facts, _ROUNDS_DIFFERENTLY)


def changes_rounding(value: Value, facts: Facts) -> Refusal | None:
    """Say why a value must not be rounded differently, if there is a reason."""
    if refusal := refused_by_exact(facts, _ROUNDS_DIFFERENTLY):
        return refusal
    survey = facts.shared(_StepFunctions)
    step_function = survey.reached_from.get(value)
    if step_function is None:
        return None
    reason = (
        f"the new form rounds differently, and {step_function} would turn that small difference "
        "into whole steps"
    )
    if _is_quantizer(step_function):
        return Refusal(Cause.QUANTIZATION, reason, [step_function])
    # Scaled lengths land right on a step all the time, so for them this is more than a precaution.
    holds_lengths = value in survey.sizes and facts[value].rank in (0, 1)
    if facts.cautious or holds_lengths:
        return Refusal(Cause.ROUNDING, reason, [step_function])
    return None


def _is_quantizer(node: Node) -> bool:
    return node.op.endswith("QuantizeLinear") and not node.op.startswith("Dequantize")


class _StepFunctions:
    """Which values reach a step function. `Facts.shared` keeps one for each sweep.

    It walks upstream from every step function, following the contents of values and not their
    shapes. A comparison counts as a step function only for numbers that are computed from sizes:
    those are often exactly equal to the other side, and real data almost never is.
    """

    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self.sizes: set[Value] = set()  # floats that are computed from whole numbers
        self.reached_from: dict[Value, Node] = {}  # for each value, a step function after it
        nodes = facts.model.graph.walk()
        for node in nodes:
            self._follow_sizes(node)
        # Quantizers go first, so a value that reaches one is refused with that cause.
        quantizers = [node for node in nodes if _is_quantizer(node)]
        others = [node for node in nodes if not _is_quantizer(node)]
        for node in (*quantizers, *others):
            self._mark_upstream(node)
        for node in nodes:
            if self._compares(node):
                self._mark_compared_sizes(node)

    def _may_be_float(self, value: Value | None) -> bool:
        if value is None:
            return False
        dtype = self._facts[value].dtype
        return not dtype or dtype in FLOATS

    def _follow_sizes(self, node: Node) -> None:
        if self._gives_sizes(node):
            self.sizes.update(value for value in node.results if self._may_be_float(value))
        # The nodes of a loop's body come before the loop, so its inputs must be marked now.
        for value in node.results:
            if value in self.sizes:
                for user in value.uses:
                    for body in user.bodies:
                        self.sizes.update(body.inputs)

    def _gives_sizes(self, node: Node) -> bool:
        if node.kind in _CASTS and not self._may_be_float(node.input(0)):
            return self._facts[node.input(0)].dtype != STRING
        if node.kind == "ConstantOfShape":
            return True
        if node.bodies:
            returned = [value for body in node.bodies for value in body.outputs]
            return any(value in self.sizes for value in (*node.operands, *returned))
        if node.kind in ARITHMETIC or self._facts.model.callee(node):
            return any(value in self.sizes for value in _read_by(node))
        return False

    def _stepped_inputs(self, node: Node) -> list[Value]:
        """List the floats that this node turns into steps, whatever they are computed from."""
        for function in self._facts.model.functions_behind(node):
            if any(self._may_step(inner) for inner in function.body.walk()):
                return node.operands
        if node.kind in STEPPED_INPUTS:
            inputs = [node.input(index) for index in STEPPED_INPUTS[node.kind]]
        elif self._may_step(node):
            inputs = [node.input(0)]
        else:
            return []
        return [value for value in inputs if value and self._may_be_float(value)]

    def _may_step(self, node: Node) -> bool:
        if node.kind in _CASTS:
            return self._facts[node.output].dtype not in (BOOL, STRING, *FLOATS)
        if node.graph.function and self._compares(node):
            return True  # what a function compares depends on its call
        return node.kind in STEPPED_INPUTS or _is_quantizer(node) or "DynamicQuantize" in node.op

    def _compares(self, node: Node) -> bool:
        if node.kind in _CASTS:
            return self._facts[node.output].dtype == BOOL
        return node.kind in _COMPARING

    def _mark_upstream(self, node: Node) -> None:
        waiting = list(self._stepped_inputs(node))
        while waiting:
            value = waiting.pop()
            if value not in self.reached_from:
                self.reached_from[value] = node
                waiting += _sources(value)

    def _mark_compared_sizes(self, comparison: Node) -> None:
        """Mark both sides of a comparison of sizes, as far back as they are plain arithmetic."""
        waiting = list(comparison.operands)
        if not any(value in self.sizes for value in waiting):
            return
        while waiting:
            value = waiting.pop()
            source = value.producer
            is_plain = source is None or source.kind in ARITHMETIC or value in self.sizes
            if value not in self.reached_from and is_plain and self._may_be_float(value):
                self.reached_from[value] = comparison
                waiting += _sources(value)


def _read_by(node: Node) -> list[Value]:
    """List the inputs whose contents matter to the node, and not only their shape or type."""
    if node.kind in ("Shape", "Size"):
        return []
    if node.kind == "CastLike":
        return node.operands[:1]
    return node.operands


def _sources(value: Value) -> Iterator[Value]:
    """Yield the values whose contents flow straight into this one, also around a loop."""
    node = value.producer
    if node is None and value.tensor is None:
        node = value.graph.owner
    if node is not None:
        yield from _read_by(node)
        for body in node.bodies:
            yield from body.outputs
