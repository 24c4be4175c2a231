"""What both fusions of this pass do around their own work."""

from __future__ import annotations

from collections.abc import Sequence

from foldlight_passes.data.causes import Cause
from foldlight_passes.model import schemas
from foldlight_passes.model.graph import Node, Value, by_rank
from foldlight_passes.rewrite.edits import Replace
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.patterns.limits import NewParts, beyond_target, new_parts
from foldlight_passes.rewrite.rounding import rounds_differently
from foldlight_passes.rewrite.rule import Outcome, Rewrite
from foldlight_passes.rules.fuse_attention.lengths import Lengths
from foldlight_passes.rules.fuse_attention.obstacles import Obstacle


def uses_standard(operator: str, site: Node, facts: Facts) -> bool:
    """Choose the standard operator or onnxruntime's. Raises Obstacle if neither is allowed."""
    if facts.model.options.target == "onnxruntime":
        return False
    if schemas.schema("", operator, site.opset) is None:
        first = schemas.first_opset(operator)
        reason = (
            f"{operator} needs opset {first} (the model has {site.opset}) or the target onnxruntime"
        )
        raise Obstacle(Cause.TARGET, reason, opset=first or 0)
    return True


def finish(
    fused: Node, edits: Sequence[Replace], core: Sequence[Node], summary: str, lengths: Lengths
) -> Outcome:
    """Make the rewrite, if it removes all of `core`. The summary gets `{count}` filled in."""
    facts = lengths.facts
    built = new_parts(edit.new for edit in edits)
    freed = _freed([edit.old for edit in edits], built.values)
    staying = [node for node in core if node not in freed]
    if staying:
        raise _needed_elsewhere(max(staying, key=by_rank), freed, core)
    if refusal := beyond_target(NewParts([fused], built.values), facts):
        return refusal
    root = lengths.site
    matched = [*sorted(freed - {root}, key=by_rank), root]
    sentence = summary.replace("{count}", str(len(matched)), 1)
    return rounds_differently(Rewrite(sentence, matched, edits), facts)


def _freed(replaced: Sequence[Value], still_read: set[Value]) -> set[Node]:
    """Find the nodes that make these values, and those before them that nothing else needs."""
    gone = {value.producer for value in replaced if value.producer}
    waiting = list(gone)
    while waiting:
        for operand in waiting.pop().operands:
            source = operand.producer
            if source is None or source in gone:
                continue
            if all(
                value not in still_read and value.uses.keys() <= gone for value in source.results
            ):
                gone.add(source)
                waiting.append(source)
    return gone


def _needed_elsewhere(node: Node, freed: set[Node], core: Sequence[Node]) -> Obstacle:
    others = [user for user in node.output.users() if user not in freed and user not in core]
    if node.output.is_output:
        return Obstacle(Cause.USED_ELSEWHERE, f"the result of {node} is also an output", node)
    if not others:
        return Obstacle(Cause.USED_ELSEWHERE, f"the result of {node} is needed elsewhere too", node)
    reason = f"the result of {node} is also needed by {others[0]}"
    return Obstacle(Cause.USED_ELSEWHERE, reason, others[0])
