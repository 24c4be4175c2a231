"""Replaces an If whose condition is constant by the branch that it takes."""

from __future__ import annotations

from foldlight_passes.data.causes import Cause
from foldlight_passes.data.view import Role
from foldlight_passes.model.graph import Node
from foldlight_passes.model.instance import Copier
from foldlight_passes.rewrite.edits import Remove, Replace
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.rule import Mark, Outcome, Refusal, Rewrite, rule
from foldlight_passes.rules.helpers.copying import cannot_copy
from foldlight_passes.support.wording import plural


@rule("If")
def inline_if(node: Node, facts: Facts) -> Outcome:
    """If(true, A, B) is A, and If(false, A, B) is B.

    The branch's outputs take the If's names by position, and its initializers move out with it.
    """
    condition = node.operand(0)
    truth = facts.scalar(condition)
    if truth is None:
        return Refusal(
            Cause.NOT_CONSTANT, f"its condition {condition} is not a constant", [condition]
        )
    if len(node.bodies) != 2:
        return Refusal(Cause.FUNCTION_PARAMETER, "a branch is an attribute of its function")
    side, other = ("then", "else") if truth else ("else", "then")
    taken, dead = node.body(f"{side}_branch"), node.body(f"{other}_branch")
    if refusal := cannot_copy(taken):
        return refusal
    pairs = zip(node.outputs, Copier().content(taken).outputs, strict=True)
    edits = [Replace(old, new) for old, new in pairs if old and old.uses and new]
    kept, dropped = taken.walk(), dead.walk()
    return Rewrite(
        f"The condition of {node} is always {str(bool(truth)).lower()}: inlined its {side} branch "
        f"({plural(len(kept), 'node')}) and dropped its {other} branch "
        f"({plural(len(dropped), 'node')}).",
        [node],
        edits or [Remove(node)],
        [Mark(Role.TAKEN, [taken.entry, *kept]), Mark(Role.DEAD, [dead.entry, *dropped])],
    )
