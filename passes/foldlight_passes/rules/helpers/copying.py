"""What stops a rule from making a copy of a graph."""

from __future__ import annotations

from foldlight_passes.data.causes import Cause
from foldlight_passes.model.graph import Graph
from foldlight_passes.rewrite.rule import Refusal
from foldlight_passes.support.wording import quote


def cannot_copy(*graphs: Graph) -> Refusal | None:
    """Refuse if a copy of one of these graphs would lose something.

    The values of a copy get new names. Sparse initializers and quantization annotations are kept
    exactly as the file has them, so they would still use the old names.
    """
    for graph in graphs:
        for inner in graph.graphs():
            for sparse in inner.proto.sparse_initializer:
                name = quote(sparse.values.name)
                reason = f"it holds the sparse initializer {name}, which cannot be moved"
                return Refusal(Cause.NON_TENSOR, reason)
            for annotation in inner.proto.quantization_annotation:
                name = quote(annotation.tensor_name)
                return Refusal(Cause.PROTECTED, f"a quantization annotation in it refers to {name}")
    return None
