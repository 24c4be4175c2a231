"""Rules for nodes that only copy their input."""

from __future__ import annotations

from foldlight_passes.data.causes import Cause
from foldlight_passes.model.graph import Node
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.rule import NO_MATCH, Outcome, Refusal, rule
from foldlight_passes.rules.helpers.evaluability import dropout_is_off
from foldlight_passes.rules.remove_noops.bypass import bypass


@rule("Identity", "Concat", "Sum", "Mean", "Max", "Min", "Split")
def drop_identity(node: Node, facts: Facts) -> Outcome:
    """Identity(x) is x.

    So is a Concat, Sum, Mean, Max or Min with x as its only input, and a Split of x into one part.
    """
    parts = node.outputs if node.op == "Split" else node.inputs
    if len(parts) != 1:
        return NO_MATCH
    return bypass(node, node.operand(), "it only passes its input on")


@rule("Dropout")
def drop_dropout(node: Node, facts: Facts) -> Outcome:
    """Outside training, Dropout(x) is x. It is removed if nothing reads its mask."""
    if not dropout_is_off(node, facts):
        return Refusal(Cause.NONDETERMINISTIC, "it may be in training mode", [node.input(2)])
    masks = node.outputs[1:]
    if any(mask and mask.uses for mask in masks):
        return Refusal(Cause.USED_ELSEWHERE, "its mask is used", masks)
    return bypass(node, node.operand(), "outside training it drops nothing")
