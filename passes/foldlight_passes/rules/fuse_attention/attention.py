"""The rules that fuse a block of attention."""

from __future__ import annotations

from collections.abc import Callable

from foldlight_passes.data.causes import Cause
from foldlight_passes.model.graph import Node
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.rule import NO_MATCH, Outcome, Refusal, rule
from foldlight_passes.rules.fuse_attention.block import Block, extent, find_block
from foldlight_passes.rules.fuse_attention.building import build
from foldlight_passes.rules.fuse_attention.finishing import finish, uses_standard
from foldlight_passes.rules.fuse_attention.lengths import Lengths
from foldlight_passes.rules.fuse_attention.obstacles import Obstacle
from foldlight_passes.rules.fuse_attention.parts import Parts, take_apart, without_repeats
from foldlight_passes.support.wording import listing, plural


@rule("Softmax")
def grouped_attention(softmax: Node, facts: Facts) -> Outcome:
    """Attention in which several heads share their keys and values is fused without the copies.

    MultiHeadAttention has no groups, so there the heads of a group become further positions of one
    head. With this rule off, `attention` fuses the block and leaves the copies.
    """
    block = find_block(softmax)
    if block is None:
        return NO_MATCH
    try:
        is_standard = uses_standard("Attention", softmax, facts)
        lengths = Lengths(softmax, facts)
        parts = without_repeats(take_apart(block, lengths), lengths)
    except Obstacle:
        return NO_MATCH  # `attention` says why
    if parts is None:
        return NO_MATCH
    return _explained(block, lambda: _fuse(block, parts, lengths, is_standard))


@rule("Softmax")
def attention(softmax: Node, facts: Facts) -> Outcome:
    """Softmax(scale * Q @ K.T + mask) @ V is Attention, or onnxruntime's MultiHeadAttention.

    It takes in the reshapes into heads, and the Concats that append to a cache. A mask may be added
    or applied by Where, and may hide any positions, also whole rows.
    """
    block = find_block(softmax)
    if block is None:
        return NO_MATCH

    def fuse() -> Outcome:
        is_standard = uses_standard("Attention", softmax, facts)
        lengths = Lengths(softmax, facts)
        return _fuse(block, take_apart(block, lengths), lengths, is_standard)

    return _explained(block, fuse)


def _explained(block: Block, fuse: Callable[[], Outcome]) -> Outcome:
    """Let a refusal name the whole block, so that Why finds it from any of its nodes."""
    try:
        outcome = fuse()
    except Obstacle as obstacle:
        outcome = obstacle.refusal
    if isinstance(outcome, Refusal):
        return outcome._replace(matched=extent(block))
    return outcome


def _fuse(block: Block, parts: Parts, lengths: Lengths, is_standard: bool) -> Outcome:
    fused = build(parts, lengths, is_standard=is_standard)
    if not lengths.nonempty.holds_unless_empty(parts.sizes):
        reason = "a Reshape around it has a length that may be 0, and would then copy another"
        raise Obstacle(Cause.MAY_BE_EMPTY, reason)
    features = [plural(parts.sizes.heads, "head")]
    if parts.group > 1:
        features = [f"{parts.sizes.heads} heads in groups of {parts.group}"]
    if parts.mask:
        features.append("a mask")
    if len(fused.edits) > 1:
        features.append("a cache")
    summary = (
        f"Fused {{count}} nodes around {block.softmax} into {fused.node.op}, "
        f"with {listing(features)}."
    )
    return finish(fused.node, fused.edits, block.core, summary, lengths)
