"""A fusion: a pattern, and a function that builds what replaces it."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from foldlight_passes.data.causes import Cause
from foldlight_passes.model.graph import Node, Value, by_rank
from foldlight_passes.rewrite.edits import Replace
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.patterns.conditions import check_conditions
from foldlight_passes.rewrite.patterns.language import Op, Pattern
from foldlight_passes.rewrite.patterns.limits import beyond_growth, beyond_target, new_parts
from foldlight_passes.rewrite.patterns.match import Match
from foldlight_passes.rewrite.patterns.matching import Matcher
from foldlight_passes.rewrite.patterns.summaries import summary_of_fusion
from foldlight_passes.rewrite.rounding import rounds_differently
from foldlight_passes.rewrite.rule import Outcome, Refusal, Rewrite, only_for

Builder = Callable[[Match, Facts], Value | list[Value] | Refusal]

_LEAST_LIKENESS = 4  # fewer right nodes than this are alike by chance


@dataclass(frozen=True, eq=False)
class Fusion:
    """What `@fuses` declares. `overlaps.competing_rules` turns fusions into the rules of a pass."""

    name: str
    doc: str
    pattern: Pattern
    build: Builder
    exact: bool  # whether its result is the same to the last bit
    outputs: tuple[str, ...]  # the names of the inner values that it replaces too
    runtime_finds: bool  # whether onnxruntime fuses the pattern by itself

    def could_start_at(self, node: Node) -> bool:
        """Look only at the node and the producers of its inputs. That rules out most nodes."""
        if not node.outputs or node.outputs[0] is None:
            return False
        before = {value.producer.kind for value in node.operands if value.producer}
        for root in self.pattern.producers or ():
            if node.kind in root.ops and _could_follow(root, before):
                return True
        return False

    def attempt(self, node: Node, facts: Facts) -> Outcome:
        """Rewrite the first match at this node that can be fused.

        If there is none, the refusal is that of the first complete match, or else says where the
        search got furthest.
        """
        matcher = Matcher(facts)
        first_refusal = None
        for match in matcher.search(self.pattern, node):
            outcome = self._fuse(match, facts)
            if isinstance(outcome, Rewrite):
                return outcome
            if outcome and first_refusal is None:
                first_refusal = outcome._replace(matched=match.nodes)
        return first_refusal or matcher.near_miss()

    def near_miss(self, node: Node, facts: Facts) -> Refusal | None:
        """Find the largest match that ends at this node and has just one wrong part."""
        if not node.outputs or node.outputs[0] is None:
            return None
        matches = Matcher(facts, forgives_one_fault=True).search(self.pattern, node)
        best = max(matches, key=lambda match: match.likeness, default=None)
        if best is None or best.fault is None or best.likeness < _LEAST_LIKENESS:
            return None
        return Refusal(Cause.MISMATCH, best.fault.describe(), [best.fault.value], best.nodes)

    def _fuse(self, match: Match, facts: Facts) -> Outcome:
        old_values = [match.root.output, *(match[name] for name in self.outputs)]
        if refusal := _needed_outside(match, old_values) or _comes_back(match, old_values[1:]):
            return refusal
        checked = check_conditions(match, facts)
        if isinstance(checked, Refusal):
            return checked
        built = self.build(checked, facts)
        if isinstance(built, Refusal):
            return built
        new_values = [built] if isinstance(built, Value) else built
        parts = new_parts(new_values)
        if refusal := beyond_target(parts, facts) or beyond_growth(parts, match, facts):
            return refusal
        matched = [*sorted(match.nodes[1:], key=by_rank), match.root]
        rewrite = Rewrite(
            summary=summary_of_fusion(matched, parts.nodes[::-1]),
            matched=matched,
            edits=[Replace(old, new) for old, new in zip(old_values, new_values, strict=True)],
        )
        return rewrite if self.exact else rounds_differently(rewrite, facts)


def fuses(
    pattern: Pattern,
    *,
    exact: bool = False,
    outputs: Sequence[str] = (),
    runtime_finds: bool = False,
) -> Callable[[Builder], Fusion]:
    """Declare a fusion. The docstring of the function is its entry in the manual.

    The function gets a match, and returns a refusal or the value that replaces the root's result.
    Say `exact` only if that value is the same to the last bit.

    Other nodes may read only the root's result, and the inner values that `outputs` names. With
    `outputs` the function returns a list: first for the root's result, then for each of those.

    Say `runtime_finds` if onnxruntime fuses the pattern by itself. Then no other fusion may take a
    node from it, even while this one cannot be applied.
    """
    if pattern.kinds is None:
        raise ValueError("Each alternative of a fusion's pattern must end in a node.")

    def declare(build: Builder) -> Fusion:
        return Fusion(
            name=build.__name__.replace("_", "-"),
            doc=inspect.getdoc(build) or "",
            pattern=pattern,
            build=build,
            exact=exact,
            outputs=tuple(outputs),
            runtime_finds=runtime_finds,
        )

    return declare


def _could_follow(root: Op, before: set[str]) -> bool:
    """Tell whether one of these operators is among those that the root's inputs ask for."""
    asked = [operand.kinds for operand in root.inputs if operand.kinds is not None]
    return not asked or any(kinds & before for kinds in asked)


def _needed_outside(match: Match, replaced: list[Value]) -> Refusal | None:
    """Refuse if a node outside the match reads a value that the fusion would remove."""
    for node in match.nodes:
        for value in node.results:
            if value in replaced:
                continue
            if refusal := only_for(value, *match.nodes):
                return refusal
    return None


def _comes_back(match: Match, inner_outputs: list[Value]) -> Refusal | None:
    """Refuse if a path leaves the match and enters it again. One node could not compute that."""
    root = match.root
    waiting = [user for value in inner_outputs for user in value.uses if user not in match.nodes]
    seen: set[Node] = set()
    while waiting:
        node = waiting.pop().ancestor_in(root.graph)
        if node in seen or node.rank > root.rank:
            continue
        seen.add(node)
        for value in node.results:
            if any(user in match.nodes for user in value.uses):
                reason = f"{node} needs one of its results, and also computes one of its inputs"
                return Refusal(Cause.USED_ELSEWHERE, reason, [node])
            waiting += value.uses
    return None
