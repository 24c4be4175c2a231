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
    """If(true, A, B) is the branch A, and If(false, A, B) is the branch B.

    The nodes and initializers of that branch move out of the If, and its outputs take the names of
    the If's outputs.
    """
    condition = node.operand(0)
    truth = facts.scalar(condition)
    if truth is None:
        reason = f"its condition {condition} is not a constant"
        return Refusal(Cause.NOT_CONSTANT, reason, [condition])
    if len(node.bodies) != 2:
        reason = "one of its branches is an attribute that each call of its function gives"
        return Refusal(Cause.FUNCTION_PARAMETER, reason)
    taken_side = "then" if truth else "else"
    dead_side = "else" if truth else "then"
    taken = node.body(f"{taken_side}_branch")
    dead = node.body(f"{dead_side}_branch")
    if refusal := cannot_copy(taken):
        return refusal

    copied_outputs = Copier().content(taken).outputs
    edits = []
    for old, new in zip(node.outputs, copied_outputs, strict=True):
        if old and old.uses and new:
            edits.append(Replace(old, new))
    kept = taken.walk()
    dropped = dead.walk()
    summary = (
        f"The condition of {node} is always {'true' if truth else 'false'}: "
        f"inlined its {taken_side} branch ({plural(len(kept), 'node')}) "
        f"and dropped its {dead_side} branch ({plural(len(dropped), 'node')})."
    )
    marks = [Mark(Role.TAKEN, [taken.entry, *kept]), Mark(Role.DEAD, [dead.entry, *dropped])]
    return Rewrite(summary, [node], edits or [Remove(node)], marks)
