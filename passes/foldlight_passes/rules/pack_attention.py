"""Moves the projections of self-attention into onnxruntime's operator Attention.

That form is faster than MultiHeadAttention on some devices, and slower on others. So this pass is
not run by default: `tune` tries it, and keeps it only if it measures faster.
"""

from __future__ import annotations

import numpy as np

from foldlight_passes.data.causes import Cause
from foldlight_passes.model.graph import Node
from foldlight_passes.model.schemas import MICROSOFT
from foldlight_passes.rewrite.build import runtime_op
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.patterns.limits import beyond_target, new_parts
from foldlight_passes.rewrite.rounding import rounds_differently
from foldlight_passes.rewrite.rule import (
    NO_MATCH,
    Outcome,
    Refusal,
    only_for,
    producer,
    replace,
    rule,
)
from foldlight_passes.rules.helpers.projections import is_projection, weights_of

_BIAS = 3  # the inputs of MultiHeadAttention
_MASK = 5


@rule(f"{MICROSOFT}::MultiHeadAttention")
def attention_with_projections(node: Node, facts: Facts) -> Outcome:
    """MultiHeadAttention with its three projections of one input is onnxruntime's Attention."""
    products = [producer(value, "MatMul") for value in node.inputs[:_BIAS]]
    projections = [product for product in products if product and is_projection(product)]
    if len(projections) != _BIAS:
        return NO_MATCH
    data = projections[0].operand()
    if any(product.operand() is not data for product in projections):
        reason = "its queries, keys and values are not projections of one input"
        return Refusal(Cause.MISMATCH, reason)
    others = [value for index, value in enumerate(node.inputs[4:], 4) if value and index != _MASK]
    if others or len(node.results) > 1 or node.attr("unidirectional"):
        return Refusal(Cause.CONDITION, "it has a cache, a padding mask or a causal mask")
    for product in projections:
        if refusal := only_for(product.output, node) or only_for(product.operand(1), *projections):
            return refusal
    weights = [weights_of(product) for product in projections]
    widths = [matrix.shape[1] for matrix in weights]
    packed = runtime_op.Attention(
        data,
        np.concatenate(weights, axis=1),
        node.input(_BIAS) or np.zeros(sum(widths), weights[0].dtype),
        None,
        None,
        node.input(_MASK),
        num_heads=node.attr("num_heads"),
        scale=node.attr("scale"),
        qkv_hidden_sizes=widths,
    )
    if refusal := beyond_target(new_parts([packed]), facts):
        return refusal
    summary = f"Fused three MatMuls and {node} into Attention."
    return rounds_differently(replace(node, packed, summary, projections), facts)
