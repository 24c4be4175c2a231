"""What stops a rule from making a copy of a graph."""

from __future__ import annotations

from foldlight_passes.data.causes import Cause
from foldlight_passes.model.graph import Graph
from foldlight_passes.rewrite.rule import Refusal
from foldlight_passes.support.wording import quote


def cannot_copy(*graphs: Graph) -> Refusal | None:
    """A copy gets new names, and some parts of a graph that we keep as they are go by name."""
    for graph in graphs:
        for inner in graph.graphs():
            for sparse in inner.proto.sparse_initializer:
                reason = f"it holds the sparse initializer {quote(sparse.values.name)}"
                return Refusal(Cause.NON_TENSOR, f"{reason}, which stays where it is")
            for note in inner.proto.quantization_annotation:
                reason = f"a quantization annotation in it refers to {quote(note.tensor_name)}"
                return Refusal(Cause.PROTECTED, reason)
    return None
