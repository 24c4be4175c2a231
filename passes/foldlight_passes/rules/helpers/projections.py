"""Projections: products of some data with a constant matrix."""

from __future__ import annotations

from foldlight_passes.model.graph import Node
from foldlight_passes.model.tensor import FLOATS, Array


def is_projection(node: Node) -> bool:
    weights = node.operand(1).tensor if node.kind == "MatMul" else None
    return weights is not None and len(weights.shape) == 2 and weights.dtype in FLOATS


def weights_of(projection: Node) -> Array:
    tensor = projection.operand(1).tensor
    assert tensor is not None
    return tensor.array()
