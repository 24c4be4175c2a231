"""Turns a pattern and a function that builds its replacement into a rule."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from dataclasses import dataclass

from foldlight_passes.data.causes import Cause
from foldlight_passes.model import schemas
from foldlight_passes.model.graph import Node, Value, by_rank
from foldlight_passes.model.tensor import dtype_name
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.patterns.language import Match, Matcher, Op, Pattern, describe
from foldlight_passes.rewrite.rounding import changes_rounding
from foldlight_passes.rewrite.rule import Outcome, Refusal, Rule, only_for, replace
from foldlight_passes.support.errors import Cancelled
from foldlight_passes.support.wording import format_bytes

Build = Callable[[Match, Facts], Value | Refusal | None]


@dataclass(frozen=True, eq=False)
class Fusion:
    name: str
    pattern: Pattern
    build: Build
    exact: bool  # whether its result is the same to the last bit

    def could_start_at(self, node: Node) -> bool:
        """A quick look at the root and its producers, which rules out most nodes."""
        around = {value.producer.kind for value in node.operands if value.producer}
        return any(
            isinstance(root, Op)
            and node.kind in root.kinds
            and any(child.kinds and child.kinds & around for child in root.inputs)
            for root in self.pattern.options
        )

    def attempt(self, node: Node, facts: Facts) -> Outcome:
        matcher, refusal = Matcher(facts), None
        for match in matcher.matches(self.pattern, node.outputs[0], Match(), None):
            result = _escape(match) or self.build(match, facts)
            if isinstance(result, Value):
                result = (
                    _beyond_target(result, facts) or _beyond_growth(result, match, facts) or result
                )
            if isinstance(result, Value) and not self.exact:
                result = changes_rounding(node, facts) or result
            if isinstance(result, Value):
                made = result.producer.op if result.producer else "nothing"
                summary = f"Fused {describe(match)} into {made}, ending at {node}."
                return replace(node, result, summary, sorted(match.nodes[1:], key=by_rank))
            refusal = refusal or (result and result._replace(matched=match.nodes))
        return refusal or matcher.near_miss()


_FUSIONS: dict[str, list[Fusion]] = {}  # by the operator at their root


def _escape(match: Match) -> Refusal | None:
    """With one root and no inner value needed outside, no path can leave and come back."""
    inner = [v for node in match.nodes for v in node.results if v is not match.root.outputs[0]]
    return next(filter(None, (only_for(value, *match.nodes) for value in inner)), None)


def _new_parts(result: Value) -> tuple[list[Node], list[Value]]:
    nodes, values, waiting = [], [], [result]
    while waiting:
        value = waiting.pop()
        values.append(value)
        if not value.id and value.producer:
            nodes.append(value.producer)
            waiting += value.producer.operands
    return nodes, values


def _beyond_target(result: Value, facts: Facts) -> Refusal | None:
    opset = facts.model.graph.opsets.get("", 0)
    for node in _new_parts(result)[0]:
        types = [facts.predict(value) for value in node.inputs]
        dtype = types[0].dtype
        if not dtype:
            return Refusal(Cause.UNKNOWN_SHAPE, f"the type of {node.operand()} is not known")
        standard = not node.domain and schemas.schema("", node.op, opset)
        if standard and not schemas.accepts(node.op, opset, dtype):
            return Refusal(
                Cause.OPSET, f"{node.op} of opset {opset} does not take {dtype_name(dtype)}"
            )
        if not standard and facts.model.options.target != "onnxruntime":
            since = schemas.first_opset(node.op)
            later = f"needs opset {since} (the model has {opset}) or" if since else "needs"
            return Refusal(Cause.TARGET, f"{node.op} {later} the target onnxruntime")
        if not facts.evaluator.has_kernel(facts.model, node, types):
            return Refusal(Cause.NO_KERNEL, f"onnxruntime has no {node.op} for {dtype_name(dtype)}")
    return None


def _beyond_growth(result: Value, match: Match, facts: Facts) -> Refusal | None:
    """A weight that another node uses is copied, never changed, and the copy takes room."""
    values, model = _new_parts(result)[1], facts.model
    old = {
        v: v.tensor.nbytes
        for node in match.nodes
        for v in node.operands
        if v.tensor and v not in values
    }
    shared = [value for value in old if only_for(value, *match.nodes)]
    growth = sum(v.tensor.nbytes for v in values if v.tensor and not v.id)
    growth -= sum(size for value, size in old.items() if value not in shared)
    if growth <= max(0, model.options.growth_limit(model.original_bytes) - model.growth):
        return None
    largest = max(shared, key=old.__getitem__, default=None)
    why = f"{largest} is shared with other nodes, and a changed copy" if largest else "it"
    return Refusal(Cause.TOO_LARGE, f"{why} would add {format_bytes(growth)}", [largest])


def _survey(facts: Facts) -> dict[tuple[Fusion, Node], Refusal | bool]:
    """True for the matches that win. They are built again when their turn comes."""
    verdicts: dict[tuple[Fusion, Node], Refusal | bool] = {}
    found: list[tuple[Fusion, Node, list[Node]]] = []
    for node in facts.model.graph.walk():
        for fusion in _FUSIONS.get(node.kind, ()):
            if not node.outputs or not node.outputs[0] or not fusion.could_start_at(node):
                continue
            try:
                outcome = fusion.attempt(node, facts)
            except Cancelled:
                raise
            except Exception:  # let it fail again in its own turn, where it is reported by name
                verdicts[fusion, node] = True
                continue
            if isinstance(outcome, Refusal):
                verdicts[fusion, node] = outcome
            elif outcome is not None:
                found.append((fusion, node, list(outcome.matched)))
    options = facts.model.options
    taken: dict[Node, str] = {}
    for fusion, node, matched in sorted(found, key=lambda entry: -len(entry[2])):
        rival = next((taken[part] for part in matched if part in taken), None)
        verdicts[fusion, node] = (
            Refusal(Cause.NO_GAIN, f"it overlaps a match of {rival}, which goes first", (), matched)
            if rival
            else True
        )
        allowed = fusion.name not in options.disabled and not any(
            n.id in options.protected for n in matched
        )
        if allowed and not rival:
            taken.update(dict.fromkeys(matched, fusion.name))
    return verdicts


def fuses(pattern: Pattern, exact: bool = False) -> Callable[[Build], Rule]:
    """The function gets a match, and returns the value that replaces its root or a refusal."""

    def declare(build: Build) -> Rule:
        fusion = Fusion(build.__name__.replace("_", "-"), pattern, build, exact)
        for kind in pattern.kinds or ():
            _FUSIONS.setdefault(kind, []).append(fusion)

        def consult(node: Node, facts: Facts) -> Outcome:
            verdict = facts.shared(_survey).get((fusion, node))
            return fusion.attempt(node, facts) if verdict is True else verdict or None

        return Rule(fusion.name, pattern.kinds or frozenset(), consult, inspect.getdoc(build) or "")

    return declare
